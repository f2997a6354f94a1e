#include "io/openssl_exit.h"

#ifdef WK_WITH_TLS

#include "base/atomic.h"
#include "base/clock.h"

#include <openssl/ssl.h>

/* A call may be stuck on a certificate's file, or be the one that the exit has interrupted. */
#define EXIT_PATIENCE (2 * WK_SECOND)

enum { STOPPED = 1, ONE_CALL = 2 };

static WK__ATOMIC(uint32_t) state;

/* From version 4, OpenSSL has no exit handler. */
#if OPENSSL_VERSION_NUMBER < 0x40000000L

/* OPENSSL_cleanup calls this before it frees anything. */
static void stop_calls(void) {
    uint64_t deadline = wk__monotonic() + EXIT_PATIENCE;
    wk__fetch_or(&state, STOPPED);
    for (uint32_t seen; (seen = wk__load(&state)) != STOPPED;) {
        uint64_t patience = wk__time_until(deadline, wk__monotonic());
        if (patience == 0) {
            return;
        }
        wk__word_wait(&state, seen, patience);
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
}

#else

static void set_up(void) {
}

#endif

bool wk__openssl_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return !(wk__fetch_add(&state, ONE_CALL) & STOPPED);
}

void wk__openssl_leave(void) {
    if (wk__fetch_sub(&state, ONE_CALL) == (STOPPED | ONE_CALL)) {
        wk__word_wake(&state);
    }
}

#endif
