/* The fds of io/fd.h have the same flags on Linux and through the POSIX fallback. */
#include "io_support.h"
#include "sys/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

static void check_and_close(int fd, bool blocks) {
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(fcntl(fd, F_GETFL) & O_NONBLOCK, blocks ? 0 : O_NONBLOCK);
    assert_int_equal(close(fd), 0);
}

static void pipes_and_pairs_are_closed_on_exec_and_block_only_if_asked(void **state) {
    (void)state;
    int (*const makers[])(int ends[2], bool blocks) = {wk__fd_pipe, wk__fd_socket_pair};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        for (int blocks = 0; blocks < 2; blocks++) {
            int ends[2];
            assert_int_equal(makers[i](ends, blocks), 0);
            check_and_close(ends[0], blocks);
            check_and_close(ends[1], blocks);
        }
    }
}

static void new_and_accepted_sockets_are_closed_on_exec_and_never_block(void **state) {
    (void)state;
    struct sockaddr_in loopback = {.sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&loopback;
    socklen_t length = sizeof loopback;
    int listener = wk__fd_socket(AF_INET, SOCK_STREAM);
    assert_int_equal(bind(listener, address, length), 0);
    assert_int_equal(getsockname(listener, address, &length), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_true(wk__fd_accept(listener) == -1 && errno == EAGAIN);

    int client = wk__fd_socket(AF_INET, SOCK_STREAM);
    assert_true(connect(client, address, length) == 0 || errno == EINPROGRESS);
    assert_int_equal(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1), 1);
    check_and_close(wk__fd_accept(listener), false);
    check_and_close(client, false);
    check_and_close(listener, false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(pipes_and_pairs_are_closed_on_exec_and_block_only_if_asked),
        CHECKED_TEST(new_and_accepted_sockets_are_closed_on_exec_and_never_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
