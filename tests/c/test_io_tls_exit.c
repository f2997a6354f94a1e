/* The host may exit while other threads use TLS. Each case is a child of this process, which itself
 * never touches OpenSSL. */
#include "io_support.h"

#ifdef WK_WITH_TLS

#include <openssl/ssl.h>

enum { THREADS = 2, CHILDREN = 2, TIME_LIMIT_SECONDS = 30 };

typedef struct scenario {
    bool is_host_first; /* to use OpenSSL */
    bool (*use_tls)(void);
} scenario;

static const scenario *chosen;
static gate rounds[THREADS];
static atomic_bool has_failed;

static wk_tls_context *new_context(uint32_t flags) {
    wk_tls_config config = {sizeof config, flags, &(wk_tls_identity){"certificate.pem", "key.pem"},
                            1, .ca_file = "certificate.pem"};
    wk_tls_context *context;
    return wk_tls_context_new(&config, &context, NULL) == WK_OK ? context : NULL;
}

static bool make_a_context(void) {
    wk_tls_context *context = new_context(WK_TLS_SERVER);
    wk_tls_context_release(context);
    return context != NULL;
}

/* Each thread keeps its runtime and its contexts, so that only sessions use OpenSSL. */
static bool hold_a_conversation(void) {
    static _Thread_local wk_runtime *own;
    static _Thread_local wk_tls_context *server;
    static _Thread_local wk_tls_context *client;
    if (!own) {
        server = new_context(WK_TLS_SERVER);
        client = new_context(0);
        (void)wk_runtime_new(NULL, &own);
    }
    wk_stream *near;
    wk_stream *far;
    if (!own || wk_unix_pair(wk_runtime_handle(own), &near, &far) != WK_OK) {
        return false;
    }
    wk_future greetings[] = {wk_tls_handshake(far, server, NULL),
                             wk_tls_handshake(near, client, "localhost")};
    wk_value facts = wk_nil();
    bool has_worked = wk_runtime_block_on(own, wk_join_all(greetings, 2), NULL) == WK_OK &&
                      wk_runtime_block_on(own, wk_stream_write(far, "x", 1), NULL) == WK_OK &&
                      wk_runtime_block_on(own, wk_stream_read_exact(near, 1), NULL) == WK_OK &&
                      wk_tls_info(near, &facts) == WK_OK;
    wk_value_drop(&facts);
    wk_stream_release(near);
    wk_stream_release(far);
    return has_worked;
}

static wk_status use_tls_for_ever(void *data, wk_value *out) {
    (void)out;
    for (;;) {
        if (!chosen->use_tls()) {
            has_failed = true;
        }
        gate_open(data);
    }
    return WK_OK;
}

static void await_more_rounds(void) {
    for (int i = 0; i < THREADS; i++) {
        gate_wait_for(&rounds[i], rounds[i] + 2);
    }
}

/* The host's own exit handler, which runs after OpenSSL's. If that is off, TLS has to work. */
static void outlast_openssl(void) {
    await_more_rounds();
    _exit(has_failed == chosen->is_host_first ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int exit_during_tls(void *data) {
    chosen = data;
    alarm(TIME_LIMIT_SECONDS);
    (void)signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on with the tests */
    if (atexit(outlast_openssl) != 0 || (chosen->is_host_first && !OPENSSL_init_ssl(0, NULL)) ||
        wk_runtime_new(NULL, &runtime) != WK_OK) {
        return EXIT_FAILURE;
    }
    for (int i = 0; i < THREADS; i++) {
        wk_spawn_blocking(wk_runtime_handle(runtime), use_tls_for_ever, (void *)&rounds[i], NULL);
    }
    await_more_rounds();
    if (has_failed) {
        return EXIT_FAILURE;
    }
    exit(EXIT_SUCCESS);
}

static void assert_exits_cleanly(bool (*use_tls)(void)) {
    for (int child = 0; child < CHILDREN; child++) {
        assert_int_equal(in_forked_child(exit_during_tls, &(scenario){child % 2, use_tls}), 0);
    }
}

static void the_host_may_exit_while_contexts_are_made(void **state) {
    (void)state;
    assert_exits_cleanly(make_a_context);
}

/* Counts what OpenSSL frees in a thread's destructors, which can race with its cleanup. Those run
 * in the order in which their keys were made. */
static _Thread_local bool is_in_destructors;
static atomic_int late_frees;
static pthread_key_t first_key;

static void note_destructors(void *data) {
    (void)data;
    is_in_destructors = true;
}

static void free_and_count(void *memory, const char *file, int line) {
    (void)file;
    (void)line;
    late_frees += is_in_destructors && memory;
    free(memory);
}

static void *allocate(size_t bytes, const char *file, int line) {
    (void)file;
    (void)line;
    return malloc(bytes);
}

static void *reallocate(void *memory, size_t bytes, const char *file, int line) {
    (void)file;
    (void)line;
    return realloc(memory, bytes);
}

static wk_status use_tls_once(void *data, wk_value *out) {
    (void)data;
    (void)out;
    pthread_setspecific(first_key, &first_key);
    return make_a_context() ? WK_OK : WK_E_TLS;
}

static int count_late_frees(void *data) {
    (void)data;
    alarm(TIME_LIMIT_SECONDS);
    if (pthread_key_create(&first_key, note_destructors) != 0 ||
        !CRYPTO_set_mem_functions(allocate, reallocate, free_and_count) ||
        wk_runtime_new(NULL, &runtime) != WK_OK ||
        run(wk_spawn_blocking(wk_runtime_handle(runtime), use_tls_once, NULL, NULL)) != WK_OK ||
        wk_runtime_shutdown(runtime, 0, WK_FOREVER) != WK_OK) {
        return -1;
    }
    return late_frees;
}

static void a_pool_thread_leaves_openssl_nothing_to_free_as_it_ends(void **state) {
    (void)state;
    assert_int_equal(in_forked_child(count_late_frees, NULL), 0);
}

static void the_host_may_exit_during_handshakes(void **state) {
    (void)state;
    assert_exits_cleanly(hold_a_conversation);
}

/* Starts no thread, since ThreadSanitizer allows none in the child of a process that has several.
 */
static int make_certificate(void **state) {
    return enter_scratch_directory(state) ||
           /* NOLINTNEXTLINE(cert-env33-c): the command is fixed */
           system("openssl req -x509 -nodes -newkey ed25519 -subj /CN=localhost -keyout key.pem "
                  "-out certificate.pem 2>/dev/null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_pool_thread_leaves_openssl_nothing_to_free_as_it_ends),
        CHECKED_TEST(the_host_may_exit_while_contexts_are_made),
        CHECKED_TEST(the_host_may_exit_during_handshakes),
    };
    return cmocka_run_group_tests(tests, make_certificate, leave_scratch_directory);
}

#else

int main(void) {
    return wk_tls_is_supported();
}

#endif
