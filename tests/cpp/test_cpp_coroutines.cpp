#include "support.hpp"

#include <memory>

using namespace std::chrono_literals;

namespace {

// A runtime whose clock jumps, with a LocalSet, and a record of what happened in it.
struct world {
    std::string log;
    wk::owned<wk_runtime> runtime;
    wk::owned<wk_local_set> set;

    world() {
        wk_task_hooks hooks{};
        hooks.size = sizeof hooks;
        hooks.data = this;
        hooks.on_failure = [](void *data, wk_task *, const wk_value *error) {
            static_cast<world *>(data)->log += std::string("reported ") + wk_error_message(error);
        };
        wk_runtime_config config{};
        config.size = sizeof config;
        config.clock = WK_CLOCK_JUMPING;
        config.task_hooks = &hooks;
        runtime = wk::make(wk_runtime_new, &config);
        set = wk::make(wk_local_set_new, nullptr);
        wk::check_status(wk_local_set_attach(set, handle()));
    }
    wk_handle *handle() const {
        return wk_runtime_handle(runtime);
    }
    // "OK", or the message of an exception, or the name of a wk::error's status.
    std::string outcome_of(wk::future root) const {
        try {
            return thrown_by([&] { wk::block_on(runtime, std::move(root)); });
        } catch (const std::runtime_error &failure) {
            return failure.what();
        }
    }
    void pass(std::chrono::milliseconds time) const {
        wk::block_on(runtime, wk::sleep(time, handle()));
    }
};

struct noted {
    std::string &log;
    const char *text;

