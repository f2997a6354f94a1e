/* A hierarchical timer wheel, for one thread at a time.
 *
 * Level 0 has a slot for each of 64 milliseconds, and each level above is 64 times as coarse. Eight
 * levels span every time that fits in 64 bits of nanoseconds, so nothing ever wraps. An entry sits
 * at the level of the highest digit in which its millisecond differs from the wheel's, and moves
 * down when the wheel reaches its slot. Entries keep their exact deadline and are never early. */
#ifndef WK_TIME_WHEEL_H
#define WK_TIME_WHEEL_H

#include "base/list.h"

#include <wakeful/base.h>

enum {
    WK__WHEEL_LEVELS = 8,
    WK__WHEEL_WIDTH = 64,
    WK__SLOT_DUE = WK__WHEEL_LEVELS * WK__WHEEL_WIDTH, /* this millisecond, or before */
    WK__SLOT_NEVER,
    WK__SLOT_COUNT
};

typedef struct wk__wheel_entry {
    wk__link link;
    uint64_t deadline;
    uint32_t slot;
} wk__wheel_entry;

typedef struct wk__wheel_slot {
    wk__link entries;  /* in order of arrival */
    uint64_t earliest; /* no entry is earlier; the one that was may have left */
} wk__wheel_slot;

typedef struct wk__wheel {
    uint64_t millisecond;
    uint64_t occupied[WK__WHEEL_LEVELS + 1]; /* a bit for each slot that has entries */
    wk__wheel_slot slots[WK__SLOT_COUNT];
} wk__wheel;

static inline wk__wheel_entry *wk__wheel_entry_of(wk__link *link) {
    return wk__container_of(link, wk__wheel_entry, link);
}

void wk__wheel_init(wk__wheel *wheel);
void wk__wheel_insert(wk__wheel *wheel, wk__wheel_entry *entry, uint64_t deadline);
void wk__wheel_remove(wk__wheel *wheel, wk__wheel_entry *entry);

/* No entry expires before this time, and after an advance to it one has or it is later.
 * WK_FOREVER if none ever will. */
uint64_t wk__wheel_next(const wk__wheel *wheel);

/* Moves each entry whose deadline is at most `now` to the tail of `expired`. */
void wk__wheel_advance(wk__wheel *wheel, uint64_t now, wk__link *expired);

/* Removes and returns any entry, or returns NULL. */
wk__wheel_entry *wk__wheel_pop(wk__wheel *wheel);

/* Orders a list of entries by deadline, and keeps the order of equal ones. */
void wk__wheel_sort(wk__link *entries);

#endif
