#include "io_support.h"

#include "io/net/connect.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

typedef struct server {
    wk_listener *listener;
    uint16_t port;
} server;

static server listen_on(const char *host, const wk_socket_options *options) {
    server self;
    wk_address address;
    assert_ok(wk_tcp_listen(NULL, host, 0, options, &self.listener));
    assert_ok(wk_listener_address(self.listener, &address));
    self.port = address.port;
    return self;
}

/* Takes the future that connects. */
static pair meet(wk_listener *listener, wk_future connecting) {
    pair ends = {.near = stream_of(connecting)};
    ends.far = stream_of(wk_listener_accept(listener));
    say(ends.near, "ping\n");
    assert_gives(wk_stream_read_line(ends.far), "ping");
    return ends;
}

static bool has_ipv6(void) {
    wk_listener *listener;
    bool listens = wk_tcp_listen(NULL, "::1", 0, NULL, &listener) == WK_OK;
    wk_listener_release(listener);
    return listens;
}

static void check_both_ends(const char *host, uint16_t family) {
    server self = listen_on(host, NULL);
    pair ends = meet(self.listener, wk_tcp_connect(NULL, host, self.port, NULL));
    wk_address local;
    wk_address peer;
    assert_ok(wk_stream_local_address(ends.near, &local));
    assert_ok(wk_stream_peer_address(ends.far, &peer));
    assert_memory_equal(&local, &peer, sizeof local);
    assert_string_equal(peer.host, host);
    assert_int_equal(peer.family, family);

    assert_ok(run(wk_stream_shutdown(ends.near)));
    assert_gives(wk_stream_read_line(ends.far), NULL);
    say(ends.far, "still open\n");
    assert_gives(wk_stream_read_line(ends.near), "still open");
    release_pair(ends);
    wk_listener_release(self.listener);
}

static void tcp_works_over_ipv4(void **state) {
    (void)state;
    check_both_ends("127.0.0.1", WK_FAMILY_IPV4);
}

static void tcp_works_over_ipv6(void **state) {
    (void)state;
    if (!has_ipv6()) {
        skip();
    }
    check_both_ends("::1", WK_FAMILY_IPV6);
}

static void a_host_name_is_resolved(void **state) {
    (void)state;
    wk_value addresses = result_of(wk_dns_resolve(NULL, "localhost", WK_FAMILY_IPV4));
    assert_int_equal(addresses.as.list.count, 1);
    assert_holds(&addresses.as.list.items[0], "127.0.0.1");
    wk_value_drop(&addresses);
    assert_fails(wk_dns_resolve(NULL, "127.0.0.1", WK_FAMILY_IPV6), WK_E_DNS, "127.0.0.1: ");
    assert_fails(wk_dns_resolve(NULL, "", WK_FAMILY_ANY), WK_E_INVALID, "empty");
    assert_fails(wk_dns_reverse(NULL, "localhost"), WK_E_INVALID, "localhost");

    server self = listen_on("localhost", NULL);
    release_pair(meet(self.listener, wk_tcp_connect(NULL, "localhost", self.port, NULL)));
    wk_listener_release(self.listener);
}

static wk_future connect_to_either(const char *first, const char *second, uint16_t port) {
    wk_value addresses[] = {bytes_of(first), bytes_of(second)};
    wk_value list;
    assert_ok(wk_list(addresses, 2, &list));
    return wk__tcp_connect_resolved(NULL, "twin", wk_ready(list), port, NULL);
}

static void each_address_of_a_name_is_tried(void **state) {
    (void)state;
    server self = listen_on("127.0.0.2", NULL);
    release_pair(meet(self.listener, connect_to_either("127.0.0.3", "127.0.0.2", self.port)));
    release_pair(meet(self.listener, connect_to_either("127.0.0.2", "127.0.0.3", self.port)));
    assert_fails(connect_to_either("127.0.0.3", "127.0.0.4", self.port), WK_E_CONNREFUSED,
                 "twin port ");

    /* A socket of IPv4 has no way to the second address, which must not hide the refusal. */
    wk_value addresses[] = {bytes_of("127.0.0.3"), bytes_of("::1")};
    wk_value list;
    assert_ok(wk_list(addresses, 2, &list));
    wk_socket_options options = {sizeof options, .local_host = "127.0.0.5"};
    assert_fails(wk__tcp_connect_resolved(NULL, "twin", wk_ready(list), self.port, &options),
                 WK_E_CONNREFUSED, "twin port ");
    wk_listener_release(self.listener);
}

