/* What Windows does in its own way: children, their pipes, the console and paths. There is no
 * shell to lean on, so this program is its own child: see `roles`. */
#include "io_support.h"

#include "sys/path.h"
#include "sys/windows/win32.h"

#define WORD "gr\xC3\xBC\xC3\x9F-\xE4\xB8\x96-\xF0\x9F\x8C\x8D"

enum { LARGE = 1 << 20 };

static char self[PATH_MAX];

#define CHILD(...)                                                                                 \
    (const char *const[]) {                                                                        \
        self, __VA_ARGS__, NULL                                                                    \
    }
#define COMMAND(...) (&(wk_command){sizeof(wk_command), __VA_ARGS__})

/* The child's side. Its checks end it with a code other than 0. */

static void print_wide(const wchar_t *text) {
    char narrow[PATH_MAX];
    assert_true(wk__win_narrow(text, -1, narrow, sizeof narrow) >= 0);
    printf("[%s]", narrow);
}

static int print_arguments(void) {
    extern int __wgetmainargs(int *, wchar_t ***, wchar_t ***, int, int *);
    int count;
    wchar_t **arguments;
    __wgetmainargs(&count, &arguments, &(wchar_t **){0}, false, &(int){0});
    for (int index = 2; index < count; index++) {
        print_wide(arguments[index]);
    }
    return 0;
}

static int print_surroundings(void) {
    wchar_t directory[PATH_MAX];
    for (wchar_t *each = GetEnvironmentStringsW(); *each; each += wcslen(each) + 1) {
        if (_wcsnicmp(each, L"wk_", 3) == 0) {
            print_wide(each);
        }
    }
    GetCurrentDirectoryW(PATH_MAX, directory);
    print_wide(wcsrchr(directory, L'\\') + 1);
    return 0;
}

static wk_stream *share(wk_fd fd) {
    wk_stream *stream;
    assert_ok(wk_stream_share_fd(NULL, fd, &stream));
    return stream;
}

/* It ends without a close, so what a write has reported must be in the pipe by then. */
static int copy_input(void) {
    assert_ok(run(wk_stream_write_value(share(1), result_of(wk_stream_read_all(share(0))))));
    say(share(2), "done");
    return 7;
}

static int linger(void) {
    say(share(1), "here\n");
    Sleep(INFINITE);
    return 0;
}

static int leave_a_child(void) {
    wk_process *process;
    assert_ok(wk_process_spawn(NULL, COMMAND(.arguments = CHILD("linger")), &process));
    return 0;
}

/* Its child gets a console of its own, which no other process shares. */
static int run_in_new_console(void) {
    FreeConsole();
    wk_process *process;
    assert_ok(wk_process_spawn(NULL, COMMAND(.arguments = CHILD(getenv("WK_ROLE"))), &process));
    return (int)integer_of(wk_process_wait(process));
}

static gate host_has_heard;

static BOOL WINAPI host_handler(DWORD event) {
    gate_open(&host_has_heard);
    return event == CTRL_C_EVENT;
}

static int press_control_c(void) {
    SetConsoleCtrlHandler(NULL, false);
    SetConsoleCtrlHandler(host_handler, true);
    wk_signal *watch;
    assert_ok(wk_signal_watch(NULL, SIGINT, WK_SIGNAL_ONCE, &watch));
    assert_true(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0));
    assert_int_equal(integer_of(wk_signal_next(watch)), SIGINT);
    assert_int_equal(host_has_heard, 0);
    assert_true(GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0));
    gate_wait(&host_has_heard);
    return 0;
}

static HANDLE open_console(const wchar_t *name) {
    return CreateFileW(name, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                       OPEN_EXISTING, 0, NULL);
}

