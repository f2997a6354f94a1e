/* The watch as an epoll set of our own, which forgets an fd when its user closes it.
 *
 * Events carry a number and a serial, not a pointer: if a closed fd has a duplicate, the kernel
 * keeps reporting it after its source is gone. No call can name such a ghost any more, so the only
 * way to stop it is a new set. */
#include "driver/watch.h"

#if WK__LINUX

#include "base/alloc.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 256, FIRST_CAPACITY = 64 };

/* If 1024 fds are ready, libuv asks the kernel again, up to 48 times, and with level-triggered fds
 * hears the same each time. So it gets more only if the watch cannot take them. */
enum { MOST_IN_LIBUV = 1000 };

#define LOOP_TOKEN UINT64_MAX

static wk_status control(int epoll, int operation, int fd, uint32_t events, uint64_t token) {
    struct epoll_event event = {.events = events, .data.u64 = token};
    return epoll_ctl(epoll, operation, fd, &event) == 0 ? WK_OK : wk_status_from_errno(errno);
}

static wk_status control_source(int epoll, const wk_io *io, int operation, uint32_t directions) {
    uint32_t events = (directions & WK_READABLE ? EPOLLIN : 0U) |
                      (directions & WK_WRITABLE ? (uint32_t)EPOLLOUT : 0U);
    /* A hang-up is reported even with no direction armed: one-shot keeps that to once. */
    return control(epoll, operation, io->fd, events ? events : EPOLLONESHOT,
                   (uint64_t)io->serial << 32 | (uint32_t)io->fd);
}

/* From here to close_set, all run under the watch's lock. */

static wk_status new_set(wk__driver *driver, int *out) {
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) {
        return wk_status_from_errno(errno);
    }
    wk_status status =
        control(epoll, EPOLL_CTL_ADD, uv_backend_fd(&driver->loop), EPOLLIN, LOOP_TOKEN);
    if (status != WK_OK) {
        close(epoll);
        return status;
    }
    *out = epoll;
    return WK_OK;
}

static wk_status open_set(wk__driver *driver) {
    if (wk__load(&driver->is_stopping)) {
        return WK_E_CLOSED;
    }
    int epoll = driver->watch.fd;
    wk_status status = epoll < 0 ? new_set(driver, &epoll) : WK_OK;
    wk__store(&driver->watch.fd, epoll);
    return status;
}

/* Moves the sources that still have their fds to a new set. On failure the old one stays. */
static WK__COLD void shed_ghosts(wk__driver *driver) {
    wk__watch *watch = &driver->watch;
    int epoll = -1;
    if (new_set(driver, &epoll) != WK_OK) {
        return;
    }
    for (size_t fd = 0; fd < watch->capacity; fd++) {
        const wk_io *io = watch->sources[fd];
        if (io && control_source(watch->fd, io, EPOLL_CTL_MOD, io->armed) == WK_OK &&
            control_source(epoll, io, EPOLL_CTL_ADD, io->armed) != WK_OK) {
            close(epoll);
            return;
        }
    }
    close(wk__swap(&watch->fd, epoll));
    watch->may_have_ghosts = false;
}

static wk_status make_room(wk__watch *watch, size_t fd) {
    size_t capacity = watch->capacity ? watch->capacity : FIRST_CAPACITY;
    while (capacity <= fd) {
        capacity *= 2;
    }
    if (capacity > watch->capacity) {
        wk_io **sources =
            wk__resize(watch->sources, watch->capacity * sizeof(void *), capacity * sizeof(void *));
        if (!sources) {
            return WK_E_NO_MEMORY;
        }
        memset(sources + watch->capacity, 0, (capacity - watch->capacity) * sizeof(void *));
        watch->sources = sources;
        watch->capacity = capacity;
    }
    return WK_OK;
}

static wk_io *source_at(const wk__watch *watch, size_t fd) {
    return fd < watch->capacity ? watch->sources[fd] : NULL;
}

static void put_source(wk__watch *watch, int fd, wk_io *io) {
    watch->count += (io != NULL) - (watch->sources[fd] != NULL);
    watch->sources[fd] = io;
}

static void close_set(wk__watch *watch) {
    if (watch->fd >= 0) {
        close(watch->fd);
    }
    wk_free(watch->sources, watch->capacity * sizeof(void *));
    watch->sources = NULL;
    watch->capacity = 0;
    watch->count = 0;
    watch->may_have_ghosts = false;
    wk__store(&watch->fd, -1);
}

