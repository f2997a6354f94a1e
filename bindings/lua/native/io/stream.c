/* Stream objects, standard input and output, and the readiness of any fd. */
#include "io/call.h"

typedef struct stream_object {
    wkl_io_object io;
    bool is_standard; /* opened on first use, so that `require` makes no runtime */
    bool is_written_file;
    int32_t standard_fd;
} stream_object;

wk_stream **wkl_new_stream(lua_State *L) {
    return wkl_new(L, &wkl_stream_class);
}

static wkl_io_object *check_object(lua_State *L, int index) {
    stream_object *self = wkl_check(L, index, &wkl_stream_class);
    if (!self->io.resource) {
        wk_stream *stream = NULL;
        wk_status status = self->is_standard
                               ? wk_stream_share_fd(wkl_handle(L), self->standard_fd, &stream)
                               : WK_E_CLOSED;
        if (status != WK_OK) {
            wkl_raise_status(L, status);
        }
        self->io.resource = stream;
    }
    return &self->io;
}

wk_stream *wkl_check_stream(lua_State *L, int index) {
    return check_object(L, index)->resource;
}

int wkl_finish_stream(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    wk_stream **place = wkl_new_stream(L);
    *place = wk_stream_take(result);
    return 1;
}

int wkl_finish_written_file(lua_State *L, wk_status status, wk_value *result) {
    int count = wkl_finish_stream(L, status, result);
    if (status == WK_OK) {
        ((stream_object *)wkl_check(L, -1, &wkl_stream_class))->is_written_file = true;
    }
    return count;
}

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

/* Takes the formats of io.read. */
static int stream_read(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    int count = lua_gettop(L) - 1;
    int64_t first = check_format(L, 2);
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    if (count <= 1 && first != WK_READ_NUMERAL && first != WK_READ_WHOLE_LINE) {
        return wkl_end_call(L, &call, read_one(self->resource, first), wkl_finish_value);
    }
    /* Finding no room for the results afterwards would lose their bytes. */
    luaL_checkstack(L, count + LUA_MINSTACK, "too many formats");
    int64_t *formats = lua_newuserdata(L, (size_t)count * sizeof *formats);
    for (int i = 0; i < count; i++) {
        formats[i] = check_format(L, 2 + i);
    }
    return wkl_end_call(L, &call, wk_stream_read_formats(self->resource, formats, (size_t)count),
                        finish_several);
}

static int stream_read_until(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    size_t length = 0;
    const char *delimiter = wkl_check_bytes(L, 2, &length);
    wkl_check_that(L, length > 0, 2, "the delimiter is empty");
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    return wkl_end_call(L, &call, wk_stream_read_until(self->resource, delimiter, length, false),
                        wkl_finish_value);
}

static int stream_peek(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    size_t count = (size_t)wkl_check_integer(L, 2, 0, WKL_LARGEST_COUNT);
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    call.wait_flags = WKL_WAIT_PASSIVE;
    return wkl_end_call(L, &call, wk_stream_peek(self->resource, count), wkl_finish_value);
}

static int stream_buffered(lua_State *L) {
    wkl_push_integer(L, (int64_t)wk_stream_buffered(wkl_check_stream(L, 1)));
    return 1;
}

static int await_stream(lua_State *L, uint32_t direction) {
    const wkl_io_object *self = check_object(L, 1);
    wkl_io_call call = wkl_begin_readiness(L);
    return wkl_end_call(L, &call, wk_stream_ready(self->resource, direction), wkl_finish_true);
}

static int stream_readable(lua_State *L) {
    return await_stream(L, WK_READABLE);
}

static int stream_writable(lua_State *L) {
    return await_stream(L, WK_WRITABLE);
}

static int stream_connected(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    wkl_io_call call = wkl_begin_call(L, self, WK_WRITABLE);
    return wkl_end_call(L, &call, wk_stream_connected(self->resource), wkl_finish_true);
}

static int finish_read_some(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    if (result->as.integer == 0) {
        lua_pushnil(L);
    } else {
        lua_pushlstring(L, lua_touserdata(L, -1), (size_t)result->as.integer);
    }
    return 1;
}

