/* The transport of an open file, its jobs and its close. file.h has the invariants. */
#include "io/fs/file.h"

#include "base/alloc.h"
#include "runtime/blocking.h"

#include <errno.h>
#include <unistd.h>

typedef struct changer {
    wk__file *file;
    wk__file_change change;
    bool has_begun;
} changer;

/* A network file system may report a failed write only here. EINTR leaves the fd closed too. */
static wk_status close_fd(wk__file *file) {
    int fd = file->fd;
    file->fd = -1;
    return fd < 0 || close(fd) == 0 || errno == EINTR ? WK_OK : wk__errno_status();
}

static size_t size_of_file(uint32_t directions) {
    return sizeof(wk__file) + (directions & WK_READABLE ? WK__FILE_BLOCK : 0);
}

void wk__file_release(wk__file *file) {
    if (wk__refs_release(&file->refs)) {
        (void)close_fd(file);
        wk_free(file, size_of_file(file->directions));
    }
}

static void release_file(void *file) {
    wk__file_release(file);
}

/* A dump shows the operation that waits for the job, with its fd. */
static const wk__title title = {"a file", NULL};

wk_future wk__file_offload(wk__file *file, wk__work work, void *data, void (*drop)(void *data)) {
    return (file->is_local ? wk__offload_steps : wk__offload)(file->handle, title, work, data,
                                                              drop);
}

static wk_status read_block(wk__call *call, void *data, wk_value *out) {
    (void)out;
    wk__file *file = data;
    if (file->has_asked) {
        const wk__syscall *reply = wk__call_reply(call);
        file->start = 0;
        file->end = reply->result > 0 ? (size_t)reply->result : 0;
        return wk__syscall_status(reply);
    }
    file->has_asked = true;
    wk__call_request(call, (wk__syscall){.kind = WK__SYS_READ,
                                         .may_run_inline = true,
                                         .fd = file->fd,
                                         .buffer = file->block,
                                         .length = WK__FILE_BLOCK,
                                         .offset = WK__AT_POSITION});
    return WK_OK;
}

static wk_status continue_change(wk__call *call) {
    wk__syscall rest = *wk__call_reply(call);
    if (rest.result < 0 || rest.kind != WK__SYS_WRITE || (size_t)rest.result == rest.length) {
        return wk__syscall_status(&rest);
    }
    rest.buffer = (char *)rest.buffer + rest.result;
    rest.length -= (size_t)rest.result;
    rest.offset += rest.offset == WK__AT_POSITION ? 0 : rest.result;
    wk__call_request(call, rest);
    return WK_OK;
}

/* No write may run inline: past the limit on a file's size, its thread is sent SIGXFSZ, which only
 * the pool's threads and the ring's workers block. A sync commits too, because the kernel reports a
 * failed write to only one. */
static wk_status make_change(wk__call *call, void *data, wk_value *out) {
    (void)out;
    changer *self = data;
    wk__syscall first = self->change.syscall;
    if (self->has_begun) {
        return continue_change(call);
    }
    self->has_begun = true;
    wk__fetch_add(&self->file->users, 1);
    wk_status status = wk__call_commit(call);
    if (status != WK_OK) {
        return status;
    }
    first.fd = self->file->fd;
    if (self->change.truncates) {
        return ftruncate(first.fd, (off_t)first.offset) == 0 ? WK_OK : wk__errno_status();
    }
    first.buffer = (char *)self->change.data.as.string.data;
    first.length = self->change.data.as.string.length;
    wk__call_request(call, first);
    return WK_OK;
}

static void drop_changer(void *data) {
    changer *self = data;
    wk__fetch_sub(&self->file->users, self->has_begun);
    wk__file_release(self->file);
    wk_value_drop(&self->change.data);
    wk__delete(self);
}

wk_status wk__file_finish_job(wk__file *file, wk_context *cx) {
    if (!file->job.vtable) {
        return WK_OK;
    }
    wk_value result = wk_nil();
    wk_poll outcome = wk_future_poll(file->job, cx, &result);
    if (outcome == WK_PENDING) {
        return WK_E_AGAIN;
    }
    wk_status status = outcome == WK_READY ? WK_OK : wk_error_status(&result);
    wk_value_drop(&result);
    wk_future_drop(&file->job);
    return wk__file_final(status);
}

