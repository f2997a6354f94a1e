#include "quarantine.h"

#include "explorer.h"

#include <string.h>

enum { ARENA_BYTES = 1 << 18, GRAIN = 16, POISON = 0xDB };

static _Alignas(GRAIN) unsigned char arena[ARENA_BYTES];
static size_t grains_at[ARENA_BYTES / GRAIN]; /* of the block that starts there */
static bool is_freed[ARENA_BYTES / GRAIN];
static size_t used_grains;

static void *allocate(size_t bytes) {
    size_t grains = (bytes + GRAIN - 1) / GRAIN;
    size_t first = used_grains;
    used_grains += grains;
    expect(used_grains * GRAIN <= ARENA_BYTES);
    grains_at[first] = grains;
    memset(&is_freed[first], false, grains);
    return &arena[first * GRAIN];
}

static void release(void *memory) {
    size_t first = (size_t)((unsigned char *)memory - arena) / GRAIN;
    if (is_freed[first]) {
        explore_fail("a double free");
    }
    memset(&is_freed[first], true, grains_at[first]);
    memset(memory, POISON, grains_at[first] * GRAIN);
}

const wk_allocator quarantine_allocator = {sizeof(wk_allocator), allocate, release};

void quarantine_reset(void) {
    used_grains = 0;
}

void quarantine_check_access(const volatile void *at) {
    uintptr_t offset = (uintptr_t)at - (uintptr_t)arena;
    if (offset < ARENA_BYTES && is_freed[offset / GRAIN]) {
        explore_fail("a use after free");
    }
}

void quarantine_check_all_freed(void) {
    if (memchr(is_freed, false, used_grains)) {
        explore_fail("a leak");
    }
    size_t bytes = used_grains * GRAIN;
    if (bytes > 0 && (arena[0] != POISON || memcmp(arena, arena + 1, bytes - 1) != 0)) {
        explore_fail("a write after free");
    }
}
