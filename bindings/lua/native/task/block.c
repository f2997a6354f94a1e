#include "task/block.h"
#include "task/failure.h"
#include "task/origin.h"
#include "task/task.h"

#include <stdio.h>

static void inherit(wkl_block *block) {
    const wkl_block *outer = block->outer;
    bool is_exposed = outer != NULL && outer->is_cancelled && block->kind != WKL_BLOCK_SHIELD;
    block->is_forced = block->is_past_grace || (outer != NULL && outer->is_forced);
    block->is_cancelled = block->was_requested || block->is_forced || is_exposed;
}

void wkl_block_push(wkl_task *task, wkl_block *block, wkl_block_kind kind) {
    *block = (wkl_block){.outer = task->blocks.innermost,
                         .task = task,
                         .id = ++task->state->last_block_id,
                         .kind = kind};
    if (block->outer != NULL) {
        block->outer->inner = block;
        inherit(block);
    }
    task->blocks.innermost = block;
}

static void stop_timer(wkl_block *block) {
    if (block->timer != NULL) {
        wk_timer_free(block->timer);
        block->timer = NULL;
        block->task->block_timers--;
    }
}

wk_status wkl_block_start_timer(wkl_block *block, uint64_t delay) {
    wk_handle *handle = block->task->state->handle;
    wk_status status = wk_timer_new(handle, wk_deadline(handle, delay), &block->timer);
    block->is_timer_armed = false;
    block->task->block_timers += status == WK_OK;
    return status;
}

/* The request is queued, so that deeply nested scopes need no recursion. */
static void cancel_children(wkl_scope *scope) {
    for (wkl_link *link = scope->children.after; link != &scope->children; link = link->after) {
        wk_task_cancel(wkl_child_of(link)->runtime_task);
    }
}

static int leave_failure_unclaimed(lua_State *L) {
    const wkl_scope *scope = lua_touserdata(L, 1);
    wkl_state *state = scope->block.task->state;
    wkl_push_anchored(&state->anchors, L, scope->failure);
    wkl_leave_unclaimed(state, L);
    return 0;
}

static void clear_scope(wkl_state *state, wkl_scope *scope) {
    cancel_children(scope);
    while (!wkl_list_is_empty(&scope->children)) {
        wkl_task *child = wkl_child_of(scope->children.after);
        wkl_own_annex(child)->scope = NULL;
        wkl_unlink(&wkl_own_annex(child)->in_scope);
    }
    *scope->object = NULL;
    if (scope->failure != 0 && state->helper != NULL) {
        /* The task is dropped before it could raise this. */
        wkl_state_call(state, leave_failure_unclaimed, scope);
    }
    wkl_anchor_free(&state->anchors, &scope->object_anchor);
    wkl_anchor_free(&state->anchors, &scope->failure);
}

/* Assigning nil allocates nothing if the key is there, which is why it is looked up first. */
static void forget_deferred(const wkl_state *state, const wkl_block *block) {
    lua_State *L = state->helper;
    wkl_push_kept(state, L, WKL_KEPT_DEFERRED);
    wkl_push_integer(L, (int64_t)block->id);
    lua_rawget(L, -2);
    if (!lua_isnil(L, -1)) {
        wkl_push_integer(L, (int64_t)block->id);
        lua_pushnil(L);
        lua_rawset(L, -4);
    }
    lua_pop(L, 2);
}

/* Releases what the block holds, short of its own memory. */
static void clear_block(wkl_block *block) {
    wkl_state *state = block->task->state;
    stop_timer(block);
    if (block->has_deferred && state->helper != NULL) {
        forget_deferred(state, block);
    }
    if (block->kind == WKL_BLOCK_SCOPE) {
        clear_scope(state, (wkl_scope *)block);
    } else if (block->kind == WKL_BLOCK_TIMEOUT) {
        wkl_anchor_free(&state->anchors, &((wkl_timeout *)block)->failure);
    }
}

void wkl_pop_blocks_inside(wkl_block *block) {
    wkl_task *task = block->task;
    while (task->blocks.innermost != block) {
        wkl_block *last = task->blocks.innermost;
        task->blocks.innermost = last->outer;
        clear_block(last);
        wk_free(last, wkl_block_size(last->kind));
    }
    block->inner = NULL;
}

void wkl_retire_blocks(wkl_task *task) {
    wkl_pop_blocks_inside(&task->blocks.root);
    clear_block(&task->blocks.root);
    wkl_scope *scope = task->annex->scope;
    if (scope == NULL) {
        return;
    }
    wkl_unlink(&wkl_own_annex(task)->in_scope);
    if (scope->is_joining && wkl_list_is_empty(&scope->children)) {
        wkl_wake(scope->block.task);
    }
}

static void spread(wkl_block *first) {
    for (wkl_block *block = first; block != NULL; block = block->inner) {
        bool was_cancelled = block->is_cancelled;
        inherit(block);
        if (block->kind == WKL_BLOCK_SCOPE && block->is_cancelled && !was_cancelled) {
            cancel_children((wkl_scope *)block);
        }
    }
    wkl_wake(first->task);
}

void wkl_cancel(wkl_block *block) {
    const wk_lua_config *config = &block->task->state->config;
    if (block->was_requested) {
        return;
    }
    block->was_requested = true;
    stop_timer(block);
    if (config->time_slice != 0 && wkl_block_start_timer(block, config->grace) != WK_OK) {
        block->is_past_grace = true;
    }
    spread(block);
}

