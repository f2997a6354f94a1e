/* Ending a child in good order: SIGTERM, a grace period, SIGKILL.
 *
 * The leader of a group is reaped last, since only until then does its id name the group. No event
 * says that the other members have ended, so a group is looked at in intervals. */
#include "base/alloc.h"
#include "io/process/process.h"
#include "io/resource.h"
#include "sys/clock.h"

#include <signal.h>
#include <wakeful/timer.h>

#define INTERVAL (20 * WK_MILLISECOND)

typedef struct terminating {
    wk_process *process;
    wk_future ending;
    uint64_t grace;
    uint64_t deadline;
    wk_timer *timer; /* during the grace */
    bool has_begun;
    bool is_cancelled;
} terminating;

static void kill_now(terminating *self) {
    wk_process_kill(self->process, SIGKILL);
    wk_timer_free(self->timer);
    self->timer = NULL;
}

static wk_handle *handle_of(const terminating *self) {
    return ((wk__resource *)self->process)->handle;
}

static void begin(terminating *self) {
    self->has_begun = true;
    self->deadline = wk_deadline(handle_of(self), self->grace);
    if (self->grace == 0 || wk_timer_new(handle_of(self), self->deadline, &self->timer) != WK_OK) {
        kill_now(self);
        return;
    }
    wk_process_kill(self->process, SIGTERM);
    wk_process_kill(self->process, SIGCONT); /* a stopped child would not hear of it */
}

/* True while the child must not be reaped. */
static bool poll_grace(terminating *self, wk_context *cx) {
    for (;;) {
        bool has_group = wk__process_has_live_group(self->process);
        uint64_t next_look = has_group ? wk_deadline(handle_of(self), INTERVAL) : WK_FOREVER;
        wk_timer_reset(self->timer, wk__min(next_look, self->deadline));
        wk_status status = wk_timer_poll(self->timer, cx->waker);
        if (status == WK_E_AGAIN) {
            /* A member that was forked while we looked must not outlive its group's name. */
            if (!has_group && wk__process_has_ended(self->process)) {
                kill_now(self);
            }
            return has_group;
        }
        if (status != WK_OK || next_look >= self->deadline) {
            kill_now(self);
            return false;
        }
    }
}

static wk_poll poll_terminate(void *state, wk_context *cx, wk_value *out) {
    terminating *self = state;
    if (!self->has_begun && self->is_cancelled) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!self->has_begun) {
        begin(self);
    }
    return self->timer && poll_grace(self, cx) ? WK_PENDING : wk_future_poll(self->ending, cx, out);
}

static void cancel_terminate(void *state) {
    terminating *self = state;
    self->is_cancelled = true;
    if (self->timer) {
        kill_now(self);
    }
}

static void drop_terminate(void *state) {
    terminating *self = state;
    cancel_terminate(self);
    wk_future_drop(&self->ending);
    wk_process_release(self->process);
    wk__delete(self);
}

static void describe_terminate(void *state, wk_description *out) {
    wk_describe_future(out, ((terminating *)state)->ending);
}

wk_future wk_process_terminate(wk_process *process, uint64_t grace) {
    static const wk_future_vtable vtable = {sizeof vtable,     WK_SEND,        "process",
                                            poll_terminate,    drop_terminate, cancel_terminate,
                                            describe_terminate};
    terminating *self = process ? wk__new(terminating) : NULL;
    if (!self) {
        return wk_fail(process ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    self->process = wk__resource_retain(process);
    self->ending = wk_process_wait(process);
    self->grace = grace;
    return (wk_future){self, &vtable};
}
