/* Copying values out of Lua. */
#include "convert/copy.h"
#include "convert/locker.h"
#include "convert/shape.h"
#include "task/failure.h"

#include <string.h>

enum { SLOTS_PER_LEVEL = 6, BYTES_PER_CHARGE = 16 << 10 };
enum { TABLES_PER_CHECK = 64, MOST_NANOSECONDS_PER_BYTE = 100 };

/* The length of the UTF-8 sequence at `text`, or 0 if it is not valid. */
static size_t sequence_length(const unsigned char *text, size_t left) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = text[0] >= 0xF0 ? 4 : text[0] >= 0xE0 ? 3 : 2;
    if (text[0] < 0xC0 || text[0] > 0xF4 || length > left) {
        return 0;
    }
    uint32_t code = text[0] & (0x7FU >> length);
    for (size_t position = 1; position < length; position++) {
        if ((text[position] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[position] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

static bool is_utf8(const char *string, size_t length) {
    const unsigned char *text = (const unsigned char *)string;
    size_t step = 1;
    for (size_t position = 0; position < length && step != 0; position += step) {
        uint64_t eight = UINT64_MAX;
        if (length - position >= sizeof eight) {
            memcpy(&eight, text + position, sizeof eight);
        }
        if ((eight & UINT64_C(0x8080808080808080)) == 0) {
            step = sizeof eight;
        } else {
            step = text[position] < 0x80 ? 1 : sequence_length(text + position, length - position);
        }
    }
    return step != 0;
}

/* One copy out of Lua. It raises nothing, so nothing that it has built is lost. */
typedef struct copier {
    wkl_state *state;
    lua_State *L;
    const char *problem;
    size_t allowance;
    size_t spent;
    size_t charge; /* against the memory limit, while the copy is being made */
    size_t uncharged;
    size_t depth;
    size_t tables;
    uint64_t cpu_before; /* at the first check of the time */
    const size_t *count; /* of a sequence; NULL for a value whose shape decides */
    wk_value *out;
    wk_status status;
    const void *path[WK_MAX_DEPTH];
} copier;

static wk_status copy(copier *self, int index, wk_value *out);

static wk_status refuse(copier *self, wk_status status, const char *problem) {
    self->problem = problem;
    return status;
}

static size_t allowance_for(lua_State *L) {
    int kilobytes = lua_gc(L, LUA_GCCOUNT, 0);
    return WKL_COPY_ALLOWANCE + (size_t)(kilobytes > 0 ? kilobytes : 0) * 1024 * WKL_COPY_GROWTH;
}

static wk_status refuse_repeats(copier *self) {
    return refuse(self, WK_E_LIMIT, "a table holds the same parts too often to be copied");
}

static wk_status spend(copier *self, size_t bytes) {
    if (bytes > self->allowance - self->spent) {
        return refuse_repeats(self);
    }
    self->spent += bytes;
    self->uncharged += bytes;
    if (wkl_likely(self->uncharged < BYTES_PER_CHARGE)) {
        return WK_OK;
    }
    if (wkl_charge(self->state, self->L, &self->charge, self->uncharged)) {
        self->uncharged = 0;
        return WK_OK;
    }
    /* The garbage that was counted in the allowance has just been collected. */
    return self->charge > allowance_for(self->L)
               ? refuse_repeats(self)
               : refuse(self, WK_E_NO_MEMORY, self->state->memory.message);
}

/* A table that is being copied. */
typedef struct source {
    int index;
    wkl_shape shape;
    size_t entries;
    size_t functions;
    size_t highest;      /* of its keys, if they are all positions */
    bool has_other_keys; /* than positive integers */
    int moved;           /* the stack index of what find_moved_bytes made, or 0 */
} source;

static void measure(lua_State *L, source *table) {
    for (lua_pushnil(L); lua_next(L, table->index); lua_pop(L, 1)) {
        int64_t key = 0;
        int type = lua_type(L, -2);
        if (type == LUA_TNUMBER && wkl_to_integer(L, -2, &key) && key > 0 && key < INT32_MAX) {
            table->highest = (size_t)key > table->highest ? (size_t)key : table->highest;
        } else {
            table->has_other_keys = true;
        }
        table->functions += (type == LUA_TFUNCTION) + lua_isfunction(L, -1);
        table->entries++;
    }
}

static bool has_own_metatable(const copier *self, int index) {
    if (!lua_getmetatable(self->L, index)) {
        return false;
    }
    wkl_push_kept(self->state, self->L, WKL_KEPT_PADDED_TYPE);
    bool is_ours = lua_rawequal(self->L, -1, -2);
    lua_pop(self->L, 2);
    return !is_ours;
}

/* Takes a table and its note of bytes. Returns, for each string that is no longer under the key
 * that it came with, how often that is so; or nothing. So bytes stay bytes when a list is sorted.
 */
static int find_moved_bytes(lua_State *L) {
    lua_settop(L, 2);
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, 2); lua_settop(L, 4)) {
        lua_pushvalue(L, 4);
        lua_rawget(L, 1);
        if (lua_rawequal(L, 5, 6)) {
            continue;
        }
        if (lua_isnil(L, 3)) {
            lua_newtable(L);
            lua_replace(L, 3);
        }
        lua_pushvalue(L, 5);
        lua_pushvalue(L, 5);
        lua_rawget(L, 3);
        lua_pushinteger(L, lua_tointeger(L, -1) + 1);
        lua_remove(L, -2);
        lua_rawset(L, 3);
    }
    return 1;
}

/* Pushes what a note has for the key at `key`, or nil. */
static void push_noted(lua_State *L, const source *table, int note, int key) {
    if (wkl_push_note(L, &table->shape, note)) {
        lua_pushvalue(L, key);
        lua_rawget(L, -2);
        lua_remove(L, -2);
    } else {
        lua_pushnil(L);
    }
}

static bool take_moved_bytes(lua_State *L, const source *table, int string) {
    lua_pushvalue(L, string);
    lua_rawget(L, table->moved);
    lua_Integer left = lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (left > 0) {
        lua_pushvalue(L, string);
        lua_pushinteger(L, left - 1);
        lua_rawset(L, table->moved); /* the key is there, so this allocates nothing */
    }
    return left > 0;
}

static wk_status copy_string(copier *self, int index, bool is_bytes, wk_value *out) {
    size_t length = 0;
    const char *string = lua_tolstring(self->L, index, &length);
    wk_status status = spend(self, length);
    if (status != WK_OK) {
        return status;
    }
    return !is_bytes && is_utf8(string, length) ? wk_text(string, length, out)
                                                : wk_bytes(string, length, out);
}

static wk_status copy_key(copier *self, const source *table, int key, wk_value *out) {
    lua_State *L = self->L;
    if (lua_type(L, key) != LUA_TSTRING || lua_isnil(L, table->shape.notes)) {
        return copy(self, key, out);
    }
    push_noted(L, table, WKL_NOTE_BYTE_KEYS, key);
    bool is_bytes = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return copy_string(self, key, is_bytes, out);
}

/* Copies the value that follows its key on the stack. */
static wk_status copy_item(copier *self, const source *table, int key, wk_value *out) {
    lua_State *L = self->L;
    int item = key + 1;
    if (lua_type(L, item) != LUA_TSTRING || lua_isnil(L, table->shape.notes)) {
        return copy(self, item, out);
    }
    push_noted(L, table, WKL_NOTE_BYTES, key);
    push_noted(L, table, WKL_NOTE_TAGS, key);
    bool is_in_place = lua_rawequal(L, item, -2);
    uint8_t tag = is_in_place ? (uint8_t)lua_tointeger(L, -1) : WK_TAG_NONE;
    lua_pop(L, 2);
    bool is_bytes = is_in_place || (table->moved != 0 && take_moved_bytes(L, table, item));
    wk_status status = copy_string(self, item, is_bytes, out);
    wk_value_set_tag(out, tag);
    return status;
}

static wk_status fill_list(copier *self, const source *table, wk_value *items, size_t count) {
    lua_State *L = self->L;
    int key = lua_gettop(L) + 1;
    wk_status status = WK_OK;
    for (size_t position = 1; position <= count && status == WK_OK; position++) {
        lua_pushinteger(L, (lua_Integer)position);
        lua_rawgeti(L, table->index, (int)position);
        status = copy_item(self, table, key, &items[position - 1]);
        lua_pop(L, 2);
    }
    return status;
}

/* Pushes the next key that came with nil and still has it, from `*note` on; or returns false. */
static bool push_null_key(lua_State *L, const source *table, int *note) {
    while (wkl_push_note(L, &table->shape, (*note)++)) {
        lua_pushvalue(L, -1);
        lua_rawget(L, table->index);
        bool is_nil = lua_isnil(L, -1);
        lua_pop(L, is_nil ? 1 : 2);
        if (is_nil) {
            return true;
        }
    }
    return false;
}

static size_t count_null_keys(lua_State *L, const source *table) {
    size_t count = 0;
    for (int note = WKL_NOTE_FIRST_NULL; push_null_key(L, table, &note); lua_pop(L, 1)) {
        count++;
    }
    return count;
}

static wk_status fill_map(copier *self, const source *table, wk_value *items, size_t count) {
    lua_State *L = self->L;
    int key = lua_gettop(L) + 1;
    wk_status status = WK_OK;
    size_t filled = 0;
    lua_pushnil(L);
    for (; filled < count && status == WK_OK && lua_next(L, table->index); filled += 2) {
        status = copy_key(self, table, key, &items[filled]);
        if (status == WK_OK) {
            status = copy_item(self, table, key, &items[filled + 1]);
        }
        lua_pop(L, 1);
    }
    lua_settop(L, key - 1);
    int note = WKL_NOTE_FIRST_NULL;
    for (; filled < count && status == WK_OK && push_null_key(L, table, &note); filled += 2) {
        status = copy_key(self, table, key, &items[filled]);
        lua_pop(L, 1);
    }
    return status;
}

static wk_status copy_items(copier *self, const source *table, bool is_list, size_t count,
                            wk_value *out) {
    size_t bytes = (count + 1) * sizeof(wk_value);
    wk_status status = spend(self, bytes);
    wk_value *items = status == WK_OK ? wk_alloc(bytes) : NULL;
    if (items == NULL) {
        return status != WK_OK ? status : WK_E_NO_MEMORY;
    }
    for (size_t position = 0; position < count; position++) {
        items[position] = (wk_value){0};
    }
    self->path[self->depth++] = lua_topointer(self->L, table->index);
    status = (is_list ? fill_list : fill_map)(self, table, items, count);
    self->depth--;
    if (status == WK_OK) {
        status = (is_list ? wk_list : wk_map)(items, count, out);
    } else {
        for (size_t position = 0; position < count; position++) {
            wk_value_drop(&items[position]);
        }
    }
    wk_free(items, bytes);
    return status;
}

/* A list from the host may have as many gaps as it had items. More make it a map, as they do any
 * other table. */
static wk_status copy_data(copier *self, const source *table, wk_value *out) {
    const wkl_shape *shape = &table->shape;
    bool must_be_list = shape->kind == WK_LIST && shape->is_declared;
    if (must_be_list && table->has_other_keys) {
        return refuse(self, WK_E_INVALID,
                      "a table from wakeful.array has a key that is no position");
    }
    bool is_list = must_be_list || (shape->kind != WK_MAP && !table->has_other_keys &&
                                    table->highest - table->entries <= (size_t)shape->length);
    size_t count = (size_t)wkl_padded_length(self->L, table->index, shape);
    if (!is_list) {
        count = 2 * (table->entries + count_null_keys(self->L, table));
    } else if (table->highest > count) {
        count = table->highest;
    }
    if (must_be_list && count - table->entries > WKL_COPY_ALLOWANCE / sizeof *out) {
        return refuse(self, WK_E_LIMIT, "a table from wakeful.array has too many gaps");
    }
    wk_status status = copy_items(self, table, is_list, count, out);
    wk_value_set_tag(out, is_list == (shape->kind == WK_LIST) ? shape->tag : WK_TAG_NONE);
    return status;
}

static wk_status check_nesting(copier *self, int index) {
    const void *table = lua_topointer(self->L, index);
    for (size_t level = 0; level < self->depth; level++) {
        if (self->path[level] == table) {
            return refuse(self, WK_E_INVALID, "a table that contains itself cannot be copied");
        }
    }
    if (self->depth == WK_MAX_DEPTH) {
        return refuse(self, WK_E_LIMIT,
                      "a table nests deeper than the limit of " WK_STRINGIFY(WK_MAX_DEPTH));
    }
    return WK_OK;
}

static wk_status copy_reference(copier *self, int index, wk_value *out) {
    const wk_lua_config *config = &self->state->config;
    if (config->to_host != NULL && config->to_host(config->data, self->L, index, out)) {
        return WK_OK;
    }
    return wkl_to_reference(self->state, self->L, index, out);
}

/* A pass over a large object, or over a table that was emptied, copies nothing. If that is repeated
 * often, the time is out of all proportion to the copy. */
static bool is_stuck(copier *self) {
    const wk_lua_config *config = &self->state->config;
    if (++self->tables % TABLES_PER_CHECK != 0 || config->time_slice == 0) {
        return false;
    }
    uint64_t now = wkl_cpu_now();
    if (self->tables == TABLES_PER_CHECK) {
        self->cpu_before = now;
    }
    uint64_t time = now - self->cpu_before;
    return time > config->stuck_limit &&
           (time - config->stuck_limit) / MOST_NANOSECONDS_PER_BYTE > self->spent;
}

/* Leaves values on the stack. Functions that came from the host with a table leave it data. */
static wk_status copy_table(copier *self, int index, wk_value *out) {
    lua_State *L = self->L;
    source table = {.index = index, .shape = wkl_push_shape(self->state, L, index)};
    if (!table.shape.is_declared && has_own_metatable(self, index)) {
        return copy_reference(self, index, out);
    }
    if (is_stuck(self)) {
        return refuse(self, WK_E_TIMEOUT,
                      "timeout: a table holds the same large table too often to be copied within "
                      "the busy limit");
    }
    measure(L, &table);
    if (!table.shape.is_declared && table.functions > table.shape.functions &&
        table.shape.functions != WKL_MANY_FUNCTIONS) {
        return copy_reference(self, index, out);
    }
    wk_status status = check_nesting(self, index);
    if (status != WK_OK) {
        return status;
    }
    if (wkl_push_note(L, &table.shape, WKL_NOTE_BYTES)) {
        lua_pushvalue(L, index);
        lua_insert(L, -2);
        if (wkl_protected(L, find_moved_bytes, NULL, 2, 1) != LUA_OK) {
            return WK_E_NO_MEMORY;
        }
        table.moved = lua_istable(L, -1) ? lua_gettop(L) : 0;
    }
    return copy_data(self, &table, out);
}

static wk_status copy_referent(void *data, const wk_value *reference, wk_value *out) {
    copier *self = data;
    if (self->depth == WK_MAX_DEPTH || !wkl_push_referent(self->state, self->L, reference)) {
        return WK_E_LIMIT;
    }
    self->path[self->depth++] = NULL;
    wk_status status = copy(self, lua_gettop(self->L), out);
    self->depth--;
    self->problem = NULL;
    lua_pop(self->L, 1);
    return status;
}

static int remember_channel(lua_State *L) {
    const wkl_class *type = lua_touserdata(L, 2);
    lua_pop(L, 1);
    wk_lua_remember(L, type, ((wkl_channel_object *)wkl_test(L, 1, type))->channel);
    return 0;
}

static wk_status share_channel(copier *self, int index, wkl_channel_object *object, wk_value *out) {
    lua_pushvalue(self->L, index);
    if (wkl_protected(self->L, remember_channel, (void *)self->state->upcalls->channel_class, 1,
                      0) != LUA_OK ||
        (!object->is_shared && !wkl_locker_empty(self->state, self->L, index, object))) {
        return WK_E_NO_MEMORY;
    }
    object->is_shared = true;
    /* One that holds what cannot be copied, such as itself, stays local for now. */
    if (!object->is_being_shared) {
        object->is_being_shared = true;
        (void)wk_channel_share(object->channel, copy_referent, self);
        object->is_being_shared = false;
    }
    *out = wk_channel_to_value(object->channel);
    return WK_OK;
}

/* Leaves values on the stack. */
static wk_status copy_object(copier *self, int index, wk_value *out) {
    lua_State *L = self->L;
    if (lua_islightuserdata(L, index) && lua_touserdata(L, index) == NULL) { /* wk.null */
        *out = wk_nil();
        return WK_OK;
    }
    if (wkl_push_bytes(L, index)) {
        return copy_string(self, lua_gettop(L), true, out);
    }
    const wk_value *object = wkl_test_opaque(L, index);
    if (object != NULL) {
        return wk_value_clone(object, out);
    }
    wkl_channel_object *channel = wkl_test(L, index, self->state->upcalls->channel_class);
    if (channel != NULL && channel->channel != NULL) {
        return share_channel(self, index, channel, out);
    }
    return copy_reference(self, index, out);
}

static wk_status copy(copier *self, int index, wk_value *out) {
    lua_State *L = self->L;
    int64_t integer = 0;
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL:
        *out = wk_nil();
        return WK_OK;
    case LUA_TBOOLEAN:
        *out = wk_bool(lua_toboolean(L, index));
        return WK_OK;
    case LUA_TNUMBER:
        *out = wkl_to_integer(L, index, &integer) ? wk_integer(integer)
                                                  : wk_float(lua_tonumber(L, index));
        return WK_OK;
    case LUA_TSTRING:
        return copy_string(self, index, false, out);
    default:
        break;
    }
    if (!lua_checkstack(L, LUA_MINSTACK)) {
        return WK_E_NO_MEMORY;
    }
    int top = lua_gettop(L);
    wk_status status = (lua_istable(L, index) ? copy_table : copy_object)(self, index, out);
    lua_settop(L, top);
    return status;
}

