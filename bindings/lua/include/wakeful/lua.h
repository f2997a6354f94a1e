/* Wakeful for programs that embed Lua, and for Lua C modules that have futures to offer.
 *
 * A host links the binding (the CMake target wakeful::lua) and may call everything here. A module
 * that `require` loads links only libwakeful and uses wk_lua_import, at the end of this file.
 *
 * Everything runs on the thread that owns the state's LocalSet, and `L` may be any coroutine of the
 * state. A function that says "May raise" is for use inside a lua_CFunction. No other function
 * raises a Lua error, even when memory runs out, and none is ever raised through the runtime. */
#ifndef WAKEFUL_LUA_H
#define WAKEFUL_LUA_H

#include <wakeful/channel.h>
#include <wakeful/local.h>

WK_BEGIN_DECLS

#include <lauxlib.h>
#include <lua.h>

/* These functions are linked into their user, and never imported. */
#undef WK_API
#define WK_API WK_EXPORT

/* Flags of wk_lua_config. */
enum {
    /* Leaves out everything that reaches files, processes, signals or the network. */
    WK_LUA_NO_IO = 1,
    /* Applies wk.install(): waits pass through coroutines that scripts create. A time slice
     * implies it. */
    WK_LUA_INSTALL = 2,
    /* Replaces functions of the standard libraries that are open, so that the time slice can stop
     * any script: patterns, sorting and the like check the time, `load` takes no bytecode,
     * `setmetatable` no __gc, and the collector cannot be stopped. Leaving out `io`, `os`, `debug`
     * and `package` is up to the host. Needs Lua 5.3 or newer. */
    WK_LUA_SAFE = 4,
    /* With WK_LUA_SAFE: a task may run in the coroutine of one that has ended, unless that called
     * coroutine.running. Scripts cannot tell. Set it only if no function of yours keeps its
     * coroutine, passes it to a script, or stores data in its extra space. */
    WK_LUA_REUSE_COROUTINES = 8
};

/* Zero is the default of every field. */
typedef struct wk_lua_config {
    uint32_t size;
    uint32_t flags;

    /* Runs the state's tasks. It is attached to a runtime that the host drives, so wk.run, wk.tick
     * and wk.clock raise. It may serve several states. With NULL the state makes a private runtime.
     */
    wk_local_set *set;

    /* If not 0, a task that runs this long without a wait is suspended so that the runtime goes on,
     * and a cancellation stops it. No other task of the state runs until it waits or ends. The
     * busy tasks and states of a thread share one slice in each round of the runtime. It replaces
     * debug.sethook and debug.gethook by functions that keep the slice in force. Needs Lua 5.3 or
     * newer: elsewhere wk_lua_open fails with WK_E_UNSUPPORTED. */
    uint64_t time_slice;
    /* With a time slice: how much CPU time a task may use where it cannot be suspended, as in a
     * sort comparator, before a timeout is raised in it: 1 s. */
    uint64_t stuck_limit;
    /* With a time slice: how long wk.shield and cleanup may hold off a cancellation: 2 s. */
    uint64_t grace;

    void *data;

    /* Offered every host object on its way into Lua. Pushes one value and returns true, or returns
     * false to leave the object opaque. May raise. */
    bool (*push_host)(void *data, lua_State *L, const wk_value *object);

    /* Offered everything that would leave Lua as a reference. Fills `out` and returns true, or
     * returns false to have the reference made. Must not raise. */
    bool (*to_host)(void *data, lua_State *L, int index, wk_value *out);

    /* Gets each failure that nobody joined, unless a script has set wk.on_error. The error is
     * borrowed, and made as wk_lua_call makes it. The default writes to standard error. */
    void (*on_failure)(void *data, const wk_value *error);

    /* Surround each stretch in which the runtime runs this state's Lua code, so that a host can
     * release a lock of its own. The other callbacks, and the futures that Lua awaits, are called
     * both inside and outside such stretches. */
    void (*on_enter)(void *data);
    void (*on_leave)(void *data);

    const char *name; /* copied; shown in dumps */

    /* If not 0, the most bytes for Lua's heap, the tasks, what scripts have sent on channels, and
     * copies in flight. With this or WK_LUA_SAFE the binding wraps the state's allocator, which the
     * host must then not replace. */
    size_t memory_limit;
    /* If not 0, the most tasks at one time. Past it a spawn raises, and wk_lua_call fails with
     * WK_E_LIMIT. */
    size_t max_tasks;

    /* For wk.pool, which neither WK_LUA_NO_IO nor WK_LUA_SAFE allows. A worker's state has all the
     * standard libraries and this state's flags and limits, but none of its hooks. */

    /* Called on each worker's thread before its first job, to add the host's modules. May raise. */
    lua_CFunction prepare_worker;
    /* Must call `wait(argument)`, which blocks until a pool's workers have ended, as in lua_close.
     * It lets a host release a lock that they need to drop its objects. */
    void (*run_blocking)(void *data, void (*wait)(void *argument), void *argument);

    /* Offered the host object that is the cause of an error, as `push_host` is. What it pushes is
     * the error table's `cause`, and is then Lua's only hold on the object, so that a host can find
     * cycles through it. `to_host` must turn it back. */
    bool (*push_cause)(void *data, lua_State *L, const wk_value *object);
} wk_lua_config;

