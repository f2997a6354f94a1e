/* What the benchmark programs share. They end at the first failure, and free nothing at exit. */
#ifndef BENCH_COMMON_H
#define BENCH_COMMON_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { READ_SIZE = 65536 };

#define require(condition) require_at(condition, #condition, __FILE__, __LINE__)

static inline void require_at(bool holds, const char *condition, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
        exit(1);
    }
}

static inline void *allocate(long count, size_t size) {
    void *memory = calloc((size_t)count, size);
    require(memory != NULL);
    return memory;
}

static inline double nanoseconds(clockid_t clock) {
    struct timespec now;
    require(clock_gettime(clock, &now) == 0);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline void announce_port(int port) {
    printf("%d\n", port);
    fflush(stdout);
}

#endif
