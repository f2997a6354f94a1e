#include "time/wheel.h"

#include "sys/clock.h"

enum { DIGIT_BITS = 6 };

static uint64_t bit_of(uint32_t slot) {
    return UINT64_C(1) << (slot % WK__WHEEL_WIDTH);
}

static uint32_t slot_for(const wk__wheel *wheel, uint64_t deadline) {
    uint64_t millisecond = deadline / WK_MILLISECOND;
    if (deadline == WK_FOREVER) {
        return WK__SLOT_NEVER;
    }
    if (millisecond <= wheel->millisecond) {
        return WK__SLOT_DUE;
    }
    uint32_t level =
        (uint32_t)(63 - __builtin_clzll(millisecond ^ wheel->millisecond)) / DIGIT_BITS;
    uint32_t digit = (uint32_t)(millisecond >> (level * DIGIT_BITS)) % WK__WHEEL_WIDTH;
    return level * WK__WHEEL_WIDTH + digit;
}

/* The slot that the wheel reaches first; with all levels empty, WK__SLOT_DUE or a later one. */
static uint32_t first_slot(const wk__wheel *wheel) {
    for (uint32_t level = 0; level <= WK__WHEEL_LEVELS; level++) {
        if (wheel->occupied[level]) {
            return level * WK__WHEEL_WIDTH + (uint32_t)__builtin_ctzll(wheel->occupied[level]);
        }
    }
    return WK__SLOT_NEVER;
}

static uint64_t start_of(const wk__wheel *wheel, uint32_t slot) {
    uint32_t shift = slot / WK__WHEEL_WIDTH * DIGIT_BITS;
    uint64_t digits_above = wheel->millisecond >> shift >> DIGIT_BITS;
    return (digits_above << DIGIT_BITS | slot % WK__WHEEL_WIDTH) << shift;
}

static void mark_empty(wk__wheel *wheel, uint32_t slot) {
    wheel->occupied[slot / WK__WHEEL_WIDTH] &= ~bit_of(slot);
    wheel->slots[slot].earliest = WK_FOREVER;
}

/* Moves a slot's entries to `expired`, or to where they now belong. */
static void redistribute(wk__wheel *wheel, uint32_t slot, uint64_t now, wk__link *expired) {
    wk__link entries;
    wk__list_init(&entries);
    wk__list_splice(&entries, &wheel->slots[slot].entries);
    mark_empty(wheel, slot);
    for (wk__link *link; (link = wk__list_pop(&entries));) {
        wk__wheel_entry *entry = wk__wheel_entry_of(link);
        if (entry->deadline <= now && slot_for(wheel, entry->deadline) == WK__SLOT_DUE) {
            wk__list_push(expired, link);
        } else {
            wk__wheel_insert(wheel, entry, entry->deadline);
        }
    }
}

void wk__wheel_init(wk__wheel *wheel) {
    *wheel = (wk__wheel){0};
    for (uint32_t slot = 0; slot < WK__SLOT_COUNT; slot++) {
        wk__list_init(&wheel->slots[slot].entries);
        mark_empty(wheel, slot);
    }
}

void wk__wheel_insert(wk__wheel *wheel, wk__wheel_entry *entry, uint64_t deadline) {
    uint32_t slot = slot_for(wheel, deadline);
    entry->deadline = deadline;
    entry->slot = slot;
    wk__list_push(&wheel->slots[slot].entries, &entry->link);
    wheel->slots[slot].earliest = wk__min(wheel->slots[slot].earliest, deadline);
    wheel->occupied[slot / WK__WHEEL_WIDTH] |= bit_of(slot);
}

void wk__wheel_remove(wk__wheel *wheel, wk__wheel_entry *entry) {
    wk__list_remove(&entry->link);
    if (wk__list_is_empty(&wheel->slots[entry->slot].entries)) {
        mark_empty(wheel, entry->slot);
    }
}

uint64_t wk__wheel_next(const wk__wheel *wheel) {
    return wk__min(wheel->slots[WK__SLOT_DUE].earliest, wheel->slots[first_slot(wheel)].earliest);
}

void wk__wheel_advance(wk__wheel *wheel, uint64_t now, wk__link *expired) {
    if (wheel->slots[WK__SLOT_DUE].earliest <= now) {
        redistribute(wheel, WK__SLOT_DUE, now, expired);
    }
    uint64_t target = now / WK_MILLISECOND;
    if (target <= wheel->millisecond) {
        return;
    }
    for (uint32_t slot; (slot = first_slot(wheel)) < WK__SLOT_DUE;) {
        uint64_t start = start_of(wheel, slot);
        if (start > target) {
            break;
        }
        wheel->millisecond = start;
        redistribute(wheel, slot, now, expired);
    }
    wheel->millisecond = target;
}

wk__wheel_entry *wk__wheel_pop(wk__wheel *wheel) {
    wk__link *entries = &wheel->slots[first_slot(wheel)].entries;
    if (wk__list_is_empty(entries)) {
        return NULL;
    }
    wk__wheel_entry *entry = wk__wheel_entry_of(entries->next);
    wk__wheel_remove(wheel, entry);
    return entry;
}

static uint64_t deadline_of(wk__link *link) {
    return wk__wheel_entry_of(link)->deadline;
}

/* Empties `later` into `earlier`. Both are sorted. */
static void merge(wk__link *earlier, wk__link *later) {
    wk__link *position = earlier->next;
    for (wk__link *link; (link = wk__list_pop(later));) {
        while (position != earlier && deadline_of(position) <= deadline_of(link)) {
            position = position->next;
        }
        wk__list_push(position, link);
    }
}

/* A merge sort over the runs that are in order already, which mostly means one. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the length */
static void sort_runs(wk__link *sorted, wk__link *from, uint32_t depth) {
    if (depth > 0) {
        wk__link later;
        wk__list_init(&later);
        sort_runs(sorted, from, depth - 1);
        sort_runs(&later, from, depth - 1);
        merge(sorted, &later);
        return;
    }
    for (uint64_t last = 0; !wk__list_is_empty(from) && deadline_of(from->next) >= last;) {
        last = deadline_of(from->next);
        wk__list_push(sorted, wk__list_pop(from));
    }
}

void wk__wheel_sort(wk__link *entries) {
    wk__link unsorted;
    wk__list_init(&unsorted);
    wk__list_splice(&unsorted, entries);
    for (uint32_t depth = 0; !wk__list_is_empty(&unsorted); depth++) {
        wk__link later;
        wk__list_init(&later);
        sort_runs(&later, &unsorted, depth);
        merge(entries, &later);
    }
}
