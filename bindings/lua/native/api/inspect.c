/* wk.dump and wk.metrics. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/task.h"

static const char *describe_wait(const wkl_task *task) {
    const wk_future_vtable *vtable = task->wait.future.vtable;
    if (task == task->state->running) {
        return "running";
    }
    if (task->life.arguments >= 0) {
        return "not started";
    }
    if (vtable == NULL) {
        return "ready";
    }
    return vtable->name != NULL ? vtable->name : "a future";
}

/* `L` is where the running task's stack is. */
static void add_task(luaL_Buffer *text, lua_State *L, const wkl_task *task) {
    const char *name = wk_task_name(task->runtime_task);
    lua_pushfstring(L, "task %s: %s%s%s\n", name != NULL ? name : "without a name",
                    task->wait.future.vtable != NULL ? "waiting on " : "", describe_wait(task),
                    task->blocks.innermost->is_cancelled ? ", cancelled" : "");
    luaL_addvalue(text);
    lua_State *innermost = task == task->state->running ? L : task->wait.coroutine;
    if (innermost != NULL && innermost != task->coroutine) {
        wkl_push_traceback(L, innermost, 0);
        luaL_addvalue(text);
        luaL_addchar(text, '\n');
    }
    if (task->life.arguments < 0) {
        wkl_push_traceback(L, task->coroutine, 0);
        luaL_addvalue(text);
        luaL_addchar(text, '\n');
    }
}

/* A finalizer may run at any allocation, but tasks only end in a poll, so the list stays whole. */
void wkl_push_dump(wkl_state *state, lua_State *L) {
    luaL_Buffer text;
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    luaL_buffinit(L, &text);
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        add_task(&text, L, WKL_ITEM(link, wkl_task, in_state));
    }
    luaL_pushresult(&text);
}

static int dump(lua_State *L) {
    wkl_push_dump(wkl_state_of(L), L);
    return 1;
}

static void set_count(lua_State *L, const char *name, uint64_t count) {
    wkl_push_integer(L, (int64_t)count);
    lua_setfield(L, -2, name);
}

static int metrics(lua_State *L) {
    wk_metrics runtime = {.size = sizeof runtime};
    wk_metrics set = {.size = sizeof set};
    wk_status status = wk_handle_metrics(wkl_handle(L), &runtime);
    if (status == WK_OK) {
        status = wk_local_set_metrics(wkl_state_of(L)->set, &set);
    }
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    lua_newtable(L);
    set_count(L, "spawned_tasks", set.spawned_tasks);
    set_count(L, "live_tasks", set.live_tasks);
    set_count(L, "polls", runtime.polls);
    set_count(L, "forced_yields", runtime.forced_yields);
    set_count(L, "remote_schedules", runtime.remote_schedules);
    set_count(L, "driver_polls", runtime.driver_polls);
    set_count(L, "parks", runtime.parks);
    set_count(L, "local_queue_depth", runtime.local_queue_depth);
    set_count(L, "remote_queue_depth", runtime.remote_queue_depth);
    set_count(L, "timers", runtime.timers);
    set_count(L, "io_sources", runtime.io_sources);
    set_count(L, "blocking_threads", runtime.blocking_threads);
    set_count(L, "blocking_jobs", runtime.blocking_jobs);
    wkl_push_seconds(L, runtime.busy_time);
    lua_setfield(L, -2, "busy_time");
    return 1;
}

const wkl_function wkl_inspect_functions[] = {
    {"dump", dump, false}, {"metrics", metrics, false}, {0}};