void wkl_force(wkl_block *block) {
    if (!block->is_past_grace) {
        block->was_requested = true;
        block->is_past_grace = true;
        stop_timer(block);
        spread(block);
    }
}

void wkl_renew_grace(wkl_task *task) {
    for (wkl_block *block = &task->blocks.root; block != NULL; block = block->inner) {
        if (block->was_requested) {
            stop_timer(block);
            block->is_past_grace = wkl_block_start_timer(block, task->state->config.grace) != WK_OK;
        }
        inherit(block);
    }
}

void wkl_poll_timers(wkl_task *task, bool only_new) {
    for (wkl_block *block = task->blocks.innermost; block != NULL; block = block->outer) {
        if (block->timer == NULL || (only_new && block->is_timer_armed)) {
            continue;
        }
        block->is_timer_armed = true;
        if (wk_timer_poll(block->timer, task->poll->cx->waker) == WK_E_AGAIN) {
            continue;
        }
        if (block->was_requested) {
            wkl_force(block);
        } else {
            wkl_cancel(block);
        }
    }
}

void wkl_mark_delivered(wkl_block *block) {
    for (; block != NULL && block->is_cancelled; block = block->outer) {
        if (block->kind == WKL_BLOCK_TASK && !block->was_delivered) {
            wkl_wake_joiners(block->task); /* some wait only as long as it may have a result */
        }
        block->was_delivered = true;
        if (block->kind == WKL_BLOCK_SCOPE) {
            return;
        }
    }
}

void wkl_push_timeout_failure(const wkl_timeout *timeout, lua_State *L) {
    const wkl_state *state = timeout->block.task->state;
    luaL_checkstack(L, LUA_MINSTACK / 2, NULL);
    if (timeout->failure != 0) {
        wkl_push_anchored(&state->anchors, L, timeout->failure);
        return;
    }
    char message[LUA_IDSIZE + 64];
    lua_Debug frame;
    int length = snprintf(message, sizeof message, "timeout after %g s",
                          (double)timeout->delay / (double)WK_SECOND);
    if (wkl_find_script(L, 0, &frame)) {
        (void)snprintf(message + length, sizeof message - (size_t)length, ", at %s:%d",
                       frame.short_src, frame.currentline);
    }
    wkl_push_error_table(state, L, WK_E_TIMEOUT, message);
    wkl_to_failure(state, L);
    wkl_push_quick_traceback(L, L, 0);
    wkl_set_traceback(L, L);
}

/* By the time that a timeout ends, the frames of the wait are gone. */
static void note_wait(wkl_task *task, lua_State *L) {
    lua_Debug frame;
    for (wkl_block *block = task->blocks.innermost; block != NULL && block->is_cancelled;
         block = block->outer) {
        wkl_timeout *timeout = (wkl_timeout *)block;
        if (block->kind == WKL_BLOCK_TIMEOUT && block->was_requested && timeout->failure == 0 &&
            wkl_find_script(L, 0, &frame)) {
            wkl_push_timeout_failure(timeout, L);
            timeout->failure = wkl_anchor_new(&task->state->anchors, L);
        }
    }
}

int wkl_deliver_cancellation(wkl_task *task, lua_State *L) {
    wkl_mark_delivered(task->blocks.innermost);
    wkl_need_annex(L, task)->last_cancellation = ++task->state->cancellations;
    note_wait(task, L);
    wkl_push_error_table(task->state, L, WK_E_CANCELLED, "cancelled");
    return lua_error(L);
}

bool wkl_is_handling_cancellation(const wkl_state *state, const wkl_block *outermost) {
    const wkl_block *block = state->running != NULL ? state->running->blocks.innermost : NULL;
    while (block != NULL && block != outermost && !block->was_delivered) {
        block = block->outer;
    }
    return block != NULL && block->was_delivered;
}

static bool may_dismiss(const wkl_state *state, const wkl_scope *scope) {
    if (!scope->block.is_cancelled) {
        return true;
    }
    const wkl_task *insider = state->running;
    while (insider != NULL && insider != scope->block.task) {
        insider = insider->annex->scope != NULL ? insider->annex->scope->block.task : NULL;
    }
    return insider != NULL && !wkl_is_handling_cancellation(state, &scope->block);
}

bool wkl_dismiss(const wkl_state *state, wkl_scope *scope) {
    bool is_dismissal = may_dismiss(state, scope);
    scope->has_dismissed |= is_dismissal;
    return is_dismissal;
}

void wkl_mark_overdue(wkl_block *block) {
    for (; block != NULL && block->is_cancelled; block = block->outer) {
        block->is_overdue = true;
    }
}

bool wkl_is_overdue(const wkl_block *block) {
    while (block != NULL && block->is_cancelled && !block->is_overdue) {
        block = block->outer;
    }
    return block != NULL && block->is_cancelled;
}

wkl_block *wkl_find_block(const wkl_task *task, uint64_t id) {
    wkl_block *block = task != NULL ? task->blocks.innermost : NULL;
    while (block != NULL && block->id != id) {
        block = block->outer;
    }
    return block;
}

bool wkl_fail_scope(wkl_scope *scope, lua_State *L) {
    wkl_cancel(&scope->block);
    if (scope->failure == 0) {
        scope->failure = wkl_anchor_new(&scope->block.task->state->anchors, L);
        return true;
    }
    /* A task that joins the one that failed raises the same error again. */
    wkl_push_anchored(&scope->block.task->state->anchors, L, scope->failure);
    bool is_same = wkl_is_same_failure(L, -1, -2);
    lua_pop(L, is_same ? 2 : 1);
    return is_same;
}
