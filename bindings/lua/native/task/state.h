/* The binding's share of one Lua state.
 *
 * - It is counted, because references and futures that a host holds may outlive lua_close. From
 *   then on `helper` is NULL and nothing touches Lua.
 * - Code that the runtime calls (a poll, drop or release) never raises. It only moves values that
 *   exist already, and does anything else through wkl_protected. */
#ifndef WKL_TASK_STATE_H
#define WKL_TASK_STATE_H

#include "task/hook.h"
#include "task/memory.h"
#include "task/meter.h"
#include "task/observer.h"
#include "task/report.h"
#include "task/site.h"
#include "task/slice.h"
#include "task/spare.h"
#include "task/unwind.h"
#include "task/wait.h"

#include <wakeful/lua.h>

/* Values that last as long as the state. */
typedef enum wkl_kept {
    WKL_KEPT_ERROR_TYPE,   /* the metatable of error tables */
    WKL_KEPT_FAILURE_TYPE, /* the metatable of failures */
    WKL_KEPT_UNCLAIMED,    /* weak: the tickets of failures that nobody has joined */
    WKL_KEPT_ORIGINS,      /* see origin.c */
    WKL_KEPT_POSTPONED,    /* tickets whose report has to wait for another turn */
    WKL_KEPT_HOOKS,        /* see hook.c */
    WKL_KEPT_MEMORY_MESSAGE,
    WKL_KEPT_ON_ERROR,
    WKL_KEPT_DEFERRED, /* block id -> list of cleanup functions */
    WKL_KEPT_TASK_BODY,
    WKL_KEPT_TASK_RESCUE,
    WKL_KEPT_END_TASK,
    WKL_KEPT_RUN_DEFERRED,
    WKL_KEPT_NOTE_ERROR,
    WKL_KEPT_AWAIT_JOB,
    WKL_KEPT_RUN_JOB,
    WKL_KEPT_SHAPES,      /* weak: table -> what it is on the host's side */
    WKL_KEPT_OLD_SHAPES,  /* weak: where those move to that last; see convert/weak.c */
    WKL_KEPT_IDENTITIES,  /* weak: host object -> the one value that stands for it */
    WKL_KEPT_WITNESSES,   /* weak: see convert/weak.c */
    WKL_KEPT_PADDED_TYPE, /* the metatable of lists that hold nil */
    WKL_KEPT_COUNT
} wkl_kept;

/* What the lower folders need of the higher ones. module.c hands it over. */
typedef struct wkl_upcalls {
    lua_CFunction finalize;        /* of the sentinel: closes the state */
    void (*on_stall)(void *state); /* of the private runtime */
    lua_CFunction continue_relay;  /* see wkl_relay */
    void (*failure_to_value)(wkl_state *state, lua_State *L, int index, wk_value *out);
    void (*revive_failure)(wkl_state *state, lua_State *L, int index);
    const wkl_class *channel_class;
    wk_status (*open)(lua_State *L, const wk_lua_config *config); /* for a pool's workers */
} wkl_upcalls;

struct wkl_state {
    size_t references;
    lua_State *helper; /* an idle coroutine, for work that no script has called */
    void **sentinel;   /* points to this state while it is open */
    const wkl_upcalls *upcalls;
    wk_lua_config config;
    wk_runtime *runtime; /* only if it is private */
    wk_local_set *set;
    wk_handle *handle;
    bool is_exported; /* a host has the set, so work may come from outside at any time */
    wkl_anchors anchors;
    wkl_anchor kept[WKL_KEPT_COUNT];
    struct {
        size_t entries, made, lost;
    } weak; /* entries ever added to the weak tables, and witnesses: see convert/weak.c */
    uint32_t calls_now; /* how many wk_lua_call_now are under way */

    wkl_link tasks; /* oldest first */
    size_t task_count;
    size_t calls;    /* futures of wk_lua_call */
    wkl_link drains; /* futures of wk_lua_drain, which wait for those */
    wkl_link pools;  /* whose workers may still run */
    wkl_task *running;
    uint64_t last_block_id;
    uint64_t cancellations; /* that have been raised in its tasks */
    int latest_origin;      /* see origin.c */
    uint32_t clock_mode;    /* of the private runtime */

    /* Each of these belongs to the part whose header declares its type. */
    wkl_coroutines coroutines;
    wkl_slice slice;
    wkl_meter meter;
    wkl_memory memory;
    wkl_hooks hooks;
    wkl_hook saved_hook; /* the one that unwind.c has replaced */
    wkl_observer observer;
    wkl_reports reports;
    wkl_spares spares;
    wkl_sites sites;

    wk_value name; /* what `config.name` points into */
};

#define WKL_TASK_LIMIT_ERROR "too many tasks: this Lua state is at its max_tasks of %d"

static inline bool wkl_is_at_task_limit(const wkl_state *state) {
    return state->config.max_tasks != 0 && state->task_count >= state->config.max_tasks;
}

/* Makes the state and ties it to `L`. May raise. */
wkl_state *wkl_state_open(lua_State *L, const wk_lua_config *config, const wkl_upcalls *upcalls);

wkl_state *wkl_state_retain(wkl_state *state);
void wkl_state_release(wkl_state *state);

/* The state whose task this thread is running, if any. It spares the hot paths a table lookup. */
extern _Thread_local wkl_state *wkl_active_state;

/* wkl_state_find for any other coroutine. */
wkl_state *wkl_state_look_up(lua_State *L);

/* The open state of `L`, or NULL. Needs one stack slot. */
static inline wkl_state *wkl_state_find(lua_State *L) {
    wkl_state *state = wkl_active_state;
    return wkl_likely(state != NULL && state->coroutines.current == L) ? state
                                                                       : wkl_state_look_up(L);
}

/* The same, but raises if there is none, as during lua_close. */
static inline wkl_state *wkl_state_of(lua_State *L) {
    wkl_state *state = wkl_state_find(L);
    return wkl_likely(state != NULL) ? state : wkl_check_open(L);
}

/* Makes the private runtime if the state has none yet. */
wk_status wkl_state_start(wkl_state *state);

/* The state's runtime, borrowed. A private one is made on first use. */
wk_handle *wkl_handle(lua_State *L);

/* The private runtime. Raises if the state has the host's. */
wk_runtime *wkl_own_runtime(lua_State *L);

/* Calls `function` as wkl_protected does, on the helper and under a guard, for code that the
 * runtime has called. */
bool wkl_state_call(wkl_state *state, lua_CFunction function, void *data);

/* Pops a value that is not nil, and keeps it as `which`. May raise. */
void wkl_keep(wkl_state *state, lua_State *L, wkl_kept which);

static inline void wkl_push_kept(const wkl_state *state, lua_State *L, wkl_kept which) {
    wkl_push_anchored(&state->anchors, L, state->kept[which]);
}

/* CLOCK_MONOTONIC, which a paused clock does not affect. */
uint64_t wkl_real_now(void);

#endif
