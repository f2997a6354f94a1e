/* The ring: when it is used, what the kernel may refuse, and calls that are in flight on it.
 *
 * The library's calls of two of liburing's functions come here first, since it is linked
 * statically. They restrict the real ring, or edit its entries before the kernel sees them. */
#include "io_support.h"

#include <dlfcn.h>
#include <liburing.h>
#include <poll.h>
#include <sys/ioctl.h>

static struct {
    bool refuses_setup;
    atomic_bool refuses_submissions;
    uint8_t refused_operation; /* or IORING_OP_NOP */
    unsigned longest_transfer; /* or 0 */
    atomic_int stand_in;       /* the next read or write goes to this fd, unless it is 0 */
    atomic_int setups;
    atomic_int largest_batch;
} kernel;

/* A slow disk: the kernel waits on this pipe, with the library's buffer. */
static int slow[2];

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int io_uring_queue_init_params(unsigned size, struct io_uring *ring, struct io_uring_params *with) {
    int (*real)(unsigned, struct io_uring *, struct io_uring_params *);
    *(void **)&real = dlsym(RTLD_NEXT, "io_uring_queue_init_params");
    kernel.setups++;
    with->flags |= kernel.refused_operation ? IORING_SETUP_R_DISABLED : 0;
    int result = kernel.refuses_setup ? -EPERM : real(size, ring, with);
    if (result == 0 && kernel.refused_operation) {
        struct io_uring_restriction allowed[IORING_OP_LINKAT + 1] = {
            {.opcode = IORING_RESTRICTION_SQE_FLAGS_ALLOWED, .sqe_flags = IOSQE_ASYNC}};
        for (int operation = 0; operation < IORING_OP_LINKAT; operation++) {
            allowed[operation + 1].opcode = IORING_RESTRICTION_SQE_OP;
            allowed[operation + 1].sqe_op =
                (uint8_t)(operation == kernel.refused_operation ? 0 : operation);
        }
        unsigned fd = (unsigned)ring->ring_fd;
        assert_ok(io_uring_register(fd, IORING_REGISTER_RESTRICTIONS, allowed, COUNT_OF(allowed)));
        assert_ok(io_uring_register(fd, IORING_REGISTER_ENABLE_RINGS, NULL, 0));
    }
    return result;
}

int io_uring_submit(struct io_uring *ring) {
    int (*real)(struct io_uring *);
    *(void **)&real = dlsym(RTLD_NEXT, "io_uring_submit");
    for (unsigned index = ring->sq.sqe_head; index != ring->sq.sqe_tail; index++) {
        struct io_uring_sqe *entry = &ring->sq.sqes[index & *ring->sq.kring_mask];
        if (entry->opcode == IORING_OP_READ || entry->opcode == IORING_OP_WRITE) {
            int stand_in = atomic_exchange(&kernel.stand_in, 0);
            entry->fd = stand_in ? stand_in : entry->fd;
            if (kernel.longest_transfer && entry->len > kernel.longest_transfer) {
                entry->len = kernel.longest_transfer;
            }
        }
    }
    int count = kernel.refuses_submissions ? -EPERM : real(ring);
    kernel.largest_batch = count > kernel.largest_batch ? count : kernel.largest_batch;
    return count;
}

/* The pool's reads are cut short too. */
ssize_t read(int fd, void *bytes, size_t length) {
    ssize_t (*real)(int, void *, size_t);
    *(void **)&real = dlsym(RTLD_NEXT, "read");
    size_t most = kernel.longest_transfer ? kernel.longest_transfer : length;
    return real(fd, bytes, length < most ? length : most);
}

