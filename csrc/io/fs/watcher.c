/* A watcher waits for the kernel's notices, and has its tracker take them in on the blocking pool.
 *
 * Invariants:
 * - While `job` is set, the tracker is the job's.
 * - The job belongs to the watcher, not to the `next` that started it, so dropping that loses
 * nothing.
 * - Notices are read only once every change has been taken. So changes that nobody asks for wait in
 *   the kernel, whose queue is bounded and says when it has overflowed. */
#include "io/fs/tracker.h"
#include "io/resource.h"

#include <wakeful/fs_watch.h>

struct wk_fs_watcher {
    wk__resource resource;
    wk__tracker *tracker;
    wk_future job;
};

static void close_watcher(wk__resource *resource) {
    wk_fs_watcher *watcher = (wk_fs_watcher *)resource;
    wk_future_drop(&watcher->job);
    wk__tracker_release(watcher->tracker);
}

static const wk__resource_type watcher_type = {sizeof(wk_fs_watcher), close_watcher};

static void retain_object(void *watcher) {
    wk__resource_retain(watcher);
}

static const wk_host_type watcher_host_type = {
    sizeof(wk_host_type), WK_SEND, "watcher", wk__resource_release, retain_object,
};

static wk_status open_watcher(wk__call *call, void *tracker, wk_value *out) {
    int fd = -1;
    void *watcher = NULL;
    wk_status status = wk__tracker_start(tracker, call, &fd, out);
    if (status == WK_OK &&
        (status = wk__resource_open(NULL, &watcher_type, fd, 0, 0, &watcher)) == WK_OK) {
        ((wk_fs_watcher *)watcher)->tracker = wk__tracker_retain(tracker);
        *out = wk_host(&watcher_host_type, watcher);
    }
    return status;
}

wk_future wk_fs_watch(wk_handle *handle, const char *path, uint32_t flags) {
    if (!path || flags & ~(uint32_t)WK_WATCH_RECURSIVE) {
        return wk_fail(WK_E_INVALID);
    }
    wk__tracker *tracker = wk__tracker_new(path, flags & WK_WATCH_RECURSIVE);
    return tracker ? wk__offload(handle, (wk__title){"a file", path}, open_watcher, tracker,
                                 wk__tracker_release)
                   : wk_fail(WK_E_NO_MEMORY);
}

static wk_status finish_job(wk_fs_watcher *watcher, wk_context *cx, wk_value *out) {
    wk_poll outcome = watcher->job.vtable ? wk_future_poll(watcher->job, cx, out) : WK_READY;
    if (outcome == WK_PENDING) {
        return WK_E_AGAIN;
    }
    wk_future_drop(&watcher->job);
    wk_status status = outcome == WK_READY ? WK_OK : wk_error_status(out);
    return status == WK_E_AGAIN ? WK_E_BUSY : status; /* no wake would follow */
}

static wk_status attempt_next(void *state, wk_context *cx, wk_value *out) {
    wk_fs_watcher *watcher = ((wk__operation *)state)->resource;
    wk__resource *resource = &watcher->resource;
    wk_status status;
    while ((status = finish_job(watcher, cx, out)) == WK_OK &&
           (status = wk__tracker_take(watcher->tracker, out)) == WK_E_EMPTY) {
        if (!wk__tracker_is_behind(watcher->tracker) &&
            (status = wk__resource_poll_ready(resource, WK_READABLE, cx)) != WK_OK) {
            break;
        }
        watcher->job =
            wk__offload(resource->handle, (wk__title){"a file", NULL}, wk__tracker_update,
                        wk__tracker_retain(watcher->tracker), wk__tracker_release);
    }
    return status;
}

wk_future wk_fs_watcher_next(wk_fs_watcher *watcher) {
    static const wk__operation_type type = {
        WK__OPERATION_VTABLE("changes of files"),
        sizeof(wk__operation),
        WK_READABLE,
        attempt_next,
        NULL,
    };
    return wk__operation_new(&type, watcher, &(wk__operation){0});
}

wk_fs_watcher *wk_fs_watcher_take(wk_value *value) {
    return wk_value_take_host(value, &watcher_host_type);
}

wk_fs_watcher *wk_fs_watcher_retain(wk_fs_watcher *watcher) {
    return wk__resource_retain(watcher);
}

void wk_fs_watcher_release(wk_fs_watcher *watcher) {
    wk__resource_release(watcher);
}

void wk_fs_watcher_close(wk_fs_watcher *watcher) {
    wk__resource_close(watcher);
}
