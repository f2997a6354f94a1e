/* Which errors of the system reach the caller, and what they say. */
#include "io_support.h"
#include "support/interpose.h"

#include <errno.h>
#include <sys/socket.h>

/* The next accept fails with this, if it is set. */
static int accept_error;

static bool fails_accept(void) {
    errno = accept_error;
    accept_error = 0;
    return errno != 0;
}

/* glibc declares the address as a union. */
#ifdef __GLIBC__
typedef __SOCKADDR_ARG address_argument;
#else
typedef struct sockaddr *address_argument;
#endif

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#if WK__LINUX
int accept4(int fd, address_argument address, socklen_t *length, int flags) {
    int (*real)(int, address_argument, socklen_t *, int);
    FIND_REAL(real, accept4);
    return fails_accept() ? -1 : real(fd, address, length, flags);
}
#elif ON_WINDOWS
int INTERPOSED(wk__fd_accept)(int fd) {
    int (*real)(int);
    FIND_REAL(real, wk__fd_accept);
    return fails_accept() ? -1 : real(fd);
}
#else
int accept(int fd, address_argument address, socklen_t *length) {
    int (*real)(int, address_argument, socklen_t *);
    FIND_REAL(real, accept);
    return fails_accept() ? -1 : real(fd, address, length);
}
#endif
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static wk_status accept_after(int error) {
    wk_listener *listener;
    wk_address address;
    assert_ok(wk_tcp_listen(NULL, "127.0.0.1", 0, NULL, &listener));
    assert_ok(wk_listener_address(listener, &address));
    wk_stream *client = stream_of(wk_tcp_connect(NULL, address.host, address.port, NULL));
    accept_error = error;
    wk_status status = run(wk_listener_accept(listener));
    assert_int_equal(accept_error, 0);
    wk_stream_release(client);
    wk_listener_release(listener);
    return status;
}

static void accept_passes_over_the_errors_of_a_dead_connection(void **state) {
    (void)state;
    static const int errors[] = {
        ECONNABORTED, ECONNRESET,  EHOSTDOWN,  EHOSTUNREACH, EINTR,     ENETDOWN,
        ENETUNREACH,  ENOPROTOOPT, EOPNOTSUPP, EPROTO,       ETIMEDOUT,
#ifdef __linux__
        ENONET,       ENOSR,
#endif
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_ok(accept_after(errors[i]));
    }
    assert_status(accept_after(EINVAL), WK_E_INVALID);
}

static void every_errno_keeps_its_name_and_number(void **state) {
    (void)state;
    assert_string_equal(wk_status_name(wk_status_from_errno(ESTALE)), "ESTALE");
    assert_string_equal(wk_status_message(WK_E_STALE), "stale file handle");
    assert_int_not_equal(wk_status_from_errno(ECANCELED), WK_E_CANCELLED);
    assert_int_equal(wk_status_from_errno(0), WK_OK);
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 32
    for (int number = 1; number <= EHWPOISON; number++) {
        const char *name = number == ENOTSUP ? "ENOTSUP" : strerrorname_np(number);
        if (name) {
            wk_status status = wk_status_from_errno(number);
            assert_string_equal(wk_status_name(status), name);
            assert_int_equal(wk_status_to_errno(status), number);
        }
    }
#endif
}

/* None of these is a real key. Each has "SECRET" where the key's own bytes would be. */
static const char *const keys[] = {
    "-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----\n",
    "keys/-----BEGIN EC PRIVATE KEY----- SECRET",
    "MC4CAQAwBQYDK2VwBCIEISECRETaaaaaaaaaaaaaaaaaaaaaaaaaaaa/aaaaaaaa",
    "\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwSECRETaaaaaaaaaaaaaaaaaaaaaa\naaaa==\n",
    "LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCkSECRETaaaaaaaaaaaaaaaaaaaa",
    "\x30\x77\x02\x01\x01\x04\x20SECRET",
};

/* Takes `error`. */
static void assert_keeps_secret(wk_value error) {
    assert_null(strstr(wk_error_message(&error), "SECRET"));
    assert_non_null(strstr(wk_error_message(&error), "not shown"));
    wk_value_drop(&error);
}

static wk_value error_of(wk_future future) {
    wk_value error;
    assert_int_not_equal(wk_runtime_block_on(runtime, future, &error), WK_OK);
    return error;
}

static void an_error_about_a_path_does_not_repeat_a_key(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_keeps_secret(error_of(wk_fs_read(NULL, keys[i], 1)));
        assert_keeps_secret(error_of(wk_fs_rename(NULL, keys[i], "key.pem")));
        assert_keeps_secret(error_of(wk_unix_connect(NULL, keys[i])));
        assert_keeps_secret(error_of(wk_dns_reverse(NULL, keys[i])));
    }
    const char *digest = "objects/e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    assert_fails(wk_fs_read(NULL, digest, 1), WK_E_NOENT, digest);
}

#ifdef WK_WITH_TLS

static wk_value tls_error(const char *certificate, const char *key, const char *ca) {
    wk_tls_identity identity = {certificate, key};
    wk_tls_config config = {sizeof config, 0, &identity, certificate != NULL, .ca_file = ca};
    wk_tls_context *context;
    wk_value error;
    assert_status(wk_tls_context_new(&config, &context, &error), WK_E_TLS);
    return error;
}

static void assert_tls_keeps_secret(const char *text) {
    assert_keeps_secret(tls_error(text, NULL, NULL));
    assert_keeps_secret(tls_error("certificate.pem", text, NULL));
    assert_keeps_secret(tls_error(NULL, NULL, text));
}

static void assert_tls_names(const char *path) {
    wk_value error = tls_error("certificate.pem", path, NULL);
    assert_non_null(strstr(wk_error_message(&error), path));
    wk_value_drop(&error);
}

static void a_tls_error_repeats_a_path_but_no_key(void **state) {
    (void)state;
    const char *arguments[] = {
        "openssl",       "req",     "-x509",   "-nodes", "-newkey",         "ed25519", "-subj",
        "/CN=localhost", "-keyout", "key.pem", "-out",   "certificate.pem", NULL};
    wk_command command = {sizeof command, .arguments = arguments};
    assert_ok(run(wk_process_run(NULL, &command, wk_nil())));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_tls_keeps_secret(keys[i]);
    }
    assert_tls_keeps_secret("/aaaaSECRETaaaaaaaaaaaaaaaaaaaaaaaaaaaa_aaa=");
    assert_tls_keeps_secret("{\"kid\": \"a.b\", \"d\": \"SECRET\"}");
    assert_tls_keeps_secret("SECRET\n");

    assert_tls_names("some/long/path/of/a/file/that/is/absent.pem");
    assert_tls_names("absent");
    const char *no_dot = "a-file-that-exists-and-holds-no-key";
    assert_ok(run(wk_fs_write(NULL, no_dot, bytes_of("x"), WK_FILE_WRITE, 0600)));
    assert_tls_names(no_dot);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(accept_passes_over_the_errors_of_a_dead_connection),
        CHECKED_TEST(every_errno_keeps_its_name_and_number),
        IO_TEST(an_error_about_a_path_does_not_repeat_a_key),
#ifdef WK_WITH_TLS
        IO_TEST(a_tls_error_repeats_a_path_but_no_key),
#endif
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
