/* The runtime: one ready queue, one timer wheel and one I/O driver, run by one thread at a time.
 *
 * That state is the Core. A thread holds it for the length of wk_runtime_block_on or
 * wk_runtime_tick, and tasks, timers and sockets advance only then. The runtime has one owner, who
 * frees it. Its handle is counted, works on any thread and may outlive it.
 *
 * Wherever a function takes a handle, NULL means wk_handle_current(), and it fails with
 * WK_E_NO_RUNTIME if there is none. In a forked child, a runtime of the parent refuses work with
 * WK_E_FORKED. Functions run on any thread unless they say otherwise. */
#ifndef WAKEFUL_RUNTIME_H
#define WAKEFUL_RUNTIME_H

#include <wakeful/task.h>

WK_BEGIN_DECLS

/* A runtime, as its owner holds it. */
typedef struct wk_runtime wk_runtime;

/* A counted reference to a runtime, through which any thread can give it work. */
typedef struct wk_handle wk_handle;

/* The orders in which a runtime runs its work. */
enum {
    /* Tokio's: poll the root if it was woken, run up to event_interval tasks, poll the driver. */
    WK_ORDER_TOKIO,
    /* asyncio's: poll the root if it was woken, poll the driver, run what is queued by then. A
     * yield goes to the tail, and work from other threads keeps its place in the queue. */
    WK_ORDER_TURN
};

/* The modes of a runtime's clock. */
enum {
    WK_CLOCK_REAL,
    WK_CLOCK_PAUSED, /* moves only in wk_clock_advance */
    WK_CLOCK_JUMPING /* paused, and jumps to the next timer when no task or blocking job can run */
};

/* Flags of wk_runtime_config. */
enum {
    WK_RUNTIME_NO_IO = 1,
    WK_RUNTIME_NO_TIME = 2,
    WK_RUNTIME_NO_RING = 4 /* files use the blocking pool, as with WAKEFUL_FILES=pool */
};

/* Callbacks around a runtime's sleeps and between its jobs. All are optional. */
typedef struct wk_park_hooks {
    uint32_t size;
    void *data;

    /* Surround every wait in which block_on, shutdown or a blocking drain may sleep: for events,
     * for the Core, for blocking work or for closed streams. No future, job, waker or other hook
     * runs on the thread between the two, so a binding can release its interpreter's lock. Work
     * that on_park queues ends the wait at once.
     */
    void (*on_park)(void *data);
    void (*on_unpark)(void *data);

    /* Comes before a sleep that only another thread can end: nothing waits on a timer, on I/O or
     * on a blocking job. */
    void (*on_stall)(void *data);

    /* Comes between jobs in block_on and in a tick, at least once in each round and after every few
     * jobs of a long one. Work that is always ready never lets the thread sleep, so this is where a
     * binding shares its interpreter's lock and handles signals. It may do what a job may, and
     * should be quick. */
    void (*on_busy)(void *data);
} wk_park_hooks;

/* Zero is the default of every field. The hooks are copied. */
typedef struct wk_runtime_config {
    uint32_t size;
    uint32_t flags;
    uint32_t order;
    uint32_t clock;
    uint32_t event_interval;        /* tasks between driver polls: 61 */
    uint32_t global_queue_interval; /* tasks between looks at other threads' work: 31 */
    uint32_t unjoined;              /* WK_UNJOINED_REPORT */
    uint32_t blocking_threads;      /* most threads in the blocking pool: 512 */
    uint64_t blocking_keep_alive;   /* how long an idle one stays: 10 s */
    uint64_t seed;                  /* of wk_handle_random: differs for each runtime */
    const wk_task_hooks *task_hooks;
    const wk_park_hooks *park_hooks;
} wk_runtime_config;

/* Builds a runtime and starts no thread. `config` may be NULL. Any thread. */
WK_API wk_status wk_runtime_new(const wk_runtime_config *config, wk_runtime **out);

/* Drives the runtime until `future` ends. Takes the future, which need not be Send, and returns its
 * outcome as wk_block_on does. While another thread holds the Core, polls the future and this
 * thread's attached sets, and takes the Core once it is free. Any thread; fails with WK_E_NESTED
 * inside a task or another block_on, and with WK_E_CLOSED once shutdown begins. */
WK_API wk_status wk_runtime_block_on(wk_runtime *runtime, wk_future future, wk_value *out);

