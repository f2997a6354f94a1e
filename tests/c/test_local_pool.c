#include "sync_support.h"

#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 3 };

typedef struct crew {
    pthread_t threads[WORKERS];
    gate stops;
    uint32_t failing; /* one more than the index of a worker that does not start */
} crew;

static wk_status note_start(void *data, uint32_t index, void **object) {
    crew *self = data;
    self->threads[index] = pthread_self();
    *object = &self->threads[index];
    bool is_entered = wk_handle_current() && wk_local_set_current();
    return is_entered && self->failing != index + 1 ? WK_OK : WK_E_ADDRINUSE;
}

static void note_stop(void *data, uint32_t index, void *object) {
    crew *self = data;
    if (object == &self->threads[index]) {
        gate_open(&self->stops);
    }
}

static wk_status start_crew(crew *self, wk_local_pool **out) {
    wk_runtime_config paused = {.size = sizeof paused, .clock = WK_CLOCK_PAUSED};
    wk_local_pool_config config = {.size = sizeof config,
                                   .runtime = &paused,
                                   .threads = WORKERS,
                                   .data = self,
                                   .on_start = note_start,
                                   .on_stop = note_stop};
    return wk_local_pool_new(&config, out);
}

static void stop(wk_local_pool *pool) {
    assert_ok(wk_local_pool_shutdown(pool, WK_FOREVER, WK_FOREVER));
    wk_local_pool_free(pool);
}

/* Fails unless it is given the object of the thread that it runs on. */
static wk_future make_at_home(void *script, void *thread) {
    bool is_home = pthread_equal(*(pthread_t *)thread, pthread_self());
    return is_home ? probe_future(script) : wk_fail(WK_E_WRONG_THREAD);
}

static wk_factory factory_of(probe *script) {
    return (wk_factory){.make = make_at_home, .data = script};
}

static void a_task_is_made_polled_and_dropped_on_its_worker(void **state) {
    (void)state;
    crew team = {0};
    wk_local_pool *pool;
    assert_ok(start_crew(&team, &pool));
    for (uint32_t index = 0; index < WORKERS; index++) {
        probe task = {.local = true, .yields = 2, .result = wk_integer(index)};
        wk_join *join;
        wk_value value;
        assert_ok(wk_spawn_pinned_on(pool, index, factory_of(&task), &join));
        assert_ok(wk_block_on(wk_join_future(join), &value));
        assert_integer(value, index);
        gate_wait(&task.drops);
        assert_true(pthread_equal(task.poll_thread, team.threads[index]));
        assert_true(pthread_equal(task.drop_thread, team.threads[index]));
    }
    stop(pool);
    assert_int_equal(team.stops, WORKERS);
}

static void tasks_go_to_the_least_loaded_and_clean_up_at_shutdown(void **state) {
    (void)state;
    crew team = {0};
    wk_local_pool *pool;
    probe tasks[2 * WORKERS];
    assert_ok(start_crew(&team, &pool));
    for (int index = 0; index < 2 * WORKERS; index++) {
        tasks[index] = (probe){.held = true, .cooperative = true, .cleanup_yields = 2};
        uint32_t worker = index < 2 ? 0 : WK_ANY_WORKER;
        assert_ok(wk_spawn_pinned_on(pool, worker, factory_of(&tasks[index]), NULL));
        gate_wait(&tasks[index].polls);
    }
    for (uint32_t index = 0; index < WORKERS; index++) {
        assert_int_equal(wk_local_pool_load(pool, index), 2);
    }
    assert_ok(wk_local_pool_shutdown(pool, WK_FOREVER, WK_FOREVER));
    for (int index = 0; index < 2 * WORKERS; index++) {
        assert_true(tasks[index].ended);
    }
    assert_int_equal(wk_local_pool_load(pool, 0), 0);
    wk_local_pool_free(pool);
}

