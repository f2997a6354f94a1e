#include "sys/checker.h"

bool wk__has_memory_checker(void) {
#ifdef __SANITIZE_ADDRESS__
    return true;
#else
    return false;
#endif
}
