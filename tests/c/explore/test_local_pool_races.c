/* The races of a LocalPool's start, its pinned tasks and its end. */
#include "scenario.h"

static struct world {
    wk_local_pool *pool;
    int worker; /* the thread of the first one */
    int stops;
    int makes;
    int drops;
} world;

/* Only the first worker can start. */
static wk_status on_start(void *data, uint32_t index, void **object) {
    (void)data;
    if (index > 0) {
        return WK_E_LIMIT;
    }
    world.worker = explore_thread();
    *object = &world;
    return WK_OK;
}

static void on_stop(void *data, uint32_t index, void *object) {
    (void)data, (void)index, (void)object;
    expect(world.makes <= world.drops);
    world.stops++;
}

static wk_status start_pool(uint32_t threads) {
    world = (struct world){0};
    wk_local_pool_config config = {
        .size = sizeof config, .threads = threads, .on_start = on_start, .on_stop = on_stop};
    return wk_local_pool_new(&config, &world.pool);
}

/* The one worker is parked. */
static void begin(void) {
    int preemptions = explore_stop_preempting();
    expect(start_pool(1) == WK_OK);
    explore_let_others_block();
    explore_resume_preempting(preemptions);
}

static wk_future make_task(void *data, void *object) {
    (void)data;
    expect(explore_thread() == world.worker && object == &world && world.stops == 0);
    world.makes++;
    return wk_ready(letter('a'));
}

static void drop_factory(void *data) {
    (void)data;
    expect(world.makes == 0 || explore_thread() == world.worker);
    world.drops++;
}

static wk_status spawn(wk_join **join) {
    return wk_spawn_pinned(world.pool, (wk_factory){make_task, drop_factory, NULL}, join);
}

static void shut_down(void) {
    expect(wk_local_pool_shutdown(world.pool, 0, WK_FOREVER) == WK_OK);
    expect(world.stops == 1);
}

static void free_pool(void) {
    wk_local_pool_free(world.pool);
    world.pool = NULL;
}

static void end(int tasks) {
    explore_stop_preempting();
    free_pool();
    explore_join();
    expect(world.stops == 1 && world.drops == tasks);
}

static void a_spawn_against_the_workers_first_park(void) {
    wk_join *join;
    expect(start_pool(1) == WK_OK && spawn(&join) == WK_OK);
    expect(wk_block_on(wk_join_future(join), NULL) == WK_OK);
    expect(wk_local_pool_load(world.pool, 0) == 0);
    end(1);
}

static void shutdown_against_the_workers_first_park(void) {
    expect(start_pool(1) == WK_OK);
    shut_down();
    expect(explore_running_threads() == 1);
    end(0);
}

static void a_worker_that_fails_to_start_against_one_that_has(void) {
    preempt_once_less();
    expect(start_pool(2) == WK_E_LIMIT);
    expect(explore_running_threads() == 1);
    end(0);
}

static void expect_an_outcome(wk_join *join) {
    wk_status status = wk_block_on(wk_join_future(join), NULL);
    expect(status == (world.makes ? WK_OK : WK_E_CANCELLED));
}

/* Takes no pre-emption, since the race is with the worker. */
static void tell_the_worker_to_end(void) {
    int preemptions = explore_stop_preempting();
    expect(wk_local_pool_shutdown(world.pool, 0, 0) == WK_E_TIMEOUT);
    explore_resume_preempting(preemptions);
}

static void a_spawn_against_shutdown(void) {
    begin();
    explore_start(tell_the_worker_to_end);
    wk_join *join;
    wk_status status = spawn(&join);
    if (status == WK_OK) {
        expect_an_outcome(join);
    } else {
        expect(status == WK_E_CLOSED && world.drops == 1);
    }
    explore_stop_preempting();
    explore_join();
    expect(wk_local_pool_load(world.pool, 0) == 0);
    end(1);
}

static void freeing_the_pool_against_a_task(void) {
    begin();
    wk_join *join;
    expect(spawn(&join) == WK_OK);
    free_pool();
    expect_an_outcome(join);
    end(1);
}

static void shutdown_against_shutdown(void) {
    preempt_once_less();
    begin();
    int closer = explore_start(shut_down);
    shut_down();
    explore_join_thread(closer);
    end(0);
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(a_spawn_against_the_workers_first_park),
        RACE(shutdown_against_the_workers_first_park),
        RACE(a_worker_that_fails_to_start_against_one_that_has),
        RACE(a_spawn_against_shutdown),
        RACE(freeing_the_pool_against_a_task),
        RACE(shutdown_against_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
