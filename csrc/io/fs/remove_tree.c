/* Removing a tree that others may change meanwhile.
 *
 * - Every call names one entry of an open directory, and a directory is opened with O_NOFOLLOW. So
 *   a link that is swapped in is removed, and never entered.
 * - Depth costs neither stack nor fds. Only the current directory is open. The walk climbs back
 *   through "..", and stops if that is no longer the directory that it came from.
 * - A directory is emptied only after its removal has failed for no other reason. */
#include "base/alloc.h"
#include "io/fs/fs.h"
#include "sys/compat.h"
#include "sys/path.h"
#include "sys/status.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A directory that is not empty. In the stack, it lies above its parent. */
typedef struct subtree {
    struct subtree *below;
    bool is_entered;
    dev_t parent_device;
    ino_t parent_inode;
    char name[];
} subtree;

typedef struct walk {
    int top;     /* the parent of the tree */
    int current; /* holds the topmost subtree, or is that subtree once it is entered */
    subtree *stack;
} walk;

static bool is_dots(const char *name) {
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static wk_status remove_entry(int directory, const char *name) {
    if (unlinkat(directory, name, 0) == 0) {
        return WK_OK;
    }
    /* Linux refuses to unlink a directory with EISDIR, and POSIX with EPERM. */
    wk_status refusal = wk__errno_status();
    if (refusal != WK_E_ISDIR && refusal != WK_E_PERM) {
        return refusal;
    }
    if (unlinkat(directory, name, AT_REMOVEDIR) == 0) {
        return WK_OK;
    }
    if (errno == ENOTDIR) {
        return refusal;
    }
    return errno == EEXIST ? WK_E_NOTEMPTY : wk__errno_status();
}

/* Someone else may have removed an entry first. */
static wk_status unless_gone(wk_status status) {
    return status == WK_E_NOENT ? WK_OK : status;
}

static size_t subtree_size(const char *name) {
    return sizeof(subtree) + strlen(name) + 1;
}

static wk_status remove_or_push(walk *self, const char *name) {
    wk_status status = remove_entry(self->current, name);
    if (status != WK_E_NOTEMPTY) {
        return status;
    }
    subtree *pushed = wk__alloc_zeroed(subtree_size(name));
    if (!pushed) {
        return WK_E_NO_MEMORY;
    }
    memcpy(pushed->name, name, strlen(name) + 1);
    pushed->below = self->stack;
    self->stack = pushed;
    return WK_OK;
}

static void pop(walk *self) {
    subtree *popped = self->stack;
    self->stack = popped->below;
    wk_free(popped, subtree_size(popped->name));
}

static wk_status remove_and_pop(walk *self) {
    wk_status status = remove_entry(self->current, self->stack->name);
    pop(self);
    return unless_gone(status);
}

static void move_to(walk *self, int directory) {
    if (self->current != self->top) {
        close(self->current);
    }
    self->current = directory;
}

static wk_status clear_current(walk *self) {
    int copy = fcntl(self->current, F_DUPFD_CLOEXEC, 0);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing) {
        wk_status status = wk__errno_status();
        if (copy >= 0) {
            close(copy);
        }
        return status;
    }
    wk_status status = WK_OK;
    while (status == WK_OK) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            status = errno ? wk__errno_status() : WK_OK;
            break;
        }
        status = is_dots(entry->d_name) ? WK_OK : unless_gone(remove_or_push(self, entry->d_name));
    }
    closedir(listing);
    return status;
}

static wk_status descend(walk *self) {
    subtree *next = self->stack;
    struct stat parent;
    if (fstat(self->current, &parent) != 0) {
        return wk__errno_status();
    }
    int child = openat(self->current, next->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (child < 0) {
        /* It may have become a link or a file, or be gone. */
        wk_status refusal = wk__errno_status();
        return remove_and_pop(self) == WK_OK ? WK_OK : refusal;
    }
    next->is_entered = true;
    next->parent_device = parent.st_dev;
    next->parent_inode = parent.st_ino;
    move_to(self, child);
    return clear_current(self);
}

static wk_status ascend(walk *self) {
    const subtree *emptied = self->stack;
    int parent =
        emptied->below ? openat(self->current, "..", WK__SEARCH_ONLY | O_CLOEXEC) : self->top;
    if (parent < 0) {
        return wk__errno_status();
    }
    move_to(self, parent);
    struct stat found;
    if (fstat(parent, &found) != 0) {
        return wk__errno_status();
    }
    if (found.st_dev != emptied->parent_device || found.st_ino != emptied->parent_inode) {
        return WK_E_BUSY;
    }
    return remove_and_pop(self);
}

static wk_status remove_below(const char *parent, const char *name) {
    walk self = {.top = open(parent, WK__SEARCH_ONLY | O_DIRECTORY | O_CLOEXEC)};
    if (self.top < 0) {
        return wk__errno_status();
    }
    self.current = self.top;
    wk_status status = remove_or_push(&self, name);
    while (status == WK_OK && self.stack) {
        status = self.stack->is_entered ? ascend(&self) : descend(&self);
    }
    while (self.stack) {
        pop(&self);
    }
    move_to(&self, self.top);
    close(self.top);
    return status;
}

wk_status wk__remove_tree(const char *path) {
    /* With a slash after its name, a link would be followed. */
    size_t root = wk__path_root_length(path);
    size_t end = strlen(path);
    while (end > root && path[end - 1] == '/') {
        end--;
    }
    size_t start = end;
    while (start > root && path[start - 1] != '/') {
        start--;
    }
    /* The parent, with its last slash, and then the name. */
    char parts[PATH_MAX + 1];
    if (end >= PATH_MAX) {
        return WK_E_NAMETOOLONG;
    }
    char *name = memcpy(parts + start + 1, path + start, end - start);
    name[end - start] = '\0';
    memcpy(parts, path, start);
    parts[start] = '\0';
    if ((root > 0 && end == root) || is_dots(name)) {
        return WK_E_INVALID;
    }
    return remove_below(start > 0 ? parts : ".", name);
}
