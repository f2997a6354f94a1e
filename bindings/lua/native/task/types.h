/* What lets the parts declare their shares of a state and a task, before those are complete. */
#ifndef WKL_TASK_TYPES_H
#define WKL_TASK_TYPES_H

#include "base/anchor.h"
#include "base/class.h"
#include "base/list.h"

#include <wakeful/describe.h>

typedef struct wkl_state wkl_state;
typedef struct wkl_task wkl_task;

/* wk_value_drop for a value that seldom owns anything, and is not read again. */
static inline void wkl_drop_value(wk_value *value) {
    if (value->kind > WK_FLOAT) {
        wk_value_drop(value);
    }
}

#endif
