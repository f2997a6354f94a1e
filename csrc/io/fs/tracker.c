/* Notices are read late, so the tree of directories is a picture of the past, and a path in it may
 * lead nowhere, or elsewhere. That heals by itself:
 * - Whenever a directory arrives under a name, it is watched and then scanned, and all that it
 * holds is reported as created. So nothing is missed that was made before it was watched.
 * - A scan moves the directories that it knows already to the place where it has found them.
 * - A directory that has moved, and is not at its place in the tree, is forgotten. If it is still
 *   inside, the notice of its arrival is yet to come.
 *
 * A single file is watched through its directory, since editors replace a file to save it. */
#include "io/fs/tracker.h"

#include "base/alloc.h"
#include "io/fs/directories.h"
#include "io/items.h"
#include "io/resource.h"
#include "sys/notifier.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wakeful/fs_watch.h>

struct wk__tracker {
    wk__refs refs;
    int notifier;
    bool is_recursive;
    bool has_lost_changes;
    wk__directories directories;
    wk__directory *root; /* NULL once it is gone */
    wk__buffer changes;  /* each is a `change`, and then its path with a final zero */
    wk__buffer path;     /* for the next system call */

    wk__call *call; /* that is running */
    uint64_t scan;  /* the number of the latest */
    wk__link unscanned;
    wk_status shortage; /* the first in a scan that left a directory unwatched */

    char real_root[PATH_MAX];
    const char *only_name; /* in `real_root`, of the one file that is watched; or NULL */
    char shown_root[];
};

typedef struct change {
    uint32_t kind;
    wk_status cause;
} change;

static size_t size_for(const char *path) {
    return sizeof(wk__tracker) + strlen(path) + 1;
}

wk__tracker *wk__tracker_new(const char *path, bool is_recursive) {
    wk__tracker *self = wk__alloc_zeroed(size_for(path));
    if (self) {
        self->refs = 1;
        self->notifier = -1;
        self->is_recursive = is_recursive;
        wk__list_init(&self->unscanned);
        memcpy(self->shown_root, path, strlen(path) + 1);
    }
    return self;
}

void *wk__tracker_retain(void *tracker) {
    wk__refs_retain(&((wk__tracker *)tracker)->refs);
    return tracker;
}

void wk__tracker_release(void *tracker) {
    wk__tracker *self = tracker;
    if (self && wk__refs_release(&self->refs)) {
        wk__directories_remove(&self->directories, self->root, -1);
        if (self->notifier >= 0) {
            close(self->notifier);
        }
        wk__buffer_clear(&self->changes);
        wk__buffer_clear(&self->path);
        wk_free(self, size_for(self->shown_root));
    }
}

static void report(wk__tracker *self, change what, const wk__directory *directory,
                   const char *name) {
    wk__buffer *changes = &self->changes;
    if (wk__buffer_reserve(changes, sizeof what) != WK_OK) {
        self->has_lost_changes = true;
        return;
    }
    memcpy(changes->memory + changes->end, &what, sizeof what);
    changes->end += sizeof what;
    if (wk__directory_path(directory, self->shown_root, self->only_name ? "" : name, changes) !=
        WK_OK) {
        changes->end -= sizeof what;
        self->has_lost_changes = true;
    }
}

/* Lasts until the next call. NULL for lack of memory, which counts as a loss. */
static const char *real_path(wk__tracker *self, const wk__directory *directory, const char *name) {
    self->path.end = 0;
    bool is_made = wk__directory_path(directory, self->real_root, name, &self->path) == WK_OK;
    self->has_lost_changes |= !is_made;
    return is_made ? self->path.memory : NULL;
}

/* False only if its path is known to lead nowhere, or to something else. */
static bool is_in_place(wk__tracker *self, const wk__directory *directory) {
    const char *path = real_path(self, directory, "");
    int id = directory->id;
    wk_status status = path ? wk__notifier_add(self->notifier, path, &id) : WK_OK;
    if (status != WK_OK) {
        return status != WK_E_NOENT && status != WK_E_NOTDIR && status != WK_E_NOSPC;
    }
    if (!wk__directories_find(&self->directories, id)) {
        wk__notifier_remove(self->notifier, id);
    }
    return id == directory->id;
}

static void forget(wk__tracker *self, wk__directory *directory) {
    if (directory == self->root) {
        report(self, (change){WK_CHANGE_REMOVED, WK_OK}, directory, "");
        self->root = NULL;
    }
    wk__directories_remove(&self->directories, directory, self->notifier);
}

