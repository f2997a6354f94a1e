/* The races of tasks, the Core and the driver. */
#include "future/parker.h"
#include "race.h"
#include "sys/atomic.h"

/* A future that ends once it is opened. The plainest correct one: register, then check. */
typedef struct latch {
    WK__ATOMIC(bool) is_open;
    wk_atomic_waker waker;
    wk_value result;
    bool is_local;
    int drops;
} latch;

static struct world {
    wk_runtime *runtime;
    wk_handle *handle;
    wk_local_set *set;
    wk_join *join;
    wk_task *task;
    latch latches[3];
    wk_waker host; /* the parker of a thread that sleeps between ticks */
    int releases;
    int runs;
} world;

static wk_poll poll_latch(void *state, wk_context *cx, wk_value *out) {
    latch *self = state;
    expect(self->drops == 0 && (!self->is_local || explore_thread() == 0));
    if (!wk__load(&self->is_open)) {
        wk_atomic_waker_register(&self->waker, cx->waker);
    }
    if (!wk__load(&self->is_open)) {
        return WK_PENDING;
    }
    *out = self->result;
    self->result = wk_nil();
    return WK_READY;
}

/* The waker is left in its slot, for another thread to wake late. */
static void drop_latch(void *state) {
    latch *self = state;
    expect(self->drops++ == 0 && (!self->is_local || explore_thread() == 0));
    wk_value_drop(&self->result);
}

static wk_future wait_for(int index) {
    static const wk_future_vtable vtable = {sizeof vtable, WK_SEND,    "latch",
                                            poll_latch,    drop_latch, NULL};
    return (wk_future){&world.latches[index], &vtable};
}

static void open_latch(int index) {
    wk__store(&world.latches[index].is_open, true);
    wk_atomic_waker_wake(&world.latches[index].waker);
}

static void open_first(void) {
    open_latch(0);
}

static void release_result(void *object) {
    expect(((latch *)object)->is_local == false || explore_thread() == 0);
    world.releases++;
}

static void give_result(uint32_t flags) {
    static const wk_host_type types[] = {{sizeof *types, 0, "result", release_result, NULL},
                                         {sizeof *types, WK_SEND, "result", release_result, NULL}};
    world.latches[0].result = wk_host(&types[flags], &world.latches[0]);
}

static void begin(void) {
    world = (struct world){0};
    wk_runtime_config config = {.size = sizeof config, .clock = WK_CLOCK_PAUSED};
    expect(wk_runtime_new(&config, &world.runtime) == WK_OK);
    world.handle = wk_handle_retain(wk_runtime_handle(world.runtime));
}

static void begin_with_set(bool is_attached) {
    begin();
    expect(wk_local_set_new(NULL, &world.set) == WK_OK);
    expect(!is_attached || wk_local_set_attach(world.set, world.handle) == WK_OK);
    world.latches[0].is_local = true;
    expect(wk_local_set_spawn(world.set, wait_for(0), NULL, &world.join) == WK_OK);
}

static void begin_with_task(void) {
    begin();
    expect(wk_spawn(world.handle, wait_for(0), &world.join) == WK_OK);
}

static wk_status run(wk_future future) {
    return wk_runtime_block_on(world.runtime, future, NULL);
}

static wk_future joined(void) {
    wk_join *join = world.join;
    world.join = NULL;
    return wk_join_future(join);
}

static void free_set(void) {
    wk_local_set_free(world.set);
    world.set = NULL;
}

/* Leaves nothing but the other threads' wakers to keep its memory. */
static void free_runtime(void) {
    wk_runtime_free(world.runtime);
    wk_handle_release(world.handle);
    world.runtime = NULL;
    world.handle = NULL;
}

static void end(void) {
    explore_join();
    free_set();
    free_runtime();
    wk_join_detach(world.join);
    wk_task_release(world.task);
    wk_waker_drop(world.host);
    for (int index = 0; index < 3; index++) {
        wk_atomic_waker_clear(&world.latches[index].waker);
    }
}

