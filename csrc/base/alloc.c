/* wk_alloc: malloc behind a free list for each thread and size class.
 *
 * A block may be freed on any thread, and joins that thread's list. The lists are bypassed under a
 * host's allocator and under AddressSanitizer, which both want to see every block. */
#include "base/alloc.h"

#include "base/sized.h"
#include "base/thread.h"

#include <stdlib.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT: clang's name, which gcc lacks */
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { LARGEST_CACHED = 0 };
#else
enum { LARGEST_CACHED = WK__BLOCK_CLASSES * 16 + 8 };
#endif

enum { BYTES_PER_LIST = 256 * 1024 };

typedef struct wk__block {
    struct wk__block *next;
    size_t list_bytes; /* of this block and those after it */
} wk__block;

static wk_allocator host;

/* Classes hold 24, 40, 56... bytes: with malloc's own word, each fills a multiple of 16. */
static size_t class_of(size_t bytes) {
    return bytes <= 24 ? 0 : (bytes - 9) / 16;
}

static size_t class_bytes(size_t size_class) {
    return size_class * 16 + 24;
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
    host = copy;
    return WK_OK;
}

void *wk_alloc(size_t bytes) {
    if (wk__unlikely(host.allocate)) {
        return host.allocate(bytes ? bytes : 1);
    }
    if (bytes > LARGEST_CACHED) {
        return malloc(bytes);
    }
    wk__block **list = &wk__this_thread.blocks[class_of(bytes)];
    wk__block *block = *list;
    if (!block) {
        return malloc(class_bytes(class_of(bytes)));
    }
    *list = block->next;
    return block;
}

static bool cache(wk__block *block, size_t size_class) {
    wk__thread *thread = &wk__this_thread;
    wk__block *next = thread->blocks[size_class];
    size_t list_bytes = class_bytes(size_class) + (next ? next->list_bytes : 0);
    if (list_bytes > BYTES_PER_LIST || !thread->can_cache) {
        return false;
    }
    *block = (wk__block){next, list_bytes};
    thread->blocks[size_class] = block;
    return true;
}

void wk_free(void *memory, size_t bytes) {
    if (!memory) {
        return;
    }
    if (wk__unlikely(host.release)) {
        host.release(memory);
    } else if (bytes > LARGEST_CACHED || !cache(memory, class_of(bytes))) {
        free(memory);
    }
}

void *wk__resize(void *memory, size_t old_bytes, size_t new_bytes) {
    if (!host.allocate && old_bytes > LARGEST_CACHED && new_bytes > LARGEST_CACHED) {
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
