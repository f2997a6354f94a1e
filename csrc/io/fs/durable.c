/* Copying a file, and replacing one atomically. Both block, on the pool. */
#include "base/alloc.h"
#include "io/fs/fs.h"
#include "sys/clock.h"
#include "sys/compat.h"
#include "sys/fd.h"
#include "sys/path.h"
#include "sys/status.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum { COPY_BLOCK = 256 * 1024, STAT_BLOCK = 512, MOST_LINKS = 40, PLAIN_PERMISSIONS = 0777 };

static wk_status check(int64_t result) {
    return result < 0 ? wk__errno_status() : WK_OK;
}

/* With O_NONBLOCK, a FIFO in place of a file is no reason to wait. */
static wk_status open_fd(const char *path, int flags, mode_t permissions, int *fd) {
    *fd = wk__fd_above_stdio(open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, permissions));
    return check(*fd);
}

/* A network file system may report a failed write only here. */
static wk_status close_after(wk_status status, int fd) {
    return close(fd) != 0 && status == WK_OK ? wk__errno_status() : status;
}

static wk_status write_all(int fd, const char *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, bytes + done, wk__min(length - done, INT_MAX));
        if (count < 0) {
            return wk__errno_status();
        }
        done += (size_t)count;
    }
    return WK_OK;
}

static wk_status require_regular(const struct stat *file) {
    if (S_ISREG(file->st_mode)) {
        return WK_OK;
    }
    return S_ISDIR(file->st_mode) ? WK_E_ISDIR : WK_E_INVALID;
}

typedef struct copy {
    wk__fs_request *request;
    int target;
    char *block;
} copy;

/* Copies from `start` up to `end` or the source's end, to the target's position. */
static wk_status copy_range(const copy *self, off_t start, off_t end) {
    wk_status status = WK_OK;
    while (status == WK_OK && start < end) {
        size_t wanted = wk__min((uint64_t)(end - start), COPY_BLOCK);
        ssize_t count = pread(self->request->fd, self->block, wanted, start);
        if (count <= 0) {
            self->request->subject = count < 0 ? self->request->path : self->request->subject;
            return check(count);
        }
        status = write_all(self->target, self->block, (size_t)count);
        start += count;
    }
    return status;
}

/* Filling the holes could take a thousand times the space. */
static wk_status copy_around_holes(const copy *self, off_t size) {
    int source = self->request->fd;
    wk_status status = WK_OK;
    for (off_t end = 0; status == WK_OK && end < size;) {
        off_t start = lseek(source, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO) {
            break; /* only a hole is left */
        }
        if (start < 0 || (end = lseek(source, start, SEEK_HOLE)) < 0 ||
            lseek(self->target, start, SEEK_SET) < 0) {
            return wk__errno_status();
        }
        status = copy_range(self, start, end);
    }
    return status == WK_OK ? check(ftruncate(self->target, size)) : status;
}

static bool has_holes(int fd, const struct stat *file) {
    if (file->st_blocks * STAT_BLOCK >= file->st_size) {
        return false;
    }
    off_t hole = lseek(fd, 0, SEEK_HOLE); /* a file in /sys has no blocks either */
    return hole >= 0 && hole < file->st_size;
}

static wk_status fill_target(const copy *self, const struct stat *source) {
    struct stat target;
    if (fstat(self->target, &target) != 0) {
        return wk__errno_status();
    }
    if (S_ISFIFO(target.st_mode) ||
        (target.st_dev == source->st_dev && target.st_ino == source->st_ino)) {
        return WK_E_INVALID;
    }
    if (S_ISREG(target.st_mode) && target.st_size > 0 && ftruncate(self->target, 0) != 0) {
        return wk__errno_status();
    }
    /* The size is only a hint: the files in /proc claim to be empty. */
    return S_ISREG(target.st_mode) && has_holes(self->request->fd, source)
               ? copy_around_holes(self, source->st_size)
               : copy_range(self, 0, INT64_MAX);
}

