/* The poller on Windows: a libuv loop polls the sockets, and a waitable's jobs wake that loop.
 *
 * Two polls of one socket cancel each other without end, so the entries on a socket share a watch.
 * libuv would poll again straight after each event, before its user has made the call, and so
 * report it twice. A watch therefore rests from an event until the next wait. */
#include "sys/poller.h"

#include "sys/status.h"
#include "sys/windows/host_fd.h"
#include "sys/windows/waitable.h"

#include <uv.h>

enum { BUCKETS = 1024 };

/* One socket or waitable, and its entries. */
typedef struct wk__watch {
    wk__poller *poller;
    struct wk__watch *next; /* in its bucket, or among the waitables */
    int fd;                 /* the users' number */
    int polled_fd;          /* the owner's, or else a duplicate of its own */
    bool has_duplicate;
    wk__registration *entries;

    wk__waitable *waitable; /* NULL for a socket */
    wk__job_listener listener;

    uv_poll_t handle;
    bool is_connected; /* until then it is polled for writing too: see on_event */
    bool is_resting;
    struct wk__watch *next_resting;
} watch;

typedef struct wk__poller_loop {
    uv_loop_t loop;
    uv_async_t async;
    uv_timer_t alarm;
    wk__host_fd host;
    watch *resting;
    watch *waitables;
    watch *sockets[BUCKETS];
} poller_loop;

static wk_status status_of(int result) {
    if (result == 0) {
        return WK_OK;
    }
    wk__win_fail_uv(result);
    return wk__errno_status();
}

wk_status wk__poller_open(wk__poller *poller, const wk__poller_hooks *hooks) {
    poller_loop *self = hooks->allocate(sizeof *self);
    if (!self) {
        return WK_E_NO_MEMORY;
    }
    memset(self, 0, sizeof *self);
    int result = uv_loop_init(&self->loop);
    if (result != 0) {
        hooks->release(self, sizeof *self);
        return status_of(result);
    }
    /* libuv's port lets one thread run at a time, so a busy host would hold up the one of its fd.
     */
    HANDLE port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, MAXLONG);
    if (port) {
        CloseHandle(self->loop.iocp);
        self->loop.iocp = port;
    }
    uv_async_init(&self->loop, &self->async, NULL); /* on Windows these two cannot fail */
    uv_timer_init(&self->loop, &self->alarm);
    *poller = (wk__poller){.hooks = hooks, .loop = self};
    return WK_OK;
}

static void wake(void *loop) {
    uv_async_send(&((poller_loop *)loop)->async);
}

void wk__poller_signal(wk__poller *poller) {
    wk__host_fd_raise(&poller->loop->host);
    wake(poller->loop);
}

int wk__poller_host_fd(wk__poller *poller) {
    return wk__host_fd_get(&poller->loop->host, poller->loop->loop.iocp);
}

static bool is_file(int fd) {
    wk__win_kind kind = wk__win_kind_of(fd);
    return kind == WK__WIN_FILE || kind == WK__WIN_DEVICE;
}

wk_status wk__poller_borrow(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    if (is_file(entry->fd)) {
        return WK_E_PERM;
    }
    entry->own_fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, 0);
    return entry->own_fd >= 0 ? WK_OK : wk__errno_status();
}

void wk__poller_return(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    (void)entry; /* the duplicate goes with the entry */
}

static bool is_same(int first, int second) {
    return wk__win_is_same_object(wk__win_handle(first), wk__win_handle(second));
}

bool wk__poller_is_open(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    return is_same(entry->fd, entry->own_fd);
}

static watch **list_for(poller_loop *self, int fd, bool is_waitable) {
    return is_waitable ? &self->waitables : &self->sockets[(unsigned)fd / 4 % BUCKETS];
}

