#include "driver/source.h"

#include "base/alloc.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The state has three masks of directions, and the flags of a change. */
enum {
    BOTH = WK_READABLE | WK_WRITABLE,
    READY_SHIFT = 0,
    WAITING_SHIFT = 2, /* a waker is stored */
    WANTED_SHIFT = 4,  /* armed, or about to be */
    IS_WORK = 1 << 8
};

/* On a busy runtime a ready source may be seen again before its task has run. */
enum { MOST_STALE_EVENTS = 8 };

static uint32_t mask(uint32_t state, uint32_t shift) {
    return state >> shift & BOTH;
}

static void each_waker(wk_io *io, uint32_t directions, void (*action)(wk_atomic_waker *)) {
    if (directions & WK_READABLE) {
        action(&io->wakers[0]);
    }
    if (directions & WK_WRITABLE) {
        action(&io->wakers[1]);
    }
}

/* Keeps the driver's count of waits in step with a change of state. */
static void count_waits(wk_io *io, uint32_t before, uint32_t after) {
    int change = (mask(after, WAITING_SHIFT) != 0) - (mask(before, WAITING_SHIFT) != 0);
    if (change != 0 && !(io->flags & WK_IO_BACKGROUND)) {
        wk__fetch_add(&io->driver->awaited_count, change);
    }
    if (wk__unlikely(after & IS_WORK)) {
        wk__fetch_add(&io->driver->scheduler->awaited_work, change);
    }
}

void wk__source_count_as_work(wk_io *io) {
    wk__fetch_or(&io->state, IS_WORK);
}

static void stop_waiting(wk_io *io, uint32_t directions) {
    uint32_t kept = ~((directions & BOTH) << WAITING_SHIFT);
    uint32_t state = wk__fetch_and(&io->state, kept);
    count_waits(io, state, state & kept);
}

static void destroy(wk_io *io) {
    wk__scheduler *scheduler = io->driver->scheduler;
    if (io->registration.own_fd >= 0) {
        close(io->registration.own_fd);
    }
    wk__delete(io);
    wk__scheduler_release(scheduler);
}

static void fail(wk_io *io, wk_status status) {
    wk__store(&io->failure, status);
    stop_waiting(io, BOTH);
    each_waker(io, BOTH, wk_atomic_waker_wake);
}

/* Brings the kernel in line with the wanted directions. */
static void rearm(wk_io *io) {
    wk__assert_holder(io->driver->scheduler);
    uint32_t wanted = mask(wk__load(&io->state), WANTED_SHIFT);
    if (wanted == io->armed || !wk__is_linked(&io->link)) {
        return;
    }
    io->armed = wanted;
    wk_status status = wk__poller_arm(&io->driver->poller, &io->registration, wanted);
    if (status != WK_OK) {
        fail(io, status);
    }
}

static wk_status start(wk_io *io) {
    wk__assert_holder(io->driver->scheduler);
    wk__driver *driver = io->driver;
    io->is_started = true;
    if (driver->is_stopping) {
        return WK_E_CLOSED;
    }
    wk_status status = wk__poller_add(&io->driver->poller, &io->registration);
    if (status == WK_OK) {
        wk__list_push(&driver->sources, &io->link);
        wk__stat_add(&driver->source_count, 1);
        driver->foreground_count += !(io->flags & WK_IO_BACKGROUND);
    }
    return status;
}

static void stop(wk_io *io) {
    if (wk__is_linked(&io->link)) {
        wk__list_remove(&io->link);
        wk__stat_sub(&io->driver->source_count, 1);
        io->driver->foreground_count -= !(io->flags & WK_IO_BACKGROUND);
    }
    if (wk__is_linked(&io->fired_link)) {
        wk__list_remove(&io->fired_link);
    }
    wk__poller_remove(&io->driver->poller, &io->registration);
}

