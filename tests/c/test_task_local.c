/* Values that go with a future. */
#include "io_support.h"

static const char request_key;
static const char other_key;

static int64_t current(const void *key) {
    const wk_value *value = wk_task_local(key);
    return value ? value->as.integer : -1;
}

/* Yields once, and resolves to the value of `request_key`. Its drop stores that too. */
typedef struct reader {
    bool has_yielded;
    int64_t at_drop;
    wk_join *plain, *inheriting;
    struct reader *children; /* two, or NULL */
} reader;

static wk_future read_later(reader *self);

static wk_poll poll_reader(void *state, wk_context *cx, wk_value *out) {
    reader *self = state;
    if (!self->has_yielded) {
        self->has_yielded = true;
        return wk_yield(cx);
    }
    if (self->children) {
        assert_ok(wk_spawn(NULL, read_later(&self->children[0]), &self->plain));
        assert_ok(wk_spawn(NULL, wk_inherit_task_locals(read_later(&self->children[1])),
                           &self->inheriting));
    }
    *out = wk_integer(current(&request_key));
    return WK_READY;
}

static void drop_reader(void *state) {
    ((reader *)state)->at_drop = current(&request_key);
}

static wk_future read_later(reader *self) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,     "reader",
                                            poll_reader,   drop_reader, NULL};
    return (wk_future){self, &vtable};
}

static wk_future with(const void *key, int64_t number, wk_future future) {
    return wk_with_task_local(key, wk_integer(number), future);
}

static void tasks_that_take_turns_each_see_tinheriting_own(void **state) {
    (void)state;
    reader readers[2] = {0};
    wk_future first = in_background(with(&request_key, 1, read_later(&readers[0])));
    wk_future second = in_background(with(&request_key, 2, read_later(&readers[1])));
    assert_int_equal(integer_of(first), 1);
    assert_int_equal(integer_of(second), 2);
    assert_int_equal(readers[0].at_drop, 1);
    assert_null(wk_task_local(&request_key));
}

static void the_innermost_value_counts_and_a_child_has_it_only_if_it_inherits(void **state) {
    (void)state;
    reader children[2] = {0};
    reader parent = {.children = children};
    wk_future inner = with(&request_key, 2, with(&other_key, 3, read_later(&parent)));
    assert_int_equal(integer_of(with(&request_key, 1, inner)), 2);
    assert_int_equal(integer_of(wk_join_future(parent.plain)), -1);
    assert_int_equal(integer_of(wk_join_future(parent.inheriting)), 2);
}

static void the_tasks_of_a_set_do_not_see_the_value_of_whoever_polls_it(void **state) {
    (void)state;
    wk_local_set *set;
    assert_ok(wk_local_set_new(NULL, &set));
    reader inside = {0};
    wk_join *join;
    assert_ok(wk_local_set_spawn(set, read_later(&inside), NULL, &join));
    wk_future driving = wk_local_set_run_until(set, wk_join_future(join));
    assert_int_equal(integer_of(with(&request_key, 1, driving)), -1);
    wk_local_set_free(set);
}

static void a_value_that_is_not_send_binds_its_future(void **state) {
    (void)state;
    static const wk_host_type type = {sizeof type, 0, "token", count_release, NULL};
    gate releases = 0;
    wk_future future =
        wk_with_task_local(&request_key, wk_host(&type, (void *)&releases), wk_yield_now());
    assert_status(wk_spawn(NULL, future, NULL), WK_E_NOT_SEND);
    assert_int_equal(releases, 1);
}

static void set_a_value(void) {
    wk_value value;
    if (had_memory(wk_text("id", 2, &value))) {
        survives(wk_with_task_local(&request_key, value, wk_yield_now()), NULL);
    }
}

static void a_lack_of_memory_leaks_nothing(void **state) {
    (void)state;
    starve(set_a_value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(tasks_that_take_turns_each_see_tinheriting_own),
        IO_TEST(the_innermost_value_counts_and_a_child_has_it_only_if_it_inherits),
        IO_TEST(the_tasks_of_a_set_do_not_see_the_value_of_whoever_polls_it),
        IO_TEST(a_value_that_is_not_send_binds_its_future),
        CHECKED_TEST(a_lack_of_memory_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
