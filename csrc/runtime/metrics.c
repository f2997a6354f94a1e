/* Counters, visits, and turning on what watches the polls. */
#include "base/sized.h"
#include "runtime/core.h"
#include "runtime/local_set.h"

#include <wakeful/metrics.h>

static wk_metrics read_scheduler(wk__scheduler *scheduler) {
    wk__mutex_lock(&scheduler->lock);
    wk_metrics metrics = {
        .spawned_tasks = wk__stat_get(&scheduler->spawned_tasks) + scheduler->arriving_tasks,
        .polls = wk__stat_get(&scheduler->polls),
        .forced_yields = wk__stat_get(&scheduler->forced_yields),
        .remote_schedules = scheduler->remote_schedules,
        .live_tasks = wk__stat_get(&scheduler->live_tasks) + scheduler->arriving_tasks,
        .local_queue_depth = wk__queue_length(&scheduler->ready),
        .remote_queue_depth =
            wk__queue_length(&scheduler->remote) + wk__queue_length(&scheduler->injected),
    };
    wk__mutex_unlock(&scheduler->lock);
    return metrics;
}

wk_status wk_handle_metrics(wk_handle *handle, wk_metrics *metrics) {
    wk_status status = wk__handle_resolve(&handle);
    if (status != WK_OK) {
        return status;
    }
    wk_metrics all = read_scheduler(&handle->scheduler);
    all.driver_polls = wk__stat_get(&handle->core.driver_polls);
    all.parks = wk__stat_get(&handle->core.parks);
    all.busy_time = wk__stat_get(&handle->core.busy_time);
    all.timers = wk__stat_get(&handle->driver.timer_count);
    all.io_sources = wk__stat_get(&handle->driver.source_count);
    all.blocking_threads = wk__load(&handle->blocking.threads);
    all.ring_jobs = wk__load(&handle->ring.jobs);
    all.blocking_jobs = wk__load(&handle->blocking.jobs);
    all.file_backend = wk__load(&handle->ring.backend);
    return wk__sized_write(metrics, &all, sizeof all);
}

wk_status wk_local_set_metrics(wk_local_set *set, wk_metrics *metrics) {
    wk_status status = wk_local_set_check(set);
    if (status == WK_E_NO_LOCAL_SET || status == WK_E_FORKED) {
        return status;
    }
    wk_metrics all = read_scheduler(&set->scheduler);
    return wk__sized_write(metrics, &all, sizeof all);
}

wk_status wk_handle_visit_tasks(wk_handle *handle, wk_task_visitor visit, void *data) {
    wk_status status = visit ? wk__handle_resolve(&handle) : WK_E_INVALID;
    if (status != WK_OK) {
        return status;
    }
    bool is_holder = wk__scheduler_is_here(&handle->scheduler);
    if (!is_holder && !wk__core_take(handle)) {
        return WK_E_CORE_HELD;
    }
    wk__scheduler_visit(&handle->scheduler, visit, data);
    wk__local_sets_visit(handle, visit, data);
    if (!is_holder) {
        wk__core_release(handle);
    }
    return WK_OK;
}

wk_status wk_local_set_visit_tasks(wk_local_set *set, wk_task_visitor visit, void *data) {
    wk_status status = visit ? wk_local_set_check(set) : WK_E_INVALID;
    if (status == WK_OK) {
        wk__scheduler_visit(&set->scheduler, visit, data);
    }
    return status;
}

static wk_status edit_monitor(wk_handle **handle, wk__monitor **monitor) {
    wk_status status = wk__handle_resolve(handle);
    if (status != WK_OK) {
        return status;
    }
    *monitor = wk__monitor_edit(&(*handle)->scheduler);
    return *monitor ? WK_OK : WK_E_NO_MEMORY;
}

wk_status wk_trace_add(wk_trace *trace, wk_handle *handle) {
    wk__monitor *monitor;
    wk_status status = trace ? edit_monitor(&handle, &monitor) : WK_E_INVALID;
    if (status == WK_OK) {
        status = wk__monitor_add_trace(monitor, trace);
        wk__monitor_commit(&handle->scheduler);
    }
    return status;
}

wk_status wk_handle_histograms(wk_handle *handle, wk_histogram *poll_time,
                               wk_histogram *wake_delay) {
    wk__monitor *monitor;
    wk_status status = poll_time && wake_delay ? edit_monitor(&handle, &monitor) : WK_E_INVALID;
    if (status == WK_OK) {
        monitor->is_timing = true;
        *poll_time = monitor->poll_time;
        *wake_delay = monitor->wake_delay;
        wk__monitor_commit(&handle->scheduler);
    }
    return status;
}

wk_status wk_handle_observe_polls(wk_handle *handle, wk_poll_observer observe, void *data) {
    wk__monitor *monitor;
    wk_status status = edit_monitor(&handle, &monitor);
    if (status == WK_OK) {
        monitor->observe = observe;
        monitor->observer_data = data;
        wk__monitor_commit(&handle->scheduler);
    }
    return status;
}
