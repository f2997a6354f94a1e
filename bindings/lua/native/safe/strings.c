/* The functions that build a string, other than gsub. */
#include "safe/safe.h"

#if WKL_CAN_PREEMPT

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define LONGEST_FORMAT_MIB 2

/* Up to these, the stock function takes about a millisecond at worst. */
enum { FEW_ARGUMENTS = 64, SHORT_TEXT = 16 << 10 };

/* How much larger than the arguments a buffer usually gets, at most. */
enum { GROWTH = 4 };

static void make_room(lua_State *L, size_t bytes) {
    if (bytes > LUAL_BUFFERSIZE) { /* NOLINT(bugprone-sizeof-expression): Lua's macro */
        wkl_make_room(L, bytes);
    }
}

/* For functions whose result is as long as their argument. */
static int transform(lua_State *L) {
    make_room(L, (size_t)lua_rawlen(L, 1));
    return wkl_run_stock(L);
}

static size_t total_length(lua_State *L) {
    size_t total = 0;
    for (int index = lua_gettop(L); index > 0; index--) {
        total += lua_type(L, index) == LUA_TSTRING ? lua_rawlen(L, index) : sizeof(lua_Number);
    }
    return total;
}

/* Doubles what it has, so that its time depends on the result's length and not on the count. */
static int repeat(lua_State *L) {
    size_t length = 0;
    size_t separator_length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    lua_Integer count = luaL_checkinteger(L, 2);
    const char *separator = luaL_optlstring(L, 3, "", &separator_length);
    size_t period = length + separator_length;
    if (count <= 1 || period == 0) {
        lua_pushlstring(L, text, count == 1 ? length : 0);
        return 1;
    }
    if (period > (lua_Unsigned)INT_MAX / (lua_Unsigned)count) {
        return luaL_error(L, "resulting string too large");
    }
    size_t total = period * (size_t)count - separator_length;
    make_room(L, total);
    luaL_Buffer result;
    char *bytes = luaL_buffinitsize(L, &result, total);
    memcpy(bytes, text, length);
    memcpy(bytes + length, separator, separator_length);
    for (size_t filled = period; filled < total; filled *= 2) {
        memcpy(bytes + filled, bytes, filled < total - filled ? filled : total - filled);
    }
    luaL_pushresultsize(&result, total);
    return 1;
}

static void add_quoted(wkl_pace *pace, luaL_Buffer *result, int index) {
    size_t length = 0;
    const unsigned char *text = (const unsigned char *)lua_tolstring(pace->L, index, &length);
    wkl_add_byte(result, '"');
    for (const unsigned char *byte = text; byte < text + length; byte++) {
        wkl_add_work(pace, 1);
        if (*byte == '\n' || !iscntrl(*byte)) {
            if (*byte == '\n' || *byte == '"' || *byte == '\\') {
                wkl_add_byte(result, '\\');
            }
            wkl_add_byte(result, (char)*byte);
            continue;
        }
        wkl_add_byte(result, '\\');
        for (int unit = 100; unit > 0; unit /= 10) {
            /* A digit that follows must not be read as part of the number. */
            if (unit == 1 || *byte >= unit || isdigit(byte[1])) {
                wkl_add_byte(result, (char)('0' + *byte / unit % 10));
            }
        }
    }
    wkl_add_byte(result, '"');
}

static void add_converted(wkl_pace *pace, luaL_Buffer *result, const char *conversion,
                          size_t length, int index) {
    lua_State *L = pace->L;
    char letter = conversion[length - 1];
    wkl_add_work(pace, WKL_CALL_WORK);
    if (length == 2 && letter == 'q' && lua_type(L, index) == LUA_TSTRING) {
        add_quoted(pace, result, index);
        return;
    }
    /* The stock function would give the wrong number for a bad argument. */
    if (letter != '\0' && strchr("cdiouxX", letter) != NULL) {
        (void)luaL_checkinteger(L, index);
    } else if (letter != '\0' && strchr("aAeEfgG", letter) != NULL) {
        (void)luaL_checknumber(L, index);
    }
    make_room(L, lua_type(L, index) == LUA_TSTRING ? (size_t)lua_rawlen(L, index) : 0);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushlstring(L, conversion, length);
    lua_pushvalue(L, index);
    lua_call(L, 2, 1);
    wkl_add_value(result);
}

static int format_in_pieces(lua_State *L) {
    wkl_pace pace = {.L = L};
    size_t length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    const char *end = text + length;
    int last_index = lua_gettop(L);
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    for (int index = 2; text < end; text++) {
        wkl_add_work(&pace, 1);
        if (*text != '%' || *++text == '%') {
            wkl_add_byte(&result, *text);
            continue;
        }
        luaL_argcheck(L, index <= last_index, index, "no value");
        const char *letter = text + strspn(text, "0123456789 #+-.");
        letter -= letter == end;
        add_converted(&pace, &result, text - 1, (size_t)(letter - text) + 2, index++);
        text = letter;
    }
    luaL_pushresult(&result);
    return 1;
}

static int format(lua_State *L) {
    size_t length = total_length(L);
    if (lua_gettop(L) > FEW_ARGUMENTS || length > SHORT_TEXT) {
        return format_in_pieces(L);
    }
    make_room(L, GROWTH * length);
    return wkl_run_stock(L);
}

/* For functions that do much for each byte of their format. */
static int limit_format(lua_State *L) {
    if (lua_type(L, 1) == LUA_TSTRING && lua_rawlen(L, 1) > FEW_ARGUMENTS) {
        luaL_argcheck(L, lua_rawlen(L, 1) <= LONGEST_FORMAT_MIB << 20, 1,
                      "a format is limited to " WK_STRINGIFY(LONGEST_FORMAT_MIB) " MiB");
        wk_lua_check_slice(L);
    }
    return wkl_run_stock(L);
}

static int pack(lua_State *L) {
    make_room(L, 2 * total_length(L));
    return limit_format(L);
}

const luaL_Reg wkl_safe_string[] = {
    {"format", format},         {"lower", transform}, {"pack", pack},
    {"packsize", limit_format}, {"rep", repeat},      {"reverse", transform},
    {"unpack", limit_format},   {"upper", transform}, {0}};

const luaL_Reg wkl_safe_os[] = {{"date", limit_format}, {0}};

#endif
