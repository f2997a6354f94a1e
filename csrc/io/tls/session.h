#ifndef WK_IO_TLS_SESSION_H
#define WK_IO_TLS_SESSION_H

#include <openssl/ssl.h>
#include <wakeful/stream.h>

typedef wk_status (*wk__tls_inspector)(const SSL *ssl, void *data);

/* Calls `inspect` under the session's lock, and returns its status. For a stream without TLS it
 * does nothing. */
wk_status wk__tls_inspect(wk_stream *stream, wk__tls_inspector inspect, void *data);

#endif
