/* Freezes the structs that cross the ABI by value or sit in a caller's memory. */
#include <wakeful/task.h>

#define WORD sizeof(void *)
#define FROZEN_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type " is frozen")
#define FROZEN_FIELD(type, field, offset)                                                          \
    _Static_assert(offsetof(type, field) == (offset), #type "." #field " is frozen")

FROZEN_SIZE(wk_value, 8 + 2 * WORD);
FROZEN_FIELD(wk_value, kind, 0);
FROZEN_FIELD(wk_value, as, 8);
FROZEN_FIELD(wk_value, as.string.length, 8 + WORD);
FROZEN_FIELD(wk_value, as.list.count, 8 + WORD);
FROZEN_FIELD(wk_value, as.error.status, 8 + WORD);
FROZEN_FIELD(wk_value, as.host.type, 8 + WORD);

FROZEN_SIZE(wk_waker, 2 * WORD);
FROZEN_FIELD(wk_waker, vtable, WORD);
FROZEN_SIZE(wk_atomic_waker, 3 * WORD);

FROZEN_SIZE(wk_future, 2 * WORD);
FROZEN_FIELD(wk_future, vtable, WORD);

FROZEN_SIZE(wk_context, 8 + 4 * WORD);
FROZEN_FIELD(wk_context, budget, 2 * WORD);
FROZEN_FIELD(wk_context, waiting_on, 8 + 2 * WORD);

FROZEN_SIZE(wk_job, 2 * WORD);
FROZEN_FIELD(wk_job, run, WORD);
