/* The primitives under wk.timeout, wk.scope, wk.shield and wk.defer. wakeful/blocks.lua makes the
 * protected call in each, except for a timeout where C functions have continuations. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/describe.h"
#include "task/failure.h"
#include "task/task.h"

#include <string.h>

static const wkl_class scope_class;

static wkl_block *enter(lua_State *L, wkl_task *task, wkl_block_kind kind) {
    size_t size = wkl_block_size(kind);
    wkl_block *block = wk_alloc(size);
    if (block == NULL) {
        wkl_raise_status(L, WK_E_NO_MEMORY);
        return NULL;
    }
    memset(block + 1, 0, size - sizeof *block);
    wkl_block_push(task, block, kind);
    wkl_push_integer(L, (int64_t)block->id);
    return block;
}

/* timeout(seconds, fn), shield(fn) and scope(fn) enter a block and return its id. */

static int enter_timeout(lua_State *L) {
    uint64_t delay = lua_isnil(L, 1) ? WK_FOREVER : wkl_check_duration(L, 1);
    wkl_check_callable(L, 2);
    wkl_block *block = enter(L, wkl_waiting_task(L), WKL_BLOCK_TIMEOUT);
    ((wkl_timeout *)block)->delay = delay;
    wk_status status = delay == WK_FOREVER ? WK_OK : wkl_block_start_timer(block, delay);
    if (status != WK_OK) {
        wkl_pop_blocks_inside(block->outer);
        return wkl_raise_status(L, status);
    }
    return 1;
}

static int enter_shield(lua_State *L) {
    wkl_check_callable(L, 1);
    enter(L, wkl_waiting_task(L), WKL_BLOCK_SHIELD);
    return 1;
}

/* Returns the scope's object, too. */
static int enter_scope(lua_State *L) {
    wkl_check_callable(L, 1);
    wkl_task *task = wkl_waiting_task(L);
    if (wkl_is_overdue(task->blocks.innermost)) {
        wkl_count_cancellation(task, L);
        return wkl_deliver_cancellation(task, L);
    }
    wkl_scope **object = wkl_new(L, &scope_class);
    wkl_anchors_reserve(&task->state->anchors, L, 1); /* so that nothing raises inside the block */
    wkl_scope *scope = (wkl_scope *)enter(L, task, WKL_BLOCK_SCOPE);
    lua_pushvalue(L, -2);
    scope->object_anchor = wkl_anchor_new(&task->state->anchors, L);
    scope->object = object;
    scope->began_cancelled = scope->block.is_cancelled;
    wkl_list_init(&scope->children);
    *object = scope;
    return 2;
}

/* The block whose id is argument 1. Any that were left open inside it are removed. */
static wkl_block *check_block(lua_State *L) {
    wkl_block *block = wkl_find_block(wkl_state_of(L)->running, (uint64_t)lua_tonumber(L, 1));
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
        return block->was_delivered || (is_scope && !block->is_dismissed &&
                                        ((const wkl_scope *)block)->cancelled_children > 0);
    }
    /* A scope's body also learns of its cancellation by joining a child. */
    return (block->was_delivered || (is_scope && block->is_cancelled)) &&
           wkl_is_cancellation(block->task->state, L, 3);
}

static int leave_block(lua_State *L, wkl_block *block) {
    wkl_task *task = block->task;
    bool is_timeout = block->kind == WKL_BLOCK_TIMEOUT;
    bool is_dismissed = block->is_dismissed;
    bool has_returned = lua_toboolean(L, 2);
    const wkl_scope *scope = block->kind == WKL_BLOCK_SCOPE ? (wkl_scope *)block : NULL;
    bool has_failed = scope != NULL && scope->has_failed;
    bool was_cut_short = !has_failed && ended_by_cancellation(block, L);
    /* A raise that is only passing through was counted where it began. */
    bool is_new_raise =
        has_failed ? scope->began_cancelled : was_cut_short && has_returned && !is_dismissed;
    if (scope != NULL && scope->began_cancelled && scope->has_dismissed) {
        wkl_mark_overdue(block->outer);
    }
    if (block->was_delivered && !is_dismissed) {
        wkl_mark_delivered(block->outer);
    }
    if (is_timeout && was_cut_short) {
        wkl_push_timeout_failure((wkl_timeout *)block, L);
    }
    wkl_pop_blocks_inside(block->outer);
    if (!task->blocks.innermost->is_cancelled) {
        wkl_forget_cancellation(&task->state->slice);
    } else if (is_new_raise) {
        wkl_count_cancellation(task, L);
    } else {
        wkl_keep_unwinding(task, L, NULL);
    }
    if (!was_cut_short) {
        return has_returned ? lua_gettop(L) - 2 : wkl_rethrow(task->state, L);
    }
    if (task->blocks.innermost->is_cancelled && !is_dismissed) {
        return wkl_deliver_cancellation(task, L);
    }
    return is_timeout ? wkl_rethrow(task->state, L) : 0;
}

