/* WK_LUA_SAFE: the standard library in a form that the time slice can always stop.
 *
 * A hook runs only between instructions, and a call of a C function is one instruction. So each
 * function whose time is not bounded by one pass over its arguments is replaced by one that counts
 * its work and checks the slice. A replacement has the stock function as its upvalue. It gives the
 * results and the errors of Lua 5.4's.
 *
 * Lua does not collect garbage when the memory limit refuses a luaL_Buffer. So whatever fills one
 * makes room first. */
#ifndef WKL_SAFE_SAFE_H
#define WKL_SAFE_SAFE_H

#include "task/state.h"

/* Replaces functions in the libraries that are open. The module is on top of the stack. May raise.
 */
void wkl_open_safe(lua_State *L);

extern const luaL_Reg wkl_safe_base[];
extern const luaL_Reg wkl_safe_coroutine[];
extern const luaL_Reg wkl_safe_os[];
extern const luaL_Reg wkl_safe_patterns[];
extern const luaL_Reg wkl_safe_sort[];
extern const luaL_Reg wkl_safe_string[];
extern const luaL_Reg wkl_safe_table[];

/* Runs the stock function in the same frame, so that errors and tracebacks point at the script. */
static inline int wkl_run_stock(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

/* A unit of work takes some nanoseconds. A call of unknown code may take any time. */
enum { WKL_WORK_PER_CHECK = 4096, WKL_CALL_WORK = 512, WKL_BYTES_PER_WORK = 32 };

/* The work that one call has done since it last checked the slice. */
typedef struct wkl_pace {
    lua_State *L;
    size_t work;
} wkl_pace;

/* May raise. */
static inline void wkl_add_work(wkl_pace *pace, size_t work) {
    pace->work += work;
    if (wkl_unlikely(pace->work > WKL_WORK_PER_CHECK)) {
        pace->work = 0;
        (void)wkl_slice_check_in_call(pace->L, false);
    }
}

#if WKL_CAN_PREEMPT

/* For a buffer that is about to get `length` more bytes. */
static inline void wkl_prepare_buffer(const luaL_Buffer *buffer, size_t length) {
    if (wkl_unlikely(buffer->size - buffer->n < length)) {
        wkl_make_room(buffer->L, 2 * buffer->size + length);
    }
}

static inline void wkl_add_bytes(luaL_Buffer *buffer, const char *bytes, size_t length) {
    wkl_prepare_buffer(buffer, length);
    luaL_addlstring(buffer, bytes, length);
}

static inline void wkl_add_byte(luaL_Buffer *buffer, char byte) {
    wkl_prepare_buffer(buffer, 1);
    luaL_addchar(buffer, byte);
}

/* Pops a string or a number. */
static inline void wkl_add_value(luaL_Buffer *buffer) {
    size_t length = 0;
    (void)lua_tolstring(buffer->L, -1, &length);
    wkl_prepare_buffer(buffer, length);
    luaL_addvalue(buffer);
}

#endif

#endif
