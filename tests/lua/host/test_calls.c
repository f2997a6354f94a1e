/* Calls, values and errors between a host and Lua. */
#include "host.h"

#include <string.h>

static void count_down(void *object) {
    --*(int *)object;
}

static void count_up(void *object) {
    ++*(int *)object;
}

/* The object is its own count of references. */
static const wk_host_type counted = {sizeof counted, WK_SEND, "counted", count_down, count_up};
static const wk_host_type unique = {sizeof unique, WK_SEND, "unique", count_down, NULL};

static void open_paused(host *self) {
    host_open(self, WK_CLOCK_JUMPING, (wk_lua_config){0});
}

static void a_call_starts_at_its_first_poll_and_gives_all_results(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    wk_future call = host_call(&self, "ran = true wk.sleep(1) return 1, nil, 'é', '\\255', 0.5");
    host_check(&self, "wk.sleep(5) assert(not ran)");
    wk_value result;
    assert_ok(wk_runtime_block_on(self.runtime, call, &result));
    const uint32_t kinds[] = {WK_INTEGER, WK_NIL, WK_TEXT, WK_BYTES, WK_FLOAT};
    assert_int_equal(result.as.list.count, 5);
    for (size_t index = 0; index < 5; index++) {
        assert_int_equal(result.as.list.items[index].kind, kinds[index]);
    }
    assert_int_equal(lua_gettop(self.L), 0);
    wk_value_drop(&result);
    host_close(&self);
}

static void only_valid_utf8_is_text(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    const char *const text[] = {"", "\xC2\x80", "\xED\x9F\xBF", "\xF4\x8F\xBF\xBF"};
    const char *const bytes[] = {"\xC0\x80", "a\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80"};
    for (size_t index = 0; index < 8; index++) {
        wk_value value;
        lua_pushstring(self.L, index < 4 ? text[index] : bytes[index - 4]);
        assert_ok(wk_lua_to_value(self.L, -1, &value));
        assert_int_equal(value.kind, index < 4 ? WK_TEXT : WK_BYTES);
        wk_value_drop(&value);
    }
    host_close(&self);
}

static void a_value_that_repeats_its_parts_without_end_is_refused(void **unused) {
    (void)unused;
    static const char megabyte[1 << 20];
    host self;
    wk_value value;
    open_paused(&self);
    assert_ok(wk_bytes(megabyte, sizeof megabyte, &value));
    for (int depth = 0; depth < 60; depth++) {
        wk_value pair[2] = {value};
        assert_ok(wk_value_clone(&value, &pair[1]));
        assert_ok(wk_list(pair, 2, &value));
    }
    self.next_future = wk_ready(value);
    host_check(&self, "assert(select(2, wk.pcall(wait)):find 'same parts too often')");
    host_close(&self);
}

static void a_lua_error_has_its_first_frames_and_comes_back_as_itself(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    wk_value error;
    assert_status(host_run(&self,
                           "raised = setmetatable({}, {__tostring = function() return 'odd' end})\n"
                           "local function deep() error(raised) end\n"
                           "wk.timeout(9, wk.race, function() wk.spawn(deep):join() end)",
                           &error),
                  WK_E_FAILED);
    assert_contains(wk_error_message(&error), "odd\nstack traceback:");
    assert_contains(wk_error_message(&error), "script:2:");
    assert_int_equal(wk_lua_reference_type(wk_error_cause(&error)), LUA_TTABLE);
    self.next_future = wk_failed(error);
    host_check(&self, "assert(select(2, wk.pcall(wait)) == raised)");
    assert_status(host_run(&self, "wk.timeout(1, wk.sleep, 2)", NULL), WK_E_TIMEOUT);
    host_close(&self);
}

static void a_host_error_passes_through_lua_unchanged(void **unused) {
    (void)unused;
    host self;
    int references = 1;
    open_paused(&self);
    self.next_future = wk_failed(wk_error_new(WK_E_PIPE, "torn", wk_host(&counted, &references)));
    wk_value error;
    assert_status(host_run(&self,
                           "local _, problem = wk.pcall(wait)\n"
                           "assert(tostring(problem) == 'torn' and problem.code == 'EPIPE')\n"
                           "error(problem)",
                           &error),
                  WK_E_PIPE);
    assert_contains(wk_error_message(&error), "script:3:");
    assert_ptr_equal(wk_error_cause(&error)->as.host.object, &references);
    wk_value_drop(&error);
    host_close(&self);
    assert_int_equal(references, 0);
}

static void a_host_object_is_opaque_and_is_released_with_the_state(void **unused) {
    (void)unused;
    host self;
    int references = 1;
    open_paused(&self);
    self.next_future = wk_ready(wk_host(&unique, &references));
    host_check(&self, "held = wait() assert(tostring(held):find '^unique: ' and not held.field)");
    lua_getglobal(self.L, "held");
    assert_ptr_equal(wk_lua_to_object(self.L, -1)->as.host.object, &references);
    assert_int_equal(references, 1);
    host_close(&self);
    assert_int_equal(references, 0);
}

