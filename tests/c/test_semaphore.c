#include "sync_support.h"

static wk_semaphore *semaphore_of(uint64_t permits) {
    wk_semaphore *semaphore;
    assert_ok(wk_semaphore_new(permits, &semaphore));
    return semaphore;
}

static void counts_past_the_limit_are_refused(void **state) {
    (void)state;
    wk_semaphore *semaphore;
    assert_status(wk_semaphore_new(WK_MAX_PERMITS + 1, &semaphore), WK_E_LIMIT);
    semaphore = semaphore_of(WK_MAX_PERMITS);
    assert_status(wk_semaphore_give(semaphore, 1), WK_E_LIMIT);
    assert_status(wk_semaphore_give(semaphore, UINT64_MAX), WK_E_LIMIT);
    assert_status(wk_block_on(wk_semaphore_acquire(semaphore, UINT64_MAX), NULL), WK_E_LIMIT);
    assert_status(wk_block_on(wk_mutex_lock(NULL), NULL), WK_E_INVALID);
    assert_int_equal(wk_semaphore_available(semaphore), WK_MAX_PERMITS);
    wk_semaphore_release(semaphore);
}

static void a_guard_returns_its_permits_and_keeps_the_semaphore(void **state) {
    (void)state;
    wk_semaphore *semaphore = semaphore_of(3);
    wk_value guard;
    manual waiter;
    assert_ok(wk_block_on(wk_semaphore_acquire(semaphore, 2), &guard));
    assert_int_equal(wk_semaphore_available(semaphore), 1);
    begin(&waiter, wk_semaphore_acquire(semaphore, 3));
    wk_semaphore_release(semaphore);
    wk_value_drop(&guard);
    assert_int_equal(wakes_of(&waiter.waker), 1);
    assert_ok(step(&waiter));
    discard(&waiter);
}

static void a_large_request_holds_up_later_ones_until_it_is_cancelled(void **state) {
    (void)state;
    wk_semaphore *semaphore = semaphore_of(2);
    manual large;
    manual small[2];
    begin(&large, wk_semaphore_acquire(semaphore, 3));
    begin(&small[0], wk_semaphore_acquire(semaphore, 1));
    begin(&small[1], wk_semaphore_acquire(semaphore, 1));
    assert_status(wk_semaphore_try_take(semaphore, 1), WK_E_BUSY);
    discard(&large);
    for (int index = 0; index < 2; index++) {
        assert_int_equal(wakes_of(&small[index].waker), 1);
        assert_ok(step(&small[index]));
        discard(&small[index]);
    }
    assert_int_equal(wk_semaphore_available(semaphore), 2);
    wk_semaphore_release(semaphore);
}

static void closing_fails_the_waiters_and_loses_no_permit(void **state) {
    (void)state;
    wk_semaphore *semaphore = semaphore_of(0);
    manual chosen;
    manual waiting;
    begin(&chosen, wk_semaphore_acquire(semaphore, 1));
    begin(&waiting, wk_semaphore_acquire(semaphore, 1));
    assert_ok(wk_semaphore_give(semaphore, 1));
    wk_semaphore_close(semaphore);
    assert_true(wk_semaphore_is_closed(semaphore));
    assert_int_equal(wakes_of(&waiting.waker), 1);
    assert_status(step(&chosen), WK_E_CLOSED);
    assert_status(step(&waiting), WK_E_CLOSED);
    assert_status(wk_semaphore_try_take(semaphore, 1), WK_E_CLOSED);
    assert_int_equal(wk_semaphore_available(semaphore), 1);
    wk_semaphore_release(semaphore);
}

static void a_lock_goes_to_the_oldest_waiter_that_stays(void **state) {
    (void)state;
    wk_mutex *mutex;
    wk_value guard;
    manual first;
    manual second;
    assert_ok(wk_mutex_new(&mutex));
    assert_ok(wk_mutex_try_lock(mutex, &guard));
    begin(&first, wk_mutex_lock(mutex));
    begin(&second, wk_mutex_lock(mutex));
    wk_value_drop(&guard);
    assert_status(wk_mutex_try_lock(mutex, &guard), WK_E_BUSY);
    assert_status(step(&second), WK_E_AGAIN);
    discard(&first);
    assert_int_equal(wakes_of(&second.waker), 1);
    assert_ok(step(&second));
    assert_true(wk_mutex_is_locked(mutex));
    discard(&second);
    assert_false(wk_mutex_is_locked(mutex));
    wk_mutex_release(mutex);
}

enum { THREADS = 4, ROUNDS = 1000 };

static int guarded_count;

/* Begins and cancels a wait before each real one. */
static void *count_under_lock(void *mutex) {
    wk_status status = WK_OK;
    for (int round = 0; round < ROUNDS && status == WK_OK; round++) {
        wk_future rivals[] = {wk_mutex_lock(mutex), wk_yield_now()};
        wk_block_on(wk_select_biased(rivals, 2, NULL), NULL);
        wk_value guard;
        status = wk_block_on(wk_mutex_lock(mutex), &guard);
        int seen = guarded_count;
        if (round % 100 == 0) {
            sched_yield();
        }
        guarded_count = seen + 1;
        wk_value_drop(&guard);
    }
    return status_result(status);
}

static void a_mutex_excludes_threads_that_also_cancel(void **state) {
    (void)state;
    wk_mutex *mutex;
    pthread_t threads[THREADS];
    assert_ok(wk_mutex_new(&mutex));
    for (int index = 0; index < THREADS; index++) {
        threads[index] = start_thread(count_under_lock, mutex);
    }
    for (int index = 0; index < THREADS; index++) {
        assert_ok(join_thread(threads[index]));
    }
    assert_int_equal(guarded_count, THREADS * ROUNDS);
    wk_mutex_release(mutex);
}

static void lock_and_unlock(void *data) {
    (void)data;
    wk_mutex *mutex;
    if (had_memory(wk_mutex_new(&mutex))) {
        had_memory(wk_block_on(wk_mutex_lock(mutex), NULL));
        wk_value guard;
        had_memory(wk_mutex_try_lock(mutex, &guard));
        wk_value_drop(&guard);
        assert_false(wk_mutex_is_locked(mutex));
        wk_mutex_release(mutex);
    }
}

static void a_failed_allocation_leaves_nothing_locked(void **state) {
    (void)state;
    fail_each_allocation(lock_and_unlock, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(counts_past_the_limit_are_refused),
        CHECKED_TEST(a_guard_returns_its_permits_and_keeps_the_semaphore),
        CHECKED_TEST(a_large_request_holds_up_later_ones_until_it_is_cancelled),
        CHECKED_TEST(closing_fails_the_waiters_and_loses_no_permit),
        CHECKED_TEST(a_lock_goes_to_the_oldest_waiter_that_stays),
        CHECKED_TEST(a_mutex_excludes_threads_that_also_cancel),
        CHECKED_TEST(a_failed_allocation_leaves_nothing_locked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
