/* wk.fs. */
#include "io/resource.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_PERMISSIONS = 0666, DIRECTORY_PERMISSIONS = 0777, EVERY_PERMISSION = 07777 };

static const char *const modes[] = {
    [WK_FILE_READ] = "r",
    [WK_FILE_WRITE] = "w",
    [WK_FILE_APPEND] = "a",
    [WK_FILE_CREATE] = "x",
    NULL,
};

static uint32_t option_permissions(lua_State *L, int index, uint32_t fallback) {
    return (uint32_t)wkl_option_integer(L, index, "permissions", EVERY_PERMISSION, fallback);
}

/* As for io.open, a "+" may follow, and a "b", which means nothing. */
static uint32_t check_mode(lua_State *L, int index) {
    const char *mode = wkl_optional_text(L, index, "r");
    char letter[2] = {mode[0]};
    const char *rest = mode + (mode[0] != '\0');
    bool is_plain = strlen(rest) <= 2 && strspn(rest, "+b") == strlen(rest);
    uint32_t how = wkl_choose(L, "the mode", is_plain ? letter : mode, modes);
    return strchr(rest, '+') ? how | WK_FILE_UPDATE : how;
}

static int fs_open(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    uint32_t how = check_mode(L, 2);
    wkl_check_options(L, 3, "permissions offset");
    uint32_t permissions = option_permissions(L, 3, FILE_PERMISSIONS);
    uint64_t offset = (uint64_t)wkl_option_integer(L, 3, "offset", WKL_LARGEST_COUNT, 0);
    return wkl_await(L, wk_fs_open(wkl_handle(L), path, how, permissions, offset),
                     wkl_finish_stream);
}

static int fs_read(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_options(L, 2, "limit");
    size_t limit =
        (size_t)wkl_option_integer(L, 2, "limit", WKL_LARGEST_COUNT, WK_STREAM_DEFAULT_LIMIT);
    return wkl_await(L, wk_fs_read(wkl_handle(L), path, limit), wkl_finish_value);
}

static int fs_write(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    size_t length = 0;
    const char *bytes = wkl_check_bytes(L, 2, &length);
    wkl_check_options(L, 3, "mode permissions");
    uint32_t how = WK_FILE_WRITE +
                   wkl_choose(L, "the mode", wkl_option_text(L, 3, "mode"), modes + WK_FILE_WRITE);
    uint32_t permissions = option_permissions(L, 3, FILE_PERMISSIONS);
    wk_handle *handle = wkl_handle(L);
    wk_value data; /* a copy, since the work may outlive a task that is aborted */
    wk_status status = wk_bytes(bytes, length, &data);
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    return wkl_await(L, wk_fs_write(handle, path, data, how, permissions), wkl_finish_true);
}

static int describe(lua_State *L, bool follow) {
    const char *path = wkl_check_text(L, 1);
    return wkl_await(L, wk_fs_stat(wkl_handle(L), path, follow), wkl_finish_value);
}

static int fs_stat(lua_State *L) {
    return describe(L, true);
}

static int fs_lstat(lua_State *L) {
    return describe(L, false);
}

static int ask_about_path(lua_State *L, wk_future (*ask)(wk_handle *, const char *)) {
    const char *path = wkl_check_text(L, 1);
    return wkl_await(L, ask(wkl_handle(L), path), wkl_finish_value);
}

static int fs_list(lua_State *L) {
    return ask_about_path(L, wk_fs_list);
}

static int fs_readlink(lua_State *L) {
    return ask_about_path(L, wk_fs_read_link);
}

static int fs_realpath(lua_State *L) {
    return ask_about_path(L, wk_fs_real_path);
}

static int fs_tmpdir(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        const char *directory = getenv("TMPDIR");
        lua_settop(L, 0);
        lua_pushfstring(L, "%s/wakeful-", directory && *directory ? directory : "/tmp");
    }
    return ask_about_path(L, wk_fs_make_temporary_directory);
}

static int fs_mkdir(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_options(L, 2, "parents permissions");
    bool parents = wkl_option_flag(L, 2, "parents", false);
    uint32_t permissions = option_permissions(L, 2, DIRECTORY_PERMISSIONS);
    return wkl_await(L, wk_fs_make_directory(wkl_handle(L), path, permissions, parents),
                     wkl_finish_true);
}

static int fs_remove(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_options(L, 2, "recursive");
    bool recursive = wkl_option_flag(L, 2, "recursive", false);
    return wkl_await(L, wk_fs_remove(wkl_handle(L), path, recursive), wkl_finish_true);
}

static int relate_paths(lua_State *L,
                        wk_future (*relate)(wk_handle *, const char *, const char *)) {
    const char *first = wkl_check_text(L, 1);
    const char *second = wkl_check_text(L, 2);
    return wkl_await(L, relate(wkl_handle(L), first, second), wkl_finish_true);
}

static int fs_rename(lua_State *L) {
    return relate_paths(L, wk_fs_rename);
}

static int fs_symlink(lua_State *L) {
    return relate_paths(L, wk_fs_symlink);
}

static int fs_chmod(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    uint32_t permissions = (uint32_t)wkl_check_integer(L, 2, 0, EVERY_PERMISSION);
    return wkl_await(L, wk_fs_set_permissions(wkl_handle(L), path, permissions), wkl_finish_true);
}

void wkl_open_fs(lua_State *L) {
    static const wkl_function functions[] = {
        {"open", fs_open, true},
        {"read", fs_read, true},
        {"write", fs_write, true},
        {"stat", fs_stat, true},
        {"lstat", fs_lstat, true},
        {"list", fs_list, true},
        {"mkdir", fs_mkdir, true},
        {"remove", fs_remove, true},
        {"rename", fs_rename, true},
        {"symlink", fs_symlink, true},
        {"readlink", fs_readlink, true},
        {"realpath", fs_realpath, true},
        {"chmod", fs_chmod, true},
        {"tmpdir", fs_tmpdir, true},
        {0},
    };
    wkl_add_module(L, "fs", "", functions);
}
