/* A poller with no fds and no other thread to signal it: a wait is a sleep. */
#include "sys/poller.h"

wk_status wk__poller_open(wk__poller *poller, const wk__poller_hooks *hooks) {
    poller->hooks = hooks;
    return WK_OK;
}

void wk__poller_signal(wk__poller *poller) {
    (void)poller;
}

int wk__poller_host_fd(wk__poller *poller) {
    (void)poller;
    return -1;
}

wk_status wk__poller_borrow(wk__poller *poller, wk__registration *entry) {
    return wk__poller_add(poller, entry);
}

void wk__poller_return(wk__poller *poller, wk__registration *entry) {
    (void)poller, (void)entry;
}

bool wk__poller_is_open(wk__poller *poller, wk__registration *entry) {
    (void)poller, (void)entry;
    return false;
}

wk_status wk__poller_add(wk__poller *poller, wk__registration *entry) {
    (void)poller, (void)entry;
    return WK_E_UNSUPPORTED;
}

wk_status wk__poller_arm(wk__poller *poller, wk__registration *entry, uint32_t directions) {
    (void)directions;
    return wk__poller_add(poller, entry);
}

void wk__poller_remove(wk__poller *poller, wk__registration *entry) {
    (void)poller, (void)entry;
}

/* A wait with no limit returns at once, for its caller to report the deadlock. */
void wk__poller_wait(wk__poller *poller, int milliseconds) {
    (void)poller;
    if (milliseconds > 0) {
        wk__word_wait(&(uint32_t){0}, 0, (uint64_t)milliseconds * WK_MILLISECOND);
    }
}

void wk__poller_close(wk__poller *poller) {
    (void)poller;
}
