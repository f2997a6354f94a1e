/* A child's handle: a resource whose fd is readable once the child has ended.
 *
 * A process id stays the child's until the child is reaped. So reaping and killing both happen
 * under `lock`, and a signal never reaches another process. */
#include "io/process/process.h"

#include "base/sized.h"
#include "base/thread.h"
#include "driver/source.h"
#include "io/process/inherit.h"
#include "io/stream/stream.h"
#include "sys/child.h"
#include "sys/compat.h"
#include "sys/fd.h"

#include <signal.h>
#include <string.h>

struct wk_process {
    wk__resource resource;
    uint32_t flags;
    uint32_t fork_generation;
    wk__child child; /* `resource.io` owns its fd */
    WK__ATOMIC(wk_stream *) streams[WK__STDIO_COUNT];

    wk__mutex lock;
    wk_status ending; /* WK_E_AGAIN while it is not reaped */
    int outcome;      /* as wk_process_wait reports it */
};

/* In a forked copy of the host, the child is the parent's. */
static bool is_forked(const wk_process *process) {
    return process->fork_generation != wk__fork_generation;
}

static wk_status try_to_reap(wk_process *process) {
    wk__mutex_lock(&process->lock);
    if (process->ending == WK_E_AGAIN) {
        process->ending =
            is_forked(process) ? WK_E_CHILD : wk__child_reap(process->child, &process->outcome);
    }
    wk_status ending = process->ending;
    wk__mutex_unlock(&process->lock);
    return ending;
}

static void close_process(wk__resource *resource) {
    wk_process *process = (wk_process *)resource;
    if (process->child.pid && process->ending == WK_E_AGAIN) {
        if (process->flags & WK_PROCESS_KILL_ON_RELEASE) {
            wk_process_kill(process, SIGKILL);
        }
        if (try_to_reap(process) == WK_E_AGAIN) {
            wk__child_abandon(process->child.pid);
        }
    }
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_stream_release(process->streams[fd]);
    }
}

static void describe_process(wk__resource *resource, const char *kind, wk_description *out) {
    wk_describe_wait(out, kind, "pid %d", wk_process_id((wk_process *)resource));
}

static const wk__resource_type process_type = {sizeof(wk_process), close_process, describe_process};

static bool is_valid(const wk_command *command) {
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        uint32_t where = command->stdio[fd];
        if (where > WK_STDIO_FD || (where == WK_STDIO_STDOUT && fd != STDERR_FILENO)) {
            return false;
        }
    }
    return command->arguments && command->arguments[0];
}

static wk_status open_pipe(wk_process *process, int fd, int *childs_end) {
    int ends[2];
    if (wk__fd_pipe(ends, true) != 0) {
        return wk__errno_status();
    }
    int ours = ends[fd == STDIN_FILENO];
    *childs_end = ends[fd != STDIN_FILENO];
    return wk__stream_open(process->resource.handle, &wk__pipe_transport, ours,
                           WK_READABLE | WK_WRITABLE, &process->streams[fd]);
}

static size_t count_strings(const char *const *strings) {
    size_t count = 0;
    while (strings && strings[count]) {
        count++;
    }
    return count;
}

static bool is_named_in(const char *variable, const char *const *changes) {
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++) {
        if (strncmp(*changes, variable, length) == 0 && strcspn(*changes, "=") == length) {
            return true;
        }
    }
    return false;
}

static void merge_environment(const char *const *inherited, const char *const *changes,
                              const char **merged) {
    for (; inherited && *inherited; inherited++) {
        if (!is_named_in(*inherited, changes)) {
            *merged++ = *inherited;
        }
    }
    for (; changes && *changes; changes++) {
        if (strchr(*changes, '=')) {
            *merged++ = *changes;
        }
    }
    *merged = NULL;
}

static wk_status start_child(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                             wk__child *child) {
    const char *const *inherited =
        command->flags & WK_PROCESS_CLEAR_ENVIRONMENT ? NULL : (const char *const *)WK__ENVIRONMENT;
    size_t bytes =
        (count_strings(inherited) + count_strings(command->environment) + 1) * sizeof(char *);
    const char **environment = wk_alloc(bytes);
    if (!environment) {
        return WK_E_NO_MEMORY;
    }
    merge_environment(inherited, command->environment, environment);
    wk_status status = wk__child_start(command, pipes, environment, child);
    wk_free(environment, bytes);
    return status;
}

