/* Running a command to its end. Its three pipes are served together, since a child that fills one
 * stops reading and writing the others. It is reaped last, so that a kill still reaches its group
 * while a grandchild keeps a pipe open. */
#include "base/alloc.h"
#include "base/sized.h"
#include "io/process/process.h"
#include "io/resource.h"
#include "sys/child.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

typedef struct running {
    wk_handle *handle;
    wk_command command; /* its strings follow this struct */
    size_t size;        /* of both */
    wk_value input;
    wk_process *process;              /* from the first poll on */
    wk_future pipes[WK__STDIO_COUNT]; /* each has the only reference to its stream */
    int pipe_fds[WK__STDIO_COUNT];    /* open while their futures last */
    wk_future ending;
    wk_future terminating;             /* during the grace that follows a cancel */
    wk_value results[WK__STDIO_COUNT]; /* how it ended, its output and its errors */
    wk_value failure;                  /* what to fail with once the child has ended, or nil */
} running;

/* The system does not say whether it was the program or the directory that it could not use. */
static void explain_start(const wk_command *command, wk_status status, wk_value *out) {
    char subject[1024];
    (void)snprintf(subject, sizeof subject, "%.500s%s%.500s",
                   command->arguments[0] ? command->arguments[0] : "an empty command",
                   command->directory ? " in " : "", command->directory ? command->directory : "");
    wk__fail_about(out, status, subject);
}

static void release_streams(wk_command *command) {
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_stream_release(command->streams[fd]);
        command->streams[fd] = NULL;
    }
}

static bool start(running *self, wk_value *out) {
    wk_status status = wk_process_spawn(self->handle, &self->command, &self->process);
    release_streams(&self->command);
    if (status != WK_OK) {
        explain_start(&self->command, status, out);
        return false;
    }
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_stream *stream = wk_process_take_stream(self->process, fd);
        if (stream && fd != STDIN_FILENO) {
            self->pipe_fds[fd] = wk_stream_fd(stream);
            wk_stream_set_limit(stream, self->command.limit);
            self->pipes[fd] = wk_stream_read_all(stream);
        } else if (stream && self->input.kind != WK_NIL) {
            self->pipes[fd] = wk_stream_write_value(stream, self->input);
            self->input = wk_nil();
        }
        wk_stream_release(stream);
    }
    self->ending = wk_process_wait(self->process);
    return true;
}

/* Takes `failure`. The first is kept. */
static void stop(running *self, wk_value failure) {
    wk_process_kill(self->process, SIGKILL);
    wk_future_drop(&self->terminating);
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_future_drop(&self->pipes[fd]);
    }
    if (self->failure.kind == WK_NIL) {
        self->failure = failure;
    } else {
        wk_value_drop(&failure);
    }
}

/* True once that pipe is done with. */
static bool serve_pipe(running *self, int fd, wk_context *cx) {
    if (!self->pipes[fd].vtable) {
        return true;
    }
    wk_value result = wk_nil();
    wk_poll outcome = wk_future_poll(self->pipes[fd], cx, &result);
    if (outcome == WK_PENDING) {
        return false;
    }
    wk_future_drop(&self->pipes[fd]);
    if (outcome == WK_READY) {
        self->results[fd] = result;
    } else if (wk_error_status(&result) == WK_E_PIPE) {
        wk_value_drop(&result); /* a child need not read all of its input */
    } else {
        stop(self, result);
    }
    return true;
}

/* `out` holds the exit code, or the error that says that it is lost. The output goes with either.
 */
static wk_poll deliver(running *self, wk_poll outcome, wk_value *out) {
    wk_value ending = *out;
    wk_value list = wk_nil();
    self->results[0] = outcome == WK_READY ? ending : wk_nil();
    wk_status status = wk_list(self->results, WK__STDIO_COUNT, &list);
    if (status != WK_OK) {
        *out = wk_error(status);
    } else {
        *out =
            outcome == WK_READY ? list : wk_error_new(WK_E_CHILD, wk_error_message(&ending), list);
    }
    wk_value_drop(&ending);
    return status == WK_OK ? outcome : WK_FAILED;
}

static wk_poll poll_run(void *state, wk_context *cx, wk_value *out) {
    running *self = state;
    if (!self->process && self->failure.kind != WK_NIL) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!self->process && !start(self, out)) {
        return WK_FAILED;
    }
    bool drained = true;
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        drained = serve_pipe(self, fd, cx) && drained;
    }
    if (self->terminating.vtable) {
        if (wk_future_poll(self->terminating, cx, out) == WK_PENDING) {
            return WK_PENDING;
        }
        wk_value_drop(out);
        stop(self, wk_nil()); /* in case it has failed for lack of memory */
    }
    if (!drained && self->failure.kind == WK_NIL) {
        return WK_PENDING;
    }
    wk_poll outcome = wk_future_poll(self->ending, cx, out);
    if (outcome == WK_PENDING) {
        return WK_PENDING;
    }
    if (self->failure.kind != WK_NIL) {
        wk_value_drop(out);
        *out = self->failure;
        self->failure = wk_nil();
        return WK_FAILED;
    }
    if (outcome == WK_FAILED && wk_error_status(out) != WK_E_CHILD) {
        return WK_FAILED;
    }
    return deliver(self, outcome, out);
}

