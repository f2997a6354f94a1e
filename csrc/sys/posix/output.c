#include "sys/output.h"

#include "sys/fd.h"
#include "sys/status.h"

#include <stdlib.h>
#include <sys/file.h>

wk_status wk__output_open(const char *path, int *fd) {
    /* Without O_NONBLOCK, a FIFO would hold us until it has a reader. */
    *fd = wk__fd_above_stdio(open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
    if (*fd < 0) {
        return wk__errno_status();
    }
    if (flock(*fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(*fd);
        return WK_E_BUSY;
    }
    wk__output_cut(*fd, 0);
    return WK_OK;
}

wk_status wk__output_write(int fd, const char *bytes, size_t length, uint64_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t count = pwrite(fd, bytes + done, length - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) {
            return wk__errno_status();
        }
        done += count > 0 ? (size_t)count : 0;
    }
    return WK_OK;
}

void wk__output_cut(int fd, uint64_t length) {
    (void)!ftruncate(fd, (off_t)length); /* a device has no length */
}

void wk__output_close(int fd) {
    flock(fd, LOCK_UN); /* a forked child's copy of the fd would keep the lock */
    close(fd);
}

const char *wk__output_setting(const char *name) {
    const char *value = getenv(name);
    return value && getuid() == geteuid() && getgid() == getegid() ? value : NULL;
}

int wk__process_id(void) {
    return (int)getpid();
}
