/* Running a command to its end. Its three pipes are served together, since a child that fills one
 * stops reading and writing the others. It is reaped last, so that a kill still reaches its group
 * while a grandchild keeps a pipe open. */
#include "base/alloc.h"
#include "base/sized.h"
#include "io/child.h"
#include "io/resource.h"

#include <signal.h>
#include <unistd.h>

typedef struct running {
    wk_process *process;
    wk_future pipes[WK__STDIO_COUNT]; /* each has the only reference to its stream */
    wk_future ending;
    wk_value results[WK__STDIO_COUNT]; /* how it ended, its output and its errors */
    wk_value failure;                  /* what to give once the child has ended, or nil */
} running;

/* Takes `failure`. */
static void stop(running *self, wk_value failure) {
    wk_process_kill(self->process, SIGKILL);
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_future_drop(&self->pipes[fd]);
    }
    wk_value_drop(&self->failure);
    self->failure = failure;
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

static wk_poll poll_run(void *state, wk_context *cx, wk_value *out) {
    running *self = state;
    bool drained = true;
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        drained = serve_pipe(self, fd, cx) && drained;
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
    if (outcome == WK_FAILED) {
        return WK_FAILED;
    }
    self->results[0] = *out;
    wk_status status = wk_list(self->results, WK__STDIO_COUNT, out);
    memset(self->results, 0, sizeof self->results);
    return status == WK_OK ? WK_READY : wk_poll_fail(out, status);
}

static void cancel_run(void *state) {
    stop(state, wk_error(WK_E_CANCELLED));
}

static void drop_run(void *state) {
    running *self = state;
    stop(self, wk_nil());
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_value_drop(&self->results[fd]);
    }
    wk_future_drop(&self->ending);
    wk_process_release(self->process);
    wk__delete(self);
}

static const wk_future_vtable run_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "process", poll_run, drop_run, cancel_run,
};

static wk_status fill_in_defaults(wk_command *command, const wk_value *input) {
    bool has_input = input->kind == WK_TEXT || input->kind == WK_BYTES;
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        if (command->stdio[fd] == WK_STDIO_DEFAULT) {
            command->stdio[fd] = fd != STDIN_FILENO || has_input ? WK_STDIO_PIPE : WK_STDIO_NULL;
        }
    }
    command->size = sizeof *command;
    command->limit = command->limit ? command->limit : WK_STREAM_DEFAULT_LIMIT;
    bool can_feed = has_input && command->stdio[STDIN_FILENO] == WK_STDIO_PIPE;
    return can_feed || input->kind == WK_NIL ? WK_OK : WK_E_INVALID;
}

/* Takes `input`. */
static void open_pipes(running *self, wk_value input, size_t limit) {
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        wk_stream *stream = wk_process_take_stream(self->process, fd);
        if (stream && fd != STDIN_FILENO) {
            wk_stream_set_limit(stream, limit);
            self->pipes[fd] = wk_stream_read_all(stream);
        } else if (stream && input.kind != WK_NIL) {
            self->pipes[fd] = wk_stream_write_value(stream, input);
        }
        wk_stream_release(stream);
    }
}

wk_future wk_process_run(wk_handle *handle, const wk_command *command, wk_value input) {
    wk_command ours = {0};
    running *self = wk__new(running);
    wk_status status = self ? wk__sized_read(&ours, sizeof ours, command) : WK_E_NO_MEMORY;
    if (status != WK_OK || (status = fill_in_defaults(&ours, &input)) != WK_OK ||
        (status = wk_process_spawn(handle, &ours, &self->process)) != WK_OK) {
        wk__delete(self);
        wk_value_drop(&input);
        wk_value error;
        wk__fail_about(&error, status,
                       ours.arguments && ours.arguments[0] ? ours.arguments[0] : "the command");
        return wk_failed(error);
    }
    open_pipes(self, input, ours.limit);
    self->ending = wk_process_wait(self->process);
    return (wk_future){self, &run_vtable};
}
