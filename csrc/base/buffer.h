/* A queue of bytes, contiguous, which holds no memory while it is empty. Zeroed is empty. */
#ifndef WK_BASE_BUFFER_H
#define WK_BASE_BUFFER_H

#include <wakeful/base.h>

typedef struct wk__buffer {
    char *memory;
    size_t start; /* the bytes are memory[start] up to memory[end] */
    size_t end;
    size_t capacity;
} wk__buffer;

static inline size_t wk__buffer_length(const wk__buffer *buffer) {
    return buffer->end - buffer->start;
}

static inline const char *wk__buffer_bytes(const wk__buffer *buffer) {
    return buffer->memory ? buffer->memory + buffer->start : "";
}

/* Makes room for at least `count` bytes after `end`. */
wk_status wk__buffer_reserve(wk__buffer *buffer, size_t count);

/* Removes the first `count` bytes, which may be 0, and frees the memory if none are left. */
void wk__buffer_consume(wk__buffer *buffer, size_t count);

/* Moves up to `capacity` bytes to `into`, and returns their count. */
size_t wk__buffer_take(wk__buffer *buffer, void *into, size_t capacity);

void wk__buffer_clear(wk__buffer *buffer);

#endif