    ~noted() {
        log += text;
    }
};

wk::coroutine<int> answer_after(std::chrono::milliseconds delay) {
    co_await wk::sleep(delay);
    co_return 42;
}

wk::coroutine<> note_later(std::string &log, const char *text) {
    co_await wk::sleep(1s);
    log += text;
}

wk::coroutine<> throw_later(const char *message) {
    co_await wk::sleep(1ms);
    throw std::runtime_error(message);
}

wk::coroutine<> inner(std::string &log) {
    noted local{log, "inner ended, "};
    auto cleanup = [&] { return note_later(log, "inner cleanup, "); };
    try {
        co_await wk::finally(wk::sleep(1h), cleanup);
    } catch (const std::exception &) {
        log += "taken for a failure, ";
    }
}

wk::coroutine<> outer(std::string &log) {
    noted local{log, "outer ended"};
    auto cleanup = [&] { return note_later(log, "outer cleanup, "); };
    co_await wk::finally(inner(log), cleanup);
}

const char *const orderly_end = "inner cleanup, inner ended, outer cleanup, outer ended";

void a_coroutine_awaits_futures_and_coroutines_of_any_type() {
    world here;
    auto boxed = []() -> wk::coroutine<std::unique_ptr<int>> {
        co_return std::make_unique<int>(co_await answer_after(1s));
    };
    auto sum = [&]() -> wk::coroutine<int64_t> {
        std::unique_ptr<int> first = co_await wk::timeout(1h, boxed());
        wk::value second = co_await wk_ready(wk_integer(1));
        wk::value third = co_await wk::spawn_local(here.set, answer_after(1s));
        co_return *first + second.as_integer() + third.as_integer();
    };
    assert_int_equal(wk::block_on(here.runtime, sum()), 85);
    wk::value result;
    assert_int_equal(wk_runtime_block_on(here.runtime, sum(), result.out()), WK_OK);
    assert_int_equal(result.as_integer(), 85);
}

void a_long_run_of_ready_futures_needs_no_stack() {
    auto count = []() -> wk::coroutine<int64_t> {
        int64_t sum = 0;
        for (int round = 0; round < 200000; round++) {
            sum += (co_await wk_ready(wk_integer(1))).as_integer();
        }
        co_return sum;
    };
    assert_int_equal(wk::block_on(world().runtime, count()), 200000);
}

void an_exception_is_a_failure_in_c_and_itself_again_in_cpp() {
    world here;
    wk::value failure;
    assert_int_equal(wk_runtime_block_on(here.runtime, throw_later("bad"), failure.out()),
                     WK_E_FAILED);
    assert_text(wk_error_message(failure.get()), "bad");
    assert_false(wk_is_polling());

    assert_text(here.outcome_of(wk::spawn_local(here.set, throw_later("joined"))), "joined");
    assert_text(here.outcome_of(wk::shield(wk_fail(WK_E_PIPE))), "EPIPE");
    assert_text(here.outcome_of([]() -> wk::coroutine<uint64_t> { co_return UINT64_MAX; }()),
                "ERANGE");
    wk::spawn_local(here.set, throw_later("detached"));
    here.pass(1s);
    assert_text(here.log, "reported detached");
}

void cleanup_waits_from_the_inside_out_before_a_timeout_ends() {
    world here;
    assert_text(here.outcome_of(wk::timeout(1ms, outer(here.log))), "ETIMEOUT");
    assert_text(here.log, orderly_end);
}

void a_second_cancel_does_not_stop_cleanup() {
    world here;
    auto task = wk::spawn_local(here.set, outer(here.log));
    for (int round = 0; round < 3; round++) {
        here.pass(500ms);
        wk_task_cancel(wk_join_task(task.get()));
    }
    assert_text(here.outcome_of(std::move(task)), "ECANCELLED");
    assert_text(here.log, orderly_end);
}

void an_abort_runs_only_destructors() {
    world here;
    auto task = wk::spawn_local(here.set, outer(here.log));
    here.pass(1ms);
    wk_task_abort(wk_join_task(task.get()));
    assert_text(here.outcome_of(std::move(task)), "ECANCELLED");
    assert_text(here.log, "inner ended, outer ended");
}

void a_coroutine_that_is_cancelled_first_never_starts_but_finally_cleans_up() {
    world here;
    wk::future guarded =
        wk::finally(outer(here.log), [&] { return note_later(here.log, "cleanup"); });
    assert_true(wk_future_cancel(guarded.get()));
    assert_text(here.outcome_of(std::move(guarded)), "ECANCELLED");
    assert_text(here.log, "cleanup");
}

void finished_work_is_returned_and_the_next_wait_is_cancelled() {
    world here;
    wk::owned<wk_oneshot> sender;
    wk::future receiver;
    wk::check_status(wk_oneshot_new(sender.out(), receiver.out()));
    auto receive = [&]() -> wk::coroutine<> {
        wk::value message = co_await wk::timeout(1h, std::move(receiver));
        here.log += message.as_string();
        co_await wk::sleep(1ms);
        here.log += " and went on";
    };
    auto task = wk::spawn_local(here.set, receive());
    here.pass(1ms);
    wk::check_status(wk_oneshot_send(sender, wk::value("received").get()));
    wk_task_cancel(wk_join_task(task.get()));
    assert_text(here.outcome_of(std::move(task)), "ECANCELLED");
    assert_text(here.log, "received");
}

void a_timeout_whose_body_ends_before_its_next_wait_throws_nothing() {
    world here;
    assert_int_equal(wk::block_on(here.runtime, wk::timeout(1ms, wk::shield(answer_after(1s)))),
                     42);
    assert_text(here.outcome_of(wk::shield(wk::timeout(1ms, answer_after(1s)))), "ETIMEOUT");
}

void a_cancelled_receive_takes_nothing() {
    world here;
    auto channel = wk::make(wk_channel_new, 1U, 0U);
    auto task = wk::spawn_local(here.set, wk::lazy([&] { return wk_channel_recv(channel); }));
    here.pass(1ms);
    wk::check_status(wk_channel_try_send(channel, wk::value(1).get()));
    wk_task_cancel(wk_join_task(task.get()));
    assert_text(here.outcome_of(std::move(task)), "ECANCELLED");
    assert_int_equal(wk_channel_length(channel), 1);
}

void a_loop_that_swallows_its_cancellation_lets_other_tasks_run() {
    world here;
    bool may_end = false;
    int swallowed = 0;
    auto stubborn = [&]() -> wk::coroutine<> {
        while (!may_end) {
            try {
                co_await wk::sleep(1h);
            } catch (const wk::cancelled &) {
                swallowed++;
            }
        }
    };
    auto task = wk::spawn_local(here.set, stubborn());
    here.pass(1ms);
    wk_task_cancel(wk_join_task(task.get()));
    while (swallowed <= WK_COOP_BUDGET) {
        wk::check_status(wk_runtime_tick(here.runtime, WK_FOREVER, nullptr));
    }
    may_end = true;
    assert_text(here.outcome_of(std::move(task)), "OK");
}

void no_failure_of_a_body_or_its_cleanup_vanishes() {
    world here;
    auto failing = [] { return throw_later("cleanup"); };
    assert_text(here.outcome_of(wk::finally(answer_after(1ms), failing)), "cleanup");
    assert_text(here.outcome_of(wk::timeout(1ms, wk::finally(answer_after(1h), failing))),
                "cleanup");
    assert_text(here.log, "");
    assert_text(here.outcome_of(wk::finally(throw_later("body"), failing)), "body");
    assert_text(here.log, "reported cleanup");
    assert_text(here.outcome_of(wk::sendable(wk::finally(throw_later("body"), failing))), "body");
}

void a_select_and_a_join_wait_for_the_cleanup_of_what_they_stop() {
    world here;
    size_t winner = 0;
    auto race = [&] { return wk::select(&winner, outer(here.log), answer_after(1ms)); };
    assert_int_equal(wk::block_on(here.runtime, wk::lazy(race)).as_integer(), 42);
    assert_int_equal(winner, 1);
    assert_text(std::exchange(here.log, ""), orderly_end);

    assert_text(here.outcome_of(wk::join_all(outer(here.log), throw_later("first"))), "first");
    assert_text(here.log, orderly_end);

    std::vector<wk::future> children;
    children.emplace_back(answer_after(1ms));
    children.emplace_back(wk_ready(wk::value("ready")));
    assert_text(wk::block_on(here.runtime, wk::join_all(std::move(children)))[1].as_string(),
                "ready");
}

void only_a_sendable_coroutine_is_send_and_it_awaits_nothing_local() {
    world here;
    assert_text(thrown_by([&] { wk::spawn(here.handle(), answer_after(1ms)); }), "ENOTSEND");
    auto task = wk::spawn(here.handle(), wk::sendable(wk::timeout(1h, answer_after(1ms))));
    assert_text(here.outcome_of(std::move(task)), "OK");
    auto local = [] { return wk_ready(wk::value::host(1)); };
    assert_text(here.outcome_of(wk::sendable(wk::timeout(1h, wk::lazy(local)))), "ENOTSEND");
    assert_text(thrown_by([] { wk::spawn_local(nullptr, answer_after(1ms)); }), "ENOLOCALSET");
}

void a_dump_shows_what_the_innermost_coroutine_waits_for() {
    world here;
    wk::spawn_local(here.set, outer(here.log), "the outer one");
    here.pass(1ms);
    wk::value dump;
    wk::check_status(wk_handle_dump(here.handle(), dump.out()));
    assert_true(dump.as_string().find("the outer one") != std::string::npos);
    assert_true(dump.as_string().find("sleep") != std::string::npos);
}

void a_failed_allocation_is_a_failure_and_leaks_nothing() {
    fail_each_allocation(
        [](void *) {
            std::string outcome;
            std::string making = thrown_by([&] {
                world here;
                outcome = here.outcome_of(wk::timeout(1ms, outer(here.log)));
            });
            assert_true(making == "ENOMEM" || outcome == "ENOMEM" || outcome == "ETIMEOUT" ||
                        outcome == "OK"); // `inner` handles failures
        },
        nullptr);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        CHECKED_TEST(a_coroutine_awaits_futures_and_coroutines_of_any_type),
        CHECKED_TEST(a_long_run_of_ready_futures_needs_no_stack),
        CHECKED_TEST(an_exception_is_a_failure_in_c_and_itself_again_in_cpp),
        CHECKED_TEST(cleanup_waits_from_the_inside_out_before_a_timeout_ends),
        CHECKED_TEST(a_second_cancel_does_not_stop_cleanup),
        CHECKED_TEST(an_abort_runs_only_destructors),
        CHECKED_TEST(a_coroutine_that_is_cancelled_first_never_starts_but_finally_cleans_up),
        CHECKED_TEST(finished_work_is_returned_and_the_next_wait_is_cancelled),
        CHECKED_TEST(a_timeout_whose_body_ends_before_its_next_wait_throws_nothing),
        CHECKED_TEST(a_cancelled_receive_takes_nothing),
        CHECKED_TEST(a_loop_that_swallows_its_cancellation_lets_other_tasks_run),
        CHECKED_TEST(no_failure_of_a_body_or_its_cleanup_vanishes),
        CHECKED_TEST(a_select_and_a_join_wait_for_the_cleanup_of_what_they_stop),
        CHECKED_TEST(only_a_sendable_coroutine_is_send_and_it_awaits_nothing_local),
        CHECKED_TEST(a_dump_shows_what_the_innermost_coroutine_waits_for),
        CHECKED_TEST(a_failed_allocation_is_a_failure_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
