/* The workloads on Wakeful. Each gives its cost per operation: see harness/workloads.py. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "common.h"

#include <wakeful/wakeful.h>

#define SEND_VTABLE(poll_function, drop_function)                                                  \
    {                                                                                              \
        .size = sizeof(wk_future_vtable), .flags = WK_SEND, .poll = (poll_function),               \
        .drop = (drop_function)                                                                    \
    }

typedef double workload(wk_runtime *runtime, long count, long width);

workload run_spawn, run_spawn_yield, run_yield, run_pingpong, run_timeout, run_timers, run_memory;
workload run_remote, run_pool, run_pool_rounds;
workload run_read_pages;
workload run_echo, run_greedy_echo;

/* Yields `times` times and gives that number. */
wk_future yielder(long times);

#endif
