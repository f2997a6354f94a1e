/* What watches the polls: histograms, the observer and traces. The bindings' tests parse traces. */
#include "support/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t count_of(const wk_histogram *histogram) {
    uint64_t count = 0;
    for (int bucket = 0; bucket < WK_HISTOGRAM_BUCKETS; bucket++) {
        count += histogram->counts[bucket];
    }
    return count;
}

static void take_two_milliseconds(probe *self, wk_context *cx) {
    (void)self;
    (void)cx;
    usleep(2000);
}

static void histograms_count_each_poll_and_each_wait_in_the_queue(void **state) {
    (void)state;
    enum { BUCKET_OF_2_MS = 11 };
    wk_runtime *runtime = NEW_RUNTIME();
    wk_histogram polls;
    wk_histogram delays;
    assert_ok(wk_handle_histograms(wk_runtime_handle(runtime), &polls, &delays));
    probe slow = {.yields = 2, .on_poll = take_two_milliseconds};
    probe quick = {.yields = 2};
    wk_join_detach(spawn_probe(runtime, &slow));
    assert_ok(run_to_end(runtime, spawn_probe(runtime, &quick)));

    assert_ok(wk_handle_histograms(wk_runtime_handle(runtime), &polls, &delays));
    assert_int_equal(count_of(&polls), 6);
    assert_int_equal(count_of(&delays), 6);
    memset(polls.counts, 0, BUCKET_OF_2_MS * sizeof *polls.counts);
    assert_true(count_of(&polls) >= 3 && polls.sum >= 6 * WK_MILLISECOND);
    assert_true(delays.sum >= 6 * WK_MILLISECOND); /* the quick task stood behind each of them */
    wk_runtime_free(runtime);
}

static void count_named(void *count, const wk_poll_report *report) {
    *(int *)count += strcmp(report->name, "watched") == 0;
}

static void observe_from_now(probe *self, wk_context *cx) {
    (void)cx;
    assert_ok(wk_handle_observe_polls(NULL, count_named, self->data));
}

static void an_observer_that_a_task_sets_sees_the_rest_of_that_batch(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    int count = 0;
    probe first = {.on_poll = observe_from_now, .data = &count};
    wk_spawn_options options = {.size = sizeof options, .name = "watched"};
    wk_join *join;
    wk_join_detach(spawn_probe(runtime, &first));
    assert_ok(wk_spawn_with(wk_runtime_handle(runtime), wk_yield_now(), &options, &join));
    assert_ok(run_to_end(runtime, join));
    assert_int_equal(count, 2);

    assert_ok(wk_handle_observe_polls(wk_runtime_handle(runtime), NULL, NULL));
    assert_ok(wk_spawn_with(wk_runtime_handle(runtime), wk_yield_now(), &options, &join));
    assert_ok(run_to_end(runtime, join));
    assert_int_equal(count, 2);
    wk_runtime_free(runtime);
}

static void *wake_often(void *task) {
    for (int round = 0; round < 2000; round++) {
        probe_wake(task);
    }
    probe_release(task);
    return NULL;
}

static void a_trace_stops_whole_at_its_limit_while_other_threads_wake(void **state) {
    (void)state;
    enum { LIMIT = 4096 };
    char path[] = SCRATCH "/wakeful-trace-XXXXXX";
    int fd = mkstemp(path);
    wk_runtime *runtime = NEW_RUNTIME();
    wk_trace *trace;
    wk_trace *second;
    assert_status(wk_trace_open(path, 1, &trace), WK_E_INVALID);
    assert_ok(wk_trace_open(path, LIMIT, &trace));
    assert_status(wk_trace_open(path, 0, &second), WK_E_BUSY);
    assert_ok(wk_trace_add(trace, wk_runtime_handle(runtime)));
    probe task = {.yields = 100, .held = true};
    wk_join *join = spawn_probe(runtime, &task);
    pthread_t waker = start_thread(wake_often, &task);
    assert_ok(run_to_end(runtime, join));
    join_thread(waker);
    assert_status(wk_trace_close(trace), WK_E_LIMIT);

    char text[LIMIT + 2] = "";
    ssize_t length = read(fd, text, LIMIT + 1);
    assert_in_range(length, LIMIT / 2, LIMIT);
    assert_non_null(strstr(text, "size limit reached"));
    assert_string_equal(text + length - strlen("}\n]}\n"), "}\n]}\n");
    close(fd);
    unlink(path);
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(histograms_count_each_poll_and_each_wait_in_the_queue),
        CHECKED_TEST(an_observer_that_a_task_sets_sees_the_rest_of_that_batch),
        CHECKED_TEST(a_trace_stops_whole_at_its_limit_while_other_threads_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
