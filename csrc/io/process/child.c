/* A child that the host has started.
 *
 * Its id stays its own until it is reaped, so a signal is sent only while `ending` is WK_E_AGAIN.
 */
#include "sys/child.h"
#include "base/alloc.h"
#include "base/thread.h"
#include "sys/fd.h"
#include "sys/handover.h"
#include "sys/status.h"

#include <wakeful/child.h>

enum { OUR_END, ITS_END };

struct wk_child {
    wk__child process;
    int handover[2]; /* both are -1 unless an introduction is to come */
    uint32_t fork_generation;
    wk_status ending; /* WK_E_INVALID until it is adopted, then WK_E_AGAIN until it is reaped */
    int outcome;
};

wk_status wk_child_new(uint32_t flags, wk_child **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = NULL;
    if (flags & ~(uint32_t)WK_CHILD_INTRODUCED) {
        return WK_E_INVALID;
    }
    wk_child *child = wk_alloc(sizeof *child);
    if (!child) {
        return WK_E_NO_MEMORY;
    }
    *child = (wk_child){.process.fd = -1,
                        .handover = {-1, -1},
                        .fork_generation = wk__fork_generation,
                        .ending = WK_E_INVALID};
    if (flags & WK_CHILD_INTRODUCED && wk__fd_socket_pair(child->handover, false) != 0) {
        wk_status status = wk__errno_status();
        wk__delete(child);
        return status;
    }
    *out = child;
    return WK_OK;
}

void wk_child_introduce(const wk_child *child) {
    if (child && child->handover[ITS_END] >= 0) {
        wk__handover_send(child->handover[ITS_END]);
    }
}

static void end_handover(wk_child *child) {
    if (child->handover[OUR_END] >= 0) {
        close(child->handover[OUR_END]);
        close(child->handover[ITS_END]);
        child->handover[OUR_END] = child->handover[ITS_END] = -1;
    }
}

wk_status wk_child_adopt(wk_child *child, int32_t id) {
    if (!child || id <= 0 || child->ending != WK_E_INVALID) {
        return WK_E_INVALID;
    }
    int fd = child->handover[OUR_END] >= 0 ? wk__handover_receive(child->handover[OUR_END]) : -1;
    end_handover(child);
    wk_status status = fd >= 0 ? WK_OK : wk__child_open_fd(id, &fd);
    if (status == WK_OK) {
        child->process = (wk__child){.pid = id, .fd = fd};
        child->ending = WK_E_AGAIN;
    }
    return status;
}

wk_fd wk_child_fd(const wk_child *child) {
    return child ? child->process.fd : -1;
}

/* In a forked copy of the host, the child is the parent's. */
static bool is_unreaped(const wk_child *child) {
    return child->ending == WK_E_AGAIN && child->fork_generation == wk__fork_generation;
}

wk_status wk_child_reap(wk_child *child, int32_t *outcome) {
    if (!child || !outcome) {
        return WK_E_INVALID;
    }
    if (is_unreaped(child)) {
        child->ending = wk__child_reap(child->process, &child->outcome);
    } else if (child->ending == WK_E_AGAIN) {
        child->ending = WK_E_CHILD;
    }
    if (child->ending == WK_OK) {
        *outcome = child->outcome;
    }
    return child->ending;
}

wk_status wk_child_kill(wk_child *child, int32_t number) {
    if (!child || child->ending == WK_E_INVALID) {
        return WK_E_INVALID;
    }
    return is_unreaped(child) ? wk__child_kill(child->process, false, number) : WK_OK;
}

void wk_child_free(wk_child *child) {
    if (!child) {
        return;
    }
    int32_t outcome = 0;
    if (wk_child_reap(child, &outcome) == WK_E_AGAIN) {
        wk__child_abandon(child->process.pid);
    }
    if (child->process.fd >= 0) {
        close(child->process.fd);
    }
    end_handover(child);
    wk__delete(child);
}
