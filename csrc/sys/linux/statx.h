/* What statx says, as the struct that the other systems have. */
#ifndef WK_SYS_LINUX_STATX_H
#define WK_SYS_LINUX_STATX_H

#include <sys/stat.h>
#include <sys/sysmacros.h>

/* musl has no struct statx, or from 1.2.5 one without the mount's id. So take the kernel's. */
#ifndef STATX_MNT_ID
#define statx wk__statx
#define statx_timestamp wk__statx_timestamp
#include <linux/stat.h>
#endif

static inline struct timespec wk__timespec_from_statx(struct statx_timestamp time) {
    return (struct timespec){.tv_sec = (time_t)time.tv_sec, .tv_nsec = (long)time.tv_nsec};
}

static inline struct stat wk__stat_from_statx(const struct statx *facts) {
    return (struct stat){
        .st_dev = makedev(facts->stx_dev_major, facts->stx_dev_minor),
        .st_ino = (ino_t)facts->stx_ino,
        .st_mode = facts->stx_mode,
        .st_nlink = facts->stx_nlink,
        .st_uid = facts->stx_uid,
        .st_gid = facts->stx_gid,
        .st_size = (off_t)facts->stx_size,
        .st_atim = wk__timespec_from_statx(facts->stx_atime),
        .st_mtim = wk__timespec_from_statx(facts->stx_mtime),
        .st_ctim = wk__timespec_from_statx(facts->stx_ctime),
    };
}

#endif
