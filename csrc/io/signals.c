/* Signals. The handler writes a byte to the pipe of each watch, and the rest is plain readiness.
 *
 * Invariants:
 * - `lock` guards changes to `watches` and `host_actions`. The handler takes no lock: it only reads
 *   them, and counts itself in `running_handlers` meanwhile.
 * - A watch is freed only after it has left its list and no handler is running.
 * - The handler changes its own flags only for a listed watch, so it cannot undo the host's return.
 * - A host's action is saved only while our handler is not installed, so it is never our own. */
#include "io/resource.h"
#include "sys/fd.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>
#include <wakeful/signals.h>

typedef bool (*delivery_notice)(void *data);

struct wk_signal {
    wk__resource resource; /* the pipe's reading end */
    WK__ATOMIC(wk_signal *) next;
    int number;
    int writing_end;
    pid_t process;
    bool once;
    WK__ATOMIC(bool) has_fired;
    WK__ATOMIC(delivery_notice) notice;
    void *notice_data;
};

static wk__mutex lock;
static WK__ATOMIC(wk_signal *) watches[NSIG];
static struct sigaction host_actions[NSIG];
static WK__ATOMIC(uint32_t) running_handlers;

static bool has_a_default_action(int number) {
    return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH;
}

static void pass_to_host(const struct sigaction *host, int number, siginfo_t *info, void *context) {
    if (host->sa_handler == SIG_DFL) {
        if (has_a_default_action(number)) {
            /* It is blocked while this handler runs, and takes effect on return. */
            sigaction(number, host, NULL);
            (void)raise(number);
        }
    } else if (host->sa_handler != SIG_IGN) {
        if (host->sa_flags & SA_SIGINFO) {
            host->sa_sigaction(number, info, context);
        } else {
            host->sa_handler(number);
        }
    }
}

static void on_signal(int number, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action) {
    return action->sa_flags & SA_SIGINFO && action->sa_sigaction == on_signal;
}

/* Whether a system call that the signal interrupts goes on, or fails with EINTR. */
static void set_restarting(int number, bool restarts) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && is_ours(&action)) {
        action.sa_flags = restarts ? action.sa_flags | SA_RESTART : action.sa_flags & ~SA_RESTART;
        sigaction(number, &action, NULL);
    }
}

/* Tells this process's watches of one kind, and says whether there was any to tell. */
static bool tell_watches(int number, bool once) {
    pid_t process = getpid();
    bool seen = false;
    for (wk_signal *watch = wk__load(&watches[number]); watch; watch = wk__load(&watch->next)) {
        if (watch->process == process && watch->once == once &&
            !(once && wk__swap(&watch->has_fired, true))) {
            delivery_notice notice = wk__load(&watch->notice);
            if (notice && notice(watch->notice_data)) {
                wk__store(&watch->has_fired, false);
            }
            /* Last, as a task on another thread may look at once for what the notice did. If the
             * pipe is full, the watch has been told already. */
            (void)!write(watch->writing_end, "", 1);
            seen = true;
        }
    }
    return seen;
}

static void on_signal(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    wk__fetch_add(&running_handlers, 1);
    struct sigaction host = host_actions[number];
    bool seen = tell_watches(number, false);
    if (!seen && (seen = tell_watches(number, true))) {
        /* The next delivery has to reach a thread that is blocked in a system call. */
        set_restarting(number, false);
    }
    wk__fetch_sub(&running_handlers, 1);
    /* A host learns of its own children's ends through SIGCHLD, so it is never kept from it. */
    if (!seen || number == SIGCHLD) {
        pass_to_host(&host, number, info, context);
    }
    errno = saved_errno;
}

/* Under the lock. The watch is listed first, so that no delivery falls between the two steps. */
static wk_status subscribe(wk_signal *watch) {
    int number = watch->number;
    wk__store(&watch->next, watches[number]);
    wk__store(&watches[number], watch);

    struct sigaction current;
    if (sigaction(number, NULL, &current) != 0) {
        return wk__errno_status();
    }
    if (is_ours(&current)) {
        return WK_OK;
    }
    host_actions[number] = current;
    struct sigaction ours = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* A host that has the kernel reap its children would otherwise be left with zombies. */
    if (number == SIGCHLD && (current.sa_handler == SIG_IGN || current.sa_flags & SA_NOCLDWAIT)) {
        ours.sa_flags |= SA_NOCLDWAIT;
    }
    sigemptyset(&ours.sa_mask);
    return sigaction(number, &ours, NULL) == 0 ? WK_OK : wk__errno_status();
}

/* Under the lock. A handler that the host has put in place of ours meanwhile is left alone. */
static void unsubscribe(wk_signal *watch) {
    int number = watch->number;
    wk_signal **link = &watches[number];
    while (*link != watch) {
        link = &(*link)->next;
    }
    wk__store(link, watch->next);
    /* An addition, not a load: a handler that counts itself after it must see the new list. A
     * forked child may have inherited a count from a thread that it does not have. */
    while (watch->process == getpid() && wk__fetch_add(&running_handlers, 0) != 0) {
        sched_yield();
    }

    if (watch->once && watches[number]) {
        set_restarting(number, true);
    }
    struct sigaction current;
    if (!watches[number] && sigaction(number, NULL, &current) == 0 && is_ours(&current)) {
        sigaction(number, &host_actions[number], NULL);
    }
}

