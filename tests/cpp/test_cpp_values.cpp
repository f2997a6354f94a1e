#include "support.hpp"

#include <memory>

namespace {

void values_hold_each_kind() {
    assert_int_equal(wk::value().kind(), WK_NIL);
    assert_true(wk::value(true).as_bool());
    assert_true(wk::value(-7).as_integer() == -7);
    assert_true(wk::value(0.5).as_float() == 0.5);
    assert_text(wk::value("text").as_string(), "text");
    assert_int_equal(wk::value(std::string("a\0b", 3)).as_string().size(), 3);
    assert_int_equal(wk::value::bytes("data").kind(), WK_BYTES);

    std::vector<wk::value> items;
    items.emplace_back("key");
    items.emplace_back(2);
    wk::value map = wk::value::map(std::move(items));
    assert_int_equal(map.kind(), WK_MAP);
    assert_int_equal(map.size(), 2);
    assert_text(map[0].as_string(), "key");
    map = map[0];
    assert_text(map.as_string(), "key");
}

void a_wrong_use_of_a_value_throws() {
    assert_text(thrown_by([] { wk::value("1").as_integer(); }), "EINVAL");
    assert_text(thrown_by([] { wk::value(1).as_string(); }), "EINVAL");
    assert_text(thrown_by([] { wk::value::list({})[0]; }), "EINVAL");
    assert_text(thrown_by([] { wk::value(UINT64_MAX).kind(); }), "ERANGE");
    assert_text(thrown_by([] { wk::value::map(std::vector<wk::value>(1)); }), "EINVAL");
    assert_text(thrown_by([] { (void)wk::take(wk_stream_take, "no stream"); }), "EINVAL");
}

void a_host_object_lasts_as_long_as_its_last_clone() {
    auto object = std::make_shared<int>(5);
    wk::value first = wk::value::host(object);
    wk::value second = first.clone();
    assert_false(wk_value_is_send(first.get()));
    assert_true(wk_value_is_send(wk::value::host<WK_SEND>(1).get()));
    assert_null(second.as_host<int>());
    first = {};
    assert_true(*second.as_host<std::shared_ptr<int>>() == object);
    second = {};
    assert_int_equal(object.use_count(), 1);
}

void a_counted_handle_is_copied_and_any_other_is_moved() {
    static_assert(!std::is_copy_constructible_v<wk::owned<wk_runtime>>);
    static_assert(!std::is_convertible_v<wk::owned<wk_join>, wk_join *>);
    wk::owned<wk_channel> channel = wk::make(wk_channel_new, 1U, 0U);
    wk::owned<wk_channel> copy = channel;
    channel = {};
    assert_false(static_cast<bool>(channel));

    wk::check_status(wk_block_on(wk_channel_send(copy, wk::value("sent")), nullptr));
    wk::value refused = "refused";
    assert_int_equal(wk_channel_try_send(copy, refused.get()), WK_E_FULL);
    wk::check_status(wk_channel_try_recv(copy, refused.out()));
    assert_text(refused.as_string(), "sent");
    assert_text(thrown_by([] { (void)wk::make(wk_channel_new, 0U, 0U); }), "EINVAL");
}

void an_exception_becomes_an_error_value_and_comes_back() {
    wk::value failure = wk::to_error(std::make_exception_ptr(std::out_of_range("too far")));
    assert_int_equal(wk_error_status(failure.get()), WK_E_FAILED);
    assert_text(wk_error_message(failure.get()), "too far");
    std::string caught;
    try {
        wk::raise(std::move(failure));
    } catch (const std::out_of_range &original) {
        caught = original.what();
    }
    assert_text(caught, "too far");

    wk::error mine(WK_E_LIMIT, "mine", 3);
    wk::error back(wk::to_error(std::make_exception_ptr(mine)));
    assert_int_equal(back.status(), WK_E_LIMIT);
    assert_text(back.what(), "mine");
    assert_int_equal(back.cause().as.integer, 3);

    auto status_of = [](auto thrown) {
        return wk::error(wk::to_error(std::make_exception_ptr(thrown))).status();
    };
    assert_int_equal(status_of(std::bad_alloc()), WK_E_NO_MEMORY);
    assert_int_equal(status_of(wk::cancelled()), WK_E_CANCELLED);
    assert_int_equal(status_of(42), WK_E_FAILED);
}

void an_exception_in_a_poll_fails_the_future_and_leaves_the_thread_usable() {
    int polls = 0;
    auto yields_once = [&](bool then_throws) {
        return wk::poll_fn([&polls, then_throws](wk_context *cx) -> std::optional<wk::value> {
            if (++polls % 2 == 1) {
                wk_yield(cx);
                return std::nullopt;
            }
            if (then_throws) {
                throw std::runtime_error("in a poll");
            }
            return polls;
        });
    };
    wk::value outcome;
    assert_int_equal(wk_block_on(yields_once(true), outcome.out()), WK_E_FAILED);
    assert_text(wk_error_message(outcome.get()), "in a poll");
    assert_int_equal(wk_block_on(yields_once(false), outcome.out()), WK_OK);
    assert_int_equal(outcome.as_integer(), 4);
}

void blocking_work_gives_its_result_or_its_exception() {
    auto runtime = wk::make(wk_runtime_new, nullptr);
    auto run = [&](auto work) {
        return wk::block_on(runtime, wk::spawn_blocking(wk_runtime_handle(runtime), work));
    };
    assert_text(run([text = std::string(40, 'x')] { return text.substr(38); }).as_string(), "xx");
    assert_text(thrown_by([&] { run([] { throw wk::error(WK_E_NOENT); }); }), "ENOENT");
    wk::check_status(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
}

void durations_round_up_and_saturate() {
    using namespace std::chrono;
    assert_true(wk::nanoseconds(milliseconds(3)) == 3 * WK_MILLISECOND);
    assert_true(wk::nanoseconds(duration<int64_t, std::pico>(1)) == 1);
    assert_true(wk::nanoseconds(duration<double>(0.5)) == 500 * WK_MILLISECOND);
    assert_true(wk::nanoseconds(seconds(-1)) == 0);
    assert_true(wk::nanoseconds(hours::max()) == WK_FOREVER);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        CHECKED_TEST(values_hold_each_kind),
        CHECKED_TEST(a_wrong_use_of_a_value_throws),
        CHECKED_TEST(a_host_object_lasts_as_long_as_its_last_clone),
        CHECKED_TEST(a_counted_handle_is_copied_and_any_other_is_moved),
        CHECKED_TEST(an_exception_becomes_an_error_value_and_comes_back),
        CHECKED_TEST(an_exception_in_a_poll_fails_the_future_and_leaves_the_thread_usable),
        CHECKED_TEST(blocking_work_gives_its_result_or_its_exception),
        CHECKED_TEST(durations_round_up_and_saturate),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
