/* A call is shared by its future and its job. A job that starts on the ring may move to the pool,
 * and never moves back.
 *
 * - Bits of `state` are only ever set. COMMITTED is never set after CANCELLED, so the future knows
 *   from its own step whether the call can still have an effect.
 * - The job opens `interrupt` and then sets HAS_PIPE. Both ends stay open until the call is freed.
 * - `job`, `handle` and `is_withdrawn` are the future's. `data` is the job's once that exists.
 * - The job needs no reference to the handle: the holder or a thread of the pool has one. */
#include "io/offload.h"

#include "base/alloc.h"
#include "io/resource.h"
#include "io/secret.h"
#include "runtime/handle.h"
#include "sys/clock.h"
#include "sys/fd.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <wakeful/oneshot.h>

#define LONGEST_DROP WK_SECOND

enum { COMMITTED = 1, CANCELLED = 2, HAS_PIPE = 4, ENDED = 8 };

struct wk__call {
    wk__refs refs;
    WK__ATOMIC(uint32_t) state;
    uint32_t generation;
    WK__ATOMIC(uint64_t) running_since; /* WK_FOREVER inside wk__call_wait */
    int interrupt[2];

    wk__work work;
    void *data;
    void (*drop)(void *data);
    bool has_steps;

    /* The job's. */
    bool is_on_ring;
    bool has_begun;
    enum { FINISH, MAKE_SYSCALL, MOVE_TO_POOL } next;
    wk__ring_job ring_job;
    wk_oneshot *outcome; /* if it started on the ring */

    wk_handle *handle;
    wk_future job;
    bool is_withdrawn;

    /* For a dump, which cannot look at `data`. */
    const char *kind;
    size_t size;
    char subject[];
};

static void release_call(wk__call *self) {
    if (wk__refs_release(&self->refs)) {
        if (wk__load(&self->state) & HAS_PIPE) {
            close(self->interrupt[0]);
            close(self->interrupt[1]);
        }
        wk_free(self, self->size);
    }
}

/* The job's side. */

wk_status wk__call_check(wk__call *call) {
    return wk__load(&call->state) & CANCELLED ? WK_E_CANCELLED : WK_OK;
}

wk_status wk__call_commit(wk__call *call) {
    wk__store(&call->running_since, wk__monotonic());
    uint32_t state = wk__load(&call->state);
    while (!(state & CANCELLED)) {
        if (wk__cas(&call->state, &state, state | COMMITTED)) {
            return WK_OK;
        }
    }
    return WK_E_CANCELLED;
}

wk_status wk__call_wait(wk__call *call, struct pollfd *awaited, int milliseconds) {
    if (!(wk__load(&call->state) & HAS_PIPE) && wk__fd_pipe(call->interrupt, false) != 0) {
        return wk__errno_status();
    }
    /* Either the future sees HAS_PIPE and writes to the pipe, or this sees CANCELLED. */
    if (wk__fetch_or(&call->state, HAS_PIPE) & CANCELLED) {
        return WK_E_CANCELLED;
    }
    struct pollfd fds[] = {*awaited, {.fd = call->interrupt[0], .events = POLLIN}};
    wk__store(&call->running_since, WK_FOREVER);
    bool has_failed = poll(fds, 2, milliseconds) < 0 && errno != EINTR;
    wk_status status = has_failed ? wk__errno_status() : WK_OK;
    wk__store(&call->running_since, wk__monotonic());
    *awaited = fds[0];
    return has_failed ? status : wk__call_check(call);
}

void wk__call_request(wk__call *call, wk__syscall syscall) {
    call->ring_job.syscall = syscall;
    call->next = MAKE_SYSCALL;
}

bool wk__call_may_block(wk__call *call) {
    if (call->is_on_ring) {
        call->next = MOVE_TO_POOL;
    }
    return !call->is_on_ring;
}

const wk__syscall *wk__call_reply(const wk__call *call) {
    return &call->ring_job.syscall;
}

/* Once it has begun, only the work knows what a cancel has to undo. */
static wk_status run_step(wk__call *self, wk_value *out) {
    wk_status status = self->has_begun ? WK_OK : wk__call_check(self);
    self->has_begun = true;
    self->next = FINISH;
    return status == WK_OK ? self->work(self, self->data, out) : status;
}

static wk_status run_call(void *data, wk_value *out) {
    wk__call *self = data;
    wk_status status = WK_OK;
    do {
        if (self->next == MAKE_SYSCALL) {
            wk__syscall_make(&self->ring_job.syscall);
        }
        status = run_step(self, out);
    } while (self->next != FINISH);
    return status;
}

static void end_call(void *data) {
    wk__call *self = data;
    self->drop(self->data);
    if (wk__fetch_or(&self->state, ENDED) & CANCELLED) {
        wk__word_wake(&self->state);
    }
    release_call(self);
}

/* Ends a call that started on the ring, as the pool ends its own. Takes `value`. */
static void deliver(wk__call *self, wk_status status, wk_value value) {
    wk_oneshot *outcome = self->outcome;
    end_call(self);
    if (status == WK_OK) {
        wk_oneshot_send(outcome, &value);
    } else {
        value = value.kind == WK_ERROR ? value : wk_error(status);
        wk_oneshot_fail(outcome, &value);
    }
    wk_value_drop(&value);
    wk_oneshot_free(outcome);
}

