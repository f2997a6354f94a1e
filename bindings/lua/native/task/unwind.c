#include "task/unwind.h"
#include "task/failure.h"
#include "task/task.h"

enum { MOST_SWALLOWED = 1000, SWALLOWED_PER_ROUND = 100, MOST_INSTRUCTIONS = 100000 };

struct wkl_unwinding {
    uint64_t block; /* the id of the one whose cancellation is swallowed */
    uint32_t rounds;
    uint32_t catchers; /* the functions that have yet to raise again in this round */
    int instructions;  /* since the last raise */
    bool was_reported;
    lua_State *handler_coroutine; /* where a handler of the error is running, or NULL */
    int handler_depth;
};

static void begin_round(wkl_unwinding *self) {
    self->catchers = ++self->rounds;
    self->instructions = 0;
    self->handler_coroutine = NULL;
}

static bool is_unwinding(const wkl_task *task) {
    const wkl_unwinding *self = task->annex->unwinding;
    if (self == NULL) {
        return false;
    }
    const wkl_block *block = task->blocks.innermost;
    while (block != NULL && block->is_cancelled && block->id != self->block) {
        block = block->outer;
    }
    return block != NULL && block->is_cancelled;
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

/* Follows the hook's events, and tells whether the script is now in a function that has to raise:
 * one that was not called since the last raise. */
static bool must_raise(wkl_unwinding *self, lua_State *L, const lua_Debug *event) {
    if (self->handler_coroutine == L && !has_frames(L, self->handler_depth)) {
        self->handler_coroutine = NULL;
    }
    if (event->event != LUA_HOOKCOUNT) {
        if (self->catchers > 0 && self->handler_coroutine == NULL) {
            self->handler_coroutine = L;
            self->handler_depth = count_frames(L);
        }
        return false;
    }
    if (++self->instructions > MOST_INSTRUCTIONS) {
        begin_round(self);
    }
    return self->catchers > 0 && self->handler_coroutine == NULL;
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

void wkl_unwind_hook(lua_State *L, lua_Debug *event) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    wkl_task *task = state->running;
    state->slice.is_raising = false;
    if (task == NULL || !is_unwinding(task)) {
        wkl_set_hook(L, state->saved_hook);
        return;
    }
    wkl_unwinding *self = task->annex->unwinding;
    if (!must_raise(self, L, event) || !lua_getinfo(L, "Sl", event) || wkl_is_own_frame(event)) {
        return;
    }
    if (!self->was_reported) {
        self->was_reported = true;
        report_loop(task, L, event);
    }
    self->catchers--;
    self->instructions = 0;
    state->slice.is_raising = true;
    wkl_deliver_cancellation(task, L);
}

void wkl_keep_unwinding(wkl_task *task, lua_State *L, const lua_State *ended) {
    wkl_state *state = task->state;
    if (task->annex->unwinding != NULL && task->annex->unwinding->handler_coroutine == ended) {
        task->annex->unwinding->handler_coroutine = NULL;
    }
    if (is_unwinding(task) && lua_gethook(L) != wkl_unwind_hook) {
        state->saved_hook = wkl_get_hook(L);
        lua_sethook(L, wkl_unwind_hook, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    }
}

/* Short of memory, it is left to the next round. */
static void unwind_block(wkl_task *task, const wkl_block *block) {
    wkl_unwinding *self = task->annex->unwinding;
    if (self == NULL || self->block != block->id) {
        if (self == NULL && wkl_try_annex(task) != NULL) {
            self = wkl_own_annex(task)->unwinding = wk_alloc(sizeof *self);
        }
        if (self == NULL) {
            return;
        }
        *self = (wkl_unwinding){.block = block->id};
    }
    begin_round(self);
}

void wkl_count_cancellation(wkl_task *task, lua_State *L) {
    const wkl_block *outermost = NULL;
    for (wkl_block *block = task->blocks.innermost; block && block->is_cancelled;
         block = block->outer) {
        outermost = block->raised++ >= MOST_SWALLOWED ? block : outermost;
    }
    if (outermost != NULL && outermost->raised % SWALLOWED_PER_ROUND == 1) {
        unwind_block(task, outermost);
    }
    wkl_keep_unwinding(task, L, NULL);
}

void wkl_end_unwinding(wkl_task *task) {
    wk_free(task->annex->unwinding, sizeof *task->annex->unwinding);
}
