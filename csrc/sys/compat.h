/* What some systems have under another name. */
#ifndef WK_SYS_COMPAT_H
#define WK_SYS_COMPAT_H

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#ifdef __APPLE__

#include <crt_externs.h>

#define WK__ENVIRONMENT (*_NSGetEnviron())
#define WK__TCP_KEEP_IDLE TCP_KEEPALIVE
#define WK__ACCESSED st_atimespec
#define WK__MODIFIED st_mtimespec
#define WK__CHANGED st_ctimespec

/* There, fsync leaves the data in the drive's cache. */
#define wk__sync_file(fd, data_only) fcntl(fd, F_FULLFSYNC)

#else

#ifdef _WIN32
#define WK__ENVIRONMENT NULL /* wk__child_start adds it */
#else
extern char **environ; /* NOLINT(readability-redundant-declaration): only some systems declare it */
#define WK__ENVIRONMENT environ
#endif

#define WK__TCP_KEEP_IDLE TCP_KEEPIDLE
#define WK__ACCESSED st_atim
#define WK__MODIFIED st_mtim
#define WK__CHANGED st_ctim
#define wk__sync_file(fd, data_only) ((data_only) ? fdatasync(fd) : fsync(fd))

#endif

/* Whether a server needs SO_REUSEADDR to restart while its old connections linger. On Windows it
 * does not, and the option would let it take a port that is in use. */
#ifdef _WIN32
#define WK__RESTART_NEEDS_REUSE 0
#else
#define WK__RESTART_NEEDS_REUSE 1
#endif

/* TCP options that only some systems have, or -1. */
#ifdef TCP_DEFER_ACCEPT
#define WK__TCP_DEFER_ACCEPT TCP_DEFER_ACCEPT
#else
#define WK__TCP_DEFER_ACCEPT (-1)
#endif

#ifdef TCP_FASTOPEN
#define WK__TCP_FAST_OPEN TCP_FASTOPEN
#else
#define WK__TCP_FAST_OPEN (-1)
#endif

#ifdef TCP_FASTOPEN_CONNECT
#define WK__TCP_FAST_OPEN_CONNECT TCP_FASTOPEN_CONNECT
#else
#define WK__TCP_FAST_OPEN_CONNECT (-1)
#endif

/* Opens a directory that need not be readable. */
#if defined(O_PATH)
#define WK__SEARCH_ONLY O_PATH
#elif defined(O_SEARCH)
#define WK__SEARCH_ONLY O_SEARCH
#else
#define WK__SEARCH_ONLY O_RDONLY
#endif

#ifdef __NetBSD__
#define wk__spawn_add_chdir posix_spawn_file_actions_addchdir
#else
#define wk__spawn_add_chdir posix_spawn_file_actions_addchdir_np
#endif

#endif
