/* A future keeps the object that it waits on alive. */
#include "io_support.h"

#include <signal.h>

static wk_join_set *set_with(wk_future future) {
    wk_join_set *set;
    assert_ok(wk_join_set_new(&set));
    assert_ok(wk_join_set_spawn(set, NULL, future));
    return set;
}

static void freeing_a_join_set_aborts_its_tasks_and_ends_its_waits(void **state) {
    (void)state;
    probe task = {.held = true};
    wk_join_set *set = set_with(probe_future(&task));
    uint64_t id = 0;
    wk_future first = wk_join_set_next(set, &id);
    wk_future second = wk_join_set_next(set, NULL);
    wk_future shutdown = wk_join_set_shutdown(set);
    wk_future unpolled = wk_join_set_next(set, NULL);
    wk_join_set_free(set);
    turn();
    assert_int_equal(task.drops, 1);
    assert_status(run(first), WK_E_CANCELLED);
    assert_int_not_equal(id, 0);
    assert_status(run(second), WK_E_EMPTY);
    assert_ok(run(shutdown));
    wk_future_drop(&unpolled);
}

static void a_wait_gets_the_outcome_that_a_freed_join_set_held(void **state) {
    (void)state;
    wk_join_set *set = set_with(wk_ready(wk_integer(7)));
    wk_future next = wk_join_set_next(set, NULL);
    turn();
    wk_join_set_free(set);
    assert_int_equal(integer_of(next), 7);
}

static void *free_set(void *set) {
    wk_join_set_free(set);
    return NULL;
}

static void a_join_set_may_be_freed_while_another_thread_polls_its_wait(void **state) {
    (void)state;
    for (int round = 0; round < 200; round++) {
        wk_join_set *set = set_with(wk_ready(wk_nil()));
        assert_ok(wk_join_set_spawn(set, NULL, wk_sleep(NULL, WK_FOREVER)));
        wk_future wait = round % 2 ? wk_join_set_shutdown(set) : wk_join_set_next(set, NULL);
        turn();
        pthread_t thread = start_thread(free_set, set);
        assert_ok(run(wait));
        join_thread(thread);
    }
}

static wk_future make_nothing(void *data, void *object) {
    (void)data;
    (void)object;
    return wk_ready(wk_nil());
}

/* Each block that a future needs is still counted after its object's last release. */
#define ASSERT_KEPT_ALIVE(future, release)                                                         \
    do {                                                                                           \
        wk_future kept = future;                                                                   \
        long blocks = live_blocks();                                                               \
        release;                                                                                   \
        assert_true(live_blocks() >= blocks);                                                      \
        (void)run(wk_timeout(NULL, 0, kept));                                                      \
    } while (0)

static void the_futures_of_primitives_keep_them_alive(void **state) {
    (void)state;
    wk_channel *channel;
    assert_ok(wk_channel_new(1, 0, &channel));
    ASSERT_KEPT_ALIVE(wk_channel_recv(channel), wk_channel_release(channel));
    assert_ok(wk_channel_new(1, 0, &channel));
    ASSERT_KEPT_ALIVE(wk_channel_send(channel, wk_nil()), wk_channel_release(channel));
    wk_notify *notify;
    assert_ok(wk_notify_new(&notify));
    ASSERT_KEPT_ALIVE(wk_notify_wait(notify), wk_notify_release(notify));
    wk_semaphore *semaphore;
    assert_ok(wk_semaphore_new(1, &semaphore));
    ASSERT_KEPT_ALIVE(wk_semaphore_acquire(semaphore, 1), wk_semaphore_release(semaphore));
    wk_mutex *mutex;
    assert_ok(wk_mutex_new(&mutex));
    ASSERT_KEPT_ALIVE(wk_mutex_lock(mutex), wk_mutex_release(mutex));
    wk_interval *interval;
    assert_ok(wk_interval_new(NULL, 0, WK_SECOND, WK_MISSED_SKIP, &interval));
    ASSERT_KEPT_ALIVE(wk_interval_tick(interval), wk_interval_free(interval));
    wk_broadcast *broadcast;
    wk_subscriber *subscriber;
    assert_ok(wk_broadcast_new(1, &broadcast));
    assert_ok(wk_broadcast_subscribe(broadcast, &subscriber));
    ASSERT_KEPT_ALIVE(wk_subscriber_recv(subscriber),
                      (wk_subscriber_free(subscriber), wk_broadcast_release(broadcast)));
}

static void the_futures_of_sets_keep_them_alive(void **state) {
    (void)state;
    wk_join_set *tasks = set_with(wk_ready(wk_nil()));
    ASSERT_KEPT_ALIVE(wk_join_set_next(tasks, NULL), wk_join_set_free(tasks));

    static const wk_host_type type = {sizeof type, 0, "counter", count_release, NULL};
    gate releases = 0;
    wk_local_set *set;
    wk_bound *bound;
    assert_ok(wk_local_set_new(NULL, &set));
    assert_ok(wk_bound_new(set, &type, (void *)&releases, &bound));
    wk_future call = wk_bound_call(bound, (wk_factory){.make = make_nothing});
    wk_bound_release(bound);
    assert_int_equal(releases, 0);
    assert_ok(run(wk_local_set_run_until(set, call)));
    wk_future join = wk_local_set_join(set);
    wk_local_set_free(set);
    assert_status(run(join), WK_E_CLOSED);
}

static void the_futures_of_io_objects_keep_them_alive(void **state) {
    (void)state;
    pair ends = unix_pair();
    ASSERT_KEPT_ALIVE(wk_stream_read_line(ends.near), wk_stream_release(ends.near));
    ASSERT_KEPT_ALIVE(wk_stream_write(ends.far, "x", 1), wk_stream_release(ends.far));
    wk_listener *listener;
    assert_ok(wk_tcp_listen(NULL, "127.0.0.1", 0, NULL, &listener));
    ASSERT_KEPT_ALIVE(wk_listener_accept(listener), wk_listener_release(listener));
    wk_udp *socket;
    char byte;
    assert_ok(wk_udp_bind(NULL, "127.0.0.1", 0, NULL, &socket));
    ASSERT_KEPT_ALIVE(wk_udp_recv(socket, &byte, 1, NULL), wk_udp_release(socket));
    wk_signal *watch;
    assert_ok(wk_signal_watch(NULL, SIGUSR1, 0, &watch));
    ASSERT_KEPT_ALIVE(wk_signal_next(watch), wk_signal_release(watch));

    wk_process *child;
    wk_command command = {sizeof command, .arguments = (const char *[]){"true", NULL}};
    assert_ok(wk_process_spawn(NULL, &command, &child));
    wk_future wait = wk_process_wait(child);
    wk_process_release(child);
    assert_int_equal(integer_of(wait), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IO_TEST(freeing_a_join_set_aborts_its_tasks_and_ends_its_waits),
        IO_TEST(a_wait_gets_the_outcome_that_a_freed_join_set_held),
        IO_TEST(a_join_set_may_be_freed_while_another_thread_polls_its_wait),
        IO_TEST(the_futures_of_primitives_keep_them_alive),
        IO_TEST(the_futures_of_sets_keep_them_alive),
        IO_TEST(the_futures_of_io_objects_keep_them_alive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
