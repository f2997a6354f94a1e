/* Driving a state: wk.run, wk.tick, and winding its tasks down. */
#include "ending.h"
#include "interrupt.h"
#include "module.h"
#include "task.h"

#include <stdio.h>

void wkl_observe(wkl_state *state, wk_waker waker) {
    if (!wk_waker_equal(state->observer, waker)) {
        wk_waker_drop(state->observer);
        state->observer = wk_waker_clone(waker);
    }
}

static void await_task(wkl_task *task) {
    task->state->awaited += !task->is_awaited;
    task->is_awaited = true;
}

/* A scope cancels its own children, when its shields allow. */
static void cancel_tasks(wkl_state *state) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if (task->scope == NULL) {
            await_task(task);
            wkl_cancel(&task->root);
        }
    }
}

/* True once no task is left. Tasks that cleanup spawns may serve it, so they are cancelled only
 * after the awaited ones have ended. */
static bool wind_down(wkl_state *state, const wk_context *cx) {
    wkl_observe(state, cx->waker);
    if (state->awaited == 0) {
        cancel_tasks(state);
    }
    return wkl_list_is_empty(&state->tasks);
}

typedef struct run {
    wkl_state *state;
    wkl_interrupts interrupts;
    int interrupts_handled;
    wkl_anchor deadlock; /* its message */
    bool is_deadlocked;
    const wkl_task_object *main_task;
    wkl_ending ending;
} run;

static int describe_deadlock(lua_State *L) {
    run *self = lua_touserdata(L, 1);
    lua_pushliteral(L, "deadlock: every task waits for something that can never happen\n");
    wkl_push_dump(self->state, L);
    lua_concat(L, 2);
    self->deadlock = wkl_anchor_new(&self->state->anchors, L);
    return 0;
}

static void break_deadlock(run *self) {
    if (self->is_deadlocked) {
        wkl_drop_tasks(self->state);
        return;
    }
    self->is_deadlocked = true;
    wkl_state_call(self->state, describe_deadlock, self);
    cancel_tasks(self->state);
    /* They may have been cancelled before, and then nothing would wake this. */
    wk_waker_wake(self->state->observer);
}

static wk_poll poll_run(void *data, wk_context *cx, wk_value *out) {
    (void)out;
    run *self = data;
    wkl_state *state = self->state;
    int interrupts = wkl_poll_interrupts(&self->interrupts, cx);
    if (interrupts != self->interrupts_handled) {
        self->interrupts_handled = interrupts;
        wkl_ending_interrupt(&self->ending, interrupts);
        if (interrupts == 1) {
            cancel_tasks(state);
        } else {
            wkl_drop_tasks(state);
        }
    }
    if (state->has_stalled) {
        state->has_stalled = false;
        break_deadlock(self);
    }
    if (!wind_down(state, cx)) {
        if (self->main_task->outcome == WKL_RUNNING || !wkl_ending_is_stuck(&self->ending, cx)) {
            return WK_PENDING;
        }
        wkl_drop_tasks(state);
    }
    return wkl_ending_drain(&self->ending, cx) ? WK_READY : WK_PENDING;
}

wk_runtime *wkl_own_runtime(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    if (state->config.set != NULL) {
        wkl_error(L, "%s cannot be used here, because the host drives this state's tasks",
                  wkl_function_name(L));
    }
    wkl_handle(L);
    return state->runtime;
}

static wk_runtime *check_can_drive(lua_State *L) {
    wk_runtime *runtime = wkl_own_runtime(L);
    const wkl_state *state = wkl_state_of(L);
    if (state->running != NULL || wk_handle_holds_core(state->handle)) {
        wkl_error(L, "%s called inside a task; call the function directly, or use wakeful.spawn",
                  wkl_function_name(L));
    }
    wk_status status = wk_local_set_check(state->set);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    return runtime;
}

static int raise_stop(run *self, lua_State *L) {
    if (self->deadlock != 0) {
        wkl_push_anchored(&self->state->anchors, L, self->deadlock);
        wkl_anchor_free(&self->state->anchors, &self->deadlock);
    } else if (self->is_deadlocked) {
        lua_pushliteral(L, "deadlock");
    } else {
        wkl_push_error_table(self->state, L, WK_E_CANCELLED, "interrupted");
    }
    return lua_error(L);
}

/* True if the only C function below the running one is the outermost, as in the `lua` program. Then
 * no pcall or coroutine of the script can catch an error. */
static bool is_unprotected(lua_State *L) {
    const int levels_worth_a_look = 100;
    lua_Debug frame;
    bool is_main_thread = lua_pushthread(L);
    lua_pop(L, 1);
    for (int level = 1; level < levels_worth_a_look && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "S", &frame);
        if (frame.what[0] == 'C') {
            return is_main_thread && !lua_getstack(L, level + 1, &frame);
        }
    }
    return false;
}

/* The error has to stay the same value, so it cannot carry these to the interpreter. */
static void show_frames(lua_State *L) {
    wkl_get_attached(L, 1);
    lua_rawgeti(L, -1, WKL_FAILURE_TRACEBACK);
    if (lua_isstring(L, -1)) {
        fprintf(stderr, "wakeful: wakeful.run raises an error from a task with this %s\n",
                lua_tostring(L, -1));
    }
    lua_pop(L, 2);
}

