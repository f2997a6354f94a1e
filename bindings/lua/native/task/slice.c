#include "task/slice.h"
#include "task/failure.h"
#include "task/task.h"

enum { INSTRUCTIONS_PER_CHECK = 500, SLICES_BEFORE_FORCE = 2 };

void wkl_hold(wkl_task *task) {
    wkl_state *state = task->state;
    if (task->preemption.in_held.after == NULL) {
        wkl_list_append(&state->slice.held, &task->preemption.in_held);
    }
    task->cx->waiting_on = "a busy task of its Lua state";
    wkl_poll_timers(task, false);
    /* The task has to end, and cannot until the busy one lets it. */
    if (task->blocks.innermost->is_forced) {
        wkl_force(&state->slice.preempted->blocks.root);
    }
}

void wkl_release_held(wkl_state *state) {
    while (state->slice.preempted == NULL && !wkl_list_is_empty(&state->slice.held)) {
        wkl_task *task = WKL_ITEM(state->slice.held.after, wkl_task, preemption.in_held);
        wkl_unlink(&task->preemption.in_held);
        wkl_wake(task);
    }
}

void wkl_retire_preemption(wkl_task *task) {
    wkl_unlink(&task->preemption.in_held);
    if (task->state->slice.preempted == task) {
        task->state->slice.preempted = NULL;
        wkl_release_held(task->state);
    }
}

void wkl_slice_begin(wkl_task *task) {
    wkl_state *state = task->state;
    state->slice.owes_cancellation =
        state->slice.preempted == task && task->blocks.innermost->is_cancelled;
    if (!state->slice.owes_cancellation) {
        task->preemption.busy_slices = 0;
    } else if (task->preemption.busy_slices < SLICES_BEFORE_FORCE) {
        task->preemption.busy_slices++;
    }
    state->slice.preempted = NULL;
    task->preemption.is_hook_raising = false;
    state->slice.began_at = wkl_real_now();
}

static void hook(lua_State *L, lua_Debug *event);

static void set_hook(lua_State *L, int instructions, int extra_events) {
    int mask = LUA_MASKCOUNT | extra_events;
    if (lua_gethookcount(L) != instructions || lua_gethookmask(L) != mask) {
        lua_sethook(L, hook, mask, instructions);
    }
}

/* Raises, unless the binding's own code is running: then it checks again right away. */
static void raise_from_hook(wkl_task *task, lua_State *L, lua_Debug *event, bool is_forced) {
    lua_getinfo(L, "S", event);
    bool is_spared = wkl_is_own_frame(event);
    set_hook(L, is_forced || is_spared ? 1 : INSTRUCTIONS_PER_CHECK, 0);
    if (is_spared) {
        return;
    }
    task->state->slice.owes_cancellation = false;
    task->preemption.is_hook_raising = true;
    if (task->blocks.innermost->is_cancelled) {
        wkl_deliver_cancellation(task, L);
    }
    wkl_push_error_table(task->state, L, WK_E_TIMEOUT,
                         "timeout: the script ran too long where it cannot be suspended, such as "
                         "in a sort comparator or a plain coroutine");
    lua_error(L);
}

static void count_hook(wkl_task *task, lua_State *L, lua_Debug *event) {
    const wk_lua_config *config = &task->state->config;
    const wkl_block *block = task->blocks.innermost;
    bool is_forced = block->is_forced || task->preemption.busy_slices >= SLICES_BEFORE_FORCE;
    uint64_t busy = wkl_real_now() - task->state->slice.began_at;
    bool is_suspended_now =
        busy >= config->time_slice && task->state->coroutines.current == L && wkl_may_yield(L);
    /* Lua unwinds nested pcalls in quadratic time, so even a script that is being stopped shares
     * the thread. It yields only just after a raise, and so gets one in every slice. */
    bool yields_first = is_suspended_now && is_forced && task->preemption.is_hook_raising;
    if (block->is_cancelled && (is_forced || task->state->slice.owes_cancellation) &&
        !yields_first) {
        raise_from_hook(task, L, event, is_forced);
        return;
    }
    task->preemption.is_hook_raising = false;
    if (busy < config->time_slice) {
        set_hook(L, INSTRUCTIONS_PER_CHECK, 0);
    } else if (is_suspended_now) {
        set_hook(L, yields_first ? 1 : INSTRUCTIONS_PER_CHECK, 0);
        task->state->slice.preempted = task;
        wk_yield(task->cx);
        lua_yield(L, 0);
    } else if (busy - config->time_slice < config->stuck_limit) {
        /* Counting alone could miss the few instructions between two long sorts. */
        set_hook(task->state->coroutines.current, INSTRUCTIONS_PER_CHECK, LUA_MASKRET);
    } else {
        raise_from_hook(task, L, event, true);
    }
}

static void hook(lua_State *L, lua_Debug *event) {
    if (event->event != LUA_HOOKCOUNT) {
        if (wkl_may_yield(L)) {
            set_hook(L, 1, 0);
        }
        return;
    }
    const wkl_state *state = wkl_state_find(L);
    if (state != NULL && state->running != NULL) {
        count_hook(state->running, L, event);
    }
}

void wk_lua_check_slice(lua_State *L) {
    if (lua_gethook(L) == hook) {
        set_hook(L, 1, 0);
    }
}

void wkl_set_slice_hook(const wkl_state *state, lua_State *coroutine) {
    if (state->config.time_slice != 0) {
        lua_sethook(coroutine, hook, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
    }
}
