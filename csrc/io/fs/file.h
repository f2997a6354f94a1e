#ifndef WK_IO_FS_FILE_H
#define WK_IO_FS_FILE_H

#include <wakeful/stream.h>

/* A stream that uses `fd`, which it takes, in `directions`, on the blocking pool. */
wk_status wk__file_stream(wk_handle *handle, int fd, uint32_t directions, wk_stream **out);

#endif