static void cleanup_that_never_ends_is_dropped_after_the_grace(void **state) {
    (void)state;
    crew team = {0};
    wk_local_pool *pool;
    probe task = {.held = true, .cooperative = true, .cleanup_yields = -1};
    assert_ok(start_crew(&team, &pool));
    assert_ok(wk_spawn_pinned(pool, factory_of(&task), NULL));
    gate_wait(&task.polls);
    assert_ok(wk_local_pool_shutdown(pool, WK_MILLISECOND, WK_FOREVER));
    assert_int_equal(task.drops, 1);
    assert_false(task.ended);
    wk_local_pool_free(pool);
}

static void block_until_let(probe *self, wk_context *cx) {
    (void)cx;
    gate *steps = self->data;
    gate_open(steps);
    gate_wait_for(steps, 2);
}

static void a_stuck_worker_times_the_shutdown_out_and_new_work_is_refused(void **state) {
    (void)state;
    crew team = {0};
    wk_local_pool *pool;
    gate steps = 0;
    gate drops = 0;
    probe task = {.on_poll = block_until_let, .data = (void *)&steps};
    assert_ok(start_crew(&team, &pool));
    wk_factory refused = {make_at_home, count_release, (void *)&drops};
    assert_status(wk_spawn_pinned_on(pool, WORKERS, refused, NULL), WK_E_INVALID);
    assert_ok(wk_spawn_pinned(pool, factory_of(&task), NULL));
    gate_wait(&steps);
    assert_status(wk_local_pool_shutdown(pool, 0, WK_MILLISECOND), WK_E_TIMEOUT);
    assert_status(wk_spawn_pinned(pool, refused, NULL), WK_E_CLOSED);
    assert_int_equal(drops, 2);
    gate_open(&steps);
    stop(pool);
}

static void freeing_ends_the_workers_without_a_wait(void **state) {
    (void)state;
    static crew team;
    static probe task = {.held = true};
    wk_local_pool *pool;
    wk_join *join;
    assert_ok(start_crew(&team, &pool));
    assert_ok(wk_spawn_pinned(pool, factory_of(&task), &join));
    wk_local_pool_free(pool);
    assert_status(wk_block_on(wk_join_future(join), NULL), WK_E_CANCELLED);
    gate_wait_for(&team.stops, WORKERS);
}

static void a_worker_that_cannot_start_fails_the_pool(void **state) {
    (void)state;
    crew team = {.failing = 2};
    wk_local_pool *pool;
    assert_status(start_crew(&team, &pool), WK_E_ADDRINUSE);
    assert_int_equal(team.stops, 1);
    wk_local_pool_config config = {.size = sizeof config, .threads = WK_MAX_WORKERS + 1};
    assert_status(wk_local_pool_new(&config, &pool), WK_E_LIMIT);
}

static wk_future shut_own_pool(void *pool, void *object) {
    (void)object;
    return wk_ready(wk_integer(wk_local_pool_shutdown(pool, WK_FOREVER, WK_FOREVER)));
}

static void a_worker_does_not_wait_for_itself(void **state) {
    (void)state;
    wk_local_pool *pool;
    wk_join *join;
    wk_value status;
    assert_ok(wk_local_pool_new(NULL, &pool));
    assert_true(wk_local_pool_threads(pool) >= 1);
    assert_ok(wk_spawn_pinned(pool, (wk_factory){.make = shut_own_pool, .data = pool}, &join));
    assert_ok(wk_block_on(wk_join_future(join), &status));
    assert_integer(status, WK_E_NESTED);
    stop(pool);
}

/* A worker with no runtime at all. */
static wk_status run_bare_set(void *grace, uint32_t index, wk_worker *worker) {
    (void)index;
    pthread_t self = pthread_self();
    wk_local_set *set;
    wk_status status = wk_local_set_new(NULL, &set);
    if (status == WK_OK) {
        wk_block_on(wk_local_set_run_until(set, wk_worker_serve(worker, set, &self)), grace);
        wk_local_set_free(set);
    }
    return status;
}