ssize_t pread(int fd, void *bytes, size_t length, off_t offset) {
    ssize_t (*real)(int, void *, size_t, off_t);
    *(void **)&real = dlsym(RTLD_NEXT, "pread");
    size_t most = kernel.longest_transfer ? kernel.longest_transfer : length;
    return real(fd, bytes, length < most ? length : most, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static wk_metrics metrics(void) {
    wk_metrics all = {.size = sizeof all};
    assert_ok(wk_handle_metrics(wk_runtime_handle(runtime), &all));
    return all;
}

static void start_anew(wk_runtime_config config) {
    config.size = sizeof config;
    wk_handle_leave(NULL);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    wk_runtime_free(runtime);
    assert_ok(wk_runtime_new(&config, &runtime));
    wk_handle_enter(wk_runtime_handle(runtime));
}

static int set_up(void **state) {
    memset(&kernel, 0, sizeof kernel);
    open_runtime(state);
    int file = open("file", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return write(file, "on the disk\n", 12) == 12 && close(file) == 0 ? pipe(slow) : -1;
}

static int tear_down(void **state) {
    close(slow[0]);
    close(slow[1]);
    if (runtime) {
        assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    }
    return close_runtime(state);
}

#define RING_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Skips the test where the machine has no ring to give, or no local disk. */
static wk_stream *open_on_ring(uint32_t how) {
    wk_stream *file = stream_of(wk_fs_open(NULL, "file", how, 0600, 0));
    if (metrics().file_backend != WK_FILES_RING || !wk_stream_is_local_file(file)) {
        wk_stream_release(file);
        skip();
    }
    return file;
}

static void use_every_operation(void) {
    assert_ok(run(wk_fs_make_directory(NULL, "made", 0700, false)));
    assert_ok(run(wk_fs_write(NULL, "made/a", bytes_of("first line\n"), WK_FILE_CREATE, 0600)));
    assert_ok(run(wk_fs_rename(NULL, "made/a", "made/b")));
    assert_ok(run(wk_fs_symlink(NULL, "b", "made/link")));
    wk_value facts = result_of(wk_fs_stat(NULL, "made/link", false));
    assert_holds(field_of(&facts, "type"), "link");
    wk_value_drop(&facts);
    wk_stream *file = stream_of(wk_fs_open(NULL, "made/link", WK_FILE_UPDATE, 0, 0));
    assert_gives(wk_stream_read_line(file), "first line");
    say(file, "second line");
    assert_ok(run(wk_stream_write_at(file, 0, bytes_of("FIRST"))));
    assert_ok(run(wk_stream_sync(file, true)));
    assert_gives(wk_stream_read_at(file, 3, 12), "ST line\nseco");
    assert_ok(run(wk_stream_close_file(file, true)));
    wk_stream_release(file);
    assert_gives(wk_fs_read(NULL, "made/b", 100), "FIRST line\nsecond line");
    assert_status(run(wk_fs_remove(NULL, "made", false)), WK_E_NOTEMPTY);
    assert_ok(run(wk_fs_remove(NULL, "made/b", false)));
    assert_fails(wk_fs_read(NULL, "made/link", 1), WK_E_NOENT, "made/link: ");
    assert_ok(run(wk_fs_remove(NULL, "made/link", false)));
    assert_ok(run(wk_fs_remove(NULL, "made", false)));
}

static void the_first_file_call_makes_the_ring_and_no_call_needs_the_pool(void **state) {
    (void)state;
    assert_ok(run(wk_sleep(NULL, 1)));
    assert_int_equal(kernel.setups, 0);
    assert_int_equal(metrics().file_backend, WK_FILES_UNUSED);
    wk_stream_release(open_on_ring(WK_FILE_READ));
    use_every_operation();
    assert_int_equal(kernel.setups, 1);
    assert_int_equal(metrics().blocking_threads, 0);
    assert_int_equal(metrics().io_sources, 0);
}

static void a_flag_or_the_environment_forces_the_pool(void **state) {
    (void)state;
    assert_int_equal(setenv("WAKEFUL_FILES", "pool", 1), 0);
    use_every_operation();
    assert_int_equal(unsetenv("WAKEFUL_FILES"), 0);
    assert_int_equal(metrics().file_backend, WK_FILES_POOL);
    start_anew((wk_runtime_config){.flags = WK_RUNTIME_NO_RING});
    use_every_operation();
    assert_int_equal(metrics().file_backend, WK_FILES_POOL);
    assert_int_equal(kernel.setups, 0);
}

static void the_pool_takes_over_from_a_ring_that_is_refused(void **state) {
    (void)state;
    for (int moment = 0; moment < 3; moment++) {
        kernel.refuses_setup = moment == 0;
        kernel.refuses_submissions = moment == 1;
        if (moment == 2) {
            wk_stream_release(open_on_ring(WK_FILE_READ));
            kernel.refuses_submissions = true;
        }
        use_every_operation();
        assert_int_equal(metrics().file_backend, WK_FILES_POOL);
        assert_int_equal(kernel.setups, moment + 1);
        start_anew((wk_runtime_config){0});
    }
}

static void the_pool_makes_an_operation_that_the_kernel_refuses(void **state) {
    (void)state;
    static const uint8_t operations[] = {IORING_OP_OPENAT,   IORING_OP_CLOSE,    IORING_OP_READ,
                                         IORING_OP_WRITE,    IORING_OP_FSYNC,    IORING_OP_STATX,
                                         IORING_OP_RENAMEAT, IORING_OP_UNLINKAT, IORING_OP_MKDIRAT,
                                         IORING_OP_SYMLINKAT};
    wk_stream_release(open_on_ring(WK_FILE_READ));
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        start_anew((wk_runtime_config){0});
        kernel.refused_operation = operations[i];
        use_every_operation();
        assert_int_equal(metrics().file_backend, WK_FILES_RING);
        assert_true(metrics().blocking_threads > 0);
    }
}

static void short_reads_and_writes_change_no_result(void **state) {
    (void)state;
    kernel.longest_transfer = 3;
    use_every_operation();
    start_anew((wk_runtime_config){.flags = WK_RUNTIME_NO_RING});
    use_every_operation();
}

static void the_calls_of_one_turn_are_submitted_together(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    wk_future reads[32];
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        reads[i] = in_background(wk_stream_read_at(file, 3, 3));
    }
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        assert_gives(reads[i], "the");
    }
    assert_int_equal(kernel.largest_batch, COUNT_OF(reads));
    wk_stream_release(file);
}

