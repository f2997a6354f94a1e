/* Allocating threads never acquire through these counters: that would order them, and hide the
 * library's races from ThreadSanitizer. */
#include "allocator.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_long live;
static atomic_long total;
static atomic_long failing_at = LONG_MAX; /* the value of `total` at which an allocation fails */

static void *allocate(size_t bytes) {
    long number = atomic_fetch_add_explicit(&total, 1, memory_order_relaxed);
    if (number == atomic_load_explicit(&failing_at, memory_order_relaxed)) {
        return NULL;
    }
    atomic_fetch_add_explicit(&live, 1, memory_order_relaxed);
    return malloc(bytes);
}

static void release(void *memory) {
    if (memory) {
        free(memory);
        atomic_fetch_sub_explicit(&live, 1, memory_order_release);
    }
}

const wk_allocator counting_allocator = {
    .size = sizeof(wk_allocator), .allocate = allocate, .release = release};

long live_blocks(void) {
    return live;
}

long total_allocations(void) {
    return total;
}

void fail_allocation_after(long spared) {
    failing_at = total + spared;
}

void fail_no_allocation(void) {
    failing_at = LONG_MAX;
}

bool allocation_failed(void) {
    return total > failing_at;
}
