/* A runtime's beginning and end. */
#include "base/alloc.h"
#include "base/sized.h"
#include "runtime/core.h"
#include "task/trace.h"

enum { BLOCKING_THREADS = 512, BLOCKING_KEEP_ALIVE_SECONDS = 10 };

static void wake_root(wk_handle *handle) {
    wk_waker_wake(wk__root_waker(handle));
}

static void notify(wk__scheduler *scheduler) {
    wk_handle *handle = wk__handle_of(scheduler);
    if (wk__unlikely(wk__load(&scheduler->wants_close))) {
        wake_root(handle);
        wk__notify_all(&handle->core_is_free);
    }
    wk__handle_unpark(handle);
}

static void on_idle(wk__scheduler *scheduler) {
    wk_handle *handle = wk__handle_of(scheduler);
    if (wk__unlikely(wk__load(&handle->is_closing))) {
        wake_root(handle);
    }
}

static void destroy(wk__scheduler *scheduler) {
    wk_handle *handle = wk__handle_of(scheduler);
    wk__blocking_destroy(&handle->blocking);
    wk__deferred_free(&handle->core.deferred);
    wk__monitor_free(scheduler);
    wk_free(handle, sizeof(wk_runtime));
}

static uint64_t or_default(uint64_t value, uint64_t fallback) {
    return value ? value : fallback;
}

static wk_status configure(wk_handle *handle, const wk_runtime_config *config) {
    static const wk__scheduler_ops ops = {notify, on_idle, NULL, destroy};
    wk__scheduler *scheduler = &handle->scheduler;
    wk_status status = wk__scheduler_init(scheduler, &ops, config->unjoined, config->task_hooks);
    if (status != WK_OK) {
        return status;
    }
    if (wk__order_configure(handle, config->order) != WK_OK ||
        (config->flags & ~(uint32_t)(WK_RUNTIME_NO_IO | WK_RUNTIME_NO_TIME | WK_RUNTIME_NO_RING))) {
        return WK_E_INVALID;
    }
    scheduler->remote_interval =
        (uint32_t)or_default(config->global_queue_interval, WK__GLOBAL_QUEUE_INTERVAL);
    scheduler->until_remote = scheduler->remote_interval;
    handle->cell = &handle->core;
    handle->flags = config->flags;
    handle->event_interval = (uint32_t)or_default(config->event_interval, WK__EVENT_INTERVAL);
    handle->random_state = or_default(config->seed, wk__monotonic());
    wk__list_init(&handle->announced);
    wk__list_init(&handle->attached);
    wk__list_init(&handle->dump_links);
    wk__closings_init(&handle->closings);
    wk__ring_init(&handle->ring);
    wk__blocking_init(
        &handle->blocking, (uint32_t)or_default(config->blocking_threads, BLOCKING_THREADS),
        or_default(config->blocking_keep_alive, BLOCKING_KEEP_ALIVE_SECONDS * WK_SECOND));

    status = wk__sized_read(&handle->park_hooks, sizeof handle->park_hooks, config->park_hooks);
    if (status == WK_OK) {
        status = wk__clock_set_mode(&handle->driver.clock, config->clock);
        handle->scheduler.has_jumping_clock = config->clock == WK_CLOCK_JUMPING;
    }
    return status == WK_OK ? wk__driver_init(&handle->driver, scheduler) : status;
}

wk_status wk_runtime_new(const wk_runtime_config *config, wk_runtime **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_runtime_config copy;
    wk_status status = wk__sized_read(&copy, sizeof copy, config);
    if (status != WK_OK) {
        return status;
    }
    wk__thread_id(); /* forks are counted from the first thread's registration */
    wk_runtime *runtime = wk__new(wk_runtime);
    if (!runtime) {
        return WK_E_NO_MEMORY;
    }
    status = configure(&runtime->handle, &copy);
    if (status != WK_OK) {
        destroy(&runtime->handle.scheduler);
        return status;
    }
    wk_trace *trace = wk__trace_of_environment();
    if (trace) {
        (void)wk_trace_add(trace, &runtime->handle);
    }
    *out = runtime;
    return WK_OK;
}

