/* A small Lua host for tests: a runtime, a set, and a state whose allocations can be made to fail.
 *
 * Scripts find the module as `wk`, and `wait()`, which awaits the future in `next_future`. */
#ifndef TEST_LUA_HOST_H
#define TEST_LUA_HOST_H

#include "support/support.h"

#include <wakeful/lua.h>

typedef struct host {
    wk_runtime *runtime;
    wk_local_set *set;
    lua_State *L;
    wk_future next_future;
    long allocations_left; /* before all of Lua's fail; negative for no limit */
    bool has_run_out;
} host;

/* Makes the runtime and the state, but does not open the module. */
void host_prepare(host *self, uint32_t clock);

/* host_prepare and wk_lua_open, on the host's set. */
void host_open(host *self, uint32_t clock, wk_lua_config config);

/* A bare lua_close, unless `L` is NULL, and then the runtime. */
void host_close(host *self);

/* A future that runs the chunk as a task. */
wk_future host_call(host *self, const char *source);

/* Runs the chunk to its end. `out` may be NULL. */
wk_status host_run(host *self, const char *source, wk_value *out);

/* Runs the chunk, and fails the test with its message if that fails. */
void host_check(host *self, const char *source);

/* Spawns the future, and runs what is ready. */
wk_join *host_start(host *self, wk_future future);

wk_status host_join(host *self, wk_join *join, wk_value *out);

void assert_contains(const char *text, const char *part);

#endif
