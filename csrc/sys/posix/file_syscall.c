#include "sys/file_syscall.h"

#include "sys/compat.h"
#include "sys/fd.h"
#include "sys/status.h"

#include <limits.h>
#include <stdio.h>

static int64_t make(const wk__syscall *call) {
    size_t length = call->length < INT_MAX ? call->length : INT_MAX; /* macOS refuses more */
    bool has_offset = call->offset != WK__AT_POSITION;
    switch (call->kind) {
    case WK__SYS_OPEN:
        return wk__fd_above_stdio(open(call->path, call->flags, (mode_t)call->permissions));
    case WK__SYS_CLOSE:
        return close(call->fd) == 0 || errno == EINTR ? 0 : -1; /* EINTR leaves it closed too */
    case WK__SYS_READ:
        return has_offset ? pread(call->fd, call->buffer, length, (off_t)call->offset)
                          : read(call->fd, call->buffer, length);
    case WK__SYS_WRITE:
        return has_offset ? pwrite(call->fd, call->buffer, length, (off_t)call->offset)
                          : write(call->fd, call->buffer, length);
    case WK__SYS_SYNC:
        return wk__sync_file(call->fd, call->flags != 0);
    case WK__SYS_STAT:
        return fstatat(AT_FDCWD, call->path, call->buffer, call->flags);
    case WK__SYS_MKDIR:
        return mkdir(call->path, (mode_t)call->permissions);
    case WK__SYS_UNLINK:
        return unlinkat(AT_FDCWD, call->path, call->flags);
    case WK__SYS_RENAME:
        return rename(call->path, call->other_path);
    default:
        return symlink(call->other_path, call->path);
    }
}

void wk__syscall_make(wk__syscall *call) {
    int64_t result = make(call);
    call->result = result < 0 ? wk__errno_status() : result;
}