static int use_console(void) {
    HANDLE screen = open_console(L"CONOUT$");
    HANDLE keyboard = open_console(L"CONIN$");
    wk_stream *output = share((wk_fd)screen);
    say(output, "a\xE4\xB8");
    say(output, "\x96");
    wchar_t shown[3] = {0};
    assert_true(ReadConsoleOutputCharacterW(screen, shown, 2, (COORD){0}, &(DWORD){0}));
    assert_memory_equal(shown, L"a\x4E16", sizeof shown);

    wk_stream *input = share((wk_fd)keyboard);
    char line[8] = {0};
    wk_future reading = in_background(wk_stream_read(input, line, sizeof line - 1));
    turn();
    for (const wchar_t *key = L"\xFCx\r"; *key; key++) {
        INPUT_RECORD press = {KEY_EVENT, .Event.KeyEvent = {true, 1, .uChar.UnicodeChar = *key}};
        press.Event.KeyEvent.wVirtualKeyCode = *key == L'\r' ? VK_RETURN : 0;
        assert_true(WriteConsoleInputW(keyboard, &press, 1, &(DWORD){0}));
    }
    assert_ok(run(reading));
    assert_string_equal(line, "\xC3\xBCx\n");
    return 0;
}

static const struct {
    const char *name;
    int (*play)(void);
} roles[] = {
    {"arguments", print_arguments}, {"surroundings", print_surroundings},
    {"copy", copy_input},           {"linger", linger},
    {"leave", leave_a_child},       {"console", run_in_new_console},
    {"press", press_control_c},     {"type", use_console},
};

/* The parent's side. */

static void assert_prints(const wk_command *command, const char *expected) {
    wk_value result = result_of(wk_process_run(NULL, command, wk_nil()));
    assert_holds(&result.as.list.items[2], "");
    assert_holds(&result.as.list.items[1], expected);
    assert_integer(result.as.list.items[0], 0);
    wk_value_drop(&result);
}

static void assert_refused(const wk_command *command, wk_status expected) {
    wk_process *process;
    assert_status(wk_process_spawn(NULL, command, &process), expected);
}

static void write_file(const char *path, const char *text) {
    assert_ok(run(wk_fs_write(NULL, path, bytes_of(text), WK_FILE_WRITE, 0666)));
}

static void arguments_stay_text(void **state) {
    (void)state;
    assert_prints(COMMAND(.arguments = CHILD("arguments", "", "two words", "\"", "a\\\"b", "end \\",
                                             "\\\\x\\\\", "%PATH%", "&|<>^", "*", "\t\n", WORD)),
                  "[][two words][\"][a\\\"b][end \\][\\\\x\\\\][%PATH%][&|<>^][*][\t\n][" WORD "]");
}

