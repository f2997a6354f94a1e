/* Tasks: futures that a runtime or a LocalSet polls. Start them with wk_spawn or wk_spawn_local.
 *
 * A task lives until it ends, whoever refers to it. Its join handle has one owner and takes the
 * result. Any number of task references can cancel or observe it. Everything here runs on any
 * thread, also after the runtime is gone. */
#ifndef WAKEFUL_TASK_H
#define WAKEFUL_TASK_H

#include <wakeful/future.h>

WK_BEGIN_DECLS

/* A counted reference to a task, which can cancel or observe it. */
typedef struct wk_task wk_task;

/* The handle that takes a task's result. It has one owner. */
typedef struct wk_join wk_join;

/* Flags of wk_spawn_options. */
enum {
    /* The first poll waits for a wake: see wk_task_waker. */
    WK_SPAWN_IDLE = 1,
    /* Plumbing, not the user's work. No hook, metric or dump sees it. A graceful close neither
     * cancels it nor waits for it, and drops it after all other tasks, newest first. */
    WK_SPAWN_DAEMON = 2,
    /* `name` is the `data` of a value from wk_text or wk_bytes. The task shares it as a clone
     * would, where many tasks would each have a copy. It then has no `site`, which must be NULL. */
    WK_SPAWN_SHARED_NAME = 4
};

/* WK_HERE is the file and the line as a string literal, for a task's `site`. */
#define WK_STRINGIFY_(x) #x
#define WK_STRINGIFY(x) WK_STRINGIFY_(x)
#define WK_HERE __FILE__ ":" WK_STRINGIFY(__LINE__)

/* The options of wk_spawn_with. Zero is the default of every field. */
typedef struct wk_spawn_options {
    uint32_t size;
    uint32_t flags;
    const char *name; /* copied */
    const char *site; /* static, such as WK_HERE */

    /* If not 0, this many bytes at the future's `state` are moved into the task, which saves an
     * allocation. The vtable then gets the new address, aligned to 16, and `drop` does not free it.
     * If the spawn fails, `drop` gets the old one. */
    size_t inline_size;
} wk_spawn_options;

/* What becomes of a failure that nobody joins. WK_E_CANCELLED is no failure. */
enum {
    WK_UNJOINED_REPORT,  /* call on_failure */
    WK_UNJOINED_SHUTDOWN /* also close the set, or have block_on and tick return WK_E_CLOSED */
};

/* All optional. The task and the error are borrowed. `data` must last while tasks run, and while
 * any join handle of a failed task is alive. */
typedef struct wk_task_hooks {
    uint32_t size;
    void *data;
    void (*on_spawn)(void *data, wk_task *task);                 /* on the spawning thread */
    void (*on_end)(void *data, wk_task *task, wk_status status); /* on the polling thread */

    /* On the polling thread, or the one that detaches. The default writes to standard error. */
    void (*on_failure)(void *data, wk_task *task, const wk_value *error);
} wk_task_hooks;

/* Polls for the result, which is returned once. A task that was dropped unfinished fails with
 * WK_E_CANCELLED. A result that is not Send is returned only on its set's thread (elsewhere:
 * WK_E_NOT_SEND), and only until that set is closed (then: WK_E_CLOSED). Borrows `join`. One thread
 * at a time. */
WK_API wk_poll wk_join_poll(wk_join *join, wk_context *cx, wk_value *out);

/* Frees the handle. The task runs on; a failure that was not taken is reported. */
WK_API void wk_join_detach(wk_join *join);

/* Take `join` and resolve to the task's result. Send. Dropping wk_join_future detaches the task,
 * and so does a cancel, unless the result is there to take. wk_join_owned ties the task to the
 * future: a cancel is passed on, and a drop aborts it. */
WK_API wk_future wk_join_future(wk_join *join);
WK_API wk_future wk_join_owned(wk_join *join);

/* Borrows `join` and returns its task, borrowed from it. */
WK_API wk_task *wk_join_task(wk_join *join);

/* The task that this thread is polling, borrowed; or NULL. */
WK_API wk_task *wk_task_current(void);

/* Add and release a reference to the task. */
WK_API wk_task *wk_task_retain(wk_task *task);
WK_API void wk_task_release(wk_task *task);

/* Both only queue the request: the task's own thread carries it out between polls. Cancel calls
 * the future's `cancel` if it has one, and otherwise drops it. Abort always drops it. */
WK_API void wk_task_cancel(wk_task *task);
WK_API void wk_task_abort(wk_task *task);

/* True once the task has ended, in whatever way. */
WK_API bool wk_task_is_done(const wk_task *task);

/* The task's id, which is never 0 and is never reused in the process. */
WK_API uint64_t wk_task_id(const wk_task *task);

/* What the spawn options named, borrowed from the task; or NULL. */
WK_API const char *wk_task_name(const wk_task *task);
WK_API const char *wk_task_site(const wk_task *task);

/* The task's waker, borrowed from the reference. */
WK_API wk_waker wk_task_waker(wk_task *task);

/* Wakes the task. If it is idle, and this thread is polling another task of its runtime, it is
 * polled inside this call, which saves both tasks a trip through the queue. Spend the coop budget
 * for that, and let such calls nest only a few deep. While the runtime is traced it only wakes. On
 * the thread that runs the task. */
WK_API void wk_task_run_now(wk_task *task);

/* One live task, as a visitor sees it. A visitor must not run, spawn or close anything. */
typedef struct wk_task_info {
    uint32_t size;
    bool is_ready; /* queued or running */
    wk_task *task;
    wk_future future;       /* borrowed; a binding knows its own by the vtable */
    const char *waiting_on; /* from the last poll's context, or NULL */
} wk_task_info;

/* The callback of wk_handle_visit_tasks and wk_local_set_visit_tasks. It borrows `info`. */
typedef void (*wk_task_visitor)(void *data, const wk_task_info *info);

/* A callback in the ready queue: lighter than a task, with no waker, result or allocation. Embed it
 * in your own object. `run` is called once each time the job is queued: with WK_OK by the Core's
 * holder, or with WK_E_CLOSED if the runtime shuts down first. It may free or queue the job. */
typedef struct wk_job {
    struct wk_job *next; /* private */
    void (*run)(struct wk_job *job, wk_status status);
} wk_job;

WK_END_DECLS

#endif
