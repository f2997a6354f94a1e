/* Reads of files that the harness has made, and has taken out of the page cache. */
#include "workloads.h"

#include <fcntl.h>
#include <limits.h>

enum { PAGE = 4096 };

typedef struct reader {
    wk_stream *file;
    wk_future read;
    long done;
    long pages;
} reader;

static wk_poll poll_reader(void *state, wk_context *cx, wk_value *out) {
    reader *self = state;
    for (; self->done < self->pages; self->done++) {
        if (!self->read.vtable) {
            self->read = wk_stream_read_at(self->file, (uint64_t)self->done * PAGE, PAGE);
        }
        wk_poll outcome = wk_future_poll(self->read, cx, out);
        if (outcome != WK_READY) {
            return outcome;
        }
        require(out->as.string.length == PAGE && out->as.string.data[PAGE - 1] == '\n');
        wk_value_drop(out);
        wk_future_drop(&self->read);
    }
    return WK_READY;
}

/* With read-ahead off, each read goes to the disk. */
static wk_stream *open_pages(wk_runtime *runtime, long index) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%ld", getenv("BENCH_DIRECTORY"), index);
    wk_value opened;
    wk_future opening = wk_fs_open(wk_runtime_handle(runtime), path, WK_FILE_READ, 0, 0);
    require(wk_runtime_block_on(runtime, opening, &opened) == WK_OK);
    wk_stream *file = wk_stream_take(&opened);
    require(posix_fadvise(wk_stream_fd(file), 0, 0, POSIX_FADV_RANDOM) == 0);
    return file;
}

double run_read_pages(wk_runtime *runtime, long count, long width) {
    static const wk_future_vtable vtable = SEND_VTABLE(poll_reader, NULL);
    reader *readers = allocate(width, sizeof *readers);
    wk_future *joins = allocate(width, sizeof *joins);
    double start = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    for (long i = 0; i < width; i++) {
        readers[i] = (reader){.file = open_pages(runtime, i), .pages = count / width};
    }
    for (long i = 0; i < width; i++) {
        wk_join *join;
        wk_future reading = {&readers[i], &vtable};
        require(wk_spawn(wk_runtime_handle(runtime), reading, &join) == WK_OK);
        joins[i] = wk_join_owned(join);
    }
    require(wk_runtime_block_on(runtime, wk_join_all(joins, (size_t)width), NULL) == WK_OK);
    double cost = (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start) / (double)count;
    free(joins);
    free(readers);
    return cost;
}
