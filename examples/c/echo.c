#include "echo.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <wakeful/steps.h>

typedef struct connection {
    wk_steps steps;
    wk_stream *stream;
} connection;

static wk_poll poll_connection(void *state, wk_context *cx, wk_value *out) {
    connection *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    /* A peer that goes away is no failure of ours, so the outcome is ignored. */
    WK_TRY(wk_stream_copy(self->stream, self->stream));
    WK_STEPS_END();
}

static void drop_connection(void *state) {
    connection *self = state;
    wk_steps_drop(&self->steps);
    wk_stream_release(self->stream);
    wk_free(self, sizeof *self);
}

/* Without this, a shutdown would drop the connection at once. With it, the peer has the grace in
 * which to finish. A future with a `cancel` needs a vtable of its own. */
static void finish_conversation(void *state) {
    (void)state;
}

static wk_future echo_connection(wk_stream *stream) {
    static const wk_future_vtable vtable = {sizeof vtable,   WK_SEND,         "echo",
                                            poll_connection, drop_connection, finish_conversation};
    connection *self = wk_alloc(sizeof *self);
    if (!self) {
        wk_stream_release(stream);
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (connection){.stream = stream};
    return (wk_future){self, &vtable};
}

typedef struct server {
    wk_steps steps;
    wk_listener *listener;
} server;

static wk_poll poll_server(void *state, wk_context *cx, wk_value *out) {
    server *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    for (;;) {
        WK_AWAIT(wk_listener_accept(self->listener));
        WK_CHECK(wk_spawn(NULL, echo_connection(wk_stream_take(&self->steps.result)), NULL));
    }
    WK_STEPS_END();
}

static void drop_server(void *state) {
    server *self = state;
    wk_steps_drop(&self->steps);
    wk_listener_release(self->listener);
}

wk_future echo_serve(wk_listener *listener) {
    server self = {.listener = listener};
    return wk_future_from("server", WK_SEND, poll_server, drop_server, &self, sizeof self);
}

static wk_future next_signal(wk_runtime *runtime, int32_t number) {
    wk_signal *watch;
    wk_status status = wk_signal_watch(wk_runtime_handle(runtime), number, 0, &watch);
    if (status != WK_OK) {
        return wk_fail(status);
    }
    wk_future next = wk_signal_next(watch);
    wk_signal_release(watch);
    return next;
}

wk_status echo_run(wk_runtime *runtime, uint16_t port, wk_future work) {
    wk_future endings[] = {next_signal(runtime, SIGINT), next_signal(runtime, SIGTERM), work};
    printf("listening on 127.0.0.1:%u\n", port);
    fflush(stdout);
    return wk_runtime_block_on(runtime, wk_select_biased(endings, 3, NULL), NULL);
}

bool echo_parse_port(int argc, char **argv, uint16_t *port) {
    const char *text = argc > 1 ? argv[1] : "0";
    char *end;
    long number = strtol(text, &end, 10);
    if (argc > 2 || end == text || *end || number < 0 || number > UINT16_MAX) {
        fprintf(stderr, "usage: %s [port from 0 to 65535]\n", argv[0]);
        return false;
    }
    *port = (uint16_t)number;
    return true;
}

int echo_exit_code(wk_status status) {
    if (status != WK_OK) {
        fprintf(stderr, "%s: %s\n", wk_status_name(status), wk_status_message(status));
    }
    return status != WK_OK;
}
