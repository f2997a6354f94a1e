/* Lua tasks: a coroutine that a task of the state's LocalSet resumes.
 *
 * - The runtime owns a wkl_task and frees it. When it ends, is dropped or loses its state, it lets
 *   go of everything in Lua and its `state` becomes NULL.
 * - A task has a stack of blocks: its own at the root, then each wk.timeout, wk.scope and wk.shield
 *   that it is inside. Cancellation belongs to a block, and reaches inward as far as a shield.
 * - A block that a cancellation was raised in ends by raising, even if its function returns. One in
 *   which none was raised gives its results, and leaves the cancellation to the next wait.
 * - A task has one wait at a time. Its future is polled outside Lua, so that the coroutine is only
 *   resumed once the wait is over.
 * - Only the state's `current` may wait: the task's coroutine, or the innermost one
 *   that wk.coroutine has resumed from there. Those in between pass the wait on. */
#ifndef WKL_TASK_H
#define WKL_TASK_H

#include "state.h"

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
    bool is_timer_armed;
    bool has_deferred;
    bool was_asked;     /* to stop: this block itself, not one around it */
    bool is_past_grace; /* likewise */
    bool is_cancelled;  /* waits in it raise, for its own sake or an outer block's */
    bool is_stopping;   /* it or an outer block is past its grace, so shields no longer hold */
    bool was_handed;    /* a cancellation was raised in it */
    bool
        is_dismissed; /* the script has cancelled it as no longer needed, so its end cuts no work */
} wkl_block;

/* A block of kind WKL_BLOCK_SCOPE. */
typedef struct wkl_scope {
    wkl_block block;
    wkl_link children;
    struct wkl_scope **object; /* the script's userdata, which is cleared at the end */
    wkl_anchor object_anchor;
    wkl_anchor failure;  /* the first */
    size_t cut_children; /* those that its cancellation has ended, and that were still needed */
    bool began_cancelled;
    bool is_joining;
    bool has_failed;     /* join_children has handed out its failure */
    bool has_lost_child; /* to a lack of memory, which left no failure to raise */
} wkl_scope;

enum {
    WKL_WAIT_EXTERNAL = 1, /* something that the runtime cannot see may end it */
    WKL_WAIT_IMMUNE = 2,   /* a cancellation does not end it */
    WKL_WAIT_METERED = 4,  /* the future may not know of the coop budget, so spend it here */
    WKL_WAIT_BARE = 8,     /* see wait.c; `finish` must give a number or boolean as it is */
    WKL_WAIT_PASSIVE = 16  /* its end has no effect, as that of a sleep */
};

typedef enum wkl_wait_phase {
    WKL_PHASE_NONE,
    WKL_PHASE_UNPOLLED, /* Lua may still refuse to yield, so nothing is registered yet */
    WKL_PHASE_PENDING,
    WKL_PHASE_YIELDING,
    WKL_PHASE_DRAINING, /* the future was asked to stop */
    WKL_PHASE_DONE,
    WKL_PHASE_CANCELLED,
    WKL_PHASE_DISTURBED /* a script resumed the coroutine by hand */
} wkl_wait_phase;

typedef struct wkl_wait {
    uint8_t phase;
    uint8_t flags;
    wk_status status;
    wk_future future;
    wkl_finish finish;
    wk_value result;
    lua_State *coroutine;
    wkl_anchor coroutine_anchor; /* if that is not the task's own */
} wkl_wait;

typedef enum wkl_outcome { WKL_RUNNING, WKL_RETURNED, WKL_FAILED, WKL_CANCELLED } wkl_outcome;

/* What wk.spawn gives. Attached to it is the one result, a table of several, or the failure. */
typedef struct wkl_task_object {
    wkl_task *task; /* NULL once that has ended */
    int result_count;
    uint8_t outcome;
    bool was_joined;
    bool is_number; /* before 5.3, attaching costs a table, which a lone number is spared */
    union {
        lua_Number number;
        bool *is_unclaimed; /* of a failure: see wkl_leave_unclaimed; or NULL */
        uint64_t cut_by; /* of a cancellation: the scope that counts it in `cut_children`, or 0 */
    };
} wkl_task_object;

