/* Byte streams: TCP and Unix connections with or without TLS, pipes, files and standard I/O.
 *
 * A stream is counted, and each of its futures holds a reference. Any number of tasks may use it:
 * reads take turns in the order of their first poll, and so do writes, so no two interleave. A read
 * that is dropped or fails loses no byte. Once a connection has failed, reads return the bytes that
 * arrived and then that failure, never an end. No write raises SIGPIPE. Every function here runs on
 * any thread, and every future is Send. */
#ifndef WAKEFUL_STREAM_H
#define WAKEFUL_STREAM_H

#include <wakeful/readiness.h>

WK_BEGIN_DECLS

/* A counted byte stream. */
typedef struct wk_stream wk_stream;

/* How many bytes one buffered read may gather, until wk_stream_set_limit says otherwise. */
#define WK_STREAM_DEFAULT_LIMIT 67108864

/* A stream on a socket or pipe. Takes `fd`, and makes it non-blocking. */
WK_API wk_status wk_stream_from_fd(wk_handle *handle, wk_fd fd, wk_stream **out);

/* A stream on a duplicate of `fd`, whose mode is left alone because others use it too: this is how
 * to open standard input (0), output (1) and error (2). It may be a terminal or a regular file. */
WK_API wk_status wk_stream_share_fd(wk_handle *handle, wk_fd fd, wk_stream **out);

/* Returns the stream in `value`, a future's result, which the caller owns, and leaves nil; or NULL
 * if it is none. */
WK_API wk_stream *wk_stream_take(wk_value *value);

/* Add and release a reference to the stream. The last release closes it. */
WK_API wk_stream *wk_stream_retain(wk_stream *stream);
WK_API void wk_stream_release(wk_stream *stream);

/* Closes the stream now: its waiting and later futures fail with WK_E_CLOSED. Release it still.
 *
 * What was written is still delivered while the runtime is driven: see wk_handle_drain. A
 * connection then ends cleanly, with two exceptions. If only a part of some write has gone, TCP is
 * reset and TLS sends no close_notify. And one that was never read or shut down, and has input
 * waiting and nothing left to deliver, is reset. */
WK_API void wk_stream_close(wk_stream *stream);

/* The same, and returns the failure of a file's close, which may be the first news of a lost write.
 * One that comes later, because a write is still running, goes to wk_handle_drain. */
WK_API wk_status wk_stream_close_checked(wk_stream *stream);

/* The stream's fd, which stays its own; or -1 once it is closed. */
WK_API wk_fd wk_stream_fd(wk_stream *stream);

/* Sets how many bytes one buffered read may gather. */
WK_API void wk_stream_set_limit(wk_stream *stream, size_t limit);

/* Waits for data, puts up to `capacity` bytes in `buffer` and resolves to their count: 0 at the end
 * of the stream. `buffer` must last until the poll that ends the future: only that one writes. */
WK_API wk_future wk_stream_read(wk_stream *stream, void *buffer, size_t capacity);

/* Buffered reads return bytes, as Lua's io.read does. If the stream ends first they return what is
 * left, or nil if nothing is. One that would return more than the limit fails with WK_E_LIMIT. */

/* `count` bytes. With a count of 0, waits to see whether the stream has ended. */
WK_API wk_future wk_stream_read_exact(wk_stream *stream, size_t count);

/* The bytes before the next `delimiter`, which is copied, and is consumed; with `keep`, it too.
 * If the stream ends after some bytes and before the delimiter, fails with WK_E_EOF and leaves them
 * to be read. */
WK_API wk_future wk_stream_read_until(wk_stream *stream, const void *delimiter, size_t length,
                                      bool keep);

/* The bytes before the next "\n". A "\r" before it stays. */
WK_API wk_future wk_stream_read_line(wk_stream *stream);

/* All bytes up to the end of the stream. Never nil. */
WK_API wk_future wk_stream_read_all(wk_stream *stream);

/* Resolves as wk_stream_read_exact does, and consumes nothing. */
WK_API wk_future wk_stream_peek(wk_stream *stream, size_t count);

/* The number of bytes that were read ahead and not consumed, such as those of a buffered read that
 * was dropped. It is 0 while a read waits, since they are then that read's. */
WK_API size_t wk_stream_buffered(wk_stream *stream);