static void a_binding_can_run_each_worker_itself(void **state) {
    (void)state;
    wk_value grace = wk_nil();
    wk_local_pool_config config = {sizeof config, .threads = 1, .data = &grace,
                                   .run = run_bare_set};
    wk_local_pool *pool;
    probe task = {.local = true};
    wk_join *join;
    assert_ok(wk_local_pool_new(&config, &pool));
    assert_ok(wk_spawn_pinned(pool, factory_of(&task), &join));
    assert_ok(wk_block_on(wk_join_future(join), NULL));
    stop(pool);
    assert_integer(grace, INT64_MAX);
}

static void a_forked_child_is_refused(void **state) {
    (void)state;
    wk_local_pool *pool;
    assert_ok(wk_local_pool_new(NULL, &pool));
    pid_t child = fork();
    if (child == 0) {
        bool is_refused = wk_spawn_pinned(pool, factory_of(NULL), NULL) == WK_E_FORKED &&
                          wk_local_pool_shutdown(pool, 0, WK_FOREVER) == WK_E_FORKED;
        wk_local_pool_free(pool);
        _exit(!is_refused);
    }
    int ending = -1;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    stop(pool);
}

static void run_one_task(void *data) {
    (void)data;
    crew team = {0};
    wk_local_pool *pool;
    probe task = {0};
    wk_join *join;
    if (!had_memory(start_crew(&team, &pool))) {
        return;
    }
    if (had_memory(wk_spawn_pinned(pool, factory_of(&task), &join))) {
        had_memory(wk_block_on(wk_join_future(join), NULL));
    }
    stop(pool);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    fail_each_allocation(run_one_task, NULL);
}

static void ignore_failure(void *data, wk_task *task, const wk_value *error) {
    (void)data;
    (void)task;
    (void)error;
}

static wk_future make_anywhere(void *script, void *object) {
    (void)object;
    return probe_future(script);
}

static void a_worker_whose_set_has_closed_gets_no_more_tasks(void **state) {
    (void)state;
    wk_task_hooks hooks = {.size = sizeof hooks, .on_failure = ignore_failure};
    wk_local_set_config strict = {sizeof strict, WK_UNJOINED_SHUTDOWN, &hooks};
    wk_local_pool_config config = {.size = sizeof config, .threads = 2, .set = &strict};
    wk_local_pool *pool;
    probe bystander = {.held = true};
    probe failing = {.result = wk_error(WK_E_FAILED)};
    assert_ok(wk_local_pool_new(&config, &pool));
    assert_ok(wk_spawn_pinned_on(pool, 0, (wk_factory){make_anywhere, NULL, &bystander}, NULL));
    assert_ok(wk_spawn_pinned_on(pool, 0, (wk_factory){make_anywhere, NULL, &failing}, NULL));
    while (wk_local_pool_load(pool, 0) > 0) {
        usleep(100);
    }
    wk_join *join;
    for (int round = 0; round < 4; round++) {
        probe task = {0};
        assert_ok(wk_spawn_pinned(pool, (wk_factory){make_anywhere, NULL, &task}, &join));
        assert_ok(wk_block_on(wk_join_future(join), NULL));
    }
    assert_status(wk_spawn_pinned_on(pool, 0, factory_of(NULL), &join), WK_E_CLOSED);
    stop(pool);
}

typedef struct parking {
    gate parks;
    gate unparks;
    gate misplaced; /* a hook out of turn, or a poll between the two */
} parking;

static _Thread_local bool is_parked;

static void note_park(void *data) {
    parking *self = data;
    gate_open(is_parked ? &self->misplaced : &self->parks);
    is_parked = true;
}

static void note_unpark(void *data) {
    parking *self = data;
    gate_open(is_parked ? &self->unparks : &self->misplaced);
    is_parked = false;
}

static void expect_unparked(probe *self, wk_context *cx) {
    (void)cx;
    if (is_parked) {
        gate_open(&((parking *)self->data)->misplaced);
    }
}

