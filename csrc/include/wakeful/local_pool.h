/* LocalPool: worker threads, each with a runtime and a LocalSet. A task stays on its worker.
 *
 * The pool has one owner, who frees it. Its functions run on any thread. In a forked child, a pool
 * of the parent refuses work with WK_E_FORKED. */
#ifndef WAKEFUL_LOCAL_POOL_H
#define WAKEFUL_LOCAL_POOL_H

#include <wakeful/bound.h>

WK_BEGIN_DECLS

/* A pool of worker threads. */
typedef struct wk_local_pool wk_local_pool;

/* One worker, as the `run` of a wk_local_pool_config sees it. */
typedef struct wk_worker wk_worker;

/* More threads than this fail with WK_E_LIMIT. */
#define WK_MAX_WORKERS 1024U

/* In place of an index: the least loaded worker. */
#define WK_ANY_WORKER UINT32_MAX

/* Zero is the default of every field. What the pointers refer to is read before
 * wk_local_pool_new returns, except `data`, which must last until the workers have ended. */
typedef struct wk_local_pool_config {
    uint32_t size;
    uint32_t threads;                 /* one for each processor that the process may use */
    const wk_runtime_config *runtime; /* of each worker, with its park hooks */
    const wk_local_set_config *set;
    void *data;

    /* On each worker. on_start runs with the worker's handle and set entered. What it stores in
     * `object` is passed to the worker's factories, and to on_stop after its tasks have ended. A
     * failure of on_start fails wk_local_pool_new, and gets no on_stop. */
    wk_status (*on_start)(void *data, uint32_t index, void **object);
    void (*on_stop)(void *data, uint32_t index, void *object);

    /* For a binding with an event loop of its own: the whole life of a worker thread, in place of
     * `runtime`, `set` and the two hooks. It makes a set, drives it until wk_worker_serve ends, and
     * closes it. If it returns without serving, wk_local_pool_new fails with its status. */
    wk_status (*run)(void *data, uint32_t index, wk_worker *worker);
} wk_local_pool_config;

/* Starts the workers in turn, each once the one before it serves. `config` may be NULL. */
WK_API wk_status wk_local_pool_new(const wk_local_pool_config *config, wk_local_pool **out);

/* Refuses new tasks, has each worker cancel its own and drive them for up to `grace`, and waits up
 * to `limit` for the threads to end. Returns WK_E_TIMEOUT if some have not, and may then be
 * repeated. Also fails, once, if a worker's closed streams did not deliver all: see
 * wk_runtime_shutdown. On one of its own workers it does not wait, and returns WK_E_NESTED. A
 * runtime without its time driver allows no grace. */
WK_API wk_status wk_local_pool_shutdown(wk_local_pool *pool, uint64_t grace, uint64_t limit);

/* Tells the workers to end with no grace, unless shutdown came first. Does not wait. */
WK_API void wk_local_pool_free(wk_local_pool *pool);

/* The number of workers. */
WK_API uint32_t wk_local_pool_threads(const wk_local_pool *pool);

/* Live tasks that wk_spawn_pinned sent to the worker; 0 if there is no such worker. */
WK_API uint64_t wk_local_pool_load(wk_local_pool *pool, uint32_t index);

/* Takes `factory` and queues it as a task of the least loaded worker. `join` is as in wk_spawn.
 * Fails with WK_E_CLOSED once shutdown begins, or if no worker's set is open. */
WK_API wk_status wk_spawn_pinned(wk_local_pool *pool, wk_factory factory, wk_join **join);

/* The same on worker `index`, which may be WK_ANY_WORKER. */
WK_API wk_status wk_spawn_pinned_on(wk_local_pool *pool, uint32_t index, wk_factory factory,
                                    wk_join **join);

/* Inside `run`, once: has the pool send tasks to `set`, and `object` to their factories. Returns a
 * Send future that ends at shutdown, with the grace in nanoseconds as an integer (INT64_MAX at
 * the most). Drop it before `run` returns. */
WK_API wk_future wk_worker_serve(wk_worker *worker, wk_local_set *set, void *object);

WK_END_DECLS

#endif