static wk_status continue_on_pool(void *data, wk_value *out) {
    (void)out;
    wk_value value = wk_nil();
    wk_status status = run_call(data, &value);
    deliver(data, status, value);
    return WK_OK;
}

static bool step_on_ring(wk__ring_job *job) {
    wk__call *self = wk__container_of(job, wk__call, ring_job);
    wk_value value = wk_nil();
    if (!job->is_turned_down) {
        wk_status status = run_step(self, &value);
        if (self->next == FINISH) {
            deliver(self, status, value);
            return false;
        }
        if (self->next == MAKE_SYSCALL) {
            return true;
        }
    }
    self->is_on_ring = false;
    wk_status status = wk__blocking_continue(self->handle, continue_on_pool, self);
    if (status != WK_OK) {
        deliver(self, status, value);
    }
    return false;
}

/* The future's side. */

static wk_future start_job(wk__call *self) {
    wk__refs_retain(&self->refs);
    if (!self->has_steps || !wk__ring_is_usable(self->handle)) {
        return wk_spawn_blocking(self->handle, run_call, self, end_call);
    }
    wk_future receiver;
    if (wk_oneshot_new(&self->outcome, &receiver) == WK_OK) {
        self->is_on_ring = true;
        self->ring_job.step = step_on_ring;
        wk__ring_queue(self->handle, &self->ring_job);
    } else {
        end_call(self);
    }
    return receiver;
}

static wk_poll poll_call(void *state, wk_context *cx, wk_value *out) {
    wk__call *self = state;
    if (self->is_withdrawn) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!self->job.vtable) {
        self->job = start_job(self);
    } else if (self->outcome && !(wk__load(&self->state) & ENDED) &&
               wk__this_thread.scope.core != &self->handle->scheduler) {
        /* The future has left its runtime, whose host may not tick while it waits. */
        (void)wk__ring_keep(self->handle);
    }
    wk_poll outcome = wk_future_poll(self->job, cx, out);
    if (outcome == WK_PENDING && self->has_steps) {
        cx->waiting_on = "a file";
    }
    return outcome;
}

static void cancel_call(void *state) {
    wk__call *self = state;
    uint32_t before = wk__fetch_or(&self->state, CANCELLED);
    if (before & CANCELLED) {
        return;
    }
    /* In a forked child the job's thread is gone, and the pipe is the parent's. */
    bool is_forked = self->generation != wk__fork_generation;
    self->is_withdrawn = is_forked || !(before & (COMMITTED | ENDED));
    if (before & HAS_PIPE && !is_forked) {
        (void)!write(self->interrupt[1], "", 1);
    }
}

/* The limit counts from the call's start, so many calls on a stalled disk cost it only once. */
static void wait_for_end(wk__call *self) {
    uint64_t deadline = wk__min(wk__load(&self->running_since), wk__monotonic()) + LONGEST_DROP;
    for (uint32_t state; !((state = wk__load(&self->state)) & ENDED);) {
        if (!wk__word_wait_until(&self->state, state, deadline)) {
            return;
        }
    }
}

static void drop_call(void *state) {
    wk__call *self = state;
    if (!self->job.vtable) {
        self->drop(self->data);
    } else if (!(wk__load(&self->state) & ENDED)) {
        cancel_call(self);
        if (!self->is_withdrawn) {
            (void)wk__ring_keep(self->handle);
            wait_for_end(self);
        }
    }
    wk_future_drop(&self->job);
    wk_handle_release(self->handle);
    release_call(self);
}

static void describe_call(void *state, wk_description *out) {
    const wk__call *self = state;
    wk_describe_wait(out, self->kind, "%s", wk__without_key_text(self->subject));
}

static wk_future new_call(wk_handle *handle, wk__title title, wk__work work, void *data,
                          void (*drop)(void *data), bool has_steps) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,     "blocking call", poll_call,
                                            drop_call,     cancel_call, describe_call};
    const char *subject = title.subject ? title.subject : "";
    size_t subject_size = strlen(subject) + 1;
    wk_status status = wk__default_handle(&handle);
    wk__call *self = status == WK_OK ? wk_alloc(sizeof *self + subject_size) : NULL;
    if (!self) {
        drop(data);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *self = (wk__call){.refs = 1,
                       .generation = wk__fork_generation,
                       .work = work,
                       .data = data,
                       .drop = drop,
                       .has_steps = has_steps,
                       .handle = wk_handle_retain(handle),
                       .kind = title.kind,
                       .size = sizeof *self + subject_size};
    memcpy(self->subject, subject, subject_size);
    return (wk_future){self, &vtable};
}

wk_future wk__offload(wk_handle *handle, wk__title title, wk__work work, void *data,
                      void (*drop)(void *data)) {
    return new_call(handle, title, work, data, drop, false);
}

wk_future wk__offload_steps(wk_handle *handle, wk__title title, wk__work work, void *data,
                            void (*drop)(void *data)) {
    return new_call(handle, title, work, data, drop, true);
}
