#include "io/tls/pem.h"

#include "io/secret.h"

#include <stdio.h>
#include <string.h>

int wk__tls_give_password(char *buffer, int size, int is_writing, void *password) {
    (void)is_writing;
    size_t length = password ? strlen(password) : 0;
    if (!password || length >= (size_t)size) {
        return -1;
    }
    memcpy(buffer, password, length + 1);
    return (int)length;
}

/* The end of the input is an error too, but a harmless one. */
static bool has_only_ended(void) {
    unsigned long code = ERR_peek_last_error();
    if (ERR_GET_LIB(code) != ERR_LIB_PEM || ERR_GET_REASON(code) != PEM_R_NO_START_LINE) {
        return false;
    }
    ERR_clear_error();
    return true;
}

static bool read_chain(SSL_CTX *settings, BIO *input, void *password) {
    X509 *own = PEM_read_bio_X509_AUX(input, NULL, wk__tls_give_password, password);
    bool is_used = own && SSL_CTX_use_certificate(settings, own) == 1;
    X509_free(own);
    for (X509 *next;
         is_used && (next = PEM_read_bio_X509(input, NULL, wk__tls_give_password, password));) {
        is_used = SSL_CTX_add1_chain_cert(settings, next) == 1;
        X509_free(next);
    }
    return is_used && has_only_ended();
}

static bool read_key(SSL_CTX *settings, BIO *input, void *password) {
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, wk__tls_give_password, password);
    bool is_used = key && SSL_CTX_use_PrivateKey(settings, key) == 1 &&
                   SSL_CTX_check_private_key(settings) == 1;
    EVP_PKEY_free(key);
    return is_used;
}

static bool read_authorities(SSL_CTX *settings, BIO *input, void *password) {
    STACK_OF(X509_INFO) *entries =
        PEM_X509_INFO_read_bio(input, NULL, wk__tls_give_password, password);
    X509_STORE *store = SSL_CTX_get_cert_store(settings);
    bool has_any = false;
    bool has_failed = false;
    for (int i = 0; i < sk_X509_INFO_num(entries) && !has_failed; i++) {
        const X509_INFO *entry = sk_X509_INFO_value(entries, i);
        has_any = has_any || entry->x509 || entry->crl;
        has_failed = (entry->x509 && X509_STORE_add_cert(store, entry->x509) != 1) ||
                     (entry->crl && X509_STORE_add_crl(store, entry->crl) != 1);
    }
    sk_X509_INFO_pop_free(entries, X509_INFO_free);
    return has_any && !has_failed;
}

typedef struct pem_kind {
    const char *name;
    const char *converter; /* the command of `openssl` */
    bool (*read)(SSL_CTX *settings, BIO *input, void *password);
} pem_kind;

static const pem_kind chain_kind = {"certificate", "x509", read_chain};
static const pem_kind key_kind = {"key", "pkey", read_key};
static const pem_kind authorities_kind = {"ca", "x509", read_authorities};

static bool is_der_file(BIO *input) {
    char start[4] = {0};
    return BIO_reset(input) >= 0 && BIO_read(input, start, sizeof start - 1) > 0 &&
           wk__is_der(start);
}

static void explain(const pem_kind *kind, const char *source, bool is_text, BIO *input,
                    char message[WK__TLS_MESSAGE_SIZE]) {
    const char *reason = ERR_peek_error() ? wk__tls_reason() : "no certificate was found";
    int length;
    if (is_text) {
        length = snprintf(message, WK__TLS_MESSAGE_SIZE, "the PEM text of the %s (not shown)",
                          kind->name);
    } else if (wk__may_be_key_text(source)) {
        length = snprintf(message, WK__TLS_MESSAGE_SIZE,
                          "the %s (not shown, as it may be a key's text; give the path of a PEM "
                          "file, or PEM text with its line breaks)",
                          kind->name);
    } else {
        length = snprintf(message, WK__TLS_MESSAGE_SIZE, "%.300s", source);
    }
    size_t room = WK__TLS_MESSAGE_SIZE - (size_t)length;
    if (!is_text && (input ? is_der_file(input) : wk__is_der(source))) {
        (void)snprintf(
            message + length, room,
            ": it is DER, not PEM; convert it with `openssl %s -inform DER -in FILE`, or "
            "with `openssl pkcs12` if it is a .p12 or .pfx",
            kind->converter);
    } else {
        (void)snprintf(message + length, room, ": %s", reason);
    }
    ERR_clear_error();
}

static bool load(SSL_CTX *settings, const pem_kind *kind, const char *source, const char *password,
                 char message[WK__TLS_MESSAGE_SIZE]) {
    bool is_text = strstr(source, "-----BEGIN ") && strchr(source, '\n');
    BIO *input = is_text ? BIO_new_mem_buf(source, -1) : BIO_new_file(source, "r");
    bool is_loaded = input && kind->read(settings, input, (void *)password);
    if (!is_loaded) {
        explain(kind, source, is_text, input, message);
    }
    BIO_free(input);
    return is_loaded;
}

bool wk__tls_load_identity(SSL_CTX *settings, const wk_tls_identity *identity, const char *password,
                           char message[WK__TLS_MESSAGE_SIZE]) {
    const char *key = identity->key_file ? identity->key_file : identity->certificate_file;
    return load(settings, &chain_kind, identity->certificate_file, password, message) &&
           load(settings, &key_kind, key, password, message);
}

bool wk__tls_load_authorities(SSL_CTX *settings, const char *source,
                              char message[WK__TLS_MESSAGE_SIZE]) {
    return load(settings, &authorities_kind, source, NULL, message);
}
