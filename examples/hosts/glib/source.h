/* A GSource that drives a Wakeful runtime. */
#ifndef EXAMPLE_SOURCE_H
#define EXAMPLE_SOURCE_H

#include <glib.h>
#include <wakeful/wakeful.h>

/* Each dispatch is one tick of up to `budget`, followed by the source's callback if it has one.
 * Destroy the source before the runtime shuts down. */
GSource *runtime_source_new(wk_runtime *runtime, uint64_t budget);

#endif
