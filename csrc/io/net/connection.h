/* A connected socket as a stream. It closes so that what was written arrives, and a cut does not
 * pass for an end. */
#ifndef WK_IO_NET_CONNECTION_H
#define WK_IO_NET_CONNECTION_H

#include "io/net/endpoint.h"
#include "io/stream/stream.h"

#include <sys/types.h>

extern const wk__transport wk__socket_transport;

/* As wk__stream_open, with that transport. */
wk_status wk__connection_open(wk_handle *handle, int fd, uint32_t ready, wk_stream **out);

/* Starts a connect, and says whether it has succeeded already. WK_E_AGAIN: a Unix listener's queue
 * is full. */
wk_status wk__connection_begin(int fd, const wk__endpoint *remote, bool *is_done);

/* The connection's failure, or WK_OK. Asking the kernel clears it there, so the stream keeps it. */
wk_status wk__connection_failure(wk_stream *stream);

/* The rest is for a transport on top of that one. */

void wk__connection_set_reset(wk_stream *stream, bool resets);

/* send(), but it raises no SIGPIPE. */
ssize_t wk__send_quietly(int fd, const void *bytes, size_t length);

/* Closes the connection, and takes its `io` if that needs time. Takes `unsent`, which is sent
 * first. With `awaits_peer`, the socket stays open for a while after all is delivered. */
void wk__linger(wk_stream *stream, wk__buffer unsent, bool awaits_peer);

#endif
