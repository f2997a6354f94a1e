/* A future that follows a script and records what is done to it.
 *
 *     probe waiter = {.held = true, .result = wk_integer(7)};
 *     wk_spawn(handle, probe_future(&waiter), &join);
 *     gate_wait(&waiter.polls);
 *     probe_release(&waiter);
 *
 * The test owns the probe and keeps it until the future is dropped. A zeroed probe is Send, has no
 * `cancel`, and gives nil at its first poll. It aborts the test program if it is polled after its
 * end, dropped twice or dropped inside its own poll. */
#ifndef TEST_PROBE_H
#define TEST_PROBE_H

#include <pthread.h>
#include <wakeful/future.h>

#include "gate.h"

typedef struct probe probe;

struct probe {
    /* The script. Set it before probe_future. */
    bool local;         /* not Send */
    bool cooperative;   /* has `cancel`, after which it fails with WK_E_CANCELLED */
    int yields;         /* polls that end in wk_yield before anything else; negative for no end */
    bool held;          /* then stays pending until probe_release */
    int cleanup_yields; /* polls that end in wk_yield after a cancel; negative for no end */
    wk_value result;    /* taken; an error value makes the future fail */

    /* Optional. Each runs before its event is counted. */
    void (*on_poll)(probe *self, wk_context *cx);
    void (*on_cancel)(probe *self);
    void (*on_drop)(probe *self);
    void *data;

    /* The record. Read or wait on a count from any thread; each thread is that of the latest. */
    gate polls;
    gate cancels;
    gate drops;
    _Atomic(pthread_t) poll_thread;
    _Atomic(pthread_t) cancel_thread;
    _Atomic(pthread_t) drop_thread;
    atomic_bool ended; /* a poll gave WK_READY or WK_FAILED */

    /* Private. */
    wk_atomic_waker waker;
    atomic_bool released;
    bool polling;
};

wk_future probe_future(probe *self);

/* Wakes the latest poll's waker, if it has not been woken already. Any thread. */
void probe_wake(probe *self);

/* Lets a held probe end, and wakes it. Any thread. */
void probe_release(probe *self);

#endif