static int stream_read_some(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    int64_t most = lua_isnoneornil(L, 2) ? INT64_MAX : wkl_check_integer(L, 2, 1, INT64_MAX);
    size_t capacity = most < WKL_READ_BUFFER_SIZE ? (size_t)most : WKL_READ_BUFFER_SIZE;
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    char *buffer = wkl_call_buffer(L, &call);
    lua_pushlightuserdata(L, buffer);
    return wkl_end_call(L, &call, wk_stream_read(self->resource, buffer, capacity),
                        finish_read_some);
}

static int finish_next_line(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_error(L, "%s", wk_error_message(result));
    }
    return wkl_finish_value(L, status, result);
}

static int stream_next_line(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    wkl_io_call call = wkl_begin_call(L, self, WK_READABLE);
    return wkl_end_call(L, &call, wk_stream_read_line(self->resource), finish_next_line);
}

static int finish_write(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    lua_pushvalue(L, 1);
    return 1;
}

/* The parts are joined, so that they leave in one system call and no other write comes between. */
static int stream_write(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    int parts = lua_gettop(L) - 1;
    for (int i = 0; i < parts; i++) {
        wkl_check_bytes(L, 2 + i, NULL);
    }
    if (parts != 1) {
        lua_concat(L, parts);
    }
    size_t length = 0;
    const char *data = lua_tolstring(L, 2, &length);
    wkl_io_call call = wkl_begin_call(L, self, WK_WRITABLE);
    return wkl_end_call(L, &call, wk_stream_write(self->resource, data, length), finish_write);
}

/* A position as string.sub takes it, counted from the start. */
static int64_t check_position(lua_State *L, int index, int64_t fallback, int64_t length) {
    int64_t position =
        lua_isnoneornil(L, index) ? fallback : wkl_check_integer(L, index, INT64_MIN, INT64_MAX);
    return position < 0 ? length + position + 1 : position;
}

static int stream_write_some(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    size_t length = 0;
    const char *data = wkl_check_bytes(L, 2, &length);
    int64_t first = check_position(L, 3, 1, (int64_t)length);
    int64_t last = check_position(L, 4, -1, (int64_t)length);
    first = first < 1 ? 1 : first;
    last = last > (int64_t)length ? (int64_t)length : last;
    length = first <= last ? (size_t)(last - first + 1) : 0;
    wkl_io_call call = wkl_begin_call(L, self, WK_WRITABLE);
    return wkl_end_call(
        L, &call, wk_stream_write_some(self->resource, length ? data + first - 1 : data, length),
        wkl_finish_value);
}

static int stream_seek(lua_State *L) {
    static const char *const origins[] = {
        [WK_SEEK_START] = "set", [WK_SEEK_CURRENT] = "cur", [WK_SEEK_END] = "end", NULL};
    wk_stream *stream = wkl_check_stream(L, 1);
    uint32_t origin = wkl_choose(L, "the origin", wkl_optional_text(L, 2, "cur"), origins);
    int64_t offset = lua_isnoneornil(L, 3) ? 0 : wkl_check_integer(L, 3, INT64_MIN, INT64_MAX);
    return wkl_await(L, wk_stream_seek(stream, origin, offset), wkl_finish_value);
}

static int stream_shutdown(lua_State *L) {
    const wkl_io_object *self = check_object(L, 1);
    wkl_io_call call = wkl_begin_call(L, self, WK_WRITABLE);
    return wkl_end_call(L, &call, wk_stream_shutdown(self->resource), wkl_finish_true);
}

/* The task that can wait while a close flushes the file, or NULL. A close must work anywhere, so it
 * does not wait on a Lua that cannot say whether a yield will be refused. */
static wkl_task *task_to_close(lua_State *L, const stream_object *self) {
    return WKL_KNOWS_YIELDABLE && self->is_written_file ? wkl_task_that_can_wait(L) : NULL;
}

static int finish_close(lua_State *L, wk_status status, wk_value *result) {
    wk_stream_close(wkl_check_stream(L, 1)); /* there may have been no memory for the future */
    return wkl_finish_true(L, status, result);
}

static int await_close(lua_State *L, wkl_task *task, wk_stream *stream, bool is_checked) {
    return wkl_wait_for(L, task, wk_stream_close_file(stream, is_checked), finish_close,
                        WKL_WAIT_IMMUNE | WKL_WAIT_PASSIVE);
}

