#ifndef WK_IO_FILE_H
#define WK_IO_FILE_H

#include <wakeful/stream.h>

/* A stream that either reads or writes `fd`, which it takes, on the blocking pool. */
wk_status wk__file_stream(wk_handle *handle, int fd, bool writable, wk_stream **out);

/* Blocks until all is written. */
wk_status wk__write_fully(int fd, const char *bytes, size_t length);

#endif
