/* Without io_uring no ring opens, so nothing calls the rest. */
#include "sys/uring.h"

wk__uring *wk__uring_open(wk__poller *poller) {
    (void)poller;
    return NULL;
}

void wk__uring_close(wk__uring *ring) {
    (void)ring;
}

void wk__uring_add(wk__uring *ring, wk__syscall *call) {
    (void)ring, (void)call;
}

bool wk__uring_submit(wk__uring *ring) {
    (void)ring;
    return false;
}

wk__syscall *wk__uring_take(wk__uring *ring, bool *has_result) {
    (void)ring;
    *has_result = false;
    return NULL;
}

void wk__uring_wait(wk__uring *ring, int milliseconds) {
    (void)ring, (void)milliseconds;
}
