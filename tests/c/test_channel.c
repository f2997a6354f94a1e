#include "sync_support.h"

static wk_channel *channel_of(size_t capacity) {
    wk_channel *channel;
    assert_ok(wk_channel_new(capacity, 0, &channel));
    return channel;
}

static wk_status offer(wk_channel *channel, int64_t number) {
    wk_value value = wk_integer(number);
    return wk_channel_try_send(channel, &value);
}

static void expect(wk_channel *channel, int64_t number) {
    wk_value value;
    assert_ok(wk_channel_try_recv(channel, &value));
    assert_integer(value, number);
}

static void bad_arguments_are_refused(void **state) {
    (void)state;
    wk_channel *channel;
    gate releases = 0;
    assert_status(wk_channel_new(0, 0, &channel), WK_E_INVALID);
    assert_status(wk_channel_new(1, 8, &channel), WK_E_INVALID);
    assert_status(offer(NULL, 1), WK_E_INVALID);
    assert_status(wk_block_on(wk_channel_recv(NULL), NULL), WK_E_INVALID);
    assert_status(wk_block_on(wk_channel_send(NULL, send_token(&releases)), NULL), WK_E_INVALID);
    assert_int_equal(releases, 1);
}

static void values_keep_their_order_as_the_ring_wraps_and_grows(void **state) {
    (void)state;
    wk_channel *channel = channel_of(WK_UNBOUNDED);
    int64_t received = 0;
    for (int64_t sent = 0; sent < 20000; sent++) {
        assert_ok(offer(channel, sent));
        if (sent % 3 == 0) {
            expect(channel, received++);
        }
    }
    assert_int_equal(wk_channel_length(channel), 20000 - received);
    long blocks = live_blocks();
    while (received < 20000) {
        expect(channel, received++);
    }
    assert_int_equal(live_blocks(), blocks - 1);
    assert_ok(offer(channel, 7));
    expect(channel, 7);
    wk_channel_release(channel);
}

static void a_refused_value_stays_with_its_sender(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    gate releases = 0;
    wk_value token = send_token(&releases);
    wk_value local = local_token(&releases);
    assert_status(wk_channel_try_send(channel, &local), WK_E_NOT_SEND);
    assert_ok(offer(channel, 1));
    assert_status(wk_channel_try_send(channel, &token), WK_E_FULL);
    assert_status(wk_channel_send_blocking(channel, &token, WK_MILLISECOND), WK_E_TIMEOUT);
    wk_channel_close(channel);
    assert_status(wk_channel_try_send(channel, &token), WK_E_CLOSED);
    assert_int_equal(releases, 0);
    assert_status(wk_block_on(wk_channel_send(channel, local), NULL), WK_E_NOT_SEND);
    assert_status(wk_block_on(wk_channel_send(channel, token), NULL), WK_E_CLOSED);
    assert_int_equal(releases, 2);
    wk_channel_release(channel);
}

static void receivers_are_served_in_order_and_not_overtaken(void **state) {
    (void)state;
    wk_channel *channel = channel_of(4);
    manual receivers[3];
    for (int index = 0; index < 3; index++) {
        begin(&receivers[index], wk_channel_recv(channel));
    }
    for (int index = 0; index < 3; index++) {
        wk_value value;
        assert_status(step(&receivers[2]), WK_E_AGAIN);
        assert_int_equal(wakes_of(&receivers[index].waker), 0);
        assert_ok(offer(channel, index));
        assert_int_equal(wakes_of(&receivers[index].waker), 1);
        assert_status(wk_channel_try_recv(channel, &value), WK_E_EMPTY);
        assert_ok(step(&receivers[index]));
        assert_integer(receivers[index].value, index);
        discard(&receivers[index]);
    }
    wk_channel_release(channel);
}

static void a_chosen_receiver_that_is_cancelled_passes_the_value_on(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    manual first;
    manual second;
    begin(&first, wk_channel_recv(channel));
    begin(&second, wk_channel_recv(channel));
    assert_ok(offer(channel, 5));
    discard(&first);
    assert_int_equal(wakes_of(&second.waker), 1);
    discard(&second);
    expect(channel, 5);
    wk_channel_release(channel);
}

