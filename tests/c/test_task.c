/* Spawning, joining, and what becomes of results. */
#include "support/runtime.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct hook_log {
    int spawns;
    int ends;
    int failures;
    wk_status last_end;
} hook_log;

static void log_spawn(void *log, wk_task *task) {
    (void)task;
    ((hook_log *)log)->spawns++;
}

static void log_end(void *log, wk_task *task, wk_status status) {
    (void)task;
    ((hook_log *)log)->ends++;
    ((hook_log *)log)->last_end = status;
}

static void log_failure(void *log, wk_task *task, const wk_value *error) {
    (void)task;
    assert_status(wk_error_status(error), WK_E_IO);
    ((hook_log *)log)->failures++;
}

#define HOOKS(log) (&(wk_task_hooks){sizeof(wk_task_hooks), log, log_spawn, log_end, log_failure})

static void spawn_refuses_a_future_that_is_not_send_and_names_spawn_local(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe local = {.local = true};
    wk_join *join = (wk_join *)&local;
    assert_status(wk_spawn(wk_runtime_handle(runtime), probe_future(&local), &join), WK_E_NOT_SEND);
    assert_null(join);
    assert_int_equal(local.drops, 1);
    assert_non_null(strstr(wk_status_message(WK_E_NOT_SEND), "wk_spawn_local"));
    wk_runtime_free(runtime);
}

static void malformed_input_is_refused(void **state) {
    (void)state;
    static const wk_future_vtable no_poll = {.size = sizeof no_poll, .flags = WK_SEND};
    wk_runtime *runtime = NULL;
    assert_status(wk_runtime_new(&(wk_runtime_config){0}, &runtime), WK_E_INVALID);
    wk_runtime_config bad[] = {{.order = 9}, {.clock = 9}, {.flags = 64}, {.unjoined = 9}};
    for (size_t index = 0; index < sizeof bad / sizeof *bad; index++) {
        bad[index].size = sizeof *bad;
        assert_status(wk_runtime_new(&bad[index], &runtime), WK_E_INVALID);
        assert_null(runtime);
    }
    assert_status(wk_spawn(NULL, wk_yield_now(), NULL), WK_E_NO_RUNTIME);
    assert_status(wk_spawn_local(wk_yield_now(), NULL), WK_E_NO_LOCAL_SET);
    assert_status(wk_runtime_block_on(NULL, wk_yield_now(), NULL), WK_E_INVALID);

    runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    assert_status(wk_spawn(handle, (wk_future){0}, NULL), WK_E_INVALID);
    assert_status(wk_spawn(handle, (wk_future){NULL, &no_poll}, NULL), WK_E_INVALID);
    assert_status(wk_spawn_with(handle, wk_yield_now(), &(wk_spawn_options){0}, NULL),
                  WK_E_INVALID);
    wk_spawn_options huge = {.size = sizeof huge, .inline_size = SIZE_MAX};
    assert_status(wk_spawn_with(handle, wk_yield_now(), &huge, NULL), WK_E_LIMIT);
    wk_runtime_free(runtime);
}

static void a_config_may_be_shorter_than_ours_or_longer_with_nothing_set(void **state) {
    (void)state;
    struct {
        wk_runtime_config config;
        uint64_t later_field;
    } newer = {.config.size = sizeof newer};
    wk_runtime_free(runtime_from(&newer.config));
    newer.later_field = 1;
    wk_runtime *runtime = NULL;
    assert_status(wk_runtime_new(&newer.config, &runtime), WK_E_UNSUPPORTED);
    wk_runtime_config older = {.size = offsetof(wk_runtime_config, order), .order = 99};
    wk_runtime_free(runtime_from(&older));
}

static void a_runtime_task_cannot_give_a_result_that_is_not_send(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    tracked object = {0};
    probe task = {.result = tracked_value(&object, false)};
    assert_status(run_to_end(runtime, spawn_probe(runtime, &task)), WK_E_NOT_SEND);
    assert_int_equal(object.releases, 1);
    wk_runtime_free(runtime);
}

static wk_poll poll_inline(void *state, wk_context *cx, wk_value *out) {
    (void)cx;
    assert_int_equal((uintptr_t)state % 16, 0);
    assert_string_equal(wk_task_name(wk_task_current()), "worker");
    *out = wk_integer(*(int *)state);
    return WK_READY;
}

