/* Workloads with more than one thread. */
#include "workloads.h"

#include <pthread.h>
#include <stdatomic.h>

enum { POOL_TASKS = 100 };

typedef struct remote {
    wk_handle *handle;
    wk_notify *all_ran;
    long count;
    atomic_long ran;
} remote;

static wk_poll poll_counted(void *state, wk_context *cx, wk_value *out) {
    (void)cx;
    (void)out;
    remote *self = state;
    if (atomic_fetch_add(&self->ran, 1) + 1 == self->count) {
        wk_notify_one(self->all_ran);
    }
    return WK_READY;
}

static void *spawn_from_outside(void *data) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_counted, NULL);
    remote *self = data;
    wk_handle *handle = self->handle;
    for (long left = self->count; left > 0; left--) {
        require(wk_spawn(handle, (wk_future){self, &vtable}, NULL) == WK_OK);
    }
    return NULL;
}

double run_remote(wk_runtime *runtime, long count, long width) {
    (void)width;
    remote self = {.handle = wk_runtime_handle(runtime), .count = count};
    require(wk_notify_new(&self.all_ran) == WK_OK);
    pthread_t sender;
    double start = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    require(pthread_create(&sender, NULL, spawn_from_outside, &self) == 0);
    require(wk_runtime_block_on(runtime, wk_notify_wait(self.all_ran), NULL) == WK_OK);
    require(pthread_join(sender, NULL) == 0 && self.ran == count);
    return (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start) / (double)count;
}

static wk_future make_yielder(void *times, void *object) {
    (void)object;
    return yielder(*(const long *)times);
}

/* Real time, since CPU time cannot show what a second thread gains. */
double run_pool(wk_runtime *runtime, long count, long width) {
    wk_local_pool_config config = {.size = sizeof config, .threads = (uint32_t)width};
    wk_local_pool *pool;
    require(wk_local_pool_new(&config, &pool) == WK_OK);
    long share = count / POOL_TASKS;
    wk_factory factory = {.make = make_yielder, .data = &share};
    wk_join *joins[POOL_TASKS];
    long done = 0;

    double start = nanoseconds(CLOCK_MONOTONIC);
    for (int i = 0; i < POOL_TASKS; i++) {
        require(wk_spawn_pinned(pool, factory, &joins[i]) == WK_OK);
    }
    for (int i = 0; i < POOL_TASKS; i++) {
        wk_value result;
        require(wk_runtime_block_on(runtime, wk_join_future(joins[i]), &result) == WK_OK);
        done += result.as.integer;
    }
    require(done == count);
    return (nanoseconds(CLOCK_MONOTONIC) - start) / (double)count;
}
