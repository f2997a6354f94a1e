/* Helpers for the tests of I/O. */
#ifndef TEST_IO_SUPPORT_H
#define TEST_IO_SUPPORT_H

#include "sync_support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The runtime of the running IO_TEST, which is entered and has a real clock. */
static wk_runtime *runtime;

#define IO_TEST(test) cmocka_unit_test_setup_teardown(test, open_runtime, close_runtime)

static inline int open_runtime(void **state) {
    checked_setup(state);
    assert_ok(wk_runtime_new(NULL, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
    return 0;
}

static inline int close_runtime(void **state) {
    wk_handle_leave(NULL);
    wk_runtime_free(runtime);
    return checked_teardown(state);
}

static inline wk_status run(wk_future future) {
    return wk_runtime_block_on(runtime, future, NULL);
}

static inline wk_value result_of(wk_future future) {
    wk_value result = wk_nil();
    if (wk_runtime_block_on(runtime, future, &result) != WK_OK) {
        fail_msg("%s", wk_error_message(&result));
    }
    return result;
}

static inline int64_t integer_of(wk_future future) {
    wk_value result = result_of(future);
    assert_int_equal(result.kind, WK_INTEGER);
    return result.as.integer;
}

static inline wk_stream *stream_of(wk_future future) {
    wk_value result = result_of(future);
    wk_stream *stream = wk_stream_take(&result);
    assert_non_null(stream);
    return stream;
}

static inline void assert_holds(const wk_value *value, const char *expected) {
    assert_true(value->kind == WK_BYTES || value->kind == WK_TEXT);
    assert_string_equal(value->as.string.data, expected);
    assert_int_equal(value->as.string.length, strlen(expected));
}

/* NULL stands for nil. */
static inline void assert_gives(wk_future future, const char *expected) {
    wk_value result = result_of(future);
    if (expected) {
        assert_holds(&result, expected);
    } else {
        assert_int_equal(result.kind, WK_NIL);
    }
    wk_value_drop(&result);
}

static inline void assert_fails(wk_future future, wk_status expected, const char *words) {
    wk_value error = wk_nil();
    assert_status(wk_runtime_block_on(runtime, future, &error), expected);
    if (!strstr(wk_error_message(&error), words)) {
        fail_msg("\"%s\" lacks \"%s\"", wk_error_message(&error), words);
    }
    wk_value_drop(&error);
}

static inline void say(wk_stream *stream, const char *text) {
    assert_ok(run(wk_stream_write(stream, text, strlen(text))));
}

static inline wk_value bytes_of(const char *text) {
    wk_value value;
    assert_ok(wk_bytes(text, strlen(text), &value));
    return value;
}

static inline const wk_value *field_of(const wk_value *map, const char *key) {
    static const wk_value nil;
    for (size_t i = 0; i < map->as.list.count; i += 2) {
        if (strcmp(map->as.list.items[i].as.string.data, key) == 0) {
            return &map->as.list.items[i + 1];
        }
    }
    return &nil;
}

/* Has the future run beside whatever the test awaits next. */
static inline wk_future in_background(wk_future future) {
    wk_join *join;
    assert_ok(wk_spawn(NULL, future, &join));
    return wk_join_owned(join);
}

/* Lets the driver see what is ready, and the tasks that it wakes run. */
static inline void turn(void) {
    assert_ok(run(wk_yield_now()));
    assert_ok(run(wk_yield_now()));
}

typedef struct pair {
    wk_stream *near;
    wk_stream *far;
} pair;

static inline pair unix_pair(void) {
    pair ends;
    assert_ok(wk_unix_pair(NULL, &ends.near, &ends.far));
    return ends;
}

static inline void release_pair(pair ends) {
    wk_stream_release(ends.near);
    wk_stream_release(ends.far);
}

/* For fail_each_allocation: runs the future and says whether it had memory. `out` may be NULL. */
static inline bool survives(wk_future future, wk_value *out) {
    wk_value result = wk_nil();
    bool succeeded = had_memory(wk_runtime_block_on(runtime, future, &result));
    if (succeeded && out) {
        *out = result;
    } else {
        wk_value_drop(&result);
    }
    return succeeded;
}

/* Runs `scenario` on a new runtime each time, with each of its allocations failed in turn. */
static inline void on_a_new_runtime(void *scenario) {
    if (had_memory(wk_runtime_new(NULL, &runtime))) {
        wk_handle_enter(wk_runtime_handle(runtime));
        (*(void (**)(void))scenario)();
        wk_handle_leave(NULL);
        assert_ok(wk_runtime_shutdown(runtime, WK_FOREVER, WK_FOREVER));
        wk_runtime_free(runtime);
    }
}

static inline void starve(void (*scenario)(void)) {
    fail_each_allocation(on_a_new_runtime, (void *)&scenario);
}

/* Runs `body` in a forked child, and gives what wk_process_wait would. */
static inline int in_forked_child(int (*body)(void *data), void *data) {
    (void)fflush(NULL);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        _exit(body(data));
    }
    int report = 0;
    assert_int_equal(waitpid(pid, &report, 0), pid);
    return WIFSIGNALED(report) ? -WTERMSIG(report) : WEXITSTATUS(report);
}

/* A group's fixture: its tests run in a new, empty directory, which is removed afterwards. */
static char scratch_directory[] = SCRATCH "/wakeful-test-XXXXXX";

static inline int enter_scratch_directory(void **state) {
    (void)state;
    return mkdtemp(scratch_directory) ? chdir(scratch_directory) : -1;
}

static inline int leave_scratch_directory(void **state) {
    assert_int_equal(chdir(".."), 0);
    open_runtime(state);
    assert_ok(run(wk_fs_remove(NULL, scratch_directory, true)));
    return close_runtime(state);
}

/* Whether the system recalls how a child ended after the host has reaped it. */
static inline bool keeps_exit_codes(void) {
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    char *rest;
    long major = strtol(system.release, &rest, 10);
    return WK__LINUX && !IS_EMULATED && major * 1000 + strtol(rest + 1, NULL, 10) >= 6015;
}

#endif
