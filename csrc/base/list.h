/* An intrusive, circular, doubly linked list. A head is a link that belongs to no item. */
#ifndef WK_BASE_LIST_H
#define WK_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define wk__container_of(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

typedef struct wk__link {
    struct wk__link *next; /* NULL in an item that is in no list */
    struct wk__link *previous;
} wk__link;

/* The body must not remove `link`. */
#define wk__list_each(link, head)                                                                  \
    for (wk__link * (link) = (head)->next; (link) != (head); (link) = (link)->next)

static inline void wk__list_init(wk__link *head) {
    head->next = head;
    head->previous = head;
}

static inline bool wk__list_is_empty(const wk__link *head) {
    return head->next == head;
}

static inline bool wk__is_linked(const wk__link *link) {
    return link->next != NULL;
}

/* Adds `link` at the tail; or, given an item in place of the head, just before that item. */
static inline void wk__list_push(wk__link *head, wk__link *link) {
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

static inline void wk__list_remove(wk__link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link->next = NULL;
}

/* Removes and returns the first item, or returns NULL. */
static inline wk__link *wk__list_pop(wk__link *head) {
    wk__link *first = head->next;
    if (first == head) {
        return NULL;
    }
    head->next = first->next;
    first->next->previous = head;
    first->next = NULL;
    return first;
}

/* Moves all of `from` to the tail of `head`. */
static inline void wk__list_splice(wk__link *head, wk__link *from) {
    if (wk__list_is_empty(from)) {
        return;
    }
    from->next->previous = head->previous;
    head->previous->next = from->next;
    from->previous->next = head;
    head->previous = from->previous;
    wk__list_init(from);
}

#endif
