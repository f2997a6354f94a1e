#ifndef WK_IO_SIGPIPE_H
#define WK_IO_SIGPIPE_H

#include <sys/types.h>

/* write(), but it raises no SIGPIPE. */
ssize_t wk__write_quietly(int fd, const void *bytes, size_t length);

#endif
