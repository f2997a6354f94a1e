/* A pool's threads: their start, the life of each one's Lua state, and their end. */
#include "api/pool.h"

#include <stdio.h>

/* After the grace, a busy script first gets a cancellation and time for its cleanup. */
#define FORCE_AFTER WK_SECOND
#define GIVE_UP_AFTER (3 * WK_SECOND / 2)

wkl_pool *wkl_pool_retain(wkl_pool *pool) {
    atomic_fetch_add(&pool->references, 1);
    return pool;
}

void wkl_pool_release(wkl_pool *pool) {
    if (atomic_fetch_sub(&pool->references, 1) != 1) {
        return;
    }
    wk_local_pool_free(pool->threads);
    while (pool->workers != NULL) {
        wkl_worker *worker = pool->workers;
        pool->workers = worker->next;
        wk_handle_release(worker->handle);
        pthread_mutex_destroy(&worker->lock);
        wk_free(worker, sizeof *worker);
    }
    wk_free(pool, sizeof *pool);
}

/* On the parent's stack, so a worker reads it only before it serves. Workers start in turn. */
typedef struct launch {
    wkl_pool *pool;
    wkl_pool_plan *plan;
    const wkl_state *parent;
    wkl_worker **end; /* of the pool's list */
    wk_lua_config config;
    uint32_t number; /* from 1 */
    wk_status status;
} launch;

static void set_text(lua_State *L, const char *name, const char *text) {
    if (text != NULL) {
        lua_pushstring(L, text);
        lua_setfield(L, -2, name);
    }
}

static int open_libraries(lua_State *L) {
    launch *self = lua_touserdata(L, 1);
    luaL_openlibs(L);
    lua_getglobal(L, "package");
    set_text(L, "path", self->plan->path);
    set_text(L, "cpath", self->plan->cpath);
    self->status = self->parent->upcalls->open(L, &self->config);
    if (self->status != WK_OK) {
        return 0;
    }
    wkl_push_integer(L, self->number);
    lua_setfield(L, -2, "worker");
    if (self->config.prepare_worker != NULL) {
        lua_pushcfunction(L, self->config.prepare_worker);
        lua_call(L, 0, 0);
    }
    return 0;
}

static wk_status open_lua(launch *self, wkl_worker *worker, wk_local_set *set) {
    char name[128];
    const char *parent = self->parent->config.name;
    (void)snprintf(name, sizeof name, "worker %u%s%.100s", self->number,
                   parent != NULL ? " of " : "", parent != NULL ? parent : "");
    self->config = self->plan->config;
    self->config.name = name;
    self->config.set = set;
    self->config.data = worker;
    lua_State *L = worker->L = luaL_newstate();
    if (L == NULL || wkl_open_compat(L) != LUA_OK) {
        return WK_E_NO_MEMORY;
    }
    if (wkl_protected(L, open_libraries, self, 0, 0) != LUA_OK) {
        (void)snprintf(self->plan->problem, sizeof self->plan->problem, "%s",
                       lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "");
        return WK_E_FAILED;
    }
    worker->state = wkl_state_find(L);
    return self->status;
}

static uint64_t real_time_after(uint64_t delay) {
    uint64_t now = wkl_real_now();
    return delay < WK_FOREVER - now ? now + delay : WK_FOREVER;
}

static uint64_t real_time_until(uint64_t deadline) {
    uint64_t now = wkl_real_now();
    return deadline > now ? deadline - now : 0;
}

static void note_loss(wkl_pool *pool, wk_status status) {
    if (status != WK_OK) {
        atomic_store(&pool->losses, status);
    }
}

/* Serves until the pool is stopped, and then ends the tasks. Returns the end of the grace. */
static uint64_t serve(wkl_worker *self, wk_worker *thread, wk_runtime *runtime, wk_local_set *set) {
    wkl_pool *pool = self->pool;
    (void)wk_runtime_block_on(runtime, wk_worker_serve(thread, set, self), NULL);
    uint64_t deadline = real_time_after(pool->grace);
    note_loss(pool, wk_runtime_block_on(runtime, wk_lua_close(self->L, pool->grace), NULL));
    /* Lua's tasks are gone. The set's own have yet to pass on the jobs' outcomes. */
    wk_future limit = wk_sleep(self->handle, FORCE_AFTER);
    (void)wk_runtime_block_on(runtime, wk_local_set_close(set, limit), NULL);
    return deadline;
}

