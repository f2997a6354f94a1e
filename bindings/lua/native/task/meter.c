#include "task/meter.h"
#include "task/state.h"

#include <time.h>

/* Reading the CPU clock is a system call. So it is read once in this time, and a shorter stretch is
 * taken to have had the processor throughout. */
#define CPU_RESOLUTION WK_MILLISECOND

/* Parts of a slice: the share of a state that finds the turn used up, and the least share. */
enum { LATE_DIVISOR = 64, LEAST_DIVISOR = 256 };

static _Thread_local struct thread_meter {
    uint64_t sampled_at;
    uint64_t sampled_cpu;

    const wk_handle *handle; /* only compared */
    uint64_t handle_turn;
    uint64_t turn; /* counts only the turns in which Lua ran */
    uint64_t spent;
    uint64_t longest_slice;
    uint32_t busy_states;
    uint32_t busy_before;
} this_thread;

static uint64_t least(uint64_t first, uint64_t second) {
    return first < second ? first : second;
}

uint64_t wkl_cpu_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * WK_SECOND + (uint64_t)now.tv_nsec;
}

void wkl_meter_begin(wkl_meter *meter, uint64_t allowance) {
    if (meter->depth++ > 0) {
        return;
    }
    struct thread_meter *thread = &this_thread;
    meter->began_at = wkl_real_now();
    if (meter->began_at - thread->sampled_at >= CPU_RESOLUTION) {
        thread->sampled_at = meter->began_at;
        thread->sampled_cpu = wkl_cpu_now();
    }
    meter->cpu_before = thread->sampled_cpu;
    meter->allowance = allowance;
}

uint64_t wkl_meter_elapsed(const wkl_meter *meter) {
    return wkl_real_now() - meter->began_at;
}

uint64_t wkl_meter_cpu_time(const wkl_meter *meter, uint64_t elapsed) {
    return elapsed < CPU_RESOLUTION ? elapsed : least(elapsed, wkl_cpu_now() - meter->cpu_before);
}

wkl_stretch wkl_meter_end(wkl_meter *meter) {
    wkl_stretch stretch = {0};
    if (--meter->depth == 0) {
        stretch.real_time = wkl_meter_elapsed(meter);
        stretch.cpu_time = wkl_meter_cpu_time(meter, stretch.real_time);
        meter->cpu_time += stretch.cpu_time;
    }
    return stretch;
}

bool wkl_meter_is_overdue(const wkl_meter *meter) {
    return meter->depth > 0 && wkl_meter_elapsed(meter) >= meter->allowance;
}

static uint64_t new_share(struct thread_meter *thread, const wkl_meter *meter, uint64_t slice) {
    bool was_busy = meter->busy_turn + 1 == thread->turn && thread->busy_before > 0;
    uint64_t divisor = thread->busy_before + (was_busy ? 0 : 1);
    thread->longest_slice = slice > thread->longest_slice ? slice : thread->longest_slice;
    /* States that become busy together have yet to be counted. */
    if (thread->spent - thread->spent / 3 > thread->longest_slice && divisor < LATE_DIVISOR) {
        divisor = LATE_DIVISOR;
    }
    return slice / least(divisor, LEAST_DIVISOR) | 1;
}

uint64_t wkl_share_left(wkl_state *state) {
    struct thread_meter *thread = &this_thread;
    wkl_meter *meter = &state->meter;
    uint64_t handle_turn = wk_handle_turn(state->handle);
    if (thread->handle != state->handle || thread->handle_turn != handle_turn) {
        thread->handle = state->handle;
        thread->handle_turn = handle_turn;
        thread->turn++;
        thread->busy_before = thread->busy_states;
        thread->busy_states = 0;
        thread->spent = 0;
        thread->longest_slice = 0;
    }
    if (meter->turn != thread->turn) {
        meter->turn = thread->turn;
        meter->share = new_share(thread, meter, state->config.time_slice);
    }
    return meter->share;
}

/* An overrun is not counted, or one stuck script would leave the states after it no time. */
void wkl_spend_share(wkl_state *state, uint64_t time) {
    struct thread_meter *thread = &this_thread;
    wkl_meter *meter = &state->meter;
    time = least(time, meter->share);
    thread->spent += time;
    meter->share -= time;
    if (meter->share == 0) {
        meter->busy_turn = meter->turn;
        thread->busy_states++;
    }
}
