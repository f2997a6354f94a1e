/* A job's way to its worker and back: the call, the task there, and the wait for its outcome. */
#include "api/pool.h"
#include "base/arguments.h"
#include "convert/copy.h"
#include "task/failure.h"
#include "task/origin.h"
#include "task/task.h"

#include <stdio.h>
#include <string.h>

/* A call's first two items say which function it is. */
enum { CALL_HEAD = 2 };

/* The cause of a job's error is a list. With a text, its first item is only the error's fields. */
enum { RAISED_VALUE, RAISED_TRACEBACK, RAISED_TEXT, RAISED_COUNT };

/* Copies. */

/* Copies the top `count` values into `out`, and pops them. Otherwise raises an error that calls
 * them `what`, counting from the one after the first `skipped`. */
static void copy_for_other_thread(lua_State *L, int count, int skipped, const char *what,
                                  wk_value *out) {
    char problem[256];
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    wkl_pack(L, count);
    if (wkl_sequence_to_value(wkl_state_of(L), L, -1, (size_t)count, out) != WK_OK) {
        (void)snprintf(problem, sizeof problem, "a job's %ss cannot be copied: %s", what,
                       wk_error_message(out));
    } else if (!wk_value_is_send(out)) {
        int position = skipped;
        while (wk_value_is_send(&out->as.list.items[position])) {
            position++;
        }
        (void)snprintf(problem, sizeof problem,
                       "a job's %s #%d cannot be copied: only data and channels can, and it is or "
                       "holds a function, a coroutine, a userdata or a table with a metatable",
                       what, position - skipped + 1);
    } else {
        lua_pop(L, 1);
        return;
    }
    wk_value_drop(out);
    wkl_error(L, "%s", problem);
}

/* Globals are the worker's own, so _ENV does not count. Stripped code has no names. */
static bool is_environment(lua_State *L, const char *name, int position) {
    bool is_unnamed = name[0] == '\0' || name[0] == '(';
    lua_getglobal(L, "_G");
    bool is_globals = lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return LUA_VERSION_NUM >= 502 &&
           (strcmp(name, "_ENV") == 0 || (is_unnamed && is_globals && position == 1));
}

static void check_no_upvalues(lua_State *L, int index) {
    int named = 0;
    const char *name = NULL;
    for (int position = 1; (name = lua_getupvalue(L, index, position)) != NULL; position++) {
        bool is_allowed = is_environment(L, name, position);
        lua_pop(L, 1);
        if (!is_allowed) {
            lua_pushfstring(L, "%s'%s'", named > 0 ? ", " : "", name);
            lua_concat(L, named++ > 0 ? 2 : 1);
        }
    }
    if (named > 0) {
        wkl_error(L,
                  "a job runs in another Lua state, so it cannot use the %s %s; pass values as "
                  "arguments, and require modules inside the function",
                  named > 1 ? "upvalues" : "upvalue", lua_tostring(L, -1));
    }
}

/* The buffer begins at the first piece, since lua_dump first reads the top of the stack. */
typedef struct dumper {
    luaL_Buffer buffer;
    bool has_begun;
    bool has_ended;
} dumper;

static int add_piece(lua_State *L, const void *piece, size_t size, void *data) {
    dumper *self = data;
    if (!self->has_begun) {
        self->has_begun = true;
        luaL_buffinit(L, &self->buffer);
    }
    if (piece == NULL && LUA_VERSION_NUM >= 505) {
        /* The last call. lua_dump then cuts the stack back, so the result takes a slot below. */
        self->has_ended = true;
        luaL_pushresult(&self->buffer);
        lua_replace(L, 1);
    } else {
        luaL_addlstring(&self->buffer, piece, size);
    }
    return 0;
}

/* Takes a Lua function, and returns its bytecode. */
static int to_bytecode(lua_State *L) {
    dumper self;
    self.has_begun = self.has_ended = false;
    lua_pushvalue(L, 1);
    if (wkl_dump_function(L, add_piece, &self) != 0) {
        return luaL_error(L, "this function cannot be copied to a worker");
    }
    if (self.has_ended) {
        lua_settop(L, 1);
    } else {
        luaL_pushresult(&self.buffer);
    }
    return 1;
}

