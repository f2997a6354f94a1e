/* A host or a module that was built with other sizes of the structs in <wakeful/lua.h>. */
#include "host.h"

static int import(lua_State *L) {
    wk_lua_import(L);
    return 0;
}

static int import_table_of(lua_State *L, size_t size) {
    wk_lua_api table = {.size = (uint32_t)size};
    lua_pushlightuserdata(L, &table);
    lua_setfield(L, LUA_REGISTRYINDEX, WK_LUA_API_KEY);
    lua_pushcfunction(L, import);
    return lua_pcall(L, 0, 0, 0);
}

static void a_module_takes_a_table_that_has_grown_but_none_that_is_too_short(void **unused) {
    (void)unused;
    host self;
    host_prepare(&self, WK_CLOCK_JUMPING);
    assert_int_equal(import_table_of(self.L, sizeof(wk_lua_api) + sizeof(void *)), 0);
    assert_int_not_equal(import_table_of(self.L, sizeof(wk_lua_api) - sizeof(void *)), 0);
    assert_contains(lua_tostring(self.L, -1), "newer wakeful");
    host_close(&self);
}

/* What lies past `size` would change each outcome, if it were read. */
static void fields_past_the_size_of_a_struct_are_not_read(void **unused) {
    (void)unused;
    host self;
    host_prepare(&self, WK_CLOCK_JUMPING);
    wk_lua_config config = {.size = offsetof(wk_lua_config, flags), .flags = WK_LUA_NO_IO};
    assert_ok(wk_lua_open(self.L, &config));
    assert_int_equal(luaL_dostring(self.L, "assert(require 'wakeful'.fs)"), 0);
    host_close(&self);

    static const wk_host_type type = {.size = sizeof type, .name = "cannot be cloned"};
    wk_value context = {.kind = WK_HOST, .as.host = {.type = &type}};
    wk_lua_call_options options = {offsetof(wk_lua_call_options, context), .context = &context};
    host_open(&self, WK_CLOCK_JUMPING, (wk_lua_config){0});
    assert_int_equal(luaL_loadstring(self.L, "return"), 0);
    assert_ok(wk_runtime_block_on(self.runtime, wk_lua_call(self.L, 0, &options), NULL));
    host_close(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_module_takes_a_table_that_has_grown_but_none_that_is_too_short),
        CHECKED_TEST(fields_past_the_size_of_a_struct_are_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
