/* Blocks: how cancellation spreads through them, and the primitives under wk.timeout, wk.scope,
 * wk.shield and wk.defer. wakeful/blocks.lua makes the protected call in each. */
#include "module.h"
#include "task.h"

static const wkl_class scope_class;

static void inherit(wkl_block *block) {
    const wkl_block *outer = block->outer;
    bool is_exposed = outer != NULL && outer->is_cancelled && block->kind != WKL_BLOCK_SHIELD;
    block->is_stopping = block->is_past_grace || (outer != NULL && outer->is_stopping);
    block->is_cancelled = block->was_asked || block->is_stopping || is_exposed;
}

void wkl_block_push(wkl_task *task, wkl_block *block, wkl_block_kind kind) {
    *block = (wkl_block){
        .outer = task->innermost, .task = task, .id = ++task->state->last_block_id, .kind = kind};
    if (block->outer != NULL) {
        block->outer->inner = block;
        inherit(block);
    }
    task->innermost = block;
}

static void stop_timer(wkl_block *block) {
    if (block->timer != NULL) {
        wk_timer_free(block->timer);
        block->timer = NULL;
        block->task->timers--;
    }
}

static wk_status start_timer(wkl_block *block, uint64_t delay) {
    wk_handle *handle = block->task->state->handle;
    wk_status status = wk_timer_new(handle, wk_deadline(handle, delay), &block->timer);
    block->is_timer_armed = false;
    block->task->timers += status == WK_OK;
    return status;
}

/* The request is queued, so that deeply nested scopes need no recursion. */
static void cancel_children(wkl_scope *scope) {
    for (wkl_link *link = scope->children.after; link != &scope->children; link = link->after) {
        wk_task_cancel(WKL_ITEM(link, wkl_task, in_scope)->runtime_task);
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
        wkl_task *child = WKL_ITEM(scope->children.after, wkl_task, in_scope);
        child->scope = NULL;
        wkl_unlink(&child->in_scope);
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
    lua_pushvalue(L, -1);
    lua_rawget(L, -3);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 3);
        return;
    }
    lua_pop(L, 1);
    lua_pushnil(L);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void wkl_block_clear(wkl_block *block) {
    wkl_state *state = block->task->state;
    stop_timer(block);
    if (block->has_deferred && state->helper != NULL) {
        forget_deferred(state, block);
    }
    if (block->kind == WKL_BLOCK_SCOPE) {
        clear_scope(state, (wkl_scope *)block);
    }
}

void wkl_pop_blocks_inside(wkl_block *block) {
    wkl_task *task = block->task;
    while (task->innermost != block) {
        wkl_block *last = task->innermost;
        task->innermost = last->outer;
        wkl_block_clear(last);
        wk_free(last, last->kind == WKL_BLOCK_SCOPE ? sizeof(wkl_scope) : sizeof *last);
    }
    block->inner = NULL;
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
    if (block->was_asked) {
        return;
    }
    block->was_asked = true;
    stop_timer(block);
    if (config->time_slice != 0 && start_timer(block, config->grace) != WK_OK) {
        block->is_past_grace = true;
    }
    spread(block);
}

void wkl_force(wkl_block *block) {
    if (!block->is_past_grace) {
        block->was_asked = true;
        block->is_past_grace = true;
        stop_timer(block);
        spread(block);
    }
}

void wkl_poll_timers(wkl_task *task, bool only_new) {
    for (wkl_block *block = task->innermost; block != NULL; block = block->outer) {
        if (block->timer == NULL || (only_new && block->is_timer_armed)) {
            continue;
        }
        block->is_timer_armed = true;
        if (wk_timer_poll(block->timer, task->cx->waker) == WK_E_AGAIN) {
            continue;
        }
        if (block->was_asked) {
            wkl_force(block);
        } else {
            wkl_cancel(block);
        }
    }
}