static void a_bound_object_goes_through_lua_and_comes_back(void **unused) {
    (void)unused;
    host self;
    int references = 1;
    wk_bound *bound = NULL;
    open_paused(&self);
    assert_ok(wk_bound_new(wk_lua_local_set(self.L), &unique, &references, &bound));
    self.next_future = wk_ready(wk_bound_to_value(bound));
    wk_value result;
    assert_ok(host_run(&self, "return wait()", &result));
    assert_ptr_equal(wk_bound_from_value(&result.as.list.items[0]), bound);
    wk_value_drop(&result);
    wk_bound_release(bound);
    host_close(&self);
    assert_int_equal(references, 0);
}

static void a_cancel_reaches_a_cooperative_future_once_and_waits_for_it(void **unused) {
    (void)unused;
    host self;
    probe inner = {.cooperative = true, .held = true, .cleanup_yields = 20};
    open_paused(&self);
    self.next_future = probe_future(&inner);
    wk_join *join = host_start(&self, host_call(&self, "wk.timeout(1, wait)"));
    wk_task_cancel(wk_join_task(join));
    assert_ok(wk_runtime_tick(self.runtime, WK_FOREVER, NULL));
    assert_ok(wk_clock_advance(wk_runtime_handle(self.runtime), 2 * WK_SECOND));
    wk_task_cancel(wk_join_task(join));
    assert_status(host_join(&self, join, NULL), WK_E_CANCELLED);
    assert_int_equal(inner.cancels, 1);
    assert_true(inner.ended);
    host_close(&self);
}

static void dropping_a_call_cancels_its_task_whose_cleanup_runs(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    wk_join *join = host_start(
        &self,
        host_call(&self, "wk.defer(function() wk.sleep(1) cleaned = true end) wk.sleep(99)"));
    wk_task_abort(wk_join_task(join));
    wk_join_detach(join);
    host_check(&self, "wk.sleep(2) assert(cleaned)");
    host_close(&self);
}

static int read_context(lua_State *L) {
    wk_lua_push(L, wk_lua_context(L));
    return 1;
}

static wk_poll collect_sum(void *data, lua_State *L, wk_value *out) {
    (void)data;
    *out = wk_integer(luaL_checkinteger(L, 1) + luaL_checkinteger(L, 2));
    return WK_READY;
}

static void a_call_passes_its_context_down_and_collects_its_own_result(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    lua_register(self.L, "context", read_context);
    wk_value context = wk_integer(40);
    wk_lua_call_options options = {sizeof options, "sum", collect_sum, NULL, &context};
    for (int is_number = 0; is_number <= 1; is_number++) {
        wk_value result;
        luaL_loadstring(self.L, "return wk.spawn(context):join(), ...");
        lua_pushstring(self.L, is_number ? "2" : "two");
        wk_future call = wk_lua_call(self.L, 1, &options);
        assert_status(wk_runtime_block_on(self.runtime, call, &result),
                      is_number ? WK_OK : WK_E_FAILED);
        assert_true(!is_number || result.as.integer == 42);
        wk_value_drop(&result);
    }
    host_close(&self);
}

/* Has an upvalue of its own, where the binding's functions have the state. */
static int sleep_if_possible(lua_State *L) {
    wk_status status = wk_lua_can_wait(L);
    return status == WK_OK ? wk_lua_await(L, wk_sleep(NULL, WK_SECOND), NULL)
                           : wk_lua_raise(L, wk_error(status));
}

static void a_plain_c_function_can_choose_to_wait(void **unused) {
    (void)unused;
    host self;
    open_paused(&self);
    memset(lua_newuserdata(self.L, sizeof(void *)), 0xFF, sizeof(void *));
    lua_pushcclosure(self.L, sleep_if_possible, 1);
    wk_lua_allow_waits(self.L);
    lua_setglobal(self.L, "nap");
    host_check(&self, "local start = wk.now() nap() assert(wk.now() - start >= 0.999)\n"
                      "assert(select(2, pcall(coroutine.wrap(function() nap() end))).kind)\n"
                      "wk.pcall(wk.timeout, 0.5, function()\n"
                      "  wk.pcall(nap) code = select(2, wk.pcall(nap)).code\n"
                      "end)\n"
                      "assert(code == 'ECANCELLED', code)");
    host_close(&self);
}

static void *send_hundred(void *channel) {
    for (int number = 1; number <= 100; number++) {
        wk_value value = wk_integer(number);
        (void)wk_channel_send_blocking(channel, &value, WK_FOREVER);
    }
    wk_channel_close(channel);
    return NULL;
}

