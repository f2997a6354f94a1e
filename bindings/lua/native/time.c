/* Sleeps, intervals and the clock. */
#include "module.h"
#include "task.h"

static int push_seconds(lua_State *L, uint64_t time) {
    lua_pushnumber(L, (lua_Number)time / (lua_Number)WK_SECOND);
    return 1;
}

static int finish_sleep(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    return status == WK_OK ? 0 : wkl_raise_status(L, status);
}

static int sleep_for(lua_State *L) {
    uint64_t delay = wkl_check_duration(L, 1);
    wkl_task *task = wkl_waiting_task(L);
    if (delay == 0) {
        return wkl_yield(L, task);
    }
    /* Sleeping for ever is on purpose, and so no deadlock. */
    uint8_t flags = delay == WK_FOREVER ? WKL_WAIT_EXTERNAL : 0;
    return wkl_wait_for(L, task, wk_sleep(task->state->handle, delay), finish_sleep, flags);
}

static int now(lua_State *L) {
    return push_seconds(L, wk_now(wkl_handle(L)));
}

typedef struct interval {
    wk_interval *ticks; /* NULL once closed */
} interval;

static const wkl_class interval_class;

static int finish_tick(lua_State *L, wk_status status, wk_value *result) {
    const interval *self = wkl_check(L, 1, &interval_class);
    if (self->ticks == NULL) {
        lua_pushnil(L);
        return 1;
    }
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    return push_seconds(L, (uint64_t)result->as.integer);
}

static int tick(lua_State *L) {
    const interval *self = wkl_check(L, 1, &interval_class);
    wkl_task *task = wkl_waiting_task(L);
    wk_future next = self->ticks != NULL ? wk_interval_tick(self->ticks) : wk_yield_now();
    return wkl_wait_for(L, task, next, finish_tick, 0);
}

static void release_interval(void *object) {
    interval *self = object;
    wk_interval_free(self->ticks);
    self->ticks = NULL;
}

static int close_interval(lua_State *L) {
    release_interval(wkl_check(L, 1, &interval_class));
    return 0;
}

static const wkl_function interval_methods[] = {{"close", close_interval, false}, {0}};
static const wkl_function interval_metamethods[] = {{"__call", tick, true}, {0}};

static const wkl_class interval_class = {"wakeful.interval", sizeof(interval), interval_methods,
                                         release_interval, interval_metamethods};

static int new_interval(lua_State *L) {
    uint64_t period = wkl_check_duration(L, 1);
    if (period == 0) {
        return wkl_error(L, "bad argument #1 to wakeful.interval (the period must be positive)");
    }
    wk_handle *handle = wkl_handle(L);
    interval *self = wkl_new(L, &interval_class);
    wk_status status =
        wk_interval_new(handle, wk_now(handle), period, WK_MISSED_SKIP, &self->ticks);
    return status == WK_OK ? 1 : wkl_raise_status(L, status);
}

const wkl_function wkl_time_functions[] = {
    {"sleep", sleep_for, true}, {"now", now, false}, {"interval", new_interval, false}, {0}};

static int set_mode(lua_State *L, uint32_t mode) {
    wk_status status = wk_clock_set_mode(wk_runtime_handle(wkl_own_runtime(L)), mode);
    return status == WK_OK ? 0 : wkl_raise_status(L, status);
}

static int pause_clock(lua_State *L) {
    bool jumps = true;
    if (lua_istable(L, 1)) {
        lua_getfield(L, 1, "jump");
        jumps = lua_isnil(L, -1) || lua_toboolean(L, -1);
    } else if (!lua_isnoneornil(L, 1)) {
        return wkl_type_error(L, 1, "table");
    }
    return set_mode(L, jumps ? WK_CLOCK_JUMPING : WK_CLOCK_PAUSED);
}

static int resume_clock(lua_State *L) {
    return set_mode(L, WK_CLOCK_REAL);
}

static int advance_clock(lua_State *L) {
    const uint64_t century = WK_SECOND * 60 * 60 * 24 * 365 * 100;
    uint64_t duration = wkl_check_duration(L, 1);
    if (duration > century) {
        return wkl_error(L, "bad argument #1 to wakeful.clock.advance (more than a century)");
    }
    if (wk_clock_advance(wk_runtime_handle(wkl_own_runtime(L)), duration) != WK_OK) {
        return wkl_error(L, "the clock is running; call wakeful.clock.pause() first");
    }
    return 0;
}

const wkl_function wkl_clock_functions[] = {{"pause", pause_clock, false},
                                            {"resume", resume_clock, false},
                                            {"advance", advance_clock, false},
                                            {0}};