/* Ends the other threads' block_on calls, cancels every task and drives them for up to `grace` of
 * real time, so that their cleanup can wait. Then drops what is left, stops the driver, and waits
 * up to `blocking_limit` for blocking work. Returns WK_E_TIMEOUT if either limit cut something
 * short. A task that is spawned during the grace counts as cleanup, and is not cancelled. Streams
 * that have been closed get the rest of both limits to deliver what was written, and a file's
 * failure is reported as wk_handle_drain reports it. Any thread; fails with WK_E_NESTED, and does
 * nothing, inside a task or a block_on. */
WK_API wk_status wk_runtime_shutdown(wk_runtime *runtime, uint64_t grace, uint64_t blocking_limit);

/* Drops all tasks with no grace and no wait for blocking work or closed streams, unless shutdown
 * came first. Any thread. Inside one of its own tasks, that happens once the task returns. */
WK_API void wk_runtime_free(wk_runtime *runtime);

/* The runtime's handle, borrowed from it. Any thread. */
WK_API wk_handle *wk_runtime_handle(wk_runtime *runtime);

/* Add and release a reference to the handle. */
WK_API wk_handle *wk_handle_retain(wk_handle *handle);
WK_API void wk_handle_release(wk_handle *handle);

/* The handle that this thread last entered or is driving, borrowed; or NULL. */
WK_API wk_handle *wk_handle_current(void);

/* Makes `handle` current on this thread and returns the one before, borrowed. Pass that to
 * wk_handle_leave, in reverse order, and keep `handle` alive until then. */
WK_API wk_handle *wk_handle_enter(wk_handle *handle);
WK_API void wk_handle_leave(wk_handle *previous);

/* wk_block_on with the handle entered. It never takes the Core, so timers and sockets advance only
 * while another thread drives the runtime: see <wakeful/timer.h> for when none does. */
WK_API wk_status wk_handle_block_on(wk_handle *handle, wk_future future, wk_value *out);

/* True if this thread holds the Core. */
WK_API bool wk_handle_holds_core(wk_handle *handle);

/* True once shutdown has begun. */
WK_API bool wk_handle_is_closed(wk_handle *handle);

/* A number that grows with each round, in which the driver is polled and yielded tasks come back;
 * 0 where there is no runtime. With it, work that never waits can keep to a budget for each round.
 */
WK_API uint64_t wk_handle_turn(wk_handle *handle);

/* Ends the current batch or turn when the running task or job returns, and polls the root future;
 * or ends the tick. The rest of the queue keeps its order. Does nothing off the Core's thread. */
WK_API void wk_handle_interrupt(wk_handle *handle);

/* The `patience` and `limit` with which the bindings drain at the end of a program. */
#define WK_DRAIN_PATIENCE (5 * WK_SECOND)
#define WK_DRAIN_LIMIT (30 * WK_SECOND)

/* Resolves to nil once the streams that were closed before this call have delivered what was
 * written to them. Await it before the program ends, unless wk_runtime_shutdown comes first. It
 * does not wait for a reader that is an open stream of this runtime.
 *
 * Fails with WK_E_TIMEOUT after `limit`, or once each stream that is left has delivered nothing for
 * `patience`; both are real time. Later drains do not wait for those streams. Also fails with the
 * error of a file's last write or close, if no other call has reported it. Send. */
WK_API wk_future wk_handle_drain(wk_handle *handle, uint64_t patience, uint64_t limit);

/* The same, for where nothing can be awaited: blocks this thread, even inside a task, and runs no
 * task. The caller owns `*error` on failure, and else it is nil. */
WK_API wk_status wk_handle_drain_blocking(wk_handle *handle, uint64_t patience, uint64_t limit,
                                          wk_value *error);

/* The next number of the runtime's seeded sequence. Not for secrets. */
WK_API uint64_t wk_handle_random(wk_handle *handle);

/* Queues `future` as a task. Takes the future. `join` may be NULL, which detaches the task, and is
 * set to NULL on failure. Any thread. Fails with WK_E_NOT_SEND if the future is bound to a thread:
 * use wk_spawn_local. After shutdown the future is dropped, and `join` is the handle of a cancelled
 * task; with no `join` to tell, the call fails with WK_E_CLOSED. */
WK_API wk_status wk_spawn(wk_handle *handle, wk_future future, wk_join **join);
WK_API wk_status wk_spawn_with(wk_handle *handle, wk_future future, const wk_spawn_options *options,
                               wk_join **join);

/* Queues `job`, which must not be queued already and must last until its `run`. On failure `run` is
 * not called. Any thread. */
WK_API wk_status wk_schedule(wk_handle *handle, wk_job *job);

WK_END_DECLS

#endif
