/* The blocking pool.
 *
 * - The lock guards the queue, both lists of workers and `last_ended`. No job runs or is dropped
 *   under it.
 * - A job is queued only while some thread is alive to take it. A thread ends only when it finds
 *   the queue empty, and leaves the lists in that same step.
 * - A thread that ends joins the one that ended before it. So joining the last joins them all, and
 *   at most one waits to be joined.
 * - In a forked child the threads are gone and the lock may be held, so nothing touches either. */
#include "runtime/blocking.h"

#include "base/alloc.h"
#include "runtime/handle.h"
#include "sync/oneshot.h"
#include "sys/clock.h"
#include "sys/thread.h"

#include <wakeful/blocking.h>

/* On its thread's stack. */
typedef struct worker {
    pthread_t thread;
    wk__link in_workers;
    wk__link in_idle;
    WK__ATOMIC(uint32_t) is_called;
} worker;

typedef struct job {
    wk__link link;
    wk_oneshot *outcome; /* NULL for wk__blocking_continue */
    wk_blocking_work work;
    void (*drop)(void *data);
    void *data;
} job;

static wk_handle *handle_of(wk__blocking *pool) {
    return wk__container_of(pool, wk_handle, blocking);
}

static bool is_forked(wk__blocking *pool) {
    return wk__driver_is_forked(&handle_of(pool)->driver);
}

void wk__blocking_init(wk__blocking *pool, uint32_t max_threads, uint64_t keep_alive) {
    *pool = (wk__blocking){.max_threads = max_threads, .keep_alive = keep_alive};
    wk__list_init(&pool->queue);
    wk__list_init(&pool->workers);
    wk__list_init(&pool->idle);
}

void wk__blocking_destroy(wk__blocking *pool) {
    if (pool->has_ended && !is_forked(pool)) {
        pthread_detach(pool->last_ended);
    }
}

/* Takes `value`, and frees the job. The data goes first, so that it is gone for whoever awaits. */
static void finish(wk__blocking *pool, job *self, wk_status status, wk_value value) {
    if (self->drop) {
        self->drop(self->data);
    }
    if (!wk_value_is_send(&value)) {
        wk_value_drop(&value);
        status = status == WK_OK ? WK_E_NOT_SEND : status;
    }
    if (status == WK_OK) {
        wk_oneshot_send(self->outcome, &value);
    } else {
        value = value.kind == WK_ERROR ? value : wk_error_new(status, NULL, value);
        wk_oneshot_fail(self->outcome, &value);
    }
    wk_value_drop(&value);
    wk_oneshot_free(self->outcome);

    wk__delete(self);
    wk__fetch_sub(&pool->jobs, 1);
    wk__handle_unpark(handle_of(pool));
}

static void run(wk__blocking *pool, job *self) {
    wk_value value = wk_nil();
    wk_status status = WK_E_CANCELLED;
    if (!self->outcome || !wk_oneshot_is_abandoned(self->outcome, (wk_waker){0})) {
        wk_handle *previous = wk_handle_enter(handle_of(pool));
        status = self->work(self->data, &value);
        wk_handle_leave(previous);
    }
    finish(pool, self, status, value);
}

/* Is called and returns with the lock held. Returns NULL when the thread should end. */
static job *next_job(wk__blocking *pool, worker *self) {
    uint64_t deadline = wk__time_add(wk__monotonic(), pool->keep_alive);
    while (wk__list_is_empty(&pool->queue)) {
        uint64_t timeout = wk__time_until(deadline, wk__monotonic());
        if (pool->is_closed || timeout == 0) {
            return NULL;
        }
        wk__store(&self->is_called, false);
        wk__list_push(&pool->idle, &self->in_idle);
        wk__mutex_unlock(&pool->lock);
        wk__word_wait(&self->is_called, false, timeout);
        wk__mutex_lock(&pool->lock);
        if (wk__is_linked(&self->in_idle)) {
            wk__list_remove(&self->in_idle);
        }
    }
    return wk__container_of(wk__list_pop(&pool->queue), job, link);
}

static void *work_until_idle(void *data) {
    wk__blocking *pool = data;
    worker self = {.thread = pthread_self()};
    wk__mutex_lock(&pool->lock);
    wk__list_push(&pool->workers, &self.in_workers);
    for (job *next; (next = next_job(pool, &self));) {
        wk__mutex_unlock(&pool->lock);
        run(pool, next);
        wk__mutex_lock(&pool->lock);
    }
    wk__list_remove(&self.in_workers);
    bool has_previous = pool->has_ended;
    pthread_t previous = pool->last_ended;
    pool->has_ended = true;
    pool->last_ended = self.thread;
    wk__fetch_sub(&pool->threads, 1);
    wk__mutex_unlock(&pool->lock);

    wk__word_wake(&pool->threads);
    if (has_previous) {
        pthread_join(previous, NULL);
    }
    wk_handle_release(handle_of(pool));
    wk__thread_will_end();
    return NULL;
}

static wk_status start_thread(wk__blocking *pool) {
    pthread_t thread;
    wk_status status = wk__thread_start(&thread, work_until_idle, pool);
    if (status != WK_OK) {
        return status;
    }
    /* In time, because the thread begins by taking the lock that we hold. */
    wk_handle_retain(handle_of(pool));
    wk__fetch_add(&pool->threads, 1);
    return WK_OK;
}

