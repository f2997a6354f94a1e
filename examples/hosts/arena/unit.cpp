#include "unit.hpp"

#include <stdexcept>
#include <string>

namespace {

constexpr int64_t arena_size = 100;

wk::coroutine<> stride(unit &walker, int64_t goal) {
    while (walker.place != goal) {
        co_await wk_notify_wait(walker.new_frame);
        walker.place += walker.place < goal ? 1 : -1;
    }
}

wk::coroutine<> halt(unit &walker) {
    co_await wk_notify_wait(walker.new_frame);
    walker.is_walking = false;
}

} // namespace

wk::coroutine<> walk(std::shared_ptr<unit> walker, int64_t goal) {
    if (goal < 0 || goal >= arena_size) {
        throw std::out_of_range("no path leads to " + std::to_string(goal));
    }
    if (std::exchange(walker->is_walking, true)) {
        throw std::logic_error("the unit is walking already");
    }
    auto cleanup = [&] { return halt(*walker); };
    co_await wk::finally(stride(*walker, goal), cleanup);
}
