/* The binding's share of one Lua state.
 *
 * - It is counted, because references and futures that a host holds may outlive lua_close. From
 *   then on `helper` is NULL and nothing touches Lua.
 * - Code that the runtime calls (a poll, drop or release) never raises. It only moves values that
 *   exist already, and does anything else through wkl_protected. */
#ifndef WKL_STATE_H
#define WKL_STATE_H

#include "anchor.h"
#include "binding.h"
#include "list.h"

#include <wakeful/lua.h>

typedef struct wkl_task wkl_task;

/* Values that last as long as the state. */
typedef enum wkl_kept {
    WKL_KEPT_ERROR_TYPE,   /* the metatable of error tables */
    WKL_KEPT_FAILURE_TYPE, /* the metatable of failures */
    WKL_KEPT_UNCLAIMED,    /* weak: the tickets of failures that nobody has joined */
    WKL_KEPT_ON_ERROR,
    WKL_KEPT_DEFERRED, /* block id -> list of cleanup functions */
    WKL_KEPT_TASK_BODY,
    WKL_KEPT_TASK_RESCUE,
    WKL_KEPT_RUN_DEFERRED,
    WKL_KEPT_NOTE_ERROR,
    WKL_KEPT_SETTLE, /* without continuations: the Lua function that yields for a wait */
    WKL_KEPT_COUNT
} wkl_kept;

typedef struct wkl_state {
    size_t references;
    lua_State *helper;       /* an idle coroutine, for work that no script has called */
    struct wkl_state **self; /* the userdata in the registry whose finalizer closes this */
    wk_lua_config config;
    wk_runtime *runtime; /* only if it is private */
    wk_local_set *set;
    wk_handle *handle;

    wkl_link tasks; /* oldest first */
    wkl_task *running;
    lua_State *current; /* the one coroutine that may wait for it: see task.h */
    lua_State *resumed; /* the coroutine that the binding itself is resuming from a wait */
    int nesting;        /* of wk.coroutine's resumes */
    uint64_t last_block_id;

    wkl_task *preempted; /* while there is one, no other task may run */
    wkl_link held;       /* the tasks that were woken meanwhile */

    struct {
        lua_Hook hook;
        int mask;
        int count;
    } displaced; /* by the hook of unwind.c */

    wk_waker observer; /* woken when the last awaited task ends, and at a stall */
    size_t awaited;    /* live tasks that wk.run or the graceful close waits for */
    bool has_stalled;
    volatile bool is_interrupted; /* by a second Ctrl-C, while a task was running */
    bool is_exported; /* a host has the set, so work may come from outside at any time */

    wk_task *collector; /* the daemon that looks for failures that nobody can join any more */
    uint64_t collection_time;
    uint64_t failure_count;     /* the last key of WKL_KEPT_UNCLAIMED */
    uint64_t unclaimed_checked; /* the keys up to this one need no report */
    size_t unclaimed_count;

    wkl_anchors anchors;
    int kept[WKL_KEPT_COUNT]; /* slots of the registry; before Lua 5.3, their addresses are */
} wkl_state;

/* Makes the state and ties it to `L`. May raise. */
wkl_state *wkl_state_open(lua_State *L, const wk_lua_config *config);

/* Drops the tasks and the private runtime. lua_close does this by itself. */
void wkl_state_close(wkl_state *state);

wkl_state *wkl_state_retain(wkl_state *state);
void wkl_state_release(wkl_state *state);

/* The state whose task this thread is running, if any. It spares the hot paths a table lookup. */
extern _Thread_local wkl_state *wkl_active_state;

wkl_state *wkl_state_look_up(lua_State *L);

/* The open state of `L`, or NULL. Needs one stack slot. */
static inline wkl_state *wkl_state_find(lua_State *L) {
    wkl_state *state = wkl_active_state;
    return wkl_likely(state != NULL && state->current == L) ? state : wkl_state_look_up(L);
}

/* The same, but raises if there is none, as during lua_close. */
static inline wkl_state *wkl_state_of(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    if (wkl_unlikely(state == NULL)) {
        luaL_error(L, "wakeful is not open in this Lua state, or the state is being closed");
        __builtin_unreachable();
    }
    return state;
}

/* Makes the private runtime if the state has none yet. */
wk_status wkl_state_start(wkl_state *state);

/* Calls `function` as wkl_protected does, on the helper, for code that the runtime has called. */
bool wkl_state_call(wkl_state *state, lua_CFunction function, void *data);

/* Pops a value that is not nil, and keeps it as `which`. May raise. */
void wkl_keep(wkl_state *state, lua_State *L, wkl_kept which);

static inline void wkl_push_kept(const wkl_state *state, lua_State *L, wkl_kept which) {
    if (!WKL_REHASHES_SAFELY) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &state->kept[which]);
    } else {
        lua_rawgeti(L, LUA_REGISTRYINDEX, state->kept[which]);
    }
}

/* CLOCK_MONOTONIC, which a paused clock does not affect. */
uint64_t wkl_real_now(void);

#endif
