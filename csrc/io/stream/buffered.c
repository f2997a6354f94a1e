/* Reads that gather bytes in the stream's buffer until they have their answer.
 *
 * Bytes leave the buffer only once the result that holds them exists. That is why a read which is
 * dropped, refused or short of memory loses nothing. */
#include "io/stream/stream.h"

#include <stdio.h>
#include <string.h>

/* The least room that a read from the transport is given: one TLS record. */
enum { READ_AHEAD = 16384 };

typedef enum goal { COUNT, DELIMITER, EVERYTHING } goal;

typedef struct gathering {
    wk__operation operation;
    goal goal;
    bool keep;
    bool is_peek;
    bool needs_delimiter; /* otherwise the end of the stream may stand in for it */
    const char *delimiter;
    size_t length;  /* of the delimiter; or the count that is wanted */
    size_t scanned; /* no delimiter starts before this offset */
    wk_value owner; /* of the delimiter, or nil if it is static */
} gathering;

/* How far the buffer has got towards the goal. */
typedef struct progress {
    bool complete;
    size_t length;  /* of the result; until it is complete, the least that it can be */
    size_t skipped; /* bytes after the result that are consumed with it */
} progress;

static progress find_delimiter(gathering *self, const wk__buffer *input) {
    const char *bytes = wk__buffer_bytes(input);
    size_t length = wk__buffer_length(input);
    const char *found =
        memmem(bytes + self->scanned, length - self->scanned, self->delimiter, self->length);
    if (found) {
        size_t kept = self->keep ? self->length : 0;
        return (progress){true, (size_t)(found - bytes) + kept, self->length - kept};
    }
    self->scanned = length < self->length ? 0 : length - self->length + 1;
    return (progress){false, self->scanned, 0};
}

static progress measure(gathering *self, const wk__buffer *input) {
    size_t length = wk__buffer_length(input);
    switch (self->goal) {
    case COUNT:
        return (progress){length > 0 && length >= self->length, self->length, 0};
    case DELIMITER:
        return find_delimiter(self, input);
    default:
        return (progress){false, length, 0};
    }
}

wk_status wk__stream_read_ahead(wk_stream *stream, wk_context *cx, size_t *count) {
    wk__buffer *input = &stream->input;
    wk_status status = wk__buffer_reserve(input, READ_AHEAD);
    if (status == WK_OK) {
        status = stream->transport->read(stream, cx, input->memory + input->end,
                                         input->capacity - input->end, count);
        input->end += *count;
        wk__buffer_consume(input, 0); /* an idle connection holds no memory */
    }
    return status;
}

wk_status wk__stream_refuse(size_t limit, wk_value *out) {
    char message[128];
    (void)snprintf(message, sizeof message,
                   "the read is longer than the stream's limit of %zu bytes; raise the limit, or "
                   "read in pieces",
                   limit);
    *out = wk_error_new(WK_E_LIMIT, message, wk_nil());
    return WK_E_LIMIT;
}

static wk_status attempt_gather(void *state, wk_context *cx, wk_value *out) {
    gathering *self = state;
    wk_stream *stream = self->operation.resource;
    size_t limit = wk__load(&stream->limit);

    progress found = measure(self, &stream->input);
    while (!found.complete && found.length <= limit) {
        if (!wk_coop_proceed(cx)) {
            return WK_E_AGAIN;
        }
        size_t count = 0;
        wk_status status = wk__stream_read_ahead(stream, cx, &count);
        if (status != WK_OK) {
            return wk__stream_explain(stream, status, out);
        }
        if (count == 0) {
            found = (progress){true, wk__buffer_length(&stream->input), 0};
            if (found.length == 0 && self->goal != EVERYTHING) {
                return WK_OK;
            }
            if (self->needs_delimiter) {
                *out = wk_error_new(WK_E_EOF,
                                    "the stream ended before the delimiter; the bytes that came "
                                    "can still be read",
                                    wk_nil());
                return WK_E_EOF;
            }
        } else {
            wk_coop_spend(cx);
            found = measure(self, &stream->input);
        }
    }
    if (found.length > limit) {
        return wk__stream_refuse(limit, out);
    }
    wk_status status = wk_bytes(wk__buffer_bytes(&stream->input), found.length, out);
    if (status == WK_OK && !self->is_peek) {
        wk__buffer_consume(&stream->input, found.length + found.skipped);
    }
    return status;
}

static void drop_gathering(void *state) {
    wk_value_drop(&((gathering *)state)->owner);
}

static const wk__operation_type gather_type = {
    WK__OPERATION_VTABLE("read"), sizeof(gathering), WK_READABLE, attempt_gather, drop_gathering,
};

wk_future wk_stream_read_exact(wk_stream *stream, size_t count) {
    return wk__operation_new(&gather_type, stream, &(gathering){.goal = COUNT, .length = count});
}

wk_future wk_stream_peek(wk_stream *stream, size_t count) {
    return wk__operation_new(&gather_type, stream,
                             &(gathering){.goal = COUNT, .is_peek = true, .length = count});
}

wk_future wk_stream_read_until(wk_stream *stream, const void *delimiter, size_t length, bool keep) {
    gathering wanted = {.goal = DELIMITER, .keep = keep, .needs_delimiter = true, .length = length};
    wk_status status =
        delimiter && length > 0 ? wk_bytes(delimiter, length, &wanted.owner) : WK_E_INVALID;
    if (status != WK_OK) {
        return wk_fail(status);
    }
    wanted.delimiter = wanted.owner.as.string.data;
    return wk__operation_new(&gather_type, stream, &wanted);
}

wk_future wk_stream_read_line(wk_stream *stream) {
    return wk__operation_new(&gather_type, stream,
                             &(gathering){.goal = DELIMITER, .delimiter = "\n", .length = 1});
}

wk_future wk_stream_read_all(wk_stream *stream) {
    return wk__operation_new(&gather_type, stream, &(gathering){.goal = EVERYTHING});
}

size_t wk_stream_buffered(wk_stream *stream) {
    if (!stream) {
        return 0;
    }
    wk__resource *resource = &stream->resource;
    wk__mutex_lock(&resource->lock);
    bool is_idle = !resource->closed && wk__resource_is_idle(resource, WK_READABLE);
    size_t length = is_idle ? wk__buffer_length(&stream->input) : 0;
    wk__mutex_unlock(&resource->lock);
    return length;
}
