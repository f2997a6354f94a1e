/* Random writes, half-closes, closes and ends of the runtime, against a slow peer that talks back.
 * The peer gets every byte of each write that succeeded, and can tell a cut stream from a whole
 * one.
 *
 * WAKEFUL_SEED is the first seed, and WAKEFUL_ROUNDS their number. */
#include "connection_support.h"

#include <inttypes.h>
#include <signal.h>
#include <wakeful/socket.h>

enum { LONGEST_STREAM = 1 << 20, MOST_WRITES = 5, DEFAULT_ROUNDS = 40 };

typedef enum ending { SHUTDOWN, DRAIN, FREE, ENDINGS } ending;

static char pattern[LONGEST_STREAM];

typedef struct writer {
    uint64_t random;
    wk_runtime *runtime;
    wk_stream *stream;
    size_t longest_write;
    bool reads;
    bool shuts_down;
    ending ending;

    size_t written; /* by the writes that succeeded */
    bool has_timed_out;
    wk_status failure;
} writer;

static uint64_t below(uint64_t *random, uint64_t bound) {
    uint64_t number = *random += UINT64_C(0x9e3779b97f4a7c15);
    number = (number ^ number >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    number = (number ^ number >> 27) * UINT64_C(0x94d049bb133111eb);
    return (number ^ number >> 31) % bound;
}

static size_t some_size(uint64_t *random, size_t most) {
    return 1 + below(random, below(random, 3) ? most : 100);
}

static void expect(writer *self, wk_status status) {
    self->failure = self->failure == WK_OK ? status : self->failure;
}

static void *write_and_end(void *data) {
    writer *self = data;
    wk_handle *handle = wk_runtime_handle(self->runtime);
    if (self->reads) {
        expect(self,
               wk_runtime_block_on(self->runtime, wk_stream_read_exact(self->stream, 1), NULL));
    }
    for (uint64_t left = below(&self->random, MOST_WRITES + 1); left && !self->has_timed_out;
         left--) {
        size_t length = some_size(&self->random, self->longest_write);
        wk_future write = wk_stream_write(self->stream, pattern + self->written, length);
        if (below(&self->random, 4) == 0) {
            write = wk_timeout(handle, 0, write);
        }
        wk_status status = wk_runtime_block_on(self->runtime, write, NULL);
        self->has_timed_out = status == WK_E_TIMEOUT;
        self->written += status == WK_OK ? length : 0;
        expect(self, self->has_timed_out ? WK_OK : status);
    }
    if (self->shuts_down) {
        wk_status status =
            wk_runtime_block_on(self->runtime, wk_stream_shutdown(self->stream), NULL);
        expect(self, self->has_timed_out && status == WK_E_CONNABORTED ? WK_OK : status);
    }
    if (below(&self->random, 2)) {
        wk_stream_close(self->stream);
    }
    wk_stream_release(self->stream);
    if (self->ending == SHUTDOWN) {
        expect(self, wk_runtime_shutdown(self->runtime, WK_FOREVER, 0));
    } else if (self->ending == DRAIN) {
        wk_future drain = wk_handle_drain(handle, WK_FOREVER, WK_FOREVER);
        expect(self, wk_runtime_block_on(self->runtime, drain, NULL));
    }
    wk_runtime_free(self->runtime);
    return NULL;
}

static void check(bool holds, uint64_t seed, const char *rule) {
    if (!holds) {
        fail_msg("WAKEFUL_SEED=%" PRIu64 ": %s", seed, rule);
    }
}

/* Gives the status that ends the reading. */
static wk_status read_slowly(wk_stream *stream, uint64_t *random, bool talks, size_t *total) {
    static char buffer[65536];
    for (;;) {
        if (below(random, 8) == 0) {
            assert_ok(run(wk_sleep(NULL, WK_MILLISECOND)));
        }
        if (talks && below(random, 3) == 0) {
            wk_context cx = wk_context_new((wk_waker){0});
            size_t count;
            (void)wk_stream_poll_write(stream, &cx, pattern, some_size(random, 20000), &count);
            (void)wk_stream_poll_flush(stream, &cx);
        }
        wk_value count;
        wk_future read = wk_stream_read(stream, buffer, some_size(random, sizeof buffer));
        wk_status status = wk_runtime_block_on(runtime, read, &count);
        if (status != WK_OK || count.as.integer == 0) {
            wk_value_drop(&count);
            return status;
        }
        if (memcmp(buffer, pattern + *total, (size_t)count.as.integer) != 0) {
            return WK_E_FAILED;
        }
        *total += (size_t)count.as.integer;
    }
}

static void play(uint64_t seed) {
    static const uint32_t buffers[] = {0, 4096, 32768};
    uint64_t random = seed;
    int kind = (int)below(&random, CONNECTION_KINDS);
    uint32_t buffer = buffers[below(&random, COUNT_OF(buffers))];
    bool talks = below(&random, 3) > 0;
    writer self = {.random = ~seed};
    self.longest_write = buffer == 4096 ? 30000 : LONGEST_STREAM / MOST_WRITES;
    self.reads = talks && below(&random, 3) > 0;
    self.shuts_down = below(&random, 3) == 0;
    self.ending = (ending)below(&random, ENDINGS);
    wk_runtime_config config = {.size = sizeof config, .clock = (uint32_t)below(&random, 3)};
    assert_ok(wk_runtime_new(&config, &self.runtime));
    pair ends = connect_ends(self.runtime, kind, buffer);
    self.stream = ends.near;
    if (kind & UNIX && buffer) {
        assert_ok(wk_stream_set_option(ends.near, WK_OPTION_SEND_BUFFER, (int32_t)buffer));
    }
    bool is_lent = seed % 4 == 1 && wk_stream_fd(ends.near) >= 0;
    if (talks) {
        say(ends.far, "request");
    }
    if (below(&random, 4) == 0) {
        assert_ok(run(wk_stream_shutdown(ends.far)));
    }

    pthread_t writing = start_thread(write_and_end, &self);
    size_t total = 0;
    wk_status end = read_slowly(ends.far, &random, talks, &total);
    wk_status again = run(wk_stream_read_exact(ends.far, 1));
    wk_stream_release(ends.far);
    join_thread(writing);

    bool is_graceful = self.ending != FREE;
    bool refuses_input = !(kind & TLS) && talks && !self.reads && !self.shuts_down;
    /* Its duplicates must live on, so it gets a plain close, and input may come just before. */
    bool close_met_input = is_lent && !(kind & TLS) && talks && end == WK_E_CONNRESET;
    check(end != WK_E_FAILED, seed, "the bytes are those that were written");
    check(self.failure == WK_OK, seed, wk_status_message(self.failure));
    check(again == end, seed, "a later read ends the same way");
    check(total >= self.written || !is_graceful, seed, "every write that succeeded arrives");
    check(end != WK_OK || total == self.written || (kind == UNIX && self.has_timed_out), seed,
          "a clean end follows only whole writes, and all of them");
    check(end == WK_OK || self.has_timed_out || !is_graceful || refuses_input || close_met_input,
          seed, "a whole stream ends cleanly");
}

static char hang_report[64];

static void report_hang(int signal_number) {
    (void)signal_number;
    (void)!write(STDERR_FILENO, hang_report, strlen(hang_report));
    abort();
}

/* The time limit is for each round, since there may be many. */
static void limit_round(uint64_t seed) {
    set_time_limit(60);
    (void)snprintf(hang_report, sizeof hang_report, "WAKEFUL_SEED=%" PRIu64 " hangs\n", seed);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang}, NULL);
}

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : fallback;
}

static void the_peer_gets_every_write_and_can_tell_a_cut(void **state) {
    (void)state;
    uint64_t random = 0;
    for (size_t i = 0; i < LONGEST_STREAM; i++) {
        pattern[i] = (char)below(&random, 256);
    }
    uint64_t first = setting("WAKEFUL_SEED", 1);
    uint64_t rounds = setting("WAKEFUL_ROUNDS", DEFAULT_ROUNDS);
    for (uint64_t round = 0; round < rounds; round++) {
        limit_round(first + round);
        play(first + round);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {NOT_ON_WINDOWS(
        "a close that resets", IO_TEST(the_peer_gets_every_write_and_can_tell_a_cut))};
    return cmocka_run_group_tests(tests, enter_directory_with_certificate, leave_scratch_directory);
}
