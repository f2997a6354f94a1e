#include "io/tls/openssl_table.h"

#include "sys/library.h"

#include <stdio.h>

#ifndef WK__OPENSSL_FILE
#define WK__OPENSSL_FILE WK__LIBRARY_FILE("ssl", OPENSSL_MSTR(OPENSSL_SHLIB_VERSION))
#endif

wk__openssl_table wk__openssl;

#define SYMBOL(name) {#name, &wk__openssl.name},

const char *wk__openssl_load(void) {
    static const wk__symbol symbols[] = {WK__OPENSSL_FUNCTIONS(SYMBOL)};
    static char message[WK__LIBRARY_REASON_SIZE + 128];
    char reason[WK__LIBRARY_REASON_SIZE];
    if (wk__library_load(WK__OPENSSL_FILE, symbols, sizeof symbols / sizeof *symbols, reason)) {
        return NULL;
    }
    (void)snprintf(message, sizeof message,
                   "TLS needs OpenSSL %d, which could not be loaded; install it (%s)",
                   OPENSSL_VERSION_MAJOR, reason);
    return message;
}
