/* wk.tls, and the methods that secure a stream. */
#include "io/call.h"

#include <string.h>

#define COMMON_OPTIONS                                                                             \
    "certificate key password ca ca_directory verify depth alpn allow_truncation min_version "     \
    "max_version ciphers ciphersuites groups"

enum { MOST_CERTIFICATES = 65536 };

static void release_context(void *object) {
    wk_tls_context_release(*(wk_tls_context **)object);
}

static const wkl_class context_class = {
    .name = "wakeful.tls_context",
    .size = sizeof(wk_tls_context *),
    .release = release_context,
};

/* As wkl_option_text. DER starts with the tag of a sequence, and all but surely has a zero byte. */
static const char *option_pem(lua_State *L, int index, const char *name) {
    size_t length = 0;
    const char *text =
        wkl_option_push(L, index, name, LUA_TSTRING) ? lua_tolstring(L, -1, &length) : NULL;
    if (text && text[0] == 0x30 && strlen(text) != length) {
        wkl_error(L, "option '%s' is DER, not PEM; convert it with `openssl %s -inform DER`", name,
                  strcmp(name, "key") == 0 ? "pkey" : "x509");
    }
    lua_pop(L, 1);
    return wkl_option_text(L, index, name);
}

static uint32_t option_verify(lua_State *L) {
    static const char *const modes[] = {"optional", "report", NULL};
    if (lua_isnil(L, 1)) {
        return WK_TLS_VERIFY_DEFAULT;
    }
    lua_getfield(L, 1, "verify");
    if (lua_type(L, -1) == LUA_TSTRING) {
        return WK_TLS_VERIFY_OPTIONAL + wkl_choose(L, "verify", lua_tostring(L, -1), modes);
    }
    if (!wkl_option_push(L, 1, "verify", LUA_TBOOLEAN)) {
        return WK_TLS_VERIFY_DEFAULT;
    }
    return lua_toboolean(L, -1) ? WK_TLS_VERIFY_REQUIRED : WK_TLS_VERIFY_NONE;
}

static uint32_t option_version(lua_State *L, const char *name) {
    static const char *const versions[] = {"1.2", "1.3", NULL};
    const char *version = wkl_option_text(L, 1, name);
    return version ? WK_TLS_1_2 + wkl_choose(L, name, version, versions) : 0;
}

/* Reads the certificate and key of the table at `index`, and keeps them alive in `anchors`. */
static wk_tls_identity check_identity(lua_State *L, int index, int anchors) {
    wk_tls_identity identity;
    identity.certificate_file = option_pem(L, index, "certificate");
    identity.key_file = option_pem(L, index, "key");
    if (identity.key_file && !identity.certificate_file) {
        wkl_error(L, "option 'key' needs option 'certificate'");
    }
    lua_rawseti(L, anchors, (int)lua_rawlen(L, anchors) + 1);
    lua_rawseti(L, anchors, (int)lua_rawlen(L, anchors) + 1);
    return identity;
}

static void check_identities(lua_State *L, wk_tls_config *config) {
    size_t others = wkl_option_push(L, 1, "certificates", LUA_TTABLE) ? lua_rawlen(L, -1) : 0;
    wkl_check_that(L, others < MOST_CERTIFICATES, 1, "too many certificates");
    int list = lua_gettop(L);
    wk_tls_identity *identities = lua_newuserdata(L, (others + 1) * sizeof *identities);
    lua_newtable(L);
    int anchors = lua_gettop(L);

    identities[0] = check_identity(L, 1, anchors);
    size_t count = identities[0].certificate_file != NULL;
    for (int i = 1; i <= (int)others; i++) {
        lua_rawgeti(L, list, i);
        wkl_check_that(L, lua_istable(L, -1), 1, "each of 'certificates' is {certificate=, key=}");
        wkl_check_options(L, anchors + 1, "certificate key");
        identities[count++] = check_identity(L, anchors + 1, anchors);
        lua_pop(L, 1);
    }
    config->identities = identities;
    config->identity_count = count;
}

static int new_context(lua_State *L, uint32_t flags, const char *options) {
    wkl_check_options(L, 1, options);
    wk_tls_config config = {.size = sizeof config, .flags = flags};
    config.flags |= wkl_option_flag(L, 1, "allow_truncation", false) ? WK_TLS_ALLOW_TRUNCATION : 0;
    config.verify = option_verify(L);
    config.ca_file = option_pem(L, 1, "ca");
    config.ca_directory = wkl_option_text(L, 1, "ca_directory");
    config.password = wkl_option_text(L, 1, "password");
    config.ciphers = wkl_option_text(L, 1, "ciphers");
    config.ciphersuites = wkl_option_text(L, 1, "ciphersuites");
    config.groups = wkl_option_text(L, 1, "groups");
    config.min_version = option_version(L, "min_version");
    config.max_version = option_version(L, "max_version");
    config.longest_chain = (uint32_t)(wkl_option_integer(L, 1, "depth", INT16_MAX, -1) + 1);
    if (wkl_option_push(L, 1, "alpn", LUA_TTABLE)) {
        config.protocols = wkl_string_array(L, -1, "alpn");
    }
    check_identities(L, &config);

    wk_value *error = wkl_new_opaque(L); /* owns it, in case reporting it raises */
    wk_status status = wk_tls_context_new(&config, wkl_new(L, &context_class), error);
    if (status == WK_E_INVALID) {
        return wkl_error(L, "%s", wk_error_message(error));
    }
    return status == WK_OK ? 1 : wkl_fail_with(L, status, wk_error_message(error));
}

