/* Keeping OpenSSL usable, or else unused, while the process exits.
 *
 * OpenSSL frees its global state in an exit handler, although other threads run on. If we are the
 * first to use it, we turn that handler off. If the host was first, the handler stays: it then
 * waits for our calls that are under way, and we make no more. */
#ifndef WK_IO_TLS_OPENSSL_EXIT_H
#define WK_IO_TLS_OPENSSL_EXIT_H

#include <stdbool.h>

#define WK__OPENSSL_GONE "OpenSSL has been shut down, since the process is exiting"

/* These surround every call that uses OpenSSL's global state, which includes its queue of errors
 * and freeing an object. If the enter returns false, make no such call. Leave in either case. They
 * nest. Any thread. */
bool wk__openssl_enter(void);
void wk__openssl_leave(void);

/* After an enter: why OpenSSL could not be loaded, static; or NULL if it was. */
const char *wk__openssl_absence(void);

#endif
