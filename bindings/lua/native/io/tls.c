/* wk.tls, and the methods that secure a stream. */
#include "io/resource.h"

#define COMMON_OPTIONS "certificate key ca alpn allow_truncation"

enum { MOST_CERTIFICATES = 65536 };

static void release_context(void *object) {
    wk_tls_context_release(*(wk_tls_context **)object);
}

static const wkl_class context_class = {
    .name = "wakeful.tls_context",
    .size = sizeof(wk_tls_context *),
    .release = release_context,
};

/* Reads the certificate and key of the table at `index`, and keeps them alive in `anchors`. */
static wk_tls_identity check_identity(lua_State *L, int index, int anchors) {
    wk_tls_identity identity;
    identity.certificate_file = wkl_option_text(L, index, "certificate");
    identity.key_file = wkl_option_text(L, index, "key");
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
    config.flags |= wkl_option_flag(L, 1, "verify", true) ? 0 : WK_TLS_NO_VERIFY;
    config.flags |= wkl_option_flag(L, 1, "allow_truncation", false) ? WK_TLS_ALLOW_TRUNCATION : 0;
    config.ca_file = wkl_option_text(L, 1, "ca");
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
    return new_context(L, 0, COMMON_OPTIONS " verify");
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

static int start_tls(lua_State *L) {
    wk_stream *stream = wkl_check_stream(L, 1);
    wk_tls_context *context = wkl_check_resource(L, 2, &context_class);
    const char *host = wkl_optional_text(L, 3, NULL);
    return wkl_await(L, wk_tls_handshake(stream, context, host), finish_handshake);
}

static int tls_info(lua_State *L) {
    wk_stream *stream = wkl_check_stream(L, 1);
    wk_value *facts = wkl_new_opaque(L); /* owns it, in case pushing it raises */
    wk_status status = wk_tls_info(stream, facts);
    return status == WK_OK ? wkl_finish_value(L, status, facts) : wkl_fail_status(L, status);
}

void wkl_open_tls(lua_State *L) {
    static const wkl_function functions[] = {
        {"client", tls_client, false},
        {"server", tls_server, false},
        {0},
    };
    static const wkl_function stream_methods[] = {
        {"start_tls", start_tls, true}, {"tls_info", tls_info, false}, {0}};
    wkl_push_methods(L, &wkl_stream_class);
    wkl_set_functions(L, "wakeful.stream:", stream_methods);
    lua_pop(L, 1);
    lua_newtable(L);
    wkl_set_functions(L, "", functions);
    lua_pushboolean(L, wk_tls_is_supported());
    lua_setfield(L, -2, "supported");
    lua_setfield(L, -2, "tls");
}
