/* An allocator that never reuses a block within one schedule, so that it can tell misuse. */
#ifndef TEST_QUARANTINE_H
#define TEST_QUARANTINE_H

#include <wakeful/base.h>

extern const wk_allocator quarantine_allocator;

void quarantine_reset(void);

/* Each calls explore_fail if it finds a fault. */
void quarantine_check_access(const volatile void *at);
void quarantine_check_all_freed(void);

#endif
