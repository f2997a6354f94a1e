/* What the library keeps for each thread, in one thread-local variable. It stays near 256
 * bytes, so that it fits the static space that the loader keeps for libraries opened late. */
#ifndef WK_BASE_THREAD_H
#define WK_BASE_THREAD_H

#include "base/list.h"
#include "sys/compiler.h"

#include <wakeful/base.h>

/* Equals no thread's id, even before that id is assigned. */
#define WK__NO_THREAD UINT64_MAX

enum { WK__BLOCK_CLASSES = 24 };

/* Where a thread is. Whoever changes this saves it first and puts it back afterwards. */
typedef struct wk__scope {
    bool is_polling;
    struct wk_task *task;
    struct wk__scheduler *core; /* of the runtime that it is driving */
    bool *is_interrupted;       /* of that runtime's batch, which a fork has to end */
    struct wk_handle *handle;
    struct wk_local_set *set;
    struct wk__root *root;         /* of the block_on whose future it is polling */
    struct wk__deferred *deferred; /* NULL where a yield need not wait for a driver poll */
} wk__scope;

typedef struct wk__thread {
    uint64_t id; /* 0 until wk__thread_id assigns it; never reused */
    wk__scope scope;
    struct wk__task_local *task_locals; /* the innermost that is set */
    uint64_t next_task_id;
    uint64_t round_began; /* coarse real time; a task that waits now counts its wait from there */
    wk__link sets;        /* the open LocalSets that it owns; valid once it has an id */
    void (*on_exit)(struct wk__thread *thread);
    bool can_cache;        /* its exit hook is set, and has not run */
    bool is_in_slice;      /* of a trace */
    uint16_t block_misses; /* see alloc.c */
    struct wk__block *blocks[WK__BLOCK_CLASSES];
} wk__thread;

#ifdef WK__THREAD_STORAGE
#define wk__this_thread (*(wk__thread *)wk__thread_storage(sizeof(wk__thread)))
#else
extern _Thread_local wk__thread wk__this_thread;
#endif

/* Grows by one in each forked child. Whatever holds fds or threads remembers it. */
extern uint32_t wk__fork_generation;

uint64_t wk__thread_register(void);

/* Sets what wk__thread_will_end calls, for the whole process. */
void wk__thread_set_end_hook(void (*hook)(void));

/* A thread that the library has started calls this as its last step. */
void wk__thread_will_end(void);

static inline uint64_t wk__thread_id(void) {
    uint64_t id = wk__this_thread.id;
    return wk__likely(id) ? id : wk__thread_register();
}

enum { WK__TASK_ID_OFFSET = 2 * sizeof(void *) };

/* The id of the task that this thread is polling, or 0: for the folders that know no tasks. */
static inline uint64_t wk__current_task_id(void) {
    const char *task = (const char *)wk__this_thread.scope.task;
    return task ? *(const uint64_t *)(task + WK__TASK_ID_OFFSET) : 0;
}

#endif
