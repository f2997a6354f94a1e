/* The game's own worker threads, whose results come back as futures. */
#ifndef EXAMPLE_WORKERS_H
#define EXAMPLE_WORKERS_H

#include <wakeful/wakeful.h>

wk_status workers_start(void);

/* Lets the workers finish what is queued. The runtime may be gone by then. */
void workers_stop(void);

/* Gives the list of places on the way from `start` to `goal`. */
wk_future workers_plan_route(int64_t start, int64_t goal);

#endif
