/* Naming the task that blocks a runtime when the system refuses a copy of the process, as it does
 * under a seccomp filter or at a limit on processes, memory or fds.
 *
 * That task may end at any moment. So each pointer is followed by the kernel, and what was read
 * counts only if the same poll is still running afterwards. */
#include "inspect/dump.h"
#include "runtime/handle.h"
#include "sys/snapshot.h"
#include "task/task.h"

#define GLIMPSE(into, from) wk__glimpse(&(into), &(from), sizeof(into))

enum { TEXT_SIZE = 256 };

/* A byte at a time, since the text may end where its memory does. */
static const char *glimpse_text(char text[TEXT_SIZE], const char *from) {
    size_t length = 0;
    while (from && length < TEXT_SIZE - 1 && GLIMPSE(text[length], from[length]) && text[length]) {
        length++;
    }
    text[length] = '\0';
    return length > 0 ? text : NULL;
}

/* NOLINTBEGIN(bugprone-sizeof-expression): it is pointers that are copied */
static const wk_task *glimpse_current(const wk_handle *handle) {
    const wk__thread *thread = NULL;
    const wk_task *task = NULL;
    bool is_read = wk__stat_get(&handle->core.busy_from) != 0 &&
                   GLIMPSE(thread, handle->core.thread) && thread &&
                   GLIMPSE(task, thread->scope.task);
    return is_read ? task : NULL;
}
/* NOLINTEND(bugprone-sizeof-expression) */

uint64_t wk__glimpse_running(wk_handle *handle, wk_description *out) {
    uint64_t polls = wk__stat_get(&handle->scheduler.polls);
    const wk_task *address = glimpse_current(handle);
    wk_task task;
    if (!address || !GLIMPSE(task, *address) || (task.state & WK__COMPLETE)) {
        return 0;
    }
    char texts[3][TEXT_SIZE];
    const char *kind = NULL;
    if (task.future.vtable && GLIMPSE(kind, task.future.vtable->name)) {
        kind = glimpse_text(texts[0], kind);
    }
    const char *name = glimpse_text(texts[1], wk__task_name_at(&task, address));
    const char *site = glimpse_text(texts[2], wk_task_site(&task));
    if (glimpse_current(handle) != address || wk__stat_get(&handle->scheduler.polls) != polls) {
        return 0;
    }
    wk__record_add(out, WK__RECORD_BEGIN, task.id, kind, NULL);
    wk__record_add(out, WK__RECORD_STATE, WK_TASK_RUNNING, NULL, NULL);
    wk_describe_label(out, WK_LABEL_NAME, name);
    wk_describe_label(out, WK_LABEL_SITE, site);
    wk_describe_alias(out, WK_OBJECT_KEY(task.future.state)); /* as a language's task would */
    return task.id;
}
