/* A shared fd whose reader has stalled suspends only the write, and keeps its mode. */
#include "io_support.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <termios.h>

enum { LENGTH = 300000 };

/* Takes both fds. `growth` is how many bytes each "\n" gains on its way. */
static void check_stall(int writer, int reader, size_t length, size_t growth) {
    static char text[LENGTH];
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)(i % 10 == 9 ? '\n' : 'a' + i % 23);
    }
    pair ends;
    int mode = fcntl(writer, F_GETFL);
    assert_int_equal(mode & O_NONBLOCK, 0);
    assert_ok(wk_stream_share_fd(NULL, writer, &ends.near));
    assert_ok(wk_stream_share_fd(NULL, reader, &ends.far));
    wk_future writing = in_background(wk_stream_write(ends.near, text, length));
    for (int turns = 0; turns < 100; turns++) {
        turn(); /* a write that blocked would never come back from here */
    }
    assert_int_equal(fcntl(writer, F_GETFL), mode);

    wk_value got = result_of(wk_stream_read_exact(ends.far, length + length / 10 * growth));
    for (size_t i = 0; i < length; i++) {
        assert_int_equal(got.as.string.data[i + (i + 1) / 10 * growth], text[i]);
    }
    assert_ok(run(writing));
    wk_value_drop(&got);
    release_pair(ends);
    assert_int_equal(fcntl(writer, F_GETFL), mode);
    close(writer);
    close(reader);
}

static int open_terminal(int *master) {
    *master = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(*master >= 0 && grantpt(*master) == 0 && unlockpt(*master) == 0);
    return open(ptsname(*master), O_RDWR | O_NOCTTY);
}

static void a_terminal_stalls_only_the_write(void **state) {
    (void)state;
    int master;
    int terminal = open_terminal(&master);
    check_stall(terminal, master, LENGTH / 3, 1);
}

/* It cannot be opened anew, so this takes the way that every terminal takes off Linux. */
static void so_does_the_master_of_a_terminal(void **state) {
    (void)state;
    int master;
    int terminal = open_terminal(&master);
    struct termios settings;
    assert_int_equal(tcgetattr(terminal, &settings), 0);
    cfmakeraw(&settings);
    assert_int_equal(tcsetattr(terminal, TCSANOW, &settings), 0);
    check_stall(master, terminal, LENGTH / 3, 0);
}

static void so_does_a_pipe(void **state) {
    (void)state;
    int fds[2];
    assert_int_equal(pipe(fds), 0);
    check_stall(fds[1], fds[0], LENGTH, 0);
}

static void so_does_a_socket_with_a_small_buffer(void **state) {
    (void)state;
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    assert_int_equal(setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)), 0);
    check_stall(fds[0], fds[1], LENGTH, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(a_terminal_stalls_only_the_write),
        IO_TEST(so_does_the_master_of_a_terminal),
        IO_TEST(so_does_a_pipe),
        IO_TEST(so_does_a_socket_with_a_small_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
