#include "task/hook.h"
#include "task/sampler.h"
#include "task/task.h"

/* WKL_KEPT_HOOKS maps each armed coroutine, weakly, to its wkl_user_hook, and has these slots. A
 * script's hook is a C function of the debug library, which looks up the Lua function for the
 * coroutine in a private table. So that function is read and set through the library. */
enum { STOCK_GET = 1, STOCK_SET, MAIN_FUNCTION, SHARED_FUNCTION };

static void on_event(lua_State *L, lua_Debug *event);

static bool is_armed(lua_State *coroutine) {
    return lua_gethook(coroutine) == on_event;
}

static bool is_own_hook(const wkl_state *state, lua_Hook hook) {
    return hook == wkl_unwind_hook || hook == wkl_sample_hook || state->observer.is_interrupted;
}

static void push_slot(const wkl_state *state, lua_State *L, int slot) {
    wkl_push_kept(state, L, WKL_KEPT_HOOKS);
    lua_rawgeti(L, -1, slot);
    lua_remove(L, -2);
}

/* Leaves the value on top of the stack. */
static void set_slot(const wkl_state *state, lua_State *L, int slot) {
    wkl_push_kept(state, L, WKL_KEPT_HOOKS);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, slot);
    lua_pop(L, 1);
}

static void push_coroutine(lua_State *L, lua_State *coroutine) {
    if (!lua_checkstack(coroutine, 1)) {
        wkl_raise_status(L, WK_E_NO_MEMORY);
    }
    lua_pushthread(coroutine);
    lua_xmove(coroutine, L, 1);
}

/* A coroutine that has only inherited our hook inherits the user's too, as it would from Lua. */
static wkl_user_hook *find_user_hook(wkl_state *state, lua_State *L, lua_State *coroutine) {
    wkl_push_kept(state, L, WKL_KEPT_HOOKS);
    push_coroutine(L, coroutine);
    lua_rawget(L, -2);
    wkl_user_hook *user = lua_touserdata(L, -1);
    lua_pop(L, 2);
    return user != NULL ? user : &state->hooks.shared;
}

/* These two may raise, but not before the coroutine is armed, nor after it is disarmed. */

static void arm(wkl_state *state, lua_State *L, lua_State *coroutine) {
    wkl_hook hook = wkl_get_hook(coroutine);
    if (state->config.time_slice == 0 || hook.call == on_event || is_own_hook(state, hook.call)) {
        return;
    }
    if (hook.call == NULL && !state->hooks.was_used) {
        lua_sethook(coroutine, on_event, LUA_MASKCOUNT, state->slice.instructions);
        return;
    }
    state->hooks.was_used = true;
    lua_sethook(coroutine, on_event, LUA_MASKCOUNT | hook.mask, 1);
    wkl_push_kept(state, L, WKL_KEPT_HOOKS);
    push_coroutine(L, coroutine);
    *(wkl_user_hook *)lua_newuserdata(L, sizeof(wkl_user_hook)) = (wkl_user_hook){hook, hook.count};
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static void disarm(wkl_state *state, lua_State *L, lua_State *coroutine) {
    if (is_armed(coroutine)) {
        wkl_set_hook(coroutine, find_user_hook(state, L, coroutine)->hook);
    }
}

/* Returns the user's hook, and pushes its Lua function or nil. */
static wkl_hook read_hook(wkl_state *state, lua_State *L, lua_State *coroutine) {
    push_slot(state, L, STOCK_GET);
    push_coroutine(L, coroutine);
    bool was_armed = is_armed(coroutine);
    disarm(state, L, coroutine);
    wkl_hook hook = wkl_get_hook(coroutine);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK || !lua_isfunction(L, -1)) {
        lua_pop(L, 1);
        lua_pushnil(L);
    }
    if (was_armed) {
        arm(state, L, coroutine);
    }
    return hook.call != NULL ? hook : (wkl_hook){0};
}

void wkl_give_hook(wkl_state *state, lua_State *L, lua_State *coroutine) {
    if (WKL_LUAJIT || wkl_has_plain_hook(state, coroutine) ||
        is_own_hook(state, lua_gethook(coroutine))) {
        return;
    }
    int top = lua_gettop(L);
    push_slot(state, L, STOCK_SET);
    push_coroutine(L, coroutine);
    push_slot(state, L, SHARED_FUNCTION);
    lua_pushliteral(L, "l");
    if (!lua_isnil(L, -2)) {
        lua_call(L, 3, 0);
    }
    lua_settop(L, top);
    wkl_set_hook(coroutine, state->hooks.shared.hook);
    arm(state, L, coroutine);
}

bool wkl_has_plain_hook(const wkl_state *state, lua_State *coroutine) {
    return !state->hooks.was_used && lua_gethook(coroutine) == state->hooks.plain;
}

