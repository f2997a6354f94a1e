/* Waits: suspending a coroutine for a future, and going on once that has ended.
 *
 * - A task has one wait at a time. Its future is polled outside Lua, so that the coroutine is only
 *   resumed once the wait is over.
 * - Only the `current` coroutine may wait: the task's own, or the innermost one that wk.coroutine
 *   has resumed from there. Those in between relay the wait. */
#ifndef WKL_TASK_WAIT_H
#define WKL_TASK_WAIT_H

#include "task/types.h"

enum { WKL_SCRATCH_SIZE = 96, WKL_START_SLOTS = 4 };

/* Of coroutines. LuaJIT has no such limit of its own, and would run off the C stack. */
enum { WKL_MOST_NESTING = 200 };

/* Ends a wait: pushes the results and returns their number, raises, or ends in another wkl_await.
 * It finds the stack as wkl_await left it. `status` is WK_OK, or that of the error in `result`. The
 * task owns `result` and drops it later, so raising leaks nothing; move out of it to keep it. */
typedef int (*wkl_finish)(lua_State *L, wk_status status, wk_value *result);

enum {
    WKL_WAIT_EXTERNAL = 1, /* something that the runtime cannot see may end it */
    WKL_WAIT_IMMUNE = 2,   /* a cancellation does not end it */
    WKL_WAIT_METERED = 4,  /* the future may not know of the coop budget, so spend it here */
    WKL_WAIT_BARE = 8,     /* see wait.c; `finish` must return a number or boolean as it is */
    WKL_WAIT_PASSIVE = 16, /* its end has no effect, as that of a sleep */
    WKL_WAIT_BEGUN = 32    /* the future may stand for work that began before its first poll */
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

enum { WKL_WAITER_NONE, WKL_WAITER_OWN, WKL_WAITER_INNER };

typedef struct wkl_wait {
    uint8_t phase;
    uint8_t flags;
    bool has_acted; /* some wait of the task has completed, and may have had an effect */
    uint8_t waiter; /* see wkl_waiter */
    union {
        wk_future future; /* see wkl_awaited */
        /* Until the task has a coroutine: its function and the arguments, or their table. */
        wkl_anchor start_values[WKL_START_SLOTS];
    };
    wkl_finish finish;
} wkl_wait;

/* Which of a state's coroutines are being run. */
typedef struct wkl_coroutines {
    lua_State *current; /* the one that may wait for the running task */
    lua_State *resumed; /* the one that the binding itself is resuming from a wait */
    int nesting;        /* of wk.coroutine's resumes, and of a safe state's closes */
} wkl_coroutines;

extern const wkl_function wkl_wait_primitives[];

/* Only without continuations: pops the chunk of wakeful/settle.lua, and runs it. */
void wkl_open_settle(lua_State *L);

/* `return wkl_await(L, future, finish);` waits for `future`, which it takes, and costs no yield if
 * that is ready. Values on the stack stay alive whenever it is polled, so it may borrow strings and
 * objects from there, and its state may lie inside such an object. It is dropped before `finish`
 * runs. If the task is cancelled, the future is cancelled and awaited if it has that slot, and else
 * dropped; then the cancellation is raised in place of `finish`. Outside a task, or where Lua
 * cannot yield, this raises and the future is never polled. */
int wkl_await(lua_State *L, wk_future future, wkl_finish finish);

/* What a future's poll returns for the status of a call such as wk_channel_poll_recv. */
static inline wk_poll wkl_poll_of(wk_status status, wk_value *out) {
    if (status == WK_E_AGAIN) {
        return WK_PENDING;
    }
    return status == WK_OK ? WK_READY : wk_poll_fail(out, status);
}

/* Returns true, or what wkl_fail does. */
int wkl_finish_true(lua_State *L, wk_status status, wk_value *result);

/* The running task, or NULL unless `L` may wait for it. */
wkl_task *wkl_task_that_can_wait(lua_State *L);

/* The same, but these raise the reason. The second drops `future` first, and calls the function
 * `name` in its message unless that is NULL. */
wkl_task *wkl_waiting_task(lua_State *L);
wkl_task *wkl_task_to_await(lua_State *L, wk_future future, const char *name);

/* The slow half of wkl_scratch_for. */
void wkl_make_scratch(lua_State *L, wkl_task *task, wk_future future);

/* wkl_await with WKL_WAIT_ flags, for a task from wkl_waiting_task. */
int wkl_wait_for(lua_State *L, wkl_task *task, wk_future future, wkl_finish finish, uint8_t flags);

/* Returns the top `count` values from a function whose wait would have been bare. */
int wkl_skip_bare_wait(lua_State *L, int count);

/* Lets other work run, then returns no results, or raises if the task is cancelled. */
int wkl_yield(lua_State *L, wkl_task *task);

/* Polls the wait. True if the coroutine can be resumed. */
bool wkl_wait_is_over(wkl_task *task);

/* Readies the task's coroutine to go on after that, and returns how many arguments it gets. */
int wkl_ready_resume(wkl_task *task);

/* Drops the future, if there is one. */
void wkl_wait_clear(wkl_task *task);

/* Whether the value on top of the stack is what a wait yields. */
bool wkl_is_marker(lua_State *L);

/* Whether a coroutine yielded for the task's wait or time slice. If so, its marker is removed. */
bool wkl_take_suspension(wkl_task *task, lua_State *coroutine);

/* Suspends `L` for the wait of the coroutine at index 1, and goes on in the upcall
 * `continue_relay`. */
int wkl_relay(lua_State *L);

#endif
