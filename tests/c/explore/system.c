#include "system.h"

#include "driver/driver.h"
#include "explorer.h"
#include "sys/atomic.h"

#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#define LONG_LIMIT (100 * WK_MILLISECOND)

typedef struct posix_thread {
    void *(*body)(void *);
    void *argument;
    bool is_joinable;
} posix_thread;

typedef struct poller_state {
    const void *poller;
    bool is_signalled;
    bool is_closed;
} poller_state;

static struct machine {
    uint64_t now;
    posix_thread threads[MOST_THREADS];
    poller_state pollers[MOST_THREADS];
} machine;

/* What a thread in poll() is blocked on. */
static char any_fd;

/* CMakeLists.txt lists the functions that are wrapped. */
#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name

WRAPPED(clock_gettime);
WRAPPED(pthread_create);
WRAPPED(pthread_self);
WRAPPED(pthread_join);
WRAPPED(pthread_detach);
WRAPPED(poll);
WRAPPED(write);
WRAPPED(wk__poller_wait);
WRAPPED(wk__poller_signal);
WRAPPED(wk__poller_close);

void system_reset(void) {
    machine = (struct machine){.now = WK_SECOND};
}

/* Time. */

int __wrap_clock_gettime(clockid_t clock, struct timespec *out) {
    (void)clock;
    machine.now++;
    *out = (struct timespec){(time_t)(machine.now / WK_SECOND), (long)(machine.now % WK_SECOND)};
    return 0;
}

bool system_sleep(const volatile void *reason, uint64_t limit) {
    if (limit >= LONG_LIMIT) {
        explore_block_on(reason);
        return true;
    }
    if (limit > 0) {
        explore_yield();
        machine.now += limit;
    }
    return false;
}

static uint64_t limit_of(int milliseconds) {
    return milliseconds < 0 ? WK_FOREVER : (uint64_t)milliseconds * WK_MILLISECOND;
}

/* Threads. A pthread_t is the explorer's number for the thread. */

static void run_posix_thread(void) {
    const posix_thread *self = &machine.threads[explore_thread()];
    self->body(self->argument);
}

int __wrap_pthread_create(pthread_t *out, const pthread_attr_t *attributes, void *(*body)(void *),
                          void *argument) {
    (void)attributes;
    *out = (pthread_t)explore_start(run_posix_thread);
    machine.threads[*out] = (posix_thread){body, argument, true};
    wk__explore_step(NULL);
    return 0;
}

pthread_t __wrap_pthread_self(void) {
    return (pthread_t)explore_thread();
}

int __wrap_pthread_detach(pthread_t thread) {
    if (!machine.threads[thread].is_joinable) {
        explore_fail("a thread that is joined or detached twice");
    }
    machine.threads[thread].is_joinable = false;
    return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result) {
    expect(result == NULL);
    __wrap_pthread_detach(thread);
    explore_join_thread((int)thread);
    return 0;
}

void system_check_all_reaped(void) {
    for (int index = 0; index < MOST_THREADS; index++) {
        if (machine.threads[index].is_joinable) {
            explore_fail("a thread that is neither joined nor detached");
        }
    }
}

/* Fds. Only a write makes one ready. */

ssize_t __wrap_write(int fd, const void *bytes, size_t count) {
    wk__explore_step(NULL);
    explore_unblock(&any_fd);
    for (int index = 0; index < MOST_THREADS; index++) {
        explore_unblock(&machine.pollers[index]);
    }
    return __real_write(fd, bytes, count);
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int milliseconds) {
    wk__explore_step(NULL);
    int ready;
    do {
        ready = __real_poll(fds, count, 0);
    } while (ready == 0 && system_sleep(&any_fd, limit_of(milliseconds)));
    return ready;
}

static poller_state *state_of(const void *poller) {
    poller_state *state = machine.pollers;
    while (state->poller && state->poller != poller) {
        expect(++state < machine.pollers + MOST_THREADS);
    }
    state->poller = poller;
    return state;
}

/* Most scenarios have no source, and are quicker for not asking the kernel. */
static bool find_events(wk__poller *poller) {
    wk__driver *driver = wk__container_of(poller, wk__driver, poller);
    if (!wk__list_is_empty(&driver->sources)) {
        __real_wk__poller_wait(poller, 0);
    }
    return !wk__list_is_empty(&driver->fired);
}

void __wrap_wk__poller_wait(wk__poller *poller, int milliseconds) {
    wk__explore_step(poller);
    poller_state *state = state_of(poller);
    while (!find_events(poller) && !state->is_signalled &&
           system_sleep(state, limit_of(milliseconds))) {
    }
    state->is_signalled = false;
}

void __wrap_wk__poller_signal(wk__poller *poller) {
    wk__explore_step(poller);
    poller_state *state = state_of(poller);
    if (state->is_closed) {
        explore_fail("a signal to a closed poller");
    }
    state->is_signalled = true;
    explore_unblock(state);
}

void __wrap_wk__poller_close(wk__poller *poller) {
    state_of(poller)->is_closed = true;
    __real_wk__poller_close(poller);
}