static void a_chosen_sender_that_is_cancelled_sends_nothing_and_passes_its_place_on(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    gate releases = 0;
    manual first;
    manual second;
    assert_ok(offer(channel, 1));
    begin(&first, wk_channel_send(channel, send_token(&releases)));
    begin(&second, wk_channel_send(channel, wk_integer(2)));
    expect(channel, 1);
    assert_status(offer(channel, 3), WK_E_FULL);
    assert_int_equal(wakes_of(&second.waker), 0);
    discard(&first);
    assert_int_equal(releases, 1);
    assert_int_equal(wakes_of(&second.waker), 1);
    assert_ok(step(&second));
    expect(channel, 2);
    wk_channel_release(channel);
}

static void only_the_latest_waker_is_woken(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    manual receiver;
    counting_waker latest = {0};
    begin(&receiver, wk_channel_recv(channel));
    assert_int_equal(poll_once(receiver.future, &latest, &receiver.value), WK_PENDING);
    assert_int_equal(clones_of(&receiver.waker), 0);
    assert_ok(offer(channel, 1));
    assert_int_equal(wakes_of(&receiver.waker), 0);
    assert_int_equal(wakes_of(&latest), 1);
    assert_int_equal(clones_of(&latest), 0);
    discard(&receiver);
    wk_channel_release(channel);
}

static void closing_fails_every_waiting_sender_and_keeps_the_values(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    manual senders[100];
    wk_value value;
    assert_ok(offer(channel, 1));
    for (int index = 0; index < 100; index++) {
        begin(&senders[index], wk_channel_send(channel, wk_integer(2)));
    }
    assert_false(wk_channel_is_closed(channel));
    wk_channel_close(channel);
    assert_true(wk_channel_is_closed(channel));
    for (int index = 0; index < 100; index++) {
        assert_int_equal(wakes_of(&senders[index].waker), 1);
        assert_status(step(&senders[index]), WK_E_CLOSED);
        discard(&senders[index]);
    }
    expect(channel, 1);
    assert_status(wk_channel_try_recv(channel, &value), WK_E_CLOSED);
    wk_channel_release(channel);
}

static void no_receiver_hears_of_a_close_while_a_value_is_left(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    manual chosen;
    manual other;
    begin(&chosen, wk_channel_recv(channel));
    begin(&other, wk_channel_recv(channel));
    assert_ok(offer(channel, 1));
    wk_channel_close(channel);
    assert_ok(step(&other));
    assert_integer(other.value, 1);
    assert_status(step(&chosen), WK_E_CLOSED);
    wk_channel_release(channel);
}

static void the_last_release_drops_the_values_that_are_left(void **state) {
    (void)state;
    wk_channel *channel = channel_of(2);
    gate releases = 0;
    assert_ok(wk_block_on(wk_channel_send(channel, send_token(&releases)), NULL));
    wk_value carried = wk_channel_to_value(channel);
    wk_future receiver = wk_channel_recv(channel);
    assert_ptr_equal(wk_channel_from_value(&carried), channel);
    assert_null(wk_channel_from_value(&(wk_value){0}));
    assert_true(wk_value_is_send(&carried));
    wk_channel_release(channel);
    wk_value_drop(&carried);
    assert_int_equal(releases, 0);
    wk_future_drop(&receiver);
    assert_int_equal(releases, 1);
}

static void a_long_chain_of_channels_is_released_without_recursion(void **state) {
    (void)state;
    wk_channel *outermost = channel_of(1);
    for (int depth = 0; depth < 200000; depth++) {
        wk_value inner = wk_channel_to_value(outermost);
        wk_channel_release(outermost);
        outermost = channel_of(1);
        assert_ok(wk_channel_try_send(outermost, &inner));
    }
    long blocks = live_blocks();
    wk_channel_release(outermost);
    assert_true(live_blocks() < blocks - 200000);
}

static int32_t find_above_one(void *data, const wk_value *value) {
    ++*(int *)data;
    return value->as.integer > 1 ? (int32_t)value->as.integer : 0;
}

static void a_visit_goes_oldest_first_and_stops_when_told(void **state) {
    (void)state;
    wk_channel *channel = channel_of(3);
    int visits = 0;
    for (int number = 1; number <= 3; number++) {
        assert_ok(offer(channel, number));
    }
    assert_int_equal(wk_channel_visit(channel, find_above_one, &visits), 2);
    assert_int_equal(visits, 2);
    wk_channel_release(channel);
}

static int32_t count_object(void *data, const wk_value *object) {
    assert_int_equal(object->kind, WK_HOST);
    ((int *)data)[wk_channel_from_value(object) != NULL]++;
    return 0;
}

