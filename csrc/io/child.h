/* The system's side of a child process: starting it, hearing of its end, and reaping it, all
 * without SIGCHLD. */
#ifndef WK_IO_CHILD_H
#define WK_IO_CHILD_H

#include <sys/types.h>
#include <wakeful/process.h>

enum { WK__STDIO_COUNT = 3 };

/* `pipes` holds the child's end for each stream that is WK_STDIO_PIPE; they stay the caller's. */
wk_status wk__child_start(const wk_command *command, const int pipes[WK__STDIO_COUNT], pid_t *pid);

/* Opens an fd that becomes readable when the child has ended. It does not reap the child. */
wk_status wk__child_watch(pid_t pid, int *fd);

/* The same with a thread and a socket, which any POSIX system has. */
wk_status wk__child_watch_with_thread(pid_t pid, int *fd);

/* Has the child reaped whenever it ends. Needs no runtime. */
void wk__child_abandon(pid_t pid);

#endif
