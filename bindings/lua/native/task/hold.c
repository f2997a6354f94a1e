#include "task/hold.h"
#include "task/task.h"

/* Those that the share does not reach are polled in vain, so only this many are woken at once. */
enum { MOST_RELEASED = 1024 };

static wkl_task *held_task(wkl_link *link) {
    return WKL_ITEM(WKL_ITEM(link, wkl_metered, preemption.in_held), wkl_task, metered);
}

static wkl_link *first_queue(wkl_slice *slice) {
    return wkl_list_is_empty(&slice->held_cancelled) ? &slice->held : &slice->held_cancelled;
}

void wkl_release_held(wkl_state *state) {
    wkl_link *held = first_queue(&state->slice);
    wkl_link *link = held->after;
    for (int count = 0; count < MOST_RELEASED && link != held && state->slice.preempted == NULL &&
                        !held_task(link)->metered->preemption.is_released;
         count++, link = link->after) {
        held_task(link)->metered->preemption.is_released = true;
        wkl_wake(held_task(link));
    }
}

static void wake_all(wkl_link *held) {
    for (wkl_link *link = held->after; link != held; link = link->after) {
        wkl_wake(held_task(link));
    }
}

void wkl_wake_held(wkl_state *state) {
    wake_all(&state->slice.held_cancelled);
    wake_all(&state->slice.held);
}

void wkl_retire_preemption(wkl_task *task) {
    wkl_slice *slice = &task->state->slice;
    if (wkl_unlikely(slice->preempted == task || task->metered->preemption.in_held.after != NULL)) {
        wkl_unlink(&task->metered->preemption.in_held);
        slice->preempted = slice->preempted == task ? NULL : slice->preempted;
        wkl_release_held(task->state);
    }
}

static bool serves_a_call(const wkl_task *task) {
    const wkl_link *tasks = &task->state->tasks;
    /* Calls that are in flight tend to be among the oldest tasks. */
    for (wkl_link *link = tasks->after; link != tasks; link = link->after) {
        const wkl_task *other = WKL_ITEM(link, wkl_task, in_state);
        if (other->annex->call != NULL &&
            other->metered->preemption.origin == task->metered->preemption.origin) {
            return true;
        }
    }
    return false;
}

/* The task is cancelled, and cannot unwind until `busy` waits or ends, which it may never do. */
static void cancel_behind(wkl_task *task, wkl_task *busy) {
    wkl_wait *wait = &task->wait;
    bool is_related = task->metered->preemption.origin == busy->metered->preemption.origin;
    task->metered->preemption.has_lost_grace = true;
    if (wkl_waiter(task) != NULL && lua_status(wkl_waiter(task)) == LUA_YIELD) {
        (void)wkl_wait_is_over(task); /* stops what it waits for */
    }
    bool awaits_host = wait->phase == WKL_PHASE_DRAINING && (wait->flags & WKL_WAIT_EXTERNAL);
    if (!is_related && !awaits_host && task->blocks.root.is_cancelled &&
        task->annex->call != NULL) {
        /* Once the caller has heard of the cancellation, the script must not carry on. */
        if (wait->phase == WKL_PHASE_DONE && !(wait->flags & WKL_WAIT_IMMUNE)) {
            wait->phase = WKL_PHASE_CANCELLED;
        }
        wkl_cancel_call_early(task);
    }
    if (task->blocks.innermost->is_forced && !busy->blocks.root.is_forced &&
        (is_related || !serves_a_call(busy))) {
        wkl_force(&busy->blocks.root);
    }
}

static WKL_COLD void hold(wkl_task *task, bool is_next) {
    wkl_slice *slice = &task->state->slice;
    bool is_cancelled = task->blocks.root.is_cancelled || task->blocks.innermost->is_cancelled;
    if (is_cancelled && !task->metered->preemption.is_ahead) {
        wkl_unlink(&task->metered->preemption.in_held);
    }
    if (task->metered->preemption.in_held.after == NULL && slice->preempted != task) {
        task->metered->preemption.is_ahead = is_cancelled;
        wkl_list_append(is_cancelled ? &slice->held_cancelled : &slice->held,
                        &task->metered->preemption.in_held);
    }
    task->metered->preemption.is_released = is_next;
    if (is_next) {
        wk_yield(task->poll->cx);
    } else if (slice->preempted != NULL) {
        wkl_poll_timers(task, false);
        if (slice->is_long && task->blocks.innermost->is_cancelled) {
            cancel_behind(task, slice->preempted);
        }
    }
    task->poll->cx->waiting_on = "a busy task of its Lua state";
}

bool wkl_admit(wkl_task *task, bool has_share) {
    wkl_slice *slice = &task->state->slice;
    bool is_next = slice->preempted != NULL ? slice->preempted == task
                                            : wkl_list_is_empty(first_queue(slice)) ||
                                                  task->metered->preemption.is_released;
    if (wkl_unlikely(!is_next || !has_share)) {
        hold(task, is_next);
        return false;
    }
    /* Only once, or cleanup that is held now and then would never be stopped. */
    if (wkl_unlikely(task->metered->preemption.has_lost_grace) &&
        !task->metered->preemption.has_renewed_grace) {
        task->metered->preemption.has_renewed_grace = true;
        wkl_renew_grace(task);
    }
    task->metered->preemption.is_released = false;
    wkl_unlink(&task->metered->preemption.in_held);
    return true;
}
