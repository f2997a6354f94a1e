/* Structs that start with their size: the caller's may be shorter or longer than ours. */
#ifndef WK_BASE_SIZED_H
#define WK_BASE_SIZED_H

#include <wakeful/base.h>

/* Fills `ours` from `theirs`, which may be NULL, with zero for what is missing. Fails with
 * WK_E_INVALID if their size is unset, and WK_E_UNSUPPORTED if they set a field that we lack. */
wk_status wk__sized_read(void *ours, size_t our_size, const void *theirs);

/* Copies to `theirs` as much of `ours` as both have, and keeps their size. */
wk_status wk__sized_write(void *theirs, const void *ours, size_t our_size);

#endif
