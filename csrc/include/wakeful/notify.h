/* Notify: wakes tasks and carries no data. See waiter.h for the rules. */
#ifndef WAKEFUL_NOTIFY_H
#define WAKEFUL_NOTIFY_H

#include <wakeful/waiter.h>

WK_BEGIN_DECLS

/* A counted queue of tasks that wait to be notified. */
typedef struct wk_notify wk_notify;

/* Makes a Notify on which nobody waits. */
WK_API wk_status wk_notify_new(wk_notify **out);

/* Add and release a reference to the Notify. */
WK_API wk_notify *wk_notify_retain(wk_notify *notify);
WK_API void wk_notify_release(wk_notify *notify);

/* Ends the oldest wait. If nobody waits, the next wait ends at once; such calls do not add up. */
WK_API void wk_notify_one(wk_notify *notify);

/* Ends every wait that has begun, and no later one. */
WK_API void wk_notify_all(wk_notify *notify);

/* Resolves to nil once notified. For wk_notify_all the wait begins at this call, so make the
 * future, check your condition and then await it. It joins the queue when it is first polled. */
WK_API wk_future wk_notify_wait(wk_notify *notify);

/* The form of the wait for a poll of your own. */
WK_API wk_status wk_notify_poll(wk_notify *notify, wk_waiter *waiter, wk_context *cx);

/* Gives up the waiter's place in the queue. */
WK_API void wk_notify_leave(wk_notify *notify, wk_waiter *waiter);

WK_END_DECLS

#endif
