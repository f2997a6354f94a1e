/* A call is shared by its future and its job on the pool.
 *
 * - Bits of `state` are only ever set. COMMITTED is never set after CANCELLED, so the future knows
 *   from its own step whether the call can still have an effect.
 * - The job opens `interrupt` and then sets HAS_PIPE. Both ends stay open until the call is freed.
 * - `job`, `handle` and `is_withdrawn` are the future's. `data` is the job's once that exists. */
#include "io/offload.h"

#include "base/alloc.h"
#include "io/resource.h"
#include "sys/clock.h"
#include "sys/fd.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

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

    wk_handle *handle;
    wk_future job;
    bool is_withdrawn;
};

static void release_call(wk__call *self) {
    if (wk__refs_release(&self->refs)) {
        if (wk__load(&self->state) & HAS_PIPE) {
            close(self->interrupt[0]);
            close(self->interrupt[1]);
        }
        wk__delete(self);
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

static wk_status run_call(void *data, wk_value *out) {
    wk__call *self = data;
    wk_status status = wk__call_check(self);
    return status == WK_OK ? self->work(self, self->data, out) : status;
}

static void end_call(void *data) {
    wk__call *self = data;
    self->drop(self->data);
    if (wk__fetch_or(&self->state, ENDED) & CANCELLED) {
        wk__word_wake(&self->state);
    }
    release_call(self);
}

/* The future's side. */

static wk_poll poll_call(void *state, wk_context *cx, wk_value *out) {
    wk__call *self = state;
    if (self->is_withdrawn) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!self->job.vtable) {
        wk__refs_retain(&self->refs);
        self->job = wk_spawn_blocking(self->handle, run_call, self, end_call);
    }
    return wk_future_poll(self->job, cx, out);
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
            wait_for_end(self);
        }
    }
    wk_future_drop(&self->job);
    wk_handle_release(self->handle);
    release_call(self);
}

wk_future wk__offload(wk_handle *handle, wk__work work, void *data, void (*drop)(void *data)) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,   "blocking call",
                                            poll_call,     drop_call, cancel_call};
    wk_status status = wk__default_handle(&handle);
    wk__call *self = status == WK_OK ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        drop(data);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *self = (wk__call){.refs = 1,
                       .generation = wk__fork_generation,
                       .work = work,
                       .data = data,
                       .drop = drop,
                       .handle = wk_handle_retain(handle)};
    return (wk_future){self, &vtable};
}