static void expect_objects(wk_channel *channel, int tokens, int channels) {
    int counts[2] = {0};
    assert_int_equal(wk_channel_visit_objects(channel, count_object, counts), 0);
    assert_int_equal(counts[0], tokens);
    assert_int_equal(counts[1], channels);
}

static void a_visit_of_objects_sees_those_that_would_go_with_the_channel(void **state) {
    (void)state;
    wk_channel *outer = channel_of(2);
    wk_channel *inner = channel_of(1);
    gate releases = 0;
    wk_value value = send_token(&releases);
    assert_ok(wk_channel_try_send(inner, &value));
    wk_value items[] = {wk_integer(1), wk_channel_to_value(inner), send_token(&releases),
                        wk_error_new(WK_E_FAILED, NULL, send_token(&releases))};
    wk_value clone;
    assert_ok(wk_list(items, 4, &value));
    assert_ok(wk_value_clone(&value, &clone));
    assert_ok(wk_channel_try_send(outer, &value));
    expect_objects(outer, 0, 0);
    wk_value_drop(&clone);
    expect_objects(outer, 2, 1);
    assert_int_equal(wk_channel_reference_count(inner), 2);
    wk_channel_release(inner);
    expect_objects(outer, 3, 0);
    wk_channel_release(outer);
    assert_int_equal(releases, 3);
}

static void *offer_one(void *channel) {
    return status_result(offer(channel, 1));
}

static void a_local_channel_carries_any_value_but_only_on_its_thread(void **state) {
    (void)state;
    wk_channel *channel;
    gate releases = 0;
    assert_ok(wk_channel_new(2, WK_CHANNEL_LOCAL, &channel));
    wk_future send = wk_channel_send(channel, local_token(&releases));
    wk_value carried = wk_channel_to_value(channel);
    assert_false(wk_future_is_send(send));
    assert_false(wk_value_is_send(&carried));
    assert_ok(wk_block_on(send, NULL));
    assert_status(join_thread(start_thread(offer_one, channel)), WK_E_WRONG_THREAD);
    wk_value_drop(&carried);
    wk_channel_release(channel);
    assert_int_equal(releases, 1);
}

static void *close_once_it_holds_a_value(void *channel) {
    while (wk_channel_length(channel) == 0) {
    }
    wk_channel_close(channel);
    return NULL;
}

static void another_thread_may_close_a_local_channel_that_is_in_use(void **state) {
    (void)state;
    for (int round = 0; round < 20; round++) {
        wk_channel *channel;
        assert_ok(wk_channel_new(64, WK_CHANNEL_LOCAL, &channel));
        pthread_t closer = start_thread(close_once_it_holds_a_value, channel);
        int64_t sent = 0;
        wk_status status;
        while ((status = wk_block_on(wk_channel_send(channel, wk_integer(sent)), NULL)) == WK_OK) {
            sent++;
        }
        assert_status(status, WK_E_CLOSED);
        wk_value value;
        for (int64_t number = 0; number < sent; number++) {
            assert_ok(wk_channel_try_recv(channel, &value));
            assert_integer(value, number);
        }
        assert_status(wk_channel_try_recv(channel, &value), WK_E_CLOSED);
        join_thread(closer);
        wk_channel_release(channel);
    }
}

static void a_channel_that_is_always_ready_yields_when_the_budget_is_spent(void **state) {
    (void)state;
    wk_channel *channel = channel_of(WK_UNBOUNDED);
    counting_waker counter = {0};
    wk_context cx = wk_context_new(counting_waker_borrow(&counter));
    wk_waiter waiter = {0};
    wk_value value = wk_nil();
    while (wk_channel_poll_send(channel, &waiter, &cx, &value) == WK_OK) {
    }
    assert_int_equal(wk_channel_length(channel), WK_COOP_BUDGET);
    assert_int_equal(wakes_of(&counter), 1);
    wk_channel_release(channel);
}

static wk_poll block_inside_a_poll(void *channel, wk_context *cx, wk_value *out) {
    (void)cx;
    wk_value value = wk_nil();
    return wk_poll_fail(out, wk_channel_send_blocking(channel, &value, WK_FOREVER));
}

