/* The TLS transport. OpenSSL works between two memory buffers and never touches the socket, so it
 * raises no SIGPIPE, and no call to it has to be repeated with the same bytes after a cancel. */
#include <wakeful/tls.h>

#ifdef WK_WITH_TLS

#include "base/alloc.h"
#include "io/net/connection.h"
#include "io/tls/openssl_exit.h"
#include "io/tls_session.h"
#include "io/stream/transport.h"
#include "runtime/closing.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdio.h>

enum { RECEIVE_SIZE = 17 * 1024, LONGEST_WRITE = 64 * 1024 };

void wk__tls_session_free(wk__tls_session *session) {
    if (session) {
        if (wk__openssl_enter()) {
            SSL_free(session->ssl);
        }
        wk__openssl_leave();
        wk_tls_context_release(session->context);
        wk__buffer_clear(&session->outgoing);
        wk__delete(session);
    }
}

bool wk__tls_begin_call(wk__tls_session *session) {
    wk__mutex_lock(&session->lock);
    if (wk__openssl_enter()) {
        ERR_clear_error();
    } else if (!session->failure[0]) {
        (void)snprintf(session->failure, sizeof session->failure, "%s", WK__OPENSSL_GONE);
    }
    return !session->failure[0];
}

static void leave_call(wk__tls_session *session) {
    wk__openssl_leave();
    wk__mutex_unlock(&session->lock);
}

/* Under the lock. */
static void record_failure(wk__tls_session *session, const char *reason) {
    if (!session->failure[0]) {
        long verdict = SSL_get_verify_result(session->ssl);
        bool rejected =
            verdict != X509_V_OK && SSL_get_verify_mode(session->ssl) != SSL_VERIFY_NONE;
        (void)snprintf(session->failure, sizeof session->failure, "%s%s%s", reason,
                       rejected ? ": " : "",
                       rejected ? X509_verify_cert_error_string(verdict) : "");
    }
}

wk_status wk__tls_end_call(wk__tls_session *session, int result) {
    int error = session->failure[0] ? SSL_ERROR_SSL : SSL_get_error(session->ssl, result);
    wk_status status = WK_E_TLS;
    if (error == SSL_ERROR_NONE) {
        status = WK_OK;
    } else if (error == SSL_ERROR_WANT_READ) {
        status = WK_E_EMPTY;
    } else if (error == SSL_ERROR_ZERO_RETURN) {
        status = WK_E_EOF;
    } else if (!session->failure[0]) {
        record_failure(session, wk__tls_reason());
    }
    leave_call(session);
    return status;
}

wk_status wk__tls_fail(wk__tls_session *session, const char *reason) {
    wk__mutex_lock(&session->lock);
    record_failure(session, reason);
    wk__mutex_unlock(&session->lock);
    return WK_E_TLS;
}

wk_status wk__tls_feed(wk__tls_session *session, const char *bytes, size_t length) {
    size_t taken = 0;
    bool fed = wk__tls_begin_call(session) &&
               BIO_write_ex(SSL_get_rbio(session->ssl), bytes, length, &taken);
    leave_call(session);
    return fed ? WK_OK : wk__tls_fail(session, wk_status_message(WK_E_NO_MEMORY));
}

wk_status wk__tls_receive(wk_stream *stream, wk_context *cx) {
    if (!wk_coop_proceed(cx)) {
        return WK_E_AGAIN;
    }
    char bytes[RECEIVE_SIZE];
    size_t count = 0;
    wk_status status = wk__socket_transport.read(stream, cx, bytes, sizeof bytes, &count);
    if (status != WK_OK) {
        return status;
    }
    wk_coop_spend(cx); /* a peer can send records without end that hold no data */
    return count > 0 ? wk__tls_feed(stream->layer, bytes, count) : WK_E_EOF;
}

/* Under the lock. */
static wk_status collect_outgoing(wk__tls_session *session) {
    wk__buffer *outgoing = &session->outgoing;
    BIO *encrypted = SSL_get_wbio(session->ssl);
    size_t length = BIO_ctrl_pending(encrypted);
    wk_status status = wk__buffer_reserve(outgoing, length);
    if (length > 0 && status == WK_OK) {
        BIO_read_ex(encrypted, outgoing->memory + outgoing->end, length, &length);
        outgoing->end += length;
    }
    return status;
}

