/* The poller as a libuv loop.
 *
 * libuv aborts if an fd that it polls is closed behind its back. So for a borrowed fd it polls a
 * duplicate, which the user cannot close, and the file stays open until its entry is freed. */
#include "sys/poller.h"

#include "sys/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/epoll.h>

/* libuv registers an fd only in its next run, and aborts if epoll has no room. It copes with one
 * that is registered already. Returns 0 or a libuv error. */
static int reserve_epoll_slot(uv_loop_t *loop, int fd) {
    struct epoll_event ignored = {.data.fd = -1};
    bool has_room = epoll_ctl(uv_backend_fd(loop), EPOLL_CTL_ADD, fd, &ignored) == 0;
    return has_room || errno == EEXIST ? 0 : -errno;
}

/* Checks that there is room for the two fds that a loop polls for itself. */
static int probe_epoll_slots(uv_loop_t *loop) {
    uv_file ends[2];
    int result = uv_pipe(ends, 0, 0);
    if (result == 0) {
        result = reserve_epoll_slot(loop, ends[0]);
        result = result == 0 ? reserve_epoll_slot(loop, ends[1]) : result;
        for (int end = 0; end < 2; end++) {
            epoll_ctl(uv_backend_fd(loop), EPOLL_CTL_DEL, ends[end], NULL);
            close(ends[end]);
        }
    }
    return result;
}
#else
#define reserve_epoll_slot(loop, fd) 0
#define probe_epoll_slots(loop) 0
#endif

/* libuv aborts when it closes fd 0, 1 or 2 as its own. So we hold those of the three that are free
 * whenever it opens fds, which it also does in a forked child. Returns a bit for each. */
static unsigned hold_stdio(void) {
    unsigned held = 0;
    int fd;
    while ((fd = open("/", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO) {
        held |= 1U << fd;
    }
    if (fd >= 0) {
        close(fd);
    }
    return held;
}

static void release_stdio(unsigned held) {
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (held & 1U << fd) {
            close(fd);
        }
    }
}

static unsigned held_in_child;

static void before_libuv_in_child(void) {
    held_in_child = hold_stdio();
}

static void after_libuv_in_child(void) {
    release_stdio(held_in_child);
}

/* A child runs its fork handlers in the order of registration, and libuv's first loop adds one. */
static void surround_fork_handler(void) {
    uv_loop_t loop;
    bool is_surrounded = pthread_atfork(NULL, NULL, before_libuv_in_child) == 0;
    if (uv_loop_init(&loop) == 0) {
        uv_loop_close(&loop);
    }
    if (is_surrounded) {
        pthread_atfork(NULL, NULL, after_libuv_in_child);
    }
}

/* libuv aborts if its first loop finds no fd for a pipe, so we check that there is room. */
static int probe_fds(void) {
    enum { PROBES = 8 };
    uv_file probes[PROBES];
    int opened = 0;
    int result = 0;
    while (opened < PROBES && (result = uv_pipe(&probes[opened], 0, 0)) == 0) {
        opened += 2;
    }
    while (opened > 0) {
        close(probes[--opened]);
    }
    return result;
}

static int open_loop(uv_loop_t *loop) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned held = hold_stdio();
    int result = probe_fds();
    if (result == 0) {
        pthread_once(&once, surround_fork_handler);
        result = uv_loop_init(loop);
    }
    if (result == 0 && (result = probe_epoll_slots(loop)) != 0) {
        uv_loop_close(loop);
    }
    release_stdio(held);
    return result;
}

wk_status wk__poller_open(wk__poller *poller, const wk__poller_hooks *hooks) {
    poller->hooks = hooks;
    int result = open_loop(&poller->loop);
    if (result == 0 && (result = uv_async_init(&poller->loop, &poller->async, NULL)) != 0) {
        uv_loop_close(&poller->loop);
    }
    if (result == 0) {
        poller->loop.data = poller;
        uv_timer_init(&poller->loop, &poller->alarm);
        wk__poller_wait(poller, 0); /* registers the loop's own fds */
    }
    return wk_status_from_errno(-result);
}

void wk__poller_signal(wk__poller *poller) {
    uv_async_send(&poller->async);
}

int wk__poller_host_fd(wk__poller *poller) {
    return uv_backend_fd(&poller->loop);
}

/* libuv makes the fd non-blocking, which its user would see. */
static int init_borrowed(uv_loop_t *loop, uv_poll_t *handle, int fd) {
    int user_flags = fcntl(fd, F_GETFL);
    int result = uv_poll_init(loop, handle, fd);
    if (result == 0 && user_flags >= 0) {
        fcntl(fd, F_SETFL, user_flags);
    }
    return result;
}

/* Only the kernel knows which devices it can poll: a terminal, but not /dev/null. The driver's own
 * loop is the holder's, so this asks through one of its own. */
