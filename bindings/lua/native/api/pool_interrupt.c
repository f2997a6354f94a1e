/* Stopping a worker's script that computes on past its grace, and so never sees its cancellation.
 *
 * A hook that is always set would slow every job down, and lua_sethook from another thread would
 * race with Lua. It is safe in a signal handler on the script's own thread. So that thread is sent
 * SIGURG, which does nothing where it is not caught, and is caught only while it is needed.
 * Without that signal, the thread is paused instead. */
#include "api/interrupt.h"
#include "api/pool.h"
#include "task/task.h"

#include <signal.h>

/* The outermost task whose cancellation reaches `task` through scopes, which may be that task
 * itself. NULL if a shield is around one of the scopes. */
static wkl_task *leader_of(wkl_task *task) {
    while (task->annex->scope != NULL) {
        const wkl_block *scope = &task->annex->scope->block;
        for (const wkl_block *block = scope; block != NULL; block = block->outer) {
            if (block->kind == WKL_BLOCK_SHIELD) {
                return NULL;
            }
        }
        task = scope->task;
    }
    return task;
}

/* Whether the task is past its grace, and has not had its cancellation yet. */
static bool is_due(const wkl_worker *worker, wkl_task *task) {
    const wkl_task *leader =
        task != NULL && !task->blocks.root.was_delivered ? leader_of(task) : NULL;
    if (leader == NULL) {
        return false;
    }
    /* A task that a job has spawned outside any scope is not cancelled with it. */
    const wkl_job *job = leader->annex->call != NULL ? wkl_job_of(leader) : NULL;
    return atomic_load(&worker->pool->phase) >= WKL_POOL_PAST_GRACE ||
           (job != NULL && atomic_load(&job->is_past_grace));
}

/* The worker has been too busy to pass the cancellation down. Each scope above the task has to know
 * of it first, or it would end as if all had gone well. */
static void cancel_with_ancestors(wkl_task *task) {
    wkl_cancel(&task->blocks.root);
    while (task->annex->scope != NULL) {
        task = task->annex->scope->block.task;
        wkl_cancel(&task->blocks.root);
    }
}

/* Raises one cancellation, as a wait would, so that shields hold and cleanup runs. */
static void cancel_script(lua_State *L, lua_Debug *event) {
    wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    wkl_worker *worker = state->config.data;
    wkl_task *task = state->running;
    bool must_cancel = is_due(worker, task);
    if (must_cancel && lua_getinfo(L, "S", event) && wkl_is_own_frame(event)) {
        return;
    }
    wkl_set_hook(L, worker->saved_hook);
    state->observer.is_interrupted = atomic_load(&worker->pool->phase) >= WKL_POOL_FORCED;
    if (must_cancel) {
        cancel_with_ancestors(task);
        wk_handle_interrupt(state->handle);
        if (task->blocks.innermost->is_cancelled) {
            wkl_deliver_cancellation(task, L);
        }
    }
}

/* The worker's thread is stopped at any point, where Lua allows nothing but its hook functions. */
static void set_hook(void *data) {
    wkl_worker *worker = data;
    wkl_state *state = worker->state;
    if (state == NULL || state->running == NULL) {
        return;
    }
    lua_State *L = state->coroutines.current;
    if (atomic_load(&worker->pool->phase) >= WKL_POOL_FORCED) {
        atomic_store(&worker->pool->losses, WK_E_TIMEOUT);
        state->observer.is_interrupted = true;
        wkl_stop_coroutine(L);
    } else if (state->config.time_slice == 0 && is_due(worker, state->running)) {
        if (lua_gethook(L) != cancel_script) {
            worker->saved_hook = wkl_get_hook(L);
        }
        state->observer.is_interrupted = true; /* so that the hook is not taken for the user's */
        lua_sethook(L, cancel_script, LUA_MASKCOUNT, 1);
    }
}

#ifdef SIGURG

static bool on_signal(void *data) {
    if (wk_thread_self() == ((wkl_worker *)data)->thread_name) {
        set_hook(data);
    }
    return true;
}

static void prepare(wkl_worker *worker) {
    if (wk_signal_watch(worker->handle, SIGURG, WK_SIGNAL_BACKGROUND, &worker->watch) == WK_OK) {
        wk_signal_on_delivery(worker->watch, on_signal, worker);
    }
}

static void interrupt(wkl_worker *worker) {
    if (worker->watch != NULL) {
        pthread_kill(worker->thread, SIGURG);
    }
}

#else
#define prepare(worker) (void)(worker)
#define interrupt(worker) (void)wk_thread_pause((worker)->thread_name, set_hook, worker)
#endif

void wkl_begin_interrupts(wkl_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    if (worker->interrupters++ == 0 && !worker->has_ended) {
        prepare(worker);
    }
    pthread_mutex_unlock(&worker->lock);
}

void wkl_end_interrupts(wkl_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    if (--worker->interrupters == 0) {
        wk_signal_release(worker->watch);
        worker->watch = NULL;
    }
    pthread_mutex_unlock(&worker->lock);
}

void wkl_interrupt_worker(wkl_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    if (!worker->has_ended) {
        interrupt(worker);
    }
    pthread_mutex_unlock(&worker->lock);
}
