/* wk.fs.watch. */
#include "io/resource.h"

static const wkl_class watcher_class;

static int finish_next(lua_State *L, wk_status status, wk_value *result) {
    static const char *const kinds[] = {
        [WK_CHANGE_CREATED] = "created",     [WK_CHANGE_MODIFIED] = "modified",
        [WK_CHANGE_REMOVED] = "removed",     [WK_CHANGE_OVERFLOW] = "overflow",
        [WK_CHANGE_UNWATCHED] = "unwatched",
    };
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    const wk_value *parts = result->as.list.items;
    lua_pushlstring(L, parts[0].as.string.data, parts[0].as.string.length);
    lua_pushstring(L, kinds[parts[1].as.integer]);
    if (parts[1].as.integer != WK_CHANGE_UNWATCHED) {
        return 2;
    }
    lua_pushstring(L, wk_status_name((wk_status)parts[2].as.integer));
    return 3;
}

static int watcher_next(lua_State *L) {
    return wkl_await(L, wk_fs_watcher_next(wkl_check_resource(L, 1, &watcher_class)), finish_next);
}

static int watcher_close(lua_State *L) {
    wk_fs_watcher_close(*(wk_fs_watcher **)wkl_check(L, 1, &watcher_class));
    return wkl_return_status(L, WK_OK);
}

static void release_watcher(void *object) {
    wk_fs_watcher_release(*(wk_fs_watcher **)object);
}

static const wkl_function methods[] = {
    {"next", watcher_next, true},
    {"close", watcher_close, false},
    {0},
};

static const wkl_class watcher_class = {
    .name = "wakeful.watcher",
    .size = sizeof(wk_fs_watcher *),
    .methods = methods,
    .release = release_watcher,
};

static int finish_watch(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    wk_fs_watcher **place = wkl_new(L, &watcher_class);
    *place = wk_fs_watcher_take(result);
    return 1;
}

static int fs_watch(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_options(L, 2, "recursive");
    uint32_t flags = wkl_option_flag(L, 2, "recursive", false) ? WK_WATCH_RECURSIVE : 0;
    return wkl_await(L, wk_fs_watch(wkl_handle(L), path, flags), finish_watch);
}

void wkl_open_watchers(lua_State *L) {
    static const wkl_function functions[] = {{"watch", fs_watch, true}, {0}};
    lua_getfield(L, -1, "fs");
    wkl_set_functions(L, "", functions);
    lua_pop(L, 1);
}
