#include "gate.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;
static atomic_int waiters;

/* The lock orders all who take it, which hides races from ThreadSanitizer: take it only at need. */
void gate_open(gate *door) {
    atomic_fetch_add(door, 1);
    if (waiters > 0) {
        pthread_mutex_lock(&lock);
        pthread_cond_broadcast(&opened);
        pthread_mutex_unlock(&lock);
    }
}

void gate_wait(const gate *door) {
    gate_wait_for(door, 1);
}

void gate_wait_for(const gate *door, int openings) {
    pthread_mutex_lock(&lock);
    waiters++;
    while (*door < openings) {
        pthread_cond_wait(&opened, &lock);
    }
    waiters--;
    pthread_mutex_unlock(&lock);
}
