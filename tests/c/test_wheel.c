/* The timer wheel against a model: an array of deadlines, searched and sorted in full. */
#include "support/support.h"
#include "time/wheel.h"

#include <stdlib.h>

enum { ENTRIES = 200, STEPS = 3000, SEEDS = 20 };

#define YEAR (WK_SECOND * 3600 * 24 * 365)

typedef struct item {
    wk__wheel_entry entry;
    uint64_t deadline;
    int arrival;
    bool is_set;
} item;

static wk__wheel wheel;
static item items[ENTRIES];
static unsigned short seed[3];

static uint64_t below(uint64_t limit) {
    return ((uint64_t)nrand48(seed) << 31 | (uint64_t)nrand48(seed)) % limit;
}

/* Any scale from a nanosecond to 18 years, often in whole milliseconds to make ties. */
static uint64_t any_duration(void) {
    uint64_t duration = below(UINT64_C(1) << below(60));
    return below(3) ? duration : duration / WK_MILLISECOND * WK_MILLISECOND;
}

static int by_deadline(const void *first, const void *second) {
    const item *left = *(const item *const *)first;
    const item *right = *(const item *const *)second;
    if (left->deadline != right->deadline) {
        return left->deadline < right->deadline ? -1 : 1;
    }
    return left->arrival - right->arrival;
}

static uint64_t earliest_in_model(void) {
    uint64_t earliest = WK_FOREVER;
    for (int index = 0; index < ENTRIES; index++) {
        if (items[index].is_set && items[index].deadline < earliest) {
            earliest = items[index].deadline;
        }
    }
    return earliest;
}

static void advance_both(uint64_t now) {
    item *due[ENTRIES];
    size_t count = 0;
    for (int index = 0; index < ENTRIES; index++) {
        if (items[index].is_set && items[index].deadline <= now) {
            items[index].is_set = false;
            due[count++] = &items[index];
        }
    }
    qsort(due, count, sizeof(void *), by_deadline);

    wk__link expired;
    wk__list_init(&expired);
    wk__wheel_advance(&wheel, now, &expired);
    wk__wheel_sort(&expired);
    for (size_t index = 0; index < count; index++) {
        assert_ptr_equal(wk__list_pop(&expired), &due[index]->entry.link);
    }
    assert_true(wk__list_is_empty(&expired));
    assert_true(wk__wheel_next(&wheel) > now);
}

static void toggle(item *chosen, uint64_t now, int step) {
    chosen->is_set = !chosen->is_set;
    if (!chosen->is_set) {
        wk__wheel_remove(&wheel, &chosen->entry);
        return;
    }
    const uint64_t deadlines[] = {WK_FOREVER, below(now + 1), items[below(ENTRIES)].deadline};
    uint64_t kind = below(20);
    chosen->deadline = kind < 3 ? deadlines[kind] : now + any_duration();
    chosen->arrival = step;
    wk__wheel_insert(&wheel, &chosen->entry, chosen->deadline);
}

static void run_model(void) {
    uint64_t now = any_duration();
    wk__wheel_init(&wheel);
    for (int step = 0; step < STEPS; step++) {
        uint64_t next = wk__wheel_next(&wheel);
        assert_true(next <= earliest_in_model());
        assert_true((next == WK_FOREVER) == (earliest_in_model() == WK_FOREVER));
        uint64_t action = below(20);
        if (action > 2 || now > 400 * YEAR) {
            toggle(&items[below(ENTRIES)], now, step);
        } else if (action == 2 || next == WK_FOREVER || next <= now) {
            advance_both(now += any_duration());
        } else {
            advance_both(now = next - action);
        }
    }
    for (wk__wheel_entry *entry; (entry = wk__wheel_pop(&wheel));) {
        assert_true(((item *)entry)->is_set);
        ((item *)entry)->is_set = false;
    }
    for (int index = 0; index < ENTRIES; index++) {
        assert_false(items[index].is_set);
    }
}

static void entries_expire_exactly_when_and_in_the_order_that_the_model_says(void **state) {
    (void)state;
    for (int run = 0; run < SEEDS; run++) {
        seed[0] = seed[1] = seed[2] = (unsigned short)run;
        run_model();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(entries_expire_exactly_when_and_in_the_order_that_the_model_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
