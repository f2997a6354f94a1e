/* Requests go out on a channel, and each result comes back on a oneshot. */
#include "workers.h"

#include <pthread.h>
#include <stdlib.h>

enum { WORKERS = 2, ROUTE_LENGTH = 10 };

typedef struct request {
    int64_t start;
    int64_t goal;
    wk_oneshot *reply;
} request;

static wk_channel *requests;
static pthread_t threads[WORKERS];
static int thread_count;

static void free_request(void *object) {
    wk_oneshot_free(((request *)object)->reply);
    free(object);
}

static const wk_host_type request_type = {
    .size = sizeof request_type, .flags = WK_SEND, .name = "request", .release = free_request};

static void answer(const request *asked) {
    wk_value places[ROUTE_LENGTH];
    for (int step = 1; step <= ROUTE_LENGTH; step++) {
        int64_t distance = (asked->goal - asked->start) * step / ROUTE_LENGTH;
        places[step - 1] = wk_integer(asked->start + distance);
    }
    /* If the script was reloaded or the game is over, the send fails and the route stays ours. */
    wk_value route;
    if (wk_list(places, ROUTE_LENGTH, &route) == WK_OK) {
        wk_oneshot_send(asked->reply, &route);
        wk_value_drop(&route);
    }
}

static void *work(void *unused) {
    wk_value next;
    while (wk_channel_recv_blocking(requests, &next, WK_FOREVER) == WK_OK) {
        answer(next.as.host.object);
        wk_value_drop(&next);
    }
    return unused;
}

wk_status workers_start(void) {
    wk_status status = wk_channel_new(WK_UNBOUNDED, 0, &requests);
    while (status == WK_OK && thread_count < WORKERS) {
        int error = pthread_create(&threads[thread_count], NULL, work, NULL);
        status = error ? wk_status_from_errno(error) : WK_OK;
        thread_count += !error;
    }
    return status;
}

void workers_stop(void) {
    if (requests) {
        wk_channel_close(requests);
    }
    while (thread_count > 0) {
        pthread_join(threads[--thread_count], NULL);
    }
    wk_channel_release(requests);
}

wk_future workers_plan_route(int64_t start, int64_t goal) {
    wk_future route;
    request *asked = malloc(sizeof *asked);
    if (!asked || wk_oneshot_new(&asked->reply, &route) != WK_OK) {
        free(asked);
        return wk_fail(WK_E_NO_MEMORY);
    }
    asked->start = start;
    asked->goal = goal;
    /* A request that is refused is dropped here, which fails the future. */
    wk_value value = wk_host(&request_type, asked);
    wk_channel_try_send(requests, &value);
    wk_value_drop(&value);
    return route;
}
