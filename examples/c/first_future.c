/* A first future and waker: a plain thread adds up some numbers, and a future waits for the sum. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <wakeful/wakeful.h>

typedef struct calculation {
    int64_t sum;
    atomic_bool is_done;
    wk_atomic_waker waker;
} calculation;

/* The producer sets the condition, and then wakes. */
static void *calculate(void *data) {
    calculation *self = data;
    for (int64_t number = 1; number <= 1000000; number++) {
        self->sum += number;
    }
    atomic_store(&self->is_done, true);
    wk_atomic_waker_wake(&self->waker);
    return NULL;
}

/* The consumer leaves its waker, and then checks. In that order, no wake can slip between. */
static wk_poll poll_calculation(void *state, wk_context *cx, wk_value *out) {
    calculation *self = state;
    wk_atomic_waker_register(&self->waker, cx->waker);
    if (!atomic_load(&self->is_done)) {
        return WK_PENDING;
    }
    *out = wk_integer(self->sum);
    return WK_READY;
}

static void drop_calculation(void *state) {
    calculation *self = state;
    wk_atomic_waker_clear(&self->waker);
}

int main(void) {
    calculation work = {0};
    pthread_t thread;
    if (pthread_create(&thread, NULL, calculate, &work) != 0) {
        fprintf(stderr, "cannot start a thread\n");
        return 1;
    }
    /* This future needs no timer or socket, so it needs no runtime either. */
    wk_value result;
    wk_future sum = wk_future_from("sum", WK_SEND, poll_calculation, drop_calculation, &work, 0);
    wk_status status = wk_block_on(sum, &result);
    pthread_join(thread, NULL);
    if (status == WK_OK) {
        printf("the sum is %" PRId64 "\n", result.as.integer);
    } else {
        fprintf(stderr, "%s\n", wk_error_message(&result));
    }
    wk_value_drop(&result);
    return status != WK_OK;
}
