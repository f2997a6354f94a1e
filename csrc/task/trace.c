#include "task/trace.h"

#include "base/alloc.h"
#include "future/description.h"
#include "sys/clock.h"
#include "sys/output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { BUFFER_SIZE = 64 * 1024, LONGEST_NAME = 320, LARGEST_EVENT = 6 * LONGEST_NAME + 1024 };

/* What is kept free for the notice of the limit and for the ending. */
enum { RESERVE = 256, LEAST_LIMIT = 1024 };

static const char ending[] = "\n]}\n";

struct wk_trace {
    wk__refs refs;
    uint32_t fork_generation;
    int process;
    uint64_t origin;
    uint64_t limit;
    WK__ATOMIC(wk_status) status; /* WK_OK while it records; written under the lock */

    wk__mutex lock;
    int fd;
    uint64_t written; /* without the ending */
    size_t used;
    char buffer[BUFFER_SIZE];
};

WK__PRINTF(2, 3) static void append(wk_trace *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    self->used +=
        (size_t)vsnprintf(self->buffer + self->used, BUFFER_SIZE - self->used, format, arguments);
    va_end(arguments);
}

static void append_name(wk_trace *self, const char *name) {
    char text[LONGEST_NAME];
    wk__copy_text(text, sizeof text, name);
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '"' || *at == '\\') {
            append(self, "\\u%04x", (unsigned)*at);
        } else {
            self->buffer[self->used++] = *at;
        }
    }
}

/* The format counts microseconds. Not %f, whose decimal point follows the host's locale. */
static void append_time(wk_trace *self, const char *key, uint64_t time) {
    append(self, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time / 1000, time % 1000);
}

/* Leaves the object open. */
static void begin_object(wk_trace *self, char phase, const char *category, const char *name,
                         uint64_t time) {
    append(self, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%" PRIu64 ",\"cat\":\"%s\",\"name\":\"",
           phase, self->process, wk__thread_id(), category);
    append_name(self, name);
    append(self, "\"");
    append_time(self, "ts", time - self->origin);
}

static void append_event(wk_trace *self, const wk__trace_event *event) {
    uint64_t began = event->began > self->origin ? event->began : self->origin;
    if (event->name && event->ended >= began) {
        begin_object(self, 'X', event->category, event->name, began);
        append_time(self, "dur", event->ended - began);
        if (event->task) {
            append(self, ",\"args\":{\"task\":%" PRIu64 "}", event->task);
        }
        append(self, "}");
    }
    if (event->arrow_in) {
        begin_object(self, 'f', "wake", "wake", began);
        append(self, ",\"bp\":\"e\",\"id\":\"0x%" PRIx64 "\"}", event->arrow_in);
    }
    if (event->arrow_out) {
        begin_object(self, 's', "wake", "wake", began);
        append(self, ",\"id\":\"0x%" PRIx64 "\"}", event->arrow_out);
    }
}

static void flush_locked(wk_trace *self) {
    if (self->used == 0) {
        return;
    }
    memcpy(self->buffer + self->used, ending, sizeof ending);
    wk_status status =
        wk__output_write(self->fd, self->buffer, self->used + strlen(ending), self->written);
    if (status == WK_OK) {
        self->written += self->used;
    } else {
        /* What was written before stays readable, as its ending needs no new space. */
        (void)wk__output_write(self->fd, ending, strlen(ending), self->written);
        wk__output_cut(self->fd, self->written + strlen(ending));
        wk__store(&self->status, status);
    }
    self->used = 0;
}

static bool is_forked(const wk_trace *self) {
    return self->fork_generation != wk__fork_generation;
}

bool wk__trace_is_recording(wk_trace *trace) {
    return wk__load(&trace->status) == WK_OK && !is_forked(trace);
}

void wk__trace_record(wk_trace *trace, const wk__trace_event *event) {
    wk__mutex_lock(&trace->lock);
    if (trace->status == WK_OK) {
        size_t before = trace->used;
        append_event(trace, event);
        bool is_full = trace->written + trace->used + RESERVE > trace->limit;
        if (is_full) {
            trace->used = before;
            begin_object(trace, 'i', "runtime", "size limit reached", wk__monotonic());
            append(trace, ",\"s\":\"g\"}");
            wk__store(&trace->status, WK_E_LIMIT);
        }
        if (is_full || trace->used + LARGEST_EVENT + RESERVE > BUFFER_SIZE) {
            flush_locked(trace);
        }
    }
    wk__mutex_unlock(&trace->lock);
}

void wk__trace_flush(wk_trace *trace) {
    if (!is_forked(trace)) {
        wk__mutex_lock(&trace->lock);
        flush_locked(trace);
        wk__mutex_unlock(&trace->lock);
    }
}

wk_trace *wk__trace_retain(wk_trace *trace) {
    wk__refs_retain(&trace->refs);
    return trace;
}

void wk__trace_release(wk_trace *trace) {
    if (wk__refs_release(&trace->refs)) {
        wk__delete(trace);
    }
}

wk_status wk_trace_open(const char *path, uint64_t limit, wk_trace **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (!path || (limit != 0 && limit < LEAST_LIMIT)) {
        return WK_E_INVALID;
    }
    wk__thread_id(); /* forks are counted from the first thread's registration */
    wk_trace *self = wk__new(wk_trace);
    wk_status status = self ? wk__output_open(path, &self->fd) : WK_E_NO_MEMORY;
    if (status != WK_OK) {
        wk__delete(self);
        return status;
    }
    self->refs = 1;
    self->fork_generation = wk__fork_generation;
    self->process = wk__process_id();
    self->origin = wk__monotonic();
    self->limit = limit ? limit : WK_TRACE_LIMIT;
    append(self,
           "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"tid\":0,\"ts\":0,"
           "\"name\":\"process_name\",\"args\":{\"name\":\"wakeful\"}}",
           self->process);
    flush_locked(self);
    if (self->status != WK_OK) {
        return wk_trace_close(self);
    }
    *out = self;
    return WK_OK;
}

wk_status wk_trace_close(wk_trace *trace) {
    if (!trace || is_forked(trace)) {
        return WK_OK; /* the file is the parent's */
    }
    wk__mutex_lock(&trace->lock);
    flush_locked(trace);
    wk_status status = wk__swap(&trace->status, WK_E_CLOSED);
    wk__output_close(trace->fd);
    wk__mutex_unlock(&trace->lock);
    wk__trace_release(trace);
    return status;
}