static wk_status check_device(int fd) {
    uv_loop_t loop;
    int result = open_loop(&loop);
    if (result != 0) {
        return wk_status_from_errno(-result);
    }
    uv_poll_t handle;
    result = init_borrowed(&loop, &handle, fd);
    if (result == 0) {
        uv_close((uv_handle_t *)&handle, NULL);
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    uv_loop_close(&loop);
    return result == 0 ? WK_OK : WK_E_PERM;
}

wk_status wk__poller_borrow(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    struct stat file;
    if (fstat(entry->fd, &file) != 0) {
        return wk__errno_status();
    }
    if (S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)) {
        return WK_E_PERM;
    }
    wk_status status = S_ISCHR(file.st_mode) ? check_device(entry->fd) : WK_OK;
    if (status != WK_OK) {
        return status;
    }
    entry->own_fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return entry->own_fd >= 0 ? WK_OK : wk__errno_status();
}

void wk__poller_return(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    (void)entry; /* the duplicate goes with the entry */
}

bool wk__poller_is_open(wk__poller *poller, wk__registration *entry) {
    (void)poller;
    struct stat users;
    struct stat ours;
    return fstat(entry->fd, &users) == 0 && fstat(entry->own_fd, &ours) == 0 &&
           users.st_dev == ours.st_dev && users.st_ino == ours.st_ino;
}

wk_status wk__poller_add(wk__poller *poller, wk__registration *entry) {
    uv_poll_t *handle = poller->hooks->allocate(sizeof *handle);
    if (!handle) {
        return WK_E_NO_MEMORY;
    }
    int result = entry->is_owned ? uv_poll_init(&poller->loop, handle, entry->own_fd)
                                 : init_borrowed(&poller->loop, handle, entry->own_fd);
    if (result != 0) {
        poller->hooks->release(handle, sizeof *handle);
        return wk_status_from_errno(-result);
    }
    handle->data = entry;
    entry->handle = handle;
    poller->observer_count += entry->is_observer;
    return WK_OK;
}

static const wk__poller_hooks *hooks_of(const uv_loop_t *loop) {
    return ((const wk__poller *)loop->data)->hooks;
}

static void on_event(uv_poll_t *handle, int status, int events) {
    uint32_t ready =
        (events & UV_READABLE ? WK_READABLE : 0) | (events & UV_WRITABLE ? WK_WRITABLE : 0);
    /* On an error libuv has stopped the handle. The user's next call on the fd returns it. */
    hooks_of(handle->loop)->record(handle->data, status < 0 ? WK__DISARMED : ready);
}

wk_status wk__poller_arm(wk__poller *poller, wk__registration *entry, uint32_t directions) {
    int events =
        (directions & WK_READABLE ? UV_READABLE : 0) | (directions & WK_WRITABLE ? UV_WRITABLE : 0);
    int result = uv_poll_start(entry->handle, events, on_event);
    if (result == 0 && events != 0 &&
        (result = reserve_epoll_slot(&poller->loop, entry->own_fd)) != 0) {
        uv_poll_stop(entry->handle);
    }
    poller->has_changes = true;
    return wk_status_from_errno(-result);
}

static void on_closed(uv_handle_t *handle) {
    hooks_of(handle->loop)->release(handle, sizeof(uv_poll_t));
}

static void tell_observer(uv_handle_t *handle, void *removed) {
    wk__registration *entry =
        handle->type == UV_POLL && !uv_is_closing(handle) ? handle->data : NULL;
    if (entry && entry->is_observer && entry->fd == ((const wk__registration *)removed)->fd) {
        hooks_of(handle->loop)->record(entry, WK__REMOVED);
    }
}

void wk__poller_remove(wk__poller *poller, wk__registration *entry) {
    if (entry->handle) {
        /* This takes the fd out of the kernel's set at once, so it may be closed. */
        uv_close((uv_handle_t *)entry->handle, on_closed);
        entry->handle = NULL;
        poller->observer_count -= entry->is_observer;
        poller->has_changes = true;
    }
    if (entry->is_owned && poller->observer_count > 0) {
        uv_walk(&poller->loop, tell_observer, entry);
    }
}

/* libuv 1.44 runs a timer that is due already, and then blocks all the same. */
static void on_alarm(uv_timer_t *alarm) {
    uv_stop(alarm->loop);
}

void wk__poller_wait(wk__poller *poller, int milliseconds) {
    poller->has_changes = false;
    if (milliseconds > 0) {
        uv_update_time(&poller->loop);
        uv_timer_start(&poller->alarm, on_alarm, (uint64_t)milliseconds, 0);
    }
    uv_run(&poller->loop, milliseconds == 0 ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    if (milliseconds > 0) {
        uv_timer_stop(&poller->alarm);
    }
}

void wk__poller_close(wk__poller *poller) {
    uv_close((uv_handle_t *)&poller->async, NULL);
    uv_close((uv_handle_t *)&poller->alarm, NULL);
    uv_run(&poller->loop, UV_RUN_DEFAULT);
    uv_loop_close(&poller->loop);
}
