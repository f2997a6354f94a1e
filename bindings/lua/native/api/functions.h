/* What module.c registers. Those called `primitives` go to the Lua side, not to scripts. */
#ifndef WKL_API_FUNCTIONS_H
#define WKL_API_FUNCTIONS_H

#include "base/class.h"

extern const wkl_function wkl_block_primitives[];
extern const wkl_function wkl_channel_functions[];
extern const wkl_function wkl_clock_functions[];
extern const wkl_function wkl_coroutine_primitives[];
extern const wkl_function wkl_error_functions[];
extern const wkl_function wkl_error_primitives[];
extern const wkl_function wkl_inspect_functions[];
extern const wkl_function wkl_run_functions[];
extern const wkl_function wkl_sync_functions[];
extern const wkl_function wkl_sync_primitives[];
extern const wkl_function wkl_task_functions[];
extern const wkl_function wkl_time_functions[];

extern const wkl_class wkl_channel_class;
extern const wkl_class wkl_mutex_class;
extern const wkl_class wkl_semaphore_class;

/* Two of the state's upcalls. */
int wkl_continue_relay(lua_State *L);
void wkl_note_stall(void *data);

#endif
