/* A build without OpenSSL exports the same symbols, since any copy may end up serving all. */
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
