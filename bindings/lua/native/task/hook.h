/* Debug hooks. Lua has one for each coroutine, which the time slice and the user both want.
 *
 * - All tasks of a state have the same user's hook: the one that was last set on the main coroutine
 *   or on a task's own. Lua does not announce a change, so the binding looks for one before each
 *   resume, at a spawn and at a task's end. LuaJIT's hook is global, and needs none of this.
 * - With a time slice a coroutine is armed: its hook is ours, which passes events on to the user's.
 *   debug.sethook and debug.gethook are replaced, so that a script neither removes nor sees ours.
 * - unwind.c, sampler.c and Ctrl-C put hooks of their own in place for a while. Those stay. */
#ifndef WKL_TASK_HOOK_H
#define WKL_TASK_HOOK_H

#include "task/types.h"

typedef struct wkl_hook {
    lua_Hook call;
    int mask;
    int count;
} wkl_hook;

/* A user's hook that ours stands in for. */
typedef struct wkl_user_hook {
    wkl_hook hook;
    int instructions_left; /* until its next count event */
} wkl_user_hook;

typedef struct wkl_hooks {
    lua_State *main;
    lua_Hook plain;   /* what a task's coroutine has if the user has set no hook */
    wkl_hook of_main; /* as last seen */
    wkl_user_hook shared;
    bool is_active; /* one of those two is set */
    bool was_used;  /* some coroutine may have a user's hook */
} wkl_hooks;

static inline wkl_hook wkl_get_hook(lua_State *coroutine) {
    return (wkl_hook){lua_gethook(coroutine), lua_gethookmask(coroutine),
                      lua_gethookcount(coroutine)};
}

static inline void wkl_set_hook(lua_State *coroutine, wkl_hook hook) {
    lua_sethook(coroutine, hook.call, hook.mask, hook.count);
}

/* May raise. */
void wkl_open_hooks(wkl_state *state, lua_State *L);

/* Gives a new coroutine the hook that tasks have. `L` is the running one. May raise. */
void wkl_give_hook(wkl_state *state, lua_State *L, lua_State *coroutine);

/* Whether the coroutine has the hook of a new task, in a state that has never had a user's. */
bool wkl_has_plain_hook(const wkl_state *state, lua_State *coroutine);

/* Has that hook count afresh. */
void wkl_restart_hook(const wkl_state *state, lua_State *coroutine);

/* Passes a change of the main coroutine's hook, or else of this task's, on to all tasks. */
void wkl_sync_hooks(wkl_state *state, lua_State *coroutine);

static inline bool wkl_has_user_hook(const wkl_hooks *hooks) {
    return !WKL_LUAJIT && (hooks->is_active || lua_gethook(hooks->main) != NULL);
}

/* wkl_sync_hooks, if a task's coroutine may have been given a hook. */
void wkl_notice_hook(wkl_state *state, lua_State *coroutine);

/* Has the main coroutine's hook count as new, if it has one, whatever earlier tasks have set. */
void wkl_renew_main_hook(wkl_state *state);

/* wkl_give_hook, but raises nothing. */
void wkl_lend_hook(wkl_state *state, lua_State *coroutine);

/* Puts any coroutine under the time slice, if the state has one. True if that changed its hook. */
bool wkl_arm(wkl_state *state, lua_State *coroutine);
void wkl_disarm(wkl_state *state, lua_State *coroutine);

/* Has the running coroutine, which is armed, checked after so many instructions. If it
 * `watches_returns`, also once it has returned to where it can be suspended. */
void wkl_set_next_check(wkl_state *state, lua_State *L, int instructions, bool watches_returns);

/* The latter, for any coroutine. */
void wkl_watch_returns(lua_State *coroutine);

#endif
