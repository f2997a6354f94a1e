/* The functions of a oneshot's receiver, for a vtable that has another name in dumps. */
#ifndef WK_SYNC_ONESHOT_H
#define WK_SYNC_ONESHOT_H

#include <wakeful/oneshot.h>

wk_poll wk__oneshot_poll(void *state, wk_context *cx, wk_value *out);
void wk__oneshot_cancel(void *state);
void wk__oneshot_drop(void *state);

#endif
