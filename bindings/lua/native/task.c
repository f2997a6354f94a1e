/* A task's life: spawning it, resuming its coroutine, and letting go at the end. */
#include "task.h"
#include "module.h"

#include <stdatomic.h>
#include <string.h>

enum { LABEL_SIZE = 2 * LUA_IDSIZE + 16, MOST_RESCUES = 16 };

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
static void retire(wkl_task *task) {
    wkl_state *state = task->state;
    wkl_wait_clear(task);
    wk_value_drop(&task->wait.result);
    wk_value_drop(&task->context);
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
    wkl_anchor_free(state, &task->object_anchor);
    wkl_anchor_free(state, &task->coroutine_anchor);
    wkl_anchor_free(state, &task->rethrown);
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
        retire(task);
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
    wkl_anchor_set(state, L, task->coroutine_anchor);
    lua_xmove(L, coroutine, 2);
    wkl_watch_coroutine(state, coroutine);
    task->coroutine = coroutine;
    task->arguments = 1;
    return 0;
}

/* The coroutine cannot go on, and has not run the task's cleanup. */
static step rescue(wkl_task *task) {
    wkl_wait_clear(task);
    if (task->rescues++ < MOST_RESCUES && wkl_state_call(task->state, replace_coroutine, task)) {
        return STEP_AGAIN;
    }
    if (task->object->outcome == WKL_RUNNING) {
        task->object->outcome = WKL_FAILED;
    }
    if (task->call != NULL && task->call->outcome == WK_PENDING) {
        task->call->outcome = wk_poll_fail(&task->call->result, WK_E_NO_MEMORY);
    }
    return STEP_ENDED;
}

static int resume_coroutine(wkl_task *task, int *count) {
    wkl_state *state = task->state;
    int arguments = task->arguments;
    state->resumed = arguments < 0 ? task->coroutine : NULL;
    task->current = task->coroutine;
    atomic_signal_fence(memory_order_release); /* the handler of Ctrl-C reads both */
    state->running = task;
    task->arguments = -1;
    if (state->config.on_enter != NULL) {
        state->config.on_enter(state->config.data);
    }
    int status = wkl_resume(task->coroutine, NULL, arguments < 0 ? 0 : arguments, count);
    if (state->config.on_leave != NULL) {
        state->config.on_leave(state->config.data);
    }
    state->running = NULL;
    state->resumed = NULL;
    return status;
}

static step resume(wkl_task *task) {
    int count = 0;
    bool is_sliced = task->state->config.time_slice != 0;
    if (is_sliced) {
        wkl_slice_begin(task);
    }
    int status = resume_coroutine(task, &count);
    if (is_sliced) {
        wkl_slice_end(task);
    }
    if (status == LUA_YIELD && wkl_take_suspension(task, task->coroutine, count)) {
        return task->wait.phase == WKL_PHASE_UNPOLLED ? STEP_AGAIN : STEP_SUSPENDED;
    }
    return task->object->outcome != WKL_RUNNING ? STEP_ENDED : rescue(task);
}

static step advance(wkl_task *task) {
    if (task->arguments >= 0) {
        return resume(task);
    }
    /* coroutine.close may have emptied the stack that the future borrows from. */
    if (LUA_VERSION_NUM >= 504) {
        if (lua_status(task->coroutine) != LUA_YIELD) {
            return rescue(task);
        }
        if (task->wait.coroutine_anchor != 0 && lua_status(task->wait.coroutine) != LUA_YIELD) {
            wkl_wait_clear(task);
        }
    }
    return wkl_wait_is_over(task) ? resume(task) : STEP_SUSPENDED;
}

static wk_poll poll_task(void *data, wk_context *cx, wk_value *out) {
    (void)out;
    wkl_task *task = data;
    if (task->state == NULL) {
        return WK_READY;
    }
    task->cx = cx;
    step next = STEP_AGAIN;
    if (task->root.is_cancelled && task->current == NULL) {
        /* It has never run, so it has nothing to clean up. */
        wkl_store_cancellation(task);
        next = STEP_ENDED;
    } else if (task->state->preempted != NULL && task->state->preempted != task) {
        wkl_hold(task);
        return WK_PENDING;
    }
    while (next == STEP_AGAIN) {
        next = advance(task);
    }
    if (next == STEP_ENDED) {
        wkl_state *state = task->state;
        retire(task);
        wkl_trim_anchors(state);
        return WK_READY;
    }
    if (task->timers != 0) {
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
        retire(task);
    }
    wk_free(task, sizeof *task);
}

