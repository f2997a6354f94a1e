/* The poller as an epoll set, which forgets an fd when its user closes it.
 *
 * An fd is registered when its source is added, and only that can run out of watches or memory.
 * epoll takes each fd once, so its observers share the registration of its source, if it has one.
 *
 * Events carry a number and a serial, not a pointer: if a closed fd has a duplicate, the kernel
 * keeps reporting it after its source is gone. No call can name such an orphan any more, so the
 * only way to stop it is a new set. That is why a host polls a second set, which holds the first.
 */
#include "driver/source.h"

#if WK__LINUX

#include "base/alloc.h"
#include "base/descriptor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MOST_EVENTS = 1024, FIRST_CAPACITY = 64 };

/* No source has the serial 0. */
enum { SIGNAL_TOKEN = 0 };

static wk_status control(int set, int operation, int fd, uint32_t events, uint64_t token) {
    struct epoll_event event = {.events = events, .data.u64 = token};
    return epoll_ctl(set, operation, fd, &event) == 0 ? WK_OK : wk_status_from_errno(errno);
}

/* Makes a set that holds `fd`. */
static wk_status new_set(int fd, uint32_t events, int *out) {
    int set = wk__fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    if (set < 0) {
        return wk_status_from_errno(errno);
    }
    wk_status status = control(set, EPOLL_CTL_ADD, fd, events, SIGNAL_TOKEN);
    if (status != WK_OK) {
        close(set);
        return status;
    }
    *out = set;
    return WK_OK;
}

/* Edge-triggered, so that each write is reported once and nothing has to be read. */
static wk_status new_main_set(const wk__poller *poller, int *out) {
    return new_set(poller->signal_fd, EPOLLIN | EPOLLET, out);
}

wk_status wk__poller_open(wk__poller *poller) {
    poller->host_set = -1;
    poller->signal_fd = wk__fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (poller->signal_fd < 0) {
        return wk_status_from_errno(errno);
    }
    wk_status status = new_main_set(poller, &poller->set);
    if (status != WK_OK) {
        close(poller->signal_fd);
    }
    return status;
}

void wk__poller_signal(wk__poller *poller) {
    (void)eventfd_write(poller->signal_fd, 1);
}

int wk__poller_host_fd(wk__poller *poller) {
    wk__mutex_lock(&poller->lock);
    if (poller->host_set < 0 && poller->set >= 0) {
        (void)new_set(poller->set, EPOLLIN, &poller->host_set);
    }
    int fd = poller->host_set;
    wk__mutex_unlock(&poller->lock);
    return fd;
}

/* From here to replace_set, all run under the lock. */

static wk_io *first_at(const wk__poller *poller, size_t fd) {
    return fd < poller->capacity ? poller->sources[fd] : NULL;
}

/* Asks for what `first` and those after it want. */
static wk_status control_sources(int set, int operation, const wk_io *first) {
    uint32_t directions = 0;
    for (const wk_io *io = first; io; io = io->registration.next) {
        directions |= io->registration.directions;
    }
    uint32_t events = (directions & WK_READABLE ? EPOLLIN : 0U) |
                      (directions & WK_WRITABLE ? (uint32_t)EPOLLOUT : 0U);
    /* A hang-up is reported even with no direction armed: one-shot keeps that to once. */
    return control(set, operation, first->fd, events ? events : EPOLLONESHOT,
                   (uint64_t)first->registration.serial << 32 | (uint32_t)first->fd);
}

/* Empties the list of an fd's sources. */
static void forget(wk__poller *poller, int fd) {
    for (wk_io *io; (io = poller->sources[fd]);) {
        poller->sources[fd] = io->registration.next;
        io->registration = (wk__registration){0};
    }
}

/* Brings the kernel in line with an fd's sources. False if the fd has been closed. */
static bool update(wk__poller *poller, int fd) {
    if (control_sources(poller->set, EPOLL_CTL_MOD, poller->sources[fd]) == WK_OK) {
        return true;
    }
    forget(poller, fd);
    poller->may_have_orphans = true;
    return false;
}

static void unregister(wk__poller *poller, int fd) {
    forget(poller, fd);
    poller->may_have_orphans |= control(poller->set, EPOLL_CTL_DEL, fd, 0, 0) != WK_OK;
}