static void update(wk_io *io) {
    wk_status status = io->is_started ? WK_OK : start(io);
    if (status != WK_OK) {
        fail(io, status);
    }
    rearm(io);
}

static void apply_change(wk_job *change, wk_status status) {
    (void)status;
    wk_io *io = wk__container_of(change, wk_io, change);
    if (wk__fetch_and(&io->state, ~(uint32_t)WK__CHANGE_QUEUED) & WK__CHANGE_FREED) {
        stop(io);
        destroy(io);
    } else {
        update(io);
    }
}

wk_status wk__source_new(wk__driver *driver, int fd, uint32_t flags, uint32_t ready, wk_io **out) {
    bool is_owned = (flags & WK_IO_OWNED) != 0;
    uint32_t wanted = flags & WK_IO_READING ? WK_READABLE : 0;
    wk_io *io = wk_alloc(sizeof *io);
    if (!io) {
        if (is_owned) {
            close(fd);
        }
        return WK_E_NO_MEMORY;
    }
    *io = (wk_io){
        .state = (ready & BOTH) << READY_SHIFT | wanted << WANTED_SHIFT |
                 (flags & WK_IO_WORK ? IS_WORK : 0),
        .driver = driver,
        .change.run = apply_change,
        .flags = flags,
        .registration = {.fd = fd,
                         .own_fd = is_owned ? fd : -1,
                         .directions = wanted,
                         .is_owned = is_owned,
                         .is_observer = (flags & WK__IO_OBSERVER) != 0},
    };
    wk__scheduler_retain(driver->scheduler);
    wk_status status = is_owned ? WK_OK : wk__poller_borrow(&io->driver->poller, &io->registration);
    if (status != WK_OK) {
        destroy(io);
        return status;
    }
    if (is_owned && ioctl(fd, FIONBIO, &(int){1}) != 0) {
        status = wk_status_from_errno(errno);
    } else if (wk__scheduler_is_here(driver->scheduler)) {
        status = start(io);
        rearm(io);
    } else if (!wk__driver_submit(io->driver, &io->change, &io->state, 0)) {
        status = WK_E_CLOSED;
    }
    if (status != WK_OK) {
        wk__source_free(io);
        return status;
    }
    *out = io;
    return WK_OK;
}

void wk__source_free(wk_io *io) {
    if (!(io->flags & WK_IO_OWNED) && !wk__driver_is_forked(io->driver)) {
        wk__poller_return(&io->driver->poller, &io->registration);
    }
    wk_io_forget(io, BOTH);
    if (wk__scheduler_is_here(io->driver->scheduler)) {
        /* Its own change may be among them, and the fd is to be closed now. */
        wk__driver_apply_changes(io->driver);
        if (!(wk__load(&io->state) & WK__CHANGE_QUEUED)) {
            stop(io);
            destroy(io);
            return;
        }
    }
    if (!wk__driver_submit(io->driver, &io->change, &io->state, WK__CHANGE_FREED)) {
        destroy(io);
    }
}

wk_fd wk_io_fd(const wk_io *io) {
    return io ? io->registration.fd : -1;
}

static wk_status check(const wk_io *io, uint32_t state, uint32_t direction) {
    if (wk__unlikely(wk__driver_is_forked(io->driver))) {
        return WK_E_FORKED;
    }
    wk_status failure = wk__load(&io->failure);
    if (wk__unlikely(failure != WK_OK)) {
        return failure;
    }
    return mask(state, READY_SHIFT) & direction ? WK_OK : WK_E_AGAIN;
}

wk_status wk_io_poll(wk_io *io, uint32_t direction, wk_waker waker) {
    if (!io || (direction != WK_READABLE && direction != WK_WRITABLE)) {
        return WK_E_INVALID;
    }
    wk_status status = check(io, wk__load(&io->state), direction);
    if (status != WK_E_AGAIN) {
        return status;
    }
    wk_atomic_waker_register(&io->wakers[direction == WK_WRITABLE], waker);
    uint32_t state =
        wk__fetch_or(&io->state, direction << WAITING_SHIFT | direction << WANTED_SHIFT);
    count_waits(io, state, state | direction << WAITING_SHIFT);
    if (!(mask(state, WANTED_SHIFT) & direction)) {
        if (wk__scheduler_is_here(io->driver->scheduler)) {
            update(io);
        } else {
            wk__driver_submit(io->driver, &io->change, &io->state, 0);
        }
    }
    return check(io, state, direction);
}

