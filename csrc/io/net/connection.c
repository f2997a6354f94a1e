/* The transport of a connected socket, and above all its close.
 *
 * If a socket is closed with input unread, or gets some afterwards, the kernel resets the
 * connection and discards what it has yet to send. So a closed stream sends its last bytes and its
 * FIN, and then discards input until the peer has acknowledged them or has ended its own half.
 *
 * A cut stream sends no FIN. It is reset, once the peer has the writes that succeeded.
 *
 * Giving up is a plain close. The kernel then sends on, and the peer sees a clean end only after
 * every byte.
 *
 * Every call says MSG_DONTWAIT, because a socket that a child has inherited is blocking. */
#include "io/net/connection.h"

#include "base/alloc.h"
#include "io/stream/transport.h"
#include "runtime/closing.h"
#include "sys/fd.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

enum { DISCARD_SIZE = 16384, DISCARDS_PER_STEP = 64, SMALL_SEND_BUFFER = 256 * 1024 };

typedef struct lingering {
    wk__closing closing;
    wk_io *io;
    int fd;
    wk__buffer unsent;
    size_t expendable; /* the last bytes that were sent, which belong to a write that was cut */
    size_t left;       /* undelivered bytes, at the last step */
    bool is_tcp;
    bool is_cut;
    bool awaits_peer;
    bool has_shut_down;
} lingering;

static bool is_tcp(int fd) {
    wk__endpoint local;
    return wk__endpoint_of(fd, false, &local) &&
           (local.as.any.sa_family == AF_INET || local.as.any.sa_family == AF_INET6);
}

/* False if the connection has failed. */
static bool send_unsent(lingering *self) {
    while (wk__buffer_length(&self->unsent) > 0) {
        ssize_t count = send(self->fd, wk__buffer_bytes(&self->unsent),
                             wk__buffer_length(&self->unsent), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0) {
            return errno == EAGAIN || errno == EINTR || errno == ENOBUFS;
        }
        wk__buffer_consume(&self->unsent, (size_t)count);
    }
    return true;
}

/* What the kernel holds survives the process, so a small buffer is enlarged for the last bytes. */
static void make_room(int fd) {
    int size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size}) == 0 &&
        size < SMALL_SEND_BUFFER) {
        (void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SMALL_SEND_BUFFER}, sizeof size);
    }
}

typedef enum input { QUIET, SOME, MORE, ENDED, FAILED } input;

static input discard_input(int fd) {
    char bytes[DISCARD_SIZE];
    for (int turn = 0; turn < DISCARDS_PER_STEP; turn++) {
        ssize_t count = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (count == 0) {
            return ENDED;
        }
        if (count < 0 && errno != EINTR) {
            return errno != EAGAIN ? FAILED : turn > 0 ? SOME : QUIET;
        }
    }
    return MORE;
}

static wk__closing_step step_lingering(wk__closing *closing) {
    lingering *self = (lingering *)closing;
    if (!send_unsent(self)) {
        return WK__CLOSING_ENDED;
    }
    size_t left = wk__buffer_length(&self->unsent);
    if (left == 0 && self->is_cut && !self->is_tcp) {
        return WK__CLOSING_ENDED;
    }
    if (left == 0 && !self->is_cut && !self->has_shut_down) {
        /* A Unix peer has the bytes already. Once it can send no more, the input can be emptied. */
        self->has_shut_down = true;
        (void)wk__fd_shut_down(self->fd, self->is_tcp || self->awaits_peer ? SHUT_WR : SHUT_RDWR);
    }
    input found = discard_input(self->fd);
    wk__endpoint peer;
    if (found == FAILED ||
        (found == ENDED && (self->has_shut_down || !wk__endpoint_of(self->fd, true, &peer)))) {
        return WK__CLOSING_ENDED;
    }
    left += self->is_tcp ? wk__count_unacknowledged(self->fd, self->has_shut_down) : 0;
    if (left <= self->expendable && (self->is_tcp || found != MORE)) {
        return self->awaits_peer ? WK__CLOSING_DELIVERED : WK__CLOSING_ENDED;
    }
    bool has_advanced = left < self->left;
    self->left = left;
    return has_advanced                     ? WK__CLOSING_ADVANCED
           : found == SOME || found == MORE ? WK__CLOSING_BUSY
                                            : WK__CLOSING_STALLED;
}