static void a_named_task_with_inline_state_is_one_allocation(void **state) {
    (void)state;
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = poll_inline};
    wk_runtime *runtime = NEW_RUNTIME();
    int number = 42;
    char name[] = "worker";
    wk_spawn_options options = {sizeof options, 0, name, WK_HERE, sizeof number};
    wk_join *join = NULL;
    long before = total_allocations();
    assert_ok(
        wk_spawn_with(wk_runtime_handle(runtime), (wk_future){&number, &vtable}, &options, &join));
    assert_int_equal(total_allocations() - before, 1);
    number = 0;
    name[0] = '\0';
    assert_non_null(strstr(wk_task_site(wk_join_task(join)), "test_task.c:"));
    wk_value out;
    assert_ok(wk_runtime_block_on(runtime, wk_join_future(join), &out));
    assert_int_equal(out.as.integer, 42);
    assert_null(wk_task_current());
    wk_runtime_free(runtime);
}

static void tasks_keep_a_shared_name_after_its_value_is_dropped(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_value name;
    assert_ok(wk_text("worker", strlen("worker"), &name));
    wk_spawn_options options = {sizeof options, WK_SPAWN_SHARED_NAME, NULL, NULL, 0};
    assert_status(wk_spawn_with(handle, wk_ready(wk_nil()), &options, NULL), WK_E_INVALID);
    options.name = name.as.string.data;
    options.site = WK_HERE;
    assert_status(wk_spawn_with(handle, wk_ready(wk_nil()), &options, NULL), WK_E_INVALID);
    options.site = NULL;
    wk_join *joins[2];
    assert_ok(wk_spawn_with(handle, wk_ready(wk_nil()), &options, &joins[0]));
    assert_ok(wk_spawn_with(handle, wk_ready(wk_nil()), &options, &joins[1]));
    wk_task *task = wk_task_retain(wk_join_task(joins[1]));
    assert_ptr_equal(wk_task_name(wk_join_task(joins[0])), wk_task_name(task));
    wk_value_drop(&name);
    wk_join_detach(joins[0]);
    wk_join_detach(joins[1]);
    wk_runtime_free(runtime);
    assert_string_equal(wk_task_name(task), "worker");
    assert_null(wk_task_site(task));
    wk_task_release(task);
}

enum { IDS = 2100 };

typedef struct id_source {
    wk_handle *handle;
    uint64_t ids[IDS];
} id_source;

static void *collect_ids(void *data) {
    id_source *self = data;
    for (int index = 0; index < IDS; index++) {
        wk_join *join = NULL;
        wk_spawn(self->handle, wk_ready(wk_nil()), &join);
        self->ids[index] = wk_task_id(wk_join_task(join));
        wk_join_detach(join);
    }
    return NULL;
}

static void ids_are_not_shared_between_threads(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    static id_source sources[2];
    static bool seen[1 << 16];
    sources[0].handle = sources[1].handle = wk_runtime_handle(runtime);
    pthread_t other = start_thread(collect_ids, &sources[0]);
    collect_ids(&sources[1]);
    join_thread(other);
    for (int index = 0; index < 2 * IDS; index++) {
        uint64_t id = sources[index % 2].ids[index / 2];
        assert_in_range(id, 1, sizeof seen - 1);
        assert_false(seen[id]);
        seen[id] = true;
    }
    wk_runtime_free(runtime);
}

static void a_cancelled_task_may_wait_in_its_cleanup(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe task = {.held = true, .cooperative = true, .cleanup_yields = 3};
    wk_future owned = wk_join_owned(spawn_probe(runtime, &task));
    run_turns(runtime, 1);
    assert_true(wk_future_cancel(owned));
    assert_status(wk_runtime_block_on(runtime, owned, NULL), WK_E_CANCELLED);
    assert_int_equal(task.polls, 5);
    assert_int_equal(task.cancels, 1);
    wk_runtime_free(runtime);
}

