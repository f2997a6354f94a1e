/* A Lua C module that offers futures without linking the binding. */
#include <pthread.h>
#include <wakeful/lua.h>
#include <wakeful/wakeful.h>

static const wk_lua_api *api;

/* plugin.after(seconds): waits on the runtime's own timer. */
static wk_future start_after(lua_State *L) {
    return wk_sleep(NULL, (uint64_t)(luaL_checknumber(L, 1) * (double)WK_SECOND));
}

typedef struct errand {
    wk_channel *results;
    wk_value value;
} errand;

static void *run_errand(void *data) {
    errand *self = data;
    (void)wk_channel_try_send(self->results, &self->value);
    wk_value_drop(&self->value);
    wk_channel_release(self->results);
    wk_free(self, sizeof *self);
    return NULL;
}

/* plugin.echo(value): gives a copy of it, by way of a thread of its own. */
static wk_future start_echo(lua_State *L) {
    wk_value value;
    if (api->to_value(L, 1, &value) != WK_OK) {
        return wk_failed(value);
    }
    errand *self = wk_alloc(sizeof *self);
    if (self == NULL || wk_channel_new(1, 0, &self->results) != WK_OK) {
        wk_free(self, sizeof *self);
        wk_value_drop(&value);
        return wk_fail(WK_E_NO_MEMORY);
    }
    self->value = value;
    wk_future result = wk_channel_recv(self->results);
    pthread_t thread;
    pthread_attr_t detached; /* MinGW's pthread_detach is not safe for a thread that is ending */
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    if (pthread_create(&thread, &detached, run_errand, self) != 0) {
        run_errand(self);
    }
    pthread_attr_destroy(&detached);
    return result;
}

WK_EXPORT int luaopen_plugin(lua_State *L) {
    static const wk_lua_function after = {sizeof after, "plugin.after", start_after, NULL};
    static const wk_lua_function echo = {sizeof echo, "plugin.echo", start_echo, NULL};
    api = wk_lua_import(L);
    lua_newtable(L);
    api->push_function(L, &after, 0);
    lua_setfield(L, -2, "after");
    api->push_function(L, &echo, 0);
    lua_setfield(L, -2, "echo");
    return 1;
}