static int stream_close(lua_State *L) {
    stream_object *self = wkl_check(L, 1, &wkl_stream_class);
    wkl_task *task = task_to_close(L, self);
    if (task) {
        return await_close(L, task, self->io.resource, true);
    }
    wk_stream *stream = self->is_standard ? wkl_check_stream(L, 1) : self->io.resource;
    return wkl_return_status(L, stream ? wk_stream_close_checked(stream) : WK_OK);
}

/* Lua discards the results of __close, so a failure is left for the end of the run to report. */
static int stream_close_variable(lua_State *L) {
    stream_object *self = wkl_check(L, 1, &wkl_stream_class);
    wkl_task *task = task_to_close(L, self);
    if (task) {
        return await_close(L, task, self->io.resource, false);
    }
    wk_stream_close(self->is_standard ? wkl_check_stream(L, 1) : self->io.resource);
    return 0;
}

static int stream_set_limit(lua_State *L) {
    wk_stream *stream = wkl_check_stream(L, 1);
    wk_stream_set_limit(stream, (size_t)wkl_check_integer(L, 2, 0, WKL_LARGEST_COUNT));
    return 0;
}

static int stream_address(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_stream_local_address(wkl_check_stream(L, 1), &address),
                              &address);
}

static int stream_peer(lua_State *L) {
    wk_address address;
    return wkl_return_address(L, wk_stream_peer_address(wkl_check_stream(L, 1), &address),
                              &address);
}

static int stream_fileno(lua_State *L) {
    return wkl_return_fd(L, wk_stream_fd(wkl_check_stream(L, 1)));
}

static int stream_set_timeout(lua_State *L) {
    return wkl_set_timeout(L, wkl_check(L, 1, &wkl_stream_class));
}

static void release_stream(void *object) {
    wk_stream_release(((stream_object *)object)->io.resource);
}

/* tls.c and wakeful/io.lua add to these. */
static const wkl_function stream_methods[] = {
    {"read", stream_read, true},
    {"read_until", stream_read_until, true},
    {"read_some", stream_read_some, true},
    {"next_line", stream_next_line, true},
    {"peek", stream_peek, true},
    {"buffered", stream_buffered, false},
    {"readable", stream_readable, true},
    {"writable", stream_writable, true},
    {"connected", stream_connected, true},
    {"seek", stream_seek, true},
    {"write", stream_write, true},
    {"write_some", stream_write_some, true},
    {"shutdown", stream_shutdown, true},
    {"close", stream_close, true},
    {"set_limit", stream_set_limit, false},
    {"set_timeout", stream_set_timeout, false},
    {"set_option", wkl_set_option, false},
    {"get_option", wkl_get_option, false},
    {"address", stream_address, false},
    {"peer", stream_peer, false},
    {"fileno", stream_fileno, false},
    {0},
};

static const wkl_function stream_metamethods[] = {{"__close", stream_close_variable, false}, {0}};

const wkl_class wkl_stream_class = {
    .name = "wakeful.stream",
    .size = sizeof(stream_object),
    .methods = stream_methods,
    .metamethods = stream_metamethods,
    .release = release_stream,
};

static int32_t check_fd(lua_State *L) {
    return (int32_t)wkl_check_integer(L, 1, 0, INT32_MAX);
}

static int await_fd(lua_State *L, uint32_t direction) {
    int32_t fd = check_fd(L);
    return wkl_await(L, wk_fd_ready(wkl_handle(L), fd, direction), wkl_finish_true);
}

static int readable(lua_State *L) {
    return await_fd(L, WK_READABLE);
}

static int writable(lua_State *L) {
    return await_fd(L, WK_WRITABLE);
}

static int open_fd(lua_State *L) {
    int32_t fd = check_fd(L);
    wk_handle *handle = wkl_handle(L);
    return wkl_return_top(L, wk_stream_share_fd(handle, fd, wkl_new_stream(L)), "fdopen");
}

void wkl_open_streams(lua_State *L) {
    static const wkl_function functions[] = {
        {"readable", readable, true},
        {"writable", writable, true},
        {"fdopen", open_fd, false},
        {0},
    };
    static const char *const standard_names[] = {"stdin", "stdout", "stderr"};
    wkl_set_functions(L, "", functions);
    for (int32_t fd = 0; fd < 3; fd++) {
        stream_object *standard = wkl_new(L, &wkl_stream_class);
        standard->is_standard = true;
        standard->standard_fd = fd;
        lua_setfield(L, -2, standard_names[fd]);
    }
}
