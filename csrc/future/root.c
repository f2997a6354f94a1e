#include "future/root.h"

#include "base/thread.h"
#include "future/parker.h"
#include "sys/clock.h"

bool wk__root_poll(wk__root *root, wk_waker waker) {
    wk_context cx = wk_context_new(waker);
    wk__this_thread.scope.root = root;
    wk_poll result = wk_future_poll(root->future, &cx, &root->value);
    wk__this_thread.scope.root = NULL; /* no block_on runs inside another */
    if (result != WK_PENDING) {
        root->is_done = true;
        root->status = result == WK_READY ? WK_OK : wk_error_status(&root->value);
        wk_future_drop(&root->future);
    }
    return root->is_done;
}

bool wk__root_recheck_soon(wk__root *root, wk_waker waker) {
    if (root->rechecks.count == 0) {
        root->recheck_at = wk__monotonic() + WK_SECOND;
    }
    return wk__deferred_add(&root->rechecks, waker);
}

uint64_t wk__root_recheck(wk__root *root) {
    if (wk__monotonic() >= root->recheck_at) {
        wk__deferred_wake(&root->rechecks);
    }
    return root->recheck_at;
}

void wk__root_fail(wk__root *root, wk_status status) {
    wk_future_drop(&root->future);
    root->is_done = true;
    root->status = status;
    root->value = wk_error(status);
}

wk_status wk__root_finish(wk__root *root, wk_value *out) {
    if (wk__unlikely(root->rechecks.wakers)) {
        wk__deferred_wake(&root->rechecks);
        wk__deferred_free(&root->rechecks);
    }
    if (out) {
        *out = root->value;
    } else {
        wk_value_drop(&root->value);
    }
    return root->status;
}

bool wk_is_polling(void) {
    return wk__this_thread.scope.is_polling;
}

wk_status wk_block_on(wk_future future, wk_value *out) {
    wk__root root = {.future = future};
    wk__scope *scope = &wk__this_thread.scope;
    wk_waker parker = wk__parker_new();
    if (scope->is_polling || !parker.vtable) {
        wk__root_fail(&root, scope->is_polling ? WK_E_NESTED : WK_E_NO_MEMORY);
    } else {
        scope->is_polling = true;
        while (!wk__root_poll(&root, parker)) {
            if (!wk__parker_park_until(parker, wk__root_deadline(&root))) {
                wk__root_fail(&root, WK_E_DEADLK);
                break;
            }
        }
        scope->is_polling = false;
    }
    wk_waker_drop(parker);
    return wk__root_finish(&root, out);
}
