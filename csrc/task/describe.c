#include "task/describe.h"

#include "sys/clock.h"

#include <stdio.h>
#include <wakeful/inspect.h>

/* A task that is ending has no future any more. */
static const char *future_name(const wk_task *task) {
    return task->future.vtable ? task->future.vtable->name : NULL;
}

void wk__task_describe(wk_task *task, bool is_running, wk_description *out) {
    bool is_waiting = !(wk__load(&task->state) & WK__ACTIVE);
    uint64_t since = wk__stat_get(&task->since);
    uint32_t state = is_waiting ? WK_TASK_WAITING : WK_TASK_READY;
    wk__record_add(out, WK__RECORD_BEGIN, task->id, future_name(task), NULL);
    wk__record_add(out, WK__RECORD_STATE, is_running ? WK_TASK_RUNNING : state, NULL, NULL);
    wk_describe_label(out, WK_LABEL_NAME, wk_task_name(task));
    wk_describe_label(out, WK_LABEL_SITE, wk_task_site(task));
    if (is_waiting && since != 0) {
        wk_describe_waited(out, wk__monotonic() - since);
    }
    if (is_running && out->flush) {
        out->flush(out); /* its name is safe then, whatever its frames hold */
    }
    out->may_be_proxy = !is_running && !wk_task_name(task) && !wk_task_site(task);
    if (!wk__describe_in_place(out, task->future)) {
        wk_describe_wait(out, task->waiting_on ? task->waiting_on : "its waker", NULL);
    }
}

void wk__scheduler_describe(wk__scheduler *scheduler, const wk_task *running, wk_description *out) {
    wk__list_each (link, &scheduler->owned) {
        wk_task *task = wk__task_of(link);
        if (!task->is_daemon && task != running) {
            wk__task_describe(task, false, out);
        }
    }
}

void wk__task_title(wk_task *task, char title[WK__TITLE_SIZE]) {
    wk__labels labels = {.name = "task"};
    wk_description out = {.brief = &labels};
    wk_describe_label(&out, WK_LABEL_NAME, future_name(task));
    wk_describe_label(&out, WK_LABEL_NAME, wk_task_site(task));
    wk_describe_label(&out, WK_LABEL_NAME, wk_task_name(task));
    wk__describe_in_place(&out, task->future);
    (void)snprintf(title, WK__TITLE_SIZE, *labels.owner ? "%s [%s]" : "%s%s", labels.name,
                   labels.owner);
}
