/* Semaphores and mutexes that may be held across waits. See waiter.h for the rules.
 *
 * The futures resolve to a guard: a Send value that returns the permits, or unlocks, when it is
 * dropped. So a result that is thrown away leaves nothing held. */
#ifndef WAKEFUL_SEMAPHORE_H
#define WAKEFUL_SEMAPHORE_H

#include <wakeful/waiter.h>

WK_BEGIN_DECLS

/* A counted pool of permits. */
typedef struct wk_semaphore wk_semaphore;

/* A counted lock. */
typedef struct wk_mutex wk_mutex;

/* More than this, in a semaphore or in one request, fails with WK_E_LIMIT. */
#define WK_MAX_PERMITS (UINT64_C(1) << 60)

/* Makes a semaphore with this many permits. */
WK_API wk_status wk_semaphore_new(uint64_t permits, wk_semaphore **out);

/* These count references. Permits go back through a guard or wk_semaphore_give. */
WK_API wk_semaphore *wk_semaphore_retain(wk_semaphore *semaphore);
WK_API void wk_semaphore_release(wk_semaphore *semaphore);

/* Waiters and later requests fail with WK_E_CLOSED. */
WK_API void wk_semaphore_close(wk_semaphore *semaphore);

/* True once the semaphore is closed. */
WK_API bool wk_semaphore_is_closed(wk_semaphore *semaphore);

/* Permits that are neither held nor set aside for a waiter. */
WK_API uint64_t wk_semaphore_available(wk_semaphore *semaphore);

/* Resolves to a guard of `count` permits. A large request holds up the smaller ones behind it. */
WK_API wk_future wk_semaphore_acquire(wk_semaphore *semaphore, uint64_t count);

/* Take permits with no guard. The try form fails with WK_E_BUSY where the future would wait. */
WK_API wk_status wk_semaphore_try_take(wk_semaphore *semaphore, uint64_t count);
WK_API wk_status wk_semaphore_poll_take(wk_semaphore *semaphore, wk_waiter *waiter, wk_context *cx,
                                        uint64_t count);

/* Gives up the waiter's place in the queue. */
WK_API void wk_semaphore_leave(wk_semaphore *semaphore, wk_waiter *waiter);

/* Adds permits: ones that were taken, or new ones. */
WK_API wk_status wk_semaphore_give(wk_semaphore *semaphore, uint64_t count);

/* Makes an unlocked mutex. It is not recursive, and any task or thread may drop its guard. */
WK_API wk_status wk_mutex_new(wk_mutex **out);

/* Add and release a reference to the mutex. */
WK_API wk_mutex *wk_mutex_retain(wk_mutex *mutex);
WK_API void wk_mutex_release(wk_mutex *mutex);

/* Waits its turn for the mutex, and resolves to the guard. */
WK_API wk_future wk_mutex_lock(wk_mutex *mutex);

/* Locks the mutex and stores the guard. Fails with WK_E_BUSY where the future would wait. */
WK_API wk_status wk_mutex_try_lock(wk_mutex *mutex, wk_value *guard);

/* True while the mutex is held, or is set aside for a waiter. */
WK_API bool wk_mutex_is_locked(wk_mutex *mutex);

WK_END_DECLS

#endif
