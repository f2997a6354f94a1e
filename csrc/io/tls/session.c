/* TLS on a connection: the transport, and the handshake that installs it.
 *
 * OpenSSL works between two memory buffers and never touches the socket, so it raises no SIGPIPE,
 * and no call to it has to be repeated with the same bytes after a cancel.
 *
 * Invariants:
 * - `lock` guards `ssl`, its two buffers, `outgoing`, `failure` and sending on the socket, since a
 *   read and a write may run at once. Nothing waits under it.
 * - Only the write direction waits to send. An alert that a read makes is sent at once if the
 *   socket has room, and else with the next write or the close.
 * - A write is encrypted only once `outgoing` is empty: that is its back-pressure. */
#include "io/tls/session.h"

#include "base/alloc.h"
#include "io/net/connection.h"
#include "io/stream/transport.h"
#include "io/tls/context.h"
#include "io/tls/openssl_exit.h"
#include "runtime/closing.h"

#include <stdio.h>

enum { RECEIVE_SIZE = 17 * 1024, LONGEST_WRITE = 64 * 1024, LONGEST_HOST = 255 };

typedef struct tls_session {
    wk__mutex lock;
    SSL *ssl;
    wk_tls_context *context;
    wk__buffer outgoing;
    bool has_read;     /* data or its end; belongs to the read direction */
    bool has_written;  /* belongs to the write direction */
    char failure[160]; /* once it is set, every call fails with it */
} tls_session;

