/* A new process hands its parent the fd of sys/child.h, over a Unix socket, before it runs its
 * program. So that fd exists before the process can end and be reaped. */
#ifndef WK_SYS_HANDOVER_H
#define WK_SYS_HANDOVER_H

/* Async-signal-safe. Sends nothing if the system has no fd that names a process. */
void wk__handover_send(int socket);

/* Never waits. Returns the fd, which the caller owns, or -1 if none has come. */
int wk__handover_receive(int socket);

#endif
