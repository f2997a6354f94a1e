#include "runtime/ring.h"

#include "runtime/handle.h"

#include <stdlib.h>
#include <string.h>

/* Calls that the kernel answers from its caches complete as they are submitted, so a small file is
 * opened, read and closed in one pump. The limit keeps a long queue from holding up the tasks. */
enum { ROUNDS_PER_PUMP = 4 };

/* The holder may take the completion that a keeper waits for. */
enum { KEEPER_PATIENCE_MILLISECONDS = 10 };

void wk__ring_init(wk__ring *ring) {
    wk__list_init(&ring->queued);
    wk__list_init(&ring->due);
}

static bool is_pool_forced(const wk_handle *handle) {
    const char *setting = getenv("WAKEFUL_FILES");
    return handle->flags & (WK_RUNTIME_NO_RING | WK_RUNTIME_NO_IO) ||
           (setting && strcmp(setting, "pool") == 0);
}

bool wk__ring_is_usable(wk_handle *handle) {
    wk__ring *ring = &handle->ring;
    if (wk__this_thread.scope.core != &handle->scheduler || wk__driver_is_forked(&handle->driver)) {
        uint32_t unused = WK_FILES_UNUSED;
        (void)wk__cas(&ring->backend, &unused, WK_FILES_POOL);
        return false;
    }
    if (!ring->has_tried_to_open) {
        ring->has_tried_to_open = true;
        ring->kernel = is_pool_forced(handle) ? NULL : wk__uring_open(&handle->driver.poller);
        wk__store(&ring->backend, ring->kernel ? WK_FILES_RING : WK_FILES_POOL);
    }
    return wk__load(&ring->backend) == WK_FILES_RING;
}

void wk__ring_queue(wk_handle *handle, wk__ring_job *job) {
    wk__ring *ring = &handle->ring;
    wk__assert_holder(&handle->scheduler);
    wk__mutex_lock(&ring->lock);
    job->serial = ++ring->serial;
    wk__list_push(&ring->queued, &job->link);
    wk__store(&ring->jobs, ring->jobs + 1);
    wk__store(&ring->has_work, true);
    wk__mutex_unlock(&ring->lock);
}

/* From here to run_step, all run under the lock. */

static void collect(wk__ring *ring) {
    bool has_result = false;
    for (wk__syscall *call; (call = wk__uring_take(ring->kernel, &has_result));) {
        wk__ring_job *job = wk__container_of(call, wk__ring_job, syscall);
        job->is_turned_down = !has_result;
        wk__list_push(&ring->due, &job->link);
    }
    for (; ring->active < WK__URING_CAPACITY && !wk__list_is_empty(&ring->queued); ring->active++) {
        wk__list_push(&ring->due, wk__list_pop(&ring->queued));
    }
}

/* Lets go of the lock meanwhile. */
static void run_step(wk__ring *ring, wk__ring_job *job) {
    uint64_t serial = job->serial;
    wk__mutex_unlock(&ring->lock);
    bool goes_on = job->step(job);
    wk__mutex_lock(&ring->lock);
    if (goes_on) {
        wk__uring_add(ring->kernel, &job->syscall);
    } else {
        ring->active--;
        ring->kept -= serial <= ring->kept_serial;
        wk__store(&ring->jobs, ring->jobs - 1);
    }
}

/* True if a step ran. */
static bool pump(wk__ring *ring) {
    int round = 0;
    wk__mutex_lock(&ring->lock);
    collect(ring);
    for (; round < ROUNDS_PER_PUMP && !wk__list_is_empty(&ring->due); round++) {
        for (wk__link *link; (link = wk__list_pop(&ring->due));) {
            run_step(ring, wk__container_of(link, wk__ring_job, link));
        }
        if (!wk__uring_submit(ring->kernel)) {
            wk__store(&ring->backend, WK_FILES_POOL);
        }
        collect(ring);
    }
    wk__store(&ring->has_work, !wk__list_is_empty(&ring->due));
    wk__mutex_unlock(&ring->lock);
    return round > 0;
}

void wk__ring_pump(wk_handle *handle) {
    wk__assert_holder(&handle->scheduler);
    if (!wk__driver_is_forked(&handle->driver) && !handle->ring.is_stopped) {
        pump(&handle->ring);
    }
}

/* Under the lock. */
static void close_if_done(wk__ring *ring) {
    if (ring->kernel && ring->is_stopped && !ring->has_keeper && ring->jobs == 0) {
        wk__uring_close(ring->kernel);
        ring->kernel = NULL;
    }
}

static wk_status run_keeper(void *data, wk_value *out) {
    (void)out;
    wk_handle *handle = data;
    wk__ring *ring = &handle->ring;
    wk__mutex_lock(&ring->lock);
    while (ring->kept > 0) {
        wk__mutex_unlock(&ring->lock);
        if (pump(ring)) {
            wk__handle_unpark(handle); /* its clock may be waiting for the last job to end */
        } else {
            wk__uring_wait(ring->kernel, KEEPER_PATIENCE_MILLISECONDS);
        }
        wk__mutex_lock(&ring->lock);
    }
    ring->has_keeper = false;
    close_if_done(ring);
    wk__mutex_unlock(&ring->lock);
    return WK_OK;
}

bool wk__ring_keep(wk_handle *handle) {
    wk__ring *ring = &handle->ring;
    if (!wk__ring_has_jobs(ring) || wk__driver_is_forked(&handle->driver)) {
        return true;
    }
    wk__mutex_lock(&ring->lock);
    ring->kept = ring->jobs;
    ring->kept_serial = ring->serial;
    ring->has_keeper =
        ring->has_keeper || wk__blocking_continue(handle, run_keeper, handle) == WK_OK;
    bool has_keeper = ring->has_keeper;
    wk__mutex_unlock(&ring->lock);
    return has_keeper;
}

void wk__ring_stop(wk_handle *handle) {
    wk__ring *ring = &handle->ring;
    if (!ring->kernel) {
        return;
    }
    wk__mutex_lock(&ring->lock);
    ring->is_stopped = true;
    close_if_done(ring);
    wk__mutex_unlock(&ring->lock);
    if (!wk__ring_keep(handle)) {
        /* The kernel has the jobs' buffers, so somebody has to wait for it. */
        (void)run_keeper(handle, NULL);
    }
}
