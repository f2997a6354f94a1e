/* The functions of OpenSSL that the library calls, as a table that is filled at run time. */
#ifndef WK_IO_TLS_OPENSSL_TABLE_H
#define WK_IO_TLS_OPENSSL_TABLE_H

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#if OPENSSL_VERSION_NUMBER < 0x40000000L
#define WK__OPENSSL_EXIT_FUNCTIONS(F) F(OPENSSL_atexit)
#else
#define WK__OPENSSL_EXIT_FUNCTIONS(F)
#endif

/* clang-format off */
#define WK__OPENSSL_FUNCTIONS(F) \
    F(ASN1_INTEGER_to_BN) F(ASN1_OCTET_STRING_free) F(ASN1_STRING_get0_data) F(ASN1_STRING_length) \
    F(ASN1_STRING_to_UTF8) F(ASN1_TIME_to_tm) F(BIO_ctrl) F(BIO_ctrl_pending) F(BIO_free) \
    F(BIO_new) F(BIO_new_file) F(BIO_new_mem_buf) F(BIO_read) F(BIO_read_ex) F(BIO_s_mem) \
    F(BIO_write_ex) F(BN_bn2hex) F(BN_free) F(CRYPTO_free) F(ERR_clear_error) F(ERR_peek_error) \
    F(ERR_peek_last_error) F(ERR_reason_error_string) F(EVP_Digest) F(EVP_PKEY_free) \
    F(EVP_PKEY_get_base_id) F(EVP_PKEY_get_bits) F(EVP_get_digestbyname) F(GENERAL_NAMES_free) \
    F(GENERAL_NAME_get0_value) F(HMAC) F(OBJ_nid2sn) F(OBJ_obj2txt) F(OPENSSL_init_crypto) \
    F(OPENSSL_init_ssl) F(OPENSSL_sk_num) F(OPENSSL_sk_pop_free) F(OPENSSL_sk_value) \
    F(OPENSSL_thread_stop) F(PEM_X509_INFO_read_bio) F(PEM_read_bio_PrivateKey) \
    F(PEM_read_bio_X509) F(PEM_read_bio_X509_AUX) F(PEM_write_bio_PUBKEY) F(PEM_write_bio_X509) \
    F(SSL_CIPHER_description) F(SSL_CIPHER_get_bits) F(SSL_CIPHER_get_name) \
    F(SSL_CTX_callback_ctrl) F(SSL_CTX_check_private_key) F(SSL_CTX_ctrl) F(SSL_CTX_free) \
    F(SSL_CTX_get0_certificate) F(SSL_CTX_get_cert_store) F(SSL_CTX_load_verify_locations) \
    F(SSL_CTX_new) F(SSL_CTX_set_alpn_protos) F(SSL_CTX_set_alpn_select_cb) \
    F(SSL_CTX_set_cipher_list) F(SSL_CTX_set_ciphersuites) F(SSL_CTX_set_default_verify_paths) \
    F(SSL_CTX_set_options) F(SSL_CTX_set_session_id_context) F(SSL_CTX_set_verify) \
    F(SSL_CTX_set_verify_depth) F(SSL_CTX_use_PrivateKey) F(SSL_CTX_use_certificate) F(SSL_ctrl) \
    F(SSL_do_handshake) F(SSL_free) F(SSL_get0_alpn_selected) F(SSL_get0_param) \
    F(SSL_get1_peer_certificate) F(SSL_get_current_cipher) F(SSL_get_error) F(SSL_get_finished) \
    F(SSL_get_peer_cert_chain) F(SSL_get_peer_finished) F(SSL_get_rbio) F(SSL_get_servername) \
    F(SSL_get_shutdown) F(SSL_get_verify_result) F(SSL_get_version) F(SSL_get_wbio) \
    F(SSL_is_init_finished) F(SSL_is_server) F(SSL_new) F(SSL_read_ex) F(SSL_select_next_proto) \
    F(SSL_set_SSL_CTX) F(SSL_set_accept_state) F(SSL_set_bio) F(SSL_set_connect_state) \
    F(SSL_shutdown) F(SSL_write_ex) F(TLS_client_method) F(TLS_server_method) F(X509_INFO_free) \
    F(X509_NAME_ENTRY_get_data) F(X509_NAME_ENTRY_get_object) F(X509_NAME_entry_count) \
    F(X509_NAME_get_entry) F(X509_NAME_oneline) F(X509_STORE_add_cert) F(X509_STORE_add_crl) \
    F(X509_VERIFY_PARAM_set1_host) F(X509_VERIFY_PARAM_set1_ip_asc) \
    F(X509_VERIFY_PARAM_set_hostflags) F(X509_check_host) F(X509_free) F(X509_get0_notAfter) \
    F(X509_get0_notBefore) F(X509_get0_pubkey) F(X509_get0_serialNumber) F(X509_get_ext_d2i) \
    F(X509_get_issuer_name) F(X509_get_signature_nid) F(X509_get_subject_name) \
    F(X509_verify_cert_error_string) F(a2i_IPADDRESS) F(d2i_X509) F(i2d_X509_bio) \
    WK__OPENSSL_EXIT_FUNCTIONS(F)
/* clang-format on */

#define WK__OPENSSL_MEMBER(name) __typeof__(name) *(name);

typedef struct wk__openssl_table {
    WK__OPENSSL_FUNCTIONS(WK__OPENSSL_MEMBER)
} wk__openssl_table;

extern wk__openssl_table wk__openssl;

/* Loads OpenSSL for good and fills the table. Returns NULL, or a static text that says why it could
 * not. Call it once. */
const char *wk__openssl_load(void);

#endif
