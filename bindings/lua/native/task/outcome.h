/* How a task ends, and who learns of it: its handle, its scope, or a call from C. */
#ifndef WKL_TASK_OUTCOME_H
#define WKL_TASK_OUTCOME_H

#include "task/types.h"

enum { WKL_RUNNING, WKL_RETURNED, WKL_FAILED, WKL_CANCELLED };

/* What wk.spawn returns. Attached to it is the one result, a table of several, or the failure. */
typedef struct wkl_task_object {
    wkl_task *task; /* NULL once that has ended */
    int result_count;
    uint8_t status;
    bool was_joined;
    uint8_t plain_type; /* if not 0, the Lua type of the one result, which is in `number` */
    union {
        lua_Number number;
        bool *is_unclaimed;    /* of a failure: see wkl_leave_unclaimed; or NULL */
        uint64_t cancelled_by; /* of a cancellation: the id of the scope that counts it, or 0 */
    };
} wkl_task_object;

/* Makes an error value of the failure at `index`. May raise. */
typedef void (*wkl_failure_export)(wkl_state *state, lua_State *L, int index, wk_value *out);

/* The future that wk_lua_call returns. It and its task point to each other while both last. */
typedef struct wkl_call {
    wkl_state *state; /* retained */
    wkl_task *task;
    uint64_t task_id; /* for a dump, whose thread may not follow `task` while Lua runs */
    wk_poll (*collect)(void *data, lua_State *L, wk_value *out);
    void *data;
    wkl_failure_export export_failure;
    wk_waker waker;
    wk_poll outcome;
    wk_value result;
    bool has_started;
    bool is_simple; /* `collect` cannot raise for one result that is no object */
    bool starts_in_place;
} wkl_call;

typedef struct wkl_joiner {
    wkl_link link;
    wkl_task *task;
} wkl_joiner;

typedef struct wkl_outcome {
    wkl_task_object *object;
    wkl_anchor object_anchor;
    bool is_unseen;  /* no script has had its handle */
    bool is_main;    /* wk.run takes it */
    bool is_awaited; /* the observer counts it */
} wkl_outcome;

extern const wkl_function wkl_task_primitives[];

/* For a task whose body has left `true, results...` or `false, failure` on its coroutine's stack.
 * If there is nothing to do that takes Lua code or memory, makes that the outcome and returns true.
 */
bool wkl_store_plain_outcome(wkl_task *task);

/* Make a cancellation, or a lack of memory, the task's outcome. They run no Lua. */
void wkl_store_cancellation(wkl_task *task);
void wkl_store_memory_error(wkl_task *task);

/* Ends the task's call as cancelled. The task's cleanup then runs unobserved. */
void wkl_cancel_call_early(wkl_task *task);

/* Tells all who wait that the task has ended. Without an outcome, it counts as cancelled. */
void wkl_retire_outcome(wkl_task *task);

#endif
