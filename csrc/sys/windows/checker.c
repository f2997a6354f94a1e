#include "sys/checker.h"

/* MinGW has no AddressSanitizer, and Windows no valgrind. */
bool wk__has_memory_checker(void) {
    return false;
}