static int option_of(wk_stream *stream, int level, int name) {
    int value = 0;
    socklen_t length = sizeof value;
    assert_int_equal(getsockopt(wk_stream_fd(stream), level, name, &value, &length), 0);
    return value;
}

static void options_reach_connected_and_accepted_sockets(void **state) {
    (void)state;
    server self =
        listen_on("127.0.0.1", &(wk_socket_options){sizeof(wk_socket_options), .keep_alive = 33});
    wk_socket_options options = {sizeof options, WK_SOCKET_NAGLE, .send_buffer = 8192,
                                 .local_host = "127.0.0.5"};
    pair ends = meet(self.listener, wk_tcp_connect(NULL, "127.0.0.1", self.port, &options));
    assert_true(option_of(ends.far, IPPROTO_TCP, TCP_NODELAY));
    assert_true(option_of(ends.far, SOL_SOCKET, SO_KEEPALIVE));
    assert_int_equal(option_of(ends.far, IPPROTO_TCP, TCP_KEEPIDLE), 33);
    assert_false(option_of(ends.near, IPPROTO_TCP, TCP_NODELAY));
    assert_in_range(option_of(ends.near, SOL_SOCKET, SO_SNDBUF), 8192, 16384);
    assert_true(fcntl(wk_stream_fd(ends.near), F_GETFD) & FD_CLOEXEC);
    assert_true(fcntl(wk_stream_fd(ends.far), F_GETFD) & FD_CLOEXEC);
    wk_address peer;
    assert_ok(wk_stream_peer_address(ends.far, &peer));
    assert_string_equal(peer.host, "127.0.0.5");
    release_pair(ends);
    wk_listener_release(self.listener);
}

static void a_port_is_shared_only_on_request(void **state) {
    (void)state;
    wk_socket_options shared = {.size = sizeof shared, .flags = WK_SOCKET_REUSE_PORT};
    server self = listen_on("127.0.0.1", &shared);
    wk_listener *second;
    assert_status(wk_tcp_listen(NULL, "127.0.0.1", self.port, NULL, &second), WK_E_ADDRINUSE);
    assert_ok(wk_tcp_listen(NULL, "127.0.0.1", self.port, &shared, &second));
    wk_listener_release(second);
    wk_listener_release(self.listener);
}

static void a_dropped_accept_loses_no_connection_and_a_close_ends_one(void **state) {
    (void)state;
    server self = listen_on("127.0.0.1", NULL);
    manual accepting;
    begin(&accepting, wk_listener_accept(self.listener));
    wk_stream *client = stream_of(wk_tcp_connect(NULL, "127.0.0.1", self.port, NULL));
    turn();
    discard(&accepting);
    wk_stream_release(stream_of(wk_listener_accept(self.listener)));

    wk_future waiting = in_background(wk_listener_accept(self.listener));
    turn();
    wk_listener_close(self.listener);
    assert_status(run(waiting), WK_E_CLOSED);
    wk_stream_release(client);
    wk_listener_release(self.listener);
}

static uint64_t timer_count(void) {
    wk_metrics metrics = {.size = sizeof metrics};
    assert_ok(wk_handle_metrics(NULL, &metrics));
    return metrics.timers;
}

static void accept_backs_off_while_there_are_no_fds(void **state) {
    (void)state;
    assert_ok(wk_clock_set_mode(NULL, WK_CLOCK_PAUSED));
    server self = listen_on("127.0.0.1", NULL);
    wk_stream *client = stream_of(wk_tcp_connect(NULL, "127.0.0.1", self.port, NULL));
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free, limit.rlim_max}), 0);

    manual accepting;
    begin(&accepting, wk_listener_accept(self.listener));
    turn();
    int wakes_without_time = wakes_of(&accepting.waker);
    uint64_t timers = timer_count();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(wakes_without_time, 0);
    assert_int_equal(timers, 1);

    assert_ok(wk_clock_advance(NULL, WK_SECOND));
    wk_stream_release(stream_of(accepting.future));
    wk_stream_release(client);
    wk_listener_release(self.listener);
}

