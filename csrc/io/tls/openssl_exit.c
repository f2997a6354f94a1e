#include "io/tls/openssl_exit.h"

#include "base/thread.h"
#include "io/tls/openssl.h"
#include "sys/atomic.h"
#include "sys/clock.h"

/* A call may be stuck on a certificate's file, or be the one that the exit has interrupted. */
#define LONGEST_EXIT_WAIT (2 * WK_SECOND)

enum { STOPPED = 1, ONE_CALL = 2 };

static WK__ATOMIC(uint32_t) state;

/* From version 4, OpenSSL has no exit handler. */
#if OPENSSL_VERSION_NUMBER < 0x40000000L

/* Nothing tells when the cleanup is over. It takes about a millisecond. */
#define CLEANUP_TIME (500 * WK_MILLISECOND)

static WK__ATOMIC(uint64_t) cleanup_end;

/* OPENSSL_cleanup calls this before it frees anything. */
static void stop_calls(void) {
    uint64_t deadline = wk__monotonic() + LONGEST_EXIT_WAIT;
    wk__store(&cleanup_end, deadline + CLEANUP_TIME);
    wk__fetch_or(&state, STOPPED);
    wk__count_wait(&state, STOPPED, deadline);
    wk__store(&cleanup_end, wk__monotonic() + CLEANUP_TIME);
}

/* OpenSSL frees its state for a thread when the thread ends, and for all threads in its cleanup. If
 * both happen at once, they free it twice. So our threads do it beforehand, or outlast the cleanup,
 * which removes the destructor. */
static void release_thread_state(void) {
    bool is_usable = wk__openssl_enter();
    if (is_usable) {
        OPENSSL_thread_stop();
    }
    wk__openssl_leave();
    while (!is_usable && wk__monotonic() < wk__load(&cleanup_end)) {
        struct timespec pause = wk__timespec(CLEANUP_TIME / 10);
        nanosleep(&pause, NULL);
    }
}

/* The threads that were inside a call are not in the child. */
static void forget_calls(void) {
    wk__fetch_and(&state, STOPPED);
}

static void set_up(void) {
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL)) {
        wk__fetch_or(&state, STOPPED); /* its cleanup has run already */
        return;
    }
    /* OpenSSL 1.1.1 cleans up libssl in a handler of this kind, and the last one runs first. */
    OPENSSL_init_ssl(0, NULL);
    OPENSSL_atexit(stop_calls);
    pthread_atfork(NULL, NULL, forget_calls);
    wk__thread_set_end_hook(release_thread_state);
}

#else

static void set_up(void) {
}

#endif

static const char *absence;

const char *wk__openssl_absence(void) {
    return absence;
}

static void start(void) {
#ifdef WK__LOADS_OPENSSL
    absence = wk__openssl_load();
#endif
    if (absence) {
        wk__fetch_or(&state, STOPPED);
    } else {
        set_up();
    }
}

bool wk__openssl_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return !(wk__fetch_add(&state, ONE_CALL) & STOPPED);
}

void wk__openssl_leave(void) {
    if (wk__fetch_sub(&state, ONE_CALL) == (STOPPED | ONE_CALL)) {
        wk__word_wake(&state);
    }
}
