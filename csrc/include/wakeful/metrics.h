/* Looking inside a runtime or a LocalSet: counters, and the tasks that are alive. */
#ifndef WAKEFUL_METRICS_H
#define WAKEFUL_METRICS_H

#include <wakeful/local.h>

WK_BEGIN_DECLS

/* What runs a runtime's file calls. That is settled by the first one which its own tasks make. */
enum { WK_FILES_UNUSED, WK_FILES_POOL, WK_FILES_RING };

/* Totals since the start, then levels as of now. An attached set counts its own tasks, and the
 * runtime counts the polls that they get from its queue. */
typedef struct wk_metrics {
    uint32_t size;
    uint64_t spawned_tasks;
    uint64_t polls;            /* of tasks and jobs */
    uint64_t forced_yields;    /* polls that ended with the coop budget spent */
    uint64_t remote_schedules; /* wakes, spawns and jobs from other threads */
    uint64_t driver_polls;
    uint64_t parks;     /* driver polls that could sleep */
    uint64_t busy_time; /* with the Core held and not parked, up to the last park or release */

    uint64_t live_tasks;
    uint64_t local_queue_depth;
    uint64_t remote_queue_depth;
    uint64_t timers;
    uint64_t io_sources;
    uint64_t blocking_threads;
    uint64_t blocking_jobs; /* queued or running */
    uint64_t ring_jobs;     /* file calls that are queued or running on the ring */
    uint64_t file_backend;  /* WK_FILES_UNUSED, WK_FILES_POOL or WK_FILES_RING */
} wk_metrics;

/* Fill `metrics`, whose `size` you set. Any thread. */
WK_API wk_status wk_handle_metrics(wk_handle *handle, wk_metrics *metrics);
WK_API wk_status wk_local_set_metrics(wk_local_set *set, wk_metrics *metrics);

/* Visits the runtime's live tasks, oldest first, and then those of this thread's attached sets. Any
 * thread; fails with WK_E_CORE_HELD while another thread has the Core: ask from a task instead. */
WK_API wk_status wk_handle_visit_tasks(wk_handle *handle, wk_task_visitor visit, void *data);

/* Visits the set's live tasks, oldest first. Owner thread. */
WK_API wk_status wk_local_set_visit_tasks(wk_local_set *set, wk_task_visitor visit, void *data);

/* Stores the text of a dump of the runtime: see <wakeful/inspect.h>. The caller owns `*out`. Any
 * thread, even while a task blocks the one that has the Core. */
WK_API wk_status wk_handle_dump(wk_handle *handle, wk_value *out);

/* The same for a set. Owner thread. */
WK_API wk_status wk_local_set_dump(wk_local_set *set, wk_value *out);

WK_END_DECLS

#endif
