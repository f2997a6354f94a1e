/* What the end of wk.run and the graceful close wait for, where a script cannot stage it. */
#include "host.h"

#include <unistd.h>

static gate disk;

static wk_status wait_for_disk(void *data, wk_value *out) {
    (void)data;
    (void)out;
    gate_wait(&disk);
    return WK_OK;
}

static wk_poll poll_job(void *job, wk_context *cx, wk_value *out) {
    return wk_future_poll(*(wk_future *)job, cx, out);
}

static void drop_job(void *job) {
    wk_future_drop(job);
}

static void ignore_cancel(void *job) {
    (void)job;
}

/* Like a write that has begun, on a disk that has stalled. */
static wk_future start_stalled_write(lua_State *L) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .poll = poll_job, .drop = drop_job, .cancel = ignore_cancel};
    static wk_future job;
    (void)L;
    job = wk_spawn_blocking(NULL, wait_for_disk, NULL, NULL);
    return (wk_future){&job, &vtable};
}

static int close_fd(lua_State *L) {
    close((int)luaL_checkinteger(L, 1));
    return 0;
}

/* Runs the script in a state with a runtime of its own, where `reports` lists the unhandled. */
static void check_script(const char *source) {
    static const wk_lua_function stalled = {sizeof stalled, "write", start_stalled_write, NULL};
    host self;
    host_prepare(&self, WK_CLOCK_REAL);
    assert_ok(wk_lua_open(self.L, NULL));
    lua_setglobal(self.L, "wk");
    wk_lua_push_function(self.L, &stalled, 0);
    lua_setglobal(self.L, "stalled_write");
    lua_register(self.L, "close_fd", close_fd);
    if (luaL_dostring(self.L,
                      "reports = {} "
                      "wk.on_error(function(problem) table.insert(reports, problem) end)") ||
        luaL_dostring(self.L, source)) {
        fail_msg("%s", lua_tostring(self.L, -1));
    }
    host_close(&self);
}

static void a_run_gives_up_on_a_stalled_file_call_and_says_so(void **unused) {
    (void)unused;
    check_script("wk.clock.pause() "
                 "assert(7 == wk.run(function() "
                 "  wk.spawn(stalled_write) "
                 "  wk.spawn(function() "
                 "    wk.defer(function() wk.clock.advance(11) end) "
                 "    wk.sleep(100) "
                 "  end) "
                 "  wk.yield() "
                 "  return 7 "
                 "end)) "
                 "assert(#reports == 1 and reports[1].message:find 'gave up waiting for a call')");
    gate_open(&disk);
}

static void a_failed_close_of_a_file_is_returned_or_else_reported(void **unused) {
    (void)unused;
    check_script("local function broken() "
                 "  local file = assert(wk.fs.open('/dev/null', 'a')) "
                 "  close_fd(file:fileno()) "
                 "  return file "
                 "end "
                 "wk.run(function() assert(select(3, broken():close()) == 'EBADF') end) "
                 "assert(#reports == 0) "
                 "wk.run(function() broken() collectgarbage() end) "
                 "assert(#reports == 1 and reports[1].code == 'EBADF') "
                 "if _VERSION >= 'Lua 5.4' then "
                 "  wk.run(load 'local file <close> = (...)()', broken) "
                 "  assert(#reports == 2 and reports[2].code == 'EBADF') "
                 "end");
}

static void the_graceful_close_says_that_a_stream_is_undelivered(void **unused) {
    (void)unused;
    host self;
    host_open(&self, WK_CLOCK_PAUSED, (wk_lua_config){0});
    host_check(&self, "server = assert(wk.tcp.listen('127.0.0.1', 0, { receive_buffer = 4096 })) "
                      "local host, port = server:address() "
                      "local stream = assert(wk.tcp.connect(host, port, { send_buffer = 200000 })) "
                      "assert(stream:write(('x'):rep(100000))):close()");
    wk_value error;
    assert_status(wk_runtime_block_on(self.runtime, wk_lua_close(self.L, WK_MILLISECOND), &error),
                  WK_E_TIMEOUT);
    assert_contains(wk_error_message(&error), "1 closed stream");
    wk_value_drop(&error);
    host_close(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(a_run_gives_up_on_a_stalled_file_call_and_says_so),
        NOT_ON_WINDOWS("/dev/null",
                       CHECKED_TEST(a_failed_close_of_a_file_is_returned_or_else_reported)),
        CHECKED_TEST(the_graceful_close_says_that_a_stream_is_undelivered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
