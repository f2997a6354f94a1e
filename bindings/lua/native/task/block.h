/* Blocks, and how cancellation spreads through them.
 *
 * - A task has a stack of blocks: its own at the root, then each wk.timeout, wk.scope and wk.shield
 *   that it is inside. Cancellation belongs to a block, and reaches inward as far as a shield.
 * - A block that a cancellation was raised in ends by raising, even if its function returns. One in
 *   which none was raised returns its results, and leaves the cancellation to the next wait. */
#ifndef WKL_TASK_BLOCK_H
#define WKL_TASK_BLOCK_H

#include "task/types.h"

typedef enum wkl_block_kind {
    WKL_BLOCK_TASK,
    WKL_BLOCK_TIMEOUT,
    WKL_BLOCK_SCOPE,
    WKL_BLOCK_SHIELD
} wkl_block_kind;

typedef struct wkl_block {
    struct wkl_block *outer;
    struct wkl_block *inner;
    wkl_task *task;
    uint64_t id;     /* how the Lua side names it; never reused in a state */
    wk_timer *timer; /* the timeout's deadline; after a cancellation, the end of the grace */
    uint32_t raised; /* how many cancellations its waits have raised: see unwind.c */
    uint8_t kind;
    bool is_cancelled; /* waits in it raise, for its own sake or an outer block's */
    bool is_timer_armed : 1;
    bool has_deferred : 1;
    bool was_requested : 1; /* this block itself was cancelled, not only one around it */
    bool is_past_grace : 1; /* likewise, and with no grace left */
    bool is_forced : 1;     /* it or an outer block is past its grace, so shields no longer hold */
    bool was_delivered : 1; /* a cancellation was raised in it */
    bool is_dismissed : 1;  /* the script cancelled it as no longer needed, so no work is lost */
    bool is_overdue : 1;    /* see wkl_mark_overdue */
} wkl_block;

/* A block of kind WKL_BLOCK_TIMEOUT. */
typedef struct wkl_timeout {
    wkl_block block;
    uint64_t delay;
    wkl_anchor failure; /* made at the wait that it cut off */
} wkl_timeout;

/* A block of kind WKL_BLOCK_SCOPE. */
typedef struct wkl_scope {
    wkl_block block;
    wkl_link children;
    struct wkl_scope **object; /* the script's userdata, which is cleared at the end */
    wkl_anchor object_anchor;
    wkl_anchor failure;        /* the first */
    size_t cancelled_children; /* ended by its cancellation, although still needed */
    bool began_cancelled;
    bool has_dismissed; /* itself or a child */
    bool is_joining;
    bool has_failed;     /* join_children has returned its failure */
    bool has_lost_child; /* to a lack of memory, which left no failure to raise */
} wkl_scope;

typedef struct wkl_blocks {
    wkl_block *innermost;
    wkl_block root;
} wkl_blocks;

static inline size_t wkl_block_size(wkl_block_kind kind) {
    if (kind == WKL_BLOCK_SCOPE) {
        return sizeof(wkl_scope);
    }
    return kind == WKL_BLOCK_TIMEOUT ? sizeof(wkl_timeout) : sizeof(wkl_block);
}

void wkl_block_push(wkl_task *task, wkl_block *block, wkl_block_kind kind);
wk_status wkl_block_start_timer(wkl_block *block, uint64_t delay);

/* The task's block with that id, or NULL. `task` may be NULL. */
wkl_block *wkl_find_block(const wkl_task *task, uint64_t id);

/* Removes and frees the blocks inside `block`. */
void wkl_pop_blocks_inside(wkl_block *block);

/* Releases every block of a task that has ended, and takes it out of its scope. */
void wkl_retire_blocks(wkl_task *task);

void wkl_cancel(wkl_block *block);

/* Cancels the block with no grace. */
void wkl_force(wkl_block *block);

/* Has the grace of each cancelled block begin anew. */
void wkl_renew_grace(wkl_task *task);

/* Cancels the blocks whose time has come, and has the others wake the task. */
void wkl_poll_timers(wkl_task *task, bool only_new);

/* Raises a cancellation, which the task's cancelled blocks will remember. */
int wkl_deliver_cancellation(wkl_task *task, lua_State *L);

/* Pushes the failure that an expired timeout ends with. May raise. */
void wkl_push_timeout_failure(const wkl_timeout *timeout, lua_State *L);

/* Records such a raise in `block` and the cancelled blocks around it. Stops at a scope, which
 * decides at its end whether the cancellation goes further. */
void wkl_mark_delivered(wkl_block *block);

/* Whether a cancellation has been raised in the running task, at or inside `outermost`. */
bool wkl_is_handling_cancellation(const wkl_state *state, const wkl_block *outermost);

/* A script that cancels a scope or a child has what it wanted from it, and a cancellation from
 * outside must not take that away. Returns false if it only reacts to such a cancellation. */
bool wkl_dismiss(const wkl_state *state, wkl_scope *scope);

/* A scope that begins in a cancelled block can dismiss its children and return, with no wait that
 * raises. It then marks the cancelled blocks around it, in which the next scope raises before it
 * does anything. So its results are kept, and a loop of such scopes still ends. */
void wkl_mark_overdue(wkl_block *block);
bool wkl_is_overdue(const wkl_block *block);

/* Pops the failure of a scope's body or child, and cancels the scope. Returns false, and leaves the
 * failure, if the scope has a different one already. May raise. */
bool wkl_fail_scope(wkl_scope *scope, lua_State *L);

#endif