static wk_status finish_job_without_waker(wk__file *file) {
    wk_context nobody = wk_context_new((wk_waker){0});
    return wk__file_finish_job(file, &nobody);
}

static void start_read(wk__file *file) {
    file->job_writes = file->has_asked = false;
    wk__refs_retain(&file->refs);
    file->job = wk__file_offload(file, read_block, file, release_file);
}

static wk_status flush_file(wk_stream *stream, wk_context *cx) {
    wk__file *file = stream->layer;
    return file->directions & WK_WRITABLE && file->job_writes ? wk__file_finish_job(file, cx)
                                                              : WK_OK;
}

static wk_status read_file(wk_stream *stream, wk_context *cx, void *buffer, size_t capacity,
                           size_t *count) {
    wk__file *file = stream->layer;
    wk_status status = file->directions & WK_READABLE ? flush_file(stream, cx) : WK_E_BADF;
    if (status != WK_OK) {
        return status;
    }
    if (!file->job.vtable && file->start == file->end) {
        start_read(file);
    }
    status = wk__file_finish_job(file, cx);
    if (status == WK_OK) {
        *count = file->end - file->start < capacity ? file->end - file->start : capacity;
        memcpy(buffer, file->block + file->start, *count);
        file->start += *count;
    }
    return status;
}

static size_t count_unread(wk_stream *stream) {
    const wk__file *file = stream->layer;
    return file->end - file->start + wk__buffer_length(&stream->input);
}

wk_status wk__file_move(wk_stream *stream, int whence, int64_t offset, int64_t *position) {
    wk__file *file = stream->layer;
    int64_t ahead = whence == SEEK_CUR ? (int64_t)count_unread(stream) : 0;
    if (offset < INT64_MIN + ahead) {
        return WK_E_INVALID;
    }
    *position = lseek(file->fd, (off_t)(offset - ahead), whence);
    if (*position < 0) {
        return wk__errno_status();
    }
    file->start = file->end = 0;
    wk__buffer_clear(&stream->input);
    return WK_OK;
}

/* Only the newest kernels can truncate on a ring. And a ring does not lock the position, so its
 * write could land on that of a child which shares the file. */
static bool needs_pool(wk_stream *stream, const wk__file_change *change) {
    const wk__file *file = stream->layer;
    bool is_shared = wk__load(&stream->is_lent) || wk__load(&stream->is_inherited);
    return change->truncates ||
           (change->syscall.offset == WK__AT_POSITION && is_shared && !file->appends);
}

wk_status wk__file_start_change(wk_stream *stream, wk__file_change change) {
    wk__file *file = stream->layer;
    int64_t position = 0;
    bool is_ahead = file->directions == (WK_READABLE | WK_WRITABLE) && count_unread(stream) > 0;
    wk_status status = is_ahead ? wk__file_move(stream, SEEK_CUR, 0, &position) : WK_OK;
    changer *job = status == WK_OK ? wk_alloc(sizeof *job) : NULL;
    if (!job) {
        wk_value_drop(&change.data);
        return status == WK_OK ? WK_E_NO_MEMORY : status;
    }
    *job = (changer){.file = file, .change = change};
    file->job_writes = true;
    wk__refs_retain(&file->refs);
    file->job = needs_pool(stream, &change)
                    ? wk__offload(file->handle, title, make_change, job, drop_changer)
                    : wk__file_offload(file, make_change, job, drop_changer);
    status = finish_job_without_waker(file); /* the first poll queues it */
    return status == WK_E_AGAIN ? WK_OK : status;
}

static wk_status write_file(wk_stream *stream, wk_context *cx, const void *data, size_t length,
                            size_t *count) {
    wk__file *file = stream->layer;
    wk__file_change change = {.syscall = {.kind = WK__SYS_WRITE, .offset = WK__AT_POSITION}};
    size_t taken = length < WK__FILE_BLOCK ? length : WK__FILE_BLOCK;
    wk_status status = file->directions & WK_WRITABLE ? wk__file_finish_job(file, cx) : WK_E_BADF;
    if (status == WK_OK && (status = wk_bytes(data, taken, &change.data)) == WK_OK) {
        *count = taken;
        status = wk__file_start_change(stream, change);
    }
    return status;
}

