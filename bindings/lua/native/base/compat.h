/* The differences between Lua 5.1 to 5.5 and LuaJIT. The rest of the binding is written for 5.4. */
#ifndef WKL_BASE_COMPAT_H
#define WKL_BASE_COMPAT_H

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#if LUA_VERSION_NUM == 501
/* Lua 5.1 and LuaJIT share an ABI and a folder for modules, so one build serves both, whichever's
 * headers it had. What only one of them has is weak, and so NULL in the other. That makes
 * WKL_LUAJIT and WKL_KNOWS_YIELDABLE values of run time: never use them in an #if. */
#define WKL_WEAK extern __attribute__((weak, visibility("default")))
/* NOLINTBEGIN(readability-redundant-declaration) */
WKL_WEAK int luaJIT_setmode(lua_State *L, int index, int mode);
WKL_WEAK int lua_isyieldable(lua_State *L);
WKL_WEAK void luaL_traceback(lua_State *L, lua_State *coroutine, const char *message, int level);
WKL_WEAK void lua_setlevel(lua_State *from, lua_State *to);
/* NOLINTEND(readability-redundant-declaration) */
#define WKL_LUAJIT (luaJIT_setmode != NULL && lua_isyieldable != NULL)
#else
#define WKL_LUAJIT 0
#endif

/* Whether a C function can go on after a yield. If not, a Lua wrapper yields for it. */
#define WKL_HAS_CONTINUATIONS (LUA_VERSION_NUM >= 502)

/* Whether Lua tells beforehand that a yield would fail. */
#define WKL_KNOWS_YIELDABLE (LUA_VERSION_NUM >= 503 || WKL_LUAJIT)

/* Whether a count hook can safely suspend a script. */
#define WKL_CAN_PREEMPT (LUA_VERSION_NUM >= 503)

/* Whether a table stays whole if it runs out of memory while it grows. */
#define WKL_REHASHES_SAFELY (LUA_VERSION_NUM >= 503)

/* A switch between tasks is little but tests, so it pays to have its usual way run straight. */
#define wkl_likely(condition) __builtin_expect(!!(condition), 1)
#define wkl_unlikely(condition) __builtin_expect(!!(condition), 0)
#define WKL_NOINLINE __attribute__((noinline))
#define WKL_COLD __attribute__((noinline, cold))

#ifndef LUA_OK
#define LUA_OK 0
#endif

#if LUA_VERSION_NUM == 501
#define lua_rawlen lua_objlen

static inline int lua_absindex(lua_State *L, int index) {
    return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + index + 1;
}

static inline void lua_rawgetp(lua_State *L, int index, const void *key) {
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_rawget(L, index);
}

static inline void lua_rawsetp(lua_State *L, int index, const void *key) {
    index = lua_absindex(L, index);
    lua_pushlightuserdata(L, (void *)key);
    lua_insert(L, -2);
    lua_rawset(L, index);
}

const char *wkl_tolstring(lua_State *L, int index, size_t *length);
#define luaL_tolstring wkl_tolstring
#endif

/* Exact where Lua has integers, and the nearest float elsewhere. */
static inline void wkl_push_integer(lua_State *L, int64_t integer) {
#if LUA_VERSION_NUM >= 503
    lua_pushinteger(L, (lua_Integer)integer);
#else
    lua_pushnumber(L, (lua_Number)integer);
#endif
}

/* True if the number at `index` is an integer; before 5.3, a float that holds one exactly. */
static inline bool wkl_to_integer(lua_State *L, int index, int64_t *out) {
#if LUA_VERSION_NUM >= 503
    *out = lua_tointeger(L, index);
    return lua_isinteger(L, index);
#else
    const lua_Number exact_limit = 9007199254740992.0;
    lua_Number number = lua_tonumber(L, index);
    *out = number >= -exact_limit && number <= exact_limit ? (int64_t)number : 0;
    return (lua_Number)*out == number && (*out != 0 || !signbit(number));
#endif
}

/* False only if a yield is known to fail. */
static inline bool wkl_may_yield(lua_State *L) {
#if LUA_VERSION_NUM == 502
    (void)L;
    return true;
#else
    return !WKL_KNOWS_YIELDABLE || lua_isyieldable(L);
#endif
}

/* Unless `count` is NULL, stores there how many values were yielded or returned. */
static inline int wkl_resume(lua_State *coroutine, lua_State *from, int arguments, int *count) {
#if LUA_VERSION_NUM >= 504
    int unwanted = 0;
    return lua_resume(coroutine, from, arguments, count != NULL ? count : &unwanted);
#else
#if LUA_VERSION_NUM >= 502
    int status = lua_resume(coroutine, from, arguments);
#else
    if (from != NULL && lua_setlevel != NULL) {
        lua_setlevel(from, coroutine);
    }
    int status = lua_resume(coroutine, arguments);
#endif
    if (count != NULL) {
        *count = lua_gettop(coroutine);
    }
    return status;
#endif
}

/* lua_dump, with debug information. */
static inline int wkl_dump_function(lua_State *L, lua_Writer writer, void *data) {
#if LUA_VERSION_NUM >= 503
    return lua_dump(L, writer, data, false);
#else
    return lua_dump(L, writer, data);
#endif
}

/* Defines a continuation `name` that calls `body(L, status, context)`. */
#if LUA_VERSION_NUM >= 503
#define WKL_CONTINUATION(name, body)                                                               \
    static int name(lua_State *L, int status, lua_KContext context) {                              \
        return body(L, status, (int)context);                                                      \
    }
#elif LUA_VERSION_NUM == 502
#define WKL_CONTINUATION(name, body)                                                               \
    static int name(lua_State *L) {                                                                \
        int context = 0;                                                                           \
        int status = lua_getctx(L, &context);                                                      \
        return body(L, status, context);                                                           \
    }
#endif

/* Pops a value and keeps it alive as long as the userdata at `index`, in place of the last one. */
void wkl_set_attached(lua_State *L, int index);

/* Pushes what wkl_set_attached stored, which it must have. */
void wkl_get_attached(lua_State *L, int index);

/* For a table, these do the same in every Lua, and allocate nothing. */
#if LUA_VERSION_NUM == 501
#define lua_setuservalue lua_setfenv
#define lua_getuservalue lua_getfenv
#endif

/* Calls `function` in protected mode with the top `arguments` values and then `data`, as a light
 * userdata. Raises nothing and allocates nothing outside the call. Needs two free stack slots. */
int wkl_protected(lua_State *L, lua_CFunction function, void *data, int arguments, int results);

/* Makes wkl_protected usable in this state. Returns a status, and pushes the error if it fails. */
int wkl_open_compat(lua_State *L);

/* Replaces the top `count` values by a table of them. May raise. */
void wkl_pack(lua_State *L, int count);

/* Pushes "stack traceback:" and the frames of `coroutine` from `level` on. May raise. */
void wkl_push_traceback(lua_State *L, lua_State *coroutine, int level);

/* The same without Lua's search of every module for each function's name, which is slow. */
void wkl_push_quick_traceback(lua_State *L, lua_State *coroutine, int level);

/* Whether the value at `index` is a file of the `io` library. If so, stores it, or NULL if it is
 * closed. */
bool wkl_to_file(lua_State *L, int index, FILE **out);

/* Lua 5.1 cannot name its main coroutine, so there this pushes the running one. */
void wkl_push_main_coroutine(lua_State *L);

/* False if the host or a script has stopped the collector, where Lua tells. */
bool wkl_is_collecting(lua_State *L);

/* Runs the pending __close handlers of a coroutine that will not be resumed again. */
void wkl_close_coroutine(lua_State *coroutine);

#endif