/* Stops at a scope, which decides at its end whether the cancellation goes further. */
static void mark_handed(wkl_block *block) {
    for (; block != NULL && block->is_cancelled; block = block->outer) {
        if (block->kind == WKL_BLOCK_TASK && !block->was_handed) {
            wkl_wake_joiners(block->task); /* some wait only as long as it may have a result */
        }
        block->was_handed = true;
        if (block->kind == WKL_BLOCK_SCOPE) {
            return;
        }
    }
}

int wkl_deliver_cancellation(wkl_task *task, lua_State *L) {
    mark_handed(task->innermost);
    wkl_push_error_table(task->state, L, WK_E_CANCELLED, "cancelled");
    return lua_error(L);
}

/* Whether a cancellation has been raised in the running task, at or inside `outermost`. */
static bool is_handling_cancellation(const wkl_state *state, const wkl_block *outermost) {
    const wkl_block *block = state->running != NULL ? state->running->innermost : NULL;
    while (block != NULL && block != outermost && !block->was_handed) {
        block = block->outer;
    }
    return block != NULL && block->was_handed;
}

/* A script that cancels a scope or a child has what it wanted from it, and a cancellation from
 * outside must not take that away. That does not hold if it only reacts to such a cancellation. */
static bool may_dismiss(const wkl_state *state, const wkl_scope *scope) {
    if (!scope->block.is_cancelled) {
        return true;
    }
    const wkl_task *insider = state->running;
    while (insider != NULL && insider != scope->block.task) {
        insider = insider->scope != NULL ? insider->scope->block.task : NULL;
    }
    return insider != NULL && !scope->began_cancelled &&
           !is_handling_cancellation(state, &scope->block);
}

static wkl_block *find_block(const wkl_task *task, uint64_t id) {
    wkl_block *block = task != NULL ? task->innermost : NULL;
    while (block != NULL && block->id != id) {
        block = block->outer;
    }
    return block;
}

