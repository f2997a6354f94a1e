/* The form of a path, where systems differ. */
#ifndef WK_SYS_PATH_H
#define WK_SYS_PATH_H

#include <stddef.h>

#ifdef _WIN32

#define WK__TEMPORARY_VARIABLE "TEMP"
#define WK__TEMPORARY_FALLBACK "."

/* Makes each separator a slash. */
void wk__path_use_slashes(char *path);

/* The length of the start that says where a path begins, such as "/" or "C:/"; or 0. */
size_t wk__path_root_length(const char *path);

#else

/* What names the directory for temporary files, and the directory if that is not set. */
#define WK__TEMPORARY_VARIABLE "TMPDIR"
#define WK__TEMPORARY_FALLBACK "/tmp"

#define wk__path_use_slashes(path) (void)(path)

static inline size_t wk__path_root_length(const char *path) {
    return path[0] == '/';
}

#endif

#endif