static void a_command_that_cannot_run_as_it_is_written_is_refused(void **state) {
    (void)state;
    static char too_long[40000];
    memset(too_long, 'x', sizeof too_long - 1);
    write_file("script.bat", "exit 0");
    write_file("notes.txt", "");
    assert_ok(run(wk_fs_copy(NULL, self, "planted.exe", WK_FILE_WRITE)));
    const struct {
        const char *program;
        wk_status status;
    } cases[] = {{"./script.bat", WK_E_UNSUPPORTED},
                 {"./script.BAT. ", WK_E_UNSUPPORTED},
                 {"./notes.txt", WK_E_NOEXEC},
                 {"planted", WK_E_NOENT},
                 {"", WK_E_NOENT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(COMMAND(.arguments = (const char *[]){cases[i].program, NULL}),
                       cases[i].status);
    }
    assert_refused(COMMAND(.arguments = CHILD(too_long)), WK_E_2BIG);
    assert_refused(COMMAND(.arguments = CHILD("\xFF")), WK_E_ILSEQ);
    assert_refused(COMMAND(.arguments = CHILD("copy"), .directory = "missing"), WK_E_NOENT);
    pair ends = unix_pair();
    assert_refused(
        COMMAND(.arguments = CHILD("copy"), .stdio = {WK_STDIO_STREAM}, .streams = {ends.near}),
        WK_E_UNSUPPORTED);
    release_pair(ends);
}

static void a_name_is_found_in_the_path(void **state) {
    (void)state;
    assert_prints(COMMAND(.arguments = (const char *[]){"cmd", "/c", "echo one", NULL}), "one\r\n");
}

static void the_child_gets_its_variables_and_its_directory(void **state) {
    (void)state;
    assert_ok(run(wk_fs_make_directory(NULL, WORD, 0777, false)));
    SetEnvironmentVariableW(L"WK_KEPT", L"1");
    SetEnvironmentVariableW(L"WK_CHANGED", L"old");
    SetEnvironmentVariableW(L"WK_REMOVED", L"1");
    const char *changes[] = {"wk_changed=" WORD, "wk_removed", "WK_ADDED=", NULL};
    wk_command command = {sizeof command, 0, CHILD("surroundings"), changes, WORD};
    assert_prints(&command, "[WK_ADDED=][wk_changed=" WORD "][WK_KEPT=1][" WORD "]");
    command.flags = WK_PROCESS_CLEAR_ENVIRONMENT;
    assert_prints(&command, "[WK_ADDED=][wk_changed=" WORD "][" WORD "]");
}

static void more_than_a_pipe_holds_goes_through_standard_streams_unchanged(void **state) {
    (void)state;
    static char bytes[LARGE];
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (char)(i % 251);
    }
    wk_value input;
    assert_ok(wk_bytes(bytes, sizeof bytes, &input));
    wk_value result = result_of(wk_process_run(NULL, COMMAND(.arguments = CHILD("copy")), input));
    const wk_value *parts = result.as.list.items;
    assert_holds(&parts[2], "done");
    assert_integer(parts[0], 7);
    assert_int_equal(parts[1].as.string.length, sizeof bytes);
    assert_memory_equal(parts[1].as.string.data, bytes, sizeof bytes);
    wk_value_drop(&result);
}

static void one_childs_output_is_the_next_ones_input_and_ends_in_a_file(void **state) {
    (void)state;
    wk_process *first;
    assert_ok(wk_process_spawn(
        NULL, COMMAND(.arguments = CHILD("arguments", "x"), .stdio[1] = WK_STDIO_PIPE), &first));
    wk_stream *between = wk_process_take_stream(first, 1);
    wk_stream *file = stream_of(wk_fs_open(NULL, "log", WK_FILE_APPEND, 0666, 0));
    assert_ok(
        run(wk_process_run(NULL,
                           COMMAND(.arguments = CHILD("copy"),
                                   .stdio = {WK_STDIO_STREAM, WK_STDIO_STREAM, WK_STDIO_STDOUT},
                                   .streams = {between, file}),
                           wk_nil())));
    assert_int_equal(integer_of(wk_process_wait(first)), 0);
    assert_gives(wk_fs_read(NULL, "log", LARGE), "[x]done");
    wk_stream_release(file);
    wk_stream_release(between);
    wk_process_release(first);
}

/* Returns once some process has said "here". */
static wk_process *start(const char *role, uint32_t flags, wk_stream **output) {
    wk_process *process;
    assert_ok(wk_process_spawn(
        NULL, COMMAND(flags, CHILD(role), .stdio = {WK_STDIO_PIPE, WK_STDIO_PIPE}), &process));
    *output = wk_process_take_stream(process, 1);
    assert_gives(wk_stream_read_exact(*output, strlen("here\n")), "here\n");
    return process;
}

static void a_signal_that_ends_a_child_is_its_outcome_and_others_are_refused(void **state) {
    (void)state;
    static char bytes[LARGE];
    wk_stream *output;
    wk_process *process = start("linger", 0, &output);
    wk_stream *input = wk_process_take_stream(process, 0);
    wk_future writing = in_background(wk_stream_write(input, bytes, sizeof bytes));
    turn();
    assert_status(wk_process_kill(process, SIGSTOP), WK_E_UNSUPPORTED);
    assert_int_equal(integer_of(wk_process_terminate(process, WK_FOREVER)), -SIGTERM);
    assert_status(run(writing), WK_E_PIPE);
    assert_ok(wk_process_kill(process, SIGKILL));
    wk_stream_release(input);
    wk_stream_release(output);
    wk_process_release(process);
}

