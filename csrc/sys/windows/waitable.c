/* `lock` guards a waitable. While a job runs, its bytes are its thread's, and it has a reference.
 *
 * Windows makes the calls on one pipe take turns. So a pipe is not even peeked at while either job
 * runs, and a write first stops the read's job. */
#include "sys/windows/waitable.h"

#include "sys/windows/console.h"

#include <winternl.h>

enum { BUCKETS = 64, JOB_BYTES = PIPE_BUF, STACK_SIZE = 256 * 1024, MOST_CANCELS = 1000 };
enum { PIPE_IS_CLOSING = 4 }; /* FILE_PIPE_CLOSING_STATE, of the driver kit */

typedef struct job {
    HANDLE thread; /* NULL unless it is running */
    bool is_stopping;
    DWORD error;  /* of the last job, until it has been reported */
    char *bytes;  /* to write, or that were read */
    size_t start; /* of those that are left */
    size_t end;
} job;

struct wk__waitable {
    SRWLOCK lock;
    CONDITION_VARIABLE job_ended;
    HANDLE handle; /* a duplicate of its own, which a job may use after the last close */
    wk__win_kind kind;
    short directions; /* POLLIN, POLLOUT or both */
    bool is_private;
    size_t fd_count;
    job input;
    job output;
    wk__console_tail tail;
    wk__job_listener *listeners;
};

typedef struct attachment {
    struct attachment *next;
    int fd;
    wk__waitable *waitable;
} attachment;

static SRWLOCK table_lock = SRWLOCK_INIT;
static attachment *table[BUCKETS];

static attachment **place_of(int fd) {
    attachment **place = &table[(unsigned)fd / 4 % BUCKETS];
    while (*place && (*place)->fd != fd) {
        place = &(*place)->next;
    }
    return place;
}

wk__waitable *wk__waitable_of(int fd) {
    AcquireSRWLockShared(&table_lock);
    const attachment *found = *place_of(fd);
    wk__waitable *waitable = found ? found->waitable : NULL;
    ReleaseSRWLockShared(&table_lock);
    return waitable;
}

static void lock(wk__waitable *self) {
    AcquireSRWLockExclusive(&self->lock);
}

/* Frees a waitable that has neither fds nor jobs left. */
static void unlock(wk__waitable *self) {
    bool is_unused = self->fd_count == 0 && !self->input.thread && !self->output.thread;
    ReleaseSRWLockExclusive(&self->lock);
    if (is_unused) {
        CloseHandle(self->handle);
        free(self->input.bytes);
        free(self);
    }
}

static wk__waitable *new_waitable(int fd, wk__win_kind kind) {
    HANDLE handle = wk__win_duplicate(wk__win_handle(fd), false);
    wk__waitable *self = handle ? malloc(sizeof *self) : NULL;
    if (self) {
        *self = (wk__waitable){SRWLOCK_INIT, CONDITION_VARIABLE_INIT, handle, kind};
        int mode = kind == WK__WIN_PIPE ? fcntl(fd, F_GETFL) : O_RDWR;
        self->directions =
            (short)((mode == O_WRONLY ? 0 : POLLIN) | (mode == O_RDONLY ? 0 : POLLOUT));
    } else if (handle) {
        CloseHandle(handle);
    }
    return self;
}

wk__waitable *wk__waitable_attach(int fd, wk__win_kind kind, wk__waitable *shared) {
    attachment *added = malloc(sizeof *added);
    wk__waitable *self = !added ? NULL : shared ? shared : new_waitable(fd, kind);
    if (!self) {
        free(added);
        return NULL;
    }
    lock(self);
    self->fd_count++;
    unlock(self);
    *added = (attachment){.fd = fd, .waitable = self};
    AcquireSRWLockExclusive(&table_lock);
    *place_of(fd) = added;
    ReleaseSRWLockExclusive(&table_lock);
    return self;
}

static DWORD end_job(wk__waitable *self, job *ended, DWORD error) {
    lock(self);
    CloseHandle(ended->thread);
    ended->thread = NULL;
    ended->is_stopping = false;
    ended->error = error == ERROR_OPERATION_ABORTED ? 0 : error;
    for (wk__job_listener *listener = self->listeners; listener; listener = listener->next) {
        listener->notify(listener->data);
    }
    WakeAllConditionVariable(&self->job_ended);
    unlock(self);
    return 0;
}

static DWORD WINAPI await_input(void *data) {
    wk__waitable *self = data;
    job *input = &self->input;
    lock(self);
    bool is_stopping = input->is_stopping;
    unlock(self);
    DWORD error = 0;
    if (is_stopping) {
        error = ERROR_OPERATION_ABORTED;
    } else if (self->kind == WK__WIN_CONSOLE) {
        error = wk__console_read(self->handle, input->bytes, &input->end);
    } else if (self->kind == WK__WIN_PROCESS) {
        WaitForSingleObjectEx(self->handle, INFINITE, true);
    } else if (!ReadFile(self->handle, &(char){0}, 0, &(DWORD){0}, NULL)) {
        error = GetLastError();
    }
    return end_job(self, input, error);
}

