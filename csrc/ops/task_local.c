/* Task-local values. The futures that are being polled on a thread, and have set one, form a stack.
 *
 * A future may poll other tasks, as a LocalSet does. So each entry knows the task that set it, and
 * a lookup ends at the first entry of another's. */
#include "base/alloc.h"
#include "base/thread.h"
#include "ops/combinator.h"

#include <wakeful/task.h>
#include <wakeful/task_local.h>

typedef struct wk__task_local {
    wk_future child;
    const void *key;
    wk_value value;

    /* While it is on the stack. */
    struct wk__task_local *outer;
    wk_task *task;
} task_local;

static void push(task_local *self) {
    self->outer = wk__this_thread.task_locals;
    self->task = wk_task_current();
    wk__this_thread.task_locals = self;
}

static void pop(task_local *self) {
    wk__this_thread.task_locals = self->outer;
}

static wk_poll poll_child(void *state, wk_context *cx, wk_value *out) {
    task_local *self = state;
    push(self);
    wk_poll outcome = wk_future_poll(self->child, cx, out);
    pop(self);
    return outcome;
}

static void cancel_child(void *state) {
    task_local *self = state;
    push(self);
    wk_future_cancel(self->child);
    pop(self);
}

static void drop_child(void *state) {
    task_local *self = state;
    push(self);
    wk_future_drop(&self->child);
    pop(self);
    wk_value_drop(&self->value);
    wk__delete(self);
}

static void describe_child(void *state, wk_description *out) {
    wk_describe_future(out, ((task_local *)state)->child);
}

wk_future wk_with_task_local(const void *key, wk_value value, wk_future future) {
    static const wk_future_vtable vtables[] = WK__COMBINATOR_VTABLES(
        "task-local value", poll_child, drop_child, cancel_child, describe_child);
    task_local *self = key ? wk__alloc(sizeof *self) : NULL;
    if (!self) {
        wk_value_drop(&value);
        return wk__refuse(&future, 1, key ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    *self = (task_local){.child = future, .key = key, .value = value};
    uint32_t traits = wk__traits_of(&future, 1) | (wk_value_is_send(&value) ? 0 : WK__ANY_LOCAL);
    return (wk_future){self, &vtables[traits]};
}

static const task_local *if_ours(const task_local *entry) {
    return entry && entry->task == wk_task_current() ? entry : NULL;
}

wk_future wk_inherit_task_locals(wk_future future) {
    for (const task_local *entry = if_ours(wk__this_thread.task_locals); entry;
         entry = if_ours(entry->outer)) {
        wk_value clone;
        wk_status status = wk_value_clone(&entry->value, &clone);
        if (status != WK_OK) {
            return wk__refuse(&future, 1, status);
        }
        future = wk_with_task_local(entry->key, clone, future);
    }
    return future;
}

const wk_value *wk_task_local(const void *key) {
    const task_local *entry = if_ours(wk__this_thread.task_locals);
    while (entry && entry->key != key) {
        entry = if_ours(entry->outer);
    }
    return entry ? &entry->value : NULL;
}
