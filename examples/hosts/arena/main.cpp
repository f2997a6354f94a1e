// A game loop at 60 Hz, in which C++ coroutines and Lua scripts await each other.
//
//     arena thief.lua guard.lua
//
// Each script moves one unit. The first to return wins the round, and the other is cancelled.
#include "scripts.hpp"

#include <cstdio>
#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr auto frame_time = std::chrono::nanoseconds(1s) / 60;
constexpr auto task_budget = 4ms;
constexpr auto round_limit = 2min;

wk::coroutine<> play_round(scripts &lua, char **paths, wk::owned<wk_notify> new_frame) {
    wk::future first = lua.run(paths[0], std::make_shared<unit>(unit{new_frame}));
    wk::future second = lua.run(paths[1], std::make_shared<unit>(unit{new_frame}));
    size_t winner = 0;
    wk::value results = co_await wk::select(&winner, std::move(first), std::move(second));
    std::string prize(results.size() > 0 ? results[0].as_string() : "nothing");
    std::printf("player %d wins %s\n", static_cast<int>(winner + 1), prize.c_str());
}

void play(char **paths) {
    auto runtime = wk::make(wk_runtime_new, nullptr);
    auto set = wk::make(wk_local_set_new, nullptr);
    wk::check_status(wk_local_set_attach(set, wk_runtime_handle(runtime)));
    auto new_frame = wk::make(wk_notify_new);
    scripts lua(set);

    auto round = wk::timeout(round_limit, play_round(lua, paths, new_frame));
    auto game = wk::spawn_local(set, wk::finally(std::move(round), [&] { return lua.close(); }));

    auto next_frame = std::chrono::steady_clock::now();
    while (!wk_task_is_done(wk_join_task(game.get()))) {
        wk_notify_all(new_frame);
        wk::check_status(wk_runtime_tick(runtime, wk::nanoseconds(task_budget), nullptr));
        // A real game draws here.
        std::this_thread::sleep_until(next_frame += frame_time);
    }
    wk::block_on(runtime, std::move(game)); // throws what the round threw
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        std::fputs("usage: arena SCRIPT SCRIPT\n", stderr);
        return 2;
    }
    try {
        play(argv + 1);
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}
