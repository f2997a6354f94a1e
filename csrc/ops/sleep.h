#ifndef WK_OPS_SLEEP_H
#define WK_OPS_SLEEP_H

#include <wakeful/future.h>

extern const wk_future_vtable wk__sleep_vtable;

#endif
