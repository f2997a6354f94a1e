#include "task/observer.h"
#include "task/task.h"

void wkl_store_waker(wk_waker *slot, wk_waker waker) {
    if (!wk_waker_equal(*slot, waker)) {
        wk_waker_drop(*slot);
        *slot = wk_waker_clone(waker);
    }
}

void wkl_await_task(wkl_task *task) {
    task->state->observer.awaited += !task->outcome.is_awaited;
    task->outcome.is_awaited = true;
}

void wkl_cancel_tasks(wkl_state *state) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if (task->annex->scope == NULL) {
            wkl_await_task(task);
            wkl_cancel(&task->blocks.root);
        }
    }
}

bool wkl_wind_down(wkl_state *state, const wk_context *cx) {
    wkl_store_waker(&state->observer.waker, cx->waker);
    if (state->observer.awaited == 0) {
        wkl_cancel_tasks(state);
    }
    return wkl_list_is_empty(&state->tasks);
}

void wkl_stop_observing(wkl_state *state) {
    wkl_store_waker(&state->observer.waker, (wk_waker){0});
    wkl_drop_tasks(state);
}
