/* The kernel's notices of changes in directories. A notifier is a non-blocking fd, closed on exec,
 * that is readable while it has notices. */
#ifndef WK_SYS_NOTIFIER_H
#define WK_SYS_NOTIFIER_H

#include <wakeful/base.h>

typedef enum wk__notice_kind {
    /* About an entry of the directory. */
    WK__ENTRY_CREATED, /* or moved here */
    WK__ENTRY_MODIFIED,
    WK__ENTRY_REMOVED, /* or moved away */

    /* About the directory itself. The first follows the notices about its old and new entries. */
    WK__SELF_MOVED,
    WK__SELF_UNMOUNTED,
    WK__SELF_GONE, /* its id has ended */

    WK__NOTICES_LOST,
    WK__OTHER_NOTICE
} wk__notice_kind;

typedef struct wk__notice {
    wk__notice_kind kind;
    int id;
    const char *name; /* empty for the directory itself */
    bool is_directory;
} wk__notice;

/* WK_E_UNSUPPORTED where the system has none. */
wk_status wk__notifier_open(int *fd);

/* Stores an id, which is the same whenever it is the same directory. Fails with WK_E_NOTDIR for
 * anything else, also a link to one; and with WK_E_NOSPC at the system's limit. */
wk_status wk__notifier_add(int fd, const char *path, int *id);
void wk__notifier_remove(int fd, int id);

/* Calls `visit` for some of the notices that are waiting, oldest first; maybe for none. */
wk_status wk__notifier_read(int fd, void (*visit)(void *data, const wk__notice *notice),
                            void *data);

#endif
