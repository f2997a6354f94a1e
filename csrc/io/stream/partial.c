/* What a caller needs who does its own waiting: a stream's readiness, and writes of a part.
 *
 * A partial write has to end as soon as the transport has taken bytes, or a drop would lose their
 * count. TLS may then still hold some, and its user may go on to wait for the answer to them. So a
 * task in the background, the flusher, sends those. */
#include "io/stream/transport.h"

#include <fcntl.h>

static wk_status attempt_flush(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    wk_stream *stream = ((wk__operation *)state)->resource;
    stream->has_flusher = stream->transport->flush(stream, cx) == WK_E_AGAIN;
    return stream->has_flusher ? WK_E_AGAIN : WK_OK; /* the next call meets a failure again */
}

/* Nobody joins the flusher, and a close in the meantime takes over its bytes. */
static wk_poll poll_flush(void *state, wk_context *cx, wk_value *out) {
    wk_poll outcome = wk__operation_poll(state, cx, out);
    wk_value_drop(out);
    return outcome == WK_PENDING ? WK_PENDING : WK_READY;
}

static void drop_flush(void *state) {
    wk__resource_count_background(((wk__operation *)state)->resource, -1);
    wk__operation_drop(state);
}

static const wk__operation_type flush_type = {
    {sizeof(wk_future_vtable), WK_SEND, "flush", poll_flush, drop_flush, NULL},
    sizeof(wk__operation),
    WK_WRITABLE,
    attempt_flush,
    NULL,
};

static bool start_flusher(wk_stream *stream) {
    if (!stream->has_flusher) {
        wk_future flusher = wk__operation_new(&flush_type, stream, &(wk__operation){0});
        if (flusher.vtable != &flush_type.vtable) {
            wk_future_drop(&flusher);
            return false;
        }
        wk__resource_count_background(&stream->resource, 1);
        wk_spawn_options options = {.size = sizeof options, .flags = WK_SPAWN_DAEMON};
        stream->has_flusher =
            wk_spawn_with(stream->resource.handle, flusher, &options, NULL) == WK_OK;
    }
    return stream->has_flusher;
}

typedef struct writing {
    wk__operation operation;
    const void *data;
    size_t length;
    size_t count;
} writing;

static wk_status attempt_write(void *state, wk_context *cx, wk_value *out) {
    writing *self = state;
    wk_stream *stream = self->operation.resource;
    if (self->count == 0 && self->length > 0) {
        wk_status status =
            stream->transport->write(stream, cx, self->data, self->length, &self->count);
        if (status != WK_OK) {
            return wk__stream_explain(stream, status, out);
        }
        stream->has_gap = wk__stream_is_cut(stream);
        stream->unfinished = self->count;
    }
    if (self->count > 0) {
        wk_status status = stream->transport->flush ? stream->transport->flush(stream, cx) : WK_OK;
        /* With no memory for a flusher, this waits as a whole write does. */
        if (status != WK_OK && (status != WK_E_AGAIN || !start_flusher(stream))) {
            return wk__stream_explain(stream, status, out);
        }
        stream->unfinished = 0;
    }
    *out = wk_integer((int64_t)self->count);
    return WK_OK;
}

static const wk__operation_type write_type = {
    WK__OPERATION_VTABLE("write"), sizeof(writing), WK_WRITABLE, attempt_write, NULL,
};

wk_future wk_stream_write_some(wk_stream *stream, const void *data, size_t length) {
    if (!data && length > 0) {
        return wk_fail(WK_E_INVALID);
    }
    if (stream && stream->uses_pool && length > 0) {
        return wk__stream_write_counted(stream, data, length);
    }
    return wk__operation_new(&write_type, stream, &(writing){.data = data, .length = length});
}

/* For a stream whose bytes are its fd's. */
static wk_status poll_fd(wk_stream *stream, uint32_t direction, wk_context *cx) {
    wk__resource *resource = &stream->resource;
    wk_status status = resource->io ? wk__resource_poll_ready(resource, direction, cx) : WK_OK;
    /* The wrong end of a pipe never becomes ready, and a call on it fails at once. */
    int wrong_mode = direction == WK_READABLE ? O_WRONLY : O_RDONLY;
    if (status == WK_E_AGAIN && !stream->transport->shutdown &&
        (fcntl(resource->fd, F_GETFL) & O_ACCMODE) == wrong_mode) {
        wk_io_forget(resource->io, direction);
        return WK_E_BADF;
    }
    return status;
}

/* A failure of the stream itself is readiness: the next call returns it without a wait. */
static wk_status as_readiness(wk_status status) {
    bool is_ours = status == WK_E_AGAIN || status == WK_E_NO_MEMORY || status == WK_E_CLOSED ||
                   status == WK_E_FORKED;
    return is_ours ? status : WK_OK;
}

static wk_status attempt_readable(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    wk_stream *stream = ((wk__operation *)state)->resource;
    if (wk__buffer_length(&stream->input) > 0) {
        return WK_OK;
    }
    if (!stream->transport->flush || stream->transport->flush == wk__transport_flush) {
        return poll_fd(stream, WK_READABLE, cx);
    }
    /* A transport with buffers of its own can tell only by reading. */
    size_t count = 0;
    return as_readiness(wk__stream_read_ahead(stream, cx, &count));
}

static wk_status attempt_writable(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    wk_stream *stream = ((wk__operation *)state)->resource;
    if (stream->uses_pool) {
        return WK_OK;
    }
    wk_status status = stream->transport->flush ? stream->transport->flush(stream, cx) : WK_OK;
    return status == WK_OK ? poll_fd(stream, WK_WRITABLE, cx) : as_readiness(status);
}

wk_future wk_stream_ready(wk_stream *stream, uint32_t direction) {
    static const wk__operation_type types[] = {
        {WK__OPERATION_VTABLE("readable"), sizeof(wk__operation), WK_READABLE, attempt_readable,
         NULL},
        {WK__OPERATION_VTABLE("writable"), sizeof(wk__operation), WK_WRITABLE, attempt_writable,
         NULL},
    };
    if (direction != WK_READABLE && direction != WK_WRITABLE) {
        return wk_fail(WK_E_INVALID);
    }
    return wk__operation_new(&types[direction == WK_WRITABLE], stream, &(wk__operation){0});
}