/* Sends what the socket takes now. WK_E_AGAIN, with no wake arranged, if that is not all. */
static wk_status send_outgoing(wk_stream *stream) {
    wk__tls_session *session = stream->layer;
    wk__buffer *outgoing = &session->outgoing;
    if (wk__closings_are_forked(stream->resource.handle)) {
        return WK_E_FORKED;
    }
    wk__mutex_lock(&session->lock);
    wk_status status = collect_outgoing(session);
    size_t length = wk__buffer_length(outgoing);
    if (status == WK_OK && length > 0) {
        ssize_t count = wk__transport_send(stream, wk__send_quietly, stream->resource.fd,
                                           wk__buffer_bytes(outgoing), length);
        if (count >= 0) {
            wk__buffer_consume(outgoing, (size_t)count);
            status = (size_t)count < length ? WK_E_AGAIN : WK_OK;
        } else {
            status = errno == EINTR ? WK_E_AGAIN : wk__errno_status();
        }
    }
    wk__mutex_unlock(&session->lock);
    return status;
}

wk_status wk__tls_flush(wk_stream *stream, wk_context *cx) {
    wk_status status;
    while ((status = send_outgoing(stream)) == WK_E_AGAIN) {
        wk_io_clear(stream->resource.io, WK_WRITABLE);
        if ((status = wk_io_poll(stream->resource.io, WK_WRITABLE, cx->waker)) != WK_OK) {
            break;
        }
    }
    return status;
}

static wk_status read_tls(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                          size_t *count) {
    wk__tls_session *session = stream->layer;
    wk_status status;
    do {
        int result =
            wk__tls_begin_call(session) && SSL_read_ex(session->ssl, buffer, capacity, count);
        bool has_alert = !result && BIO_ctrl_pending(SSL_get_wbio(session->ssl)) > 0;
        status = wk__tls_end_call(session, result);
        if (has_alert) {
            (void)send_outgoing(stream);
        }
        if (status != WK_E_EMPTY) {
            session->has_read = true;
            return status == WK_E_EOF ? WK_OK : status;
        }
    } while ((status = wk__tls_receive(stream, cx)) == WK_OK);

    if (status != WK_E_EOF) {
        return status;
    }
    if (session->context->flags & WK_TLS_ALLOW_TRUNCATION) {
        return WK_OK;
    }
    return wk__tls_fail(session, "the TLS stream was truncated: it ended without a close_notify");
}

static wk_status write_tls(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                           size_t *count) {
    wk__tls_session *session = stream->layer;
    /* What is encrypted cannot be taken back, so a write that is cancelled while the socket is full
     * should not have got that far. */
    wk_status status = wk__tls_flush(stream, cx);
    if (status != WK_OK ||
        (status = wk_io_poll(stream->resource.io, WK_WRITABLE, cx->waker)) != WK_OK) {
        return status;
    }
    bool usable = wk__tls_begin_call(session);
    if (usable && SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN) {
        leave_call(session);
        return WK_E_PIPE;
    }
    session->has_written = true;
    size_t part = length < LONGEST_WRITE ? length : LONGEST_WRITE;
    status = wk__tls_end_call(session, usable && SSL_write_ex(session->ssl, data, part, count));
    return status == WK_E_EMPTY || status == WK_E_EOF ? WK_E_PIPE : status;
}

/* Queues a close_notify, once. A second SSL_shutdown would read, and discard the peer's data. */
static wk_status queue_close_notify(wk__tls_session *session) {
    bool is_queued =
        wk__tls_begin_call(session) &&
        (SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN || SSL_shutdown(session->ssl) >= 0);
    return wk__tls_end_call(session, is_queued);
}

static wk_status shut_down_tls(wk_stream *stream, wk_context *cx) {
    wk_status status = queue_close_notify(stream->layer);
    if (status != WK_OK || (status = wk__tls_flush(stream, cx)) != WK_OK) {
        return status;
    }
    return wk__socket_transport.shutdown(stream, cx);
}

static const char *explain_tls(wk_stream *stream, wk_status status) {
    /* WK_E_TLS is given only once `failure` is set, and that never changes again. */
    return status == WK_E_TLS ? ((wk__tls_session *)stream->layer)->failure : NULL;
}

static void close_tls(wk_stream *stream) {
    wk__tls_session *session = stream->layer;
    wk__buffer unsent = {0};
    if (!wk__closings_are_forked(stream->resource.handle)) {
        if (SSL_is_init_finished(session->ssl) && !wk__stream_is_cut(stream)) {
            (void)queue_close_notify(session);
        }
        (void)collect_outgoing(session);
        unsent = session->outgoing;
        session->outgoing = (wk__buffer){0};
    }
    /* A TLS 1.3 server sends session tickets after the client's handshake has ended. If they meet a
     * reset, the server may give up before it has read. */
    bool expects_tickets =
        session->has_written && !session->has_read && !SSL_is_server(session->ssl);
    wk__linger(stream, unsent, expects_tickets);
    wk__tls_session_free(session);
}

const wk__transport wk__tls_transport = {
    .read = read_tls,
    .write = write_tls,
    .flush = wk__tls_flush,
    .shutdown = shut_down_tls,
    .explain = explain_tls,
    .close = close_tls,
};

#endif