/* Formats other than a count of bytes. */
enum {
    WK_READ_LINE = -1,
    WK_READ_WHOLE_LINE = -2, /* with its "\n" */
    WK_READ_ALL = -3,
    WK_READ_NUMERAL = -4 /* the text of a decimal or hexadecimal number, after any white space */
};

/* Several buffered reads as one, which consumes nothing until it has them all. Copies `formats`.
 * Resolves to a list of their bytes, which ends early with a nil if the stream has ended or a
 * numeral is malformed. The limit applies to their sum. */
WK_API wk_future wk_stream_read_formats(wk_stream *stream, const int64_t *formats, size_t count);

/* Resolves to nil once the system has accepted all of `data`, so a slow peer slows the writer.
 * `data` must last until the future's last poll. If it is dropped early, a first part may have
 * gone.
 *
 * A file's write has a `cancel` slot. It then fails with WK_E_CANCELLED if it has not begun, and
 * else runs to its end. */
WK_API wk_future wk_stream_write(wk_stream *stream, const void *data, size_t length);

/* The same for text or bytes in a value. Takes `data`. */
WK_API wk_future wk_stream_write_value(wk_stream *stream, wk_value data);

/* Waits for room, writes a first part of `data` and resolves to its length, which is 0 only if
 * `length` is. If it is dropped early, nothing has gone. `data` must last until the future's last
 * poll. What TLS has encrypted and the socket has no room for goes out while the runtime is driven.
 * A file gets all of `data`, as from wk_stream_write. */
WK_API wk_future wk_stream_write_some(wk_stream *stream, const void *data, size_t length);

/* Writes all that `from` has, up to its end, to `to`, and resolves to the count of bytes. It shuts
 * neither down, and they may be one connection. It is one read of `from`, and a
 * wk_stream_write_some of `to` for each piece, so other writes may come between those.
 *
 * Bytes leave `from` only once `to` has taken them. So after a cancel, the next read or copy goes
 * on with the first byte that was not written. The same holds for a drop, unless `to` is a file,
 * whose write may then be under way. */
WK_API wk_future wk_stream_copy(wk_stream *from, wk_stream *to);

/* In its turn, resolves to nil once wk_stream_read (WK_READABLE) or wk_stream_write_some
 * (WK_WRITABLE) would not wait, be it because the stream has ended or failed. Bytes that were read
 * ahead count, and TLS records that hold no data do not. */
WK_API wk_future wk_stream_ready(wk_stream *stream, uint32_t direction);

/* Ends a future of a stream, a listener or a datagram socket without waiting, by what the kernel
 * says now. Takes `future`. Returns WK_OK with the result in `out`, or the error's status with the
 * error in `out`; the caller owns either. That is WK_E_TIMEOUT if the future would have had to
 * wait, and it is then dropped. The runtime need not be driven. */
WK_API wk_status wk_without_waiting(wk_future future, wk_value *out);

/* After the writes before it, tells the peer that no more will come, and resolves to nil. A
 * connection can still be read; any other stream is closed. If only a part of some write has gone,
 * it closes a TCP or TLS connection instead, and fails with WK_E_CONNABORTED. */
WK_API wk_future wk_stream_shutdown(wk_stream *stream);

/* For a hand-written future that has a direction of the stream to itself, and which nobody closes
 * under it: these take no turn, lock or memory, and a close does not wake them. Each returns WK_OK,
 * an error, or WK_E_AGAIN with the wake arranged, and honours the coop budget.
 *
 * A read stores a `count` of 0 at the end of the stream. A write may accept only a part, and a file
 * or TLS stream holds on to what it accepted until the next write or flush. */
WK_API wk_status wk_stream_poll_read(wk_stream *stream, wk_context *cx, void *buffer,
                                     size_t capacity, size_t *count);
WK_API wk_status wk_stream_poll_write(wk_stream *stream, wk_context *cx, const void *data,
                                      size_t length, size_t *count);
WK_API wk_status wk_stream_poll_flush(wk_stream *stream, wk_context *cx);

/* Resolves to nil once `fd`, which stays the caller's, is WK_READABLE or WK_WRITABLE. Any number of
 * these may wait on one fd, and fail with WK_E_BADF if it is closed meanwhile: at once if the
 * runtime owns it, and otherwise within a second of real time. A regular file is always ready. */
WK_API wk_future wk_fd_ready(wk_handle *handle, wk_fd fd, uint32_t direction);

WK_END_DECLS

#endif
