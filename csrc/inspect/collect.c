/* Gathering a runtime's tasks into a dump, from any thread.
 *
 * Tasks are read only by their holder, or in a snapshot. So a thread that is not the holder takes
 * the Core if it is free, or else asks the holder with a job, and takes a snapshot if no answer
 * comes. It also takes one if sets of other threads are attached. */
#include "base/alloc.h"
#include "inspect/dump.h"
#include "runtime/core.h"
#include "runtime/local_set.h"
#include "sys/snapshot.h"
#include "task/describe.h"

#include <wakeful/metrics.h>

enum { SNAPSHOT_TRIES = 3, CHUNK = 32 * 1024 };

/* Pools nest only a few deep, and links may form a circle. */
enum { MOST_LINKS = 4 };

wk_status wk_dump_new(wk_dump **out) {
    if (!out) {
        return WK_E_INVALID;
    }
    *out = wk__new(wk_dump);
    return *out ? WK_OK : WK_E_NO_MEMORY;
}

void wk_dump_free(wk_dump *dump) {
    if (dump) {
        wk__buffer_clear(&dump->description.log);
        wk__delete(dump);
    }
}

uint64_t wk_dump_running(const wk_dump *dump) {
    return dump ? dump->running : 0;
}

void wk_dump_add_task(wk_dump *dump, wk_task *task) {
    if (task && !wk_task_is_done(task)) {
        wk__task_describe(task, task == wk_task_current(), &dump->description);
    }
}

wk_description *wk_dump_describe(wk_dump *dump, uint64_t key, uint32_t state) {
    if (!dump) {
        return NULL;
    }
    wk_description *out = &dump->description;
    wk__record_add(out, WK__RECORD_BEGIN, key, NULL, NULL);
    if (state < WK_TASK_AS_FOUND) {
        wk__record_add(out, WK__RECORD_STATE, state, NULL, NULL);
    }
    out->may_be_proxy = false;
    return out;
}

void wk_dump_set_thread(wk_dump *dump, const char *name) {
    if (dump) {
        wk__record_add(&dump->description, WK__RECORD_THREAD, 0, name, NULL);
    }
}

/* The rest of this part runs on the holder's thread, or in a snapshot. */

static uint64_t describe_root(wk_handle *handle, uint32_t state, wk_description *out) {
    uint64_t key = WK_OBJECT_KEY(handle->core.root);
    wk_future future = handle->core.root->future;
    wk__record_add(out, WK__RECORD_BEGIN, key, "block_on", NULL);
    wk__record_add(out, WK__RECORD_STATE, state, NULL, NULL);
    out->may_be_proxy = state != WK_TASK_RUNNING;
    if (future.vtable && !wk__describe_in_place(out, future)) {
        wk_describe_future(out, future);
    }
    return key;
}

/* Returns its key, or 0. Only a snapshot shows plumbing: the holder is in that to make the dump. */
static uint64_t describe_running(wk_handle *handle, wk_task **task, wk_description *out) {
    const wk__core *core = &handle->core;
    bool shows_plumbing = out->flush != NULL;
    if (wk__stat_get(&core->busy_from) == 0) {
        return 0;
    }
    *task = core->thread->scope.task;
    /* One that has left its list is ending, and its future may be its result by now. */
    if (*task && wk__is_linked(&(*task)->link) && (shows_plumbing || !(*task)->is_daemon)) {
        wk__task_describe(*task, true, out);
        return (*task)->id;
    }
    if (core->is_polling_root) {
        return describe_root(handle, WK_TASK_RUNNING, out);
    }
    if (!shows_plumbing) {
        return 0;
    }
    wk__record_add(out, WK__RECORD_BEGIN, WK_OBJECT_KEY(handle), "a callback", NULL);
    wk__record_add(out, WK__RECORD_STATE, WK_TASK_RUNNING, NULL, NULL);
    return WK_OBJECT_KEY(handle);
}

static void describe_runtime(wk_handle *handle, bool only_running, wk_description *out) {
    wk_task *task = NULL;
    uint64_t running = describe_running(handle, &task, out);
    if (!only_running) {
        if (handle->core.root && running != WK_OBJECT_KEY(handle->core.root)) {
            describe_root(handle, WK_TASK_WAITING, out);
        }
        wk__scheduler_describe(&handle->scheduler, task, out);
        wk__local_sets_describe(handle, out->flush != NULL, task, out);
    }
    wk__record_add(out, WK__RECORD_END, running, NULL, NULL);
}

