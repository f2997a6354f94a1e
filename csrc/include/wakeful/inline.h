/* The bodies of the functions that are cheaper than a call into a shared library.
 *
 * A compiler may inline them. Where it does not, and wherever their address is taken, it uses the
 * copies that the library exports. Define WK_NO_INLINE to use only those, as a compiler without
 * gcc's extensions and a user of the DLL always do. Since programs carry
 * these bodies with them, they touch only frozen structs, and what they do is frozen too. They
 * also meet each program's warning flags, so declarations come first and there is no NULL. */
#ifndef WAKEFUL_INLINE_H
#define WAKEFUL_INLINE_H

#include <wakeful/future.h>

#if defined(__GNUC__) && !defined(WK_NO_INLINE) && !defined(WK__IMPORTS)

#ifndef WK__BODY
#define WK__BODY extern inline __attribute__((gnu_inline))
#endif

WK_BEGIN_DECLS

/* Field by field: gcc builds an initialised union on the stack, and stalls as it copies that. */
WK__BODY wk_value wk_nil(void) {
    wk_value value;
    value.kind = WK_NIL;
    value.traits = 0;
    value.as.integer = 0;
    value.as.string.length = 0;
    return value;
}

WK__BODY wk_value wk_bool(bool boolean) {
    wk_value value = wk_nil();
    value.kind = WK_BOOL;
    value.as.boolean = boolean;
    return value;
}

WK__BODY wk_value wk_integer(int64_t integer) {
    wk_value value = wk_nil();
    value.kind = WK_INTEGER;
    value.as.integer = integer;
    return value;
}

WK__BODY wk_value wk_float(double number) {
    wk_value value = wk_nil();
    value.kind = WK_FLOAT;
    value.as.number = number;
    return value;
}

WK__BODY wk_waker wk_waker_clone(wk_waker waker) {
    return waker.vtable ? waker.vtable->clone(waker.data) : waker;
}

WK__BODY void wk_waker_wake(wk_waker waker) {
    if (waker.vtable) {
        waker.vtable->wake(waker.data);
    }
}

WK__BODY void wk_waker_drop(wk_waker waker) {
    if (waker.vtable) {
        waker.vtable->drop(waker.data);
    }
}

WK__BODY bool wk_waker_equal(wk_waker first, wk_waker second) {
    return first.data == second.data && first.vtable == second.vtable;
}

WK__BODY wk_poll wk_future_poll(wk_future future, wk_context *cx, wk_value *out) {
    wk_poll result;
    if (!future.vtable || !future.vtable->poll) {
        return wk_poll_fail(out, WK_E_INVALID);
    }
    __builtin_memset(out, 0, sizeof *out);
    result = future.vtable->poll(future.state, cx, out);
    /* The first future to say "pending" in a poll is the innermost, and names the wait. */
    if (result == WK_PENDING && !cx->waiting_on) {
        cx->waiting_on = future.vtable->name;
    }
    return result;
}

WK__BODY void wk_future_drop(wk_future *future) {
    wk_future dropped;
    if (!future) {
        return;
    }
    dropped = *future;
    __builtin_memset(future, 0, sizeof *future);
    if (dropped.vtable && dropped.vtable->drop) {
        dropped.vtable->drop(dropped.state);
    }
}

WK__BODY bool wk_coop_proceed(wk_context *cx) {
    if (__builtin_expect(cx->budget > 0, 1)) {
        return true;
    }
    wk_yield(cx);
    return false;
}

WK__BODY void wk_coop_spend(wk_context *cx) {
    if (cx->budget > 0) {
        cx->budget--;
    }
}

WK_END_DECLS

#endif
#endif
