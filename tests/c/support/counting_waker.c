#include "counting_waker.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct waker_counts {
    atomic_int wakes;
    atomic_int clones;
    struct waker_counts *older;
} waker_counts;

static waker_counts *_Atomic newest; /* keeps them all reachable, for leak checkers */
static const wk_waker_vtable vtable;

static wk_waker clone_counter(void *data) {
    waker_counts *counts = data;
    counts->clones++;
    return (wk_waker){.data = counts, .vtable = &vtable};
}

static void wake_counter(void *data) {
    waker_counts *counts = data;
    counts->wakes++;
}

static void drop_counter(void *data) {
    waker_counts *counts = data;
    counts->clones--;
}

static const wk_waker_vtable vtable = {
    .size = sizeof vtable, .clone = clone_counter, .wake = wake_counter, .drop = drop_counter};

wk_waker counting_waker_borrow(counting_waker *counter) {
    if (counter->counts == NULL) {
        counter->counts = calloc(1, sizeof *counter->counts);
        if (counter->counts == NULL) {
            abort();
        }
        counter->counts->older = atomic_exchange(&newest, counter->counts);
    }
    return (wk_waker){.data = counter->counts, .vtable = &vtable};
}

int wakes_of(const counting_waker *counter) {
    return counter->counts != NULL ? counter->counts->wakes : 0;
}

int clones_of(const counting_waker *counter) {
    return counter->counts != NULL ? counter->counts->clones : 0;
}

wk_poll poll_once(wk_future future, counting_waker *counter, wk_value *out) {
    wk_context cx = wk_context_new(counting_waker_borrow(counter));
    return wk_future_poll(future, &cx, out);
}