static void park_hooks_surround_each_sleep_of_a_worker(void **state) {
    (void)state;
    parking counts = {0};
    wk_park_hooks hooks = {sizeof hooks, &counts, note_park, note_unpark, NULL, NULL};
    wk_runtime_config runtime = {.size = sizeof runtime, .park_hooks = &hooks};
    wk_local_pool_config config = {.size = sizeof config, .threads = WORKERS, .runtime = &runtime};
    wk_local_pool *pool;
    assert_ok(wk_local_pool_new(&config, &pool));
    hooks = (wk_park_hooks){0};
    gate_wait_for(&counts.parks, WORKERS);
    probe task = {.held = true, .cooperative = true, .on_poll = expect_unparked, .data = &counts};
    assert_ok(wk_spawn_pinned(pool, (wk_factory){make_anywhere, NULL, &task}, NULL));
    gate_wait(&task.polls);
    stop(pool);
    assert_int_equal(task.polls, 2);
    assert_int_equal(counts.misplaced, 0);
    assert_int_equal(counts.parks, counts.unparks);
}

typedef struct late_spawn {
    wk_local_pool *pool;
    probe cleaner;
    wk_task *cleaner_task;
} late_spawn;

/* The hook runs after a spawn has been admitted, and before its task is queued. */
static void shut_down_in_the_second_spawn(void *data, wk_task *task) {
    late_spawn *self = data;
    if (!self->cleaner_task) {
        self->cleaner_task = task;
        return;
    }
    assert_status(wk_local_pool_shutdown(self->pool, WK_FOREVER, 0), WK_E_TIMEOUT);
    gate_wait(&self->cleaner.cancels);
}

static void a_task_that_arrives_as_shutdown_begins_does_not_hold_it_up(void **state) {
    (void)state;
    late_spawn race = {.cleaner = {.held = true, .cooperative = true, .cleanup_yields = -1}};
    wk_task_hooks hooks = {
        .size = sizeof hooks, .data = &race, .on_spawn = shut_down_in_the_second_spawn};
    wk_local_set_config set = {.size = sizeof set, .task_hooks = &hooks};
    wk_local_pool_config config = {.size = sizeof config, .threads = 1, .set = &set};
    probe endless = {.held = true};
    wk_join *join;
    assert_ok(wk_local_pool_new(&config, &race.pool));
    assert_ok(wk_spawn_pinned(race.pool, (wk_factory){make_anywhere, NULL, &race.cleaner}, NULL));
    gate_wait(&race.cleaner.polls);
    assert_ok(wk_spawn_pinned(race.pool, (wk_factory){make_anywhere, NULL, &endless}, &join));
    wk_task_abort(race.cleaner_task);
    assert_ok(wk_local_pool_shutdown(race.pool, WK_FOREVER, 20 * WK_SECOND));
    assert_status(wk_block_on(wk_join_future(join), NULL), WK_E_CANCELLED);
    wk_local_pool_free(race.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_task_is_made_polled_and_dropped_on_its_worker),
        CHECKED_TEST(tasks_go_to_the_least_loaded_and_clean_up_at_shutdown),
        CHECKED_TEST(cleanup_that_never_ends_is_dropped_after_the_grace),
        CHECKED_TEST(a_stuck_worker_times_the_shutdown_out_and_new_work_is_refused),
        CHECKED_TEST(freeing_ends_the_workers_without_a_wait),
        CHECKED_TEST(a_worker_that_cannot_start_fails_the_pool),
        CHECKED_TEST(a_worker_does_not_wait_for_itself),
        CHECKED_TEST(a_binding_can_run_each_worker_itself),
        NOT_ON_WINDOWS("fork", CHECKED_TEST(a_forked_child_is_refused)),
        CHECKED_TEST(each_allocation_may_fail),
        CHECKED_TEST(a_worker_whose_set_has_closed_gets_no_more_tasks),
        CHECKED_TEST(park_hooks_surround_each_sleep_of_a_worker),
        CHECKED_TEST(a_task_that_arrives_as_shutdown_begins_does_not_hold_it_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
