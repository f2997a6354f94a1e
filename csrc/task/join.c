/* A task's result: taken through its join handle, or dropped and reported. */
#include "base/alloc.h"
#include "task/task.h"

#include <inttypes.h>
#include <stdio.h>
#include <wakeful/describe.h>

static void print_failure(uint64_t id, const char *name, const char *site, const wk_value *error) {
    (void)fprintf(stderr, "wakeful: task %" PRIu64 "%s%s%s%s failed, and nobody joined it: %s\n",
                  id, name ? " " : "", name ? name : "", site ? " from " : "", site ? site : "",
                  wk_error_message(error));
}

static WK__COLD void report(wk__scheduler *scheduler, wk_task *task, const wk_value *error) {
    const wk_task_hooks *hooks = wk__load(&scheduler->hooks);
    if (hooks->on_failure) {
        hooks->on_failure(hooks->data, task, error);
    } else {
        print_failure(task->id, wk_task_name(task), wk_task_site(task), error);
    }
    if (scheduler->unjoined == WK_UNJOINED_SHUTDOWN) {
        wk__store(&scheduler->wants_close, true);
        scheduler->ops->notify(scheduler);
    }
}

/* A task that has ended, for the hook to look at. The caller owns its one reference. */
static wk_task *new_placeholder(const char *name) {
    size_t bytes = sizeof(wk_task) + strlen(name) + 1;
    wk_task *task = wk__alloc_zeroed(bytes);
    if (task) {
        task->state = WK__COMPLETE | WK__ONE_REF;
        task->bytes = (uint32_t)bytes;
        task->name_offset = sizeof(wk_task);
        memcpy(task->trailing, name, bytes - sizeof(wk_task));
    }
    return task;
}

void wk__report_future(wk__scheduler *scheduler, const char *name, const wk_value *error) {
    wk_task *task = scheduler ? new_placeholder(name) : NULL;
    if (task) {
        report(scheduler, task, error);
        wk_task_release(task);
    } else {
        print_failure(0, name, NULL, error);
    }
}

void wk__task_drop_result(wk_task *task) {
    if (task->outcome == WK_PENDING) {
        return;
    }
    if (wk__task_has_failed(task) && !task->is_daemon) {
        report(task->scheduler, task, &task->result);
    }
    task->outcome = WK_PENDING;
    wk_value_drop(&task->result);
}

void wk__task_drop_local_result(wk_task *task) {
    wk__assert_holder(task->scheduler);
    /* Let go first, under a reference of our own: a destructor may close the set, or detach. */
    wk_task_retain(task);
    if (wk__is_linked(&task->link)) {
        wk__list_remove(&task->link);
    }
    wk__task_let_go(task, WK__OWNED);
    wk__task_drop_result(task);
    wk_task_release(task);
}

static wk_poll take_result(wk_task *task, wk_value *out) {
    wk_poll outcome = task->outcome;
    if (outcome == WK_PENDING) {
        return wk_poll_fail(out, WK_E_INVALID);
    }
    *out = task->result;
    task->outcome = WK_PENDING;
    return outcome;
}

static wk_poll take_local_result(wk_task *task, uint64_t state, wk_value *out) {
    if (!(state & WK__OWNED)) {
        return wk_poll_fail(out, WK_E_CLOSED);
    }
    if (!wk__scheduler_is_here(task->scheduler)) {
        return wk_poll_fail(out, WK_E_NOT_SEND);
    }
    wk_poll outcome = take_result(task, out);
    wk__task_drop_local_result(task);
    return outcome;
}

wk_task *wk_join_task(wk_join *join) {
    return (wk_task *)join;
}

static WK__COLD uint64_t await_foreign_end(wk_task *task, wk__scheduler *runtime, wk_waker waker) {
    wk_waker counted = wk__count_as_awaited_work(runtime, waker);
    wk_atomic_waker_register(&task->joiner, counted);
    wk_waker_drop(counted);
    uint64_t state = wk__task_set(task, WK__AWAIT, WK__AWAITED);
    if (state & WK__COMPLETE) {
        wk_atomic_waker_clear(&task->joiner);
    }
    return state;
}

