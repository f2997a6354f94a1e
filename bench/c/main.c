/* Usage: bench_wakeful WORKLOAD COUNT WIDTH */
#include "workloads.h"

#include <string.h>

static double run_startup(wk_runtime *runtime, long count, long width) {
    (void)count;
    (void)width;
    wk_join *join;
    require(wk_spawn(wk_runtime_handle(runtime), wk_yield_now(), &join) == WK_OK);
    require(wk_runtime_block_on(runtime, wk_join_future(join), NULL) == WK_OK);
    wk_runtime_free(runtime);
    return 0;
}

/* A real program has a socket to poll. Without one, the driver skips its system call. */
static void open_idle_socket(wk_handle *handle) {
    wk_listener *listener;
    require(wk_tcp_listen(handle, "127.0.0.1", 0, NULL, &listener) == WK_OK);
    require(wk_spawn(handle, wk_listener_accept(listener), NULL) == WK_OK);
    wk_listener_release(listener);
}

static const struct {
    const char *name;
    workload *run;
} workloads[] = {
    {"spawn", run_spawn},
    {"spawn_yield", run_spawn_yield},
    {"yield", run_yield},
    {"pingpong", run_pingpong},
    {"timeout", run_timeout},
    {"timers", run_timers},
    {"memory", run_memory},
    {"remote", run_remote},
    {"pool", run_pool},
    {"pool_rounds", run_pool_rounds},
    {"read_pages", run_read_pages},
    {"startup", run_startup},
    {"echo", run_echo},
    {"greedy_echo", run_greedy_echo},
};

int main(int argc, char **argv) {
    require(argc == 4);
    wk_runtime *runtime;
    require(wk_runtime_new(NULL, &runtime) == WK_OK);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            long count = strtol(argv[2], NULL, 10);
            long width = strtol(argv[3], NULL, 10);
            if (workloads[i].run != run_startup) {
                open_idle_socket(wk_runtime_handle(runtime));
            }
            printf("%f\n", workloads[i].run(runtime, count, width));
            return 0;
        }
    }
    fprintf(stderr, "no such workload: %s\n", argv[1]);
    return 1;
}
