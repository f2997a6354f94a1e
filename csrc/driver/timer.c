/* Timers, between a user on any thread and the wheel on the holder's.
 *
 * The user writes `deadline`, and the holder copies it to `entry`: at once if they are the same
 * thread, and otherwise through a change. A timer has expired when the driver's `elapsed` has
 * reached its deadline, so there is no fired flag to race with a reset. Once a timer is armed, only
 * the holder frees it, until the driver has stopped. */
#include "driver/timer.h"

#include "base/alloc.h"
#include "future/root.h"

#include <wakeful/describe.h>
#include <wakeful/inline.h>

/* Beside the flags of a change: by firing or by wk_unschedule, whichever came first. */
enum { JOB_TAKEN = 1 };

/* How long another thread has to begin driving, once a timer is due. */
#define UNDRIVEN_PATIENCE (3 * WK_SECOND)

struct wk_timer {
    wk__wheel_entry entry;
    WK__ATOMIC(uint64_t) deadline;
    WK__ATOMIC(uint32_t) state;
    bool is_armed; /* the user's: the holder may know of this timer */
    bool has_job;
    union {
        wk_job *job;
        uint64_t gives_up_at; /* the user's: in real time, if it is due and not driven; or 0 */
    };
    wk__driver *driver;
    wk_atomic_waker waker;
    wk_job change;
};

static wk_timer *timer_of(wk__wheel_entry *entry) {
    return wk__container_of(entry, wk_timer, entry);
}

static void destroy(wk_timer *timer) {
    wk__scheduler *scheduler = timer->driver->scheduler;
    wk_waker_drop(timer->waker.waker);
    wk__delete(timer);
    wk__scheduler_release(scheduler);
}

static bool take_job(wk_timer *timer) {
    return !(wk__fetch_or(&timer->state, JOB_TAKEN) & JOB_TAKEN);
}

static void fire(wk_timer *timer) {
    wk_job *job = timer->has_job ? timer->job : NULL;
    if (!job) {
        wk_atomic_waker_wake(&timer->waker);
    } else if (take_job(timer) && !wk__scheduler_push(timer->driver->scheduler, job)) {
        job->run(job, WK_E_CLOSED);
    }
}

static void leave_wheel(wk_timer *timer) {
    wk__assert_holder(timer->driver->scheduler);
    if (wk__is_linked(&timer->entry.link)) {
        wk__wheel_remove(&timer->driver->wheel, &timer->entry);
        wk__stat_sub(&timer->driver->timer_count, 1);
    }
}

static void enter_wheel(wk_timer *timer) {
    wk__driver *driver = timer->driver;
    leave_wheel(timer);
    if (driver->is_stopping) {
        fire(timer);
        return;
    }
    wk__wheel_insert(&driver->wheel, &timer->entry, wk__load(&timer->deadline));
    wk__stat_add(&driver->timer_count, 1);
}

static void apply_change(wk_job *change, wk_status status) {
    (void)status;
    wk_timer *timer = wk__container_of(change, wk_timer, change);
    if (wk__fetch_and(&timer->state, ~(uint32_t)WK__CHANGE_QUEUED) & WK__CHANGE_FREED) {
        leave_wheel(timer);
        destroy(timer);
    } else {
        enter_wheel(timer);
    }
}

static bool arm(wk_timer *timer) {
    timer->is_armed = true;
    if (!wk__scheduler_is_here(timer->driver->scheduler)) {
        return wk__driver_submit(timer->driver, &timer->change, &timer->state, 0);
    }
    if (timer->driver->is_stopping) {
        return false;
    }
    enter_wheel(timer);
    return true;
}

wk_status wk__timer_new(wk__driver *driver, uint64_t deadline, wk_job *job, wk_timer **out) {
    wk_timer *timer = wk__alloc(sizeof *timer);
    if (!timer) {
        return WK_E_NO_MEMORY;
    }
    /* Field by field, as a task is, and for the same reason: speed. */
    timer->entry.link.next = NULL;
    timer->deadline = deadline;
    timer->state = 0;
    timer->is_armed = false;
    timer->has_job = job != NULL;
    if (job) {
        timer->job = job;
    } else {
        timer->gives_up_at = 0;
    }
    timer->driver = driver;
    timer->waker = (wk_atomic_waker){0};
    timer->change.run = apply_change;
    wk__scheduler_retain(driver->scheduler);
    /* First, because the job may run on another thread before we return, and want its timer. */
    *out = timer;
    if (job && !arm(timer)) {
        *out = NULL;
        destroy(timer);
        return WK_E_CLOSED;
    }
    return WK_OK;
}

