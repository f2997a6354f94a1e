/* A child expects its standard streams to block, and the mode is shared with us. A connection is
 * none the worse for that, since its calls are told not to wait. A pipe has no such calls, so we
 * close it. That is also what lets the ends of a pipeline see each other go. */
#include "io/process/inherit.h"

#include "io/net/connection.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wakeful/fs.h>

static bool is_pipe(const wk_stream *stream) {
    return stream->transport == &wk__pipe_transport;
}

static bool is_connection(const wk_stream *stream) {
    return stream->transport == &wk__socket_transport;
}

/* A seek by nothing takes the fd's position back over what was read ahead. */
static wk_status rewind_file(wk_stream *stream) {
    if ((fcntl(stream->resource.fd, F_GETFL) & O_ACCMODE) == O_WRONLY) {
        return WK_OK;
    }
    wk_value result;
    wk_status status = wk_without_waiting(wk_stream_seek(stream, WK_SEEK_CURRENT, 0), &result);
    wk_value_drop(&result);
    return status == WK_E_TIMEOUT ? WK_E_BUSY : status == WK_E_SPIPE ? WK_OK : status;
}

/* Under the lock. */
static wk_status give_up_input(wk_stream *stream) {
    if (!wk__resource_is_idle(&stream->resource, WK_READABLE)) {
        return WK_E_BUSY;
    }
    off_t ahead = (off_t)wk__buffer_length(&stream->input);
    if (ahead > 0 && (stream->resource.io || lseek(stream->resource.fd, -ahead, SEEK_CUR) < 0)) {
        return WK_E_BUSY;
    }
    wk__buffer_clear(&stream->input);
    return WK_OK;
}

/* Under the lock. */
static wk_status check(wk_stream *stream, int number) {
    if (stream->transport->shutdown && !is_connection(stream)) {
        return WK_E_PROTOTYPE; /* a layer on a connection, which is TLS */
    }
    bool is_writing = !wk__resource_is_idle(&stream->resource, WK_WRITABLE);
    if (is_writing && (is_pipe(stream) || (is_connection(stream) && number != STDIN_FILENO))) {
        return WK_E_BUSY;
    }
    return number == STDIN_FILENO || is_pipe(stream) ? give_up_input(stream) : WK_OK;
}

static void set_blocking(const wk_stream *stream, int fd, bool blocks) {
    if (is_pipe(stream) || is_connection(stream)) {
        (void)ioctl(fd, FIONBIO, &(int){!blocks});
    }
}

wk_status wk__inherit_begin(wk_stream *stream, int number, int *duplicate) {
    wk_status status = wk__resource_enter(stream);
    if (status != WK_OK) {
        return status;
    }
    wk__resource *resource = &stream->resource;
    if (!stream->uses_pool || (status = rewind_file(stream)) == WK_OK) {
        wk__mutex_lock(&resource->lock);
        status = check(stream, number);
        wk__mutex_unlock(&resource->lock);
    }
    if (status == WK_OK &&
        (*duplicate = fcntl(resource->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0) {
        status = wk__errno_status();
    }
    if (status == WK_OK) {
        set_blocking(stream, *duplicate, true);
    }
    wk__resource_leave(stream);
    return status;
}

void wk__inherit_end(wk_stream *stream, int duplicate, bool has_started) {
    if (!has_started) {
        set_blocking(stream, duplicate, wk__load(&stream->is_inherited));
    } else if (is_pipe(stream)) {
        wk_stream_close(stream);
    } else {
        wk__store(&stream->is_inherited, true);
    }
}
