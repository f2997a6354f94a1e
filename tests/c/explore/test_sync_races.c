/* The races of channels and the other primitives. */
#include "race.h"
#include "sys/atomic.h"

static struct world {
    int inside;
    wk_channel *channel;
    wk_mutex *mutex;
    wk_oneshot *sender;
    wk_future waiting;
    int releases;
} world;

static void be_alone_for_a_step(void) {
    expect(world.inside++ == 0);
    wk__explore_step(NULL);
    world.inside--;
}

static void begin_with_channel(void) {
    world = (struct world){0};
    expect(wk_channel_new(1, 0, &world.channel) == WK_OK);
}

static void end(void) {
    explore_join();
    wk_channel_release(world.channel);
    wk_mutex_release(world.mutex);
}

static void begin_waiting(wk_future future) {
    wk_context cx = wk_context_new((wk_waker){0});
    wk_value out;
    world.waiting = future;
    expect(wk_future_poll(future, &cx, &out) == WK_PENDING);
}

static void stop_waiting(void) {
    wk_future_drop(&world.waiting);
}

static wk_status send_value(wk_value value) {
    return wk_block_on(wk_channel_send(world.channel, value), NULL);
}

static void expect_to_receive(int64_t number) {
    wk_value value;
    expect(wk_channel_recv_blocking(world.channel, &value, WK_FOREVER) == WK_OK);
    expect(value.as.integer == number);
}

static void send_one(void) {
    expect(send_value(wk_integer(1)) == WK_OK);
}

static void send_one_and_two(void) {
    send_one();
    expect(send_value(wk_integer(2)) == WK_OK);
}

static void send_against_receive(void) {
    begin_with_channel();
    explore_start(send_one_and_two);
    expect_to_receive(1);
    expect_to_receive(2);
    end();
}

static void a_send_against_the_first_receiver_leaving(void) {
    begin_with_channel();
    begin_waiting(wk_channel_recv(world.channel));
    explore_start(send_one);
    explore_start(stop_waiting);
    expect_to_receive(1);
    end();
}

static void a_receive_against_the_first_sender_leaving(void) {
    begin_with_channel();
    expect(send_value(wk_integer(0)) == WK_OK);
    begin_waiting(wk_channel_send(world.channel, wk_integer(-1)));
    explore_start(send_one);
    explore_start(stop_waiting);
    expect_to_receive(0);
    expect_to_receive(1);
    end();
}

static void receive_until_closed(void) {
    expect(wk_block_on(wk_channel_recv(world.channel), NULL) == WK_E_CLOSED);
}

/* The second waiter sits in the closer's own queue, from which it may leave. */
static void a_close_against_a_receiver_leaving(void) {
    begin_with_channel();
    explore_start(receive_until_closed);
    explore_let_others_block();
    begin_waiting(wk_channel_recv(world.channel));
    explore_start(stop_waiting);
    wk_channel_close(world.channel);
    end();
}

/* An attempt and the parking are two critical sections. A waiter that is polled again, here with a
 * new waker, may be chosen or dismissed between them, and that wakes only its old waker. */
static void a_send_against_a_receiver_changing_wakers(void) {
    begin_with_channel();
    begin_waiting(wk_channel_recv(world.channel));
    explore_start(send_one);
    wk_value value;
    expect(wk_block_on(world.waiting, &value) == WK_OK && value.as.integer == 1);
    end();
}

static void receive_zero_and_one(void) {
    expect_to_receive(0);
    expect_to_receive(1);
}

static void a_receive_against_a_sender_changing_wakers(void) {
    begin_with_channel();
    expect(send_value(wk_integer(0)) == WK_OK);
    begin_waiting(wk_channel_send(world.channel, wk_integer(1)));
    explore_start(receive_zero_and_one);
    expect(wk_block_on(world.waiting, NULL) == WK_OK);
    end();
}

static void close_channel(void) {
    wk_channel_close(world.channel);
}

static void a_close_against_a_receiver_changing_wakers(void) {
    begin_with_channel();
    begin_waiting(wk_channel_recv(world.channel));
    explore_start(close_channel);
    expect(wk_block_on(world.waiting, NULL) == WK_E_CLOSED);
    end();
}

static void a_close_against_a_receiver_arriving(void) {
    begin_with_channel();
    explore_start(close_channel);
    receive_until_closed();
    end();
}

static void take_and_give_back(void) {
    wk_value value;
    if (wk_channel_try_recv(world.channel, &value) == WK_OK) {
        expect(wk_channel_try_send(world.channel, &value) == WK_OK);
    }
}

/* The value is there for the receiver's guess, gone for its attempt, and back before it parks. */
static void a_value_that_goes_and_returns_against_a_receiver_arriving(void) {
    begin_with_channel();
    send_one();
    explore_start(take_and_give_back);
    expect(wk_block_on(wk_channel_recv(world.channel), NULL) == WK_OK);
    end();
}

static void lock_and_unlock(void) {
    wk_value guard;
    expect(wk_block_on(wk_mutex_lock(world.mutex), &guard) == WK_OK);
    be_alone_for_a_step();
    wk_value_drop(&guard);
}

static void an_unlock_against_the_first_waiter_leaving(void) {
    world = (struct world){0};
    wk_value guard;
    expect(wk_mutex_new(&world.mutex) == WK_OK && wk_mutex_try_lock(world.mutex, &guard) == WK_OK);
    begin_waiting(wk_mutex_lock(world.mutex));
    explore_start(lock_and_unlock);
    explore_start(stop_waiting);
    be_alone_for_a_step();
    wk_value_drop(&guard);
    explore_join();
    expect(!wk_mutex_is_locked(world.mutex));
    end();
}

static void count_release(void *object) {
    (void)object;
    world.releases++;
}

static void send_once(void) {
    static const wk_host_type type = {sizeof type, WK_SEND, "token", count_release, NULL};
    wk_value value = wk_host(&type, NULL);
    wk_oneshot_send(world.sender, &value);
    wk_value_drop(&value);
    wk_oneshot_free(world.sender);
}

static wk_future join_a_oneshot(void) {
    world = (struct world){0};
    wk_future receiver;
    expect(wk_oneshot_new(&world.sender, &receiver) == WK_OK);
    return wk_join_all(&receiver, 1);
}

static void a_childs_wake_against_polling_a_join(void) {
    wk_future join = join_a_oneshot();
    explore_start(send_once);
    expect(wk_block_on(join, NULL) == WK_OK);
    end();
    expect(world.releases == 1);
}

static void a_childs_wake_against_dropping_a_join(void) {
    begin_waiting(join_a_oneshot());
    explore_start(send_once);
    stop_waiting();
    end();
    expect(world.releases == 1);
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(send_against_receive),
        RACE(a_send_against_the_first_receiver_leaving),
        RACE(a_receive_against_the_first_sender_leaving),
        RACE(a_close_against_a_receiver_leaving),
        RACE(a_send_against_a_receiver_changing_wakers),
        RACE(a_receive_against_a_sender_changing_wakers),
        RACE(a_close_against_a_receiver_changing_wakers),
        RACE(a_close_against_a_receiver_arriving),
        RACE(a_value_that_goes_and_returns_against_a_receiver_arriving),
        RACE(an_unlock_against_the_first_waiter_leaving),
        RACE(a_childs_wake_against_polling_a_join),
        RACE(a_childs_wake_against_dropping_a_join),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
