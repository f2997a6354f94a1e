/* Each call on the file system is a request that is copied to the ring or the blocking pool. */
#include "io/fs/fs.h"

#include "base/alloc.h"
#include "io/items.h"
#include "io/resource.h"
#include "io/secret.h"
#include "sys/compat.h"
#include "sys/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ALL_PERMISSIONS = 0777 };

typedef wk__fs_request request;

static wk_status run_request(wk__call *call, void *data, wk_value *out) {
    request *self = data;
    if (!self->call) {
        self->call = call;
        self->subject = wk__without_key_text(self->path);
        if (!self->is_cancellable && wk__call_commit(call) != WK_OK) {
            return WK_E_CANCELLED;
        }
    }
    wk_status status = self->perform(self, out);
    return status == WK_OK ? WK_OK : wk__fail_about(out, status, self->subject);
}

static void drop_request(void *data) {
    request *self = data;
    if (self->fd >= 0) {
        close(self->fd);
    }
    wk__buffer_clear(&self->contents);
    wk_value_drop(&self->data);
    wk_free(self, self->size);
}

static wk_future submit(wk_handle *handle, request wanted) {
    const char *other_path = wanted.other_path ? wanted.other_path : "";
    size_t path_size = wanted.path ? strlen(wanted.path) + 1 : 0;
    size_t other_size = strlen(other_path) + 1;
    wanted.size = sizeof wanted + path_size + other_size;
    request *self = wanted.path ? wk_alloc(wanted.size) : NULL;
    if (!self) {
        wk_value_drop(&wanted.data);
        return wk_fail(wanted.path ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    *self = wanted;
    self->fd = -1;
    char *paths = (char *)(self + 1);
    self->path = memcpy(paths, wanted.path, path_size);
    self->other_path = memcpy(paths + path_size, other_path, other_size);
    wk__path_use_slashes(paths);
    wk__path_use_slashes(paths + path_size);
    return (self->blocks ? wk__offload : wk__offload_steps)(
        handle, (wk__title){"a file", self->path}, run_request, self, drop_request);
}

static wk_future submit_cancellable(wk_handle *handle, request wanted) {
    wanted.is_cancellable = true;
    return submit(handle, wanted);
}

static wk_status check(int result) {
    return result < 0 ? wk__errno_status() : WK_OK;
}

static wk_status take_outcome(request *self, wk_value *out) {
    (void)out;
    return wk__fs_reply(self);
}

/* Ends a step with the request's last system call, on its paths. */
static wk_status end_with(request *self, wk__syscall last) {
    last.path = self->path;
    last.other_path = self->other_path;
    return wk__fs_then(self, last, take_outcome);
}

static bool is_string(const wk_value *data) {
    return data->kind == WK_TEXT || data->kind == WK_BYTES;
}

wk_future wk_fs_open(wk_handle *handle, const char *path, uint32_t how, uint32_t permissions,
                     uint64_t offset) {
    return submit_cancellable(handle, (request){.perform = wk__open_file,
                                                .use_fd = wk__make_stream,
                                                .path = path,
                                                .how = how,
                                                .permissions = permissions,
                                                .amount = offset});
}

wk_future wk_fs_read(wk_handle *handle, const char *path, size_t limit) {
    return submit_cancellable(handle, (request){.perform = wk__open_file,
                                                .use_fd = wk__read_whole,
                                                .path = path,
                                                .how = WK_FILE_READ,
                                                .amount = limit});
}

wk_future wk_fs_write(wk_handle *handle, const char *path, wk_value data, uint32_t how,
                      uint32_t permissions) {
    if (how == WK_FILE_READ || !is_string(&data)) {
        wk_value_drop(&data);
        return wk_fail(WK_E_INVALID);
    }
    return submit_cancellable(handle, (request){.perform = wk__open_file,
                                                .use_fd = wk__write_whole,
                                                .path = path,
                                                .data = data,
                                                .how = how,
                                                .permissions = permissions});
}

wk_future wk_fs_replace(wk_handle *handle, const char *path, wk_value data, uint32_t permissions) {
    if (!is_string(&data)) {
        wk_value_drop(&data);
        return wk_fail(WK_E_INVALID);
    }
    return submit(handle, (request){.perform = wk__replace_file,
                                    .blocks = true,
                                    .path = path,
                                    .data = data,
                                    .permissions = permissions});
}

wk_future wk_fs_copy(wk_handle *handle, const char *from, const char *to, uint32_t how) {
    if (!to || (how != WK_FILE_WRITE && how != WK_FILE_CREATE)) {
        return wk_fail(WK_E_INVALID);
    }
    return submit_cancellable(
        handle,
        (request){
            .perform = wk__copy_file, .blocks = true, .path = from, .other_path = to, .how = how});
}

static const char *type_name(mode_t mode) {
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "link";
    case S_IFSOCK:
        return "socket";
    case S_IFIFO:
        return "fifo";
    default:
        return "device";
    }
}

static wk_value seconds(struct timespec time) {
    return wk_float((double)time.tv_sec + (double)time.tv_nsec / (double)WK_SECOND);
}

static wk_status describe(request *self, wk_value *out) {
    if (self->failure != WK_OK) {
        return self->failure;
    }
    const struct stat file = self->file.facts;
    wk__items facts = {0};
    wk__items_add_text(&facts, "type");
    wk__items_add_text(&facts, type_name(file.st_mode));
    wk__items_put(&facts, "size", wk_integer(file.st_size));
    wk__items_put(&facts, "permissions", wk_integer(file.st_mode & ~(mode_t)S_IFMT));
    wk__items_put(&facts, "uid", wk_integer(file.st_uid));
    wk__items_put(&facts, "gid", wk_integer(file.st_gid));
    wk__items_put(&facts, "links", wk_integer((int64_t)file.st_nlink));
    wk__items_put(&facts, "inode", wk_integer((int64_t)file.st_ino));
    wk__items_put(&facts, "modified", seconds(file.WK__MODIFIED));
    wk__items_put(&facts, "accessed", seconds(file.WK__ACCESSED));
    wk__items_put(&facts, "changed", seconds(file.WK__CHANGED));
    return wk__items_map(&facts, out);
}

static wk_status look_up(request *self, wk_value *out) {
    return wk__fs_look_up(self, self->option, describe, out);
}

wk_future wk_fs_stat(wk_handle *handle, const char *path, bool follow) {
    return submit_cancellable(handle,
                              (request){.perform = look_up, .path = path, .option = follow});
}

static int compare_names(const void *first, const void *second) {
    return strcmp(((const wk_value *)first)->as.string.data,
                  ((const wk_value *)second)->as.string.data);
}

static wk_status list_names(request *self, wk_value *out) {
    DIR *directory = opendir(self->path);
    if (!directory) {
        return wk__errno_status();
    }
    wk__items names = {0};
    while (names.status == WK_OK) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            names.status = errno ? wk__errno_status() : WK_OK;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            wk__items_add_bytes(&names, entry->d_name, strlen(entry->d_name));
        }
    }
    closedir(directory);
    if (names.count > 1) {
        qsort(names.values, names.count, sizeof *names.values, compare_names);
    }
    return wk__items_list(&names, out);
}