static void register_against_wake(void) {
    world = (struct world){0};
    explore_start(open_first);
    expect(wk_block_on(wait_for(0), NULL) == WK_OK);
    end();
}

static void a_wake_of_the_root_against_park(void) {
    begin();
    explore_start(open_first);
    expect(run(wait_for(0)) == WK_OK);
    free_runtime();
    end();
}

static void a_wake_of_a_task_against_park(void) {
    begin_with_task();
    explore_start(open_first);
    expect(run(joined()) == WK_OK);
    free_runtime();
    end();
}

static void wake_against_shutdown(void) {
    begin_with_task();
    run(wk_yield_now());
    explore_start(open_first);
    expect(wk_runtime_shutdown(world.runtime, WK_FOREVER, WK_FOREVER) == WK_OK);
    free_runtime();
    expect(wk_block_on(joined(), NULL) == WK_E_CANCELLED);
    end();
}

static void wake_against_free(void) {
    begin_with_task();
    wk_join_detach(world.join);
    world.join = NULL;
    run(wk_yield_now());
    explore_start(open_first);
    free_runtime();
    expect(world.latches[0].drops == 1);
    end();
}

static void spawn_and_join(void) {
    wk_join *join = NULL;
    expect(wk_spawn(world.handle, wait_for(0), &join) == WK_OK);
    expect(wk_block_on(wk_join_future(join), NULL) == WK_E_CANCELLED);
}

static void spawn_against_shutdown(void) {
    begin();
    explore_start(spawn_and_join);
    wk_runtime_shutdown(world.runtime, 0, WK_FOREVER);
    end();
    expect(world.latches[0].drops == 1);
}

static void abort_task(void) {
    wk_task *task = world.task;
    world.task = NULL;
    wk_task_abort(task);
    wk_task_release(task);
}

static void abort_against_completion(void) {
    begin_with_task();
    give_result(WK_SEND);
    run(wk_yield_now());
    world.task = wk_task_retain(wk_join_task(world.join));
    explore_start(abort_task);
    open_first();
    wk_status status = run(joined());
    expect(status == WK_OK || status == WK_E_CANCELLED);
    free_runtime();
    end();
    expect(world.latches[0].drops == 1 && world.releases == 1);
}

static void join_from_afar(void) {
    wk_status status = wk_block_on(joined(), NULL);
    expect(world.latches[0].is_local ? status == WK_E_NOT_SEND || status == WK_E_CLOSED
                                     : status == WK_OK);
}

static void detach_from_afar(void) {
    wk_future join = joined();
    wk_future_drop(&join);
}

static void complete_against(void (*other)(void), uint32_t result_flags) {
    give_result(result_flags);
    open_first();
    explore_start(other);
    run(wk_yield_now());
    free_set();
    free_runtime();
    end();
    expect(world.releases == 1);
}

static void join_against_completion(void) {
    begin_with_task();
    complete_against(join_from_afar, WK_SEND);
}

static void detach_against_completion(void) {
    begin_with_task();
    complete_against(detach_from_afar, WK_SEND);
}

static void a_remote_join_against_a_result_that_is_not_send(void) {
    begin_with_set(true);
    complete_against(join_from_afar, 0);
}

static void a_remote_detach_against_a_result_that_is_not_send(void) {
    begin_with_set(true);
    complete_against(detach_from_afar, 0);
}

static void block_and_leave(void) {
    expect(run(wk_ready(wk_nil())) == WK_OK);
}

/* Only a thread that gets the Core can finish this. */
static void block_until_a_task_has_run(void) {
    wk_join *join = NULL;
    expect(wk_spawn(world.handle, wk_ready(wk_nil()), &join) == WK_OK);
    expect(run(wk_join_future(join)) == WK_OK);
}

static void block_until_first_opens(void) {
    expect(run(wait_for(0)) == WK_OK);
}