static wk_status open_watch(wk__poller *poller, const wk__registration *entry, watch **out) {
    watch *self = poller->hooks->allocate(sizeof *self);
    if (!self) {
        return WK_E_NO_MEMORY;
    }
    /* A borrower's own duplicate may go before the other entries do. */
    int fd = entry->is_owned ? entry->own_fd : fcntl(entry->own_fd, F_DUPFD_CLOEXEC, 0);
    wk_status status = fd < 0 ? wk__errno_status() : WK_OK;
    *self = (watch){.poller = poller,
                    .fd = entry->fd,
                    .polled_fd = fd,
                    .has_duplicate = !entry->is_owned && fd >= 0,
                    .waitable = wk__waitable_of(fd),
                    .listener = {.notify = wake, .data = poller->loop},
                    .handle.data = self};
    if (self->waitable) {
        wk__waitable_listen(self->waitable, &self->listener);
    } else if (status == WK_OK) {
        status = status_of(uv_poll_init_socket(&poller->loop->loop, &self->handle, (SOCKET)fd));
    }
    if (status != WK_OK) {
        if (self->has_duplicate) {
            close(fd);
        }
        poller->hooks->release(self, sizeof *self);
        return status;
    }
    *out = self;
    return WK_OK;
}

wk_status wk__poller_add(wk__poller *poller, wk__registration *entry) {
    if (is_file(entry->own_fd)) {
        return WK_E_PERM;
    }
    watch **place = list_for(poller->loop, entry->fd, wk__waitable_of(entry->own_fd) != NULL);
    /* A borrowed fd's number may have gone to another object since. */
    while (*place && !((*place)->fd == entry->fd && is_same((*place)->polled_fd, entry->own_fd))) {
        place = &(*place)->next;
    }
    wk_status status = *place ? WK_OK : open_watch(poller, entry, place);
    if (status == WK_OK) {
        entry->directions = 0;
        entry->watch = *place;
        entry->next = entry->watch->entries;
        entry->watch->entries = entry;
    }
    return status;
}

static uint32_t wanted_of(const watch *self) {
    uint32_t directions = 0;
    for (const wk__registration *entry = self->entries; entry; entry = entry->next) {
        directions |= entry->directions;
    }
    return directions;
}

static void report(watch *self, uint32_t events) {
    for (wk__registration *entry = self->entries; entry; entry = entry->next) {
        uint32_t its_own = events & (entry->directions | WK__DISARMED);
        entry->directions = events & WK__DISARMED ? 0 : entry->directions;
        if (its_own) {
            self->poller->hooks->record(entry, its_own);
        }
    }
}

static void rest(watch *self) {
    poller_loop *loop = self->poller->loop;
    if (!self->is_resting) {
        self->is_resting = true;
        self->next_resting = loop->resting;
        loop->resting = self;
    }
}

static void on_event(uv_poll_t *handle, int status, int events) {
    watch *self = handle->data;
    uv_poll_stop(handle);
    rest(self);
    /* Windows tells only a writer that a connect has failed. */
    if (!self->is_connected && events & UV_WRITABLE) {
        self->is_connected = !(wk__win_poll_socket(self->polled_fd, POLLOUT) & POLLERR);
        events |= self->is_connected ? 0 : UV_READABLE;
    }
    report(self, status < 0 ? WK__DISARMED
                            : (events & UV_READABLE ? WK_READABLE : 0U) |
                                  (events & UV_WRITABLE ? WK_WRITABLE : 0U));
}

wk_status wk__poller_arm(wk__poller *poller, wk__registration *entry, uint32_t directions) {
    entry->directions = directions;
    if (entry->watch && !entry->watch->waitable) {
        rest(entry->watch);
    }
    poller->has_changes = true;
    return WK_OK;
}

static void free_watch(uv_handle_t *handle) {
    watch *self = handle->data;
    self->poller->hooks->release(self, sizeof *self);
}