/* For a directory that cannot be watched or read. That it has gone, a later notice says. */
static void give_up_on(wk__tracker *self, wk_status cause, const wk__directory *directory,
                       const char *name) {
    if (cause == WK_E_NO_MEMORY) {
        self->has_lost_changes = true;
    } else if (cause != WK_E_NOENT && cause != WK_E_NOTDIR && cause != WK_E_LOOP) {
        report(self, (change){WK_CHANGE_UNWATCHED, cause}, directory, name);
        if (self->shortage == WK_OK && cause != WK_E_ACCES && cause != WK_E_NAMETOOLONG) {
            self->shortage = cause;
        }
    }
}

static void plan_scan(wk__tracker *self, wk__directory *directory) {
    directory->last_scan = self->scan;
    wk__list_push(&self->unscanned, &directory->in_scan);
}

/* Watches what is at `name`, if that is a directory, and plans its scan. */
static wk_status discover(wk__tracker *self, wk__directory *parent, const char *name,
                          bool only_if_new) {
    const char *path = real_path(self, parent, name);
    int id = -1;
    wk_status status = path ? wk__notifier_add(self->notifier, path, &id) : WK_E_NO_MEMORY;
    if (status != WK_OK) {
        return status;
    }
    wk__directory *known = wk__directories_find(&self->directories, id);
    if (known && (only_if_new || known->last_scan == self->scan)) {
        return WK_OK; /* a bind mount may show one directory twice */
    }
    wk__directory *directory = known ? known : wk__directories_add(&self->directories, id);
    status = directory ? wk__directory_move(directory, parent, name) : WK_E_NO_MEMORY;
    if (status == WK_OK) {
        plan_scan(self, directory);
    } else if (!known) {
        wk__directories_remove(&self->directories, directory, self->notifier);
    }
    return status;
}

static wk_status scan_one(wk__tracker *self, wk__directory *directory, bool reports) {
    const char *path = real_path(self, directory, "");
    DIR *listing = path ? opendir(path) : NULL;
    if (!listing) {
        return path ? wk__errno_status() : WK_E_NO_MEMORY;
    }
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
            continue;
        }
        if (reports) {
            report(self, (change){WK_CHANGE_CREATED, WK_OK}, directory, name);
        }
        bool may_be_directory = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        wk_status status = may_be_directory ? discover(self, directory, name, false) : WK_OK;
        if (status != WK_OK) {
            give_up_on(self, status, directory, name);
        }
    }
    wk_status status = errno ? wk__errno_status() : WK_OK;
    closedir(listing);
    return status;
}

/* One directory is open at a time, however deep the tree. */
static void scan_planned(wk__tracker *self, bool reports) {
    for (wk__link *link; (link = wk__list_pop(&self->unscanned));) {
        wk__directory *directory = wk__container_of(link, wk__directory, in_scan);
        wk_status status =
            wk__call_check(self->call) == WK_OK ? scan_one(self, directory, reports) : WK_OK;
        if (status != WK_OK) {
            give_up_on(self, status, directory, "");
        }
    }
}

/* Finds every directory anew, and forgets those that are not there. */
static void scan_all(wk__tracker *self) {
    if (!self->is_recursive) {
        return;
    }
    self->scan++;
    plan_scan(self, self->root);
    scan_planned(self, false);
    for (wk__directory *directory = self->root; directory;) {
        bool is_stale = directory->last_scan != self->scan;
        wk__directory *next = wk__directory_next(directory, is_stale);
        if (is_stale) {
            forget(self, directory);
        }
        directory = next;
    }
}

/* For a directory that has arrived; or has changed, and may be readable only now. */
static void follow_entry(wk__tracker *self, wk__directory *parent, const wk__notice *notice) {
    bool is_new = notice->kind == WK__ENTRY_CREATED;
    self->scan++;
    wk_status status = discover(self, parent, notice->name, !is_new);
    scan_planned(self, true);
    if (status == WK_E_NOENT && !is_in_place(self, self->root)) {
        forget(self, self->root); /* no notice tells of a rename further up */
    } else if (status != WK_OK && is_new) {
        give_up_on(self, status, parent, notice->name);
    }
}

static void note_entry(wk__tracker *self, wk__directory *directory, const wk__notice *notice) {
    static const uint32_t kinds[] = {[WK__ENTRY_CREATED] = WK_CHANGE_CREATED,
                                     [WK__ENTRY_MODIFIED] = WK_CHANGE_MODIFIED,
                                     [WK__ENTRY_REMOVED] = WK_CHANGE_REMOVED};
    /* A directory's own attributes are reported by its parent too. */
    bool is_wanted = self->only_name ? strcmp(notice->name, self->only_name) == 0
                                     : *notice->name || directory == self->root;
    if (is_wanted) {
        report(self, (change){kinds[notice->kind], WK_OK}, directory, notice->name);
    }
    if (self->is_recursive && notice->is_directory && *notice->name &&
        notice->kind != WK__ENTRY_REMOVED) {
        follow_entry(self, directory, notice);
    }
}

