/* Hashes and HMAC. */
#include "io/tls/openssl.h"
#include "io/tls/openssl_exit.h"

#include <limits.h>
#include <wakeful/digest.h>

_Static_assert(sizeof(((wk_digest *)0)->bytes) >= EVP_MAX_MD_SIZE, "every hash fits");

/* An HMAC if there is a `key`. */
static wk_status compute(const char *algorithm, const void *key, size_t key_length,
                         const void *data, size_t length, wk_digest *out) {
    if (!algorithm || !out || (!data && length > 0) || key_length > INT_MAX) {
        return WK_E_INVALID;
    }
    unsigned size = 0;
    bool is_done = false;
    if (wk__openssl_enter()) {
        const EVP_MD *hash = EVP_get_digestbyname(algorithm);
        if (hash && key) {
            is_done = HMAC(hash, key, (int)key_length, data, length, out->bytes, &size) != NULL;
        } else if (hash) {
            is_done = EVP_Digest(data, length, out->bytes, &size, hash, NULL) == 1;
        }
        if (!is_done) {
            ERR_clear_error();
        }
    }
    wk__openssl_leave();
    out->length = size;
    return is_done ? WK_OK : WK_E_UNSUPPORTED;
}

wk_status wk_hash(const char *algorithm, const void *data, size_t length, wk_digest *out) {
    return compute(algorithm, NULL, 0, data, length, out);
}

wk_status wk_hmac(const char *algorithm, const void *key, size_t key_length, const void *data,
                  size_t length, wk_digest *out) {
    if (!key && key_length > 0) {
        return WK_E_INVALID;
    }
    return compute(algorithm, key ? key : "", key_length, data, length, out);
}
