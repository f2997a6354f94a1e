/* Time slices. Each script that is stopped here would otherwise run for ever. */
#include "host.h"

#include <string.h>

#if LUA_VERSION_NUM >= 503

#define HOUR (3600 * WK_SECOND)
#define SOON (10 * WK_MILLISECOND)

static void open_sliced(host *self, uint64_t stuck_limit, uint64_t grace) {
    host_open(
        self, WK_CLOCK_REAL,
        (wk_lua_config){.time_slice = WK_MILLISECOND, .stuck_limit = stuck_limit, .grace = grace});
    host_check(self, "function spin() while true do end end");
}

/* Under a timeout of Lua's own, and under the host's. */
static void assert_stopped(host *self, const char *body) {
    lua_pushfstring(self->L, "wk.timeout(0.002, function() %s end)", body);
    assert_status(host_run(self, lua_tostring(self->L, -1), NULL), WK_E_TIMEOUT);
    lua_pop(self->L, 1);
    wk_handle *handle = wk_runtime_handle(self->runtime);
    wk_future limited = wk_timeout(handle, 2 * WK_MILLISECOND, host_call(self, body));
    assert_status(wk_runtime_block_on(self->runtime, limited, NULL), WK_E_TIMEOUT);
    host_check(self, "assert(#wk.dump_tasks() == 1)");
}

static void a_timeout_stops_a_busy_script_without_waiting_for_the_grace(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    assert_stopped(&self, "spin()");
    assert_stopped(&self, "while true do pcall(spin) end");
    assert_stopped(&self, "while true do pcall(coroutine.wrap(spin)) end");
    assert_stopped(&self, "while true do coroutine.resume(coroutine.create(spin)) end");
    assert_stopped(&self, "while true do pcall(wk.timeout, 99, spin) end");
    assert_stopped(&self, "wk.race(spin, spin)");
    host_close(&self);
}

static void the_cleanup_of_a_stopped_script_runs_and_may_wait(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    host_check(&self, "local count = 0\n"
                      "pcall(wk.timeout, 0.002, function()\n"
                      "  wk.defer(function()\n"
                      "    for _ = 1, 1000000 do count = count + 1 end\n"
                      "    wk.sleep(0.001) count = count + 1\n"
                      "  end)\n"
                      "  while true do pcall(spin) end\n"
                      "end)\n"
                      "assert(count == 1000001)");
    host_close(&self);
}

static void shields_and_cleanup_are_stopped_after_the_grace(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, SOON);
    assert_stopped(&self, "wk.shield(spin)");
    assert_stopped(&self, "wk.shield(wk.sleep, 9999)");
    assert_stopped(&self, "wk.defer(spin) wk.defer(spin) spin()");
    assert_stopped(&self, "while true do pcall(wk.yield) end");
    assert_stopped(&self, "wk.scope(function(scope) scope:spawn(wk.shield, spin) end)");
    assert_stopped(&self, "wk.spawn(spin):join()");
    host_close(&self);
}

static void a_script_that_cannot_be_suspended_is_stopped_at_the_limit(void **unused) {
    (void)unused;
    host self;
    wk_value error;
    open_sliced(&self, SOON, HOUR);
    assert_status(host_run(&self, "table.sort({1, 2}, spin)", &error), WK_E_TIMEOUT);
    assert_contains(wk_error_message(&error), "sort comparator");
    wk_value_drop(&error);
    assert_stopped(&self, "table.sort({1, 2}, function() while true do pcall(spin) end end)");
    assert_stopped(&self, "while true do pcall(string.gsub, 'x', 'x', spin) end");
    host_close(&self);
}

static void a_script_is_suspended_between_two_long_sorts(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    assert_stopped(&self, "local function slow() for _ = 1, 500000 do end end\n"
                          "while true do table.sort({1, 2}, slow) end");
    host_close(&self);
}

static void a_suspended_task_keeps_its_state_to_itself_while_others_run(void **unused) {
    (void)unused;
    host self;
    probe other = {.yields = -1};
    wk_join *join = NULL;
    open_sliced(&self, HOUR, HOUR);
    assert_ok(wk_spawn(wk_runtime_handle(self.runtime), probe_future(&other), &join));
    host_check(&self, "local order = {}\n"
                      "wk.map({1, 2}, function(item)\n"
                      "  local generator = coroutine.wrap(function()\n"
                      "    local polls = wk.metrics().polls\n"
                      "    order[#order + 1] = item\n"
                      "    while wk.metrics().polls < polls + 10 do end\n"
                      "    coroutine.yield(item)\n"
                      "  end)\n"
                      "  local value = generator()\n"
                      "  order[#order + 1] = value\n"
                      "end)\n"
                      "assert(table.concat(order) == '1122')");
    assert_true(other.polls > 2);
    wk_join_detach(join);
    host_close(&self);
}

static void cancelling_a_call_that_has_not_started_spares_the_busy_task(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    wk_join *busy = host_start(&self, host_call(&self, "spin()"));
    wk_future late = wk_timeout(wk_runtime_handle(self.runtime), 0, host_call(&self, "spin()"));
    assert_status(wk_runtime_block_on(self.runtime, late, NULL), WK_E_TIMEOUT);
    assert_false(wk_task_is_done(wk_join_task(busy)));
    wk_join_detach(busy);
    host_close(&self);
}

static int is_stopping(lua_State *L) {
    lua_pushboolean(L, wk_lua_is_stopping(L));
    return 1;
}

static void a_message_handler_can_tell_that_the_hook_is_raising(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    lua_register(self.L, "is_stopping", is_stopping);
    host_check(&self, "assert(select(2, xpcall(error, is_stopping)) == false)");
    assert_stopped(&self, "xpcall(spin, function() while not is_stopping() do end end)");
    host_close(&self);
}

