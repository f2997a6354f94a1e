// Coroutines as futures, and co_await on any future.
//
// Invariants:
// - A coroutine runs only inside promise::poll. Every wait suspends it, and that function then
//   polls the awaited future, so a run of ready futures does not deepen the stack.
// - What a coroutine throws ends in its promise, and so never reaches the C code that polls it.
// - A cancellation is passed once to the current wait, and once to each later one. The wait's
//   outcome stands, so finished work is not lost.
#ifndef WAKEFUL_COROUTINE_HPP
#define WAKEFUL_COROUTINE_HPP

#include <coroutine>
#include <wakeful/future.hpp>

namespace wk {

namespace detail {

// A coroutine's wait for one future. It lives in the frame, and is destroyed before the locals.
struct wait {
    future awaited;
    value result{};
    wk_poll outcome = WK_PENDING;

    void cancel() noexcept {
        if (!wk_future_cancel(awaited.get())) {
            awaited = wk_fail(WK_E_CANCELLED);
        }
    }
};

struct promise {
    std::coroutine_handle<> frame;
    wait *waiting = nullptr;
    std::exception_ptr failure;
    bool is_cancelled = false;
    bool is_shielded = false;
    bool is_send = false;
    bool always_starts = false; // also if it is cancelled first, so that it can pass that on

    // NOLINTNEXTLINE(cert-dcl54-cpp): a frame is freed by the sized form
    static void *operator new(size_t bytes) noexcept {
        return wk_alloc(bytes);
    }
    static void operator delete(void *memory, size_t bytes) noexcept {
        wk_free(memory, bytes);
    }

    std::suspend_always initial_suspend() const noexcept {
        return {};
    }
    std::suspend_always final_suspend() const noexcept {
        return {};
    }
    void unhandled_exception() noexcept {
        failure = std::current_exception();
        has_failed = true;
    }

    void begin(wait &next) noexcept {
        waiting = &next;
        if (is_send && !wk_future_is_send(next.awaited.get())) {
            next.awaited = wk_fail(WK_E_NOT_SEND);
        }
        if (is_cancelled) {
            next.cancel();
        }
    }

    void cancel() noexcept {
        if (!is_shielded && !std::exchange(is_cancelled, true) && waiting) {
            waiting->cancel();
        }
    }

    // Leaves the result, or the exception, in the promise. `out` gets only an error.
    wk_poll poll(wk_context *cx, wk_value *out) noexcept {
        if (!std::exchange(has_started, true) && is_cancelled && !always_starts) {
            failure = std::make_exception_ptr(cancelled{});
            has_failed = true;
        }
        while (!has_failed && !frame.done()) {
            if (waiting && !poll_wait(cx)) {
                return WK_PENDING;
            }
            frame.resume();
        }
        if (has_failed) {
            *out = to_error(failure).release();
        }
        return has_failed ? WK_FAILED : WK_READY;
    }

    void rethrow_failure() const {
        if (failure) {
            std::rethrow_exception(failure);
        }
        if (has_failed) {
            raise(to_error(failure));
        }
    }

    void destroy() noexcept {
        waiting = nullptr;
        frame.destroy();
    }

  private:
    bool has_started = false;
    bool has_failed = false; // `failure` is null for an exception from outside C++

    bool poll_wait(wk_context *cx) noexcept {
        // A cancelled wait fails at once, so a loop that swallows that would hold the thread.
        if (is_cancelled && !wk_coop_proceed(cx)) {
            return false;
        }
        waiting->outcome = wk_future_poll(waiting->awaited.get(), cx, waiting->result.get());
        if (waiting->outcome == WK_PENDING) {
            return false;
        }
        if (is_cancelled) {
            wk_coop_spend(cx);
        }
        std::exchange(waiting, nullptr)->awaited = future();
        return true;
    }
};

// The slots of a future whose state is a promise.
inline wk_poll poll_promise(void *state, wk_context *cx, wk_value *out) noexcept {
    return static_cast<promise *>(state)->poll(cx, out);
}
inline void drop_promise(void *state) noexcept {
    static_cast<promise *>(state)->destroy();
}
inline void cancel_promise(void *state) noexcept {
    static_cast<promise *>(state)->cancel();
}
inline void describe_promise(void *state, wk_description *out) noexcept {
    const wait *waiting = static_cast<promise *>(state)->waiting;
    wk_describe_future(out, waiting ? waiting->awaited.get() : wk_future{});
}

template <class T> struct typed_promise : promise {
    std::optional<T> result;

    template <std::convertible_to<T> Result = T> void return_value(Result &&returned) {
        result.emplace(std::forward<Result>(returned));
    }
    T take_result() {
        return std::move(*result); // NOLINT(bugprone-unchecked-optional-access): it has returned
    }
};

template <> struct typed_promise<void> : promise {
    void return_void() const noexcept {
    }
    void take_result() const noexcept {
    }
};

struct future_awaiter {
    promise &owner;
    wait state;

    bool await_ready() const noexcept {
        return false;
    }
    void await_suspend(std::coroutine_handle<>) noexcept {
        owner.begin(state);
    }
    value await_resume() {
        if (state.outcome == WK_READY) {
            return std::move(state.result);
        }
        if (owner.is_cancelled && wk_error_status(state.result.get()) == WK_E_CANCELLED) {
            throw cancelled{};
        }
        raise(std::move(state.result));
    }
};

template <class T> struct coroutine_awaiter;

// `co_await current_promise{}` gives a combinator its own promise, and does not wait.
struct current_promise : std::suspend_never {
    promise *found = nullptr;

