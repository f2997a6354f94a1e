/* A stream's lifetime, its plain reads and its writes. */
#include "io/stream/stream.h"

#include "future/context.h"
#include "runtime/closing.h"

enum { CLOSE_IS_CHECKED = 1 };

static void close_stream(wk__resource *resource) {
    wk_stream *stream = (wk_stream *)resource;
    if (stream->transport->close) {
        stream->transport->close(stream);
    }
    wk__buffer_clear(&stream->input);
}

static const wk__resource_type stream_type = {sizeof(wk_stream), close_stream};

static wk_stream *set_up(wk_stream *stream, const wk__transport *transport) {
    if (stream) {
        stream->transport = transport;
        stream->limit = WK_STREAM_DEFAULT_LIMIT;
    }
    return stream;
}

wk_status wk__stream_new(wk_handle *handle, const wk__transport *transport, wk_stream **out) {
    void *stream;
    wk_status status = wk__resource_new(handle, &stream_type, &stream);
    *out = set_up(stream, transport);
    return status;
}

wk_status wk__stream_open(wk_handle *handle, const wk__transport *transport, int fd, uint32_t ready,
                          wk_stream **out) {
    void *stream;
    wk_status status = wk__resource_open(handle, &stream_type, fd, 0, ready, &stream);
    *out = set_up(stream, transport);
    return status;
}

static void retain_object(void *stream) {
    wk__resource_retain(stream);
}

static const wk_host_type stream_host_type = {
    sizeof(wk_host_type), WK_SEND, "stream", wk__resource_release, retain_object,
};

wk_value wk__stream_value(wk_stream *stream) {
    return wk_host(&stream_host_type, stream);
}

wk_stream *wk_stream_take(wk_value *value) {
    return wk_value_take_host(value, &stream_host_type);
}

wk_stream *wk_stream_retain(wk_stream *stream) {
    return wk__resource_retain(stream);
}

void wk_stream_release(wk_stream *stream) {
    wk__resource_release(stream);
}

void wk_stream_close(wk_stream *stream) {
    wk__resource_close(stream);
}

void wk__stream_close_failed(wk_stream *stream, wk_status status) {
    wk_status checked = CLOSE_IS_CHECKED;
    if (!wk__cas(&stream->close_outcome, &checked, status)) {
        wk__closings_fail(stream->resource.handle, status);
    }
}

static void begin_checked_close(wk_stream *stream) {
    wk_status unchecked = WK_OK;
    (void)wk__cas(&stream->close_outcome, &unchecked, CLOSE_IS_CHECKED);
    wk__resource_close(stream);
}

static wk_status end_checked_close(wk_stream *stream) {
    wk_status outcome = wk__swap(&stream->close_outcome, WK_OK);
    return outcome == CLOSE_IS_CHECKED ? WK_OK : outcome;
}

wk_status wk_stream_close_checked(wk_stream *stream) {
    if (!stream) {
        return WK_E_INVALID;
    }
    begin_checked_close(stream);
    return end_checked_close(stream);
}

wk_fd wk_stream_fd(wk_stream *stream) {
    int fd = wk__resource_fd(stream);
    if (fd >= 0) {
        wk__store(&stream->is_lent, true);
    }
    return fd;
}

void wk_stream_set_limit(wk_stream *stream, size_t limit) {
    if (stream) {
        wk__store(&stream->limit, limit);
    }
}

wk_status wk__stream_explain(wk_stream *stream, wk_status status, wk_value *out) {
    if (status != WK_OK && status != WK_E_AGAIN && stream->transport->explain) {
        *out = wk_error_new(status, stream->transport->explain(stream, status), wk_nil());
    }
    return status;
}

static wk_status read_some(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    if (wk__buffer_length(&stream->input) > 0) {
        *count = wk__buffer_take(&stream->input, buffer, capacity);
        return WK_OK;
    }
    return stream->transport->read(stream, cx, buffer, capacity, count);
}

static wk_status flush(wk_stream *stream, wk_context *cx) {
    return stream->transport->flush ? stream->transport->flush(stream, cx) : WK_OK;
}