/* A socket's watch is freed in a later wait, so it may stay among those that rest. */
static void close_watch(watch *self) {
    watch **place = list_for(self->poller->loop, self->fd, self->waitable != NULL);
    while (*place != self) {
        place = &(*place)->next;
    }
    *place = self->next;
    if (self->waitable) {
        wk__waitable_unlisten(self->waitable, &self->listener);
    } else {
        uv_close((uv_handle_t *)&self->handle, free_watch);
        self->poller->has_changes = true;
    }
    if (self->has_duplicate) {
        close(self->polled_fd);
    }
    if (self->waitable) {
        free_watch((uv_handle_t *)&self->handle);
    }
}

void wk__poller_remove(wk__poller *poller, wk__registration *entry) {
    watch *self = entry->watch;
    if (!self) {
        return;
    }
    for (wk__registration **place = &self->entries; *place;) {
        wk__registration *other = *place;
        if (other != entry && !entry->is_owned) {
            place = &other->next;
            continue;
        }
        *place = other->next;
        other->watch = NULL;
        if (other != entry) {
            poller->hooks->record(other, WK__REMOVED);
        }
    }
    if (!self->entries) {
        close_watch(self);
    } else if (!self->waitable) {
        rest(self);
    }
}

static void restart_sockets(poller_loop *loop) {
    for (watch *self; (self = loop->resting); self->is_resting = false) {
        loop->resting = self->next_resting;
        uint32_t wanted = wanted_of(self);
        wanted |= wanted && !self->is_connected ? WK_WRITABLE : 0;
        if (self->entries) {
            uv_poll_start(&self->handle,
                          (wanted & WK_READABLE ? UV_READABLE : 0) |
                              (wanted & WK_WRITABLE ? UV_WRITABLE : 0),
                          on_event);
        }
    }
}

/* True if any is ready. Each of the others has a job, whose end wakes the loop. */
static bool check_waitables(poller_loop *loop) {
    bool is_any_ready = false;
    for (watch *self = loop->waitables; self; self = self->next) {
        uint32_t wanted = wanted_of(self);
        short events =
            (short)((wanted & WK_READABLE ? POLLIN : 0) | (wanted & WK_WRITABLE ? POLLOUT : 0));
        short ready = events ? wk__waitable_poll(self->waitable, events, false) : 0;
        report(self, (ready & POLLIN ? WK_READABLE : 0U) | (ready & POLLOUT ? WK_WRITABLE : 0U));
        is_any_ready |= ready != 0;
    }
    return is_any_ready;
}

/* libuv 1.44 runs a timer that is due already, and then blocks all the same. */
static void on_alarm(uv_timer_t *alarm) {
    uv_stop(alarm->loop);
}

void wk__poller_wait(wk__poller *poller, int milliseconds) {
    poller_loop *self = poller->loop;
    poller->has_changes = false;
    wk__host_fd_pause(&self->host);
    restart_sockets(self);
    bool may_sleep = !check_waitables(self) && milliseconds != 0;
    if (may_sleep && milliseconds > 0) {
        uv_update_time(&self->loop);
        uv_timer_start(&self->alarm, on_alarm, (uint64_t)milliseconds, 0);
    }
    uv_run(&self->loop, may_sleep ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    uv_timer_stop(&self->alarm);
    /* A run takes only so many events. This ends, since each socket rests after its own. */
    for (const watch *latest = NULL; self->resting != latest;) {
        latest = self->resting;
        uv_run(&self->loop, UV_RUN_NOWAIT);
    }
    /* What has just been reported is not watched again until the next wait. */
    wk__host_fd_resume(&self->host, check_waitables(self) || self->resting);
}

void wk__poller_close(wk__poller *poller) {
    poller_loop *self = poller->loop;
    wk__host_fd_close(&self->host);
    uv_close((uv_handle_t *)&self->async, NULL);
    uv_close((uv_handle_t *)&self->alarm, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
    poller->hooks->release(self, sizeof *self);
}
