/* Copying values out of Lua. */
#include "convert/copy.h"
#include "task/failure.h"

enum { SLOTS_PER_LEVEL = 3 };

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
        step = text[position] < 0x80 ? 1 : sequence_length(text + position, length - position);
    }
    return step != 0;
}

/* One copy out of Lua. It raises nothing, so nothing that it has built is lost. */
typedef struct copier {
    wkl_state *state;
    lua_State *L;
    const char *problem;
    size_t allowance;
    size_t depth;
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

static wk_status spend(copier *self, size_t bytes) {
    if (bytes > self->allowance) {
        return refuse(self, WK_E_LIMIT, "a table holds the same parts too often to be copied");
    }
    self->allowance -= bytes;
    return WK_OK;
}

/* Counts the entries, and tells whether their keys are 1 to that number. */
static size_t measure(lua_State *L, int index, bool *is_list) {
    size_t count = 0;
    int64_t highest = 0;
    *is_list = true;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        int64_t key = 0;
        *is_list =
            *is_list && lua_type(L, -2) == LUA_TNUMBER && wkl_to_integer(L, -2, &key) && key > 0;
        highest = key > highest ? key : highest;
        count++;
    }
    *is_list = *is_list && (size_t)highest == count;
    return count;
}

static wk_status fill_list(copier *self, int index, wk_value *items, size_t count) {
    wk_status status = WK_OK;
    for (size_t position = 0; position < count && status == WK_OK; position++) {
        lua_rawgeti(self->L, index, (int)position + 1);
        status = copy(self, lua_gettop(self->L), &items[position]);
        lua_pop(self->L, 1);
    }
    return status;
}

static wk_status fill_map(copier *self, int index, wk_value *items, size_t count) {
    lua_State *L = self->L;
    int top = lua_gettop(L);
    wk_status status = WK_OK;
    lua_pushnil(L);
    for (size_t filled = 0; filled < count && status == WK_OK && lua_next(L, index); filled += 2) {
        status = copy(self, top + 1, &items[filled]);
        if (status == WK_OK) {
            status = copy(self, top + 2, &items[filled + 1]);
        }
        lua_pop(L, 1);
    }
    lua_settop(L, top);
    return status;
}

static wk_status copy_items(copier *self, int index, bool is_list, size_t count, wk_value *out) {
    size_t bytes = (count + 1) * sizeof(wk_value);
    wk_status status = spend(self, bytes);
    wk_value *items = status == WK_OK ? wk_alloc(bytes) : NULL;
    if (items == NULL) {
        return status != WK_OK ? status : WK_E_NO_MEMORY;
    }
    for (size_t position = 0; position < count; position++) {
        items[position] = (wk_value){0};
    }
    self->path[self->depth++] = lua_topointer(self->L, index);
    status = (is_list ? fill_list : fill_map)(self, index, items, count);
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

static wk_status copy_table(copier *self, int index, wk_value *out) {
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
    bool is_list = false;
    size_t count = measure(self->L, index, &is_list);
    return copy_items(self, index, is_list, is_list ? count : 2 * count, out);
}

static wk_status copy_string(copier *self, int index, wk_value *out) {
    size_t length = 0;
    const char *string = lua_tolstring(self->L, index, &length);
    wk_status status = spend(self, length);
    if (status != WK_OK) {
        return status;
    }
    return is_utf8(string, length) ? wk_text(string, length, out) : wk_bytes(string, length, out);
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

static wk_value share_channel(copier *self, wkl_channel_object *object) {
    object->is_shared = true;
    /* One that holds what cannot be copied, such as itself, stays local for now. */
    if (!object->is_being_shared) {
        object->is_being_shared = true;
        (void)wk_channel_share(object->channel, copy_referent, self);
        object->is_being_shared = false;
    }
    return wk_channel_to_value(object->channel);
}

static wk_status copy_object(copier *self, int index, wk_value *out) {
    const wk_value *object = wkl_test_opaque(self->L, index);
    if (object != NULL) {
        return wk_value_clone(object, out);
    }
    wkl_channel_object *channel = wkl_test(self->L, index, self->state->upcalls->channel_class);
    if (channel != NULL && channel->channel != NULL) {
        *out = share_channel(self, channel);
        return WK_OK;
    }
    const wk_lua_config *config = &self->state->config;
    if (config->to_host != NULL && config->to_host(config->data, self->L, index, out)) {
        return WK_OK;
    }
    return wkl_to_reference(self->state, self->L, index, out);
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
        return copy_string(self, index, out);
    default:
        if (!lua_checkstack(L, LUA_MINSTACK / 2)) {
            return WK_E_NO_MEMORY;
        }
        return lua_istable(L, index) ? copy_table(self, index, out) : copy_object(self, index, out);
    }
}

static int copy_protected(lua_State *L) {
    copier *job = lua_touserdata(L, 2);
    int kilobytes = lua_gc(L, LUA_GCCOUNT, 0);
    /* Before Lua 5.2, making room may raise, which is only safe now. */
    if (LUA_VERSION_NUM < 502) {
        luaL_checkstack(L, SLOTS_PER_LEVEL * WK_MAX_DEPTH + LUA_MINSTACK, NULL);
    }
    job->allowance =
        WKL_COPY_ALLOWANCE + (size_t)(kilobytes > 0 ? kilobytes : 0) * 1024 * WKL_COPY_GROWTH;
    job->status = job->count != NULL ? copy_items(job, 1, true, *job->count, job->out)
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
    job.depth = 0;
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

    if (origin != NULL && wk_value_clone(wk_error_cause(origin), &cause) != WK_OK) {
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
