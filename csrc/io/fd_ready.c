/* Waiting for an fd that stays its owner's. */
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

static bool is_ready_now(int fd, short events) {
    if (poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0) {
        return true;
    }
    /* The wrong end of a pipe never becomes ready. */
    int wrong_mode = events == POLLIN ? O_WRONLY : O_RDONLY;
    errno = (fcntl(fd, F_GETFL) & O_ACCMODE) == wrong_mode ? EBADF : EAGAIN;
    return false;
}

/* Waiting for any fd is an operation on a shared stream of its own. */

typedef struct awaiting {
    wk__operation operation;
    uint32_t direction;
} awaiting;

static short poll_events(uint32_t direction) {
    return direction == WK_READABLE ? POLLIN : POLLOUT;
}

static wk_status attempt_ready(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    awaiting *self = state;
    wk__resource *resource = self->operation.resource;
    wk_status status = WK_OK;
    while (resource->io &&
           (status = wk_io_poll(resource->io, self->direction, cx->waker)) == WK_OK &&
           !is_ready_now(resource->fd, poll_events(self->direction))) {
        wk_io_clear(resource->io, self->direction);
    }
    return status;
}

static const wk__operation_type ready_type = {
    WK__OPERATION_VTABLE("fd readiness"),
    sizeof(awaiting),
    WK_READABLE | WK_WRITABLE,
    attempt_ready,
    NULL,
};

wk_future wk_fd_ready(wk_handle *handle, int32_t fd, uint32_t direction) {
    if (direction != WK_READABLE && direction != WK_WRITABLE) {
        return wk_fail(WK_E_INVALID);
    }
    wk_stream *stream;
    wk_status status = wk_stream_share_fd(handle, fd, &stream);
    if (status != WK_OK) {
        return wk_fail(status);
    }
    wk_future future;
    awaiting *self = wk__operation_new(&ready_type, stream, &future);
    if (self) {
        self->direction = direction;
    }
    wk_stream_release(stream);
    return future;
}
