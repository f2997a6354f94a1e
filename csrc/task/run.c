/* A task's turn on its scheduler's thread: one poll, and its end if that has come. */
#include "future/context.h"
#include "future/value.h"
#include "task/monitor.h"
#include "task/task.h"

/* Takes the task out of its scheduler's sight, before a destructor can look. */
static void retire(wk_task *task) {
    wk__assert_holder(task->scheduler);
    wk__scheduler *scheduler = task->scheduler;
    if (wk__is_linked(&task->link)) {
        wk__list_remove(&task->link);
    }
    if (!task->is_daemon) {
        wk__stat_sub(&scheduler->live_tasks, 1);
        if (wk__stat_get(&scheduler->live_tasks) == 0) {
            scheduler->ops->on_idle(scheduler);
        }
    }
}

static void store_result(wk_task *task, wk_poll outcome, wk_value *result) {
    wk__scheduler *scheduler = task->scheduler;
    wk_future_drop(&task->future);
    if (wk__unlikely(!wk_value_is_send(result))) {
        if (scheduler->set) {
            task->has_local_result = true;
        } else {
            wk_value_drop(result);
            outcome = wk_poll_fail(result, WK_E_NOT_SEND);
        }
    }
    wk__value_copy(&task->result, result);
    task->outcome = (uint8_t)outcome;
    const wk_task_hooks *hooks = wk__load(&scheduler->hooks);
    if (hooks->on_end && !task->is_daemon) {
        wk_status status = outcome == WK_READY ? WK_OK : wk_error_status(result);
        hooks->on_end(hooks->data, task, status);
    }
}

/* `state` with the holder's references added in. Either count may be negative by itself. */
static uint64_t with_all_refs(const wk_task *task, uint64_t state) {
    return state + (uint64_t)(int64_t)task->holder_refs * WK__ONE_REF;
}

/* Sets COMPLETE, clears `active`, and sees the result to the joiner or to its drop. */
static void publish(wk_task *task, uint64_t active) {
    uint64_t state = wk__load(&task->state);
    bool was_joined = (state & WK__JOINED) != 0;
    if (!was_joined) {
        wk__task_drop_result(task);
        state = wk__load(&task->state);
        if (wk__task_is_unused(with_all_refs(task, state) - active - WK__OWNED)) {
            wk__task_free(task);
            return;
        }
    }

    /* Mostly one step does it all. If there is more to do, OWNED keeps the task until then. */
    bool has_more = false;
    uint64_t next = 0;
    do {
        bool is_quiet = (state & (WK__JOINED | WK__AWAITED)) == WK__JOINED;
        has_more = was_joined && (!is_quiet || task->has_local_result);
        next = with_all_refs(task, state | WK__COMPLETE) - active - (has_more ? 0 : WK__OWNED);
    } while (!wk__task_cas(task, active ? WK__FINISH : WK__KILL, &state, next));

    if (!has_more) {
        if (wk__task_is_unused(next)) {
            wk__task_free(task);
        }
    } else if (!(state & WK__JOINED)) {
        wk__task_drop_result(task);
        wk__task_let_go(task, WK__OWNED);
    } else if (task->has_local_result) {
        wk__list_push(&task->scheduler->results, &task->link);
        wk_atomic_waker_wake(&task->joiner);
    } else {
        wk_atomic_waker_wake(&task->joiner);
        wk__task_let_go(task, WK__OWNED);
    }
}

static void retain_scheduler(wk_task *task) {
    wk__scheduler_retain(task->scheduler);
    task->retains_scheduler = true;
}

static void finish(wk_task *task, wk_poll outcome, wk_value *result) {
    retire(task);
    store_result(task, outcome, result);
    if (wk__unlikely(task->has_local_result || wk__task_has_failed(task))) {
        retain_scheduler(task);
    }
    /* Publishing may free it. */
    wk__this_thread.scope.task = NULL;
    publish(task, WK__ACTIVE);
}

/* ACTIVE is left to whoever has it: a queue, or a waker on its way to the closed scheduler. */
static void end_unfinished(wk_task *task) {
    wk_value cancelled = wk_error(WK_E_CANCELLED);
    retain_scheduler(task);
    store_result(task, WK_FAILED, &cancelled);
    publish(task, 0);
}

void wk__task_kill(wk_task *task) {
    retire(task);
    end_unfinished(task);
}

void wk__task_reject(wk_task *task) {
    wk__task_clear(task, WK__REJECT, WK__ACTIVE);
    end_unfinished(task);
}

/* Clears ACTIVE, unless a wake came during the poll. */
static void go_idle(wk_task *task) {
    wk__stat_set(&task->since, wk__this_thread.round_began);
    uint64_t state = wk__load(&task->state);
    while (!(state & WK__WOKEN)) {
        if (wk__task_cas(task, WK__GO_IDLE, &state, state - WK__ACTIVE)) {
            return;
        }
    }
    wk__task_schedule(task);
}

/* Carries out what was asked for since the last poll. True if the task is to be polled now. */
static WK__NOINLINE bool take_requests(wk_task *task) {
    uint64_t state = wk__task_clear(task, WK__BEGIN, WK__WOKEN | WK__CANCEL | WK__UNSTARTED);
    if ((state & WK__ABORT) || ((state & WK__CANCEL) && !wk_future_cancel(task->future))) {
        wk_value cancelled = wk_error(WK_E_CANCELLED);
        finish(task, WK_FAILED, &cancelled);
        return false;
    }
    if ((state & (WK__UNSTARTED | WK__WOKEN)) == WK__UNSTARTED) {
        go_idle(task);
        return false;
    }
    return true;
}

