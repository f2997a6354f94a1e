/* Loading certificates, keys and authorities from PEM files or text. */
#ifndef WK_IO_TLS_PEM_H
#define WK_IO_TLS_PEM_H

#include "io/tls/context.h"

/* These need wk__openssl_enter. If they return false, `message` names the file and what is wrong
 * with it. It never repeats what may be a key. */
bool wk__tls_load_identity(SSL_CTX *settings, const wk_tls_identity *identity, const char *password,
                           char message[WK__TLS_MESSAGE_SIZE]);
bool wk__tls_load_authorities(SSL_CTX *settings, const char *source,
                              char message[WK__TLS_MESSAGE_SIZE]);

/* A pem_password_cb that answers with `password`, or refuses if that is NULL. Without one, OpenSSL
 * would ask on the host's terminal. */
int wk__tls_give_password(char *buffer, int size, int is_writing, void *password);

#endif
