/* WAKEFUL_TRACE. The variable names one file for the process, so this is kept per process too. The
 * trace stays open to the end, and all runtimes write to it. */
#include "base/thread.h"
#include "sys/atomic.h"
#include "sys/output.h"
#include "task/trace.h"

#include <stdio.h>

/* Each holds a fork generation plus 1, so that a forked child starts afresh and needs no lock. */
static WK__ATOMIC(uint32_t) claimed_by;
static WK__ATOMIC(uint32_t) opened_by;
static WK__ATOMIC(wk_trace *) shared;

static wk_trace *open_shared(const char *path) {
    char own_path[4200];
    wk_trace *trace = NULL;
    wk_status status = wk_trace_open(path, 0, &trace);
    if (status == WK_E_BUSY) {
        /* A child process inherits the variable, and must not spoil its parent's file. */
        (void)snprintf(own_path, sizeof own_path, "%s.%d", path, wk__process_id());
        status = wk_trace_open(path = own_path, 0, &trace);
    }
    if (status != WK_OK) {
        (void)fprintf(stderr, "wakeful: WAKEFUL_TRACE: cannot write %s: %s\n", path,
                      wk_status_message(status));
    }
    return trace;
}

wk_trace *wk__trace_of_environment(void) {
    const char *path = wk__output_setting("WAKEFUL_TRACE");
    if (!path || !*path) {
        return NULL;
    }
    uint32_t ours = wk__fork_generation + 1;
    if (wk__swap(&claimed_by, ours) != ours) {
        wk__store(&shared, open_shared(path));
        wk__store(&opened_by, ours);
        wk__word_wake(&opened_by);
    }
    for (uint32_t seen; (seen = wk__load(&opened_by)) != ours;) {
        wk__word_wait(&opened_by, seen, WK_FOREVER);
    }
    return wk__load(&shared);
}

/* A program may exit from inside a task. */
__attribute__((destructor)) static void flush_at_exit(void) {
    wk_trace *trace = wk__peek(&shared);
    if (trace) {
        wk__trace_flush(trace);
    }
}
