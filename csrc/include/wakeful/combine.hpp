// Timeouts, cleanup that waits, and races. Each takes futures and coroutines alike.
#ifndef WAKEFUL_COMBINE_HPP
#define WAKEFUL_COMBINE_HPP

#include <chrono>
#include <wakeful/coroutine.hpp>

namespace wk {

// A duration as the C functions want it. Rounds up; negative becomes 0, and too long WK_FOREVER.
template <class Count, class Period>
uint64_t nanoseconds(std::chrono::duration<Count, Period> duration) {
    double seconds = std::chrono::duration<double>(duration).count();
    if (std::is_integral_v<Count> && seconds >= 0 && seconds < 9e9) {
        return static_cast<uint64_t>(std::chrono::ceil<std::chrono::nanoseconds>(duration).count());
    }
    uint64_t converted = 0;
    check_status(wk_duration_from_seconds(seconds, &converted));
    return converted;
}

// wk_sleep, by default on the current runtime.
template <class Count, class Period>
future sleep(std::chrono::duration<Count, Period> delay, wk_handle *handle = nullptr) {
    return wk_sleep(handle, nanoseconds(delay));
}

namespace detail {

// A combinator has to run even if it is cancelled first: its child may have finished work to give.
template <class T> coroutine<T> combinator(coroutine<T> body) noexcept {
    return access::with(&promise::always_starts, std::move(body));
}

inline coroutine<value> relay(future awaited) {
    co_return co_await std::move(awaited);
}

inline coroutine<value> as_coroutine(future awaited) noexcept {
    return combinator(relay(std::move(awaited)));
}
template <class T> coroutine<T> as_coroutine(coroutine<T> &&body) noexcept {
    return std::move(body);
}

template <class T> T result_type(coroutine<T>);

// What co_await gives for a coroutine, a future or a join handle.
template <class Awaitable>
using result_of = decltype(result_type(as_coroutine(std::declval<Awaitable>())));

template <class T> coroutine<T> limit(uint64_t delay, coroutine<T> body) {
    const promise &self = co_await current_promise{};
    future limited = wk_timeout(nullptr, delay, access::borrow(body, self.is_send));
    co_await std::move(limited);
    co_return access::result(body);
}

} // namespace detail

// The outcome of `body`, or WK_E_TIMEOUT once it has been cancelled and has cleaned up. The delay
// counts from the first poll, on the runtime that is current then.
template <class Count, class Period, class Awaitable>
coroutine<detail::result_of<Awaitable>> timeout(std::chrono::duration<Count, Period> delay,
                                                Awaitable &&body) {
    auto child = detail::as_coroutine(std::forward<Awaitable>(body));
    return detail::combinator(detail::limit(nanoseconds(delay), std::move(child)));
}

// Runs `body` to its end whatever is cancelled. A timeout inside it still works.
template <class Awaitable>
coroutine<detail::result_of<Awaitable>> shield(Awaitable &&body) noexcept {
    return detail::access::with(&detail::promise::is_shielded,
                                detail::as_coroutine(std::forward<Awaitable>(body)));
}

// Calls `start` at the first poll, and awaits what it returns. It keeps `start` until the end, so
// that may be a coroutine lambda with captures.
template <std::invocable Start>
coroutine<detail::result_of<std::invoke_result_t<Start &>>> lazy(Start start) {
    co_return co_await start();
}

namespace detail {

// Fails with `first`, and reports `second`. A join does that if it cannot drop its second child.
inline coroutine<> fail_and_report(value first, value second) {
    const promise &self = co_await current_promise{};
    coroutine<value> reported = shield(wk_failed(second.release()));
    wk_future both[] = {wk_failed(first.release()), access::borrow(reported, self.is_send)};
    future joined = wk_join_all(both, 2);
    co_await std::move(joined);
}

template <class T, class Result> coroutine<T> guard(coroutine<T> body, coroutine<Result> cleanup) {
    const promise &self = co_await current_promise{};
    value failure;
    try {
        co_await access::borrow(body, self.is_send);
    } catch (...) {
        failure = to_error();
    }
    value later_failure;
    try {
        co_await shield(std::move(cleanup));
    } catch (...) {
        if (failure.kind() == WK_NIL || wk_error_status(failure.get()) == WK_E_CANCELLED) {
            throw;
        }
        later_failure = to_error();
    }
    if (later_failure.kind() != WK_NIL) {
        co_await shield(fail_and_report(std::move(failure), std::move(later_failure)));
    }
    co_return access::result(body);
}

} // namespace detail

// Awaits `body`, and then what `cleanup()` returns, however `body` ended and whatever is cancelled.
// The outcome is that of `body`, unless only the cleanup fails. If both fail, the cleanup's failure
// is reported, as that of a task which nobody joins. An abort or a drop runs only destructors.
template <class Awaitable, std::invocable Cleanup>
coroutine<detail::result_of<Awaitable>> finally(Awaitable &&body, Cleanup cleanup) {
    auto child = detail::as_coroutine(std::forward<Awaitable>(body));
    return detail::combinator(detail::guard(std::move(child), lazy(std::move(cleanup))));
}

// wk_select on the current runtime. `winner` is nullptr, or lasts as long as the future.
template <std::convertible_to<future>... Awaitables>
future select(size_t *winner, Awaitables &&...contestants) noexcept {
    wk_future taken[] = {future(std::forward<Awaitables>(contestants)).release()...};
    return wk_select(nullptr, taken, sizeof...(Awaitables), winner);
}

// wk_join_all: resolves to a list of the results.
template <std::convertible_to<future>... Awaitables>
future join_all(Awaitables &&...children) noexcept {
    wk_future taken[] = {future(std::forward<Awaitables>(children)).release()...};
    return wk_join_all(taken, sizeof...(Awaitables));
}

inline future join_all(std::vector<future> children) {
    std::vector<wk_future> taken(children.size());
    for (size_t index = 0; index < children.size(); index++) {
        taken[index] = children[index].release();
    }
    return wk_join_all(taken.data(), taken.size());
}

} // namespace wk

#endif