static void a_kill_reaches_the_whole_group(void **state) {
    (void)state;
    wk_stream *output;
    wk_process *process = start("leave", WK_PROCESS_GROUP, &output);
    assert_ok(wk_process_kill(process, SIGKILL));
    assert_gives(wk_stream_read_all(output), "");
    wk_stream_release(output);
    wk_process_release(process);
}

static void a_timeout_ends_a_command_and_leaves_nothing_waiting(void **state) {
    (void)state;
    wk_future running = wk_process_run(NULL, COMMAND(.arguments = CHILD("linger")), wk_nil());
    assert_status(run(wk_timeout(NULL, WK_MILLISECOND, running)), WK_E_TIMEOUT);
}

static void a_child_that_the_host_starts_can_be_followed(void **state) {
    (void)state;
    PROCESS_INFORMATION created;
    assert_true(CreateProcessA(NULL, (char[]){"cmd /c exit 5"}, NULL, NULL, false, 0, NULL, NULL,
                               &(STARTUPINFOA){sizeof(STARTUPINFOA)}, &created));
    wk_child *child;
    int32_t outcome;
    assert_ok(wk_child_new(0, &child));
    assert_ok(wk_child_adopt(child, (int32_t)created.dwProcessId));
    CloseHandle(created.hProcess);
    CloseHandle(created.hThread);
    assert_ok(run(wk_fd_ready(NULL, wk_child_fd(child), WK_READABLE)));
    assert_ok(wk_child_reap(child, &outcome));
    assert_int_equal(outcome, 5);
    wk_child_free(child);
}

static void a_watch_takes_control_c_and_then_gives_way_to_the_host(void **state) {
    (void)state;
    assert_prints(COMMAND(0, CHILD("console"), (const char *[]){"WK_ROLE=press", NULL}), "");
}

static void the_console_speaks_utf8(void **state) {
    (void)state;
    assert_prints(COMMAND(0, CHILD("console"), (const char *[]){"WK_ROLE=type", NULL}), "");
}

static void paths_are_utf8_and_take_either_separator(void **state) {
    (void)state;
    assert_ok(run(wk_fs_make_directory(NULL, "top\\middle/bottom", 0777, true)));
    write_file("top/middle\\" WORD, "a\r\n\x1A b");
    assert_true(GetFileAttributesW(L"top\\middle\\gr\xFC\xDF-\x4E16-\xD83C\xDF0D") !=
                INVALID_FILE_ATTRIBUTES);
    assert_gives(wk_fs_read(NULL, "top\\middle\\" WORD, LARGE), "a\r\n\x1A b");
    wk_value names = result_of(wk_fs_list(NULL, "top\\middle"));
    assert_holds(&names.as.list.items[1], WORD);
    wk_value_drop(&names);
    assert_status(run(wk_fs_read(NULL, "\xFF", LARGE)), WK_E_ILSEQ);

    assert_ok(run(wk_fs_set_permissions(NULL, "top/middle/" WORD, 0444)));
    wk_value whole = result_of(wk_fs_real_path(NULL, "top"));
    assert_memory_equal(whole.as.string.data + 1, ":/", 2);
    assert_ok(run(wk_fs_remove(NULL, whole.as.string.data, true)));
    assert_status(run(wk_fs_stat(NULL, "top", true)), WK_E_NOENT);
    wk_value_drop(&whole);
}

static void the_root_of_a_path_is_told_from_its_names(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"", "a/b"},
                                           {"/", "a"},
                                           {"C:", "a"},
                                           {"c:\\", "a"},
                                           {"//host/share/", "a"},
                                           {"//?/C:/", "a"},
                                           {"//?/UNC/h/s/", "a"},
                                           {"//host/share", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "%s%s", cases[i][0], cases[i][1]);
        assert_int_equal(wk__path_root_length(path), strlen(cases[i][0]));
    }
}

