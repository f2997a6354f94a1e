/* Putting TLS on a connection, and telling what the two ends agreed on. */
#include <wakeful/tls.h>

#ifdef WK_WITH_TLS

#include "base/alloc.h"
#include "io/tls/openssl_exit.h"
#include "io/tls_session.h"
#include "io/items.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

enum { LONGEST_HOST = 255 };

/* SNI carries only names, and neither it nor a certificate has their final dot. */
static bool expect_host(SSL *ssl, const char *host) {
    X509_VERIFY_PARAM *check = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(check, host) == 1) {
        return true;
    }
    char name[LONGEST_HOST + 1];
    size_t length = strlen(host);
    length -= host[length - 1] == '.';
    memcpy(name, host, length);
    name[length] = '\0';
    X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(check, name, length) == 1 &&
           SSL_set_tlsext_host_name(ssl, name) == 1;
}

static wk__tls_session *new_session(wk_tls_context *context, const char *host) {
    wk__tls_session *session = wk__new(wk__tls_session);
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
    if (!ssl || !SSL_get_rbio(ssl) || !SSL_get_wbio(ssl) || (host && !expect_host(ssl, host))) {
        wk__tls_session_free(session);
        session = NULL;
    }
    ERR_clear_error();
    return session;
}

typedef struct handshake {
    wk__operation operation;
    wk__tls_session *session; /* until the stream has it */
    bool under_way;
} handshake;

static wk_status install(handshake *self, wk_stream *stream) {
    wk__mutex_lock(&stream->resource.lock);
    stream->layer = self->session;
    stream->transport = &wk__tls_transport;
    wk__mutex_unlock(&stream->resource.lock);
    self->session = NULL;
    self->under_way = true;

    /* Left in the buffer, these bytes would pass for something that the secured peer sent. */
    size_t length = wk__buffer_length(&stream->input);
    wk_status status =
        length ? wk__tls_feed(stream->layer, wk__buffer_bytes(&stream->input), length) : WK_OK;
    wk__buffer_clear(&stream->input);
    return status;
}

static wk_status exchange(wk_stream *stream, wk_context *cx) {
    wk__tls_session *session = stream->layer;
    for (;;) {
        int result = wk__tls_begin_call(session) ? SSL_do_handshake(session->ssl) : 0;
        wk_status status = wk__tls_end_call(session, result);
        if (status == WK_OK) {
            /* A peer that has written and left needs no tickets, and can still be read. */
            status = wk__tls_flush(stream, cx);
            return status == WK_E_PIPE || status == WK_E_CONNRESET ? WK_OK : status;
        }
        if (status == WK_E_EMPTY && (status = wk__tls_flush(stream, cx)) == WK_OK) {
            status = wk__tls_receive(stream, cx);
        }
        if (status == WK_E_EOF) {
            return wk__tls_fail(session, "the peer closed the connection during the TLS handshake");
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
    wk__tls_session_free(self->session);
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

static const char *find_mistake(const wk_tls_context *context, const char *host) {
    if (!context) {
        return "TLS needs a context";
    }
    if (context->flags & WK_TLS_SERVER) {
        return host ? "a TLS server takes no host name" : NULL;
    }
    if (!host) {
        bool verifies = !(context->flags & WK_TLS_NO_VERIFY);
        return verifies ? "a TLS client needs the host name to verify" : NULL;
    }
    /* To OpenSSL, an empty name means no check, and a leading dot means any subdomain. */
    bool is_name = host[0] != '\0' && host[0] != '.' && strlen(host) <= LONGEST_HOST;
    return is_name ? NULL : "the host to verify is not a valid name";
}

wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host) {
    const char *mistake = find_mistake(context, host);
    if (mistake) {
        return wk_failed(wk_error_new(WK_E_INVALID, mistake, wk_nil()));
    }
    bool is_usable = wk__openssl_enter();
    wk__tls_session *session = is_usable ? new_session(context, host) : NULL;
    wk__openssl_leave();
    if (!is_usable) {
        return wk_failed(wk_error_new(WK_E_TLS, WK__OPENSSL_GONE, wk_nil()));
    }
    if (!session) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    wk_future future;
    handshake *self = wk__operation_new(&handshake_type, stream, &future);
    if (self) {
        self->session = session;
    } else {
        wk__tls_session_free(session);
    }
    return future;
}

static void put_bytes(wk__items *facts, const char *key, const void *bytes, size_t length) {
    if (length > 0) {
        wk__items_add_text(facts, key);
        wk__items_add_bytes(facts, bytes, length);
    }
}

static void put_string(wk__items *facts, const char *key, const char *string) {
    put_bytes(facts, key, string, string ? strlen(string) : 0);
}

static wk_status describe(wk__tls_session *session, wk_value *out) {
    wk__items facts = {0};
    wk__mutex_lock(&session->lock);
    const SSL *ssl = session->ssl;
    put_string(&facts, "version", SSL_get_version(ssl));
    put_string(&facts, "cipher", SSL_get_cipher_name(ssl));
    put_string(&facts, "server_name", SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));

    const unsigned char *protocol = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &length);
    put_bytes(&facts, "protocol", protocol, length);

    X509 *peer = SSL_get_peer_certificate(ssl);
    if (peer) {
        char subject[WK__TLS_MESSAGE_SIZE];
        put_string(&facts, "peer",
                   X509_NAME_oneline(X509_get_subject_name(peer), subject, sizeof subject));
        X509_free(peer);
    }
    wk__mutex_unlock(&session->lock);
    return wk__items_map(&facts, out);
}

wk_status wk_tls_info(wk_stream *stream, wk_value *out) {
    *out = wk_nil();
    wk_status status = wk__resource_enter(stream);
    if (status != WK_OK) {
        return status;
    }
    wk__mutex_lock(&stream->resource.lock);
    wk__tls_session *session = stream->transport == &wk__tls_transport ? stream->layer : NULL;
    wk__mutex_unlock(&stream->resource.lock);
    if (session) {
        status = wk__openssl_enter() ? describe(session, out) : WK_E_TLS;
        wk__openssl_leave();
    }
    wk__resource_leave(stream);
    return status;
}

#endif