static wk_status make_room(wk__poller *poller, size_t fd) {
    size_t capacity = poller->capacity ? poller->capacity : FIRST_CAPACITY;
    while (capacity <= fd) {
        capacity *= 2;
    }
    if (capacity > poller->capacity) {
        size_t size = poller->capacity * sizeof(void *);
        wk_io **sources = wk__resize(poller->sources, size, capacity * sizeof(void *));
        if (!sources) {
            return WK_E_NO_MEMORY;
        }
        memset(sources + poller->capacity, 0, capacity * sizeof(void *) - size);
        poller->sources = sources;
        poller->capacity = capacity;
    }
    return WK_OK;
}

/* For an fd that the set has already. */
static wk_status share(wk__poller *poller, wk_io *io) {
    wk_io *first = first_at(poller, (size_t)io->fd);
    for (const wk_io *other = first; other && !wk__is_observer(io);) {
        if (!wk__is_observer(other)) {
            return WK_E_EXIST;
        }
        other = other->registration.next;
    }
    /* With no source, it is an orphan whose file is back at its number. */
    io->registration.next = first;
    io->registration.serial = first ? first->registration.serial : io->registration.serial;
    wk_status status = control_sources(poller->set, EPOLL_CTL_MOD, io);
    if (status == WK_OK && (status = make_room(poller, (size_t)io->fd)) == WK_OK) {
        poller->sources[io->fd] = io;
    }
    return status;
}

static wk_status insert(wk__poller *poller, wk_io *io) {
    if (poller->set < 0) {
        return WK_E_CLOSED;
    }
    poller->last_serial = poller->last_serial % UINT32_MAX + 1;
    io->registration.serial = poller->last_serial;
    wk_status status = control_sources(poller->set, EPOLL_CTL_ADD, io);
    if (status != WK_OK) {
        return status == WK_E_EXIST ? share(poller, io) : status;
    }
    if ((status = make_room(poller, (size_t)io->fd)) != WK_OK) {
        control(poller->set, EPOLL_CTL_DEL, io->fd, 0, 0);
        return status;
    }
    /* Sources that had this number have lost their fd, or the kernel would have refused. */
    poller->may_have_orphans |= poller->sources[io->fd] != NULL;
    forget(poller, io->fd);
    poller->sources[io->fd] = io;
    return WK_OK;
}

/* Moves the sources that still have their fds to a new set. On failure the old one stays. */
static WK__COLD void replace_set(wk__poller *poller) {
    int set = -1;
    if (new_main_set(poller, &set) != WK_OK) {
        return;
    }
    wk_status status = WK_OK;
    for (size_t fd = 0; fd < poller->capacity && status == WK_OK; fd++) {
        if (poller->sources[fd] && update(poller, (int)fd)) {
            status = control_sources(set, EPOLL_CTL_ADD, poller->sources[fd]);
        }
    }
    if (status == WK_OK && poller->host_set >= 0 &&
        (status = control(poller->host_set, EPOLL_CTL_ADD, set, EPOLLIN, 0)) == WK_OK) {
        /* Closing it would not do: a forked child may hold it open. */
        control(poller->host_set, EPOLL_CTL_DEL, poller->set, 0, 0);
    }
    if (status != WK_OK) {
        close(set);
        return;
    }
    close(poller->set);
    poller->set = set;
    poller->may_have_orphans = false;
}

static wk__poller *lock_poller(const wk_io *io) {
    wk__mutex_lock(&io->driver->poller.lock);
    return &io->driver->poller;
}

static wk_status register_source(wk_io *io) {
    wk__poller *poller = lock_poller(io);
    wk_status status = insert(poller, io);
    if (status != WK_OK) {
        io->registration = (wk__registration){0};
    }
    wk__mutex_unlock(&poller->lock);
    return status;
}

wk_status wk__poller_borrow(wk_io *io) {
    return register_source(io);
}