static void close_watch(wk__resource *resource) {
    wk_signal *watch = (wk_signal *)resource;
    wk__mutex_lock(&lock);
    unsubscribe(watch);
    wk__mutex_unlock(&lock);
    close(watch->writing_end);
}

static void describe_watch(wk__resource *resource, const char *kind, wk_description *out) {
    int number = ((wk_signal *)resource)->number;
    const char *name = wk_signal_name(number);
    wk_describe_wait(out, kind, "%d%s%s", number, name ? ", " : "", name ? name : "");
}

static const wk__resource_type watch_type = {sizeof(wk_signal), close_watch, describe_watch};

/* Returning from the handler of a fault runs the faulty instruction again. */
static bool is_fault(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
}

wk_status wk_signal_watch(wk_handle *handle, int32_t number, uint32_t flags, wk_signal **out) {
    *out = NULL;
    if (number <= 0 || number >= NSIG || is_fault(number) ||
        flags & ~(uint32_t)(WK_SIGNAL_BACKGROUND | WK_SIGNAL_ONCE)) {
        return WK_E_INVALID;
    }
    int ends[2];
    if (wk__fd_pipe(ends, false) != 0) {
        return wk__errno_status();
    }
    void *object;
    uint32_t io_flags = flags & WK_SIGNAL_BACKGROUND ? WK_IO_BACKGROUND : 0;
    wk_status status = wk__resource_open(handle, &watch_type, ends[0], io_flags, 0, &object);
    if (status != WK_OK) {
        close(ends[1]);
        return status;
    }
    wk_signal *watch = object;
    watch->number = number;
    watch->writing_end = ends[1];
    watch->process = getpid();
    watch->once = flags & WK_SIGNAL_ONCE;

    wk__mutex_lock(&lock);
    status = subscribe(watch);
    wk__mutex_unlock(&lock);
    if (status != WK_OK) {
        wk_signal_release(watch);
        return status;
    }
    *out = watch;
    return WK_OK;
}

void wk_signal_on_delivery(wk_signal *watch, bool (*notice)(void *data), void *data) {
    if (watch) {
        watch->notice_data = data;
        wk__store(&watch->notice, notice);
    }
}

static wk_status attempt_next(void *state, wk_context *cx, wk_value *out) {
    wk_signal *watch = ((wk__operation *)state)->resource;
    wk_status status;
    while ((status = wk_io_poll(watch->resource.io, WK_READABLE, cx->waker)) == WK_OK) {
        char deliveries[4096];
        ssize_t count = read(watch->resource.fd, deliveries, sizeof deliveries);
        bool came = count > 0;
        while (count == (ssize_t)sizeof deliveries) {
            count = read(watch->resource.fd, deliveries, sizeof deliveries);
        }
        wk_io_clear(watch->resource.io, WK_READABLE);
        if (came) {
            *out = wk_integer(watch->number);
            break;
        }
    }
    return status;
}

static const wk__operation_type next_type = {
    WK__OPERATION_VTABLE("signal"), sizeof(wk__operation), WK_READABLE, attempt_next, NULL,
};

wk_future wk_signal_next(wk_signal *watch) {
    return wk__operation_new(&next_type, watch, &(wk__operation){0});
}

void wk_signal_close(wk_signal *watch) {
    wk__resource_close(watch);
}

void wk_signal_release(wk_signal *watch) {
    wk__resource_release(watch);
}

#define NAMED(number) [number] = #number

static const char *const names[NSIG] = {
    NAMED(SIGABRT),  NAMED(SIGALRM),   NAMED(SIGBUS),   NAMED(SIGCHLD), NAMED(SIGCONT),
    NAMED(SIGFPE),   NAMED(SIGHUP),    NAMED(SIGILL),   NAMED(SIGINT),  NAMED(SIGKILL),
    NAMED(SIGPIPE),  NAMED(SIGPROF),   NAMED(SIGQUIT),  NAMED(SIGSEGV), NAMED(SIGSTOP),
    NAMED(SIGSYS),   NAMED(SIGTERM),   NAMED(SIGTRAP),  NAMED(SIGTSTP), NAMED(SIGTTIN),
    NAMED(SIGTTOU),  NAMED(SIGURG),    NAMED(SIGUSR1),  NAMED(SIGUSR2), NAMED(SIGXCPU),
    NAMED(SIGXFSZ),  NAMED(SIGVTALRM), NAMED(SIGWINCH),
#ifdef SIGBREAK
    NAMED(SIGBREAK),
#endif
};

int32_t wk_signal_number(const char *name) {
    for (int number = 1; name && number < NSIG; number++) {
        const char *known = names[number];
        if (known && (strcmp(name, known) == 0 || strcmp(name, known + strlen("SIG")) == 0)) {
            return number;
        }
    }
    return 0;
}

const char *wk_signal_name(int32_t number) {
    return number > 0 && number < NSIG ? names[number] : NULL;
}
