/* io_uring, through liburing.
 *
 * The ring has none of the flags that tie it to one thread, because a Core moves. A request still
 * belongs to the thread that submitted it: if that ends, the kernel fails what it has not begun.
 *
 * Nothing asks the kernel which operations it has, since a policy can refuse one that it lists.
 * Every error that a refusal could be is left to the plain system call to confirm. */
#include "sys/uring.h"

#include "sys/fd.h"
#include "sys/linux/statx.h"

#include <liburing.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

/* Linux 5.12 has all three. Before that, a worker did not share all of its process's state. */
#define NEEDED_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_RW_CUR_POS | IORING_FEAT_NATIVE_WORKERS)

_Static_assert(sizeof(struct statx) <= sizeof(wk__stat), "a wk__stat has room for a statx");

struct wk__uring {
    struct io_uring queues;
    void (*release)(void *memory, size_t bytes);
    bool is_refused;
    size_t unsent_count;
    wk__syscall *unsent[WK__URING_CAPACITY]; /* in the order of their entries */
};

/* A sandbox may allow the set-up and refuse the call that submits. */
static bool can_submit(struct io_uring *queues) {
    struct io_uring_cqe *completion = NULL;
    io_uring_prep_nop(io_uring_get_sqe(queues));
    if (io_uring_submit(queues) != 1 || io_uring_peek_cqe(queues, &completion) != 0) {
        return false;
    }
    io_uring_cqe_seen(queues, completion);
    return true;
}

wk__uring *wk__uring_open(wk__poller *poller) {
    wk__uring *ring = poller->hooks->allocate(sizeof *ring);
    if (!ring) {
        return NULL;
    }
    *ring = (wk__uring){.release = poller->hooks->release};
    struct io_uring *queues = &ring->queues;
    struct io_uring_params parameters = {0};
    if (io_uring_queue_init_params(WK__URING_CAPACITY, queues, &parameters) != 0) {
        ring->release(ring, sizeof *ring);
        return NULL;
    }
    queues->ring_fd = queues->enter_ring_fd = wk__fd_above_stdio(queues->ring_fd);
    if ((parameters.features & NEEDED_FEATURES) != NEEDED_FEATURES || !can_submit(queues) ||
        wk__poller_add_ring(poller, queues->ring_fd) != WK_OK) {
        wk__uring_close(ring);
        return NULL;
    }
    /* By default there are four workers a processor, which one stalled mount would use up. */
    (void)io_uring_register_iowq_max_workers(queues, (unsigned[]){WK__URING_CAPACITY, 0});
    return ring;
}

void wk__uring_close(wk__uring *ring) {
    io_uring_queue_exit(&ring->queues);
    ring->release(ring, sizeof *ring);
}

static void prepare(struct io_uring_sqe *entry, const wk__syscall *call) {
    unsigned length = call->length < INT_MAX ? (unsigned)call->length : INT_MAX;
    switch (call->kind) {
    case WK__SYS_OPEN:
        io_uring_prep_openat(entry, AT_FDCWD, call->path, call->flags, call->permissions);
        break;
    case WK__SYS_CLOSE:
        io_uring_prep_close(entry, call->fd);
        break;
    case WK__SYS_READ:
        io_uring_prep_read(entry, call->fd, call->buffer, length, (uint64_t)call->offset);
        break;
    case WK__SYS_WRITE:
        io_uring_prep_write(entry, call->fd, call->buffer, length, (uint64_t)call->offset);
        break;
    case WK__SYS_SYNC:
        io_uring_prep_fsync(entry, call->fd, call->flags ? IORING_FSYNC_DATASYNC : 0);
        break;
    case WK__SYS_STAT: /* fstatat implies AT_NO_AUTOMOUNT */
        io_uring_prep_statx(entry, AT_FDCWD, call->path, call->flags | AT_NO_AUTOMOUNT,
                            STATX_BASIC_STATS, call->buffer);
        break;
    case WK__SYS_MKDIR:
        io_uring_prep_mkdirat(entry, AT_FDCWD, call->path, call->permissions);
        break;
    case WK__SYS_UNLINK:
        io_uring_prep_unlinkat(entry, AT_FDCWD, call->path, call->flags);
        break;
    case WK__SYS_RENAME:
        io_uring_prep_renameat(entry, AT_FDCWD, call->path, AT_FDCWD, call->other_path, 0);
        break;
    default:
        io_uring_prep_symlinkat(entry, call->other_path, AT_FDCWD, call->path);
    }
}