static void stop_file_write(wk_stream *stream, bool is_dropped) {
    wk__file *file = stream->layer;
    if (is_dropped) {
        wk_future_drop(&file->job);
    } else if (file->job.vtable) {
        wk_future_cancel(file->job);
    }
}

/* Closes the fd, unless a job still has it: then WK_E_AGAIN. Returns a last write's failure too. */
static wk_status finish_file(wk__file *file) {
    wk_status status = finish_job_without_waker(file);
    if (status == WK_E_AGAIN || wk__load(&file->users) > 0) {
        return WK_E_AGAIN;
    }
    wk_status closed = wk__file_final(close_fd(file));
    return file->job_writes && status != WK_OK && status != WK_E_CANCELLED ? status : closed;
}

static wk__closing_step step_closing(wk__closing *closing) {
    wk__file *file = (wk__file *)closing;
    wk_status status = finish_file(file);
    if (status != WK_OK && status != WK_E_AGAIN) {
        wk__closings_fail(file->handle, status);
    }
    return status == WK_E_AGAIN ? WK__CLOSING_STALLED : WK__CLOSING_ENDED;
}

static void leave_file(wk__file *file) {
    wk_future_drop(&file->job);
    wk__file_release(file);
}

static void release_closing(wk__closing *closing) {
    wk__file *file = (wk__file *)closing;
    if (!closing->is_delivered && !closing->is_reported) {
        wk__closings_fail(file->handle, WK_E_TIMEOUT);
    }
    leave_file(file);
}

static wk_status release_on_pool(void *file, wk_value *out) {
    (void)out;
    leave_file(file);
    return WK_OK;
}

static void close_file(wk_stream *stream) {
    static const wk__closing_type closing_type = {step_closing, NULL, release_closing};
    wk__file *file = stream->layer;
    bool is_forked = wk__closings_are_forked(file->handle);
    /* Its close may wait for a server, and has no failure to report. */
    if (file->is_remote && file->directions == WK_READABLE && file->fd >= 0 && !is_forked &&
        wk__blocking_continue(file->handle, release_on_pool, file) == WK_OK) {
        return;
    }
    wk_status status = is_forked ? WK_OK : finish_file(file);
    if (status == WK_E_AGAIN && file->job_writes) {
        file->closing.type = &closing_type;
        wk__closings_add(file->handle, &file->closing);
        return;
    }
    if (status != WK_OK && status != WK_E_AGAIN) {
        wk__stream_close_failed(stream, status);
    }
    leave_file(file);
}

static const wk__transport file_transport = {
    .read = read_file,
    .write = write_file,
    .flush = flush_file,
    .close = close_file,
    .stop_write = stop_file_write,
};

bool wk__stream_is_file(wk_stream *stream) {
    wk__mutex_lock(&stream->resource.lock);
    bool is_one = stream->transport == &file_transport;
    wk__mutex_unlock(&stream->resource.lock);
    return is_one;
}

wk_status wk__file_stream(wk__fs_request *request, wk_stream **out) {
    uint32_t one = request->how == WK_FILE_READ ? WK_READABLE : WK_WRITABLE;
    uint32_t directions = request->how & WK_FILE_UPDATE ? WK_READABLE | WK_WRITABLE : one;
    wk__file *file = wk_alloc(size_of_file(directions));
    if (!file) {
        return WK_E_NO_MEMORY;
    }
    *file = (wk__file){
        .refs = 1,
        .fd = request->fd,
        .directions = directions,
        .appends = (request->how & ~(uint32_t)WK_FILE_UPDATE) == WK_FILE_APPEND,
        .is_local = request->is_local,
        .is_remote = !request->is_local && S_ISREG(request->file.facts.st_mode),
    };
    request->fd = -1;
    wk_status status = wk__stream_new(NULL, &file_transport, out);
    if (status != WK_OK) {
        wk__file_release(file);
        return status;
    }
    file->handle = (*out)->resource.handle;
    (*out)->uses_pool = true;
    (*out)->layer = file;
    (*out)->resource.fd = file->fd;
    (*out)->resource.forced_directions = directions == (WK_READABLE | WK_WRITABLE) ? directions : 0;
    return WK_OK;
}
