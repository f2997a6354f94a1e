/* An echo server on one thread: `echo_server [port]`. Ctrl-C stops it. echo.c has its futures. */
#include "echo.h"

static wk_status serve(wk_runtime *runtime, uint16_t port) {
    wk_listener *listener;
    wk_status status =
        wk_tcp_listen(wk_runtime_handle(runtime), "127.0.0.1", port, NULL, &listener);
    if (status != WK_OK) {
        return status;
    }
    wk_address address = {0};
    wk_listener_address(listener, &address);
    return echo_run(runtime, address.port, echo_serve(listener));
}

int main(int argc, char **argv) {
    uint16_t port;
    if (!echo_parse_port(argc, argv, &port)) {
        return 2;
    }
    wk_runtime *runtime;
    wk_status status = wk_runtime_new(NULL, &runtime);
    if (status == WK_OK) {
        status = serve(runtime, port);
        /* This drops the tasks, which closes their connections. */
        wk_runtime_free(runtime);
    }
    return echo_exit_code(status);
}
