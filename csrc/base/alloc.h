/* wk_alloc: malloc behind a free list for each thread and size class. All of the library's memory
 * comes from here, so wk_set_allocator sees it.
 *
 * A block may be freed on any thread, and joins that thread's list. The lists are bypassed under a
 * host's allocator, AddressSanitizer and valgrind's memcheck, which all want to see every block. */
#ifndef WK_BASE_ALLOC_H
#define WK_BASE_ALLOC_H

#include "base/thread.h"

#include <string.h>
#include <wakeful/base.h>

enum { WK__LARGEST_CACHED = WK__BLOCK_CLASSES * 16 + 8, WK__BYTES_PER_LIST = 256 * 1024 };

typedef struct wk__block {
    struct wk__block *next;
    size_t list_bytes; /* of this block and those after it */
} wk__block;

extern wk_allocator wk__host_allocator;

/* Classes hold 24, 40, 56... bytes: with malloc's own word, each fills a multiple of 16. */
static inline size_t wk__class_of(size_t bytes) {
    return bytes <= 24 ? 0 : (bytes - 9) / 16;
}

static inline size_t wk__class_bytes(size_t size_class) {
    return size_class * 16 + 24;
}

/* NULL where the lists are bypassed. */
static WK__INLINE wk__block **wk__list_for(size_t bytes) {
    bool is_cached = bytes <= WK__LARGEST_CACHED && wk__likely(!wk__host_allocator.allocate);
    return is_cached ? &wk__this_thread.blocks[wk__class_of(bytes)] : NULL;
}

/* The first is for a block that has no list, or an empty one. */
void *wk__alloc_uncached(size_t bytes);
void wk__free_uncached(void *memory);

/* wk_alloc and wk_free, which for a constant size come down to a few instructions. */
static WK__INLINE void *wk__alloc(size_t bytes) {
    wk__block **list = wk__list_for(bytes);
    wk__block *block = list ? *list : NULL;
    if (wk__unlikely(!block)) {
        return wk__alloc_uncached(bytes);
    }
    *list = block->next;
    return block;
}

static WK__INLINE void wk__free(void *memory, size_t bytes) {
    if (!memory) {
        return;
    }
    wk__block **list = wk__list_for(bytes);
    if (list && wk__likely(wk__this_thread.can_cache)) {
        size_t total = wk__class_bytes(wk__class_of(bytes)) + (*list ? (*list)->list_bytes : 0);
        if (wk__likely(total <= WK__BYTES_PER_LIST)) {
            *(wk__block *)memory = (wk__block){*list, total};
            *list = memory;
            return;
        }
    }
    wk__free_uncached(memory);
}

static WK__INLINE void *wk__alloc_zeroed(size_t bytes) {
    void *memory = wk__alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

#define wk__new(type) ((type *)wk__alloc_zeroed(sizeof(type)))
#define wk__delete(object) wk__free(object, sizeof *(object))

/* As realloc: on failure it returns NULL and leaves `memory` as it was. */
void *wk__resize(void *memory, size_t old_bytes, size_t new_bytes);

/* Frees the blocks that this thread has cached. */
void wk__blocks_flush(void);

#endif
