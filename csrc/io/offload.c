#include "io/offload.h"

#include "base/alloc.h"
#include "io/resource.h"

typedef struct offloading {
    wk_handle *handle;
    wk_blocking_work work;
    void *data;
    void (*drop)(void *data);
    wk_future job; /* once it is set, `data` is the job's */
} offloading;

static wk_poll poll_offload(void *state, wk_context *cx, wk_value *out) {
    offloading *self = state;
    if (!self->job.vtable) {
        self->job = wk_spawn_blocking(self->handle, self->work, self->data, self->drop);
    }
    return wk_future_poll(self->job, cx, out);
}

static void drop_offload(void *state) {
    offloading *self = state;
    if (self->job.vtable) {
        wk_future_drop(&self->job);
    } else {
        self->drop(self->data);
    }
    wk_handle_release(self->handle);
    wk__delete(self);
}

static const wk_future_vtable offload_vtable = {
    sizeof(wk_future_vtable), WK_SEND, "blocking call", poll_offload, drop_offload, NULL,
};

wk_future wk__offload(wk_handle *handle, wk_blocking_work work, void *data,
                      void (*drop)(void *data)) {
    wk_status status = wk__default_handle(&handle);
    offloading *self = status == WK_OK ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        drop(data);
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *self = (offloading){wk_handle_retain(handle), work, data, drop, {0}};
    return (wk_future){self, &offload_vtable};
}
