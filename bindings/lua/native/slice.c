/* The time slice: a count hook that suspends a busy script, and stops one that is cancelled.
 *
 * A cancelled script first gets one cancellation, like that of a wait, and can unwind in its own
 * way. If it stays busy for another slice, or past the grace, every instruction raises until the
 * cancelled block is left, which no pcall loop survives. The binding's own Lua code is spared, so
 * blocks are always left in good order. */
#include "module.h"
#include "task.h"

enum { INSTRUCTIONS_PER_LOOK = 500, RELENTLESS_SLICES = 2 };

void wkl_hold(wkl_task *task) {
    wkl_state *state = task->state;
    if (task->in_held.after == NULL) {
        wkl_list_append(&state->held, &task->in_held);
    }
    task->cx->waiting_on = "a busy task of its Lua state";
    wkl_poll_timers(task, false);
    /* The task has to end, and cannot until the busy one lets it. */
    if (task->innermost->is_stopping) {
        wkl_force(&state->preempted->root);
    }
}

void wkl_release_held(wkl_state *state) {
    while (!wkl_list_is_empty(&state->held)) {
        wkl_task *task = WKL_ITEM(state->held.after, wkl_task, in_held);
        wkl_unlink(&task->in_held);
        wkl_wake(task);
    }
}

void wkl_slice_begin(wkl_task *task) {
    wkl_state *state = task->state;
    task->owes_cancellation = state->preempted == task && task->innermost->is_cancelled;
    if (!task->owes_cancellation) {
        task->busy_slices = 0;
    } else if (task->busy_slices < RELENTLESS_SLICES) {
        task->busy_slices++;
    }
    state->preempted = NULL;
    task->is_hook_raising = false;
    task->resumed_at = wkl_real_now();
}

void wkl_slice_end(wkl_task *task) {
    if (task->state->preempted == NULL) {
        wkl_release_held(task->state);
    }
}

#if WKL_CAN_PREEMPT

static void hook(lua_State *L, lua_Debug *event);

static void look_after(lua_State *L, int instructions, int extra_events) {
    int mask = LUA_MASKCOUNT | extra_events;
    if (lua_gethookcount(L) != instructions || lua_gethookmask(L) != mask) {
        lua_sethook(L, hook, mask, instructions);
    }
}

/* Raises, unless the binding's own code is running: then it looks again right away. */
static void stop(wkl_task *task, lua_State *L, lua_Debug *event, bool is_relentless) {
    lua_getinfo(L, "S", event);
    bool is_spared = wkl_is_own_frame(event);
    look_after(L, is_relentless || is_spared ? 1 : INSTRUCTIONS_PER_LOOK, 0);
    if (is_spared) {
        return;
    }
    task->owes_cancellation = false;
    task->is_hook_raising = true;
    if (task->innermost->is_cancelled) {
        wkl_deliver_cancellation(task, L);
    }
    wkl_push_error_table(task->state, L, WK_E_TIMEOUT,
                         "timeout: the script ran too long where it cannot be suspended, such as "
                         "in a sort comparator or a plain coroutine");
    lua_error(L);
}

static void count_hook(wkl_task *task, lua_State *L, lua_Debug *event) {
    const wk_lua_config *config = &task->state->config;
    const wkl_block *block = task->innermost;
    bool is_relentless = block->is_stopping || task->busy_slices >= RELENTLESS_SLICES;
    uint64_t busy = wkl_real_now() - task->resumed_at;
    bool is_suspended_now =
        busy >= config->time_slice && task->state->current == L && lua_isyieldable(L);
    /* Lua unwinds nested pcalls in quadratic time, so even a script that is being stopped shares
     * the thread. It gives way only just after a raise, and so gets one in every slice. */
    bool gives_way = is_suspended_now && is_relentless && task->is_hook_raising;
    if (block->is_cancelled && (is_relentless || task->owes_cancellation) && !gives_way) {
        stop(task, L, event, is_relentless);
        return;
    }
    task->is_hook_raising = false;
    if (busy < config->time_slice) {
        look_after(L, INSTRUCTIONS_PER_LOOK, 0);
    } else if (is_suspended_now) {
        look_after(L, gives_way ? 1 : INSTRUCTIONS_PER_LOOK, 0);
        task->state->preempted = task;
        wk_yield(task->cx);
        lua_yield(L, 0);
    } else if (busy - config->time_slice < config->stuck_limit) {
        /* Counting alone could miss the few instructions between two long sorts. */
        look_after(task->state->current, INSTRUCTIONS_PER_LOOK, LUA_MASKRET);
    } else {
        stop(task, L, event, true);
    }
}

static void hook(lua_State *L, lua_Debug *event) {
    if (event->event != LUA_HOOKCOUNT) {
        if (lua_isyieldable(L)) {
            look_after(L, 1, 0);
        }
        return;
    }
    const wkl_state *state = wkl_state_find(L);
    if (state != NULL && state->running != NULL) {
        count_hook(state->running, L, event);
    }
}

#endif

void wk_lua_check_slice(lua_State *L) {
#if WKL_CAN_PREEMPT
    if (lua_gethook(L) == hook) {
        look_after(L, 1, 0);
    }
#else
    (void)L;
#endif
}

void wkl_watch_coroutine(const wkl_state *state, lua_State *coroutine) {
#if WKL_CAN_PREEMPT
    if (state->config.time_slice != 0) {
        lua_sethook(coroutine, hook, LUA_MASKCOUNT, INSTRUCTIONS_PER_LOOK);
    }
#else
    (void)state;
    (void)coroutine;
#endif
}
