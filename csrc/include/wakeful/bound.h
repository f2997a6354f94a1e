/* Bound objects: an object that stays on the thread of a LocalSet, with a handle that goes
 * anywhere.
 *
 * The object is released on that thread, wherever the last handle dies: when the set next runs, and
 * at the latest when it closes. Functions run on any thread unless they say otherwise. */
#ifndef WAKEFUL_BOUND_H
#define WAKEFUL_BOUND_H

#include <wakeful/local.h>
#include <wakeful/semaphore.h>

WK_BEGIN_DECLS

/* A counted handle to a bound object. */
typedef struct wk_bound wk_bound;

/* Makes a future on the thread that will poll it, so the future need not be Send. `data` must be
 * fit to cross threads. `drop`, which may be NULL, is called once: on that thread after the future
 * is dropped, or on any thread if `make` is never called. */
typedef struct wk_factory {
    wk_future (*make)(void *data, void *object);
    void (*drop)(void *data);
    void *data;
} wk_factory;

/* Takes `object`, which `type` releases. A NULL `set` means wk_local_set_current(). Owner thread.
 */
WK_API wk_status wk_bound_new(wk_local_set *set, const wk_host_type *type, void *object,
                              wk_bound **out);

/* Add and release a reference to the handle. */
WK_API wk_bound *wk_bound_retain(wk_bound *bound);
WK_API void wk_bound_release(wk_bound *bound);

/* Lends the object. Fails with WK_E_WRONG_THREAD off its thread, and with WK_E_CLOSED or
 * WK_E_THREAD_ENDED once it is gone. */
WK_API wk_status wk_bound_get(wk_bound *bound, void **object);

/* Takes `factory`, queues it at once as a task of the set, and returns a Send future of its
 * outcome. `make` gets the object. The future is tied to the task as wk_join_owned is. */
WK_API wk_future wk_bound_call(wk_bound *bound, wk_factory factory);

/* The object's type, its set and a mutex, each borrowed from the handle. The mutex is for users to
 * agree on: nothing here locks it. */
WK_API const wk_host_type *wk_bound_type(const wk_bound *bound);
WK_API wk_local_set *wk_bound_local_set(const wk_bound *bound);
WK_API wk_mutex *wk_bound_mutex(const wk_bound *bound);

/* A Send value with a new reference to the handle. */
WK_API wk_value wk_bound_to_value(wk_bound *bound);

/* The handle in `value`, borrowed from it; or NULL if it holds none. */
WK_API wk_bound *wk_bound_from_value(const wk_value *value);

WK_END_DECLS

#endif
