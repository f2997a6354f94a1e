/* POSIX has no notices of changes. */
#include "sys/notifier.h"

wk_status wk__notifier_open(int *fd) {
    *fd = -1;
    return WK_E_UNSUPPORTED;
}

wk_status wk__notifier_add(int fd, const char *path, int *id) {
    (void)fd, (void)path;
    *id = -1;
    return WK_E_UNSUPPORTED;
}

void wk__notifier_remove(int fd, int id) {
    (void)fd, (void)id;
}

wk_status wk__notifier_read(int fd, void (*visit)(void *data, const wk__notice *notice),
                            void *data) {
    (void)fd, (void)visit, (void)data;
    return WK_E_UNSUPPORTED;
}
