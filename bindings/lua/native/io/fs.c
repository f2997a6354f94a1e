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
                     how == WK_FILE_READ ? wkl_finish_stream : wkl_finish_written_file);
}

static int fs_read(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_options(L, 2, "limit");
    size_t limit =
        (size_t)wkl_option_integer(L, 2, "limit", WKL_LARGEST_COUNT, WK_STREAM_DEFAULT_LIMIT);
    return wkl_await(L, wk_fs_read(wkl_handle(L), path, limit), wkl_finish_value);
}

/* A copy, since the work may outlive a task that is aborted. */
static wk_value copy_bytes(lua_State *L, int index) {
    size_t length = 0;
    const char *bytes = wkl_check_bytes(L, index, &length);
    wk_value data;
    wk_status status = wk_bytes(bytes, length, &data);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    return data;
}

static int fs_write(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_bytes(L, 2, NULL);
    wkl_check_options(L, 3, "mode permissions");
    uint32_t how = WK_FILE_WRITE +
                   wkl_choose(L, "the mode", wkl_option_text(L, 3, "mode"), modes + WK_FILE_WRITE);
    uint32_t permissions = option_permissions(L, 3, FILE_PERMISSIONS);
    wk_handle *handle = wkl_handle(L);
    return wkl_await(L, wk_fs_write(handle, path, copy_bytes(L, 2), how, permissions),
                     wkl_finish_true);
}

static int fs_replace(lua_State *L) {
    const char *path = wkl_check_text(L, 1);
    wkl_check_bytes(L, 2, NULL);
    wkl_check_options(L, 3, "permissions");
    uint32_t permissions = option_permissions(L, 3, FILE_PERMISSIONS);
    wk_handle *handle = wkl_handle(L);
    return wkl_await(L, wk_fs_replace(handle, path, copy_bytes(L, 2), permissions),
                     wkl_finish_true);
}

static int fs_copy(lua_State *L) {
    static const char *const copy_modes[] = {"w", "x", NULL};
    const char *from = wkl_check_text(L, 1);
    const char *to = wkl_check_text(L, 2);
    wkl_check_options(L, 3, "mode");
    bool is_exclusive = wkl_choose(L, "the mode", wkl_option_text(L, 3, "mode"), copy_modes) == 1;
    uint32_t how = is_exclusive ? WK_FILE_CREATE : WK_FILE_WRITE;
    return wkl_await(L, wk_fs_copy(wkl_handle(L), from, to, how), wkl_finish_true);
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
        return wkl_await(L, wk_fs_make_temporary_directory(wkl_handle(L), NULL), wkl_finish_value);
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

static uint64_t check_count(lua_State *L, int index) {
    return (uint64_t)wkl_check_integer(L, index, 0, INT64_C(1) << 53);
}

static int file_read_at(lua_State *L) {
    wk_stream *file = wkl_check_stream(L, 1);
    uint64_t offset = check_count(L, 2);
    size_t length = (size_t)wkl_check_integer(L, 3, 0, WKL_LARGEST_COUNT);
    return wkl_await(L, wk_stream_read_at(file, offset, length), wkl_finish_value);
}

static int file_write_at(lua_State *L) {
    wk_stream *file = wkl_check_stream(L, 1);
    uint64_t offset = check_count(L, 2);
    return wkl_await(L, wk_stream_write_at(file, offset, copy_bytes(L, 3)), wkl_finish_true);
}

static int file_truncate(lua_State *L) {
    wk_stream *file = wkl_check_stream(L, 1);
    return wkl_await(L, wk_stream_truncate(file, check_count(L, 2)), wkl_finish_true);
}

static int file_sync(lua_State *L) {
    wk_stream *file = wkl_check_stream(L, 1);
    wkl_check_options(L, 2, "data_only");
    bool data_only = wkl_option_flag(L, 2, "data_only", false);
    return wkl_await(L, wk_stream_sync(file, data_only), wkl_finish_true);
}

void wkl_open_fs(lua_State *L) {
    static const wkl_function stream_methods[] = {
        {"read_at", file_read_at, true},
        {"write_at", file_write_at, true},
        {"truncate", file_truncate, true},
        {"sync", file_sync, true},
        {0},
    };
    static const wkl_function functions[] = {
        {"open", fs_open, true},
        {"read", fs_read, true},
        {"write", fs_write, true},
        {"replace", fs_replace, true},
        {"copy", fs_copy, true},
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
    wkl_push_methods(L, &wkl_stream_class);
    wkl_set_functions(L, "wakeful.stream:", stream_methods);
    lua_pop(L, 1);
    wkl_add_module(L, "fs", "", functions);
}
