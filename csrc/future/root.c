#include "future/root.h"

#include "base/thread.h"
#include "future/parker.h"

bool wk__root_poll(wk__root *root, wk_waker waker) {
    wk_context cx = wk_context_new(waker);
    wk_poll result = wk_future_poll(root->future, &cx, &root->value);
    if (result != WK_PENDING) {
        root->is_done = true;
        root->status = result == WK_READY ? WK_OK : wk_error_status(&root->value);
        wk_future_drop(&root->future);
    }
    return root->is_done;
}

void wk__root_fail(wk__root *root, wk_status status) {
    wk_future_drop(&root->future);
    *root = (wk__root){.is_done = true, .status = status, .value = wk_error(status)};
}

wk_status wk__root_finish(wk__root *root, wk_value *out) {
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
            wk__parker_park(parker);
        }
        scope->is_polling = false;
    }
    wk_waker_drop(parker);
    return wk__root_finish(&root, out);
}
