#include "entity.h"

#include "workers.h"

#include <lualib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { WORLD_SIZE = 1000000 };

/* An entity outlives its states, so there is nothing to release. */
static void keep_entity(void *object) {
    (void)object;
}

static const wk_host_type entity_type = {
    .size = sizeof entity_type, .name = "entity", .release = keep_entity};

static entity *check_entity(lua_State *L) {
    const wk_value *value = wk_lua_to_object(L, 1);
    if (!value || value->as.host.type != &entity_type) {
        luaL_argerror(L, 1, "entity expected");
        return NULL;
    }
    return value->as.host.object;
}

static int64_t check_place(lua_State *L) {
    lua_Integer place = luaL_checkinteger(L, 2);
    luaL_argcheck(L, place >= 0 && place < WORLD_SIZE, 2, "outside the world");
    return place;
}

static int get_place(lua_State *L) {
    lua_pushinteger(L, check_entity(L)->place);
    return 1;
}

static wk_future move(lua_State *L) {
    entity *self = check_entity(L);
    self->place = check_place(L);
    return wk_notify_wait(self->new_frame);
}

static wk_future plan_route(lua_State *L) {
    return workers_plan_route(check_entity(L)->place, check_place(L));
}

/* Fills a new state in, and gives the script and its argument. Called protected. */
static int compile(lua_State *L) {
    static const wk_lua_function waiting[] = {
        {.size = sizeof(wk_lua_function), .name = "move", .start = move},
        {.size = sizeof(wk_lua_function), .name = "plan_route", .start = plan_route},
    };
    entity *self = lua_touserdata(L, 1);
    luaL_openlibs(L);
    /* With a time slice, an endless loop in a script costs frames nothing but their budget. */
    wk_lua_config config = {.size = sizeof config,
                            .flags = WK_LUA_NO_IO,
                            .set = self->set,
                            .time_slice = LUA_VERSION_NUM >= 503 ? WK_MILLISECOND : 0};
    wk_status status = wk_lua_open(L, &config);
    if (status != WK_OK) {
        return luaL_error(L, "%s", wk_status_message(status));
    }
    lua_newtable(L);
    for (size_t index = 0; index < sizeof waiting / sizeof *waiting; index++) {
        wk_lua_push_function(L, &waiting[index], 0);
        lua_setfield(L, -2, waiting[index].name);
    }
    lua_pushcfunction(L, get_place);
    lua_setfield(L, -2, "place");
    lua_setglobal(L, "game");

    if (luaL_loadfile(L, self->script_path) != 0) {
        return lua_error(L);
    }
    wk_value object = wk_host(&entity_type, self);
    wk_lua_push_object(L, &object);
    return 2;
}

/* Gives a state with the script and its argument on the stack; or says why not, and gives NULL. */
static lua_State *new_state(entity *self) {
    lua_State *L = luaL_newstate();
    if (!L) {
        return NULL;
    }
    lua_pushcfunction(L, compile);
    lua_pushlightuserdata(L, self);
    if (lua_pcall(L, 1, 2, 0) != 0) {
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        lua_close(L);
        return NULL;
    }
    return L;
}

/* Detaching the task before has its failure reported, if it had one. */
static void replace_task(entity *self, wk_future future) {
    wk_join_detach(self->task);
    wk_local_set_spawn(self->set, future, NULL, &self->task);
}

void entity_stop(entity *self) {
    if (self->compiled) {
        lua_close(self->compiled);
        self->compiled = NULL;
    }
    if (self->running && !self->is_closing) {
        self->is_closing = true;
        replace_task(self, wk_lua_close(self->running, WK_SECOND));
    }
}

void entity_reload_if_changed(entity *self) {
    struct stat file;
    if (stat(self->script_path, &file) != 0) {
        file.st_mtim = (struct timespec){.tv_sec = -1};
    }
    if (memcmp(&file.st_mtim, &self->script_time, sizeof file.st_mtim) == 0) {
        return;
    }
    self->script_time = file.st_mtim;
    /* A script that does not compile leaves the old one running. */
    lua_State *L = new_state(self);
    if (L) {
        entity_stop(self);
        self->compiled = L;
    }
}

bool entity_update(entity *self) {
    if (self->task && !wk_task_is_done(wk_join_task(self->task))) {
        return true;
    }
    if (self->running && !self->is_closing) {
        entity_stop(self);
        return true;
    }
    wk_join_detach(self->task);
    self->task = NULL;
    if (self->running) {
        lua_close(self->running);
    }
    self->running = self->compiled;
    self->compiled = NULL;
    self->is_closing = false;
    if (self->running) {
        wk_lua_call_options options = {.size = sizeof options, .name = self->script_path};
        replace_task(self, wk_lua_call(self->running, 1, &options));
    }
    return self->running != NULL;
}
