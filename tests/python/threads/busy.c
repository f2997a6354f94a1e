/* C tasks that are always ready, for test_busy_tasks.py. They end once `stop` is set. */
#include <stdatomic.h>
#include <time.h>
#include <wakeful/wakeful.h>

atomic_int stop;
atomic_int polls;

/* `state` is the number of microseconds for which each poll keeps the thread. */
static wk_poll poll_busy(void *state, wk_context *cx, wk_value *out) {
    (void)out;
    if (stop) {
        return WK_READY;
    }
    polls++;
    if (state != NULL) {
        nanosleep(&(struct timespec){.tv_nsec = (long)(intptr_t)state * 1000}, NULL);
    }
    return wk_yield(cx);
}

wk_status spawn_busy(wk_handle *handle, void *microseconds) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .name = "busy", .poll = poll_busy};
    return wk_spawn(handle, (wk_future){microseconds, &vtable}, NULL);
}