static void a_unix_listener_owns_its_file(void **state) {
    (void)state;
    wk_listener *listener;
    wk_listener *second;
    assert_ok(wk_unix_listen(NULL, "socket", NULL, &listener));
    assert_status(wk_unix_listen(NULL, "socket", NULL, &second), WK_E_ADDRINUSE);
    pair ends = meet(listener, wk_unix_connect(NULL, "socket"));
    wk_address address;
    assert_ok(wk_stream_peer_address(ends.near, &address));
    assert_string_equal(address.host, "socket");
    release_pair(ends);

    assert_int_equal(unlink("socket"), 0);
    assert_ok(wk_unix_listen(NULL, "socket", NULL, &second));
    wk_listener_release(listener);
    release_pair(meet(second, wk_unix_connect(NULL, "socket")));
    wk_listener_release(second);
    assert_fails(wk_unix_connect(NULL, "socket"), WK_E_NOENT, "socket: ");

    char path[200] = {0};
    memset(path, 'x', sizeof path - 1);
    assert_status(wk_unix_listen(NULL, path, NULL, &listener), WK_E_NAMETOOLONG);
}

static void a_unix_connect_waits_for_room_in_the_queue(void **state) {
    (void)state;
    wk_listener *listener;
    wk_socket_options options = {.size = sizeof options, .backlog = 1};
    assert_ok(wk_unix_listen(NULL, "busy", &options, &listener));
    wk_future clients[6];
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        clients[i] = in_background(wk_unix_connect(NULL, "busy"));
    }
    turn();
    assert_true(timer_count() > 0);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        assert_ok(run(wk_listener_accept(listener)));
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        assert_ok(run(clients[i]));
    }
    wk_listener_release(listener);
}

typedef struct inherited {
    wk_listener *listener;
    pair ends;
} inherited;

static int release_everything(void *data) {
    inherited *all = data;
    wk_listener_release(all->listener);
    release_pair(all->ends);
    wk_runtime_free(runtime);
    return 0;
}

static void a_forked_child_that_closes_its_copies_leaves_the_parent_working(void **state) {
    (void)state;
    inherited all = {.ends = unix_pair()};
    assert_ok(wk_unix_listen(NULL, "forked", NULL, &all.listener));
    wk_future reading = in_background(wk_stream_read_line(all.ends.near));
    wk_future accepting = in_background(wk_listener_accept(all.listener));
    turn();
    assert_int_equal(in_forked_child(release_everything, &all), 0);

    say(all.ends.far, "heard\n");
    assert_gives(reading, "heard");
    assert_ok(run(wk_unix_connect(NULL, "forked")));
    assert_ok(run(accepting));
    wk_listener_release(all.listener);
    release_pair(all.ends);
}

enum { CROWD = 10000 };

/* Connects many times, and holds on until the server has closed the last connection. */
static int be_a_crowd(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = -1;
    for (int i = 0; i < CROWD; i++) {
        fd = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
            write(fd, "hello\nunread", 12) != 12) {
            return EXIT_FAILURE;
        }
    }
    char byte;
    return read(fd, &byte, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void ten_thousand_connections_leave_no_fd_or_memory_behind(void **state) {
    (void)state;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){CROWD + 100, limit.rlim_max}), 0);
    server self = listen_on("127.0.0.1", NULL);
    turn();
    long blocks = live_blocks();
    pid_t crowd = fork();
    if (crowd == 0) {
        _exit(be_a_crowd(self.port));
    }
    static wk_stream *streams[CROWD];
    for (int i = 0; i < CROWD; i++) {
        streams[i] = stream_of(wk_listener_accept(self.listener));
        assert_gives(wk_stream_read_line(streams[i]), "hello");
    }
    for (int i = 0; i < CROWD; i++) {
        wk_stream_release(streams[i]);
    }
    turn();
    assert_int_equal(live_blocks(), blocks);
    int report = -1;
    assert_int_equal(waitpid(crowd, &report, 0), crowd);
    assert_int_equal(report, 0);
    wk_listener_release(self.listener);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void check_datagrams(const char *host) {
    wk_udp *first;
    wk_udp *second;
    wk_address address;
    wk_address sender;
    char buffer[4];
    assert_ok(wk_udp_bind(NULL, host, 0, NULL, &first));
    assert_ok(wk_udp_bind(NULL, host, 0, NULL, &second));
    assert_ok(wk_udp_address(second, &address));
    assert_status(run(wk_udp_send(first, "x", 1, NULL, 0)), WK_E_DESTADDRREQ);

    wk_future receiving = in_background(wk_udp_recv(second, buffer, sizeof buffer, &sender));
    turn();
    assert_ok(run(wk_udp_send(first, "too long", 8, address.host, address.port)));
    assert_ok(run(wk_udp_send(first, "", 0, address.host, address.port)));
    assert_int_equal(integer_of(receiving), 4);
    assert_memory_equal(buffer, "too ", 4);
    assert_int_equal(integer_of(wk_udp_recv(second, buffer, sizeof buffer, NULL)), 0);

    assert_ok(wk_udp_connect(second, sender.host, sender.port));
    assert_ok(run(wk_udp_send(second, "ok", 2, NULL, 0)));
    assert_int_equal(integer_of(wk_udp_recv(first, buffer, sizeof buffer, &sender)), 2);
    assert_memory_equal(&sender, &address, sizeof address);
    wk_udp_close(first);
    assert_status(run(wk_udp_recv(first, buffer, sizeof buffer, NULL)), WK_E_CLOSED);
    wk_udp_release(first);
    wk_udp_release(second);
}

