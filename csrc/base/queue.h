/* A first-in, first-out queue of jobs, linked through the jobs themselves.
 *
 * A wake cannot fail, so a push must not allocate; and a whole queue moves in one step. Zeroed, it
 * is empty. It has no lock of its own. */
#ifndef WK_BASE_QUEUE_H
#define WK_BASE_QUEUE_H

#include "sys/atomic.h"

#include <wakeful/task.h>

typedef struct wk__queue {
    wk_job *head;
    wk_job *tail;
    WK__ATOMIC(size_t) length; /* a statistic to other threads */
} wk__queue;

static inline bool wk__queue_is_empty(const wk__queue *queue) {
    return queue->head == NULL;
}

static inline size_t wk__queue_length(const wk__queue *queue) {
    return wk__stat_get(&queue->length);
}

static inline void wk__queue_append(wk__queue *queue, wk_job *first, wk_job *last, size_t count) {
    *(queue->head ? &queue->tail->next : &queue->head) = first;
    queue->tail = last;
    wk__stat_add(&queue->length, count);
}

static inline void wk__queue_push(wk__queue *queue, wk_job *job) {
    job->next = NULL;
    wk__queue_append(queue, job, job, 1);
}

static inline wk_job *wk__queue_pop(wk__queue *queue) {
    wk_job *job = queue->head;
    if (job) {
        queue->head = job->next;
        wk__stat_sub(&queue->length, 1);
    }
    return job;
}

/* Moves all of `from` to the tail of `queue`. */
static inline void wk__queue_splice(wk__queue *queue, wk__queue *from) {
    if (from->head) {
        wk__queue_append(queue, from->head, from->tail, wk__queue_length(from));
        from->head = NULL;
        wk__stat_set(&from->length, 0);
    }
}

#endif