void wkl_restart_hook(const wkl_state *state, lua_State *coroutine) {
    lua_sethook(coroutine, state->hooks.plain, LUA_MASKCOUNT, state->slice.instructions);
}

/* Compares a hook, whose function is on top of the stack, with one that was seen before. */
static bool differs(const wkl_state *state, lua_State *L, wkl_hook hook, wkl_hook seen, int slot) {
    push_slot(state, L, slot);
    bool is_same = lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return !is_same || hook.call != seen.call || hook.mask != seen.mask || hook.count != seen.count;
}

static void share(wkl_state *state, lua_State *L, wkl_hook hook) {
    set_slot(state, L, SHARED_FUNCTION);
    state->hooks.shared = (wkl_user_hook){hook, hook.count};
    state->hooks.is_active = hook.call != NULL || state->hooks.of_main.call != NULL;
    state->hooks.was_used = true;
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        const wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if (task->coroutine != NULL) {
            wkl_give_hook(state, L, task->coroutine);
        }
    }
}

static void sync_hooks(wkl_state *state, lua_State *L, lua_State *coroutine) {
    wkl_hook hook = read_hook(state, L, state->hooks.main);
    if (differs(state, L, hook, state->hooks.of_main, MAIN_FUNCTION)) {
        set_slot(state, L, MAIN_FUNCTION);
        state->hooks.of_main = hook;
        share(state, L, hook);
    } else if (!is_armed(coroutine) && !is_own_hook(state, lua_gethook(coroutine))) {
        hook = read_hook(state, L, coroutine);
        arm(state, L, coroutine);
        if (differs(state, L, hook, state->hooks.shared.hook, SHARED_FUNCTION)) {
            share(state, L, hook);
        }
    }
}

typedef struct request {
    void (*action)(wkl_state *state, lua_State *L, lua_State *coroutine);
    wkl_state *state;
    lua_State *coroutine;
} request;

static int carry_out(lua_State *L) {
    const request *self = lua_touserdata(L, 1);
    self->action(self->state, L, self->coroutine);
    return 0;
}

/* Short of memory, the user's hook misses some events. */
static void protect(request self) {
    lua_State *L = self.state->helper;
    if (lua_checkstack(L, 2) && wkl_protected(L, carry_out, &self, 0, 0) != LUA_OK) {
        lua_pop(L, 1);
    }
}

void wkl_sync_hooks(wkl_state *state, lua_State *coroutine) {
    protect((request){sync_hooks, state, coroutine});
}

void wkl_renew_main_hook(wkl_state *state) {
    if (!WKL_LUAJIT && state->hooks.of_main.call != NULL) {
        state->hooks.of_main.mask = -1;
    }
}

void wkl_notice_hook(wkl_state *state, lua_State *coroutine) {
    if (!WKL_LUAJIT && (state->hooks.is_active || lua_gethook(coroutine) != state->hooks.plain)) {
        wkl_sync_hooks(state, coroutine);
    }
}

void wkl_lend_hook(wkl_state *state, lua_State *coroutine) {
    protect((request){wkl_give_hook, state, coroutine});
}

bool wkl_arm(wkl_state *state, lua_State *coroutine) {
    lua_Hook hook = state->config.time_slice != 0 ? lua_gethook(coroutine) : on_event;
    if (hook == NULL && !state->hooks.was_used) {
        arm(state, NULL, coroutine);
    } else if (hook != on_event) {
        protect((request){arm, state, coroutine});
    }
    return hook != on_event;
}

void wkl_disarm(wkl_state *state, lua_State *coroutine) {
    if (state->hooks.was_used) {
        protect((request){disarm, state, coroutine});
    } else if (is_armed(coroutine)) {
        lua_sethook(coroutine, NULL, 0, 0);
    }
}

/* lua_sethook walks the whole stack, and starts the count afresh. */
static void change_hook(lua_State *coroutine, int mask, int count) {
    if (lua_gethookcount(coroutine) != count || lua_gethookmask(coroutine) != mask) {
        lua_sethook(coroutine, on_event, mask, count);
    }
}

void wkl_set_next_check(wkl_state *state, lua_State *L, int instructions, bool watches_returns) {
    int mask = LUA_MASKCOUNT | (watches_returns ? LUA_MASKRET : 0);
    if (wkl_unlikely(state->hooks.was_used)) {
        const wkl_user_hook *user = find_user_hook(state, L, L);
        mask |= user->hook.mask;
        if ((user->hook.mask & LUA_MASKCOUNT) && user->instructions_left > 0 &&
            user->instructions_left < instructions) {
            instructions = user->instructions_left;
        }
    }
    change_hook(L, mask, instructions);
}