/* Stores -1, or an fd above 2, which setting up the other streams cannot overwrite. */
static wk_status open_childs_end(wk_process *process, const wk_command *command, int fd, int *end) {
    switch (command->stdio[fd]) {
    case WK_STDIO_PIPE:
        return open_pipe(process, fd, end);
    case WK_STDIO_STREAM:
        return wk__inherit_begin(command->streams[fd], fd, end);
    case WK_STDIO_FD:
        *end = fcntl(command->fds[fd], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return *end >= 0 ? WK_OK : wk__errno_status();
    default:
        return WK_OK;
    }
}

static wk_status start(wk_process *process, const wk_command *command) {
    int ends[WK__STDIO_COUNT] = {-1, -1, -1};
    wk_command with_ends = *command;
    wk_status status = WK_OK;
    for (int fd = 0; fd < WK__STDIO_COUNT && status == WK_OK; fd++) {
        status = open_childs_end(process, command, fd, &ends[fd]);
        with_ends.stdio[fd] = ends[fd] >= 0 ? WK_STDIO_PIPE : command->stdio[fd];
    }
    if (status == WK_OK) {
        status = start_child(&with_ends, ends, &process->child);
    }
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        if (ends[fd] >= 0 && command->stdio[fd] == WK_STDIO_STREAM) {
            wk__inherit_end(command->streams[fd], ends[fd], process->child.pid != 0);
        }
        if (ends[fd] >= 0) {
            close(ends[fd]);
        }
    }
    return status;
}

wk_status wk_process_spawn(wk_handle *handle, const wk_command *command, wk_process **out) {
    wk_command ours;
    void *object = NULL;
    *out = NULL;
    wk_status status = wk__sized_read(&ours, sizeof ours, command);
    if (status == WK_OK) {
        status = is_valid(&ours) ? wk__resource_new(handle, &process_type, &object) : WK_E_INVALID;
    }
    wk_process *process = object;
    if (!process) {
        return status;
    }
    wk__resource *resource = &process->resource;
    process->ending = WK_E_AGAIN;
    process->fork_generation = wk__fork_generation;
    /* If a later step fails, the caller never hears of the child, so it must not live on. */
    process->flags = ours.flags | WK_PROCESS_KILL_ON_RELEASE;
    if ((status = start(process, &ours)) != WK_OK ||
        (status = wk_io_new(resource->handle, process->child.fd, WK_IO_OWNED, 0, &resource->io)) !=
            WK_OK) {
        process->child.fd = -1;
        wk_process_release(process);
        return status;
    }
    wk__source_count_as_work(resource->io);
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_stream *stream = process->streams[fd];
        if (stream) {
            wk__source_count_as_work(stream->resource.io);
        }
    }
    process->flags = ours.flags;
    *out = process;
    return WK_OK;
}

wk_stream *wk_process_take_stream(wk_process *process, int32_t fd) {
    bool exists = process && fd >= 0 && fd < WK__STDIO_COUNT;
    return exists ? wk__swap(&process->streams[fd], NULL) : NULL;
}

int32_t wk_process_id(const wk_process *process) {
    return process ? process->child.pid : -1;
}

static wk_status attempt_wait(void *state, wk_context *cx, wk_value *out) {
    wk_process *process = ((wk__operation *)state)->resource;
    wk_status status;
    while ((status = try_to_reap(process)) == WK_E_AGAIN &&
           (status = wk_io_poll(process->resource.io, WK_READABLE, cx->waker)) == WK_OK) {
        wk_io_clear(process->resource.io, WK_READABLE);
    }
    if (status == WK_OK || status == WK_E_CHILD) {
        /* The handle may be kept for long, and a later wait ends before it would need this. */
        wk_io_free(process->resource.io);
        process->resource.io = NULL;
        *out = status == WK_OK ? wk_integer(process->outcome)
                               : wk_error_new(status,
                                              "the child has ended, but the host has reaped it or "
                                              "ignores SIGCHLD, so its exit code is lost",
                                              wk_nil());
    }
    return status;
}

static const wk__operation_type wait_type = {
    WK__OPERATION_VTABLE("process"), sizeof(wk__operation), WK_READABLE, attempt_wait, NULL,
};

wk_future wk_process_wait(wk_process *process) {
    return wk__operation_new(&wait_type, process, &(wk__operation){0});
}

bool wk__process_has_ended(wk_process *process) {
    wk__mutex_lock(&process->lock);
    bool has_ended = process->ending != WK_E_AGAIN || wk__child_has_ended(process->child);
    wk__mutex_unlock(&process->lock);
    return has_ended;
}

bool wk__process_has_live_group(wk_process *process) {
    wk__mutex_lock(&process->lock);
    bool is_named =
        process->flags & WK_PROCESS_GROUP && process->ending == WK_E_AGAIN && !is_forked(process);
    bool lives = is_named && (!wk__child_has_ended(process->child) ||
                              wk__group_has_live_member(process->child.pid));
    wk__mutex_unlock(&process->lock);
    return lives;
}

wk_status wk_process_kill(wk_process *process, int32_t number) {
    if (!process) {
        return WK_E_INVALID;
    }
    wk_status status = WK_OK;
    wk__mutex_lock(&process->lock);
    if (process->ending == WK_E_AGAIN && !is_forked(process)) {
        status = wk__child_kill(process->child, process->flags & WK_PROCESS_GROUP, number);
    }
    wk__mutex_unlock(&process->lock);
    return status;
}

void wk_process_release(wk_process *process) {
    wk__resource_release(process);
}
