// Owning handles for the objects of the C interface.
#ifndef WAKEFUL_OWNED_HPP
#define WAKEFUL_OWNED_HPP

#include <tuple>
#include <wakeful/value.hpp>
#include <wakeful/wakeful.h>

namespace wk {

namespace detail {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define WK__SINGLE(type, end)                                                                      \
    inline void release(type *object) noexcept {                                                   \
        end(object);                                                                               \
    }
#define WK__COUNTED(type)                                                                          \
    WK__SINGLE(type, type##_release)                                                               \
    inline void retain(type *object) noexcept {                                                    \
        type##_retain(object);                                                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

WK__COUNTED(wk_bound)
WK__COUNTED(wk_broadcast)
WK__COUNTED(wk_channel)
WK__COUNTED(wk_fs_watcher)
WK__COUNTED(wk_handle)
WK__COUNTED(wk_listener)
WK__COUNTED(wk_mutex)
WK__COUNTED(wk_notify)
WK__COUNTED(wk_semaphore)
WK__COUNTED(wk_stream)
WK__COUNTED(wk_task)
WK__COUNTED(wk_udp)
WK__COUNTED(wk_watch)
WK__SINGLE(wk_child, wk_child_free)
WK__SINGLE(wk_dump, wk_dump_free)
WK__SINGLE(wk_dump_link, wk_dump_link_free)
WK__SINGLE(wk_interval, wk_interval_free)
WK__SINGLE(wk_io, wk_io_free)
WK__SINGLE(wk_join, wk_join_detach)
WK__SINGLE(wk_join_set, wk_join_set_free)
WK__SINGLE(wk_local_pool, wk_local_pool_free)
WK__SINGLE(wk_local_set, wk_local_set_free)
WK__SINGLE(wk_oneshot, wk_oneshot_free)
WK__SINGLE(wk_process, wk_process_release)
WK__SINGLE(wk_runtime, wk_runtime_free)
WK__SINGLE(wk_signal, wk_signal_release)
WK__SINGLE(wk_signal_dumper, wk_signal_dumper_free)
WK__SINGLE(wk_socket, wk_socket_release)
WK__SINGLE(wk_subscriber, wk_subscriber_free)
WK__SINGLE(wk_timer, wk_timer_free)
WK__SINGLE(wk_tls_context, wk_tls_context_release)
WK__SINGLE(wk_watchdog, wk_watchdog_free)

#undef WK__COUNTED
#undef WK__SINGLE

template <class T>
concept counted = requires(T *object) {
    detail::retain(object);
};

} // namespace detail

// Owns an object, or one reference to it, and may be empty. It can be copied if the object is
// counted. It converts to a pointer, for the C functions that borrow one.
template <class T> class owned {
  public:
    owned() noexcept = default;
    // Takes `taken`. As a template it accepts no other handle, which would then be released twice.
    template <std::same_as<T> Exact> explicit owned(Exact *taken) noexcept : object(taken) {
    }
    owned(const owned &other) noexcept requires detail::counted<T> : object(other.object) {
        if (object) {
            detail::retain(object);
        }
    }
    owned(owned &&other) noexcept : object(other.release()) {
    }
    owned &operator=(owned other) noexcept {
        std::swap(object, other.object);
        return *this;
    }
    ~owned() {
        detail::release(object);
    }

    T *get() const noexcept {
        return object;
    }
    // For a C function's `out`. Releases what the handle held.
    T **out() noexcept {
        detail::release(release());
        return &object;
    }
    // The caller owns the result, and the handle is left empty.
    [[nodiscard]] T *release() noexcept {
        return std::exchange(object, nullptr);
    }
    // Most functions take a join handle, so it has to say which is meant: get() or release().
    operator T *() const noexcept requires(!std::same_as<T, wk_join>) {
        return object;
    }
    explicit operator bool() const noexcept {
        return object != nullptr;
    }

  private:
    T *object = nullptr;
};

// Calls a C constructor with all its arguments but the last: wk::make(wk_channel_new, 16, 0).
template <class... Parameters, class... Arguments>
[[nodiscard]] auto make(wk_status (*construct)(Parameters...), Arguments &&...arguments) {
    using out = std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>;
    owned<std::remove_pointer_t<std::remove_pointer_t<out>>> made;
    check_status(construct(std::forward<Arguments>(arguments)..., made.out()));
    return made;
}

// The object that a future resolved to: wk::take(wk_stream_take, co_await wk_tcp_connect(...)).
template <class T> [[nodiscard]] owned<T> take(T *(*take_from)(wk_value *), value holder) {
    owned<T> taken(take_from(holder.get()));
    if (!taken) {
        throw error(WK_E_INVALID, "the value holds no object of that type");
    }
    return taken;
}

} // namespace wk

#endif
