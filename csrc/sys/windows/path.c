/* Calls on a path. libuv makes them: with no loop and no callback, its requests simply block. */
#include "sys/path.h"

#include "sys/windows/win32.h"

#include <ctype.h>
#include <stdarg.h>
#include <uv.h>

enum { STAT_BLOCK = 512 };

void wk__path_use_slashes(char *path) {
    while ((path = strchr(path, '\\'))) {
        *path = '/';
    }
}

static bool is_separator(char character) {
    return character == '/' || character == '\\';
}

/* "C:", "C:/", "/", or "//server/share/", which also fits "//?/C:/". */
size_t wk__path_root_length(const char *path) {
    if (isalpha((unsigned char)path[0]) && path[1] == ':') {
        return 2 + (size_t)is_separator(path[2]);
    }
    if (!is_separator(path[0]) || !is_separator(path[1])) {
        return is_separator(path[0]);
    }
    bool is_long_share = path[2] && is_separator(path[3]) && _strnicmp(path + 4, "UNC", 3) == 0;
    size_t length = 2;
    for (int names = is_long_share ? 4 : 2; names > 0 && path[length]; names--) {
        length += strcspn(path + length, "/\\");
        length += path[length] != '\0';
    }
    return length;
}

/* libuv would turn what is not UTF-8 into U+FFFD, and so name another file. */
static bool is_valid(const char *path) {
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0) == 0) {
        errno = EILSEQ;
        return false;
    }
    return true;
}

static int finish(uv_fs_t *request, int result) {
    uv_fs_req_cleanup(request);
    return result < 0 ? wk__win_fail_uv(result) : 0;
}

static bool is_directory(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int permissions = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (!is_valid(path)) {
        return -1;
    }
    uv_fs_t request;
    uv_file file = uv_fs_open(NULL, &request, path, flags & ~O_DIRECTORY, permissions, NULL);
    if (finish(&request, file) != 0) {
        int error = errno;
        return wk__win_refuse(error == EACCES && flags & O_ACCMODE && is_directory(path) ? EISDIR
                                                                                         : error);
    }
    HANDLE handle = wk__win_duplicate(uv_get_osfhandle(file), false);
    /* libuv does not close an fd of the C runtime that has a standard stream's number. */
    if (file <= STDERR_FILENO) {
        _close(file);
    } else {
        finish(&request, uv_fs_close(NULL, &request, file, NULL));
    }
    struct stat facts;
    int fd = handle ? HandleToLong(handle) : -1;
    if (handle && flags & O_DIRECTORY && fstat(fd, &facts) == 0 && !S_ISDIR(facts.st_mode)) {
        CloseHandle(handle);
        return wk__win_refuse(ENOTDIR);
    }
    return fd;
}