wk_status wk__copy_file(wk__fs_request *request, wk_value *out) {
    (void)out;
    struct stat source;
    /* Asked before the open, which would release the writer of a FIFO. */
    wk_status status = stat(request->path, &source) == 0 ? require_regular(&source) : check(-1);
    if (status != WK_OK || (status = open_fd(request->path, O_RDONLY, 0, &request->fd)) != WK_OK ||
        (status = check(fstat(request->fd, &source))) != WK_OK ||
        (status = wk__buffer_reserve(&request->contents, COPY_BLOCK)) != WK_OK ||
        (status = wk__call_commit(request->call)) != WK_OK) {
        return status;
    }
    /* No O_TRUNC, since the target may turn out to be the source. */
    request->subject = request->other_path;
    copy self = {.request = request, .block = request->contents.memory};
    int flags = O_WRONLY | O_CREAT | (request->how == WK_FILE_CREATE ? O_EXCL : 0);
    status = open_fd(request->other_path, flags, source.st_mode & PLAIN_PERMISSIONS, &self.target);
    return status == WK_OK ? close_after(fill_target(&self, &source), self.target) : status;
}

/* The length of a path's directory, with its last slash. */
static int directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : (int)wk__path_root_length(path);
}

/* Makes `path` the name that a write to it would reach, which need not exist. */
static wk_status follow_links(char path[PATH_MAX]) {
    char target[PATH_MAX];
    for (int links = 0; links < MOST_LINKS; links++) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0) {
            return errno == EINVAL || errno == ENOENT ? WK_OK : wk__errno_status();
        }
        target[length] = '\0';
        int kept = wk__path_root_length(target) > 0 ? 0 : directory_length(path);
        if (kept + length >= PATH_MAX) {
            return WK_E_NAMETOOLONG;
        }
        memcpy(path + kept, target, (size_t)length);
        path[kept + length] = '\0';
    }
    return wk_status_from_errno(ELOOP);
}

/* Not mkstemp, which would take no `permissions`, and so leave the umask for us to find out. */
static wk_status create_beside(const char *path, mode_t permissions, char name[PATH_MAX], int *fd) {
    wk_status status = WK_E_EXIST;
    while (status == WK_E_EXIST) {
        int length = snprintf(name, PATH_MAX, "%.*s.wakeful-%lx-%" PRIx64, directory_length(path),
                              path, (unsigned long)getpid(), wk__monotonic());
        status = length < PATH_MAX ? open_fd(name, O_WRONLY | O_CREAT | O_EXCL, permissions, fd)
                                   : WK_E_NAMETOOLONG;
    }
    return status;
}

/* Only a privileged process can give a file away, and only a member can give it to a group. */
static wk_status inherit(int fd, const struct stat *old) {
    mode_t permissions = old->st_mode & ~(mode_t)S_IFMT;
    if (fchown(fd, old->st_uid, old->st_gid) != 0) {
        (void)!fchown(fd, (uid_t)-1, old->st_gid);
        permissions &= PLAIN_PERMISSIONS; /* a set-id bit would now stand for us */
    }
    /* EPERM: the file system has no permissions of its own. */
    return fchmod(fd, permissions) == 0 || errno == EPERM ? WK_OK : wk__errno_status();
}

/* Makes the rename durable. Some directories cannot be read, and some systems cannot sync one. */
static wk_status sync_directory(char path[PATH_MAX]) {
    path[directory_length(path)] = '\0';
    int fd = -1;
    wk_status status = open_fd(*path ? path : ".", O_RDONLY | O_DIRECTORY, 0, &fd);
    if (status == WK_OK) {
        status = close_after(check(wk__sync_file(fd, false)), fd);
    }
    return status == WK_E_ACCES || status == WK_E_INVALID ? WK_OK : status;
}

wk_status wk__replace_file(wk__fs_request *request, wk_value *out) {
    (void)out;
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    struct stat old;
    /* A rename would put a file in the place of a device, too. */
    bool exists = stat(request->path, &old) == 0;
    wk_status status = exists ? require_regular(&old) : errno == ENOENT ? WK_OK : check(-1);
    if (status == WK_OK) {
        bool fits = snprintf(path, sizeof path, "%s", request->path) < (int)sizeof path;
        status = fits ? follow_links(path) : WK_E_NAMETOOLONG;
    }
    int fd = -1;
    mode_t permissions = exists ? S_IRUSR | S_IWUSR : (mode_t)request->permissions;
    if (status != WK_OK || (status = create_beside(path, permissions, temporary, &fd)) != WK_OK) {
        return status;
    }
    status = write_all(fd, request->data.as.string.data, request->data.as.string.length);
    if (status == WK_OK && exists) {
        status = inherit(fd, &old);
    }
    status = close_after(status == WK_OK ? check(wk__sync_file(fd, false)) : status, fd);
    if (status != WK_OK || (status = check(rename(temporary, path))) != WK_OK) {
        unlink(temporary);
        return status;
    }
    return sync_directory(path);
}
