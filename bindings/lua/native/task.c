/* A task's life: resuming its coroutine, and letting go at the end. */
#include "task.h"
#include "module.h"

#include <stdatomic.h>

enum { MOST_RESCUES = 16 };

typedef enum step { STEP_SUSPENDED, STEP_AGAIN, STEP_ENDED } step;

static void leave_scope(wkl_task *task) {
    wkl_scope *scope = task->scope;
    wkl_unlink(&task->in_scope);
    if (scope->is_joining && wkl_list_is_empty(&scope->children)) {
        wkl_wake(scope->block.task);
    }
}

static void end_call(wkl_call *call) {
    call->task = NULL;
    wk_waker_wake(call->waker);
}

/* Lets go of the state. Afterwards the task is an empty shell until the runtime frees it. */
static void retire(wkl_state *state, wkl_task *task) {
    wkl_wait_clear(task);
    wk_value_drop(&task->wait.result);
    wk_value_drop(&task->context);
    if (wkl_unlikely(task->unwinding != NULL)) {
        wkl_end_unwinding(task);
    }
    wkl_pop_blocks_inside(&task->root);
    wkl_block_clear(&task->root);
    if (task->scope != NULL) {
        leave_scope(task);
    }
    if (task->call != NULL) {
        end_call(task->call);
    }
    wkl_wake_joiners(task);
    if (task->object->outcome == WKL_RUNNING) {
        task->object->outcome = WKL_CANCELLED;
    }
    task->object->task = NULL;
    wkl_forget_start_values(task);
    wkl_anchor_free(&state->anchors, &task->object_anchor);
    wkl_anchor_free(&state->anchors, &task->coroutine_anchor);
    wkl_anchor_free(&state->anchors, &task->rethrown);
    wkl_unlink(&task->in_state);
    wkl_unlink(&task->in_held);
    if (state->preempted == task) {
        state->preempted = NULL;
        wkl_release_held(state);
    }
    if (task->is_awaited && --state->awaited == 0) {
        wk_waker_wake(state->observer);
    }
    task->state = NULL;
}

void wkl_drop_tasks(wkl_state *state) {
    while (!wkl_list_is_empty(&state->tasks)) {
        wkl_task *task = WKL_ITEM(state->tasks.before, wkl_task, in_state);
        retire(state, task);
        wk_task_abort(task->runtime_task);
    }
}

/* Gives the task a new coroutine, which runs its cleanup and fails it. */
static int replace_coroutine(lua_State *L) {
    wkl_task *task = lua_touserdata(L, 1);
    wkl_state *state = task->state;
    int status = lua_status(task->coroutine);
    wkl_push_kept(state, L, WKL_KEPT_TASK_RESCUE);
    if (status == LUA_YIELD) {
        lua_pushliteral(L, "coroutine.yield called in a task, where it has no caller to yield to; "
                           "use wakeful.yield, or wakeful.await for a callback");
    } else if (status == LUA_OK) {
        lua_pushliteral(L, "the task's coroutine was closed by hand; use task:cancel()");
    } else {
        lua_xmove(task->coroutine, L, 1);
    }
    wkl_to_failure(state, L);
    wkl_push_traceback(L, task->coroutine, 0);
    lua_rawseti(L, -2, WKL_FAILURE_TRACEBACK);
    wkl_close_coroutine(task->coroutine);

    lua_State *coroutine = lua_newthread(L);
    wkl_anchor_set(&state->anchors, L, task->coroutine_anchor);
    lua_xmove(L, coroutine, 2);
    wkl_watch_coroutine(state, coroutine);
    task->coroutine = coroutine;
    task->arguments = 1;
    return 0;
}

/* Fails the task for lack of memory. */
static WKL_COLD step give_up(wkl_task *task) {
    if (task->scope != NULL) {
        task->scope->has_lost_child = true;
        wkl_cancel(&task->scope->block);
    }
    if (task->object->outcome == WKL_RUNNING) {
        task->object->outcome = WKL_FAILED;
    }
    if (task->call != NULL && task->call->outcome == WK_PENDING) {
        task->call->outcome = wk_poll_fail(&task->call->result, WK_E_NO_MEMORY);
    }
    return STEP_ENDED;
}

/* The coroutine cannot go on, and has not run the task's cleanup. */
static WKL_COLD step rescue(wkl_task *task) {
    wkl_wait_clear(task);
    bool is_rescued =
        task->rescues++ < MOST_RESCUES && wkl_state_call(task->state, replace_coroutine, task);
    return is_rescued ? STEP_AGAIN : give_up(task);
}

