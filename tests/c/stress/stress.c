/* Real threads against one runtime, at length. A lost wake or a lost Core hangs it, and the alarm
 * then fails the run. The argument divides every count. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <wakeful/wakeful.h>

enum { THREADS = 8, LANES = 64, TIME_LIMIT_SECONDS = 900 };

static long divisor = 1;
static wk_runtime *runtime;

static void require(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "stress: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static void run_threads(void *(*body)(void *), int count) {
    pthread_t threads[THREADS + 1];
    for (intptr_t index = 0; index < count; index++) {
        require(pthread_create(&threads[index], NULL, body, (void *)index) == 0, "no thread");
    }
    for (int index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
}

/* Handoffs. Each thread blocks on a task of its own, over and over. These counters are plain, so
 * they also show that the Core orders one holder's writes before the next one's. */

static long tasks_run;
static long handoffs;
static pthread_t last_holder;
static atomic_bool has_enough_handoffs;
static atomic_long tasks_joined;

static wk_poll count_handoff(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    tasks_run++;
    handoffs += !pthread_equal(last_holder, pthread_self());
    last_holder = pthread_self();
    if (handoffs >= 1000000 / divisor) {
        has_enough_handoffs = true;
    }
    return WK_READY;
}

static void *contend_for_core(void *unused) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = count_handoff};
    while (!has_enough_handoffs) {
        wk_join *join = NULL;
        require(wk_spawn(wk_runtime_handle(runtime), (wk_future){NULL, &vtable}, &join) == WK_OK,
                "spawn failed");
        require(wk_runtime_block_on(runtime, wk_join_future(join), NULL) == WK_OK,
                "block_on failed");
        tasks_joined++;
        sched_yield();
    }
    return unused;
}

static void stress_handoffs(void) {
    run_threads(contend_for_core, THREADS);
    require(tasks_run == tasks_joined, "a task was lost, or run twice");
    printf("%ld handoffs of the Core between %d threads, %ld tasks\n", handoffs, THREADS,
           tasks_run);
}

/* Wakes. A lane's next number is sent only once its task has seen the last, so every wake matters.
 * Odd lanes are tasks of an attached LocalSet. */

typedef struct lane {
    wk_atomic_waker waker;
    atomic_long sent;
    atomic_long seen;
} lane;

static lane lanes[THREADS][LANES];
static long rounds;

static wk_poll poll_lane(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    lane *self = state;
    wk_atomic_waker_register(&self->waker, cx->waker);
    self->seen = self->sent;
    if (self->seen < rounds) {
        return WK_PENDING;
    }
    wk_atomic_waker_clear(&self->waker);
    return WK_READY;
}

static void run_lanes(void) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = poll_lane};
    static wk_future joins[THREADS * LANES];
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_local_set *set = NULL;
    require(wk_local_set_new(NULL, &set) == WK_OK && wk_local_set_attach(set, handle) == WK_OK,
            "no LocalSet");
    for (int index = 0; index < THREADS * LANES; index++) {
        wk_future future = {&lanes[index / LANES][index % LANES], &vtable};
        wk_join *join = NULL;
        wk_status status = index % 2 ? wk_local_set_spawn(set, future, NULL, &join)
                                     : wk_spawn(handle, future, &join);
        require(status == WK_OK, "spawn failed");
        joins[index] = wk_join_future(join);
    }
    require(wk_runtime_block_on(runtime, wk_join_all(joins, THREADS * LANES), NULL) == WK_OK,
            "a lane failed");
    wk_local_set_free(set);
}

static void *wake_or_run_lanes(void *index) {
    if ((intptr_t)index == THREADS) {
        run_lanes();
        return NULL;
    }
    for (long round = 1; round <= rounds; round++) {
        for (lane *each = lanes[(intptr_t)index]; each < lanes[(intptr_t)index] + LANES; each++) {
            while (each->seen != round - 1) {
                sched_yield();
            }
            each->sent = round;
            wk_atomic_waker_wake(&each->waker);
        }
    }
    return NULL;
}

static void stress_wakes(void) {
    rounds = 10000000 / divisor / (THREADS * LANES) + 1;
    run_threads(wake_or_run_lanes, THREADS + 1);
    long seen = 0;
    for (int index = 0; index < THREADS * LANES; index++) {
        seen += lanes[index / LANES][index % LANES].seen;
    }
    require(seen == rounds * THREADS * LANES, "a wake was lost");
    printf("%ld wakes from %d other threads, none lost\n", seen, THREADS);
}

/* Sleepers. The cost is reported, not judged: it depends on the machine's caches. */

static double nanoseconds_per_sleeper(long count) {
    wk_runtime *sleepy = NULL;
    wk_runtime_config config = {.size = sizeof config, .clock = WK_CLOCK_JUMPING};
    require(wk_runtime_new(&config, &sleepy) == WK_OK, "no runtime");
    wk_handle *handle = wk_runtime_handle(sleepy);
    double start = cpu_seconds();
    for (long index = 0; index < count; index++) {
        uint64_t delay = WK_SECOND + (uint64_t)index * WK_MILLISECOND / 16;
        require(wk_spawn(handle, wk_sleep(handle, delay), NULL) == WK_OK, "spawn failed");
    }
    wk_metrics asleep = {.size = sizeof asleep};
    wk_metrics awake = asleep;
    wk_runtime_block_on(sleepy, wk_sleep(handle, WK_MILLISECOND), NULL);
    wk_handle_metrics(handle, &asleep);
    wk_runtime_block_on(sleepy, wk_sleep(handle, 3600 * WK_SECOND), NULL);
    wk_handle_metrics(handle, &awake);
    double seconds = cpu_seconds() - start;
    require(asleep.timers == (uint64_t)count && awake.live_tasks == 0,
            "a sleeper did not sleep or wake");
    wk_runtime_free(sleepy);
    return seconds * 1e9 / (double)count;
}

static void stress_sleepers(void) {
    long count = 1000000 / divisor;
    double few = nanoseconds_per_sleeper(count / 10);
    double many = nanoseconds_per_sleeper(count);
    printf("%ld sleeping tasks cost %.0f ns each: %.2f of the cost among %ld\n", count, many,
           many / few, count / 10);
}

int main(int count, char **arguments) {
    divisor = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    require(divisor >= 1 && divisor <= 10000, "usage: stress [divisor from 1 to 10000]");
    alarm(TIME_LIMIT_SECONDS);
    require(wk_runtime_new(NULL, &runtime) == WK_OK, "no runtime");
    stress_sleepers();
    stress_handoffs();
    stress_wakes();
    wk_runtime_free(runtime);
    return EXIT_SUCCESS;
}
