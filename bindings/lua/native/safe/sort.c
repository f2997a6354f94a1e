/* table.sort.
 *
 * The order of equal elements shows which algorithm ran, so the stock one does wherever it can be
 * seen, with a comparator in which the slice is checked. A long list of plain numbers or strings
 * gets a quicksort that can be suspended, and so may take longer than the stuck limit. */
#include "safe/safe.h"

#if WKL_CAN_PREEMPT

#include <limits.h>

enum { LIST = 1, COMPARATOR, PROGRESS, PIVOT };

/* In units of work for one pass: a sort that needs no check afterwards, and none while it runs. */
enum { TINY_LIST = 32, SHORT_LIST = 4096 };

typedef struct span {
    int first;
    int last;
} span;

typedef struct progress {
    uint64_t random;
    int depth;
    span unsorted[CHAR_BIT * sizeof(int)]; /* the shorter half is on top */
} progress;

static size_t comparison_work(lua_State *L, int index) {
    return 1 + (lua_type(L, index) == LUA_TSTRING ? lua_rawlen(L, index) / WKL_BYTES_PER_WORK : 0);
}

/* Hoare's partition. Returns the last position of the lower part, which leaves neither empty. */
static int partition(lua_State *L, span part, int pivot_position, size_t *work) {
    wkl_pace pace = {.L = L};
    lua_rawgeti(L, LIST, pivot_position);
    size_t step = comparison_work(L, PIVOT);
    *work += step * (size_t)(part.last - part.first + 1);
    for (int low = part.first, high = part.last;; low++, high--) {
        for (lua_rawgeti(L, LIST, low); low < part.last && lua_compare(L, -1, PIVOT, LUA_OPLT);) {
            lua_pop(L, 1);
            wkl_add_work(&pace, step);
            lua_rawgeti(L, LIST, ++low);
        }
        for (lua_rawgeti(L, LIST, high);
             high > part.first && lua_compare(L, PIVOT, -1, LUA_OPLT);) {
            lua_pop(L, 1);
            wkl_add_work(&pace, step);
            lua_rawgeti(L, LIST, --high);
        }
        if (low >= high) {
            lua_settop(L, PROGRESS);
            return high < part.last ? high : part.last - 1;
        }
        lua_rawseti(L, LIST, low);
        lua_rawseti(L, LIST, high);
        wkl_add_work(&pace, 2 * step);
    }
}

static void add_unsorted(progress *self, span part) {
    if (part.first < part.last) {
        self->unsorted[self->depth++] = part;
    }
}

static int go_on_sorting(lua_State *L, int status, lua_KContext context) {
    (void)status;
    (void)context;
    lua_settop(L, PROGRESS);
    progress *self = lua_touserdata(L, PROGRESS);
    size_t work = 0;
    while (self->depth > 0) {
        span part = self->unsorted[--self->depth];
        self->random = self->random * 6364136223846793005U + 1; /* Knuth's multiplier */
        int offset = (int)((self->random >> 32) * (uint64_t)(part.last - part.first) >> 32);
        int middle = partition(L, part, part.first + offset, &work);
        span lower = {part.first, middle};
        span upper = {middle + 1, part.last};
        bool is_lower_longer = middle - part.first > part.last - middle;
        add_unsorted(self, is_lower_longer ? lower : upper);
        add_unsorted(self, is_lower_longer ? upper : lower);
        if (work > WKL_WORK_PER_CHECK) {
            work = 0;
            if (wkl_slice_check_in_call(L, true)) {
                return lua_yieldk(L, 0, 0, go_on_sorting);
            }
        }
    }
    return 0;
}

/* Elements of one kind are either ordered or alike. */
typedef enum kind { OTHER, INTEGER, FLOAT, STRING } kind;

static kind kind_of_top(lua_State *L, int type) {
    if (type != LUA_TNUMBER) {
        return type == LUA_TSTRING ? STRING : OTHER;
    }
    if (lua_isinteger(L, -1)) {
        return INTEGER;
    }
    lua_Number number = lua_tonumber(L, -1);
    return isnan(number) || (number == 0 && signbit(number)) ? OTHER : FLOAT;
}

/* The work of one pass over the list, or 0 unless it is a plain one of a single kind. */
static size_t measure_plain_list(lua_State *L) {
    if (!lua_istable(L, LIST) || lua_getmetatable(L, LIST) || lua_rawlen(L, LIST) >= INT_MAX) {
        return 0;
    }
    wkl_pace pace = {.L = L};
    kind first = OTHER;
    size_t work = 1;
    for (int position = 1, length = (int)lua_rawlen(L, LIST); position <= length; position++) {
        kind next = kind_of_top(L, lua_rawgeti(L, LIST, position));
        first = position == 1 ? next : first;
        if (next == OTHER || next != first) {
            return 0;
        }
        work += next == STRING ? comparison_work(L, -1) : 1;
        lua_pop(L, 1);
        wkl_add_work(&pace, 1);
    }
    return work;
}

/* Its upvalues are the count of its work, and the script's comparator or nil. */
static int compare_and_check(lua_State *L) {
    wkl_pace *pace = lua_touserdata(L, lua_upvalueindex(1));
    pace->L = L;
    if (lua_isnil(L, lua_upvalueindex(2))) {
        wkl_add_work(pace, lua_type(L, 1) == LUA_TNUMBER ? 1 : WKL_CALL_WORK);
        lua_pushboolean(L, lua_compare(L, 1, 2, LUA_OPLT));
    } else {
        wkl_add_work(pace, WKL_CALL_WORK);
        lua_pushvalue(L, lua_upvalueindex(2));
        lua_insert(L, 1);
        lua_call(L, 2, 1);
    }
    return 1;
}

static int sort(lua_State *L) {
    if (lua_isnone(L, LIST)) {
        return wkl_run_stock(L); /* which raises */
    }
    lua_settop(L, COMPARATOR);
    bool has_comparator = !lua_isnil(L, COMPARATOR);
    if (has_comparator && !lua_iscfunction(L, COMPARATOR)) {
        return wkl_run_stock(L); /* the hook runs in it */
    }
    size_t work = has_comparator ? 0 : measure_plain_list(L);
    lua_settop(L, COMPARATOR);
    if (work > SHORT_LIST) {
        progress *self = lua_newuserdata(L, sizeof *self);
        *self = (progress){.random = wkl_real_now()};
        add_unsorted(self, (span){1, (int)lua_rawlen(L, LIST)});
        return go_on_sorting(L, LUA_OK, 0);
    }
    if (work == 0) {
        *(wkl_pace *)lua_newuserdata(L, sizeof(wkl_pace)) = (wkl_pace){0};
        lua_insert(L, COMPARATOR);
        lua_pushcclosure(L, compare_and_check, 2);
    }
    if (work == 0 || work > TINY_LIST) {
        wk_lua_check_slice(L);
    }
    return wkl_run_stock(L);
}

const luaL_Reg wkl_safe_sort[] = {{"sort", sort}, {0}};

#endif