/* Opens the module, makes it what `require "wakeful"` returns, and pushes it. Open the base,
 * coroutine and table libraries first. `config` may be NULL. On failure it pushes nothing; it fails
 * with WK_E_ALREADY if the module is open in this state. */
WK_API wk_status wk_lua_open(lua_State *L, const wk_lua_config *config);

/* The graceful close: a future that cancels the state's tasks and resolves to nil once their
 * cleanup has run, and the runtime's closed streams have delivered what was written (see
 * wk_handle_drain). After `grace` it drops the tasks that are left and fails with WK_E_TIMEOUT.
 * Call lua_close next, from outside the state's tasks. A bare lua_close is safe too, but runs no
 * cleanup. Not Send. */
WK_API wk_future wk_lua_close(lua_State *L, uint64_t grace);

/* A future that resolves to nil once no future of wk_lua_call is left, so that calls in flight can
 * finish before wk_lua_close. It refuses no new call and cancels nothing. Not Send. */
WK_API wk_future wk_lua_drain(lua_State *L);

/* What a state uses, as wk_lua_get_stats reports it. */
typedef struct wk_lua_stats {
    uint32_t size;
    const char *name;  /* borrowed from the state; or NULL */
    uint64_t cpu_time; /* so far; counted with a time slice, a memory limit or WK_LUA_SAFE */
    size_t memory;     /* what counts against memory_limit, garbage included */
    size_t tasks;
    size_t calls; /* futures of wk_lua_call that have not been dropped */
} wk_lua_stats;

/* Fills `stats`, whose `size` you set. Fails with WK_E_CLOSED if the module is not open. */
WK_API wk_status wk_lua_get_stats(lua_State *L, wk_lua_stats *stats);

/* Counts the size of `copy`, which it borrows, against memory_limit: for what the host keeps while
 * the running task waits. That lasts until the task's next wait is over, or until wk_lua_discharge.
 * Fails with WK_E_NO_MEMORY if a collection does not make room. The caller then owns `out`, an
 * error. */
WK_API wk_status wk_lua_charge(lua_State *L, const wk_value *copy, wk_value *out);
WK_API void wk_lua_discharge(lua_State *L);

/* The state's set, borrowed; or NULL if the module is not open. */
WK_API wk_local_set *wk_lua_local_set(lua_State *L);

/* True while the running script is being stopped by force. A host that replaces xpcall skips the
 * script's message handler then, since no hook can interrupt one. */
WK_API bool wk_lua_is_stopping(lua_State *L);

/* True while failures that nobody joined have been collected, and wait for a time slice in which to
 * be reported. A host's __gc may then be called for an object that such an error holds. To keep the
 * object until a later collection, it sets the metatable again, unless lua_close is running. */
WK_API bool wk_lua_has_postponed_reports(lua_State *L);

/* Has the time slice checked as soon as the running C function returns. Otherwise that is done once
 * in a thousand instructions, which is too seldom for a script that loops over a slow call. */
WK_API void wk_lua_check_slice(lua_State *L);

/* Values.
 *
 * Data is copied. What a script leaves alone in a list or map comes back as it was: its kind and
 * tag, its nils and its bytes. Of what a script makes, a string is text if it is UTF-8, and else
 * bytes; a table whose keys are 1 to n, or that is empty, is a list, and any other a map. With
 * wk.array, wk.object, wk.bytes and wk.null, which is a NULL light userdata, it can say otherwise.
 *
 * A channel is shared. Any other host object is opaque in Lua and comes back as itself. Each is one
 * Lua value, however often it is pushed. Functions, coroutines, other userdata, and tables to which
 * a script gave functions or a metatable, leave Lua as references: host objects that are not Send,
 * come back as themselves, and may outlive the state. */

