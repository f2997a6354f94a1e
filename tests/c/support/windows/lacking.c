#include "support/support.h"

#include <windows.h>

__p_sig_fn_t set_handler(int number, __p_sig_fn_t handler) {
    struct sigaction previous;
    int result = sigaction(number, &(struct sigaction){.sa_handler = handler}, &previous);
    return result == 0 ? previous.sa_handler : SIG_ERR;
}

int block_nothing(const sigset_t *set, sigset_t *previous) {
    (void)set, (void)previous;
    return 0;
}

long nrand48(unsigned short seed[3]) {
    uint64_t state = 0;
    memcpy(&state, seed, 3 * sizeof *seed);
    state = state * UINT64_C(0x5DEECE66D) + 11;
    memcpy(seed, &state, 3 * sizeof *seed);
    return (long)(state >> 17 & INT32_MAX);
}

int link(const char *existing, const char *path) {
    return CreateHardLinkA(path, existing, NULL) ? 0 : -1;
}

int lacking(const char *name, ...) {
    fail_msg("Windows lacks %s", name);
    return -1;
}