void wk__poller_return(wk_io *io) {
    if (wk__driver_is_forked(io->driver)) {
        return;
    }
    wk__poller *poller = lock_poller(io);
    if (io->registration.serial != 0) {
        wk_io **link = &poller->sources[io->fd];
        while (*link != io) {
            link = &(*link)->registration.next;
        }
        *link = io->registration.next;
        io->registration = (wk__registration){0};
        if (poller->sources[io->fd]) {
            update(poller, io->fd);
        } else {
            unregister(poller, io->fd);
        }
    }
    wk__mutex_unlock(&poller->lock);
}

bool wk__poller_is_open(wk_io *io) {
    wk__poller *poller = lock_poller(io);
    bool is_open = io->registration.serial != 0 && update(poller, io->fd);
    wk__mutex_unlock(&poller->lock);
    return is_open;
}

wk_status wk__poller_add(wk_io *io) {
    if (!(io->flags & WK_IO_OWNED)) {
        return WK_OK;
    }
    bool is_set = ioctl(io->fd, FIONBIO, &(int){1}) == 0;
    return is_set ? register_source(io) : wk_status_from_errno(errno);
}

wk_status wk__poller_arm(wk_io *io, uint32_t directions) {
    wk__poller *poller = lock_poller(io);
    io->registration.directions = directions;
    bool is_open = io->registration.serial != 0 && update(poller, io->fd);
    wk__mutex_unlock(&poller->lock);
    return is_open ? WK_OK : WK_E_BADF;
}

void wk__poller_remove(wk_io *io) {
    if (!(io->flags & WK_IO_OWNED)) {
        return;
    }
    wk__poller *poller = lock_poller(io);
    wk_io *first = first_at(poller, (size_t)io->fd);
    for (wk_io *other = first; other; other = other->registration.next) {
        if (wk__is_observer(other)) {
            wk__source_record_close(other);
        }
    }
    if (first) {
        unregister(poller, io->fd);
    }
    wk__mutex_unlock(&poller->lock);
}

/* False if it was all known already. */
static bool record(wk_io *first, uint32_t events) {
    bool is_news = false;
    bool has_ended = events & (EPOLLERR | EPOLLHUP);
    uint32_t directions = (has_ended || events & EPOLLIN ? WK_READABLE : 0) |
                          (has_ended || events & EPOLLOUT ? WK_WRITABLE : 0);
    for (wk_io *io = first; io; io = io->registration.next) {
        uint32_t its_own = has_ended ? directions : directions & io->registration.directions;
        if (its_own & ~io->news) {
            wk__source_record(io, its_own);
            is_news = true;
        }
    }
    return is_news;
}

/* True if more may be ready. epoll takes the fds in turn, so one that repeats means it is through.
 */
static bool wait_for_batch(wk__poller *poller, int milliseconds) {
    struct epoll_event events[MOST_EVENTS];
    int count = epoll_wait(poller->set, events, MOST_EVENTS, milliseconds);
    if (count <= 0) {
        return false;
    }
    bool saw_repeat = false;
    bool saw_unknown = false;
    wk__mutex_lock(&poller->lock);
    for (int index = 0; index < count; index++) {
        uint64_t token = events[index].data.u64;
        wk_io *first = first_at(poller, (uint32_t)token);
        if (first && first->registration.serial == token >> 32) {
            saw_repeat |= !record(first, events[index].events);
        } else {
            saw_unknown |= token != SIGNAL_TOKEN;
        }
    }
    if (wk__unlikely(saw_unknown) && poller->may_have_orphans) {
        replace_set(poller);
    }
    wk__mutex_unlock(&poller->lock);
    return count == MOST_EVENTS && !saw_repeat && !saw_unknown;
}

void wk__poller_wait(wk__poller *poller, int milliseconds) {
    while (wait_for_batch(poller, milliseconds)) {
        milliseconds = 0;
    }
}

void wk__poller_close(wk__poller *poller) {
    wk__mutex_lock(&poller->lock);
    for (size_t fd = 0; fd < poller->capacity; fd++) {
        forget(poller, (int)fd);
    }
    wk_free(poller->sources, poller->capacity * sizeof(void *));
    poller->sources = NULL;
    poller->capacity = 0;
    if (poller->host_set >= 0) {
        close(poller->host_set);
    }
    close(poller->set);
    close(poller->signal_fd);
    poller->set = poller->host_set = -1;
    wk__mutex_unlock(&poller->lock);
}

#endif
