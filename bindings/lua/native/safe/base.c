/* The base and coroutine libraries of a safe state, and putting all the replacements in place. */
#include "safe/safe.h"

#if WKL_CAN_PREEMPT

enum { BYTES_PER_READ = 1024, LONGEST_CALL_CHAIN = 32 };

/* The compiler takes quadratic time for some texts, so it is given a little at a time. */
typedef struct reader {
    const char *next;
    size_t left;
    bool has_function; /* argument 1, whose last piece is kept at READ_PIECE */
} reader;

enum { LOAD_NAME = 2, LOAD_MODE, LOAD_ENVIRONMENT, READ_PIECE };

static const char *read_text(lua_State *L, void *data, size_t *size) {
    reader *self = data;
    if (self->left > BYTES_PER_READ || self->has_function) {
        (void)wkl_slice_check_in_call(L, false);
    }
    if (self->left == 0 && self->has_function) {
        luaL_checkstack(L, 2, "too many nested functions");
        lua_pushvalue(L, 1);
        lua_call(L, 0, 1);
        if (!lua_isnil(L, -1) && !lua_isstring(L, -1)) {
            luaL_error(L, "reader function must return a string");
        }
        lua_replace(L, READ_PIECE);
        self->next = lua_tolstring(L, READ_PIECE, &self->left);
    }
    const char *piece = self->next;
    *size = self->left < BYTES_PER_READ ? self->left : BYTES_PER_READ;
    if (*size > 0) {
        self->next += *size;
        self->left -= *size;
    }
    return piece;
}

/* Takes only text, since Lua does not verify bytecode. */
static int load(lua_State *L) {
    reader source = {0};
    source.next = lua_tolstring(L, 1, &source.left);
    source.has_function = source.next == NULL;
    const char *name = luaL_optstring(L, LOAD_NAME, source.has_function ? "=(load)" : source.next);
    if (source.has_function) {
        luaL_checktype(L, 1, LUA_TFUNCTION);
    }
    bool has_environment = !lua_isnone(L, LOAD_ENVIRONMENT);
    lua_settop(L, READ_PIECE);
    int status = lua_load(L, read_text, &source, name, "t");
    if (status != LUA_OK) {
        if (status == LUA_ERRRUN && wk_lua_is_stopping(L)) {
            return lua_error(L);
        }
        lua_pushnil(L);
        lua_insert(L, -2);
        return 2;
    }
    if (has_environment) {
        lua_pushvalue(L, LOAD_ENVIRONMENT);
        (void)lua_setupvalue(L, -2, 1); /* a text chunk always has that one */
    }
    return 1;
}

static int collect_garbage(lua_State *L) {
    static const char *const options[] = {"count", "collect", "step", NULL};
    if (luaL_checkoption(L, 1, "collect", options) != 0) {
        wk_lua_check_slice(L);
    }
    return wkl_run_stock(L);
}

/* Lua 5.4 follows a circle of __call values for minutes, in one instruction. Pops the first one. */
static void check_call_chain(lua_State *L) {
    for (int length = 0; lua_istable(L, -1); length++) {
        if (length == LONGEST_CALL_CHAIN || lua_rawequal(L, -1, 1)) {
            luaL_error(L, "__call leads back to the table itself; make it a function");
        }
        if (luaL_getmetafield(L, -1, "__call") == LUA_TNIL) {
            break;
        }
        lua_remove(L, -2);
    }
    lua_pop(L, 1);
}

/* No hook runs in a finalizer, so a busy one could never be stopped. */
static int set_metatable(lua_State *L) {
    if (lua_istable(L, 2)) {
        int top = lua_gettop(L);
        lua_pushliteral(L, "__gc");
        if (lua_rawget(L, 2) != LUA_TNIL) {
            return luaL_error(L, "__gc is not allowed in a safe state; use __close or wk.defer");
        }
        lua_pushliteral(L, "__call");
        if (lua_rawget(L, 2) == LUA_TTABLE) {
            check_call_chain(L);
        }
        lua_settop(L, top);
    }
    return wkl_run_stock(L);
}

/* The metatable of a userdata has a finalizer that a script could replace. */
static int get_metatable(lua_State *L) {
    if (lua_isuserdata(L, 1)) {
        lua_pushnil(L);
        return 1;
    }
    return wkl_run_stock(L);
}

/* The results lie above the first `skipped` values, beginning with true. */
static int end_protected_call(lua_State *L, int status, lua_KContext skipped) {
    if (wkl_likely(status == LUA_OK || status == LUA_YIELD)) {
        return lua_gettop(L) - (int)skipped;
    }
    luaL_checkstack(L, 3, NULL);
    const wkl_state *state = status == LUA_ERRMEM ? wkl_state_find(L) : NULL;
    if (state != NULL) {
        wkl_push_kept(state, L, WKL_KEPT_MEMORY_MESSAGE); /* Lua's own does not name the limit */
    }
    lua_pushboolean(L, false);
    lua_insert(L, -2);
    return 2;
}