void wk_io_clear(wk_io *io, uint32_t directions) {
    if (io) {
        wk__fetch_and(&io->state, ~((directions & BOTH) << READY_SHIFT));
    }
}

void wk__source_assume_ready(wk_io *io, uint32_t directions) {
    wk__fetch_or(&io->state, (directions & BOTH) << READY_SHIFT);
}

void wk_io_forget(wk_io *io, uint32_t directions) {
    if (!io) {
        return;
    }
    stop_waiting(io, directions);
    each_waker(io, directions, wk_atomic_waker_clear);
}

/* Of the directions that were ready already, those that are not worth another event. */
static uint32_t count_stale(wk_io *io, uint32_t directions, uint32_t stale) {
    uint32_t unwanted = 0;
    for (uint32_t direction = WK_READABLE; direction <= WK_WRITABLE; direction++) {
        uint32_t *count = &io->stale_events[direction == WK_WRITABLE];
        if (directions & direction) {
            *count = stale & direction ? *count + 1 : 0;
            unwanted |= *count >= (io->driver->is_idle ? 1 : MOST_STALE_EVENTS) ? direction : 0;
        }
    }
    return unwanted;
}

static bool record(wk__registration *entry, uint32_t events) {
    wk_io *io = wk__container_of(entry, wk_io, registration);
    wk__assert_holder(io->driver->scheduler);
    if (events & WK__REMOVED) {
        /* One that has not started finds out when it is armed; one that has stopped has failed. */
        if (!wk__is_linked(&io->link) || io->driver->is_stopping) {
            return false;
        }
        wk__store(&io->failure, WK_E_BADF);
    } else if (events & WK__DISARMED) {
        io->armed = 0;
        wk__fetch_and(&io->state, ~(uint32_t)(BOTH << WANTED_SHIFT));
    }
    uint32_t news = (events & (WK__REMOVED | WK__DISARMED) ? BOTH : events) & ~io->news;
    io->news |= news;
    if (news && !wk__is_linked(&io->fired_link)) {
        wk__list_push(&io->driver->fired, &io->fired_link);
    }
    return news != 0;
}

const wk__poller_hooks wk__source_hooks = {record, wk_alloc, wk_free};

static void dispatch(wk_io *io) {
    uint32_t news = io->news;
    io->news = 0;
    uint32_t state = wk__load(&io->state);
    uint32_t unwanted = count_stale(io, news, mask(state, READY_SHIFT));
    uint32_t next = 0;
    do {
        /* A user who has just cleared a direction is woken, and then wants it again. */
        next = (state | news << READY_SHIFT) & ~(news << WAITING_SHIFT | unwanted << WANTED_SHIFT);
    } while (!wk__cas(&io->state, &state, next));
    count_waits(io, state, next);
    each_waker(io, news & mask(state, WAITING_SHIFT), wk_atomic_waker_wake);
    if (unwanted) {
        rearm(io);
    }
}

size_t wk__sources_dispatch(wk__driver *driver) {
    size_t count = 0;
    for (wk__link *link; (link = wk__list_pop(&driver->fired)); count++) {
        dispatch(wk__container_of(link, wk_io, fired_link));
    }
    return count;
}

void wk__sources_stop(wk__driver *driver) {
    while (!wk__list_is_empty(&driver->sources)) {
        wk_io *io = wk__container_of(driver->sources.next, wk_io, link);
        stop(io);
        fail(io, WK_E_CLOSED);
    }
}
