/* A task's life: starting it, resuming its coroutine, and letting go at the end. */
#ifndef WKL_TASK_LIFE_H
#define WKL_TASK_LIFE_H

#include "task/state.h"

enum { WKL_START_SLOTS = 4 };

/* A task gets its coroutine only when it first runs, so a burst of spawns takes little memory. */
typedef struct wkl_life {
    int arguments; /* for the coroutine's first resume; negative after that */
    wkl_anchor start_values[WKL_START_SLOTS]; /* the function and its arguments, or their table */
    wkl_anchor coroutine_anchor;
    wkl_anchor locals; /* the table of wk.context, once it or an ancestor has asked for one */
    uint8_t rescues;
    uint8_t site_offset; /* where the site begins in its label, plus 1; or 0 if that has none */
    bool has_exhausted_memory; /* see memory.c */
} wkl_life;

/* Makes a task of the function at `index` and the values above it, and leaves in their place its
 * handle: a wkl_task_object of class `type`. The state must have been started. May raise. */
wkl_task *wkl_task_new(wkl_state *state, lua_State *L, int index, const wkl_class *type,
                       const wk_spawn_options *options);

/* Ends every task where it stands, with no cleanup. */
void wkl_drop_tasks(wkl_state *state);

#endif
