/* Opening the module. */
#include "api/api.h"
#include "convert/shape.h"
#include "io/resource.h"
#include "safe/safe.h"
#include "task/failure.h"
#include "task/outcome.h"

#include <string.h>

static const char module_key = 0;
static const char import_key = 0;

static const wk_lua_api api = {.size = sizeof api,
                               .push_function = wk_lua_push_function,
                               .call = wk_lua_call,
                               .push = wk_lua_push,
                               .to_value = wk_lua_to_value,
                               .push_object = wk_lua_push_object,
                               .to_object = wk_lua_to_object,
                               .local_set = wk_lua_local_set};

/* From embed.cmake: the name and then the text of each file in wakeful/, and NULL. */
extern const char *const wkl_sources[];

/* Pushes the compiled chunk of wakeful/<name>.lua. */
static void load(lua_State *L, const char *name) {
    const char *const *source = wkl_sources;
    while (source[0] != NULL && strcmp(source[0], name) != 0) {
        source += 2;
    }
    if (source[0] == NULL) {
        luaL_error(L, "wakeful was built without %s.lua", name);
        return;
    }
    const char *chunk_name = lua_pushfstring(L, WKL_OWN_SOURCE "%s", name);
    if (luaL_loadbuffer(L, source[1], strlen(source[1]), chunk_name) != LUA_OK) {
        lua_error(L);
    }
    lua_remove(L, -2);
}

static int finalize(lua_State *L) {
    void **sentinel = lua_touserdata(L, 1);
    if (*sentinel != NULL) {
        wkl_state_close(*sentinel);
    }
    return 0;
}

static const wkl_upcalls upcalls = {.finalize = finalize,
                                    .on_stall = wkl_note_stall,
                                    .continue_relay = wkl_continue_relay,
                                    .failure_to_value = wkl_failure_to_value,
                                    .revive_failure = wkl_revive_failure,
                                    .channel_class = &wkl_channel_class,
                                    .open = wk_lua_open};

static void add_functions(lua_State *L, const wkl_function *const *parts) {
    for (; *parts != NULL; parts++) {
        wkl_set_functions(L, "wakeful.", *parts);
    }
}

static void push_native_module(lua_State *L) {
    static const wkl_function *const parts[] = {wkl_run_functions,     wkl_task_functions,
                                                wkl_time_functions,    wkl_channel_functions,
                                                wkl_sync_functions,    wkl_error_functions,
                                                wkl_inspect_functions, wkl_pool_functions,
                                                wkl_block_functions,   NULL};
    lua_newtable(L);
    add_functions(L, parts);
    wkl_add_module(L, "clock", "wakeful.clock.", wkl_clock_functions);
    lua_pushfstring(L, "%d.%d.%d", WK_VERSION_MAJOR, WK_VERSION_MINOR, WK_VERSION_PATCH);
    lua_setfield(L, -2, "version");
}

static void set_methods_of(lua_State *L, const char *name, const wkl_class *type) {
    wkl_push_methods(L, type);
    lua_setfield(L, -2, name);
}

static void push_primitives(lua_State *L) {
    static const wkl_function *const parts[] = {wkl_task_primitives,      wkl_block_primitives,
                                                wkl_error_primitives,     wkl_sync_primitives,
                                                wkl_coroutine_primitives, wkl_wait_primitives,
                                                wkl_monitor_primitives,   wkl_time_primitives,
                                                wkl_pool_primitives,      NULL};
    lua_newtable(L);
    add_functions(L, parts);
    wkl_set_functions(L, "wakeful.channel:", wkl_channel_primitives);
    set_methods_of(L, "semaphore_methods", &wkl_semaphore_class);
    set_methods_of(L, "channel_methods", &wkl_channel_class);
    set_methods_of(L, "mutex_methods", &wkl_mutex_class);
}

