/* One system call on a file, as data: a ring can be handed it, or a thread can block in it. */
#ifndef WK_SYS_FILE_SYSCALL_H
#define WK_SYS_FILE_SYSCALL_H

#include <sys/stat.h>
#include <wakeful/base.h>

typedef enum wk__syscall_kind {
    WK__SYS_OPEN,    /* path, flags, permissions; returns an fd above 2 */
    WK__SYS_CLOSE,   /* fd */
    WK__SYS_READ,    /* fd, buffer, length, offset; returns a count */
    WK__SYS_WRITE,   /* the same */
    WK__SYS_SYNC,    /* fd; with flags other than 0, only what reading the data needs */
    WK__SYS_STAT,    /* path, flags as for fstatat; buffer is a wk__stat */
    WK__SYS_MKDIR,   /* path, permissions */
    WK__SYS_UNLINK,  /* path, flags as for unlinkat */
    WK__SYS_RENAME,  /* from path to other_path */
    WK__SYS_SYMLINK, /* at path, to other_path */
} wk__syscall_kind;

/* In place of an offset: use the fd's position, and move it. */
#define WK__AT_POSITION INT64_C(-1)

/* Has room for a ring's own form of the answer, which is converted in place. */
typedef union wk__stat {
    struct stat facts;
    uint64_t room[32];
} wk__stat;

typedef struct wk__syscall {
    wk__syscall_kind kind;

    /* A ring tries a call on the thread that submits it, unless it would wait. The kernel knows
     * that only for some calls on some file systems, so all others must leave this false: they go
     * straight to the ring's worker threads. */
    bool may_run_inline;

    int fd;
    int flags;
    uint32_t permissions;
    const char *path;
    const char *other_path;
    void *buffer;
    size_t length;
    int64_t offset;
    int64_t result; /* or a status, which is negative */
} wk__syscall;

/* Makes the call and stores its result. It may block. */
void wk__syscall_make(wk__syscall *call);

static inline wk_status wk__syscall_status(const wk__syscall *call) {
    return call->result < 0 ? (wk_status)call->result : WK_OK;
}

#endif
