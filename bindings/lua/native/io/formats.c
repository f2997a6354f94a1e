/* stream:read, with the formats of io.read. */
#include "wrappers.h"

static int64_t check_format(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        return wkl_check_integer(L, index, 0, WKL_LARGEST_COUNT);
    }
    const char *format = lua_isnoneornil(L, index) ? "l" : wkl_check_bytes(L, index, NULL);
    switch (format[format[0] == '*']) {
    case 'l':
        return WK_READ_LINE;
    case 'L':
        return WK_READ_WHOLE_LINE;
    case 'a':
        return WK_READ_ALL;
    default:
        wkl_check_that(L, format[format[0] == '*'] == 'n', index,
                       "the format is a count of bytes, \"l\", \"L\", \"n\" or \"a\"");
        return WK_READ_NUMERAL;
    }
}

/* The usual call, which needs no list. */
static wk_future read_one(wk_stream *stream, int64_t format) {
    switch (format) {
    case WK_READ_LINE:
        return wk_stream_read_line(stream);
    case WK_READ_ALL:
        return wk_stream_read_all(stream);
    default:
        return wk_stream_read_exact(stream, (size_t)format);
    }
}

static void push_numeral(lua_State *L, const char *text) {
#if LUA_VERSION_NUM >= 503
    if (lua_stringtonumber(L, text) == 0) {
        lua_pushnil(L);
    }
#else
    lua_pushstring(L, text);
    lua_pushnumber(L, lua_tonumber(L, -1));
    lua_remove(L, -2);
#endif
}

static int finish_several(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    const int64_t *formats = lua_touserdata(L, -1);
    int count = (int)result->as.list.count;
    luaL_checkstack(L, count + 1, "too many formats");
    for (int i = 0; i < count; i++) {
        const wk_value *part = &result->as.list.items[i];
        if (part->kind == WK_NIL) {
            lua_pushnil(L);
        } else if (formats[i] == WK_READ_NUMERAL) {
            push_numeral(L, part->as.string.data);
        } else {
            lua_pushlstring(L, part->as.string.data, part->as.string.length);
        }
    }
    return count;
}

int wkl_read_formats(lua_State *L, wk_stream *stream) {
    int count = lua_gettop(L) - 1;
    int64_t first = check_format(L, 2);
    if (count <= 1 && first != WK_READ_NUMERAL && first != WK_READ_WHOLE_LINE) {
        return wkl_await(L, read_one(stream, first), wkl_finish_value);
    }
    /* Finding no room for the results afterwards would lose their bytes. */
    luaL_checkstack(L, count + LUA_MINSTACK, "too many formats");
    int64_t *formats = lua_newuserdata(L, (size_t)count * sizeof *formats);
    for (int i = 0; i < count; i++) {
        formats[i] = check_format(L, 2 + i);
    }
    return wkl_await(L, wk_stream_read_formats(stream, formats, (size_t)count), finish_several);
}