void wkl_pack_call(lua_State *L, int index) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_type(L, index) == LUA_TSTRING) {
        wkl_check_text(L, index);
        wkl_check_text(L, index + 1);
    } else if (lua_isfunction(L, index)) {
        wkl_check_that(L, !lua_iscfunction(L, index), index,
                       "a C function cannot be copied; give its module and its name");
        check_no_upvalues(L, index);
        lua_pushcfunction(L, to_bytecode);
        lua_pushvalue(L, index);
        lua_call(L, 1, 1);
        lua_replace(L, index);
        lua_pushnil(L);
        lua_insert(L, index + 1);
    } else {
        wkl_type_error(L, index, "function or module name");
    }
    wk_value *call = wkl_new_opaque(L);
    lua_insert(L, index);
    copy_for_other_thread(L, lua_gettop(L) - index, CALL_HEAD, "argument", call);
}

static int push_items(lua_State *L, const wk_value *list) {
    wkl_state *state = wkl_state_of(L);
    int count = (int)list->as.list.count;
    luaL_checkstack(L, count + LUA_MINSTACK, "too many values");
    for (int position = 0; position < count; position++) {
        wkl_push_value(state, L, &list->as.list.items[position]);
    }
    return count;
}

/* On the worker. */

static void retain_job(void *job) {
    atomic_fetch_add(&((wkl_job *)job)->references, 1);
}

static void release_job(void *data) {
    wkl_job *job = data;
    if (atomic_fetch_sub(&job->references, 1) == 1) {
        wk_value_drop(&job->call);
        wk_free(job, sizeof *job);
    }
}

static const wk_host_type job_type = {.size = sizeof job_type,
                                      .flags = WK_SEND,
                                      .name = "job",
                                      .release = release_job,
                                      .retain = retain_job};

wkl_job *wkl_job_of(const wkl_task *task) {
    bool has_job = task != NULL && task->annex->context.kind == WK_HOST &&
                   task->annex->context.as.host.type == &job_type;
    return has_job ? task->annex->context.as.host.object : NULL;
}

int wkl_unpack_call(lua_State *L) {
    wkl_job *job = wkl_job_of(wkl_state_of(L)->running);
    if (job == NULL || job->call.kind != WK_LIST) {
        return wkl_error(L, "there is no job to start");
    }
    int count = push_items(L, &job->call);
    wk_value_drop(&job->call); /* a job may run for long, and its arguments may be large */
    return count;
}

static wk_poll export_results(void *data, lua_State *L, wk_value *out) {
    (void)data;
    copy_for_other_thread(L, lua_gettop(L), 0, "result", out);
    return WK_READY;
}

static bool can_cross(wkl_state *state, lua_State *L, int index) {
    wk_value copy = wk_nil();
    bool can = wkl_to_value(state, L, index, &copy) == WK_OK && wk_value_is_send(&copy) &&
               copy.kind != WK_ERROR;
    wk_value_drop(&copy);
    return can;
}

/* Replaces the value on top of the stack by a table of those of its fields that can be copied. */
static void reduce_to_fields(wkl_state *state, lua_State *L) {
    int error = lua_gettop(L);
    lua_newtable(L);
    for (lua_pushnil(L); lua_istable(L, error) && lua_next(L, error); lua_pop(L, 1)) {
        if (can_cross(state, L, -2) && can_cross(state, L, -1)) {
            lua_pushvalue(L, -2);
            lua_pushvalue(L, -2);
            lua_rawset(L, error + 1);
        }
    }
    lua_settop(L, error + 1);
    lua_remove(L, error);
}