static const wk_future_vtable task_vtable = {.size = sizeof task_vtable,
                                             .name = "Lua task",
                                             .poll = poll_task,
                                             .drop = drop_task,
                                             .cancel = cancel_task};

static char *append(char *end, const char *text) {
    size_t length = strnlen(text, LUA_IDSIZE);
    return (char *)memcpy(end, text, length) + length;
}

/* Writes "file:line" or "name (file:line)". snprintf would cost as much as the rest of a spawn. */
static const char *write_label(lua_State *L, const char *name, char label[LABEL_SIZE]) {
    lua_Debug frame;
    if (!wkl_find_caller(L, &frame)) {
        return name;
    }
    char digits[12] = {0};
    char *first = &digits[sizeof digits - 1];
    for (int line = frame.currentline; line > 0; line /= 10) {
        *--first = (char)('0' + line % 10);
    }
    *--first = ':';
    char *end = name != NULL ? append(append(label, name), " (") : label;
    end = append(append(end, frame.short_src), first);
    if (name != NULL) {
        *end++ = ')';
    }
    *end = '\0';
    return label;
}

/* Moves the function and its arguments to a new coroutine, which takes their place. */
static lua_State *make_coroutine(wkl_state *state, lua_State *L, int index) {
    int count = lua_gettop(L) - index + 1;
    lua_State *coroutine = lua_newthread(L);
    lua_insert(L, index);
    if (count > LUA_MINSTACK - 2 && !lua_checkstack(coroutine, count + 2)) {
        wkl_error(L, "too many arguments for a task");
    }
    wkl_push_kept(state, coroutine, WKL_KEPT_TASK_BODY);
    wkl_push_kept(state, coroutine, WKL_KEPT_NOTE_ERROR);
    lua_xmove(L, coroutine, count);
    wkl_watch_coroutine(state, coroutine);
    return coroutine;
}

/* Anchors the two values on top of the stack: both, or neither if it raises. */
static void anchor_pair(wkl_state *state, lua_State *L, wkl_anchor anchors[2]) {
    while (state->anchors.free_count < 2) {
        wkl_add_free_anchor(state, L);
    }
    lua_pushvalue(L, -2);
    anchors[0] = wkl_anchor_new(state, L);
    lua_pushvalue(L, -1);
    anchors[1] = wkl_anchor_new(state, L);
}

static wk_status start(wkl_task *task, const char *label, uint32_t flags) {
    wk_spawn_options options = {.size = sizeof options, .flags = flags, .name = label};
    wk_join *join = NULL;
    wkl_task_object *object = task->object;
    wk_status status =
        wk_local_set_spawn(task->state->set, (wk_future){task, &task_vtable}, &options, &join);
    if (object->task != NULL) {
        /* The runtime keeps its task alive for as long as it keeps ours. */
        task->runtime_task = wk_join_task(join);
    } else if (status == WK_OK) {
        status = WK_E_CLOSED;
    }
    wk_join_detach(join);
    return status;
}

wkl_task *wkl_spawn(wkl_state *state, lua_State *L, int index, const char *name, uint32_t flags) {
    wk_status status = wkl_state_start(state);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    char buffer[LABEL_SIZE];
    const char *label = write_label(L, name, buffer);
    int arguments = lua_gettop(L) - index + 2;
    lua_State *coroutine = make_coroutine(state, L, index);
    wkl_task_object *object = wkl_new(L, &wkl_task_class);
    wkl_anchor anchors[2];
    anchor_pair(state, L, anchors);
    lua_remove(L, index);

    wkl_task *task = wk_alloc(sizeof *task);
    if (task == NULL) {
        wkl_anchor_free(state, &anchors[0]);
        wkl_anchor_free(state, &anchors[1]);
        wkl_raise_status(L, WK_E_NO_MEMORY);
        return NULL;
    }
    memset(task, 0, offsetof(wkl_task, scratch));
    task->state = state;
    task->coroutine = coroutine;
    task->arguments = arguments;
    task->object = object;
    task->coroutine_anchor = anchors[0];
    task->object_anchor = anchors[1];
    object->task = task;
    wkl_list_init(&task->joiners);
    wkl_list_append(&state->tasks, &task->in_state);
    wkl_block_push(task, &task->root, WKL_BLOCK_TASK);
    if (state->running != NULL && state->running->context.kind != WK_NIL) {
        (void)wk_value_clone(&state->running->context, &task->context);
    }
    status = start(task, label, flags);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    return task;
}
