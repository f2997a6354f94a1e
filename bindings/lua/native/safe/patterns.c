/* string.find, string.match, string.gmatch and string.gsub. */
#include "safe/match.h"

#if WKL_CAN_PREEMPT

#include <string.h>

enum { SUBJECT = 1, PATTERN, REPLACEMENT };

/* Not zeroed, since its captures are long. */
static void prepare(wkl_matcher *matcher, lua_State *L, int subject, int pattern) {
    size_t length = 0;
    matcher->pace = (wkl_pace){.L = L};
    matcher->subject = luaL_checklstring(L, subject, &length);
    matcher->subject_end = matcher->subject + length;
    matcher->pattern = luaL_checklstring(L, pattern, &length);
    matcher->pattern_end = matcher->pattern + length;
    matcher->capture_count = 0;
}

static bool take_anchor(wkl_matcher *matcher) {
    bool is_anchored = *matcher->pattern == '^';
    matcher->pattern += is_anchored;
    return is_anchored;
}

/* Where argument 3 says to begin, or NULL if that is past the end. */
static const char *check_start(const wkl_matcher *matcher) {
    lua_Integer length = matcher->subject_end - matcher->subject;
    lua_Integer position = luaL_optinteger(matcher->pace.L, 3, 1);
    if (position > 0) {
        return position - 1 <= length ? matcher->subject + position - 1 : NULL;
    }
    return position == 0 || position < -length ? matcher->subject : matcher->subject_end + position;
}

/* A pattern without captures has the whole match as its first. */
static wkl_capture check_capture(const wkl_matcher *matcher, int index, wkl_capture whole) {
    if (index >= matcher->capture_count) {
        if (index > 0) {
            luaL_error(matcher->pace.L, "invalid capture index %%%d", index + 1);
        }
        return whole;
    }
    if (matcher->captures[index].length == WKL_STILL_OPEN) {
        luaL_error(matcher->pace.L, "unfinished capture");
    }
    return matcher->captures[index];
}

static void push_capture(const wkl_matcher *matcher, wkl_capture capture) {
    if (capture.length == WKL_POSITION) {
        lua_pushinteger(matcher->pace.L, capture.start - matcher->subject + 1);
    } else {
        lua_pushlstring(matcher->pace.L, capture.start, (size_t)capture.length);
    }
}

static int push_captures(const wkl_matcher *matcher, wkl_capture whole, int at_least) {
    int count = matcher->capture_count > at_least ? matcher->capture_count : at_least;
    luaL_checkstack(matcher->pace.L, count, "too many captures");
    for (int index = 0; index < count; index++) {
        push_capture(matcher, check_capture(matcher, index, whole));
    }
    return count;
}

/* The first match from `start` on, short of one that ends at `excluded_end`. Its start is NULL if
 * there is none. */
static wkl_capture search(wkl_matcher *matcher, const char *start, bool is_anchored,
                          const char *excluded_end) {
    for (;; start++) {
        const char *end = wkl_match(matcher, start);
        if (end != NULL && end != excluded_end) {
            return (wkl_capture){start, end - start};
        }
        if (is_anchored || start == matcher->subject_end) {
            return (wkl_capture){0};
        }
    }
}

static wkl_capture search_plain(wkl_matcher *matcher, const char *start) {
    ptrdiff_t length = matcher->pattern_end - matcher->pattern;
    while (length > 0 && matcher->subject_end - start >= length) {
        size_t starts = (size_t)(matcher->subject_end - start - length) + 1;
        const char *candidate = memchr(start, *matcher->pattern, starts);
        if (candidate == NULL) {
            break;
        }
        if (memcmp(candidate, matcher->pattern, (size_t)length) == 0) {
            return (wkl_capture){candidate, length};
        }
        wkl_add_work(&matcher->pace, 2 + (size_t)(candidate - start + length) / WKL_BYTES_PER_WORK);
        start = candidate + 1;
    }
    return (wkl_capture){length == 0 ? start : NULL, 0};
}

static bool is_plain(const wkl_matcher *matcher) {
    for (const char *part = matcher->pattern; part < matcher->pattern_end; part++) {
        part += strcspn(part, "$%(*+-.?[^");
        if (*part != '\0') {
            return false;
        }
    }
    return true;
}

static int find(lua_State *L) {
    wkl_matcher matcher;
    prepare(&matcher, L, SUBJECT, PATTERN);
    const char *start = check_start(&matcher);
    wkl_capture found = {0};
    if (start != NULL) {
        found = lua_toboolean(L, 4) || is_plain(&matcher)
                    ? search_plain(&matcher, start)
                    : search(&matcher, start, take_anchor(&matcher), NULL);
    }
    if (found.start == NULL) {
        lua_pushnil(L);
        return 1;
    }
    lua_pushinteger(L, found.start - matcher.subject + 1);
    lua_pushinteger(L, found.start - matcher.subject + found.length);
    return 2 + push_captures(&matcher, found, 0);
}