static void udp_keeps_the_bounds_of_datagrams(void **state) {
    (void)state;
    check_datagrams("127.0.0.1");
    if (has_ipv6()) {
        check_datagrams("::1");
        check_datagrams("::ffff:127.0.0.1"); /* an IPv6 socket with an IPv4 peer */
    }
}

static void connect_and_accept(void) {
    wk_listener *listener;
    wk_address address;
    wk_value client;
    if (had_memory(wk_tcp_listen(NULL, "127.0.0.1", 0, NULL, &listener))) {
        assert_ok(wk_listener_address(listener, &address));
        if (survives(wk_tcp_connect(NULL, "127.0.0.1", address.port, NULL), &client)) {
            survives(wk_listener_accept(listener), NULL);
            wk_value_drop(&client);
        }
        wk_listener_release(listener);
    }
    survives(wk_dns_resolve(NULL, "localhost", WK_FAMILY_ANY), NULL);
    if (had_memory(wk_unix_listen(NULL, "starved", NULL, &listener))) {
        survives(wk_unix_connect(NULL, "starved"), NULL);
        wk_listener_release(listener);
    }
    assert_int_equal(access("starved", F_OK), -1);

    wk_udp *socket;
    char byte;
    if (had_memory(wk_udp_bind(NULL, "127.0.0.1", 0, NULL, &socket))) {
        assert_ok(wk_udp_address(socket, &address));
        if (survives(wk_udp_send(socket, "x", 1, address.host, address.port), NULL)) {
            survives(wk_udp_recv(socket, &byte, 1, NULL), NULL);
        }
        wk_udp_release(socket);
    }
}

static void a_failed_allocation_leaks_nothing(void **state) {
    (void)state;
    starve(connect_and_accept);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(tcp_works_over_ipv4),
        IO_TEST(tcp_works_over_ipv6),
        IO_TEST(a_host_name_is_resolved),
        IO_TEST(each_address_of_a_name_is_tried),
        NOT_ON_WINDOWS("flags on an fd", IO_TEST(options_reach_connected_and_accepted_sockets)),
        NOT_ON_WINDOWS("SO_REUSEPORT", IO_TEST(a_port_is_shared_only_on_request)),
        IO_TEST(a_dropped_accept_loses_no_connection_and_a_close_ends_one),
        NOT_ON_WINDOWS("limits on resources", IO_TEST(accept_backs_off_while_there_are_no_fds)),
        NOT_ON_WINDOWS("Unix sockets", IO_TEST(a_unix_listener_owns_its_file)),
        NOT_ON_WINDOWS("Unix sockets", IO_TEST(a_unix_connect_waits_for_room_in_the_queue)),
        NOT_ON_WINDOWS("fork",
                       IO_TEST(a_forked_child_that_closes_its_copies_leaves_the_parent_working)),
        NOT_ON_WINDOWS("fork", IO_TEST(ten_thousand_connections_leave_no_fd_or_memory_behind)),
        IO_TEST(udp_keeps_the_bounds_of_datagrams),
        NOT_ON_WINDOWS("Unix sockets", CHECKED_TEST(a_failed_allocation_leaks_nothing)),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