static wk_poll poll_just_once(void *call, wk_context *cx, wk_value *out) {
    (void)cx, (void)out;
    assert_status(step(call), WK_E_AGAIN);
    return WK_READY;
}

/* Polls the future once on the runtime, and leaves it with the test. */
static void begin_on_ring(manual *call, wk_future future, int stand_in) {
    static const wk_future_vtable vtable = {.size = sizeof vtable, .poll = poll_just_once};
    *call = (manual){.future = future};
    kernel.stand_in = stand_in;
    assert_ok(run((wk_future){call, &vtable}));
    assert_int_equal(metrics().ring_jobs, 1);
}

static void let_disk_answer(void) {
    assert_int_equal(write(slow[1], "late\n", 5), 5);
}

static void a_dropped_read_keeps_its_buffer_and_what_it_reads(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    manual reading;
    begin_on_ring(&reading, wk_stream_read_line(file), slow[0]);
    wk_future_drop(&reading.future);
    let_disk_answer();
    assert_gives(wk_stream_read_line(file), "late");
    wk_stream_release(file);
}

static void a_read_in_flight_outlasts_its_stream_and_its_runtime(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    manual reading;
    begin_on_ring(&reading, wk_stream_read_at(file, 0, 5), slow[0]);
    discard(&reading);
    wk_stream_release(file);
    assert_status(wk_runtime_shutdown(runtime, 0, 0), WK_E_TIMEOUT);
    wk_handle_leave(NULL);
    wk_runtime_free(runtime);
    runtime = NULL;
    let_disk_answer(); /* the teardown then finds the buffer and the ring released */
}

