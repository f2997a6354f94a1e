#include "task/sampler.h"
#include "task/state.h"

#include <signal.h>

void wkl_sample_hook(lua_State *L, lua_Debug *event) {
    (void)event;
    lua_sethook(L, NULL, 0, 0);
}

#ifdef SIGEV_THREAD_ID

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <wakeful/signals.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* Its default is to do nothing, so one that comes late is harmless. */
enum { SIGNAL = SIGURG };

/* The kernel looks at CPU timers once in a tick, which is 10 ms at most. */
enum { MOST_MILLISECONDS = 25, MILLISECONDS_IF_BLOCKED = 5 };

struct wkl_sampler {
    wkl_state *state; /* retained */
    wk_signal *watch;
    pthread_t thread;
    pid_t process;
    clockid_t cpu_clock;
    timer_t timer;
    atomic_bool has_come;
};

/* Runs in the signal handler. With a hook of anyone else's, Lua stores the line already. */
static bool on_signal(void *data) {
    wkl_sampler *self = data;
    const wkl_state *state = self->state;
    if (pthread_equal(pthread_self(), self->thread) && state->running != NULL &&
        lua_gethook(state->coroutines.current) == NULL) {
        lua_sethook(state->coroutines.current, wkl_sample_hook, LUA_MASKCOUNT, 1);
    }
    atomic_store(&self->has_come, true);
    return true;
}

wkl_sampler *wkl_sampler_new(wkl_state *state) {
    struct sigaction action;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    bool is_free = sigaction(SIGNAL, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
    wkl_sampler *self = is_free ? wk_alloc(sizeof *self) : NULL;
    if (self == NULL) {
        return NULL;
    }
    *self = (wkl_sampler){.thread = pthread_self(), .process = getpid()};
    if (pthread_getcpuclockid(self->thread, &self->cpu_clock) != 0 ||
        timer_create(self->cpu_clock, &event, &self->timer) != 0) {
        wk_free(self, sizeof *self);
        return NULL;
    }
    self->state = wkl_state_retain(state);
    if (wk_signal_watch(state->handle, SIGNAL, WK_SIGNAL_BACKGROUND, &self->watch) != WK_OK) {
        wkl_sampler_free(self);
        return NULL;
    }
    wk_signal_on_delivery(self->watch, on_signal, self);
    return self;
}

void wkl_sampler_free(wkl_sampler *sampler) {
    if (sampler == NULL) {
        return;
    }
    if (sampler->process == getpid()) { /* a forked child inherits no timer */
        timer_delete(sampler->timer);
    }
    wk_signal_release(sampler->watch);
    wkl_state_release(sampler->state);
    wk_free(sampler, sizeof *sampler);
}

static uint64_t cpu_time(const wkl_sampler *self) {
    struct timespec time = {0};
    clock_gettime(self->cpu_clock, &time);
    return (uint64_t)time.tv_sec * WK_SECOND + (uint64_t)time.tv_nsec;
}

void wkl_sample(void *sampler) {
    const struct timespec millisecond = {.tv_nsec = WK_MILLISECOND};
    wkl_sampler *self = sampler;
    uint64_t before = cpu_time(self);
    atomic_store(&self->has_come, false);
    /* The timer must not be due at once, or the signal would come to a blocked thread too. */
    timer_settime(self->timer, 0, &(struct itimerspec){.it_value.tv_nsec = WK_MILLISECOND / 2},
                  NULL);
    bool is_over = false;
    for (int waited = 0; !is_over && waited < MOST_MILLISECONDS; waited++) {
        is_over = atomic_load(&self->has_come) ||
                  (waited >= MILLISECONDS_IF_BLOCKED && cpu_time(self) == before);
        nanosleep(&millisecond, NULL); /* the last one lets the hook run */
    }
    timer_settime(self->timer, 0, &(struct itimerspec){0}, NULL);
}

#else

wkl_sampler *wkl_sampler_new(wkl_state *state) {
    (void)state;
    return NULL;
}

void wkl_sampler_free(wkl_sampler *sampler) {
    (void)sampler;
}

void wkl_sample(void *sampler) {
    (void)sampler;
}

#endif
