/* wk.process and wk.signal. */
#include "io/resource.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#define COMMAND_OPTIONS "cwd env clear_env group stdin stdout stderr"

static const char *const stream_names[] = {"stdin", "stdout", "stderr"};

static int32_t check_signal(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TNUMBER) {
        return (int32_t)wkl_check_integer(L, index, 0, INT32_MAX);
    }
    int32_t number = wk_signal_number(wkl_check_text(L, index));
    wkl_check_that(L, number != 0, index,
                   "a signal's number, or a name such as \"TERM\", expected");
    return number;
}

/* Pushes the `env` table on top of the stack as a list of changes. */
static void push_changes(lua_State *L) {
    int variables = lua_gettop(L);
    int count = 0;
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, variables); lua_pop(L, 1)) {
        const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        bool removes = lua_isboolean(L, -1) && !lua_toboolean(L, -1);
        if (!*name || strchr(name, '=') || !(removes || lua_isstring(L, -1))) {
            wkl_error(L, "env must map names, which have no '=', to strings or to false");
        }
        lua_pushvalue(L, -2);
        if (!removes) {
            lua_pushliteral(L, "=");
            lua_pushvalue(L, -3);
            lua_concat(L, 3);
        }
        lua_rawseti(L, variables + 1, ++count);
    }
}

/* A file's buffer is flushed, which also takes its position back to where its reads have got to. */
static wk_fd check_stdio_fd(lua_State *L, int fd) {
    FILE *file = NULL;
    if (lua_type(L, -1) == LUA_TNUMBER) {
        return (wk_fd)wkl_option_integer(L, 1, stream_names[fd], INT32_MAX, 0);
    }
    if (!wkl_to_file(L, -1, &file)) {
        wkl_error(L, "option '%s' must be a string, a stream, a file or an fd, not a %s",
                  stream_names[fd], luaL_typename(L, -1));
    }
    return file != NULL && fflush(file) == 0 ? WK_FD_OF(fileno(file)) : -1;
}

/* The option stays on the stack. */
static void option_stdio(lua_State *L, wk_command *command, int fd) {
    static const char *const places[] = {
        [WK_STDIO_DEFAULT] = "default", [WK_STDIO_INHERIT] = "inherit", [WK_STDIO_PIPE] = "pipe",
        [WK_STDIO_NULL] = "null",       [WK_STDIO_STDOUT] = "stdout",   NULL,
    };
    uint32_t *place = &command->stdio[fd];
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_getfield(L, 1, stream_names[fd]);
    if (lua_isnil(L, -1) || lua_type(L, -1) == LUA_TSTRING) {
        *place = wkl_choose(L, stream_names[fd], wkl_option_text(L, 1, stream_names[fd]), places);
        wkl_check_that(L, *place != WK_STDIO_STDOUT || fd == 2, 1,
                       "only stderr can go to \"stdout\"");
    } else if (wkl_test(L, -1, &wkl_stream_class)) {
        *place = WK_STDIO_STREAM;
        command->streams[fd] = wkl_check_stream(L, lua_gettop(L));
    } else {
        *place = WK_STDIO_FD;
        command->fds[fd] = check_stdio_fd(L, fd);
    }
}

/* All but standard input. What the command points to stays on the stack. */
static wk_command check_command(lua_State *L, const char *options) {
    wkl_check_that(L, lua_istable(L, 1) && lua_rawlen(L, 1) > 0, 1,
                   "a list of a program and its arguments expected, such as {\"ls\", \"-l\"}");
    wkl_check_options(L, 1, options);
    wk_command command = {.size = sizeof command};
    command.arguments = wkl_string_array(L, 1, "the command");
    command.directory = wkl_option_text(L, 1, "cwd");
    if (wkl_option_push(L, 1, "env", LUA_TTABLE)) {
        push_changes(L);
        command.environment = wkl_string_array(L, -1, "env");
    }
    command.flags |= wkl_option_flag(L, 1, "clear_env", false) ? WK_PROCESS_CLEAR_ENVIRONMENT : 0;
    command.flags |= wkl_option_flag(L, 1, "group", false) ? WK_PROCESS_GROUP : 0;
    option_stdio(L, &command, 1);
    option_stdio(L, &command, 2);
    return command;
}

