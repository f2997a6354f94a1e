/* Connections of every kind, for the tests of closing. */
#ifndef TEST_CONNECTION_SUPPORT_H
#define TEST_CONNECTION_SUPPORT_H

#include "io_support.h"

#include <sys/socket.h>

/* With TLS_CLIENT or TLS_SERVER, that is the role of the near end. */
enum { UNIX = 1, TLS_CLIENT = 2, TLS_SERVER = 4, TLS = TLS_CLIENT | TLS_SERVER };

#ifdef WK_WITH_TLS
enum { CONNECTION_KINDS = 6 };
#else
enum { CONNECTION_KINDS = 2 };
#endif

/* A group's fixture: enter_scratch_directory, with a certificate in it. */
static inline int enter_directory_with_certificate(void **state) {
    if (enter_scratch_directory(state) != 0) {
        return -1;
    }
    const char *arguments[] = {
        "openssl", "req",      "-x509",         "-nodes",   "-newkey",
        "ed25519", "-subj",    "/CN=localhost", "-addext",  "subjectAltName=DNS:localhost",
        "-keyout", "both.pem", "-out",          "both.pem", NULL};
    wk_command command = {sizeof command, .arguments = arguments};
    open_runtime(state);
    if (wk_tls_is_supported()) {
        assert_ok(run(wk_process_run(NULL, &command, wk_nil())));
    }
    return close_runtime(state);
}

static inline wk_future handshake_as(wk_stream *stream, bool is_server) {
    wk_tls_config serving = {sizeof serving, WK_TLS_SERVER, &(wk_tls_identity){"both.pem", NULL},
                             .identity_count = 1};
    wk_tls_config trusting = {sizeof trusting, .ca_file = "both.pem"};
    wk_tls_context *context;
    assert_ok(wk_tls_context_new(is_server ? &serving : &trusting, &context, NULL));
    wk_future handshake = wk_tls_handshake(stream, context, is_server ? NULL : "localhost");
    wk_tls_context_release(context);
    return handshake;
}

/* Drives both runtimes, which may be the same, until the future that `owner` runs has ended. */
static inline wk_status run_with(wk_runtime *other, wk_runtime *owner, wk_future future,
                                 wk_value *out) {
    wk_join *join;
    assert_ok(wk_spawn(wk_runtime_handle(owner), future, &join));
    while (!wk_task_is_done(wk_join_task(join))) {
        assert_ok(wk_runtime_block_on(other, wk_yield_now(), NULL));
        assert_ok(wk_runtime_block_on(owner, wk_yield_now(), NULL));
    }
    return wk_runtime_block_on(owner, wk_join_future(join), out);
}

/* The near end is `owner`'s, and the far end the test's. `buffer` is the size of TCP's, or 0. */
static inline pair connect_ends(wk_runtime *owner, int kind, uint32_t buffer) {
    wk_socket_options options = {sizeof options, .send_buffer = buffer, .receive_buffer = buffer};
    wk_handle *handle = wk_runtime_handle(owner);
    wk_listener *listener;
    wk_address address;
    wk_value near;
    kind &= ON_WINDOWS ? ~UNIX : ~0;
    assert_ok(kind & UNIX ? wk_unix_listen(NULL, "socket", NULL, &listener)
                          : wk_tcp_listen(NULL, "127.0.0.1", 0, &options, &listener));
    assert_ok(wk_listener_address(listener, &address));
    wk_future connecting = kind & UNIX
                               ? wk_unix_connect(handle, "socket")
                               : wk_tcp_connect(handle, address.host, address.port, &options);
    assert_ok(wk_runtime_block_on(owner, connecting, &near));
    pair ends = {wk_stream_take(&near), stream_of(wk_listener_accept(listener))};
    wk_listener_release(listener);
    if (kind & TLS) {
        wk_future far = in_background(handshake_as(ends.far, kind & TLS_CLIENT));
        assert_ok(run_with(runtime, owner, handshake_as(ends.near, kind & TLS_SERVER), NULL));
        assert_ok(run(far));
    }
    return ends;
}

#endif