static int match(lua_State *L) {
    wkl_matcher matcher;
    prepare(&matcher, L, SUBJECT, PATTERN);
    const char *start = check_start(&matcher);
    wkl_capture found =
        start != NULL ? search(&matcher, start, take_anchor(&matcher), NULL) : (wkl_capture){0};
    if (found.start == NULL) {
        lua_pushnil(L);
        return 1;
    }
    return push_captures(&matcher, found, 1);
}

/* The third upvalue of gmatch's iterator. It points into the first. */
typedef struct iteration {
    const char *next; /* NULL if it began past the end */
    const char *last_end;
} iteration;

static int next_match(lua_State *L) {
    wkl_matcher matcher;
    prepare(&matcher, L, lua_upvalueindex(SUBJECT), lua_upvalueindex(PATTERN));
    iteration *self = lua_touserdata(L, lua_upvalueindex(3));
    wkl_capture found =
        self->next != NULL ? search(&matcher, self->next, false, self->last_end) : (wkl_capture){0};
    if (found.start == NULL) {
        return 0;
    }
    self->next = self->last_end = found.start + found.length;
    return push_captures(&matcher, found, 1);
}

static int match_each(lua_State *L) {
    wkl_matcher matcher;
    prepare(&matcher, L, SUBJECT, PATTERN);
    iteration first = {.next = check_start(&matcher)};
    lua_settop(L, PATTERN);
    *(iteration *)lua_newuserdata(L, sizeof first) = first;
    lua_pushcclosure(L, next_match, 3);
    return 1;
}

static void add_capture(wkl_matcher *matcher, luaL_Buffer *result, wkl_capture capture) {
    if (capture.length == WKL_POSITION) {
        push_capture(matcher, capture);
        wkl_add_value(result);
    } else {
        wkl_add_work(&matcher->pace, 1 + (size_t)capture.length / WKL_BYTES_PER_WORK);
        wkl_add_bytes(result, capture.start, (size_t)capture.length);
    }
}

static void add_template(wkl_matcher *matcher, luaL_Buffer *result, wkl_capture whole) {
    size_t length = 0;
    const char *text = lua_tolstring(matcher->pace.L, REPLACEMENT, &length);
    const char *end = text + length;
    wkl_add_work(&matcher->pace, length);
    for (const char *escape; (escape = memchr(text, '%', (size_t)(end - text))) != NULL;) {
        wkl_add_bytes(result, text, (size_t)(escape - text));
        if (escape[1] == '%') {
            wkl_add_byte(result, '%');
        } else if (escape[1] >= '0' && escape[1] <= '9') {
            add_capture(matcher, result,
                        escape[1] == '0' ? whole : check_capture(matcher, escape[1] - '1', whole));
        } else {
            luaL_error(matcher->pace.L, "invalid use of '%%' in replacement string");
        }
        text = escape + 2;
    }
    wkl_add_bytes(result, text, (size_t)(end - text));
}

static void add_looked_up(wkl_matcher *matcher, luaL_Buffer *result, wkl_capture whole) {
    lua_State *L = matcher->pace.L;
    wkl_add_work(&matcher->pace, WKL_CALL_WORK);
    if (lua_istable(L, REPLACEMENT)) {
        push_capture(matcher, check_capture(matcher, 0, whole));
        lua_gettable(L, REPLACEMENT);
    } else {
        lua_pushvalue(L, REPLACEMENT);
        lua_call(L, push_captures(matcher, whole, 1), 1);
    }
    if (lua_isstring(L, -1)) {
        wkl_add_value(result);
    } else if (lua_toboolean(L, -1)) {
        luaL_error(L, "invalid replacement value (a %s)", luaL_typename(L, -1));
    } else {
        lua_pop(L, 1);
        add_capture(matcher, result, whole);
    }
}

static int substitute(lua_State *L) {
    bool is_template = lua_isstring(L, REPLACEMENT);
    if (!is_template && !lua_istable(L, REPLACEMENT) && !lua_isfunction(L, REPLACEMENT)) {
        return wkl_run_stock(L); /* which raises */
    }
    wkl_matcher matcher;
    prepare(&matcher, L, SUBJECT, PATTERN);
    lua_Integer most = luaL_optinteger(L, 4, LUA_MAXINTEGER);
    bool is_anchored = take_anchor(&matcher);
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    const char *rest = matcher.subject;
    lua_Integer count = 0;
    for (; count < most && !(is_anchored && count > 0); count++) {
        wkl_capture found = search(&matcher, rest, is_anchored, count > 0 ? rest : NULL);
        if (found.start == NULL) {
            break;
        }
        wkl_add_bytes(&result, rest, (size_t)(found.start - rest));
        (is_template ? add_template : add_looked_up)(&matcher, &result, found);
        rest = found.start + found.length;
    }
    if (count == 0) {
        lua_pushvalue(L, SUBJECT);
    } else {
        wkl_add_bytes(&result, rest, (size_t)(matcher.subject_end - rest));
        luaL_pushresult(&result);
    }
    lua_pushinteger(L, count);
    return 2;
}

const luaL_Reg wkl_safe_patterns[] = {
    {"find", find}, {"gmatch", match_each}, {"gsub", substitute}, {"match", match}, {0}};

#endif
