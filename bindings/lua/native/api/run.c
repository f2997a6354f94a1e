/* Driving a state: wk.run and wk.tick. */
#include "api/api.h"
#include "api/interrupt.h"
#include "base/arguments.h"
#include "task/failure.h"
#include "task/origin.h"
#include "task/task.h"

#include <stdio.h>

#define FILE_CALL_LIMIT (10 * WK_SECOND)

typedef struct run {
    wkl_state *state;
    wkl_interrupts interrupts;
    int interrupts_handled;
    wkl_anchor deadlock; /* its message */
    bool is_deadlocked;
    const wkl_task_object *main_task;

    /* The bounded wait, at the end, for what was written. */
    wk_future file_call_limit;
    wk_future drain;
    bool is_hurried; /* Ctrl-C has ended the wait for closed streams */
    bool is_stuck;
    wk_value drained; /* the drain's outcome */
} run;

static bool has_file_calls(const wkl_state *state) {
    wk_metrics metrics = {.size = sizeof metrics};
    return wk_handle_metrics(state->handle, &metrics) == WK_OK &&
           metrics.blocking_jobs + metrics.ring_jobs > 0;
}

static bool has_draining_task(wkl_state *state) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        if (WKL_ITEM(link, wkl_task, in_state)->wait.phase == WKL_PHASE_DRAINING) {
            return true;
        }
    }
    return false;
}

/* While tasks outlast the main one. True once one has waited too long for a file call that began
 * before it was cancelled, as on a stalled disk. */
static bool is_stuck(run *self, wk_context *cx) {
    wkl_state *state = self->state;
    while (self->file_call_limit.vtable != NULL || has_file_calls(state)) {
        if (self->file_call_limit.vtable == NULL) {
            self->file_call_limit = wk_sleep(state->handle, FILE_CALL_LIMIT);
        }
        wk_value result = wk_nil();
        wk_poll outcome = wk_future_poll(self->file_call_limit, cx, &result);
        wk_value_drop(&result);
        if (outcome != WK_PENDING) {
            wk_future_drop(&self->file_call_limit);
        }
        if (outcome != WK_READY) {
            break;
        }
        if (has_file_calls(state) && has_draining_task(state)) {
            self->is_stuck = true;
            return true;
        }
    }
    return false;
}

/* Once no task is left. True when the wait for closed streams is over. */
static bool drain(run *self, wk_context *cx) {
    wk_future_drop(&self->file_call_limit);
    if (self->drain.vtable == NULL) {
        self->drain = wk_handle_drain(self->state->handle, WK_DRAIN_PATIENCE,
                                      self->is_hurried ? 0 : WK_DRAIN_LIMIT);
    }
    return wk_future_poll(self->drain, cx, &self->drained) != WK_PENDING;
}

static int report_losses(lua_State *L) {
    const run *self = lua_touserdata(L, 1);
    if (self->is_stuck) {
        wkl_push_error_table(self->state, L, WK_E_TIMEOUT,
                             "gave up waiting for a call on a file, which may be incomplete");
        wkl_report(self->state, L);
    }
    if (wkl_is_loss(&self->drained)) {
        wkl_push_error_table(self->state, L, wk_error_status(&self->drained),
                             wk_error_message(&self->drained));
        wkl_report(self->state, L);
    }
    return 0;
}

/* Reports what was given up as an unhandled error, and releases all. */
static void end_drain(run *self) {
    wk_future_drop(&self->file_call_limit);
    wk_future_drop(&self->drain);
    if (self->is_stuck || wkl_is_loss(&self->drained)) {
        wkl_state_call(self->state, report_losses, self);
    }
    wk_value_drop(&self->drained);
}

void wkl_note_stall(void *data) {
    wkl_state *state = data;
    if (state->is_exported) {
        return;
    }
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        const wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if ((task->wait.flags & WKL_WAIT_EXTERNAL) || wkl_waits_on_shared_channel(task)) {
            return;
        }
    }
    state->observer.has_stalled = true;
    wk_waker_wake(state->observer.waker);
}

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
    wkl_cancel_tasks(self->state);
    /* They may have been cancelled before, and then nothing would wake this. */
    wk_waker_wake(self->state->observer.waker);
}

static wk_poll poll_run(void *data, wk_context *cx, wk_value *out) {
    (void)out;
    run *self = data;
    wkl_state *state = self->state;
    int interrupts = wkl_poll_interrupts(&self->interrupts, cx);
    if (interrupts != self->interrupts_handled) {
        self->interrupts_handled = interrupts;
        /* The second Ctrl-C ends the drain, and so does one that comes during it. */
        self->is_hurried = interrupts > 1 || self->drain.vtable != NULL;
        wk_future_drop(&self->drain);
        if (interrupts == 1) {
            wkl_cancel_tasks(state);
        } else {
            wkl_drop_tasks(state);
        }
    }
    if (state->observer.has_stalled) {
        state->observer.has_stalled = false;
        break_deadlock(self);
    }
    if (!wkl_wind_down(state, cx)) {
        if (self->main_task->status == WKL_RUNNING || !is_stuck(self, cx)) {
            return WK_PENDING;
        }
        wkl_drop_tasks(state);
    }
    return drain(self, cx) ? WK_READY : WK_PENDING;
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
        /* Of a table, the interpreter would show only that it is one. */
        lua_rawgeti(L, -2, WKL_FAILURE_ERROR);
        wkl_push_error_text(L, -1);
        fprintf(stderr, "wakeful: wakeful.run raises %s from a task with this %s\n",
                lua_istable(L, -2) ? lua_tostring(L, -1) : "an error", lua_tostring(L, -3));
        lua_pop(L, 2);
    }
    lua_pop(L, 2);
}

static void describe_run(void *data, wk_description *out) {
    (void)data;
    wk_describe_proxy(out);
}

static int run_function(lua_State *L) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "wakeful.run", .poll = poll_run, .describe = describe_run};
    wkl_check_callable(L, 1);
    wk_runtime *runtime = check_can_drive(L);
    if (wk_is_polling()) {
        return wkl_raise_status(L, WK_E_NESTED);
    }
    wkl_state *state = wkl_state_of(L);
    run self = {.state = state};
    wkl_task *task = wkl_spawn(L, 1, "main");
    wkl_task_object *main_task = task->outcome.object;
    self.main_task = main_task;
    wkl_await_task(task);
    task->outcome.is_main = true;

    state->observer.has_stalled = false;
    wkl_watch_interrupts(&self.interrupts, state);
    wk_status status = wk_runtime_block_on(runtime, (wk_future){&self, &vtable}, NULL);
    wkl_unwatch_interrupts(&self.interrupts);
    wkl_stop_observing(state);
    end_drain(&self);

    bool was_stopped = self.interrupts.count > 0 || self.is_deadlocked;
    bool has_failure = main_task->status == WKL_FAILED && main_task->result_count > 0;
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
        wkl_push_seconds(L, timeout);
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
