/* How a runtime drives the sets that are attached to it. */
#include "runtime/handle.h"
#include "runtime/local_set.h"
#include "task/describe.h"

typedef void set_action(wk_local_set *set, void *data);

/* The action may close any set. If it closes its own, we lose our place and start again. */
static void each_set(wk_handle *handle, set_action *action, void *data) {
    wk__thread_id();
    wk__link *head = &wk__this_thread.sets;
    for (wk__link *link = head->next; link != head;) {
        wk_local_set *set = wk__container_of(link, wk_local_set, link);
        if (set->scheduler.host != &handle->scheduler) {
            link = link->next;
            continue;
        }
        wk_local_set_retain(set);
        action(set, data);
        link =
            wk__is_linked(link) && !wk__driver_is_forked(&handle->driver) ? link->next : head->next;
        wk_local_set_release(set);
    }
}

void wk__local_set_announce(wk_local_set *set, wk_handle *handle) {
    if (wk__driver_is_forked(&handle->driver)) {
        return;
    }
    wk__mutex_lock(&handle->announced_lock);
    if (!wk__is_linked(&set->announcement) && !wk__load(&set->scheduler.is_closed)) {
        wk__list_push(&handle->announced, &set->announcement);
    }
    wk__store(&handle->sets_have_work, true);
    wk__mutex_unlock(&handle->announced_lock);
    wk__handle_unpark(handle);
}

void wk__local_set_enlist(wk_local_set *set, wk_handle *handle) {
    wk__mutex_lock(&handle->announced_lock);
    wk__list_push(&handle->attached, &set->attachment);
    wk__mutex_unlock(&handle->announced_lock);
}

void wk__local_set_withdraw(wk_local_set *set, wk_handle *handle) {
    wk__mutex_lock(&handle->announced_lock);
    wk__list_remove(&set->attachment);
    if (wk__is_linked(&set->announcement)) {
        wk__list_remove(&set->announcement);
    }
    wk__mutex_unlock(&handle->announced_lock);
}

static void adopt(wk_local_set *set, wk__scheduler *host) {
    wk__scheduler *scheduler = &set->scheduler;
    if (wk__load(&scheduler->wants_close)) {
        wk__local_set_close(set);
        return;
    }
    wk__scheduler_adopt(host, scheduler);
}

void wk__local_sets_adopt(wk_handle *handle) {
    wk__link unseen;
    wk__list_init(&unseen);
    wk__mutex_lock(&handle->announced_lock);
    wk__store(&handle->sets_have_work, false);
    if (!handle->scheduler.is_closed) {
        wk__list_splice(&unseen, &handle->announced);
    }
    for (wk__link *link; (link = wk__list_pop(&unseen));) {
        wk_local_set *set = wk__container_of(link, wk_local_set, announcement);
        if (wk__scheduler_is_here(&set->scheduler)) {
            wk__mutex_unlock(&handle->announced_lock);
            adopt(set, &handle->scheduler);
            wk__mutex_lock(&handle->announced_lock);
        } else {
            /* Its owner finds it here on taking the Core. */
            wk__list_push(&handle->announced, link);
        }
    }
    wk__mutex_unlock(&handle->announced_lock);
}

static void poll_as_waiter(wk_local_set *set, void *data) {
    wk_context cx = wk_context_new(*(wk_waker *)data);
    wk_atomic_waker_register(&set->core_waiter, cx.waker);
    wk__local_set_tick(set, &cx);
}

void wk__local_sets_poll(wk_handle *handle, wk_waker waker) {
    each_set(handle, poll_as_waiter, &waker);
}

static void forget_waiter(wk_local_set *set, void *data) {
    (void)data;
    wk_atomic_waker_clear(&set->core_waiter);
}

void wk__local_sets_forget_waiter(wk_handle *handle) {
    each_set(handle, forget_waiter, NULL);
}

static void count_set(wk_local_set *set, void *count) {
    *(size_t *)count += wk__load(&set->is_counted);
}

size_t wk__local_sets_count_foreign(wk_handle *handle) {
    /* In this order, so that a set that is freed meanwhile can only make it too small. */
    size_t own = 0;
    each_set(handle, count_set, &own);
    size_t all = wk__load(&handle->attached_sets);
    return all > own ? all - own : 0;
}

typedef struct visitor {
    wk_task_visitor visit;
    void *data;
} visitor;

static void visit_set(wk_local_set *set, void *data) {
    const visitor *self = data;
    wk__scheduler_visit(&set->scheduler, self->visit, self->data);
}

void wk__local_sets_visit(wk_handle *handle, wk_task_visitor visit, void *data) {
    each_set(handle, visit_set, &(visitor){visit, data});
}

typedef struct describer {
    const wk_task *running;
    wk_description *out;
} describer;

static void describe_set(wk_local_set *set, void *data) {
    const describer *self = data;
    wk__scheduler_collect(&set->scheduler);
    wk__scheduler_describe(&set->scheduler, self->running, self->out);
}

void wk__local_sets_describe(wk_handle *handle, bool is_snapshot, const wk_task *running,
                             wk_description *out) {
    if (!is_snapshot) {
        each_set(handle, describe_set, &(describer){running, out});
        return;
    }
    wk__list_each (link, &handle->attached) {
        wk_local_set *set = wk__container_of(link, wk_local_set, attachment);
        if (!wk__load(&set->thread_has_ended)) {
            wk__scheduler_describe(&set->scheduler, running, out);
        }
    }
}