/* True if the child has ended and nobody can add to its output, so that what is left cannot wait.
 */
static bool has_finished(running *self) {
    if (!self->process || !wk__process_has_ended(self->process)) {
        return false;
    }
    for (int fd = STDOUT_FILENO; fd < WK__STDIO_COUNT; fd++) {
        struct pollfd output = {.fd = self->pipe_fds[fd], .events = POLLIN};
        if (self->pipes[fd].vtable && (poll(&output, 1, 0) <= 0 || !(output.revents & POLLHUP))) {
            return false;
        }
    }
    return true;
}

/* The output is still read during the grace, or a child that says goodbye would die of SIGPIPE. Its
 * input stays open, or it could take a part of that for the whole. */
static void cancel_run(void *state) {
    running *self = state;
    if (self->failure.kind != WK_NIL) {
        return;
    }
    if (has_finished(self)) {
        wk_future_drop(&self->pipes[STDIN_FILENO]);
    } else if (self->process && !(self->command.flags & WK_PROCESS_NO_GRACE)) {
        self->failure = wk_error(WK_E_CANCELLED);
        wk_future_drop(&self->ending); /* it may have the turn that the other needs */
        self->ending = wk_process_wait(self->process);
        self->terminating = wk_process_terminate(self->process, self->command.grace);
    } else {
        stop(self, wk_error(WK_E_CANCELLED));
    }
}

static void drop_run(void *state) {
    running *self = state;
    stop(self, wk_nil());
    wk_value_drop(&self->failure);
    release_streams(&self->command);
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_value_drop(&self->results[fd]);
    }
    wk_future_drop(&self->ending);
    wk_process_release(self->process);
    wk_value_drop(&self->input);
    wk_handle_release(self->handle);
    wk_free(self, self->size);
}

static void describe_run(void *state, wk_description *out) {
    const running *self = state;
    if (self->process) {
        wk_describe_wait(out, "process", "pid %d", wk_process_id(self->process));
    }
}

static const wk_future_vtable run_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "process", poll_run, drop_run, cancel_run, describe_run};

static wk_status fill_in_defaults(wk_command *command, const wk_value *input) {
    bool has_input = input->kind == WK_TEXT || input->kind == WK_BYTES;
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        if (command->stdio[fd] == WK_STDIO_DEFAULT) {
            command->stdio[fd] = fd != STDIN_FILENO || has_input ? WK_STDIO_PIPE : WK_STDIO_NULL;
        }
    }
    command->size = sizeof *command;
    command->grace = command->grace ? command->grace : WK_PROCESS_DEFAULT_GRACE;
    command->limit = command->limit ? command->limit : WK_STREAM_DEFAULT_LIMIT;
    bool can_feed = has_input && command->stdio[STDIN_FILENO] == WK_STDIO_PIPE;
    return can_feed || input->kind == WK_NIL ? WK_OK : WK_E_INVALID;
}

/* The bytes that copy_strings uses, which keep what follows them aligned. */
static size_t strings_size(const char *const *strings) {
    size_t size = sizeof *strings;
    for (; strings && *strings; strings++) {
        size += sizeof *strings + strlen(*strings) + 1;
    }
    return (size + sizeof *strings - 1) / sizeof *strings * sizeof *strings;
}

/* Copies an array that ends with NULL, and its strings, to zeroed `*space`, and moves past them. */
static const char *const *copy_strings(const char *const *strings, char **space) {
    const char **copy = (const char **)(void *)*space;
    *space += strings_size(strings);
    char *text = *space;
    for (size_t i = 0; strings && strings[i]; i++) {
        size_t size = strlen(strings[i]) + 1;
        text -= size;
        copy[i] = memcpy(text, strings[i], size);
    }
    return copy;
}

static running *copy_command(const wk_command *command) {
    const char *const directory[] = {command->directory, NULL};
    size_t size = sizeof(running) + strings_size(command->arguments) +
                  strings_size(command->environment) + strings_size(directory);
    running *self = wk__alloc_zeroed(size);
    if (self) {
        char *space = (char *)(self + 1);
        self->size = size;
        self->command = *command;
        self->command.arguments = copy_strings(command->arguments, &space);
        self->command.environment = copy_strings(command->environment, &space);
        self->command.directory = copy_strings(directory, &space)[0];
        for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
            bool is_used = command->stdio[fd] == WK_STDIO_STREAM;
            self->command.streams[fd] = is_used ? wk_stream_retain(command->streams[fd]) : NULL;
        }
    }
    return self;
}

wk_future wk_process_run(wk_handle *handle, const wk_command *command, wk_value input) {
    wk_command ours;
    running *self = NULL;
    wk_status status = wk__sized_read(&ours, sizeof ours, command);
    if (status != WK_OK || (status = fill_in_defaults(&ours, &input)) != WK_OK ||
        (status = wk__default_handle(&handle)) != WK_OK || !(self = copy_command(&ours))) {
        wk_value_drop(&input);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    self->handle = wk_handle_retain(handle);
    self->input = input;
    return (wk_future){self, &run_vtable};
}