static void push_outcome(lua_State *L, int64_t outcome) {
    lua_newtable(L);
    wkl_push_integer(L, outcome < 0 ? -outcome : outcome);
    lua_setfield(L, -2, outcome < 0 ? "signal" : "code");
}

/* What these statuses mean for a stream that the child was to inherit; or NULL. */
static const char *explain_refusal(wk_status status) {
    if (status == WK_E_BUSY) {
        return "a child cannot take over a stream that a task is waiting on, or that has bytes "
               "read "
               "ahead, which it would miss";
    }
    return status == WK_E_PROTOTYPE ? "a child cannot take over a stream with TLS" : NULL;
}

static int finish_run(lua_State *L, wk_status status, wk_value *result) {
    if (explain_refusal(status)) {
        return wkl_fail_with(L, status, explain_refusal(status));
    }
    /* If the exit code is lost, the output comes with the error. */
    const wk_value *list = status == WK_E_CHILD ? wk_error_cause(result) : result;
    if (list->kind != WK_LIST) {
        return wkl_fail(L, result);
    }
    const wk_value *parts = list->as.list.items;
    if (status == WK_OK) {
        push_outcome(L, parts[0].as.integer);
    } else {
        lua_newtable(L);
    }
    for (int fd = 1; fd <= 2; fd++) {
        if (parts[fd].kind == WK_BYTES) {
            lua_pushlstring(L, parts[fd].as.string.data, parts[fd].as.string.length);
            lua_setfield(L, -2, stream_names[fd]);
        }
    }
    return 1;
}

static int process_run(lua_State *L) {
    wk_command command = check_command(L, COMMAND_OPTIONS " limit grace");
    if (wkl_option_push(L, 1, "grace", LUA_TNUMBER)) {
        wkl_check_that(L, wk_duration_from_seconds(lua_tonumber(L, -1), &command.grace) == WK_OK, 1,
                       "the grace is NaN");
        command.flags |= command.grace == 0 ? WK_PROCESS_NO_GRACE : 0;
    }
    command.limit = (size_t)wkl_option_integer(L, 1, "limit", WKL_LARGEST_COUNT, 0);
    wk_handle *handle = wkl_handle(L);
    wk_value input = wk_nil();
    lua_getfield(L, 1, "stdin");
    if (lua_type(L, -1) != LUA_TSTRING) {
        option_stdio(L, &command, 0);
    } else {
        size_t length = 0;
        const char *bytes = lua_tolstring(L, -1, &length);
        wk_status status = wk_bytes(bytes, length, &input);
        if (status != WK_OK) {
            return wkl_raise_status(L, status);
        }
    }
    return wkl_await(L, wk_process_run(handle, &command, input), finish_run);
}

static const wkl_class process_class;

static int finish_wait(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    push_outcome(L, result->as.integer);
    return 1;
}

static int process_wait(lua_State *L) {
    return wkl_await(L, wk_process_wait(wkl_check_resource(L, 1, &process_class)), finish_wait);
}

static int process_kill(lua_State *L) {
    wk_process *process = wkl_check_resource(L, 1, &process_class);
    int32_t number = lua_isnoneornil(L, 2) ? SIGTERM : check_signal(L, 2);
    return wkl_return_status(L, wk_process_kill(process, number));
}

static int process_terminate(lua_State *L) {
    wk_process *process = wkl_check_resource(L, 1, &process_class);
    uint64_t grace = lua_isnoneornil(L, 2) ? WK_PROCESS_DEFAULT_GRACE : wkl_check_duration(L, 2);
    return wkl_await(L, wk_process_terminate(process, grace), finish_wait);
}

/* Kills the child, and has it reaped although nobody may wait for it. */
static int process_discard(lua_State *L) {
    wk_process *process = wkl_check_resource(L, 1, &process_class);
    wk_handle *handle = wkl_handle(L);
    wk_spawn_options options = {.size = sizeof options, .flags = WK_SPAWN_DAEMON};
    wk_process_kill(process, wk_signal_number("KILL"));
    /* If this fails, collecting the handle still does it. */
    (void)wk_spawn_with(handle, wk_process_wait(process), &options, NULL);
    return 0;
}

static void release_process(void *object) {
    wk_process_release(*(wk_process **)object);
}

