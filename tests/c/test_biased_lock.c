#include "sync/fence.h"
#include "sync/lock.h"
#include "sync_support.h"

#include <unistd.h>

typedef struct guarded {
    wk__lock lock;
    volatile long count;
    atomic_bool rival_is_done;
} guarded;

static void add(guarded *self, int times) {
    for (int round = 0; round < times; round++) {
        wk__lock_enter(&self->lock);
        self->count = self->count + 1;
        wk__lock_leave(&self->lock);
    }
}

enum { RIVAL_ADDS = 100 };

static void *rival(void *data) {
    guarded *self = data;
    add(self, RIVAL_ADDS);
    self->rival_is_done = true;
    return NULL;
}

static void a_lock_is_biased_to_its_only_user_and_never_after_a_second(void **state) {
    (void)state;
    guarded self = {0};
    add(&self, WK__BIAS_AFTER + 1);
    assert_int_equal(self.lock.owner, wk__can_fence_all_threads() ? wk__thread_id() : 0);
    assert_ok(join_thread(start_thread(rival, &self)));
    add(&self, 3 * WK__BIAS_AFTER);
    assert_int_equal(self.lock.owner, 0);
}

static void a_second_thread_waits_for_an_owner_that_is_inside(void **state) {
    (void)state;
    guarded self = {0};
    add(&self, WK__BIAS_AFTER + 1);
    wk__lock_enter(&self.lock);
    self.count = 0;
    pthread_t thread = start_thread(rival, &self);
    while (wk__load(&self.lock.owner)) {
        sched_yield();
    }
    /* Time for a rival that did not wait to show it. */
    usleep(50000);
    long seen = self.count;
    wk__lock_leave(&self.lock);
    assert_ok(join_thread(thread));
    assert_int_equal(seen, 0);
    assert_int_equal(self.count, RIVAL_ADDS);
}

static void no_update_is_lost_when_the_bias_ends_under_a_busy_owner(void **state) {
    (void)state;
    for (int round = 0; round < 100; round++) {
        guarded self = {0};
        long own_adds = WK__BIAS_AFTER + 1;
        add(&self, WK__BIAS_AFTER + 1);
        pthread_t thread = start_thread(rival, &self);
        for (; !self.rival_is_done && own_adds < 100000; own_adds++) {
            add(&self, 1);
        }
        assert_ok(join_thread(thread));
        assert_int_equal(self.count, own_adds + RIVAL_ADDS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_lock_is_biased_to_its_only_user_and_never_after_a_second),
        CHECKED_TEST(a_second_thread_waits_for_an_owner_that_is_inside),
        CHECKED_TEST(no_update_is_lost_when_the_bias_ends_under_a_busy_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
