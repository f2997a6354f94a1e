/* The fd is a pidfd, which travels as SCM_RIGHTS with one byte of data. */
#include "sys/handover.h"

#include "sys/fd.h"

#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

typedef struct envelope {
    char byte;
    struct iovec data;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} envelope;

static struct msghdr message_in(envelope *space) {
    *space = (envelope){.data = {&space->byte, 1}};
    return (struct msghdr){.msg_iov = &space->data,
                           .msg_iovlen = 1,
                           .msg_control = space->control,
                           .msg_controllen = sizeof space->control};
}

void wk__handover_send(int socket) {
    int fd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (fd < 0) {
        return;
    }
    envelope space;
    struct msghdr message = message_in(&space);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    (void)sendmsg(socket, &message, MSG_NOSIGNAL);
    close(fd);
}

int wk__handover_receive(int socket) {
    envelope space;
    struct msghdr message = message_in(&space);
    if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) {
        return -1;
    }
    int fd = -1;
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof fd)) {
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    }
    return wk__fd_above_stdio(fd);
}
