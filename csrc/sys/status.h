#ifndef WK_SYS_STATUS_H
#define WK_SYS_STATUS_H

#include <wakeful/base.h>

/* The status for this thread's errno. Never WK_OK. */
wk_status wk__errno_status(void);

#endif
