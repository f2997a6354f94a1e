/* Sleeping on a word, with one condition variable for the process. */
#include "sys/atomic.h"
#include "sys/clock.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* The threads that held the lock or waited are gone in a forked child. */
static void reset_in_child(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&changed, NULL);
}

static void handle_forks(void) {
    pthread_atfork(NULL, NULL, reset_in_child);
}

void wk__word_wait(WK__ATOMIC(uint32_t) * word, uint32_t expected, uint64_t timeout) {
    /* This wait follows the wall clock, which can be set back. Callers loop, so keep it short. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec limit = wk__timespec(wk__nanoseconds(now) + wk__min(timeout, WK_SECOND));

    pthread_once(&once, handle_forks);
    pthread_mutex_lock(&lock);
    if (wk__load(word) == expected) {
        pthread_cond_timedwait(&changed, &lock, &limit);
    }
    pthread_mutex_unlock(&lock);
}

void wk__word_wake(WK__ATOMIC(uint32_t) * word) {
    (void)word;
    pthread_once(&once, handle_forks);
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}