wk_future wk_fs_list(wk_handle *handle, const char *path) {
    return submit_cancellable(handle,
                              (request){.perform = list_names, .blocks = true, .path = path});
}

static wk_status ensure_directory(const char *path, mode_t permissions) {
    wk_status status = check(mkdir(path, permissions));
    struct stat found;
    return status != WK_OK && stat(path, &found) == 0 && S_ISDIR(found.st_mode) ? WK_OK : status;
}

static wk_status make_directory(request *self, wk_value *out) {
    (void)out;
    if (!self->option) {
        return end_with(self,
                        (wk__syscall){.kind = WK__SYS_MKDIR, .permissions = self->permissions});
    }
    char *path = (char *)self->path; /* the request's own copy */
    for (char *slash = path + wk__path_root_length(path); (slash = strchr(slash, '/')); slash++) {
        if (slash[strspn(slash, "/")] == '\0') {
            break; /* only trailing slashes are left */
        }
        *slash = '\0';
        wk_status status = ensure_directory(path, ALL_PERMISSIONS);
        if (status != WK_OK) {
            return status; /* the error names the parent */
        }
        *slash = '/';
    }
    return ensure_directory(path, (mode_t)self->permissions);
}

wk_future wk_fs_make_directory(wk_handle *handle, const char *path, uint32_t permissions,
                               bool parents) {
    return submit(handle, (request){.perform = make_directory,
                                    .blocks = parents,
                                    .path = path,
                                    .permissions = permissions,
                                    .option = parents});
}

