/* Certificates, trust, SNI and ALPN. */
#include "io/tls/context.h"
#include "base/alloc.h"
#include "base/sized.h"
#include "io/secret.h"
#include "io/tls/openssl_exit.h"
#include "io/tls/pem.h"
#include "sys/status.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_IDENTITIES = 65536 };

bool wk_tls_is_supported(void) {
    return true;
}

const char *wk__tls_reason(void) {
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_GET_LIB(code) == ERR_LIB_SYS
                             ? wk_status_message(wk_status_from_errno(ERR_GET_REASON(code)))
                             : ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : wk_status_message(WK_E_TLS);
}

static size_t context_size(size_t count) {
    return sizeof(wk_tls_context) + count * sizeof(SSL_CTX *);
}

void wk_tls_context_release(wk_tls_context *context) {
    if (context && wk__refs_release(&context->refs)) {
        bool can_free = wk__openssl_enter();
        for (size_t i = 0; can_free && i < context->count; i++) {
            SSL_CTX_free(context->identities[i]);
        }
        wk__openssl_leave();
        wk_free(context, context_size(context->count));
    }
}

static int choose_identity(SSL *session, int *alert, void *data) {
    (void)alert;
    const wk_tls_context *context = data;
    const char *name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    for (size_t i = 0; name && i < context->count; i++) {
        X509 *certificate = SSL_CTX_get0_certificate(context->identities[i]);
        if (X509_check_host(certificate, name, 0, 0, NULL) == 1) {
            SSL_set_SSL_CTX(session, context->identities[i]);
            break;
        }
    }
    return SSL_TLSEXT_ERR_OK;
}

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned offered_length, void *data) {
    (void)session;
    const wk_tls_context *context = data;
    int outcome = SSL_select_next_proto((unsigned char **)chosen, length, context->protocols,
                                        context->protocols_length, offered, offered_length);
    return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int accept_any_certificate(int is_valid, X509_STORE_CTX *check) {
    (void)is_valid;
    (void)check;
    return 1;
}

static bool encode_protocols(wk_tls_context *context, const char *const *protocols) {
    for (; protocols && *protocols; protocols++) {
        size_t length = strlen(*protocols);
        if (length == 0 || length > UINT8_MAX ||
            context->protocols_length + 1 + length > sizeof context->protocols) {
            return false;
        }
        context->protocols[context->protocols_length++] = (unsigned char)length;
        memcpy(context->protocols + context->protocols_length, *protocols, length);
        context->protocols_length += (unsigned)length;
    }
    return true;
}

static bool has_authorities(const wk_tls_config *config) {
    return config->ca_file || config->ca_directory;
}

static uint32_t verify_mode(const wk_tls_config *config) {
    if (config->verify != WK_TLS_VERIFY_DEFAULT) {
        return config->verify;
    }
    bool verifies = config->flags & WK_TLS_SERVER ? has_authorities(config)
                                                  : !(config->flags & WK_TLS_NO_VERIFY);
    return verifies ? WK_TLS_VERIFY_REQUIRED : WK_TLS_VERIFY_NONE;
}

/* These return NULL, or what failed. */

static const char *set_up_server(SSL_CTX *settings, wk_tls_context *context) {
    if (context->verify != WK_TLS_VERIFY_NONE) {
        int demand =
            context->verify == WK_TLS_VERIFY_REQUIRED ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
        SSL_CTX_set_verify(settings, SSL_VERIFY_PEER | demand,
                           wk__tls_is_strict(context) ? NULL : accept_any_certificate);
    }
    SSL_CTX_set_tlsext_servername_callback(settings, choose_identity);
    SSL_CTX_set_tlsext_servername_arg(settings, context);
    if (context->protocols_length) {
        SSL_CTX_set_alpn_select_cb(settings, choose_protocol, context);
    }
    /* Without one, a server that verifies its clients refuses those who resume a session. */
    static const unsigned char id[] = "wakeful";
    return SSL_CTX_set_session_id_context(settings, id, sizeof id) == 1 ? NULL : "sessions";
}

static const char *set_up_client(SSL_CTX *settings, wk_tls_context *context, bool has_authority) {
    /* OpenSSL checks the chain in either mode. */
    SSL_CTX_set_verify(settings, wk__tls_is_strict(context) ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
                       NULL);
    if (context->verify != WK_TLS_VERIFY_NONE && !has_authority &&
        SSL_CTX_set_default_verify_paths(settings) != 1) {
        return "the system's authorities";
    }
    if (context->protocols_length &&
        SSL_CTX_set_alpn_protos(settings, context->protocols, context->protocols_length) != 0) {
        return "protocols";
    }
    return NULL;
}

static const char *set_up_protocol(SSL_CTX *settings, const wk_tls_config *config) {
    int least = config->min_version ? (int)config->min_version : TLS1_2_VERSION;
    if (SSL_CTX_get_min_proto_version(settings) < least) {
        SSL_CTX_set_min_proto_version(settings, least);
    }
    if (config->max_version) {
        SSL_CTX_set_max_proto_version(settings, (int)config->max_version);
    }
    if (config->longest_chain) {
        SSL_CTX_set_verify_depth(settings, (int)((config->longest_chain - 1) & INT_MAX));
    }
    /* A renegotiation would make a write wait for a read, which may be another task's. */
    SSL_CTX_set_options(settings, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(settings, SSL_MODE_RELEASE_BUFFERS);
    if (config->ciphers && SSL_CTX_set_cipher_list(settings, config->ciphers) != 1) {
        return "ciphers";
    }
    if (config->ciphersuites && SSL_CTX_set_ciphersuites(settings, config->ciphersuites) != 1) {
        return "ciphersuites";
    }
    return config->groups && SSL_CTX_set1_groups_list(settings, config->groups) != 1 ? "groups"
                                                                                     : NULL;
}

/* OpenSSL looks at the directory only in a handshake, and takes a missing one for an empty one. */
static bool use_directory(SSL_CTX *settings, const char *path, char message[WK__TLS_MESSAGE_SIZE]) {
    struct stat found;
    const char *reason = NULL;
    if (stat(path, &found) != 0) {
        reason = wk_status_message(wk__errno_status());
    } else if (!S_ISDIR(found.st_mode)) {
        reason = wk_status_message(WK_E_NOTDIR);
    } else if (SSL_CTX_load_verify_locations(settings, NULL, path) != 1) {
        reason = wk__tls_reason();
    }
    if (reason) {
        (void)snprintf(message, WK__TLS_MESSAGE_SIZE, "%.400s: %s", wk__without_key_text(path),
                       reason);
    }
    return !reason;
}

static bool load_files(SSL_CTX *settings, const wk_tls_config *config, size_t index,
                       char message[WK__TLS_MESSAGE_SIZE]) {
    return (!config->ca_file || wk__tls_load_authorities(settings, config->ca_file, message)) &&
           (!config->ca_directory || use_directory(settings, config->ca_directory, message)) &&
           (!config->identity_count ||
            wk__tls_load_identity(settings, &config->identities[index], config->password, message));
}

static bool set_up(wk_tls_context *context, const wk_tls_config *config, size_t index,
                   char message[WK__TLS_MESSAGE_SIZE]) {
    bool is_server = config->flags & WK_TLS_SERVER;
    SSL_CTX *settings = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
    context->identities[index] = settings;
    const char *culprit = settings ? set_up_protocol(settings, config) : "OpenSSL";
    if (!culprit) {
        culprit = is_server ? set_up_server(settings, context)
                            : set_up_client(settings, context, has_authorities(config));
    }
    if (culprit) {
        (void)snprintf(message, WK__TLS_MESSAGE_SIZE, "%s: %s", culprit, wk__tls_reason());
        return false;
    }
    return load_files(settings, config, index, message);
}

static bool is_version(uint32_t version) {
    return version == 0 || version == WK_TLS_1_2 || version == WK_TLS_1_3;
}

static const char *find_mistake(const wk_tls_config *config) {
    bool is_server = config->flags & WK_TLS_SERVER;
    if (is_server && config->identity_count == 0) {
        return "a TLS server needs a certificate";
    }
    if (config->identity_count > (is_server ? MOST_IDENTITIES : 1)) {
        return "a TLS client has at most one certificate, and a server 65536";
    }
    if (!is_version(config->min_version) || !is_version(config->max_version) ||
        (config->max_version && config->min_version > config->max_version)) {
        return "the TLS versions are 1.2 and 1.3, and the least may not be above the greatest";
    }
    if (config->verify > WK_TLS_VERIFY_NONE ||
        (config->verify == WK_TLS_VERIFY_OPTIONAL && !is_server)) {
        return "this way to verify is unknown, or only for a server";
    }
    if (is_server && !has_authorities(config) &&
        (config->verify == WK_TLS_VERIFY_REQUIRED || config->verify == WK_TLS_VERIFY_OPTIONAL)) {
        return "a TLS server that verifies its clients needs the authorities to trust (ca)";
    }
    for (size_t i = 0; i < config->identity_count; i++) {
        if (!config->identities || !config->identities[i].certificate_file) {
            return "a TLS identity needs a certificate file";
        }
    }
    return NULL;
}

static wk_status report(wk_status status, const char *message, wk_value *error) {
    if (error) {
        *error = message ? wk_error_new(status, message, wk_nil()) : wk_error(status);
    }
    return status;
}

static wk_status set_up_all(wk_tls_context *context, const wk_tls_config *config, wk_value *error) {
    ERR_clear_error();
    for (size_t i = 0; i < context->count; i++) {
        char message[WK__TLS_MESSAGE_SIZE];
        if (!set_up(context, config, i, message)) {
            return report(WK_E_TLS, message, error);
        }
    }
    return WK_OK;
}

wk_status wk_tls_context_new(const wk_tls_config *config, wk_tls_context **out, wk_value *error) {
    wk_tls_config ours;
    *out = NULL;
    wk_status status = wk__sized_read(&ours, sizeof ours, config);
    if (status != WK_OK) {
        return report(status, NULL, error);
    }
    const char *mistake = find_mistake(&ours);
    if (mistake) {
        return report(WK_E_INVALID, mistake, error);
    }
    size_t count = ours.identity_count ? ours.identity_count : 1;
    wk_tls_context *context = wk__alloc_zeroed(context_size(count));
    if (!context) {
        return report(WK_E_NO_MEMORY, NULL, error);
    }
    context->refs = 1;
    context->flags = ours.flags;
    context->verify = verify_mode(&ours);
    context->count = count;
    if (!encode_protocols(context, ours.protocols)) {
        wk_tls_context_release(context);
        return report(WK_E_INVALID, "ALPN names have 1 to 255 bytes, and under 1024 in all", error);
    }
    if (wk__openssl_enter()) {
        status = set_up_all(context, &ours, error);
    } else if (wk__openssl_absence()) {
        status = report(WK_E_UNSUPPORTED, wk__openssl_absence(), error);
    } else {
        status = report(WK_E_TLS, WK__OPENSSL_GONE, error);
    }
    wk__openssl_leave();
    if (status != WK_OK) {
        wk_tls_context_release(context);
        return status;
    }
    *out = context;
    return WK_OK;
}
