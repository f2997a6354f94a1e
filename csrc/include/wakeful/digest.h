/* Hashes and HMAC, on OpenSSL. Every function here runs on any thread. */
#ifndef WAKEFUL_DIGEST_H
#define WAKEFUL_DIGEST_H

#include <wakeful/base.h>

WK_BEGIN_DECLS

/* A hash: the first `length` of `bytes`. */
typedef struct wk_digest {
    uint32_t length;
    uint8_t bytes[64];
} wk_digest;

/* Store the hash of `data`, and its HMAC under `key`. `algorithm` is one of OpenSSL's names, such
 * as "sha256". These fail with WK_E_UNSUPPORTED if it has no such hash or is not installed, and
 * in a build without it. */
WK_API wk_status wk_hash(const char *algorithm, const void *data, size_t length, wk_digest *out);
WK_API wk_status wk_hmac(const char *algorithm, const void *key, size_t key_length,
                         const void *data, size_t length, wk_digest *out);

WK_END_DECLS

#endif
