#include "task/scheduler.h"

#include "base/sized.h"
#include "task/task.h"

#define SURPLUS_REFS (UINT64_C(1) << 62)

wk_status wk__scheduler_init(wk__scheduler *scheduler, const wk__scheduler_ops *ops,
                             uint32_t unjoined, const wk_task_hooks *hooks) {
    *scheduler = (wk__scheduler){
        .holder = WK__NO_THREAD,
        .ops = ops,
        .remote_interval = WK__GLOBAL_QUEUE_INTERVAL,
        .until_remote = WK__GLOBAL_QUEUE_INTERVAL,
        .unjoined = unjoined,
        .fork_generation = wk__fork_generation,
        .hooks = &scheduler->own_hooks,
        .refs = SURPLUS_REFS + 1,
    };
    wk__list_init(&scheduler->owned);
    wk__list_init(&scheduler->results);
    wk__list_init(&scheduler->arrivals);
    if (unjoined > WK_UNJOINED_SHUTDOWN) {
        return WK_E_INVALID;
    }
    return wk__sized_read(&scheduler->own_hooks, sizeof scheduler->own_hooks, hooks);
}

bool wk__scheduler_push_remote(wk__scheduler *scheduler, wk_job *job, wk__link *arrival,
                               bool is_counted) {
    if (wk__unlikely(wk__scheduler_is_forked(scheduler))) {
        return false;
    }
    wk__mutex_lock(&scheduler->lock);
    bool is_open = !scheduler->is_closed;
    bool is_first = is_open && wk__queue_is_empty(&scheduler->remote);
    if (is_open) {
        wk__queue_push(&scheduler->remote, job);
        scheduler->remote_schedules++;
        if (arrival) {
            wk__list_push(&scheduler->arrivals, arrival);
            scheduler->arriving_tasks += is_counted;
        }
    }
    if (is_first) {
        wk__store(&scheduler->has_remote, true);
        /* Past the unlock, the job may run and the scheduler be freed before we notify. */
        wk__scheduler_retain(scheduler);
    }
    wk__mutex_unlock(&scheduler->lock);

    if (is_first) {
        scheduler->ops->notify(scheduler);
        wk__scheduler_release(scheduler);
    }
    return is_open;
}

bool wk__scheduler_push(wk__scheduler *scheduler, wk_job *job) {
    if (!wk__scheduler_is_open_here(scheduler)) {
        return wk__scheduler_push_remote(scheduler, job, NULL, false);
    }
    if (scheduler->has_one_queue) {
        wk__scheduler_collect(scheduler);
    }
    bool must_notify = scheduler->is_asleep && wk__queue_is_empty(&scheduler->ready);
    wk__queue_push(&scheduler->ready, job);
    if (must_notify) {
        scheduler->ops->notify(scheduler);
    }
    return true;
}

void wk__scheduler_take_remote(wk__scheduler *scheduler) {
    wk__mutex_lock(&scheduler->lock);
    wk__queue_splice(scheduler->has_one_queue ? &scheduler->ready : &scheduler->injected,
                     &scheduler->remote);
    wk__list_splice(&scheduler->owned, &scheduler->arrivals);
    wk__stat_add(&scheduler->live_tasks, scheduler->arriving_tasks);
    wk__stat_add(&scheduler->spawned_tasks, scheduler->arriving_tasks);
    scheduler->arriving_tasks = 0;
    wk__store(&scheduler->has_remote, false);
    wk__mutex_unlock(&scheduler->lock);
}

void wk__scheduler_adopt(wk__scheduler *host, wk__scheduler *set) {
    wk__assert_holder(host);
    if (host->has_one_queue) {
        wk__scheduler_collect(host);
    }
    wk__scheduler_collect(set);
    wk__queue_splice(&host->ready, &set->ready);
    wk__queue_splice(host->has_one_queue ? &host->ready : &host->injected, &set->injected);
}

wk_job *wk__scheduler_next_remote_first(wk__scheduler *scheduler) {
    scheduler->until_remote = scheduler->remote_interval;
    if (wk__queue_is_empty(&scheduler->injected)) {
        wk__scheduler_collect(scheduler);
    }
    wk_job *job = wk__queue_pop(&scheduler->injected);
    return job ? job : wk__queue_pop(&scheduler->ready);
}

void wk__scheduler_cancel_all(wk__scheduler *scheduler) {
    wk__scheduler_collect(scheduler);
    wk__list_each (link, &scheduler->owned) {
        wk_task *task = wk__task_of(link);
        if (!task->is_daemon) {
            wk_task_cancel(task);
        }
    }
}

static void drop_tasks(wk__scheduler *scheduler) {
    /* Newest first, and last of all: the other tasks may use them until they are dropped. */
    wk__link daemons;
    wk__list_init(&daemons);
    for (wk__link *link; (link = wk__list_pop(&scheduler->owned));) {
        if (wk__task_of(link)->is_daemon) {
            wk__list_push(daemons.next, link);
        } else {
            wk__task_kill(wk__task_of(link));
        }
    }
    for (wk__link *link; (link = wk__list_pop(&scheduler->results));) {
        wk__task_drop_local_result(wk__task_of(link));
    }
    for (wk__link *link; (link = wk__list_pop(&daemons));) {
        wk__task_kill(wk__task_of(link));
    }
}

void wk__scheduler_close(wk__scheduler *scheduler) {
    wk__assert_holder(scheduler);
    wk__mutex_lock(&scheduler->lock);
    wk__store(&scheduler->is_closed, true);
    wk__mutex_unlock(&scheduler->lock);
    wk__fetch_add(&scheduler->refs, scheduler->holder_refs - SURPLUS_REFS);
    wk__scheduler_take_remote(scheduler);

    /* A destructor may wake or spawn, which is refused now. It must not block. */
    wk__scope *scope = &wk__this_thread.scope;
    bool was_polling = scope->is_polling;
    scope->is_polling = true;
    drop_tasks(scheduler);
    for (wk_job *job; (job = wk__scheduler_next(scheduler));) {
        job->run(job, WK_E_CLOSED);
    }
    scope->is_polling = was_polling;
}

void wk__scheduler_visit(wk__scheduler *scheduler, wk_task_visitor visit, void *data) {
    wk__scheduler_collect(scheduler);
    wk__list_each (link, &scheduler->owned) {
        wk_task *task = wk__task_of(link);
        if (!task->is_daemon) {
            wk_task_info info = {
                .size = sizeof info,
                .is_ready = (wk__load(&task->state) & WK__ACTIVE) != 0,
                .task = task,
                .future = task->future,
                .waiting_on = task->waiting_on,
            };
            visit(data, &info);
        }
    }
}
