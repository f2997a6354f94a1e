/* Workloads on one thread. Every task gives the number of operations that it did. */
#include "workloads.h"

#include <unistd.h>

enum { TIMEOUT_TASKS = 100, TIMER_SPREAD_MILLISECONDS = 50 };

/* The root: starts `width` tasks, joins them all, and repeats until `count` operations are done. */
typedef struct batches {
    wk_future (*make)(long index, long share);
    long count, width, share;
    long done, joined;
    wk_join **joins;
} batches;

static wk_poll poll_batches(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    batches *self = state;
    while (self->joined < self->width || self->done < self->count) {
        if (self->joined == self->width) {
            for (long i = 0; i < self->width; i++) {
                require(wk_spawn(NULL, self->make(i, self->share), &self->joins[i]) == WK_OK);
            }
            self->joined = 0;
        }
        wk_value result = {0};
        wk_poll poll = wk_join_poll(self->joins[self->joined], cx, &result);
        if (poll == WK_PENDING) {
            return WK_PENDING;
        }
        require(poll == WK_READY);
        self->done += result.as.integer;
        wk_join_detach(self->joins[self->joined++]);
    }
    return WK_READY;
}

static double time_batches(wk_runtime *runtime, batches root) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_batches, NULL);
    root.joins = allocate(root.width, sizeof(wk_join *));
    root.joined = root.width;
    double start = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    require(wk_runtime_block_on(runtime, (wk_future){&root, &vtable}, NULL) == WK_OK);
    double spent = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start;
    require(root.done == root.count);
    free(root.joins);
    return spent / (double)root.count;
}

/* A loop that awaits `times` futures, one after another. */
typedef struct repeater {
    long index, times, done;
    wk_future current;
} repeater;

/* Compiled anew for each `step`, as the generic function on Tokio's side is. */
static inline __attribute__((always_inline)) wk_poll
poll_repeater(repeater *self, wk_future (*step)(long index), wk_context *cx, wk_value *out) {
    for (; self->done < self->times; self->done++) {
        if (!self->current.vtable) {
            self->current = step(self->index);
        }
        wk_poll poll = wk_future_poll(self->current, cx, out);
        if (poll != WK_READY) {
            return poll;
        }
        wk_future_drop(&self->current);
    }
    *out = wk_integer(self->done);
    return WK_READY;
}

static void drop_repeater(void *state) {
    repeater *self = state;
    wk_future_drop(&self->current);
    wk_free(self, sizeof *self);
}

static wk_future repeat(const wk_future_vtable *vtable, long index, long times) {
    repeater *self = wk_alloc(sizeof *self);
    require(self != NULL);
    *self = (repeater){.index = index, .times = times};
    return (wk_future){self, vtable};
}

static wk_poll poll_trivial(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    *out = wk_integer(1);
    return WK_READY;
}

static wk_future trivial_task(long index, long share) {
    (void)index;
    (void)share;
    static const wk_future_vtable vtable = SEND_VTABLE(poll_trivial, NULL);
    return (wk_future){NULL, &vtable};
}

double run_spawn(wk_runtime *runtime, long count, long width) {
    return time_batches(runtime, (batches){.make = trivial_task, .count = count, .width = width});
}

static wk_future yield_step(long index) {
    (void)index;
    return wk_yield_now();
}

static wk_poll poll_yields(void *state, wk_context *cx, wk_value *out) {
    return poll_repeater(state, yield_step, cx, out);
}

wk_future yielder(long times) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_yields, drop_repeater);
    return repeat(&vtable, 0, times);
}

static wk_future yield_task(long index, long share) {
    (void)index;
    return yielder(share);
}

double run_yield(wk_runtime *runtime, long count, long width) {
    batches root = {.make = yield_task, .count = count, .width = width, .share = count / width};
    return time_batches(runtime, root);
}

double run_spawn_yield(wk_runtime *runtime, long count, long width) {
    batches root = {.make = yield_task, .count = count, .width = width, .share = 1};
    return time_batches(runtime, root);
}

static wk_future timer_step(long index) {
    return wk_sleep(NULL, (uint64_t)(1 + index % TIMER_SPREAD_MILLISECONDS) * WK_MILLISECOND);
}

static wk_poll poll_timers(void *state, wk_context *cx, wk_value *out) {
    return poll_repeater(state, timer_step, cx, out);
}

