/* Opening and closing a state, and running out of memory in between. */
#include "host.h"

#include <lualib.h>

static const char pending_cleanup[] =
    "wk.defer(function() wk.sleep(5) cleaned = true end) wk.sleep(math.huge)";

static bool is_global_true(lua_State *L, const char *name) {
    lua_getglobal(L, name);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

static void the_host_drives_and_chooses_what_scripts_get(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){.flags = WK_LUA_NO_IO | WK_LUA_INSTALL});
    assert_status(wk_lua_open(self.L, NULL), WK_E_ALREADY);
    host_check(&self, "assert(require 'wakeful' == wk and not (wk.tcp or wk.fs or wk.process))\n"
                      "coroutine.wrap(function() wk.sleep(1) end)()");
    assert_int_equal(luaL_dostring(self.L, "return select(2, pcall(wk.run, print))"), 0);
    assert_contains(lua_tostring(self.L, -1), "the host drives");
    assert_int_equal(luaL_dostring(self.L, "return select(2, pcall(wk.tick))"), 0);
    assert_contains(lua_tostring(self.L, -1), "the host drives");
    host_close(&self);
}

static void a_set_must_be_attached(void **unused) {
    (void)unused;
    host self;
    host_prepare(&self, WK_CLOCK_REAL);
    wk_lua_config config = {.size = sizeof config};
    assert_ok(wk_local_set_new(NULL, &config.set));
    assert_status(wk_lua_open(self.L, &config), WK_E_NO_RUNTIME);
    assert_int_equal(lua_gettop(self.L), 0);
    wk_local_set_free(config.set);
    host_close(&self);
}

static void the_graceful_close_runs_cleanup_within_its_grace(void **unused) {
    (void)unused;
    for (uint64_t grace = 4; grace <= 6; grace += 2) {
        host self;
        host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
        wk_join *join = host_start(&self, host_call(&self, pending_cleanup));
        wk_future close = wk_lua_close(self.L, grace * WK_SECOND);
        assert_status(wk_runtime_block_on(self.runtime, close, NULL),
                      grace > 5 ? WK_OK : WK_E_TIMEOUT);
        assert_int_equal(is_global_true(self.L, "cleaned"), grace > 5);
        assert_status(host_join(&self, join, NULL), grace > 5 ? WK_E_CANCELLED : WK_E_CLOSED);
        host_close(&self);
    }
}

static void a_bare_close_leaves_the_hosts_futures_and_references_safe(void **unused) {
    (void)unused;
    host self;
    probe inner = {.held = true};
    wk_value function;
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){0});
    assert_ok(host_run(&self, "return print", &function));
    self.next_future = probe_future(&inner);
    wk_join *join = host_start(&self, host_call(&self, "wk.timeout(1e6, wk.race, wait)"));
    wk_future unpolled = host_call(&self, "");
    wk_future close = wk_lua_close(self.L, WK_SECOND);
    lua_close(self.L);
    self.L = NULL;
    assert_int_equal(inner.drops, 1);
    assert_status(host_join(&self, join, NULL), WK_E_CLOSED);
    assert_status(wk_runtime_block_on(self.runtime, unpolled, NULL), WK_E_CLOSED);
    assert_ok(wk_runtime_block_on(self.runtime, close, NULL));
    host_close(&self);
    wk_value_drop(&function);
}

static void a_state_may_outlive_its_set_and_runtime(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    wk_join_detach(host_start(&self, host_call(&self, pending_cleanup)));
    lua_State *L = self.L;
    self.L = NULL;
    host_close(&self);
    assert_int_not_equal(luaL_dostring(L, "wk.spawn(print)"), 0);
    assert_contains(lua_tostring(L, -1), wk_status_message(WK_E_CLOSED));
    lua_close(L);
}

static void states_share_a_set_or_have_runtimes_of_their_own(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    wk_join *join = host_start(&self, host_call(&self, "wk.sleep(5)"));
    for (int is_private = 0; is_private <= 1; is_private++) {
        lua_State *L = luaL_newstate();
        wk_lua_config config = {.size = sizeof config, .set = is_private ? NULL : self.set};
        luaL_openlibs(L);
        assert_ok(wk_lua_open(L, &config));
        lua_setglobal(L, "wk");
        assert_int_equal(luaL_dostring(L, "wk.spawn(wk.sleep, 99)"), 0);
        assert_int_equal(luaL_dostring(L, "wk.run(wk.yield)") == 0, is_private);
        lua_close(L);
    }
    assert_ok(host_join(&self, join, NULL));
    host_close(&self);
}

static const char workload[] =
    "local channel, mutex = wk.channel(1), wk.mutex()\n"
    "wk.defer(function() wk.yield() end)\n"
    "wk.spawn(error, 'unjoined')\n"
    "wk.pcall(wk.timeout, 1, wk.scope, function(scope)\n"
    "  scope:spawn(function() channel:send {wait()} channel:send 'b' channel:send 'c' end)\n"
    "  wk.coroutine.wrap(function() mutex:with(channel.recv, channel) wk.sleep(9) end)()\n"
    "end)\n"
    "return {wk.race(function() return print, 'text' end)}";

static void ignore_failure(void *data, const wk_value *error) {
    (void)data;
    (void)error;
}