static int call_protected(lua_State *L) {
    luaL_checkany(L, 1);
    int arguments = lua_gettop(L) - 1;
    lua_pushboolean(L, true);
    lua_insert(L, 1);
    return end_protected_call(L, lua_pcallk(L, arguments, LUA_MULTRET, 0, 0, end_protected_call),
                              0);
}

/* Nor does a hook run in the handler of an error that the hook itself raised. */
static int handle_unless_stopping(lua_State *L) {
    if (!wk_lua_is_stopping(L)) {
        lua_pushvalue(L, lua_upvalueindex(1));
        lua_insert(L, 1);
        lua_call(L, 1, 1);
    }
    return 1;
}

static int call_with_handler(lua_State *L) {
    luaL_checktype(L, 2, LUA_TFUNCTION);
    int arguments = lua_gettop(L) - 2;
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, handle_unless_stopping, 1);
    lua_insert(L, 1);
    lua_copy(L, 2, 3);
    lua_pushboolean(L, true);
    lua_replace(L, 2);
    return end_protected_call(L, lua_pcallk(L, arguments, LUA_MULTRET, 1, 1, end_protected_call),
                              1);
}

const luaL_Reg wkl_safe_base[] = {{"collectgarbage", collect_garbage},
                                  {"getmetatable", get_metatable},
                                  {"load", load},
                                  {"pcall", call_protected},
                                  {"setmetatable", set_metatable},
                                  {"xpcall", call_with_handler},
                                  {0}};

static int end_body(lua_State *L, int status, lua_KContext context) {
    (void)context;
    return status == LUA_OK || status == LUA_YIELD ? lua_gettop(L) : lua_error(L);
}

/* A coroutine that dies of an error from a hook never runs a hook again, so nothing could stop the
 * __close handlers that coroutine.close would call. A protected call turns hooks on again, and runs
 * the handlers as the error passes. */
static int run_body(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    return end_body(L, lua_pcallk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, 0, end_body), 0);
}

static int create_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_pushcclosure(L, run_body, 1);
    return wkl_run_stock(L);
}

/* Lua 5.4.4 does not count the C stack of nested closes. */
static int close_coroutine(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, 1);
    wkl_state *state = wkl_state_find(L);
    if (coroutine == NULL || state == NULL || lua_status(coroutine) == LUA_OK) {
        return wkl_run_stock(L); /* which then runs no handler, and only then may raise */
    }
    if (state->coroutines.nesting >= WKL_MOST_NESTING) {
        return luaL_error(L, "C stack overflow");
    }
    (void)wkl_arm(state, coroutine);
    lua_State *outer = state->slice.coroutine;
    state->slice.coroutine = coroutine;
    state->coroutines.nesting++;
    int count = wkl_run_stock(L);
    state->coroutines.nesting--;
    state->slice.coroutine = outer;
    return count;
}

static int get_running(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    if (state != NULL) {
        wkl_pin_coroutine(state);
    }
    return wkl_run_stock(L);
}

const luaL_Reg wkl_safe_coroutine[] = {
    {"close", close_coroutine}, {"create", create_coroutine}, {"running", get_running}, {0}};

/* Pops a library, and replaces those of the functions that it has. */
static void replace(lua_State *L, const luaL_Reg *functions) {
    for (; lua_istable(L, -1) && functions->name != NULL; functions++) {
        lua_getfield(L, -1, functions->name);
        /* One with upvalues, or in Lua, is the host's own. */
        if (lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1) == NULL) {
            lua_pushcclosure(L, functions->func, 1);
            lua_setfield(L, -2, functions->name);
        } else {
            lua_pop(L, lua_iscfunction(L, -2) ? 2 : 1);
        }
    }
    lua_pop(L, 1);
}

void wkl_open_safe(lua_State *L) {
    static const struct {
        const char *library;
        const luaL_Reg *functions;
    } parts[] = {{"_G", wkl_safe_base},
                 {LUA_COLIBNAME, wkl_safe_coroutine},
                 {LUA_OSLIBNAME, wkl_safe_os},
                 {LUA_STRLIBNAME, wkl_safe_patterns},
                 {LUA_STRLIBNAME, wkl_safe_string},
                 {LUA_TABLIBNAME, wkl_safe_sort},
                 {LUA_TABLIBNAME, wkl_safe_table}};
    lua_pushvalue(L, -1);
    replace(L, wkl_safe_base); /* wk.pcall */
    lua_getfield(L, -1, "coroutine");
    replace(L, wkl_safe_coroutine);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "_LOADED");
    for (size_t index = 0; index < sizeof parts / sizeof *parts; index++) {
        lua_getfield(L, -1, parts[index].library);
        replace(L, parts[index].functions);
    }
    lua_pop(L, 1);
}

#endif
