/* Counters, visits and dumps. */
#include "base/buffer.h"
#include "base/sized.h"
#include "runtime/core.h"
#include "runtime/local_set.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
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
    all.blocking_jobs = wk__load(&handle->blocking.jobs);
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

typedef struct dump {
    wk__buffer text;
    wk_status status;
} dump;

static void append(dump *self, const char *label, const char *text) {
    size_t size = text ? strlen(label) + strlen(text) + 1 : 0;
    if (text && self->status == WK_OK &&
        (self->status = wk__buffer_reserve(&self->text, size)) == WK_OK) {
        (void)snprintf(self->text.memory + self->text.end, size, "%s%s", label, text);
        self->text.end += size - 1;
    }
}

static void dump_task(void *data, const wk_task_info *info) {
    char id[24];
    (void)snprintf(id, sizeof id, "%" PRIu64, wk_task_id(info->task));
    const char *name = wk_task_name(info->task);
    append(data, "task ", id);
    append(data, " ", name ? name : info->future.vtable->name);
    append(data, " from ", wk_task_site(info->task));
    if (info->is_ready) {
        append(data, ": ", info->task == wk_task_current() ? "running" : "ready");
    } else {
        append(data, ": waiting on ", info->waiting_on ? info->waiting_on : "its waker");
    }
    append(data, "", "\n");
}

static wk_status finish_dump(dump *self, wk_status status, wk_value *out) {
    *out = wk_nil();
    if (status == WK_OK && (status = self->status) == WK_OK) {
        status = wk_text(wk__buffer_bytes(&self->text), wk__buffer_length(&self->text), out);
    }
    wk__buffer_clear(&self->text);
    return status;
}

wk_status wk_handle_dump(wk_handle *handle, wk_value *out) {
    dump text = {0};
    return finish_dump(&text, wk_handle_visit_tasks(handle, dump_task, &text), out);
}

wk_status wk_local_set_dump(wk_local_set *set, wk_value *out) {
    dump text = {0};
    return finish_dump(&text, wk_local_set_visit_tasks(set, dump_task, &text), out);
}
