#include "sync_support.h"

typedef struct resident {
    gate releases;
    pthread_t released_on;
    int uses;
} resident;

static void release_resident(void *object) {
    resident *self = object;
    self->released_on = pthread_self();
    gate_open(&self->releases);
}

static const wk_host_type resident_type = {sizeof resident_type, 0, "resident", release_resident,
                                           NULL};

static wk_local_set *attached_set(void **state) {
    wk_local_set *set;
    assert_ok(wk_local_set_new(NULL, &set));
    assert_ok(wk_local_set_attach(set, wk_runtime_handle(*state)));
    return set;
}

static wk_bound *bind_to(wk_local_set *set, resident *object) {
    wk_bound *bound;
    assert_ok(wk_bound_new(set, &resident_type, object, &bound));
    return bound;
}

static void settle(void **state) {
    assert_ok(wk_runtime_block_on(*state, wk_sleep(NULL, WK_SECOND), NULL));
}

static void *get_and_release(void *bound) {
    void *object;
    wk_status status = wk_bound_get(bound, &object);
    wk_bound_release(bound);
    return status_result(status);
}

static void the_object_is_lent_and_released_only_on_its_thread(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    wk_bound *bound = bind_to(set, &object);
    void *lent;
    assert_ok(wk_bound_get(bound, &lent));
    assert_ptr_equal(lent, &object);
    assert_status(join_thread(start_thread(get_and_release, bound)), WK_E_WRONG_THREAD);
    assert_int_equal(object.releases, 0);
    settle(state);
    assert_int_equal(object.releases, 1);
    assert_true(pthread_equal(object.released_on, pthread_self()));
    wk_local_set_free(set);
}

static wk_future use_resident(void *data, void *object) {
    (void)data;
    resident *self = object;
    return wk_ready(wk_integer(++self->uses));
}

typedef struct caller {
    wk_bound *bound;
    wk_notify *done;
} caller;

enum { CALLS = 200 };

static void *call_many_times(void *data) {
    caller *self = data;
    wk_status status = WK_OK;
    for (int call = 0; call < CALLS && status == WK_OK; call++) {
        status = wk_block_on(wk_bound_call(self->bound, (wk_factory){.make = use_resident}), NULL);
    }
    wk_notify_one(self->done);
    return status_result(status);
}

static void another_thread_can_send_work_to_the_object(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    caller remote = {.bound = bind_to(set, &object)};
    assert_ok(wk_notify_new(&remote.done));
    pthread_t thread = start_thread(call_many_times, &remote);
    assert_ok(wk_runtime_block_on(*state, wk_notify_wait(remote.done), NULL));
    assert_ok(join_thread(thread));
    assert_int_equal(object.uses, CALLS);
    wk_notify_release(remote.done);
    wk_bound_release(remote.bound);
    wk_local_set_free(set);
}

static wk_future make_probe(void *script, void *object) {
    (void)object;
    return probe_future(script);
}

static void a_call_keeps_the_object_and_passes_on_a_cancel(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    probe work = {.local = true, .held = true, .cooperative = true, .cleanup_yields = 2};
    wk_bound *bound = bind_to(set, &object);
    wk_future call = wk_bound_call(bound, (wk_factory){.make = make_probe, .data = &work});
    assert_true(wk_future_is_send(call));
    wk_bound_release(bound);
    settle(state);
    assert_int_equal(object.releases, 0);
    assert_status(wk_runtime_block_on(*state, wk_timeout(NULL, 1, call), NULL), WK_E_TIMEOUT);
    assert_true(work.ended);
    settle(state);
    assert_int_equal(object.releases, 1);
    wk_local_set_free(set);
}

static void a_call_that_is_cancelled_before_it_starts_makes_nothing(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    gate drops = 0;
    wk_bound *bound = bind_to(set, &object);
    wk_future call =
        wk_bound_call(bound, (wk_factory){use_resident, count_release, (void *)&drops});
    assert_true(wk_future_cancel(call));
    assert_status(wk_runtime_block_on(*state, call, NULL), WK_E_CANCELLED);
    assert_int_equal(object.uses, 0);
    assert_int_equal(drops, 1);
    wk_bound_release(bound);
    wk_local_set_free(set);
}

static void check_still_there(probe *self, wk_context *cx) {
    (void)cx;
    void *object;
    assert_ok(wk_bound_get(self->data, &object));
}