/* Makes every block_on return. */
static void begin_closing(wk_handle *handle) {
    wk__store(&handle->is_closing, true);
    wake_root(handle);
    wk__notify_all(&handle->core_is_free);
}

/* Unlike a block_on's wait, this one needs no memory. */
static void take_core_to_close(wk_handle *handle) {
    for (;;) {
        uint32_t releases = wk__load(&handle->releases);
        if (wk__core_take(handle)) {
            return;
        }
        wk__handle_before_sleep(handle);
        wk__word_wait(&handle->releases, releases, WK_FOREVER);
        wk__handle_after_sleep(handle);
    }
}

/* The first phase. False if tasks outlast the grace. */
static bool cancel_and_drive(wk_handle *handle, uint64_t deadline) {
    wk__scheduler *scheduler = &handle->scheduler;
    wk__scope outer;
    wk__core_enter(handle, &outer);
    wk__scheduler_cancel_all(scheduler);
    /* However short the grace, each task gets the poll in which it learns of the cancel. */
    uint64_t least_polls = wk__stat_get(&scheduler->polls) + wk__scheduler_backlog(scheduler);
    while (wk__scheduler_has_tasks(scheduler) && !wk__driver_is_forked(&handle->driver) &&
           !handle->core.must_stop) {
        uint64_t left = wk__time_until(deadline, wk__monotonic());
        if (left == 0 && wk__stat_get(&scheduler->polls) >= least_polls) {
            break;
        }
        wk__store(&handle->is_woken, false);
        wk__core_turn(handle, left);
        if (wk__core_is_deadlocked(handle, left)) {
            break;
        }
    }
    wk__core_leave(handle, &outer);
    return !wk__scheduler_has_tasks(scheduler);
}

wk_status wk__runtime_shutdown(wk_runtime *runtime, uint64_t grace, uint64_t blocking_limit,
                               wk_status *streams) {
    wk_handle *handle = wk_runtime_handle(runtime);
    if (!handle || wk_is_polling()) {
        return handle ? WK_E_NESTED : WK_E_INVALID;
    }
    if (wk__driver_is_forked(&handle->driver)) {
        return WK_E_FORKED;
    }
    wk_handle_retain(handle);
    begin_closing(handle);
    take_core_to_close(handle);
    uint64_t grace_end = wk__time_add(wk__monotonic(), grace);
    bool is_whole = handle->scheduler.is_closed || cancel_and_drive(handle, grace_end);

    /* Once before the pool closes, which would fail a closed file's last write if it is still
     * queued, and once for the streams of the tasks that the stop drops. */
    uint64_t now = wk__monotonic();
    uint64_t deadline = wk__time_add(grace_end > now ? grace_end : now, blocking_limit);
    bool is_delivered = wk__closings_wait(handle, deadline);
    handle->core.must_stop = true;
    wk__core_release(handle);
    is_delivered &= wk__closings_wait(handle, deadline);

    blocking_limit = wk__min(blocking_limit, wk__time_until(deadline, wk__monotonic()));
    wk__handle_before_sleep(handle);
    is_whole &= wk__blocking_wait(&handle->blocking, blocking_limit);
    wk__handle_after_sleep(handle);
    wk_status failure = wk__closings_close(handle);
    wk_handle_release(handle);
    *streams = is_delivered ? failure : WK_E_TIMEOUT;
    return is_whole ? *streams : WK_E_TIMEOUT;
}

wk_status wk_runtime_shutdown(wk_runtime *runtime, uint64_t grace, uint64_t blocking_limit) {
    wk_status streams;
    return wk__runtime_shutdown(runtime, grace, blocking_limit, &streams);
}

void wk_runtime_free(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    /* A forked child leaks it: the tasks' destructors and the loop's fds are the parent's too. */
    if (!handle || wk__driver_is_forked(&handle->driver)) {
        return;
    }
    begin_closing(handle);
    bool is_inside = wk__core_is_in_use_here(handle);
    if (!is_inside) {
        take_core_to_close(handle);
    }
    handle->core.must_stop = true;
    handle->core.is_interrupted = true;
    if (!is_inside) {
        wk__core_release(handle);
    }
    (void)wk__closings_close(handle);
    wk_handle_release(handle);
}
