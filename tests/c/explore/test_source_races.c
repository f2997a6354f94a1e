/* The races of I/O sources that are used from a thread that does not hold the Core. */
#include "scenario.h"

#include <fcntl.h>
#include <unistd.h>

static struct world {
    wk_runtime *runtime;
    wk_handle *handle;
    wk_io *io;
    int pipe[2];
    uint32_t flags;
    int bytes_to_read;
    int idle_polls;
} world;

static void begin(uint32_t flags) {
    world = (struct world){.flags = flags};
    expect(wk_runtime_new(NULL, &world.runtime) == WK_OK);
    world.handle = wk_handle_retain(wk_runtime_handle(world.runtime));
    expect(pipe2(world.pipe, O_NONBLOCK) == 0);
}

static wk_status watch_pipe(void) {
    return wk_io_new(world.handle, world.pipe[0], world.flags, 0, &world.io);
}

static void write_byte(void) {
    expect(write(world.pipe[1], "", 1) == 1);
}

/* Writes the next byte each time it has emptied the pipe. */
static wk_poll poll_reader(void *state, wk_context *cx, wk_value *out) {
    (void)state;
    wk_status status;
    while ((status = wk_io_poll(world.io, WK_READABLE, cx->waker)) == WK_OK) {
        world.idle_polls = 0;
        if (read(world.pipe[0], &(char){0}, 1) != 1) {
            wk_io_clear(world.io, WK_READABLE);
            write_byte();
        } else if (--world.bytes_to_read == 0) {
            return WK_READY;
        }
    }
    /* A waker that is registered during a wake is woken at once. So the reader spins while the
     * holder is pre-empted there, and a real scheduler would come back to the holder. */
    if (++world.idle_polls > 2) {
        explore_yield();
    }
    return status == WK_E_AGAIN ? WK_PENDING : wk_poll_fail(out, status);
}

static wk_status read_bytes(int count) {
    world.bytes_to_read = count;
    return wk_block_on(FUTURE(poll_reader), NULL);
}

static wk_poll poll_never(void *state, wk_context *cx, wk_value *out) {
    (void)state, (void)cx, (void)out;
    return WK_PENDING;
}

static void drive_until_shutdown(void) {
    expect(wk_runtime_block_on(world.runtime, FUTURE(poll_never), NULL) == WK_E_CLOSED);
}

static void shut_down(void) {
    expect(wk_runtime_shutdown(world.runtime, 0, 0) == WK_OK);
}

/* Thread 1 holds the Core and is parked, with the pipe armed. */
static void begin_with_holder(uint32_t flags) {
    begin(flags);
    expect(watch_pipe() == WK_OK);
    expect(wk_io_poll(world.io, WK_READABLE, (wk_waker){0}) == WK_E_AGAIN);
    explore_start(drive_until_shutdown);
    explore_let_others_block();
}

static void free_source(void) {
    wk_io_free(world.io);
    world.io = NULL;
}

static bool is_pipe_open(void) {
    return fcntl(world.pipe[0], F_GETFD) >= 0;
}

static void end(void) {
    explore_stop_preempting();
    explore_let_others_block();
    free_source();
    shut_down();
    explore_join();
    wk_runtime_free(world.runtime);
    wk_handle_release(world.handle);
    expect(is_pipe_open() == !(world.flags & WK_IO_OWNED));
    if (is_pipe_open()) {
        close(world.pipe[0]);
    }
    close(world.pipe[1]);
}

static void a_new_source_and_its_reader_against_park(void) {
    begin(WK_IO_OWNED);
    write_byte();
    explore_start(drive_until_shutdown);
    expect(watch_pipe() == WK_OK);
    expect(read_bytes(1) == WK_OK);
    end();
}

static void a_reader_arriving_against_an_event(void) {
    begin_with_holder(WK_IO_OWNED);
    wk_io_forget(world.io, WK_READABLE);
    write_byte();
    expect(read_bytes(1) == WK_OK);
    end();
}

/* The holder disarms a source whose event comes again before anybody has read. */
static void a_reader_waiting_again_against_disarming(void) {
    begin_with_holder(WK_IO_OWNED);
    write_byte();
    expect(read_bytes(2) == WK_OK);
    end();
}

static void free_against_an_event(uint32_t flags) {
    begin_with_holder(flags);
    write_byte();
    free_source();
    explore_let_others_block();
    expect(is_pipe_open() == !(flags & WK_IO_OWNED));
    end();
}

static void freeing_an_owned_source_against_an_event(void) {
    free_against_an_event(WK_IO_OWNED);
}

static void freeing_a_borrowed_source_against_an_event(void) {
    free_against_an_event(0);
}

static void freeing_a_source_against_its_own_queued_change(void) {
    begin(WK_IO_OWNED);
    explore_start(drive_until_shutdown);
    explore_let_others_block();
    expect(watch_pipe() == WK_OK);
    free_source();
    explore_let_others_block();
    expect(!is_pipe_open());
    end();
}

static void a_new_source_and_its_reader_against_shutdown(void) {
    begin(WK_IO_OWNED);
    explore_start(shut_down);
    wk_status status = watch_pipe();
    expect((status == WK_OK ? read_bytes(1) : status) == WK_E_CLOSED);
    end();
}

static void freeing_a_source_against_shutdown(void) {
    begin(WK_IO_OWNED);
    expect(watch_pipe() == WK_OK);
    expect(wk_runtime_block_on(world.runtime, wk_yield_now(), NULL) == WK_OK);
    explore_start(shut_down);
    free_source();
    end();
}

int main(int count, char **arguments) {
    race_read_arguments(count, arguments);
    const struct CMUnitTest tests[] = {
        RACE(a_new_source_and_its_reader_against_park),
        RACE(a_reader_arriving_against_an_event),
        RACE(a_reader_waiting_again_against_disarming),
        RACE(freeing_an_owned_source_against_an_event),
        RACE(freeing_a_borrowed_source_against_an_event),
        RACE(freeing_a_source_against_its_own_queued_change),
        RACE(a_new_source_and_its_reader_against_shutdown),
        RACE(freeing_a_source_against_shutdown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