/* What the three direct calls check first. */
static wk_status begin_direct(wk_stream *stream, wk_context *cx, bool valid) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    if (!stream || !valid) {
        return WK_E_INVALID;
    }
    return wk__load(&stream->resource.closed) ? WK_E_CLOSED : WK_OK;
}

wk_status wk_stream_poll_read(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                              size_t *count) {
    *count = 0;
    wk_status status = begin_direct(stream, cx, buffer && capacity > 0);
    if (status == WK_OK) {
        status = read_some(stream, cx, buffer, capacity, count);
    }
    return wk__account(cx, status, NULL);
}

wk_status wk_stream_poll_write(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                               size_t *count) {
    *count = 0;
    wk_status status = begin_direct(stream, cx, data || length == 0);
    if (status == WK_OK && length > 0) {
        status = stream->transport->write(stream, cx, data, length, count);
        if (status == WK_OK) {
            stream->has_gap = wk__stream_is_cut(stream);
            stream->unfinished = 0;
        }
    }
    return wk__account(cx, status, NULL);
}

wk_status wk_stream_poll_flush(wk_stream *stream, wk_context *cx) {
    wk_status status = begin_direct(stream, cx, true);
    return wk__account(cx, status == WK_OK ? flush(stream, cx) : status, NULL);
}

typedef struct reading {
    wk__operation operation;
    void *buffer;
    size_t capacity;
} reading;

static wk_status attempt_read(void *state, wk_context *cx, wk_value *out) {
    reading *self = state;
    wk_stream *stream = self->operation.resource;
    size_t count = 0;
    wk_status status = read_some(stream, cx, self->buffer, self->capacity, &count);
    if (status == WK_OK) {
        *out = wk_integer((int64_t)count);
    }
    return wk__stream_explain(stream, status, out);
}

static const wk__operation_type read_type = {
    WK__OPERATION_VTABLE("read"), sizeof(reading), WK_READABLE, attempt_read, NULL,
};

wk_future wk_stream_read(wk_stream *stream, void *buffer, size_t capacity) {
    if (!buffer || capacity == 0) {
        return wk_fail(WK_E_INVALID);
    }
    return wk__operation_new(&read_type, stream,
                             &(reading){.buffer = buffer, .capacity = capacity});
}

typedef struct writing {
    wk__operation operation;
    const char *rest;
    size_t length;
    size_t result;  /* what it resolves to, or 0 for nil */
    size_t parts;   /* that the transport has taken */
    wk_value owner; /* of the bytes, or nil if they are the caller's */
    bool is_cancelled;
} writing;

static wk_status write_rest(writing *self, wk_stream *stream, wk_context *cx) {
    while (self->length > 0) {
        size_t count = 0;
        wk_status status = stream->transport->write(stream, cx, self->rest, self->length, &count);
        if (status != WK_OK) {
            return status;
        }
        if (self->parts++ == 0) {
            stream->has_gap = wk__stream_is_cut(stream);
            stream->unfinished = 0;
        }
        stream->unfinished += count;
        self->rest += count;
        self->length -= count;
        if (self->length > 0) {
            wk_coop_spend(cx);
            if (!wk_coop_proceed(cx)) {
                return WK_E_AGAIN;
            }
        }
    }
    return flush(stream, cx);
}

static wk_status attempt_write(void *state, wk_context *cx, wk_value *out) {
    writing *self = state;
    wk_stream *stream = self->operation.resource;
    /* Once the first part has gone the rest follows, so that a file is not left with half. */
    if (self->is_cancelled && self->parts == 1) {
        stream->transport->stop_write(stream, false);
    }
    wk_status status = write_rest(self, stream, cx);
    if (status == WK_OK && self->parts > 0) {
        stream->unfinished = 0;
        *out = self->result ? wk_integer((int64_t)self->result) : wk_nil();
    }
    /* Set now and not in the close, because the process may end without one. */
    if (stream->resets != wk__stream_is_cut(stream) && stream->transport->set_reset) {
        stream->resets = !stream->resets;
        stream->transport->set_reset(stream, stream->resets);
    }
    return wk__stream_explain(stream, status, out);
}

