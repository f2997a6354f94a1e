#include "task/life.h"
#include "task/describe.h"
#include "task/failure.h"
#include "task/hold.h"
#include "task/task.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_RESCUES = 16 };

typedef enum step { STEP_SUSPENDED, STEP_AGAIN, STEP_ENDED } step;

static bool has_many_arguments(const wkl_task *task) {
    return task->life.arguments > LUA_MINSTACK / 2;
}

/* Makes a coroutine with room for the task's values. */
static int make_coroutine(lua_State *L) {
    wkl_task *task = lua_touserdata(L, 1);
    lua_State *coroutine = lua_newthread(L);
    if (has_many_arguments(task)) {
        task->life.is_pinned = true;
        if (!lua_checkstack(coroutine, task->life.arguments + 4)) {
            return luaL_error(L, "too many arguments");
        }
    }
    wkl_give_hook(task->state, L, coroutine);
    task->life.coroutine_anchor = wkl_anchor_new(&task->state->anchors, L);
    task->coroutine = coroutine;
    return 0;
}

static void push_start_values(wkl_task *task) {
    lua_State *L = task->coroutine;
    int count = task->life.arguments - 1;
    if (count <= WKL_START_SLOTS) {
        for (int slot = 0; slot < count; slot++) {
            wkl_push_anchored(&task->state->anchors, L, task->wait.start_values[slot]);
        }
        return;
    }
    wkl_push_anchored(&task->state->anchors, L, task->wait.start_values[0]);
    int table = lua_gettop(L);
    for (int position = 1; position <= count; position++) {
        lua_rawgeti(L, table, position);
    }
    lua_remove(L, table);
}

static void forget_start_values(wkl_task *task) {
    for (int slot = 0; slot < WKL_START_SLOTS; slot++) {
        wkl_anchor_free(&task->state->anchors, &task->wait.start_values[slot]);
    }
}

static bool can_use_spare(const wkl_task *task) {
    const wkl_state *state = task->state;
    return state->spares.coroutine != NULL && !has_many_arguments(task) && !state->hooks.was_used;
}

/* Pushes what comes before the task's function. */
static void push_body(wkl_task *task) {
    wkl_state *state = task->state;
    if (state->memory.limit != 0) {
        wkl_count_launch(task);
    }
    wkl_push_kept(state, task->coroutine, WKL_KEPT_TASK_BODY);
    if (WKL_HAS_CONTINUATIONS) {
        wkl_push_kept(state, task->coroutine, WKL_KEPT_NOTE_ERROR);
    }
}

/* Without continuations the body is xpcall or its like, whose handler comes after the function. */
static void insert_handler(wkl_task *task) {
    if (!WKL_HAS_CONTINUATIONS) {
        wkl_push_kept(task->state, task->coroutine, WKL_KEPT_NOTE_ERROR);
        lua_insert(task->coroutine, WKL_FUNCTION_INDEX + 1);
    }
}

/* Readies a coroutine for the first resume. False if memory is short. */
static bool launch(wkl_task *task) {
    wkl_state *state = task->state;
    if (can_use_spare(task)) {
        wkl_take_spare_coroutine(task);
    } else {
        wkl_begin_leniency(&state->memory);
        int status = wkl_protected(state->helper, make_coroutine, task, 0, 0);
        wkl_end_leniency(&state->memory);
        if (status != LUA_OK) {
            lua_pop(state->helper, 1);
            return false;
        }
    }
    push_body(task);
    push_start_values(task);
    insert_handler(task);
    forget_start_values(task);
    return true;
}

/* Pops the task's function and arguments, or their table. They go straight to a spare coroutine if
 * there is one. */
static void take_start_values(wkl_task *task, lua_State *L, int slots) {
    if (can_use_spare(task) && slots == task->life.arguments - 1) {
        wkl_take_spare_coroutine(task);
        push_body(task);
        lua_xmove(L, task->coroutine, slots);
        insert_handler(task);
        return;
    }
    for (int slot = slots - 1; slot >= 0; slot--) {
        if (lua_isnil(L, -1)) {
            lua_pop(L, 1);
        } else {
            task->wait.start_values[slot] = wkl_anchor_new(&task->state->anchors, L);
        }
    }
}

