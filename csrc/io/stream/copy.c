/* Copying one stream to another.
 *
 * The copy is a read of its source, and writes straight from the source's buffer. It consumes only
 * what a write has reported, so one that stops leaves every other byte to the next read. The write
 * is polled only inside an attempt, where the buffer can neither move nor be freed. */
#include "io/stream/stream.h"

enum { PIECE = 65536 };

typedef struct copying {
    wk__operation operation;
    wk_stream *to;
    wk_future write; /* of the source's buffer, or empty */
    int64_t total;
    bool is_cancelled;
} copying;

static wk_status finish_write(copying *self, wk_stream *from, wk_context *cx, wk_value *out) {
    wk_value result;
    wk_poll outcome = wk_future_poll(self->write, cx, &result);
    if (outcome == WK_PENDING) {
        return WK_E_AGAIN;
    }
    wk_future_drop(&self->write);
    if (outcome == WK_FAILED) {
        *out = result;
        return WK_E_FAILED; /* not its own status, which may be WK_E_AGAIN */
    }
    wk__buffer_consume(&from->input, (size_t)result.as.integer);
    self->total += result.as.integer;
    return WK_OK;
}

/* Leaves the buffer empty only at the end of the stream. */
static wk_status fill(wk_stream *from, wk_context *cx, wk_value *out) {
    if (wk__buffer_length(&from->input) > 0) {
        return WK_OK;
    }
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    size_t count = 0;
    wk_status status = wk__buffer_reserve(&from->input, PIECE);
    if (status == WK_OK) {
        status = wk__stream_explain(from, wk__stream_read_ahead(from, cx, &count), out);
    }
    return status;
}

static wk_status attempt_copy(void *state, wk_context *cx, wk_value *out) {
    copying *self = state;
    wk_stream *from = self->operation.resource;
    for (;;) {
        wk_status status = self->write.vtable ? finish_write(self, from, cx, out) : WK_OK;
        if (status == WK_OK) {
            status = self->is_cancelled ? WK_E_CANCELLED : fill(from, cx, out);
        }
        if (status != WK_OK) {
            return status;
        }
        size_t length = wk__buffer_length(&from->input);
        if (length == 0) {
            *out = wk_integer(self->total);
            return WK_OK;
        }
        self->write = wk_stream_write_some(self->to, wk__buffer_bytes(&from->input), length);
    }
}

static wk_poll poll_copy(void *state, wk_context *cx, wk_value *out) {
    const copying *self = state;
    if (self->is_cancelled && !self->write.vtable) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    return wk__operation_poll(state, cx, out);
}

/* Only a write to a file has to be waited for, to learn whether it took effect. */
static void cancel_copy(void *state) {
    copying *self = state;
    self->is_cancelled = true;
    if (!wk_future_cancel(self->write)) {
        wk_future_drop(&self->write);
    }
}

static void describe_copy(void *state, wk_description *out) {
    const copying *self = state;
    if (self->write.vtable) {
        wk_describe_future(out, self->write);
    } else {
        wk__operation_describe(state, out);
    }
}

static void drop_copy(void *state) {
    copying *self = state;
    wk_future_drop(&self->write);
    wk_stream_release(self->to);
}

static const wk__operation_type copy_type = {
    {sizeof(wk_future_vtable), WK_SEND, "copy", poll_copy, wk__operation_drop, cancel_copy,
     describe_copy},
    sizeof(copying),
    WK_READABLE,
    attempt_copy,
    drop_copy,
};

wk_future wk_stream_copy(wk_stream *from, wk_stream *to) {
    /* A file's reads and writes share one turn, so the write would wait for the copy. */
    if (!to || (from == to && to->resource.forced_directions)) {
        return wk_fail(WK_E_INVALID);
    }
    return wk__operation_new(&copy_type, from, &(copying){.to = wk_stream_retain(to)});
}
