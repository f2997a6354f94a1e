#include "blocking.h"

#include "api.h"

#include <signal.h>

typedef struct job {
    PyObject *(*run)(PyObject *call);
    PyObject *call;
    sigset_t mask;
} job;

/* The pool's threads block nearly every signal, and a child process would inherit that. So the call
 * gets its caller's mask, as a thread that the caller started would. */
static wk_status run_job(void *data, wk_value *out) {
    job *self = data;
    wkpy_gil gil;
    if (!wkpy_gil_take(&gil)) {
        return WK_E_CLOSED;
    }
    wkpy_gil_keep_thread_state();
    sigset_t pool_mask;
    pthread_sigmask(SIG_SETMASK, &self->mask, &pool_mask);
    PyObject *result = self->run(self->call);
    pthread_sigmask(SIG_SETMASK, &pool_mask, NULL);
    *out = result ? wk_host(&wkpy_object_type, result) : wkpy_take_error();
    wkpy_gil_release(&gil);
    return result ? WK_OK : wk_error_status(out);
}

static void free_job(void *data) {
    job *self = data;
    wkpy_object_type.release(self->call);
    wk_free(self, sizeof *self);
}

wk_future wkpy_spawn_blocking(wk_handle *handle, PyObject *(*run)(PyObject *call), PyObject *call) {
    job *self = wk_alloc(sizeof *self);
    if (self == NULL) {
        return wk_fail(WK_E_NO_MEMORY);
    }
    *self = (job){.run = run, .call = Py_NewRef(call)};
    pthread_sigmask(SIG_BLOCK, NULL, &self->mask);
    return wk_spawn_blocking(handle, run_job, self, free_job);
}
