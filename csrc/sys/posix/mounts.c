#include "sys/mounts.h"

bool wk__describe_local_fd(wk__mounts *mounts, int fd, struct stat *facts) {
    (void)mounts, (void)fd, (void)facts;
    return false;
}

bool wk__describe_local_path(wk__mounts *mounts, const char *path, struct stat *facts) {
    (void)mounts, (void)path, (void)facts;
    return false;
}
