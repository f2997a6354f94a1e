/* The inside of a LocalSet: a scheduler whose holder is always the thread that made it.
 *
 * While a set is open, its thread's list holds a reference to it. The tasks of an attached set go
 * to the runtime's queue as long as the owner has the Core. At other times they wait in the set's
 * own queues, until the owner adopts them on taking the Core, or runs them as it waits for it. */
#ifndef WK_RUNTIME_LOCAL_SET_H
#define WK_RUNTIME_LOCAL_SET_H

#include "task/scheduler.h"

#include <wakeful/local.h>

struct wk_local_set {
    wk__scheduler scheduler;
    wk_atomic_waker driver;      /* of the future that drives the set */
    wk_atomic_waker core_waiter; /* of the owner, while it waits for the Core */
    WK__ATOMIC(bool) thread_has_ended;
    WK__ATOMIC(bool) is_counted; /* in its runtime's `attached_sets` */
    bool has_own_hooks;
    wk__link link;         /* in the thread's list */
    wk__link announcement; /* under the runtime's `announced_lock` */
    wk__link attachment;   /* likewise */
};

/* Tells the runtime that an attached set has work in its own queues. Any thread. */
void wk__local_set_announce(wk_local_set *set, wk_handle *handle);

/* The rest is for the owner. */

/* Runs one batch from the set's own queues, and yields in `cx` if more is ready. */
void wk__local_set_tick(wk_local_set *set, wk_context *cx);

/* Drops the tasks now, or when the one that is running returns. */
void wk__local_set_close(wk_local_set *set);

/* Add a set to its runtime's list, and take one that has closed off it, with its announcement. */
void wk__local_set_enlist(wk_local_set *set, wk_handle *handle);
void wk__local_set_withdraw(wk_local_set *set, wk_handle *handle);

/* These act on each of this thread's sets that is attached to `handle`. */

/* The Core's holder moves their waiting tasks to the runtime's queue. */
void wk__local_sets_adopt(wk_handle *handle);

/* A waiter for the Core runs a batch of each, and has `waker` woken when there is more. */
void wk__local_sets_poll(wk_handle *handle, wk_waker waker);
void wk__local_sets_forget_waiter(wk_handle *handle);

/* The runtime's `attached_sets`, less this thread's. */
size_t wk__local_sets_count_foreign(wk_handle *handle);

void wk__local_sets_visit(wk_handle *handle, wk_task_visitor visit, void *data);

/* As wk__scheduler_describe. In a snapshot it covers the sets of all threads. */
void wk__local_sets_describe(wk_handle *handle, bool is_snapshot, const wk_task *running,
                             wk_description *out);

#endif
