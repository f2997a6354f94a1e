#include "state.h"
#include "ending.h"
#include "module.h"
#include "task.h"

#include <time.h>

enum { DEFAULT_STUCK_SECONDS = 1, DEFAULT_GRACE_SECONDS = 2 };

static const char state_key = 0;

_Thread_local wkl_state *wkl_active_state;

wkl_state *wkl_state_retain(wkl_state *state) {
    state->references++;
    return state;
}

void wkl_state_release(wkl_state *state) {
    if (--state->references == 0) {
        wk_free(state, sizeof *state);
    }
}

wkl_state *wkl_state_look_up(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    wkl_state **self = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return self != NULL ? *self : NULL;
}

static void note_stall(void *data) {
    wkl_state *state = data;
    if (state->is_exported) {
        return;
    }
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        const wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if ((task->wait.flags & WKL_WAIT_EXTERNAL) || wkl_waits_on_shared_channel(task)) {
            return;
        }
    }
    state->has_stalled = true;
    wk_waker_wake(state->observer);
}

wk_status wkl_state_start(wkl_state *state) {
    if (state->set != NULL) {
        return WK_OK;
    }
    wk_park_hooks hooks = {.size = sizeof hooks, .data = state, .on_stall = note_stall};
    wk_runtime_config config = {.size = sizeof config, .park_hooks = &hooks};
    wk_runtime *runtime = NULL;
    wk_local_set *set = NULL;
    wk_status status = wk_runtime_new(&config, &runtime);
    if (status == WK_OK) {
        status = wk_local_set_new(NULL, &set);
    }
    if (status == WK_OK) {
        status = wk_local_set_attach(set, wk_runtime_handle(runtime));
    }
    if (status != WK_OK) {
        wk_local_set_free(set);
        wk_runtime_free(runtime);
        return status;
    }
    state->runtime = runtime;
    state->set = set;
    state->handle = wk_runtime_handle(runtime);
    return WK_OK;
}

wk_handle *wkl_handle(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    wk_status status = wkl_state_start(state);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    return state->handle;
}

void wkl_state_close(wkl_state *state) {
    *state->self = NULL;
    state->helper = NULL;
    if (wkl_active_state == state) {
        wkl_active_state = NULL; /* os.exit closes the state from inside a task */
    }
    wkl_anchors_close(&state->anchors);
    wkl_drop_tasks(state);
    wkl_stop_collector(state);
    wk_waker_wake(state->observer);
    wkl_observe(state, (wk_waker){0});
    if (state->runtime != NULL) {
        wk_local_set_free(state->set);
        wkl_drain_before_exit(state);
        wk_runtime_free(state->runtime);
    } else {
        wk_local_set_release(state->set);
    }
    wkl_state_release(state);
}

static int finalize(lua_State *L) {
    wkl_state **self = lua_touserdata(L, 1);
    if (*self != NULL) {
        wkl_state_close(*self);
    }
    return 0;
}

/* lua_close finalizes the newest objects first, so this one must be older than all our others. */
static wkl_state **make_self(lua_State *L) {
    wkl_state **self = lua_newuserdata(L, sizeof(wkl_state *));
    *self = NULL;
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    return self;
}

wkl_state *wkl_state_open(lua_State *L, const wk_lua_config *config) {
    wkl_open_compat(L);
    lua_State *helper = lua_newthread(L);
    (void)luaL_ref(L, LUA_REGISTRYINDEX);
    wkl_state **self = make_self(L);

    wkl_state *state = wk_alloc(sizeof *state);
    if (state == NULL) {
        luaL_error(L, "%s", wk_status_message(WK_E_NO_MEMORY));
        return NULL;
    }
    *state = (wkl_state){.references = 1, .helper = helper, .self = self, .config = *config};
    wkl_list_init(&state->tasks);
    wkl_list_init(&state->held);
    if (config->stuck_limit == 0) {
        state->config.stuck_limit = DEFAULT_STUCK_SECONDS * WK_SECOND;
    }
    if (config->grace == 0) {
        state->config.grace = DEFAULT_GRACE_SECONDS * WK_SECOND;
    }
    if (config->set != NULL) {
        state->set = wk_local_set_retain(config->set);
        state->handle = wk_local_set_handle(config->set);
    }
    *self = state;
    return state;
}

bool wkl_state_call(wkl_state *state, lua_CFunction function, void *data) {
    if (state->config.on_enter != NULL) {
        state->config.on_enter(state->config.data);
    }
    int status = wkl_protected(state->helper, function, data, 0, 0);
    if (status != LUA_OK) {
        lua_pop(state->helper, 1);
    }
    if (state->config.on_leave != NULL) {
        state->config.on_leave(state->config.data);
    }
    return status == LUA_OK;
}

void wkl_keep(wkl_state *state, lua_State *L, wkl_kept which) {
    if (!WKL_REHASHES_SAFELY) {
        /* The registry could lose its integer keys. */
        lua_rawsetp(L, LUA_REGISTRYINDEX, &state->kept[which]);
    } else if (state->kept[which] == 0) {
        state->kept[which] = luaL_ref(L, LUA_REGISTRYINDEX);
    } else {
        lua_rawseti(L, LUA_REGISTRYINDEX, state->kept[which]);
    }
}

uint64_t wkl_real_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * WK_SECOND + (uint64_t)now.tv_nsec;
}
