/* What a file's stream can do and others cannot: seek, work at an offset, sync, and close without
 * blocking. Each call takes a turn in both directions, and all but the close wait for it. */
#include "base/alloc.h"
#include "io/fs/file.h"
#include "sys/clock.h"

#include <unistd.h>

enum { BOTH = WK_READABLE | WK_WRITABLE };

static wk_status refuse(wk_status status, const char *message, wk_value *out) {
    *out = wk_error_new(status, message, wk_nil());
    return status;
}

static wk_future start(const wk__operation_type *type, wk_stream *stream, bool is_valid,
                       void *plan) {
    if (stream && is_valid && wk__stream_is_file(stream)) {
        return wk__operation_new(type, stream, plan);
    }
    if (type->drop) {
        type->drop(plan);
    }
    return wk_fail(stream && is_valid ? WK_E_SPIPE : WK_E_INVALID);
}

bool wk_stream_is_local_file(wk_stream *stream) {
    if (wk__resource_enter(stream) != WK_OK) {
        return false;
    }
    bool is_local = wk__stream_is_file(stream) && ((const wk__file *)stream->layer)->is_local;
    wk__resource_leave(stream);
    return is_local;
}

/* A job that holds the fd open, and needs no turn. */
typedef struct reader {
    wk__file *file;
    bool has_asked;
    int64_t offset;
    size_t length;
    size_t limit;
    wk__buffer bytes;
} reader;

static void drop_reader(void *data) {
    reader *self = data;
    wk__fetch_sub(&self->file->users, 1);
    wk__file_release(self->file);
    wk__buffer_clear(&self->bytes);
    wk__delete(self);
}

static wk_future start_reader(wk__work work, reader plan) {
    reader *self = wk_alloc(sizeof *self);
    if (!self) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = plan;
    wk__refs_retain(&plan.file->refs);
    wk__fetch_add(&plan.file->users, 1);
    return wk__file_offload(plan.file, work, self, drop_reader);
}

typedef struct seeking {
    wk__operation operation;
    int whence;
    int64_t offset;
    wk_future sizing;
} seeking;

static wk_status find_size(wk__call *call, void *data, wk_value *out) {
    (void)call;
    struct stat facts;
    if (fstat(((const reader *)data)->file->fd, &facts) != 0) {
        return wk__errno_status();
    }
    *out = wk_integer(facts.st_size);
    return WK_OK;
}

/* Only a server knows where a remote file ends, so lseek would wait for it. */
static wk_status aim_at_remote_end(seeking *self, wk__file *file, wk_context *cx, wk_value *out) {
    if (!self->sizing.vtable) {
        self->sizing = start_reader(find_size, (reader){.file = file});
    }
    wk_poll outcome = wk_future_poll(self->sizing, cx, out);
    if (outcome != WK_READY) {
        return outcome == WK_PENDING ? WK_E_AGAIN : wk__file_final(wk_error_status(out));
    }
    self->whence = SEEK_SET;
    bool overflows = __builtin_add_overflow(out->as.integer, self->offset, &self->offset);
    *out = wk_nil();
    return overflows ? WK_E_INVALID : WK_OK;
}

static wk_status attempt_seek(void *state, wk_context *cx, wk_value *out) {
    seeking *self = state;
    wk_stream *stream = self->operation.resource;
    wk__file *file = stream->layer;
    int64_t position = 0;
    wk_status status = wk__file_finish_job(file, cx);
    if (status == WK_OK && self->whence == SEEK_END && file->is_remote) {
        status = aim_at_remote_end(self, file, cx, out);
    }
    if (status == WK_OK &&
        (status = wk__file_move(stream, self->whence, self->offset, &position)) == WK_OK) {
        *out = wk_integer(position);
    }
    return status;
}

static void drop_seeking(void *state) {
    wk_future_drop(&((seeking *)state)->sizing);
}

wk_future wk_stream_seek(wk_stream *stream, uint32_t origin, int64_t offset) {
    static const wk__operation_type type = {WK__OPERATION_VTABLE("seek"), sizeof(seeking), BOTH,
                                            attempt_seek, drop_seeking};
    static const int whences[] = {
        [WK_SEEK_START] = SEEK_SET, [WK_SEEK_CURRENT] = SEEK_CUR, [WK_SEEK_END] = SEEK_END};
    bool is_valid = origin <= WK_SEEK_END;
    return start(&type, stream, is_valid,
                 &(seeking){.whence = is_valid ? whences[origin] : 0, .offset = offset});
}

/* An operation whose attempt only starts `call`, and which then waits for that without the turn. */
typedef struct launching {
    wk__operation operation;
    wk_future call;
    int64_t offset;
    size_t length;
    bool is_checked; /* of a close */
} launching;

static wk_poll poll_launching(void *state, wk_context *cx, wk_value *out) {
    launching *self = state;
    wk_poll outcome = self->call.vtable ? WK_READY : wk__operation_poll(state, cx, out);
    return outcome == WK_READY && self->call.vtable ? wk_future_poll(self->call, cx, out) : outcome;
}

