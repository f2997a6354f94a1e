/* OpenSSL's declarations. Include this in place of its headers.
 *
 * Loading OpenSSL takes longer than the rest of a small program's start. So a shared library that
 * is built with WK__LOADS_OPENSSL loads it in the first wk__openssl_enter, and each name below then
 * stands for a pointer in the table. A call of a function that is missing here still works, but
 * makes the library load OpenSSL at the start again, which tests/package notices. */
#ifndef WK_IO_TLS_OPENSSL_H
#define WK_IO_TLS_OPENSSL_H

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#ifdef WK__LOADS_OPENSSL

#include "io/tls/openssl_table.h"

#define ASN1_INTEGER_to_BN wk__openssl.ASN1_INTEGER_to_BN
#define ASN1_OCTET_STRING_free wk__openssl.ASN1_OCTET_STRING_free
#define ASN1_STRING_get0_data wk__openssl.ASN1_STRING_get0_data
#define ASN1_STRING_length wk__openssl.ASN1_STRING_length
#define ASN1_STRING_to_UTF8 wk__openssl.ASN1_STRING_to_UTF8
#define ASN1_TIME_to_tm wk__openssl.ASN1_TIME_to_tm
#define BIO_ctrl wk__openssl.BIO_ctrl
#define BIO_ctrl_pending wk__openssl.BIO_ctrl_pending
#define BIO_free wk__openssl.BIO_free
#define BIO_new wk__openssl.BIO_new
#define BIO_new_file wk__openssl.BIO_new_file
#define BIO_new_mem_buf wk__openssl.BIO_new_mem_buf
#define BIO_read wk__openssl.BIO_read
#define BIO_read_ex wk__openssl.BIO_read_ex
#define BIO_s_mem wk__openssl.BIO_s_mem
#define BIO_write_ex wk__openssl.BIO_write_ex
#define BN_bn2hex wk__openssl.BN_bn2hex
#define BN_free wk__openssl.BN_free
#define CRYPTO_free wk__openssl.CRYPTO_free
#define ERR_clear_error wk__openssl.ERR_clear_error
#define ERR_peek_error wk__openssl.ERR_peek_error
#define ERR_peek_last_error wk__openssl.ERR_peek_last_error
#define ERR_reason_error_string wk__openssl.ERR_reason_error_string
#define EVP_Digest wk__openssl.EVP_Digest
#define EVP_PKEY_free wk__openssl.EVP_PKEY_free
#define EVP_PKEY_get_base_id wk__openssl.EVP_PKEY_get_base_id
#define EVP_PKEY_get_bits wk__openssl.EVP_PKEY_get_bits
#define EVP_get_digestbyname wk__openssl.EVP_get_digestbyname
#define GENERAL_NAMES_free wk__openssl.GENERAL_NAMES_free
#define GENERAL_NAME_get0_value wk__openssl.GENERAL_NAME_get0_value
#define HMAC wk__openssl.HMAC
#define OBJ_nid2sn wk__openssl.OBJ_nid2sn
#define OBJ_obj2txt wk__openssl.OBJ_obj2txt
#define OPENSSL_atexit wk__openssl.OPENSSL_atexit
#define OPENSSL_init_crypto wk__openssl.OPENSSL_init_crypto
#define OPENSSL_init_ssl wk__openssl.OPENSSL_init_ssl
#define OPENSSL_sk_num wk__openssl.OPENSSL_sk_num
#define OPENSSL_sk_pop_free wk__openssl.OPENSSL_sk_pop_free
#define OPENSSL_sk_value wk__openssl.OPENSSL_sk_value
#define OPENSSL_thread_stop wk__openssl.OPENSSL_thread_stop
#define PEM_X509_INFO_read_bio wk__openssl.PEM_X509_INFO_read_bio
#define PEM_read_bio_PrivateKey wk__openssl.PEM_read_bio_PrivateKey
#define PEM_read_bio_X509 wk__openssl.PEM_read_bio_X509
#define PEM_read_bio_X509_AUX wk__openssl.PEM_read_bio_X509_AUX
#define PEM_write_bio_PUBKEY wk__openssl.PEM_write_bio_PUBKEY
#define PEM_write_bio_X509 wk__openssl.PEM_write_bio_X509
#define SSL_CIPHER_description wk__openssl.SSL_CIPHER_description
#define SSL_CIPHER_get_bits wk__openssl.SSL_CIPHER_get_bits
#define SSL_CIPHER_get_name wk__openssl.SSL_CIPHER_get_name
#define SSL_CTX_callback_ctrl wk__openssl.SSL_CTX_callback_ctrl
#define SSL_CTX_check_private_key wk__openssl.SSL_CTX_check_private_key
#define SSL_CTX_ctrl wk__openssl.SSL_CTX_ctrl
#define SSL_CTX_free wk__openssl.SSL_CTX_free
#define SSL_CTX_get0_certificate wk__openssl.SSL_CTX_get0_certificate
#define SSL_CTX_get_cert_store wk__openssl.SSL_CTX_get_cert_store
#define SSL_CTX_load_verify_locations wk__openssl.SSL_CTX_load_verify_locations
#define SSL_CTX_new wk__openssl.SSL_CTX_new
#define SSL_CTX_set_alpn_protos wk__openssl.SSL_CTX_set_alpn_protos
#define SSL_CTX_set_alpn_select_cb wk__openssl.SSL_CTX_set_alpn_select_cb
#define SSL_CTX_set_cipher_list wk__openssl.SSL_CTX_set_cipher_list
#define SSL_CTX_set_ciphersuites wk__openssl.SSL_CTX_set_ciphersuites
#define SSL_CTX_set_default_verify_paths wk__openssl.SSL_CTX_set_default_verify_paths
#define SSL_CTX_set_options wk__openssl.SSL_CTX_set_options
#define SSL_CTX_set_session_id_context wk__openssl.SSL_CTX_set_session_id_context
#define SSL_CTX_set_verify wk__openssl.SSL_CTX_set_verify
#define SSL_CTX_set_verify_depth wk__openssl.SSL_CTX_set_verify_depth
#define SSL_CTX_use_PrivateKey wk__openssl.SSL_CTX_use_PrivateKey
#define SSL_CTX_use_certificate wk__openssl.SSL_CTX_use_certificate
#define SSL_ctrl wk__openssl.SSL_ctrl
#define SSL_do_handshake wk__openssl.SSL_do_handshake
#define SSL_free wk__openssl.SSL_free
#define SSL_get0_alpn_selected wk__openssl.SSL_get0_alpn_selected
#define SSL_get0_param wk__openssl.SSL_get0_param
#define SSL_get1_peer_certificate wk__openssl.SSL_get1_peer_certificate
#define SSL_get_current_cipher wk__openssl.SSL_get_current_cipher
#define SSL_get_error wk__openssl.SSL_get_error
#define SSL_get_finished wk__openssl.SSL_get_finished
#define SSL_get_peer_cert_chain wk__openssl.SSL_get_peer_cert_chain
#define SSL_get_peer_finished wk__openssl.SSL_get_peer_finished
#define SSL_get_rbio wk__openssl.SSL_get_rbio
#define SSL_get_servername wk__openssl.SSL_get_servername
#define SSL_get_shutdown wk__openssl.SSL_get_shutdown
#define SSL_get_verify_result wk__openssl.SSL_get_verify_result
#define SSL_get_version wk__openssl.SSL_get_version
#define SSL_get_wbio wk__openssl.SSL_get_wbio
#define SSL_is_init_finished wk__openssl.SSL_is_init_finished
#define SSL_is_server wk__openssl.SSL_is_server
#define SSL_new wk__openssl.SSL_new
#define SSL_read_ex wk__openssl.SSL_read_ex
#define SSL_select_next_proto wk__openssl.SSL_select_next_proto
#define SSL_set_SSL_CTX wk__openssl.SSL_set_SSL_CTX
#define SSL_set_accept_state wk__openssl.SSL_set_accept_state
#define SSL_set_bio wk__openssl.SSL_set_bio
#define SSL_set_connect_state wk__openssl.SSL_set_connect_state
#define SSL_shutdown wk__openssl.SSL_shutdown
#define SSL_write_ex wk__openssl.SSL_write_ex
#define TLS_client_method wk__openssl.TLS_client_method
#define TLS_server_method wk__openssl.TLS_server_method
#define X509_INFO_free wk__openssl.X509_INFO_free
#define X509_NAME_ENTRY_get_data wk__openssl.X509_NAME_ENTRY_get_data
#define X509_NAME_ENTRY_get_object wk__openssl.X509_NAME_ENTRY_get_object
#define X509_NAME_entry_count wk__openssl.X509_NAME_entry_count
#define X509_NAME_get_entry wk__openssl.X509_NAME_get_entry
#define X509_NAME_oneline wk__openssl.X509_NAME_oneline
#define X509_STORE_add_cert wk__openssl.X509_STORE_add_cert
#define X509_STORE_add_crl wk__openssl.X509_STORE_add_crl
#define X509_VERIFY_PARAM_set1_host wk__openssl.X509_VERIFY_PARAM_set1_host
#define X509_VERIFY_PARAM_set1_ip_asc wk__openssl.X509_VERIFY_PARAM_set1_ip_asc
#define X509_VERIFY_PARAM_set_hostflags wk__openssl.X509_VERIFY_PARAM_set_hostflags
#define X509_check_host wk__openssl.X509_check_host
#define X509_free wk__openssl.X509_free
#define X509_get0_notAfter wk__openssl.X509_get0_notAfter
#define X509_get0_notBefore wk__openssl.X509_get0_notBefore
#define X509_get0_pubkey wk__openssl.X509_get0_pubkey
#define X509_get0_serialNumber wk__openssl.X509_get0_serialNumber
#define X509_get_ext_d2i wk__openssl.X509_get_ext_d2i
#define X509_get_issuer_name wk__openssl.X509_get_issuer_name
#define X509_get_signature_nid wk__openssl.X509_get_signature_nid
#define X509_get_subject_name wk__openssl.X509_get_subject_name
#define X509_verify_cert_error_string wk__openssl.X509_verify_cert_error_string
#define a2i_IPADDRESS wk__openssl.a2i_IPADDRESS
#define d2i_X509 wk__openssl.d2i_X509
#define i2d_X509_bio wk__openssl.i2d_X509_bio

#endif

#endif
