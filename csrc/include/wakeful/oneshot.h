/* Oneshot: one outcome, from anywhere, for one future. It turns a callback into a future.
 * Any thread, one at a time for each half. */
#ifndef WAKEFUL_ONESHOT_H
#define WAKEFUL_ONESHOT_H

#include <wakeful/waiter.h>

WK_BEGIN_DECLS

/* The sending half. It has one owner, who frees it. */
typedef struct wk_oneshot wk_oneshot;

/* Makes both halves. `receiver` is Send. It fails with WK_E_CLOSED if the sender is freed with
 * nothing sent. A cancel is as a drop to the sender, but leaves the receiver an outcome that was
 * sent before it. */
WK_API wk_status wk_oneshot_new(wk_oneshot **sender, wk_future *receiver);

/* Frees the sender. An outcome that it has sent stays with the receiver. */
WK_API void wk_oneshot_free(wk_oneshot *sender);

/* Have the receiver resolve to `value`, or fail with `error`. Take it only on success. Fail with
 * WK_E_CLOSED if the receiver was dropped or something was sent already, and with WK_E_NOT_SEND. */
WK_API wk_status wk_oneshot_send(wk_oneshot *sender, wk_value *value);
WK_API wk_status wk_oneshot_fail(wk_oneshot *sender, wk_value *error);

/* True once the receiver is dropped. Until then, stores a clone of `waker`, which may be empty. */
WK_API bool wk_oneshot_is_abandoned(wk_oneshot *sender, wk_waker waker);

WK_END_DECLS

#endif
