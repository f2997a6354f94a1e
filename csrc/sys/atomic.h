/* Every atomic operation and lock in the library goes through this header.
 *
 * Operations are acquire/release unless their name says relaxed. A build with WK_EXPLORE hands
 * control to a test's scheduler before each of them, and lets that scheduler supply the locks. */
#ifndef WK_SYS_ATOMIC_H
#define WK_SYS_ATOMIC_H

#include "sys/compiler.h"

#include <stdbool.h>
#include <stdint.h>

/* Without threads, a wait that has no time limit can never end, and fails with WK_E_DEADLK. */
#ifdef WK__BARE
#include <sys/types.h>
#define WK__HAS_THREADS 0
#else
#include <pthread.h>
#define WK__HAS_THREADS 1
#endif

/* Marks a field that is touched only through the operations below. */
#define WK__ATOMIC(type) type

#ifdef WK_EXPLORE
void wk__explore_step(const volatile void *at);
#define WK__STEP(at, operation) (wk__explore_step(at), operation)
#else
#define WK__STEP(at, operation) (operation)
#endif

#define wk__load(at) WK__STEP(at, __atomic_load_n(at, __ATOMIC_ACQUIRE))
#define wk__store(at, value) WK__STEP(at, __atomic_store_n(at, value, __ATOMIC_RELEASE))
#define wk__swap(at, value) WK__STEP(at, __atomic_exchange_n(at, value, __ATOMIC_ACQ_REL))
#define wk__fetch_add(at, value) WK__STEP(at, __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL))
#define wk__fetch_sub(at, value) WK__STEP(at, __atomic_fetch_sub(at, value, __ATOMIC_ACQ_REL))
#define wk__fetch_or(at, value) WK__STEP(at, __atomic_fetch_or(at, value, __ATOMIC_ACQ_REL))
#define wk__fetch_and(at, value) WK__STEP(at, __atomic_fetch_and(at, value, __ATOMIC_ACQ_REL))

/* On failure, stores what it found in `*expected`. */
#define wk__cas(at, expected, value)                                                               \
    WK__STEP(at, __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_ACQ_REL,         \
                                             __ATOMIC_ACQUIRE))

/* wk__load where a test's scheduler has nothing to explore, or is gone. */
#define wk__peek(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)

/* Statistics with one writer at a time. Relaxed is enough: no other memory is read through them. */
#define wk__stat_get(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define wk__stat_set(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
#define wk__stat_add(at, amount) wk__stat_set(at, wk__stat_get(at) + (amount))
#define wk__stat_sub(at, amount) wk__stat_set(at, wk__stat_get(at) - (amount))

typedef WK__ATOMIC(uintptr_t) wk__refs;

static inline void wk__refs_retain(wk__refs *refs) {
    wk__fetch_add(refs, 1);
}

/* True for the last reference. */
static inline bool wk__refs_release(wk__refs *refs) {
    return wk__fetch_sub(refs, 1) == 1;
}

/* A lock in one word, which needs no set-up or clean-up: zeroed is unlocked. It is not recursive.
 * Its memory may be freed as soon as the last holder has unlocked it. */
typedef struct wk__mutex {
    WK__ATOMIC(uint32_t) state;
} wk__mutex;

/* Sleeps while `*word` is `expected`, up to `timeout` nanoseconds. May return for no reason. */
void wk__word_wait(WK__ATOMIC(uint32_t) * word, uint32_t expected, uint64_t timeout);

/* Wakes every thread that sleeps on `word`. Uses only its address, so it may be freed already. */
void wk__word_wake(WK__ATOMIC(uint32_t) * word);

#ifdef WK_EXPLORE
void wk__mutex_lock(wk__mutex *mutex);
void wk__mutex_unlock(wk__mutex *mutex);
#else
enum { WK__UNLOCKED, WK__LOCKED, WK__CONTENDED };

void wk__mutex_lock_contended(wk__mutex *mutex);

static WK__INLINE void wk__mutex_lock(wk__mutex *mutex) {
    uint32_t expected = WK__UNLOCKED;
    if (wk__unlikely(!wk__cas(&mutex->state, &expected, WK__LOCKED))) {
        wk__mutex_lock_contended(mutex);
    }
}

static WK__INLINE void wk__mutex_unlock(wk__mutex *mutex) {
    if (wk__unlikely(wk__swap(&mutex->state, WK__UNLOCKED) == WK__CONTENDED)) {
        wk__word_wake(&mutex->state);
    }
}
#endif

#endif
