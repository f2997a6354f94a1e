/* The two steps of a round: a batch of jobs, and a driver poll that sleeps only if it has to. */
#include "driver/source.h"
#include "driver/timer.h"
#include "runtime/core.h"
#include "runtime/local_set.h"
#include "task/task.h"

static bool has_work(wk_handle *handle) {
    return wk__scheduler_has_work(&handle->scheduler) ||
           !wk__deferred_is_empty(&handle->core.deferred) || wk__load(&handle->sets_have_work) ||
           wk__load(&handle->driver.has_changes) || !wk__list_is_empty(&handle->driver.fired) ||
           wk__load(&handle->ring.has_work);
}

static bool may_sleep(wk_handle *handle) {
    return !has_work(handle) && !wk__load(&handle->is_woken);
}

/* A job wakes its waiter and then leaves the count, so ask this before has_work. One that moves
 * from the ring to the pool joins the second count before it leaves the first. */
static bool has_blocking_jobs(wk_handle *handle) {
    return wk__ring_has_jobs(&handle->ring) || wk__load(&handle->blocking.jobs) > 0;
}

/* Real time until a jumping clock gets `distance` further, which is none unless work holds it back.
 * Such work too wakes its waiter before it leaves the count. */
static uint64_t until_jump(wk_handle *handle, uint64_t distance) {
    bool is_held = has_blocking_jobs(handle);
    bool is_waiting = !is_held && wk__load(&handle->scheduler.awaited_work) > 0;
    uint64_t standstill = wk__clock_wait_for_work(&handle->driver.clock, is_waiting);
    if (is_held || distance == WK_FOREVER) {
        return WK_FOREVER;
    }
    return is_waiting ? wk__time_add(standstill, distance) : 0;
}

static bool is_jumping(wk_handle *handle) {
    return wk__load(&handle->driver.clock.mode) == WK_CLOCK_JUMPING &&
           wk__wheel_next(&handle->driver.wheel) != WK_FOREVER && until_jump(handle, 1) == 0;
}

/* Real time until a timer is due, or the clock can jump to one. */
static uint64_t until_next_timer(wk_handle *handle) {
    wk__driver *driver = &handle->driver;
    uint64_t next = wk__wheel_next(&driver->wheel);
    uint64_t timeout =
        next == WK_FOREVER ? WK_FOREVER : wk__time_until(next, wk__clock_now(&driver->clock));
    if (timeout == 0 || wk__load(&driver->clock.mode) == WK_CLOCK_REAL) {
        return timeout;
    }
    bool jumps = wk__load(&driver->clock.mode) == WK_CLOCK_JUMPING;
    return jumps ? until_jump(handle, timeout) : WK_FOREVER;
}

static bool has_closings(const wk_handle *handle) {
    return wk__unlikely(wk__closings_due(&handle->closings) != WK_FOREVER);
}

/* The same, or until the closing streams are due if that is sooner. */
static uint64_t until_next_due(wk_handle *handle) {
    uint64_t timeout = until_next_timer(handle);
    if (has_closings(handle)) {
        uint64_t due = wk__closings_due(&handle->closings);
        return wk__min(timeout, wk__time_until(due, wk__monotonic()));
    }
    return timeout;
}

uint64_t wk__core_timeout(wk_handle *handle) {
    wk__assert_holder(&handle->scheduler);
    uint64_t timeout = until_next_due(handle);
    return has_work(handle) || wk__load(&handle->scheduler.wants_close) ? 0 : timeout;
}

uint64_t wk_handle_turn(wk_handle *handle) {
    return wk__handle_resolve(&handle) == WK_OK ? wk__stat_get(&handle->core.driver_polls) : 0;
}

static void requeue_yielded(wk_handle *handle) {
    wk__deferred *deferred = &handle->core.deferred;
    if (wk__likely(!deferred->has_foreign_tasks && !handle->scheduler.is_closed)) {
        wk__queue_splice(&handle->scheduler.ready, &deferred->tasks);
    }
    deferred->has_foreign_tasks = false;
    for (wk_job *job; (job = wk__queue_pop(&deferred->tasks));) {
        wk__task_schedule(wk__task_of_job(job));
    }
    wk__deferred_wake(deferred);
}