static bool get_address(int fd, bool peer, wk_address *out) {
    wk__endpoint endpoint;
    return wk__endpoint_of(fd, peer, &endpoint) && wk__endpoint_describe(&endpoint, out) == WK_OK;
}

static bool has_address(int fd, bool peer, const wk_address *wanted) {
    wk_address address;
    return get_address(fd, peer, &address) && address.port == wanted->port &&
           strcmp(address.host, wanted->host) == 0;
}

static bool has_reader_among(wk__closing *closing, wk__link *connections) {
    const lingering *self = (lingering *)closing;
    wk_address near;
    wk_address far;
    if (!self->is_tcp || !get_address(self->fd, false, &near) ||
        !get_address(self->fd, true, &far)) {
        return false;
    }
    wk__list_each (link, connections) {
        wk_stream *other = wk__container_of(link, wk_stream, in_connections);
        int fd = other->resource.fd;
        wk_address local;
        if (other->local_port == 0 && get_address(fd, false, &local)) {
            other->local_port = local.port;
        }
        if (other->local_port == far.port && has_address(fd, true, &near) &&
            has_address(fd, false, &far)) {
            return true;
        }
    }
    return false;
}

static void release_lingering(wk__closing *closing) {
    lingering *self = (lingering *)closing;
    wk__buffer_clear(&self->unsent);
    wk_io_free(self->io);
    wk__delete(self);
}

static const wk__closing_type lingering_type = {step_lingering, has_reader_among,
                                                release_lingering};

