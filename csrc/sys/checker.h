#ifndef WK_SYS_CHECKER_H
#define WK_SYS_CHECKER_H

#include <stdbool.h>

/* True if the process runs under AddressSanitizer or valgrind's memcheck, however the library
 * itself was built. */
bool wk__has_memory_checker(void);

#endif
