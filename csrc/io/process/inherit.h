/* Letting a child inherit one of our streams. */
#ifndef WK_IO_PROCESS_INHERIT_H
#define WK_IO_PROCESS_INHERIT_H

#include <wakeful/stream.h>

/* Readies `stream` to be the child's standard stream `number`, and stores a duplicate of its fd,
 * which the caller owns. */
wk_status wk__inherit_begin(wk_stream *stream, int number, int *duplicate);

/* Follows each success of that, while the duplicate is still open. */
void wk__inherit_end(wk_stream *stream, int duplicate, bool has_started);

#endif