static int copy_protected(lua_State *L) {
    copier *job = lua_touserdata(L, 2);
    /* Before Lua 5.2, making room may raise, which is only safe now. */
    if (LUA_VERSION_NUM < 502) {
        luaL_checkstack(L, SLOTS_PER_LEVEL * WK_MAX_DEPTH + LUA_MINSTACK, NULL);
    }
    job->allowance = allowance_for(L);
    lua_pushnil(L);
    const source sequence = {.index = 1, .shape.notes = lua_gettop(L)};
    job->status = job->count != NULL ? copy_items(job, &sequence, true, *job->count, job->out)
                                     : copy(job, 1, job->out);
    return 0;
}

static wk_status convert(wkl_state *state, lua_State *L, int index, const size_t *count,
                         wk_value *out) {
    copier job; /* not zeroed, since its path is long */
    job.state = state;
    job.L = L;
    job.problem = NULL;
    job.allowance = SIZE_MAX;
    job.spent = 0;
    job.charge = 0;
    job.uncharged = 0;
    job.depth = 0;
    job.tables = 0;
    job.count = count;
    job.out = out;
    job.status = WK_E_NO_MEMORY;
    if (lua_type(L, index) > LUA_TSTRING) {
        lua_pushvalue(L, index);
        if (wkl_protected(L, copy_protected, &job, 1, 0) != LUA_OK) {
            lua_pop(L, 1);
        }
    } else {
        job.status = copy(&job, lua_absindex(L, index), out);
    }
    wkl_end_charge(state, &job.charge);
    if (job.status != WK_OK) {
        *out = wk_error_new(job.status, job.problem, wk_nil());
    }
    return job.status;
}