static wk_status run_worker(void *data, uint32_t index, wk_worker *thread) {
    launch *start = data;
    wkl_worker *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return WK_E_NO_MEMORY;
    }
    wkl_pool *pool = wkl_pool_retain(start->pool);
    *self = (wkl_worker){.pool = pool, .thread = pthread_self(), .thread_name = wk_thread_self()};
    pthread_mutex_init(&self->lock, NULL);
    *start->end = self;
    start->end = &self->next;
    start->number = index + 1;

    wk_runtime *runtime = NULL;
    wk_local_set *set = NULL;
    wk_status status = wk_runtime_new(NULL, &runtime);
    if (status == WK_OK) {
        self->handle = wk_handle_retain(wk_runtime_handle(runtime));
        status = wk_local_set_new(NULL, &set);
    }
    status = status == WK_OK ? wk_local_set_attach(set, self->handle) : status;
    status = status == WK_OK ? open_lua(start, self, set) : status;
    uint64_t deadline = status == WK_OK ? serve(self, thread, runtime, set) : 0;

    self->state = NULL;
    if (self->L != NULL) {
        lua_close(self->L);
    }
    wk_local_set_free(set);
    if (status == WK_OK) {
        /* Streams that lua_close has closed may have bytes to deliver. */
        uint64_t left = real_time_until(deadline);
        note_loss(pool, wk_runtime_shutdown(runtime, left, left));
    }
    wk_runtime_free(runtime);
    pthread_mutex_lock(&self->lock);
    self->has_ended = true;
    pthread_mutex_unlock(&self->lock);
    wkl_pool_release(pool);
    return status;
}

wk_status wkl_pool_start(wkl_state *state, wkl_pool_plan *plan, wkl_pool **out) {
    wkl_pool *pool = wk_alloc(sizeof *pool);
    if (pool == NULL) {
        return WK_E_NO_MEMORY;
    }
    *pool = (wkl_pool){.references = 1, .grace = plan->grace};
    launch start = {.pool = pool, .plan = plan, .parent = state, .end = &pool->workers};
    wk_local_pool_config config = {
        .size = sizeof config, .threads = plan->threads, .data = &start, .run = run_worker};
    wk_status status = wk_local_pool_new(&config, &pool->threads);
    if (status != WK_OK) {
        wkl_pool_release(pool);
        return status;
    }
    for (wkl_worker *worker = pool->workers; worker != NULL; worker = worker->next) {
        /* Short of memory, dumps miss the worker. */
        (void)wk_dump_link_new(state->handle, worker->handle, &worker->dump_link);
    }
    wkl_list_append(&state->pools, &pool->in_state);
    *out = wkl_pool_retain(pool);
    return WK_OK;
}

/* Waits up to `limit` for the threads. Each reads its grace from our pool, not the core's. */
static wk_status await_threads(const wkl_pool *pool, uint64_t limit) {
    return wk_local_pool_shutdown(pool->threads, 0, limit);
}

static void advance(wkl_pool *pool, int phase) {
    int seen = atomic_load(&pool->phase);
    while (seen < phase && !atomic_compare_exchange_weak(&pool->phase, &seen, phase)) {
    }
}

void wkl_pool_stop(wkl_pool *pool) {
    if (atomic_load(&pool->phase) == WKL_POOL_OPEN) {
        pool->grace_ends = real_time_after(pool->grace);
        advance(pool, WKL_POOL_CLOSING);
        (void)await_threads(pool, 0);
    }
}

static void for_each_worker(const wkl_pool *pool, void (*action)(wkl_worker *worker)) {
    for (wkl_worker *worker = pool->workers; worker != NULL; worker = worker->next) {
        action(worker);
    }
}