/* Each source gets the module and the primitives, and adds to both. */
static void add_lua_side(wkl_state *state, lua_State *L) {
    static const char *const sources[] = {"bare",     "protect", "blocks", "coroutine",
                                          "patterns", "pool",    "test"};
    static const struct {
        const char *name;
        wkl_kept which;
    } exports[] = {{"deferred", WKL_KEPT_DEFERRED},         {"note_error", WKL_KEPT_NOTE_ERROR},
                   {"await_job", WKL_KEPT_AWAIT_JOB},       {"run_job", WKL_KEPT_RUN_JOB},
                   {"task_body", WKL_KEPT_TASK_BODY},       {"task_rescue", WKL_KEPT_TASK_RESCUE},
                   {"run_deferred", WKL_KEPT_RUN_DEFERRED}, {"end_task", WKL_KEPT_END_TASK}};
    push_primitives(L);
    for (size_t index = 0; index < sizeof sources / sizeof *sources; index++) {
        load(L, sources[index]);
        lua_pushvalue(L, -3);
        lua_pushvalue(L, -3);
        lua_call(L, 2, 0);
    }
    if (!(state->config.flags & WK_LUA_NO_IO)) {
        load(L, "monitor");
        lua_pushvalue(L, -3);
        lua_pushvalue(L, -3);
        lua_call(L, 2, 0);
    }
    for (size_t index = 0; index < sizeof exports / sizeof *exports; index++) {
        lua_getfield(L, -1, exports[index].name);
        wkl_keep(state, L, exports[index].which);
    }
    lua_pop(L, 1);
}

/* The adapters' import(name): what wakeful/<name>.lua returns, which runs once. Its upvalues are
 * those results by name, the module and the adapters' primitives. */
static int import(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    lua_getfield(L, lua_upvalueindex(1), name);
    if (lua_isnil(L, -1)) {
        load(L, name);
        lua_pushvalue(L, lua_upvalueindex(2));
        lua_pushvalue(L, lua_upvalueindex(3));
        lua_rawgetp(L, LUA_REGISTRYINDEX, &import_key);
        lua_call(L, 3, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, lua_upvalueindex(1), name);
    }
    return 1;
}

/* An adapter's sources are compiled only here, so it costs nothing until it is required. */
static int open_adapter(lua_State *L, const char *name) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &import_key);
    if (lua_isnil(L, -1)) {
        lua_newtable(L);
        luaopen_wakeful(L);
        if (wkl_state_of(L)->config.flags & WK_LUA_NO_IO) {
            return luaL_error(L, "the adapters need wakeful's I/O, which this state does not have");
        }
        lua_newtable(L);
        wkl_set_functions(L, "", wkl_adapter_primitives);
        lua_pushcclosure(L, import, 3);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &import_key);
    }
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
    return 1;
}

/* `require "wakeful.ngx"` looks for these in wakeful.so by itself. */
WK_EXPORT int luaopen_wakeful_luasocket(lua_State *L);
WK_EXPORT int luaopen_wakeful_ngx(lua_State *L);

int luaopen_wakeful_luasocket(lua_State *L) {
    return open_adapter(L, "luasocket/init");
}

int luaopen_wakeful_ngx(lua_State *L) {
    return open_adapter(L, "ngx/init");
}

/* For a host that links the binding, and so has no wakeful.so. */
static void offer_adapters(lua_State *L) {
    int top = lua_gettop(L);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, "package");
    }
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, "preload");
    }
    if (lua_istable(L, -1)) {
        lua_pushcfunction(L, luaopen_wakeful_luasocket);
        lua_setfield(L, -2, "wakeful.luasocket");
        lua_pushcfunction(L, luaopen_wakeful_ngx);
        lua_setfield(L, -2, "wakeful.ngx");
    }
    lua_settop(L, top);
}

static void open_io(lua_State *L) {
    offer_adapters(L);
    wkl_open_streams(L);
    wkl_open_net(L);
    wkl_open_dns(L);
    wkl_open_hash(L);
    wkl_open_fs(L);
    wkl_open_watchers(L);
    wkl_open_process(L);
    wkl_open_tls(L);
    load(L, "io");
    lua_pushvalue(L, -2);
    wkl_push_methods(L, &wkl_stream_class);
    wkl_push_methods(L, &wkl_udp_class);
    wkl_push_methods(L, &wkl_socket_class);
    lua_call(L, 4, 0);
}

