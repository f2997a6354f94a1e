/* What the files of this folder share. They allocate with malloc, since a helper thread may outlive
 * a host's allocator. */
#ifndef WK_SYS_WINDOWS_WIN32_H
#define WK_SYS_WINDOWS_WIN32_H

#include "sys/windows/sockets.h"

#include <stdbool.h>

static inline HANDLE wk__win_handle(int fd) {
    static const DWORD standard[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    /* A handle is a multiple of 4. Other numbers would pass for a neighbour, or this process. */
    if (fd < 0 || (fd > STDERR_FILENO && fd % 4 != 0)) {
        return NULL;
    }
    HANDLE handle = fd <= STDERR_FILENO ? GetStdHandle(standard[fd]) : LongToHandle(fd);
    return handle == INVALID_HANDLE_VALUE ? NULL : handle;
}

static inline SOCKET wk__win_socket(int fd) {
    return (SOCKET)wk__win_handle(fd);
}

/* These set errno, and return -1: for an errno, an error of Windows or Winsock, and one of libuv.
 */
int wk__win_refuse(int number);
int wk__win_fail(DWORD error);
int wk__win_fail_uv(int error);

/* Returns 0 for a call of Windows that has succeeded, and otherwise fails with its error. */
static inline int wk__win_check(BOOL has_succeeded) {
    return has_succeeded ? 0 : wk__win_fail(GetLastError());
}

/* The caller frees the result. NULL, with errno set, also if `text` is not UTF-8. */
wchar_t *wk__win_widen(const char *text);

/* Stores UTF-8 and a final zero, and returns its length or -1. A `count` of -1 ends at a zero. */
int wk__win_narrow(const wchar_t *text, int count, char *into, size_t size);

typedef enum wk__win_kind {
    WK__WIN_INVALID,
    WK__WIN_FILE,
    WK__WIN_DEVICE, /* such as NUL */
    WK__WIN_SOCKET,
    WK__WIN_PIPE,
    WK__WIN_CONSOLE,
    WK__WIN_PROCESS
} wk__win_kind;

wk__win_kind wk__win_kind_of(int fd);

/* NULL on failure. */
HANDLE wk__win_duplicate(HANDLE handle, bool is_inheritable);
bool wk__win_is_same_object(HANDLE first, HANDLE second);

/* As read and write, for a file, or a pipe that may block. */
ssize_t wk__win_read(int fd, void *bytes, size_t length);
ssize_t wk__win_write(int fd, const void *bytes, size_t length);

/* Once for the process; it is never cleaned up. */
void wk__win_start_winsock(void);

int wk__win_duplicate_socket(int fd);

/* Returns the `revents` of a socket as they are now. */
short wk__win_poll_socket(int fd, short events);

#endif
