/* A wait for a task on another thread, which a jumping clock has to allow for.
 *
 * The task is given a waker that stands for the waiter's, and counts as awaited work of the
 * waiter's runtime for as long as it exists. The task drops it only after the wake, so the runtime
 * cannot find itself idle in between. */
#include "base/alloc.h"
#include "task/task.h"

typedef struct counted_waker {
    wk__refs refs;
    wk_waker waker;
    wk__scheduler *runtime;
} counted_waker;

static const wk_waker_vtable vtable;

static wk_waker clone_counted(void *data) {
    counted_waker *self = data;
    wk__refs_retain(&self->refs);
    return (wk_waker){self, &vtable};
}

static void wake_counted(void *data) {
    wk_waker_wake(((counted_waker *)data)->waker);
}

static void drop_counted(void *data) {
    counted_waker *self = data;
    if (!wk__refs_release(&self->refs)) {
        return;
    }
    if (wk__fetch_sub(&self->runtime->awaited_work, 1) == 1) {
        self->runtime->ops->notify(self->runtime);
    }
    wk__scheduler_release(self->runtime);
    wk_waker_drop(self->waker);
    wk__delete(self);
}

static const wk_waker_vtable vtable = {sizeof vtable, clone_counted, wake_counted, drop_counted};

wk_waker wk__count_as_awaited_work(wk__scheduler *runtime, wk_waker waker) {
    counted_waker *self = wk_alloc(sizeof *self);
    if (!self) {
        return wk_waker_clone(waker);
    }
    *self = (counted_waker){.refs = 1, .waker = wk_waker_clone(waker), .runtime = runtime};
    wk__scheduler_retain(runtime);
    wk__fetch_add(&runtime->awaited_work, 1);
    return (wk_waker){self, &vtable};
}
