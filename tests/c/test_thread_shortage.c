/* The pools when the system has no thread to give. */
#include "support/runtime.h"

#ifdef __GLIBC__

static pthread_attr_t usual;

/* No address space has room for such a stack, so pthread_create fails as it does at a limit. */
static void refuse_threads(void) {
    pthread_attr_t huge;
    assert_int_equal(pthread_getattr_default_np(&usual), 0);
    assert_int_equal(pthread_attr_init(&huge), 0);
    assert_int_equal(pthread_attr_setstacksize(&huge, (SIZE_MAX / 2 + 1) / 2), 0);
    assert_int_equal(pthread_setattr_default_np(&huge), 0);
    pthread_attr_destroy(&huge);
}

static void allow_threads(void) {
    assert_int_equal(pthread_setattr_default_np(&usual), 0);
    pthread_attr_destroy(&usual);
}

typedef struct chore {
    gate may_end;
    gate drops;
} chore;

static wk_status do_chore(void *data, wk_value *out) {
    (void)out;
    gate_wait(&((chore *)data)->may_end);
    return WK_OK;
}

static void drop_chore(void *data) {
    gate_open(&((chore *)data)->drops);
}

static void blocking_work_fails_with_no_thread_and_otherwise_waits_for_a_busy_one(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    chore work = {0};
    refuse_threads();
    wk_future refused = wk_spawn_blocking(handle, do_chore, &work, drop_chore);
    allow_threads();
    assert_status(wk_block_on(refused, NULL), WK_E_AGAIN);
    assert_int_equal(work.drops, 1);
    assert_int_equal(metrics_of(runtime).blocking_jobs, 0);

    wk_future first = wk_spawn_blocking(handle, do_chore, &work, drop_chore);
    refuse_threads();
    wk_future second = wk_spawn_blocking(handle, do_chore, &work, drop_chore);
    allow_threads();
    assert_int_equal(metrics_of(runtime).blocking_threads, 1);
    gate_open(&work.may_end);
    assert_ok(wk_block_on(first, NULL));
    assert_ok(wk_block_on(second, NULL));
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    wk_runtime_free(runtime);
}

static wk_status use_the_last_thread(void *stops, uint32_t index, void **object) {
    (void)stops;
    (void)index;
    (void)object;
    refuse_threads();
    return WK_OK;
}

static void count_stop(void *stops, uint32_t index, void *object) {
    (void)index;
    (void)object;
    gate_open(stops);
}

static void a_pool_that_cannot_have_all_its_threads_stops_those_that_it_has(void **state) {
    (void)state;
    gate stops = 0;
    wk_local_pool_config config = {.size = sizeof config,
                                   .threads = 3,
                                   .data = (void *)&stops,
                                   .on_start = use_the_last_thread,
                                   .on_stop = count_stop};
    wk_local_pool *pool;
    wk_status status = wk_local_pool_new(&config, &pool);
    allow_threads();
    assert_status(status, WK_E_AGAIN);
    assert_null(pool);
    assert_int_equal(stops, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(blocking_work_fails_with_no_thread_and_otherwise_waits_for_a_busy_one),
        CHECKED_TEST(a_pool_that_cannot_have_all_its_threads_stops_those_that_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

/* Only glibc lets a test choose the stacks of other people's threads. */
int main(void) {
    return 0;
}

#endif
