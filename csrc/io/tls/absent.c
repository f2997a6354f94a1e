/* A build without OpenSSL exports the same symbols, since any copy may end up serving all. */
#include <wakeful/digest.h>
#include <wakeful/tls.h>

static wk_value absence(void) {
    return wk_error_new(WK_E_UNSUPPORTED,
                        "Wakeful was built without TLS; install OpenSSL's headers and rebuild it",
                        wk_nil());
}

bool wk_tls_is_supported(void) {
    return false;
}

wk_status wk_tls_context_new(const wk_tls_config *config, wk_tls_context **out, wk_value *error) {
    (void)config;
    *out = NULL;
    if (error) {
        *error = absence();
    }
    return WK_E_UNSUPPORTED;
}

void wk_tls_context_release(wk_tls_context *context) {
    (void)context;
}

wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host) {
    (void)stream;
    (void)context;
    (void)host;
    return wk_failed(absence());
}

wk_status wk_tls_info(wk_stream *stream, wk_value *out) {
    (void)stream;
    *out = wk_nil();
    return WK_E_UNSUPPORTED;
}

wk_future wk_tls_handshake_named(wk_stream *stream, wk_tls_context *context, const char *host,
                                 const char *server_name) {
    (void)server_name;
    return wk_tls_handshake(stream, context, host);
}

wk_status wk_tls_describe_certificate(const void *encoded, size_t length, wk_value *out) {
    (void)encoded;
    (void)length;
    return wk_tls_info(NULL, out);
}

wk_status wk_tls_peer_certificates(wk_stream *stream, size_t most, wk_value *out) {
    (void)most;
    return wk_tls_info(stream, out);
}

wk_status wk_hash(const char *algorithm, const void *data, size_t length, wk_digest *out) {
    (void)algorithm;
    (void)data;
    (void)length;
    (void)out;
    return WK_E_UNSUPPORTED;
}

wk_status wk_hmac(const char *algorithm, const void *key, size_t key_length, const void *data,
                  size_t length, wk_digest *out) {
    (void)key;
    (void)key_length;
    return wk_hash(algorithm, data, length, out);
}