static void note(void *tracker, const wk__notice *notice) {
    wk__tracker *self = tracker;
    wk__directory *directory = wk__directories_find(&self->directories, notice->id);
    /* After an unmount, what the mount had hidden is there. */
    if (notice->kind == WK__NOTICES_LOST || notice->kind == WK__SELF_UNMOUNTED) {
        self->has_lost_changes = true;
    } else if (!directory) {
        return;
    } else if (notice->kind <= WK__ENTRY_REMOVED) {
        note_entry(self, directory, notice);
    } else if (notice->kind == WK__SELF_GONE ||
               (notice->kind == WK__SELF_MOVED && !is_in_place(self, directory))) {
        forget(self, directory);
    }
}

/* The overflow comes after the scan, so that whoever then looks at the tree misses nothing. */
static void recover(wk__tracker *self) {
    self->has_lost_changes = false;
    if (!is_in_place(self, self->root)) {
        forget(self, self->root);
        return;
    }
    scan_all(self);
    report(self, (change){WK_CHANGE_OVERFLOW, WK_OK}, self->root, "");
}

wk_status wk__tracker_update(wk__call *call, void *tracker, wk_value *out) {
    (void)out;
    wk__tracker *self = tracker;
    self->call = call;
    wk_status status = wk__notifier_read(self->notifier, note, self);
    if (wk__tracker_is_behind(self)) {
        recover(self);
    }
    return status == WK_OK && wk__tracker_is_behind(self) ? WK_E_NO_MEMORY : status;
}

bool wk__tracker_is_behind(const wk__tracker *self) {
    return self->has_lost_changes && self->root;
}

static wk_status find_root(wk__tracker *self) {
    struct stat found;
    if (!realpath(self->shown_root, self->real_root) || stat(self->real_root, &found) != 0) {
        return wk__errno_status();
    }
    if (S_ISDIR(found.st_mode)) {
        return WK_OK;
    }
    /* The directory keeps its final slash, since that may be all of it. */
    char *name = strrchr(self->real_root, '/') + 1;
    size_t size = strlen(name) + 1;
    if (name + 1 + size > self->real_root + sizeof self->real_root) {
        return WK_E_NAMETOOLONG;
    }
    self->only_name = memmove(name + 1, name, size);
    *name = '\0';
    self->is_recursive = false;
    return WK_OK;
}

static wk_status start(wk__tracker *self) {
    int id = -1;
    wk_status status = find_root(self);
    if (status != WK_OK || (status = wk__notifier_open(&self->notifier)) != WK_OK ||
        (status = wk__notifier_add(self->notifier, self->real_root, &id)) != WK_OK) {
        return status;
    }
    if (!(self->root = wk__directories_add(&self->directories, id))) {
        return WK_E_NO_MEMORY;
    }
    scan_all(self);
    return self->has_lost_changes ? WK_E_NO_MEMORY : self->shortage;
}

wk_status wk__tracker_start(wk__tracker *self, wk__call *call, int *fd, wk_value *error) {
    self->call = call;
    wk_status status = start(self);
    if (status == WK_OK && (*fd = fcntl(self->notifier, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0) {
        status = wk__errno_status();
    }
    if (status == WK_E_NOSPC || (status == WK_E_MFILE && self->notifier < 0)) {
        *error =
            wk_error_new(status,
                         status == WK_E_NOSPC
                             ? "too many directories are watched; raise fs.inotify.max_user_watches"
                             : "too many files are open, or too many watchers; raise the limit on "
                               "fds, or fs.inotify.max_user_instances",
                         wk_nil());
        return status;
    }
    return status == WK_OK ? WK_OK : wk__fail_about(error, status, self->shown_root);
}

wk_status wk__tracker_take(wk__tracker *self, wk_value *out) {
    if (wk__buffer_length(&self->changes) == 0) {
        return self->root ? WK_E_EMPTY : wk__fail_about(out, WK_E_NOENT, self->shown_root);
    }
    const char *record = self->changes.memory + self->changes.start;
    change what;
    memcpy(&what, record, sizeof what);
    const char *path = record + sizeof what;
    size_t length = strlen(path);
    wk__items parts = {0};
    wk__items_add_bytes(&parts, path, length);
    wk__items_add(&parts, wk_integer(what.kind));
    wk__items_add(&parts, wk_integer(what.cause));
    wk_status status = wk__items_list(&parts, out);
    if (status == WK_OK) {
        wk__buffer_consume(&self->changes, sizeof what + length + 1);
    }
    return status;
}
