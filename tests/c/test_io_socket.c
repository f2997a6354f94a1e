/* Sockets step by step, connects that try several addresses, and calls that do not wait. */
#include "io_support.h"

#include "io/net/connect.h"

#include <fcntl.h>

static wk_listener *listen_on(const char *host, uint16_t *port, uint32_t backlog) {
    wk_listener *listener;
    wk_address address;
    wk_socket_options options = {sizeof options, .backlog = backlog};
    assert_ok(wk_tcp_listen(NULL, host, *port, &options, &listener));
    assert_ok(wk_listener_address(listener, &address));
    *port = address.port;
    return listener;
}

/* A listener whose queue is full, so that the kernel leaves further connects unanswered. */
typedef struct silent {
    wk_listener *listener;
    wk_stream *queued[2];
} silent;

static silent keep_silent(const char *host, uint16_t port) {
    silent self = {listen_on(host, &port, 1), {NULL, NULL}};
    for (size_t i = 0; i < 2; i++) {
        self.queued[i] = stream_of(wk_tcp_connect(NULL, host, port, NULL));
    }
    return self;
}

static void end_silence(silent self) {
    wk_listener_release(self.listener);
    wk_stream_release(self.queued[0]);
    wk_stream_release(self.queued[1]);
}

static wk_future connect_to_any(const char *const *addresses, uint16_t port) {
    wk_value items[16];
    wk_value list;
    size_t count = 0;
    for (; addresses[count]; count++) {
        items[count] = bytes_of(addresses[count]);
    }
    assert_ok(wk_list(items, count, &list));
    return wk__tcp_connect_resolved(NULL, "several", wk_ready(list), port, NULL);
}

static void assert_peer(wk_stream *stream, const char *host) {
    wk_address peer;
    assert_ok(wk_stream_peer_address(stream, &peer));
    assert_string_equal(peer.host, host);
    wk_stream_release(stream);
}

/* Takes `future`, and returns its stream after `head_starts` of them on a paused clock. */
static wk_stream *stream_after(int head_starts, wk_future future) {
    wk_join *join;
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_PAUSED));
    assert_ok(wk_spawn(NULL, future, &join));
    for (int i = 0; i < head_starts; i++) {
        turn();
        assert_false(wk_task_is_done(wk_join_task(join)));
        assert_ok(wk_clock_advance(NULL, 251 * WK_MILLISECOND));
    }
    return stream_of(wk_join_owned(join));
}

static void an_address_that_never_answers_costs_only_its_head_start(void **state) {
    (void)state;
    uint16_t port = 0;
    wk_listener *good = listen_on("127.0.0.3", &port, 0);
    silent bad = keep_silent("127.0.0.2", port);
    const char *few[] = {"127.0.0.2", "127.0.0.4", "127.0.0.3", NULL};
    assert_peer(stream_after(1, connect_to_any(few, port)), "127.0.0.3");

    const char *many[12] = {[10] = "127.0.0.3"};
    for (size_t i = 0; i < 10; i++) {
        many[i] = "127.0.0.2";
    }
    assert_peer(stream_after(10, connect_to_any(many, port)), "127.0.0.3");

    /* The refusal of one address does not end the wait for another. */
    const char *hopeless[] = {"127.0.0.4", "127.0.0.2", "127.0.0.4", NULL};
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_JUMPING));
    assert_status(run(wk_timeout(NULL, WK_SECOND, connect_to_any(hopeless, port))), WK_E_TIMEOUT);
    end_silence(bad);
    wk_listener_release(good);
}

static void the_families_take_turns(void **state) {
    (void)state;
    uint16_t port = 0;
    wk_listener *good = listen_on("127.0.0.3", &port, 0);
    silent bad = keep_silent("127.0.0.2", port);
    /* A mapped address is one of IPv6 that needs no route for it. */
    const char *addresses[] = {"127.0.0.2", "127.0.0.2", "::ffff:127.0.0.3", NULL};
    assert_peer(stream_after(1, connect_to_any(addresses, port)), "127.0.0.3");
    end_silence(bad);
    wk_listener_release(good);
}

static void a_call_without_waiting_needs_no_driver_and_leaves_nothing_behind(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_value result;
    assert_status(wk_without_waiting(wk_stream_read_line(ends.far), &result), WK_E_TIMEOUT);
    assert_ok(wk_without_waiting(wk_stream_write_some(ends.near, "par", 3), &result));
    assert_int_equal(result.as.integer, 3);
    assert_status(wk_without_waiting(wk_stream_read_line(ends.far), &result), WK_E_TIMEOUT);
    assert_int_equal(wk_stream_buffered(ends.far), 3);

    wk_future reader = in_background(wk_stream_read_line(ends.far));
    turn();
    assert_int_equal(wk_stream_buffered(ends.far), 0);
    say(ends.near, "t\n");
    assert_status(wk_without_waiting(wk_stream_peek(ends.far, 1), &result), WK_E_TIMEOUT);
    assert_gives(reader, "part");
    release_pair(ends);
}

