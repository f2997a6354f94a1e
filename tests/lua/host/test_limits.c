/* A state's name, statistics, drain, and limits on memory and tasks. */
#include "host.h"

enum { LIMIT = 1 << 20 };

static wk_lua_stats stats_of(const host *self) {
    wk_lua_stats stats = {.size = sizeof stats};
    assert_ok(wk_lua_get_stats(self->L, &stats));
    return stats;
}

static void assert_fails(host *self, const char *source, wk_status status, const char *part) {
    wk_value error;
    assert_status(host_run(self, source, &error), status);
    assert_contains(wk_error_message(&error), part);
    wk_value_drop(&error);
}

static void a_drain_waits_for_calls_and_not_for_other_tasks(void **unused) {
    (void)unused;
    host self;
    char name[] = "tenant";
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){.name = name});
    name[0] = 'x';
    wk_join *call = host_start(&self, host_call(&self, "wk.spawn(wk.sleep, 99) wk.sleep(1)"));
    wk_join *drain = host_start(&self, wk_lua_drain(self.L));
    assert_string_equal(stats_of(&self).name, "tenant");
    assert_int_equal(stats_of(&self).tasks, 2);
    assert_int_equal(stats_of(&self).calls, 1);
    assert_false(wk_task_is_done(wk_join_task(drain)));
    assert_ok(wk_clock_advance(wk_runtime_handle(self.runtime), 2 * WK_SECOND));
    assert_ok(host_join(&self, drain, NULL));
    assert_ok(host_join(&self, call, NULL));
    assert_int_equal(stats_of(&self).tasks, 1);
    host_close(&self);
}

static void the_task_limit_refuses_spawns_and_calls(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){.max_tasks = 2});
    assert_fails(&self, "while true do wk.spawn(wk.sleep, 99) end", WK_E_FAILED, "max_tasks of 2");
    wk_join_detach(host_start(&self, host_call(&self, "wk.sleep(99)")));
    assert_fails(&self, "", WK_E_LIMIT, "max_tasks of 2");
    host_close(&self);
}

static void the_memory_limit_counts_the_heap_channels_and_tasks(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){.memory_limit = LIMIT});
    assert_fails(&self, "local s = ('x'):rep(2e6)", WK_E_NO_MEMORY, "memory");
    assert_fails(&self,
                 "local c, s = wk.channel(999), ('x'):rep(5e4) for _ = 1, 999 do c:send(s) end",
                 WK_E_NO_MEMORY, "memory_limit");
    lua_gc(self.L, LUA_GCCOLLECT, 0);
    assert_true(stats_of(&self).memory < LIMIT / 2);
    assert_fails(&self, "for _ = 1, 9999 do wk.spawn(function() end) end", WK_E_NO_MEMORY,
                 "memory");
    host_close(&self);
}

static void a_charge_counts_until_it_is_discharged(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){.memory_limit = LIMIT});
    static const char zeros[LIMIT / 2];
    wk_value copy;
    wk_value error;
    assert_ok(wk_bytes(zeros, sizeof zeros, &copy));
    assert_ok(wk_lua_charge(self.L, &copy, &error));
    assert_status(wk_lua_charge(self.L, &copy, &error), WK_E_NO_MEMORY);
    assert_contains(wk_error_message(&error), "memory_limit");
    wk_value_drop(&error);
    wk_value_drop(&copy);
    assert_true(stats_of(&self).memory > LIMIT / 2);
    wk_lua_discharge(self.L);
    assert_true(stats_of(&self).memory < LIMIT / 2);
    host_close(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_drain_waits_for_calls_and_not_for_other_tasks),
        CHECKED_TEST(the_task_limit_refuses_spawns_and_calls),
        CHECKED_TEST(the_memory_limit_counts_the_heap_channels_and_tasks),
        CHECKED_TEST(a_charge_counts_until_it_is_discharged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
