#include "task/report.h"
#include "task/failure.h"

#include <stdio.h>

/* Collections for this purpose take at most about a fiftieth of the time. */
enum { COLLECTION_SPACING = 50, LEAST_DELAY_MILLISECONDS = 10 };

static void write_report(lua_State *L, int index) {
    fprintf(stderr, "wakeful: %s\n", lua_tostring(L, index));
    fflush(stderr);
}

static void push_report(lua_State *L, int failure) {
    lua_rawgeti(L, failure, WKL_FAILURE_TASK);
    if (lua_isnil(L, -1)) {
        lua_pushliteral(L, "unhandled error: ");
    } else {
        lua_pushfstring(L, "unhandled error in task %s: ", lua_tostring(L, -1));
    }
    lua_remove(L, -2);
    wkl_push_failure_text(L, failure);
    lua_concat(L, 2);
}

/* Takes the failure at index 1. */
static int deliver(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 2);
    lua_pushvalue(L, 1);
    wkl_to_failure(state, L);
    lua_replace(L, 1);
    wkl_push_kept(state, L, WKL_KEPT_ON_ERROR);
    if (!lua_toboolean(L, -1) && state->config.on_failure != NULL) {
        wk_value error = wk_nil();
        state->upcalls->failure_to_value(state, L, 1, &error);
        state->config.on_failure(state->config.data, &error);
        wk_value_drop(&error);
        return 0;
    }
    push_report(L, 1);
    lua_replace(L, 2);
    if (!lua_toboolean(L, -1)) {
        write_report(L, 2);
        return 0;
    }
    lua_rawgeti(L, 1, WKL_FAILURE_ERROR);
    lua_pushvalue(L, 2);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK) {
        if (state->slice.is_raising) {
            /* It would hold up the thread again for each failure. */
            lua_pushboolean(L, false);
            wkl_keep(state, L, WKL_KEPT_ON_ERROR);
        }
        write_report(L, 2);
        lua_pushfstring(L, "the on_error handler failed too: %s", luaL_tolstring(L, -1, NULL));
        write_report(L, -1);
    }
    return 0;
}

void wkl_report(wkl_state *state, lua_State *L) {
    bool was_lenient = state->memory.is_lenient;
    wkl_begin_leniency(&state->memory);
    wkl_call_guarded(state, L, deliver, 1);
    if (!was_lenient) {
        wkl_end_leniency(&state->memory);
    }
}

void wkl_report_lost_task(const wkl_state *state) {
    wk_value error = wk_error(WK_E_NO_MEMORY);
    if (state->config.on_failure != NULL) {
        state->config.on_failure(state->config.data, &error);
    } else {
        fprintf(stderr, "wakeful: unhandled error in a task: %s\n", WKL_MEMORY_ERROR);
    }
}

/* A claim ticket is a flag with a finalizer, which the failure holds and which holds the failure.
 * The handle itself has no finalizer: one from the start would make every task dearer, and giving
 * one to an old object makes Lua search all the newer ones. */
static const wkl_class ticket_class;

static void report_if_unclaimed(wkl_state *state, lua_State *L, int index) {
    bool *is_unclaimed = wkl_test(L, index, &ticket_class);
    if (*is_unclaimed) {
        wkl_claim(state, is_unclaimed);
        wkl_get_attached(L, index);
        wkl_report(state, L);
    }
}

static void start_collector(wkl_state *state);

static int postpone(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 2);
    wkl_get_attached(L, 1);
    state->upcalls->revive_failure(state, L, lua_gettop(L));
    wkl_push_kept(state, L, WKL_KEPT_POSTPONED);
    lua_pushvalue(L, 1);
    lua_rawseti(L, -2, state->reports.postponed + 1);
    if (state->reports.postponed++ == 0) {
        wkl_stop_collector(state);
        start_collector(state);
    }
    return 0;
}

bool wk_lua_has_postponed_reports(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    return state != NULL && state->reports.postponed > 0;
}

static int finalize_ticket(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL || !*(bool *)wkl_test(L, 1, &ticket_class)) {
        return 0;
    }
    lua_pushvalue(L, 1);
    bool must_wait = state->config.time_slice != 0 &&
                     (state->meter.depth == 0 || wkl_meter_is_overdue(&state->meter));
    if (!must_wait || wkl_protected(L, postpone, state, 1, 0) != LUA_OK) {
        report_if_unclaimed(state, L, 1);
    }
    return 0;
}

static void report_postponed(wkl_state *state, lua_State *L, bool keeps_to_slice) {
    wkl_reports *reports = &state->reports;
    wkl_push_kept(state, L, WKL_KEPT_POSTPONED);
    while (reports->next_postponed < reports->postponed) {
        lua_rawgeti(L, -1, ++reports->next_postponed);
        lua_pushnil(L);
        lua_rawseti(L, -3, reports->next_postponed);
        report_if_unclaimed(state, L, lua_gettop(L));
        lua_pop(L, 1);
        if (keeps_to_slice && wkl_meter_is_overdue(&state->meter)) {
            break;
        }
    }
    if (reports->next_postponed == reports->postponed) {
        reports->next_postponed = reports->postponed = 0;
    }
}