void wkl_watch_returns(lua_State *coroutine) {
    if (is_armed(coroutine)) {
        change_hook(coroutine, lua_gethookmask(coroutine) | LUA_MASKRET,
                    lua_gethookcount(coroutine));
    }
}

void wk_lua_check_slice(lua_State *L) {
    if (is_armed(L)) {
        change_hook(L, lua_gethookmask(L), 1);
    }
}

/* True if the user's hook was called. */
static bool pass_on(wkl_state *state, lua_State *L, lua_Debug *event) {
    wkl_user_hook *user = find_user_hook(state, L, L);
    int mask = event->event > LUA_HOOKCOUNT ? LUA_MASKCALL : 1 << event->event; /* a tail call */
    if (!(user->hook.mask & mask)) {
        return false;
    }
    if (mask == LUA_MASKCOUNT) {
        user->instructions_left -= lua_gethookcount(L);
        if (user->instructions_left > 0) {
            return false;
        }
        user->instructions_left = user->hook.count;
    }
    user->hook.call(L, event);
    return true;
}

static void on_event(lua_State *L, lua_Debug *event) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    int last_event = LUA_HOOKCOUNT;
    bool was_passed_on = false;
    if (wkl_unlikely(state->hooks.was_used)) {
        was_passed_on = pass_on(state, L, event);
        if (!is_armed(L)) {
            (void)wkl_arm(state, L); /* a host's hook has replaced itself */
        }
        /* Lua calls the line hook after the count hook, even if that has yielded. */
        last_event = lua_gethookmask(L) & LUA_MASKLINE ? LUA_HOOKLINE : LUA_HOOKCOUNT;
    }
    if (event->event == last_event && lua_status(L) == LUA_OK && is_armed(L)) {
        wkl_slice_check(state, L, event);
    } else if ((was_passed_on || wkl_may_yield(L)) && wkl_meter_is_overdue(&state->meter)) {
        /* The count also runs out inside the user's hook, where Lua ignores it. */
        wk_lua_check_slice(L);
    }
}

static lua_State *target_of(lua_State *L) {
    return lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
}

static int call_stock(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    for (int index = 1, count = lua_gettop(L) - 1; index <= count; index++) {
        lua_pushvalue(L, index);
    }
    return lua_pcall(L, lua_gettop(L) / 2, LUA_MULTRET, 0);
}

static int set_hook(lua_State *L) {
    lua_State *coroutine = target_of(L);
    lua_settop(L, 4);
    wkl_state *state = wkl_state_find(L);
    bool was_armed = is_armed(coroutine);
    if (call_stock(L) != LUA_OK) {
        return lua_error(L);
    }
    if (state != NULL && state->running != NULL && state->running->coroutine == coroutine) {
        wkl_sync_hooks(state, coroutine);
    }
    if (state != NULL && was_armed) {
        (void)wkl_arm(state, coroutine);
    }
    return 0;
}

static int get_hook(lua_State *L) {
    lua_State *coroutine = target_of(L);
    lua_settop(L, 1);
    wkl_state *state = wkl_state_find(L);
    bool is_hidden = state != NULL && is_armed(coroutine);
    if (is_hidden) {
        wkl_disarm(state, coroutine);
    }
    int status = call_stock(L);
    if (is_hidden) {
        (void)wkl_arm(state, coroutine);
    }
    return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

/* Takes the debug library on top of the stack. */
static void take_function(const wkl_state *state, lua_State *L, const char *name, int slot,
                          lua_CFunction replacement) {
    lua_getfield(L, -1, name);
    set_slot(state, L, slot);
    if (state->config.time_slice != 0 && lua_isfunction(L, -1)) {
        lua_pushcclosure(L, replacement, 1);
        lua_setfield(L, -2, name);
    } else {
        lua_pop(L, 1);
    }
}

void wkl_open_hooks(wkl_state *state, lua_State *L) {
    if (WKL_LUAJIT) {
        return;
    }
    int top = lua_gettop(L);
    state->hooks.plain = state->config.time_slice != 0 ? on_event : NULL;
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    wkl_keep(state, L, WKL_KEPT_HOOKS);
    wkl_push_main_coroutine(L);
    state->hooks.main = lua_tothread(L, -1);
    (void)luaL_ref(L, LUA_REGISTRYINDEX);

    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, LUA_DBLIBNAME);
    }
    if (lua_istable(L, -1)) {
        take_function(state, L, "gethook", STOCK_GET, get_hook);
        take_function(state, L, "sethook", STOCK_SET, set_hook);
    }
    lua_settop(L, top);
    lua_sethook(state->helper, NULL, 0, 0);
    arm(state, L, state->helper);
}
