/* The table functions that loop over a range, whose length need not depend on what a table holds.
 */
#include "safe/safe.h"

#if WKL_CAN_PREEMPT

#include <limits.h>

enum { READS = 1, WRITES = 2, MEASURES = 4 };

/* Another value will do if it has the metamethods. */
static void check_table(lua_State *L, int index, int uses) {
    static const char *const metamethods[] = {"__index", "__newindex", "__len"};
    if (wkl_likely(lua_istable(L, index))) {
        return;
    }
    for (int bit = 0; bit < 3; bit++) {
        if (uses & 1 << bit) {
            if (luaL_getmetafield(L, index, metamethods[bit]) == LUA_TNIL) {
                luaL_checktype(L, index, LUA_TTABLE);
            }
            lua_pop(L, 1);
        }
    }
}

static lua_Integer check_length(lua_State *L, int uses) {
    check_table(L, 1, uses | MEASURES);
    return luaL_len(L, 1);
}

/* The work of reading or writing one element. */
static size_t access_work(lua_State *L, int index) {
    if (!lua_getmetatable(L, index)) {
        return 1;
    }
    lua_pop(L, 1);
    return WKL_CALL_WORK;
}

/* Positions wrap around, as Lua's integers do. */
typedef struct range {
    lua_Unsigned from; /* in argument 1 */
    lua_Unsigned to;   /* in the argument `target` */
    lua_Unsigned count;
    int target;
    bool is_backward;
} range;

static void move_range(lua_State *L, range moved) {
    wkl_pace pace = {.L = L};
    size_t work = access_work(L, 1) + access_work(L, moved.target);
    for (lua_Unsigned done = 0; done < moved.count; done++) {
        lua_Unsigned offset = moved.is_backward ? moved.count - 1 - done : done;
        wkl_add_work(&pace, work);
        lua_geti(L, 1, (lua_Integer)(moved.from + offset));
        lua_seti(L, moved.target, (lua_Integer)(moved.to + offset));
    }
}

static int insert(lua_State *L) {
    lua_Unsigned end = (lua_Unsigned)check_length(L, READS | WRITES) + 1;
    lua_Unsigned position = end;
    int count = lua_gettop(L);
    if (count == 3) {
        position = (lua_Unsigned)luaL_checkinteger(L, 2);
        luaL_argcheck(L, position - 1 < end, 2, "position out of bounds");
        if ((lua_Integer)position < (lua_Integer)end) {
            move_range(L, (range){position, position + 1, end - position, 1, true});
        }
    } else if (count != 2) {
        return luaL_error(L, "wrong number of arguments to 'insert'");
    }
    lua_seti(L, 1, (lua_Integer)position);
    return 0;
}

static int remove_element(lua_State *L) {
    lua_Integer length = check_length(L, READS | WRITES);
    lua_Integer position = luaL_optinteger(L, 2, length);
    lua_Unsigned first = (lua_Unsigned)position;
    if (position != length && first - 1 > (lua_Unsigned)length) {
        /* Releases of Lua differ in which argument they blame. */
        return access_work(L, 1) < WKL_CALL_WORK ? wkl_run_stock(L)
                                                 : luaL_argerror(L, 2, "position out of bounds");
    }
    lua_geti(L, 1, position);
    if (position < length) {
        move_range(L, (range){first + 1, first, (lua_Unsigned)length - first, 1, false});
    }
    lua_pushnil(L);
    lua_seti(L, 1, position < length ? length : position);
    return 1;
}

static int move(lua_State *L) {
    lua_Integer first = luaL_checkinteger(L, 2);
    lua_Integer last = luaL_checkinteger(L, 3);
    lua_Integer to = luaL_checkinteger(L, 4);
    int target = lua_isnoneornil(L, 5) ? 1 : 5;
    check_table(L, 1, READS);
    check_table(L, target, WRITES);
    if (first <= last) {
        lua_Unsigned span = (lua_Unsigned)last - (lua_Unsigned)first;
        luaL_argcheck(L, span < LUA_MAXINTEGER, 3, "too many elements to move");
        luaL_argcheck(L, to <= LUA_MAXINTEGER - (lua_Integer)span, 4, "destination wrap around");
        bool overlaps = to > first && to <= last && lua_compare(L, 1, target, LUA_OPEQ);
        move_range(L, (range){(lua_Unsigned)first, (lua_Unsigned)to, span + 1, target, overlaps});
    }
    lua_pushvalue(L, target);
    return 1;
}

static int concatenate(lua_State *L) {
    enum { NUMBER_WORK = 32 };
    lua_Integer length = check_length(L, READS);
    size_t separator_length = 0;
    const char *separator = luaL_optlstring(L, 2, "", &separator_length);
    lua_Integer position = luaL_optinteger(L, 3, 1);
    lua_Integer last = luaL_optinteger(L, 4, length);
    wkl_pace pace = {.L = L};
    size_t work = access_work(L, 1) + 1;
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    for (; position <= last; position++) {
        int type = lua_geti(L, 1, position);
        if (type != LUA_TSTRING && type != LUA_TNUMBER) {
            return luaL_error(L, "invalid value (%s) at index %I in table for 'concat'",
                              lua_typename(L, type), (LUAI_UACINT)position);
        }
        wkl_add_value(&result);
        if (position == last) {
            break;
        }
        if (separator_length > 0) {
            wkl_add_bytes(&result, separator, separator_length);
        }
        wkl_add_work(&pace, work + (type == LUA_TNUMBER ? NUMBER_WORK : 0));
    }
    luaL_pushresult(&result);
    return 1;
}

/* The stack's size bounds the count, so only metamethods can make this slow. */
static int unpack(lua_State *L) {
    if (access_work(L, 1) < WKL_CALL_WORK) {
        int count = wkl_run_stock(L);
        if (count > WKL_WORK_PER_CHECK) {
            wk_lua_check_slice(L);
        }
        return count;
    }
    lua_Integer first = luaL_optinteger(L, 2, 1);
    lua_Integer last = lua_isnoneornil(L, 3) ? luaL_len(L, 1) : luaL_checkinteger(L, 3);
    if (first > last) {
        return 0;
    }
    lua_Unsigned span = (lua_Unsigned)last - (lua_Unsigned)first;
    if (span >= INT_MAX || !lua_checkstack(L, (int)span + 1)) {
        return luaL_error(L, "too many results to unpack");
    }
    wkl_pace pace = {.L = L};
    for (int offset = 0; offset <= (int)span; offset++) {
        wkl_add_work(&pace, WKL_CALL_WORK);
        lua_geti(L, 1, first + offset);
    }
    return (int)span + 1;
}

const luaL_Reg wkl_safe_table[] = {{"concat", concatenate},    {"insert", insert}, {"move", move},
                                   {"remove", remove_element}, {"unpack", unpack}, {0}};

#endif
