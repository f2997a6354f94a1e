#include "allocator.h"

#include <stdlib.h>
#include <string.h>

/* Class n holds 16 n + 8 bytes, which wastes nothing after malloc's header of one word. */
enum { STEP = 16, SLACK = 8, MOST_SPARE_BYTES = 128 << 10 };

static size_t class_of(size_t size) {
    return (size + STEP - SLACK - 1) / STEP;
}

static size_t size_of(size_t index) {
    return index * STEP + SLACK;
}

static void *take(wkpl_allocator *self, size_t size) {
    size_t index = class_of(size);
    if (index >= WKPL_SIZE_CLASSES) {
        return malloc(size);
    }
    void **block = self->spares[index];
    if (!block) {
        return malloc(size_of(index));
    }
    self->spares[index] = *block;
    self->spare_bytes -= size_of(index);
    return (void *)block;
}

static void put_back(wkpl_allocator *self, void *block, size_t size) {
    size_t index = class_of(size);
    if (index >= WKPL_SIZE_CLASSES || self->spare_bytes >= MOST_SPARE_BYTES) {
        free(block);
        return;
    }
    *(void **)block = self->spares[index];
    self->spares[index] = block;
    self->spare_bytes += size_of(index);
}

/* `noinline`, so that the common cases save no registers. */
__attribute__((noinline)) static void *resize(wkpl_allocator *self, void *block, size_t old_size,
                                              size_t size) {
    if (class_of(size) >= WKPL_SIZE_CLASSES) {
        return realloc(block, size);
    }
    void *resized = take(self, size);
    if (resized) {
        memcpy(resized, block, old_size < size ? old_size : size);
        put_back(self, block, old_size);
    }
    return resized;
}

void *wkpl_allocate(void *data, void *block, size_t old_size, size_t size) {
    if (size != 0) {
        return block ? resize(data, block, old_size, size) : take(data, size);
    }
    if (block) {
        put_back(data, block, old_size);
    }
    return NULL;
}

void wkpl_free_spares(wkpl_allocator *self) {
    for (size_t index = 0; index < WKPL_SIZE_CLASSES; index++) {
        for (void **block; (block = self->spares[index]);) {
            self->spares[index] = *block;
            free((void *)block);
        }
    }
    self->spare_bytes = 0;
}
