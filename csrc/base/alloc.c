#include "base/alloc.h"

#include "base/sized.h"
#include "sys/checker.h"

#include <stdlib.h>

wk_allocator wk__host_allocator;

/* A memory checker has to see each block come and go, at its true size, as a host's allocator does.
 * The priority puts this before the constructors of a program that links us statically. */
__attribute__((constructor(101))) static void expose_blocks_to_checker(void) {
    if (!wk__host_allocator.allocate && wk__has_memory_checker()) {
        wk__host_allocator = (wk_allocator){sizeof(wk_allocator), malloc, free};
    }
}

wk_status wk_set_allocator(const wk_allocator *allocator) {
    wk_allocator copy;
    wk_status status = wk__sized_read(&copy, sizeof copy, allocator);
    if (status != WK_OK) {
        return status;
    }
    if (allocator && !(copy.allocate && copy.release)) {
        return WK_E_INVALID;
    }
    wk__host_allocator = copy;
    expose_blocks_to_checker();
    return WK_OK;
}

WK__NOINLINE void *wk__alloc_uncached(size_t bytes) {
    if (wk__host_allocator.allocate) {
        return wk__host_allocator.allocate(bytes ? bytes : 1);
    }
    return malloc(bytes > WK__LARGEST_CACHED ? bytes : wk__class_bytes(wk__class_of(bytes)));
}

WK__NOINLINE void wk__free_uncached(void *memory) {
    (wk__host_allocator.release ? wk__host_allocator.release : free)(memory);
}

void *wk_alloc(size_t bytes) {
    return wk__alloc(bytes);
}

void wk_free(void *memory, size_t bytes) {
    wk__free(memory, bytes);
}

void *wk__resize(void *memory, size_t old_bytes, size_t new_bytes) {
    if (!wk__host_allocator.allocate && old_bytes > WK__LARGEST_CACHED &&
        new_bytes > WK__LARGEST_CACHED) {
        return realloc(memory, new_bytes);
    }
    void *resized = wk_alloc(new_bytes);
    if (resized && memory) {
        memcpy(resized, memory, old_bytes < new_bytes ? old_bytes : new_bytes);
        wk_free(memory, old_bytes);
    }
    return resized;
}

void wk__blocks_flush(void) {
    wk__block **lists = wk__this_thread.blocks;
    for (size_t size_class = 0; size_class < WK__BLOCK_CLASSES; size_class++) {
        while (lists[size_class]) {
            wk__block *block = lists[size_class];
            lists[size_class] = block->next;
            free(block);
        }
    }
}