static const wkl_function process_methods[] = {
    {"wait", process_wait, true},
    {"kill", process_kill, false},
    {"terminate", process_terminate, true},
    {"discard", process_discard, false},
    {0},
};

static const wkl_class process_class = {
    .name = "wakeful.process",
    .size = sizeof(wk_process *),
    .methods = process_methods,
    .release = release_process,
};

/* Returns a table of the handle, the id and the pipes, to which wakeful/io.lua adds methods. */
static int process_spawn(lua_State *L) {
    wk_command command = check_command(L, COMMAND_OPTIONS);
    option_stdio(L, &command, 0);
    wk_handle *handle = wkl_handle(L);
    wk_process **place = wkl_new(L, &process_class);
    wk_status status = wk_process_spawn(handle, &command, place);
    if (explain_refusal(status)) {
        return wkl_fail_with(L, status, explain_refusal(status));
    }
    if (status != WK_OK) {
        const char *program = command.arguments[0];
        return wkl_return_top(L, status,
                              command.directory
                                  ? lua_pushfstring(L, "%s in %s", program, command.directory)
                                  : program);
    }
    lua_newtable(L);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "_handle");
    wkl_push_integer(L, wk_process_id(*place));
    lua_setfield(L, -2, "pid");
    for (int fd = 0; fd <= 2; fd++) {
        if (command.stdio[fd] == WK_STDIO_PIPE) {
            wk_stream **pipe = wkl_new_stream(L);
            *pipe = wk_process_take_stream(*place, fd);
            lua_setfield(L, -2, stream_names[fd]);
        }
    }
    return 1;
}

static int process_pid(lua_State *L) {
    wkl_push_integer(L, getpid());
    return 1;
}

static const wkl_class watch_class;

static int watch_wait(lua_State *L) {
    wk_signal *watch = wkl_check_resource(L, 1, &watch_class);
    return wkl_await(L, wk_signal_next(watch), wkl_finish_value);
}

static int watch_close(lua_State *L) {
    wk_signal_close(*(wk_signal **)wkl_check(L, 1, &watch_class));
    return wkl_return_status(L, WK_OK);
}

static void release_watch(void *object) {
    wk_signal_release(*(wk_signal **)object);
}

static const wkl_function watch_methods[] = {
    {"wait", watch_wait, true},
    {"close", watch_close, false},
    {0},
};

static const wkl_class watch_class = {
    .name = "wakeful.signal",
    .size = sizeof(wk_signal *),
    .methods = watch_methods,
    .release = release_watch,
};

static wk_status start_watch(lua_State *L, wk_handle *handle, wk_signal **out) {
    wk_status status = wk_signal_watch(handle, check_signal(L, 1), 0, out);
    wkl_check_that(L, status != WK_E_INVALID, 1, "this signal cannot be watched");
    return status;
}

static int signal_watch(lua_State *L) {
    lua_settop(L, 1);
    wk_handle *handle = wkl_handle(L);
    wk_status status = start_watch(L, handle, wkl_new(L, &watch_class));
    return status == WK_OK ? 1 : wkl_fail_status(L, status);
}

static int signal_wait(lua_State *L) {
    wk_signal *watch = NULL;
    wk_status status = start_watch(L, wkl_handle(L), &watch);
    if (status != WK_OK) {
        return wkl_fail_status(L, status);
    }
    wk_future next = wk_signal_next(watch);
    wk_signal_release(watch); /* so that the host's handler is back as soon as the wait is over */
    return wkl_await(L, next, wkl_finish_value);
}

static int signal_number(lua_State *L) {
    wkl_push_integer(L, check_signal(L, 1));
    return 1;
}

static int signal_name(lua_State *L) {
    lua_pushstring(L, wk_signal_name(check_signal(L, 1)));
    return 1;
}

void wkl_open_process(lua_State *L) {
    static const wkl_function processes[] = {
        {"run", process_run, true},
        {"spawn", process_spawn, false},
        {"pid", process_pid, false},
        {0},
    };
    static const wkl_function signals[] = {
        {"watch", signal_watch, false},
        {"wait", signal_wait, true},
        {"number", signal_number, false},
        {"name", signal_name, false},
        {0},
    };
    wkl_add_module(L, "process", "", processes);
    wkl_add_module(L, "signal", "", signals);
}
