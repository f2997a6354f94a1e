#include "api/interrupt.h"
#include "task/task.h"

/* With the tasks whose scopes it is in, or those would end as if it had finished. */
static void force_with_ancestors(wkl_task *task) {
    wkl_force(&task->blocks.root);
    while (task->annex->scope != NULL) {
        task = task->annex->scope->block.task;
        wkl_force(&task->blocks.root);
    }
}

/* Raises at every instruction of a script, and has the runtime return to wk.run after this task. */
static void stop_script(lua_State *L, lua_Debug *event) {
    const wkl_state *state = wkl_state_find(L);
    if (state == NULL || state->running == NULL || !state->observer.is_interrupted) {
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    wkl_task *task = state->running;
    force_with_ancestors(task);
    wk_waker_wake(state->observer.waker);
    wk_handle_interrupt(state->handle);
    wkl_stop_coroutine(state->coroutines.current);
    lua_getinfo(L, "S", event);
    if (!wkl_is_own_frame(event)) {
        wkl_deliver_cancellation(task, L);
    }
}

void wkl_stop_coroutine(lua_State *coroutine) {
    lua_sethook(coroutine, stop_script, LUA_MASKCOUNT, 1);
}

#if WKL_HAS_TIMERS

static void make_timers(wkl_interrupts *self) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT};
    self->process = getpid();
    while (self->timer_count < WKL_PRESSES &&
           timer_create(CLOCK_MONOTONIC, &event, &self->timers[self->timer_count]) == 0) {
        self->timer_count++;
    }
}

/* The signals are apart, so that they do not count as one. Async-signal-safe. */
static void start_timers(const wkl_interrupts *self) {
    const long patience = 200 * (long)WK_MILLISECOND;
    const long gap = 50 * (long)WK_MILLISECOND;
    for (int index = 0; index < self->timer_count; index++) {
        struct itimerspec delay = {.it_value.tv_nsec = patience + index * gap};
        timer_settime(self->timers[index], 0, &delay, NULL);
    }
}

/* A forked child inherits no timer, and the ids may be those of its own. */
static void delete_timers(wkl_interrupts *self) {
    bool is_forked = self->process != getpid();
    while (self->timer_count > 0 && !is_forked) {
        timer_delete(self->timers[--self->timer_count]);
    }
}

#else
#define make_timers(self) (void)(self)
#define start_timers(self) (void)(self)
#define delete_timers(self) (void)(self)
#endif

/* The script's thread is stopped at any point, where Lua allows nothing but lua_sethook. */
static void stop_running_task(void *data) {
    wkl_state *state = data;
    if (state->running != NULL) {
        state->observer.is_interrupted = true;
        wkl_stop_coroutine(state->coroutines.current);
    }
}

static bool on_signal(void *data) {
    wkl_interrupts *self = data;
    if (++self->count < WKL_PRESSES) {
        return true;
    }
    start_timers(self);
    if (wk_thread_self() == self->thread) {
        stop_running_task(self->state);
    } else {
        (void)wk_thread_pause(self->thread, stop_running_task, self->state);
    }
    return false;
}

/* A process that ignores the signal, such as a shell's background job, goes on ignoring it. */
static bool is_ignored(void) {
#ifdef SA_RESTART
    struct sigaction action;
    return sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == SIG_IGN;
#else
    return false; /* no handler hears of it then */
#endif
}

void wkl_watch_interrupts(wkl_interrupts *self, wkl_state *state) {
    const uint32_t flags = WK_SIGNAL_BACKGROUND | WK_SIGNAL_ONCE;
    self->state = state;
    self->thread = wk_thread_self();
    if (!is_ignored() && wk_signal_watch(state->handle, SIGINT, flags, &self->watch) == WK_OK) {
        make_timers(self);
        wk_signal_on_delivery(self->watch, on_signal, self);
        self->next = wk_signal_next(self->watch);
    }
}

void wkl_unwatch_interrupts(wkl_interrupts *self) {
    wk_future_drop(&self->next);
    wk_signal_release(self->watch);
    self->watch = NULL;
    delete_timers(self);
    self->state->observer.is_interrupted = false;
}

int wkl_poll_interrupts(wkl_interrupts *self, wk_context *cx) {
    wk_poll outcome = WK_READY;
    while (self->next.vtable != NULL && outcome != WK_PENDING) {
        wk_value number = wk_nil();
        outcome = wk_future_poll(self->next, cx, &number);
        wk_value_drop(&number);
        if (outcome != WK_PENDING) {
            wk_future_drop(&self->next);
        }
        if (outcome == WK_READY) {
            self->next = wk_signal_next(self->watch);
        }
    }
    int count = self->count;
    if (count >= WKL_PRESSES) {
        delete_timers(self);
    }
    return count;
}
