/* A task's life: starting it, resuming its coroutine, and letting go at the end. */
#ifndef WKL_TASK_LIFE_H
#define WKL_TASK_LIFE_H

#include "task/state.h"

/* Where a task's function lies on its coroutine's stack, if it has one but has not begun. */
enum { WKL_FUNCTION_INDEX = WKL_HAS_CONTINUATIONS ? 3 : 2 };

/* Unless there is a spare, a task gets its coroutine when it first runs. */
typedef struct wkl_life {
    int arguments; /* for the coroutine's first resume; negative after that */
    wkl_anchor coroutine_anchor;
    uint8_t rescues;
    uint8_t site_offset; /* where the site begins in its label, plus 1; or 0 if that has none */
    bool has_begun : 1;
    bool is_metered : 1;           /* as its state is, which may be gone */
    bool is_ending : 1;            /* its body has returned, or has been replaced */
    bool is_pinned : 1;            /* see spare.h */
    bool has_exhausted_memory : 1; /* see memory.c */
} wkl_life;

/* Makes a task of the function at `index` and the values above it, and leaves in their place its
 * handle: a wkl_task_object of class `type`. A task that is spawned idle is a call from C: it
 * has an annex, and leaves nothing. The state must have been started. May raise, and returns the
 * runtime's refusal, after which the stack from `index` on is in disorder. */
wk_status wkl_task_new(wkl_state *state, lua_State *L, int index, const wkl_class *type,
                       const char *name, uint32_t flags, wkl_task **out);

/* True if that cannot raise for a call of `count` values, since all that it needs is at hand. */
bool wkl_is_ready_for_call(const wkl_state *state, int count);

/* Ends every task where it stands, with no cleanup. */
void wkl_drop_tasks(wkl_state *state);

#endif
