#include "task/report.h"

#include "base/alloc.h"
#include "task/task.h"

#include <inttypes.h>
#include <stdio.h>

static void print_failure(uint64_t id, const char *name, const char *site, const wk_value *error) {
    (void)fprintf(stderr, "wakeful: task %" PRIu64 "%s%s%s%s failed, and nobody joined it: %s\n",
                  id, name ? " " : "", name ? name : "", site ? " from " : "", site ? site : "",
                  wk_error_message(error));
}

static void report(wk__scheduler *scheduler, wk_task *task, const wk_value *error) {
    const wk_task_hooks *hooks = wk__load(&scheduler->hooks);
    if (hooks->on_failure) {
        hooks->on_failure(hooks->data, task, error);
    } else {
        print_failure(task->id, wk_task_name(task), task->site, error);
    }
    if (scheduler->unjoined == WK_UNJOINED_SHUTDOWN) {
        wk__store(&scheduler->wants_close, true);
        scheduler->ops->notify(scheduler);
    }
}

WK__COLD void wk__report_task(wk_task *task) {
    report(task->scheduler, task, &task->result);
}

/* A task that has ended, for the hook to look at. The caller owns its one reference. */
static wk_task *new_placeholder(const char *name) {
    size_t bytes = sizeof(wk_task) + strlen(name) + 1;
    wk_task *task = wk__alloc_zeroed(bytes);
    if (task) {
        task->state = WK__COMPLETE | WK__ONE_REF;
        task->bytes = (uint32_t)bytes;
        task->name_offset = sizeof(wk_task);
        memcpy(task->trailing, name, bytes - sizeof(wk_task));
    }
    return task;
}

void wk__report_future(wk__scheduler *scheduler, const char *name, const wk_value *error) {
    wk_task *task = scheduler ? new_placeholder(name) : NULL;
    if (task) {
        report(scheduler, task, error);
        wk_task_release(task);
    } else {
        print_failure(0, name, NULL, error);
    }
}
