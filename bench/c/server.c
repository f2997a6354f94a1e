/* An echo server with a task for each connection. It prints its port and runs until killed. */
#include "workloads.h"

typedef struct connection {
    wk_stream *stream;
    size_t filled, sent;
    char buffer[READ_SIZE];
} connection;

static wk_poll poll_connection(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    connection *self = state;
    wk_status status;
    size_t count;
    do {
        count = 0;
        if (self->sent < self->filled) {
            status = wk_stream_poll_write(self->stream, cx, self->buffer + self->sent,
                                          self->filled - self->sent, &count);
            self->sent += count;
        } else {
            status = wk_stream_poll_read(self->stream, cx, self->buffer, READ_SIZE, &count);
            self->filled = count;
            self->sent = 0;
        }
    } while (status == WK_OK && count > 0);
    return status == WK_E_AGAIN ? WK_PENDING : WK_READY;
}

static void drop_connection(void *state) {
    connection *self = state;
    wk_stream_release(self->stream);
    free(self);
}

double run_echo(wk_runtime *runtime, long count, long width) {
    (void)count;
    (void)width;
    static const wk_future_vtable vtable = SEND_VTABLE(poll_connection, drop_connection);
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_listener *listener;
    wk_address address;
    require(wk_tcp_listen(handle, "127.0.0.1", 0, NULL, &listener) == WK_OK);
    require(wk_listener_address(listener, &address) == WK_OK);
    announce_port(address.port);
    for (;;) {
        wk_value accepted;
        require(wk_runtime_block_on(runtime, wk_listener_accept(listener), &accepted) == WK_OK);
        connection *client = allocate(1, sizeof *client);
        client->stream = wk_stream_take(&accepted);
        require(wk_spawn(handle, (wk_future){client, &vtable}, NULL) == WK_OK);
    }
}

/* Receives from a channel that it always fills first, so only the coop budget makes it yield. */
static wk_poll poll_greedy(void *state, wk_context *cx, wk_value *out) {
    wk_channel *channel = state;
    wk_poll poll;
    do {
        wk_value token = wk_nil();
        wk_channel_try_send(channel, &token);
        wk_future receive = wk_channel_recv(channel);
        poll = wk_future_poll(receive, cx, out);
        wk_future_drop(&receive);
    } while (poll == WK_READY);
    require(poll == WK_PENDING && cx->budget == 0);
    return WK_PENDING;
}

double run_greedy_echo(wk_runtime *runtime, long count, long width) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_greedy, NULL);
    wk_channel *channel;
    require(wk_channel_new(1, 0, &channel) == WK_OK);
    require(wk_spawn(wk_runtime_handle(runtime), (wk_future){channel, &vtable}, NULL) == WK_OK);
    return run_echo(runtime, count, width);
}
