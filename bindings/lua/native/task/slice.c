#include "task/slice.h"
#include "task/failure.h"
#include "task/hold.h"
#include "task/task.h"

/* Ordinary work ends within this time and a few slices. */
#define LONG_STREAK (50 * WK_MILLISECOND)

enum { LONG_STREAK_POLLS = 4, DEEP_STACK = 1000 };

bool wkl_slice_enter(wkl_task *task) {
    wkl_state *state = task->state;
    wkl_slice *slice = &state->slice;
    if (state->config.time_slice == 0) {
        wkl_meter_begin(&state->meter, WK_FOREVER);
        return true;
    }
    uint64_t share = wkl_share_left(state);
    if (!wkl_admit(task, share > 0)) {
        return false;
    }
    if (task->coroutine != NULL) {
        wkl_notice_hook(state, task->coroutine);
    }
    wkl_meter_begin(&state->meter, share);
    slice->was_cancelled = false;
    if (slice->preempted == task) {
        wkl_poll_timers(task, false);
        /* A share may be tiny. The task gets a whole slice in which to return what it has. */
        slice->was_cancelled =
            task->blocks.innermost->is_cancelled && slice->streak_time >= state->config.time_slice;
    } else {
        slice->streak_began_at = state->meter.began_at;
        slice->streak_time = 0;
        slice->streak_polls = 0;
        slice->is_long = false;
    }
    if (!slice->was_cancelled) {
        slice->cancelled_time = 0;
    }
    slice->owes_cancellation = slice->was_cancelled && slice->cancelled_time == 0;
    slice->preempted = NULL;
    slice->checked_frame = 0;
    slice->is_raising = false;
    return true;
}

/* A clock that jumps only when nothing can run would never reach the timeout of a busy task. It
 * stays still for short work, so that tests can rely on its exact time. */
static void move_paused_clock(wkl_task *task, uint64_t cpu_time) {
    const uint64_t microsecond = WK_MILLISECOND / 1000;
    wk_handle *handle = task->state->handle;
    uint64_t busy = task->metered->preemption.busy_microseconds * microsecond + cpu_time;
    if (busy >= LONG_STREAK) {
        busy = LONG_STREAK;
        if (wk_clock_mode(handle) == WK_CLOCK_JUMPING) {
            (void)wk_clock_advance(handle, cpu_time);
        }
    }
    task->metered->preemption.busy_microseconds =
        (uint32_t)((busy + microsecond - 1) / microsecond);
}

static void extend_streak(wkl_state *state, uint64_t time) {
    wkl_slice *slice = &state->slice;
    slice->streak_time += time;
    slice->cancelled_time += slice->was_cancelled ? time : 0;
    if (!slice->is_long && ++slice->streak_polls >= LONG_STREAK_POLLS &&
        state->meter.began_at + time - slice->streak_began_at >= LONG_STREAK) {
        slice->is_long = true;
        wkl_wake_held(state);
    }
}

void wkl_slice_leave(wkl_task *task) {
    wkl_state *state = task->state;
    wkl_stretch stretch = wkl_meter_end(&state->meter);
    wkl_end_leniency(&state->memory);
    if (state->config.time_slice == 0) {
        return;
    }
    wkl_spend_share(state, stretch.real_time);
    bool is_preempted = state->slice.preempted == task;
    if (is_preempted || task->wait.phase == WKL_PHASE_YIELDING) {
        move_paused_clock(task, stretch.cpu_time);
    } else {
        task->metered->preemption.busy_microseconds = 0;
    }
    if (is_preempted) {
        extend_streak(state, stretch.real_time);
    } else {
        wkl_release_held(state);
    }
}

lua_State *wkl_guard_begin(wkl_state *state, lua_State *L) {
    lua_State *outer = state->slice.coroutine;
    if (state->meter.is_on) {
        uint64_t slice = state->config.time_slice;
        wkl_meter_begin(&state->meter, slice != 0 ? slice : WK_FOREVER);
        state->slice.guards++;
        state->slice.coroutine = L;
        state->slice.is_raising = false;
    }
    return outer;
}

void wkl_guard_end(wkl_state *state, lua_State *outer) {
    if (state->meter.is_on) {
        (void)wkl_meter_end(&state->meter);
        state->slice.guards--;
        state->slice.coroutine = outer;
        state->slice.is_raising = false;
    }
}

/* Takes a C function and its arguments, then the state. Lua turns off the hooks of a coroutine
 * while a finalizer or a hook runs in it, but not those of a new one. */
static int call_in_new_coroutine(lua_State *L) {
    wkl_state *state = lua_touserdata(L, -1);
    int count = lua_gettop(L);
    lua_State *coroutine = lua_newthread(L);
    wkl_give_hook(state, L, coroutine);
    lua_insert(L, 1);
    lua_xmove(L, coroutine, count);
    lua_State *outer = wkl_guard_begin(state, coroutine);
    (void)wkl_resume(coroutine, L, count - 1, &count);
    wkl_guard_end(state, outer);
    return 0;
}

