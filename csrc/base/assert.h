/* wk__assert checks the library's own invariants, in Debug builds only: otherwise it never aborts.
 * What a caller can get wrong is not asserted, but refused with an error. */
#ifndef WK_BASE_ASSERT_H
#define WK_BASE_ASSERT_H

#ifdef WK_ASSERTIONS
#include <assert.h>
#define wk__assert assert
#else
#define wk__assert(condition) ((void)sizeof(condition))
#endif

#endif
