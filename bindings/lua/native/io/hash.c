/* wk.hash. */
#include "io/resource.h"

static int return_digest(lua_State *L, wk_status status, const wk_digest *digest) {
    if (status == WK_OK) {
        lua_pushlstring(L, (const char *)digest->bytes, digest->length);
        return 1;
    }
    if (status != WK_E_UNSUPPORTED) {
        return wkl_fail_status(L, status);
    }
    if (!wk_tls_is_supported()) {
        return wkl_fail_with(L, status, "Wakeful was built without OpenSSL, which has the hashes");
    }
    if (wk_hash("sha256", "", 0, &(wk_digest){0}) != WK_OK) {
        return wkl_fail_with(L, status,
                             "hashes need OpenSSL, which could not be loaded; install it");
    }
    return wkl_fail_with(L, status,
                         lua_pushfstring(L, "OpenSSL has no hash called '%s'", lua_tostring(L, 1)));
}

static int hash_digest(lua_State *L) {
    const char *algorithm = wkl_check_text(L, 1);
    size_t length = 0;
    const char *data = wkl_check_bytes(L, 2, &length);
    wk_digest digest;
    return return_digest(L, wk_hash(algorithm, data, length, &digest), &digest);
}

static int hash_hmac(lua_State *L) {
    const char *algorithm = wkl_check_text(L, 1);
    size_t key_length = 0;
    size_t length = 0;
    const char *key = wkl_check_bytes(L, 2, &key_length);
    const char *data = wkl_check_bytes(L, 3, &length);
    wk_digest digest;
    return return_digest(L, wk_hmac(algorithm, key, key_length, data, length, &digest), &digest);
}

void wkl_open_hash(lua_State *L) {
    static const wkl_function functions[] = {
        {"digest", hash_digest, false},
        {"hmac", hash_hmac, false},
        {0},
    };
    wkl_add_module(L, "hash", "", functions);
}
