/* States in a host with a main loop and threads of its own. */
#include "host.h"

#include "support/runtime.h"

#include <lualib.h>

enum { THREADS = 4 };

typedef struct worker {
    wk_oneshot *sender;
    gate may_answer;
    wk_status status;
    pthread_t thread;
} worker;

static void *answer(void *data) {
    worker *self = data;
    wk_value value;
    gate_wait(&self->may_answer);
    self->status = wk_text("answer", 6, &value);
    self->status = self->status ? self->status : wk_oneshot_send(self->sender, &value);
    wk_value_drop(&value);
    wk_oneshot_free(self->sender);
    return NULL;
}

static wk_join *ask_a_worker(host *self, worker *helper) {
    assert_ok(wk_oneshot_new(&helper->sender, &self->next_future));
    helper->thread = start_thread(answer, helper);
    return host_start(self, host_call(self, "assert(wait() == 'answer')"));
}

static void count_wake(void *wakes) {
    gate_open(wakes);
}

static void the_wake_callback_tells_of_a_workers_answer_and_of_a_scripts_spawn(void **unused) {
    (void)unused;
    host self;
    worker helper = {0};
    gate wakes = 0;
    host_open(&self, WK_CLOCK_REAL, (wk_lua_config){0});
    wk_join *join = ask_a_worker(&self, &helper);
    wk_runtime_set_wake(self.runtime, count_wake, &wakes);
    assert_int_equal(wakes, 0);

    gate_open(&helper.may_answer);
    join_thread(helper.thread);
    assert_int_equal(wakes, 1);
    assert_ok(wk_runtime_tick(self.runtime, 3600 * WK_SECOND, NULL));
    assert_ok(status_of(join));

    int before = wakes;
    assert_int_equal(luaL_dostring(self.L, "wk.spawn(wk.yield)"), 0);
    assert_int_equal(wakes, before + 1);
    host_close(&self);
}

static void an_answer_that_comes_after_the_state_and_the_runtime_is_harmless(void **unused) {
    (void)unused;
    for (int is_graceful = 0; is_graceful <= 1; is_graceful++) {
        host self;
        worker helper = {0};
        host_open(&self, WK_CLOCK_REAL, (wk_lua_config){0});
        wk_join_detach(ask_a_worker(&self, &helper));
        if (is_graceful) {
            assert_ok(wk_runtime_block_on(self.runtime, wk_lua_close(self.L, WK_FOREVER), NULL));
        }
        host_close(&self);
        gate_open(&helper.may_answer);
        join_thread(helper.thread);
        assert_status(helper.status, WK_E_CLOSED);
    }
}

/* Gives NULL if all went well. */
static void *send_from_a_private_runtime(void *channel) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    bool failed = wk_lua_open(L, NULL) != WK_OK;
    if (!failed) {
        lua_setglobal(L, "wk");
        wk_lua_push(L, channel);
        lua_setglobal(L, "channel");
        failed = luaL_dostring(L, "wk.run(function() for n = 1, 100 do channel:send(n) end end)");
    }
    lua_close(L);
    return failed ? channel : NULL;
}

static void states_on_several_threads_and_runtimes_share_a_channel(void **unused) {
    (void)unused;
    host self;
    wk_channel *channel;
    pthread_t threads[THREADS];
    host_open(&self, WK_CLOCK_REAL, (wk_lua_config){0});
    assert_ok(wk_channel_new(1, 0, &channel));
    wk_value shared = wk_channel_to_value(channel);
    for (int index = 0; index < THREADS; index++) {
        threads[index] = start_thread(send_from_a_private_runtime, &shared);
    }
    self.next_future = wk_ready(wk_channel_to_value(channel));
    host_check(&self, "local channel, sum = wait(), 0\n"
                      "for _ = 1, 400 do sum = sum + channel:recv() end\n"
                      "assert(sum == 4 * 5050)");
    for (int index = 0; index < THREADS; index++) {
        void *failure;
        assert_int_equal(pthread_join(threads[index], &failure), 0);
        assert_null(failure);
    }
    wk_value_drop(&shared);
    wk_channel_release(channel);
    host_close(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_wake_callback_tells_of_a_workers_answer_and_of_a_scripts_spawn),
        CHECKED_TEST(an_answer_that_comes_after_the_state_and_the_runtime_is_harmless),
        CHECKED_TEST(states_on_several_threads_and_runtimes_share_a_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