static void drop_write(void *state) {
    wk_value_drop(&((writing *)state)->owner);
}

static const wk__operation_type write_type = {
    WK__OPERATION_VTABLE("write"), sizeof(writing), WK_WRITABLE, attempt_write, drop_write,
};

/* A write that has passed bytes to the pool cannot end before the pool has let go of them. */
static wk_poll poll_pool_write(void *state, wk_context *cx, wk_value *out) {
    const writing *self = state;
    if (self->is_cancelled && self->parts == 0) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    return wk__operation_poll(state, cx, out);
}

static void cancel_pool_write(void *state) {
    ((writing *)state)->is_cancelled = true;
}

/* A write that waits and has passed on a part still has its turn, so the job is its own. */
static void drop_pool_write(void *state) {
    const writing *self = state;
    wk_stream *stream = self->operation.resource;
    if (self->operation.waiting && self->parts > 0 && wk__resource_enter(stream) == WK_OK) {
        stream->transport->stop_write(stream, true);
        wk__resource_leave(stream);
    }
    wk__operation_drop(state);
}

static const wk__operation_type pool_write_type = {
    {sizeof(wk_future_vtable), WK_SEND, "write", poll_pool_write, drop_pool_write,
     cancel_pool_write},
    sizeof(writing),
    WK_WRITABLE,
    attempt_write,
    drop_write,
};

static wk_future start_write(wk_stream *stream, writing *plan) {
    return wk__operation_new(stream && stream->uses_pool ? &pool_write_type : &write_type, stream,
                             plan);
}

wk_future wk_stream_write(wk_stream *stream, const void *data, size_t length) {
    return data || length == 0 ? start_write(stream, &(writing){.rest = data, .length = length})
                               : wk_fail(WK_E_INVALID);
}

wk_future wk__stream_write_counted(wk_stream *stream, const void *data, size_t length) {
    return start_write(stream, &(writing){.rest = data, .length = length, .result = length});
}

wk_future wk_stream_write_value(wk_stream *stream, wk_value data) {
    if (data.kind != WK_TEXT && data.kind != WK_BYTES) {
        wk_value_drop(&data);
        return wk_fail(WK_E_INVALID);
    }
    return start_write(
        stream,
        &(writing){.rest = data.as.string.data, .length = data.as.string.length, .owner = data});
}

typedef struct shutting_down {
    wk__operation operation;
    bool has_closed;
} shutting_down;

static wk_status attempt_shutdown(void *state, wk_context *cx, wk_value *out) {
    shutting_down *self = state;
    wk_stream *stream = self->operation.resource;
    if (wk__stream_is_cut(stream) && stream->transport->shows_cut &&
        stream->transport->shows_cut(stream)) {
        wk_stream_close(stream);
        *out = wk_error_new(WK_E_CONNABORTED,
                            "a write stopped halfway, so the connection was aborted: a clean end "
                            "would tell the peer that it has everything",
                            wk_nil());
        return WK_E_CONNABORTED;
    }
    wk_status status = flush(stream, cx);
    if (status == WK_OK && stream->transport->shutdown) {
        status = stream->transport->shutdown(stream, cx);
    } else if (status == WK_OK) {
        self->has_closed = true;
        begin_checked_close(stream);
    }
    return wk__stream_explain(stream, status, out);
}

/* The fd is closed only once the attempt has returned. */
static wk_poll poll_shutdown(void *state, wk_context *cx, wk_value *out) {
    const shutting_down *self = state;
    wk_poll outcome = wk__operation_poll(state, cx, out);
    wk_status status = self->has_closed ? end_checked_close(self->operation.resource) : WK_OK;
    return status == WK_OK ? outcome : wk_poll_fail(out, status);
}

static const wk__operation_type shutdown_type = {
    {sizeof(wk_future_vtable), WK_SEND, "shutdown", poll_shutdown, wk__operation_drop, NULL,
     wk__operation_describe},
    sizeof(shutting_down),
    WK_WRITABLE,
    attempt_shutdown,
    NULL,
};

wk_future wk_stream_shutdown(wk_stream *stream) {
    return wk__operation_new(&shutdown_type, stream, &(shutting_down){0});
}
