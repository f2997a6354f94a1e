/* Lua's allocator: malloc, behind lists of small blocks that were freed.
 *
 * A collection frees thousands of small objects at once, and the script then asks for as many of
 * the same sizes. That is more than malloc's own cache holds. Only the state's thread uses these
 * lists.
 */
#ifndef WKPL_ALLOCATOR_H
#define WKPL_ALLOCATOR_H

#include <stddef.h>

enum { WKPL_SIZE_CLASSES = 16 };

/* A zeroed one is empty. */
typedef struct wkpl_allocator {
    void *spares[WKPL_SIZE_CLASSES]; /* each block begins with the pointer to the next */
    size_t spare_bytes;
} wkpl_allocator;

/* A lua_Alloc, whose data is a wkpl_allocator. */
void *wkpl_allocate(void *data, void *block, size_t old_size, size_t size);

void wkpl_free_spares(wkpl_allocator *self);

#endif