void wkl_cancel_by_script(wkl_state *state, wkl_task_object *object) {
    wkl_task *task = object->task;
    if (task != NULL) {
        task->root.is_dismissed |= task->scope != NULL && may_dismiss(state, task->scope);
        wkl_cancel(&task->root);
    } else if (object->outcome == WKL_CANCELLED && object->cut_by != 0) {
        wkl_scope *scope = (wkl_scope *)find_block(state->running, object->cut_by);
        if (scope != NULL && may_dismiss(state, scope)) {
            scope->cut_children--;
            object->cut_by = 0;
        }
    }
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

static wkl_block *enter(lua_State *L, wkl_task *task, wkl_block_kind kind, size_t size) {
    wkl_block *block = wk_alloc(size);
    if (block == NULL) {
        wkl_raise_status(L, WK_E_NO_MEMORY);
        return NULL;
    }
    wkl_block_push(task, block, kind);
    wkl_push_integer(L, (int64_t)block->id);
    return block;
}

/* timeout(seconds, fn), shield(fn) and scope(fn) enter a block and give its id. */

static int enter_timeout(lua_State *L) {
    uint64_t delay = wkl_check_duration(L, 1);
    wkl_check_callable(L, 2);
    wkl_block *block = enter(L, wkl_waiting_task(L), WKL_BLOCK_TIMEOUT, sizeof *block);
    wk_status status = delay == WK_FOREVER ? WK_OK : start_timer(block, delay);
    if (status != WK_OK) {
        wkl_pop_blocks_inside(block->outer);
        return wkl_raise_status(L, status);
    }
    return 1;
}

static int enter_shield(lua_State *L) {
    wkl_check_callable(L, 1);
    enter(L, wkl_waiting_task(L), WKL_BLOCK_SHIELD, sizeof(wkl_block));
    return 1;
}

/* Gives the scope's object, too. */
static int enter_scope(lua_State *L) {
    wkl_check_callable(L, 1);
    wkl_task *task = wkl_waiting_task(L);
    wkl_scope **object = wkl_new(L, &scope_class);
    lua_pushvalue(L, -1);
    wkl_anchor anchor = wkl_anchor_new(&task->state->anchors, L);
    wkl_scope *scope = wk_alloc(sizeof *scope);
    if (scope == NULL) {
        wkl_anchor_free(&task->state->anchors, &anchor);
        return wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    *scope = (wkl_scope){.object = object, .object_anchor = anchor};
    wkl_list_init(&scope->children);
    wkl_block_push(task, &scope->block, WKL_BLOCK_SCOPE);
    scope->began_cancelled = scope->block.is_cancelled;
    *object = scope;
    wkl_push_integer(L, (int64_t)scope->block.id);
    return 2;
}

/* The block whose id is argument 1. Any that were left open inside it are removed. */
static wkl_block *check_block(lua_State *L) {
    wkl_block *block = find_block(wkl_state_of(L)->running, (uint64_t)lua_tonumber(L, 1));
    if (block == NULL) {
        wkl_error(L, "this coroutine was resumed after its timeout, scope or shield had ended");
    } else if (block->inner != NULL) {
        wkl_pop_blocks_inside(block);
    }
    return block;
}

/* Looks at the outcome in arguments 2 and 3. */
static bool ended_by_cancellation(const wkl_block *block, lua_State *L) {
    bool is_scope = block->kind == WKL_BLOCK_SCOPE;
    if (lua_toboolean(L, 2)) {
        return block->was_handed ||
               (is_scope && !block->is_dismissed && ((const wkl_scope *)block)->cut_children > 0);
    }
    /* A scope's body also learns of its cancellation by joining a child. */
    return (block->was_handed || (is_scope && block->is_cancelled)) &&
           wkl_is_cancellation(block->task->state, L, 3);
}

/* leave(id, true, results...) or leave(id, false, failure): gives the results, or raises. */
static int leave(lua_State *L) {
    wkl_block *block = check_block(L);
    wkl_task *task = block->task;
    bool is_timeout = block->kind == WKL_BLOCK_TIMEOUT;
    bool is_dismissed = block->is_dismissed;
    bool has_returned = lua_toboolean(L, 2);
    bool has_failed = block->kind == WKL_BLOCK_SCOPE && ((wkl_scope *)block)->has_failed;
    bool was_cut_short = !has_failed && ended_by_cancellation(block, L);
    /* A raise that is only passing through was counted where it began. */
    bool is_new_raise = has_failed ? ((wkl_scope *)block)->began_cancelled
                                   : was_cut_short && has_returned && !is_dismissed;
    if (block->was_handed && !is_dismissed) {
        mark_handed(block->outer);
    }
    wkl_pop_blocks_inside(block->outer);
    if (!task->innermost->is_cancelled) {
        task->busy_slices = 0;
    } else if (is_new_raise) {
        wkl_count_cancellation(task, L);
    } else {
        wkl_keep_unwinding(task, L, NULL);
    }
    if (!was_cut_short) {
        return has_returned ? lua_gettop(L) - 2 : wkl_rethrow(task->state, L);
    }
    if (task->innermost->is_cancelled && !is_dismissed) {
        return wkl_deliver_cancellation(task, L);
    }
    if (is_timeout) {
        wkl_push_error_table(task->state, L, WK_E_TIMEOUT, "timeout");
        return lua_error(L);
    }
    return 0;
}

static wk_poll poll_children(void *data, wk_context *cx, wk_value *out) {
    (void)cx;
    (void)out;
    wkl_scope *scope = data;
    scope->is_joining = true;
    return wkl_list_is_empty(&scope->children) ? WK_READY : WK_PENDING;
}

static const wk_future_vtable children_vtable = {
    .size = sizeof children_vtable, .name = "the tasks of a scope", .poll = poll_children};

static int finish_children(lua_State *L, wk_status status, wk_value *result) {
    (void)status;
    (void)result;
    wkl_scope *scope = (wkl_scope *)check_block(L);
    wkl_anchors *anchors = &scope->block.task->state->anchors;
    *scope->object = NULL;
    if (scope->failure != 0) {
        wkl_push_anchored(anchors, L, scope->failure);
        wkl_anchor_free(anchors, &scope->failure);
    } else if (scope->has_lost_child) {
        lua_pushliteral(L, WKL_MEMORY_ERROR);
    } else {
        return 0;
    }
    scope->has_failed = true;
    return 1;
}

/* join_children(id, ok, failure): takes the outcome of a scope's body, and waits for the rest.
 * Returns the first failure of them all, if there is one. */
static int join_children(lua_State *L) {
    wkl_block *block = check_block(L);
    if (block->kind != WKL_BLOCK_SCOPE) {
        return 0;
    }
    wkl_state *state = block->task->state;
    lua_settop(L, 3);
    if (!lua_toboolean(L, 2) && !ended_by_cancellation(block, L)) {
        wkl_to_failure(state, L);
        if (!wkl_fail_scope((wkl_scope *)block, L)) {
            wkl_report(state, L);
        }
    }
    wk_future children = {block, &children_vtable};
    return wkl_wait_for(L, wkl_waiting_task(L), children, finish_children, WKL_WAIT_IMMUNE);
}

/* defer(fn): the id of the block that the cleanup belongs to. */
static int find_defer_target(lua_State *L) {
    wkl_check_callable(L, 1);
    const wkl_task *task = wkl_state_of(L)->running;
    wkl_block *block = (task != NULL ? task : wkl_waiting_task(L))->innermost;
    while (block->kind == WKL_BLOCK_SHIELD) {
        block = block->outer;
    }
    block->has_deferred = true;
    wkl_push_integer(L, (int64_t)block->id);
    return 1;
}

/* innermost(): that block's id and whether it is the task's own; nothing outside a task. */
static int innermost(lua_State *L) {
    const wkl_task *task = wkl_state_of(L)->running;
    if (task == NULL) {
        return 0;
    }
    wkl_push_integer(L, (int64_t)task->innermost->id);
    lua_pushboolean(L, task->innermost == &task->root);
    return 2;
}

/* progress(): whether a cancellation has been raised in the running task, and whether that task has
 * completed an operation other than a sleep or the like. */
static int progress(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    lua_pushboolean(L, is_handling_cancellation(state, NULL));
    lua_pushboolean(L, state->running != NULL && state->running->has_acted);
    return 2;
}

const wkl_function wkl_block_primitives[] = {{"timeout", enter_timeout, false},
                                             {"shield", enter_shield, false},
                                             {"scope", enter_scope, false},
                                             {"leave", leave, false},
                                             {"join_children", join_children, true},
                                             {"defer", find_defer_target, false},
                                             {"innermost", innermost, false},
                                             {"progress", progress, false},
                                             {0}};

static int scope_spawn(lua_State *L) {
    wkl_scope **object = wkl_check(L, 1, &scope_class);
    wkl_check_callable(L, 2);
    if (*object == NULL) {
        return wkl_error(L, "the scope has ended; spawn from inside wakeful.scope");
    }
    wkl_task *child = wkl_spawn(wkl_state_of(L), L, 2, NULL, 0);
    child->scope = *object;
    wkl_list_append(&child->scope->children, &child->in_scope);
    if (child->scope->block.is_cancelled) {
        wkl_cancel(&child->root);
    }
    return 1;
}

static int scope_cancel(lua_State *L) {
    wkl_scope **object = wkl_check(L, 1, &scope_class);
    if (*object != NULL) {
        (*object)->block.is_dismissed |= may_dismiss((*object)->block.task->state, *object);
        wkl_cancel(&(*object)->block);
    }
    return 0;
}

static const wkl_function scope_methods[] = {
    {"spawn", scope_spawn, false}, {"cancel", scope_cancel, false}, {0}};

static const wkl_class scope_class = {
    .name = "wakeful.scope", .size = sizeof(wkl_scope *), .methods = scope_methods};