/* leave(id, true, results...) or leave(id, false, failure): returns the results, or raises. */
static int leave(lua_State *L) {
    return leave_block(L, check_block(L));
}

#if WKL_HAS_CONTINUATIONS

/* The protected call and `end_block` of wakeful/blocks.lua in C, which saves a third of a timeout.
 * The stack is the block's id, then the message handler or the outcome. */

static int after_cleanup(lua_State *L, int status, int context) {
    (void)status;
    (void)context;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return leave(L);
}

WKL_CONTINUATION(continue_after_cleanup, after_cleanup)

static int after_body(lua_State *L, int status, int context) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    bool has_returned = status == LUA_OK || status == LUA_YIELD;
    lua_pushboolean(L, has_returned);
    lua_replace(L, 2);
    wkl_block *block = check_block(L);
    /* A failure goes by way of Lua code, where a time slice can end while it leaves many blocks. */
    if (has_returned && !block->has_deferred) {
        return leave_block(L, block);
    }
    wkl_push_kept(block->task->state, L, WKL_KEPT_RUN_DEFERRED);
    lua_insert(L, 1);
    lua_pushvalue(L, 2);
    lua_insert(L, 1);
    lua_callk(L, lua_gettop(L) - 2, LUA_MULTRET, context, continue_after_cleanup);
    return after_cleanup(L, LUA_OK, context);
}

WKL_CONTINUATION(continue_after_body, after_body)

static int run_timeout(lua_State *L) {
    enter_timeout(L);
    lua_replace(L, 1);
    wkl_push_kept(wkl_state_of(L), L, WKL_KEPT_NOTE_ERROR);
    lua_insert(L, 2);
    int status = lua_pcallk(L, lua_gettop(L) - 3, LUA_MULTRET, 2, 0, continue_after_body);
    return after_body(L, status, 0);
}

#endif

static wk_poll poll_children(void *data, wk_context *cx, wk_value *out) {
    (void)cx;
    (void)out;
    wkl_scope *scope = data;
    scope->is_joining = true;
    return wkl_list_is_empty(&scope->children) ? WK_READY : WK_PENDING;
}

static void describe_children(void *data, wk_description *out) {
    wkl_link *children = &((wkl_scope *)data)->children;
    for (wkl_link *link = children->after; link != children; link = link->after) {
        wkl_describe_awaited(out, wkl_child_of(link));
    }
}

static const wk_future_vtable children_vtable = {.size = sizeof children_vtable,
                                                 .name = "the tasks of a scope",
                                                 .poll = poll_children,
                                                 .describe = describe_children};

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
    wkl_block *block = (task != NULL ? task : wkl_waiting_task(L))->blocks.innermost;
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
    wkl_push_integer(L, (int64_t)task->blocks.innermost->id);
    lua_pushboolean(L, task->blocks.innermost == &task->blocks.root);
    return 2;
}

/* progress(): whether a cancellation has been raised in the running task, and whether that task has
 * completed an operation other than a sleep or the like. */
static int progress(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    lua_pushboolean(L, wkl_is_handling_cancellation(state, NULL));
    lua_pushboolean(L, state->running != NULL && state->running->wait.has_acted);
    return 2;
}

const wkl_function wkl_block_functions[] = {
#if WKL_HAS_CONTINUATIONS
    {"timeout", run_timeout, true},
#endif
    {0}};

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
    wkl_task *child = wkl_spawn(L, 2, NULL);
    wkl_annex *annex = wkl_try_annex(child);
    if (annex == NULL) {
        wkl_cancel(&child->blocks.root); /* so it never runs */
        return wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    annex->scope = *object;
    wkl_list_append(&annex->scope->children, &annex->in_scope);
    if (annex->scope->block.is_cancelled) {
        wkl_cancel(&child->blocks.root);
    }
    return 1;
}

static int scope_cancel(lua_State *L) {
    wkl_scope **object = wkl_check(L, 1, &scope_class);
    if (*object != NULL) {
        (*object)->block.is_dismissed |= wkl_dismiss((*object)->block.task->state, *object);
        wkl_cancel(&(*object)->block);
    }
    return 0;
}

static const wkl_function scope_methods[] = {
    {"spawn", scope_spawn, false}, {"cancel", scope_cancel, false}, {0}};

static const wkl_class scope_class = {
    .name = "wakeful.scope", .size = sizeof(wkl_scope *), .methods = scope_methods};
