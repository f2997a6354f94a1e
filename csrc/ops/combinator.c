#include "ops/combinator.h"

#include "runtime/handle.h"
#include "task/task.h"

static wk__scheduler *current_scheduler(void) {
    wk_task *task = wk_task_current();
    wk_handle *handle = wk_handle_current();
    if (task) {
        return task->scheduler;
    }
    return handle ? &handle->scheduler : NULL;
}

void wk__discard_outcome(wk_poll outcome, wk_value *value, const char *name) {
    wk_status status = outcome == WK_FAILED ? wk_error_status(value) : WK_OK;
    bool is_plain_timeout = status == WK_E_TIMEOUT && wk_error_cause(value)->kind == WK_NIL;
    if (status != WK_OK && status != WK_E_CANCELLED && !is_plain_timeout) {
        wk__report_future(current_scheduler(), name, value);
    }
    wk_value_drop(value);
}