static void the_slice_survives_any_hook_of_the_script(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, SOON, HOUR);
    host_check(&self, "function noop() end");
    assert_stopped(&self, "debug.sethook() spin()");
    assert_stopped(&self, "debug.sethook(noop, 'l') while true do pcall(spin) end");
    assert_stopped(&self, "debug.sethook(noop, 'cr') while true do noop() end");
    assert_stopped(&self, "debug.sethook(noop, '', 1) spin()");
    assert_stopped(&self, "debug.sethook(noop, '', 1e9) spin()");
    assert_stopped(&self, "debug.sethook(noop, 'l') table.sort({1, 2}, spin)");
    assert_stopped(&self, "coroutine.wrap(function() debug.sethook(noop, 'l') spin() end)()");
    assert_stopped(&self, "local co = coroutine.create(spin) debug.sethook(co, noop, 'l')\n"
                          "coroutine.resume(co)");
    host_close(&self);
}

static void a_script_sees_only_its_own_hook_and_that_gets_its_events(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    host_check(&self,
               "assert(debug.gethook() == nil)\n"
               "local events = 0\n"
               "local function hook(event) assert(event == 'count') events = events + 1 end\n"
               "debug.sethook(hook, '', 2500)\n"
               "for _ = 1, 1000000 do end\n"
               "local fn, mask, count = debug.gethook()\n"
               "assert(fn == hook and mask == '' and count == 2500)\n"
               "assert(events > 300 and events < 500, events)\n"
               "assert(not pcall(debug.sethook, hook) and debug.gethook() == hook)");
    host_close(&self);
}

static void count_line(lua_State *L, lua_Debug *event) {
    lua_getinfo(L, "S", event);
    if (event->currentline == 2 && strcmp(event->source, "=script") == 0) {
        lua_getglobal(L, "hits");
        lua_pushinteger(L, lua_tointeger(L, -1) + 1);
        lua_setglobal(L, "hits");
        lua_pop(L, 1);
    }
}

static void the_hook_of_the_host_reaches_tasks_and_their_coroutines(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, HOUR, HOUR);
    lua_sethook(self.L, count_line, LUA_MASKLINE, 0);
    host_check(&self, "coroutine.wrap(function() for n = 1, 20000 do\n last = n\n end end)()");
    lua_sethook(self.L, NULL, 0, 0);
    host_check(&self, "\nassert(hits == 20000, hits)");
    host_close(&self);
}

static void a_call_outside_any_task_is_stopped_at_the_limit(void **unused) {
    (void)unused;
    host self;
    open_sliced(&self, SOON, HOUR);
    lua_getglobal(self.L, "spin");
    wk_value error;
    assert_status(wk_lua_call_now(self.L, 0, &error), WK_E_TIMEOUT);
    assert_contains(wk_error_message(&error), "busy limit");
    wk_value_drop(&error);
    assert_null(lua_gethook(self.L));
    wk_lua_stats stats = {.size = sizeof stats};
    assert_ok(wk_lua_get_stats(self.L, &stats));
    assert_true(stats.cpu_time >= SOON);
    host_close(&self);
}

static void a_safe_state_is_stopped_inside_the_library(void **unused) {
    (void)unused;
    host self;
    host_open(
        &self, WK_CLOCK_REAL,
        (wk_lua_config){.flags = WK_LUA_SAFE, .time_slice = WK_MILLISECOND, .stuck_limit = SOON});
    assert_stopped(&self, "('a,'):rep(900):match '(.*),(.*),(.*),(.*);'");
    assert_stopped(&self, "while true do pcall(table.move, {}, 1, 1 << 60, 2) end");
    host_close(&self);
}

static const struct CMUnitTest tests[] = {
    CHECKED_TEST(the_slice_survives_any_hook_of_the_script),
    CHECKED_TEST(a_script_sees_only_its_own_hook_and_that_gets_its_events),
    CHECKED_TEST(the_hook_of_the_host_reaches_tasks_and_their_coroutines),
    CHECKED_TEST(a_call_outside_any_task_is_stopped_at_the_limit),
    CHECKED_TEST(a_safe_state_is_stopped_inside_the_library),
    CHECKED_TEST(a_timeout_stops_a_busy_script_without_waiting_for_the_grace),
    CHECKED_TEST(the_cleanup_of_a_stopped_script_runs_and_may_wait),
    CHECKED_TEST(shields_and_cleanup_are_stopped_after_the_grace),
    CHECKED_TEST(a_script_that_cannot_be_suspended_is_stopped_at_the_limit),
    CHECKED_TEST(a_script_is_suspended_between_two_long_sorts),
    CHECKED_TEST(a_suspended_task_keeps_its_state_to_itself_while_others_run),
    CHECKED_TEST(cancelling_a_call_that_has_not_started_spares_the_busy_task),
    CHECKED_TEST(a_message_handler_can_tell_that_the_hook_is_raising),
};

#else

static void a_time_slice_is_refused_where_a_hook_cannot_keep_it(void **unused) {
    (void)unused;
    host self;
    host_prepare(&self, WK_CLOCK_REAL);
    wk_lua_config config = {.size = sizeof config, .time_slice = WK_MILLISECOND};
    assert_status(wk_lua_open(self.L, &config), WK_E_UNSUPPORTED);
    host_close(&self);
}

static const struct CMUnitTest tests[] = {
    CHECKED_TEST(a_time_slice_is_refused_where_a_hook_cannot_keep_it),
};

#endif

int main(void) {
    return cmocka_run_group_tests(tests, NULL, NULL);
}
