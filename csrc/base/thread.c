#include "base/thread.h"

#include "base/alloc.h"
#include "sys/atomic.h"

#ifndef WK__THREAD_STORAGE
_Thread_local wk__thread wk__this_thread;
#endif
uint32_t wk__fork_generation;

static WK__ATOMIC(uint64_t) last_id;

typedef void (*hook_function)(void);
static WK__ATOMIC(hook_function) end_hook;

static void assign_id(wk__thread *thread) {
    thread->id = wk__fetch_add(&last_id, 1) + 1;
    wk__list_init(&thread->sets);
}

#if WK__HAS_THREADS

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static void on_thread_exit(void *data) {
    wk__thread *thread = data;
    if (thread->on_exit) {
        thread->on_exit(thread);
    }
    thread->can_cache = false;
    wk__blocks_flush();
}

/* The child's one thread gets a new id, so it holds no Core and owns no set of the parent's. */
static void on_fork_in_child(void) {
    wk__thread *thread = &wk__this_thread;
    wk__fork_generation++;
    if (thread->scope.is_interrupted) {
        *thread->scope.is_interrupted = true;
    }
    thread->scope = (wk__scope){0};
    if (thread->id) {
        assign_id(thread);
    }
}

static void set_up_process(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    pthread_atfork(NULL, NULL, on_fork_in_child);
}

static bool watch_for_exit(wk__thread *thread) {
    pthread_once(&once, set_up_process);
    return has_exit_key && pthread_setspecific(exit_key, thread) == 0;
}

#else

/* The one thread ends with the process. */
static bool watch_for_exit(wk__thread *thread) {
    (void)thread;
    return true;
}

#endif

uint64_t wk__thread_register(void) {
    wk__thread *thread = &wk__this_thread;
    thread->can_cache = watch_for_exit(thread);
    assign_id(thread);
    return thread->id;
}

void wk__thread_set_end_hook(void (*hook)(void)) {
    wk__store(&end_hook, hook);
}

void wk__thread_will_end(void) {
    hook_function hook = wk__load(&end_hook);
    if (hook) {
        hook();
    }
}
