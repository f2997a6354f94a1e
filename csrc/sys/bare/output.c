/* With no files there is no trace: none opens, so nothing calls the rest. */
#include "sys/output.h"

wk_status wk__output_open(const char *path, int *fd) {
    (void)path;
    *fd = -1;
    return WK_E_UNSUPPORTED;
}

wk_status wk__output_write(int fd, const char *bytes, size_t length, uint64_t offset) {
    (void)fd, (void)bytes, (void)length, (void)offset;
    return WK_E_UNSUPPORTED;
}

void wk__output_cut(int fd, uint64_t length) {
    (void)fd, (void)length;
}

void wk__output_close(int fd) {
    (void)fd;
}

const char *wk__output_setting(const char *name) {
    (void)name;
    return NULL;
}

int wk__process_id(void) {
    return 0;
}
