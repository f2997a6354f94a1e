/* LocalPool, which takes no lock.
 *
 * - Workers start one at a time. Each writes its `set`, `object` and `status` and then clears
 *   `starting`. They never change afterwards.
 * - `grace` is NOT_STOPPING until the first shutdown, which alone sets it.
 * - Whoever sets `is_reaped` joins or detaches all the threads. */
#include "base/alloc.h"
#include "base/sized.h"
#include "base/thread.h"
#include "runtime/handle.h"
#include "runtime/pinned.h"
#include "sys/atomic.h"
#include "sys/clock.h"

#include <uv.h>
#include <wakeful/describe.h>
#include <wakeful/local_pool.h>
#include <wakeful/timer.h>

#define NOT_STOPPING UINT64_MAX

struct wk_worker {
    wk_local_pool *pool;
    pthread_t thread;
    WK__ATOMIC(uint64_t) thread_id;
    bool has_reported; /* its own thread only */
    wk_status status;
    wk_local_set *set;
    void *object;
    WK__ATOMIC(bool) is_serving;
    WK__ATOMIC(uint64_t) load;
    wk_atomic_waker stop;
};

struct wk_local_pool {
    wk__refs refs; /* the owner, each thread and each pinned task */
    wk_local_pool_config config;
    uint32_t generation;
    uint32_t launched;
    WK__ATOMIC(uint32_t) starting;
    WK__ATOMIC(uint32_t) running;
    WK__ATOMIC(uint32_t) turn; /* where the next search begins, which spreads ties */
    WK__ATOMIC(uint64_t) grace;
    WK__ATOMIC(bool) is_reaped;
    WK__ATOMIC(wk_status) stream_failure; /* of a worker's shutdown, until it is reported */
    wk_worker workers[];
};

static size_t size_for(uint32_t threads) {
    return sizeof(wk_local_pool) + threads * sizeof(wk_worker);
}

static bool is_forked(const wk_local_pool *pool) {
    return pool->generation != wk__fork_generation;
}

static void release_pool(wk_local_pool *pool) {
    if (!wk__refs_release(&pool->refs)) {
        return;
    }
    for (uint32_t index = 0; index < pool->config.threads; index++) {
        wk_local_set_release(pool->workers[index].set);
    }
    wk_free(pool, size_for(pool->config.threads));
}

static void count_down(WK__ATOMIC(uint32_t) * count) {
    if (wk__fetch_sub(count, 1) == 1) {
        wk__word_wake(count);
    }
}

static void report(wk_worker *worker, wk_status status) {
    worker->has_reported = true;
    worker->status = status;
    count_down(&worker->pool->starting);
}

static wk_poll poll_service(void *state, wk_context *cx, wk_value *out) {
    wk_worker *worker = state;
    wk_atomic_waker_register(&worker->stop, cx->waker);
    uint64_t grace = wk__load(&worker->pool->grace);
    if (grace == NOT_STOPPING) {
        return WK_PENDING;
    }
    *out = wk_integer((int64_t)grace);
    return WK_READY;
}

static void drop_service(void *state) {
    wk_worker *worker = state;
    wk__store(&worker->is_serving, false);
    wk_atomic_waker_clear(&worker->stop);
}

/* A worker that only waits for work is no task of the user's. */
static void describe_service(void *state, wk_description *out) {
    (void)state;
    wk_describe_proxy(out);
}

wk_future wk_worker_serve(wk_worker *worker, wk_local_set *set, void *object) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND, "pool shutdown", poll_service,
                                            drop_service,  NULL,    describe_service};
    if (!worker || !set || worker->has_reported) {
        return wk_fail(WK_E_INVALID);
    }
    worker->set = wk_local_set_retain(set);
    worker->object = object;
    wk__store(&worker->is_serving, true);
    report(worker, WK_OK);
    return (wk_future){worker, &vtable};
}

/* Serves until shutdown, and then ends every task of the set and of the runtime. Frees the set. */
static void serve(wk_worker *worker, wk_runtime *runtime, wk_local_set *set, void *object) {
    wk_value result;
    wk_status status = wk_runtime_block_on(runtime, wk_worker_serve(worker, set, object), &result);
    uint64_t grace = status == WK_OK ? (uint64_t)result.as.integer : 0;
    uint64_t deadline = wk__time_add(wk__monotonic(), grace);
    wk_value_drop(&result);

    /* The grace is real time, which a paused clock would never use up. */
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_clock_set_mode(handle, WK_CLOCK_REAL);
    wk_runtime_block_on(runtime, wk_local_set_close(set, wk_sleep(handle, grace)), NULL);
    wk_local_set_free(set);
    grace = wk__time_until(deadline, wk__monotonic());
    wk_status streams = WK_OK;
    wk__runtime_shutdown(runtime, grace, grace, &streams);
    if (streams != WK_OK) {
        wk__store(&worker->pool->stream_failure, streams);
    }
}

