/* Futures: state plus a vtable, which does nothing until it is polled.
 *
 * A future has one owner, who polls it until it ends and drops it exactly once, never inside its
 * own poll. Dropping it before its end cancels it. A function that makes a future always returns
 * one: if its arguments are wrong or memory is short, the future fails when it is polled.
 *
 * A future that is Send may move between threads, and any other stays on the one that made it.
 * Functions run on any thread unless they say otherwise. */
#ifndef WAKEFUL_FUTURE_H
#define WAKEFUL_FUTURE_H

#include <wakeful/value.h>
#include <wakeful/waker.h>

WK_BEGIN_DECLS

/* What a poll returns: WK_PENDING, WK_READY or WK_FAILED. */
typedef int32_t wk_poll;

/* The outcomes of a poll. */
enum {
    WK_PENDING, /* the context's waker is stored; `out` is untouched */
    WK_READY,   /* `out` is the result */
    WK_FAILED   /* `out` is an error value */
};

/* Ready operations that one poll of a task may complete before it has to yield. */
#define WK_COOP_BUDGET 128

/* What a poll is passed. It is valid only during that poll. */
typedef struct wk_context {
    wk_waker waker;         /* borrowed: clone it to keep it */
    uint32_t budget;        /* ready operations left */
    uint32_t reserved;      /* private */
    const char *waiting_on; /* a static name for dumps; by default the innermost pending future's */
    void *task;             /* private */
} wk_context;

/* Where a future says what it waits on: see <wakeful/describe.h>. */
typedef struct wk_description wk_description;

/* The functions of one kind of future. It must outlive every future that points to it. */
typedef struct wk_future_vtable {
    uint32_t size;
    uint32_t flags;   /* WK_SEND, or 0 for a future that is bound to its thread */
    const char *name; /* optional; shown in dumps */

    /* `out` arrives nil. May be called without a wake, and is not called again after the end. */
    wk_poll (*poll)(void *state, wk_context *cx, wk_value *out);

    /* Optional. Releases the state. */
    void (*drop)(void *state);

    /* Optional. Asks for a cooperative stop: the future is then polled until it ends, so that its
     * cleanup can wait. Runs on the polling thread between polls, maybe before the first and maybe
     * more than once. Without it, cancelling is dropping. */
    void (*cancel)(void *state);

    /* Optional. Tells a dump what the future waits on, by the rules of <wakeful/describe.h>. */
    void (*describe)(void *state, wk_description *out);
} wk_future_vtable;

/* A zeroed future is empty: dropping it does nothing, and polling it fails with WK_E_INVALID. */
typedef struct wk_future {
    void *state;
    const wk_future_vtable *vtable;
} wk_future;

/* A context with a full budget, for an executor or a combinator with a waker of its own. Borrows
 * `waker` for as long as the context is used. */
WK_API wk_context wk_context_new(wk_waker waker);

/* Polls once. `out` must be nil or hold nothing that needs a drop. Borrows `future`. On the
 * future's thread. */
WK_API wk_poll wk_future_poll(wk_future future, wk_context *cx, wk_value *out);

/* Asks for a cooperative stop. True: poll it on to its end. False: it has no `cancel`; drop it.
 * Borrows `future`. On the future's thread. */
WK_API bool wk_future_cancel(wk_future future);

/* Drops the future and leaves it empty. On the future's thread. */
WK_API void wk_future_drop(wk_future *future);

/* True if the future may move between threads. Borrows `future`. */
WK_API bool wk_future_is_send(wk_future future);

/* Futures that end at their first poll. Each takes its value; wk_fail allocates nothing. */
WK_API wk_future wk_ready(wk_value result);
WK_API wk_future wk_failed(wk_value error);
WK_API wk_future wk_fail(wk_status status);

/* A future that calls `poll`, for when it needs no `cancel` or `describe`. `name`, `flags`, `poll`
 * and `drop` are as in a vtable. The `size` bytes at `state` are moved into the future, and both
 * functions get their new address, so `drop` releases what they hold and frees nothing. With a
 * `size` of 0 they get `state` itself. If the future cannot be made, `drop` gets `state` at once.
 */
WK_API wk_future wk_future_from(const char *name, uint32_t flags,
                                wk_poll (*poll)(void *state, wk_context *cx, wk_value *out),
                                void (*drop)(void *state), void *state, size_t size);

/* Stores wk_error(status) in `out` and returns WK_FAILED: `return wk_poll_fail(out, status);` */
WK_API wk_poll wk_poll_fail(wk_value *out, wk_status status);

/* Has the caller polled again once the other ready work and the driver have had their turn. Returns
 * WK_PENDING: `return wk_yield(cx);` */
WK_API wk_poll wk_yield(wk_context *cx);

/* A future that yields once and resolves to nil. */
WK_API wk_future wk_yield_now(void);

/* A leaf future calls wk_coop_proceed before it does any work, and returns WK_PENDING if that is
 * false: the budget is spent and the yield is arranged. It calls wk_coop_spend when it ends. */
WK_API bool wk_coop_proceed(wk_context *cx);
WK_API void wk_coop_spend(wk_context *cx);

/* Polls `future` on this thread, parking between polls, and drives no runtime. Takes the future.
 * Returns WK_OK with the result in `out`, or the error's status with the error in `out`. `out` may
 * be NULL. Any thread; fails with WK_E_NESTED inside a task or another block_on. */
WK_API wk_status wk_block_on(wk_future future, wk_value *out);

/* True inside a task, a tick or a block_on, where a blocking wait is refused. */
WK_API bool wk_is_polling(void);

WK_END_DECLS

#endif
