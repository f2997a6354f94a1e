/* Taking the GIL from code that any thread may call, at any time.
 *
 * A thread that asks for the GIL while the interpreter finalizes never comes back. So a thread that
 * Python did not start passes a gate, which the package's exit handler shuts and then waits at. */
#ifndef WKPY_GIL_H
#define WKPY_GIL_H

#include "compat.h"

typedef struct wkpy_gil {
    PyGILState_STATE state;
    bool passed_gate;
} wkpy_gil;

/* Needs no GIL, and may be nested. False, with nothing to undo, once the interpreter is exiting. */
bool wkpy_gil_take(wkpy_gil *gil);
void wkpy_gil_release(const wkpy_gil *gil);

/* Call it between those two on a thread of the blocking pool. The thread then keeps its Python
 * state, and so its threading.local values, until it ends. */
void wkpy_gil_keep_thread_state(void);

#endif
