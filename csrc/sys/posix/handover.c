/* POSIX has no fd that names a process. */
#include "sys/handover.h"

void wk__handover_send(int socket) {
    (void)socket;
}

int wk__handover_receive(int socket) {
    (void)socket;
    return -1;
}