/* Counts waits and not time, so that a machine that has stood still gives up on nobody. */
static wk_status stop_busy_workers(wkl_pool *pool) {
    wk_status status = WK_E_TIMEOUT;
    for_each_worker(pool, wkl_begin_interrupts);
    for (uint64_t late = 0; late < GIVE_UP_AFTER && status == WK_E_TIMEOUT;
         late += WKL_INTERRUPT_INTERVAL) {
        advance(pool, late < FORCE_AFTER ? WKL_POOL_PAST_GRACE : WKL_POOL_FORCED);
        for_each_worker(pool, wkl_interrupt_worker);
        status = await_threads(pool, WKL_INTERRUPT_INTERVAL);
    }
    for_each_worker(pool, wkl_end_interrupts);
    if (status == WK_E_TIMEOUT) {
        advance(pool, WKL_POOL_GIVEN_UP);
    }
    return status;
}

wk_status wkl_pool_join(wkl_pool *pool) {
    if (atomic_load(&pool->phase) == WKL_POOL_GIVEN_UP) {
        return WK_E_TIMEOUT;
    }
    wk_status status = await_threads(pool, real_time_until(pool->grace_ends));
    /* A worker that is not busy ends by itself just after the grace. */
    status = status == WK_E_TIMEOUT ? await_threads(pool, WKL_INTERRUPT_INTERVAL) : status;
    status = status == WK_E_TIMEOUT ? stop_busy_workers(pool) : status;
    return status == WK_OK ? atomic_load(&pool->losses) : status;
}

typedef struct joining {
    wkl_pool *pool;
    wk_status status;
} joining;

static void join(void *data) {
    joining *self = data;
    self->status = wkl_pool_join(self->pool);
}

wk_status wkl_pool_join_in_place(const wkl_state *state, wkl_pool *pool) {
    joining self = {.pool = pool};
    if (state->config.run_blocking != NULL) {
        state->config.run_blocking(state->config.data, join, &self);
    } else {
        join(&self);
    }
    return self.status;
}

static void unlink_dump(wkl_worker *worker) {
    wk_dump_link_free(worker->dump_link);
    worker->dump_link = NULL;
}

static void forget(wkl_pool *pool) {
    for_each_worker(pool, unlink_dump);
    wkl_unlink(&pool->in_state);
    wkl_pool_release(pool);
}

void wkl_forget_ended_pools(wkl_state *state) {
    for (wkl_link *link = state->pools.after; link != &state->pools;) {
        wkl_pool *pool = WKL_ITEM(link, wkl_pool, in_state);
        link = link->after;
        if (atomic_load(&pool->phase) != WKL_POOL_OPEN && await_threads(pool, 0) != WK_E_TIMEOUT) {
            forget(pool);
        }
    }
}

/* The finalizers have stopped them all, so their graces run side by side. */
void wkl_close_pools(wkl_state *state) {
    for (wkl_link *link = state->pools.after; link != &state->pools;) {
        wkl_pool *pool = WKL_ITEM(link, wkl_pool, in_state);
        link = link->after;
        bool was_reported = atomic_load(&pool->phase) == WKL_POOL_GIVEN_UP;
        wkl_pool_stop(pool);
        wk_status status = wkl_pool_join_in_place(state, pool);
        if (status != WK_OK && status != WK_E_FORKED && !was_reported) {
            fprintf(stderr, "wakeful: a pool that was left open did not end cleanly: %s\n",
                    wk_status_message(status));
        }
        forget(pool);
    }
}

void wkl_dump_pools(const wkl_state *state, wk_dump *dump) {
    for (wkl_link *link = state->pools.after; link != &state->pools; link = link->after) {
        const wkl_pool *pool = WKL_ITEM(link, wkl_pool, in_state);
        for (const wkl_worker *worker = pool->workers; worker != NULL; worker = worker->next) {
            if (!pool->is_collected && !wk_handle_is_closed(worker->handle)) {
                (void)wk_dump_add_runtime(dump, worker->handle, WK_DUMP_PATIENCE);
            }
        }
    }
}