/* Memory grows with what the file has, not with what was asked for. */
static wk_status read_range(wk__call *call, void *data, wk_value *out) {
    reader *self = data;
    wk__buffer *bytes = &self->bytes;
    bool has_ended = false;
    if (self->has_asked) {
        const wk__syscall *reply = wk__call_reply(call);
        if (reply->result < 0) {
            return wk__syscall_status(reply);
        }
        self->has_asked = false;
        bytes->end += (size_t)reply->result;
        has_ended = reply->result == 0;
    }
    if (bytes->end > self->limit) {
        return wk__stream_refuse(self->limit, out);
    }
    if (has_ended || bytes->end == self->length) {
        return has_ended && bytes->end == 0 ? WK_OK
                                            : wk_bytes(wk__buffer_bytes(bytes), bytes->end, out);
    }
    if (bytes->end >= WK__LARGEST_RING_READ && !wk__call_may_block(call)) {
        return WK_OK;
    }
    size_t rest = self->length - bytes->end;
    wk_status status = wk__call_check(call);
    if (status == WK_OK && bytes->end == bytes->capacity) {
        status = wk__buffer_reserve(bytes, wk__min(rest, WK__LARGEST_RING_READ));
    }
    if (status == WK_OK) {
        self->has_asked = true;
        wk__call_request(call, (wk__syscall){.kind = WK__SYS_READ,
                                             .may_run_inline = true,
                                             .fd = self->file->fd,
                                             .buffer = bytes->memory + bytes->end,
                                             .length = wk__min(rest, bytes->capacity - bytes->end),
                                             .offset = self->offset + (int64_t)bytes->end});
    }
    return status;
}

static wk_status attempt_read_at(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    launching *self = state;
    wk_stream *stream = self->operation.resource;
    wk__file *file = stream->layer;
    wk_status status =
        file->directions & WK_READABLE ? stream->transport->flush(stream, cx) : WK_E_BADF;
    if (status == WK_OK) {
        self->call = start_reader(read_range, (reader){.file = file,
                                                       .offset = self->offset,
                                                       .length = self->length,
                                                       .limit = wk__load(&stream->limit)});
    }
    return status;
}

static void drop_call(void *state) {
    wk_future_drop(&((launching *)state)->call);
}

wk_future wk_stream_read_at(wk_stream *stream, uint64_t offset, size_t length) {
    static const wk__operation_type type = {
        {sizeof(wk_future_vtable), WK_SEND, "read", poll_launching, wk__operation_drop, NULL,
         wk__operation_describe},
        sizeof(launching),
        BOTH,
        attempt_read_at,
        drop_call,
    };
    launching plan = {.offset = (int64_t)offset, .length = wk__min(length, INT64_MAX - offset)};
    return start(&type, stream, offset <= INT64_MAX, &plan);
}

typedef struct changing {
    wk__operation operation;
    wk__file_change change;
    bool has_begun;
    bool is_cancelled;
} changing;

static wk_status check_change(const changing *self, const wk__file *file, wk_value *out) {
    if (self->change.syscall.kind == WK__SYS_SYNC) {
        return WK_OK;
    }
    if (!(file->directions & WK_WRITABLE)) {
        return WK_E_BADF;
    }
    if (file->appends && !self->change.truncates) {
        return refuse(WK_E_INVALID,
                      "the file is open for appending, so a write cannot go to an offset", out);
    }
    return WK_OK;
}

static wk_status attempt_change(void *state, wk_context *cx, wk_value *out) {
    changing *self = state;
    wk_stream *stream = self->operation.resource;
    wk__file *file = stream->layer;
    if (!self->has_begun) {
        wk_status status = check_change(self, file, out);
        if (status != WK_OK || (status = wk__file_finish_job(file, cx)) != WK_OK) {
            return status;
        }
        self->has_begun = true;
        status = wk__file_start_change(stream, self->change);
        self->change.data = wk_nil();
        if (status != WK_OK) {
            return status;
        }
    } else if (self->is_cancelled) {
        stream->transport->stop_write(stream, false);
    }
    return wk__file_finish_job(file, cx);
}

static wk_poll poll_change(void *state, wk_context *cx, wk_value *out) {
    const changing *self = state;
    return self->is_cancelled && !self->has_begun ? wk_poll_fail(out, WK_E_CANCELLED)
                                                  : wk__operation_poll(state, cx, out);
}

static void cancel_change(void *state) {
    ((changing *)state)->is_cancelled = true;
}

/* One that waits and has begun still has its turn, so the job is its own. */
static void drop_change(void *state) {
    const changing *self = state;
    wk_stream *stream = self->operation.resource;
    if (self->operation.waiting && self->has_begun && wk__resource_enter(stream) == WK_OK) {
        stream->transport->stop_write(stream, true);
        wk__resource_leave(stream);
    }
    wk__operation_drop(state);
}

static void drop_data(void *state) {
    wk_value_drop(&((changing *)state)->change.data);
}

