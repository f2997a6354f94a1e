// Running futures and coroutines: to their end, as tasks, and on the blocking pool.
#ifndef WAKEFUL_RUNTIME_HPP
#define WAKEFUL_RUNTIME_HPP

#include <wakeful/coroutine.hpp>

namespace wk {

// wk_runtime_block_on. Returns the result, or throws the failure.
inline value block_on(wk_runtime *runtime, future root) {
    value result;
    if (wk_runtime_block_on(runtime, root.release(), result.out()) != WK_OK) {
        raise(std::move(result));
    }
    return result;
}

template <class T> T block_on(wk_runtime *runtime, coroutine<T> &&root) {
    coroutine<T> body = std::move(root);
    block_on(runtime, detail::access::borrow(body, false));
    return detail::access::result(body);
}

// wk_spawn. A coroutine has to be wk::sendable. Dropping the result detaches the task.
inline owned<wk_join> spawn(wk_handle *handle, future body) {
    return make(wk_spawn, handle, body.release());
}

// wk_local_set_spawn; with no `set`, on the current one. Dropping the result detaches the task.
inline owned<wk_join> spawn_local(wk_local_set *set, future body, const char *name = nullptr) {
    wk_local_set *chosen = set ? set : wk_local_set_current();
    check_status(chosen ? WK_OK : WK_E_NO_LOCAL_SET);
    wk_spawn_options options{};
    options.size = sizeof options;
    options.name = name;
    return make(wk_local_set_spawn, chosen, body.release(), &options);
}

// wk_spawn_blocking of `work()`, which returns nothing or what converts to a wk::value. It is
// called and destroyed on any thread. An exception fails the future.
template <std::invocable Work> future spawn_blocking(wk_handle *handle, Work work) {
    auto run = [](void *data, wk_value *out) noexcept -> wk_status {
        try {
            if constexpr (std::is_void_v<std::invoke_result_t<Work &>>) {
                (*static_cast<Work *>(data))();
            } else {
                value result = (*static_cast<Work *>(data))();
                *out = result.release();
            }
            return WK_OK;
        } catch (...) {
            *out = to_error().release();
            return wk_error_status(out);
        }
    };
    auto drop = [](void *data) noexcept { delete static_cast<Work *>(data); };
    auto *data = new (std::nothrow) Work(std::move(work));
    return data ? wk_spawn_blocking(handle, run, data, drop) : wk_fail(WK_E_NO_MEMORY);
}

} // namespace wk

#endif