    promise &await_resume() const noexcept {
        return *found;
    }
};

// What the combinators need of a coroutine.
struct access;

} // namespace detail

// The return type of a coroutine, which owns it. It starts at its first poll, and stays on the
// thread that made it. Another coroutine gets its T, or its exception, with co_await. As an rvalue
// it also converts to a future, if T is void or converts to a wk::value.
template <class T> class [[nodiscard]] coroutine {
  public:
    struct promise_type : detail::typed_promise<T> {
        coroutine get_return_object() noexcept {
            this->frame = std::coroutine_handle<promise_type>::from_promise(*this);
            return coroutine(this, WK_E_INVALID);
        }
        static coroutine get_return_object_on_allocation_failure() noexcept {
            return coroutine(nullptr, WK_E_NO_MEMORY);
        }

        detail::future_awaiter await_transform(future awaited) noexcept {
            return {*this, {std::move(awaited)}};
        }
        template <class Result>
        detail::coroutine_awaiter<Result> await_transform(coroutine<Result> &&child) noexcept {
            return {*this, std::move(child)};
        }
        detail::current_promise await_transform(detail::current_promise) noexcept {
            return {{}, this};
        }
    };

    coroutine(coroutine &&other) noexcept
        : state(std::exchange(other.state, nullptr)), if_empty(other.if_empty) {
    }
    coroutine &operator=(coroutine other) noexcept {
        std::swap(state, other.state);
        if_empty = other.if_empty;
        return *this;
    }
    ~coroutine() {
        if (state) {
            state->destroy();
        }
    }

    operator wk_future() &&noexcept {
        static_assert(std::is_void_v<T> || std::convertible_to<T, value>,
                      "a coroutine is a future only if its result converts to wk::value");
        if (!state) {
            return wk_fail(if_empty);
        }
        detail::promise *taken = std::exchange(state, nullptr);
        return {taken, taken->is_send ? &vtable<WK_SEND> : &vtable<0>};
    }

  private:
    friend detail::access;

    promise_type *state;
    wk_status if_empty; // why there is no state: it was moved, or its frame was not allocated

    coroutine(promise_type *made, wk_status status) noexcept : state(made), if_empty(status) {
    }

    static wk_poll poll(void *self, wk_context *cx, wk_value *out) noexcept {
        wk_poll outcome = detail::poll_promise(self, cx, out);
        if constexpr (!std::is_void_v<T>) {
            try {
                if (outcome == WK_READY) {
                    auto *ended = static_cast<promise_type *>(static_cast<detail::promise *>(self));
                    value result = ended->take_result();
                    *out = result.release();
                }
            } catch (...) {
                *out = to_error().release();
                outcome = WK_FAILED;
            }
        }
        return outcome;
    }

    template <uint32_t Flags>
    static constexpr wk_future_vtable vtable = {sizeof(wk_future_vtable),
                                                Flags,
                                                "coroutine",
                                                poll,
                                                detail::drop_promise,
                                                detail::cancel_promise,
                                                detail::describe_promise};
};

namespace detail {

struct access {
    // Returns `body` with that flag of its promise set.
    template <class T> static coroutine<T> with(bool promise::*flag, coroutine<T> body) noexcept {
        if (promise *state = body.state) {
            state->*flag = true;
        }
        return body;
    }

    // A future that runs `body` but does not own it, and leaves its result there for `result`.
    // `is_send` is that of the coroutine which holds both.
    template <class T> static future borrow(coroutine<T> &body, bool is_send) noexcept {
        static constexpr wk_future_vtable vtable = {sizeof vtable,   WK_SEND, "coroutine",
                                                    poll_promise,    nullptr, cancel_promise,
                                                    describe_promise};
        promise *state = body.state;
        if (!state) {
            return wk_fail(body.if_empty);
        }
        state->is_send = state->is_send || is_send;
        return wk_future{state, &vtable};
    }

    // After the borrowed future has ended.
    template <class T> static T result(coroutine<T> &body) {
        if (!body.state) {
            throw error(body.if_empty);
        }
        body.state->rethrow_failure();
        return body.state->take_result();
    }
};

template <class T> struct coroutine_awaiter {
    promise &owner;
    coroutine<T> child;
    wait state{};

    bool await_ready() const noexcept {
        return false;
    }
    void await_suspend(std::coroutine_handle<>) noexcept {
        state.awaited = access::borrow(child, owner.is_send);
        owner.begin(state);
    }
    // The child's parameters are destroyed here, and not at the end of the caller's statement.
    T await_resume() {
        coroutine<T> ended = std::move(child);
        return access::result(ended);
    }
};

} // namespace detail

// Declares that all that `body` holds may move between threads, so that wk::spawn accepts it. If
// it, or a coroutine that it awaits, waits for a future that is not Send, the wait fails with
// WK_E_NOT_SEND.
template <class T> coroutine<T> sendable(coroutine<T> body) noexcept {
    return detail::access::with(&detail::promise::is_send, std::move(body));
}

} // namespace wk

#endif
