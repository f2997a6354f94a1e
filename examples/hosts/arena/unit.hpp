// A unit of the game, and the actions that take it several frames.
#ifndef ARENA_UNIT_HPP
#define ARENA_UNIT_HPP

#include <memory>
#include <wakeful/wakeful.hpp>

struct unit {
    wk::owned<wk_notify> new_frame;
    int64_t place = 0;
    bool is_walking = false;
};

// Moves one place in each frame, and then takes a frame to halt, even if it is cancelled. Throws if
// `goal` is outside the arena, or the unit is walking already.
wk::coroutine<> walk(std::shared_ptr<unit> walker, int64_t goal);

#endif