void wk_timer_free(wk_timer *timer) {
    if (!timer) {
        return;
    }
    if (timer->is_armed) {
        if (wk__scheduler_is_here(timer->driver->scheduler) &&
            !(wk__load(&timer->state) & WK__CHANGE_QUEUED)) {
            leave_wheel(timer);
        } else {
            wk_atomic_waker_clear(&timer->waker);
            if (wk__driver_submit(timer->driver, &timer->change, &timer->state, WK__CHANGE_FREED)) {
                return;
            }
        }
    }
    destroy(timer);
}

bool wk_unschedule(wk_timer *timer) {
    bool is_in_time = timer && take_job(timer);
    wk_timer_free(timer);
    return is_in_time;
}

void wk_timer_reset(wk_timer *timer, uint64_t deadline) {
    if (!timer) {
        return;
    }
    wk__store(&timer->deadline, deadline);
    if (!timer->has_job) {
        timer->gives_up_at = 0;
    }
    if (timer->is_armed) {
        arm(timer);
    }
}

uint64_t wk_timer_deadline(const wk_timer *timer) {
    return timer ? wk__load(&timer->deadline) : WK_FOREVER;
}

static wk_status check(const wk_timer *timer) {
    if (wk__load(&timer->deadline) <= wk__load(&timer->driver->elapsed)) {
        return WK_OK;
    }
    if (wk__unlikely(wk__driver_is_forked(timer->driver))) {
        return WK_E_FORKED;
    }
    return wk__load(&timer->driver->is_stopping) ? WK_E_CLOSED : WK_E_AGAIN;
}

/* For a block_on's own future. If this thread is the one that drives the timer's runtime, and now
 * does not, the timer may never fire. That is not certain, since another thread may be about to
 * take over: hence the patience. A runtime that another thread drove last may just be between two
 * ticks, for any length of time. */
static WK__COLD wk_status check_driven(wk_timer *timer, wk__root *root, wk_waker waker) {
    wk__driver *driver = timer->driver;
    if (timer->has_job || wk__stat_get(&driver->last_thread) != wk__this_thread.id) {
        return WK_E_AGAIN;
    }
    uint64_t deadline = wk__load(&timer->deadline);
    if (deadline <= wk__clock_now(&driver->clock) ||
        (deadline != WK_FOREVER && wk__load(&driver->clock.mode) == WK_CLOCK_JUMPING)) {
        uint64_t now = wk__monotonic();
        timer->gives_up_at = timer->gives_up_at ? timer->gives_up_at : now + UNDRIVEN_PATIENCE;
        if (now >= timer->gives_up_at) {
            return WK_E_NOT_DRIVEN;
        }
    }
    return wk__root_recheck_soon(root, waker) ? WK_E_AGAIN : WK_E_NO_MEMORY;
}

wk_status wk_timer_poll(wk_timer *timer, wk_waker waker) {
    wk_status status = timer ? check(timer) : WK_E_INVALID;
    const wk__scope *scope = &wk__this_thread.scope;
    if (wk__unlikely(scope->root) && status == WK_E_AGAIN &&
        scope->core != timer->driver->scheduler) {
        status = check_driven(timer, scope->root, waker);
    }
    if (status != WK_E_AGAIN) {
        return status;
    }
    if (timer->is_armed) {
        /* Only the holder and the user touch the slot, so whoever is both may just look. */
        if (wk__scheduler_is_here(timer->driver->scheduler) &&
            wk_waker_equal(timer->waker.waker, waker)) {
            return WK_E_AGAIN;
        }
        wk_atomic_waker_register(&timer->waker, waker);
        return check(timer);
    }
    /* Nobody else can see the slot yet. */
    timer->waker.waker = wk_waker_clone(waker);
    return arm(timer) ? WK_E_AGAIN : WK_E_CLOSED;
}

bool wk__timers_fire(wk__driver *driver) {
    wk__assert_holder(driver->scheduler);
    if (wk__stat_get(&driver->timer_count) == 0) {
        return false;
    }
    uint64_t now = wk__clock_now(&driver->clock);
    wk__link expired;
    wk__list_init(&expired);
    wk__store(&driver->elapsed, now);
    wk__wheel_advance(&driver->wheel, now, &expired);
    if (wk__list_is_empty(&expired)) {
        return false;
    }
    if (driver->sorts_timers) {
        wk__wheel_sort(&expired);
    }
    for (wk__link *link; (link = wk__list_pop(&expired));) {
        wk__stat_sub(&driver->timer_count, 1);
        fire(timer_of(wk__wheel_entry_of(link)));
    }
    return true;
}

void wk__timers_stop(wk__driver *driver) {
    for (wk__wheel_entry *entry; (entry = wk__wheel_pop(&driver->wheel));) {
        wk__stat_sub(&driver->timer_count, 1);
        fire(timer_of(entry));
    }
}

void wk_describe_timer(wk_description *out, const char *kind, wk_timer *timer) {
    if (!timer) {
        return;
    }
    uint64_t now = wk__clock_now(&timer->driver->clock);
    wk_describe_deadline(out, kind, wk__time_until(wk_timer_deadline(timer), now));
}
