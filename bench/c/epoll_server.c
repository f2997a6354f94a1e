/* The floor for an echo server: epoll with no runtime. Its writes block, which is safe only because
 * the client always reads. It prints its port and runs until it is killed. */
#include "common.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 1024 };

static void watch(int poller, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    require(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0);
}

static int listen_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    require(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    require(bind(listener, (struct sockaddr *)&address, length) == 0);
    require(listen(listener, SOMAXCONN) == 0);
    require(getsockname(listener, (struct sockaddr *)&address, &length) == 0);
    announce_port(ntohs(address.sin_port));
    return listener;
}

static void echo(int fd) {
    static char buffer[READ_SIZE];
    ssize_t count = recv(fd, buffer, sizeof buffer, 0);
    if (count <= 0 || send(fd, buffer, (size_t)count, MSG_NOSIGNAL) != count) {
        close(fd);
    }
}

int main(void) {
    int poller = epoll_create1(0);
    int listener = listen_on_loopback();
    watch(poller, listener);
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(poller, events, MOST_EVENTS, -1);
        for (int i = 0; i < ready; i++) {
            if (events[i].data.fd == listener) {
                watch(poller, accept(listener, NULL, NULL));
            } else {
                echo(events[i].data.fd);
            }
        }
    }
}
