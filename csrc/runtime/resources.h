/* What the library's own I/O needs of a handle beyond the public calls. */
#ifndef WK_RUNTIME_RESOURCES_H
#define WK_RUNTIME_RESOURCES_H

#include <wakeful/readiness.h>

/* As wk_io_new, for an observer of `fd` that starts out ready. Any thread. */
wk_status wk__io_observe(wk_handle *handle, int fd, wk_io **out);

/* Whether the runtime has timers, and they follow real time. Any thread. */
bool wk__has_real_timers(wk_handle *handle);

#endif
