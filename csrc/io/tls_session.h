/* The layer of a stream that has TLS, which the handshake and the transport share.
 *
 * Invariants:
 * - `lock` guards `ssl`, its two buffers, `outgoing`, `failure` and sending on the socket, since a
 *   read and a write may run at once. Nothing waits under it.
 * - Only the write direction waits to send. An alert that a read makes is sent at once if the
 * socket has room, and else with the next write or the close.
 * - A write is encrypted only once `outgoing` is empty: that is its back-pressure. */
#ifndef WK_IO_TLS_SESSION_H
#define WK_IO_TLS_SESSION_H

#include "io/stream/stream.h"
#include "io/tls/context.h"

typedef struct wk__tls_session {
    wk__mutex lock;
    SSL *ssl;
    wk_tls_context *context;
    wk__buffer outgoing;
    bool has_read;     /* data or its end; belongs to the read direction */
    bool has_written;  /* belongs to the write direction */
    char failure[160]; /* once it is set, every call fails with it */
} wk__tls_session;

extern const wk__transport wk__tls_transport;

/* `session` may be NULL. */
void wk__tls_session_free(wk__tls_session *session);

/* Locks for a call to OpenSSL, which judges its outcome by the thread's queue of errors. False if
 * the session has failed. */
bool wk__tls_begin_call(wk__tls_session *session);

/* Unlocks, and judges what the call gave. WK_E_EMPTY: OpenSSL needs more from the peer. WK_E_EOF:
 * the peer has said that its data is complete. */
wk_status wk__tls_end_call(wk__tls_session *session, int result);

/* Gives WK_E_TLS, and records `reason` unless the session has failed already. */
wk_status wk__tls_fail(wk__tls_session *session, const char *reason);

/* Hands OpenSSL bytes that came from the peer. */
wk_status wk__tls_feed(wk__tls_session *session, const char *bytes, size_t length);

/* Hands OpenSSL what the socket has. WK_E_EOF if the connection has ended. */
wk_status wk__tls_receive(wk_stream *stream, wk_context *cx);

/* Sends all that OpenSSL has to say. */
wk_status wk__tls_flush(wk_stream *stream, wk_context *cx);

#endif
