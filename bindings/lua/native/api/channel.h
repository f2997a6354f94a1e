/* Channels. One that stays in its state carries any value as itself. One that a host shares carries
 * copies, since the receiver may be another language or thread. */
#ifndef WKL_API_CHANNEL_H
#define WKL_API_CHANNEL_H

#include "task/state.h"

/* If so, another thread may end the task's wait. */
bool wkl_waits_on_shared_channel(const wkl_task *task);

#endif