void wk__connection_set_reset(wk_stream *stream, bool resets) {
    struct linger option = {.l_onoff = resets};
    (void)setsockopt(stream->resource.fd, SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

static bool can_reset(wk_stream *stream) {
    return is_tcp(stream->resource.fd);
}

static bool user_wants_reset(int fd) {
    struct linger option = {0};
    return getsockopt(fd, SOL_SOCKET, SO_LINGER, &option, &(socklen_t){sizeof option}) == 0 &&
           option.l_onoff && option.l_linger == 0;
}

/* For a whole stream with nothing unsent: true if the kernel's own close is the right one. */
static bool closes_plainly(wk_stream *stream) {
    int fd = stream->resource.fd;
    bool is_lent = wk__load(&stream->is_lent);
    bool is_used = stream->has_read || stream->has_written || stream->has_shut_down;
    if (stream->has_read_end || !is_used || wk__load(&stream->is_inherited) ||
        (is_lent && user_wants_reset(fd))) {
        return true;
    }
    /* A reset is how a peer learns that none of its input was read. And a FIN of ours would also
     * end the duplicates of a lent fd. Both give way to bytes that are still under way. */
    bool refuses_input = !stream->has_read && !stream->has_shut_down;
    int waiting = 0;
    return (refuses_input || is_lent) && ioctl(fd, FIONREAD, &waiting) == 0 &&
           (waiting > 0 ? refuses_input : is_lent) &&
           (!is_tcp(fd) || wk__count_unacknowledged(fd, stream->has_shut_down) == 0);
}

void wk__linger(wk_stream *stream, wk__buffer unsent, bool awaits_peer) {
    wk__resource *resource = &stream->resource;
    bool is_cut = wk__stream_is_cut(stream);
    if (wk__closings_are_forked(resource->handle)) {
        wk__buffer_clear(&unsent); /* the connection is still the parent's */
        return;
    }
    wk__closings_remove_connection(resource->handle, &stream->in_connections);
    if (!is_cut && wk__buffer_length(&unsent) == 0 && closes_plainly(stream)) {
        wk__buffer_clear(&unsent);
        return;
    }
    lingering plan = {.closing.type = &lingering_type,
                      .io = resource->io,
                      .fd = resource->fd,
                      .unsent = unsent,
                      .left = SIZE_MAX,
                      .is_tcp = is_tcp(resource->fd),
                      .is_cut = is_cut};
    plan.awaits_peer = awaits_peer && plan.is_tcp && !is_cut;
    if (stream->unfinished > 0) {
        size_t held = wk__buffer_length(&unsent);
        plan.expendable = stream->unfinished > held ? stream->unfinished - held : 0;
        wk__buffer_clear(&plan.unsent);
    }
    if (send_unsent(&plan) && wk__buffer_length(&plan.unsent) > 0) {
        make_room(plan.fd);
    }
    wk__closing_step found = step_lingering(&plan.closing);
    lingering *self = found == WK__CLOSING_ENDED ? NULL : wk_alloc(sizeof *self);
    if (!self) {
        wk__buffer_clear(&plan.unsent);
        return;
    }
    *self = plan;
    self->closing.is_delivered = found == WK__CLOSING_DELIVERED;
    resource->io = NULL;
    wk_io_forget(self->io, WK_READABLE | WK_WRITABLE);
    wk__closings_add(resource->handle, &self->closing);
}

static ssize_t receive(int fd, void *bytes, size_t length) {
    return recv(fd, bytes, length, MSG_DONTWAIT);
}

/* A Unix peer that ends its half, and later closes with input unread, has still sent it whole. */
static ssize_t receive_after_end(int fd, void *bytes, size_t length) {
    ssize_t count = receive(fd, bytes, length);
    return count < 0 && errno == ECONNRESET ? 0 : count;
}

ssize_t wk__send_quietly(int fd, const void *bytes, size_t length) {
    return send(fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static wk_status read_socket(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                             size_t *count) {
    wk__read_call call = stream->has_read_end ? receive_after_end : receive;
    return wk__transport_read(stream, cx, call, buffer, capacity, count);
}

static wk_status write_socket(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                              size_t *count) {
    return wk__transport_write(stream, cx, wk__send_quietly, stream->resource.fd, data, length,
                               count);
}

static wk_status shut_down_socket(wk_stream *stream, wk_context *cx) {
    (void)cx;
    stream->has_shut_down = true;
    return wk__fd_shut_down(stream->resource.fd, SHUT_WR) == 0 ? WK_OK : wk__errno_status();
}

static void close_socket(wk_stream *stream) {
    wk__linger(stream, (wk__buffer){0}, false);
}

const wk__transport wk__socket_transport = {
    .read = read_socket,
    .write = write_socket,
    .shutdown = shut_down_socket,
    .close = close_socket,
    .set_reset = wk__connection_set_reset,
    .shows_cut = can_reset,
};

wk_status wk__connection_open(wk_handle *handle, int fd, uint32_t ready, wk_stream **out) {
    wk_status status = wk__stream_open(handle, &wk__socket_transport, fd, ready, out);
    if (*out) {
        /* It may be the reader of a connection that is closing. */
        wk__closings_add_connection((*out)->resource.handle, &(*out)->in_connections);
    }
    return status;
}

wk_status wk__connection_begin(int fd, const wk__endpoint *remote, bool *is_done) {
    *is_done = connect(fd, &remote->as.any, remote->length) == 0;
    return *is_done || errno == EINPROGRESS || errno == EINTR ? WK_OK : wk__errno_status();
}

wk_status wk__connection_failure(wk_stream *stream) {
    int error = 0;
    if (getsockopt(stream->resource.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) !=
        0) {
        return wk__errno_status();
    }
    /* A connection outlives some errors, and EPIPE follows a clean end of the peer's half. */
    wk__endpoint peer;
    if (error && error != ECONNRESET &&
        (error == EPIPE || wk__endpoint_of(stream->resource.fd, true, &peer))) {
        return wk_status_from_errno(error);
    }
    if (error) {
        wk__store(&stream->failure, wk_status_from_errno(error));
    }
    return wk__load(&stream->failure);
}

wk_status wk_stream_from_fd(wk_handle *handle, wk_fd fd, wk_stream **out) {
    struct stat kind;
    *out = NULL;
    if (fstat(fd, &kind) != 0) {
        return wk__errno_status();
    }
    uint32_t ready = WK_READABLE | WK_WRITABLE;
    wk_status status = S_ISSOCK(kind.st_mode)
                           ? wk__connection_open(handle, fd, ready, out)
                           : wk__stream_open(handle, &wk__pipe_transport, fd, ready, out);
    if (*out) {
        (*out)->is_lent = true;
    }
    return status;
}
