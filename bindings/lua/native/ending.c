#include "ending.h"

#include "module.h"
#include "task.h"

#include <stdio.h>

#define FILE_CALL_LIMIT (10 * WK_SECOND)

static bool has_pool_jobs(const wkl_state *state) {
    wk_metrics metrics = {.size = sizeof metrics};
    return wk_handle_metrics(state->handle, &metrics) == WK_OK && metrics.blocking_jobs > 0;
}

static bool has_draining_task(wkl_state *state) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        if (WKL_ITEM(link, wkl_task, in_state)->wait.phase == WKL_PHASE_DRAINING) {
            return true;
        }
    }
    return false;
}

bool wkl_ending_is_stuck(wkl_ending *self, wk_context *cx) {
    wkl_state *state = self->state;
    while (self->file_call_limit.vtable != NULL || has_pool_jobs(state)) {
        if (self->file_call_limit.vtable == NULL) {
            self->file_call_limit = wk_sleep(state->handle, FILE_CALL_LIMIT);
        }
        wk_value result = wk_nil();
        wk_poll outcome = wk_future_poll(self->file_call_limit, cx, &result);
        wk_value_drop(&result);
        if (outcome != WK_PENDING) {
            wk_future_drop(&self->file_call_limit);
        }
        if (outcome != WK_READY) {
            break;
        }
        if (has_pool_jobs(state) && has_draining_task(state)) {
            self->is_stuck = true;
            return true;
        }
    }
    return false;
}

bool wkl_ending_drain(wkl_ending *self, wk_context *cx) {
    wk_future_drop(&self->file_call_limit);
    if (self->drain.vtable == NULL) {
        self->drain = wk_handle_drain(self->state->handle, WK_DRAIN_PATIENCE,
                                      self->is_hurried ? 0 : WK_DRAIN_LIMIT);
    }
    return wk_future_poll(self->drain, cx, &self->drained) != WK_PENDING;
}

void wkl_ending_interrupt(wkl_ending *self, int count) {
    self->is_hurried = count > 1 || self->drain.vtable != NULL;
    wk_future_drop(&self->drain);
}

/* A forked child has nothing of its own to deliver. */
bool wkl_is_loss(const wk_value *outcome) {
    return outcome->kind == WK_ERROR && wk_error_status(outcome) != WK_E_FORKED;
}

static int report_losses(lua_State *L) {
    const wkl_ending *self = lua_touserdata(L, 1);
    if (self->is_stuck) {
        wkl_push_error_table(self->state, L, WK_E_TIMEOUT,
                             "gave up waiting for a call on a file, which may be incomplete");
        wkl_report(self->state, L);
    }
    if (wkl_is_loss(&self->drained)) {
        wkl_push_error_table(self->state, L, wk_error_status(&self->drained),
                             wk_error_message(&self->drained));
        wkl_report(self->state, L);
    }
    return 0;
}

void wkl_ending_report(wkl_ending *self) {
    wk_future_drop(&self->file_call_limit);
    wk_future_drop(&self->drain);
    if (self->is_stuck || wkl_is_loss(&self->drained)) {
        wkl_state_call(self->state, report_losses, self);
    }
    wk_value_drop(&self->drained);
}

void wkl_drain_before_exit(wkl_state *state) {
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
        wkl_drain_before_exit(wkl_active_state);
    }
}
