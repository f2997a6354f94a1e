/* A LocalSet's life: making it, spawning on it, and closing it. */
#include "runtime/local_set.h"

#include "base/alloc.h"
#include "base/sized.h"
#include "runtime/handle.h"
#include "task/task.h"

static void notify(wk__scheduler *scheduler) {
    wk_local_set *set = scheduler->set;
    wk_handle *handle = wk_local_set_handle(set);
    wk_atomic_waker_wake(&set->driver);
    if (handle) {
        wk_atomic_waker_wake(&set->core_waiter);
        wk__local_set_announce(set, handle);
    }
}

static void on_idle(wk__scheduler *scheduler) {
    wk_atomic_waker_wake(&scheduler->set->driver);
}

static void close_scheduler(wk__scheduler *scheduler) {
    wk__local_set_close(scheduler->set);
}

static void destroy(wk__scheduler *scheduler) {
    wk_local_set *set = scheduler->set;
    wk_atomic_waker_clear(&set->driver);
    wk_atomic_waker_clear(&set->core_waiter);
    wk_handle_release(wk_local_set_handle(set));
    wk__delete(set);
}

static void stop_counting(wk_local_set *set) {
    if (wk__swap(&set->is_counted, false)) {
        wk__fetch_sub(&wk_local_set_handle(set)->attached_sets, 1);
    }
}

void wk__local_set_close(wk_local_set *set) {
    wk__assert_holder(&set->scheduler);
    wk__scheduler *scheduler = &set->scheduler;
    if (scheduler->is_closed) {
        return;
    }
    if (scheduler->running > 0) {
        wk__store(&scheduler->wants_close, true);
        return;
    }
    wk__list_remove(&set->link);
    wk_local_set *previous = wk_local_set_enter(set);
    wk__scheduler_close(scheduler);
    wk_local_set_leave(previous);
    stop_counting(set);
    if (scheduler->host) {
        wk__local_set_withdraw(set, wk_local_set_handle(set));
    }
    wk_atomic_waker_wake(&set->driver);
    wk__scheduler_release(scheduler);
}

static void close_all(wk__thread *thread) {
    /* The thread may have ended in the middle of anything. */
    thread->scope = (wk__scope){0};
    while (!wk__list_is_empty(&thread->sets)) {
        wk_local_set *set = wk__container_of(thread->sets.previous, wk_local_set, link);
        wk__store(&set->thread_has_ended, true);
        if (set->scheduler.running > 0) {
            /* One of its futures was cut off halfway, and dropping it is not safe. */
            wk__list_remove(&set->link);
            stop_counting(set);
        } else {
            wk__local_set_close(set);
        }
    }
}

wk_status wk_local_set_new(const wk_local_set_config *config, wk_local_set **out) {
    static const wk__scheduler_ops ops = {notify, on_idle, close_scheduler, destroy};
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    wk_local_set_config copy;
    wk_status status = wk__sized_read(&copy, sizeof copy, config);
    if (status != WK_OK) {
        return status;
    }
    wk_local_set *set = wk__new(wk_local_set);
    if (!set) {
        return WK_E_NO_MEMORY;
    }
    status = wk__scheduler_init(&set->scheduler, &ops, copy.unjoined, copy.task_hooks);
    if (status != WK_OK) {
        wk__delete(set);
        return status;
    }
    set->scheduler.set = set;
    set->scheduler.holder = wk__thread_id();
    set->scheduler.is_asleep = true;
    set->has_own_hooks = copy.task_hooks != NULL;
    wk__list_push(&wk__this_thread.sets, &set->link);
    wk__this_thread.on_exit = close_all;
    *out = wk_local_set_retain(set);
    return WK_OK;
}

void wk_local_set_free(wk_local_set *set) {
    if (!set || wk__scheduler_is_forked(&set->scheduler)) {
        return;
    }
    if (wk__scheduler_is_here(&set->scheduler)) {
        wk__local_set_close(set);
    } else {
        wk__store(&set->scheduler.wants_close, true);
        stop_counting(set);
        notify(&set->scheduler);
    }
    wk_local_set_release(set);
}

wk_local_set *wk_local_set_retain(wk_local_set *set) {
    if (set) {
        wk__scheduler_retain(&set->scheduler);
    }
    return set;
}

void wk_local_set_release(wk_local_set *set) {
    if (set) {
        wk__scheduler_release(&set->scheduler);
    }
}

wk_status wk_local_set_check(wk_local_set *set) {
    if (!set || wk__scheduler_is_forked(&set->scheduler)) {
        return set ? WK_E_FORKED : WK_E_NO_LOCAL_SET;
    }
    /* Closed is read first: a thread that ends sets its flag before it closes the set. */
    bool is_closed = wk__load(&set->scheduler.is_closed) || wk__load(&set->scheduler.wants_close);
    if (wk__load(&set->thread_has_ended)) {
        return WK_E_THREAD_ENDED;
    }
    if (is_closed) {
        return WK_E_CLOSED;
    }
    return wk__scheduler_is_here(&set->scheduler) ? WK_OK : WK_E_WRONG_THREAD;
}

wk_status wk_local_set_attach(wk_local_set *set, wk_handle *handle) {
    wk_status status = wk_local_set_check(set);
    if (status != WK_OK || (status = wk__handle_resolve(&handle)) != WK_OK ||
        (status = wk__handle_refusal(handle)) != WK_OK) {
        return status;
    }
    wk__scheduler *scheduler = &set->scheduler;
    if (scheduler->host) {
        return scheduler->host == &handle->scheduler ? WK_OK : WK_E_INVALID;
    }
    if (!set->has_own_hooks) {
        wk__store(&scheduler->hooks, &handle->scheduler.own_hooks);
    }
    wk__store(&scheduler->host, &wk_handle_retain(handle)->scheduler);
    wk__local_set_enlist(set, handle);
    wk__fetch_add(&handle->attached_sets, 1);
    wk__store(&set->is_counted, true);
    /* Under the lock, a remote push is either seen here or sees the host when it notifies. */
    wk__scheduler_take_remote(scheduler);
    if (wk__scheduler_has_work(scheduler)) {
        notify(scheduler);
    }
    return WK_OK;
}

wk_handle *wk_local_set_handle(wk_local_set *set) {
    wk__scheduler *host = set ? wk__load(&set->scheduler.host) : NULL;
    return host ? wk__handle_of(host) : NULL;
}

wk_status wk_local_set_spawn(wk_local_set *set, wk_future future, const wk_spawn_options *options,
                             wk_join **join) {
    wk_status status = wk_local_set_check(set);
    if (wk__unlikely(status != WK_OK)) {
        bool is_open_to_it = status == WK_E_CLOSED || status == WK_E_WRONG_THREAD;
        if (!is_open_to_it) {
            return wk__task_refuse(status, future, join);
        }
        if (!wk_future_is_send(future) && !wk__scheduler_is_here(&set->scheduler)) {
            return wk__task_refuse(WK_E_WRONG_THREAD, future, join);
        }
    }
    return wk__task_spawn(&set->scheduler, future, options, join);
}

wk_status wk_spawn_local(wk_future future, wk_join **join) {
    return wk_local_set_spawn(wk_local_set_current(), future, NULL, join);
}

wk_local_set *wk_local_set_current(void) {
    return wk__this_thread.scope.set;
}

wk_local_set *wk_local_set_enter(wk_local_set *set) {
    wk_local_set *previous = wk_local_set_current();
    wk__this_thread.scope.set = set;
    return previous;
}

void wk_local_set_leave(wk_local_set *previous) {
    wk__this_thread.scope.set = previous;
}
