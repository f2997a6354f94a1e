#include "sync_support.h"

static void keep(void *object) {
    (void)object;
}

/* A number that is not Send. */
static wk_value local_number(const int *number) {
    static const wk_host_type type = {sizeof type, 0, "number", keep, keep};
    return wk_host(&type, (void *)number);
}

static wk_status to_integer(void *data, const wk_value *value, wk_value *out) {
    (void)data;
    *out = wk_integer(*(const int *)value->as.host.object);
    return WK_OK;
}

static const int numbers[] = {0, 1, 2};

static void send_numbers(wk_channel *channel) {
    for (int index = 0; index < 3; index++) {
        wk_value value = local_number(&numbers[index]);
        assert_ok(wk_channel_try_send(channel, &value));
    }
}

static void *receive_elsewhere(void *channel) {
    wk_value value;
    wk_status status = wk_channel_try_recv(channel, &value);
    return status_result(status == WK_OK && value.as.integer != 2 ? WK_E_FAILED : status);
}

static void values_and_waiters_keep_their_places(void **state) {
    (void)state;
    wk_channel *channel;
    assert_ok(wk_channel_new(3, WK_CHANNEL_LOCAL, &channel));
    manual receivers[2];
    for (int index = 0; index < 2; index++) {
        begin(&receivers[index], wk_channel_recv(channel));
    }
    send_numbers(channel);
    assert_ok(wk_channel_share(channel, to_integer, NULL));
    assert_false(wk_channel_is_local(channel));
    for (int index = 0; index < 2; index++) {
        assert_ok(step(&receivers[index]));
        assert_integer(receivers[index].value, index);
    }
    assert_ok(join_thread(start_thread(receive_elsewhere, channel)));
    wk_channel_release(channel);
}

static void *share_elsewhere(void *channel) {
    return status_result(wk_channel_share(channel, to_integer, NULL));
}

static void a_channel_that_cannot_be_shared_stays_local_and_whole(void **state) {
    (void)state;
    wk_channel *channel;
    assert_ok(wk_channel_new(3, WK_CHANNEL_LOCAL, &channel));
    send_numbers(channel);
    assert_status(wk_channel_share(channel, NULL, NULL), WK_E_NOT_SEND);
    assert_status(join_thread(start_thread(share_elsewhere, channel)), WK_E_WRONG_THREAD);
    assert_status(wk_channel_share(NULL, NULL, NULL), WK_E_INVALID);
    assert_true(wk_channel_is_local(channel));
    assert_int_equal(wk_channel_length(channel), 3);
    wk_channel_release(channel);
}

static wk_status receive_and_convert(void *channel, const wk_value *value, wk_value *out) {
    wk_value taken;
    assert_ok(wk_channel_try_recv(channel, &taken));
    return to_integer(NULL, value, out);
}

static void a_conversion_that_uses_the_channel_misplaces_no_value(void **state) {
    (void)state;
    wk_channel *channel;
    assert_ok(wk_channel_new(3, WK_CHANNEL_LOCAL, &channel));
    send_numbers(channel);
    assert_status(wk_channel_share(channel, receive_and_convert, channel), WK_E_NOT_SEND);
    assert_ok(wk_channel_share(channel, to_integer, NULL));
    assert_ok(join_thread(start_thread(receive_elsewhere, channel)));
    wk_channel_release(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(values_and_waiters_keep_their_places),
        CHECKED_TEST(a_channel_that_cannot_be_shared_stays_local_and_whole),
        CHECKED_TEST(a_conversion_that_uses_the_channel_misplaces_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
