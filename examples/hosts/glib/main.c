/* A task in a GLib main loop. It waits in turn for a timer, a thread, a modal loop of GLib's and
 * lines of standard input, and the process sleeps in between. */
#include "source.h"

#include <unistd.h>
#include <wakeful/steps.h>

typedef struct application {
    wk_steps steps;
    wk_runtime *runtime;
    GMainLoop *loop;
    wk_stream *input;
    wk_status status;
    unsigned ticks;
} application;

static gpointer answer(gpointer sender) {
    wk_value value = wk_integer(42);
    g_usleep(50 * G_TIME_SPAN_MILLISECOND);
    wk_oneshot_send(sender, &value);
    wk_oneshot_free(sender);
    return NULL;
}

static wk_future ask_a_thread(void) {
    wk_oneshot *sender;
    wk_future reply;
    wk_status status = wk_oneshot_new(&sender, &reply);
    if (status != WK_OK) {
        return wk_fail(status);
    }
    g_thread_unref(g_thread_new("answer", answer, sender));
    return reply;
}

static gboolean close_dialog(gpointer dialog) {
    g_main_loop_quit(dialog);
    return G_SOURCE_REMOVE;
}

static void run_dialog(void) {
    g_autoptr(GMainLoop) dialog = g_main_loop_new(NULL, FALSE);
    g_timeout_add(50, close_dialog, dialog);
    g_main_loop_run(dialog);
}

static wk_poll poll_task(void *state, wk_context *cx, wk_value *out) {
    application *self = state;
    const wk_value *result = &self->steps.result;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    WK_AWAIT(wk_sleep(NULL, 50 * WK_MILLISECOND));
    g_print("a timer fired\n");
    WK_AWAIT(ask_a_thread());
    g_print("a thread said %d\n", (int)result->as.integer);
    run_dialog();
    g_print("a dialog closed\n");
    WK_CHECK(wk_stream_share_fd(NULL, STDIN_FILENO, &self->input));
    for (;;) {
        WK_AWAIT(wk_stream_read_line(self->input));
        if (result->kind == WK_NIL) {
            break;
        }
        g_print("you said %s\n", result->as.string.data);
    }
    WK_STEPS_END();
}

static void drop_task(void *state) {
    application *self = state;
    self->status = self->steps.status;
    wk_steps_drop(&self->steps);
    wk_stream_release(self->input);
    g_main_loop_quit(self->loop);
}

/* A plain GLib callback: the spawn makes the runtime's fd readable. */
static gboolean start_task(gpointer data) {
    application *self = data;
    wk_future task = wk_future_from("task", WK_SEND, poll_task, drop_task, self, 0);
    wk_spawn(wk_runtime_handle(self->runtime), task, NULL);
    return G_SOURCE_REMOVE;
}

static gboolean count_tick(gpointer data) {
    ((application *)data)->ticks++;
    return G_SOURCE_CONTINUE;
}

int main(void) {
    application self = {0};
    wk_status status = wk_runtime_new(NULL, &self.runtime);
    if (status != WK_OK) {
        g_printerr("%s\n", wk_status_message(status));
        return 1;
    }
    GSource *source = runtime_source_new(self.runtime, 2 * WK_MILLISECOND);
    g_source_set_callback(source, count_tick, &self, NULL);
    g_source_attach(source, NULL);
    g_timeout_add(50, start_task, &self);

    self.loop = g_main_loop_new(NULL, FALSE);
    g_main_loop_run(self.loop);
    g_print("%u ticks\n", self.ticks);

    g_source_destroy(source);
    g_source_unref(source);
    wk_runtime_free(self.runtime);
    g_main_loop_unref(self.loop);
    return self.status != WK_OK;
}
