/* The watchdog samples counters that the runtime keeps anyway. A runtime that is busy while none of
 * them moves is held by one poll, job or waker. */
#include "base/alloc.h"
#include "inspect/dump.h"
#include "runtime/handle.h"
#include "sys/thread.h"

#include <stdio.h>

/* A stall is seen at most one sample late. */
enum { SAMPLES_PER_THRESHOLD = 8 };

typedef struct progress {
    uint64_t polls;
    uint64_t driver_polls;
    uint64_t busy_from; /* 0 while the runtime sleeps or is not driven */
} progress;

struct wk_watchdog {
    wk_handle *handle;
    uint64_t threshold;
    WK__ATOMIC(uint32_t) is_stopped;

    /* The waiter's. */
    progress seen;
    uint64_t seen_at;
    bool was_reported;

    WK__ATOMIC(bool) has_thread;
    pthread_t thread;
    wk_reporter report;
    void *data;
    void (*prepare)(void *data);
    void *prepare_data;
};

static progress read_progress(const wk_handle *handle) {
    return (progress){wk__stat_get(&handle->scheduler.polls),
                      wk__stat_get(&handle->core.driver_polls),
                      wk__stat_get(&handle->core.busy_from)};
}

wk_status wk_watchdog_new(wk_handle *handle, uint64_t threshold, wk_watchdog **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_status status = threshold > 0 ? wk__handle_resolve(&handle) : WK_E_INVALID;
    if (status != WK_OK || !(*out = wk_alloc(sizeof **out))) {
        return status != WK_OK ? status : WK_E_NO_MEMORY;
    }
    **out = (wk_watchdog){.handle = wk_handle_retain(handle),
                          .threshold = threshold,
                          .seen = read_progress(handle),
                          .seen_at = wk__monotonic()};
    return WK_OK;
}

bool wk_watchdog_is_held(const wk_watchdog *watchdog) {
    if (!watchdog) {
        return false;
    }
    progress now = read_progress(watchdog->handle);
    return now.busy_from != 0 && memcmp(&now, &watchdog->seen, sizeof now) == 0;
}

wk_status wk_watchdog_wait(wk_watchdog *watchdog, uint64_t *held) {
    if (!watchdog || !held) {
        return WK_E_INVALID;
    }
    uint64_t interval = watchdog->threshold / SAMPLES_PER_THRESHOLD;
    interval = interval < WK_MILLISECOND ? WK_MILLISECOND : wk__min(interval, WK_SECOND);
    while (!wk__load(&watchdog->is_stopped) && !wk__load(&watchdog->handle->scheduler.is_closed) &&
           !wk__driver_is_forked(&watchdog->handle->driver)) {
        *held = wk__monotonic() - watchdog->seen_at;
        if (!wk_watchdog_is_held(watchdog)) {
            watchdog->seen = read_progress(watchdog->handle);
            watchdog->seen_at = wk__monotonic();
            watchdog->was_reported = false;
        } else if (!watchdog->was_reported && *held >= watchdog->threshold) {
            watchdog->was_reported = true;
            return WK_OK;
        }
        wk__word_wait(&watchdog->is_stopped, false, interval);
    }
    return WK_E_CLOSED;
}

static void report_stall(const wk_watchdog *self, uint64_t held) {
    char time[WK__DURATION_SIZE];
    char heading[128];
    wk_dump dump = {0};
    wk_status status = wk_dump_add_running(&dump, self->handle);
    bool is_held = wk_watchdog_is_held(self);
    if (!is_held) {
        wk__buffer_clear(&dump.description.log); /* that may be another task by now */
    }
    (void)snprintf(heading, sizeof heading,
                   is_held ? "wakeful: the loop has been held for %s by:"
                           : "wakeful: the loop was held for %s, and went on before it was seen",
                   wk__format_duration(held, time));
    wk__dump_report(&dump, status, heading, self->report, self->data);
    wk__buffer_clear(&dump.description.log);
}

static void *watch(void *data) {
    wk_watchdog *self = data;
    for (uint64_t held; wk_watchdog_wait(self, &held) == WK_OK;) {
        if (self->prepare) {
            self->prepare(self->prepare_data);
        }
        report_stall(self, held);
    }
    return NULL;
}

void wk_watchdog_on_stall(wk_watchdog *watchdog, void (*prepare)(void *data), void *data) {
    if (watchdog) {
        watchdog->prepare = prepare;
        watchdog->prepare_data = data;
    }
}

wk_status wk_watchdog_start(wk_watchdog *watchdog, wk_reporter report, void *data) {
    if (!watchdog || wk__swap(&watchdog->has_thread, true)) {
        return watchdog ? WK_E_ALREADY : WK_E_INVALID;
    }
    watchdog->report = report;
    watchdog->data = data;
    wk_status status = wk__thread_start(&watchdog->thread, watch, watchdog);
    wk__store(&watchdog->has_thread, status == WK_OK);
    return status;
}

void wk_watchdog_stop(wk_watchdog *watchdog) {
    if (watchdog) {
        wk__store(&watchdog->is_stopped, true);
        wk__word_wake(&watchdog->is_stopped);
    }
}

void wk_watchdog_free(wk_watchdog *watchdog) {
    /* A forked child has neither the thread nor the runtime. */
    if (!watchdog || wk__driver_is_forked(&watchdog->handle->driver)) {
        return;
    }
    wk_watchdog_stop(watchdog);
    if (wk__load(&watchdog->has_thread)) {
        pthread_join(watchdog->thread, NULL);
    }
    wk_handle_release(watchdog->handle);
    wk__delete(watchdog);
}