/* Returns the word to wake, which can wait until the lock is let go. */
static WK__ATOMIC(uint32_t) * call_idle_worker(wk__blocking *pool) {
    worker *called = wk__container_of(pool->idle.previous, worker, in_idle);
    wk__list_remove(&called->in_idle);
    wk__store(&called->is_called, true);
    return &called->is_called;
}

static wk_status submit(wk__blocking *pool, job *self) {
    WK__ATOMIC(uint32_t) *called = NULL;
    wk_status status = WK_OK;
    wk__mutex_lock(&pool->lock);
    uint32_t threads = wk__load(&pool->threads);
    if (pool->is_closed && self->outcome) {
        status = WK_E_CLOSED;
    } else if (!wk__list_is_empty(&pool->idle)) {
        called = call_idle_worker(pool);
    } else if (threads < pool->max_threads) {
        /* If the system has no thread to spare, the job waits for one of ours. */
        wk_status started = start_thread(pool);
        status = threads > 0 ? WK_OK : started;
    }
    if (status == WK_OK) {
        wk__list_push(&pool->queue, &self->link);
    }
    wk__mutex_unlock(&pool->lock);
    if (called) {
        wk__word_wake(called);
    }
    return status;
}

wk_future wk_spawn_blocking(wk_handle *handle, wk_blocking_work work, void *data,
                            void (*drop)(void *data)) {
    static const wk_future_vtable vtable = {sizeof vtable,    WK_SEND,          "blocking work",
                                            wk__oneshot_poll, wk__oneshot_drop, wk__oneshot_cancel};
    wk_status status = work ? wk__handle_resolve(&handle) : WK_E_INVALID;
    job *self = status == WK_OK ? wk_alloc(sizeof *self) : NULL;
    wk_oneshot *outcome = NULL;
    wk_future receiver;
    if (!self || wk_oneshot_new(&outcome, &receiver) != WK_OK) {
        wk__delete(self);
        if (drop) {
            drop(data);
        }
        return wk_fail(status == WK_OK ? WK_E_NO_MEMORY : status);
    }
    *self = (job){{0}, outcome, work, drop, data};
    wk__blocking *pool = &handle->blocking;
    wk__fetch_add(&pool->jobs, 1);
    status = submit(pool, self);
    if (status != WK_OK) {
        wk_handle_retain(handle); /* the data may hold the last other reference */
        finish(pool, self, status, wk_nil());
        wk_handle_release(handle);
    }
    return (wk_future){receiver.state, &vtable};
}

wk_status wk__blocking_continue(wk_handle *handle, wk_blocking_work work, void *data) {
    job *self = wk_alloc(sizeof *self);
    if (!self) {
        return WK_E_NO_MEMORY;
    }
    *self = (job){.work = work, .data = data};
    wk__fetch_add(&handle->blocking.jobs, 1);
    wk_status status = submit(&handle->blocking, self);
    if (status != WK_OK) {
        wk__fetch_sub(&handle->blocking.jobs, 1);
        wk__delete(self);
    }
    return status;
}

void wk__blocking_close(wk__blocking *pool) {
    if (is_forked(pool)) {
        return;
    }
    wk__link queued;
    wk__list_init(&queued);
    wk__mutex_lock(&pool->lock);
    pool->is_closed = true;
    for (wk__link *link = pool->queue.next, *next; link != &pool->queue; link = next) {
        next = link->next;
        if (wk__container_of(link, job, link)->outcome) {
            wk__list_remove(link);
            wk__list_push(&queued, link);
        }
    }
    while (!wk__list_is_empty(&pool->idle)) {
        wk__word_wake(call_idle_worker(pool));
    }
    wk__mutex_unlock(&pool->lock);
    for (wk__link *link; (link = wk__list_pop(&queued));) {
        finish(pool, wk__container_of(link, job, link), WK_E_CLOSED, wk_nil());
    }
}

static bool is_own_thread(wk__blocking *pool) {
    bool is_own = false;
    wk__mutex_lock(&pool->lock);
    wk__list_each (link, &pool->workers) {
        is_own |=
            pthread_equal(wk__container_of(link, worker, in_workers)->thread, pthread_self()) != 0;
    }
    wk__mutex_unlock(&pool->lock);
    return is_own;
}

bool wk__blocking_wait(wk__blocking *pool, uint64_t limit) {
    if (is_forked(pool)) {
        return true;
    }
    /* A job that shuts down its own runtime waits for the others, and not for itself. */
    uint32_t staying = is_own_thread(pool);
    if (!wk__count_wait(&pool->threads, staying, wk__time_add(wk__monotonic(), limit))) {
        /* Threads with no work are on their way out: the limit has cut nothing short. */
        return wk__load(&pool->jobs) <= staying;
    }
    wk__mutex_lock(&pool->lock);
    bool has_ended = pool->has_ended;
    pthread_t last = pool->last_ended;
    pool->has_ended = false;
    wk__mutex_unlock(&pool->lock);
    if (has_ended) {
        pthread_join(last, NULL);
    }
    return true;
}
