/* The host's side of a state's limits: statistics, charges and the drain. */
#include "api/api.h"

#include <string.h>

wk_status wk_lua_get_stats(lua_State *L, wk_lua_stats *stats) {
    wkl_state *state = wkl_state_find(L);
    if (stats == NULL || state == NULL) {
        return stats == NULL ? WK_E_INVALID : WK_E_CLOSED;
    }
    wk_lua_stats all = {.size = stats->size,
                        .name = state->config.name,
                        .cpu_time = state->meter.cpu_time,
                        .memory = wkl_memory_used(state),
                        .tasks = state->task_count,
                        .calls = state->calls};
    memcpy(stats, &all, stats->size < sizeof all ? stats->size : sizeof all);
    return WK_OK;
}

wk_status wk_lua_charge(lua_State *L, const wk_value *copy, wk_value *out) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || wkl_charge_value(state, L, copy)) {
        return WK_OK;
    }
    *out = wk_error_new(WK_E_NO_MEMORY, state->memory.message, wk_nil());
    return WK_E_NO_MEMORY;
}

void wk_lua_discharge(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    if (state != NULL) {
        wkl_end_charge(state, wkl_running_charge(state));
    }
}

typedef struct drain {
    wkl_link link;
    wkl_state *state; /* retained */
    wk_waker waker;
} drain;

void wkl_uncount_call(wkl_state *state) {
    if (--state->calls == 0) {
        for (wkl_link *link = state->drains.after; link != &state->drains; link = link->after) {
            wk_waker_wake(WKL_ITEM(link, drain, link)->waker);
        }
    }
}

static wk_poll poll_drain(void *data, wk_context *cx, wk_value *out) {
    (void)out;
    drain *self = data;
    wkl_store_waker(&self->waker, cx->waker);
    return self->state->calls == 0 ? WK_READY : WK_PENDING;
}

static void drop_drain(void *data) {
    drain *self = data;
    wkl_unlink(&self->link);
    wk_waker_drop(self->waker);
    wkl_state_release(self->state);
    wk_free(self, sizeof *self);
}

wk_future wk_lua_drain(lua_State *L) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "wk_lua_drain", .poll = poll_drain, .drop = drop_drain};
    wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        return wk_ready(wk_nil());
    }
    drain *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (drain){.state = wkl_state_retain(state)};
    wkl_list_append(&state->drains, &self->link);
    return (wk_future){self, &vtable};
}
