/* The system's side of a child process: starting it, hearing of its end, and reaping it, all
 * without SIGCHLD. The host may reap it first, by ignoring SIGCHLD or with waitpid(-1). */
#ifndef WK_SYS_CHILD_H
#define WK_SYS_CHILD_H

#include <signal.h>
#include <sys/types.h>
#include <wakeful/process.h>

enum { WK__STDIO_COUNT = 3 };

typedef struct wk__child {
    pid_t pid; /* 0 until it has started */
    int fd;    /* readable once it has ended, or -1 */
} wk__child;

/* `pipes` holds the child's end for each stream that is WK_STDIO_PIPE; they stay the caller's. The
 * caller owns the child's fd. If that could not be opened, this fails with the child running. */
wk_status wk__child_start(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                          const char **environment, wk__child *child);

/* Stores what wk_process_wait resolves to. Returns WK_E_AGAIN while the child runs, and WK_E_CHILD
 * if the host has reaped it and the system has forgotten how it ended. */
wk_status wk__child_reap(wk__child child, int *outcome);

/* Does not reap it. */
bool wk__child_has_ended(wk__child child);

/* Signals a child that we have not reaped, or its group. Does nothing if its id may be another's.
 */
wk_status wk__child_kill(wk__child child, bool leads_group, int number);

/* For the group of a leader that has ended and is not reaped. True if there is no telling. */
bool wk__group_has_live_member(pid_t group);

/* Has the child reaped whenever it ends. Needs no runtime. */
void wk__child_abandon(pid_t pid);

/* The rest is for the files of sys/. */

/* The signals that a child gets at their defaults, even if the host ignores them. */
void wk__child_default_signals(sigset_t *signals);

/* Starts the child and opens its fd in one step, and stores 0 or an errno. False if it has done
 * nothing, because the host does not need that or the system cannot do it. */
bool wk__child_clone(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                     const char **environment, wk__child *child, int *error);

/* Opens an fd that becomes readable when the child has ended. It does not reap the child. */
wk_status wk__child_open_fd(pid_t pid, int *fd);

/* The same with a thread and a socket, which any POSIX system has. */
wk_status wk__child_open_fd_with_thread(pid_t pid, int *fd);

/* waitid for this child. */
int wk__child_check(pid_t pid, int fd, int options, siginfo_t *info);

/* For a child that the host has reaped: stores what waitpid would have. Returns as wk__child_reap.
 */
wk_status wk__child_recall(int fd, int *report);

/* Signals what is left of the group that such a child led, if the system can name that safely. */
void wk__child_kill_leaderless_group(int fd, int number);

#endif
