/* The fd that a host polls: a socket that is readable while a completion port has an event.
 *
 * Nothing can wait on a port without taking its events. So a thread takes one, puts it back, makes
 * the socket readable, and rests until the poller has waited again. It also rests during a wait. */
#ifndef WK_SYS_WINDOWS_HOST_FD_H
#define WK_SYS_WINDOWS_HOST_FD_H

#include "sys/windows/win32.h"

/* Zeroed, it has no socket and no thread, and the calls do next to nothing. */
typedef struct wk__host_fd {
    SRWLOCK lock;
    CONDITION_VARIABLE has_changed;
    HANDLE port;
    HANDLE thread; /* NULL until a host asks for the fd */
    int ends[2];
    bool is_readable;
    bool is_paused;
    bool is_at_port; /* the thread may take an event, or have one */
    bool is_closing;
} wk__host_fd;

/* Any thread. Returns the same socket each time, or -1 if there is no room for it. */
int wk__host_fd_get(wk__host_fd *self, HANDLE port);

/* Any thread. Makes it readable at once, for an event that is about to be posted. */
void wk__host_fd_raise(wk__host_fd *self);

/* These come before and after each wait, which so finds every event in the port. One that is left
 * there makes the fd readable again, whatever `is_readable` says. */
void wk__host_fd_pause(wk__host_fd *self);
void wk__host_fd_resume(wk__host_fd *self, bool is_readable);

void wk__host_fd_close(wk__host_fd *self);

#endif