/* From here down, all is inlined into the loop that runs a batch. That saves its registers once for
 * all tasks; and a Lua yield is a longjmp, after which every return above it is mispredicted. */
static WK__INLINE void step(wk_task *task, uint64_t state, const wk__scope *scope, bool is_in_set) {
    wk__assert_holder(task->scheduler);
    if (wk__unlikely(state & (WK__WOKEN | WK__CANCEL | WK__ABORT | WK__UNSTARTED)) &&
        !take_requests(task)) {
        return;
    }
    wk__poll_frame frame = {.waker_data = task};
    wk_context cx = {
        .waker = {task, &wk__task_waker_vtable}, .budget = WK_COOP_BUDGET, .task = &frame};
    wk_value result = {0};
    wk_poll outcome = task->future.vtable->poll(task->future.state, &cx, &result);
    if (outcome != WK_PENDING) {
        finish(task, outcome == WK_READY ? WK_READY : WK_FAILED, &result);
        return;
    }
    task->waiting_on = cx.waiting_on;
    if (!frame.yielded) {
        go_idle(task);
        return;
    }
    if (wk__unlikely(cx.budget == 0)) {
        wk__stat_add(&task->scheduler->forced_yields, 1);
    }
    wk__deferred *deferred = scope->deferred;
    if (!deferred) {
        wk__task_schedule(task);
        return;
    }
    wk__queue_push(&deferred->tasks, &task->job);
    if (is_in_set && wk__unlikely(wk__load(&task->scheduler->host) != scope->core)) {
        deferred->has_foreign_tasks = true;
    }
}

static WK__INLINE void run_in_runtime(wk_task *task, uint64_t state) {
    wk__scope *scope = &wk__this_thread.scope;
    wk_task *outer_task = scope->task;
    scope->task = task;
    step(task, state, scope, false);
    scope->task = outer_task;
}

static WK__INLINE void run_in_set(wk_task *task, uint64_t state) {
    wk__scheduler *scheduler = task->scheduler;
    if (wk__unlikely(scheduler->is_closed)) {
        /* A destructor is ticking the runtime in the middle of the close, which ends this task. */
        wk__task_let_go(task, WK__ACTIVE);
        return;
    }
    wk__scope *scope = &wk__this_thread.scope;
    wk_task *outer_task = scope->task;
    struct wk_local_set *outer_set = scope->set;
    scope->task = task;
    scope->set = scheduler->set;
    scheduler->running++;
    step(task, state, scope, true);
    scheduler->running--;
    scope->task = outer_task;
    scope->set = outer_set;
    if (wk__unlikely(wk__load(&scheduler->wants_close))) {
        scheduler->ops->close(scheduler);
    }
}

/* A completed task is queued if it was killed there, or if its result has come back to be dropped.
 */
static WK__COLD void run_completed(wk_task *task, uint64_t state) {
    if (state & WK__OWNED) {
        wk__task_drop_local_result(task);
    }
    wk__task_let_go(task, WK__ACTIVE);
}

static WK__INLINE void run(wk_task *task) {
    wk__scheduler *scheduler = task->scheduler;
    if (wk__unlikely(!wk__scheduler_is_here(scheduler))) {
        /* The Core has left the thread of this task's set. */
        wk__task_schedule(task);
        return;
    }
    uint64_t state = wk__load(&task->state);
    if (wk__unlikely(state & WK__COMPLETE)) {
        run_completed(task, state);
    } else if (scheduler->set) {
        run_in_set(task, state);
    } else {
        run_in_runtime(task, state);
    }
}

void wk__task_run(wk_job *job, wk_status status) {
    if (status == WK_OK) {
        run(wk__task_of_job(job));
    } else {
        wk__task_schedule(wk__task_of_job(job));
    }
}

/* A trace or a histogram gives each poll its own time, so there polls do not nest. */
static bool may_run_in_place(const wk__scheduler *scheduler) {
    const wk__scope *scope = &wk__this_thread.scope;
    const wk__scheduler *core = scheduler->set ? wk__load(&scheduler->host) : scheduler;
    return scope->task && core && core == scope->core && wk__scheduler_is_here(scheduler) &&
           !wk__monitor_of(scheduler);
}

void wk_task_run_now(wk_task *task) {
    uint64_t state = task ? wk__load(&task->state) : WK__COMPLETE;
    if (!(state & (WK__ACTIVE | WK__COMPLETE)) && may_run_in_place(task->scheduler) &&
        wk__task_cas(task, WK__WAKE, &state, state | WK__ACTIVE)) {
        wk__stat_add(&task->scheduler->polls, 1);
        run(task);
    } else {
        wk_waker_wake(wk_task_waker(task));
    }
}

size_t wk__task_run_batch(wk__scheduler *scheduler, size_t most, const bool *is_interrupted) {
    size_t count = 0;
    scheduler->unmonitored_jobs = scheduler->is_monitored ? 0 : most;
    for (wk_job *job; count < scheduler->unmonitored_jobs && !*is_interrupted; count++) {
        if (wk__unlikely(!(job = wk__scheduler_next(scheduler)))) {
            return count;
        }
        if (job->run == wk__task_run) {
            wk__stat_add(&scheduler->polls, 1);
            run(wk__task_of_job(job));
        } else {
            wk__scheduler_run(scheduler, job);
        }
    }
    for (wk_job *job; count < most && !*is_interrupted && (job = wk__scheduler_next(scheduler));
         count++) {
        wk__scheduler_run(scheduler, job);
    }
    return count;
}