static void what_windows_lacks_is_unsupported(void **state) {
    (void)state;
    wk_listener *listener;
    wk_signal *watch;
    wk_socket_options shared_port = {sizeof shared_port, WK_SOCKET_REUSE_PORT};
    assert_status(wk_unix_listen(NULL, "socket", NULL, &listener), WK_E_UNSUPPORTED);
    assert_status(run(wk_unix_connect(NULL, "socket")), WK_E_UNSUPPORTED);
    assert_status(wk_tcp_listen(NULL, "127.0.0.1", 0, &shared_port, &listener), WK_E_UNSUPPORTED);
    assert_status(wk_signal_watch(NULL, SIGTERM, 0, &watch), WK_E_UNSUPPORTED);
    assert_status(run(wk_fs_watch(NULL, ".", 0)), WK_E_UNSUPPORTED);
}

typedef struct spinner {
    _Atomic uint64_t thread;
    atomic_ulong turns;
    atomic_bool may_end;
    bool stood_still;
    gate has_begun;
} spinner;

static void *spin(void *data) {
    spinner *busy = data;
    busy->thread = wk_thread_self();
    gate_open(&busy->has_begun);
    while (!busy->may_end) {
        busy->turns++;
    }
    return NULL;
}

static void look_at_spinner(void *data) {
    spinner *busy = data;
    unsigned long before = busy->turns;
    Sleep(5);
    busy->stood_still = busy->turns == before;
    busy->may_end = true;
}

static void a_paused_thread_stands_still_and_then_goes_on(void **state) {
    (void)state;
    spinner busy = {0};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, spin, &busy), 0);
    gate_wait(&busy.has_begun);
    assert_ok(wk_thread_pause(busy.thread, look_at_spinner, &busy));
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(busy.stood_still);
    assert_status(wk_thread_pause(wk_thread_self(), look_at_spinner, &busy), WK_E_INVALID);
}

int main(int count, char **arguments) {
    wchar_t path[PATH_MAX];
    GetModuleFileNameW(NULL, path, PATH_MAX);
    wk__win_narrow(path, -1, self, sizeof self);
    for (size_t i = 0; count > 1 && i < COUNT_OF(roles); i++) {
        if (strcmp(arguments[1], roles[i].name) == 0) {
            _setmode(_fileno(stdout), _O_BINARY);
            open_runtime(NULL);
            return roles[i].play();
        }
    }
    const struct CMUnitTest tests[] = {
        IO_TEST(arguments_stay_text),
        IO_TEST(a_command_that_cannot_run_as_it_is_written_is_refused),
        IO_TEST(a_name_is_found_in_the_path),
        IO_TEST(the_child_gets_its_variables_and_its_directory),
        IO_TEST(more_than_a_pipe_holds_goes_through_standard_streams_unchanged),
        IO_TEST(one_childs_output_is_the_next_ones_input_and_ends_in_a_file),
        IO_TEST(a_signal_that_ends_a_child_is_its_outcome_and_others_are_refused),
        IO_TEST(a_kill_reaches_the_whole_group),
        IO_TEST(a_timeout_ends_a_command_and_leaves_nothing_waiting),
        IO_TEST(a_child_that_the_host_starts_can_be_followed),
        IO_TEST(a_watch_takes_control_c_and_then_gives_way_to_the_host),
        IO_TEST(the_console_speaks_utf8),
        IO_TEST(paths_are_utf8_and_take_either_separator),
        IO_TEST(the_root_of_a_path_is_told_from_its_names),
        IO_TEST(what_windows_lacks_is_unsupported),
        IO_TEST(a_paused_thread_stands_still_and_then_goes_on),
    };
    return count > 1
               ? EXIT_FAILURE
               : cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