void wkl_call_guarded(wkl_state *state, lua_State *L, lua_CFunction function, int arguments) {
    if (state->config.time_slice != 0) {
        lua_pushcfunction(L, function);
        lua_insert(L, -++arguments);
        function = call_in_new_coroutine;
    }
    if (wkl_protected(L, function, state, arguments, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
}

typedef enum verdict {
    GO_ON,
    OVERDUE, /* but it cannot be suspended here */
    SUSPEND,
    SUSPEND_WHILE_FORCED,
    CANCEL,
    FORCE
} verdict;

/* The task whose own code is running, or NULL. */
static wkl_task *sliced_task(const wkl_state *state) {
    return state->slice.guards == 0 ? state->running : NULL;
}

static bool is_stuck(const wkl_state *state, uint64_t elapsed) {
    const wkl_meter *meter = &state->meter;
    if (elapsed - meter->allowance < state->config.stuck_limit) {
        return false;
    }
    uint64_t cpu_time = wkl_meter_cpu_time(meter, elapsed);
    return cpu_time > meter->allowance && cpu_time - meter->allowance >= state->config.stuck_limit;
}

/* Once it is due. */
static bool can_suspend(const wkl_state *state, lua_State *L) {
    return sliced_task(state) != NULL && state->coroutines.current == L && wkl_may_yield(L);
}

static verdict judge(const wkl_state *state, lua_State *L, bool can_yield) {
    if (state->meter.depth == 0) {
        return GO_ON; /* the host itself runs a coroutine that has the hook */
    }
    const wkl_slice *slice = &state->slice;
    const wkl_task *task = sliced_task(state);
    uint64_t elapsed = wkl_meter_elapsed(&state->meter);
    bool is_due = elapsed >= state->meter.allowance;
    bool suspends = is_due && can_yield && can_suspend(state, L);
    if (task != NULL && task->blocks.innermost->is_cancelled) {
        if (task->blocks.innermost->is_forced ||
            slice->cancelled_time >= state->config.time_slice) {
            /* Lua unwinds nested pcalls in quadratic time, so even a script that is being stopped
             * shares the thread. It yields only just after a raise, and so gets one in each slice.
             */
            return suspends && slice->is_raising ? SUSPEND_WHILE_FORCED : FORCE;
        }
        if (slice->owes_cancellation) {
            return CANCEL;
        }
    }
    if (!is_due) {
        return GO_ON;
    }
    if (suspends) {
        return SUSPEND;
    }
    return is_stuck(state, elapsed) ? FORCE : OVERDUE;
}

static void stop(wkl_state *state, lua_State *L) {
    wkl_task *task = sliced_task(state);
    state->slice.is_raising = true;
    if (task != NULL && task->blocks.innermost->is_cancelled) {
        state->slice.owes_cancellation = false;
        wkl_deliver_cancellation(task, L);
    }
    wkl_push_error_table(state, L, WK_E_TIMEOUT,
                         "timeout: the script ran past its busy limit where it cannot be "
                         "suspended, such as in a sort comparator or a pattern match");
    lua_error(L);
}

bool wk_lua_is_stopping(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    return state != NULL && state->slice.is_raising;
}

static void preempt(wkl_state *state) {
    state->slice.preempted = state->running;
    wk_yield(state->running->poll->cx);
}

static bool is_too_deep_to_unwind(const wkl_state *state, lua_State *L) {
    lua_Debug frame;
    return state->running->blocks.root.is_cancelled &&
           state->slice.cancelled_time >= state->config.stuck_limit / 4 &&
           lua_getstack(L, DEEP_STACK, &frame);
}

static bool is_spared(lua_State *L, lua_Debug *event) {
    lua_getinfo(L, "S", event);
    return wkl_is_own_frame(event);
}

void wkl_slice_check(wkl_state *state, lua_State *L, lua_Debug *event) {
    wkl_slice *slice = &state->slice;
    if (wkl_unlikely(state->memory.owes_error) && !is_spared(L, event)) {
        state->memory.owes_error = false;
        slice->is_raising = true;
        wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    verdict next = judge(state, L, true);
    if (next == CANCEL || next == FORCE) {
        bool spares = is_spared(L, event);
        wkl_set_next_check(state, L, spares || next == FORCE ? 1 : slice->instructions, false);
        if (!spares) {
            stop(state, L);
        }
        if (!can_suspend(state, L) || !wkl_meter_is_overdue(&state->meter)) {
            return;
        }
        next = SUSPEND_WHILE_FORCED; /* leaving thousands of nested blocks takes long */
    }
    slice->is_raising = false;
    /* Counting alone could miss the few instructions between two long sorts. */
    bool watches_returns = next == OVERDUE && sliced_task(state) != NULL;
    wkl_set_next_check(state, L, next == SUSPEND_WHILE_FORCED ? 1 : slice->instructions,
                       watches_returns && L == state->coroutines.current);
    if (watches_returns) {
        wkl_watch_returns(state->coroutines.current);
    } else if (next == SUSPEND || next == SUSPEND_WHILE_FORCED) {
        /* A yield that is neither a wait nor a pre-emption has the coroutine replaced. */
        slice->abandons = next == SUSPEND_WHILE_FORCED && is_too_deep_to_unwind(state, L);
        if (!slice->abandons) {
            preempt(state);
        }
        lua_yield(L, 0);
    }
}

bool wkl_slice_check_in_call(lua_State *L, bool can_pause) {
    luaL_checkstack(L, 4, NULL);
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || state->config.time_slice == 0) {
        return false;
    }
    state->slice.checked_frame = lua_gettop(L);
    verdict next = judge(state, L, can_pause);
    if (next == GO_ON) {
        return false;
    }
    wk_lua_check_slice(L);
    if (next == CANCEL || next == FORCE) {
        stop(state, L);
    }
    if (next != OVERDUE) {
        preempt(state);
    }
    return next != OVERDUE;
}
