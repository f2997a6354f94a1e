/* Driving the runtime in slices, for a host with a main loop of its own. */
#include "base/sized.h"
#include "runtime/core.h"
#include "task/task.h"

#include <stdio.h>
#include <wakeful/embed.h>

typedef struct time_slice {
    uint64_t deadline;
    bool is_spent;
    wk_tick_report report;
} time_slice;

static void name_overrun(wk_tick_report *report, const wk_task *task, const char *future_name) {
    const char *name = wk_task_name(task) ? wk_task_name(task) : wk_task_site(task);
    name = name ? name : future_name;
    report->overrun_id = wk_task_id(task);
    (void)snprintf(report->overrun_name, sizeof report->overrun_name, "%s", name ? name : "");
}

static void run_timed(wk_handle *handle, wk_job *job, time_slice *slice) {
    wk_task *task = job->run == wk__task_run ? wk_task_retain(wk__task_of_job(job)) : NULL;
    const char *future_name = NULL;
    if (task && wk__task_is_pollable_here(task)) {
        future_name = task->future.vtable->name;
    }
    wk__scheduler_run(&handle->scheduler, job);
    uint64_t now = wk__monotonic();
    if (now >= slice->deadline) {
        slice->is_spent = true;
        slice->report.overrun = now - slice->deadline;
        if (task) {
            name_overrun(&slice->report, task, future_name);
        }
    }
    wk_task_release(task);
}

static void run_batch(wk_handle *handle, size_t size, time_slice *slice) {
    for (wk_job *job; size > 0 && !slice->is_spent; size--) {
        if (!(job = wk__scheduler_next(&handle->scheduler))) {
            return;
        }
        slice->report.polls++;
        if (slice->deadline == WK_FOREVER) {
            wk__scheduler_run(&handle->scheduler, job);
        } else {
            run_timed(handle, job, slice);
        }
        if (slice->deadline != WK_FOREVER || slice->report.polls % WK__BUSY_INTERVAL == 0) {
            wk__core_report_busy(handle);
        }
        slice->is_spent |= handle->core.is_interrupted || wk__handle_refusal(handle) != WK_OK;
    }
}

static void run_slice(wk_handle *handle, time_slice *slice) {
    wk__core_poll(handle, true);
    if (slice->deadline == WK_FOREVER) {
        run_batch(handle, wk__scheduler_backlog(&handle->scheduler), slice);
        return;
    }
    while (wk__scheduler_has_work(&handle->scheduler)) {
        run_batch(handle, wk__order_batch_size(handle, &handle->scheduler), slice);
        if (slice->is_spent) {
            return;
        }
        wk__core_poll(handle, false);
    }
}

static wk_status take_for_host(wk_handle *handle) {
    wk_status status = handle ? wk__handle_refusal(handle) : WK_E_INVALID;
    if (status != WK_OK) {
        return status;
    }
    wk__store(&handle->is_embedded, true);
    if (wk__core_is_in_use_here(handle)) {
        return WK_E_NESTED;
    }
    if (!wk__core_take(handle)) {
        /* Both sides swap the cell. So we get the Core now, or its holder sees the flag. */
        wk__store(&handle->host_was_refused, true);
        if (!wk__core_take(handle)) {
            return WK_E_CORE_HELD;
        }
    }
    if (handle->scheduler.is_closed) {
        wk__core_release(handle);
        return WK_E_CLOSED;
    }
    return WK_OK;
}

wk_status wk_runtime_tick(wk_runtime *runtime, uint64_t budget, wk_tick_report *report) {
    wk_handle *handle = wk_runtime_handle(runtime);
    time_slice slice = {.deadline = wk__time_add(wk__monotonic(), budget),
                        .report.timeout = WK_FOREVER};
    wk_status status = report ? wk__sized_write(report, &slice.report, sizeof *report) : WK_OK;
    if (status != WK_OK || (status = take_for_host(handle)) != WK_OK) {
        return status;
    }
    wk__scope outer;
    wk__core_enter(handle, &outer);
    run_slice(handle, &slice);
    wk__core_leave(handle, &outer);
    /* A completion makes the fd readable, but it takes a thread to call the wake callback. */
    if (wk__ring_has_jobs(&handle->ring) && !wk__driver_is_polled_by_host(&handle->driver)) {
        (void)wk__ring_keep(handle);
    }
    slice.report.timeout = wk__core_timeout(handle);
    handle->core.host_is_stale = false;
    wk__core_release(handle);
    return report ? wk__sized_write(report, &slice.report, sizeof *report) : WK_OK;
}

uint64_t wk_runtime_next_timeout(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_status status = take_for_host(handle);
    if (status == WK_E_NESTED) {
        return wk__core_timeout(handle);
    }
    if (status != WK_OK) {
        return status == WK_E_CORE_HELD ? 0 : WK_FOREVER;
    }
    wk__driver_apply_changes(&handle->driver);
    uint64_t timeout = wk__core_timeout(handle);
    handle->core.host_is_stale = false;
    wk__core_release(handle);
    return timeout;
}

/* Releasing the Core is what arms the fd and the callback, here or on the thread that has it. */
static void arm(wk_handle *handle) {
    if (take_for_host(handle) == WK_OK) {
        wk__core_release(handle);
    }
}

wk_fd wk_runtime_fd(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    if (!handle || wk__driver_is_forked(&handle->driver)) {
        return -1;
    }
    int fd = wk__driver_fd(&handle->driver);
    arm(handle);
    return fd;
}

void wk_runtime_set_wake(wk_runtime *runtime, void (*wake)(void *data), void *data) {
    wk_handle *handle = wk_runtime_handle(runtime);
    if (handle && !wk__driver_is_forked(&handle->driver)) {
        wk__driver_set_wake(&handle->driver, wake, data);
        arm(handle);
    }
}
