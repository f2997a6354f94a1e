/* What several files of scenarios need. */
#ifndef TEST_SCENARIO_H
#define TEST_SCENARIO_H

#include "race.h"

/* A value on the heap, so that the explorer sees one that is lost or dropped twice. */
static inline wk_value letter(char which) {
    wk_value value;
    expect(wk_text(&which, 1, &value) == WK_OK);
    return value;
}

/* Drops the value, and returns its letter. */
static inline char take_letter(wk_value *value) {
    expect(value->kind == WK_TEXT);
    char which = value->as.string.data[0];
    wk_value_drop(value);
    return which;
}

/* Polls with no waker. Returns WK_E_AGAIN if the future is pending; only a result goes to `out`. */
static inline wk_status poll_once(wk_future future, wk_value *out) {
    wk_context cx = wk_context_new((wk_waker){0});
    *out = wk_nil();
    wk_poll outcome = wk_future_poll(future, &cx, out);
    if (outcome != WK_FAILED) {
        return outcome == WK_READY ? WK_OK : WK_E_AGAIN;
    }
    wk_status status = wk_error_status(out);
    wk_value_drop(out);
    return status;
}

/* For a scenario of three threads whose search would take seconds. */
static inline void preempt_once_less(void) {
    explore_resume_preempting(explore_stop_preempting() - 1);
}

/* A Send future with no state. */
#define FUTURE(poll)                                                                               \
    ((wk_future){NULL, &(const wk_future_vtable){sizeof(wk_future_vtable), WK_SEND, #poll, poll,   \
                                                 NULL, NULL}})

#endif
