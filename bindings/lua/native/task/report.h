/* Failures that nobody joins.
 *
 * A failure is reported once its handle is collected, since until then a join may claim it, and at
 * the latest when wk.run ends or the state closes. An idle program may never collect by itself, so
 * a failure also schedules one collection. With a time slice, the reports that do not fit in it are
 * postponed. */
#ifndef WKL_TASK_REPORT_H
#define WKL_TASK_REPORT_H

#include "task/types.h"

typedef struct wkl_reports {
    wk_task *collector; /* the daemon that looks for failures that nobody can join any more */
    uint64_t collection_time;
    uint64_t last_key;    /* of WKL_KEPT_UNCLAIMED */
    uint64_t checked_key; /* the keys up to this one need no report */
    size_t unclaimed;
    int postponed; /* the last key of WKL_KEPT_POSTPONED */
    int next_postponed;
} wkl_reports;

void wkl_open_reports(wkl_state *state, lua_State *L);

/* Has the failure on top of the stack reported, unless it is claimed first. Returns a flag that
 * lasts as long as the failure. May raise. */
bool *wkl_leave_unclaimed(wkl_state *state, lua_State *L);

/* Calls off the report. */
void wkl_claim(wkl_state *state, bool *is_unclaimed);

/* Pops a failure and hands it to wk.on_error. */
void wkl_report(wkl_state *state, lua_State *L);

/* Reports a task that failed with no memory left to record why. Runs no Lua. */
void wkl_report_lost_task(const wkl_state *state);

/* Reports every failure that is still unclaimed. */
void wkl_report_unclaimed(wkl_state *state);

/* The same, but only for those that are postponed, and so with no collection. */
void wkl_report_postponed(wkl_state *state);
void wkl_stop_collector(wkl_state *state);

#endif
