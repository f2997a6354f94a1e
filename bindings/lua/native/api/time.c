/* Sleeps, intervals and the clock. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/task.h"

static int finish_sleep(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    return status == WK_OK ? 0 : wkl_raise_status(L, status);
}

static int sleep_with(lua_State *L, uint8_t flags) {
    uint64_t delay = wkl_check_duration(L, 1);
    wkl_task *task = wkl_waiting_task(L);
    if (delay == 0) {
        task->wait.flags = flags;
        return wkl_yield(L, task);
    }
    /* Sleeping for ever is on purpose, and so no deadlock. */
    flags |= WKL_WAIT_PASSIVE | (delay == WK_FOREVER ? WKL_WAIT_EXTERNAL : 0);
    return wkl_wait_for(L, task, wk_sleep(task->state->handle, delay), finish_sleep, flags);
}

static int sleep_for(lua_State *L) {
    return sleep_with(L, 0);
}

static int sleep_bare(lua_State *L) {
    return sleep_with(L, WKL_WAIT_BARE);
}

static int now(lua_State *L) {
    wkl_push_seconds(L, wk_now(wkl_handle(L)));
    return 1;
}

static int wall_clock(lua_State *L) {
    wkl_push_seconds(L, wk_wall_clock());
    return 1;
}

/* Unlike a wk_interval, it holds no timer between ticks. Scripts break out of a loop and leave the
 * object to the collector, and until then a timer would hide a deadlock and move a paused clock. */
typedef struct interval {
    uint64_t due;
    uint64_t period; /* 0 once closed */
} interval;

static const wkl_class interval_class;

static int finish_tick(lua_State *L, wk_status status, wk_value *result) {
    interval *self = wkl_check(L, 1, &interval_class);
    uint64_t due = self->due;
    uint64_t time = wk_now(wkl_handle(L));
    finish_sleep(L, status, result);
    if (self->period == 0) {
        lua_pushnil(L);
        return 1;
    }
    if (time >= due) {
        uint64_t rest = self->period - (time - due) % self->period;
        self->due = rest < WK_FOREVER - time ? time + rest : WK_FOREVER;
    }
    wkl_push_seconds(L, due);
    return 1;
}

static int tick(lua_State *L) {
    const interval *self = wkl_check(L, 1, &interval_class);
    wk_handle *handle = wkl_handle(L);
    return wkl_await(L, wk_sleep_until(handle, self->due), finish_tick);
}

static int close_interval(lua_State *L) {
    *(interval *)wkl_check(L, 1, &interval_class) = (interval){0};
    return 0;
}

static const wkl_function interval_methods[] = {{"close", close_interval, false}, {0}};
static const wkl_function interval_metamethods[] = {{"__call", tick, true}, {0}};

static const wkl_class interval_class = {.name = "wakeful.interval",
                                         .size = sizeof(interval),
                                         .methods = interval_methods,
                                         .metamethods = interval_metamethods};

static int new_interval(lua_State *L) {
    uint64_t period = wkl_check_duration(L, 1);
    wkl_check_that(L, period != 0, 1, "the period must be positive");
    uint64_t start = wk_now(wkl_handle(L));
    *(interval *)wkl_new(L, &interval_class) = (interval){start, period};
    return 1;
}

const wkl_function wkl_time_functions[] = {{"sleep", sleep_for, true},
                                           {"now", now, false},
                                           {"time", wall_clock, false},
                                           {"interval", new_interval, false},
                                           {0}};

static int set_mode(lua_State *L, uint32_t mode) {
    wk_status status = wk_clock_set_mode(wk_runtime_handle(wkl_own_runtime(L)), mode);
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    wkl_state_of(L)->clock_mode = mode;
    return 0;
}

/* clock_mode() returns the mode, and clock_mode(mode) goes back to it. */
static int clock_mode(lua_State *L) {
    uint32_t mode = wkl_state_of(L)->clock_mode;
    if (lua_isnone(L, 1)) {
        lua_pushinteger(L, mode);
        return 1;
    }
    uint32_t wanted = (uint32_t)lua_tointeger(L, 1);
    return wanted == mode ? 0 : set_mode(L, wanted);
}

const wkl_function wkl_time_primitives[] = {
    {"clock_mode", clock_mode, false}, {"sleep", sleep_bare, false}, {0}};

static int pause_clock(lua_State *L) {
    wkl_check_options(L, 1, "jump");
    bool jumps = wkl_option_flag(L, 1, "jump", true);
    return set_mode(L, jumps ? WK_CLOCK_JUMPING : WK_CLOCK_PAUSED);
}

static int resume_clock(lua_State *L) {
    return set_mode(L, WK_CLOCK_REAL);
}

static int advance_clock(lua_State *L) {
    const uint64_t century = WK_SECOND * 60 * 60 * 24 * 365 * 100;
    uint64_t duration = wkl_check_duration(L, 1);
    wkl_check_that(L, duration <= century, 1, "more than a century");
    if (wk_clock_advance(wk_runtime_handle(wkl_own_runtime(L)), duration) != WK_OK) {
        return wkl_error(L, "the clock is running; call wakeful.clock.pause() first");
    }
    return 0;
}

const wkl_function wkl_clock_functions[] = {{"pause", pause_clock, false},
                                            {"resume", resume_clock, false},
                                            {"advance", advance_clock, false},
                                            {0}};