/* Pushes a copy of `value`. May raise, as it does if two keys of a map are one in Lua. */
WK_API void wk_lua_push(lua_State *L, const wk_value *value);

/* Copies the value at `index`. On failure `out` is an error that names the cause, such as a table
 * that contains itself or nests deeper than WK_MAX_DEPTH. Parts that a table holds twice are
 * copied twice, so a copy is refused past 64 MiB plus eight times the state's memory. */
WK_API wk_status wk_lua_to_value(lua_State *L, int index, wk_value *out);

/* Makes a reference to the value at `index`, whatever its type. */
WK_API wk_status wk_lua_reference(lua_State *L, int index, wk_value *out);

/* What a reference refers to, such as LUA_TFUNCTION; LUA_TNONE for a value that is no reference. */
WK_API int wk_lua_reference_type(const wk_value *value);

/* Pops a value that is not nil, and has `reference` and its clones refer to that from now on. It
 * allocates nothing, so a host's garbage collector can let go of a value for a while. */
WK_API void wk_lua_replace_referent(lua_State *L, const wk_value *reference);

/* For a `push_host` that gives each object one Lua value. The first pushes the value that was
 * remembered for this pair of addresses, or returns false if Lua has dropped it or there was none.
 * The second remembers the value on top of the stack, which must keep the object alive. May
 * raise. */
WK_API bool wk_lua_recall(lua_State *L, const void *kind, const void *object);
WK_API void wk_lua_remember(lua_State *L, const void *kind, const void *object);

/* For a host's garbage collector: calls `visit` for each of the state's shared channels,
 * with its userdata on top of the stack. That has one reference to `channel`.
 * `visit` leaves the stack as it is, and copies no value. This allocates nothing, and needs four
 * stack slots. */
WK_API void wk_lua_visit_channels(lua_State *L,
                                  void (*visit)(void *data, lua_State *L, wk_channel *channel),
                                  void *data);

/* Pushes a host object as its opaque value, without asking `push_host`. Takes `*object` and leaves
 * nil there, unless it raises. It is released when Lua collects it, at the latest in lua_close. May
 * raise. */
WK_API void wk_lua_push_object(lua_State *L, wk_value *object);

/* The host object in the opaque value at `index`, borrowed from it; or NULL. */
WK_API const wk_value *wk_lua_to_object(lua_State *L, int index);

/* Lua awaits C. */

/* The upvalues given to wk_lua_push_function, from 1, as `start` sees them. */
#define WK_LUA_UPVALUE(number) lua_upvalueindex((number) + 2)

/* A Lua function that waits for a future. It must last as long as the state. */
typedef struct wk_lua_function {
    uint32_t size;
    const char *name;

    /* Makes the future from the arguments on the stack, which stay there until it is dropped. May
     * raise, so make the future last. It is not called if the caller is cancelled already. */
    wk_future (*start)(lua_State *L);

    /* Optional. Pushes the results and returns their number. By default there is one, pushed by
     * wk_lua_push. May raise. */
    int (*finish)(lua_State *L, const wk_value *result);
} wk_lua_function;

/* Pops `upvalues` values and pushes a Lua function that waits for a future. May raise.
 *
 * A failure is raised as a table with `kind` ("cancelled", "timeout" or "error"), `code` and
 * `message`, unless it began as an error in this state: then as the value first raised. If the
 * caller is cancelled, a future with a `cancel` slot is cancelled once and awaited to its end; any
 * other is dropped. */
WK_API void wk_lua_push_function(lua_State *L, const wk_lua_function *function, int upvalues);

/* For a lua_CFunction of your own that only sometimes waits. Before Lua 5.2, and on LuaJIT, it must
 * have gone through wk_lua_allow_waits. */

/* Replaces the C function on top of the stack by one that may end in wk_lua_await. May raise. */
WK_API void wk_lua_allow_waits(lua_State *L);

/* WK_OK if a wait could begin here. Else WK_E_CANCELLED in a cancelled block, or WK_E_INVALID
 * outside a task, in a plain coroutine or where Lua cannot yield. */
WK_API wk_status wk_lua_can_wait(lua_State *L);