/* `session` may be NULL. */
static void free_session(tls_session *session) {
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

/* Locks for a call to OpenSSL, which judges its outcome by the thread's queue of errors. False if
 * the session has failed. */
static bool begin_call(tls_session *session) {
    wk__mutex_lock(&session->lock);
    if (wk__openssl_enter()) {
        ERR_clear_error();
    } else if (!session->failure[0]) {
        (void)snprintf(session->failure, sizeof session->failure, "%s", WK__OPENSSL_GONE);
    }
    return !session->failure[0];
}

static void leave_call(tls_session *session) {
    wk__openssl_leave();
    wk__mutex_unlock(&session->lock);
}

/* Under the lock. */
static void record_failure(tls_session *session, const char *reason) {
    if (!session->failure[0]) {
        long verdict = SSL_get_verify_result(session->ssl);
        bool rejected = verdict != X509_V_OK && wk__tls_is_strict(session->context);
        (void)snprintf(session->failure, sizeof session->failure, "%s%s%s", reason,
                       rejected ? ": " : "",
                       rejected ? X509_verify_cert_error_string(verdict) : "");
    }
}

/* Unlocks, and judges what the call returned. WK_E_EMPTY: OpenSSL needs more from the peer.
 * WK_E_EOF: the peer has said that its data is complete. */
static wk_status end_call(tls_session *session, int result) {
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

/* Returns WK_E_TLS, and records `reason` unless the session has failed already. */
static wk_status fail(tls_session *session, const char *reason) {
    wk__mutex_lock(&session->lock);
    record_failure(session, reason);
    wk__mutex_unlock(&session->lock);
    return WK_E_TLS;
}

/* Hands OpenSSL bytes that came from the peer. */
static wk_status feed(tls_session *session, const char *bytes, size_t length) {
    size_t taken = 0;
    bool fed =
        begin_call(session) && BIO_write_ex(SSL_get_rbio(session->ssl), bytes, length, &taken);
    leave_call(session);
    return fed ? WK_OK : fail(session, wk_status_message(WK_E_NO_MEMORY));
}

/* Hands OpenSSL what the socket has. WK_E_EOF if the connection has ended. */
static wk_status receive(wk_stream *stream, wk_context *cx) {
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
    return count > 0 ? feed(stream->layer, bytes, count) : WK_E_EOF;
}

/* Under the lock. */
static wk_status collect_outgoing(tls_session *session) {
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
    tls_session *session = stream->layer;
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

/* Sends all that OpenSSL has to say. */
static wk_status flush_tls(wk_stream *stream, wk_context *cx) {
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
    tls_session *session = stream->layer;
    wk_status status;
    do {
        int result = begin_call(session) && SSL_read_ex(session->ssl, buffer, capacity, count);
        bool has_alert = !result && BIO_ctrl_pending(SSL_get_wbio(session->ssl)) > 0;
        status = end_call(session, result);
        /* A caller who never waits gives the flusher of a partial write no chance to run. */
        if (has_alert || stream->resource.is_eager[0]) {
            (void)send_outgoing(stream);
        }
        if (status != WK_E_EMPTY) {
            session->has_read = true;
            return status == WK_E_EOF ? WK_OK : status;
        }
    } while ((status = receive(stream, cx)) == WK_OK);

    if (status != WK_E_EOF) {
        return status;
    }
    if (session->context->flags & WK_TLS_ALLOW_TRUNCATION) {
        return WK_OK;
    }
    return fail(session, "the TLS stream was truncated: it ended without a close_notify");
}

static wk_status write_tls(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                           size_t *count) {
    tls_session *session = stream->layer;
    /* What is encrypted cannot be taken back, so a write that is cancelled while the socket is full
     * should not have got that far. */
    wk_status status = flush_tls(stream, cx);
    if (status != WK_OK ||
        (status = wk_io_poll(stream->resource.io, WK_WRITABLE, cx->waker)) != WK_OK) {
        return status;
    }
    bool usable = begin_call(session);
    if (usable && SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN) {
        leave_call(session);
        return WK_E_PIPE;
    }
    session->has_written = true;
    size_t part = length < LONGEST_WRITE ? length : LONGEST_WRITE;
    status = end_call(session, usable && SSL_write_ex(session->ssl, data, part, count));
    return status == WK_E_EMPTY || status == WK_E_EOF ? WK_E_PIPE : status;
}

/* Queues a close_notify, once. A second SSL_shutdown would read, and discard the peer's data. */
static wk_status queue_close_notify(tls_session *session) {
    bool is_queued = begin_call(session) && (SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN ||
                                             SSL_shutdown(session->ssl) >= 0);
    return end_call(session, is_queued);
}

static wk_status shut_down_tls(wk_stream *stream, wk_context *cx) {
    wk_status status = queue_close_notify(stream->layer);
    if (status != WK_OK || (status = flush_tls(stream, cx)) != WK_OK) {
        return status;
    }
    return wk__socket_transport.shutdown(stream, cx);
}

static const char *explain_tls(wk_stream *stream, wk_status status) {
    /* WK_E_TLS is returned only once `failure` is set, and that never changes again. */
    return status == WK_E_TLS ? ((tls_session *)stream->layer)->failure : NULL;
}

static void close_tls(wk_stream *stream) {
    tls_session *session = stream->layer;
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
    free_session(session);
}

/* The peer misses the close_notify. */
static bool shows_cut(wk_stream *stream) {
    (void)stream;
    return true;
}

static const wk__transport tls_transport = {
    .read = read_tls,
    .write = write_tls,
    .flush = flush_tls,
    .shutdown = shut_down_tls,
    .explain = explain_tls,
    .close = close_tls,
    .set_reset = wk__connection_set_reset,
    .shows_cut = shows_cut,
};

/* Neither SNI nor a certificate has the final dot of a name. */
static size_t length_without_dot(const char *name) {
    size_t length = strlen(name);
    return length - (name[length - 1] == '.');
}

static bool expect_host(SSL *ssl, const char *host) {
    X509_VERIFY_PARAM *check = SSL_get0_param(ssl);
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_ip_asc(check, host) == 1 ||
           X509_VERIFY_PARAM_set1_host(check, host, length_without_dot(host)) == 1;
}

/* SNI carries only names. */
static bool ask_for_server(SSL *ssl, const char *server_name) {
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(server_name);
    if (address) {
        ASN1_OCTET_STRING_free(address);
        return true;
    }
    char name[LONGEST_HOST + 1] = {0};
    memcpy(name, server_name, length_without_dot(server_name));
    return SSL_set_tlsext_host_name(ssl, name) == 1;
}

static tls_session *new_session(wk_tls_context *context, const char *host,
                                const char *server_name) {
    tls_session *session = wk__new(tls_session);
    if (!session) {
        return NULL;
    }
    wk__refs_retain(&context->refs);
    session->context = context;
    SSL *ssl = session->ssl = SSL_new(context->identities[0]);
    if (ssl) {
        SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        if (context->flags & WK_TLS_SERVER) {
            SSL_set_accept_state(ssl);
        } else {
            SSL_set_connect_state(ssl);
        }
    }
    if (!ssl || !SSL_get_rbio(ssl) || !SSL_get_wbio(ssl) || (host && !expect_host(ssl, host)) ||
        (server_name && !ask_for_server(ssl, server_name))) {
        free_session(session);
        session = NULL;
    }
    ERR_clear_error();
    return session;
}

typedef struct handshake {
    wk__operation operation;
    tls_session *session; /* until the stream has it */
    bool under_way;
} handshake;

static wk_status install(handshake *self, wk_stream *stream) {
    wk__mutex_lock(&stream->resource.lock);
    stream->layer = self->session;
    stream->transport = &tls_transport;
    wk__mutex_unlock(&stream->resource.lock);
    self->session = NULL;
    self->under_way = true;

    /* Left in the buffer, these bytes would pass for something that the secured peer sent. */
    size_t length = wk__buffer_length(&stream->input);
    wk_status status =
        length ? feed(stream->layer, wk__buffer_bytes(&stream->input), length) : WK_OK;
    wk__buffer_clear(&stream->input);
    return status;
}

static wk_status exchange(wk_stream *stream, wk_context *cx) {
    tls_session *session = stream->layer;
    for (;;) {
        int result = begin_call(session) ? SSL_do_handshake(session->ssl) : 0;
        wk_status status = end_call(session, result);
        if (status == WK_OK) {
            /* A peer that has written and left needs no tickets, and can still be read. */
            status = flush_tls(stream, cx);
            return status == WK_E_PIPE || status == WK_E_CONNRESET ? WK_OK : status;
        }
        if (status == WK_E_EMPTY && (status = flush_tls(stream, cx)) == WK_OK) {
            status = receive(stream, cx);
        }
        if (status == WK_E_EOF) {
            return fail(session, "the peer closed the connection during the TLS handshake");
        }
        if (status != WK_OK) {
            return status;
        }
    }
}

static wk_status attempt_handshake(void *state, wk_context *cx, wk_value *out) {
    handshake *self = state;
    wk_stream *stream = self->operation.resource;
    if (self->session && stream->transport != &wk__socket_transport) {
        *out = wk_error_new(WK_E_INVALID, "TLS needs a TCP or Unix connection that has none yet",
                            wk_nil());
        return WK_E_INVALID;
    }
    wk_status status = self->session ? install(self, stream) : WK_OK;
    if (status == WK_OK) {
        status = exchange(stream, cx);
    }
    if (status == WK_OK) {
        self->under_way = false;
    } else if (status != WK_E_AGAIN) {
        wk_stream_close(stream); /* which sends the alert that tells the peer why */
    }
    return wk__stream_explain(stream, status, out);
}

static void drop_handshake(void *state) {
    handshake *self = state;
    free_session(self->session);
    if (self->under_way) {
        wk_stream_close(self->operation.resource);
    }
}

static const wk__operation_type handshake_type = {
    WK__OPERATION_VTABLE("tls handshake"),
    sizeof(handshake),
    WK_READABLE | WK_WRITABLE,
    attempt_handshake,
    drop_handshake,
};

/* To OpenSSL, an empty name means no check, and a leading dot means any subdomain. */
static bool is_bad_name(const char *name) {
    return name && (name[0] == '\0' || name[0] == '.' || strlen(name) > LONGEST_HOST);
}

static const char *find_mistake(const wk_tls_context *context, const char *host,
                                const char *server_name) {
    if (!context) {
        return "TLS needs a context";
    }
    if (context->flags & WK_TLS_SERVER) {
        return host || server_name ? "a TLS server takes no host name" : NULL;
    }
    if (is_bad_name(host)) {
        return "the host to verify is not a valid name";
    }
    return is_bad_name(server_name) ? "the server name is not a valid name" : NULL;
}

wk_future wk_tls_handshake_named(wk_stream *stream, wk_tls_context *context, const char *host,
                                 const char *server_name) {
    const char *mistake = find_mistake(context, host, server_name);
    if (mistake) {
        return wk_failed(wk_error_new(WK_E_INVALID, mistake, wk_nil()));
    }
    bool is_usable = wk__openssl_enter();
    tls_session *session = is_usable ? new_session(context, host, server_name) : NULL;
    wk__openssl_leave();
    if (!is_usable) {
        return wk_failed(wk_error_new(WK_E_TLS, WK__OPENSSL_GONE, wk_nil()));
    }
    if (!session) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    return wk__operation_new(&handshake_type, stream, &(handshake){.session = session});
}

wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host) {
    if (context && !(context->flags & WK_TLS_SERVER) && wk__tls_is_strict(context) && !host) {
        return wk_failed(
            wk_error_new(WK_E_INVALID, "a TLS client needs the host name to verify", wk_nil()));
    }
    return wk_tls_handshake_named(stream, context, host, host);
}

wk_status wk__tls_inspect(wk_stream *stream, wk__tls_inspector inspect, void *data) {
    wk_status status = wk__resource_enter(stream);
    if (status != WK_OK) {
        return status;
    }
    wk__mutex_lock(&stream->resource.lock);
    tls_session *session = stream->transport == &tls_transport ? stream->layer : NULL;
    wk__mutex_unlock(&stream->resource.lock);
    if (session) {
        wk__mutex_lock(&session->lock);
        status = wk__openssl_enter() ? inspect(session->ssl, data) : WK_E_TLS;
        leave_call(session);
    }
    wk__resource_leave(stream);
    return status;
}
