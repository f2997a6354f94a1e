/* Allocation inside the library. All of it goes through wk_alloc, so wk_set_allocator sees it. */
#ifndef WK_BASE_ALLOC_H
#define WK_BASE_ALLOC_H

#include <string.h>
#include <wakeful/base.h>

static inline void *wk__alloc_zeroed(size_t bytes) {
    void *memory = wk_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

#define wk__new(type) ((type *)wk__alloc_zeroed(sizeof(type)))
#define wk__delete(object) wk_free(object, sizeof *(object))

/* As realloc: on failure it gives NULL and leaves `memory` as it was. */
void *wk__resize(void *memory, size_t old_bytes, size_t new_bytes);

/* Gives the blocks that this thread has cached back to malloc. */
void wk__blocks_flush(void);

#endif
