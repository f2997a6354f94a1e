/* Workloads with more than one thread. */
#include "workloads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <wakeful/steps.h>

enum { POOL_TASKS = 100, ROUND_TASKS = 64, STEPS_PER_ROUND = 30000, MODULUS = 1000003 };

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

/* Real time, since CPU time cannot show what a second thread gains. Each task gets its share of
 * `count`, and resolves to how much it has done. */
static double time_on_pool(wk_runtime *runtime, long count, long threads, int tasks,
                           wk_future (*make)(void *share, void *object)) {
    wk_local_pool_config config = {.size = sizeof config, .threads = (uint32_t)threads};
    wk_local_pool *pool;
    require(wk_local_pool_new(&config, &pool) == WK_OK);
    long shares[POOL_TASKS];
    wk_join *joins[POOL_TASKS];
    long done = 0;

    double start = nanoseconds(CLOCK_MONOTONIC);
    for (int i = 0; i < tasks; i++) {
        shares[i] = (count + i) / tasks;
        wk_factory factory = {.make = make, .data = &shares[i]};
        require(wk_spawn_pinned(pool, factory, &joins[i]) == WK_OK);
    }
    for (int i = 0; i < tasks; i++) {
        wk_value result;
        require(wk_runtime_block_on(runtime, wk_join_future(joins[i]), &result) == WK_OK);
        done += result.as.integer;
    }
    require(done == count);
    return (nanoseconds(CLOCK_MONOTONIC) - start) / (double)count;
}

double run_pool(wk_runtime *runtime, long count, long width) {
    return time_on_pool(runtime, count, width, POOL_TASKS, make_yielder);
}

typedef struct rounds {
    wk_steps steps;
    long share;
    long done;
    long digest;
} rounds;

static wk_poll poll_rounds(void *state, wk_context *cx, wk_value *out) {
    rounds *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    for (; self->done < self->share; self->done++) {
        for (long step = 1; step <= STEPS_PER_ROUND; step++) {
            self->digest = (self->digest * 31 + step) % MODULUS;
        }
        WK_AWAIT(wk_sleep(NULL, WK_MILLISECOND));
    }
    WK_RETURN(wk_integer(self->done));
    WK_STEPS_END();
}

static void drop_rounds(void *state) {
    wk_steps_drop(&((rounds *)state)->steps);
    free(state);
}

static wk_future make_rounds(void *share, void *object) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_rounds, drop_rounds);
    (void)object;
    rounds *self = allocate(1, sizeof *self);
    self->share = *(const long *)share;
    return (wk_future){self, &vtable};
}

double run_pool_rounds(wk_runtime *runtime, long count, long width) {
    return time_on_pool(runtime, count, width, ROUND_TASKS, make_rounds);
}
