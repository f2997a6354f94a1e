#include "explorer.h"

#include "base/thread.h"
#include "quarantine.h"
#include "sys/atomic.h"
#include "system.h"

#include <ucontext.h>

enum { STACK_BYTES = 1 << 17, MOST_CHOICES = 4096, MOST_STEPS = 20000 };

typedef struct thread {
    ucontext_t context;
    wk__thread locals;
    void (*body)(void);
    bool has_ended;
    const volatile void *blocked_on;
    char stack[STACK_BYTES];
} thread;

/* The schedule is a path through a tree of choices, which is searched depth first. */
typedef struct choice {
    int taken;
    int options;
} choice;

static thread threads[MOST_THREADS];
static ucontext_t outside;
static choice path[MOST_CHOICES];
static int path_length;

static struct run {
    int thread_count;
    int current;
    int choices;
    int steps;
    int preemptions_left;
    const char *fault;
} run;

void explore_fail(const char *fault) {
    run.fault = fault;
    setcontext(&outside);
    __builtin_unreachable();
}

int explore_thread(void) {
    return run.current;
}

static int choose(int options) {
    if (options == 1) {
        return 0;
    }
    if (run.choices == path_length) {
        expect(path_length < MOST_CHOICES);
        path[path_length++] = (choice){0, options};
    }
    const choice *next = &path[run.choices++];
    if (next->options != options) {
        explore_fail("a scenario that does not repeat itself");
    }
    return next->taken;
}

static bool advance_path(void) {
    while (path_length > 0 && ++path[path_length - 1].taken == path[path_length - 1].options) {
        path_length--;
    }
    return path_length > 0;
}

/* Fills `ready` with the threads that can run, the current one first. */
static int find_ready(int ready[MOST_THREADS]) {
    int count = 0;
    for (int offset = 0; offset < run.thread_count; offset++) {
        int index = (run.current + offset) % run.thread_count;
        if (!threads[index].has_ended && !threads[index].blocked_on) {
            ready[count++] = index;
        }
    }
    return count;
}

static void switch_to(int index) {
    thread *from = &threads[run.current];
    from->locals = wk__this_thread;
    wk__this_thread = threads[index].locals;
    run.current = index;
    swapcontext(&from->context, &threads[index].context);
}

static void give_way(void) {
    int ready[MOST_THREADS];
    int count = find_ready(ready);
    if (count == 0) {
        explore_fail("a deadlock");
    }
    switch_to(ready[choose(count)]);
}

void explore_block_on(const volatile void *reason) {
    threads[run.current].blocked_on = reason;
    give_way();
}

void explore_unblock(const volatile void *reason) {
    for (int index = 0; index < run.thread_count; index++) {
        if (threads[index].blocked_on == reason) {
            threads[index].blocked_on = NULL;
        }
    }
}

void explore_yield(void) {
    int ready[MOST_THREADS];
    int count = find_ready(ready);
    if (count > 1) {
        switch_to(ready[1 + choose(count - 1)]);
    }
}

void wk__explore_step(const volatile void *at) {
    if (++run.steps > MOST_STEPS) {
        explore_fail("a livelock");
    }
    int ready[MOST_THREADS];
    int count = run.preemptions_left > 0 ? find_ready(ready) : 0;
    int taken = count > 1 ? choose(count) : 0;
    if (taken > 0) {
        run.preemptions_left--;
        switch_to(ready[taken]);
    }
    quarantine_check_access(at);
}

void wk__mutex_lock(wk__mutex *mutex) {
    wk__explore_step(mutex);
    while (mutex->state) {
        explore_block_on(mutex);
        quarantine_check_access(mutex);
    }
    mutex->state = 1;
}

void wk__mutex_unlock(wk__mutex *mutex) {
    quarantine_check_access(mutex);
    mutex->state = 0;
    explore_unblock(mutex);
    wk__explore_step(NULL);
}

void wk__word_wait(uint32_t *word, uint32_t expected, uint64_t timeout) {
    wk__explore_step(word);
    if (*word == expected) {
        system_sleep(word, timeout);
    }
}

void wk__word_wake(uint32_t *word) {
    wk__explore_step(NULL);
    explore_unblock(word);
}

static void thread_main(void) {
    thread *self = &threads[run.current];
    self->body();
    if (wk__this_thread.on_exit) {
        wk__this_thread.on_exit(&wk__this_thread);
    }
    if (run.current == 0) {
        quarantine_check_all_freed();
        system_check_all_reaped();
        return;
    }
    self->has_ended = true;
    explore_unblock(threads);
    give_way();
}

int explore_start(void (*body)(void)) {
    expect(run.thread_count < MOST_THREADS);
    thread *self = &threads[run.thread_count++];
    self->locals = (wk__thread){0};
    self->body = body;
    self->has_ended = false;
    self->blocked_on = NULL;
    getcontext(&self->context);
    self->context.uc_stack = (stack_t){.ss_sp = self->stack, .ss_size = sizeof self->stack};
    self->context.uc_link = &outside;
    makecontext(&self->context, thread_main, 0);
    return run.thread_count - 1;
}

void explore_join_thread(int index) {
    while (!threads[index].has_ended) {
        explore_block_on(threads);
    }
}

void explore_join(void) {
    for (int index = 1; index < run.thread_count; index++) {
        explore_join_thread(index);
    }
}

int explore_running_threads(void) {
    int count = 0;
    for (int index = 0; index < run.thread_count; index++) {
        count += !threads[index].has_ended;
    }
    return count;
}

int explore_stop_preempting(void) {
    int preemptions = run.preemptions_left;
    run.preemptions_left = 0;
    return preemptions;
}

void explore_resume_preempting(int preemptions) {
    run.preemptions_left = preemptions;
}

void explore_let_others_block(void) {
    int preemptions = explore_stop_preempting();
    int ready[MOST_THREADS];
    while (find_ready(ready) > 1) {
        switch_to(ready[1]);
    }
    explore_resume_preempting(preemptions);
}

exploration explore(void (*scenario)(void), int preemptions) {
    exploration result = {0};
    wk_set_allocator(&quarantine_allocator);
    path_length = 0;
    do {
        run = (struct run){.preemptions_left = preemptions};
        quarantine_reset();
        system_reset();
        explore_start(scenario);
        wk__this_thread = threads[0].locals;
        swapcontext(&outside, &threads[0].context);
        result = (exploration){result.schedules + 1, run.fault};
    } while (!result.fault && advance_path());
    wk__this_thread = (wk__thread){0};
    return result;
}
