#include "task/state.h"

#include <string.h>
#include <time.h>

enum { DEFAULT_STUCK_SECONDS = 1, DEFAULT_GRACE_SECONDS = 2 };

_Thread_local wkl_state *wkl_active_state;

wkl_state *wkl_state_retain(wkl_state *state) {
    state->references++;
    return state;
}

void wkl_state_release(wkl_state *state) {
    if (--state->references == 0) {
        wkl_drop_sites(&state->sites);
        wk_value_drop(&state->name);
        wk_free(state, sizeof *state);
    }
}

wkl_state *wkl_state_look_up(lua_State *L) {
    wkl_state *state = wkl_state_of_allocator(L); /* which is cheaper than the registry */
    return state != NULL ? state : wkl_read_sentinel(L);
}

wk_status wkl_state_start(wkl_state *state) {
    if (state->set != NULL) {
        return WK_OK;
    }
    wk_park_hooks hooks = {
        .size = sizeof hooks, .data = state, .on_stall = state->upcalls->on_stall};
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

wk_runtime *wkl_own_runtime(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    if (state->config.set != NULL) {
        wkl_error(L, "%s cannot be used here, because the host drives this state's tasks",
                  wkl_function_name(L));
    }
    wkl_handle(L);
    return state->runtime;
}

wkl_state *wkl_state_open(lua_State *L, const wk_lua_config *config, const wkl_upcalls *upcalls) {
    lua_State *helper = lua_newthread(L);
    (void)luaL_ref(L, LUA_REGISTRYINDEX);
    void **sentinel = wkl_new_sentinel(L, upcalls->finalize);

    wk_value name = wk_nil();
    bool has_name =
        config->name == NULL || wk_bytes(config->name, strlen(config->name), &name) == WK_OK;
    wkl_state *state = has_name ? wk_alloc(sizeof *state) : NULL;
    if (state == NULL) {
        wk_value_drop(&name);
        luaL_error(L, "%s", wk_status_message(WK_E_NO_MEMORY));
        return NULL;
    }
    *state = (wkl_state){.references = 1,
                         .helper = helper,
                         .sentinel = sentinel,
                         .upcalls = upcalls,
                         .config = *config,
                         .name = name};
    state->config.name = config->name != NULL ? name.as.string.data : NULL;
    wkl_list_init(&state->drains);
    wkl_list_init(&state->pools);
    wkl_list_init(&state->tasks);
    wkl_list_init(&state->slice.held);
    wkl_list_init(&state->slice.held_cancelled);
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
    wkl_open_memory(state, L);
    state->meter.is_on = config->time_slice != 0 || state->memory.limit != 0;
    *sentinel = state;
    return state;
}

bool wkl_state_call(wkl_state *state, lua_CFunction function, void *data) {
    if (state->config.on_enter != NULL) {
        state->config.on_enter(state->config.data);
    }
    lua_State *outer = wkl_guard_begin(state, state->helper);
    int status = wkl_protected(state->helper, function, data, 0, 0);
    wkl_guard_end(state, outer);
    if (status != LUA_OK) {
        lua_pop(state->helper, 1);
    }
    if (state->config.on_leave != NULL) {
        state->config.on_leave(state->config.data);
    }
    return status == LUA_OK;
}

void wkl_keep(wkl_state *state, lua_State *L, wkl_kept which) {
    if (state->kept[which] == 0) {
        state->kept[which] = wkl_anchor_new(&state->anchors, L);
    } else {
        wkl_anchor_set(&state->anchors, L, state->kept[which]);
    }
}

uint64_t wkl_real_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * WK_SECOND + (uint64_t)now.tv_nsec;
}
