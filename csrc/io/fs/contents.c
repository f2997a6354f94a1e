/* What is done with a file once it is open: reading it whole, writing it whole, or making a stream.
 * Only a local file gets here on the ring. All waiting for others is done in wk__call_wait. */
#include "io/fs/fs.h"
#include "io/stream/stream.h"
#include "runtime/handle.h"

#include <poll.h>
#include <unistd.h>

enum { READ_AHEAD = 4096 };

/* Makes one read. A `count` of 0 is the end of the file. */
static wk_status read_more(int fd, wk__buffer *contents, size_t *count) {
    wk_status status = wk__buffer_reserve(contents, READ_AHEAD);
    if (status != WK_OK) {
        return status;
    }
    ssize_t result = read(fd, contents->memory + contents->end, contents->capacity - contents->end);
    if (result < 0) {
        return wk__errno_status();
    }
    *count = (size_t)result;
    contents->end += *count;
    return WK_OK;
}

/* Once a FIFO's writer has hung up, the rest can be read without a wait, and closing would lose it.
 * So a cancel no longer stops the call. */
static wk_status unless_hung_up(wk_status status, struct pollfd *file) {
    bool has_hung_up = status == WK_E_CANCELLED && poll(file, 1, 0) > 0 && file->revents & POLLHUP;
    return has_hung_up ? WK_OK : status;
}

/* Waits as a blocking open of a FIFO would. Only a read tells whether there is a writer, so this
 * may add to `contents`. A hang-up means that a writer has come and gone. */
static wk_status await_writer(wk__call *call, int fd, wk__buffer *contents) {
    struct pollfd fifo = {.fd = fd, .events = POLLIN};
    wk_status status = WK_OK;
    for (int pause = 1; status == WK_OK; pause = wk__fs_next_pause(pause)) {
        size_t count = 0;
        status = read_more(fd, contents, &count);
        if (status != WK_OK || count > 0 || fifo.revents) {
            return status == WK_E_AGAIN ? WK_OK : status;
        }
        status = unless_hung_up(wk__call_wait(call, &fifo, pause), &fifo);
    }
    return status;
}

/* A FIFO or a terminal waits for readiness, so that no thread is left in a read or a write of it
 * after a cancel. */
static wk_status open_stream(wk__fs_request *self, wk_stream **out) {
    if (self->is_local) {
        return wk__file_stream(self, out);
    }
    bool can_wait = S_ISFIFO(self->file.facts.st_mode) || isatty(self->fd);
    if (can_wait && !(wk_handle_current()->flags & WK_RUNTIME_NO_IO)) {
        int fd = self->fd;
        self->fd = -1;
        return wk__stream_open(NULL, &wk__pipe_transport, fd, WK_READABLE | WK_WRITABLE, out);
    }
    wk__fs_allow_blocking(self);
    return wk__file_stream(self, out);
}

wk_status wk__make_stream(wk__fs_request *self, wk_value *out) {
    wk_status status = WK_OK;
    if (self->amount > 0 && lseek(self->fd, (off_t)self->amount, SEEK_SET) < 0) {
        status = wk__errno_status();
    } else if (S_ISFIFO(self->file.facts.st_mode) && self->how == WK_FILE_READ) {
        status = await_writer(self->call, self->fd, &self->contents);
    }
    wk_stream *stream = NULL;
    if (status != WK_OK || (status = open_stream(self, &stream)) != WK_OK) {
        return status;
    }
    stream->input = self->contents;
    self->contents = (wk__buffer){0};
    *out = wk__stream_value(stream);
    return WK_OK;
}

static wk_status take_read(wk__fs_request *self, wk_value *out);

static wk_status read_next(wk__fs_request *self) {
    wk__buffer *contents = &self->contents;
    wk_status status =
        contents->end > self->amount ? WK_E_LIMIT : wk__buffer_reserve(contents, READ_AHEAD);
    if (status != WK_OK) {
        return status;
    }
    wk__syscall read = {.kind = WK__SYS_READ,
                        .may_run_inline = contents->end <= WK__LARGEST_RING_READ,
                        .fd = self->fd,
                        .buffer = contents->memory + contents->end,
                        .length = contents->capacity - contents->end,
                        .offset = self->is_local ? (int64_t)contents->end : WK__AT_POSITION};
    return wk__fs_then(self, read, take_read);
}

static wk_status take_read(wk__fs_request *self, wk_value *out) {
    wk__buffer *contents = &self->contents;
    int64_t count = wk__call_reply(self->call)->result;
    struct pollfd readable = {.fd = self->fd, .events = POLLIN};
    wk_status status = wk__fs_reply(self);
    if (status == WK_OK) {
        contents->end += (size_t)count;
        /* There was room for more, so a read that stops at the size has found the end. */
        if (count == 0 || (self->is_local && contents->end == (uint64_t)self->file.facts.st_size)) {
            return wk_bytes(wk__buffer_bytes(contents), contents->end, out);
        }
        status = wk__call_check(self->call);
    } else if (status == WK_E_AGAIN) { /* which a ring never says */
        status = wk__call_wait(self->call, &readable, -1);
    }
    status = unless_hung_up(status, &readable);
    return status == WK_OK ? read_next(self) : status;
}

/* The size is only a hint: a file may grow, and those in /proc claim to be empty. */
wk_status wk__read_whole(wk__fs_request *self, wk_value *out) {
    (void)out;
    uint64_t size = (uint64_t)self->file.facts.st_size;
    if (size > self->amount) {
        return WK_E_LIMIT;
    }
    if (size > WK__LARGEST_RING_READ && !wk__call_may_block(self->call)) {
        return WK_OK;
    }
    wk_status status = wk__buffer_reserve(&self->contents, (size_t)size + READ_AHEAD);
    if (status == WK_OK && S_ISFIFO(self->file.facts.st_mode)) {
        status = await_writer(self->call, self->fd, &self->contents);
    }
    return status == WK_OK ? read_next(self) : status;
}

/* A network file system may report a failed write only here. */
static wk_status take_close(wk__fs_request *self, wk_value *out) {
    (void)out;
    self->fd = -1;
    return self->failure != WK_OK ? self->failure : wk__fs_reply(self);
}

/* A cancel stops it only where it would wait, so a regular file is never left half written. */
static wk_status take_write(wk__fs_request *self, wk_value *out) {
    self->failure = wk__fs_reply(self);
    if (self->failure == WK_OK) {
        self->written += (size_t)wk__call_reply(self->call)->result;
    } else if (self->failure == WK_E_AGAIN) {
        struct pollfd writable = {.fd = self->fd, .events = POLLOUT};
        self->failure = wk__call_wait(self->call, &writable, -1);
    }
    return wk__write_whole(self, out);
}

wk_status wk__write_whole(wk__fs_request *self, wk_value *out) {
    (void)out;
    size_t rest = self->data.as.string.length - self->written;
    if (rest == 0 || self->failure != WK_OK) {
        return wk__fs_then(self, (wk__syscall){.kind = WK__SYS_CLOSE, .fd = self->fd}, take_close);
    }
    wk__syscall write = {.kind = WK__SYS_WRITE,
                         .fd = self->fd,
                         .buffer = (char *)self->data.as.string.data + self->written,
                         .length = rest,
                         .offset = WK__AT_POSITION};
    return wk__fs_then(self, write, take_write);
}
