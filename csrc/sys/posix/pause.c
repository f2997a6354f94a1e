/* POSIX cannot stop one thread. It can send it a signal instead. */
#include <pthread.h>
#include <wakeful/signals.h>

uint64_t wk_thread_self(void) {
    return (uintptr_t)pthread_self();
}

wk_status wk_thread_pause(uint64_t thread, void (*action)(void *data), void *data) {
    (void)thread, (void)action, (void)data;
    return WK_E_UNSUPPORTED;
}
