#include "task/monitor.h"

#include "base/alloc.h"
#include "task/describe.h"
#include "task/trace.h"

typedef struct wk__tracing {
    struct wk__tracing *next;
    wk_trace *trace;
} wk__tracing;

/* Takes the lock, and lets go of the traces that have ended. */
static void lock(wk__monitor *monitor) {
    wk__mutex_lock(&monitor->lock);
    for (wk__tracing **link = &monitor->traces, *each; (each = *link);) {
        if (wk__trace_is_recording(each->trace)) {
            link = &each->next;
        } else {
            *link = each->next;
            wk__trace_release(each->trace);
            wk__delete(each);
        }
    }
}

static void unlock(wk__monitor *monitor) {
    wk__store(&monitor->is_active, monitor->is_timing || monitor->observe || monitor->traces);
    wk__mutex_unlock(&monitor->lock);
}

/* In a forked child the lock may be held by a thread that is gone. */
static wk__monitor *usable_monitor(const wk__scheduler *scheduler) {
    return wk__scheduler_is_forked(scheduler) ? NULL : wk__monitor_of(scheduler);
}

wk__monitor *wk__monitor_edit(wk__scheduler *scheduler) {
    wk__monitor *monitor = wk__load(&scheduler->monitor);
    if (!monitor) {
        wk__monitor *made = wk__new(wk__monitor);
        if (!made) {
            return NULL;
        }
        if (wk__cas(&scheduler->monitor, &monitor, made)) {
            monitor = made;
        } else {
            wk__delete(made);
        }
    }
    lock(monitor);
    return monitor;
}

void wk__monitor_commit(wk__scheduler *scheduler) {
    unlock(wk__load(&scheduler->monitor));
    if (wk__scheduler_is_here(scheduler)) {
        /* The rest of this batch is watched too. */
        scheduler->is_monitored = wk__monitor_of(scheduler) != NULL;
        scheduler->unmonitored_jobs = 0;
    }
}

wk_status wk__monitor_add_trace(wk__monitor *monitor, wk_trace *trace) {
    for (wk__tracing *each = monitor->traces; each; each = each->next) {
        if (each->trace == trace) {
            return WK_OK;
        }
    }
    wk__tracing *added = wk_alloc(sizeof *added);
    if (!added) {
        return WK_E_NO_MEMORY;
    }
    *added = (wk__tracing){monitor->traces, wk__trace_retain(trace)};
    monitor->traces = added;
    return WK_OK;
}

void wk__monitor_free(wk__scheduler *scheduler) {
    wk__monitor *monitor = wk__peek(&scheduler->monitor);
    for (wk__tracing *each; monitor && (each = monitor->traces);) {
        monitor->traces = each->next;
        wk__trace_release(each->trace);
        wk__delete(each);
    }
    wk__delete(monitor);
}

static void record(wk__monitor *monitor, const wk__trace_event *event) {
    for (wk__tracing *each = monitor->traces; each; each = each->next) {
        wk__trace_record(each->trace, event);
    }
}

static void count(wk_histogram *histogram, uint64_t time) {
    size_t bucket = 0;
    while (bucket < WK_HISTOGRAM_BUCKETS - 1 && time > WK_MICROSECOND << bucket) {
        bucket++;
    }
    histogram->counts[bucket]++;
    histogram->sum += time;
}

static uint64_t time_in(uint64_t since) {
    return since & ~(uint64_t)(WK__SINCE_WOKEN | WK__SINCE_TRACED);
}

/* Both ends of an arrow work this out for themselves. */
static uint64_t arrow_of(const wk_task *task, uint64_t since) {
    return task->id * UINT64_C(0x9e3779b97f4a7c15) + since;
}

static const char *waker_name(const wk__scope *scope) {
    if (scope->task) {
        return "wake"; /* by the poll in which the trace began */
    }
    return scope->core ? "timer or I/O" : "wake from outside";
}