static void dropping_a_join_future_detaches_and_dropping_an_owned_one_aborts(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    probe tasks[] = {{.held = true}, {.held = true}};
    wk_future detaching = wk_join_future(spawn_probe(runtime, &tasks[0]));
    wk_future owning = wk_join_owned(spawn_probe(runtime, &tasks[1]));
    counting_waker joiner = {0};
    wk_value out;
    assert_int_equal(poll_once(detaching, &joiner, &out), WK_PENDING);
    wk_future_drop(&detaching);
    wk_future_drop(&owning);
    run_turns(runtime, 1);
    assert_int_equal(clones_of(&joiner), 0);
    assert_int_equal(tasks[0].drops, 0);
    assert_int_equal(tasks[1].drops, 1);
    wk_runtime_free(runtime);
}

static void hooks_see_each_task_begin_and_end_but_not_daemons(void **state) {
    (void)state;
    hook_log log = {0};
    wk_runtime *runtime = NEW_RUNTIME(.task_hooks = HOOKS(&log));
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_spawn_options daemon = {.size = sizeof daemon, .flags = WK_SPAWN_DAEMON};
    assert_ok(wk_spawn_with(handle, wk_ready(wk_nil()), &daemon, NULL));
    assert_ok(wk_spawn(handle, wk_sleep(handle, WK_FOREVER), NULL));
    assert_status(run_to_end(runtime, spawn_probe(runtime, &(probe){.result = wk_error(WK_E_IO)})),
                  WK_E_IO);
    assert_int_equal(log.spawns, 2);
    assert_status(log.last_end, WK_E_IO);
    wk_runtime_free(runtime);
    assert_int_equal(log.ends, 2);
    assert_status(log.last_end, WK_E_CANCELLED);
    assert_int_equal(log.failures, 0);
}

static void a_failure_is_reported_even_if_its_handle_is_dropped_after_the_runtime(void **state) {
    (void)state;
    hook_log log = {0};
    wk_runtime *runtime = NEW_RUNTIME(.task_hooks = HOOKS(&log));
    wk_join *join = spawn_probe(runtime, &(probe){.result = wk_error(WK_E_IO)});
    run_turns(runtime, 1);
    wk_runtime_free(runtime);
    assert_int_equal(log.failures, 0);
    wk_join_detach(join);
    assert_int_equal(log.failures, 1);
}

static void the_default_report_names_the_task_its_site_and_the_error(void **state) {
    (void)state;
    wk_runtime *runtime = NEW_RUNTIME();
    wk_spawn_options options = {.size = sizeof options, .name = "loader", .site = "app.c:7"};
    assert_ok(wk_spawn_with(wk_runtime_handle(runtime), wk_fail(WK_E_NOENT), &options, NULL));
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    int saved = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    run_turns(runtime, 1);
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(ends[1]);
    char text[256] = "";
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    assert_non_null(strstr(text, "loader from app.c:7 failed, and nobody joined it: no such file"));
    close(ends[0]);
    wk_runtime_free(runtime);
}

static void under_the_shutdown_policy_an_unjoined_failure_ends_block_on(void **state) {
    (void)state;
    hook_log log = {0};
    wk_runtime *runtime = NEW_RUNTIME(.unjoined = WK_UNJOINED_SHUTDOWN, .task_hooks = HOOKS(&log));
    wk_handle *handle = wk_runtime_handle(runtime);
    assert_status(run_to_end(runtime, spawn_probe(runtime, &(probe){.result = wk_error(WK_E_IO)})),
                  WK_E_IO);
    assert_false(wk_handle_is_closed(handle));
    assert_ok(wk_spawn(handle, wk_fail(WK_E_IO), NULL));
    assert_status(wk_runtime_block_on(runtime, wk_sleep(handle, WK_FOREVER), NULL), WK_E_CLOSED);
    assert_int_equal(log.failures, 1);
    wk_runtime_free(runtime);
}

static void under_the_shutdown_policy_an_unjoined_failure_closes_a_set(void **state) {
    (void)state;
    for (int is_attached = 0; is_attached <= 1; is_attached++) {
        hook_log log = {0};
        wk_runtime *runtime = NEW_RUNTIME();
        wk_local_set_config config = {sizeof config, WK_UNJOINED_SHUTDOWN, HOOKS(&log)};
        wk_local_set *set = NULL;
        assert_ok(wk_local_set_new(&config, &set));
        probe sibling = {.held = true};
        wk_future root = wk_join_future(spawn_local_probe(set, &sibling));
        assert_ok(wk_local_set_spawn(set, wk_fail(WK_E_IO), NULL, NULL));
        if (is_attached) {
            assert_ok(wk_local_set_attach(set, wk_runtime_handle(runtime)));
            assert_status(wk_runtime_block_on(runtime, root, NULL), WK_E_CANCELLED);
        } else {
            assert_status(wk_block_on(wk_local_set_run_until(set, root), NULL), WK_E_CLOSED);
        }
        assert_int_equal(sibling.drops, 1);
        assert_int_equal(log.failures, 1);
        assert_status(wk_local_set_check(set), WK_E_CLOSED);
        wk_local_set_free(set);
        wk_runtime_free(runtime);
    }
}

