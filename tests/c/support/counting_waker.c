#include "counting_waker.h"

static wk_waker clone_counter(void *data) {
    counting_waker *counter = data;
    counter->clones++;
    return counting_waker_borrow(counter);
}

static void wake_counter(void *data) {
    counting_waker *counter = data;
    gate_open(&counter->wakes);
}

static void drop_counter(void *data) {
    counting_waker *counter = data;
    counter->clones--;
}

static const wk_waker_vtable vtable = {
    .size = sizeof vtable, .clone = clone_counter, .wake = wake_counter, .drop = drop_counter};

wk_waker counting_waker_borrow(counting_waker *counter) {
    return (wk_waker){.data = counter, .vtable = &vtable};
}

wk_poll poll_once(wk_future future, counting_waker *counter, wk_value *out) {
    wk_context cx = wk_context_new(counting_waker_borrow(counter));
    return wk_future_poll(future, &cx, out);
}
