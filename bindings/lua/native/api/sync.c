/* Semaphores, mutexes and events. */
#include "api/api.h"
#include "base/arguments.h"
#include "task/task.h"

/* A mutex is a semaphore with one permit, which knows whether that is taken. */
typedef struct lock {
    wk_semaphore *semaphore;
    bool is_mutex;
    bool is_locked;
    uint64_t holder; /* for dumps: the id of the task that took it last, or 0 */
} lock;

typedef struct lock_wait {
    wk_waiter waiter;
    wk_semaphore *semaphore;
    const lock *source;
} lock_wait;

static lock *check_lock(lua_State *L) {
    lock *self = wkl_test(L, 1, &wkl_mutex_class);
    if (self == NULL && (self = wkl_test(L, 1, &wkl_semaphore_class)) == NULL) {
        wkl_type_error(L, 1, "wakeful.semaphore or wakeful.mutex");
    } else if (self->semaphore == NULL) {
        wkl_raise_status(L, WK_E_CLOSED);
    }
    return self;
}

static wk_poll poll_acquire(void *data, wk_context *cx, wk_value *out) {
    lock_wait *wait = data;
    return wkl_poll_of(wk_semaphore_poll_take(wait->semaphore, &wait->waiter, cx, 1), out);
}

static void drop_acquire(void *data) {
    lock_wait *wait = data;
    wk_semaphore_leave(wait->semaphore, &wait->waiter);
    wk_semaphore_release(wait->semaphore);
}

static void describe_acquire(void *data, wk_description *out) {
    const lock *source = ((lock_wait *)data)->source;
    if (source->is_mutex) {
        wk_describe_lock(out, "mutex", source->is_locked ? source->holder : 0);
    } else {
        wk_describe_wait(out, "semaphore", "none free");
    }
}

/* Returns the lock itself, so that a to-be-closed variable can release it. */
static int finish_acquire(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    lock *self = check_lock(L);
    const wk_task *task = wk_task_current();
    self->is_locked = true;
    self->holder = task != NULL ? wk_task_id(task) : 0;
    lua_settop(L, 1);
    return 1;
}

static int acquire(lua_State *L) {
    static const wk_future_vtable vtable = {.size = sizeof vtable,
                                            .name = "acquire",
                                            .poll = poll_acquire,
                                            .drop = drop_acquire,
                                            .describe = describe_acquire};
    const lock *self = check_lock(L);
    wkl_task *task = wkl_waiting_task(L);
    lock_wait *wait = wkl_scratch_of(L, task);
    *wait = (lock_wait){.semaphore = wk_semaphore_retain(self->semaphore), .source = self};
    return wkl_wait_for(L, task, (wk_future){wait, &vtable}, finish_acquire, 0);
}

static int try_acquire(lua_State *L) {
    if (wk_semaphore_try_take(check_lock(L)->semaphore, 1) == WK_OK) {
        return finish_acquire(L, WK_OK, NULL);
    }
    lua_pushboolean(L, false);
    return 1;
}

static int release(lua_State *L) {
    lock *self = check_lock(L);
    if (self->is_mutex && !self->is_locked) {
        return wkl_error(L, "the mutex is not locked");
    }
    self->is_locked = false;
    wk_status status = wk_semaphore_give(self->semaphore, 1);
    return status == WK_OK ? 0 : wkl_raise_status(L, status);
}

static int available(lua_State *L) {
    wkl_push_integer(L, (int64_t)wk_semaphore_available(check_lock(L)->semaphore));
    return 1;
}

static void release_lock(void *object) {
    wk_semaphore_release(((lock *)object)->semaphore);
}

/* wakeful/patterns.lua adds `with`. */
static const wkl_function lock_methods[] = {{"acquire", acquire, true},
                                            {"try_acquire", try_acquire, false},
                                            {"release", release, false},
                                            {"available", available, false},
                                            {0}};
static const wkl_function lock_metamethods[] = {{"__close", release, false}, {0}};

const wkl_class wkl_semaphore_class = {"wakeful.semaphore", sizeof(lock), lock_methods,
                                       release_lock, lock_metamethods};
const wkl_class wkl_mutex_class = {"wakeful.mutex", sizeof(lock), lock_methods, release_lock,
                                   lock_metamethods};

static int new_lock(lua_State *L, const wkl_class *type, int64_t permits) {
    lock *self = wkl_new(L, type);
    self->is_mutex = type == &wkl_mutex_class;
    wk_status status = wk_semaphore_new((uint64_t)permits, &self->semaphore);
    return status == WK_OK ? 1 : wkl_raise_status(L, status);
}

