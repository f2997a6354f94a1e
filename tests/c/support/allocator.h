/* An allocator that counts, and fails on request. CHECKED_TEST installs it. Any thread. */
#ifndef TEST_ALLOCATOR_H
#define TEST_ALLOCATOR_H

#include <wakeful/base.h>

extern const wk_allocator counting_allocator;

long live_blocks(void);

/* Since the process began. */
long total_allocations(void);

/* Lets `spared` allocations succeed and fails the next one, and only that one. */
void fail_allocation_after(long spared);
void fail_no_allocation(void);

/* True once the failure that was last asked for has happened. */
bool allocation_failed(void);

#endif
