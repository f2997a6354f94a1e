/* The future that a block_on was given, and its outcome. */
#ifndef WK_FUTURE_ROOT_H
#define WK_FUTURE_ROOT_H

#include <wakeful/future.h>

typedef struct wk__root {
    wk_future future;
    bool is_done;
    wk_status status;
    wk_value value;
} wk__root;

/* Polls with a fresh budget, and drops the future if it ends. Returns `is_done`. */
bool wk__root_poll(wk__root *root, wk_waker waker);

/* Drops the future and makes `status` the outcome. */
void wk__root_fail(wk__root *root, wk_status status);

/* Returns the outcome as wk_block_on does. */
wk_status wk__root_finish(wk__root *root, wk_value *out);

#endif