static wk_future change(wk_stream *stream, bool is_valid, wk__file_change wanted) {
    static const wk__operation_type type = {
        {sizeof(wk_future_vtable), WK_SEND, "write", poll_change, drop_change, cancel_change,
         wk__operation_describe},
        sizeof(changing),
        BOTH,
        attempt_change,
        drop_data,
    };
    return start(&type, stream, is_valid, &(changing){.change = wanted});
}

wk_future wk_stream_write_at(wk_stream *stream, uint64_t offset, wk_value data) {
    bool is_valid = (data.kind == WK_TEXT || data.kind == WK_BYTES) &&
                    offset <= INT64_MAX - (uint64_t)data.as.string.length;
    wk__syscall write = {.kind = WK__SYS_WRITE, .offset = (int64_t)offset};
    return change(stream, is_valid, (wk__file_change){.syscall = write, .data = data});
}

wk_future wk_stream_truncate(wk_stream *stream, uint64_t size) {
    return change(stream, size <= INT64_MAX,
                  (wk__file_change){.syscall.offset = (int64_t)size, .truncates = true});
}

wk_future wk_stream_sync(wk_stream *stream, bool data_only) {
    return change(stream, true,
                  (wk__file_change){.syscall = {.kind = WK__SYS_SYNC, .flags = data_only}});
}

typedef struct closer {
    int fd;
    bool has_asked;
} closer;

static wk_status close_fd(wk__call *call, void *data, wk_value *out) {
    (void)out;
    closer *self = data;
    if (self->has_asked) {
        self->fd = -1;
        return wk__syscall_status(wk__call_reply(call));
    }
    self->has_asked = true;
    wk__call_request(call, (wk__syscall){.kind = WK__SYS_CLOSE, .fd = self->fd});
    return WK_OK;
}

static void drop_closer(void *data) {
    closer *self = data;
    if (self->fd >= 0) {
        close(self->fd);
    }
    wk__delete(self);
}

/* The close of a local file that was only read has nothing to wait for. And the fd cannot be taken
 * from a job that still uses it, so then it is closed after that job, as by wk_stream_close. */
static wk_status attempt_close(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    launching *self = state;
    wk_stream *stream = self->operation.resource;
    wk__file *file = stream->layer;
    wk_status status = stream->transport->flush(stream, cx);
    if (status == WK_E_AGAIN) {
        return status;
    }
    if (!file->job_writes) {
        (void)wk__file_finish_job(file, cx); /* of a read that was given up */
    }
    bool may_wait = !file->is_local || file->directions & WK_WRITABLE;
    bool is_in_use = file->job.vtable || wk__load(&file->users) > 0;
    closer *job = status == WK_OK && may_wait && !is_in_use ? wk_alloc(sizeof *job) : NULL;
    if (job) {
        *job = (closer){.fd = file->fd};
        file->fd = -1;
        self->call = wk__file_offload(file, close_fd, job, drop_closer);
    }
    wk_stream_close(stream);
    return status;
}

/* A close never queues behind another call, since it may be meant to end one that has stalled. */
static bool can_close_in_turn(const launching *self) {
    wk__resource *resource = self->operation.resource;
    wk__mutex_lock(&resource->lock);
    bool is_free = self->operation.waiting || (wk__resource_is_idle(resource, WK_READABLE) &&
                                               wk__resource_is_idle(resource, WK_WRITABLE));
    wk__mutex_unlock(&resource->lock);
    return is_free && !wk__load(&resource->closed) && !wk__closings_are_forked(resource->handle) &&
           wk__stream_is_file((wk_stream *)resource);
}

static wk_poll poll_close(void *state, wk_context *cx, wk_value *out) {
    launching *self = state;
    wk_stream *stream = self->operation.resource;
    wk_poll outcome = WK_READY;
    if (self->call.vtable || can_close_in_turn(self)) {
        outcome = poll_launching(state, cx, out);
    } else {
        wk_status status = wk_stream_close_checked(stream);
        outcome = status == WK_OK ? WK_READY : wk_poll_fail(out, status);
    }
    if (outcome != WK_PENDING) {
        wk_future_drop(&self->call);
    }
    if (outcome == WK_FAILED && !self->is_checked) {
        wk__closings_fail(stream->resource.handle, wk_error_status(out));
        wk_value_drop(out);
        return WK_READY;
    }
    return outcome;
}

static void ignore_cancel(void *state) {
    (void)state;
}

/* As a task, the close goes on, and its failure is reported. */
static void drop_close(void *state) {
    launching *self = state;
    wk_stream *stream = self->operation.resource;
    wk_stream_close(stream);
    if (self->call.vtable) {
        (void)wk_spawn(stream->resource.handle, self->call, NULL);
    }
    wk__operation_drop(state);
}

wk_future wk_stream_close_file(wk_stream *stream, bool is_checked) {
    static const wk__operation_type type = {
        {sizeof(wk_future_vtable), WK_SEND, "close", poll_close, drop_close, ignore_cancel},
        sizeof(launching),
        BOTH,
        attempt_close,
        NULL,
    };
    return wk__operation_new(&type, stream, &(launching){.is_checked = is_checked});
}