static void a_blocking_send_is_refused_inside_a_poll(void **state) {
    (void)state;
    static const wk_future_vtable vtable = {.size = sizeof vtable, .poll = block_inside_a_poll};
    wk_channel *channel = channel_of(1);
    assert_status(wk_block_on((wk_future){channel, &vtable}, NULL), WK_E_NESTED);
    assert_int_equal(wk_channel_length(channel), 0);
    wk_channel_release(channel);
}

/* Uses the channel in every waker function, which would deadlock under the channel's lock. */
static const wk_waker_vtable prying_vtable;

static void pry(void *channel) {
    wk_channel_length(channel);
}

static wk_waker clone_prying(void *channel) {
    pry(channel);
    return (wk_waker){channel, &prying_vtable};
}

static const wk_waker_vtable prying_vtable = {sizeof prying_vtable, clone_prying, pry, pry};

static void no_waker_runs_under_the_lock(void **state) {
    (void)state;
    wk_channel *channel = channel_of(1);
    wk_context cx = wk_context_new((wk_waker){channel, &prying_vtable});
    wk_waiter waiters[50] = {0};
    wk_value value;
    for (int index = 0; index < 50; index++) {
        assert_status(wk_channel_poll_recv(channel, &waiters[index], &cx, &value), WK_E_AGAIN);
    }
    wk_channel_leave(channel, &waiters[1]);
    assert_ok(offer(channel, 1));
    wk_channel_close(channel);
    for (int index = 0; index < 50; index++) {
        wk_channel_leave(channel, &waiters[index]);
    }
    expect(channel, 1);
    wk_channel_release(channel);
}

enum { SIDES = 3, PER_PRODUCER = 3000 };

static atomic_int times_received[SIDES * PER_PRODUCER];
static atomic_int next_producer;

static void *produce(void *channel) {
    int first = atomic_fetch_add(&next_producer, 1) * PER_PRODUCER;
    wk_status status = WK_OK;
    for (int number = first; number < first + PER_PRODUCER && status == WK_OK; number++) {
        wk_value value = wk_integer(number);
        do {
            status = wk_channel_send_blocking(channel, &value, number % 2 ? 0 : WK_FOREVER);
        } while (status == WK_E_TIMEOUT);
    }
    wk_channel_release_sender(channel);
    return status_result(status);
}

/* Gives up every other wait at once, so that cancellations race with the senders. */
static void *consume(void *channel) {
    int64_t latest[SIDES] = {-1, -1, -1};
    for (int round = 0;; round++) {
        wk_value value;
        wk_status status = round % 2 ? wk_channel_recv_blocking(channel, &value, 0)
                                     : wk_block_on(wk_channel_recv(channel), &value);
        if (status == WK_E_TIMEOUT) {
            continue;
        }
        if (status != WK_OK || value.as.integer <= latest[value.as.integer / PER_PRODUCER]) {
            return status_result(status);
        }
        latest[value.as.integer / PER_PRODUCER] = value.as.integer;
        times_received[value.as.integer]++;
    }
}

static void threads_that_cancel_as_they_go_get_each_value_once_and_in_order(void **state) {
    (void)state;
    wk_channel *channel = wk_channel_retain_sender(channel_of(2));
    pthread_t producers[SIDES];
    pthread_t consumers[SIDES];
    for (int index = 0; index < SIDES; index++) {
        producers[index] = start_thread(produce, wk_channel_retain_sender(channel));
        consumers[index] = start_thread(consume, channel);
    }
    wk_channel_release_sender(channel);
    for (int index = 0; index < SIDES; index++) {
        assert_ok(join_thread(producers[index]));
        assert_status(join_thread(consumers[index]), WK_E_CLOSED);
    }
    for (int number = 0; number < SIDES * PER_PRODUCER; number++) {
        assert_int_equal(times_received[number], 1);
    }
    wk_channel_release(channel);
}

static void *relay_on_a_runtime(void *data) {
    wk_channel **pair = data;
    wk_runtime *runtime;
    wk_status status = wk_runtime_new(NULL, &runtime);
    while (status == WK_OK) {
        wk_value value;
        status = wk_runtime_block_on(runtime, wk_channel_recv(pair[0]), &value);
        if (status == WK_OK) {
            status = wk_runtime_block_on(runtime, wk_channel_send(pair[1], value), NULL);
        }
    }
    wk_runtime_free(runtime);
    return status_result(status);
}