static struct timespec from_libuv(uv_timespec_t time) {
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

int fstatat(int only_cwd, const char *path, struct stat *facts, int flags) {
    (void)only_cwd;
    if (!is_valid(path)) {
        return -1;
    }
    uv_fs_t request;
    int result =
        (flags & AT_SYMLINK_NOFOLLOW ? uv_fs_lstat : uv_fs_stat)(NULL, &request, path, NULL);
    const uv_stat_t *found = &request.statbuf;
    if (result == 0) {
        *facts = (struct stat){.st_dev = found->st_dev,
                               .st_ino = found->st_ino,
                               .st_mode = (mode_t)found->st_mode,
                               .st_nlink = found->st_nlink,
                               .st_size = (off_t)found->st_size,
                               .st_blocks = (off_t)found->st_size / STAT_BLOCK + 1,
                               .st_atim = from_libuv(found->st_atim),
                               .st_mtim = from_libuv(found->st_mtim),
                               .st_ctim = from_libuv(found->st_ctim)};
    }
    return finish(&request, result);
}

int stat(const char *path, struct stat *facts) {
    return fstatat(AT_FDCWD, path, facts, 0);
}

int access(const char *path, int mode) {
    uv_fs_t request;
    return is_valid(path) ? finish(&request, uv_fs_access(NULL, &request, path, mode, NULL)) : -1;
}

int chmod(const char *path, mode_t permissions) {
    uv_fs_t request;
    return is_valid(path) ? finish(&request, uv_fs_chmod(NULL, &request, path, permissions, NULL))
                          : -1;
}

int mkdir(const char *path, mode_t permissions) {
    uv_fs_t request;
    return is_valid(path) ? finish(&request, uv_fs_mkdir(NULL, &request, path, permissions, NULL))
                          : -1;
}

char *mkdtemp(char *pattern) {
    if (!is_valid(pattern)) {
        return NULL;
    }
    uv_fs_t request;
    int result = uv_fs_mkdtemp(NULL, &request, pattern, NULL);
    if (result == 0) {
        memcpy(pattern, request.path, strlen(pattern));
    }
    return finish(&request, result) == 0 ? pattern : NULL;
}

/* Windows 10 1607 and NTFS can replace a file that is open, with FILE_RENAME_INFO's newer form. */
static bool replace_open_file(const char *from, const char *to) {
    enum { RENAME_EX = 22, REPLACES = 1, AS_POSIX_DOES = 2 };
    struct {
        DWORD flags;
        HANDLE directory;
        DWORD bytes;
        wchar_t name[PATH_MAX];
    } change = {.flags = REPLACES | AS_POSIX_DOES};
    wchar_t *source = wk__win_widen(from);
    wchar_t *target = wk__win_widen(to);
    DWORD length = source && target ? GetFullPathNameW(target, PATH_MAX, change.name, NULL) : 0;
    change.bytes = length * sizeof(wchar_t);
    HANDLE file = length == 0 || length >= PATH_MAX
                      ? INVALID_HANDLE_VALUE
                      : CreateFileW(source, DELETE, FILE_SHARE_VALID_FLAGS, NULL, OPEN_EXISTING,
                                    FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    free(source);
    free(target);
    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    bool is_done = SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_EX, &change,
                                              sizeof change);
    CloseHandle(file);
    return is_done;
}

int rename(const char *from, const char *to) {
    if (!is_valid(from) || !is_valid(to)) {
        return -1;
    }
    uv_fs_t request;
    int result = uv_fs_rename(NULL, &request, from, to, NULL);
    return finish(&request, result == UV_EPERM && replace_open_file(from, to) ? 0 : result);
}

/* Windows has to be told whether the target is a directory, and follows only backslashes. */
int symlink(const char *target, const char *path) {
    char native[PATH_MAX];
    const char *slash = strrchr(path, '/');
    int kept = slash && wk__path_root_length(target) == 0 ? (int)(slash + 1 - path) : 0;
    if (snprintf(native, sizeof native, "%.*s%s", kept, path, target) >= (int)sizeof native) {
        return wk__win_refuse(ENAMETOOLONG);
    }
    if (!is_valid(native) || !is_valid(path)) {
        return -1;
    }
    int flags = is_directory(native) ? UV_FS_SYMLINK_DIR : 0;
    for (char *each = native; (each = strchr(each, '/'));) {
        *each = '\\';
    }
    uv_fs_t request;
    struct stat made;
    if (finish(&request, uv_fs_symlink(NULL, &request, native + kept, path, flags, NULL)) != 0) {
        return -1;
    }
    return lstat(path, &made) == 0 ? 0 : wk__win_refuse(ENOTSUP); /* Wine only claims to */
}

/* Stores the path that a request has found, with slashes. */
static ssize_t take_path(uv_fs_t *request, int result, char *path, size_t size) {
    int length = result == 0 ? snprintf(path, size, "%s", (const char *)request->ptr) : 0;
    if (finish(request, (size_t)length < size ? result : UV_ENAMETOOLONG) != 0) {
        return -1;
    }
    wk__path_use_slashes(path);
    return length;
}

ssize_t readlink(const char *path, char *target, size_t size) {
    struct stat facts;
    if (lstat(path, &facts) != 0) {
        return -1;
    }
    if ((facts.st_mode & S_IFMT) != S_IFLNK) {
        return wk__win_refuse(EINVAL);
    }
    uv_fs_t request;
    return take_path(&request, uv_fs_readlink(NULL, &request, path, NULL), target, size);
}

char *realpath(const char *path, char resolved[PATH_MAX]) {
    uv_fs_t request;
    bool is_found =
        is_valid(path) &&
        take_path(&request, uv_fs_realpath(NULL, &request, path, NULL), resolved, PATH_MAX) >= 0;
    return is_found ? resolved : NULL;
}
