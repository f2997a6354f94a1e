/* Closing a state: wk_lua_close, lua_close, and the end of the program. */
#include "api/api.h"
#include "task/life.h"

#include <stdio.h>

/* A forked child has nothing of its own to deliver. */
bool wkl_is_loss(const wk_value *outcome) {
    return outcome->kind == WK_ERROR && wk_error_status(outcome) != WK_E_FORKED;
}

/* Blocks for the closed streams of the state's private runtime. Runs no task and no Lua. */
static void drain_before_exit(wkl_state *state) {
    wk_value outcome = wk_nil();
    (void)wk_handle_drain_blocking(state->handle, WK_DRAIN_PATIENCE, WK_DRAIN_LIMIT, &outcome);
    if (wkl_is_loss(&outcome)) {
        fprintf(stderr, "wakeful: %s\n", wk_error_message(&outcome));
    }
    wk_value_drop(&outcome);
}

/* os.exit in a task ends neither the run nor the state. */
__attribute__((destructor)) static void drain_at_exit(void) {
    if (wkl_active_state != NULL && wkl_active_state->runtime != NULL) {
        drain_before_exit(wkl_active_state);
    }
}

void wkl_state_close(wkl_state *state) {
    wkl_report_postponed(state);
    wkl_close_memory(state);
    *state->sentinel = NULL;
    state->helper = NULL;
    if (wkl_active_state == state) {
        wkl_active_state = NULL; /* os.exit closes the state from inside a task */
    }
    wkl_anchors_close(&state->anchors);
    wkl_drop_tasks(state);
    wkl_close_pools(state);
    wkl_stop_collector(state);
    wk_waker_wake(state->observer.waker);
    wkl_store_waker(&state->observer.waker, (wk_waker){0});
    if (state->runtime != NULL) {
        wk_local_set_free(state->set);
        drain_before_exit(state);
        wk_runtime_free(state->runtime);
    } else {
        wk_local_set_release(state->set);
    }
    wkl_state_release(state);
}

typedef struct closer {
    wkl_state *state;
    wk_future grace;
    uint64_t deadline; /* of the grace, in real time */
    wk_future drain;   /* once the tasks are gone */
    bool is_complete;
    bool has_begun;
} closer;

static uint64_t real_time_until(uint64_t deadline) {
    uint64_t now = wkl_real_now();
    return deadline > now ? deadline - now : 0;
}

static wk_poll poll_drain(closer *self, wk_context *cx, wk_value *out) {
    wk_poll outcome = wk_future_poll(self->drain, cx, out);
    if (outcome == WK_PENDING || (self->is_complete && wkl_is_loss(out))) {
        return outcome;
    }
    wk_value_drop(out);
    return self->is_complete ? WK_READY : wk_poll_fail(out, WK_E_TIMEOUT);
}

static wk_poll poll_close(void *data, wk_context *cx, wk_value *out) {
    closer *self = data;
    wkl_state *state = self->state;
    if (self->drain.vtable != NULL) {
        return poll_drain(self, cx, out);
    }
    if (state->helper == NULL) {
        return WK_READY;
    }
    if (state->running != NULL) {
        return wk_poll_fail(out, WK_E_NESTED);
    }
    if (!self->has_begun) {
        self->has_begun = true;
        wkl_cancel_tasks(state);
    }
    self->is_complete = wkl_wind_down(state, cx);
    if (!self->is_complete && wk_future_poll(self->grace, cx, out) == WK_PENDING) {
        return WK_PENDING;
    }
    wk_value_drop(out);
    wk_future_drop(&self->grace);
    wkl_stop_observing(state);
    wkl_report_unclaimed(state);
    self->drain = wk_handle_drain(state->handle, WK_FOREVER, real_time_until(self->deadline));
    return poll_drain(self, cx, out);
}

static void drop_close(void *data) {
    closer *self = data;
    wk_future_drop(&self->grace);
    wk_future_drop(&self->drain);
    wkl_state_release(self->state);
    wk_free(self, sizeof *self);
}

wk_future wk_lua_close(lua_State *L, uint64_t grace) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "wk_lua_close", .poll = poll_close, .drop = drop_close};
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || state->set == NULL) {
        return wk_ready(wk_nil());
    }
    closer *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    uint64_t now = wkl_real_now();
    *self = (closer){.state = wkl_state_retain(state),
                     .grace = wk_sleep(state->handle, grace),
                     .deadline = grace < WK_FOREVER - now ? now + grace : WK_FOREVER};
    return (wk_future){self, &vtable};
}
