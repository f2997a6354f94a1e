/* Values and status codes. */
#include "support/runtime.h"

#include <errno.h>
#include <string.h>

static void text_is_copied_and_terminated(void **state) {
    (void)state;
    char source[] = "a\0bc";
    wk_value text;
    assert_ok(wk_text(source, 3, &text));
    source[0] = 'x';
    assert_int_equal(text.as.string.length, 3);
    assert_memory_equal(text.as.string.data, "a\0b", 4);
    wk_value_drop(&text);
    assert_int_equal(text.kind, WK_NIL);
    assert_status(wk_bytes(NULL, 1, &text), WK_E_INVALID);
    assert_status(wk_bytes("", SIZE_MAX, &text), WK_E_NO_MEMORY);
}

static void a_clone_shares_its_items_until_the_last_drop(void **state) {
    (void)state;
    tracked object = {0};
    wk_value items[] = {wk_integer(1), tracked_value(&object, true)};
    wk_value list;
    wk_value clone;
    assert_ok(wk_list(items, 2, &list));
    assert_ok(wk_value_clone(&list, &clone));
    wk_value_drop(&list);
    assert_int_equal(object.releases, 0);
    assert_int_equal(clone.as.list.items[0].as.integer, 1);
    wk_value_drop(&clone);
    assert_int_equal(object.releases, 1);
}

static void a_host_object_without_retain_is_not_cloned(void **state) {
    (void)state;
    tracked object = {0};
    wk_value value = tracked_value(&object, true);
    wk_value clone;
    assert_status(wk_value_clone(&value, &clone), WK_E_UNSUPPORTED);
    assert_null(wk_value_take_host(&value, NULL));
    assert_ptr_equal(wk_value_take_host(&value, value.as.host.type), &object);
    wk_value_drop(&value);
    assert_int_equal(object.releases, 0);
}

static void whatever_holds_a_local_object_is_not_send(void **state) {
    (void)state;
    tracked object = {0};
    wk_value pair[] = {wk_bool(true), tracked_value(&object, false)};
    wk_value map;
    assert_ok(wk_map(pair, 2, &map));
    wk_value error = wk_error_new(WK_E_FAILED, "no", map);
    assert_false(wk_value_is_send(&error));
    wk_future ready = wk_ready(error);
    assert_false(wk_future_is_send(ready));
    wk_future_drop(&ready);
    assert_int_equal(object.releases, 1);
}

static void nesting_past_the_limit_is_refused_and_dropped(void **state) {
    (void)state;
    tracked object = {0};
    wk_value value = tracked_value(&object, true);
    for (int depth = 0; depth < WK_MAX_DEPTH; depth++) {
        assert_ok(wk_list(&value, 1, &value));
    }
    assert_status(wk_list(&value, 1, &value), WK_E_LIMIT);
    assert_int_equal(object.releases, 1);
}

static void a_map_with_a_key_and_no_value_is_refused(void **state) {
    (void)state;
    tracked object = {0};
    wk_value key = tracked_value(&object, true);
    wk_value map;
    assert_status(wk_map(&key, 1, &map), WK_E_INVALID);
    assert_int_equal(object.releases, 1);
}

static void an_error_has_a_status_a_message_and_a_cause(void **state) {
    (void)state;
    wk_value plain = wk_error(WK_E_TIMEOUT);
    assert_string_equal(wk_error_message(&plain), wk_status_message(WK_E_TIMEOUT));
    assert_int_equal(wk_error_cause(&plain)->kind, WK_NIL);

    wk_value error = wk_error_new(WK_E_IO, "disk on fire", wk_integer(7));
    assert_status(wk_error_status(&error), WK_E_IO);
    assert_string_equal(wk_error_message(&error), "disk on fire");
    assert_int_equal(wk_error_cause(&error)->as.integer, 7);
    wk_value_drop(&error);

    wk_value not_ok = wk_error(WK_OK);
    assert_status(wk_error_status(&not_ok), WK_E_FAILED);
}

static void every_status_has_a_name_and_system_ones_map_to_errno_and_back(void **state) {
    (void)state;
    for (wk_status status = WK_E_FAILED; status >= WK_E_NOT_DRIVEN; status--) {
        assert_string_not_equal(wk_status_name(status), "EUNKNOWN");
    }
    for (wk_status status = WK_E_2BIG; status >= WK_E_XDEV; status--) {
        assert_int_equal(wk_status_from_errno(wk_status_to_errno(status)), status);
    }
    assert_string_equal(wk_status_name(wk_status_from_errno(ECONNREFUSED)), "ECONNREFUSED");
    assert_status(wk_status_from_errno(-1), WK_E_SYSTEM);
    assert_string_equal(wk_status_name(1), "EUNKNOWN");
    assert_string_equal(wk_status_name(INT32_MIN), "EUNKNOWN");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(text_is_copied_and_terminated),
        CHECKED_TEST(a_clone_shares_its_items_until_the_last_drop),
        CHECKED_TEST(a_host_object_without_retain_is_not_cloned),
        CHECKED_TEST(whatever_holds_a_local_object_is_not_send),
        CHECKED_TEST(nesting_past_the_limit_is_refused_and_dropped),
        CHECKED_TEST(a_map_with_a_key_and_no_value_is_refused),
        CHECKED_TEST(an_error_has_a_status_a_message_and_a_cause),
        CHECKED_TEST(every_status_has_a_name_and_system_ones_map_to_errno_and_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
