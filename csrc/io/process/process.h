/* What running a command needs of a child's handle beyond the public calls. */
#ifndef WK_IO_PROCESS_PROCESS_H
#define WK_IO_PROCESS_PROCESS_H

#include <wakeful/process.h>

/* Does not reap the child, so a kill still reaches its group. */
bool wk__process_has_ended(wk_process *process);

/* True if it leads a group that a kill still reaches, and some member of that has not ended. */
bool wk__process_has_live_group(wk_process *process);

#endif