/* `return wk_lua_await(L, future, finish);` takes the future and waits as a wk_lua_function does.
 * If no wait can begin, it drops the future and raises the reason. In a cancelled block, a future
 * with a `cancel` slot is instead cancelled and polled to its end, so that work which you have
 * begun keeps its result. `finish` may be NULL, and cannot rely on upvalues. */
WK_API int wk_lua_await(lua_State *L, wk_future future,
                        int (*finish)(lua_State *L, const wk_value *result));

/* `return wk_lua_raise(L, error);` takes the error and raises it as a failed future does. */
WK_API int wk_lua_raise(lua_State *L, wk_value error);

/* C awaits Lua. */

/* The options of wk_lua_call. Zero is the default of every field. */
typedef struct wk_lua_call_options {
    uint32_t size;
    const char *name; /* copied; shown in dumps and tick reports */

    /* Optional. Makes the future's result from the function's, which are the whole stack. Returns
     * WK_READY, or WK_FAILED with an error in `out`. By default the result is a list of them, each
     * copied by wk_lua_to_value. May raise. Not called once the future is dropped. */
    wk_poll (*collect)(void *data, lua_State *L, wk_value *out);
    void *data;

    /* Optional. Cloned into the task and every task that descends from it: see wk_lua_context. */
    const wk_value *context;

    /* The task may begin inside the future's first poll, as by wk_task_run_now. A function that
     * never waits then costs its caller no wait either. */
    bool starts_in_place;
} wk_lua_call_options;

/* Pops a function and its `arguments`, and returns a future that runs it as a task of the state
 * from its first poll. `options` may be NULL. Not Send. It has a `cancel` slot; dropping it cancels
 * the task too, whose cleanup then runs unobserved.
 *
 * The message of a failure is the error as text, then "\nstack traceback:" and Lua's frames. An
 * error that came from a future keeps its status and cause. Otherwise the status is WK_E_CANCELLED,
 * WK_E_TIMEOUT, WK_E_NO_MEMORY or WK_E_FAILED, and the cause is the raised value: the host object
 * if it was an opaque one, and else a reference. Once the state is closed it is WK_E_CLOSED. */
WK_API wk_future wk_lua_call(lua_State *L, int arguments, const wk_lua_call_options *options);

/* Pops a function and its `arguments`, calls it in place, with no task, and pushes its results. A
 * wait in it raises, and so does `stuck_limit`. On failure it pushes nothing, and the caller owns
 * `out`, an error made as wk_lua_call makes it. */
WK_API wk_status wk_lua_call_now(lua_State *L, int arguments, wk_value *out);

/* The running task's context, borrowed from it; or NULL if it has none. */
WK_API const wk_value *wk_lua_context(lua_State *L);

/* For a module that does not link the binding: the same functions, found through the state. */
typedef struct wk_lua_api {
    uint32_t size;
    void (*push_function)(lua_State *L, const wk_lua_function *function, int upvalues);
    wk_future (*call)(lua_State *L, int arguments, const wk_lua_call_options *options);
    void (*push)(lua_State *L, const wk_value *value);
    wk_status (*to_value)(lua_State *L, int index, wk_value *out);
    void (*push_object)(lua_State *L, wk_value *object);
    const wk_value *(*to_object)(lua_State *L, int index);
    wk_local_set *(*local_set)(lua_State *L);
} wk_lua_api;

/* The key of the wk_lua_api in a state's registry. */
#define WK_LUA_API_KEY "wakeful.api.1"

/* Requires "wakeful" unless it is open. The table lasts as long as the process. May raise. */
static inline const wk_lua_api *wk_lua_import(lua_State *L) {
    const wk_lua_api *api = NULL;
    lua_getfield(L, LUA_REGISTRYINDEX, WK_LUA_API_KEY);
    if (lua_isnil(L, -1)) {
        lua_getglobal(L, "require");
        lua_pushliteral(L, "wakeful");
        lua_call(L, 1, 0);
        lua_pop(L, 1);
        lua_getfield(L, LUA_REGISTRYINDEX, WK_LUA_API_KEY);
    }
    api = (const wk_lua_api *)lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (api == NULL) {
        luaL_error(L, "this module needs version 1 of wakeful");
    } else if (api->size < sizeof *api) {
        luaL_error(L, "this module was built for a newer wakeful; upgrade wakeful");
    }
    return api;
}

/* What `require` calls. Opens the module with a private runtime, unless it is open. */
WK_API int luaopen_wakeful(lua_State *L);

#undef WK_API
#define WK_API WK__LINKAGE

WK_END_DECLS

#endif