void wk__monitor_stamp_wake(wk__monitor *monitor, wk_task *task) {
    if (wk__scheduler_is_forked(task->scheduler)) {
        return;
    }
    uint64_t now = wk__monotonic();
    uint64_t since = time_in(now) | WK__SINCE_WOKEN;
    lock(monitor);
    if (monitor->traces) {
        since |= WK__SINCE_TRACED;
        /* An arrow has to start inside a slice. */
        bool needs_slice = !wk__this_thread.is_in_slice;
        record(monitor, &(wk__trace_event){
                            .name = needs_slice ? waker_name(&wk__this_thread.scope) : NULL,
                            .category = "wake",
                            .began = now,
                            .ended = now + 1,
                            .arrow_out = arrow_of(task, since),
                        });
    }
    unlock(monitor);
    wk__stat_set(&task->since, since);
}

uint64_t wk__monitor_begin_slice(void) {
    wk__this_thread.is_in_slice = true;
    return wk__monotonic();
}

void wk__monitor_end_slice(wk__scheduler *scheduler, const char *name, uint64_t began) {
    wk__this_thread.is_in_slice = false;
    wk__monitor *monitor = usable_monitor(scheduler);
    if (monitor) {
        wk__trace_event slice = {name, "runtime", .began = began, .ended = wk__monotonic()};
        lock(monitor);
        record(monitor, &slice);
        unlock(monitor);
    }
}

void wk__monitor_flush(wk__scheduler *scheduler) {
    wk__monitor *monitor = usable_monitor(scheduler);
    if (monitor) {
        lock(monitor);
        for (wk__tracing *each = monitor->traces; each; each = each->next) {
            wk__trace_flush(each->trace);
        }
        unlock(monitor);
    }
}

/* Runs the job as the slice `event`. */
static void run_timed(wk__scheduler *scheduler, wk_job *job, wk__trace_event *event) {
    bool was_in_slice = wk__this_thread.is_in_slice;
    event->began = wk__monitor_begin_slice();
    job->run(job, WK_OK);
    event->ended = wk__monotonic();
    wk__this_thread.is_in_slice = was_in_slice;
    wk__monitor *monitor = usable_monitor(scheduler);
    if (!monitor) {
        return;
    }
    lock(monitor);
    if (monitor->is_timing) {
        count(&monitor->poll_time, event->ended - event->began);
    }
    record(monitor, event);
    unlock(monitor);
}

static void run_task(wk__scheduler *scheduler, wk__monitor *monitor, wk_task *task) {
    uint64_t since = wk__stat_get(&task->since);
    lock(monitor);
    if (monitor->is_timing && (since & WK__SINCE_WOKEN)) {
        count(&monitor->wake_delay, wk__monotonic() - time_in(since));
    }
    wk_poll_observer observe = task->is_daemon ? NULL : monitor->observe;
    void *data = monitor->observer_data;
    bool needs_title = observe || monitor->traces;
    unlock(monitor);

    char title[WK__TITLE_SIZE] = "task";
    if (needs_title) {
        wk__task_title(task, title);
    }
    wk_poll_report report = {sizeof report, title, task->future.vtable};
    wk__trace_event event = {title, "task", .task = task->id,
                             .arrow_in = since & WK__SINCE_TRACED ? arrow_of(task, since) : 0};
    wk__stat_set(&task->since, 0);
    wk_task_retain(task);
    run_timed(scheduler, &task->job, &event);
    if (wk__stat_get(&task->since) == 0) {
        /* It has yielded, which is no wake but puts it in the queue all the same. */
        wk__stat_set(&task->since, time_in(event.ended) | WK__SINCE_WOKEN);
    }
    wk_task_release(task);
    if (observe && !wk__scheduler_is_forked(scheduler)) {
        report.duration = event.ended - event.began;
        observe(data, &report);
    }
}

void wk__scheduler_run_monitored(wk__scheduler *scheduler, wk_job *job) {
    wk__monitor *monitor = usable_monitor(scheduler);
    wk_task *task = job->run == wk__task_run ? wk__task_of_job(job) : NULL;
    if (monitor && !task) {
        run_timed(scheduler, job, &(wk__trace_event){"callback", "callback"});
    } else if (monitor && wk__task_is_pollable_here(task)) {
        run_task(scheduler, monitor, task);
    } else {
        job->run(job, WK_OK);
    }
}