static int run_function(lua_State *L) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "wakeful.run", .poll = poll_run};
    wkl_check_callable(L, 1);
    wk_runtime *runtime = check_can_drive(L);
    if (wk_is_polling()) {
        return wkl_raise_status(L, WK_E_NESTED);
    }
    wkl_state *state = wkl_state_of(L);
    run self = {.state = state, .ending.state = state};
    wkl_task *task = wkl_spawn(state, L, 1, "main", 0);
    wkl_task_object *main_task = task->object;
    self.main_task = main_task;
    await_task(task);
    task->is_main = true;

    state->has_stalled = false;
    wkl_watch_interrupts(&self.interrupts, state);
    wk_status status = wk_runtime_block_on(runtime, (wk_future){&self, &vtable}, NULL);
    wkl_unwatch_interrupts(&self.interrupts);
    wkl_observe(state, (wk_waker){0});
    wkl_drop_tasks(state);
    wkl_ending_report(&self.ending);

    bool was_stopped = self.interrupts.count > 0 || self.is_deadlocked;
    bool has_failure = main_task->outcome == WKL_FAILED && main_task->result_count > 0;
    if (was_stopped && has_failure) {
        wkl_get_attached(L, 1);
        wkl_report(state, L);
    }
    wkl_report_unclaimed(state);
    if (was_stopped) {
        return raise_stop(&self, L);
    }
    if (has_failure && is_unprotected(L)) {
        show_frames(L);
    }
    return status == WK_OK ? wkl_push_outcome(state, L, 1) : wkl_raise_status(L, status);
}

static void push_timeout(lua_State *L, uint64_t timeout) {
    if (timeout == WK_FOREVER) {
        lua_pushnil(L);
    } else {
        lua_pushnumber(L, (lua_Number)timeout / (lua_Number)WK_SECOND);
    }
}

static int tick(lua_State *L) {
    uint64_t budget = lua_isnoneornil(L, 1) ? WK_FOREVER : wkl_check_duration(L, 1);
    wk_tick_report report = {.size = sizeof report};
    wk_status status = wk_runtime_tick(check_can_drive(L), budget, &report);
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    lua_pushboolean(L, report.timeout == 0);
    push_timeout(L, report.timeout);
    lua_pushstring(L, report.overrun_id != 0 ? report.overrun_name : NULL);
    return 3;
}

static int file_number(lua_State *L) {
    lua_pushinteger(L, wk_runtime_fd(wkl_own_runtime(L)));
    return 1;
}

static int next_timeout(lua_State *L) {
    push_timeout(L, wk_runtime_next_timeout(wkl_own_runtime(L)));
    return 1;
}

const wkl_function wkl_run_functions[] = {{"run", run_function, false},
                                          {"tick", tick, false},
                                          {"fileno", file_number, false},
                                          {"next_timeout", next_timeout, false},
                                          {0}};

typedef struct closer {
    wkl_state *state;
    wk_future grace;
    uint64_t deadline; /* of the grace, in real time */
    wk_future drain;   /* once the tasks are gone */
    bool is_complete;
    bool has_begun;
} closer;

static uint64_t real_time_until(uint64_t deadline) {
    uint64_t now = wkl_real_now();
    return deadline > now ? deadline - now : 0;
}

static wk_poll poll_drain(closer *self, wk_context *cx, wk_value *out) {
    wk_poll outcome = wk_future_poll(self->drain, cx, out);
    if (outcome == WK_PENDING || (self->is_complete && wkl_is_loss(out))) {
        return outcome;
    }
    wk_value_drop(out);
    return self->is_complete ? WK_READY : wk_poll_fail(out, WK_E_TIMEOUT);
}

static wk_poll poll_close(void *data, wk_context *cx, wk_value *out) {
    closer *self = data;
    wkl_state *state = self->state;
    if (self->drain.vtable != NULL) {
        return poll_drain(self, cx, out);
    }
    if (state->helper == NULL) {
        return WK_READY;
    }
    if (state->running != NULL) {
        return wk_poll_fail(out, WK_E_NESTED);
    }
    if (!self->has_begun) {
        self->has_begun = true;
        cancel_tasks(state);
    }
    self->is_complete = wind_down(state, cx);
    if (!self->is_complete && wk_future_poll(self->grace, cx, out) == WK_PENDING) {
        return WK_PENDING;
    }
    wk_value_drop(out);
    wk_future_drop(&self->grace);
    wkl_observe(state, (wk_waker){0});
    wkl_drop_tasks(state);
    wkl_report_unclaimed(state);
    self->drain = wk_handle_drain(state->handle, WK_FOREVER, real_time_until(self->deadline));
    return poll_drain(self, cx, out);
}

static void drop_close(void *data) {
    closer *self = data;
    wk_future_drop(&self->grace);
    wk_future_drop(&self->drain);
    wkl_state_release(self->state);
    wk_free(self, sizeof *self);
}

wk_future wk_lua_close(lua_State *L, uint64_t grace) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "wk_lua_close", .poll = poll_close, .drop = drop_close};
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || state->set == NULL) {
        return wk_ready(wk_nil());
    }
    closer *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    uint64_t now = wkl_real_now();
    *self = (closer){.state = wkl_state_retain(state),
                     .grace = wk_sleep(state->handle, grace),
                     .deadline = grace < WK_FOREVER - now ? now + grace : WK_FOREVER};
    return (wk_future){self, &vtable};
}
