/* Opening a file, in steps that the ring and the pool share.
 *
 * A path may name a FIFO or a terminal, where a call can block for ever. So every file is opened
 * with O_NONBLOCK, and all waiting is done on the pool, in wk__call_wait. */
#include "io/fs/fs.h"
#include "runtime/handle.h"
#include "sys/status.h"

#include <fcntl.h>
#include <poll.h>

static wk__mounts *mounts(void) {
    return &wk_handle_current()->ring.mounts;
}

static wk_status take_facts(wk__fs_request *self, wk_value *out) {
    self->failure = wk__fs_reply(self);
    self->perform = self->after_look_up;
    return self->perform(self, out);
}

wk_status wk__fs_look_up(wk__fs_request *self, bool follow, wk__fs_step next, wk_value *out) {
    if (follow && wk__describe_local_path(mounts(), self->path, &self->file.facts)) {
        self->is_local = S_ISREG(self->file.facts.st_mode);
        self->perform = next;
        return next(self, out);
    }
    self->after_look_up = next;
    wk__syscall look = {.kind = WK__SYS_STAT,
                        .path = self->path,
                        .flags = follow ? 0 : AT_SYMLINK_NOFOLLOW,
                        .buffer = &self->file};
    return wk__fs_then(self, look, take_facts);
}

static int flags_for(uint32_t how) {
    static const int modes[] = {
        [WK_FILE_READ] = O_RDONLY,
        [WK_FILE_WRITE] = O_WRONLY | O_CREAT | O_TRUNC,
        [WK_FILE_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
        [WK_FILE_CREATE] = O_WRONLY | O_CREAT | O_EXCL,
    };
    int mode = modes[how & ~(uint32_t)WK_FILE_UPDATE];
    mode = how & WK_FILE_UPDATE ? (mode & ~O_ACCMODE) | O_RDWR : mode;
    return mode | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
}

void wk__fs_allow_blocking(const wk__fs_request *self) {
    /* Some devices have no way to change it, and never block. */
    (void)fcntl(self->fd, F_SETFL, flags_for(self->how) & ~O_NONBLOCK);
}

static wk_status examine_fd(wk__fs_request *self, wk_value *out) {
    struct stat *facts = &self->file.facts;
    self->is_local = wk__describe_local_fd(mounts(), self->fd, facts) && S_ISREG(facts->st_mode);
    if (self->is_local) {
        wk__fs_allow_blocking(self); /* or a ring may refuse to wait for the disk */
    } else if (!wk__call_may_block(self->call)) {
        return WK_OK;
    } else if (fstat(self->fd, facts) != 0) {
        return wk__errno_status();
    }
    self->perform = self->use_fd;
    return self->perform(self, out);
}

static bool is_fifo(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

static wk_status take_fd(wk__fs_request *self, wk_value *out) {
    wk_status status = wk__fs_reply(self);
    if (status == WK_OK) {
        self->fd = (int)wk__call_reply(self->call)->result;
        self->perform = examine_fd;
        return examine_fd(self, out);
    }
    /* A blocking open would wait for a lease to be given up, or for a FIFO's reader. */
    if (status != WK_E_AGAIN && status != WK_E_NXIO) {
        return status;
    }
    if (!wk__call_may_block(self->call)) {
        return WK_OK;
    }
    if (status == WK_E_AGAIN || is_fifo(self->path)) {
        self->pause = wk__fs_next_pause(self->pause);
        status = wk__call_wait(self->call, &(struct pollfd){.fd = -1}, self->pause);
    }
    return status == WK_OK ? wk__fs_then(self, *wk__call_reply(self->call), take_fd) : status;
}

static wk_status open_now(wk__fs_request *self, bool has_effect) {
    wk_status status = has_effect ? wk__call_commit(self->call) : wk__call_check(self->call);
    wk__syscall open = {.kind = WK__SYS_OPEN,
                        .may_run_inline = self->is_local,
                        .path = self->path,
                        .flags = flags_for(self->how),
                        .permissions = self->permissions};
    return status == WK_OK ? wk__fs_then(self, open, take_fd) : status;
}

/* Reading a FIFO or a device takes its data, and opening a FIFO releases a writer that waits. */
static wk_status open_to_read(wk__fs_request *self, wk_value *out) {
    (void)out;
    mode_t mode = self->failure == WK_OK ? self->file.facts.st_mode : 0;
    bool has_effect = S_ISFIFO(mode) || S_ISCHR(mode);
    return has_effect && !wk__call_may_block(self->call) ? WK_OK : open_now(self, has_effect);
}

wk_status wk__open_file(wk__fs_request *self, wk_value *out) {
    if ((self->how & ~(uint32_t)WK_FILE_UPDATE) > WK_FILE_CREATE) {
        return WK_E_INVALID;
    }
    return self->how == WK_FILE_READ ? wk__fs_look_up(self, true, open_to_read, out)
                                     : open_now(self, true);
}
