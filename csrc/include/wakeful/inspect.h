/* Finding out why a program hangs or stutters: dumps, the watchdog, traces and timings. */
#ifndef WAKEFUL_INSPECT_H
#define WAKEFUL_INSPECT_H

#include <wakeful/describe.h>
#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* A dump gathers tasks, from any number of runtimes, and shows who waits for whom. Calls on one
 * dump must not overlap. For one runtime's text, wk_handle_dump does it all. */
typedef struct wk_dump wk_dump;

/* Makes an empty dump. The caller owns `*out`. Any thread. */
WK_API wk_status wk_dump_new(wk_dump **out);

/* Frees the dump. Any thread. */
WK_API void wk_dump_free(wk_dump *dump);

/* How long wk_handle_dump waits for the Core's holder to answer. */
#define WK_DUMP_PATIENCE (100 * WK_MILLISECOND)

/* Adds the tasks of the runtime and of its attached sets. Any thread. If another thread drives the
 * runtime and does not answer within `patience`, they are read from a short-lived copy of the
 * process, so this also works while a task blocks that thread. */
WK_API wk_status wk_dump_add_runtime(wk_dump *dump, wk_handle *handle, uint64_t patience);

/* A link by which one runtime's dumps show another's tasks. */
typedef struct wk_dump_link wk_dump_link;

/* Has wk_dump_add_runtime on `handle` add `other` too while that is open, as for the workers of a
 * pool that its tasks wait for. Retains both. The caller owns `*out`. Any thread. */
WK_API wk_status wk_dump_link_new(wk_handle *handle, wk_handle *other, wk_dump_link **out);

/* Ends the link, and releases its handles. Any thread. */
WK_API void wk_dump_link_free(wk_dump_link *link);

/* Adds only what the runtime is running now, if anything. Any thread, in the same way. */
WK_API wk_status wk_dump_add_running(wk_dump *dump, wk_handle *handle);

/* The key of what the last of those two calls found running, or 0. Any thread. */
WK_API uint64_t wk_dump_running(const wk_dump *dump);

/* Adds one task, unless it has ended. Borrows it. On the future's thread, which for a task of the
 * runtime is the Core's holder. */
WK_API void wk_dump_add_task(wk_dump *dump, wk_task *task);

/* The states of wk_dump_describe. WK_TASK_AS_FOUND keeps the one that the task has. */
enum { WK_TASK_WAITING, WK_TASK_READY, WK_TASK_RUNNING, WK_TASK_AS_FOUND };

/* Adds a task that no runtime knows, or goes on with the one that has `key`, and sets its state.
 * The result is borrowed until the next wk_dump call. Any thread. */
WK_API wk_description *wk_dump_describe(wk_dump *dump, uint64_t key, uint32_t state);

/* Names the thread of the tasks that are added from now on. Copies `name`. Any thread. */
WK_API void wk_dump_set_thread(wk_dump *dump, const char *name);

/* Stores the tree as text, in which tasks with equal stacks are grouped. The caller owns `*out`.
 * Any thread. */
WK_API wk_status wk_dump_text(const wk_dump *dump, wk_value *out);

/* Stores a list with a map for each task: `id`, `name`, `state`, `frames` (each with `file`, `line`
 * and `function`), `waits` (each with `kind`, `detail` and a lock's `holder`), `awaits` (ids), and
 * where they are known `owner`, `thread`, `site` and `waited` (seconds). What is unknown is nil.
 * The caller owns `*out`. Any thread. */
WK_API wk_status wk_dump_tasks(const wk_dump *dump, wk_value *out);

/* Gets a report, borrowed, on a thread of the library. Where it is NULL, the text goes to standard
 * error. It must not free what called it. */
typedef void (*wk_reporter)(void *data, const char *text);

/* The thread that wk_dump_on_signal has started. */
typedef struct wk_signal_dumper wk_signal_dumper;

/* Starts a thread that reports the runtime's dump whenever the signal comes. Retains the handle.
 * The caller owns `*out`. Any thread. */
WK_API wk_status wk_dump_on_signal(wk_handle *handle, int32_t number, wk_reporter report,
                                   void *data, wk_signal_dumper **out);

/* Puts the signal's handler back and waits for the thread. Any thread. */
WK_API void wk_signal_dumper_free(wk_signal_dumper *dumper);

