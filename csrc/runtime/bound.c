/* A bound object is kept by a daemon task of its set, whose `drop` releases it. The last handle
 * aborts that task. So the set's own rules decide where and when the object goes: on the owner
 * thread, and at a close after every task that might still use it. */
#include "base/alloc.h"
#include "base/thread.h"
#include "runtime/pinned.h"
#include "sys/atomic.h"

struct wk_bound {
    wk__refs handles;
    wk__refs refs; /* the keeper, and one for all the handles */
    const wk_host_type *type;
    void *object;
    WK__ATOMIC(bool) is_gone;
    uint64_t owner;
    wk_local_set *set;
    wk_mutex *mutex;
    wk_task *keeper;
};

static void release_memory(wk_bound *bound) {
    if (wk__refs_release(&bound->refs)) {
        wk_mutex_release(bound->mutex);
        wk_local_set_release(bound->set);
        wk__delete(bound);
    }
}

static void release_object(const wk_host_type *type, void *object) {
    if (type && type->release) {
        type->release(object);
    }
}

static wk_poll poll_keeper(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    return WK_PENDING;
}

static void drop_keeper(void *state) {
    wk_bound *bound = state;
    wk__store(&bound->is_gone, true);
    release_object(bound->type, bound->object);
    release_memory(bound);
}

static wk_status spawn_keeper(wk_bound *bound) {
    static const wk_future_vtable vtable = {sizeof vtable, 0,           "bound object",
                                            poll_keeper,   drop_keeper, NULL};
    static const wk_spawn_options options = {.size = sizeof options,
                                             .flags = WK_SPAWN_DAEMON | WK_SPAWN_IDLE};
    wk_join *join;
    wk_status status = wk_local_set_spawn(bound->set, (wk_future){bound, &vtable}, &options, &join);
    if (status != WK_OK) {
        return status;
    }
    bound->keeper = wk_task_retain(wk_join_task(join));
    wk_join_detach(join);
    return wk__load(&bound->is_gone) ? WK_E_CLOSED : WK_OK;
}

wk_status wk_bound_new(wk_local_set *set, const wk_host_type *type, void *object, wk_bound **out) {
    if (!out) {
        release_object(type, object);
        return WK_E_INVALID;
    }
    *out = NULL;
    set = set ? set : wk_local_set_current();
    wk_status status = set ? wk_local_set_check(set) : WK_E_NO_LOCAL_SET;
    status = type ? status : WK_E_INVALID;
    wk_bound *bound = status == WK_OK ? wk_alloc(sizeof *bound) : NULL;
    wk_mutex *mutex = NULL;
    if (!bound || wk_mutex_new(&mutex) != WK_OK) {
        wk__delete(bound);
        release_object(type, object);
        return status == WK_OK ? WK_E_NO_MEMORY : status;
    }
    *bound = (wk_bound){.handles = 1,
                        .refs = 2,
                        .type = type,
                        .object = object,
                        .owner = wk__thread_id(),
                        .set = wk_local_set_retain(set),
                        .mutex = mutex};
    status = spawn_keeper(bound);
    if (status != WK_OK) {
        wk_bound_release(bound);
        return status;
    }
    *out = bound;
    return WK_OK;
}

wk_bound *wk_bound_retain(wk_bound *bound) {
    if (bound) {
        wk__refs_retain(&bound->handles);
    }
    return bound;
}

void wk_bound_release(wk_bound *bound) {
    if (!bound || !wk__refs_release(&bound->handles)) {
        return;
    }
    if (bound->keeper) {
        wk_task_abort(bound->keeper);
        wk_task_release(bound->keeper);
    }
    release_memory(bound);
}

wk_status wk_bound_get(wk_bound *bound, void **object) {
    *object = NULL;
    if (!bound) {
        return WK_E_INVALID;
    }
    if (wk__load(&bound->is_gone)) {
        return wk_local_set_check(bound->set) == WK_E_THREAD_ENDED ? WK_E_THREAD_ENDED
                                                                   : WK_E_CLOSED;
    }
    if (bound->owner != wk__thread_id()) {
        return WK_E_WRONG_THREAD;
    }
    *object = bound->object;
    return WK_OK;
}

static wk_status lend_object(void *owner, void **object) {
    return wk_bound_get(owner, object);
}

static void release_handle(void *handle) {
    wk_bound_release(handle);
}

static void retain_handle(void *handle) {
    wk_bound_retain(handle);
}

wk_future wk_bound_call(wk_bound *bound, wk_factory factory) {
    static const wk__lender lender = {lend_object, release_handle};
    wk_status status = bound && factory.make ? wk_local_set_check(bound->set) : WK_E_INVALID;
    if (status != WK_OK && status != WK_E_WRONG_THREAD) {
        wk__factory_drop(factory);
        return wk_fail(status);
    }
    wk_join *join;
    status = wk__spawn_factory(bound->set, factory, &lender, wk_bound_retain(bound), &join);
    return status == WK_OK ? wk_join_owned(join) : wk_fail(status);
}

const wk_host_type *wk_bound_type(const wk_bound *bound) {
    return bound ? bound->type : NULL;
}

wk_local_set *wk_bound_local_set(const wk_bound *bound) {
    return bound ? bound->set : NULL;
}

wk_mutex *wk_bound_mutex(const wk_bound *bound) {
    return bound ? bound->mutex : NULL;
}

static const wk_host_type handle_type = {sizeof handle_type, WK_SEND, "bound object",
                                         release_handle, retain_handle};

wk_value wk_bound_to_value(wk_bound *bound) {
    return bound ? wk_host(&handle_type, wk_bound_retain(bound)) : wk_error(WK_E_INVALID);
}

wk_bound *wk_bound_from_value(const wk_value *value) {
    bool is_handle = value->kind == WK_HOST && value->as.host.type == &handle_type;
    return is_handle ? value->as.host.object : NULL;
}