static void closing_the_set_releases_the_object_after_the_tasks_cleanup(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    wk_bound *bound = bind_to(set, &object);
    probe user = {.held = true,
                  .cooperative = true,
                  .cleanup_yields = 2,
                  .on_poll = check_still_there,
                  .data = bound};
    assert_ok(wk_local_set_spawn(set, probe_future(&user), NULL, NULL));
    settle(state);
    assert_ok(wk_runtime_block_on(*state, wk_local_set_close(set, (wk_future){0}), NULL));
    assert_true(user.ended);
    assert_int_equal(object.releases, 1);
    assert_status(wk_block_on(wk_bound_call(bound, (wk_factory){.make = use_resident}), NULL),
                  WK_E_CLOSED);
    assert_status(join_thread(start_thread(get_and_release, bound)), WK_E_CLOSED);
    assert_status(wk_bound_new(set, &resident_type, &object, &bound), WK_E_CLOSED);
    assert_int_equal(object.releases, 2);
    wk_local_set_free(set);
}

typedef struct orphan {
    resident object;
    wk_local_set *set;
    wk_bound *bound;
} orphan;

static void *bind_and_end(void *data) {
    orphan *self = data;
    wk_status status = wk_local_set_new(NULL, &self->set);
    return status_result(status == WK_OK
                             ? wk_bound_new(self->set, &resident_type, &self->object, &self->bound)
                             : status);
}

static void an_object_whose_thread_has_ended_is_gone_and_refuses_work(void **state) {
    (void)state;
    orphan left = {0};
    void *object;
    assert_ok(join_thread(start_thread(bind_and_end, &left)));
    assert_int_equal(left.object.releases, 1);
    assert_status(wk_bound_get(left.bound, &object), WK_E_THREAD_ENDED);
    assert_status(wk_block_on(wk_bound_call(left.bound, (wk_factory){.make = use_resident}), NULL),
                  WK_E_THREAD_ENDED);
    wk_bound_release(left.bound);
    wk_local_set_free(left.set);
}

static void a_handle_travels_as_a_send_value(void **state) {
    wk_local_set *set = attached_set(state);
    resident object = {0};
    wk_bound *bound = bind_to(set, &object);
    wk_value value = wk_bound_to_value(bound);
    wk_bound_release(bound);
    settle(state);
    assert_true(wk_value_is_send(&value));
    assert_ptr_equal(wk_bound_type(wk_bound_from_value(&value)), &resident_type);
    assert_ptr_equal(wk_bound_local_set(wk_bound_from_value(&value)), set);
    assert_false(wk_mutex_is_locked(wk_bound_mutex(wk_bound_from_value(&value))));
    assert_int_equal(object.releases, 0);
    wk_value_drop(&value);
    wk_local_set_free(set);
    assert_int_equal(object.releases, 1);
}

static void bind_and_call(void *data) {
    (void)data;
    wk_local_set *set;
    wk_bound *bound;
    resident object = {0};
    if (!had_memory(wk_local_set_new(NULL, &set))) {
        return;
    }
    if (had_memory(wk_bound_new(set, &resident_type, &object, &bound))) {
        wk_future call = wk_bound_call(bound, (wk_factory){.make = use_resident});
        had_memory(wk_block_on(wk_local_set_run_until(set, call), NULL));
        wk_bound_release(bound);
    }
    wk_local_set_free(set);
    assert_int_equal(object.releases, 1);
}

static void the_object_is_released_once_whichever_allocation_fails(void **state) {
    (void)state;
    fail_each_allocation(bind_and_call, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(settle),
        RUNTIME_TEST(the_object_is_lent_and_released_only_on_its_thread),
        RUNTIME_TEST(another_thread_can_send_work_to_the_object),
        RUNTIME_TEST(a_call_keeps_the_object_and_passes_on_a_cancel),
        RUNTIME_TEST(a_call_that_is_cancelled_before_it_starts_makes_nothing),
        RUNTIME_TEST(closing_the_set_releases_the_object_after_the_tasks_cleanup),
        CHECKED_TEST(an_object_whose_thread_has_ended_is_gone_and_refuses_work),
        RUNTIME_TEST(a_handle_travels_as_a_send_value),
        CHECKED_TEST(the_object_is_released_once_whichever_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
