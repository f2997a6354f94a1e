#include "io/resource.h"

#include "base/alloc.h"
#include "driver/source.h"
#include "future/context.h"
#include "io/secret.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

wk_status wk__default_handle(wk_handle **handle) {
    if (!*handle) {
        *handle = wk_handle_current();
    }
    return *handle ? WK_OK : WK_E_NO_RUNTIME;
}

wk_status wk__fail_about(wk_value *out, wk_status status, const char *subject) {
    char message[PATH_MAX];
    (void)snprintf(message, sizeof message, "%.3000s: %s", wk__without_key_text(subject),
                   wk_status_message(status));
    *out = wk_error_new(status, message, wk_nil());
    return status;
}

wk_status wk__resource_new(wk_handle *handle, const wk__resource_type *type, void **out) {
    *out = NULL;
    wk_status status = wk__default_handle(&handle);
    if (status != WK_OK) {
        return status;
    }
    wk__resource *resource = wk__alloc_zeroed(type->size);
    if (!resource) {
        return WK_E_NO_MEMORY;
    }
    resource->refs = 1;
    resource->type = type;
    resource->handle = wk_handle_retain(handle);
    resource->fd = -1;
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        wk__list_init(&resource->queues[side]);
    }
    *out = resource;
    return WK_OK;
}

static void free_resource(wk__resource *resource) {
    wk_handle_release(resource->handle);
    wk_free(resource, resource->type->size);
}

wk_status wk__resource_open(wk_handle *handle, const wk__resource_type *type, int fd,
                            uint32_t flags, uint32_t ready, void **out) {
    wk_status status = wk__resource_new(handle, type, out);
    wk__resource *resource = *out;
    if (!resource) {
        close(fd);
        return status;
    }
    resource->fd = fd;
    status = wk_io_new(resource->handle, fd, flags | WK_IO_OWNED, ready, &resource->io);
    if (status != WK_OK) {
        free_resource(resource);
        *out = NULL;
    }
    return status;
}

static void release_fd(wk__resource *resource) {
    if (resource->type->close) {
        resource->type->close(resource);
    }
    wk_io_free(resource->io);
}

void *wk__resource_retain(void *object) {
    wk__resource *resource = object;
    if (resource) {
        wk__refs_retain(&resource->refs);
    }
    return resource;
}

void wk__resource_count_background(wk__resource *resource, int change) {
    wk__mutex_lock(&resource->lock);
    wk__fetch_add(&resource->background, (uint32_t)change);
    wk__mutex_unlock(&resource->lock);
}

static bool is_last_user(wk__resource *resource) {
    wk__mutex_lock(&resource->lock);
    bool is_last = wk__load(&resource->refs) == (uintptr_t)wk__load(&resource->background) + 1;
    wk__mutex_unlock(&resource->lock);
    return is_last;
}

int wk__resource_fd(void *object) {
    wk__resource *resource = object;
    return resource && !wk__load(&resource->closed) ? resource->fd : -1;
}

void wk__resource_release(void *object) {
    wk__resource *resource = object;
    if (resource && wk__unlikely(wk__load(&resource->background)) && is_last_user(resource)) {
        wk__resource_close(resource);
    }
    if (resource && wk__refs_release(&resource->refs)) {
        if (!wk__load(&resource->closed)) {
            release_fd(resource);
        }
        free_resource(resource);
    }
}

/* The operation that is first in a queue, or NULL. Under the lock. */
static wk__operation *first_in(wk__resource *resource, int side) {
    wk__link *queue = &resource->queues[side];
    if (wk__list_is_empty(queue)) {
        return NULL;
    }
    return wk__container_of(queue->next - side, wk__operation, links);
}

void wk__resource_close(void *object) {
    wk__resource *resource = object;
    if (wk__resource_enter(resource) != WK_OK) {
        return;
    }
    wk__mutex_lock(&resource->lock);
    wk__store(&resource->closed, true);
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        for (wk__operation *first; (first = first_in(resource, side));) {
            wk__list_remove(&first->links[side]);
            wk_waker waker = wk__waker_take(&first->waker);
            wk__mutex_unlock(&resource->lock);
            wk__wake_and_drop(waker);
            wk__mutex_lock(&resource->lock);
        }
    }
    wk__mutex_unlock(&resource->lock);
    wk__resource_leave(resource);
}

wk_status wk__resource_enter(void *object) {
    wk__resource *resource = object;
    if (!resource) {
        return WK_E_INVALID;
    }
    wk__mutex_lock(&resource->lock);
    bool open = !resource->closed;
    resource->calls += open;
    wk__mutex_unlock(&resource->lock);
    return open ? WK_OK : WK_E_CLOSED;
}

/* Ends a call and unlocks. */
static void leave_locked(wk__resource *resource) {
    bool last = --resource->calls == 0 && resource->closed;
    wk__mutex_unlock(&resource->lock);
    if (last) {
        release_fd(resource);
    }
}

void wk__resource_leave(void *object) {
    wk__resource *resource = object;
    wk__mutex_lock(&resource->lock);
    leave_locked(resource);
}

bool wk__resource_retry(wk__resource *resource, uint32_t direction, int64_t result,
                        wk_status *status) {
    if (result >= 0) {
        *status = WK_OK;
        return false;
    }
    if (errno == EAGAIN) {
        wk_io_clear(resource->io, direction);
        return true;
    }
    *status = wk__errno_status();
    return *status == WK_E_INTR;
}