static int tls_client(lua_State *L) {
    return new_context(L, 0, COMMON_OPTIONS);
}

static int tls_server(lua_State *L) {
    return new_context(L, WK_TLS_SERVER, COMMON_OPTIONS " certificates");
}

static int finish_handshake(lua_State *L, wk_status status, wk_value *result) {
    if (status == WK_E_INVALID) {
        return wkl_error(L, "%s", wk_error_message(result));
    }
    return wkl_finish_true(L, status, result);
}

/* An option of argument 3 that is a name, false for none, or nil for `fallback`. */
static const char *option_name(lua_State *L, const char *option, const char *fallback) {
    lua_getfield(L, 3, option);
    if (!lua_toboolean(L, -1)) {
        return lua_isnil(L, -1) ? fallback : NULL;
    }
    return wkl_option_text(L, 3, option);
}

static int start_tls(lua_State *L) {
    wkl_check_stream(L, 1);
    const wkl_io_object *self = wkl_check(L, 1, &wkl_stream_class);
    wk_tls_context *const *context = wkl_check_live(L, 2, &context_class);
    if (!lua_istable(L, 3)) {
        const char *host = wkl_optional_text(L, 3, NULL);
        wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
        return wkl_end_call(L, &call, wk_tls_handshake(self->resource, *context, host),
                            finish_handshake);
    }
    wkl_check_options(L, 3, "host server_name");
    const char *host = option_name(L, "host", NULL);
    wkl_check_that(L, !lua_isnil(L, -1), 3,
                   "option 'host' is the name to verify, or false to accept any");
    const char *server_name = option_name(L, "server_name", host);
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    return wkl_end_call(L, &call,
                        wk_tls_handshake_named(self->resource, *context, host, server_name),
                        finish_handshake);
}

static int tls_info(lua_State *L) {
    wk_stream *stream = wkl_check_stream(L, 1);
    wk_value *facts = wkl_new_opaque(L); /* owns it, in case pushing it raises */
    wk_status status = wk_tls_info(stream, facts);
    return status == WK_OK ? wkl_finish_value(L, status, facts) : wkl_fail_status(L, status);
}

static int return_peer_certificates(lua_State *L, size_t most) {
    wk_stream *stream = wkl_check_stream(L, 1);
    wk_value *list = wkl_new_opaque(L);
    wk_status status = wk_tls_peer_certificates(stream, most, list);
    return status == WK_OK ? wkl_finish_value(L, status, list) : wkl_fail_status(L, status);
}

static int peer_chain(lua_State *L) {
    return return_peer_certificates(L, SIZE_MAX);
}

static int peer_certificate(lua_State *L) {
    int count = return_peer_certificates(L, 1);
    if (count == 1) {
        lua_rawgeti(L, -1, 1);
    }
    return count;
}

static int tls_certificate(lua_State *L) {
    size_t length = 0;
    const char *encoded = wkl_check_bytes(L, 1, &length);
    wk_value *facts = wkl_new_opaque(L);
    wk_status status = wk_tls_describe_certificate(encoded, length, facts);
    if (status == WK_E_TLS) {
        return wkl_fail_with(L, status, "this is no certificate in PEM or DER");
    }
    return status == WK_OK ? wkl_finish_value(L, status, facts) : wkl_fail_status(L, status);
}

void wkl_open_tls(lua_State *L) {
    static const wkl_function functions[] = {
        {"client", tls_client, false},
        {"server", tls_server, false},
        {"certificate", tls_certificate, false},
        {0},
    };
    static const wkl_function stream_methods[] = {
        {"start_tls", start_tls, true},
        {"tls_info", tls_info, false},
        {"peer_certificate", peer_certificate, false},
        {"peer_chain", peer_chain, false},
        {0},
    };
    wkl_push_methods(L, &wkl_stream_class);
    wkl_set_functions(L, "wakeful.stream:", stream_methods);
    lua_pop(L, 1);
    lua_newtable(L);
    wkl_set_functions(L, "", functions);
    lua_pushboolean(L, wk_tls_is_supported());
    lua_setfield(L, -2, "supported");
    lua_setfield(L, -2, "tls");
}
