/* Optional: macros that make a future of several steps read as straight-line code. They are not
 * part of the ABI, and wakeful.h does not include them.
 *
 *     typedef struct nap {
 *         wk_steps steps;
 *         int round;
 *     } nap;
 *
 *     static wk_poll poll_nap(void *state, wk_context *cx, wk_value *out) {
 *         nap *self = state;
 *         WK_STEPS_BEGIN(&self->steps, cx, out);
 *         for (self->round = 0; self->round < 3; self->round++) {
 *             WK_AWAIT(wk_sleep(NULL, WK_SECOND));
 *         }
 *         WK_RETURN(wk_integer(self->round));
 *         WK_STEPS_END();
 *     }
 *
 * A wait returns from the function, and the next poll jumps back to it. So keep in the state
 * whatever has to outlast a wait, write at most one wait on a line, and none inside a `switch`. */
#ifndef WAKEFUL_STEPS_H
#define WAKEFUL_STEPS_H

#include <wakeful/inline.h>

/* The progress of a future of several steps. Keep it in your state, and zero it to begin. */
typedef struct wk_steps {
    wk_value result;  /* of the latest wait; the next one drops it, unless you take it */
    wk_status status; /* of the latest wait */
    int32_t line;     /* private */
    bool is_cancelled;
    bool is_cancel_pending; /* private */
    bool is_shielded;       /* private */
    wk_future awaited;      /* private */
} wk_steps;

/* Call it from your `drop`, before you release anything that the awaited future uses. */
static inline void wk_steps_drop(wk_steps *steps) {
    wk_future_drop(&steps->awaited);
    wk_value_drop(&steps->result);
}

/* For a future whose cleanup has to wait: call it from your `cancel`. One wait then fails with
 * WK_E_CANCELLED: the current one, or the next if this one has finished its work, is shielded or
 * has not begun. Later waits run as usual. `is_cancelled` stays true. */
static inline void wk_steps_cancel(wk_steps *steps) {
    steps->is_cancelled = true;
    steps->is_cancel_pending = true;
    if (steps->awaited.vtable && !steps->is_shielded && !wk_future_cancel(steps->awaited)) {
        wk_future_drop(&steps->awaited);
        steps->awaited = wk_fail(WK_E_CANCELLED);
    }
}

/* The result of the latest wait, which you then own. */
static inline wk_value wk_steps_take(wk_steps *steps) {
    wk_value result = steps->result;
    steps->result = wk_nil();
    return result;
}

static inline void wk_steps_start_(wk_steps *steps, wk_future future, bool is_shielded,
                                   int32_t line) {
    steps->awaited = future;
    steps->is_shielded = is_shielded;
    steps->line = line;
    if (steps->is_cancel_pending) {
        wk_steps_cancel(steps);
    }
}

/* The last result is kept until this wait ends, so that the awaited future may borrow from it. */
static inline bool wk_steps_resume_(wk_steps *steps, wk_context *cx) {
    wk_value result;
    wk_poll outcome = wk_future_poll(steps->awaited, cx, &result);
    if (outcome == WK_PENDING) {
        return false;
    }
    wk_steps_drop(steps);
    steps->result = result;
    steps->status = outcome == WK_READY ? WK_OK : wk_error_status(&result);
    if (steps->status == WK_E_CANCELLED && !steps->is_shielded) {
        steps->is_cancel_pending = false;
    }
    return true;
}

/* Begins the body of a `poll`, or goes on at the wait where the last poll returned. */
#define WK_STEPS_BEGIN(steps, cx, out)                                                             \
    wk_steps *const wk_steps_ = (steps);                                                           \
    wk_context *const wk_cx_ = (cx);                                                               \
    wk_value *const wk_out_ = (out);                                                               \
    switch (wk_steps_->line) {                                                                     \
    default:

/* Ends the body. Reaching it resolves to nil. */
#define WK_STEPS_END()                                                                             \
    }                                                                                              \
    WK_RETURN(wk_nil())

#ifdef __GNUC__
#define WK_FALL_THROUGH_ __attribute__((fallthrough))
#else
#define WK_FALL_THROUGH_ (void)0
#endif

#define WK_WAIT_(future, is_shielded)                                                              \
    do {                                                                                           \
        wk_steps_start_(wk_steps_, (future), (is_shielded), __LINE__);                             \
        WK_FALL_THROUGH_;                                                                          \
    case __LINE__:                                                                                 \
        if (!wk_steps_resume_(wk_steps_, wk_cx_)) {                                                \
            return WK_PENDING;                                                                     \
        }                                                                                          \
    } while (0)

/* Takes `future` and waits for it. Its outcome is then in `status` and `result`. */
#define WK_TRY(future) WK_WAIT_(future, false)

/* The same for cleanup, which wk_steps_cancel does not stop. */
#define WK_SHIELD(future) WK_WAIT_(future, true)

/* As WK_TRY, but a failure ends this future with that error. */
#define WK_AWAIT(future)                                                                           \
    do {                                                                                           \
        WK_TRY(future);                                                                            \
        if (wk_steps_->status != WK_OK) {                                                          \
            WK_THROW(wk_steps_take(wk_steps_));                                                    \
        }                                                                                          \
    } while (0)

/* End this future with a result, or with an error value. Each takes it. */
#define WK_RETURN(value) return (*wk_out_ = (value), WK_READY)
#define WK_THROW(error) return (*wk_out_ = (error), WK_FAILED)

/* Fails this future unless a call returns WK_OK. */
#define WK_CHECK(call)                                                                             \
    do {                                                                                           \
        wk_status wk_status_ = (call);                                                             \
        if (wk_status_ != WK_OK) {                                                                 \
            WK_THROW(wk_error(wk_status_));                                                        \
        }                                                                                          \
    } while (0)

#endif