static wk_poll start_waiters_and_end(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    (void)cx;
    (void)out;
    explore_start(block_until_first_opens);
    explore_let_others_block();
    explore_start(block_until_a_task_has_run);
    explore_let_others_block();
    open_first();
    return WK_READY;
}

static void core_release_against_a_waiter_that_is_leaving(void) {
    static const wk_future_vtable holder = {.size = sizeof holder, .poll = start_waiters_and_end};
    begin();
    expect(run((wk_future){NULL, &holder}) == WK_OK);
    end();
}

static void core_release_against_a_waiter_that_is_arriving(void) {
    begin();
    explore_start(block_until_a_task_has_run);
    block_and_leave();
    end();
}

static void block_until_closed(void) {
    expect(run(wait_for(1)) == WK_E_CLOSED);
}

static void block_on_against_shutdown(void) {
    begin();
    explore_start(block_until_closed);
    expect(wk_runtime_shutdown(world.runtime, WK_FOREVER, WK_FOREVER) == WK_OK);
    end();
}

static void close_against_wake(bool is_attached, bool is_graceful) {
    begin_with_set(is_attached);
    run(wk_local_set_run_until(world.set, wk_yield_now()));
    explore_start(open_first);
    if (is_graceful) {
        expect(run(wk_local_set_close(world.set, (wk_future){0})) == WK_OK);
    } else {
        run(wk_ready(wk_nil()));
    }
    free_set();
    expect(world.latches[0].drops == 1);
    free_runtime();
    end();
}

static void a_remote_wake_against_closing_a_set(void) {
    close_against_wake(false, true);
}

static void a_remote_wake_against_freeing_an_attached_set(void) {
    close_against_wake(true, false);
}

static void a_remote_wake_against_an_attached_sets_owner_taking_the_core(void) {
    begin_with_set(true);
    run(wk_yield_now());
    explore_start(open_first);
    expect(run(joined()) == WK_OK);
    end();
}

static void open_then_block(void) {
    open_first();
    expect(run(wk_yield_now()) == WK_OK);
}

static void a_local_task_against_the_core_changing_threads(void) {
    begin_with_set(true);
    run(wk_yield_now());
    explore_start(open_then_block);
    expect(run(joined()) == WK_OK);
    end();
}

static void sleep_then_open(void) {
    wk_future sleep = wk_sleep(world.handle, WK_SECOND);
    expect(wk_clock_advance(world.handle, WK_SECOND) == WK_OK);
    expect(wk_block_on(sleep, NULL) == WK_OK);
    open_first();
}

static void a_remote_timer_against_park(void) {
    begin();
    explore_start(sleep_then_open);
    expect(run(wait_for(0)) == WK_OK);
    end();
}

static void sleep_until_closed(void) {
    expect(wk_block_on(wk_sleep(world.handle, WK_SECOND), NULL) == WK_E_CLOSED);
}

static void a_remote_timer_against_shutdown(void) {
    begin();
    explore_start(sleep_until_closed);
    run(wk_yield_now());
    expect(wk_runtime_shutdown(world.runtime, 0, WK_FOREVER) == WK_OK);
    end();
}

static void count_run(wk_job *job, wk_status status) {
    (void)job;
    (void)status;
    world.runs++;
}

static void schedule_and_take_back(void) {
    static wk_job job = {.run = count_run};
    wk_timer *timer = NULL;
    bool is_ours = wk_schedule_at(world.handle, &job, 0, &timer) != WK_OK || wk_unschedule(timer);
    world.runs += is_ours;
}

static void unschedule_against_firing(void) {
    begin();
    explore_start(schedule_and_take_back);
    run(wk_yield_now());
    wk_runtime_shutdown(world.runtime, 0, WK_FOREVER);
    end();
    expect(world.runs == 1);
}

static void wake_host(void *data) {
    (void)data;
    wk_waker_wake(world.host);
}

