#include "base/buffer.h"

#include <string.h>

wk_status wk__buffer_reserve(wk__buffer *buffer, size_t count) {
    if (buffer->capacity - buffer->end >= count) {
        return WK_OK;
    }
    size_t length = wk__buffer_length(buffer);
    /* Sliding is paid for by the bytes that were consumed, and growing by doubling, so the time
     * stays linear in what passes through. */
    if (buffer->start >= length && buffer->capacity - length >= count) {
        memmove(buffer->memory, wk__buffer_bytes(buffer), length);
    } else {
        size_t capacity = 2 * length + count;
        char *memory = capacity > length ? wk_alloc(capacity) : NULL;
        if (!memory) {
            return WK_E_NO_MEMORY;
        }
        memcpy(memory, wk__buffer_bytes(buffer), length);
        wk_free(buffer->memory, buffer->capacity);
        buffer->memory = memory;
        buffer->capacity = capacity;
    }
    buffer->start = 0;
    buffer->end = length;
    return WK_OK;
}

void wk__buffer_consume(wk__buffer *buffer, size_t count) {
    buffer->start += count;
    if (buffer->start == buffer->end) {
        wk__buffer_clear(buffer);
    }
}

size_t wk__buffer_take(wk__buffer *buffer, void *into, size_t capacity) {
    size_t length = wk__buffer_length(buffer);
    size_t count = length < capacity ? length : capacity;
    memcpy(into, wk__buffer_bytes(buffer), count);
    wk__buffer_consume(buffer, count);
    return count;
}

void wk__buffer_clear(wk__buffer *buffer) {
    wk_free(buffer->memory, buffer->capacity);
    *buffer = (wk__buffer){0};
}
