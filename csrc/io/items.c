#include "io/items.h"

#include "base/alloc.h"

enum { FIRST_CAPACITY = 8 };

static wk_status grow(wk__items *items) {
    size_t capacity = items->capacity ? 2 * items->capacity : FIRST_CAPACITY;
    wk_value *values =
        wk__resize(items->values, items->capacity * sizeof *values, capacity * sizeof *values);
    if (!values) {
        return WK_E_NO_MEMORY;
    }
    items->values = values;
    items->capacity = capacity;
    return WK_OK;
}

void wk__items_add(wk__items *items, wk_value value) {
    if (items->status == WK_OK && items->count == items->capacity) {
        items->status = grow(items);
    }
    if (items->status == WK_OK) {
        items->values[items->count++] = value;
    } else {
        wk_value_drop(&value);
    }
}

void wk__items_add_text(wk__items *items, const char *text) {
    wk_value value;
    if (items->status == WK_OK && (items->status = wk_text(text, strlen(text), &value)) == WK_OK) {
        wk__items_add(items, value);
    }
}

void wk__items_add_bytes(wk__items *items, const void *bytes, size_t length) {
    wk_value value;
    if (items->status == WK_OK && (items->status = wk_bytes(bytes, length, &value)) == WK_OK) {
        wk__items_add(items, value);
    }
}

void wk__items_put(wk__items *items, const char *key, wk_value value) {
    wk__items_add_text(items, key);
    wk__items_add(items, value);
}

void wk__items_drop(wk__items *items) {
    for (size_t i = 0; i < items->count; i++) {
        wk_value_drop(&items->values[i]);
    }
    wk_free(items->values, items->capacity * sizeof *items->values);
}

static wk_status finish(wk__items *items, wk_status (*make)(wk_value *, size_t, wk_value *),
                        wk_value *out) {
    wk_status status = items->status;
    if (status == WK_OK) {
        status = make(items->values, items->count, out);
        items->count = 0; /* `make` took them, also if it failed */
    }
    wk__items_drop(items);
    return status;
}

wk_status wk__items_list(wk__items *items, wk_value *out) {
    return finish(items, wk_list, out);
}

wk_status wk__items_map(wk__items *items, wk_value *out) {
    return finish(items, wk_map, out);
}
