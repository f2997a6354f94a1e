/* Notices of changes, from inotify. */
#include "sys/notifier.h"

#include "sys/fd.h"
#include "sys/status.h"

#include <sys/inotify.h>

enum { BATCH_SIZE = 32768 };

wk_status wk__notifier_open(int *fd) {
    *fd = wk__fd_above_stdio(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    return *fd >= 0 ? WK_OK : wk__errno_status();
}

wk_status wk__notifier_add(int fd, const char *path, int *id) {
    *id = inotify_add_watch(fd, path,
                            IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE | IN_MOVE_SELF |
                                IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
    return *id >= 0 ? WK_OK : wk__errno_status();
}

void wk__notifier_remove(int fd, int id) {
    (void)inotify_rm_watch(fd, id);
}

static wk__notice_kind kind_of(uint32_t mask) {
    static const uint32_t masks[] = {
        [WK__ENTRY_CREATED] = IN_CREATE | IN_MOVED_TO,
        [WK__ENTRY_MODIFIED] = IN_MODIFY | IN_ATTRIB,
        [WK__ENTRY_REMOVED] = IN_DELETE | IN_MOVED_FROM,
        [WK__SELF_MOVED] = IN_MOVE_SELF,
        [WK__SELF_UNMOUNTED] = IN_UNMOUNT,
        [WK__SELF_GONE] = IN_IGNORED,
        [WK__NOTICES_LOST] = IN_Q_OVERFLOW,
    };
    wk__notice_kind kind = WK__ENTRY_CREATED;
    while (kind < WK__OTHER_NOTICE && !(mask & masks[kind])) {
        kind++;
    }
    return kind;
}

wk_status wk__notifier_read(int fd, void (*visit)(void *data, const wk__notice *notice),
                            void *data) {
    _Alignas(struct inotify_event) char batch[BATCH_SIZE];
    ssize_t count = read(fd, batch, sizeof batch);
    if (count < 0) {
        return errno == EAGAIN || errno == EINTR ? WK_OK : wk__errno_status();
    }
    for (size_t offset = 0; offset < (size_t)count;) {
        const struct inotify_event *event = (const void *)(batch + offset);
        visit(data, &(wk__notice){kind_of(event->mask), event->wd, event->len ? event->name : "",
                                  (event->mask & IN_ISDIR) != 0});
        offset += sizeof *event + event->len;
    }
    return WK_OK;
}
