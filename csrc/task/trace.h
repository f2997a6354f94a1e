/* Writing Chrome's trace JSON. Every function runs on any thread.
 *
 * Events gather in a buffer. Each flush writes them over the file's closing brackets and adds those
 * again, so the file is whole between flushes, however the process ends. */
#ifndef WK_TASK_TRACE_H
#define WK_TASK_TRACE_H

#include <wakeful/inspect.h>

/* A slice on this thread's track, and the arrows that end and start at its beginning. */
typedef struct wk__trace_event {
    const char *name;     /* or NULL for no slice */
    const char *category; /* needs no escapes */
    uint64_t began;
    uint64_t ended;
    uint64_t task; /* each of these may be 0 */
    uint64_t arrow_in;
    uint64_t arrow_out;
} wk__trace_event;

wk_trace *wk__trace_retain(wk_trace *trace);
void wk__trace_release(wk_trace *trace);

/* False once it is closed, full or has failed, and in a forked child. */
bool wk__trace_is_recording(wk_trace *trace);

void wk__trace_record(wk_trace *trace, const wk__trace_event *event);
void wk__trace_flush(wk_trace *trace);

/* The trace that WAKEFUL_TRACE asks for, borrowed; or NULL. */
wk_trace *wk__trace_of_environment(void);

#endif