static void bad_addresses_and_options_are_refused(void **state) {
    (void)state;
    wk_socket *socket;
    int32_t value = 0;
    assert_status(wk_socket_new(NULL, WK_FAMILY_ANY, &socket), WK_E_INVALID);
    assert_ok(wk_socket_new(NULL, WK_FAMILY_UNIX, &socket));
    wk_address address = {WK_FAMILY_UNIX, 500, ""};
    assert_status(wk_socket_bind(socket, &address), WK_E_NAMETOOLONG);
    memset(address.host, 'x', sizeof address.host);
    assert_status(wk_socket_bind(socket, &address), WK_E_INVALID);
    assert_status(wk_socket_bind(socket, &(wk_address){0, 0, "127.0.0.1"}), WK_E_AFNOSUPPORT);
    assert_status(wk_socket_get_option(socket, 999, &value), WK_E_INVALID);
    assert_status(wk_socket_set_option(socket, WK_OPTION_ERROR, 0), WK_E_INVALID);
    assert_status(wk_stream_get_option(NULL, WK_OPTION_ERROR, &value), WK_E_INVALID);
    wk_socket_release(socket);
}

static void bind_listen_and_connect(void) {
    wk_socket *sockets[2] = {0};
    wk_listener *listener = NULL;
    wk_stream *stream = NULL;
    wk_address address = {.host = "127.0.0.1"};
    if (had_memory(wk_socket_new(NULL, WK_FAMILY_IPV4, &sockets[0])) &&
        had_memory(wk_socket_new(NULL, WK_FAMILY_IPV4, &sockets[1])) &&
        had_memory(wk_socket_bind(sockets[0], &address)) &&
        had_memory(wk_socket_address(sockets[0], &address)) &&
        had_memory(wk_socket_listen(sockets[0], 0, &listener)) &&
        had_memory(wk_socket_connect(sockets[1], &address, &stream)) &&
        survives(wk_stream_connected(stream), NULL) &&
        survives(wk_listener_ready(listener), NULL)) {
        survives(wk_stream_write_some(stream, "x", 1), NULL);
    }
    wk_stream_release(stream);
    wk_listener_release(listener);
    wk_socket_release(sockets[0]);
    wk_socket_release(sockets[1]);
}

static void a_lack_of_memory_leaks_nothing(void **state) {
    (void)state;
    starve(bind_listen_and_connect);
}

#ifdef WK_WITH_TLS

static wk_tls_context *context_with(uint32_t flags, const char *pem) {
    wk_tls_config config = {sizeof config, flags, &(wk_tls_identity){pem, NULL},
                            .identity_count = pem != NULL};
    wk_tls_context *context;
    assert_ok(wk_tls_context_new(&config, &context, NULL));
    return context;
}

static void the_last_release_closes_a_stream_that_is_still_flushing(void **state) {
    (void)state;
    const char *arguments[] = {"openssl", "req",     "-x509", "-nodes",
                               "-newkey", "ed25519", "-subj", "/CN=localhost",
                               "-keyout", "-",       NULL};
    wk_command command = {sizeof command, .arguments = arguments};
    wk_value output = result_of(wk_process_run(NULL, &command, wk_nil()));
    wk_tls_context *server = context_with(WK_TLS_SERVER, output.as.list.items[1].as.string.data);
    wk_tls_context *client = context_with(WK_TLS_NO_VERIFY, NULL);
    pair ends = unix_pair();
    wk_future accepting = in_background(wk_tls_handshake(ends.far, server, NULL));
    assert_ok(run(wk_tls_handshake(ends.near, client, NULL)));
    assert_ok(run(accepting));

    static const char block[65536];
    assert_ok(wk_stream_set_option(ends.near, WK_OPTION_SEND_BUFFER, 4096));
    int64_t sent = integer_of(wk_stream_write_some(ends.near, block, sizeof block));
    turn();
    int fd = wk_stream_fd(ends.near);
    wk_stream_release(ends.near);
    assert_int_equal(fcntl(fd, F_GETFD), -1); /* before the peer has read anything */
    wk_value received = result_of(wk_stream_read_all(ends.far));
    assert_int_equal(received.as.string.length, sent);

    wk_value_drop(&received);
    wk_value_drop(&output);
    wk_stream_release(ends.far);
    wk_tls_context_release(server);
    wk_tls_context_release(client);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(an_address_that_never_answers_costs_only_its_head_start),
        IO_TEST(the_families_take_turns),
        IO_TEST(a_call_without_waiting_needs_no_driver_and_leaves_nothing_behind),
        NOT_ON_WINDOWS("Unix sockets", IO_TEST(bad_addresses_and_options_are_refused)),
        CHECKED_TEST(a_lack_of_memory_leaks_nothing),
#ifdef WK_WITH_TLS
        NOT_ON_WINDOWS("SIO_TCP_INFO",
                       IO_TEST(the_last_release_closes_a_stream_that_is_still_flushing)),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
