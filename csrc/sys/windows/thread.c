#include "sys/thread.h"

#include <windows.h>

/* The console's events have threads of their own, so there is nothing to block. */
wk_status wk__thread_start(pthread_t *thread, void *(*body)(void *data), void *data) {
    int error = pthread_create(thread, NULL, body, data);
    return error ? wk_status_from_errno(error) : WK_OK;
}

static DWORD WINAPI join(void *thread) {
    return (DWORD)pthread_join((pthread_t)thread, NULL);
}

/* MinGW's own is not safe for a thread that is ending just then, so another thread joins it. */
int pthread_detach(pthread_t thread) {
    HANDLE joiner = CreateThread(NULL, 0, join, (void *)thread, 0, NULL);
    return joiner && CloseHandle(joiner) ? 0 : EAGAIN;
}

typedef struct storage {
    bool has_waited;
    max_align_t bytes[];
} storage;

static DWORD slot;
static pthread_key_t exit_key;

/* Waits for the second round of destructors, since those of the first use the storage. */
static void free_storage(void *data) {
    storage *self = data;
    if (!self->has_waited) {
        self->has_waited = true;
        pthread_setspecific(exit_key, self);
        return;
    }
    TlsSetValue(slot, NULL);
    free(self);
}

__attribute__((constructor(101))) static void set_up_process(void) {
    slot = TlsAlloc();
    pthread_key_create(&exit_key, free_storage);
}

void *wk__thread_storage(size_t size) {
    storage *self = TlsGetValue(slot);
    if (!self) {
        /* No caller can report a failure, and the library never aborts. */
        while (!(self = calloc(1, sizeof *self + size))) {
            Sleep(1);
        }
        pthread_setspecific(exit_key, self);
        TlsSetValue(slot, self);
    }
    return self->bytes;
}