bool wk__watch_takes_owned(size_t others) {
    return others >= MOST_IN_LIBUV;
}

wk_status wk__watch_add(wk_io *io) {
    wk__watch *watch = &io->driver->watch;
    wk__mutex_lock(&watch->lock);
    io->serial = ++watch->last_serial;
    wk_status status = open_set(io->driver);
    if (status == WK_OK && (status = control_source(watch->fd, io, EPOLL_CTL_ADD, 0)) == WK_OK) {
        status = make_room(watch, (size_t)io->fd);
        if (status == WK_OK) {
            /* A source that had this number has lost its fd, or the kernel would have refused. */
            watch->may_have_ghosts |= watch->sources[io->fd] != NULL;
            put_source(watch, io->fd, io);
            io->is_watched = true;
        } else {
            control_source(watch->fd, io, EPOLL_CTL_DEL, 0);
        }
    }
    wk__mutex_unlock(&watch->lock);
    return status;
}

void wk__watch_remove(wk_io *io) {
    wk__watch *watch = &io->driver->watch;
    if (wk__driver_is_forked(io->driver)) {
        return;
    }
    wk__mutex_lock(&watch->lock);
    if (source_at(watch, (size_t)io->fd) == io) {
        put_source(watch, io->fd, NULL);
        watch->may_have_ghosts |= control_source(watch->fd, io, EPOLL_CTL_DEL, 0) != WK_OK;
    }
    wk__mutex_unlock(&watch->lock);
}

wk_status wk__watch_arm(wk_io *io, uint32_t directions) {
    wk__watch *watch = &io->driver->watch;
    wk__mutex_lock(&watch->lock);
    bool is_watched = source_at(watch, (size_t)io->fd) == io;
    if (is_watched && control_source(watch->fd, io, EPOLL_CTL_MOD, directions) != WK_OK) {
        is_watched = false;
        put_source(watch, io->fd, NULL);
        watch->may_have_ghosts = true;
    }
    wk__mutex_unlock(&watch->lock);
    return is_watched ? WK_OK : WK_E_BADF;
}

int wk__watch_outer_fd(wk__driver *driver) {
    wk__mutex_lock(&driver->watch.lock);
    int fd = open_set(driver) == WK_OK ? driver->watch.fd : -1;
    driver->watch.is_lent = true;
    wk__mutex_unlock(&driver->watch.lock);
    return fd;
}

static uint32_t directions_of(uint32_t events) {
    if (events & (EPOLLERR | EPOLLHUP)) {
        return WK_READABLE | WK_WRITABLE;
    }
    return (events & EPOLLIN ? WK_READABLE : 0) | (events & EPOLLOUT ? WK_WRITABLE : 0);
}

bool wk__watch_wait(wk__driver *driver, int milliseconds) {
    wk__watch *watch = &driver->watch;
    struct epoll_event events[MOST_EVENTS];
    int count = epoll_wait(wk__load(&watch->fd), events, MOST_EVENTS, milliseconds);
    if (count <= 0) {
        return false;
    }
    bool loop_is_ready = false;
    bool saw_stranger = false;
    wk__mutex_lock(&watch->lock);
    for (int index = 0; index < count; index++) {
        uint64_t token = events[index].data.u64;
        wk_io *io = source_at(watch, (uint32_t)token);
        if (io && io->serial == token >> 32) {
            wk__source_record(io, directions_of(events[index].events));
        } else if (token == LOOP_TOKEN) {
            loop_is_ready = true;
        } else {
            saw_stranger = true;
        }
    }
    if (wk__unlikely(saw_stranger) && watch->may_have_ghosts && !watch->is_lent) {
        shed_ghosts(driver);
    }
    wk__mutex_unlock(&watch->lock);
    return loop_is_ready;
}

void wk__watch_trim(wk__driver *driver) {
    wk__watch *watch = &driver->watch;
    wk__mutex_lock(&watch->lock);
    if (watch->count == 0 && !watch->is_lent) {
        close_set(watch);
    }
    wk__mutex_unlock(&watch->lock);
}

void wk__watch_stop(wk__driver *driver) {
    wk__mutex_lock(&driver->watch.lock);
    close_set(&driver->watch);
    wk__mutex_unlock(&driver->watch.lock);
}

#endif
