/* A stream's lifetime, its plain reads and its writes. */
#include "io/stream.h"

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

int32_t wk_stream_fd(wk_stream *stream) {
    return stream && !wk__load(&stream->resource.closed) ? stream->resource.fd : -1;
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

static wk_status end_direct(wk_context *cx, wk_status status) {
    if (status != WK_E_AGAIN) {
        wk_coop_spend(cx);
    }
    return status;
}

wk_status wk_stream_poll_read(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                              size_t *count) {
    *count = 0;
    wk_status status = begin_direct(stream, cx, buffer && capacity > 0);
    if (status == WK_OK) {
        status = read_some(stream, cx, buffer, capacity, count);
    }
    return end_direct(cx, status);
}

wk_status wk_stream_poll_write(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                               size_t *count) {
    *count = 0;
    wk_status status = begin_direct(stream, cx, data || length == 0);
    if (status == WK_OK && length > 0) {
        status = stream->transport->write(stream, cx, data, length, count);
    }
    return end_direct(cx, status);
}

wk_status wk_stream_poll_flush(wk_stream *stream, wk_context *cx) {
    wk_status status = begin_direct(stream, cx, true);
    return end_direct(cx, status == WK_OK ? flush(stream, cx) : status);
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
    wk_future future;
    reading *self = wk__operation_new(&read_type, stream, &future);
    if (self) {
        self->buffer = buffer;
        self->capacity = capacity;
    }
    return future;
}

typedef struct writing {
    wk__operation operation;
    const char *rest;
    size_t length;
    wk_value owner; /* of the bytes, or nil if they are the caller's */
} writing;

static wk_status attempt_write(void *state, wk_context *cx, wk_value *out) {
    writing *self = state;
    wk_stream *stream = self->operation.resource;
    while (self->length > 0) {
        size_t count = 0;
        wk_status status = stream->transport->write(stream, cx, self->rest, self->length, &count);
        if (status != WK_OK) {
            return wk__stream_explain(stream, status, out);
        }
        self->rest += count;
        self->length -= count;
        if (self->length > 0) {
            wk_coop_spend(cx);
            if (!wk_coop_proceed(cx)) {
                return WK_E_AGAIN;
            }
        }
    }
    return wk__stream_explain(stream, flush(stream, cx), out);
}

static void drop_write(void *state) {
    wk_value_drop(&((writing *)state)->owner);
}

static const wk__operation_type write_type = {
    WK__OPERATION_VTABLE("write"), sizeof(writing), WK_WRITABLE, attempt_write, drop_write,
};

wk_future wk_stream_write(wk_stream *stream, const void *data, size_t length) {
    if (!data && length > 0) {
        return wk_fail(WK_E_INVALID);
    }
    wk_future future;
    writing *self = wk__operation_new(&write_type, stream, &future);
    if (self) {
        self->rest = data;
        self->length = length;
    }
    return future;
}

wk_future wk_stream_write_value(wk_stream *stream, wk_value data) {
    wk_future future = data.kind == WK_TEXT || data.kind == WK_BYTES
                           ? wk_stream_write(stream, data.as.string.data, data.as.string.length)
                           : wk_fail(WK_E_INVALID);
    if (future.vtable == &write_type.vtable) {
        ((writing *)future.state)->owner = data;
    } else {
        wk_value_drop(&data);
    }
    return future;
}

static wk_status attempt_shutdown(void *state, wk_context *cx, wk_value *out) {
    wk_stream *stream = ((wk__operation *)state)->resource;
    wk_status status = flush(stream, cx);
    if (status == WK_OK && stream->transport->shutdown) {
        status = stream->transport->shutdown(stream, cx);
    } else if (status == WK_OK) {
        wk_stream_close(stream);
    }
    return wk__stream_explain(stream, status, out);
}

static const wk__operation_type shutdown_type = {
    WK__OPERATION_VTABLE("shutdown"), sizeof(wk__operation), WK_WRITABLE, attempt_shutdown, NULL,
};

wk_future wk_stream_shutdown(wk_stream *stream) {
    wk_future future;
    wk__operation_new(&shutdown_type, stream, &future);
    return future;
}
