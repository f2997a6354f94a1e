#include "sync_support.h"

#include <wakeful/steps.h>

/* Sums what a channel gives. With `cleanup`, it awaits that at the end, whatever happened. */
typedef struct summer {
    wk_steps steps;
    wk_channel *channel;
    wk_future cleanup;
    wk_status ending;
    int64_t sum;
} summer;

static wk_poll poll_summer(void *state, wk_context *cx, wk_value *out) {
    summer *self = state;
    WK_STEPS_BEGIN(&self->steps, cx, out);
    for (;;) {
        WK_TRY(wk_channel_recv(self->channel));
        if (self->steps.status != WK_OK) {
            break;
        }
        self->sum += self->steps.result.as.integer;
    }
    self->ending = self->steps.status;
    WK_AWAIT(self->cleanup);
    WK_CHECK(self->ending == WK_E_CLOSED ? WK_OK : self->ending);
    WK_RETURN(wk_integer(self->sum));
    WK_STEPS_END();
}

static void drop_summer(void *state) {
    summer *self = state;
    wk_steps_drop(&self->steps);
    wk_channel_release(self->channel);
}

static void cancel_summer(void *state) {
    wk_steps_cancel(&((summer *)state)->steps);
}

static wk_future start_summer(summer *self, wk_future cleanup) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,     "sum",
                                            poll_summer,   drop_summer, cancel_summer};
    *self = (summer){.cleanup = cleanup};
    assert_ok(wk_channel_new(1, 0, &self->channel));
    return (wk_future){self, &vtable};
}

static void a_loop_goes_on_from_where_it_waited(void **state) {
    (void)state;
    summer self;
    manual sum;
    begin(&sum, start_summer(&self, wk_ready(wk_nil())));
    for (int number = 1; number <= 3; number++) {
        wk_value value = wk_integer(number);
        assert_ok(wk_channel_try_send(self.channel, &value));
        assert_status(step(&sum), WK_E_AGAIN);
    }
    wk_channel_close(self.channel);
    assert_ok(step(&sum));
    assert_integer(sum.value, 6);
}

static void an_awaited_failure_ends_the_future_with_that_error(void **state) {
    (void)state;
    summer self;
    manual sum;
    begin(&sum, start_summer(&self, wk_failed(wk_error_new(WK_E_PIPE, "burst", wk_nil()))));
    wk_channel_close(self.channel);
    assert_status(step(&sum), WK_E_PIPE);
    assert_string_equal(wk_error_message(&sum.value), "burst");
    discard(&sum);
}

static void a_cancel_stops_one_wait_and_lets_cleanup_wait(void **state) {
    (void)state;
    for (int polls_before = 0; polls_before < 2; polls_before++) {
        summer self;
        probe cleanup = {.yields = 1};
        manual sum = {.future = start_summer(&self, probe_future(&cleanup))};
        if (polls_before) {
            assert_status(step(&sum), WK_E_AGAIN);
        }
        assert_true(wk_future_cancel(sum.future));
        assert_status(step(&sum), WK_E_AGAIN);
        assert_status(step(&sum), WK_E_CANCELLED);
        assert_true(cleanup.ended);
    }
}

static void dropping_drops_the_awaited_future(void **state) {
    (void)state;
    summer self;
    manual sum;
    probe cleanup = {.held = true};
    begin(&sum, start_summer(&self, probe_future(&cleanup)));
    wk_channel_close(self.channel);
    assert_status(step(&sum), WK_E_AGAIN);
    discard(&sum);
    assert_int_equal(cleanup.drops, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_loop_goes_on_from_where_it_waited),
        CHECKED_TEST(an_awaited_failure_ends_the_future_with_that_error),
        CHECKED_TEST(a_cancel_stops_one_wait_and_lets_cleanup_wait),
        CHECKED_TEST(dropping_drops_the_awaited_future),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
