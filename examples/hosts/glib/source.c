/* GLib blocks a source while it is dispatched. So a task may run a nested main loop, as a modal
 * dialog does, and no tick is tried inside it. */
#include "source.h"

typedef struct runtime_source {
    GSource base;
    wk_runtime *runtime;
    uint64_t budget;
} runtime_source;

static gint64 ready_time(uint64_t timeout) {
    if (timeout == WK_FOREVER) {
        return -1;
    }
    return g_get_monotonic_time() + (gint64)((timeout + WK_MICROSECOND - 1) / WK_MICROSECOND);
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer data) {
    runtime_source *self = (runtime_source *)source;
    wk_tick_report report = {.size = sizeof report};
    wk_status status = wk_runtime_tick(self->runtime, self->budget, &report);
    if (status != WK_OK) {
        g_warning("cannot tick: %s", wk_status_message(status));
        return G_SOURCE_REMOVE;
    }
    g_source_set_ready_time(source, ready_time(report.timeout));
    return callback ? callback(data) : G_SOURCE_CONTINUE;
}

GSource *runtime_source_new(wk_runtime *runtime, uint64_t budget) {
    static GSourceFuncs functions = {.dispatch = dispatch};
    GSource *source = g_source_new(&functions, sizeof(runtime_source));
    runtime_source *self = (runtime_source *)source;
    self->runtime = runtime;
    self->budget = budget;
    /* Below GTK's drawing, which tasks that are always ready would otherwise hold off. */
    g_source_set_priority(source, G_PRIORITY_DEFAULT_IDLE);
    g_source_add_unix_fd(source, wk_runtime_fd(runtime), G_IO_IN);
    g_source_set_ready_time(source, ready_time(wk_runtime_next_timeout(runtime)));
    return source;
}