static wk_future timer_task(long index, long share) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_timers, drop_repeater);
    (void)share;
    return repeat(&vtable, index, 1);
}

double run_timers(wk_runtime *runtime, long count, long width) {
    return time_batches(runtime, (batches){.make = timer_task, .count = count, .width = width});
}

static void put_to_sleep(wk_runtime *runtime, long tasks) {
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_metrics metrics = {.size = sizeof metrics};
    for (long i = 0; i < tasks; i++) {
        require(wk_spawn(handle, wk_sleep(handle, 3600 * WK_SECOND), NULL) == WK_OK);
    }
    while (metrics.timers < (uint64_t)tasks) {
        require(wk_runtime_block_on(runtime, yielder(100), NULL) == WK_OK);
        require(wk_handle_metrics(handle, &metrics) == WK_OK);
    }
}

static wk_future timeout_step(long index) {
    (void)index;
    return wk_timeout(NULL, 10 * WK_SECOND, wk_yield_now());
}

static wk_poll poll_timeouts(void *state, wk_context *cx, wk_value *out) {
    return poll_repeater(state, timeout_step, cx, out);
}

static wk_future timeout_task(long index, long share) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_timeouts, drop_repeater);
    return repeat(&vtable, index, share);
}

double run_timeout(wk_runtime *runtime, long count, long width) {
    put_to_sleep(runtime, width);
    batches root = {.make = timeout_task, .count = count, .width = TIMEOUT_TASKS};
    root.share = count / TIMEOUT_TASKS;
    return time_batches(runtime, root);
}

static double resident_bytes(void) {
    char line[128];
    char *second_field;
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file));
    fclose(file);
    require(strtol(line, &second_field, 10) > 0);
    return strtod(second_field, NULL) * (double)sysconf(_SC_PAGESIZE);
}

double run_memory(wk_runtime *runtime, long count, long width) {
    (void)width;
    double before = resident_bytes();
    put_to_sleep(runtime, count);
    return (resident_bytes() - before) / (double)count;
}

typedef struct player {
    wk_channel *inbox, *outbox;
    wk_waiter waiter;
    wk_value ball; /* nil while the other has it */
    long round_trips, done;
} player;

static player players[2];

static inline bool has_ended(wk_status status) {
    require(status == WK_OK || status == WK_E_AGAIN);
    return status == WK_OK;
}

/* Sends each number, and waits for it to come back. */
static wk_poll poll_server(void *state, wk_context *cx, wk_value *out) {
    player *self = state;
    for (; self->done < self->round_trips; self->ball = wk_integer(++self->done)) {
        if (self->ball.kind != WK_NIL &&
            !has_ended(wk_channel_poll_send(self->outbox, &self->waiter, cx, &self->ball))) {
            return WK_PENDING;
        }
        if (!has_ended(wk_channel_poll_recv(self->inbox, &self->waiter, cx, &self->ball))) {
            return WK_PENDING;
        }
        require(self->ball.as.integer == self->done);
    }
    *out = wk_integer(self->done);
    return WK_READY;
}

static wk_poll poll_returner(void *state, wk_context *cx, wk_value *out) {
    player *self = state;
    for (; self->done < self->round_trips; self->done++) {
        if (self->ball.kind == WK_NIL &&
            !has_ended(wk_channel_poll_recv(self->inbox, &self->waiter, cx, &self->ball))) {
            return WK_PENDING;
        }
        if (!has_ended(wk_channel_poll_send(self->outbox, &self->waiter, cx, &self->ball))) {
            return WK_PENDING;
        }
    }
    *out = wk_integer(0);
    return WK_READY;
}

static wk_future player_task(long index, long share) {
    static const wk_future_vtable vtables[] = {SEND_VTABLE(poll_server, NULL),
                                               SEND_VTABLE(poll_returner, NULL)};
    players[index].ball = index == 0 ? wk_integer(0) : wk_nil();
    players[index].round_trips = share;
    return (wk_future){&players[index], &vtables[index]};
}

double run_pingpong(wk_runtime *runtime, long count, long width) {
    (void)width;
    for (int i = 0; i < 2; i++) {
        require(wk_channel_new(1, 0, &players[i].inbox) == WK_OK);
        players[1 - i].outbox = players[i].inbox;
    }
    batches root = {.make = player_task, .count = count, .width = 2, .share = count};
    return time_batches(runtime, root);
}
