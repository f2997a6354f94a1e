/* What scripts see of a pool: wk.pool and its methods. */
#include "api/pool.h"
#include "base/arguments.h"
#include "convert/reference.h"
#include "task/task.h"

#include <wakeful/blocking.h>

#define DEFAULT_GRACE (5 * WK_SECOND)

/* About what an idle worker takes, which Lua's collector cannot see. */
enum { WORKER_KILOBYTES = 256 };

static const wkl_class pool_class;

static wkl_pool *check_open(lua_State *L) {
    wkl_pool *pool = *(wkl_pool **)wkl_check(L, 1, &pool_class);
    if (pool == NULL || atomic_load(&pool->phase) != WKL_POOL_OPEN) {
        wkl_error(L, "%s: the pool is closed", wkl_function_name(L));
    }
    return pool;
}

/* await_job(pool, call, worker): the function of a task that stands for a job. Its stack keeps the
 * pool from being collected. */
static int await_job(lua_State *L) {
    wkl_pool *pool = *(wkl_pool **)wkl_check_live(L, 1, &pool_class);
    const wk_value *call = wkl_test_opaque(L, 2);
    wkl_check_that(L, call != NULL && call->kind == WK_LIST, 2, "a job expected");
    uint32_t worker = lua_isnoneornil(L, 3) ? WK_ANY_WORKER : (uint32_t)lua_tointeger(L, 3);
    return wkl_await_job(L, pool, worker, call, true);
}

/* Pushes a task for the pool and the call that are arguments 1 and 2. */
static void push_task(lua_State *L, uint32_t worker) {
    int index = lua_gettop(L) + 1;
    wkl_push_kept(wkl_state_of(L), L, WKL_KEPT_AWAIT_JOB);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    if (worker != WK_ANY_WORKER) {
        wkl_push_integer(L, worker);
    }
    wkl_spawn(L, index, "job");
}

static int spawn(lua_State *L) {
    check_open(L);
    wkl_pack_call(L, 2);
    push_task(L, WK_ANY_WORKER);
    return 1;
}

static int each(lua_State *L) {
    uint32_t count = wk_local_pool_threads(check_open(L)->threads);
    wkl_pack_call(L, 2);
    lua_createtable(L, (int)count, 0);
    for (uint32_t worker = 0; worker < count; worker++) {
        push_task(L, worker);
        lua_rawseti(L, 3, (int)worker + 1);
    }
    return 1;
}

static int call(lua_State *L) {
    wkl_pool *pool = check_open(L);
    wkl_waiting_task(L);
    wkl_pack_call(L, 2);
    return wkl_await_job(L, pool, WK_ANY_WORKER, wkl_test_opaque(L, 2), false);
}

static int length(lua_State *L) {
    const wkl_pool *pool = *(wkl_pool **)wkl_check_live(L, 1, &pool_class);
    wkl_push_integer(L, wk_local_pool_threads(pool->threads));
    return 1;
}

typedef struct closer {
    wkl_pool *pool;
    wk_future join; /* of the threads, on the blocking pool; empty once that has ended */
    wk_status status;
} closer;

static wk_status join_threads(void *pool, wk_value *out) {
    (void)out;
    return wkl_pool_join(pool);
}

static void release_pool(void *pool) {
    wkl_pool_release(pool);
}

/* Ends after the threads, and after the tasks that stood for their jobs. */
static wk_poll poll_close(void *data, wk_context *cx, wk_value *out) {
    closer *self = data;
    if (self->join.vtable != NULL) {
        wk_poll outcome = wk_future_poll(self->join, cx, out);
        if (outcome == WK_PENDING) {
            return WK_PENDING;
        }
        self->status = outcome == WK_READY ? WK_OK : wk_error_status(out);
        wk_value_drop(out);
        wk_future_drop(&self->join);
        wkl_wake_job_waits(wkl_task_of_scratch(self)->state);
        return wk_yield(cx);
    }
    if (self->pool->waits > 0 && self->status != WK_E_FORKED) {
        return wk_yield(cx);
    }
    return wkl_poll_of(self->status, out);
}

static void drop_close(void *data) {
    closer *self = data;
    wk_future_drop(&self->join);
    wkl_pool_release(self->pool);
}

