#include "sync_support.h"

static void *reserve_elsewhere(void *handle) {
    wk_status status = wk_core_try_reserve(handle);
    wk_core_unreserve(handle);
    return status_result(status);
}

static wk_status try_elsewhere(wk_runtime *runtime) {
    return join_thread(start_thread(reserve_elsewhere, wk_runtime_handle(runtime)));
}

static void release_in_poll(probe *self, wk_context *cx) {
    (void)self;
    (void)cx;
    wk_core_unreserve(NULL);
}

static void a_reservation_outlasts_block_on_and_tick(void **state) {
    assert_ok(wk_core_try_reserve(NULL));
    assert_status(wk_core_try_reserve(NULL), WK_E_NESTED);
    probe task = {.on_poll = release_in_poll};
    assert_ok(wk_spawn(NULL, probe_future(&task), NULL));
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, WK_SECOND), NULL));
    assert_true(task.ended);
    assert_ok(wk_runtime_tick(*state, WK_FOREVER, NULL));
    assert_status(try_elsewhere(*state), WK_E_CORE_HELD);
    wk_core_unreserve(NULL);
    assert_ok(try_elsewhere(*state));
}

typedef struct holder {
    wk_handle *handle;
    gate reserved;
    gate may_release;
    pthread_t thread;
} holder;

static void *hold(void *data) {
    holder *self = data;
    wk_status status = wk_core_try_reserve(self->handle);
    gate_open(&self->reserved);
    gate_wait(&self->may_release);
    wk_core_unreserve(self->handle);
    return status_result(status);
}

static void hold_elsewhere(holder *self, wk_runtime *runtime) {
    *self = (holder){.handle = wk_runtime_handle(runtime)};
    self->thread = start_thread(hold, self);
    gate_wait(&self->reserved);
}

static void let_go(holder *self) {
    gate_open(&self->may_release);
    assert_ok(join_thread(self->thread));
}

static void a_waiter_that_leaves_passes_its_turn_on(void **state) {
    holder other;
    manual first;
    manual second;
    hold_elsewhere(&other, *state);
    begin(&first, wk_core_reserve(NULL));
    begin(&second, wk_core_reserve(NULL));
    let_go(&other);
    assert_int_equal(wakes_of(&first.waker), 1);
    assert_int_equal(wakes_of(&second.waker), 0);
    discard(&first);
    assert_int_equal(wakes_of(&second.waker), 1);
    assert_ok(step(&second));
    assert_true(wk_handle_holds_core(NULL));
    wk_core_unreserve(NULL);
}

static void a_reserved_runtime_can_be_freed(void **state) {
    (void)state;
    wk_runtime *runtime;
    assert_ok(wk_runtime_new(NULL, &runtime));
    wk_handle *handle = wk_handle_retain(wk_runtime_handle(runtime));
    probe task = {.held = true};
    assert_ok(wk_spawn(handle, probe_future(&task), NULL));
    assert_ok(wk_core_try_reserve(handle));
    wk_runtime_free(runtime);
    assert_int_equal(task.drops, 1);
    wk_core_unreserve(handle);
    assert_status(wk_block_on(wk_core_reserve(handle), NULL), WK_E_CLOSED);
    wk_handle_release(handle);
}

static void *count_elsewhere(void *handle) {
    return status_result((wk_status)wk_core_foreign_sets(handle));
}

static void *free_elsewhere(void *set) {
    wk_local_set_free(set);
    return NULL;
}

static void a_set_is_foreign_to_other_threads_until_it_is_freed(void **state) {
    wk_handle *handle = wk_runtime_handle(*state);
    wk_local_set *sets[2];
    for (int index = 0; index < 2; index++) {
        assert_ok(wk_local_set_new(NULL, &sets[index]));
        assert_ok(wk_local_set_attach(sets[index], handle));
    }
    assert_int_equal(wk_core_foreign_sets(handle), 0);
    assert_int_equal(join_thread(start_thread(count_elsewhere, handle)), 2);
    wk_local_set_free(sets[0]);
    assert_int_equal(join_thread(start_thread(count_elsewhere, handle)), 1);
    assert_ok(join_thread(start_thread(free_elsewhere, sets[1])));
    assert_int_equal(join_thread(start_thread(count_elsewhere, handle)), 0);
    assert_ok(wk_runtime_tick(*state, WK_FOREVER, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_reservation_outlasts_block_on_and_tick),
        RUNTIME_TEST(a_waiter_that_leaves_passes_its_turn_on),
        CHECKED_TEST(a_reserved_runtime_can_be_freed),
        RUNTIME_TEST(a_set_is_foreign_to_other_threads_until_it_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
