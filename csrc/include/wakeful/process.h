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

typedef struct wk_process wk_process;

/* Where one of the child's standard streams leads. */
enum {
    WK_STDIO_DEFAULT, /* see wk_process_spawn and wk_process_run */
    WK_STDIO_INHERIT,
    WK_STDIO_PIPE,
    WK_STDIO_NULL,
    WK_STDIO_STDOUT /* for standard error: wherever standard output leads */
};

enum {
    WK_PROCESS_CLEAR_ENVIRONMENT = 1, /* the child has only `environment` */
    WK_PROCESS_GROUP = 2,             /* it leads a new group, and a kill reaches all of that */
    WK_PROCESS_KILL_ON_RELEASE = 4    /* the last release kills it if it is still running */
};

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
} wk_command;

/* Starts the child. Its streams are inherited by default. */
WK_API wk_status wk_process_spawn(wk_handle *handle, const wk_command *command, wk_process **out);

/* Returns our end of the pipe to the child's fd 0, 1 or 2, once, which the caller owns; otherwise
 * NULL. */
WK_API wk_stream *wk_process_take_stream(wk_process *process, int32_t fd);

WK_API int32_t wk_process_id(const wk_process *process);

/* Resolves to the exit code, or minus the number of the signal that ended the child. Dropping the
 * future leaves the child running. If the host reaped it, or ignores SIGCHLD, only Linux from 6.15
 * still knows how it ended: elsewhere this fails with WK_E_CHILD. */
WK_API wk_future wk_process_wait(wk_process *process);

/* Sends a signal. Does nothing once the child has been reaped, since its id may be another's. */
WK_API wk_status wk_process_kill(wk_process *process, int32_t number);

WK_API void wk_process_release(wk_process *process);

/* Copies the command, starts it, feeds it `input` and gathers its output. Resolves to a list: what
 * wk_process_wait resolves to, then the bytes of standard output and of standard error, each nil if
 * it is no pipe. Takes `input`: text, bytes or nil. By default both outputs are pipes, and standard
 * input is `input` or else empty. A cancel or a failure kills the child and waits for its end; a
 * drop kills it too. A cancel that comes after the command has finished is too late, and changes
 * nothing. If only the exit code is lost, it fails with WK_E_CHILD, and the error's cause is the
 * list, with nil for the code. */
WK_API wk_future wk_process_run(wk_handle *handle, const wk_command *command, wk_value input);

WK_END_DECLS

#endif