static void become_host(void) {
    world.host = wk__parker_new();
    wk_runtime_set_wake(world.runtime, wake_host, NULL);
}

static void tick_until_the_task_ends(void) {
    for (;;) {
        wk_tick_report report = {.size = sizeof report};
        wk_status status = wk_runtime_tick(world.runtime, WK_FOREVER, &report);
        expect(status == WK_OK || status == WK_E_CORE_HELD);
        if (wk_task_is_done(wk_join_task(world.join))) {
            return;
        }
        if (report.timeout != 0) {
            wk__parker_park(world.host);
        }
    }
}

static void setting_the_wake_callback_against_core_release(void) {
    begin();
    explore_start(block_and_leave);
    become_host();
    explore_join();
    expect(wk_spawn(world.handle, wait_for(0), NULL) == WK_OK);
    wk__parker_park(world.host);
    end();
}

static void a_remote_wake_against_a_host_that_goes_to_sleep(void) {
    begin_with_set(true);
    become_host();
    explore_start(open_first);
    tick_until_the_task_ends();
    end();
}

static void a_host_against_another_threads_block_on(void) {
    begin_with_set(true);
    become_host();
    explore_start(open_then_block);
    tick_until_the_task_ends();
    end();
}

static void ignore_task(void *data, const wk_task_info *info) {
    (void)data;
    (void)info;
}

static void look_at_tasks(void) {
    wk_handle_visit_tasks(world.handle, ignore_task, NULL);
}

/* A refused tick reports no timeout, so the host has to be asked for another. */
static void a_tick_against_a_thread_that_borrows_the_core(void) {
    begin();
    become_host();
    expect(wk_runtime_tick(world.runtime, WK_FOREVER, NULL) == WK_OK);
    explore_start(look_at_tasks);
    while (wk_runtime_tick(world.runtime, WK_FOREVER, NULL) == WK_E_CORE_HELD) {
        wk__parker_park(world.host);
    }
    end();
}

static void check_then_register(void) {
    world = (struct world){0};
    wk_waker parker = wk__parker_new();
    explore_start(open_first);
    while (!wk__load(&world.latches[0].is_open)) {
        wk_atomic_waker_register(&world.latches[0].waker, parker);
        wk__parker_park(parker);
    }
    wk_waker_drop(parker);
    end();
}

static void the_explorer_finds_a_lost_wakeup(void **state) {
    (void)state;
    assert_null(explore(check_then_register, 0).fault);
    assert_string_equal(explore(check_then_register, 1).fault, "a deadlock");
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_explorer_finds_a_lost_wakeup),
        RACE(register_against_wake),
        RACE(a_wake_of_the_root_against_park),
        RACE(a_wake_of_a_task_against_park),
        RACE(wake_against_shutdown),
        RACE(wake_against_free),
        RACE(spawn_against_shutdown),
        RACE(abort_against_completion),
        RACE(join_against_completion),
        RACE(detach_against_completion),
        RACE(a_remote_join_against_a_result_that_is_not_send),
        RACE(a_remote_detach_against_a_result_that_is_not_send),
        RACE(core_release_against_a_waiter_that_is_leaving),
        RACE(core_release_against_a_waiter_that_is_arriving),
        RACE(block_on_against_shutdown),
        RACE(a_remote_wake_against_closing_a_set),
        RACE(a_remote_wake_against_freeing_an_attached_set),
        RACE(a_remote_wake_against_an_attached_sets_owner_taking_the_core),
        RACE(a_local_task_against_the_core_changing_threads),
        RACE(a_remote_timer_against_park),
        RACE(a_remote_timer_against_shutdown),
        RACE(unschedule_against_firing),
        RACE(setting_the_wake_callback_against_core_release),
        RACE(a_remote_wake_against_a_host_that_goes_to_sleep),
        RACE(a_host_against_another_threads_block_on),
        RACE(a_tick_against_a_thread_that_borrows_the_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