/* Its status is never WK_E_CANCELLED, which would say that the job has had no outcome. */
static void export_failure(wkl_state *state, lua_State *L, int index, wk_value *out) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    wkl_push_failure_text(L, index);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    if (can_cross(state, L, -1)) {
        lua_pushnil(L);
    } else {
        wkl_push_error_text(L, -1);
        lua_insert(L, -2);
        reduce_to_fields(state, L);
        lua_insert(L, -2);
    }
    lua_rawgeti(L, index, WKL_FAILURE_TRACEBACK);
    lua_insert(L, -2);
    wkl_pack(L, RAISED_COUNT);
    wk_value raised = wk_nil();
    if (wkl_sequence_to_value(state, L, -1, RAISED_COUNT, &raised) != WK_OK) {
        wk_value_drop(&raised);
    }
    *out = wk_error_new(WK_E_FAILED, lua_tostring(L, -2), raised);
    lua_pop(L, 2);
}

static wk_future start_job(void *data, void *object) {
    wkl_job *job = data;
    wkl_worker *worker = object;
    if (atomic_load(&worker->pool->phase) != WKL_POOL_OPEN ||
        atomic_exchange(&job->is_claimed, true)) {
        return wk_fail(WK_E_CANCELLED);
    }
    atomic_store(&job->worker, worker);
    wk_value context = wk_host(&job_type, job); /* borrowed */
    wk_lua_call_options options = {.size = sizeof options,
                                   .collect = export_results,
                                   .context = &context,
                                   .starts_in_place = true};
    wkl_push_kept(worker->state, worker->L, WKL_KEPT_RUN_JOB);
    wk_future call = wk_lua_call(worker->L, 0, &options);
    wkl_set_failure_export(call, export_failure);
    return call;
}

/* In the parent. */

typedef struct job_wait {
    wkl_pool *pool;
    wkl_job *job;
    wk_handle *handle;
    wk_future join;
    wk_future delay; /* after a cancel: until the worker is interrupted, or is so again */
    wkl_worker *interrupted;
    bool is_cancelled;
    bool is_withdrawn;
    bool is_task;
} job_wait;

_Static_assert(sizeof(job_wait) <= WKL_SCRATCH_SIZE, "a job's wait fits in its task");

static void interrupt_when_due(job_wait *self, wk_context *cx) {
    while (self->delay.vtable != NULL) {
        wk_value ignored = wk_nil();
        wk_poll outcome = wk_future_poll(self->delay, cx, &ignored);
        wk_value_drop(&ignored);
        if (outcome == WK_PENDING) {
            return;
        }
        wk_future_drop(&self->delay);
        atomic_store(&self->job->is_past_grace, true);
        if (self->interrupted == NULL && (self->interrupted = atomic_load(&self->job->worker))) {
            wkl_begin_interrupts(self->interrupted);
        }
        if (self->interrupted != NULL) {
            wkl_interrupt_worker(self->interrupted);
        }
        if (outcome == WK_READY) {
            self->delay = wk_sleep(self->handle, WKL_INTERRUPT_INTERVAL);
        }
    }
}

static wk_poll poll_job(void *data, wk_context *cx, wk_value *out) {
    job_wait *self = data;
    if (self->is_withdrawn) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_poll outcome = wk_future_poll(self->join, cx, out);
    if (outcome != WK_PENDING) {
        return outcome;
    }
    if (atomic_load(&self->pool->phase) != WKL_POOL_GIVEN_UP) {
        interrupt_when_due(self, cx);
        return WK_PENDING;
    }
    if (!atomic_exchange(&self->job->is_claimed, true)) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    *out = wk_error_new(WK_E_TIMEOUT,
                        "the pool was closed, and the job's worker could not be stopped", wk_nil());
    return WK_FAILED;
}

/* A job that has not begun is withdrawn, so that its caller need not wait for a busy worker. */
static void cancel_job(void *data) {
    job_wait *self = data;
    if (self->is_cancelled) {
        return;
    }
    self->is_cancelled = true;
    self->is_withdrawn = !atomic_exchange(&self->job->is_claimed, true);
    wk_future_cancel(self->join);
    if (!self->is_withdrawn && self->pool->grace != WK_FOREVER) {
        self->delay = wk_sleep(self->handle, self->pool->grace);
    }
}