/* Appends the whole records in `log`, and returns true if they reach the end of a runtime. */
static bool append_log(wk_dump *dump, const wk__buffer *log) {
    size_t length = wk__buffer_length(log);
    for (size_t at = 0; length - at >= sizeof(wk__record);) {
        const wk__record *record = (const wk__record *)(wk__buffer_bytes(log) + at);
        if (record->size > length - at || record->size < sizeof *record) {
            break;
        }
        if (record->kind == WK__RECORD_END) {
            dump->running = record->number;
            return true;
        }
        if (record->kind == WK__RECORD_FD) {
            wk_describe_fd(&dump->description, record->text, (int32_t)record->number);
        } else {
            wk__record_add(&dump->description, record->kind, record->number, record->text,
                           wk__second_text(record));
        }
        at += record->size;
    }
    return false;
}

/* Snapshots. */

typedef struct survey {
    wk_description out;
    wk_handle *handle;
    bool only_running;
    int fd;
} survey;

static void send_log(wk_description *out) {
    wk__snapshot_write(wk__container_of(out, survey, out)->fd, out->log.memory, out->log.end);
    out->log.end = 0;
}

static void look(void *data, int fd) {
    _Alignas(wk__record) char memory[CHUNK / 4];
    survey self = *(survey *)data;
    self.fd = fd;
    self.out.log = (wk__buffer){.memory = memory, .capacity = sizeof memory};
    self.out.flush = send_log;
    describe_runtime(self.handle, self.only_running, &self.out);
    send_log(&self.out);
}

/* Sets `is_whole` once the log has reached its end. */
static wk_status receive_log(wk__snapshot *snapshot, wk__buffer *log, bool *is_whole) {
    size_t checked = 0;
    for (size_t count = 1; count > 0 && !*is_whole;) {
        wk_status status = wk__buffer_reserve(log, CHUNK);
        if (status != WK_OK) {
            return status;
        }
        log->end += count = wk__snapshot_read(snapshot, log->memory + log->end, CHUNK);
        while (log->end - checked >= sizeof(wk__record)) {
            const wk__record *record = (const wk__record *)(log->memory + checked);
            if (record->size > log->end - checked || record->size < sizeof *record) {
                break;
            }
            checked += record->size;
            *is_whole = record->kind == WK__RECORD_END;
        }
    }
    return WK_OK;
}

/* If every try is cut short or refused, the dump gets what the last one saw, and a glimpse. */
static wk_status add_from_snapshot(wk_dump *dump, wk_handle *handle, bool only_running) {
    survey plan = {.handle = handle, .only_running = only_running};
    wk__buffer log = {0};
    wk_status status = WK_OK;
    bool is_whole = false;
    wk_status refusal = WK_OK;
    wk__snapshot snapshot;
    for (int tries = 0; tries < SNAPSHOT_TRIES && status == WK_OK && !is_whole &&
                        (refusal = wk__snapshot_start(&snapshot, look, &plan)) == WK_OK;
         tries++) {
        wk__buffer_clear(&log);
        status = receive_log(&snapshot, &log, &is_whole);
        wk__snapshot_end(&snapshot);
    }
    if (status == WK_OK && !append_log(dump, &log)) {
        dump->running = wk__glimpse_running(handle, &dump->description);
        if (!only_running || dump->running == 0) {
            wk__record_add(&dump->description, WK__RECORD_BEGIN, WK_OBJECT_KEY(dump),
                           "tasks that could not be read", NULL);
        }
        if (!only_running && refusal != WK_OK) {
            wk_describe_wait(&dump->description, "a copy of the process", "refused: %s",
                             wk_status_message(refusal));
        }
    }
    wk__buffer_clear(&log);
    return status;
}

/* Asking the holder. */

enum { ASKED, ANSWERING, ANSWERED, REFUSED, WITHDRAWN };

/* `answer` is the holder's while ANSWERING, and the asker's after that. */
typedef struct question {
    wk_job job;
    wk__refs refs;
    WK__ATOMIC(uint32_t) state;
    wk_handle *handle;
    wk_description answer;
} question;

static void release_question(question *self) {
    if (wk__refs_release(&self->refs)) {
        wk__buffer_clear(&self->answer.log);
        wk__delete(self);
    }
}

/* False if sets of other threads are attached, which it cannot read. */
static bool describe_as_holder(wk_handle *handle, bool only_running, wk_description *out) {
    if (!only_running && wk__local_sets_count_foreign(handle) > 0) {
        return false;
    }
    wk__scheduler_collect(&handle->scheduler);
    describe_runtime(handle, only_running, out);
    return true;
}

static void answer(wk_job *job, wk_status status) {
    question *self = wk__container_of(job, question, job);
    uint32_t state = ASKED;
    if (wk__cas(&self->state, &state, ANSWERING)) {
        bool is_answered =
            status == WK_OK && describe_as_holder(self->handle, false, &self->answer);
        wk__store(&self->state, is_answered ? ANSWERED : REFUSED);
        wk__word_wake(&self->state);
    }
    release_question(self);
}

