/* A group polls many futures, each with a waker of its own, so that a wake costs one poll.
 *
 * - One owner adds, polls and frees, from one thread at a time.
 * - A member is its own waker, and so may outlive its future and the group. The lock guards only
 *   what a wake touches: the `ready` list, and each member's `in_ready` and `is_removed`. */
#ifndef WK_OPS_GROUP_H
#define WK_OPS_GROUP_H

#include "base/list.h"
#include "sys/atomic.h"

#include <wakeful/future.h>

typedef struct wk__group {
    wk__refs refs; /* the owner and each member */
    wk__link members;
    size_t length;
    wk_atomic_waker waker;
    wk__mutex lock;
    wk__link ready;
} wk__group;

typedef struct wk__member {
    wk__refs refs;
    wk__group *group;
    wk_future future;
    uint64_t tag;
    wk__link in_members;
    wk__link in_ready;
    bool is_removed;
} wk__member;

/* Returns NULL if there is no memory. */
wk__group *wk__group_new(void);

/* Drops the futures that are left. */
void wk__group_free(wk__group *group);
void wk__group_clear(wk__group *group);

/* Takes `future`, and returns the waker, borrowed, whose wake has it polled. Returns an empty
 * waker, and does not take the future, if there is no memory. */
wk_waker wk__group_add(wk__group *group, wk_future future, uint64_t tag);

/* Polls the members that were woken, oldest wake first, until one ends. Removes that one, and
 * returns its outcome and tag. The group must not be empty. */
wk_poll wk__group_poll(wk__group *group, wk_context *cx, uint64_t *tag, wk_value *out);

void wk__group_describe(wk__group *group, wk_description *out);

/* Cancels the members that have a `cancel`, and removes the others. */
void wk__group_stop(wk__group *group);

/* Polls until no member is left, and returns true then. Drops every outcome, except that the first
 * failure which is no cancellation goes to `failure` if that is nil, and later ones are reported.
 */
bool wk__group_drain(wk__group *group, wk_context *cx, wk_value *failure);

#endif
