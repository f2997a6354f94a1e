// Values that drop themselves, and the passage between error values and exceptions.
#ifndef WAKEFUL_VALUE_HPP
#define WAKEFUL_VALUE_HPP

#include <atomic>
#include <concepts>
#include <exception>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>
#include <wakeful/inline.h>

namespace wk {

class value;

// Throws wk::error unless `status` is WK_OK.
inline void check_status(wk_status status);

namespace detail {

// A counted C++ object in a host value.
template <class T> struct box {
    T object;
    std::atomic<size_t> references{1};

    static void retain(void *self) noexcept {
        ++static_cast<box *>(self)->references;
    }
    static void release(void *self) noexcept {
        if (--static_cast<box *>(self)->references == 0) {
            delete static_cast<box *>(self);
        }
    }
};

// Not const, so that no linker merges two of them: the address identifies the type.
template <class T, uint32_t Flags>
inline constinit wk_host_type box_type = {sizeof(wk_host_type), Flags, "C++ object",
                                          box<T>::release, box<T>::retain};

} // namespace detail

// Owns a wk_value. As an rvalue it converts to one, for the C functions that take a value.
class value {
  public:
    value() noexcept = default;
    value(wk_value &&taken) noexcept : raw(std::exchange(taken, wk_nil())) {
    }
    template <std::integral T> value(T number) {
        if constexpr (std::same_as<T, bool>) {
            raw = wk_bool(number);
        } else {
            check_status(std::in_range<int64_t>(+number) ? WK_OK : WK_E_RANGE);
            raw = wk_integer(static_cast<int64_t>(number));
        }
    }
    template <std::floating_point T>
    value(T number) noexcept : raw(wk_float(static_cast<double>(number))) {
    }
    // Copies the text, which is UTF-8.
    template <std::convertible_to<std::string_view> T> value(const T &text) {
        std::string_view view = text;
        check_status(wk_text(view.data(), view.size(), &raw));
    }
    value(std::nullptr_t) = delete;

    value(value &&other) noexcept : raw(other.release()) {
    }
    value &operator=(value &&other) noexcept {
        value previous(std::exchange(raw, other.release()));
        return *this;
    }
    ~value() {
        wk_value_drop(&raw);
    }

    static value bytes(std::string_view data) {
        value made;
        check_status(wk_bytes(data.data(), data.size(), &made.raw));
        return made;
    }
    static value list(std::vector<value> items) {
        return gather(wk_list, items);
    }
    // `items` are key, value, key, value...
    static value map(std::vector<value> items) {
        return gather(wk_map, items);
    }

    // A host object that holds `object`, which its clones share. With WK_SEND as `Flags`, any
    // thread may use and destroy it.
    template <uint32_t Flags = 0, class T> static value host(T object) {
        return wk_host(&detail::box_type<T, Flags>, new detail::box<T>{std::move(object)});
    }

    // Constant time. Throws for a host object whose type cannot be retained.
    static value clone(const wk_value &original) {
        value made;
        check_status(wk_value_clone(&original, &made.raw));
        return made;
    }
    value clone() const {
        return clone(raw);
    }

    uint32_t kind() const noexcept {
        return raw.kind;
    }

    // These throw WK_E_INVALID for a value of another kind.
    bool as_bool() const {
        expect(raw.kind == WK_BOOL, "the value is not a boolean");
        return raw.as.boolean;
    }
    int64_t as_integer() const {
        expect(raw.kind == WK_INTEGER, "the value is not an integer");
        return raw.as.integer;
    }
    double as_float() const {
        expect(raw.kind == WK_FLOAT || raw.kind == WK_INTEGER, "the value is not a number");
        return raw.kind == WK_FLOAT ? raw.as.number : static_cast<double>(raw.as.integer);
    }
    // Text or bytes, borrowed from the value.
    std::string_view as_string() const {
        expect(raw.kind == WK_TEXT || raw.kind == WK_BYTES, "the value is not text or bytes");
        return {raw.as.string.data, raw.as.string.length};
    }
    // The number of items in a list, or of keys and values in a map.
    size_t size() const {
        expect(raw.kind == WK_LIST || raw.kind == WK_MAP, "the value is not a list or a map");
        return raw.as.list.count;
    }
    // A clone of one of those.
    value operator[](size_t index) const {
        expect(index < size(), "the index is past the last item");
        return clone(raw.as.list.items[index]);
    }