static void open_for_workload(host *self) {
    wk_value items[2] = {wk_integer(1)};
    wk_value list;
    host_open(self, WK_CLOCK_JUMPING,
              (wk_lua_config){.flags = WK_LUA_NO_IO, .on_failure = ignore_failure});
    assert_ok(wk_text("text", 4, &items[1]));
    assert_ok(wk_list(items, 2, &list));
    self->next_future = wk_ready(list);
    assert_int_equal(luaL_loadstring(self->L, workload), 0);
}

static wk_status run_workload(host *self) {
    return wk_runtime_block_on(self->runtime, wk_lua_call(self->L, 0, NULL), NULL);
}

/* An error that jumped through the runtime would leave it polling, and the next call would fail. */
static void the_state_stays_usable_wherever_lua_runs_out_of_memory(void **unused) {
    (void)unused;
    bool has_run_out = true;
    for (long spared = 0; has_run_out; spared++) {
        host self;
        open_for_workload(&self);
        self.allocations_left = spared;
        wk_status status = run_workload(&self);
        self.allocations_left = -1;
        has_run_out = self.has_run_out;
        assert_true(has_run_out || status == WK_OK);
        host_check(&self, "assert(wk.timeout(1, tostring, 1) == '1')");
        host_close(&self);
    }
}

/* attempt(allocations, fn, ...) gives fn's result, or nothing if it fails. */
static int attempt(lua_State *L) {
    host *self = lua_touserdata(L, lua_upvalueindex(1));
    self->allocations_left = (long)lua_tonumber(L, 1);
    int status = lua_pcall(L, lua_gettop(L) - 2, 1, 0);
    self->allocations_left = -1;
    return status == 0;
}

/* A few survivors of a burst leave the binding's table of anchors sparse. */
/* Returns an object that holds one anchor. */
static int new_anchor(lua_State *L) {
    wk_value reference;
    lua_newtable(L);
    assert_ok(wk_lua_reference(L, -1, &reference));
    wk_lua_push_object(L, &reference);
    return 1;
}

static void no_task_loses_its_values_when_a_spawn_runs_out_of_memory_after_a_burst(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    lua_pushlightuserdata(self.L, &self);
    lua_pushcclosure(self.L, attempt, 1);
    lua_setglobal(self.L, "attempt");
    lua_register(self.L, "new_anchor", new_anchor);
    host_check(&self, "local tasks, is_over, failures = {}, false, 0\n"
                      "local function stay()\n"
                      "  local own = wk.current()\n"
                      "  repeat wk.yield() assert(own and wk.current() == own) until is_over\n"
                      "end\n"
                      "for _ = 1, 6000 do wk.spawn(type, 1) end\n"
                      "for _ = 1, 40 do tasks[#tasks + 1] = wk.spawn(stay) end\n"
                      "wk.yield()\n"
                      "local held = {}\n"
                      "for round = 1, 600 do\n"
                      "  -- One more anchor at times, or the table might always grow at a launch.\n"
                      "  if round % 7 == 0 then held[round] = new_anchor() end\n"
                      "  for spared = 0, math.huge do\n"
                      "    local task = attempt(spared, wk.spawn, stay, 1, 2, 3)\n"
                      "    wk.yield()\n"
                      "    if task then tasks[#tasks + 1] = task break end\n"
                      "    failures = failures + 1\n"
                      "  end\n"
                      "end\n"
                      "is_over = true\n"
                      "for _, task in ipairs(tasks) do task:join() end\n"
                      "assert(failures > 600, [[the table never grew]])");
    host_close(&self);
}

static void the_state_stays_usable_wherever_the_library_runs_out_of_memory(void **unused) {
    (void)unused;
    bool has_run_out = true;
    for (long spared = 0; has_run_out; spared++) {
        host self;
        open_for_workload(&self);
        fail_allocation_after(spared);
        wk_status status = run_workload(&self);
        has_run_out = allocation_failed();
        fail_no_allocation();
        assert_true(has_run_out || status == WK_OK);
        host_check(&self, "assert(wk.timeout(1, tostring, 1) == '1')");
        host_close(&self);
    }
}

static void opening_fails_cleanly_wherever_lua_runs_out_of_memory(void **unused) {
    (void)unused;
    const long stride = 7;
    wk_status status = WK_E_NO_MEMORY;
    for (long spared = 0; status != WK_OK; spared += stride) {
        host self;
        host_prepare(&self, WK_CLOCK_REAL);
        self.allocations_left = spared;
        status = wk_lua_open(self.L, NULL);
        self.allocations_left = -1;
        assert_true(status == WK_OK || self.has_run_out);
        assert_int_equal(lua_gettop(self.L), status == WK_OK);
        host_close(&self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_host_drives_and_chooses_what_scripts_get),
        CHECKED_TEST(a_set_must_be_attached),
        CHECKED_TEST(the_graceful_close_runs_cleanup_within_its_grace),
        CHECKED_TEST(a_bare_close_leaves_the_hosts_futures_and_references_safe),
        CHECKED_TEST(a_state_may_outlive_its_set_and_runtime),
        CHECKED_TEST(states_share_a_set_or_have_runtimes_of_their_own),
        CHECKED_TEST(the_state_stays_usable_wherever_lua_runs_out_of_memory),
        CHECKED_TEST(no_task_loses_its_values_when_a_spawn_runs_out_of_memory_after_a_burst),
        CHECKED_TEST(the_state_stays_usable_wherever_the_library_runs_out_of_memory),
        CHECKED_TEST(opening_fails_cleanly_wherever_lua_runs_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
