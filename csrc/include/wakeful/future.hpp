// Futures that drop themselves, and futures that are made from a function.
#ifndef WAKEFUL_FUTURE_HPP
#define WAKEFUL_FUTURE_HPP

#include <optional>
#include <wakeful/owned.hpp>

namespace wk {

template <class T = void> class coroutine;

// Owns a wk_future, and may be empty. As an rvalue it converts to one, for the C functions that
// take a future.
class [[nodiscard]] future {
  public:
    future() noexcept = default;
    future(wk_future &&taken) noexcept : raw(std::exchange(taken, {})) {
    }
    template <class T> future(coroutine<T> &&body) noexcept : raw(std::move(body)) {
    }
    // The task is tied to the future, as by wk_join_owned.
    future(owned<wk_join> &&join) noexcept : raw(wk_join_owned(join.release())) {
    }

    future(future &&other) noexcept : raw(other.release()) {
    }
    future &operator=(future &&other) noexcept {
        future previous(std::exchange(raw, other.release()));
        return *this;
    }
    ~future() {
        wk_future_drop(&raw);
    }

    // For the C functions that borrow a future.
    wk_future get() const noexcept {
        return raw;
    }
    // For a C function's `out`. Drops the future.
    wk_future *out() noexcept {
        wk_future_drop(&raw);
        return &raw;
    }
    // The caller owns the result, and the future is left empty.
    [[nodiscard]] wk_future release() noexcept {
        return std::exchange(raw, {});
    }
    operator wk_future() &&noexcept {
        return release();
    }

  private:
    wk_future raw{};
};

// A future whose poll is `poll(cx)`. That returns the result, or std::nullopt once it has arranged
// a wake. An exception fails the future. With WK_SEND as `Flags`, any thread may poll and drop it.
template <uint32_t Flags = 0, std::invocable<wk_context *> Poll> future poll_fn(Poll poll) {
    static constexpr wk_future_vtable vtable = {
        sizeof vtable,
        Flags,
        "poll_fn",
        [](void *state, wk_context *cx, wk_value *out) noexcept -> wk_poll {
            try {
                std::optional<value> result = (*static_cast<Poll *>(state))(cx);
                if (!result) {
                    return WK_PENDING;
                }
                *out = result->release();
                return WK_READY;
            } catch (...) {
                *out = to_error().release();
                return WK_FAILED;
            }
        },
        [](void *state) noexcept { delete static_cast<Poll *>(state); },
        nullptr,
        nullptr};
    auto *state = new (std::nothrow) Poll(std::move(poll));
    return state ? wk_future{state, &vtable} : wk_fail(WK_E_NO_MEMORY);
}

} // namespace wk

#endif