wk_future wk__operation_new(const wk__operation_type *type, void *resource, void *plan) {
    wk__operation *operation = resource ? wk__alloc(type->size) : NULL;
    if (!operation) {
        if (type->drop) {
            type->drop(plan);
        }
        return wk_fail(resource ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    memcpy(operation, plan, type->size);
    operation->type = type;
    operation->resource = wk__resource_retain(resource);
    return (wk_future){operation, &type->vtable};
}

/* Joins the queues if it has not yet, and says whether its turn has come. Under the lock. */
static bool take_turn(wk__operation *operation) {
    wk__resource *resource = operation->resource;
    uint32_t directions = operation->type->directions | resource->forced_directions;
    bool first = true;
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        if (directions & (1U << side)) {
            if (!wk__is_linked(&operation->links[side])) {
                wk__list_push(&resource->queues[side], &operation->links[side]);
            }
            first = first && first_in(resource, side) == operation;
        }
    }
    return first;
}

/* Leaves the queues, ends the call and wakes whoever is next. */
static void finish(wk__operation *operation) {
    wk__resource *resource = operation->resource;
    wk_waker next[WK__DIRECTIONS] = {{0}};
    wk__mutex_lock(&resource->lock);
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        if (wk__is_linked(&operation->links[side])) {
            bool had_turn = first_in(resource, side) == operation;
            wk__list_remove(&operation->links[side]);
            if (had_turn && first_in(resource, side)) {
                next[side] = wk__waker_take(&first_in(resource, side)->waker);
            }
        }
    }
    leave_locked(resource);
    operation->waiting = false;
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        wk__wake_and_drop(next[side]);
    }
}

/* Ends the call and stores the waker, for a close or a turn to wake. If what it would wait for came
 * first, it wakes the waker itself. */
static void suspend(wk__operation *operation, wk_waker waker, bool had_turn) {
    wk__resource *resource = operation->resource;
    wk_waker clone = wk_waker_clone(waker);
    wk__mutex_lock(&resource->lock);
    wk_waker previous = wk__waker_take(&operation->waker);
    operation->waker = clone;
    bool missed = resource->closed || (!had_turn && take_turn(operation));
    leave_locked(resource);
    operation->waiting = true;
    wk_waker_drop(previous);
    if (missed) {
        wk_waker_wake(waker);
    }
}

/* The driver's readiness is as old as its last poll, so this has the attempt ask the kernel. */
static WK__NOINLINE wk_status attempt_eagerly(wk__operation *operation, wk_context *cx,
                                              wk_value *out) {
    wk__resource *resource = operation->resource;
    uint32_t directions = operation->type->directions;
    bool *is_eager = &resource->is_eager[directions == WK_WRITABLE];
    if (resource->io) {
        wk__source_assume_ready(resource->io, directions);
    }
    *is_eager = true;
    wk_status status = operation->type->attempt(operation, cx, out);
    *is_eager = false;
    return status;
}

wk_poll wk__operation_poll(void *state, wk_context *cx, wk_value *out) {
    wk__operation *operation = state;
    wk__resource *resource = operation->resource;

    wk__mutex_lock(&resource->lock);
    bool open = !resource->closed;
    bool has_turn = open && take_turn(operation);
    resource->calls += open;
    wk__mutex_unlock(&resource->lock);

    if (!open) {
        if (!wk_coop_proceed(cx)) {
            return WK_PENDING;
        }
        wk_coop_spend(cx);
        return wk_poll_fail(out, WK_E_CLOSED);
    }
    wk_status status = WK_E_AGAIN;
    if (has_turn && wk_coop_proceed(cx)) {
        status = wk__unlikely(operation->is_eager) ? attempt_eagerly(operation, cx, out)
                                                   : operation->type->attempt(operation, cx, out);
    }
    if (status == WK_E_AGAIN) {
        suspend(operation, cx->waker, has_turn);
        return WK_PENDING;
    }
    finish(operation);
    wk_coop_spend(cx);
    if (status == WK_OK) {
        return WK_READY;
    }
    return out->kind == WK_ERROR ? WK_FAILED : wk_poll_fail(out, status);
}

/* Takes an operation that is dropped early out of the queues. */
static void withdraw(wk__operation *operation) {
    wk__resource *resource = operation->resource;
    uint32_t turns = 0;
    wk__mutex_lock(&resource->lock);
    bool open = !resource->closed;
    for (int side = 0; side < WK__DIRECTIONS; side++) {
        if (open) {
            turns |= (uint32_t)(first_in(resource, side) == operation) << side;
        } else if (wk__is_linked(&operation->links[side])) {
            wk__list_remove(&operation->links[side]); /* the close has not reached it yet */
        }
    }
    resource->calls += open;
    wk__mutex_unlock(&resource->lock);
    if (open) {
        if (turns && resource->io) {
            wk_io_forget(resource->io, turns);
        }
        finish(operation);
    }
}

void wk__operation_drop(void *state) {
    wk__operation *operation = state;
    if (operation->waiting) {
        withdraw(operation);
    }
    if (operation->type->drop) {
        operation->type->drop(operation);
    }
    wk_waker_drop(operation->waker);
    wk__resource_release(operation->resource);
    wk_free(operation, operation->type->size);
}

void wk__operation_describe(void *state, wk_description *out) {
    const wk__operation *operation = state;
    wk__resource *resource = operation->resource;
    const char *kind = operation->type->vtable.name;
    if (resource->type->describe) {
        resource->type->describe(resource, kind, out);
    } else if (resource->fd >= 0 && !wk__load(&resource->closed)) {
        wk_describe_fd(out, kind, resource->fd);
    } else {
        wk_describe_wait(out, kind, NULL);
    }
}
