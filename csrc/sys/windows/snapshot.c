/* Windows cannot run code in a copy of a process, so a dump makes do with a glimpse. */
#include "sys/snapshot.h"

#include <windows.h>

wk_status wk__snapshot_start(wk__snapshot *snapshot, void (*look)(void *data, int fd), void *data) {
    (void)snapshot, (void)look, (void)data;
    return WK_E_UNSUPPORTED;
}

void wk__snapshot_write(int fd, const char *bytes, size_t length) {
    (void)fd, (void)bytes, (void)length;
}

size_t wk__snapshot_read(wk__snapshot *snapshot, char *into, size_t capacity) {
    (void)snapshot, (void)into, (void)capacity;
    return 0;
}

void wk__snapshot_end(wk__snapshot *snapshot) {
    (void)snapshot;
}

bool wk__glimpse(void *into, const void *from, size_t length) {
    return ReadProcessMemory(GetCurrentProcess(), from, into, length, NULL);
}