static void fill_slow_disk(void) {
    static char page[4096];
    assert_int_equal(fcntl(slow[1], F_SETPIPE_SZ, sizeof page), sizeof page);
    assert_int_equal(write(slow[1], page, sizeof page), sizeof page);
}

static void *make_room(void *unused) {
    char page[4096];
    return read(slow[0], page, sizeof page) > 0 ? unused : NULL;
}

static void assert_slow_disk_has(int expected) {
    int count = 0;
    assert_int_equal(ioctl(slow[0], FIONREAD, &count), 0);
    assert_int_equal(count, expected);
}

static void a_begun_write_ends_though_it_is_cancelled_and_nobody_drives(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_WRITE);
    manual writing;
    fill_slow_disk();
    begin_on_ring(&writing, wk_stream_write_at(file, 0, bytes_of("whole")), slow[1]);
    assert_true(wk_future_cancel(writing.future));
    assert_status(step(&writing), WK_E_AGAIN);
    make_room(NULL);
    assert_ok(wk_block_on(writing.future, NULL));
    assert_slow_disk_has(5);
    wk_stream_release(file);
}

static void *make_room_once_closing(void *unused) {
    while (!wk_handle_is_closed(wk_runtime_handle(runtime))) {
        sched_yield();
    }
    return make_room(unused);
}

static void shutdown_waits_for_the_last_write_of_a_closed_file(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_WRITE);
    manual writing;
    fill_slow_disk();
    begin_on_ring(&writing, wk_stream_write(file, "last", 4), slow[1]);
    wk_stream_close(file);
    discard(&writing);
    wk_stream_release(file);
    pthread_t disk = start_thread(make_room_once_closing, NULL);
    assert_ok(wk_runtime_shutdown(runtime, 0, WK_FOREVER));
    assert_slow_disk_has(4);
    join_thread(disk);
}

static void a_jumping_clock_waits_for_a_call_in_flight(void **state) {
    (void)state;
    start_anew((wk_runtime_config){.clock = WK_CLOCK_JUMPING});
    wk_stream *file = open_on_ring(WK_FILE_READ);
    uint64_t start = wk_now(NULL);
    kernel.stand_in = slow[0];
    wk_future reading = in_background(wk_timeout(NULL, WK_SECOND, wk_stream_read_line(file)));
    assert_true(wk_runtime_fd(runtime) >= 0); /* so that no thread of the pool holds the clock */
    for (int ticks = 0; ticks < 5; ticks++) {
        assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    }
    assert_int_equal(metrics().blocking_jobs, 0);
    assert_int_equal(wk_now(NULL), start);
    let_disk_answer();
    assert_gives(reading, "late");
    wk_stream_release(file);
}

static void count_wake(void *wakes) {
    gate_open(wakes);
}

static void a_completion_wakes_a_host_that_ticks(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    struct pollfd driver = {.fd = wk_runtime_fd(runtime), .events = POLLIN};
    for (int has_callback = 0; has_callback < 2; has_callback++) {
        static gate wakes;
        wk_runtime_set_wake(runtime, has_callback ? count_wake : NULL, (void *)&wakes);
        kernel.stand_in = slow[0];
        wk_join *join;
        assert_ok(wk_spawn(NULL, wk_stream_read_line(file), &join));
        do {
            assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
        } while (!has_callback && poll(&driver, 1, 0) > 0);
        assert_int_equal(metrics().ring_jobs, 1);
        wakes = 0;
        let_disk_answer();
        if (has_callback) {
            gate_wait(&wakes);
        } else {
            assert_int_equal(poll(&driver, 1, -1), 1);
            assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
            assert_true(wk_task_is_done(wk_join_task(join)));
            assert_int_equal(metrics().blocking_threads, 0);
        }
        assert_gives(wk_join_owned(join), "late");
    }
    wk_stream_release(file);
}

static void *tick_once(void *unused) {
    (void)unused;
    return status_result(wk_runtime_tick(runtime, WK_FOREVER, NULL));
}

