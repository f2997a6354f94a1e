/* References to a task, and what any thread may do through one. */
#include "task/task.h"

#include "future/value.h"
#include "task/monitor.h"

WK__NOINLINE void wk__task_free(wk_task *task) {
    /* A joiner that lost the race with completion leaves its waker behind. */
    wk_waker_drop(task->joiner.waker);
    if (task->retains_scheduler) {
        wk__scheduler_release(task->scheduler);
    }
    if (task->name_offset == WK__NAME_IS_SHARED) {
        wk__string_release(task->shared_name);
    }
    wk_free(task, task->bytes);
}

void wk__task_let_go(wk_task *task, uint64_t flags) {
    uint64_t state = wk__load(&task->state);
    wk__assert(wk__transition_allows(flags == WK__ACTIVE ? WK__UNQUEUE : WK__LET_GO, state,
                                     state - flags));
    /* If we are the last, nobody can change the word, and reading it is enough. */
    if (wk__task_is_unused(state - flags) ||
        wk__task_is_unused(wk__fetch_sub(&task->state, flags) - flags)) {
        wk__task_free(task);
    }
}

static WK__NOINLINE void push_or_let_go(wk_task *task, wk__scheduler *first_choice) {
    wk__monitor_note_wake(first_choice, task);
    bool is_queued =
        wk__scheduler_push(first_choice, &task->job) ||
        (first_choice != task->scheduler && wk__scheduler_push(task->scheduler, &task->job));
    if (!is_queued) {
        wk__task_let_go(task, WK__ACTIVE);
    }
}

void wk__task_schedule(wk_task *task) {
    wk__scheduler *scheduler = task->scheduler;
    wk__scheduler *host = wk__load(&scheduler->host);
    bool owner_has_core = host && wk__load(&host->holder) == wk__load(&scheduler->holder);
    wk__scheduler *first_choice = owner_has_core ? host : scheduler;
    if (!wk__scheduler_try_push(first_choice, &task->job)) {
        push_or_let_go(task, first_choice);
    }
}

/* Always writes the word of a live task, so that its next poll sees what came before the wake. */
static void wake_with(wk_task *task, uint64_t request) {
    uint64_t state = wk__load(&task->state);
    uint64_t next = 0;
    do {
        if (state & WK__COMPLETE) {
            return;
        }
        next = state | request | (state & WK__ACTIVE ? WK__WOKEN : WK__ACTIVE);
    } while (!wk__task_cas(task, WK__WAKE, &state, next));
    if (!(state & WK__ACTIVE)) {
        wk__task_schedule(task);
    }
}

static wk_waker waker_clone(void *task) {
    return (wk_waker){wk_task_retain(task), &wk__task_waker_vtable};
}

static void waker_wake(void *task) {
    wake_with(task, 0);
}

static void waker_drop(void *task) {
    wk_task_release(task);
}

const wk_waker_vtable wk__task_waker_vtable = {sizeof(wk_waker_vtable), waker_clone, waker_wake,
                                               waker_drop};

wk_waker wk_task_waker(wk_task *task) {
    return (wk_waker){task, task ? &wk__task_waker_vtable : NULL};
}

/* Off its thread the scheduler may be gone, so this only compares its address. */
static bool counts_as_holder(const wk_task *task) {
    const wk__scope *scope = &wk__this_thread.scope;
    bool is_here = task->scheduler == scope->core ||
                   (scope->task && task->scheduler == scope->task->scheduler);
    return is_here && !(wk__load(&task->state) & WK__COMPLETE);
}

wk_task *wk_task_retain(wk_task *task) {
    if (!task) {
        return NULL;
    }
    if (counts_as_holder(task) && task->holder_refs < INT32_MAX) {
        task->holder_refs++;
    } else {
        wk__fetch_add(&task->state, WK__ONE_REF);
    }
    return task;
}

void wk_task_release(wk_task *task) {
    if (!task) {
        return;
    }
    if (counts_as_holder(task) && task->holder_refs > INT32_MIN) {
        task->holder_refs--;
    } else if (wk__task_is_unused(wk__fetch_sub(&task->state, WK__ONE_REF) - WK__ONE_REF)) {
        wk__task_free(task);
    }
}

void wk_task_cancel(wk_task *task) {
    if (task) {
        wake_with(task, WK__CANCEL);
    }
}

void wk_task_abort(wk_task *task) {
    if (task) {
        wake_with(task, WK__ABORT);
    }
}

wk_task *wk_task_current(void) {
    return wk__this_thread.scope.task;
}

bool wk_task_is_done(const wk_task *task) {
    return !task || (wk__load(&task->state) & WK__COMPLETE) != 0;
}

uint64_t wk_task_id(const wk_task *task) {
    return task ? task->id : 0;
}

const char *wk_task_name(const wk_task *task) {
    return task ? wk__task_name_at(task, task) : NULL;
}

const char *wk_task_site(const wk_task *task) {
    return task && task->name_offset != WK__NAME_IS_SHARED ? task->site : NULL;
}