/* The life of a worker whose pool has no `run`. */
static wk_status run_runtime(void *data, uint32_t index, wk_worker *worker) {
    const wk_local_pool_config *config = &worker->pool->config;
    wk_runtime *runtime = NULL;
    wk_local_set *set = NULL;
    void *object = NULL;
    wk_status status = wk_runtime_new(config->runtime, &runtime);
    status = status == WK_OK ? wk_local_set_new(config->set, &set) : status;
    status = status == WK_OK ? wk_local_set_attach(set, wk_runtime_handle(runtime)) : status;

    wk_handle *outer_handle = wk_handle_enter(wk_runtime_handle(runtime));
    if (status == WK_OK && config->on_start) {
        wk_local_set *outer_set = wk_local_set_enter(set);
        status = config->on_start(data, index, &object);
        wk_local_set_leave(outer_set);
    }
    if (status == WK_OK) {
        serve(worker, runtime, set, object);
    } else {
        wk_local_set_free(set);
    }
    if (status == WK_OK && config->on_stop) {
        config->on_stop(data, index, object);
    }
    wk_handle_leave(outer_handle);
    wk_runtime_free(runtime);
    return status;
}

static void *run_worker(void *data) {
    wk_worker *worker = data;
    wk_local_pool *pool = worker->pool;
    wk__store(&worker->thread_id, wk__thread_id());
    wk_status status = pool->config.run(pool->config.data, worker - pool->workers, worker);
    if (!worker->has_reported) {
        report(worker, status == WK_OK ? WK_E_INVALID : status);
    }
    count_down(&pool->running);
    release_pool(pool);
    wk__thread_will_end();
    return NULL;
}

/* Starts one more thread, and waits for its report. */
static wk_status launch(wk_local_pool *pool) {
    wk_worker *worker = &pool->workers[pool->launched];
    worker->pool = pool;
    wk__refs_retain(&pool->refs);
    wk__fetch_add(&pool->running, 1);
    wk__store(&pool->starting, 1);
    int error = pthread_create(&worker->thread, NULL, run_worker, worker);
    if (error) {
        wk__fetch_sub(&pool->refs, 1);
        count_down(&pool->running);
        return wk_status_from_errno(error);
    }
    pool->launched++;
    wk__count_wait(&pool->starting, 0, WK_FOREVER);
    return worker->status;
}

wk_status wk_local_pool_new(const wk_local_pool_config *config, wk_local_pool **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_local_pool_config copy;
    wk_status status = wk__sized_read(&copy, sizeof copy, config);
    if (status != WK_OK || copy.threads > WK_MAX_WORKERS) {
        return status == WK_OK ? WK_E_LIMIT : status;
    }
    if (copy.threads == 0) {
        copy.threads = (uint32_t)wk__min(uv_available_parallelism(), WK_MAX_WORKERS);
    }
    copy.run = copy.run ? copy.run : run_runtime;
    wk_local_pool *pool = wk__alloc_zeroed(size_for(copy.threads));
    if (!pool) {
        return WK_E_NO_MEMORY;
    }
    (void)wk__thread_id(); /* from now on, forks are counted */
    *pool = (wk_local_pool){
        .refs = 1, .config = copy, .generation = wk__fork_generation, .grace = NOT_STOPPING};
    while (status == WK_OK && pool->launched < copy.threads) {
        status = launch(pool);
    }
    if (status != WK_OK) {
        wk_local_pool_shutdown(pool, 0, WK_FOREVER);
        wk_local_pool_free(pool);
        return status;
    }
    *out = pool;
    return WK_OK;
}

static void stop_workers(wk_local_pool *pool, uint64_t grace) {
    uint64_t expected = NOT_STOPPING;
    if (wk__cas(&pool->grace, &expected, wk__min(grace, INT64_MAX))) {
        for (uint32_t index = 0; index < pool->launched; index++) {
            wk_atomic_waker_wake(&pool->workers[index].stop);
        }
    }
}