static void publish(lua_State *L) {
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &module_key);
    lua_pushlightuserdata(L, (void *)&api);
    lua_setfield(L, LUA_REGISTRYINDEX, WK_LUA_API_KEY);
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    if (lua_istable(L, -1)) {
        lua_pushvalue(L, -2);
        lua_setfield(L, -2, "wakeful");
    }
    lua_pop(L, 1);
}

typedef struct opening {
    wk_lua_config config;
    wkl_state *state; /* stays NULL if the module was open already */
} opening;

static int open_module(lua_State *L) {
    opening *request = lua_touserdata(L, 1);
    const wk_lua_config *config = &request->config;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &module_key);
    if (!lua_isnil(L, -1)) {
        return 0;
    }
    wkl_state *state = request->state = wkl_state_open(L, config, &upcalls);
    wkl_anchors_open(&state->anchors, L);
#if !WKL_HAS_CONTINUATIONS
    load(L, "settle");
    wkl_open_settle(L);
#endif
    wkl_keep_memory_message(state, L);
    wkl_open_hooks(state, L);
    wkl_open_failures(state, L);
    wkl_open_reports(state, L);
    push_native_module(L);
    wkl_open_shapes(state, L);
    add_lua_side(state, L);
    if (!(config->flags & WK_LUA_NO_IO)) {
        open_io(L);
    }
#if WKL_CAN_PREEMPT
    if (config->flags & WK_LUA_SAFE) {
        wkl_open_safe(L);
    }
#endif
    /* A pre-emption has to pass through coroutines, as a wait does. */
    if ((config->flags & WK_LUA_INSTALL) || config->time_slice != 0) {
        lua_getfield(L, -1, "install");
        lua_call(L, 0, 0);
    }
    publish(L);
    return 0;
}

static bool is_library_compatible(void) {
    return wk_version() >> 16 == WK_VERSION_MAJOR && wk_version() >= WK_VERSION;
}

/* Pushes the module, or the error that kept it from opening. */
static int open_protected(lua_State *L, opening *request) {
    int status = wkl_open_compat(L);
    if (status == LUA_OK) {
        status = wkl_protected(L, open_module, request, 0, 0);
    }
    if (status == LUA_OK) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &module_key);
    } else if (request->state != NULL) {
        wkl_state_close(request->state);
    }
    return status;
}

static wk_status check_config(const wk_lua_config *config) {
    bool needs_hooks = config->time_slice != 0 || (config->flags & WK_LUA_SAFE);
    if (!is_library_compatible() || (needs_hooks && !WKL_CAN_PREEMPT)) {
        return WK_E_UNSUPPORTED;
    }
    if (config->set == NULL) {
        return WK_OK;
    }
    wk_status status = wk_local_set_check(config->set);
    return status == WK_OK && wk_local_set_handle(config->set) == NULL ? WK_E_NO_RUNTIME : status;
}

wk_status wk_lua_open(lua_State *L, const wk_lua_config *config) {
    opening request = {0};
    if (config != NULL) {
        memcpy(&request.config, config,
               config->size < sizeof *config ? config->size : sizeof *config);
    }
    wk_status status = lua_checkstack(L, 4) ? check_config(&request.config) : WK_E_NO_MEMORY;
    if (status != WK_OK) {
        return status;
    }
    int outcome = open_protected(L, &request);
    if (outcome == LUA_OK && request.state != NULL) {
        return WK_OK;
    }
    lua_pop(L, 1);
    if (outcome == LUA_OK) {
        return WK_E_ALREADY;
    }
    return outcome == LUA_ERRMEM ? WK_E_NO_MEMORY : WK_E_FAILED;
}

int luaopen_wakeful(lua_State *L) {
    opening request = {0};
    if (!is_library_compatible()) {
        return luaL_error(L, "this process has loaded libwakeful %d.%d, but the module needs %d.%d",
                          (int)(wk_version() >> 16), (int)(wk_version() >> 8 & 0xFF),
                          WK_VERSION_MAJOR, WK_VERSION_MINOR);
    }
    return open_protected(L, &request) == LUA_OK ? 1 : lua_error(L);
}