static bool moves_position(const wk__syscall *call) {
    return (call->kind == WK__SYS_READ || call->kind == WK__SYS_WRITE) &&
           call->offset == WK__AT_POSITION;
}

/* When a transfer fails after its first part, as on a full disk, the kernel reports that part and
 * leaves the position where it was. The next write would then overwrite it. */
static void repair_position(const wk__syscall *call, int count) {
    if (count > 0 && (size_t)count < call->length && lseek(call->fd, 0, SEEK_CUR) == call->result) {
        (void)lseek(call->fd, count, SEEK_CUR);
    }
}

void wk__uring_add(wk__uring *ring, wk__syscall *call) {
    if (moves_position(call)) {
        call->result = lseek(call->fd, 0, SEEK_CUR); /* kept for repair_position */
    }
    ring->unsent[ring->unsent_count++] = call;
    if (!ring->is_refused) {
        struct io_uring_sqe *entry = io_uring_get_sqe(&ring->queues);
        prepare(entry, call);
        io_uring_sqe_set_flags(entry, call->may_run_inline ? 0 : IOSQE_ASYNC);
        io_uring_sqe_set_data(entry, call);
    }
}

bool wk__uring_submit(wk__uring *ring) {
    /* The kernel stops after an entry that it finds malformed. */
    while (ring->unsent_count > 0 && !ring->is_refused) {
        int count = io_uring_submit(&ring->queues);
        if (count > 0) {
            ring->unsent_count -= (size_t)count;
            memmove(ring->unsent, ring->unsent + count, ring->unsent_count * sizeof(void *));
        } else {
            ring->is_refused = true; /* no later submission may find the entries that are left */
        }
    }
    return !ring->is_refused;
}

static bool may_be_refusal(int error) {
    switch (error) {
    case EINVAL: /* an older kernel, or a policy */
    case EOPNOTSUPP:
    case ENOSYS:
    case EPERM:
    case EACCES:
    case ECANCELED: /* the thread that submitted it has ended */
    case EFAULT:
    case EINTR:
    case EAGAIN: /* the ring would not wait, or could start no worker */
        return true;
    default:
        return false;
    }
}

static void store_result(wk__syscall *call, int result) {
    if (result >= 0 && call->kind == WK__SYS_OPEN && (result = wk__fd_above_stdio(result)) < 0) {
        result = -errno;
    } else if (result >= 0 && call->kind == WK__SYS_STAT) {
        struct statx facts;
        memcpy(&facts, call->buffer, sizeof facts);
        ((wk__stat *)call->buffer)->facts = wk__stat_from_statx(&facts);
    } else if (moves_position(call)) {
        repair_position(call, result);
    }
    call->result = result < 0 ? wk_status_from_errno(-result) : result;
}

wk__syscall *wk__uring_take(wk__uring *ring, bool *has_result) {
    *has_result = false;
    if (ring->is_refused && ring->unsent_count > 0) {
        return ring->unsent[--ring->unsent_count];
    }
    struct io_uring_cqe *completion = NULL;
    if (io_uring_cq_ready(&ring->queues) == 0 ||
        io_uring_peek_cqe(&ring->queues, &completion) != 0) {
        return NULL;
    }
    wk__syscall *call = io_uring_cqe_get_data(completion);
    int result = completion->res;
    io_uring_cqe_seen(&ring->queues, completion);
    if (call->kind == WK__SYS_CLOSE && result == -EINTR) {
        result = 0; /* the fd is gone, and its number may be another's by now */
    }
    if ((*has_result = !may_be_refusal(-result))) {
        store_result(call, result);
    }
    return call;
}

void wk__uring_wait(wk__uring *ring, int milliseconds) {
    (void)poll(&(struct pollfd){.fd = ring->queues.ring_fd, .events = POLLIN}, 1, milliseconds);
}
