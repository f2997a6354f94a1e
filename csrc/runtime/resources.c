/* The clock, timers, sleeps and I/O sources, as reached through a handle. */
#include "driver/source.h"
#include "driver/timer.h"
#include "runtime/core.h"

#include <math.h>
#include <unistd.h>

uint64_t wk_wall_clock(void) {
    return wk__calendar_time();
}

uint64_t wk_now(wk_handle *handle) {
    bool has_clock = wk__handle_resolve(&handle) == WK_OK;
    return has_clock ? wk__clock_now(&handle->driver.clock) : wk__monotonic();
}

uint64_t wk_deadline(wk_handle *handle, uint64_t delay) {
    return wk__time_add(wk_now(handle), delay);
}

wk_status wk_duration_from_seconds(double seconds, uint64_t *out) {
    if (isnan(seconds)) {
        return WK_E_INVALID;
    }
    double exact = seconds * (double)WK_SECOND;
    if (exact <= 0 || exact >= (double)WK_FOREVER) {
        *out = exact <= 0 ? 0 : WK_FOREVER;
        return WK_OK;
    }
    *out = (uint64_t)exact;
    *out += (double)*out < exact;
    return WK_OK;
}

wk_status wk_clock_set_mode(wk_handle *handle, uint32_t mode) {
    wk_status status = wk__handle_resolve(&handle);
    if (status == WK_OK && (status = wk__clock_set_mode(&handle->driver.clock, mode)) == WK_OK) {
        wk__store(&handle->scheduler.has_jumping_clock, mode == WK_CLOCK_JUMPING);
        wk__handle_unpark(handle);
    }
    return status;
}

uint32_t wk_clock_mode(wk_handle *handle) {
    bool has_clock = wk__handle_resolve(&handle) == WK_OK;
    return has_clock ? wk__load(&handle->driver.clock.mode) : WK_CLOCK_REAL;
}

wk_status wk_clock_advance(wk_handle *handle, uint64_t duration) {
    wk_status status = wk__handle_resolve(&handle);
    if (status == WK_OK && (status = wk__clock_advance(&handle->driver.clock, duration)) == WK_OK) {
        wk__handle_unpark(handle);
    }
    return status;
}

static wk_status new_timer(wk_handle *handle, uint64_t deadline, wk_job *job, wk_timer **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_status status = wk__handle_resolve(&handle);
    if (status != WK_OK) {
        return status;
    }
    if (handle->flags & WK_RUNTIME_NO_TIME) {
        return WK_E_NO_TIME_DRIVER;
    }
    return wk__timer_new(&handle->driver, deadline, job, out);
}

wk_status wk_timer_new(wk_handle *handle, uint64_t deadline, wk_timer **out) {
    return new_timer(handle, deadline, NULL, out);
}

wk_status wk_schedule_at(wk_handle *handle, wk_job *job, uint64_t deadline, wk_timer **out) {
    if (out) {
        *out = NULL;
    }
    return job && job->run ? new_timer(handle, deadline, job, out) : WK_E_INVALID;
}

static wk_poll poll_sleep(void *timer, wk_context *cx, wk_value *out) {
    wk_status status = wk_coop_proceed(cx) ? wk_timer_poll(timer, cx->waker) : WK_E_AGAIN;
    return wk__poll_with(wk__account(cx, status, NULL), out);
}

static void drop_sleep(void *timer) {
    wk_timer_free(timer);
}

static void describe_sleep(void *timer, wk_description *out) {
    wk_describe_timer(out, "sleep", timer);
}

const wk_future_vtable wk__sleep_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "sleep", poll_sleep, drop_sleep, NULL, describe_sleep};

wk_future wk_sleep_until(wk_handle *handle, uint64_t deadline) {
    wk_timer *timer = NULL;
    wk_status status = wk_timer_new(handle, deadline, &timer);
    return status == WK_OK ? (wk_future){timer, &wk__sleep_vtable} : wk_fail(status);
}

wk_future wk_sleep(wk_handle *handle, uint64_t delay) {
    return wk_sleep_until(handle, wk_deadline(handle, delay));
}

static wk_status resolve_for_io(wk_handle **handle) {
    wk_status status = wk__handle_resolve(handle);
    return status == WK_OK && ((*handle)->flags & WK_RUNTIME_NO_IO) ? WK_E_NO_IO_DRIVER : status;
}

wk_status wk__io_observe(wk_handle *handle, int fd, wk_io **out) {
    wk_status status = fd < 0 ? WK_E_BADF : resolve_for_io(&handle);
    if (status != WK_OK) {
        return status;
    }
    return wk__source_new(&handle->driver, fd, WK__IO_OBSERVER, WK_READABLE | WK_WRITABLE, out);
}

wk_status wk_io_new(wk_handle *handle, wk_fd fd, uint32_t flags, uint32_t ready, wk_io **out) {
    wk_status status = resolve_for_io(&handle);
    if (out) {
        *out = NULL;
    }
    if (fd < 0) {
        return WK_E_BADF;
    }
    if (!out ||
        (flags & ~(uint32_t)(WK_IO_OWNED | WK_IO_BACKGROUND | WK_IO_WORK | WK_IO_READING))) {
        status = WK_E_INVALID;
    }
    if (status == WK_OK) {
        return wk__source_new(&handle->driver, fd, flags, ready, out);
    }
    if (flags & WK_IO_OWNED) {
        close(fd);
    }
    return status;
}

void wk_io_free(wk_io *io) {
    if (!io) {
        return;
    }
    /* A port or a peer should not have to wait for the runtime to be driven again. */
    wk_handle *handle = wk__handle_of(io->driver->scheduler);
    bool borrows_core = !wk__driver_is_forked(io->driver) &&
                        !wk__scheduler_is_here(&handle->scheduler) && wk__core_take(handle);
    wk__source_free(io);
    if (borrows_core) {
        /* That applied all the queued changes, and a timer may be among them. */
        handle->core.host_is_stale = true;
        wk__core_release(handle);
    }
}
