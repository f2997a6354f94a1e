/* TLS against itself. The Lua suite tests it against other implementations. */
#include "io_support.h"

#include <sys/socket.h>

#ifdef WK_WITH_TLS

static wk_tls_context *server;
static wk_tls_context *client;

static wk_status make_contexts(void) {
    wk_tls_config serving = {sizeof serving, WK_TLS_SERVER,
                             &(wk_tls_identity){"certificate.pem", "key.pem"}, 1,
                             .protocols = (const char *[]){"h2", "http/1.1", NULL}};
    wk_tls_config trusting = {sizeof trusting, .ca_file = "certificate.pem",
                              .protocols = (const char *[]){"http/1.1", "h2", NULL}};
    client = NULL;
    wk_status status = wk_tls_context_new(&serving, &server, NULL);
    return status == WK_OK ? wk_tls_context_new(&trusting, &client, NULL) : status;
}

static void release_contexts(void) {
    wk_tls_context_release(server);
    wk_tls_context_release(client);
}

static int make_certificate(void **state) {
    if (enter_scratch_directory(state) != 0) {
        return -1;
    }
    const char *arguments[] = {
        "openssl", "req",     "-x509",         "-nodes",          "-newkey",
        "ed25519", "-subj",   "/CN=localhost", "-addext",         "subjectAltName=DNS:localhost",
        "-keyout", "key.pem", "-out",          "certificate.pem", NULL};
    wk_command command = {sizeof command, .arguments = arguments};
    open_runtime(state);
    assert_ok(run(wk_process_run(NULL, &command, wk_nil())));
    return close_runtime(state);
}

static pair secure(pair ends) {
    assert_ok(make_contexts());
    wk_future serving = in_background(wk_tls_handshake(ends.far, server, NULL));
    assert_gives(wk_tls_handshake(ends.near, client, "localhost."), NULL);
    assert_gives(serving, NULL);
    release_contexts();
    return ends;
}

static void large_writes_cross_in_both_directions_at_once(void **state) {
    (void)state;
    static char text[1 << 20];
    memset(text, 'x', sizeof text - 1);
    pair ends = secure(unix_pair());
    wk_future parts[] = {
        in_background(wk_stream_write(ends.near, text, sizeof text - 1)),
        in_background(wk_stream_shutdown(ends.near)),
        in_background(wk_stream_write(ends.far, text, sizeof text - 1)),
        in_background(wk_stream_shutdown(ends.far)),
    };
    assert_gives(wk_stream_read_all(ends.near), text);
    assert_gives(wk_stream_read_all(ends.far), text);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_ok(run(parts[i]));
    }
    assert_status(run(wk_stream_write(ends.near, "x", 1)), WK_E_PIPE);
    release_pair(ends);
}

static void the_server_chooses_the_protocol_and_sees_the_name(void **state) {
    (void)state;
    pair ends = unix_pair();
    wk_value facts;
    assert_ok(wk_tls_info(ends.far, &facts));
    assert_int_equal(facts.kind, WK_NIL);
    assert_ok(wk_tls_info(secure(ends).far, &facts));
    assert_holds(field_of(&facts, "protocol"), "h2");
    assert_holds(field_of(&facts, "server_name"), "localhost");
    wk_value_drop(&facts);
    release_pair(ends);
}

static void a_close_is_a_clean_end_and_a_cut_is_not(void **state) {
    (void)state;
    pair ends = secure(unix_pair());
    say(ends.far, "whole");
    wk_stream_close(ends.far);
    assert_gives(wk_stream_read_all(ends.near), "whole");
    release_pair(ends);

    ends = secure(unix_pair());
    say(ends.far, "part");
    assert_int_equal(shutdown(wk_stream_fd(ends.far), SHUT_WR), 0);
    assert_fails(wk_stream_read_all(ends.near), WK_E_TLS, "truncated");
    assert_gives(wk_stream_read_exact(ends.near, 4), "part");
    release_pair(ends);
}

static void a_dropped_write_does_not_corrupt_the_next(void **state) {
    (void)state;
    static char text[4 << 20];
    memset(text, 'x', sizeof text);
    pair ends = secure(unix_pair());
    manual writing;
    begin(&writing, wk_stream_write(ends.far, text, sizeof text));
    discard(&writing);
    wk_future next = in_background(wk_stream_write(ends.far, "!\n", 2));
    wk_value line = result_of(wk_stream_read_line(ends.near));
    assert_string_equal(line.as.string.data + strspn(line.as.string.data, "x"), "!");
    assert_ok(run(next));
    wk_value_drop(&line);
    release_pair(ends);
}