    // The object that value::host was given, borrowed from the value; or nullptr.
    template <class T> static T *host_in(const wk_value &holder) noexcept {
        bool holds =
            holder.kind == WK_HOST && (holder.as.host.type == &detail::box_type<T, 0> ||
                                       holder.as.host.type == &detail::box_type<T, WK_SEND>);
        return holds ? &static_cast<detail::box<T> *>(holder.as.host.object)->object : nullptr;
    }
    template <class T> T *as_host() const noexcept {
        return host_in<T>(raw);
    }

    // For the C functions that borrow a value, or take it only if they succeed.
    const wk_value *get() const noexcept {
        return &raw;
    }
    wk_value *get() noexcept {
        return &raw;
    }
    // For a C function's `out`. Drops what the value held.
    wk_value *out() noexcept {
        wk_value_drop(&raw);
        return &raw;
    }
    // The caller owns the result, and nil is left.
    [[nodiscard]] wk_value release() noexcept {
        return std::exchange(raw, wk_nil());
    }
    operator wk_value() &&noexcept {
        return release();
    }

  private:
    wk_value raw{};

    static void expect(bool condition, const char *message);

    static value gather(wk_status (*make)(wk_value *, size_t, wk_value *),
                        std::vector<value> &items) {
        std::vector<wk_value> taken(items.size());
        for (size_t index = 0; index < items.size(); index++) {
            taken[index] = items[index].release();
        }
        value made;
        check_status(make(taken.data(), taken.size(), &made.raw));
        return made;
    }
};

// A failure as an exception. It holds the error value, and so passes its cause on.
class error final : public std::exception {
  public:
    explicit error(wk_status status) noexcept : held(wk_error(status)) {
    }
    error(wk_status status, const char *message, value cause = {}) noexcept
        : held(wk_error_new(status, message, cause.release())) {
    }
    // What is not an error becomes the cause of one with WK_E_FAILED.
    explicit error(value failure) noexcept
        : held(failure.kind() == WK_ERROR ? failure.release()
                                          : wk_error_new(WK_E_FAILED, nullptr, failure.release())) {
    }
    error(const error &other) noexcept : std::exception(other), held(other.to_value()) {
    }
    error &operator=(const error &other) noexcept {
        if (this != &other) {
            held = other.to_value();
        }
        return *this;
    }

    wk_status status() const noexcept {
        return wk_error_status(held.get());
    }
    const char *what() const noexcept override {
        return wk_error_message(held.get());
    }
    // Borrowed from the error.
    const wk_value &cause() const noexcept {
        return *wk_error_cause(held.get());
    }
    value to_value() const noexcept {
        value copy;
        wk_value_clone(held.get(), copy.out()); // cannot fail for an error
        return copy;
    }

  private:
    value held;
};

// Thrown by the waits of a coroutine that has been cancelled. It is not a std::exception, so that a
// handler of failures lets it pass.
struct cancelled {};

inline void check_status(wk_status status) {
    if (status != WK_OK) {
        throw error(status);
    }
}

inline void value::expect(bool condition, const char *message) {
    if (!condition) {
        throw error(WK_E_INVALID, message);
    }
}

// The error value for an exception. In a callback that C calls, use it inside `catch (...)`. An
// exception of your own type is kept as the cause, from which wk::raise throws it again.
inline value to_error(const std::exception_ptr &thrown = std::current_exception()) noexcept {
    auto holding = [&](const char *message) -> value {
        auto *held = new (std::nothrow) detail::box<std::exception_ptr>{thrown};
        return wk_error_new(WK_E_FAILED, message,
                            held ? wk_host(&detail::box_type<std::exception_ptr, WK_SEND>, held)
                                 : wk_nil());
    };
    if (!thrown) {
        return wk_error_new(WK_E_FAILED, "an exception from outside C++", wk_nil());
    }
    try {
        std::rethrow_exception(thrown);
    } catch (const error &failure) {
        return failure.to_value();
    } catch (const cancelled &) {
        return wk_error(WK_E_CANCELLED);
    } catch (const std::bad_alloc &) {
        return wk_error(WK_E_NO_MEMORY);
    } catch (const std::exception &failure) {
        return holding(failure.what());
    } catch (...) {
        return holding("a C++ exception that is not a std::exception");
    }
}

// Throws the exception that `failure` began as, or else wk::error.
[[noreturn]] inline void raise(value failure) {
    if (auto *thrown = value::host_in<std::exception_ptr>(*wk_error_cause(failure.get()))) {
        std::rethrow_exception(*thrown);
    }
    throw error(std::move(failure));
}

} // namespace wk

#endif
