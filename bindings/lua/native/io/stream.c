/* Stream objects, standard input and output, and the readiness of any fd. */
#include "wrappers.h"

typedef struct stream_object {
    wk_stream *stream;
    char *read_buffer; /* the state's, remembered to spare each read a look in the registry */
    bool is_standard;  /* opened on first use, so that `require` makes no runtime */
    int32_t standard_fd;
} stream_object;

wk_stream **wkl_new_stream(lua_State *L) {
    return &((stream_object *)wkl_new(L, &wkl_stream_class))->stream;
}

static wk_stream *stream_of(lua_State *L, stream_object *self) {
    if (!self->stream && self->is_standard) {
        wk_status status = wk_stream_share_fd(wkl_handle(L), self->standard_fd, &self->stream);
        if (status != WK_OK) {
            wkl_raise_status(L, status);
        }
    }
    return wkl_alive(L, self->stream);
}

wk_stream *wkl_check_stream(lua_State *L, int index) {
    return stream_of(L, wkl_check(L, index, &wkl_stream_class));
}

int wkl_finish_stream(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    wk_stream **place = wkl_new_stream(L);
    *place = wk_stream_take(result);
    return 1;
}

static int stream_read(lua_State *L) {
    return wkl_read_formats(L, wkl_check_stream(L, 1));
}

static int stream_read_until(lua_State *L) {
    wk_stream *stream = wkl_check_stream(L, 1);
    size_t length = 0;
    const char *delimiter = wkl_check_bytes(L, 2, &length);
    wkl_check_that(L, length > 0, 2, "the delimiter is empty");
    return wkl_await(L, wk_stream_read_until(stream, delimiter, length, false), wkl_finish_value);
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
    stream_object *self = wkl_check(L, 1, &wkl_stream_class);
    wk_stream *stream = stream_of(L, self);
    int64_t most = lua_isnoneornil(L, 2) ? INT64_MAX : wkl_check_integer(L, 2, 1, INT64_MAX);
    size_t capacity = most < WKL_READ_BUFFER_SIZE ? (size_t)most : WKL_READ_BUFFER_SIZE;
    if (!self->read_buffer) {
        self->read_buffer = wkl_read_buffer(L);
    }
    lua_pushlightuserdata(L, self->read_buffer);
    return wkl_await(L, wk_stream_read(stream, self->read_buffer, capacity), finish_read_some);
}

static int finish_next_line(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_error(L, "%s", wk_error_message(result));
    }
    return wkl_finish_value(L, status, result);
}

static int stream_next_line(lua_State *L) {
    return wkl_await(L, wk_stream_read_line(wkl_check_stream(L, 1)), finish_next_line);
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
    wk_stream *stream = wkl_check_stream(L, 1);
    int parts = lua_gettop(L) - 1;
    for (int i = 0; i < parts; i++) {
        wkl_check_bytes(L, 2 + i, NULL);
    }
    if (parts != 1) {
        lua_concat(L, parts);
    }
    size_t length = 0;
    const char *data = lua_tolstring(L, 2, &length);
    return wkl_await(L, wk_stream_write(stream, data, length), finish_write);
}

static int stream_shutdown(lua_State *L) {
    return wkl_await(L, wk_stream_shutdown(wkl_check_stream(L, 1)), wkl_finish_true);
}

static int stream_close(lua_State *L) {
    stream_object *self = wkl_check(L, 1, &wkl_stream_class);
    wk_stream *stream = self->is_standard ? stream_of(L, self) : self->stream;
    return wkl_return_status(L, stream ? wk_stream_close_checked(stream) : WK_OK);
}

/* Lua discards the results of __close, so a failure is left for the end of the run to report. */
static int stream_close_variable(lua_State *L) {
    stream_object *self = wkl_check(L, 1, &wkl_stream_class);
    wk_stream_close(self->is_standard ? stream_of(L, self) : self->stream);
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
    int32_t fd = wk_stream_fd(wkl_check_stream(L, 1));
    wkl_push_integer(L, fd);
    return fd < 0 ? wkl_fail_status(L, WK_E_CLOSED) : 1;
}

static void release_stream(void *object) {
    wk_stream_release(((stream_object *)object)->stream);
}

static const wkl_function stream_methods[] = {
    {"read", stream_read, true},
    {"read_until", stream_read_until, true},
    {"read_some", stream_read_some, true},
    {"next_line", stream_next_line, true},
    {"seek", wkl_seek, true},
    {"write", stream_write, true},
    {"shutdown", stream_shutdown, true},
    {"close", stream_close, false},
    {"set_limit", stream_set_limit, false},
    {"address", stream_address, false},
    {"peer", stream_peer, false},
    {"fileno", stream_fileno, false},
    {"start_tls", wkl_start_tls, true},
    {"tls_info", wkl_tls_info, false},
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
    wkl_set_functions(L, functions);
    for (int32_t fd = 0; fd < 3; fd++) {
        stream_object *standard = wkl_new(L, &wkl_stream_class);
        standard->is_standard = true;
        standard->standard_fd = fd;
        lua_setfield(L, -2, standard_names[fd]);
    }
}
