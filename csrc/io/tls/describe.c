/* What the two ends agreed on, and what a certificate says, as values.
 *
 * A peer chooses its certificate. So strings are bytes with their own lengths, and a field that
 * cannot be decoded is left out. */
#include "io/items.h"
#include "io/tls/openssl_exit.h"
#include "io/tls/pem.h"
#include "io/tls/session.h"

#include <arpa/inet.h>
#include <limits.h>
#include <time.h>

enum { LINE_SIZE = 256 };

static void put_bytes(wk__items *facts, const char *key, const void *bytes, size_t length) {
    if (length > 0) {
        wk__items_add_text(facts, key);
        wk__items_add_bytes(facts, bytes, length);
    }
}

static void put_string(wk__items *facts, const char *key, const char *string) {
    put_bytes(facts, key, string, string ? strlen(string) : 0);
}

/* Takes `string`, which is OpenSSL's. */
static void put_owned(wk__items *facts, const char *key, char *string) {
    put_string(facts, key, string);
    OPENSSL_free(string);
}

/* Ends `inner` with `finish`, and adds the result to `outer`. */
static void add_nested(wk__items *outer, wk__items *inner,
                       wk_status (*finish)(wk__items *, wk_value *)) {
    wk_value value = wk_nil();
    wk_status status = finish(inner, &value);
    outer->status = outer->status == WK_OK ? status : outer->status;
    wk__items_add(outer, value);
}

static void put_list(wk__items *facts, const char *key, wk__items *list) {
    wk__items_add_text(facts, key);
    add_nested(facts, list, wk__items_list);
}

static void put_name_parts(wk__items *facts, const char *key, const X509_NAME *name) {
    wk__items parts = {0};
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);
        wk__items part = {0};
        char text[LINE_SIZE] = "";
        OBJ_obj2txt(text, sizeof text, X509_NAME_ENTRY_get_object(entry), true);
        put_string(&part, "oid", text);
        OBJ_obj2txt(text, sizeof text, X509_NAME_ENTRY_get_object(entry), false);
        put_string(&part, "name", text);
        unsigned char *value = NULL;
        int length = ASN1_STRING_to_UTF8(&value, X509_NAME_ENTRY_get_data(entry));
        wk__items_add_text(&part, "value");
        wk__items_add_bytes(&part, length > 0 ? (char *)value : "",
                            length > 0 ? (size_t)length : 0);
        OPENSSL_free(value);
        add_nested(&parts, &part, wk__items_map);
    }
    put_list(facts, key, &parts);
}

static void put_alternative_names(wk__items *facts, const X509 *certificate) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    wk__items dns_names = {0};
    wk__items addresses = {0};
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = 0;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        if (type != GEN_DNS && type != GEN_IPADD) {
            continue;
        }
        const unsigned char *bytes = ASN1_STRING_get0_data(name);
        size_t length = (size_t)ASN1_STRING_length(name);
        char text[INET6_ADDRSTRLEN];
        bool is_ipv4 = length == sizeof(struct in_addr);
        if (type == GEN_DNS) {
            wk__items_add_bytes(&dns_names, bytes, length);
        } else if ((is_ipv4 || length == sizeof(struct in6_addr)) &&
                   inet_ntop(is_ipv4 ? AF_INET : AF_INET6, bytes, text, sizeof text)) {
            wk__items_add_text(&addresses, text);
        }
    }
    GENERAL_NAMES_free(names);
    put_list(facts, "dns_names", &dns_names);
    put_list(facts, "ip_addresses", &addresses);
}

static void put_time(wk__items *facts, const char *key, const ASN1_TIME *time) {
    struct tm parts;
    if (ASN1_TIME_to_tm(time, &parts) == 1) {
        wk__items_put(facts, key, wk_integer(timegm(&parts)));
    }
}

/* Puts what a call that returned `result` has written to `output`, and empties that. */
static void put_written(wk__items *facts, const char *key, BIO *output, int result) {
    char *bytes = NULL;
    long length = BIO_get_mem_data(output, &bytes);
    put_bytes(facts, key, bytes, result == 1 ? (size_t)length : 0);
    (void)BIO_reset(output);
}

static void put_encodings(wk__items *facts, X509 *certificate) {
    BIO *output = BIO_new(BIO_s_mem());
    if (!output) {
        facts->status = WK_E_NO_MEMORY;
        return;
    }
    put_written(facts, "der", output, i2d_X509_bio(output, certificate));
    put_written(facts, "pem", output, PEM_write_bio_X509(output, certificate));
    EVP_PKEY *key = X509_get0_pubkey(certificate);
    if (key) {
        int type = EVP_PKEY_base_id(key);
        put_written(facts, "public_key", output, PEM_write_bio_PUBKEY(output, key));
        put_string(facts, "key_type",
                   type == EVP_PKEY_RSA  ? "RSA"
                   : type == EVP_PKEY_EC ? "EC"
                                         : OBJ_nid2sn(type));
        wk__items_put(facts, "key_bits", wk_integer(EVP_PKEY_bits(key)));
    }
    BIO_free(output);
}