static int new_semaphore(lua_State *L) {
    return new_lock(L, &wkl_semaphore_class, wkl_check_integer(L, 1, 0, INT32_MAX));
}

static int new_mutex(lua_State *L) {
    return new_lock(L, &wkl_mutex_class, 1);
}

typedef struct event {
    wk_notify *notify;
    bool is_set;
    bool is_external; /* a callback will set it, so waiting for it is no deadlock */
} event;

typedef struct event_wait {
    wk_waiter waiter;
    wk_notify *notify;
    const event *source;
    bool is_cancelled;
} event_wait;

static const wkl_class event_class;

static event *check_event(lua_State *L) {
    return wkl_check_live(L, 1, &event_class);
}

static wk_poll poll_event(void *data, wk_context *cx, wk_value *out) {
    event_wait *wait = data;
    if (wait->source->is_set) {
        return WK_READY;
    }
    if (wait->is_cancelled) {
        return wk_poll_fail(out, WK_E_CANCELLED);
    }
    return wkl_poll_of(wk_notify_poll(wait->notify, &wait->waiter, cx), out);
}

static void drop_event_wait(void *data) {
    event_wait *wait = data;
    wk_notify_leave(wait->notify, &wait->waiter);
    wk_notify_release(wait->notify);
}

static void cancel_event_wait(void *data) {
    ((event_wait *)data)->is_cancelled = true;
}

/* The event of wk.await stands for a result, which a cancellation must not overtake. */
static int wait_for_event(lua_State *L) {
    static const wk_future_vtable plain = {
        .size = sizeof plain, .name = "event:wait", .poll = poll_event, .drop = drop_event_wait};
    static const wk_future_vtable external = {.size = sizeof external,
                                              .name = "event:wait",
                                              .poll = poll_event,
                                              .drop = drop_event_wait,
                                              .cancel = cancel_event_wait};
    const event *self = check_event(L);
    wkl_task *task = wkl_waiting_task(L);
    event_wait *wait = wkl_scratch_of(L, task);
    *wait = (event_wait){.notify = wk_notify_retain(self->notify), .source = self};
    uint8_t flags = self->is_external ? WKL_WAIT_EXTERNAL : WKL_WAIT_PASSIVE;
    if (self->is_set) {
        flags |= WKL_WAIT_METERED | (self->is_external ? WKL_WAIT_IMMUNE : 0);
    }
    wk_future future = {wait, self->is_external ? &external : &plain};
    return wkl_wait_for(L, task, future, wkl_finish_true, flags);
}

static int set_event(lua_State *L) {
    event *self = check_event(L);
    self->is_set = true;
    wk_notify_all(self->notify);
    return 0;
}

static int clear_event(lua_State *L) {
    check_event(L)->is_set = false;
    return 0;
}

static int is_event_set(lua_State *L) {
    lua_pushboolean(L, check_event(L)->is_set);
    return 1;
}

static void release_event(void *object) {
    wk_notify_release(((event *)object)->notify);
}

static const wkl_function event_methods[] = {{"wait", wait_for_event, true},
                                             {"set", set_event, false},
                                             {"clear", clear_event, false},
                                             {"is_set", is_event_set, false},
                                             {0}};
static const wkl_function event_metamethods[] = {{"__close", set_event, false}, {0}};

static const wkl_class event_class = {"wakeful.event", sizeof(event), event_methods, release_event,
                                      event_metamethods};

static int new_event(lua_State *L) {
    event *self = wkl_new(L, &event_class);
    wk_status status = wk_notify_new(&self->notify);
    return status == WK_OK ? 1 : wkl_raise_status(L, status);
}

/* await(start): the event that wk.await waits for. A cancelled task starts nothing. */
static int new_await_event(lua_State *L) {
    wkl_check_callable(L, 1);
    wkl_task *task = wkl_waiting_task(L);
    if (task->blocks.innermost->is_cancelled) {
        return wkl_yield(L, task);
    }
    new_event(L);
    ((event *)wkl_test(L, -1, &event_class))->is_external = true;
    return 1;
}

const wkl_function wkl_sync_functions[] = {{"semaphore", new_semaphore, false},
                                           {"mutex", new_mutex, false},
                                           {"event", new_event, false},
                                           {0}};

const wkl_function wkl_sync_primitives[] = {{"await", new_await_event, true}, {0}};
