/* Inside a stream: a resource, the bytes that were read ahead, and a transport that moves bytes.
 *
 * `input` belongs to the read direction. `transport` and `layer` change only while an operation has
 * both directions, and under the resource's lock. */
#ifndef WK_IO_STREAM_STREAM_H
#define WK_IO_STREAM_STREAM_H

#include "base/buffer.h"
#include "io/resource.h"

#include <wakeful/stream.h>

/* Each call returns WK_OK, an error, or WK_E_AGAIN with a wake arranged. A read and a write may run
 * at the same time on two threads. Lengths are never 0. */
typedef struct wk__transport {
    wk_status (*read)(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                      size_t *count);
    wk_status (*write)(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                       size_t *count);

    /* Optional. Sends what `write` accepted and still holds. */
    wk_status (*flush)(wk_stream *stream, wk_context *cx);

    /* Optional. Ends the writing half, after a flush. Without it, the stream is closed. */
    wk_status (*shutdown)(wk_stream *stream, wk_context *cx);

    /* Optional. Returns the message of the failure behind `status`, or NULL. */
    const char *(*explain)(wk_stream *stream, wk_status status);

    /* Optional. Releases `layer`, and an fd that the resource's `io` does not own. */
    void (*close)(wk_stream *stream);

    /* For a connection. While `resets` is on, a close resets it, also the kernel's close when the
     * process ends. `shows_cut` is false if the peer would take the end of a cut stream for a clean
     * one, whatever we do. */
    void (*set_reset)(wk_stream *stream, bool resets);
    bool (*shows_cut)(wk_stream *stream);

    /* For a stream that `uses_pool`. Cancels the job of the last `write`, whose outcome the next
     * call returns; or drops it. */
    void (*stop_write)(wk_stream *stream, bool is_dropped);
} wk__transport;

struct wk_stream {
    wk__resource resource;
    const wk__transport *transport;
    void *layer; /* the state of a file or TLS transport */
    wk__buffer input;
    WK__ATOMIC(size_t) limit;
    WK__ATOMIC(wk_status) failure; /* of the connection; reads return it in place of the end */
    WK__ATOMIC(wk_status) close_outcome; /* positive while a caller checks the close */
    WK__ATOMIC(bool) is_sending;         /* a write is in its system call */
    WK__ATOMIC(bool) is_lent;            /* the user knows the fd, and may have duplicated it */
    WK__ATOMIC(bool) is_inherited; /* a child has it too, whose input a close must not discard */

    /* Fixed before the stream is shared. */
    bool uses_pool;

    /* The read direction's. */
    bool has_read;
    bool has_read_end;

    /* The write direction's. With TLS, `has_written` is under the session's lock. */
    bool has_written;
    bool has_shut_down;
    bool is_connecting; /* nobody has seen its connect succeed */
    bool has_flusher;   /* see partial.c */
    bool has_gap;       /* a write followed one that was left unfinished */
    bool resets;        /* as `set_reset` left it */
    size_t unfinished;  /* bytes that the transport has taken of a write that has not succeeded */

    /* A connection's, under the lock of the runtime's closings. */
    uint16_t local_port; /* 0 until it is needed */
    wk__link in_connections;
};

/* True if only a part of some write has gone. For the write direction, between two writes. */
static inline bool wk__stream_is_cut(const wk_stream *stream) {
    return stream->has_gap || stream->unfinished > 0;
}

extern const wk__transport wk__pipe_transport;

/* A stream with no fd yet. */
wk_status wk__stream_new(wk_handle *handle, const wk__transport *transport, wk_stream **out);

/* A stream that owns `fd`, which it takes. `ready` is that of wk_io_new. */
wk_status wk__stream_open(wk_handle *handle, const wk__transport *transport, int fd, uint32_t ready,
                          wk_stream **out);

/* A value that takes the stream. */
wk_value wk__stream_value(wk_stream *stream);

/* Returns `status`, and puts its error in `out` if the transport can say more about it. */
wk_status wk__stream_explain(wk_stream *stream, wk_status status, wk_value *out);

/* For a transport's `close`. Passes the failure to whoever checks the close, or else to the next
 * drain or shutdown. */
void wk__stream_close_failed(wk_stream *stream, wk_status status);

/* wk_stream_write for a `length` above 0, which it resolves to. */
wk_future wk__stream_write_counted(wk_stream *stream, const void *data, size_t length);

/* Adds what the transport has to `input`. A `count` of 0 is the end of the stream. */
wk_status wk__stream_read_ahead(wk_stream *stream, wk_context *cx, size_t *count);

/* Returns WK_E_LIMIT, and puts its error in `out`. */
wk_status wk__stream_refuse(size_t limit, wk_value *out);

#endif
