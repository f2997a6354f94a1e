/* TLS 1.2 and 1.3 over a connection, on OpenSSL.
 *
 * The first call that needs OpenSSL loads it. If it is not installed, or the build is without it,
 * these fail with WK_E_UNSUPPORTED. Every function runs on any thread.
 *
 * Threads may still use TLS while the process exits, so OpenSSL's cleanup at exit is turned off. If
 * the host has used OpenSSL first, it stays on, and TLS fails with WK_E_TLS once it has begun. */
#ifndef WAKEFUL_TLS_H
#define WAKEFUL_TLS_H

#include <wakeful/stream.h>

WK_BEGIN_DECLS

/* Certificates and settings for any number of connections. Counted, and never changed. */
typedef struct wk_tls_context wk_tls_context;

/* Flags of wk_tls_config. */
enum {
    WK_TLS_SERVER = 1,
    /* A client accepts any certificate for any name, so anyone in between can read and forge. */
    WK_TLS_NO_VERIFY = 2,
    /* A connection that ends without TLS's close_notify counts as ended, not as cut short. Safe
     * only where the protocol marks the ends of its messages itself. */
    WK_TLS_ALLOW_TRUNCATION = 4
};

/* What is asked of the peer's certificate. */
enum {
    /* REQUIRED; but NONE for a client with WK_TLS_NO_VERIFY, and a server with no authorities. */
    WK_TLS_VERIFY_DEFAULT,
    WK_TLS_VERIFY_REQUIRED,
    WK_TLS_VERIFY_OPTIONAL, /* for a server: a client may have none, but not a bad one */
    WK_TLS_VERIFY_REPORT,   /* any or none is accepted, and wk_tls_info has the verdict */
    WK_TLS_VERIFY_NONE
};

/* The versions of the protocol. */
enum { WK_TLS_1_2 = 0x0303, WK_TLS_1_3 = 0x0304 };

/* Each is the path of a PEM file, or the PEM text itself: several lines, among them "-----BEGIN".
 * A NULL key is with the certificate. */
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

    /* The authorities to trust, in place of the system's: a path or PEM text, as in an identity. A
     * server that checks its clients needs this or `ca_directory`. */
    const char *ca_file;

    /* For ALPN, best first. Ends with NULL. */
    const char *const *protocols;

    const char *ca_directory; /* more authorities, named as by `openssl rehash` */
    const char *password;     /* of the keys that are encrypted */

    /* In OpenSSL's notation: the ciphers of TLS 1.2, those of 1.3, and the key exchange groups. */
    const char *ciphers;
    const char *ciphersuites;
    const char *groups;

    uint32_t verify;      /* a WK_TLS_VERIFY_ */
    uint32_t min_version; /* WK_TLS_1_2 or WK_TLS_1_3 */
    uint32_t max_version;
    uint32_t longest_chain; /* the peer's certificate and its intermediates: OpenSSL's limit */
} wk_tls_config;

/* False in a build without OpenSSL. It loads nothing, so it does not tell whether OpenSSL is
 * installed: the error of wk_tls_context_new does. */
WK_API bool wk_tls_is_supported(void);

/* Reads the files, and blocks meanwhile. `config` may be NULL. The caller owns `*error` on
 * failure, which says what was wrong, unless `error` is NULL too. */
WK_API wk_status wk_tls_context_new(const wk_tls_config *config, wk_tls_context **out,
                                    wk_value *error);

/* Releases the caller's reference. Connections that use the context keep working. */
WK_API void wk_tls_context_release(wk_tls_context *context);

/* Secures a TCP or Unix connection in place, after the reads and writes before it, and resolves to
 * nil. Bytes that were read ahead count as part of the handshake. A client names the `host` that
 * the certificate must be valid for, a name or a numeric address; a server passes NULL. If the
 * handshake fails, or is dropped halfway, the stream is closed. Send.
 *
 * Afterwards wk_stream_shutdown and a close tell the peer that the data is complete, and a read
 * fails with WK_E_TLS if the connection ends without the peer having said so. */
WK_API wk_future wk_tls_handshake(wk_stream *stream, wk_tls_context *context, const char *host);

/* The same for a client whose two names differ. `server_name` is sent (SNI), unless it is NULL or a
 * numeric address. With a NULL `host`, the chain is verified but may be for any name. */
WK_API wk_future wk_tls_handshake_named(wk_stream *stream, wk_tls_context *context,
                                        const char *host, const char *server_name);

/* Stores a map, which the caller owns; or nil for a stream without TLS. It has "version", "cipher",
 * "cipher_description", "bits", and the boolean "verified" or else also "verify_error". Where there
 * is one it has "protocol" (ALPN), "server_name" (SNI), "peer" (the subject of its certificate),
 * and the handshake's last messages "finished" and "peer_finished". */
WK_API wk_status wk_tls_info(wk_stream *stream, wk_value *out);

/* Stores a map that describes a certificate in PEM or DER, which the caller owns. Anything else
 * fails with WK_E_TLS.
 *
 * - "der", "pem" and "public_key" (PEM) are encodings.
 * - "subject" and "issuer" are lines such as "/O=Example/CN=example.org". "subject_parts" and
 *   "issuer_parts" are lists of maps with "oid", "name" and "value".
 * - "dns_names" and "ip_addresses" are lists of its alternative names.
 * - "not_before" and "not_after" are in seconds since 1970, and "serial" is hexadecimal.
 * - "signature" is a name such as "RSA-SHA256", "key_type" one such as "EC"; and "key_bits". */
WK_API wk_status wk_tls_describe_certificate(const void *encoded, size_t length, wk_value *out);

/* Stores a list of such maps, which the caller owns, for the first `most` certificates that the
 * peer has sent, its own first. It is empty for a stream without TLS. */
WK_API wk_status wk_tls_peer_certificates(wk_stream *stream, size_t most, wk_value *out);

WK_END_DECLS

#endif
