/* Taking over the socket file of a server that has died.
 *
 * Two servers may restart at once, and the slower must not remove the other's new file. So the
 * check and the removal happen under a lock on the directory. */
#include "io/net/socket_file.h"

#include "io/net/socket.h"
#include "sys/fd.h"

#include <libgen.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A server holds the lock for microseconds. Whoever holds it for this long has another purpose. */
enum { MOST_MILLISECONDS_FOR_LOCK = 50 };

/* Returns an fd to close afterwards, or -1. */
static int lock_directory(wk__endpoint endpoint) {
    int fd = open(dirname(endpoint.as.local.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int tries = 0; fd >= 0 && tries < MOST_MILLISECONDS_FOR_LOCK; tries++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            break;
        }
        poll(NULL, 0, 1);
    }
    return fd;
}

/* The probe is a datagram socket. A live server then sees no connection, and refuses it for its
 * type even if it does not listen yet or its queue is full. */
static bool is_abandoned(const wk__endpoint *endpoint) {
    struct stat file;
    if (lstat(endpoint->as.local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) {
        return false;
    }
    int probe = wk__fd_socket(AF_UNIX, SOCK_DGRAM);
    if (probe < 0) {
        return false;
    }
    bool is_refused =
        connect(probe, &endpoint->as.any, endpoint->length) != 0 && errno == ECONNREFUSED;
    close(probe);
    return is_refused;
}

wk_status wk__socket_file_bind(const wk__endpoint *endpoint, const wk_socket_options *options,
                               int *fd) {
    const char *path = endpoint->as.local.sun_path;
    wk_status status = wk__socket_bind(endpoint, SOCK_STREAM, options, fd);
    if (status != WK_E_ADDRINUSE || !*path) {
        return status;
    }
    int directory = lock_directory(*endpoint);
    if (is_abandoned(endpoint)) {
        unlink(path);
    }
    status = wk__socket_bind(endpoint, SOCK_STREAM, options, fd);
    if (directory >= 0) {
        flock(directory, LOCK_UN); /* a child that was forked meanwhile shares the lock */
        close(directory);
    }
    return status;
}
