/* A circular list whose links lie inside its items. A zeroed link is in no list. */
#ifndef WKL_BASE_LIST_H
#define WKL_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct wkl_link {
    struct wkl_link *after;
    struct wkl_link *before;
} wkl_link;

#define WKL_ITEM(link, type, field) ((type *)((char *)(link)-offsetof(type, field)))

static inline void wkl_list_init(wkl_link *list) {
    *list = (wkl_link){list, list};
}

static inline bool wkl_list_is_empty(const wkl_link *list) {
    return list->after == list;
}

static inline void wkl_list_append(wkl_link *list, wkl_link *link) {
    *link = (wkl_link){list, list->before};
    list->before->after = link;
    list->before = link;
}

/* Does nothing if the link is in no list. */
static inline void wkl_unlink(wkl_link *link) {
    if (link->after != NULL) {
        link->after->before = link->before;
        link->before->after = link->after;
        link->after = NULL;
    }
}

#endif