/* Lets go of the state. Afterwards the task is an empty shell until the runtime frees it. */
static void retire(wkl_state *state, wkl_task *task) {
    if (task->coroutine == NULL) {
        forget_start_values(task);
    }
    wkl_wait_clear(task);
    if (task->life.is_metered) {
        wkl_drop_value(&task->metered->poll.result);
    }
    if (wkl_has_annex(task)) {
        wkl_retire_annex(task);
    }
    wkl_retire_blocks(task);
    state->task_count--;
    if (state->memory.limit != 0) {
        wkl_uncount_task(task);
    }
    wkl_retire_outcome(task);
    wkl_keep_spares(task); /* no sooner, since a value's release may make a call that takes them */
    wkl_anchor_free(&state->anchors, &task->outcome.object_anchor);
    wkl_anchor_free(&state->anchors, &task->life.coroutine_anchor);
    wkl_unlink(&task->in_state);
    if (task->life.is_metered) {
        wkl_retire_preemption(task);
    }
    if (task->outcome.is_awaited && --state->observer.awaited == 0) {
        wk_waker_wake(state->observer.waker);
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

/* Pushes the failure of a task whose coroutine cannot go on. */
static void push_mishap(wkl_task *task, lua_State *L) {
    wkl_state *state = task->state;
    int status = lua_status(task->coroutine);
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
}

/* Moves the task to a new coroutine, which runs its cleanup and fails it. */
static int replace_coroutine(lua_State *L) {
    wkl_task *task = lua_touserdata(L, 1);
    wkl_state *state = task->state;
    wkl_push_kept(state, L, WKL_KEPT_TASK_RESCUE);
    if (state->slice.abandons) {
        wkl_push_error_table(state, L, WK_E_CANCELLED, "cancelled");
    } else {
        push_mishap(task, L);
    }
    wkl_close_coroutine(task->coroutine);

    lua_State *coroutine = lua_newthread(L);
    wkl_give_hook(state, L, coroutine);
    wkl_anchor_set(&state->anchors, L, task->life.coroutine_anchor);
    lua_xmove(L, coroutine, 2);
    task->coroutine = coroutine;
    task->life.arguments = 1;
    task->life.is_ending = true;
    return 0;
}

/* The coroutine cannot go on, and has not run the task's cleanup. */
static WKL_COLD step rescue(wkl_task *task) {
    wkl_wait_clear(task);
    wkl_begin_leniency(&task->state->memory);
    bool is_replaced =
        task->life.rescues++ < MOST_RESCUES && wkl_state_call(task->state, replace_coroutine, task);
    task->state->slice.abandons = false;
    if (is_replaced) {
        return STEP_AGAIN;
    }
    wkl_store_memory_error(task);
    return STEP_ENDED;
}

static int resume_coroutine(wkl_task *task) {
    wkl_state *state = task->state;
    int arguments = task->life.arguments;
    if (wkl_likely(arguments < 0)) {
        arguments = wkl_ready_resume(task);
    }
    wkl_state *outer = wkl_active_state;
    wkl_active_state = state;
    state->coroutines.current = task->coroutine;
    state->slice.coroutine = task->coroutine;
    atomic_signal_fence(memory_order_release); /* the handler of Ctrl-C reads both */
    state->running = task;
    task->life.arguments = -1;
    if (wkl_unlikely(state->config.on_enter != NULL)) {
        state->config.on_enter(state->config.data);
    }
    int status = wkl_resume(task->coroutine, NULL, arguments, NULL);
    if (wkl_unlikely(state->config.on_leave != NULL)) {
        state->config.on_leave(state->config.data);
    }
    wkl_active_state = outer;
    state->running = NULL;
    state->slice.coroutine = NULL;
    state->coroutines.resumed = NULL;
    return status;
}

/* Without continuations the body is only the protected call, and the coroutine is used a second
 * time for the rest. The frames that the outcome came from have left room for two more values. */
static step end_after_body(wkl_task *task) {
    lua_State *L = task->coroutine;
    if (wkl_store_plain_outcome(task)) {
        return STEP_ENDED;
    }
    wkl_push_kept(task->state, L, WKL_KEPT_END_TASK);
    lua_insert(L, 1);
    wkl_push_integer(L, (int64_t)task->blocks.root.id);
    lua_insert(L, 2);
    task->life.arguments = lua_gettop(L) - 1;
    task->life.is_ending = true;
    return STEP_AGAIN;
}

static step resume(wkl_task *task) {
    wkl_state *state = task->state;
    if (wkl_unlikely(wkl_has_user_hook(&state->hooks))) {
        wkl_sync_hooks(state, task->coroutine);
    }
    int status = resume_coroutine(task);
    if (wkl_likely(status == LUA_YIELD && wkl_take_suspension(task, task->coroutine))) {
        bool is_unpolled = !WKL_KNOWS_YIELDABLE && task->wait.phase == WKL_PHASE_UNPOLLED;
        return is_unpolled ? STEP_AGAIN : STEP_SUSPENDED;
    }
    wkl_notice_hook(state, task->coroutine);
    if (!WKL_HAS_CONTINUATIONS && status == LUA_OK && !task->life.is_ending) {
        return end_after_body(task);
    }
    return task->outcome.object->status != WKL_RUNNING ? STEP_ENDED : rescue(task);
}

/* coroutine.close may have emptied the stack that the future borrows from. Forgets the wait if that
 * befell an inner coroutine, and returns true if it befell the task's own. */
static bool was_closed(wkl_task *task) {
    if (LUA_VERSION_NUM < 504) {
        return false;
    }
    if (lua_status(task->coroutine) != LUA_YIELD) {
        return true;
    }
    if (wkl_unlikely(task->wait.waiter == WKL_WAITER_INNER) &&
        lua_status(task->annex->waiter) != LUA_YIELD) {
        wkl_wait_clear(task);
    }
    return false;
}

/* A yield is a longjmp, after which the processor mispredicts every return up to the runtime's
 * loop. So `resume` has this one caller, which lets the compiler make a single frame of the whole
 * poll. */
static step advance(wkl_task *task) {
    if (wkl_unlikely(task->life.arguments >= 0)) {
        task->life.has_begun = true;
        if (task->coroutine == NULL && !launch(task)) {
            wkl_store_memory_error(task);
            return STEP_ENDED;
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
    bool is_metered = task->life.is_metered;
    wkl_poll on_stack;
    on_stack.result.kind = WK_NIL;
    task->poll = wkl_unlikely(is_metered) ? &task->metered->poll : &on_stack;
    task->poll->cx = cx;
    step next = STEP_AGAIN;
    if (wkl_unlikely(task->blocks.root.is_cancelled) && !task->life.has_begun) {
        /* It has never run, so it has nothing to clean up. */
        wkl_store_cancellation(task);
        next = STEP_ENDED;
        is_metered = false;
    } else if (wkl_unlikely(is_metered) && !wkl_slice_enter(task)) {
        return WK_PENDING;
    }
    while (next == STEP_AGAIN) {
        next = advance(task);
    }
    if (wkl_unlikely(is_metered)) {
        wkl_slice_leave(task);
    }
    wkl_drop_value(&on_stack.result);
    if (next == STEP_ENDED) {
        wkl_state *state = task->state;
        retire(state, task);
        if (wkl_anchors_are_sparse(&state->anchors)) {
            wkl_state_call(state, wkl_anchors_trim, &state->anchors);
        }
        return WK_READY;
    }
    if (wkl_unlikely(task->block_timers != 0)) {
        wkl_poll_timers(task, true);
    }
    return WK_PENDING;
}

static void cancel_task(void *data) {
    wkl_task *task = data;
    if (task->state != NULL) {
        wkl_cancel(&task->blocks.root);
    }
}

static size_t task_size(bool is_metered) {
    return sizeof(wkl_task) + (is_metered ? sizeof(wkl_metered) : 0);
}

static void drop_task(void *data) {
    wkl_task *task = data;
    if (task->state != NULL) {
        retire(task->state, task);
    }
    if (task->scratch != NULL) {
        wk_free(task->scratch, sizeof *task->scratch);
    }
    if (wkl_has_annex(task)) {
        wkl_free_annex(task);
    }
    wk_free(task, task_size(task->life.is_metered));
}

static const wk_future_vtable task_vtable = {.size = sizeof task_vtable,
                                             .name = "Lua task",
                                             .poll = poll_task,
                                             .drop = drop_task,
                                             .cancel = cancel_task,
                                             .describe = wkl_describe_task};

static wk_status start(wkl_task *task, lua_State *L, const char *name, uint32_t flags) {
    char label[WKL_LABEL_SIZE];
    int level = flags & WK_SPAWN_IDLE ? 0 : 1; /* a host may call from a hook, which has no frame */
    wk_spawn_options options = {.size = sizeof options, .flags = flags};
    task->life.site_offset = wkl_label(&task->state->sites, L, level, name, label, &options);
    wk_join *join = NULL;
    wkl_task_object *object = task->outcome.object;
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

/* Pushes a shallow copy of the task's wk.context. */
static WKL_COLD void push_copy_of_locals(lua_State *L, const wkl_task *task) {
    luaL_checkstack(L, LUA_MINSTACK / 2, NULL);
    wkl_push_anchored(&task->state->anchors, L, task->annex->locals);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, -3);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_remove(L, -2);
}

/* NULL if memory is short. */
static wkl_task *allocate_task(wkl_state *state, bool needs_annex) {
    size_t size = task_size(state->meter.is_on);
    wkl_task *task = wk_alloc(size);
    if (task == NULL) {
        return NULL;
    }
    memset(task, 0, size);
    task->state = state;
    task->annex = &wkl_blank_annex;
    task->life.is_metered = state->meter.is_on;
    if (needs_annex && wkl_try_annex(task) == NULL) {
        wk_free(task, size);
        return NULL;
    }
    return task;
}

bool wkl_is_ready_for_call(const wkl_state *state, int count) {
    return state->spares.object != NULL && state->running == NULL && count <= WKL_START_SLOTS &&
           count < state->anchors.free_count && wkl_has_room_for_task(state);
}

wk_status wkl_task_new(wkl_state *state, lua_State *L, int index, const wkl_class *type,
                       const char *name, uint32_t flags, wkl_task **out) {
    if (!wkl_has_room_for_task(state)) {
        wkl_check_room_for_task(state, L);
    }
    if (state->running != NULL) {
        wkl_notice_hook(state, WKL_HAS_CONTINUATIONS ? state->running->coroutine
                                                     : state->coroutines.current);
    } else if (state->task_count == 0) {
        wkl_renew_main_hook(state);
    }
    int count = lua_gettop(L) - index + 1;
    int slots = count > WKL_START_SLOTS ? 1 : count;
    if (count > WKL_START_SLOTS) {
        wkl_pack(L, count);
    }
    bool inherits = state->running != NULL && state->running->annex->locals != 0;
    if (wkl_unlikely(inherits)) {
        push_copy_of_locals(L, state->running);
    }
    bool is_call = flags & WK_SPAWN_IDLE;
    if (!is_call && count <= WKL_START_SLOTS) {
        wkl_make_spare_coroutine(state, L);
    }
    /* From here on no finalizer runs, which could take the spare, unless a handle is made. */
    wkl_task_object *object = is_call && state->spares.object != NULL ? NULL : wkl_new(L, type);
    wkl_anchors_reserve(&state->anchors, L, slots + 1 + inherits);
    bool has_context = state->running != NULL && state->running->annex->context.kind != WK_NIL;
    wkl_task *task = *out = allocate_task(state, is_call || inherits || has_context);
    if (task == NULL) {
        return WK_E_NO_MEMORY;
    }

    /* Nothing raises from here on. */
    if (object == NULL) {
        wkl_take_spare_handle(task);
    } else {
        if (!is_call) {
            lua_pushvalue(L, -1);
            lua_insert(L, index);
        }
        task->outcome.object = object;
        task->outcome.object_anchor = wkl_anchor_new(&state->anchors, L);
    }
    if (wkl_unlikely(inherits)) {
        wkl_own_annex(task)->locals = wkl_anchor_new(&state->anchors, L);
    }
    task->life.arguments = count + 1;
    task->outcome.object->task = task;
    task->outcome.is_unseen = is_call;
    wkl_list_append(&state->tasks, &task->in_state);
    state->task_count++;
    if (state->memory.limit != 0) {
        wkl_count_task(task);
    }
    take_start_values(task, L, slots);
    wkl_block_push(task, &task->blocks.root, WKL_BLOCK_TASK);
    if (task->life.is_metered) {
        task->metered->preemption.origin = state->running != NULL && !is_call
                                               ? state->running->metered->preemption.origin
                                               : (uint32_t)task->blocks.root.id;
    }
    if (has_context) {
        (void)wk_value_clone(&state->running->annex->context, &wkl_own_annex(task)->context);
    }
    return start(task, L, name, flags);
}
