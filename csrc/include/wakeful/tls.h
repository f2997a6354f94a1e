/* TLS 1.2 and 1.3 over a connection, on OpenSSL.
 *
 * In a build without it, these fail with WK_E_UNSUPPORTED. Every function runs on any thread.
 *
 * Threads may still use TLS while the process exits, so OpenSSL's cleanup at exit is turned off. If
 * the host has used OpenSSL first, it stays on, and TLS fails with WK_E_TLS once it has begun. */
#ifndef WAKEFUL_TLS_H
#define WAKEFUL_TLS_H

#include <wakeful/stream.h>

WK_BEGIN_DECLS

/* Certificates and settings for any number of connections. Counted, and never changed. */
typedef struct wk_tls_context wk_tls_context;

enum {
    WK_TLS_SERVER = 1,
    /* A client accepts any certificate for any name, so anyone in between can read and forge. */
    WK_TLS_NO_VERIFY = 2,
    /* A connection that ends without TLS's close_notify counts as ended, not as cut short. Safe
     * only where the protocol marks the ends of its messages itself. */
    WK_TLS_ALLOW_TRUNCATION = 4
};

/* Paths of PEM files. The key is not encrypted; NULL means that it is in the certificate's file. */
typedef struct wk_tls_identity {
    const char *certificate_file; /* followed by its chain */
    const char *key_file;
} wk_tls_identity;

/* Zero is the default of every field: a client that trusts the system's authorities. */
typedef struct wk_tls_config {
    uint32_t size;
    uint32_t flags;

    /* A server needs one or more. It presents the first that is valid for the name which the client
     * asks for (SNI), or else the first. A client may have one. */
    const wk_tls_identity *identities;
    size_t identity_count;

    /* The authorities to trust. A server that has this requires a certificate of each client. */
    const char *ca_file;

    /* For ALPN, best first. Ends with NULL. */
    const char *const *protocols;
} wk_tls_config;

WK_API bool wk_tls_is_supported(void);

/* Reads the files, and blocks meanwhile. `config` may be NULL. The caller owns `*error` on
 * failure, which says what was wrong, unless `error` is NULL too. */
WK_API wk_status wk_tls_context_new(const wk_tls_config *config, wk_tls_context **out,
                                    wk_value *error);
WK_API void wk_tls_context_release(wk_tls_context *context);

/* Secures a TCP or Unix connection in place, after the reads and writes before it, and resolves to
 * nil. Bytes that were read ahead count as part of the handshake. A client names the `host` that
 * the certificate must be valid for, a name or a numeric address; a server passes NULL. If the
 * handshake fails, or is dropped halfway, the stream is closed. Send.
 *
 * Afterwards wk_stream_shutdown and a close tell the peer that the data is complete, and a read
 * fails with WK_E_TLS if the connection ends without the peer having said so. */
WK_API wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host);

/* Stores a map with "version" and "cipher", and with "protocol" (ALPN), "server_name" (SNI) and
 * "peer" (the subject of its certificate) where there is one; or nil for a stream without TLS. */
WK_API wk_status wk_tls_info(wk_stream *stream, wk_value *out);

WK_END_DECLS

#endif