static void a_seed_repeats_the_random_sequence(void **state) {
    (void)state;
    wk_runtime *runtimes[] = {NEW_RUNTIME(.seed = 1), NEW_RUNTIME(.seed = 1),
                              NEW_RUNTIME(.seed = 2)};
    for (int draw = 0; draw < 10; draw++) {
        uint64_t number = wk_handle_random(wk_runtime_handle(runtimes[0]));
        assert_true(number == wk_handle_random(wk_runtime_handle(runtimes[1])));
        assert_true(number != wk_handle_random(wk_runtime_handle(runtimes[2])));
    }
    for (int index = 0; index < 3; index++) {
        wk_runtime_free(runtimes[index]);
    }
}

static wk_poll run_other_now(void *data, wk_context *cx, wk_value *out) {
    (void)cx;
    wk_task *other = wk_join_task(data);
    wk_task_run_now(other);
    *out = wk_bool(wk_task_is_done(other));
    return WK_READY;
}

static void a_task_runs_in_place_only_inside_another_tasks_poll(void **unused) {
    (void)unused;
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = run_other_now};
    const wk_spawn_options idle = {.size = sizeof idle, .flags = WK_SPAWN_IDLE};
    wk_runtime *runtime;
    wk_join *others[2];
    wk_join *caller;
    wk_value result;
    assert_ok(wk_runtime_new(NULL, &runtime));
    wk_handle *handle = wk_runtime_handle(runtime);
    for (int index = 0; index < 2; index++) {
        assert_ok(wk_spawn_with(handle, wk_ready(wk_nil()), &idle, &others[index]));
    }
    assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    wk_task_run_now(wk_join_task(others[0]));
    assert_false(wk_task_is_done(wk_join_task(others[0])));
    assert_ok(wk_spawn(handle, (wk_future){others[1], &vtable}, &caller));
    assert_ok(wk_runtime_block_on(runtime, wk_join_owned(caller), &result));
    assert_true(result.as.boolean);
    assert_true(wk_task_is_done(wk_join_task(others[0])));
    wk_join_detach(others[0]);
    wk_join_detach(others[1]);
    wk_runtime_free(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(spawn_refuses_a_future_that_is_not_send_and_names_spawn_local),
        CHECKED_TEST(malformed_input_is_refused),
        CHECKED_TEST(a_config_may_be_shorter_than_ours_or_longer_with_nothing_set),
        CHECKED_TEST(a_runtime_task_cannot_give_a_result_that_is_not_send),
        CHECKED_TEST(a_named_task_with_inline_state_is_one_allocation),
        CHECKED_TEST(tasks_keep_a_shared_name_after_its_value_is_dropped),
        CHECKED_TEST(ids_are_not_shared_between_threads),
        CHECKED_TEST(a_cancelled_task_may_wait_in_its_cleanup),
        CHECKED_TEST(dropping_a_join_future_detaches_and_dropping_an_owned_one_aborts),
        CHECKED_TEST(hooks_see_each_task_begin_and_end_but_not_daemons),
        CHECKED_TEST(a_failure_is_reported_even_if_its_handle_is_dropped_after_the_runtime),
        NOT_ON_WINDOWS("dup2",
                       CHECKED_TEST(the_default_report_names_the_task_its_site_and_the_error)),
        CHECKED_TEST(under_the_shutdown_policy_an_unjoined_failure_ends_block_on),
        CHECKED_TEST(under_the_shutdown_policy_an_unjoined_failure_closes_a_set),
        CHECKED_TEST(a_seed_repeats_the_random_sequence),
        CHECKED_TEST(a_task_runs_in_place_only_inside_another_tasks_poll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
