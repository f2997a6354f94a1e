/* A plugin from the time of version 1: it is built on the frozen headers, and meets today's library
 * through each kind of struct and constant that crosses the ABI. */
#include <string.h>
#include <wakeful/wakeful.h>

/* Each check gives NULL, or the condition that did not hold. */
#define EXPECT(condition)                                                                          \
    if (!(condition)) {                                                                            \
        return #condition;                                                                         \
    }

static void count(void *counter) {
    ++*(int *)counter;
}

static const char *check_values(void) {
    static const wk_host_type type = {
        .size = sizeof type, .flags = WK_SEND, .name = "counter", .release = count};
    int releases = 0;
    wk_value items[4] = {wk_float(1.5), wk_host(&type, &releases), wk_error(WK_E_TIMEOUT)};
    wk_value list;
    EXPECT(wk_text("text", 4, &items[3]) == WK_OK && wk_list(items, 4, &list) == WK_OK)
    EXPECT(list.kind == WK_LIST && list.as.list.count == 4 && wk_value_is_send(&list))
    const wk_value *item = list.as.list.items;
    EXPECT(item[0].kind == WK_FLOAT && item[0].as.number == 1.5)
    EXPECT(item[1].kind == WK_HOST && item[1].as.host.type == &type)
    EXPECT(item[2].kind == WK_ERROR && item[2].as.error.status == WK_E_TIMEOUT)
    EXPECT(item[3].kind == WK_TEXT && item[3].as.string.length == 4)
    wk_value_drop(&list);
    EXPECT(releases == 1 && wk_bool(true).kind == WK_BOOL && wk_bool(true).as.boolean)
    EXPECT(strcmp(wk_status_name(WK_E_TIMEOUT), "ETIMEOUT") == 0)
    EXPECT(strcmp(wk_status_name(WK_E_CONNREFUSED), "ECONNREFUSED") == 0)
    return NULL;
}

static void drop_waker(void *counter) {
    (void)counter;
}

static wk_waker counting_waker(void *counter) {
    static const wk_waker_vtable vtable = {
        .size = sizeof vtable, .clone = counting_waker, .wake = count, .drop = drop_waker};
    return (wk_waker){counter, &vtable};
}

static const char *check_an_executor_of_our_own(void) {
    static int wakes;
    wk_context cx = wk_context_new(counting_waker(&wakes));
    wk_waiter waiter = {0};
    wk_value value = wk_integer(7);
    wk_channel *channel;
    wk_value received = wk_nil();
    EXPECT(cx.budget == WK_COOP_BUDGET && wk_channel_new(WK_UNBOUNDED, 0, &channel) == WK_OK)
    EXPECT(wk_channel_poll_recv(channel, &waiter, &cx, &received) == WK_E_AGAIN)
    EXPECT(wk_channel_try_send(channel, &value) == WK_OK && wakes == 1)
    EXPECT(wk_channel_poll_recv(channel, &waiter, &cx, &received) == WK_OK)
    EXPECT(received.kind == WK_INTEGER && received.as.integer == 7)
    wk_channel_release(channel);
    return NULL;
}

typedef struct patient {
    int cancels;
    int ends;
} patient;

static wk_poll poll_patient(void *state, wk_context *cx, wk_value *out) {
    return ((patient *)state)->cancels ? wk_poll_fail(out, WK_E_CANCELLED) : wk_yield(cx);
}

static void cancel_patient(void *state) {
    ((patient *)state)->cancels++;
}

static void on_end(void *data, wk_task *task, wk_status status) {
    (void)task;
    ((patient *)data)->ends += status == WK_E_CANCELLED;
}

static const char *check_a_runtime_of_our_own(void) {
    static const wk_future_vtable vtable = {
        .size = sizeof vtable, .flags = WK_SEND, .poll = poll_patient, .cancel = cancel_patient};
    static patient state;
    wk_task_hooks hooks = {.size = sizeof hooks, .data = &state, .on_end = on_end};
    wk_runtime_config config = {
        .size = sizeof config, .clock = WK_CLOCK_JUMPING, .task_hooks = &hooks};
    wk_spawn_options options = {.size = sizeof options, .name = "patient"};
    wk_tick_report report = {.size = sizeof report};
    wk_metrics metrics = {.size = sizeof metrics};
    wk_runtime *runtime;
    EXPECT(wk_runtime_new(&config, &runtime) == WK_OK)
    wk_handle *handle = wk_runtime_handle(runtime);
    EXPECT(wk_runtime_block_on(runtime, wk_sleep(handle, 3600 * WK_SECOND), NULL) == WK_OK)
    EXPECT(wk_spawn_with(handle, (wk_future){&state, &vtable}, &options, NULL) == WK_OK)
    EXPECT(wk_runtime_tick(runtime, 0, &report) == WK_OK)
    EXPECT(report.polls == 1 && strcmp(report.overrun_name, "patient") == 0)
    EXPECT(wk_handle_metrics(handle, &metrics) == WK_OK && metrics.live_tasks == 1)
    EXPECT(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER) == WK_OK)
    EXPECT(state.cancels == 1 && state.ends == 1)
    wk_runtime_free(runtime);
    return NULL;
}

static const char *check_the_loaders_runtime(wk_runtime *runtime) {
    wk_handle *handle = wk_runtime_handle(runtime);
    wk_socket_options options = {.size = sizeof options, .backlog = 1};
    wk_listener *listener;
    wk_address address;
    EXPECT(wk_tcp_listen(handle, "127.0.0.1", 0, &options, &listener) == WK_OK)
    EXPECT(wk_listener_address(listener, &address) == WK_OK)
    EXPECT(address.family == WK_FAMILY_IPV4 && strcmp(address.host, "127.0.0.1") == 0)
    wk_future connect = wk_tcp_connect(handle, address.host, address.port, NULL);
    EXPECT(wk_runtime_block_on(runtime, connect, NULL) == WK_OK)
    wk_listener_release(listener);

    wk_command command = {.size = sizeof command,
                          .arguments = (const char *[]){"printf", "hello", NULL},
                          .stdio = {WK_STDIO_NULL, WK_STDIO_PIPE, WK_STDIO_NULL}};
    wk_value ended;
    EXPECT(wk_runtime_block_on(runtime, wk_process_run(handle, &command, wk_nil()), &ended) == 0)
    EXPECT(strcmp(ended.as.list.items[1].as.string.data, "hello") == 0)
    wk_value_drop(&ended);
    return NULL;
}

WK_API const char *plugin_check(wk_runtime *runtime) {
    EXPECT(wk_version() >> 16 == WK_VERSION_MAJOR && wk_version() >= WK_VERSION)
    const char *failure = check_values();
    failure = failure ? failure : check_an_executor_of_our_own();
    failure = failure ? failure : check_a_runtime_of_our_own();
    return failure ? failure : check_the_loaders_runtime(runtime);
}
