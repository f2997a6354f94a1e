/* The blocking pool of a build without threads, which never has work. */
#include "runtime/blocking.h"

void wk__blocking_init(wk__blocking *pool, uint32_t max_threads, uint64_t keep_alive) {
    (void)pool, (void)max_threads, (void)keep_alive;
}

wk_status wk__blocking_continue(wk_handle *handle, wk_blocking_work work, void *data) {
    (void)handle, (void)work, (void)data;
    return WK_E_UNSUPPORTED;
}

void wk__blocking_close(wk__blocking *pool) {
    (void)pool;
}

bool wk__blocking_wait(wk__blocking *pool, uint64_t limit) {
    (void)pool, (void)limit;
    return true;
}

void wk__blocking_destroy(wk__blocking *pool) {
    (void)pool;
}
