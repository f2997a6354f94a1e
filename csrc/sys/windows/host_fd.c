#include "sys/windows/host_fd.h"

#include "sys/fd.h"

enum { HOSTS_END, OUR_END };
enum { STACK_SIZE = 256 * 1024 };

/* Under the lock. */
static void make_readable(wk__host_fd *self) {
    if (self->thread && !self->is_readable) {
        self->is_readable = send(self->ends[OUR_END], "", 1, 0) == 1;
    }
}

static DWORD WINAPI watch_port(void *data) {
    wk__host_fd *self = data;
    AcquireSRWLockExclusive(&self->lock);
    while (!self->is_closing) {
        if (self->is_readable || self->is_paused) {
            SleepConditionVariableSRW(&self->has_changed, &self->lock, INFINITE, 0);
            continue;
        }
        self->is_at_port = true;
        ReleaseSRWLockExclusive(&self->lock);
        DWORD bytes = 0;
        ULONG_PTR key = 0;
        OVERLAPPED *request = NULL; /* it holds its own status, which is all that libuv reads */
        GetQueuedCompletionStatus(self->port, &bytes, &key, &request, INFINITE);
        AcquireSRWLockExclusive(&self->lock);
        if (request) {
            PostQueuedCompletionStatus(self->port, bytes, key, request);
            make_readable(self);
        }
        self->is_at_port = false;
        WakeAllConditionVariable(&self->has_changed);
    }
    ReleaseSRWLockExclusive(&self->lock);
    return 0;
}

int wk__host_fd_get(wk__host_fd *self, HANDLE port) {
    AcquireSRWLockExclusive(&self->lock);
    if (!self->thread && wk__fd_socket_pair(self->ends, false) == 0) {
        self->port = port;
        self->thread = CreateThread(NULL, STACK_SIZE, watch_port, self,
                                    STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
        if (!self->thread) {
            close(self->ends[HOSTS_END]);
            close(self->ends[OUR_END]);
        }
    }
    int fd = self->thread ? self->ends[HOSTS_END] : -1;
    ReleaseSRWLockExclusive(&self->lock);
    return fd;
}

void wk__host_fd_raise(wk__host_fd *self) {
    AcquireSRWLockExclusive(&self->lock);
    make_readable(self);
    ReleaseSRWLockExclusive(&self->lock);
}

void wk__host_fd_pause(wk__host_fd *self) {
    AcquireSRWLockExclusive(&self->lock);
    self->is_paused = true;
    if (self->is_at_port) {
        PostQueuedCompletionStatus(self->port, 0, 0, NULL); /* libuv passes over such an event */
    }
    while (self->is_at_port) {
        SleepConditionVariableSRW(&self->has_changed, &self->lock, INFINITE, 0);
    }
    ReleaseSRWLockExclusive(&self->lock);
}

void wk__host_fd_resume(wk__host_fd *self, bool is_readable) {
    AcquireSRWLockExclusive(&self->lock);
    if (is_readable) {
        make_readable(self);
    } else if (self->is_readable) {
        /* A byte that is still on its way makes the host tick again. */
        self->is_readable = recv(self->ends[HOSTS_END], &(char){0}, 1, 0) != 1;
    }
    self->is_paused = false;
    WakeAllConditionVariable(&self->has_changed);
    ReleaseSRWLockExclusive(&self->lock);
}

void wk__host_fd_close(wk__host_fd *self) {
    AcquireSRWLockExclusive(&self->lock);
    HANDLE thread = self->thread;
    self->is_closing = true;
    WakeAllConditionVariable(&self->has_changed);
    ReleaseSRWLockExclusive(&self->lock);
    if (thread) {
        PostQueuedCompletionStatus(self->port, 0, 0, NULL);
        WaitForSingleObject(thread, INFINITE);
        CloseHandle(thread);
        close(self->ends[HOSTS_END]);
        close(self->ends[OUR_END]);
    }
}
