#include "host.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *data, void *memory, size_t old_size, size_t size) {
    host *self = data;
    if (size == 0) {
        free(memory);
        return NULL;
    }
    bool grows = memory == NULL || size > old_size;
    if (grows && self->allocations_left == 0) {
        self->has_run_out = true;
        return NULL;
    }
    self->allocations_left -= grows && self->allocations_left > 0;
    return realloc(memory, size);
}

void host_prepare(host *self, uint32_t clock) {
    *self = (host){.allocations_left = -1};
    wk_runtime_config config = {.size = sizeof config, .clock = clock};
    assert_ok(wk_runtime_new(&config, &self->runtime));
    assert_ok(wk_local_set_new(NULL, &self->set));
    assert_ok(wk_local_set_attach(self->set, wk_runtime_handle(self->runtime)));
    self->L = lua_newstate(allocate, self
#if LUA_VERSION_NUM >= 505
                           ,
                           0
#endif
    );
    assert_non_null(self->L);
    luaL_openlibs(self->L);
}

static wk_future take_next_future(lua_State *L) {
    host *self = lua_touserdata(L, WK_LUA_UPVALUE(1));
    wk_future future = self->next_future;
    self->next_future = (wk_future){0};
    return future;
}

void host_open(host *self, uint32_t clock, wk_lua_config config) {
    static const wk_lua_function wait = {sizeof wait, "wait", take_next_future, NULL};
    host_prepare(self, clock);
    config.size = sizeof config;
    config.set = self->set;
    assert_ok(wk_lua_open(self->L, &config));
    lua_setglobal(self->L, "wk");
    lua_pushlightuserdata(self->L, self);
    wk_lua_push_function(self->L, &wait, 1);
    lua_setglobal(self->L, "wait");
}

void host_close(host *self) {
    wk_future_drop(&self->next_future);
    if (self->L != NULL) {
        lua_close(self->L);
    }
    wk_local_set_free(self->set);
    wk_runtime_free(self->runtime);
}

wk_future host_call(host *self, const char *source) {
    if (luaL_loadbuffer(self->L, source, strlen(source), "=script") != 0) {
        fail_msg("%s", lua_tostring(self->L, -1));
    }
    return wk_lua_call(self->L, 0, NULL);
}

wk_status host_run(host *self, const char *source, wk_value *out) {
    return wk_runtime_block_on(self->runtime, host_call(self, source), out);
}

void host_check(host *self, const char *source) {
    wk_value result;
    if (host_run(self, source, &result) != WK_OK) {
        fail_msg("%s", wk_error_message(&result));
    }
    wk_value_drop(&result);
}

wk_join *host_start(host *self, wk_future future) {
    const int passes = 8;
    wk_join *join = NULL;
    assert_ok(wk_local_set_spawn(self->set, future, NULL, &join));
    for (int pass = 0; pass < passes; pass++) {
        assert_ok(wk_runtime_tick(self->runtime, WK_FOREVER, NULL));
    }
    return join;
}

wk_status host_join(host *self, wk_join *join, wk_value *out) {
    return wk_runtime_block_on(self->runtime, wk_join_future(join), out);
}

void assert_contains(const char *text, const char *part) {
    if (strstr(text, part) == NULL) {
        fail_msg("\"%s\" is not in \"%s\"", part, text);
    }
}
