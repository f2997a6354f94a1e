/* The watch without epoll: libuv polls a duplicate of the user's fd, which the user cannot close.
 * So the file stays open until its source is freed. */
#include "driver/watch.h"

#if !WK__LINUX

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only the kernel knows which devices it can poll: a terminal, but not /dev/null. The driver's own
 * loop is the holder's, so this asks through one of its own. */
static wk_status check_device(int fd) {
    uv_loop_t loop;
    int result = uv_loop_init(&loop);
    if (result != 0) {
        return wk_status_from_errno(-result);
    }
    uv_poll_t handle;
    int user_flags = fcntl(fd, F_GETFL);
    result = uv_poll_init(&loop, &handle, fd);
    if (result == 0) {
        fcntl(fd, F_SETFL, user_flags);
        uv_close((uv_handle_t *)&handle, NULL);
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    uv_loop_close(&loop);
    return result == 0 ? WK_OK : WK_E_PERM;
}

wk_status wk__watch_add(wk_io *io) {
    struct stat file;
    if (fstat(io->fd, &file) != 0) {
        return wk_status_from_errno(errno);
    }
    if (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) {
        return WK_E_PERM;
    }
    wk_status status = S_ISCHR(file.st_mode) ? check_device(io->fd) : WK_OK;
    if (status != WK_OK) {
        return status;
    }
    io->own_fd = fcntl(io->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return io->own_fd >= 0 ? WK_OK : wk_status_from_errno(errno);
}

bool wk__watch_takes_owned(size_t others) {
    (void)others;
    return false;
}

int wk__watch_outer_fd(wk__driver *driver) {
    return uv_backend_fd(&driver->loop);
}

/* Every source is libuv's here, so the watch never has an fd, and the rest has nothing to do. */

void wk__watch_remove(wk_io *io) {
    (void)io;
}

wk_status wk__watch_arm(wk_io *io, uint32_t directions) {
    (void)io;
    (void)directions;
    return WK_E_UNSUPPORTED;
}

bool wk__watch_wait(wk__driver *driver, int milliseconds) {
    (void)driver;
    (void)milliseconds;
    return true;
}

void wk__watch_trim(wk__driver *driver) {
    (void)driver;
}

void wk__watch_stop(wk__driver *driver) {
    (void)driver;
}

#endif
