/* Making a task and handing it to its scheduler. */
#include "base/alloc.h"
#include "base/sized.h"
#include "future/value.h"
#include "task/monitor.h"
#include "task/task.h"

/* Of a task's inline state, and of its name. */
enum { MOST_BYTES = 1 << 24 };

enum { ALL_FLAGS = WK_SPAWN_IDLE | WK_SPAWN_DAEMON | WK_SPAWN_SHARED_NAME };

enum { INLINE_OFFSET = (sizeof(wk_task) + 15) / 16 * 16 };

/* Each thread takes ids in runs, so that a spawn needs no atomic operation for one. */
enum { ID_RUN = 1024 };

/* What a vtable had in version 1. A slot that is added later must be looked for in its `size`. */
enum { FIRST_VTABLE_SIZE = offsetof(wk_future_vtable, cancel) + sizeof(void (*)(void *)) };

static uint64_t next_id(void) {
    static WK__ATOMIC(uint64_t) taken;
    wk__thread *thread = &wk__this_thread;
    if (wk__unlikely(thread->next_task_id % ID_RUN == 0)) {
        thread->next_task_id = wk__fetch_add(&taken, ID_RUN) + 1;
    }
    return thread->next_task_id++;
}

static wk_status make_task(wk_future future, const wk_spawn_options *options, wk_task **out) {
    bool is_whole = future.vtable && future.vtable->size >= FIRST_VTABLE_SIZE &&
                    future.vtable->poll && (future.state || !options->inline_size);
    bool shares_name = (options->flags & WK_SPAWN_SHARED_NAME) != 0;
    if (!is_whole || (options->flags & ~(uint32_t)ALL_FLAGS) ||
        (shares_name && (!options->name || options->site))) {
        return WK_E_INVALID;
    }
    size_t name_bytes = options->name && !shares_name ? strlen(options->name) + 1 : 0;
    if (options->inline_size > MOST_BYTES || name_bytes > MOST_BYTES) {
        return WK_E_LIMIT;
    }
    size_t name_offset =
        options->inline_size ? INLINE_OFFSET + options->inline_size : sizeof(wk_task);
    wk_task *task = wk_alloc(name_offset + name_bytes);
    if (!task) {
        return WK_E_NO_MEMORY;
    }
    /* Field by field: gcc would clear a struct this large with a slow string instruction. */
    task->job.run = wk__task_run;
    task->future = future;
    task->waiting_on = NULL;
    task->outcome = WK_PENDING;
    task->is_daemon = (options->flags & WK_SPAWN_DAEMON) != 0;
    task->has_local_result = false;
    task->retains_scheduler = false;
    task->holder_refs = 0;
    task->link.next = NULL;
    task->joiner = (wk_atomic_waker){0};
    task->id = next_id();
    task->site = options->site;
    task->since = 0;
    task->bytes = (uint32_t)(name_offset + name_bytes);
    task->name_offset = 0;
    if (options->inline_size) {
        task->future.state =
            memcpy((char *)task + INLINE_OFFSET, future.state, options->inline_size);
    }
    if (shares_name) {
        wk__string_retain(options->name);
        task->shared_name = options->name;
        task->name_offset = WK__NAME_IS_SHARED;
    } else if (options->name) {
        memcpy((char *)task + name_offset, options->name, name_bytes);
        task->name_offset = (uint32_t)name_offset;
    }
    *out = task;
    return WK_OK;
}

/* False if the scheduler is closed. */
static bool submit(wk__scheduler *scheduler, wk_task *task, bool is_here, bool is_idle) {
    if (!is_here || scheduler->is_closed) {
        if (!is_idle) {
            wk__monitor_note_wake(scheduler, task);
        }
        return wk__scheduler_push_remote(scheduler, &task->job, &task->link, !task->is_daemon);
    }
    wk__list_push(&scheduler->owned, &task->link);
    wk__stat_add(&scheduler->live_tasks, !task->is_daemon);
    wk__stat_add(&scheduler->spawned_tasks, !task->is_daemon);
    if (!is_idle) {
        wk__task_schedule(task);
    }
    return true;
}

wk_status wk__task_refuse(wk_status status, wk_future future, wk_join **join) {
    if (join) {
        *join = NULL;
    }
    wk_future_drop(&future);
    return status;
}

wk_status wk__task_spawn(wk__scheduler *scheduler, wk_future future,
                         const wk_spawn_options *options, wk_join **join) {
    static const wk_spawn_options defaults;
    wk_spawn_options resized;
    wk_status status = WK_OK;
    if (!options) {
        options = &defaults;
    } else if (wk__unlikely(options->size != sizeof *options)) {
        status = wk__sized_read(&resized, sizeof resized, options);
        options = &resized;
    }
    wk_task *task = NULL;
    if (status != WK_OK || (status = make_task(future, options, &task)) != WK_OK) {
        return wk__task_refuse(status, future, join);
    }

    /* From another thread even an idle task travels as a job, for that is how it reaches the owned
     * list. */
    bool is_here = wk__scheduler_is_here(scheduler);
    bool is_idle = (options->flags & WK_SPAWN_IDLE) != 0;
    task->scheduler = scheduler;
    task->state = WK__OWNED | (join ? WK__JOINED : 0);
    if (!is_idle || !is_here) {
        task->state |= WK__ACTIVE | (is_idle ? WK__UNSTARTED : 0);
    }
    if (join) {
        *join = (wk_join *)task;
    }
    const wk_task_hooks *hooks = wk__load(&scheduler->hooks);
    if (hooks->on_spawn && !task->is_daemon) {
        hooks->on_spawn(hooks->data, task);
    }
    if (wk__likely(submit(scheduler, task, is_here, is_idle))) {
        return WK_OK;
    }
    wk__task_reject(task);
    return join ? WK_OK : WK_E_CLOSED;
}
