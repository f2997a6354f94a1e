/* A mount's type comes from /proc, because fstatfs asks the file system itself. */
#include "sys/mounts.h"

#include "sys/fd.h"
#include "sys/linux/statx.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A slot holds the device, the mount's id and these. An id alone is used again after an unmount. */
enum { IS_LOCAL = 1, IS_FILLED = 2 };

/* `type` is followed by a space. */
static bool is_local_type(const char *type) {
    static const char *const types[] = {"ext4 ", "xfs ",  "btrfs ", "overlay ", "tmpfs ",
                                        "zfs ",  "f2fs ", "ext3 ",  "ext2 ",    "bcachefs "};
    for (size_t index = 0; index < sizeof types / sizeof *types; index++) {
        if (strncmp(type, types[index], strlen(types[index])) == 0) {
            return true;
        }
    }
    return false;
}

/* Returns the flags for a slot, or 0 if the next try may do better. */
static uint64_t look_up(uint64_t id) {
    FILE *table = fopen("/proc/thread-self/mountinfo", "re");
    if (!table) {
        return errno == ENOENT || errno == EACCES ? IS_FILLED : 0;
    }
    char *line = NULL;
    size_t capacity = 0;
    const char *separator = NULL;
    /* A line starts with the id, and has the type after " - ". A space in a path is escaped. */
    while (!separator && getline(&line, &capacity, table) > 0) {
        separator = strtoull(line, NULL, 10) == id ? strstr(line, " - ") : NULL;
    }
    bool is_local = separator && is_local_type(separator + strlen(" - "));
    free(line);
    (void)fclose(table);
    return IS_FILLED | (is_local ? IS_LOCAL : 0);
}

bool wk__describe_local_fd(wk__mounts *mounts, int fd, struct stat *facts) {
    struct statx found;
    if (syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_BASIC_STATS | STATX_MNT_ID, &found) != 0 ||
        !(found.stx_mask & STATX_MNT_ID)) {
        return false;
    }
    *facts = wk__stat_from_statx(&found);
    uint64_t key = (uint64_t)facts->st_dev << 32 | (uint32_t)(found.stx_mnt_id << 2) | IS_FILLED;
    WK__ATOMIC(uint64_t) *slot = &mounts->slots[found.stx_mnt_id % WK__MOUNT_SLOTS];
    uint64_t known = wk__load(slot);
    if ((known & ~(uint64_t)IS_LOCAL) != key && (known = look_up(found.stx_mnt_id)) != 0) {
        wk__store(slot, key | known);
    }
    return known & IS_LOCAL;
}

bool wk__describe_local_path(wk__mounts *mounts, const char *path, struct stat *facts) {
    /* O_PATH does not open the file itself, so neither a FIFO nor a server hears of it. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    if (fd < 0) {
        return false;
    }
    bool is_local = wk__describe_local_fd(mounts, fd, facts);
    close(fd);
    return is_local;
}
