/* A LocalSet as a future: join, run_until and the graceful close. */
#include "base/alloc.h"
#include "runtime/core.h"
#include "runtime/local_set.h"

typedef struct set_future {
    wk_local_set *set;
    wk_future inner; /* run_until's future, or the close's grace */
    bool has_cancelled;
} set_future;

void wk__local_set_tick(wk_local_set *set, wk_context *cx) {
    wk__assert_holder(&set->scheduler);
    wk__scheduler *scheduler = &set->scheduler;
    wk__scope *scope = &wk__this_thread.scope;
    bool was_polling = scope->is_polling;
    scope->is_polling = true;
    scheduler->is_asleep = false;
    wk__scheduler_begin_round(scheduler);
    wk_job *job = NULL;
    const wk_handle *runtime = scheduler->host ? wk_local_set_handle(set) : wk_handle_current();
    size_t left = wk__order_batch_size(runtime, scheduler);
    for (; left > 0 && wk_local_set_check(set) == WK_OK; left--) {
        if (!(job = wk__scheduler_next(scheduler))) {
            break;
        }
        wk__scheduler_run(scheduler, job);
    }
    scheduler->is_asleep = true;
    scope->is_polling = was_polling;

    if (wk__load(&scheduler->wants_close)) {
        wk__local_set_close(set);
    } else if (wk__scheduler_has_work(scheduler)) {
        wk_yield(cx);
        /* This future may be dropped now, and then the runtime must know of what is left. */
        wk_handle *handle = wk_local_set_handle(set);
        if (handle) {
            wk__local_set_announce(set, handle);
        }
    }
}

/* Why this thread cannot drive the set now, or WK_OK. */
static wk_status begin_poll(wk_local_set *set, const wk_context *cx) {
    if (wk__scheduler_is_here(&set->scheduler)) {
        if (set->scheduler.running > 0) {
            return WK_E_NESTED;
        }
        wk_atomic_waker_register(&set->driver, cx->waker);
        if (wk__load(&set->scheduler.wants_close)) {
            wk__local_set_close(set);
        }
    }
    return wk_local_set_check(set);
}

static wk_poll poll_join(void *state, wk_context *cx, wk_value *out) {
    wk_local_set *set = ((set_future *)state)->set;
    wk_status status = begin_poll(set, cx);
    if (status == WK_OK) {
        wk__local_set_tick(set, cx);
        status = wk_local_set_check(set);
    }
    if (status != WK_OK) {
        return wk_poll_fail(out, status);
    }
    return wk__scheduler_has_tasks(&set->scheduler) ? WK_PENDING : WK_READY;
}

static wk_poll poll_run_until(void *state, wk_context *cx, wk_value *out) {
    set_future *self = state;
    wk_status status = begin_poll(self->set, cx);
    if (status != WK_OK) {
        return wk_poll_fail(out, status);
    }
    wk_local_set *previous = wk_local_set_enter(self->set);
    wk_poll result = wk_future_poll(self->inner, cx, out);
    wk_local_set_leave(previous);
    if (result != WK_PENDING) {
        return result;
    }
    wk__local_set_tick(self->set, cx);
    status = wk_local_set_check(self->set);
    return status == WK_OK ? WK_PENDING : wk_poll_fail(out, status);
}

static bool grace_is_over(set_future *self, wk_context *cx) {
    if (!self->inner.vtable) {
        return false;
    }
    wk_value ignored = wk_nil();
    bool is_over = wk_future_poll(self->inner, cx, &ignored) != WK_PENDING;
    wk_value_drop(&ignored);
    return is_over;
}

static wk_poll poll_close(void *state, wk_context *cx, wk_value *out) {
    set_future *self = state;
    wk_local_set *set = self->set;
    wk_status status = begin_poll(set, cx);
    if (status != WK_OK) {
        return status == WK_E_CLOSED ? WK_READY : wk_poll_fail(out, status);
    }
    if (!self->has_cancelled) {
        self->has_cancelled = true;
        wk__scheduler_cancel_all(&set->scheduler);
    }
    wk__local_set_tick(set, cx);
    if (wk__scheduler_has_tasks(&set->scheduler) && !grace_is_over(self, cx)) {
        return WK_PENDING;
    }
    bool is_cut_short = wk__scheduler_has_tasks(&set->scheduler);
    wk__local_set_close(set);
    return is_cut_short ? wk_poll_fail(out, WK_E_TIMEOUT) : WK_READY;
}

static void cancel_inner(void *state) {
    wk_future_cancel(((set_future *)state)->inner);
}

static void drop(void *state) {
    set_future *self = state;
    wk_future_drop(&self->inner);
    wk_local_set_release(self->set);
    wk__delete(self);
}

static void describe_inner(void *state, wk_description *out) {
    wk_describe_future(out, ((set_future *)state)->inner);
}

static wk_future make(const wk_future_vtable *vtable, wk_local_set *set, wk_future inner) {
    set_future *self = set ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        wk_future_drop(&inner);
        return wk_fail(set ? WK_E_NO_MEMORY : WK_E_NO_LOCAL_SET);
    }
    *self = (set_future){.set = wk_local_set_retain(set), .inner = inner};
    return (wk_future){self, vtable};
}

wk_future wk_local_set_join(wk_local_set *set) {
    static const wk_future_vtable vtable = {sizeof vtable, 0, "local set", poll_join, drop, NULL};
    return make(&vtable, set, (wk_future){0});
}

wk_future wk_local_set_run_until(wk_local_set *set, wk_future future) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), 0, "local set", poll_run_until, drop, NULL, describe_inner},
        {sizeof(wk_future_vtable), 0, "local set", poll_run_until, drop, cancel_inner,
         describe_inner},
    };
    return make(&vtables[future.vtable && future.vtable->cancel], set, future);
}

wk_future wk_local_set_close(wk_local_set *set, wk_future grace) {
    static const wk_future_vtable vtable = {sizeof vtable, 0,    "local set close",
                                            poll_close,    drop, NULL};
    return make(&vtable, set, grace);
}
