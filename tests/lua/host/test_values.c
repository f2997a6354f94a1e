/* Data that goes through Lua and comes back, and the identity of host objects. */
#include "host.h"

#include <string.h>

static void count_down(void *object) {
    --*(int *)object;
}

static void count_up(void *object) {
    ++*(int *)object;
}

static const wk_host_type counted = {sizeof counted, WK_SEND, "counted", count_down, count_up};
static const wk_host_type unique = {sizeof unique, WK_SEND, "unique", count_down, NULL};

static wk_value string_of(uint32_t kind, const char *text) {
    wk_value value;
    assert_ok(kind == WK_TEXT ? wk_text(text, strlen(text), &value)
                              : wk_bytes(text, strlen(text), &value));
    return value;
}

static wk_value container_of(uint32_t kind, wk_value *items, size_t count) {
    wk_value value;
    assert_ok((kind == WK_LIST ? wk_list : wk_map)(items, count, &value));
    return value;
}

/* [{}, {"email": nil}, {1: bytes}, [nil], nil], as a tuple. */
static wk_value sample(void) {
    wk_value email[] = {string_of(WK_TEXT, "email"), wk_nil()};
    wk_value blob[] = {wk_integer(1), string_of(WK_BYTES, "abc")};
    wk_value none[] = {wk_nil()};
    wk_value items[] = {container_of(WK_MAP, NULL, 0), container_of(WK_MAP, email, 2),
                        container_of(WK_MAP, blob, 2), container_of(WK_LIST, none, 1), wk_nil()};
    wk_value value = container_of(WK_LIST, items, 5);
    wk_value_set_tag(&value, WK_TAG_TUPLE);
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion): the samples are shallow */
static void assert_same_kinds(const wk_value *got, const wk_value *expected) {
    assert_int_equal(got->kind, expected->kind);
    assert_int_equal(wk_value_tag(got), wk_value_tag(expected));
    if (got->kind == WK_LIST || got->kind == WK_MAP) {
        assert_int_equal(got->as.list.count, expected->as.list.count);
        for (size_t index = 0; index < got->as.list.count; index++) {
            assert_same_kinds(&got->as.list.items[index], &expected->as.list.items[index]);
        }
    }
}

static void assert_returns(host *self, const char *source, const wk_value *expected) {
    wk_value results;
    assert_ok(host_run(self, source, &results));
    assert_same_kinds(&results.as.list.items[0], expected);
    wk_value_drop(&results);
}

static void data_comes_back_as_it_was_and_a_script_can_make_the_same(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    wk_value expected = sample();
    self.next_future = wk_ready(sample());
    assert_returns(&self, "local t = wait() assert(t[2].email == nil) collectgarbage() return t",
                   &expected);
    wk_value_set_tag(&expected, WK_TAG_NONE);
    assert_returns(&self,
                   "return {wk.object {}, {email = wk.null}, wk.object {wk.bytes 'abc'},\n"
                   "        wk.array {wk.null}, wk.null}",
                   &expected);
    assert_status(host_run(&self, "return wk.array {x = 1}", NULL), WK_E_INVALID);
    assert_status(host_run(&self, "return wk.array {[2^30] = 1}", NULL), WK_E_LIMIT);
    wk_value_drop(&expected);
    host_close(&self);
}

static void keys_that_are_one_in_lua_are_refused(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    wk_value items[] = {wk_integer(1), wk_nil(), wk_float(1), wk_bool(true)};
    self.next_future = wk_ready(container_of(WK_MAP, items, 4));
    host_check(&self, "assert(select(2, wk.pcall(wait)):find 'two keys')");
    host_close(&self);
}

static void a_table_with_functions_or_a_metatable_is_a_reference(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    wk_value results;
    assert_ok(host_run(&self, "M = {print} return M, setmetatable({}, {})", &results));
    assert_int_equal(wk_lua_reference_type(&results.as.list.items[1]), LUA_TTABLE);
    self.next_future = wk_ready(results);
    host_check(&self, "assert(wait()[1] == M)");
    host_close(&self);
}

static void one_host_object_is_one_lua_value(void **unused) {
    (void)unused;
    host self;
    int references = 4;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    host_check(&self, "seen, count = {}, 0");
    for (int round = 0; round < 4; round++) {
        self.next_future = wk_ready(wk_host(round % 2 ? &counted : &unique, &references));
        host_check(&self, "local it = wait() count = count + (seen[it] and 0 or 1) seen[it] = 1");
    }
    host_check(&self, "assert(count == 2)");
    assert_int_equal(references, 3);
    host_close(&self);
    assert_int_equal(references, 0);
}

static void the_memory_for_a_burst_of_tables_is_given_back(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    host_check(&self, "collectgarbage() local before, all = collectgarbage 'count', {}\n"
                      "for n = 1, 20000 do all[n] = wk.object {} end all = nil\n"
                      "for _ = 1, 6 do collectgarbage() end\n"
                      "assert(collectgarbage 'count' < before + 200)");
    host_close(&self);
}

static void a_call_in_place_gives_results_or_an_error_and_cannot_wait(void **unused) {
    (void)unused;
    host self;
    wk_value error;
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    assert_int_equal(luaL_loadstring(self.L, "return ... + 1, nil"), 0);
    lua_pushinteger(self.L, 1);
    assert_ok(wk_lua_call_now(self.L, 1, &error));
    assert_int_equal(lua_gettop(self.L), 2);
    assert_int_equal(lua_tointeger(self.L, 1), 2);
    assert_int_equal(luaL_loadstring(self.L, "wk.sleep(1)"), 0);
    assert_status(wk_lua_call_now(self.L, 0, &error), WK_E_FAILED);
    assert_contains(wk_error_message(&error), "wakeful.sleep cannot wait under call_now");
    assert_int_equal(lua_gettop(self.L), 2);
    wk_value_drop(&error);
    host_close(&self);
}

static void running_out_of_memory_in_a_copy_is_an_error(void **unused) {
    (void)unused;
    wk_value expected = sample();
    for (long allowed = 0, has_run_out = true; has_run_out; allowed++) {
        host self;
        wk_value results;
        host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
        self.next_future = wk_ready(sample());
        wk_future call = host_call(&self, "return wait()");
        self.allocations_left = allowed;
        if (wk_runtime_block_on(self.runtime, call, &results) == WK_OK) {
            assert_same_kinds(&results.as.list.items[0], &expected);
        }
        has_run_out = self.has_run_out;
        self.allocations_left = -1;
        wk_value_drop(&results);
        wk_future_drop(&self.next_future);
        host_close(&self);
    }
    wk_value_drop(&expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(data_comes_back_as_it_was_and_a_script_can_make_the_same),
        CHECKED_TEST(keys_that_are_one_in_lua_are_refused),
        CHECKED_TEST(a_table_with_functions_or_a_metatable_is_a_reference),
        CHECKED_TEST(one_host_object_is_one_lua_value),
        CHECKED_TEST(the_memory_for_a_burst_of_tables_is_given_back),
        CHECKED_TEST(a_call_in_place_gives_results_or_an_error_and_cannot_wait),
        CHECKED_TEST(running_out_of_memory_in_a_copy_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
