/* What macOS has under another name. */
#ifndef WK_IO_COMPAT_H
#define WK_IO_COMPAT_H

#ifdef __APPLE__

#include <crt_externs.h>

#define WK__ENVIRONMENT (*_NSGetEnviron())
#define WK__TCP_KEEP_IDLE TCP_KEEPALIVE
#define WK__ACCESSED st_atimespec
#define WK__MODIFIED st_mtimespec
#define WK__CHANGED st_ctimespec

#else

extern char **environ; /* NOLINT(readability-redundant-declaration): only some systems declare it */

#define WK__ENVIRONMENT environ
#define WK__TCP_KEEP_IDLE TCP_KEEPIDLE
#define WK__ACCESSED st_atim
#define WK__MODIFIED st_mtim
#define WK__CHANGED st_ctim

#endif

#endif
