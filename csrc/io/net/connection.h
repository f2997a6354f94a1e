/* Closing a connection so that what was written arrives, and a cut does not pass for an end. */
#ifndef WK_IO_NET_CONNECTION_H
#define WK_IO_NET_CONNECTION_H

#include "io/stream/stream.h"

/* Makes a connection known as a possible reader of the ones that are closing. */
void wk__linger_register(wk_stream *stream);

/* While this is on, a close resets the connection, also the kernel's close when the process ends.
 */
void wk__linger_set_reset(wk_stream *stream, bool resets);

/* False if the peer would take the end of a cut stream for a clean one, whatever we do. */
bool wk__linger_can_reset(wk_stream *stream);

/* Closes the connection, and takes its `io` if that needs time. Takes `unsent`, which is sent
 * first. With `awaits_peer`, the socket stays open for a while after all is delivered. */
void wk__linger(wk_stream *stream, wk__buffer unsent, bool awaits_peer);

#endif
