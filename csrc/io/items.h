/* Building the lists and maps that I/O futures resolve to, one item at a time.
 *
 * The first failure sticks, and later items are dropped, so a builder is checked only at its end.
 * Zero it to begin, and always end it with one of the last three functions. */
#ifndef WK_IO_ITEMS_H
#define WK_IO_ITEMS_H

#include <wakeful/value.h>

typedef struct wk__items {
    wk_value *values;
    size_t count;
    size_t capacity;
    wk_status status;
} wk__items;

/* Takes `value`. */
void wk__items_add(wk__items *items, wk_value value);
void wk__items_add_text(wk__items *items, const char *text);
void wk__items_add_bytes(wk__items *items, const void *bytes, size_t length);

/* A key, and a value that it takes. */
void wk__items_put(wk__items *items, const char *key, wk_value value);

wk_status wk__items_list(wk__items *items, wk_value *out);
wk_status wk__items_map(wk__items *items, wk_value *out);
void wk__items_drop(wk__items *items);

#endif
