/* The watchdog, the dump on a signal and the trace, as objects that wakeful/monitor.lua keeps. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/sampler.h"

#include <wakeful/inspect.h>
#include <wakeful/signals.h>

/* It has one of them, or none once it is closed. */
typedef struct monitor {
    wk_watchdog *watchdog;
    wkl_sampler *sampler; /* the watchdog's, or NULL */
    wk_signal_dumper *dumper;
    wk_trace *trace;
} monitor;

static wk_status stop(monitor *self) {
    monitor stopped = *self;
    *self = (monitor){0};
    wk_watchdog_free(stopped.watchdog);
    wkl_sampler_free(stopped.sampler);
    wk_signal_dumper_free(stopped.dumper);
    return wk_trace_close(stopped.trace);
}

static void release(void *object) {
    stop(object);
}

static const wkl_class monitor_class;

/* A trace that has reached its limit says so itself, and is no failure. */
static int close_monitor(lua_State *L) {
    wk_status status = stop(wkl_check(L, 1, &monitor_class));
    lua_pushstring(L, status == WK_OK || status == WK_E_LIMIT ? NULL : wk_status_message(status));
    return 1;
}

static const wkl_function methods[] = {{"close", close_monitor, false}, {0}};

static const wkl_class monitor_class = {
    .name = "wakeful.monitor", .size = sizeof(monitor), .methods = methods, .release = release};

static int watchdog(lua_State *L) {
    uint64_t threshold = wkl_check_duration(L, 1);
    wkl_check_that(L, threshold != 0, 1, "the time must be positive");
    wk_handle *handle = wkl_handle(L);
    monitor *self = wkl_new(L, &monitor_class);
    wk_status status = wk_watchdog_new(handle, threshold, &self->watchdog);
    if (status == WK_OK && (self->sampler = wkl_sampler_new(wkl_state_of(L))) != NULL) {
        wk_watchdog_on_stall(self->watchdog, wkl_sample, self->sampler);
    }
    if (status == WK_OK) {
        status = wk_watchdog_start(self->watchdog, NULL, NULL);
    }
    return status == WK_OK ? 1 : wkl_raise_status(L, status);
}

/* dump_on_signal(name): the monitor, and the signal's number. */
static int dump_on_signal(lua_State *L) {
    int32_t number = wk_signal_number(wkl_check_text(L, 1));
    wkl_check_that(L, number != 0, 1, "no such signal");
    wk_handle *handle = wkl_handle(L);
    monitor *self = wkl_new(L, &monitor_class);
    wk_status status = wk_dump_on_signal(handle, number, NULL, NULL, &self->dumper);
    wkl_check_that(L, status != WK_E_INVALID, 1, "this signal cannot be caught");
    lua_pushinteger(L, number);
    return status == WK_OK ? 2 : wkl_raise_status(L, status);
}

/* trace(path, fn) */
static int trace(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_callable(L, 2);
    wk_handle *handle = wkl_handle(L);
    monitor *self = wkl_new(L, &monitor_class);
    wk_status status = wk_trace_open(path, 0, &self->trace);
    if (status == WK_OK) {
        status = wk_trace_add(self->trace, handle);
    }
    if (status != WK_OK) {
        stop(self);
        return wkl_error(L, "wakeful.trace: %s: %s", path, wk_status_message(status));
    }
    return 1;
}

const wkl_function wkl_monitor_primitives[] = {{"watchdog", watchdog, false},
                                               {"dump_on_signal", dump_on_signal, false},
                                               {"trace", trace, false},
                                               {0}};