static int report_some_postponed(lua_State *L) {
    report_postponed(lua_touserdata(L, 1), L, true);
    return 0;
}

static const wkl_function ticket_metamethods[] = {{"__gc", finalize_ticket, false}, {0}};
static const wkl_class ticket_class = {
    .name = "wakeful.ticket", .size = sizeof(bool), .metamethods = ticket_metamethods};

static int collect(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 1);
    uint64_t start = wkl_real_now();
    lua_gc(L, LUA_GCCOLLECT, 0);
    state->reports.collection_time = wkl_real_now() - start;
    return 0;
}

static int report_all(lua_State *L) {
    wkl_state *state = lua_touserdata(L, 1);
    wkl_push_kept(state, L, WKL_KEPT_UNCLAIMED);
    while (state->reports.checked_key < state->reports.last_key) {
        wkl_push_integer(L, (int64_t)++state->reports.checked_key);
        lua_rawget(L, 2);
        if (!lua_isnil(L, -1)) {
            report_if_unclaimed(state, L, 3);
        }
        lua_settop(L, 2);
    }
    /* Some tickets have left the weak table but are not finalized yet. */
    if (state->reports.unclaimed > 0) {
        lua_gc(L, LUA_GCCOLLECT, 0);
    }
    return 0;
}

static int report_all_postponed(lua_State *L) {
    report_postponed(lua_touserdata(L, 1), L, false);
    return 0;
}

void wkl_report_postponed(wkl_state *state) {
    if (state->reports.postponed > 0) {
        wkl_state_call(state, report_all_postponed, state);
    }
}

void wkl_report_unclaimed(wkl_state *state) {
    if (state->reports.unclaimed > 0) {
        wkl_state_call(state, report_all, state);
    }
    wkl_report_postponed(state);
    state->reports.checked_key = state->reports.last_key;
}

typedef struct collector {
    wkl_state *state;
    wk_future delay;
} collector;

static wk_poll poll_collector(void *data, wk_context *cx, wk_value *out) {
    collector *self = data;
    wkl_state *state = self->state;
    if (state->helper != NULL && state->reports.postponed > 0) {
        wkl_state_call(state, report_some_postponed, state);
    }
    if (state->helper != NULL && state->reports.postponed > 0) {
        return wk_yield(cx);
    }
    if (wk_future_poll(self->delay, cx, out) == WK_PENDING) {
        return WK_PENDING;
    }
    wk_value_drop(out);
    if (state->helper != NULL && state->reports.collector == wk_task_current()) {
        wk_task_release(state->reports.collector);
        state->reports.collector = NULL;
        if (state->reports.unclaimed > 0 && wkl_is_collecting(state->helper)) {
            wkl_state_call(state, collect, state);
        }
    }
    return WK_READY;
}

static void drop_collector(void *data) {
    collector *self = data;
    wk_future_drop(&self->delay);
    wkl_state_release(self->state);
}

static void start_collector(wkl_state *state) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .poll = poll_collector, .drop = drop_collector};
    uint64_t delay = LEAST_DELAY_MILLISECONDS * WK_MILLISECOND +
                     COLLECTION_SPACING * state->reports.collection_time;
    collector self = {wkl_state_retain(state), wk_sleep(state->handle, delay)};
    wk_spawn_options options = {
        .size = sizeof options, .flags = WK_SPAWN_DAEMON, .inline_size = sizeof self};
    wk_join *join = NULL;
    if (wk_local_set_spawn(state->set, (wk_future){&self, &vtable}, &options, &join) == WK_OK) {
        state->reports.collector = wk_task_retain(wk_join_task(join));
        wk_join_detach(join);
    }
}

void wkl_stop_collector(wkl_state *state) {
    if (state->reports.collector != NULL) {
        wk_task_abort(state->reports.collector);
        wk_task_release(state->reports.collector);
        state->reports.collector = NULL;
    }
}

void wkl_claim(wkl_state *state, bool *is_unclaimed) {
    if (is_unclaimed != NULL && *is_unclaimed) {
        *is_unclaimed = false;
        if (--state->reports.unclaimed == 0 && state->reports.postponed == 0) {
            wkl_stop_collector(state);
        }
    }
}

bool *wkl_leave_unclaimed(wkl_state *state, lua_State *L) {
    int failure = lua_gettop(L);
    wkl_push_kept(state, L, WKL_KEPT_UNCLAIMED);
    wkl_push_integer(L, (int64_t)++state->reports.last_key);
    bool *is_unclaimed = wkl_new(L, &ticket_class);
    lua_pushvalue(L, failure);
    wkl_set_attached(L, -2);
    lua_pushvalue(L, -1);
    lua_rawseti(L, failure, WKL_FAILURE_TICKET);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    *is_unclaimed = true;
    state->reports.unclaimed++;
    if (state->reports.collector == NULL) {
        start_collector(state);
    }
    return is_unclaimed;
}

void wkl_open_reports(wkl_state *state, lua_State *L) {
    lua_pushboolean(L, false);
    wkl_keep(state, L, WKL_KEPT_ON_ERROR);
    lua_newtable(L);
    wkl_keep(state, L, WKL_KEPT_POSTPONED);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    wkl_keep(state, L, WKL_KEPT_UNCLAIMED);
}