static void plain_bytes_that_were_read_ahead_never_pass_for_secure_ones(void **state) {
    (void)state;
    pair ends = unix_pair();
    assert_ok(make_contexts());
    say(ends.near, "STARTTLS\nsent before the handshake\n");
    assert_gives(wk_stream_read_line(ends.far), "STARTTLS");
    assert_status(run(wk_tls_handshake(ends.far, server, NULL)), WK_E_TLS);
    assert_status(run(wk_stream_read_line(ends.far)), WK_E_CLOSED);
    release_contexts();
    release_pair(ends);
}

static void a_dropped_handshake_closes_the_stream(void **state) {
    (void)state;
    pair ends = unix_pair();
    assert_ok(make_contexts());
    assert_fails(wk_tls_handshake(ends.near, client, NULL), WK_E_INVALID, "host name");
    assert_fails(wk_tls_handshake(ends.near, client, ""), WK_E_INVALID, "not a valid name");
    assert_fails(wk_tls_handshake(ends.near, client, ".x"), WK_E_INVALID, "not a valid name");
    manual shaking;
    begin(&shaking, wk_tls_handshake(ends.near, client, "localhost"));
    discard(&shaking);
    assert_int_equal(wk_stream_fd(ends.near), -1);
    release_contexts();
    release_pair(ends);
}

static void *echo_lines(void *stream) {
    wk_value line = wk_nil();
    while (wk_runtime_block_on(runtime, wk_stream_read_exact(stream, 1), &line) == WK_OK &&
           line.kind != WK_NIL && run(wk_stream_write_value(stream, line)) == WK_OK) {
    }
    return status_result(run(wk_stream_shutdown(stream)));
}

static void *write_and_finish(void *stream) {
    for (int i = 0; i < 200 && run(wk_stream_write(stream, "x", 1)) == WK_OK; i++) {
    }
    return status_result(run(wk_stream_shutdown(stream)));
}

static void one_thread_reads_while_another_writes(void **state) {
    (void)state;
    pair ends = secure(unix_pair());
    pthread_t echoing = start_thread(echo_lines, ends.far);
    pthread_t writing = start_thread(write_and_finish, ends.near);
    wk_value all = result_of(wk_stream_read_all(ends.near));
    assert_int_equal(all.as.string.length, 200);
    assert_ok(join_thread(echoing));
    assert_ok(join_thread(writing));
    wk_value_drop(&all);
    release_pair(ends);
}

/* A failure on one side reaches the other as an error of any kind. */
static bool succeeds(wk_future future) {
    bool succeeded = run(future) == WK_OK;
    assert_true(succeeded || allocation_failed());
    return succeeded;
}

static void shake_hands(void) {
    pair ends = {0};
    wk_value facts;
    if (had_memory(make_contexts()) && had_memory(wk_unix_pair(NULL, &ends.near, &ends.far))) {
        wk_future sides[] = {wk_tls_handshake(ends.far, server, NULL),
                             wk_tls_handshake(ends.near, client, "localhost")};
        if (succeeds(wk_join_all(sides, 2)) && succeeds(wk_stream_write(ends.near, "x\n", 2)) &&
            succeeds(wk_stream_read_line(ends.far)) && had_memory(wk_tls_info(ends.near, &facts))) {
            wk_value_drop(&facts);
        }
    }
    release_contexts();
    release_pair(ends);
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(shake_hands);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(large_writes_cross_in_both_directions_at_once),
        IO_TEST(the_server_chooses_the_protocol_and_sees_the_name),
        IO_TEST(a_close_is_a_clean_end_and_a_cut_is_not),
        NOT_ON_WINDOWS("the fixed buffer of a Unix socket",
                       IO_TEST(a_dropped_write_does_not_corrupt_the_next)),
        IO_TEST(plain_bytes_that_were_read_ahead_never_pass_for_secure_ones),
        IO_TEST(a_dropped_handshake_closes_the_stream),
        IO_TEST(one_thread_reads_while_another_writes),
        NOT_ON_WINDOWS("SIO_TCP_INFO", CHECKED_TEST(a_failed_allocation_leaks_nothing)),
    };
    return cmocka_run_group_tests(tests, make_certificate, leave_scratch_directory);
}

#else

static void a_build_without_tls_says_so(void **state) {
    (void)state;
    wk_tls_context *context;
    assert_false(wk_tls_is_supported());
    assert_status(wk_tls_context_new(NULL, &context, NULL), WK_E_UNSUPPORTED);
    assert_fails(wk_tls_handshake(NULL, NULL, NULL), WK_E_UNSUPPORTED, "without TLS");
}

int main(void) {
    const struct CMUnitTest tests[] = {IO_TEST(a_build_without_tls_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
