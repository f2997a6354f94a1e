/* An echo server with a thread for each core: `per_core_server [port]`. Ctrl-C or TERM stops it.
 *
 * Each worker has a listener of its own on the same port, and the kernel shares the connections
 * out. A connection then stays on its worker, and the workers share nothing.
 *
 * The stop is graceful: the listeners close at once, and open connections get GRACE to finish. */
#include "echo.h"

#define GRACE (2 * WK_SECOND)

/* Runs on a worker. `data` is the port, which the first worker fills in if it is 0. */
static wk_future start_listening(void *data, void *object) {
    (void)object;
    uint16_t *port = data;
    wk_socket_options options = {.size = sizeof options, .flags = WK_SOCKET_REUSE_PORT};
    wk_listener *listener;
    wk_status status = wk_tcp_listen(NULL, "127.0.0.1", *port, &options, &listener);
    if (status == WK_OK) {
        wk_address address = {0};
        wk_listener_address(listener, &address);
        *port = address.port;
        status = wk_spawn_local(echo_serve(listener), NULL);
    }
    return status == WK_OK ? wk_ready(wk_nil()) : wk_fail(status);
}

static wk_status serve(wk_runtime *runtime, wk_local_pool *pool, uint16_t port) {
    wk_factory factory = {.make = start_listening, .data = &port};
    for (uint32_t worker = 0; worker < wk_local_pool_threads(pool); worker++) {
        wk_join *join;
        wk_status status = wk_spawn_pinned_on(pool, worker, factory, &join);
        if (status != WK_OK || (status = wk_block_on(wk_join_future(join), NULL)) != WK_OK) {
            return status;
        }
    }
    /* The main thread has nothing to do but wait for a signal. */
    return echo_run(runtime, port, wk_sleep(wk_runtime_handle(runtime), WK_FOREVER));
}

int main(int argc, char **argv) {
    uint16_t port;
    if (!echo_parse_port(argc, argv, &port)) {
        return 2;
    }
    wk_runtime *runtime = NULL;
    wk_local_pool *pool = NULL;
    wk_status status = wk_runtime_new(NULL, &runtime);
    if (status == WK_OK && (status = wk_local_pool_new(NULL, &pool)) == WK_OK) {
        status = serve(runtime, pool, port);
        /* This cancels every task. echo.c says what each makes of that. */
        wk_local_pool_shutdown(pool, GRACE, WK_FOREVER);
    }
    wk_local_pool_free(pool);
    wk_runtime_free(runtime);
    return echo_exit_code(status);
}
