/* Runs the programs of examples/c as a user would. */
#include "sync_support.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* examples/CMakeLists.txt sets it. */
#ifndef EXAMPLES
#define EXAMPLES "."
#endif

typedef struct program {
    pid_t pid;
    FILE *output;
    char first_line[256];
} program;

/* Returns once the program has printed a line, on either stream. `argument` may be NULL. */
static program launch(char *path, char *argument) {
    program self = {0};
    int ends[2];
    posix_spawn_file_actions_t actions;
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    char *arguments[] = {path, argument, NULL};
    assert_int_equal(posix_spawn(&self.pid, path, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    self.output = fdopen(ends[0], "r");
    assert_non_null(fgets(self.first_line, sizeof self.first_line, self.output));
    return self;
}

/* The program must have nothing more to say. */
static int exit_code(program *self) {
    char rest[4096] = "";
    rest[fread(rest, 1, sizeof rest - 1, self->output)] = '\0';
    fclose(self->output);
    int ending = -1;
    assert_int_equal(waitpid(self->pid, &ending, 0), self->pid);
    assert_string_equal(rest, "");
    assert_true(WIFEXITED(ending));
    return WEXITSTATUS(ending);
}

static void the_first_future_prints_its_sum(void **state) {
    (void)state;
    program example = launch(EXAMPLES "/first_future", NULL);
    assert_string_equal(example.first_line, "the sum is 500000500000\n");
    assert_int_equal(exit_code(&example), 0);
}

enum { CLIENTS = 16, MESSAGE_BYTES = 100000 };

static void check_echo(wk_runtime *runtime, wk_stream *stream, int seed) {
    static char message[MESSAGE_BYTES];
    for (int index = 0; index < MESSAGE_BYTES; index++) {
        message[index] = (char)((index + seed) % 101);
    }
    wk_future halves[] = {wk_stream_read_exact(stream, MESSAGE_BYTES),
                          wk_stream_write(stream, message, MESSAGE_BYTES)};
    wk_value results;
    assert_ok(wk_runtime_block_on(runtime, wk_join_all(halves, 2), &results));
    assert_int_equal(results.as.list.items[0].as.string.length, MESSAGE_BYTES);
    assert_memory_equal(results.as.list.items[0].as.string.data, message, MESSAGE_BYTES);
    wk_value_drop(&results);
}

/* Stops the server while half of its clients are still connected. */
static void check_server(wk_runtime *runtime, char *path, int stop_signal) {
    static const char banner[] = "listening on 127.0.0.1:";
    program server = launch(path, NULL);
    assert_memory_equal(server.first_line, banner, strlen(banner));
    uint16_t port = (uint16_t)strtoul(server.first_line + strlen(banner), NULL, 10);
    wk_stream *streams[CLIENTS];
    for (int index = 0; index < CLIENTS; index++) {
        wk_value stream;
        assert_ok(
            wk_runtime_block_on(runtime, wk_tcp_connect(NULL, "127.0.0.1", port, NULL), &stream));
        streams[index] = wk_stream_take(&stream);
    }
    for (int index = CLIENTS - 1; index >= 0; index--) {
        check_echo(runtime, streams[index], index);
        if (index % 2) {
            wk_stream_close(streams[index]);
        }
    }
    assert_int_equal(kill(server.pid, stop_signal), 0);
    assert_int_equal(exit_code(&server), 0);
    for (int index = 0; index < CLIENTS; index++) {
        wk_stream_release(streams[index]);
    }
}

static void the_echo_server_echoes_until_it_is_interrupted(void **state) {
    check_server(*state, EXAMPLES "/echo_server", SIGINT);
}

static void the_per_core_server_echoes_until_it_is_terminated(void **state) {
    check_server(*state, EXAMPLES "/per_core_server", SIGTERM);
}

static void a_server_explains_a_bad_port_and_a_taken_one(void **state) {
    program server = launch(EXAMPLES "/echo_server", "65536");
    assert_non_null(strstr(server.first_line, "usage"));
    assert_int_equal(exit_code(&server), 2);

    wk_listener *listener;
    wk_address address;
    char port[8];
    assert_ok(wk_tcp_listen(wk_runtime_handle(*state), "127.0.0.1", 0, NULL, &listener));
    assert_ok(wk_listener_address(listener, &address));
    snprintf(port, sizeof port, "%u", address.port);
    server = launch(EXAMPLES "/per_core_server", port);
    assert_non_null(strstr(server.first_line, "EADDRINUSE"));
    assert_int_equal(exit_code(&server), 1);
    wk_listener_release(listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(the_first_future_prints_its_sum),
        RUNTIME_TEST(the_echo_server_echoes_until_it_is_interrupted),
        RUNTIME_TEST(the_per_core_server_echoes_until_it_is_terminated),
        RUNTIME_TEST(a_server_explains_a_bad_port_and_a_taken_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
