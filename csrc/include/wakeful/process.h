/* Child processes.
 *
 * No SIGCHLD handler is installed and only our own children are waited for, so the host's are left
 * to it. A child is reaped when it ends, even if its handle or its runtime is gone by then. It
 * starts with no signal blocked, and SIGPIPE and SIGCHLD at their defaults. Every function here
 * runs on any thread, and every future is Send. */
#ifndef WAKEFUL_PROCESS_H
#define WAKEFUL_PROCESS_H

#include <wakeful/stream.h>

WK_BEGIN_DECLS

/* A child process that wk_process_spawn has started. */
typedef struct wk_process wk_process;

/* Where one of the child's standard streams leads. */
enum {
    WK_STDIO_DEFAULT, /* see wk_process_spawn and wk_process_run */
    WK_STDIO_INHERIT,
    WK_STDIO_PIPE,
    WK_STDIO_NULL,
    WK_STDIO_STDOUT, /* for standard error: wherever standard output leads */
    WK_STDIO_STREAM, /* see `streams` */
    WK_STDIO_FD      /* see `fds` */
};

/* Flags of wk_command. */
enum {
    WK_PROCESS_CLEAR_ENVIRONMENT = 1, /* the child has only `environment` */
    WK_PROCESS_GROUP = 2,             /* it leads a new group, and a kill reaches all of that */
    WK_PROCESS_KILL_ON_RELEASE = 4,   /* the last release kills it if it is still running */
    WK_PROCESS_NO_GRACE = 8           /* a cancel of wk_process_run kills it at once */
};

/* The time from SIGTERM to SIGKILL after a cancel of wk_process_run. */
#define WK_PROCESS_DEFAULT_GRACE (2 * WK_SECOND)

/* Zero is the default of every field but `arguments`. */
typedef struct wk_command {
    uint32_t size;
    uint32_t flags;

    /* Ends with NULL. The first is the program: a path, or a name that is looked up in this
     * process's PATH. No shell is involved. */
    const char *const *arguments;

    /* Ends with NULL. "NAME=value" sets a variable, and "NAME" removes one. */
    const char *const *environment;

    const char *directory;
    uint32_t stdio[3]; /* input, output, error */
    size_t limit;      /* on each output that wk_process_run gathers: WK_STREAM_DEFAULT_LIMIT */
    uint64_t grace;    /* after a cancel of wk_process_run: WK_PROCESS_DEFAULT_GRACE */

    /* Borrowed, and not to be used by another thread while the child starts. The child goes on
     * where our reads and writes have got to. A stream of our own on a pipe or a terminal is closed
     * once the child has started, so that the other end sees the child leave. Any other stays open.
     *
     * The start fails with WK_E_BUSY if the child would miss bytes that we have read ahead, or if a
     * future waits on the stream; and with WK_E_PROTOTYPE for TLS. */
    wk_stream *streams[3];

    wk_fd fds[3]; /* borrowed until the child has started, and passed on as they are */
} wk_command;

/* Starts the child. Its streams are inherited by default. */
WK_API wk_status wk_process_spawn(wk_handle *handle, const wk_command *command, wk_process **out);

/* Returns our end of the pipe to the child's fd 0, 1 or 2, once, which the caller owns; otherwise
 * NULL. */
WK_API wk_stream *wk_process_take_stream(wk_process *process, int32_t fd);

/* The child's process id. */
WK_API int32_t wk_process_id(const wk_process *process);

/* Resolves to the exit code, or minus the number of the signal that ended the child. Dropping the
 * future leaves the child running. If the host reaped it, or ignores SIGCHLD, only Linux from 6.15
 * still knows how it ended: elsewhere this fails with WK_E_CHILD. */
WK_API wk_future wk_process_wait(wk_process *process);

/* Sends a signal. Does nothing once the child has been reaped, since its id may be another's. */
WK_API wk_status wk_process_kill(wk_process *process, int32_t number);

/* Asks the child to end with SIGTERM, and kills it if it has not after `grace` on the runtime's
 * clock. For the leader of a group, that goes for every member. Resolves as wk_process_wait does. A
 * cancel or a drop after the first poll kills at once; after a cancel it still resolves. */
WK_API wk_future wk_process_terminate(wk_process *process, uint64_t grace);

/* Releases the caller's reference. The child runs on, unless it has WK_PROCESS_KILL_ON_RELEASE. */
WK_API void wk_process_release(wk_process *process);

/* Copies the command, starts it, feeds it `input` and gathers its output. Resolves to a list: what
 * wk_process_wait resolves to, then the bytes of standard output and of standard error, each nil if
 * it is no pipe. Takes `input`: text, bytes or nil. By default both outputs are pipes, and standard
 * input is `input` or else empty. A cancel ends the child as wk_process_terminate does, and waits
 * for that; a failure or a drop kills it. A cancel that comes after the command has finished is too
 * late, and changes nothing. If only the exit code is lost, it fails with WK_E_CHILD, and the
 * error's cause is the list, with nil for the code. */
WK_API wk_future wk_process_run(wk_handle *handle, const wk_command *command, wk_value input);

WK_END_DECLS

#endif