static void every_value_from_a_worker_thread_arrives(void **unused) {
    (void)unused;
    host self;
    wk_channel *channel = NULL;
    pthread_t worker;
    host_open(&self, WK_CLOCK_REAL, (wk_lua_config){0});
    assert_ok(wk_channel_new(4, 0, &channel));
    self.next_future = wk_ready(wk_channel_to_value(channel));
    assert_int_equal(pthread_create(&worker, NULL, send_hundred, channel), 0);
    host_check(&self, "local channel = wait()\n"
                      "for number = 1, 100 do assert(channel:recv() == number) end\n"
                      "assert(channel:recv() == nil)");
    pthread_join(worker, NULL);
    wk_channel_release(channel);
    host_close(&self);
}

static void keep_failure(void *data, const wk_value *error) {
    assert_ok(wk_value_clone(error, data));
}

static void the_host_gets_failures_that_nobody_joins(void **unused) {
    (void)unused;
    host self;
    wk_value failure = wk_nil();
    host_open(&self, WK_CLOCK_JUMPING,
              (wk_lua_config){.data = &failure, .on_failure = keep_failure});
    host_check(&self, "wk.spawn(error, 'lost') wk.yield()");
    host_check(&self, "wk.sleep(1)");
    assert_contains(wk_error_message(&failure), "lost\nstack traceback:");
    host_close(&self);
    wk_value_drop(&failure);
}

static int push_address(lua_State *L) {
    lua_pushlightuserdata(L, L);
    return 1;
}

static void a_coroutine_serves_two_tasks_only_if_the_host_allows_it(void **unused) {
    (void)unused;
    const uint32_t both = WK_LUA_SAFE | WK_LUA_REUSE_COROUTINES;
    const uint32_t choices[] = {WK_LUA_SAFE, WK_LUA_REUSE_COROUTINES, both};
    for (size_t index = 0; index < sizeof choices / sizeof *choices; index++) {
        if (LUA_VERSION_NUM < 503 && (choices[index] & WK_LUA_SAFE)) {
            continue;
        }
        host self;
        host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){.flags = choices[index]});
        lua_gc(self.L, LUA_GCSTOP, 0); /* so that a new coroutine has a new address */
        lua_register(self.L, "address", push_address);
        host_check(&self, "first = address() wk.sleep(1)");
        host_check(&self, choices[index] == both ? "assert(address() == first)"
                                                 : "assert(address() ~= first)");
        host_check(&self, "seen = address() coroutine.running()");
        host_check(&self, "assert(address() ~= seen)");
        host_close(&self);
    }
}

typedef struct farewell {
    host *owner;
    int references;
    wk_future call;
} farewell;

static void retain_farewell(void *object) {
    ((farewell *)object)->references++;
}

static void release_farewell(void *object) {
    farewell *self = object;
    if (--self->references == 0) {
        self->call = host_call(self->owner, "assert(not wk.current():done())");
    }
}

static void the_release_of_a_calls_context_may_make_the_next_call(void **unused) {
    (void)unused;
    static const wk_host_type type = {sizeof type, 0, "farewell", release_farewell,
                                      retain_farewell};
    host self;
    open_paused(&self);
    farewell last = {.owner = &self};
    wk_value context = wk_host(&type, &last);
    wk_lua_call_options options = {.size = sizeof options, .context = &context};
    assert_int_equal(luaL_loadstring(self.L, "return"), 0);
    assert_ok(wk_runtime_block_on(self.runtime, wk_lua_call(self.L, 0, &options), NULL));
    assert_ok(wk_runtime_block_on(self.runtime, last.call, NULL));
    host_close(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_call_starts_at_its_first_poll_and_gives_all_results),
        CHECKED_TEST(only_valid_utf8_is_text),
        CHECKED_TEST(a_value_that_repeats_its_parts_without_end_is_refused),
        CHECKED_TEST(a_lua_error_has_its_first_frames_and_comes_back_as_itself),
        CHECKED_TEST(a_host_error_passes_through_lua_unchanged),
        CHECKED_TEST(a_host_object_is_opaque_and_is_released_with_the_state),
        CHECKED_TEST(a_bound_object_goes_through_lua_and_comes_back),
        CHECKED_TEST(a_cancel_reaches_a_cooperative_future_once_and_waits_for_it),
        CHECKED_TEST(dropping_a_call_cancels_its_task_whose_cleanup_runs),
        CHECKED_TEST(a_call_passes_its_context_down_and_collects_its_own_result),
        CHECKED_TEST(a_plain_c_function_can_choose_to_wait),
        CHECKED_TEST(every_value_from_a_worker_thread_arrives),
        CHECKED_TEST(the_host_gets_failures_that_nobody_joins),
        CHECKED_TEST(a_coroutine_serves_two_tasks_only_if_the_host_allows_it),
        CHECKED_TEST(the_release_of_a_calls_context_may_make_the_next_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
