/* What lets the parts declare their shares of a state and a task, before those are complete. */
#ifndef WKL_TASK_TYPES_H
#define WKL_TASK_TYPES_H

#include "base/anchor.h"
#include "base/class.h"
#include "base/list.h"

#include <wakeful/describe.h>

typedef struct wkl_state wkl_state;
typedef struct wkl_task wkl_task;

#endif
