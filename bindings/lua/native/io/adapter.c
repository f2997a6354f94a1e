/* What the adapters in wakeful/luasocket and wakeful/ngx cannot do in Lua, or not fast enough. */
#include "io/resource.h"
#include "task/task.h"

#include <stdio.h>
#include <string.h>

enum { DEEPEST_NESTING = 200, LONGEST_NUMERAL = 32, USUAL_REQUEST = 4096, LARGEST_HINT = 1 << 20 };

/* `length` goes on counting once the text no longer fits. */
typedef struct text {
    char *bytes;
    size_t capacity;
    size_t length;
} text;

static void add_bytes(text *out, const char *bytes, size_t length) {
    if (out->length <= out->capacity && length <= out->capacity - out->length) {
        memcpy(out->bytes + out->length, bytes, length);
    }
    out->length = length < SIZE_MAX - out->length ? out->length + length : SIZE_MAX;
}

/* As nginx does, it writes 3.0 as "3" on every Lua. */
static void add_number(lua_State *L, text *out) {
    char digits[LONGEST_NUMERAL];
    int64_t integer = 0;
    if (!wkl_to_integer(L, -1, &integer)) {
        int length = snprintf(digits, sizeof digits, "%.14g", (double)lua_tonumber(L, -1));
        add_bytes(out, digits, (size_t)length);
        return;
    }
    size_t start = sizeof digits;
    uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (integer < 0) {
        digits[--start] = '-';
    }
    add_bytes(out, digits + start, sizeof digits - start);
}

/* Raises if the table on top has more than its `count` items. */
static void check_array(lua_State *L, size_t count) {
    /* A list's items come first and in order, so there is usually no key after the last. */
    if (count > 0) {
        lua_pushinteger(L, (lua_Integer)count);
        if (!lua_next(L, -2)) {
            return;
        }
        lua_pop(L, 2);
    }
    size_t keys = 0;
    lua_pushnil(L);
    while (lua_next(L, -2)) {
        lua_pop(L, 1);
        if (++keys > count) {
            wkl_error(L, "bad argument #1 to 'send' (non-array table found)");
        }
    }
}

/* Adds the value on top of the stack. */
static void add_value(lua_State *L, text *out, int depth) {
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING) {
        size_t length = 0;
        const char *bytes = lua_tolstring(L, -1, &length);
        add_bytes(out, bytes, length);
    } else if (type == LUA_TNUMBER) {
        add_number(L, out);
    } else if (type != LUA_TTABLE) {
        wkl_error(L, "bad argument #1 to 'send' (bad data type %s found)", lua_typename(L, type));
    } else if (depth == DEEPEST_NESTING) {
        wkl_error(L,
                  "bad argument #1 to 'send' (the table contains itself, or nests deeper than %d)",
                  (int)DEEPEST_NESTING);
    } else {
        luaL_checkstack(L, 3, NULL);
        size_t count = lua_rawlen(L, -1);
        for (size_t index = 1; index <= count; index++) {
            lua_rawgeti(L, -1, (int)index);
            add_value(L, out, depth + 1);
            lua_pop(L, 1);
        }
        check_array(L, count);
    }
}

/* flatten(fragments): the strings and numbers in nested lists, as one string. */
static int flatten(lua_State *L) {
    char room[USUAL_REQUEST];
    text out = {room, sizeof room, 0};
    lua_settop(L, 1);
    add_value(L, &out, 0);
    /* A loop, because a finalizer may change the table while the memory is allocated. */
    while (out.length > out.capacity) {
        lua_settop(L, 1);
        out = (text){lua_newuserdata(L, out.length), out.length, 0};
        lua_pushvalue(L, 1);
        add_value(L, &out, 0);
    }
    lua_pushlstring(L, out.bytes, out.length);
    return 1;
}

static int checksum(lua_State *L) {
    const uint32_t polynomial = 0xEDB88320;
    size_t length = 0;
    const char *bytes = wkl_check_bytes(L, 1, &length);
    uint32_t sum = UINT32_MAX;
    for (size_t index = 0; index < length; index++) {
        sum ^= (unsigned char)bytes[index];
        for (int bit = 0; bit < 8; bit++) {
            sum = (sum >> 1) ^ (sum & 1 ? polynomial : 0);
        }
    }
    wkl_push_integer(L, (uint32_t)~sum);
    return 1;
}

/* A size is only a hint, and libraries pass on what a server has claimed. */
static int check_hint(lua_State *L, int index) {
    lua_Number size = luaL_checknumber(L, index);
    return size > LARGEST_HINT ? LARGEST_HINT : size > 0 ? (int)size : 0;
}

static int new_table(lua_State *L) {
    lua_createtable(L, check_hint(L, 1), check_hint(L, 2));
    return 1;
}

static int get_null(lua_State *L) {
    lua_pushlightuserdata(L, NULL);
    return 1;
}

static int misuse(lua_State *L) {
    return wkl_error(L, "%s", wkl_check_bytes(L, 1, NULL));
}

static int can_wait(lua_State *L) {
    lua_pushboolean(L, wkl_task_that_can_wait(L) != NULL);
    return 1;
}

/* Returns how many cancellations have been raised in the state, and what that count was after the
 * running task's latest. */
static int count_cancellations(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    const wkl_task *task = state->running;
    wkl_push_integer(L, (int64_t)state->cancellations);
    wkl_push_integer(L, task != NULL ? (int64_t)task->annex->last_cancellation : 0);
    return 2;
}

/* Sets the second of those results back to what it was before an adapter's own timeout. */
static int forget_cancellation(lua_State *L) {
    wkl_task *task = wkl_state_of(L)->running;
    if (task != NULL && wkl_has_annex(task)) {
        wkl_own_annex(task)->last_cancellation = (uint64_t)wkl_check_integer(L, 1, 0, INT64_MAX);
    }
    return 0;
}

/* Returns the id of the running task's innermost block, and whether a cancellation has been raised
 * in it or in one around it. */
static int describe_block(lua_State *L) {
    const wkl_state *state = wkl_state_of(L);
    if (state->running == NULL) {
        return 0;
    }
    wkl_push_integer(L, (int64_t)state->running->blocks.innermost->id);
    lua_pushboolean(L, wkl_is_handling_cancellation(state, NULL));
    return 2;
}

const wkl_function wkl_adapter_primitives[] = {
    {"flatten", flatten, false},
    {"crc32", checksum, false},
    {"new_table", new_table, false},
    {"get_null", get_null, false},
    {"misuse", misuse, false},
    {"can_wait", can_wait, false},
    {"cancellations", count_cancellations, false},
    {"forget_cancellation", forget_cancellation, false},
    {"block", describe_block, false},
    {0},
};