/* The future that wk_lua_call gives. It and its task point to each other while both last. */
typedef struct wkl_call {
    wkl_state *state; /* retained */
    wkl_task *task;
    wk_poll (*collect)(void *data, lua_State *L, wk_value *out);
    void *data;
    wk_waker waker;
    wk_poll outcome;
    wk_value result;
    bool has_started;
} wkl_call;

typedef struct wkl_unwinding wkl_unwinding;

enum { WKL_START_SLOTS = 4 };

struct wkl_task {
    wkl_state *state;
    wk_task *runtime_task;
    wk_context *cx;       /* during a poll */
    lua_State *coroutine; /* NULL until the task first runs */
    wkl_block *innermost;
    int arguments; /* for the coroutine's first resume; negative after that */
    uint32_t timers;
    wkl_wait wait;
    wkl_block root;

    wkl_task_object *object;
    wkl_anchor object_anchor;
    wkl_anchor coroutine_anchor;
    wkl_anchor rethrown;                      /* the failure whose error was last raised again */
    wkl_anchor start_values[WKL_START_SLOTS]; /* the function and its arguments, or their table */
    uint8_t rescues;
    bool is_main;    /* wk.run takes its outcome */
    bool is_awaited; /* counted in the state's `awaited` */
    bool has_acted;  /* it has completed an operation that may have had an effect */

    uint8_t busy_slices; /* in a row, while cancelled */
    bool owes_cancellation;
    bool is_hook_raising;
    uint64_t resumed_at;
    wkl_unwinding *unwinding; /* NULL unless it has swallowed too many cancellations */

    wkl_scope *scope;
    wkl_call *call;
    wk_value context;
    wkl_link in_state;
    wkl_link in_scope;
    wkl_link in_held;
    wkl_link joiners;

    union {
        char bytes[WKL_SCRATCH_SIZE];
        uint64_t alignment;
    } scratch;
};

/* spawn.c */

/* Makes a task of the function at `index` and the values above it, and leaves its handle in their
 * place. `name` may be NULL, and `flags` are WK_SPAWN_ ones. May raise. */
wkl_task *wkl_spawn(wkl_state *state, lua_State *L, int index, const char *name, uint32_t flags);

/* Replaces the top `count` values by a table of them. May raise. */
void wkl_pack(lua_State *L, int count);

/* Gives the task a coroutine that is ready for its first resume. False if memory is short. */
bool wkl_launch(wkl_task *task);
void wkl_forget_start_values(wkl_task *task);

/* task.c */

extern const wk_future_vtable wkl_task_vtable;

/* Ends every task where it stands, with no cleanup. */
void wkl_drop_tasks(wkl_state *state);

static inline void wkl_wake(wkl_task *task) {
    wk_waker_wake(wk_task_waker(task->runtime_task));
}

/* outcome.c */

extern const wkl_class wkl_task_class;

/* Makes a cancellation the task's outcome. Runs no Lua. */
void wkl_store_cancellation(wkl_task *task);

void wkl_wake_joiners(wkl_task *task);

/* Pushes the results of the ended task at `index` and gives their number, or raises its error. */
int wkl_push_outcome(wkl_state *state, lua_State *L, int index);

/* report.c */

/* Has the failure on top of the stack reported, unless it is claimed first. Gives a flag that
 * lasts as long as the failure. May raise. */
bool *wkl_leave_unclaimed(wkl_state *state, lua_State *L);

/* Calls off the report. */
void wkl_claim(wkl_state *state, bool *is_unclaimed);

/* Pops a failure and hands it to wk.on_error. */
void wkl_report(wkl_state *state, lua_State *L);

/* Reports every failure that is still unclaimed. */
void wkl_report_unclaimed(wkl_state *state);
void wkl_stop_collector(wkl_state *state);

/* block.c */

void wkl_block_push(wkl_task *task, wkl_block *block, wkl_block_kind kind);

/* Removes and frees the blocks inside `block`. */
void wkl_pop_blocks_inside(wkl_block *block);

/* Releases what the block holds, short of its own memory. */
void wkl_block_clear(wkl_block *block);