static uint32_t await_answer(question *self, uint64_t deadline) {
    uint32_t state;
    while ((state = wk__load(&self->state)) == ASKED || state == ANSWERING) {
        if (!wk__word_wait_until(&self->state, state, state == ASKED ? deadline : WK_FOREVER)) {
            wk__cas(&self->state, &state, WITHDRAWN);
        }
    }
    return state;
}

/* Returns WK_E_AGAIN if there is no answer. */
static wk_status add_from_holder(wk_dump *dump, wk_handle *handle, uint64_t patience) {
    question *self = wk_alloc(sizeof *self);
    if (!self) {
        return WK_E_NO_MEMORY;
    }
    *self = (question){.job.run = answer, .refs = 2, .handle = handle};
    wk_status status = wk_schedule(handle, &self->job);
    if (status != WK_OK) {
        wk__delete(self);
        return status == WK_E_CLOSED ? WK_E_AGAIN : status;
    }
    status = WK_E_AGAIN;
    if (await_answer(self, wk__time_add(wk__monotonic(), patience)) == ANSWERED) {
        status = self->answer.status;
        append_log(dump, &self->answer.log);
    }
    release_question(self);
    return status;
}

/* A host's tick would fail while another thread has the Core. */
static bool may_take_core(wk_handle *handle) {
    uint64_t driver = wk__stat_get(&handle->core.thread_id);
    return !wk__load(&handle->is_embedded) || driver == 0 || driver == wk__thread_id();
}

static wk_status add(wk_dump *dump, wk_handle *handle, bool only_running, uint64_t patience) {
    wk_status status = dump ? wk__handle_resolve(&handle) : WK_E_INVALID;
    if (status != WK_OK) {
        return status;
    }
    dump->running = 0;
    status = WK_E_AGAIN;
    bool is_holder = wk__scheduler_is_here(&handle->scheduler);
    if (only_running && wk__stat_get(&handle->core.busy_from) == 0) {
        return WK_OK;
    }
    if (is_holder || (may_take_core(handle) && wk__core_take(handle))) {
        wk_description seen = {0};
        if (describe_as_holder(handle, only_running, &seen)) {
            status = seen.status;
        }
        if (!is_holder) {
            wk__core_release(handle);
        }
        append_log(dump, &seen.log);
        wk__buffer_clear(&seen.log);
    } else if (patience > 0) {
        status = add_from_holder(dump, handle, patience);
    }
    if (status == WK_E_AGAIN) {
        status = add_from_snapshot(dump, handle, only_running);
    }
    return status == WK_OK ? dump->description.status : status;
}

/* A linked runtime that cannot be read, as one that has just ended, costs the dump nothing else. */
// NOLINTNEXTLINE(misc-no-recursion): MOST_LINKS deep
static void add_linked(wk_dump *dump, wk_handle *handle, uint64_t patience, int depth) {
    wk_handle *other = NULL;
    for (size_t index = 0; depth < MOST_LINKS && (other = wk__dump_linked(handle, index));
         index++) {
        if (!wk_handle_is_closed(other) && add(dump, other, false, patience) == WK_OK) {
            add_linked(dump, other, patience, depth + 1);
        }
        wk_handle_release(other);
    }
}

wk_status wk_dump_add_runtime(wk_dump *dump, wk_handle *handle, uint64_t patience) {
    wk_status status = add(dump, handle, false, patience);
    if (status == WK_OK) {
        uint64_t running = dump->running;
        add_linked(dump, handle ? handle : wk_handle_current(), patience, 0);
        dump->running = running;
    }
    return status;
}

wk_status wk_dump_add_running(wk_dump *dump, wk_handle *handle) {
    return add(dump, handle, true, 0);
}

static wk_status finish(wk_dump *dump, wk_status status, wk_value *out) {
    *out = wk_nil();
    status = status == WK_OK ? wk_dump_text(dump, out) : status;
    wk__buffer_clear(&dump->description.log);
    return status;
}

wk_status wk_handle_dump(wk_handle *handle, wk_value *out) {
    wk_dump dump = {0};
    return finish(&dump, wk_dump_add_runtime(&dump, handle, WK_DUMP_PATIENCE), out);
}

static void add_visited(void *dump, const wk_task_info *info) {
    wk_dump_add_task(dump, info->task);
}

wk_status wk_local_set_dump(wk_local_set *set, wk_value *out) {
    wk_dump dump = {0};
    return finish(&dump, wk_local_set_visit_tasks(set, add_visited, &dump), out);
}
