#include "io/fs/directories.h"

#include "base/alloc.h"
#include "sys/notifier.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

/* Ids are handed out in order, so their low bits spread them evenly. */
static wk__directory **bucket_of(const wk__directories *all, int id) {
    return &all->buckets[(size_t)id & (all->capacity - 1)];
}

wk__directory *wk__directories_find(const wk__directories *all, int id) {
    wk__directory *found = all->count ? *bucket_of(all, id) : NULL;
    while (found && found->id != id) {
        found = found->next_in_bucket;
    }
    return found;
}

static void insert(wk__directories *all, wk__directory *directory) {
    wk__directory **bucket = bucket_of(all, directory->id);
    directory->next_in_bucket = *bucket;
    *bucket = directory;
    all->count++;
}

static void free_buckets(wk__directories *all) {
    wk_free((void *)all->buckets, all->capacity * sizeof(wk__directory *));
    *all = (wk__directories){0};
}

static bool grow(wk__directories *all) {
    wk__directories grown = {.capacity = all->capacity ? 2 * all->capacity : FIRST_CAPACITY};
    grown.buckets = (wk__directory **)wk__alloc_zeroed(grown.capacity * sizeof(wk__directory *));
    if (!grown.buckets) {
        return false;
    }
    for (size_t i = 0; i < all->capacity; i++) {
        for (wk__directory *first; (first = all->buckets[i]);) {
            all->buckets[i] = first->next_in_bucket;
            insert(&grown, first);
        }
    }
    free_buckets(all);
    *all = grown;
    return true;
}

wk__directory *wk__directories_add(wk__directories *all, int id) {
    wk__directory *directory = wk__new(wk__directory);
    if (!directory || (all->count == all->capacity && !grow(all))) {
        wk_free(directory, sizeof *directory);
        return NULL;
    }
    directory->id = id;
    wk__list_init(&directory->children);
    insert(all, directory);
    return directory;
}

static void leave_parent(wk__directory *directory) {
    if (directory->parent) {
        wk__list_remove(&directory->in_parent);
        wk_free(directory->name, strlen(directory->name) + 1);
    }
}

wk_status wk__directory_move(wk__directory *directory, wk__directory *parent, const char *name) {
    const wk__directory *above = parent;
    while (above != directory && above->parent) {
        above = above->parent;
    }
    if (above == directory) {
        return WK_E_LOOP;
    }
    size_t size = strlen(name) + 1;
    char *copy = wk_alloc(size);
    if (!copy) {
        return WK_E_NO_MEMORY;
    }
    leave_parent(directory);
    directory->name = memcpy(copy, name, size);
    directory->parent = parent;
    wk__list_push(&parent->children, &directory->in_parent);
    return WK_OK;
}

static wk__directory *child_at(wk__link *link) {
    return wk__container_of(link, wk__directory, in_parent);
}

wk__directory *wk__directory_next(wk__directory *directory, bool skips_children) {
    if (!skips_children && !wk__list_is_empty(&directory->children)) {
        return child_at(directory->children.next);
    }
    for (; directory->parent; directory = directory->parent) {
        if (directory->in_parent.next != &directory->parent->children) {
            return child_at(directory->in_parent.next);
        }
    }
    return NULL;
}

static void remove_leaf(wk__directories *all, wk__directory *leaf, int notifier) {
    wk__directory **place = bucket_of(all, leaf->id);
    while (*place != leaf) {
        place = &(*place)->next_in_bucket;
    }
    *place = leaf->next_in_bucket;
    if (--all->count == 0) {
        free_buckets(all);
    }
    if (notifier >= 0) {
        wk__notifier_remove(notifier, leaf->id);
    }
    leave_parent(leaf);
    wk__delete(leaf);
}

void wk__directories_remove(wk__directories *all, wk__directory *top, int notifier) {
    for (wk__directory *directory = top; directory;) {
        if (!wk__list_is_empty(&directory->children)) {
            directory = child_at(directory->children.next);
            continue;
        }
        wk__directory *parent = directory == top ? NULL : directory->parent;
        remove_leaf(all, directory, notifier);
        directory = parent;
    }
}

/* Writes "/name" so that it ends at `end`, and returns its start. */
static char *prepend(char *end, const char *name) {
    size_t length = strlen(name);
    memcpy(end - length, name, length); /* NOLINT(bugprone-not-null-terminated-result) */
    end -= length + 1;
    *end = '/';
    return end;
}

wk_status wk__directory_path(const wk__directory *directory, const char *root, const char *name,
                             wk__buffer *out) {
    size_t below = *name ? 1 + strlen(name) : 0;
    for (const wk__directory *step = directory; step->parent; step = step->parent) {
        below += 1 + strlen(step->name);
    }
    size_t root_length = strlen(root);
    root_length -= below > 0 && root[root_length - 1] == '/';
    wk_status status = wk__buffer_reserve(out, root_length + below + 1);
    if (status != WK_OK) {
        return status;
    }
    char *start = memcpy(out->memory + out->end, root, root_length);
    char *end = start + root_length + below;
    *end = '\0';
    end = *name ? prepend(end, name) : end;
    for (; directory->parent; directory = directory->parent) {
        end = prepend(end, directory->name);
    }
    out->end += root_length + below + 1;
    return WK_OK;
}