static void drop_job(void *data) {
    job_wait *self = data;
    atomic_store(&self->job->is_claimed, true);
    if (self->interrupted != NULL) {
        wkl_end_interrupts(self->interrupted);
    }
    wk_future_drop(&self->delay);
    wk_future_drop(&self->join);
    release_job(self->job);
    self->pool->waits--;
    wkl_pool_release(self->pool);
}

static void describe_job(void *data, wk_description *out) {
    job_wait *self = data;
    bool has_begun = atomic_load(&self->job->is_claimed);
    wk_describe_wait(out, has_begun ? "a job on a pool" : "its turn on a pool's worker", NULL);
    wk_describe_future(out, self->join);
}

static const wk_future_vtable job_vtable = {.size = sizeof job_vtable,
                                            .name = "a job on a pool",
                                            .poll = poll_job,
                                            .drop = drop_job,
                                            .cancel = cancel_job,
                                            .describe = describe_job};

/* Pushes the failure that export_failure has described. */
static void import_failure(wkl_state *state, lua_State *L, const wk_value *raised) {
    if (raised[RAISED_TEXT].kind == WK_NIL) {
        wkl_push_value(state, L, &raised[RAISED_VALUE]);
    } else {
        wkl_push_error_table(state, L, WK_E_FAILED, raised[RAISED_TEXT].as.string.data);
        wkl_push_value(state, L, &raised[RAISED_VALUE]);
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_rawset(L, -5);
        }
        lua_pop(L, 1);
    }
    wkl_to_failure(state, L);
    wkl_push_value(state, L, &raised[RAISED_TRACEBACK]);
}

static int finish_job(lua_State *L, wk_status status, wk_value *result) {
    wkl_state *state = wkl_state_of(L);
    wkl_task *task = state->running;
    bool is_task = ((const job_wait *)task->scratch->bytes)->is_task;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (status == WK_OK) {
        int count = push_items(L, result);
        wk_value_drop(result);
        return count;
    }
    const wk_value *raised = wk_error_cause(result);
    if (raised->kind == WK_LIST) {
        import_failure(state, L, raised->as.list.items);
        /* A task that only stands for the job has no frames worth adding. */
        wkl_set_traceback(L, is_task ? L : NULL);
        return wkl_rethrow(state, L);
    }
    if (status != WK_E_CANCELLED && status != WK_E_CLOSED) {
        wkl_push_error_table(state, L, status, wk_error_message(result));
        return lua_error(L);
    }
    if (is_task) {
        wkl_cancel(&task->blocks.root);
    }
    if (task->blocks.innermost->is_cancelled) {
        return wkl_deliver_cancellation(task, L);
    }
    wkl_push_error_table(state, L, WK_E_CLOSED,
                         "the job was cancelled by its pool's close, or by itself");
    return lua_error(L);
}

int wkl_await_job(lua_State *L, wkl_pool *pool, uint32_t worker, const wk_value *call,
                  bool is_task) {
    wkl_task *task = wkl_waiting_task(L);
    if (task->blocks.innermost->is_cancelled) {
        return wkl_yield(L, task);
    }
    job_wait *self = wkl_scratch_of(L, task);
    wkl_job *job = wk_alloc(sizeof *job);
    if (job == NULL) {
        return wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    *job = (wkl_job){.references = 2};
    (void)wk_value_clone(call, &job->call);
    wk_join *join = NULL;
    wk_factory factory = {.make = start_job, .drop = release_job, .data = job};
    wk_status status = wk_spawn_pinned_on(pool->threads, worker, factory, &join);
    *self = (job_wait){.pool = wkl_pool_retain(pool),
                       .job = job,
                       .handle = task->state->handle,
                       .join = status == WK_OK ? wk_join_owned(join) : wk_fail(status),
                       .is_task = is_task};
    pool->waits++;
    return wkl_wait_for(L, task, (wk_future){self, &job_vtable}, finish_job, WKL_WAIT_EXTERNAL);
}

void wkl_wake_job_waits(wkl_state *state) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if (wkl_awaited(task).vtable == &job_vtable) {
            wkl_wake(task);
        }
    }
}
