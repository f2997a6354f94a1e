/* The poller as an epoll set, which forgets an fd when its user closes it.
 *
 * An fd is registered when its entry is added, and only that can run out of memory or of epoll's
 * quota. epoll takes each fd once, so all of an fd's entries share one event.
 *
 * Events carry a number and a serial, not a pointer: if a closed fd has a duplicate, the kernel
 * keeps reporting it after its entry is gone. No call can name such an orphan any more, so the
 * only way to stop it is a new set. That is why a host polls a second set, which holds the first.
 */
#include "sys/poller.h"

#include "sys/fd.h"
#include "sys/status.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { MOST_EVENTS = 1024, FIRST_CAPACITY = 64 };

/* No entry has the serial 0. */
enum { SIGNAL_TOKEN = 0 };

static wk_status control(int set, int operation, int fd, uint32_t events, uint64_t token) {
    struct epoll_event event = {.events = events, .data.u64 = token};
    return epoll_ctl(set, operation, fd, &event) == 0 ? WK_OK : wk__errno_status();
}

/* Makes a set that holds `fd`. */
static wk_status new_set(int fd, uint32_t events, int *out) {
    int set = wk__fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    if (set < 0) {
        return wk__errno_status();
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

wk_status wk__poller_open(wk__poller *poller, const wk__poller_hooks *hooks) {
    poller->hooks = hooks;
    poller->host_set = poller->ring_fd = -1;
    poller->signal_fd = wk__fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (poller->signal_fd < 0) {
        return wk__errno_status();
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

static wk__registration *first_at(const wk__poller *poller, size_t fd) {
    return fd < poller->capacity ? poller->entries[fd] : NULL;
}

/* Asks for what `first` and those after it want. */
static wk_status control_entries(int set, int operation, const wk__registration *first) {
    uint32_t directions = 0;
    for (const wk__registration *entry = first; entry; entry = entry->next) {
        directions |= entry->directions;
    }
    uint32_t events = (directions & WK_READABLE ? EPOLLIN : 0U) |
                      (directions & WK_WRITABLE ? (uint32_t)EPOLLOUT : 0U);
    /* A hang-up is reported even with no direction armed: one-shot keeps that to once. */
    return control(set, operation, first->fd, events ? events : EPOLLONESHOT,
                   (uint64_t)first->serial << 32 | (uint32_t)first->fd);
}

static void clear(wk__registration *entry) {
    entry->next = NULL;
    entry->serial = entry->directions = 0;
}

/* Empties the list of an fd's entries. */
static void forget(wk__poller *poller, int fd) {
    for (wk__registration *entry; (entry = poller->entries[fd]);) {
        poller->entries[fd] = entry->next;
        clear(entry);
    }
}

/* Brings the kernel in line with an fd's entries. False if the fd has been closed. */
static bool update(wk__poller *poller, int fd) {
    if (control_entries(poller->set, EPOLL_CTL_MOD, poller->entries[fd]) == WK_OK) {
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
        wk__registration **entries = poller->hooks->allocate(capacity * sizeof(void *));
        if (!entries) {
            return WK_E_NO_MEMORY;
        }
        for (size_t index = 0; index < capacity; index++) {
            entries[index] = first_at(poller, index);
        }
        poller->hooks->release(poller->entries, poller->capacity * sizeof(void *));
        poller->entries = entries;
        poller->capacity = capacity;
    }
    return WK_OK;
}

/* For an fd that the set has already. */
static wk_status share(wk__poller *poller, wk__registration *entry) {
    wk__registration *first = first_at(poller, (size_t)entry->fd);
    for (const wk__registration *other = first; other && !entry->is_observer;) {
        if (!other->is_observer) {
            return WK_E_EXIST;
        }
        other = other->next;
    }
    /* With no entry, it is an orphan whose file is back at its number. */
    entry->next = first;
    entry->serial = first ? first->serial : entry->serial;
    wk_status status = control_entries(poller->set, EPOLL_CTL_MOD, entry);
    if (status == WK_OK && (status = make_room(poller, (size_t)entry->fd)) == WK_OK) {
        poller->entries[entry->fd] = entry;
    }
    return status;
}

static wk_status insert(wk__poller *poller, wk__registration *entry) {
    if (poller->set < 0) {
        return WK_E_CLOSED;
    }
    poller->last_serial = poller->last_serial % UINT32_MAX + 1;
    entry->serial = poller->last_serial;
    wk_status status = control_entries(poller->set, EPOLL_CTL_ADD, entry);
    if (status != WK_OK) {
        return status == WK_E_EXIST ? share(poller, entry) : status;
    }
    if ((status = make_room(poller, (size_t)entry->fd)) != WK_OK) {
        control(poller->set, EPOLL_CTL_DEL, entry->fd, 0, 0);
        return status;
    }
    /* Entries that had this number have lost their fd, or the kernel would have refused. */
    poller->may_have_orphans |= poller->entries[entry->fd] != NULL;
    forget(poller, entry->fd);
    poller->entries[entry->fd] = entry;
    return WK_OK;
}

/* Moves the entries that still have their fds to a new set. On failure the old one stays. */
static WK__COLD void replace_set(wk__poller *poller) {
    int set = -1;
    if (new_main_set(poller, &set) != WK_OK) {
        return;
    }
    wk_status status = poller->ring_fd < 0
                           ? WK_OK
                           : control(set, EPOLL_CTL_ADD, poller->ring_fd, EPOLLIN, SIGNAL_TOKEN);
    for (size_t fd = 0; fd < poller->capacity && status == WK_OK; fd++) {
        if (poller->entries[fd] && update(poller, (int)fd)) {
            status = control_entries(set, EPOLL_CTL_ADD, poller->entries[fd]);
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

wk_status wk__poller_borrow(wk__poller *poller, wk__registration *entry) {
    wk__mutex_lock(&poller->lock);
    wk_status status = insert(poller, entry);
    if (status != WK_OK) {
        clear(entry);
    }
    wk__mutex_unlock(&poller->lock);
    return status;
}

void wk__poller_return(wk__poller *poller, wk__registration *entry) {
    wk__mutex_lock(&poller->lock);
    if (entry->serial != 0) {
        wk__registration **link = &poller->entries[entry->fd];
        while (*link != entry) {
            link = &(*link)->next;
        }
        *link = entry->next;
        clear(entry);
        if (poller->entries[entry->fd]) {
            update(poller, entry->fd);
        } else {
            unregister(poller, entry->fd);
        }
    }
    wk__mutex_unlock(&poller->lock);
}

bool wk__poller_is_open(wk__poller *poller, wk__registration *entry) {
    wk__mutex_lock(&poller->lock);
    bool is_open = entry->serial != 0 && update(poller, entry->fd);
    wk__mutex_unlock(&poller->lock);
    return is_open;
}

wk_status wk__poller_add(wk__poller *poller, wk__registration *entry) {
    return entry->is_owned ? wk__poller_borrow(poller, entry) : WK_OK;
}

wk_status wk__poller_add_ring(wk__poller *poller, int fd) {
    wk_status status = control(poller->set, EPOLL_CTL_ADD, fd, EPOLLIN, SIGNAL_TOKEN);
    poller->ring_fd = status == WK_OK ? fd : -1;
    return status;
}

wk_status wk__poller_arm(wk__poller *poller, wk__registration *entry, uint32_t directions) {
    wk__mutex_lock(&poller->lock);
    bool came_armed = entry->directions == directions;
    entry->directions = directions;
    bool is_open = entry->serial != 0 && (came_armed || update(poller, entry->fd));
    wk__mutex_unlock(&poller->lock);
    return is_open ? WK_OK : WK_E_BADF;
}

void wk__poller_remove(wk__poller *poller, wk__registration *entry) {
    if (!entry->is_owned) {
        return;
    }
    wk__mutex_lock(&poller->lock);
    wk__registration *first = first_at(poller, (size_t)entry->fd);
    for (wk__registration *other = first; other; other = other->next) {
        if (other->is_observer) {
            poller->hooks->record(other, WK__REMOVED);
        }
    }
    if (first) {
        unregister(poller, entry->fd);
    }
    wk__mutex_unlock(&poller->lock);
}

/* False if it was all known already. */
static bool record(const wk__poller *poller, wk__registration *first, uint32_t events) {
    bool is_news = false;
    bool has_ended = events & (EPOLLERR | EPOLLHUP);
    uint32_t directions = (has_ended || events & EPOLLIN ? WK_READABLE : 0) |
                          (has_ended || events & EPOLLOUT ? WK_WRITABLE : 0);
    for (wk__registration *entry = first; entry; entry = entry->next) {
        uint32_t its_own = has_ended ? directions : directions & entry->directions;
        is_news |= poller->hooks->record(entry, its_own);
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
        wk__registration *first = first_at(poller, (uint32_t)token);
        if (first && first->serial == token >> 32) {
            saw_repeat |= !record(poller, first, events[index].events);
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
    poller->hooks->release(poller->entries, poller->capacity * sizeof(void *));
    poller->entries = NULL;
    poller->capacity = 0;
    if (poller->host_set >= 0) {
        close(poller->host_set);
    }
    close(poller->set);
    close(poller->signal_fd);
    poller->set = poller->host_set = -1;
    wk__mutex_unlock(&poller->lock);
}
