#include "base/alloc.h"

#include "base/sized.h"
#include "sys/checker.h"

#include <stdlib.h>

enum { MISSES_BEFORE_RUNS = 1024, RUN_BYTES = 64 * 1024 };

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

/* Fills an empty list. Blocks that are allocated in a row lie together, and not one by one among
 * the host's objects, where they would keep malloc from joining those again once they are freed. */
static void allocate_run(wk__block **list, size_t bytes) {
    for (size_t left = RUN_BYTES; left >= bytes && (*list = malloc(bytes)); left -= bytes) {
        **list = (wk__block){NULL, left};
        list = &(*list)->next;
    }
}

WK__NOINLINE void *wk__alloc_uncached(size_t bytes) {
    if (wk__host_allocator.allocate) {
        return wk__host_allocator.allocate(bytes ? bytes : 1);
    }
    if (bytes > WK__LARGEST_CACHED) {
        return malloc(bytes);
    }
    wk__thread *thread = &wk__this_thread;
    size_t size_class = wk__class_of(bytes);
    void *memory = malloc(wk__class_bytes(size_class));
    if (thread->block_misses < MISSES_BEFORE_RUNS) {
        thread->block_misses++; /* a thread that does little keeps little */
    } else if (thread->can_cache) {
        allocate_run(&thread->blocks[size_class], wk__class_bytes(size_class));
    }
    return memory;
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