static void tasks_of_one_runtime_exchange_values_with_another(void **state) {
    wk_channel *pair[] = {channel_of(1), channel_of(1)};
    pthread_t thread = start_thread(relay_on_a_runtime, pair);
    for (int number = 0; number < 500; number++) {
        assert_ok(wk_spawn(NULL, wk_channel_send(pair[0], wk_integer(number)), NULL));
    }
    for (int number = 0; number < 500; number++) {
        wk_value value;
        assert_ok(wk_runtime_block_on(*state, wk_channel_recv(pair[1]), &value));
        assert_integer(value, number);
    }
    wk_channel_close(pair[0]);
    assert_status(join_thread(thread), WK_E_CLOSED);
    wk_channel_release(pair[0]);
    wk_channel_release(pair[1]);
}

static void fill_and_drain(void *data) {
    (void)data;
    wk_channel *channel;
    if (!had_memory(wk_channel_new(4, 0, &channel))) {
        return;
    }
    for (int number = 0; number < 4; number++) {
        if (!had_memory(wk_block_on(wk_channel_send(channel, wk_integer(number)), NULL))) {
            assert_ok(offer(channel, number));
        }
    }
    wk_value value = wk_nil();
    wk_status status = wk_channel_send_blocking(channel, &value, 0);
    had_memory(status == WK_E_TIMEOUT ? WK_OK : status);
    had_memory(wk_block_on(wk_channel_recv(channel), NULL));
    wk_channel_release(channel);
}

static void a_failed_allocation_costs_no_capacity(void **state) {
    (void)state;
    fail_each_allocation(fill_and_drain, NULL);
}

static void senders_fail_once_the_last_receiver_is_gone(void **state) {
    (void)state;
    gate releases = 0;
    wk_channel *channel;
    assert_ok(wk_channel_new(1, 0, &channel));
    wk_channel_retain_receiver(wk_channel_retain_receiver(channel));
    assert_ok(wk_block_on(wk_channel_send(channel, send_token(&releases)), NULL));
    manual waiting;
    begin(&waiting, wk_channel_send(channel, wk_integer(2)));

    wk_channel_release_receiver(channel);
    assert_status(step(&waiting), WK_E_AGAIN);
    assert_int_equal(releases, 0);

    wk_channel_release_receiver(channel);
    assert_int_equal(wakes_of(&waiting.waker), 1);
    assert_status(step(&waiting), WK_E_CLOSED);
    assert_int_equal(releases, 1);
    wk_value late = wk_integer(3);
    assert_status(wk_channel_try_send(channel, &late), WK_E_CLOSED);
    discard(&waiting);
    wk_channel_release(channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(senders_fail_once_the_last_receiver_is_gone),
        CHECKED_TEST(bad_arguments_are_refused),
        CHECKED_TEST(values_keep_their_order_as_the_ring_wraps_and_grows),
        CHECKED_TEST(a_refused_value_stays_with_its_sender),
        CHECKED_TEST(receivers_are_served_in_order_and_not_overtaken),
        CHECKED_TEST(a_chosen_receiver_that_is_cancelled_passes_the_value_on),
        CHECKED_TEST(a_chosen_sender_that_is_cancelled_sends_nothing_and_passes_its_place_on),
        CHECKED_TEST(only_the_latest_waker_is_woken),
        CHECKED_TEST(closing_fails_every_waiting_sender_and_keeps_the_values),
        CHECKED_TEST(no_receiver_hears_of_a_close_while_a_value_is_left),
        CHECKED_TEST(the_last_release_drops_the_values_that_are_left),
        CHECKED_TEST(a_long_chain_of_channels_is_released_without_recursion),
        CHECKED_TEST(a_visit_goes_oldest_first_and_stops_when_told),
        CHECKED_TEST(a_visit_of_objects_sees_those_that_would_go_with_the_channel),
        CHECKED_TEST(a_local_channel_carries_any_value_but_only_on_its_thread),
        CHECKED_TEST(another_thread_may_close_a_local_channel_that_is_in_use),
        CHECKED_TEST(a_channel_that_is_always_ready_yields_when_the_budget_is_spent),
        CHECKED_TEST(a_blocking_send_is_refused_inside_a_poll),
        CHECKED_TEST(no_waker_runs_under_the_lock),
        CHECKED_TEST(threads_that_cancel_as_they_go_get_each_value_once_and_in_order),
        RUNTIME_TEST(tasks_of_one_runtime_exchange_values_with_another),
        CHECKED_TEST(a_failed_allocation_costs_no_capacity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
