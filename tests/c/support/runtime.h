/* Short ways to build a runtime, drive it and use it from a second thread. */
#ifndef TEST_RUNTIME_H
#define TEST_RUNTIME_H

#include "support.h"

/* NEW_RUNTIME(.order = WK_ORDER_TURN), or NEW_RUNTIME() for the defaults. */
#define NEW_RUNTIME(...)                                                                           \
    runtime_from(&(wk_runtime_config){.size = sizeof(wk_runtime_config), __VA_ARGS__})
wk_runtime *runtime_from(const wk_runtime_config *config);

wk_local_set *new_local_set(void);
wk_local_set *new_attached_set(wk_runtime *runtime);

/* Both expect to succeed. */
wk_join *spawn_probe(wk_runtime *runtime, probe *script);
wk_join *spawn_local_probe(wk_local_set *set, probe *script);

/* Drives the runtime for this many rounds of its loop. */
void run_turns(wk_runtime *runtime, int count);

/* Drives the runtime until the task ends, and gives its status. Takes the handle. */
wk_status run_to_end(wk_runtime *runtime, wk_join *join);

/* The status of a task that has ended. Takes the handle. */
wk_status status_of(wk_join *join);

wk_metrics metrics_of(wk_runtime *runtime);

/* Returns once the runtime's driver has begun more than `parks` waits that may sleep. */
void wait_for_park(wk_runtime *runtime, uint64_t parks);

pthread_t start_thread(void *(*body)(void *), void *data);
void join_thread(pthread_t thread);
void on_another_thread(void *(*body)(void *), void *data);

/* A thread that calls wk_runtime_block_on. */
typedef struct blocker {
    wk_runtime *runtime;
    wk_future future;
    wk_status status;
    pthread_t thread;
} blocker;

void blocker_start(blocker *self, wk_runtime *runtime, wk_future future);
wk_status blocker_join(blocker *self);

/* A host object that counts its releases, and notes the thread of the last. */
typedef struct tracked {
    gate releases;
    pthread_t release_thread;
} tracked;

wk_value tracked_value(tracked *object, bool is_send);

#define assert_this_thread(thread) assert_true(pthread_equal(thread, pthread_self()))

#endif