static int resume_coroutine(wkl_task *task) {
    wkl_state *state = task->state;
    int arguments = task->arguments;
    if (wkl_likely(arguments < 0)) {
        arguments = wkl_ready_resume(task);
    }
    wkl_state *outer = wkl_active_state;
    wkl_active_state = state;
    state->current = task->coroutine;
    atomic_signal_fence(memory_order_release); /* the handler of Ctrl-C reads both */
    state->running = task;
    task->arguments = -1;
    if (wkl_unlikely(state->config.on_enter != NULL)) {
        state->config.on_enter(state->config.data);
    }
    int status = wkl_resume(task->coroutine, NULL, arguments, NULL);
    if (wkl_unlikely(state->config.on_leave != NULL)) {
        state->config.on_leave(state->config.data);
    }
    wkl_active_state = outer;
    state->running = NULL;
    state->resumed = NULL;
    return status;
}

static step resume(wkl_task *task) {
    bool is_sliced = task->state->config.time_slice != 0;
    if (wkl_unlikely(is_sliced)) {
        wkl_slice_begin(task);
    }
    int status = resume_coroutine(task);
    if (wkl_unlikely(is_sliced)) {
        wkl_slice_end(task);
    }
    if (wkl_likely(status == LUA_YIELD && wkl_take_suspension(task, task->coroutine))) {
        bool is_unpolled = !WKL_KNOWS_YIELDABLE && task->wait.phase == WKL_PHASE_UNPOLLED;
        return is_unpolled ? STEP_AGAIN : STEP_SUSPENDED;
    }
    return task->object->outcome != WKL_RUNNING ? STEP_ENDED : rescue(task);
}

/* coroutine.close may have emptied the stack that the future borrows from. Forgets the wait if that
 * befell an inner coroutine, and gives true if it befell the task's own. */
static bool was_closed(wkl_task *task) {
    if (LUA_VERSION_NUM < 504) {
        return false;
    }
    if (lua_status(task->coroutine) != LUA_YIELD) {
        return true;
    }
    if (wkl_unlikely(task->wait.coroutine_anchor != 0) &&
        lua_status(task->wait.coroutine) != LUA_YIELD) {
        wkl_wait_clear(task);
    }
    return false;
}

/* A yield is a longjmp, after which the processor mispredicts every return up to the runtime's
 * loop. So `resume` has this one caller, which lets the compiler make a single frame of the whole
 * poll. */
static step advance(wkl_task *task) {
    if (wkl_unlikely(task->arguments >= 0)) {
        if (task->coroutine == NULL && !wkl_launch(task)) {
            return give_up(task);
        }
    } else if (was_closed(task)) {
        return rescue(task);
    } else if (wkl_unlikely(!wkl_wait_is_over(task))) {
        return STEP_SUSPENDED;
    }
    return resume(task);
}

static wk_poll poll_task(void *data, wk_context *cx, wk_value *out) {
    (void)out;
    wkl_task *task = data;
    if (wkl_unlikely(task->state == NULL)) {
        return WK_READY;
    }
    task->cx = cx;
    step next = STEP_AGAIN;
    if (wkl_unlikely(task->root.is_cancelled) && task->coroutine == NULL) {
        /* It has never run, so it has nothing to clean up. */
        wkl_store_cancellation(task);
        next = STEP_ENDED;
    } else if (wkl_unlikely(task->state->preempted != NULL) && task->state->preempted != task) {
        wkl_hold(task);
        return WK_PENDING;
    }
    while (next == STEP_AGAIN) {
        next = advance(task);
    }
    if (next == STEP_ENDED) {
        wkl_state *state = task->state;
        retire(state, task);
        if (wkl_anchors_are_sparse(&state->anchors)) {
            wkl_state_call(state, wkl_anchors_trim, &state->anchors);
        }
        return WK_READY;
    }
    if (wkl_unlikely(task->timers != 0)) {
        wkl_poll_timers(task, true);
    }
    return WK_PENDING;
}

static void cancel_task(void *data) {
    wkl_task *task = data;
    if (task->state != NULL) {
        wkl_cancel(&task->root);
    }
}

static void drop_task(void *data) {
    wkl_task *task = data;
    if (task->state != NULL) {
        retire(task->state, task);
    }
    wk_free(task, sizeof *task);
}

const wk_future_vtable wkl_task_vtable = {.size = sizeof wkl_task_vtable,
                                          .name = "Lua task",
                                          .poll = poll_task,
                                          .drop = drop_task,
                                          .cancel = cancel_task};