static wk__items describe_certificate(X509 *certificate) {
    wk__items facts = {0};
    put_encodings(&facts, certificate);
    put_owned(&facts, "subject", X509_NAME_oneline(X509_get_subject_name(certificate), NULL, 0));
    put_owned(&facts, "issuer", X509_NAME_oneline(X509_get_issuer_name(certificate), NULL, 0));
    put_name_parts(&facts, "subject_parts", X509_get_subject_name(certificate));
    put_name_parts(&facts, "issuer_parts", X509_get_issuer_name(certificate));
    put_alternative_names(&facts, certificate);
    put_time(&facts, "not_before", X509_get0_notBefore(certificate));
    put_time(&facts, "not_after", X509_get0_notAfter(certificate));
    put_string(&facts, "signature", OBJ_nid2sn(X509_get_signature_nid(certificate)));
    BIGNUM *serial = ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), NULL);
    put_owned(&facts, "serial", serial ? BN_bn2hex(serial) : NULL);
    BN_free(serial);
    ERR_clear_error();
    return facts;
}

static X509 *parse_certificate(const unsigned char *encoded, int length) {
    BIO *input = BIO_new_mem_buf(encoded, length);
    X509 *certificate = d2i_X509(NULL, &encoded, length);
    if (!certificate && input) {
        certificate = PEM_read_bio_X509_AUX(input, NULL, wk__tls_give_password, NULL);
    }
    BIO_free(input);
    ERR_clear_error();
    return certificate;
}

wk_status wk_tls_describe_certificate(const void *encoded, size_t length, wk_value *out) {
    *out = wk_nil();
    if (!encoded || length > INT_MAX) {
        return WK_E_INVALID;
    }
    X509 *certificate = wk__openssl_enter() ? parse_certificate(encoded, (int)length) : NULL;
    wk_status status = wk__openssl_absence() ? WK_E_UNSUPPORTED : WK_E_TLS;
    if (certificate) {
        wk__items facts = describe_certificate(certificate);
        status = wk__items_map(&facts, out);
        X509_free(certificate);
    }
    wk__openssl_leave();
    return status;
}

typedef struct chain_request {
    size_t most;
    wk__items list;
} chain_request;

static void add_certificate(chain_request *request, X509 *certificate) {
    if (certificate && request->list.count < request->most) {
        wk__items facts = describe_certificate(certificate);
        add_nested(&request->list, &facts, wk__items_map);
    }
}

static wk_status describe_chain(const SSL *ssl, void *request) {
    X509 *own = SSL_get_peer_certificate(ssl);
    add_certificate(request, own);
    X509_free(own);
    /* Only a client finds the peer's own certificate in this chain too. */
    STACK_OF(X509) *chain = SSL_get_peer_cert_chain(ssl);
    for (int i = !SSL_is_server(ssl); i < sk_X509_num(chain); i++) {
        add_certificate(request, sk_X509_value(chain, i));
    }
    return WK_OK;
}

wk_status wk_tls_peer_certificates(wk_stream *stream, size_t most, wk_value *out) {
    chain_request request = {.most = most};
    *out = wk_nil();
    wk_status status = wk__tls_inspect(stream, describe_chain, &request);
    return status == WK_OK ? wk__items_list(&request.list, out) : status;
}

static void put_verdict(wk__items *facts, const SSL *ssl) {
    X509 *peer = SSL_get_peer_certificate(ssl);
    long verdict = SSL_get_verify_result(ssl);
    wk__items_put(facts, "verified", wk_bool(peer && verdict == X509_V_OK));
    if (!peer) {
        put_string(facts, "verify_error", "the peer has sent no certificate");
        return;
    }
    if (verdict != X509_V_OK) {
        put_string(facts, "verify_error", X509_verify_cert_error_string(verdict));
    }
    put_owned(facts, "peer", X509_NAME_oneline(X509_get_subject_name(peer), NULL, 0));
    X509_free(peer);
}

static wk_status describe_session(const SSL *ssl, void *out) {
    wk__items facts = {0};
    char text[LINE_SIZE];
    put_string(&facts, "version", SSL_get_version(ssl));
    put_string(&facts, "cipher", SSL_get_cipher_name(ssl));
    const SSL_CIPHER *cipher = SSL_get_current_cipher(ssl);
    if (cipher) {
        put_string(&facts, "cipher_description", SSL_CIPHER_description(cipher, text, sizeof text));
        wk__items_put(&facts, "bits", wk_integer(SSL_CIPHER_get_bits(cipher, NULL)));
    }
    put_string(&facts, "server_name", SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name));

    const unsigned char *protocol = NULL;
    unsigned length = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &length);
    put_bytes(&facts, "protocol", protocol, length);

    /* Each is a hash, of at most 64 bytes. */
    put_bytes(&facts, "finished", text, SSL_get_finished(ssl, text, sizeof text));
    put_bytes(&facts, "peer_finished", text, SSL_get_peer_finished(ssl, text, sizeof text));
    put_verdict(&facts, ssl);
    return wk__items_map(&facts, out);
}

wk_status wk_tls_info(wk_stream *stream, wk_value *out) {
    *out = wk_nil();
    return wk__tls_inspect(stream, describe_session, out);
}
