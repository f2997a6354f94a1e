/* Usage: bench_client PORT SERVER_PID REQUESTS CONNECTIONS BYTES
 *
 * The one client of every echo server, on loopback. Each connection has one request in flight, and
 * every byte of each reply is checked. After a warm-up it measures, and prints the server's CPU
 * time per request and the 99th percentile of the latency, in nanoseconds. */
#include "common.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

enum { MOST_EVENTS = 1024, PATIENCE_MILLISECONDS = 20000, SETTLING_NANOSECONDS = 10000000 };

typedef struct connection {
    int fd;
    size_t sent, received;
    double started;
} connection;

typedef struct client {
    int poller;
    connection *connections;
    long connection_count;
    unsigned char *request;
    size_t request_size;
    double *latencies;
} client;

static void connect_all(client *self, uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (long i = 0; i < self->connection_count; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
        require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
        self->connections[i].fd = fd;
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = &self->connections[i]};
        require(epoll_ctl(self->poller, EPOLL_CTL_ADD, fd, &event) == 0);
    }
}

/* What does not fit goes when some of the reply comes, so there is no need to watch for room. */
static void send_more(const client *self, connection *link) {
    ssize_t count = send(link->fd, self->request + link->sent, self->request_size - link->sent,
                         MSG_DONTWAIT | MSG_NOSIGNAL);
    require(count > 0 || (errno == EAGAIN && link->received < link->sent));
    link->sent += count > 0 ? (size_t)count : 0;
}

static void begin_request(const client *self, connection *link) {
    *link = (connection){.fd = link->fd, .started = nanoseconds(CLOCK_MONOTONIC)};
    send_more(self, link);
}

/* True once the reply is whole. */
static bool receive(const client *self, connection *link) {
    static unsigned char buffer[4 * READ_SIZE];
    ssize_t count = recv(link->fd, buffer, sizeof buffer, 0);
    require(count > 0 && link->received + (size_t)count <= link->sent);
    require(memcmp(buffer, self->request + link->received, (size_t)count) == 0);
    link->received += (size_t)count;
    if (link->sent < self->request_size) {
        send_more(self, link);
    }
    return link->received == self->request_size;
}

static void exchange(const client *self, long requests) {
    long begun = 0;
    for (; begun < self->connection_count; begun++) {
        begin_request(self, &self->connections[begun]);
    }
    for (long ended = 0; ended < requests;) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(self->poller, events, MOST_EVENTS, PATIENCE_MILLISECONDS);
        require(ready > 0);
        for (int i = 0; i < ready; i++) {
            connection *link = events[i].data.ptr;
            if (!receive(self, link)) {
                continue;
            }
            self->latencies[ended++] = nanoseconds(CLOCK_MONOTONIC) - link->started;
            if (begun < requests) {
                begun++;
                begin_request(self, link);
            }
        }
    }
}

static int compare_doubles(const void *first, const void *second) {
    double difference = *(const double *)first - *(const double *)second;
    return (difference > 0) - (difference < 0);
}

/* The CPU clock of a process that is running lags by up to a tick, so let it fall asleep first. */
static double server_cpu_time(clockid_t clock) {
    nanosleep(&(struct timespec){.tv_nsec = SETTLING_NANOSECONDS}, NULL);
    return nanoseconds(clock);
}

int main(int argc, char **argv) {
    require(argc == 6);
    clockid_t server_clock;
    require(clock_getcpuclockid((pid_t)strtol(argv[2], NULL, 10), &server_clock) == 0);
    long requests = strtol(argv[3], NULL, 10);
    long connections = strtol(argv[4], NULL, 10);
    long bytes = strtol(argv[5], NULL, 10);
    require(connections > 0 && requests >= connections && bytes > 0);

    static client self;
    self = (client){.poller = epoll_create1(0),
                    .connections = allocate(connections, sizeof(connection)),
                    .connection_count = connections,
                    .request = allocate(bytes, 1),
                    .request_size = (size_t)bytes,
                    .latencies = allocate(requests, sizeof(double))};
    for (long i = 0; i < bytes; i++) {
        self.request[i] = (unsigned char)(i % 251);
    }
    connect_all(&self, (uint16_t)strtol(argv[1], NULL, 10));
    exchange(&self, connections + (requests - connections) / 10);

    double start = server_cpu_time(server_clock);
    exchange(&self, requests);
    double spent = server_cpu_time(server_clock) - start;
    qsort(self.latencies, (size_t)requests, sizeof(double), compare_doubles);
    printf("%f %f\n", spent / (double)requests, self.latencies[requests * 99 / 100]);
    return 0;
}