/* A watchdog notices a poll or a job that holds the runtime for too long. It reads the runtime's
 * counters from another thread, and so costs the tasks nothing. */
typedef struct wk_watchdog wk_watchdog;

/* Makes a watchdog with no thread. Retains the handle. `threshold` is real time, and not 0. The
 * caller owns `*out`. Any thread. */
WK_API wk_status wk_watchdog_new(wk_handle *handle, uint64_t threshold, wk_watchdog **out);

/* Starts a thread that reports each stall once, with the task and its frames, while it lasts. Any
 * thread; fails with WK_E_ALREADY the second time. */
WK_API wk_status wk_watchdog_start(wk_watchdog *watchdog, wk_reporter report, void *data);

/* Has that thread call `prepare` at each stall, before it looks. Any thread, before the start. */
WK_API void wk_watchdog_on_stall(wk_watchdog *watchdog, void (*prepare)(void *data), void *data);

/* For a thread of your own instead: blocks until the next stall, and stores how long it has lasted.
 * Fails with WK_E_CLOSED once the watchdog is stopped or the runtime closed. One thread at a time.
 */
WK_API wk_status wk_watchdog_wait(wk_watchdog *watchdog, uint64_t *held);

/* Whether that stall still lasts. Ask after looking at the runtime, and not during a wait. Any
 * thread. */
WK_API bool wk_watchdog_is_held(const wk_watchdog *watchdog);

/* Ends the wait, now and from now on. Any thread. */
WK_API void wk_watchdog_stop(wk_watchdog *watchdog);

/* Stops it, and waits for the thread that it started. Any thread, once none of yours waits. */
WK_API void wk_watchdog_free(wk_watchdog *watchdog);

/* A trace is a file of Chrome's trace JSON: a slice for each poll and each sleep, and an arrow from
 * each wake to the poll that it causes. The file is whole whenever a runtime sleeps.
 * WAKEFUL_TRACE=path in the environment traces every runtime of the process. */
typedef struct wk_trace wk_trace;

/* The default limit on the size of a trace, in bytes. */
#define WK_TRACE_LIMIT (UINT64_C(64) << 20)

/* Creates or empties the file, which stays within `limit` bytes: at least 1,024, or 0 for
 * WK_TRACE_LIMIT. Fails with WK_E_BUSY if another trace is writing it. The caller owns `*out`. Any
 * thread. */
WK_API wk_status wk_trace_open(const char *path, uint64_t limit, wk_trace **out);

/* Records the runtime from now on. Borrows both. Any thread. */
WK_API wk_status wk_trace_add(wk_trace *trace, wk_handle *handle);

/* Ends the recording and takes `trace`. Returns the error of a write that failed, or WK_E_LIMIT
 * if the recording stopped at the limit, which leaves a whole file. Any thread. */
WK_API wk_status wk_trace_close(wk_trace *trace);

/* The number of buckets in a wk_histogram. */
enum { WK_HISTOGRAM_BUCKETS = 26 };

/* Bucket `n` counts the times above the bucket before it and up to `WK_MICROSECOND << n`. The last
 * has no upper bound. */
typedef struct wk_histogram {
    uint64_t sum;
    uint64_t counts[WK_HISTOGRAM_BUCKETS];
} wk_histogram;

/* Stores how long polls and jobs took, and how long tasks stood between a wake and their poll. That
 * takes the clock, so it is measured only from the first call on. Any thread. */
WK_API wk_status wk_handle_histograms(wk_handle *handle, wk_histogram *poll_time,
                                      wk_histogram *wake_delay);

/* One poll, as an observer sees it. */
typedef struct wk_poll_report {
    uint32_t size;
    const char *name;               /* as a trace shows the task */
    const wk_future_vtable *vtable; /* of its future */
    uint64_t duration;
} wk_poll_report;

/* The callback of wk_handle_observe_polls. It borrows the report. */
typedef void (*wk_poll_observer)(void *data, const wk_poll_report *report);

/* Has `observe` called on the polling thread after each poll of a task that is no daemon. It may do
 * what a job may. NULL removes it. `data` must last while the runtime runs. Any thread. */
WK_API wk_status wk_handle_observe_polls(wk_handle *handle, wk_poll_observer observe, void *data);

WK_END_DECLS

#endif