static int finish_close(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    wkl_forget_ended_pools(wkl_state_of(L));
    if (status == WK_E_TIMEOUT) {
        return wkl_fail_with(L, status, "some of the pool's work did not end within its grace");
    }
    lua_pushboolean(L, true);
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

/* It is cleanup, so a cancellation does not end its wait. Where it cannot wait, it blocks. */
static int close_pool(lua_State *L) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .name = "pool:close", .poll = poll_close, .drop = drop_close};
    wkl_pool *pool = *(wkl_pool **)wkl_check(L, 1, &pool_class);
    wkl_state *state = wkl_state_find(L);
    if (pool == NULL || state == NULL) {
        lua_pushboolean(L, true);
        return 1;
    }
    wkl_pool_stop(pool);
    wkl_task *task = wkl_task_that_can_wait(L);
    if (task == NULL) {
        wk_status status = wkl_pool_join_in_place(state, pool);
        wkl_wake_job_waits(state);
        return finish_close(L, status, NULL);
    }
    closer *self = wkl_scratch_of(L, task);
    *self = (closer){.pool = wkl_pool_retain(pool)};
    self->join =
        wk_spawn_blocking(state->handle, join_threads, wkl_pool_retain(pool), release_pool);
    return wkl_wait_for(L, task, (wk_future){self, &vtable}, finish_close, WKL_WAIT_IMMUNE);
}

/* A finalizer must not block. The state joins the threads later, at the latest in lua_close. */
static void finalize(void *object) {
    wkl_pool *pool = *(wkl_pool **)object;
    if (pool != NULL) {
        pool->is_collected = true;
        wkl_pool_stop(pool);
        wkl_pool_release(pool);
    }
}

static const wkl_function methods[] = {{"spawn", spawn, false},
                                       {"each", each, false},
                                       {"call", call, true},
                                       {"close", close_pool, true},
                                       {0}};
static const wkl_function metamethods[] = {{"__len", length, false}, {0}};

static const wkl_class pool_class = {.name = "wakeful.pool",
                                     .size = sizeof(wkl_pool *),
                                     .methods = methods,
                                     .release = finalize,
                                     .metamethods = metamethods};

static uint64_t option_duration(lua_State *L, const char *name, uint64_t fallback) {
    uint64_t duration = fallback;
    if (wkl_option_push(L, 2, name, LUA_TNUMBER) &&
        (lua_tonumber(L, -1) < 0 ||
         wk_duration_from_seconds(lua_tonumber(L, -1), &duration) != WK_OK)) {
        wkl_error(L, "option '%s' must be 0 or more seconds", name);
    }
    lua_pop(L, 1);
    return duration;
}

/* The text stays on the stack, to keep it alive. */
static const char *package_field(lua_State *L, const char *name) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, "package");
    }
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, name);
    }
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

/* A worker has its parent's limits, but none of the hooks that serve the parent's thread. */
static void read_plan(const wk_lua_config *parent, lua_State *L, wkl_pool_plan *plan) {
    if (!lua_isnoneornil(L, 1)) {
        plan->threads = (uint32_t)wkl_check_integer(L, 1, 1, WK_MAX_WORKERS);
    }
    wkl_check_options(L, 2, "grace time_slice");
    plan->grace = option_duration(L, "grace", DEFAULT_GRACE);
    plan->config =
        (wk_lua_config){.size = sizeof plan->config,
                        .flags = parent->flags,
                        .time_slice = option_duration(L, "time_slice", parent->time_slice),
                        .stuck_limit = parent->stuck_limit,
                        .grace = plan->grace != 0 ? plan->grace : 1,
                        .memory_limit = parent->memory_limit,
                        .max_tasks = parent->max_tasks,
                        .prepare_worker = parent->prepare_worker};
    if (plan->config.time_slice != 0 && !WKL_CAN_PREEMPT) {
        wkl_error(L, "option 'time_slice' needs Lua 5.3 or newer");
    }
    plan->path = package_field(L, "path");
    plan->cpath = package_field(L, "cpath");
}

static int new_pool(lua_State *L) {
    wkl_state *state = wkl_state_of(L);
    if (state->config.flags & (WK_LUA_NO_IO | WK_LUA_SAFE)) {
        return wkl_error(L, "wakeful.pool starts threads with all of Lua's libraries, which this "
                            "state may not do; in Python it needs State(libs=\"all\")");
    }
    wkl_pool_plan plan = {0};
    read_plan(&state->config, L, &plan);
    wkl_handle(L);
    wkl_forget_ended_pools(state);
    wkl_pool **object = wkl_new(L, &pool_class);
    wk_status status = wkl_pool_start(state, &plan, object);
    if (status != WK_OK) {
        return wkl_error(L, "wakeful.pool could not start a worker: %s",
                         plan.problem[0] != '\0' ? plan.problem : wk_status_message(status));
    }
    if (wkl_is_collecting(L)) {
        lua_gc(L, LUA_GCSTEP, WORKER_KILOBYTES * (int)wk_local_pool_threads((*object)->threads));
    }
    return 1;
}

const wkl_function wkl_pool_functions[] = {{"pool", new_pool, false}, {0}};
const wkl_function wkl_pool_primitives[] = {
    {"await_job", await_job, true}, {"unpack_call", wkl_unpack_call, false}, {0}};
