#ifndef WK_IO_TLS_CONTEXT_H
#define WK_IO_TLS_CONTEXT_H

#include "io/tls/openssl.h"
#include "sys/atomic.h"

#include <wakeful/tls.h>

enum { WK__TLS_MESSAGE_SIZE = 512, WK__TLS_PROTOCOLS_SIZE = 1024 };

/* A session holds a reference, because OpenSSL calls back into this during a handshake. */
struct wk_tls_context {
    wk__refs refs;
    uint32_t flags;
    uint32_t verify; /* never WK_TLS_VERIFY_DEFAULT */
    unsigned protocols_length;
    unsigned char protocols[WK__TLS_PROTOCOLS_SIZE]; /* each after a byte that holds its length */
    size_t count;
    SSL_CTX *identities[]; /* one even for a client that has no certificate */
};

/* Whether a bad certificate ends the handshake. */
static inline bool wk__tls_is_strict(const wk_tls_context *context) {
    return context->verify == WK_TLS_VERIFY_REQUIRED || context->verify == WK_TLS_VERIFY_OPTIONAL;
}

/* The cause of OpenSSL's failure on this thread, static. Empties the queue of errors, which the
 * host's own use of OpenSSL shares. Needs wk__openssl_enter. */
const char *wk__tls_reason(void);

#endif
