/* wk.pool: a LocalPool whose workers each have a Lua state.
 *
 * - Only Send values pass between threads. No thread touches another's lua_State.
 * - A pool is counted: by its Lua object, its parent's list, each thread and each job's wait. So a
 *   worker that cannot be stopped may outlive its parent.
 * - The parent is the thread that made the pool. Fields that are neither atomic nor under a lock
 *   are fixed once the pool has started, unless they name their thread. */
#ifndef WKL_API_POOL_H
#define WKL_API_POOL_H

#include "api/api.h"

#include <pthread.h>
#include <stdatomic.h>
#include <wakeful/inspect.h>
#include <wakeful/local_pool.h>
#include <wakeful/signals.h>

/* How often a worker that stays busy is interrupted. */
#define WKL_INTERRUPT_INTERVAL (100 * WK_MILLISECOND)

typedef struct wkl_pool wkl_pool;

typedef struct wkl_worker {
    wkl_pool *pool;
    struct wkl_worker *next;
    wk_handle *handle;
    pthread_t thread;
    uint64_t thread_name;    /* its wk_thread_self */
    wk_dump_link *dump_link; /* the parent's */

    /* Its own thread's, and that thread's signal handler's. */
    lua_State *L;
    wkl_state *volatile state; /* NULL unless it runs jobs */
    wkl_hook saved_hook;

    pthread_mutex_t lock; /* of the rest */
    bool has_ended;
    size_t interrupters;
    wk_signal *watch; /* while there is an interrupter */
} wkl_worker;

/* How far a close has come. It only goes forward. */
enum { WKL_POOL_OPEN, WKL_POOL_CLOSING, WKL_POOL_PAST_GRACE, WKL_POOL_FORCED, WKL_POOL_GIVEN_UP };

struct wkl_pool {
    atomic_size_t references;
    wk_local_pool *threads;
    wkl_worker *workers;
    uint64_t grace;
    atomic_int phase;
    uint64_t grace_ends;       /* in real time; set by the parent as the close begins */
    _Atomic(wk_status) losses; /* why some cleanup or some write was cut short */
    wkl_link in_state;         /* the parent's */
    size_t waits;              /* the parent's: for jobs */
    bool is_collected;         /* the parent's: no script has it any more */
};

/* What a job's two threads share. It is the `context` of the job's task and its descendants. */
typedef struct wkl_job {
    atomic_size_t references;
    wk_value call;          /* a list: bytecode and nil, or a module and a name; then arguments */
    atomic_bool is_claimed; /* by the worker to start it, or by the parent to withdraw it */
    _Atomic(wkl_worker *) worker;
    atomic_bool is_past_grace;
} wkl_job;

/* pool_worker.c */

typedef struct wkl_pool_plan {
    uint32_t threads;
    uint64_t grace;
    const char *path; /* either may be NULL */
    const char *cpath;
    wk_lua_config config; /* of each worker, but for its set, name and data */
    char problem[256];    /* what a worker has raised as it started */
} wkl_pool_plan;

/* Returns once every worker serves. The pool is then in the state's list, and the caller owns a
 * further reference. */
wk_status wkl_pool_start(wkl_state *state, wkl_pool_plan *plan, wkl_pool **out);

/* Any thread. */
wkl_pool *wkl_pool_retain(wkl_pool *pool);
void wkl_pool_release(wkl_pool *pool);

/* Has the workers cancel their tasks and end, unless that has begun. Does not wait. */
void wkl_pool_stop(wkl_pool *pool);

/* Blocks until the workers of a stopped pool have ended, or are given up. Fails if they are, or if
 * something was cut short. Any thread. */
wk_status wkl_pool_join(wkl_pool *pool);

/* The same on the parent's thread, whose host may have to let go of a lock for it. */
wk_status wkl_pool_join_in_place(const wkl_state *state, wkl_pool *pool);

/* Takes the pools whose workers have ended out of the state's list. */
void wkl_forget_ended_pools(wkl_state *state);

/* pool_interrupt.c: any thread. */

/* Surround the calls of wkl_interrupt_worker, and the time that they need to take effect. */
void wkl_begin_interrupts(wkl_worker *worker);
void wkl_end_interrupts(wkl_worker *worker);

/* Stops the script that the worker is running, if its job or the pool is past the grace. */
void wkl_interrupt_worker(wkl_worker *worker);

/* pool_job.c */

/* Replaces the job at `index`, and all above it, by an opaque value with the `call` of a wkl_job.
 * May raise. */
void wkl_pack_call(lua_State *L, int index);

/* `return wkl_await_job(L, ...);` runs `call`, which it borrows, and waits for its outcome. With
 * `is_task` the running task stands for the job, and is cancelled if that is. */
int wkl_await_job(lua_State *L, wkl_pool *pool, uint32_t worker, const wk_value *call,
                  bool is_task);

/* Has each wait for a job look at its pool again. */
void wkl_wake_job_waits(wkl_state *state);

/* The job that a worker's task descends from, or NULL. `task` may be NULL. Async-signal-safe. */
wkl_job *wkl_job_of(const wkl_task *task);

/* unpack_call(): the items of the running job's call, for wakeful/pool.lua. */
int wkl_unpack_call(lua_State *L);

#endif