wk_status wk_local_pool_shutdown(wk_local_pool *pool, uint64_t grace, uint64_t limit) {
    if (!pool || is_forked(pool)) {
        return pool ? WK_E_FORKED : WK_E_INVALID;
    }
    stop_workers(pool, grace);
    for (uint32_t index = 0; index < pool->launched; index++) {
        if (wk__load(&pool->workers[index].thread_id) == wk__thread_id()) {
            return WK_E_NESTED;
        }
    }
    if (!wk__count_wait(&pool->running, 0, wk__time_add(wk__monotonic(), limit))) {
        return WK_E_TIMEOUT;
    }
    if (!wk__swap(&pool->is_reaped, true)) {
        for (uint32_t index = 0; index < pool->launched; index++) {
            pthread_join(pool->workers[index].thread, NULL);
        }
    }
    return wk__swap(&pool->stream_failure, WK_OK);
}

void wk_local_pool_free(wk_local_pool *pool) {
    if (!pool || is_forked(pool)) {
        return;
    }
    stop_workers(pool, 0);
    if (!wk__swap(&pool->is_reaped, true)) {
        for (uint32_t index = 0; index < pool->launched; index++) {
            pthread_detach(pool->workers[index].thread);
        }
    }
    release_pool(pool);
}

uint32_t wk_local_pool_threads(const wk_local_pool *pool) {
    return pool ? pool->config.threads : 0;
}

uint64_t wk_local_pool_load(wk_local_pool *pool, uint32_t index) {
    return pool && index < pool->config.threads ? wk__load(&pool->workers[index].load) : 0;
}

/* A worker outlives its set if an unjoined failure closes that. */
static bool takes_tasks(wk_worker *worker) {
    return wk__load(&worker->is_serving) && wk_local_set_check(worker->set) != WK_E_CLOSED;
}

/* Returns NULL if none serves. */
static wk_worker *least_loaded(wk_local_pool *pool) {
    uint32_t threads = pool->config.threads;
    uint32_t first = wk__fetch_add(&pool->turn, 1) % threads;
    wk_worker *best = NULL;
    uint64_t best_load = UINT64_MAX;
    for (uint32_t step = 0; step < threads && best_load > 0; step++) {
        wk_worker *worker = &pool->workers[(first + step) % threads];
        uint64_t load = wk__load(&worker->load);
        if (load < best_load && takes_tasks(worker)) {
            best = worker;
            best_load = load;
        }
    }
    return best;
}

static wk_status choose(wk_local_pool *pool, uint32_t index, wk_worker **out) {
    if (!pool || (index != WK_ANY_WORKER && index >= pool->config.threads)) {
        return WK_E_INVALID;
    }
    if (is_forked(pool)) {
        return WK_E_FORKED;
    }
    *out = index == WK_ANY_WORKER ? least_loaded(pool) : &pool->workers[index];
    bool is_open = *out && takes_tasks(*out) && wk__load(&pool->grace) == NOT_STOPPING;
    return is_open ? WK_OK : WK_E_CLOSED;
}

static wk_status lend_object(void *owner, void **object) {
    wk_worker *worker = owner;
    *object = worker->object;
    /* A spawn that raced the shutdown may arrive after the worker has cancelled its tasks. */
    return wk__load(&worker->is_serving) ? WK_OK : WK_E_CANCELLED;
}

static void lower_load(void *owner) {
    wk_worker *worker = owner;
    wk__fetch_sub(&worker->load, 1);
    release_pool(worker->pool);
}

wk_status wk_spawn_pinned_on(wk_local_pool *pool, uint32_t index, wk_factory factory,
                             wk_join **join) {
    static const wk__lender lender = {lend_object, lower_load};
    wk_worker *worker = NULL;
    wk_status status = factory.make ? choose(pool, index, &worker) : WK_E_INVALID;
    if (status != WK_OK) {
        wk__factory_drop(factory);
        if (join) {
            *join = NULL;
        }
        return status;
    }
    wk__refs_retain(&pool->refs);
    wk__fetch_add(&worker->load, 1);
    return wk__spawn_factory(worker->set, factory, &lender, worker, join);
}

wk_status wk_spawn_pinned(wk_local_pool *pool, wk_factory factory, wk_join **join) {
    return wk_spawn_pinned_on(pool, WK_ANY_WORKER, factory, join);
}
