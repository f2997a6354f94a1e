/* The future that a block_on was given, and its outcome. */
#ifndef WK_FUTURE_ROOT_H
#define WK_FUTURE_ROOT_H

#include "future/context.h"
#include "sys/compiler.h"

typedef struct wk__root {
    wk_future future;
    bool is_done;
    wk_status status;
    wk_value value;
    wk__deferred rechecks; /* wakers to wake at `recheck_at` */
    uint64_t recheck_at;
} wk__root;

/* Polls with a fresh budget, and drops the future if it ends. Returns `is_done`. */
bool wk__root_poll(wk__root *root, wk_waker waker);

/* For a wait that nothing may ever end: has `waker` woken within a second of real time, while the
 * root's block_on lasts. False if there is no memory. */
bool wk__root_recheck_soon(wk__root *root, wk_waker waker);

uint64_t wk__root_recheck(wk__root *root);

/* Wakes those wakers if their time has come. Returns until when the block_on may sleep. */
static inline uint64_t wk__root_deadline(wk__root *root) {
    return wk__likely(root->rechecks.count == 0) ? WK_FOREVER : wk__root_recheck(root);
}

/* Drops the future and makes `status` the outcome. */
void wk__root_fail(wk__root *root, wk_status status);

/* Returns the outcome as wk_block_on does. */
wk_status wk__root_finish(wk__root *root, wk_value *out);

#endif