wk_status wkl_to_value(wkl_state *state, lua_State *L, int index, wk_value *out) {
    return convert(state, L, index, NULL, out);
}

wk_status wkl_sequence_to_value(wkl_state *state, lua_State *L, int index, size_t count,
                                wk_value *out) {
    return convert(state, L, index, &count, out);
}

/* The cause of the error table on top of the stack, whose origin this is. */
static wk_status copy_cause(wkl_state *state, lua_State *L, const wk_value *origin, wk_value *out) {
    const wk_lua_config *config = &state->config;
    lua_pushliteral(L, "cause");
    lua_rawget(L, -2);
    bool is_from_host = lua_isuserdata(L, -1) && config->push_cause != NULL &&
                        config->to_host != NULL &&
                        config->to_host(config->data, L, lua_gettop(L), out);
    lua_pop(L, 1);
    return is_from_host ? WK_OK : wk_value_clone(wk_error_cause(origin), out);
}

void wkl_failure_to_value(wkl_state *state, lua_State *L, int index, wk_value *out) {
    index = lua_absindex(L, index);
    wkl_push_failure_text(L, index);
    const char *message = lua_tostring(L, -1);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    wkl_push_origin(state, L, -1);
    const wk_value *origin = wkl_test_opaque(L, -1);
    origin = origin != NULL && origin->kind == WK_ERROR ? origin : NULL;
    lua_pop(L, 1);
    const wk_value *object = wkl_test_opaque(L, -1);
    wk_status status = origin != NULL ? wk_error_status(origin) : wkl_status_of(state, L, -1);
    wk_value cause = wk_nil();

    if (origin != NULL && copy_cause(state, L, origin, &cause) != WK_OK) {
        /* The cause matters more than the traceback. */
        (void)wk_value_clone(origin, out);
    } else {
        bool has_cause = origin != NULL || (object && wk_value_clone(object, &cause) == WK_OK);
        if (!has_cause && wkl_to_reference(state, L, -1, &cause) != WK_OK) {
            wk_value_drop(&cause);
        }
        *out = wk_error_new(status, message, cause);
    }
    lua_pop(L, 2);
}

void wkl_revive_failure(wkl_state *state, lua_State *L, int index) {
    int top = lua_gettop(L);
    lua_rawgeti(L, index, WKL_FAILURE_ERROR);
    wkl_push_origin(state, L, -1);
    const wk_value *origin = wkl_test_opaque(L, -1);
    if (origin != NULL && origin->kind == WK_ERROR) {
        wk_value *whole = wkl_new_opaque(L); /* owns it, in case of a raise */
        wk_value cause = wk_nil();
        lua_pushvalue(L, top + 1);
        if (copy_cause(state, L, origin, &cause) == WK_OK) {
            *whole = wk_error_new(wk_error_status(origin), wk_error_message(origin), cause);
            wkl_set_origin(state, L, whole);
            wk_value_drop(whole);
        }
    } else if (wkl_test_opaque(L, top + 1) != NULL) {
        wk_value *object = wkl_new_opaque(L); /* likewise */
        if (wkl_to_value(state, L, top + 1, object) == WK_OK) {
            wkl_push_value(state, L, object);
            lua_rawseti(L, index, WKL_FAILURE_ERROR);
        }
        wk_value_drop(object);
    }
    lua_settop(L, top);
}