static wk_status take_rmdir(request *self, wk_value *out) {
    (void)out;
    return wk__fs_reply(self) == WK_E_NOTDIR ? self->failure : wk__fs_reply(self);
}

/* Unlinking a directory fails with EISDIR on Linux, and with EPERM elsewhere. */
static wk_status take_unlink(request *self, wk_value *out) {
    (void)out;
    self->failure = wk__fs_reply(self);
    if (self->failure != WK_E_ISDIR && self->failure != WK_E_PERM) {
        return self->failure;
    }
    wk__syscall rmdir = {.kind = WK__SYS_UNLINK, .path = self->path, .flags = AT_REMOVEDIR};
    return wk__fs_then(self, rmdir, take_rmdir);
}

static wk_status remove_path(request *self, wk_value *out) {
    (void)out;
    wk__syscall unlink = {.kind = WK__SYS_UNLINK, .path = self->path};
    return self->option ? wk__remove_tree(self->path) : wk__fs_then(self, unlink, take_unlink);
}

wk_future wk_fs_remove(wk_handle *handle, const char *path, bool recursive) {
    return submit(
        handle,
        (request){.perform = remove_path, .blocks = recursive, .path = path, .option = recursive});
}

static wk_status rename_path(request *self, wk_value *out) {
    (void)out;
    return end_with(self, (wk__syscall){.kind = WK__SYS_RENAME});
}

wk_future wk_fs_rename(wk_handle *handle, const char *from, const char *to) {
    return submit(handle, (request){.perform = rename_path, .path = from, .other_path = to});
}

static wk_status make_link(request *self, wk_value *out) {
    (void)out;
    return end_with(self, (wk__syscall){.kind = WK__SYS_SYMLINK});
}

wk_future wk_fs_symlink(wk_handle *handle, const char *target, const char *path) {
    return submit(handle, (request){.perform = make_link, .path = path, .other_path = target});
}

static wk_status set_permissions(request *self, wk_value *out) {
    (void)out;
    return check(chmod(self->path, (mode_t)self->permissions));
}

wk_future wk_fs_set_permissions(wk_handle *handle, const char *path, uint32_t permissions) {
    return submit(handle, (request){.perform = set_permissions,
                                    .blocks = true,
                                    .path = path,
                                    .permissions = permissions});
}

static wk_status read_link(request *self, wk_value *out) {
    char target[PATH_MAX];
    ssize_t length = readlink(self->path, target, sizeof target);
    return length < 0 ? wk__errno_status() : wk_bytes(target, (size_t)length, out);
}

wk_future wk_fs_read_link(wk_handle *handle, const char *path) {
    return submit_cancellable(handle,
                              (request){.perform = read_link, .blocks = true, .path = path});
}

static wk_status find_real_path(request *self, wk_value *out) {
    char path[PATH_MAX];
    return realpath(self->path, path) ? wk_bytes(path, strlen(path), out) : wk__errno_status();
}

wk_future wk_fs_real_path(wk_handle *handle, const char *path) {
    return submit_cancellable(handle,
                              (request){.perform = find_real_path, .blocks = true, .path = path});
}

static wk_status make_temporary_directory(request *self, wk_value *out) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%sXXXXXX", self->path) >= (int)sizeof path) {
        return WK_E_NAMETOOLONG;
    }
    if (!mkdtemp(path)) {
        return wk__errno_status();
    }
    wk_status status = wk_bytes(path, strlen(path), out);
    if (status != WK_OK) {
        rmdir(path);
    }
    return status;
}

wk_future wk_fs_make_temporary_directory(wk_handle *handle, const char *prefix) {
    char usual[PATH_MAX];
    if (!prefix) {
        const char *directory = getenv(WK__TEMPORARY_VARIABLE);
        /* One that is cut short here is too long with its suffix. */
        (void)snprintf(usual, sizeof usual, "%s/wakeful-",
                       directory && *directory ? directory : WK__TEMPORARY_FALLBACK);
        prefix = usual;
    }
    return submit(handle,
                  (request){.perform = make_temporary_directory, .blocks = true, .path = prefix});
}
