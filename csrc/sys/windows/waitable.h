/* Pipes, consoles and processes, made to look like non-blocking fds with readiness.
 *
 * Windows reports no readiness for them, and the pipes that a process inherits or hands to a child
 * cannot be overlapped. So whatever would block runs as a job on a small thread, and a direction is
 * not ready while it has a job:
 *
 * - A job waits for a pipe's input with a read of no bytes, so it takes nothing from other readers.
 * - A console has no such read. Its job reads a line, but starts only when somebody asks for one.
 * - A write that does not fit is copied and finished by a job: see wk__fd_flush.
 *
 * Duplicates of an fd share one waitable. Any thread. Failures set errno. */
#ifndef WK_SYS_WINDOWS_WAITABLE_H
#define WK_SYS_WINDOWS_WAITABLE_H

#include "sys/windows/win32.h"

typedef struct wk__waitable wk__waitable;

/* `notify` is called whenever a job ends, on its thread and under the waitable's lock. */
typedef struct wk__job_listener {
    struct wk__job_listener *next;
    void (*notify)(void *data);
    void *data;
} wk__job_listener;

/* Returns the waitable of `fd`, or NULL. It lasts until `fd` is closed. */
wk__waitable *wk__waitable_of(int fd);

/* Gives an fd of ours a waitable: `shared`, or a new one if that is NULL. NULL on failure. */
wk__waitable *wk__waitable_attach(int fd, wk__win_kind kind, wk__waitable *shared);

/* Comes before the close of `fd`. The last one stops a read's job, and lets a write's finish. */
void wk__waitable_detach(int fd);

/* Says whether no other process writes through this handle, so that its mode is ours to change. */
void wk__waitable_set_private(wk__waitable *self, bool is_private);

ssize_t wk__waitable_read(wk__waitable *self, void *bytes, size_t length);
ssize_t wk__waitable_write(wk__waitable *self, const void *bytes, size_t length);
int wk__waitable_flush(wk__waitable *self);

/* Returns the `revents` of poll. A job is running for each of the `events` that is not among them.
 * Unless `is_asked`, a console that nobody reads counts as readable, so that no line is taken. */
short wk__waitable_poll(wk__waitable *self, short events, bool is_asked);

/* The same for a handle that has no waitable, and so no jobs. */
short wk__handle_poll(HANDLE handle, wk__win_kind kind, short events);

void wk__waitable_listen(wk__waitable *self, wk__job_listener *listener);
void wk__waitable_unlisten(wk__waitable *self, wk__job_listener *listener);

#endif
