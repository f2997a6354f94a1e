#include "runtime.h"

#include <unistd.h>

wk_runtime *runtime_from(const wk_runtime_config *config) {
    wk_runtime *runtime = NULL;
    assert_ok(wk_runtime_new(config, &runtime));
    return runtime;
}

wk_local_set *new_local_set(void) {
    wk_local_set *set = NULL;
    assert_ok(wk_local_set_new(NULL, &set));
    return set;
}

wk_local_set *new_attached_set(wk_runtime *runtime) {
    wk_local_set *set = new_local_set();
    assert_ok(wk_local_set_attach(set, wk_runtime_handle(runtime)));
    return set;
}

wk_join *spawn_probe(wk_runtime *runtime, probe *script) {
    wk_join *join = NULL;
    assert_ok(wk_spawn(wk_runtime_handle(runtime), probe_future(script), &join));
    return join;
}

wk_join *spawn_local_probe(wk_local_set *set, probe *script) {
    wk_join *join = NULL;
    assert_ok(wk_local_set_spawn(set, probe_future(script), NULL, &join));
    return join;
}

void run_turns(wk_runtime *runtime, int count) {
    probe root = {.yields = count};
    assert_ok(wk_runtime_block_on(runtime, probe_future(&root), NULL));
}

wk_status run_to_end(wk_runtime *runtime, wk_join *join) {
    return wk_runtime_block_on(runtime, wk_join_future(join), NULL);
}

wk_status status_of(wk_join *join) {
    assert_true(wk_task_is_done(wk_join_task(join)));
    return wk_block_on(wk_join_future(join), NULL);
}

wk_metrics metrics_of(wk_runtime *runtime) {
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(wk_runtime_handle(runtime), &metrics));
    return metrics;
}

void wait_for_park(wk_runtime *runtime, uint64_t parks) {
    wk_metrics metrics = {.size = sizeof metrics};
    while (wk_handle_metrics(wk_runtime_handle(runtime), &metrics) == WK_OK &&
           metrics.parks <= parks) {
        usleep(100);
    }
}

pthread_t start_thread(void *(*body)(void *), void *data) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, data), 0);
    return thread;
}

void join_thread(pthread_t thread) {
    assert_int_equal(pthread_join(thread, NULL), 0);
}

void on_another_thread(void *(*body)(void *), void *data) {
    join_thread(start_thread(body, data));
}

static void *block(void *data) {
    blocker *self = data;
    self->status = wk_runtime_block_on(self->runtime, self->future, NULL);
    return NULL;
}

void blocker_start(blocker *self, wk_runtime *runtime, wk_future future) {
    *self = (blocker){.runtime = runtime, .future = future};
    self->thread = start_thread(block, self);
}

wk_status blocker_join(blocker *self) {
    join_thread(self->thread);
    return self->status;
}

static void release_tracked(void *object) {
    tracked *self = object;
    self->release_thread = pthread_self();
    gate_open(&self->releases);
}

wk_value tracked_value(tracked *object, bool is_send) {
    static const wk_host_type types[] = {
        {sizeof(wk_host_type), 0, "tracked", release_tracked, NULL},
        {sizeof(wk_host_type), WK_SEND, "tracked", release_tracked, NULL},
    };
    return wk_host(&types[is_send], object);
}