static DWORD WINAPI send_output(void *data) {
    wk__waitable *self = data;
    job *output = &self->output;
    DWORD error = 0;
    if (self->kind == WK__WIN_CONSOLE) {
        error = wk__console_write(self->handle, &self->tail, output->bytes, output->end);
    } else {
        for (DWORD count = 0; !error && output->start < output->end; output->start += count) {
            DWORD rest = (DWORD)(output->end - output->start);
            bool is_written =
                WriteFile(self->handle, output->bytes + output->start, rest, &count, NULL);
            error = is_written ? 0 : GetLastError();
        }
    }
    free(output->bytes);
    return end_job(self, output, error);
}

/* From here on, the static functions run under the lock. */

static void start_job(wk__waitable *self, job *started, LPTHREAD_START_ROUTINE body) {
    started->thread =
        CreateThread(NULL, STACK_SIZE, body, self, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    started->error = started->thread ? 0 : ERROR_NOT_ENOUGH_MEMORY;
}

static void CALLBACK only_wake(ULONG_PTR nothing) {
    (void)nothing;
}

/* A cancel that comes just before the job's call has no effect, so it is repeated. */
static void stop_input(wk__waitable *self) {
    job *input = &self->input;
    for (int tries = 0; input->thread && tries < MOST_CANCELS; tries++) {
        input->is_stopping = true;
        if (self->kind == WK__WIN_PROCESS) {
            QueueUserAPC(only_wake, input->thread, 0);
        } else {
            CancelSynchronousIo(input->thread);
        }
        SleepConditionVariableSRW(&self->job_ended, &self->lock, 1, 0);
    }
}

void wk__waitable_detach(int fd) {
    AcquireSRWLockExclusive(&table_lock);
    attachment **place = place_of(fd);
    attachment *found = *place;
    if (found) {
        *place = found->next;
    }
    ReleaseSRWLockExclusive(&table_lock);
    if (!found) {
        return;
    }
    wk__waitable *self = found->waitable;
    free(found);
    lock(self);
    if (self->fd_count == 1) {
        stop_input(self);
    }
    self->fd_count--;
    unlock(self);
}

void wk__waitable_set_private(wk__waitable *self, bool is_private) {
    lock(self);
    self->is_private = is_private;
    unlock(self);
}

/* How many bytes a pipe holds, or 1 for a process that has ended. */
static DWORD peek(HANDLE handle, wk__win_kind kind, DWORD *count) {
    *count = 0;
    if (kind == WK__WIN_PIPE) {
        return PeekNamedPipe(handle, NULL, 0, NULL, count, NULL) ? 0 : GetLastError();
    }
    *count = WaitForSingleObject(handle, 0) != WAIT_TIMEOUT;
    return 0;
}

static bool is_end(DWORD error) {
    return error == ERROR_BROKEN_PIPE || error == ERROR_HANDLE_EOF ||
           error == ERROR_PIPE_NOT_CONNECTED;
}

/* Returns how much can be read now. If that is nothing, there is an `error` or else a job. */
static size_t count_input(wk__waitable *self) {
    job *input = &self->input;
    if (input->thread || (self->kind == WK__WIN_PIPE && self->output.thread)) {
        return 0;
    }
    DWORD count = (DWORD)(input->end - input->start);
    if (self->kind != WK__WIN_CONSOLE) {
        DWORD error = peek(self->handle, self->kind, &count);
        input->error = error ? error : input->error;
    } else if (count == 0 && !input->bytes && !(input->bytes = malloc(WK__CONSOLE_LINE))) {
        input->error = ERROR_NOT_ENOUGH_MEMORY;
    }
    if (count == 0 && !input->error) {
        input->start = input->end = 0;
        start_job(self, input, await_input);
    }
    return count;
}

static int report(job *ended) {
    DWORD error = ended->error;
    ended->error = 0;
    if (error == ERROR_ACCESS_DENIED) {
        return wk__win_refuse(EBADF); /* the wrong end */
    }
    return is_end(error) ? wk__win_refuse(EPIPE) : wk__win_fail(error);
}

ssize_t wk__waitable_read(wk__waitable *self, void *bytes, size_t length) {
    job *input = &self->input;
    lock(self);
    size_t count = count_input(self);
    ssize_t result = (ssize_t)(count < length ? count : length);
    DWORD done = 0;
    if (count == 0) {
        result = !input->error ? wk__win_refuse(EAGAIN) : report(input);
        result = errno == EPIPE ? 0 : result;
    } else if (self->kind == WK__WIN_CONSOLE) {
        memcpy(bytes, input->bytes + input->start, (size_t)result);
        input->start += (size_t)result;
    } else if (ReadFile(self->handle, bytes, (DWORD)result, &done, NULL) ||
               GetLastError() == ERROR_MORE_DATA) {
        result = done > 0 ? (ssize_t)done : wk__win_refuse(EAGAIN); /* an empty message */
    } else {
        result = wk__win_fail(GetLastError());
    }
    unlock(self);
    return result;
}

static int check_output(wk__waitable *self) {
    if (self->output.thread) {
        return wk__win_refuse(EAGAIN);
    }
    /* A flush in the background may be the first to hear, so a pipe's failure is kept. */
    job kept = self->output;
    return kept.error ? report(self->kind == WK__WIN_PIPE ? &kept : &self->output) : 0;
}

/* Returns 0 if the pipe has no room. */
static ssize_t write_at_once(wk__waitable *self, const void *bytes, size_t length) {
    DWORD count = 0;
    if (self->is_private && SetNamedPipeHandleState(self->handle, &(DWORD){PIPE_NOWAIT}, 0, 0)) {
        bool is_written = WriteFile(self->handle, bytes, (DWORD)length, &count, NULL);
        self->output.error = is_written ? 0 : GetLastError();
        SetNamedPipeHandleState(self->handle, &(DWORD){PIPE_WAIT}, NULL, NULL);
    }
    return self->output.error ? report(&self->output) : (ssize_t)count;
}

static ssize_t write_behind(wk__waitable *self, const void *bytes, size_t length) {
    job *output = &self->output;
    *output = (job){.bytes = malloc(length), .end = length};
    if (!output->bytes) {
        return wk__win_refuse(ENOMEM);
    }
    memcpy(output->bytes, bytes, length);
    start_job(self, output, send_output);
    if (!output->thread) {
        free(output->bytes);
        return report(output);
    }
    return (ssize_t)length;
}

ssize_t wk__waitable_write(wk__waitable *self, const void *bytes, size_t length) {
    if (!(self->directions & POLLOUT)) {
        return wk__win_refuse(EBADF);
    }
    length = length < JOB_BYTES ? length : JOB_BYTES;
    lock(self);
    if (self->kind == WK__WIN_PIPE) {
        stop_input(self);
    }
    ssize_t result = check_output(self);
    if (result == 0 && self->kind == WK__WIN_PIPE) {
        result = write_at_once(self, bytes, length);
    }
    if (result == 0 && length > 0) {
        result = write_behind(self, bytes, length);
    }
    unlock(self);
    return result;
}

int wk__waitable_flush(wk__waitable *self) {
    lock(self);
    int result = check_output(self);
    unlock(self);
    return result;
}

/* A peek shows a hang-up only once the pipe is empty. */
static bool has_hung_up(HANDLE pipe) {
    FILE_PIPE_LOCAL_INFORMATION facts;
    return NT_SUCCESS(NtQueryInformationFile(pipe, &(IO_STATUS_BLOCK){0}, &facts, sizeof facts,
                                             FilePipeLocalInformation)) &&
           facts.NamedPipeState == PIPE_IS_CLOSING;
}

short wk__waitable_poll(wk__waitable *self, short events, bool is_asked) {
    const job *input = &self->input;
    events &= self->directions; /* the wrong end of a pipe is never ready */
    lock(self);
    if (events & POLLIN && self->kind == WK__WIN_PIPE && is_asked) {
        stop_input(self); /* the job may not have heard yet of what is there */
    }
    bool is_readable = false;
    if (events & POLLIN && self->kind == WK__WIN_CONSOLE && !is_asked) {
        is_readable = !input->thread;
    } else if (events & POLLIN) {
        is_readable = count_input(self) > 0 || input->error;
    }
    bool is_hung_up = is_readable && is_asked && self->kind == WK__WIN_PIPE &&
                      (is_end(input->error) || has_hung_up(self->handle));
    short ready = (short)((is_readable ? POLLIN : 0) | (is_hung_up ? POLLHUP : 0) |
                          (self->output.thread ? 0 : events & POLLOUT));
    unlock(self);
    return ready;
}

short wk__handle_poll(HANDLE handle, wk__win_kind kind, short events) {
    DWORD count = 0;
    bool is_readable = events & POLLIN && (peek(handle, kind, &count) != 0 || count > 0);
    return (short)((is_readable ? POLLIN : 0) | (events & POLLOUT));
}

void wk__waitable_listen(wk__waitable *self, wk__job_listener *listener) {
    lock(self);
    listener->next = self->listeners;
    self->listeners = listener;
    unlock(self);
}

void wk__waitable_unlisten(wk__waitable *self, wk__job_listener *listener) {
    lock(self);
    wk__job_listener **place = &self->listeners;
    while (*place != listener) {
        place = &(*place)->next;
    }
    *place = listener->next;
    unlock(self);
}