/* The kernel gives up the request of a thread that ends, and the real file is read in its place. */
static void a_call_survives_the_thread_that_submitted_it(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    assert_true(wk_runtime_fd(runtime) >= 0);
    kernel.stand_in = slow[0];
    wk_future reading = in_background(wk_stream_read_line(file));
    assert_ok(join_thread(start_thread(tick_once, NULL)));
    assert_int_equal(kernel.stand_in, 0);
    let_disk_answer();
    wk_value line = result_of(reading);
    assert_holds(&line, line.as.string.length == 4 ? "late" : "on the disk");
    wk_value_drop(&line);
    use_every_operation();
    wk_stream_release(file);
}

static int use_files_in_child(void *reading) {
    wk_future_drop(&((manual *)reading)->future);
    if (run(wk_fs_read(NULL, "file", 100)) != WK_E_FORKED || wk_runtime_new(NULL, &runtime)) {
        return 1;
    }
    wk_handle_enter(wk_runtime_handle(runtime));
    wk_metrics all = {.size = sizeof all};
    return run(wk_fs_read(NULL, "file", 100)) || wk_handle_metrics(NULL, &all) ||
           all.file_backend != WK_FILES_RING;
}

static void a_forked_child_leaves_the_ring_to_its_parent_and_makes_its_own(void **state) {
    (void)state;
    wk_stream *file = open_on_ring(WK_FILE_READ);
    assert_true(wk_runtime_fd(runtime) >= 0);
    kernel.stand_in = slow[0];
    manual reading = {.future = in_background(wk_stream_read_line(file))};
    assert_ok(wk_runtime_tick(runtime, WK_FOREVER, NULL));
    assert_int_equal(in_forked_child(use_files_in_child, &reading), 0);
    let_disk_answer();
    assert_gives(reading.future, "late");
    wk_stream_release(file);
}

static int exit_during_a_read(void *unused) {
    (void)unused;
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return 1;
    }
    wk_handle_enter(wk_runtime_handle(runtime));
    kernel.stand_in = slow[0];
    wk_status status = run(wk_timeout(NULL, WK_SECOND / 50, wk_fs_read(NULL, "file", 100)));
    wk_runtime_free(runtime);
    return status != WK_E_TIMEOUT;
}

static void a_stalled_read_holds_up_no_timeout_and_no_exit(void **state) {
    (void)state;
    wk_stream_release(open_on_ring(WK_FILE_READ));
    assert_int_equal(in_forked_child(exit_during_a_read, NULL), 0);
}

int main(void) {
    unsetenv("WAKEFUL_FILES");
    const struct CMUnitTest tests[] = {
        RING_TEST(the_first_file_call_makes_the_ring_and_no_call_needs_the_pool),
        RING_TEST(a_flag_or_the_environment_forces_the_pool),
        RING_TEST(the_pool_takes_over_from_a_ring_that_is_refused),
        RING_TEST(the_pool_makes_an_operation_that_the_kernel_refuses),
        RING_TEST(short_reads_and_writes_change_no_result),
        RING_TEST(the_calls_of_one_turn_are_submitted_together),
        RING_TEST(a_dropped_read_keeps_its_buffer_and_what_it_reads),
        RING_TEST(a_read_in_flight_outlasts_its_stream_and_its_runtime),
        RING_TEST(a_begun_write_ends_though_it_is_cancelled_and_nobody_drives),
        RING_TEST(shutdown_waits_for_the_last_write_of_a_closed_file),
        RING_TEST(a_jumping_clock_waits_for_a_call_in_flight),
        RING_TEST(a_completion_wakes_a_host_that_ticks),
        RING_TEST(a_call_survives_the_thread_that_submitted_it),
        NOT_ON_WINDOWS("fork",
                       RING_TEST(a_forked_child_leaves_the_ring_to_its_parent_and_makes_its_own)),
        RING_TEST(a_stalled_read_holds_up_no_timeout_and_no_exit),
    };
    return cmocka_run_group_tests(tests, enter_scratch_directory, leave_scratch_directory);
}