/* Wakes all that the wait found, then the timers, and last those who yielded. */
static void dispatch(wk_handle *handle) {
    wk__core *core = &handle->core;
    wk__stat_add(&core->driver_polls, 1);
    wk__scheduler_begin_round(&handle->scheduler);
    if (!wk__list_is_empty(&handle->driver.fired)) {
        core->io_backlog = wk__sources_dispatch(&handle->driver);
    }
    if (wk__ring_has_jobs(&handle->ring)) {
        wk__ring_pump(handle);
    }
    wk__timers_fire(&handle->driver);
    if (has_closings(handle)) {
        wk__closings_sweep(handle, false);
    }
    requeue_yielded(handle);
    if (wk__unlikely(wk__load(&handle->sets_have_work))) {
        wk__local_sets_adopt(handle);
    }
}

static void jump(wk_handle *handle, bool heeds_root) {
    wk__driver *driver = &handle->driver;
    while (is_jumping(handle) && (heeds_root ? may_sleep(handle) : !has_work(handle))) {
        /* What a closing stream can do now may wake a reader before its timeout. */
        if (has_closings(handle) && wk__closings_sweep(handle, true)) {
            return;
        }
        wk__clock_advance_to(&driver->clock, wk__wheel_next(&driver->wheel));
        if (wk__timers_fire(driver)) {
            return;
        }
    }
}

void wk__core_poll(wk_handle *handle, bool may_jump) {
    wk__driver_apply_changes(&handle->driver);
    wk__driver_wait(&handle->driver, 0);
    dispatch(handle);
    if (may_jump) {
        jump(handle, false);
    }
}

static void report_stall(wk_handle *handle) {
    const wk_park_hooks *hooks = &handle->park_hooks;
    if (hooks->on_stall && !has_blocking_jobs(handle) && may_sleep(handle) &&
        wk__load(&handle->driver.awaited_count) <= 0 && wk__load(&handle->closings.drains) == 0) {
        hooks->on_stall(hooks->data);
    }
}

static void park(wk_handle *handle, uint64_t limit) {
    wk__core *core = &handle->core;
    wk__driver *driver = &handle->driver;
    if (limit == WK_FOREVER && wk__wheel_next(&driver->wheel) == WK_FOREVER) {
        report_stall(handle);
    }
    wk__stat_add(&core->parks, 1);
    wk__core_end_busy(handle);
    uint64_t parked_at = handle->scheduler.is_monitored ? wk__monitor_begin_slice() : 0;

    wk__handle_before_sleep(handle);
    /* The hooks may have queued work or set a timer, so this is decided only now. */
    uint64_t timeout = wk__min(until_next_due(handle), limit);
    bool sleeps = wk__driver_begin_park(driver) && may_sleep(handle);
    wk__driver_wait(driver, sleeps ? timeout : 0);
    wk__driver_end_park(driver);
    wk__handle_after_sleep(handle);

    if (wk__unlikely(parked_at != 0)) {
        wk__monitor_end_slice(&handle->scheduler, "parked", parked_at);
    }
    wk__stat_set(&core->busy_from, wk__monotonic());
}

void wk__core_poll_or_park(wk_handle *handle, uint64_t limit) {
    wk__core *core = &handle->core;
    if (wk__unlikely(wk__driver_is_forked(&handle->driver))) {
        return;
    }
    wk__driver_apply_changes(&handle->driver);
    if (wk__ring_has_jobs(&handle->ring)) {
        wk__ring_pump(handle);
    }
    bool is_idle = may_sleep(handle);
    if (is_idle) {
        core->io_backlog = 0;
        park(handle, limit);
    } else if (core->io_backlog == 0 &&
               wk__driver_has_io(&handle->driver, wk__stat_get(&core->driver_polls))) {
        /* Readiness is level-triggered: with a backlog we would only hear the same again. */
        wk__driver_wait(&handle->driver, 0);
    }
    dispatch(handle);
    if (is_idle) {
        jump(handle, true);
    }
}

static size_t run_in_parts(wk_handle *handle, size_t size) {
    for (size_t count = 0;;) {
        size_t part = wk__min(size - count, WK__BUSY_INTERVAL);
        size_t ran = wk__task_run_batch(&handle->scheduler, part, &handle->core.is_interrupted);
        count += ran;
        if (ran < part || count == size) {
            return count;
        }
        wk__core_report_busy(handle);
    }
}

void wk__core_run_batch(wk_handle *handle) {
    wk__core *core = &handle->core;
    size_t size = wk__order_batch_size(handle, &handle->scheduler);
    size_t count = handle->park_hooks.on_busy
                       ? run_in_parts(handle, size)
                       : wk__task_run_batch(&handle->scheduler, size, &core->is_interrupted);
    bool is_full = count == size && count > 0;
    core->io_backlog = is_full && core->io_backlog > count ? core->io_backlog - count : 0;
}