/* Returns the state. If that is COMPLETE, the wake may never come. */
static uint64_t await_end(wk_task *task, wk_waker waker) {
    wk__scheduler *runtime = wk__this_thread.scope.core;
    if (wk__unlikely(runtime && wk__load(&runtime->has_jumping_clock)) &&
        !wk__scheduler_is_here(task->scheduler)) {
        return await_foreign_end(task, runtime, waker);
    }
    wk_atomic_waker_register(&task->joiner, waker);
    return wk__task_set(task, WK__AWAIT, WK__AWAITED);
}

void wk__join_wake_at_end(wk_join *join, wk_waker waker) {
    wk_task *task = wk_join_task(join);
    if (await_end(task, waker) & WK__COMPLETE) {
        wk_atomic_waker_clear(&task->joiner);
        wk_waker_wake(waker);
    }
}

wk_poll wk_join_poll(wk_join *join, wk_context *cx, wk_value *out) {
    wk_task *task = wk_join_task(join);
    if (!task) {
        return wk_poll_fail(out, WK_E_INVALID);
    }
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    uint64_t state = wk__load(&task->state);
    if (!(state & WK__COMPLETE)) {
        state = await_end(task, cx->waker);
        if (!(state & WK__COMPLETE)) {
            cx->waiting_on = cx->waiting_on ? cx->waiting_on : "join";
            return WK_PENDING;
        }
    }
    wk_coop_spend(cx);
    return task->has_local_result ? take_local_result(task, state, out) : take_result(task, out);
}

void wk_join_detach(wk_join *join) {
    wk_task *task = wk_join_task(join);
    if (!task) {
        return;
    }
    uint64_t state = wk__load(&task->state);
    if ((state & (WK__AWAITED | WK__COMPLETE)) == WK__AWAITED) {
        wk_atomic_waker_clear(&task->joiner);
    }
    while (!(state & WK__COMPLETE)) {
        if (wk__task_cas(task, WK__DETACH, &state, state & ~(uint64_t)WK__JOINED)) {
            return;
        }
    }
    if (!task->has_local_result) {
        wk__task_drop_result(task);
    } else if ((state & WK__OWNED) && wk__scheduler_is_here(task->scheduler)) {
        wk__task_drop_local_result(task);
    } else if (state & WK__OWNED) {
        wk__task_set(task, WK__RETURN, WK__ACTIVE);
        wk__task_schedule(task);
    }
    wk__task_let_go(task, WK__JOINED);
}

static wk_poll poll_join(void *join, wk_context *cx, wk_value *out) {
    const wk_task *task = wk_join_task(join);
    if (task && (wk__load(&task->state) & (WK__GIVEN_UP | WK__COMPLETE)) == WK__GIVEN_UP) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    return wk_join_poll(join, cx, out);
}

static void give_up_join(void *join) {
    if (join) {
        wk__task_set(wk_join_task(join), WK__AWAIT, WK__GIVEN_UP);
    }
}

static void drop_join(void *join) {
    wk_join_detach(join);
}

static void abort_join(void *join) {
    wk_task_abort(wk_join_task(join));
    wk_join_detach(join);
}

static void cancel_join(void *join) {
    wk_task_cancel(wk_join_task(join));
}

static void describe_join(void *join, wk_description *out) {
    if (join) {
        wk_describe_task(out, wk_join_task(join)->id);
    }
}

wk_future wk_join_future(wk_join *join) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,      "join",       poll_join,
                                            drop_join,     give_up_join, describe_join};
    return (wk_future){join, &vtable};
}

wk_future wk_join_owned(wk_join *join) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,     "join",       poll_join,
                                            abort_join,    cancel_join, describe_join};
    return (wk_future){join, &vtable};
}
