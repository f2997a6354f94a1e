/* The calls that take any fd. Each passes it on to the code for its kind. */
#include "sys/fd.h"

#include "sys/windows/waitable.h"

#include <winternl.h>

static bool needs_waitable(wk__win_kind kind) {
    return kind == WK__WIN_PIPE || kind == WK__WIN_CONSOLE || kind == WK__WIN_PROCESS;
}

/* A standard stream's handle is also the C runtime's, which closes it. */
int close(int fd) {
    if (fd >= 0 && fd <= STDERR_FILENO) {
        return _close(fd);
    }
    wk__waitable_detach(fd);
    int saved_errno = errno;
    if (closesocket(wk__win_socket(fd)) == 0) {
        return 0;
    }
    if (WSAGetLastError() == WSAEWOULDBLOCK) {
        /* Its user has asked for a close that waits, which a non-blocking socket refuses. */
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
        errno = saved_errno;
        return wk__win_check(closesocket(wk__win_socket(fd)) == 0);
    }
    return wk__win_check(CloseHandle(wk__win_handle(fd)));
}

ssize_t read(int fd, void *bytes, size_t length) {
    wk__waitable *waitable = wk__waitable_of(fd);
    if (waitable) {
        return wk__waitable_read(waitable, bytes, length);
    }
    return wk__win_kind_of(fd) == WK__WIN_SOCKET ? recv(fd, bytes, length, 0)
                                                 : wk__win_read(fd, bytes, length);
}

ssize_t write(int fd, const void *bytes, size_t length) {
    wk__waitable *waitable = wk__waitable_of(fd);
    if (waitable) {
        return wk__waitable_write(waitable, bytes, length);
    }
    return wk__win_kind_of(fd) == WK__WIN_SOCKET ? send(fd, bytes, length, 0)
                                                 : wk__win_write(fd, bytes, length);
}

ssize_t wk__write_quietly(int fd, const void *bytes, size_t length) {
    return write(fd, bytes, length);
}

int wk__fd_flush(int fd) {
    wk__waitable *waitable = wk__waitable_of(fd);
    return waitable ? wk__waitable_flush(waitable) : 0;
}

static int duplicate(int fd) {
    wk__win_kind kind = wk__win_kind_of(fd);
    if (kind == WK__WIN_INVALID) {
        return wk__win_refuse(EBADF);
    }
    if (kind == WK__WIN_SOCKET) {
        return wk__win_duplicate_socket(fd);
    }
    HANDLE handle = wk__win_duplicate(wk__win_handle(fd), false);
    int copy = handle ? HandleToLong(handle) : -1;
    if (handle && needs_waitable(kind) && !wk__waitable_attach(copy, kind, wk__waitable_of(fd))) {
        CloseHandle(handle);
        return -1;
    }
    return copy;
}

static int access_mode(int fd) {
    ACCESS_MASK rights = 0;
    if (!NT_SUCCESS(NtQueryInformationFile(wk__win_handle(fd), &(IO_STATUS_BLOCK){0}, &rights,
                                           sizeof rights, FileAccessInformation))) {
        return wk__win_refuse(EBADF);
    }
    bool writes = rights & (FILE_WRITE_DATA | FILE_APPEND_DATA);
    return !writes ? O_RDONLY : rights & FILE_READ_DATA ? O_RDWR : O_WRONLY;
}

/* A file has no mode to set: O_NONBLOCK is 0. */
int fcntl(int fd, int command, ...) {
    if (command == F_DUPFD_CLOEXEC || command == F_GETFL) {
        return command == F_GETFL ? access_mode(fd) : duplicate(fd);
    }
    return wk__win_kind_of(fd) == WK__WIN_INVALID ? wk__win_refuse(EBADF) : 0;
}

int ioctl(int fd, unsigned long request, int *value) {
    if (ioctlsocket(wk__win_socket(fd), (long)request, (u_long *)value) == 0) {
        return 0;
    }
    wk__win_kind kind = wk__win_kind_of(fd);
    if (kind == WK__WIN_INVALID || request != FIONBIO) {
        return wk__win_refuse(kind == WK__WIN_INVALID ? EBADF : ENOTTY);
    }
    if (!needs_waitable(kind)) {
        return 0; /* a file has no such mode */
    }
    wk__waitable *waitable = wk__waitable_of(fd);
    if (!waitable && !(waitable = wk__waitable_attach(fd, kind, NULL))) {
        return -1;
    }
    wk__waitable_set_private(waitable, *value != 0);
    return 0;
}

int isatty(int fd) {
    return wk__win_kind_of(fd) == WK__WIN_CONSOLE;
}

static short poll_one(int fd, short events) {
    wk__waitable *waitable = wk__waitable_of(fd);
    if (waitable) {
        return wk__waitable_poll(waitable, events, true);
    }
    wk__win_kind kind = wk__win_kind_of(fd);
    if (kind == WK__WIN_SOCKET) {
        return wk__win_poll_socket(fd, events);
    }
    if (needs_waitable(kind)) {
        return wk__handle_poll(wk__win_handle(fd), kind, events);
    }
    return kind == WK__WIN_INVALID ? POLLNVAL : events;
}

/* No call of Windows waits for fds of every kind. The library waits here only on the pool, for a
 * named pipe that was opened as a file, so looking again after each tick of the clock will do. */
int wk__posix_poll(struct pollfd *fds, size_t count, int milliseconds) {
    uint64_t start = GetTickCount64();
    for (;; Sleep(1)) {
        int ready = 0;
        for (struct pollfd *each = fds; each < fds + count; each++) {
            each->revents = each->fd < 0 ? 0 : poll_one(each->fd, each->events);
            ready += each->revents != 0;
        }
        if (ready || (milliseconds >= 0 && GetTickCount64() - start >= (uint64_t)milliseconds)) {
            return ready;
        }
    }
}

int wk__fd_pipe(int ends[2], bool blocks) {
    HANDLE reading;
    HANDLE writing;
    if (wk__win_check(CreatePipe(&reading, &writing, NULL, PIPE_BUF)) != 0) {
        return -1;
    }
    ends[0] = HandleToLong(reading);
    ends[1] = HandleToLong(writing);
    if (!blocks &&
        (ioctl(ends[0], FIONBIO, &(int){1}) != 0 || ioctl(ends[1], FIONBIO, &(int){1}) != 0)) {
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    return 0;
}

/* A duplicate never blocks, and leaves the mode of the original alone. */
int wk__fd_reopen(int fd, bool is_terminal) {
    (void)is_terminal;
    return duplicate(fd);
}

int wk__fd_path(int fd, char *path, size_t size) {
    static const wchar_t prefix[] = L"\\\\?\\";
    wchar_t wide[PATH_MAX];
    char whole[PATH_MAX];
    if (wk__win_kind_of(fd) != WK__WIN_FILE) {
        return wk__win_refuse(ENOTSUP);
    }
    DWORD count = GetFinalPathNameByHandleW(wk__win_handle(fd), wide, PATH_MAX, 0);
    if (count == 0 || count >= PATH_MAX) {
        return count ? wk__win_refuse(ENAMETOOLONG) : wk__win_check(false);
    }
    size_t skipped = wcslen(prefix);
    skipped = wcsncmp(wide, prefix, skipped) == 0 && wide[skipped + 1] == L':' ? skipped : 0;
    if (wk__win_narrow(wide + skipped, -1, whole, sizeof whole) < 0) {
        return -1;
    }
    (void)snprintf(path, size, "%s", whole);
    return 0;
}
