/* Stopping a cancelled task that swallows its cancellations, as `while true do pcall(step) end`
 * does.
 *
 * Past a limit, a hook raises the cancellation again in each function that goes on after catching
 * it, until the cancelled block is left. So the stack unwinds as for any error: locks are released,
 * cleanup runs and may wait, and the code after a timeout carries on.
 *
 * The hook spares the binding's own Lua code, and the functions that Lua calls as it unwinds:
 * message handlers and `__close`. It removes itself wherever it finds the task outside that block
 * or in a shield. Whatever leads back in calls wkl_keep_unwinding. */
#include "module.h"
#include "task.h"

enum { MOST_SWALLOWED = 1000, MOST_HANDLER_INSTRUCTIONS = 100000 };

/* The outermost block that is past the limit and whose cancellation reaches the script, or NULL. */
static wkl_block *block_to_leave(const wkl_task *task) {
    wkl_block *found = NULL;
    for (wkl_block *block = task->innermost; block && block->is_cancelled; block = block->outer) {
        found = block->raised > MOST_SWALLOWED ? block : found;
    }
    return found;
}

static bool has_frames(lua_State *L, int count) {
    lua_Debug frame;
    return lua_getstack(L, count - 1, &frame);
}

/* By bisection, because lua_getstack itself walks the stack. */
static int count_frames(lua_State *L) {
    int count = 1;
    int step = 1;
    while (has_frames(L, count + step)) {
        step *= 2;
    }
    for (step /= 2; step > 0; step /= 2) {
        count += has_frames(L, count + step) ? step : 0;
    }
    return count;
}

/* Follows the hook's events, and tells whether `L` is in a function that was called since the
 * raise. The time slice cannot see such a handler, so it gets only so many instructions. */
static bool is_in_handler(wkl_unwinding *self, lua_State *L, const lua_Debug *event) {
    if (self->handler_coroutine == L && !has_frames(L, self->handler_depth)) {
        self->handler_coroutine = NULL;
    }
    if (event->event == LUA_HOOKCOUNT) {
        return self->handler_coroutine != NULL &&
               self->handler_instructions++ < MOST_HANDLER_INSTRUCTIONS;
    }
    if (self->handler_coroutine == NULL) {
        self->handler_coroutine = L;
        self->handler_depth = count_frames(L);
        self->handler_instructions = 0;
    }
    return true;
}

static void report_loop(wkl_task *task, lua_State *L, const lua_Debug *frame) {
    lua_pushfstring(L,
                    "%s:%d: a loop swallowed %d cancellations and was stopped; raise an error "
                    "again if its kind is \"cancelled\"",
                    frame->short_src, frame->currentline, MOST_SWALLOWED);
    wkl_to_failure(task->state, L);
    wkl_push_traceback(L, L, 0);
    lua_rawseti(L, -2, WKL_FAILURE_TRACEBACK);
    lua_pushstring(L, wk_task_name(task->runtime_task));
    lua_rawseti(L, -2, WKL_FAILURE_TASK);
    wkl_report(task->state, L);
}

static void unwind(lua_State *L, lua_Debug *event) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    wkl_unwinding *self = &state->unwinding;
    wkl_task *task = state->running;
    wkl_block *block = task != NULL ? block_to_leave(task) : NULL;
    if (block == NULL) {
        lua_sethook(L, self->displaced_hook, self->displaced_mask, self->displaced_count);
        return;
    }
    task->is_hook_raising = false;
    if (is_in_handler(self, L, event) || !lua_getinfo(L, "Sl", event) || wkl_is_own_frame(event)) {
        return;
    }
    if (!block->was_reported) {
        block->was_reported = true;
        report_loop(task, L, event);
    }
    self->handler_coroutine = NULL;
    task->is_hook_raising = true;
    wkl_deliver_cancellation(task, L);
}

void wkl_keep_unwinding(wkl_task *task, lua_State *L) {
    if (block_to_leave(task) == NULL) {
        return;
    }
    wkl_unwinding *self = &task->state->unwinding;
    if (lua_gethook(L) != unwind) {
        self->displaced_hook = lua_gethook(L);
        self->displaced_mask = lua_gethookmask(L);
        self->displaced_count = lua_gethookcount(L);
    }
    self->handler_coroutine = NULL;
    lua_sethook(L, unwind, LUA_MASKCALL | LUA_MASKCOUNT, 1);
}

int wkl_fail_wait(wkl_task *task, lua_State *L) {
    for (wkl_block *block = task->innermost; block && block->is_cancelled; block = block->outer) {
        block->raised += block->raised <= MOST_SWALLOWED;
    }
    wkl_keep_unwinding(task, L);
    return wkl_deliver_cancellation(task, L);
}
