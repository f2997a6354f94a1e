/* A path may name a FIFO or a terminal, where a call can block for ever. So every file is opened
 * with O_NONBLOCK, which a regular file ignores, and all waiting is done in wk__call_wait. */
#include "io/fs/fs.h"
#include "io/stream/stream.h"
#include "runtime/handle.h"
#include "sys/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_AHEAD = 4096, LONGEST_PAUSE_MILLISECONDS = 32 };

/* Nothing announces that the other end of a FIFO was opened, so we look again after a pause. */
static int next_pause(int milliseconds) {
    return milliseconds < LONGEST_PAUSE_MILLISECONDS ? 2 * milliseconds : milliseconds;
}

static mode_t type_of(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 ? file.st_mode & S_IFMT : 0;
}

/* Reading a FIFO or a device takes its data, and opening a FIFO releases a writer that waits. */
static bool has_effect(const wk__fs_request *request) {
    if (request->how != WK_FILE_READ) {
        return true;
    }
    mode_t type = type_of(request->path);
    return type == S_IFIFO || type == S_IFCHR;
}

static wk_status open_file(const wk__fs_request *request, int *fd) {
    static const int modes[] = {
        [WK_FILE_READ] = O_RDONLY,
        [WK_FILE_WRITE] = O_WRONLY | O_CREAT | O_TRUNC,
        [WK_FILE_APPEND] = O_WRONLY | O_CREAT | O_APPEND,
        [WK_FILE_CREATE] = O_WRONLY | O_CREAT | O_EXCL,
    };
    uint32_t how = request->how & ~(uint32_t)WK_FILE_UPDATE;
    if (how > WK_FILE_CREATE) {
        return WK_E_INVALID;
    }
    int mode = how == request->how ? modes[how] : (modes[how] & ~O_ACCMODE) | O_RDWR;
    int flags = mode | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    wk_status status = has_effect(request) ? wk__call_commit(request->call) : WK_OK;
    for (int pause = 1; status == WK_OK; pause = next_pause(pause)) {
        *fd = wk__fd_above_stdio(open(request->path, flags, (mode_t)request->permissions));
        if (*fd >= 0) {
            return WK_OK;
        }
        /* A blocking open would wait for a lease to be given up, or for a FIFO's reader. */
        status = wk__errno_status();
        if (status == WK_E_AGAIN || (status == WK_E_NXIO && type_of(request->path) == S_IFIFO)) {
            status = wk__call_wait(request->call, &(struct pollfd){.fd = -1}, pause);
        }
    }
    return status;
}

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
    for (int pause = 1; status == WK_OK; pause = next_pause(pause)) {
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
 * after a cancel. Takes `fd`. */
static wk_status make_stream(int fd, uint32_t how, bool is_fifo, wk_stream **out) {
    uint32_t both = WK_READABLE | WK_WRITABLE;
    if ((is_fifo || isatty(fd)) && !(wk_handle_current()->flags & WK_RUNTIME_NO_IO)) {
        return wk__stream_open(NULL, &wk__pipe_transport, fd, both, out);
    }
    /* Some devices have no way to change it, and never block. */
    (void)fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    uint32_t one = how == WK_FILE_READ ? WK_READABLE : WK_WRITABLE;
    return wk__file_stream(fd, how & WK_FILE_UPDATE ? both : one, out);
}

wk_status wk__open_stream(wk__fs_request *request, wk_value *out) {
    int fd = -1;
    wk_status status = open_file(request, &fd);
    if (status != WK_OK) {
        return status;
    }
    struct stat file = {0};
    wk__buffer input = {0};
    if (fstat(fd, &file) != 0 ||
        (request->amount > 0 && lseek(fd, (off_t)request->amount, SEEK_SET) < 0)) {
        status = wk__errno_status();
    } else if (S_ISFIFO(file.st_mode) && request->how == WK_FILE_READ) {
        status = await_writer(request->call, fd, &input);
    }
    wk_stream *stream = NULL;
    if (status == WK_OK) {
        status = make_stream(fd, request->how, S_ISFIFO(file.st_mode), &stream);
    } else {
        close(fd);
    }
    if (status != WK_OK) {
        wk__buffer_clear(&input);
        return status;
    }
    stream->input = input;
    *out = wk__stream_value(stream);
    return WK_OK;
}

/* The size is only a hint: a file may grow, and those in /proc claim to be empty. */
static wk_status read_to_end(wk__call *call, int fd, size_t limit, wk__buffer *contents) {
    struct stat file;
    if (fstat(fd, &file) != 0) {
        return wk__errno_status();
    }
    if ((uint64_t)file.st_size > limit) {
        return WK_E_LIMIT;
    }
    wk_status status = wk__buffer_reserve(contents, (size_t)file.st_size + READ_AHEAD);
    if (status == WK_OK && S_ISFIFO(file.st_mode)) {
        status = await_writer(call, fd, contents);
    }
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    while (status == WK_OK && contents->end <= limit) {
        size_t count = 0;
        status = read_more(fd, contents, &count);
        if (status != WK_E_AGAIN && count == 0) {
            return status;
        }
        status = count > 0 ? wk__call_check(call) : wk__call_wait(call, &readable, -1);
        status = unless_hung_up(status, &readable);
    }
    return status == WK_OK ? WK_E_LIMIT : status;
}

wk_status wk__read_whole(wk__fs_request *request, wk_value *out) {
    int fd = -1;
    wk_status status = open_file(request, &fd);
    if (status != WK_OK) {
        return status;
    }
    wk__buffer contents = {0};
    status = read_to_end(request->call, fd, (size_t)request->amount, &contents);
    close(fd);
    if (status == WK_OK) {
        status = wk_bytes(wk__buffer_bytes(&contents), wk__buffer_length(&contents), out);
    }
    wk__buffer_clear(&contents);
    return status;
}

/* A cancel stops it only where it would wait, so a regular file is never left half written. */
wk_status wk__write_whole(wk__fs_request *request, wk_value *out) {
    (void)out;
    size_t length = request->data.as.string.length;
    int fd = -1;
    wk_status status = open_file(request, &fd);
    if (status != WK_OK) {
        return status;
    }
    for (size_t written = 0; status == WK_OK && written < length;) {
        ssize_t count = write(fd, request->data.as.string.data + written, length - written);
        if (count >= 0) {
            written += (size_t)count;
        } else if (errno == EAGAIN) {
            status =
                wk__call_wait(request->call, &(struct pollfd){.fd = fd, .events = POLLOUT}, -1);
        } else {
            status = wk__errno_status();
        }
    }
    /* A network file system may report a failed write only here. */
    return close(fd) != 0 && status == WK_OK ? wk__errno_status() : status;
}
