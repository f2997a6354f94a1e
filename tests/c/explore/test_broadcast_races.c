/* The races of broadcast and watch. */
#include "scenario.h"

static struct world {
    wk_broadcast *broadcast;
    wk_watch *watch;
    wk_subscriber *subscriber;
    char received[MOST_THREADS];
} world;

static void begin(size_t capacity) {
    world = (struct world){0};
    expect(wk_broadcast_new(capacity, &world.broadcast) == WK_OK);
    expect(wk_broadcast_subscribe(world.broadcast, &world.subscriber) == WK_OK);
}

static void begin_with_watch(void) {
    world = (struct world){0};
    expect(wk_watch_new(letter('a'), &world.watch) == WK_OK);
}

static void release_broadcast(void) {
    wk_broadcast_release(world.broadcast);
    world.broadcast = NULL;
}

static void end(void) {
    explore_join();
    wk_subscriber_free(world.subscriber);
    wk_watch_release(world.watch);
    release_broadcast();
}

static void send_letter(char which) {
    wk_value value = letter(which);
    expect(wk_broadcast_send(world.broadcast, &value) == WK_OK);
}

static void send_a(void) {
    send_letter('a');
}

static void send_a_and_b(void) {
    send_letter('a');
    send_letter('b');
}

static void set_b(void) {
    wk_value value = letter('b');
    expect(wk_watch_set(world.watch, &value) == WK_OK);
}

/* Returns the letter, '?' for a lag, or '.' for the close. */
static char receive(void) {
    wk_value value;
    wk_status status = wk_block_on(wk_subscriber_recv(world.subscriber), &value);
    if (status == WK_OK) {
        return take_letter(&value);
    }
    wk_value_drop(&value);
    expect(status == WK_E_LAGGED || status == WK_E_CLOSED);
    return status == WK_E_LAGGED ? '?' : '.';
}

static void send_a_and_leave(void) {
    send_a();
    release_broadcast();
}

static void a_send_and_the_close_against_a_receiver(void) {
    begin(1);
    explore_start(send_a_and_leave);
    expect(receive() == 'a');
    expect(receive() == '.');
    end();
}

static void overwriting_a_value_against_its_receiver(void) {
    begin(1);
    explore_start(send_a_and_b);
    char first = receive();
    expect(first == 'a' || first == '?');
    expect(receive() == 'b');
    expect(wk_subscriber_missed(world.subscriber) == (first == '?'));
    end();
}

static wk_poll poll_and_leave(void *state, wk_context *cx, wk_value *out) {
    (void)state, (void)out;
    wk_future receipt = wk_subscriber_recv(world.subscriber);
    wk_value value = wk_nil();
    if (wk_future_poll(receipt, cx, &value) == WK_READY) {
        world.received[0] = take_letter(&value);
    }
    wk_future_drop(&receipt);
    return WK_READY;
}

static void a_send_against_a_receiver_leaving(void) {
    begin(1);
    explore_start(send_a);
    expect(wk_block_on(FUTURE(poll_and_leave), NULL) == WK_OK);
    expect((world.received[0] ? world.received[0] : receive()) == 'a');
    end();
}

static void receive_one(void) {
    world.received[explore_thread()] = receive();
}

static void two_sends_against_two_receives_of_one_subscriber(void) {
    begin(2);
    explore_start(receive_one);
    explore_start(receive_one);
    explore_let_others_block();
    send_a_and_b();
    end();
    expect(world.received[1] + world.received[2] == 'a' + 'b');
}

static void the_last_sender_leaving_against_the_last_subscriber(void) {
    begin(1);
    explore_start(send_a_and_leave);
    wk_subscriber_free(world.subscriber);
    world.subscriber = NULL;
    end();
}

static void setting_a_watch_against_getting_it(void) {
    begin_with_watch();
    explore_start(set_b);
    wk_value value;
    expect(wk_watch_get(world.watch, &value) == WK_OK);
    char seen = take_letter(&value);
    expect(seen == 'a' || seen == 'b');
    end();
}

static void setting_a_watch_against_subscribing(void) {
    begin_with_watch();
    explore_start(set_b);
    expect(wk_watch_subscribe(world.watch, &world.subscriber) == WK_OK);
    char seen = receive();
    expect((seen == 'a' ? receive() : seen) == 'b');
    end();
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(a_send_and_the_close_against_a_receiver),
        RACE(overwriting_a_value_against_its_receiver),
        RACE(a_send_against_a_receiver_leaving),
        RACE(two_sends_against_two_receives_of_one_subscriber),
        RACE(the_last_sender_leaving_against_the_last_subscriber),
        RACE(setting_a_watch_against_getting_it),
        RACE(setting_a_watch_against_subscribing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
