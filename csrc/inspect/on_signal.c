/* A dump on a signal. The runtime in question may be blocked, so the signal is watched by a thread
 * with a runtime of its own. */
#include "base/alloc.h"
#include "inspect/dump.h"
#include "runtime/handle.h"
#include "sys/thread.h"

#include <wakeful/signals.h>

struct wk_signal_dumper {
    wk_handle *subject;
    wk_runtime *runtime;
    wk_signal *watch;
    pthread_t thread;
    wk_reporter report;
    void *data;
};

static void *serve(void *data) {
    wk_signal_dumper *self = data;
    while (wk_runtime_block_on(self->runtime, wk_signal_next(self->watch), NULL) == WK_OK) {
        wk_dump dump = {0};
        wk_status status = wk_dump_add_runtime(&dump, self->subject, WK_DUMP_PATIENCE);
        wk__dump_report(&dump, status, "wakeful: tasks:", self->report, self->data);
        wk__buffer_clear(&dump.description.log);
    }
    return NULL;
}

static void destroy(wk_signal_dumper *self) {
    wk_signal_release(self->watch);
    wk_runtime_free(self->runtime);
    wk_handle_release(self->subject);
    wk__delete(self);
}

wk_status wk_dump_on_signal(wk_handle *handle, int32_t number, wk_reporter report, void *data,
                            wk_signal_dumper **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_status status = wk__handle_resolve(&handle);
    wk_signal_dumper *self = status == WK_OK ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        return status == WK_OK ? WK_E_NO_MEMORY : status;
    }
    *self = (wk_signal_dumper){.subject = wk_handle_retain(handle), .report = report, .data = data};
    if ((status = wk_runtime_new(NULL, &self->runtime)) != WK_OK ||
        (status = wk_signal_watch(wk_runtime_handle(self->runtime), number, 0, &self->watch)) !=
            WK_OK ||
        (status = wk__thread_start(&self->thread, serve, self)) != WK_OK) {
        destroy(self);
        return status;
    }
    *out = self;
    return WK_OK;
}

void wk_signal_dumper_free(wk_signal_dumper *dumper) {
    /* A forked child has neither the thread nor the runtimes. */
    if (dumper && !wk__driver_is_forked(&dumper->subject->driver)) {
        wk_signal_close(dumper->watch);
        pthread_join(dumper->thread, NULL);
        destroy(dumper);
    }
}