void wkl_cancel(wkl_block *block);

/* Cancels the block with no grace. */
void wkl_force(wkl_block *block);

/* Cancels the blocks whose time has come, and has the others wake the task. */
void wkl_poll_timers(wkl_task *task, bool only_new);

/* Raises a cancellation, which the task's cancelled blocks will remember. */
int wkl_deliver_cancellation(wkl_task *task, lua_State *L);

/* task:cancel() */
void wkl_cancel_by_script(wkl_state *state, wkl_task_object *object);

/* Pops the failure of a scope's body or child, and cancels the scope. Gives false, and leaves the
 * failure, if the scope has a different one already. May raise. */
bool wkl_fail_scope(wkl_scope *scope, lua_State *L);

/* wait.c */

/* The running task. Raises unless `L` may wait for it. */
wkl_task *wkl_waiting_task(lua_State *L);

/* The same in two steps: the running task or NULL, and then the error. */
wkl_task *wkl_task_that_can_wait(const wkl_state *state, lua_State *L);
int wkl_refuse_wait(const wkl_state *state, lua_State *L, const char *name);

/* wkl_await with WKL_WAIT_ flags, for a task that wkl_waiting_task gave. */
int wkl_wait_for(lua_State *L, wkl_task *task, wk_future future, wkl_finish finish, uint8_t flags);

/* Whether a wait that is over already may skip its future. It must then call wkl_skip_wait. */
static inline bool wkl_may_skip_wait(const wkl_task *task) {
    return WKL_KNOWS_YIELDABLE && !task->innermost->is_cancelled && task->cx->budget > 0;
}

static inline void wkl_skip_wait(wkl_task *task) {
    wk_coop_spend(task->cx);
    task->has_acted = true;
}

/* Lets other work run, then gives no results, or raises if the task is cancelled. */
int wkl_yield(lua_State *L, wkl_task *task);

/* Polls the wait. True if the coroutine can be resumed. */
bool wkl_wait_is_over(wkl_task *task);

/* Readies the task's coroutine to go on after that, and gives the resume's number of arguments. */
int wkl_ready_resume(wkl_task *task);

/* Drops the future, if there is one. */
void wkl_wait_clear(wkl_task *task);

/* Whether the value on top of the stack is what a wait yields. */
bool wkl_is_marker(lua_State *L);

/* Whether a coroutine yielded for the task's wait or time slice. If so, its marker is removed. */
bool wkl_take_suspension(wkl_task *task, lua_State *coroutine);

/* Suspends `L` for the wait of the coroutine at index 1, and goes on in wkl_continue_relay. */
int wkl_relay(lua_State *L);

/* Replaces the C function on top of the stack by one that can wait. May raise. */
void wkl_make_waiting(wkl_state *state, lua_State *L, const char *name);

/* unwind.c */

/* Comes before a wait in a cancelled block raises, so that a loop that swallows that is stopped. */
void wkl_count_cancellation(wkl_task *task, lua_State *L);

/* If the task is being stopped for that, has the script in `L` raise as soon as it goes on. `ended`
 * is a coroutine that has just returned to it, or NULL. */
void wkl_keep_unwinding(wkl_task *task, lua_State *L, const lua_State *ended);
void wkl_end_unwinding(wkl_task *task);

/* coroutine.c */

int wkl_continue_relay(lua_State *L);

/* slice.c */

/* Puts the coroutine under the time slice, if the state has one. */
void wkl_watch_coroutine(const wkl_state *state, lua_State *coroutine);

/* Surround each resume of a task in a state that has a time slice. */
void wkl_slice_begin(wkl_task *task);
void wkl_slice_end(wkl_task *task);

/* Keeps a task back until the pre-empted one waits or ends. */
void wkl_hold(wkl_task *task);
void wkl_release_held(wkl_state *state);

/* run.c */

/* Stores a clone of `waker` as the state's observer. */
void wkl_observe(wkl_state *state, wk_waker waker);

/* inspect.c */

/* Pushes the name, wait and stack of every task, as text. May raise. */
void wkl_push_dump(wkl_state *state, lua_State *L);

#endif
