/* wk.dump, wk.dump_tasks and wk.metrics. A script sees only its own tasks and its pools'. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/task.h"

#include <wakeful/inspect.h>

static int push_value(lua_State *L) {
    wk_lua_push(L, lua_touserdata(L, 1));
    return 1;
}

static void push_rendered(wkl_state *state, lua_State *L,
                          wk_status (*render)(const wk_dump *dump, wk_value *out)) {
    luaL_checkstack(L, 4, NULL);
    wk_dump *dump = NULL;
    wk_value value = wk_nil();
    wk_status status = wk_dump_new(&dump);
    if (status == WK_OK) {
        for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
            wk_dump_add_task(dump, WKL_ITEM(link, wkl_task, in_state)->runtime_task);
        }
        wkl_dump_pools(state, dump);
        status = render(dump, &value);
    }
    wk_dump_free(dump);
    wk_lua_check_slice(L);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    int outcome = wkl_protected(L, push_value, &value, 0, 1);
    wk_value_drop(&value);
    if (outcome != LUA_OK) {
        lua_error(L);
    }
}

void wkl_push_dump(wkl_state *state, lua_State *L) {
    push_rendered(state, L, wk_dump_text);
}

static int dump(lua_State *L) {
    wkl_push_dump(wkl_state_of(L), L);
    return 1;
}

static int dump_tasks(lua_State *L) {
    push_rendered(wkl_state_of(L), L, wk_dump_tasks);
    return 1;
}

static void set_count(lua_State *L, const char *name, uint64_t count) {
    wkl_push_integer(L, (int64_t)count);
    lua_setfield(L, -2, name);
}

static void set_histogram(lua_State *L, const char *name, const wk_histogram *histogram) {
    uint64_t count = 0;
    lua_newtable(L);
    lua_createtable(L, WK_HISTOGRAM_BUCKETS, 0);
    for (int bucket = 0; bucket < WK_HISTOGRAM_BUCKETS; bucket++) {
        lua_createtable(L, 0, 2);
        if (bucket < WK_HISTOGRAM_BUCKETS - 1) {
            wkl_push_seconds(L, WK_MICROSECOND << bucket);
        } else {
            lua_pushnumber(L, HUGE_VAL);
        }
        lua_setfield(L, -2, "bound");
        set_count(L, "count", count += histogram->counts[bucket]);
        lua_rawseti(L, -2, bucket + 1);
    }
    lua_setfield(L, -2, "buckets");
    set_count(L, "count", count);
    wkl_push_seconds(L, histogram->sum);
    lua_setfield(L, -2, "sum");
    lua_setfield(L, -2, name);
}

static int metrics(lua_State *L) {
    static const char *const backends[] = {"unused", "pool", "io_uring"};
    wk_metrics runtime = {.size = sizeof runtime};
    wk_metrics set = {.size = sizeof set};
    wk_histogram poll_time;
    wk_histogram wake_delay;
    wk_status status = wk_handle_metrics(wkl_handle(L), &runtime);
    if (status == WK_OK) {
        status = wk_local_set_metrics(wkl_state_of(L)->set, &set);
    }
    if (status == WK_OK) {
        status = wk_handle_histograms(wkl_handle(L), &poll_time, &wake_delay);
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
    set_count(L, "ring_jobs", runtime.ring_jobs);
    lua_pushstring(L, backends[runtime.file_backend]);
    lua_setfield(L, -2, "file_backend");
    wkl_push_seconds(L, runtime.busy_time);
    lua_setfield(L, -2, "busy_time");
    set_histogram(L, "poll_time", &poll_time);
    set_histogram(L, "wake_delay", &wake_delay);
    return 1;
}

const wkl_function wkl_inspect_functions[] = {
    {"dump", dump, false}, {"dump_tasks", dump_tasks, false}, {"metrics", metrics, false}, {0}};
