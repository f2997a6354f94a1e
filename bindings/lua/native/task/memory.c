#include "task/memory.h"
#include "task/task.h"

#include <stdio.h>

#define SHEDDING_TIME WK_SECOND
#define NO_LIMIT (SIZE_MAX / 2)

enum {
    LARGE_BLOCK = 16 << 10,
    LARGE_FRAME = 10000, /* values */
    MOST_MOVES_PER_NANOSECOND = 16,
    BYTES_PER_CHECK = 256 << 10,
    MOST_INSTRUCTIONS = 1000,
    STRING_WEIGHT = 8, /* one instruction may parse a whole string, but only scan a table */
    EXHAUSTIONS_BEFORE_SHEDDING = 3,
    LEAST_OVERDRAFT = 64 << 10,

    /* Estimates, in bytes. */
    TASK_COST = sizeof(wkl_task) + sizeof(wkl_metered) + sizeof(wkl_annex) + sizeof(wkl_scratch) +
                256 + 384, /* the runtime's task, a failure */
    COROUTINE_COST = 1280,
    BLOCK_COST = 48 /* of a value's string, list or host object, short of its contents */
};

static size_t least(size_t first, size_t second) {
    return first < second ? first : second;
}

static bool fits(const wkl_memory *memory, size_t bytes, size_t limit) {
    return memory->used <= limit && bytes <= limit - memory->used;
}

/* NOLINTNEXTLINE(misc-no-recursion): WK_MAX_DEPTH bounds it */
static size_t contents_size(const wk_value *value, size_t most) {
    if (value->kind <= WK_FLOAT) {
        return 0;
    }
    size_t size = BLOCK_COST;
    if (value->kind == WK_TEXT || value->kind == WK_BYTES) {
        size += value->as.string.length;
    } else if (value->kind == WK_LIST || value->kind == WK_MAP) {
        size += value->as.list.count * sizeof *value;
        for (size_t index = 0; index < value->as.list.count && size < most; index++) {
            size += contents_size(&value->as.list.items[index], most - size);
        }
    }
    return size;
}

/* The bytes that a value takes in a channel. Stops counting a little past `most`. */
static size_t value_size(const wk_value *value, size_t most) {
    return 2 * sizeof *value + contents_size(value, most); /* a ring is at least half full */
}

typedef struct tally {
    size_t bytes;
    size_t most;
} tally;

static int32_t add_to_tally(void *data, const wk_value *value) {
    tally *self = data;
    self->bytes += value_size(value, self->most - self->bytes);
    return self->bytes >= self->most;
}

static void recount_backlogs(wkl_memory *memory) {
    for (wkl_link *link = memory->backlogs.after; link != &memory->backlogs; link = link->after) {
        wkl_backlog *backlog = WKL_ITEM(link, wkl_backlog, link);
        tally count = {.most = backlog->bytes};
        (void)wk_channel_visit(backlog->channel, add_to_tally, &count);
        /* A host's collector may allocate from another thread, which cannot see a local channel. */
        if (count.bytes == 0 && wk_channel_length(backlog->channel) > 0) {
            continue;
        }
        memory->used -= backlog->bytes - least(count.bytes, backlog->bytes);
        backlog->bytes = least(count.bytes, backlog->bytes);
    }
}

void wkl_add_backlog(wkl_state *state, wkl_backlog *backlog, wk_channel *channel, size_t *charge) {
    if (backlog->link.after == NULL) {
        *backlog = (wkl_backlog){.state = wkl_state_retain(state), .channel = channel};
        wkl_list_append(&state->memory.backlogs, &backlog->link);
    }
    backlog->bytes += *charge;
    *charge = 0;
}

void wkl_end_backlog(wkl_backlog *backlog) {
    if (backlog->link.after != NULL) {
        wkl_unlink(&backlog->link);
        wkl_end_charge(backlog->state, &backlog->bytes);
        wkl_state_release(backlog->state);
    }
}

/* For work that is slow, but counts as one instruction. Lua allows lua_sethook at any moment. */
static void check_slice_soon(const wkl_state *state) {
    if (state->slice.coroutine != NULL) {
        wk_lua_check_slice(state->slice.coroutine);
    }
}

/* The slowest instructions take a few nanoseconds for each byte of a string, and every third one in
 * a loop can be such. A run between two checks then stays within about half the stuck limit. */
static void pace_checks(wkl_state *state) {
    const wkl_memory *memory = &state->memory;
    uint64_t weight = memory->largest_block + (uint64_t)STRING_WEIGHT * memory->largest_string;
    uint64_t count = state->config.stuck_limit / (weight / 4 + 1);
    int instructions = count < MOST_INSTRUCTIONS ? (int)count + 1 : MOST_INSTRUCTIONS;
    if (instructions < state->slice.instructions) {
        check_slice_soon(state);
    }
    state->slice.instructions = instructions;
}

static void note_large(wkl_state *state, size_t old_size, size_t size, bool is_string) {
    wkl_memory *memory = &state->memory;
    memory->large_bytes -= old_size >= LARGE_BLOCK ? least(old_size, memory->large_bytes) : 0;
    if (size >= LARGE_BLOCK) {
        size_t *largest = is_string ? &memory->largest_string : &memory->largest_block;
        *largest = size > *largest ? size : *largest;
        memory->large_bytes += size;
        memory->fresh_bytes += size;
        wkl_pin_coroutine(state); /* this may be its stack, which a spare would keep */
    }
    /* These are upper bounds: which block is the largest after a free is not known. */
    memory->largest_block = least(memory->largest_block, memory->large_bytes);
    memory->largest_string = least(memory->largest_string, memory->large_bytes);
    pace_checks(state);
    if (memory->fresh_bytes >= BYTES_PER_CHECK) {
        memory->fresh_bytes = 0;
        check_slice_soon(state);
    }
}

/* Only tasks that scripts had spawned by then are shed. Any other may find that a collection helps.
 */
static bool sheds(const wkl_state *state) {
    const wkl_memory *memory = &state->memory;
    const wkl_task *task = state->running;
    return memory->exhaustions >= EXHAUSTIONS_BEFORE_SHEDDING && state->config.time_slice != 0 &&
           task != NULL && task->annex->call == NULL && state->slice.guards == 0 &&
           task->blocks.root.id <= memory->last_to_shed && wkl_real_now() < memory->shed_until;
}

/* A collection has not made room. */
static void note_exhaustion(wkl_state *state) {
    wkl_memory *memory = &state->memory;
    const wkl_task *task = state->running;
    bool is_full = memory->used > memory->limit - memory->limit / 8;
    if (!is_full) {
        memory->exhaustions = 0;
    } else if (task != NULL && !task->life.has_exhausted_memory) {
        state->running->life.has_exhausted_memory = true;
        memory->exhaustions++;
    }
    memory->shed_until = wkl_real_now() + SHEDDING_TIME;
    memory->last_to_shed = state->last_block_id;
}

static bool may_exceed(wkl_state *state, size_t growth) {
    wkl_memory *memory = &state->memory;
    bool is_retry = memory->was_refused;
    check_slice_soon(state);
    if (fits(memory, growth, memory->limit + memory->limit / 8 + LEAST_OVERDRAFT)) {
        bool is_shed = sheds(state);
        if (memory->is_lenient && (is_retry || memory->is_overdrawing ||
                                   memory->exhaustions >= EXHAUSTIONS_BEFORE_SHEDDING)) {
            memory->is_overdrawing = true;
            return true;
        }
        if (is_shed) {
            memory->owes_error = true;
            return true;
        }
    }
    recount_backlogs(memory);
    if (fits(memory, growth, memory->limit)) {
        return true;
    }
    if (is_retry) {
        note_exhaustion(state);
    }
    memory->was_refused = !is_retry;
    return false;
}

/* Lua follows a circle of __call values for minutes, in one instruction in which the frame grows.
 * Only an allocation that fails can end that. A library call that checks the slice needs no help.
 * Each step moves the whole frame, so one that was filled quickly is just a long argument list. */
static bool is_runaway_frame(const wkl_state *state) {
    const wkl_meter *meter = &state->meter;
    if (state->config.time_slice == 0 || meter->depth == 0 || state->slice.coroutine == NULL) {
        return false;
    }
    int growth = lua_gettop(state->slice.coroutine) - state->slice.checked_frame;
    if (growth <= LARGE_FRAME || !wkl_meter_is_overdue(meter)) {
        return false;
    }
    uint64_t moves = (uint64_t)growth * (uint64_t)growth / 2;
    uint64_t cpu_time = wkl_meter_cpu_time(meter, wkl_meter_elapsed(meter));
    return cpu_time > meter->allowance + state->config.stuck_limit / 2 &&
           cpu_time > moves / MOST_MOVES_PER_NANOSECOND;
}

static WKL_COLD void *allocate_with_care(wkl_state *state, void *block, size_t old_size,
                                         size_t size) {
    wkl_memory *memory = &state->memory;
    size_t before = block != NULL ? old_size : 0;
    if (size > before) {
        if ((size >= LARGE_BLOCK && is_runaway_frame(state)) ||
            (!fits(memory, size - before, memory->limit) && !may_exceed(state, size - before))) {
            return NULL;
        }
        memory->was_refused = false;
    }
    void *resized = memory->allocate(memory->allocator_data, block, old_size, size);
    if (resized == NULL && size != 0) {
        return NULL;
    }
    memory->used += size - before;
    if ((size | before) >= LARGE_BLOCK) {
        note_large(state, before, size, block == NULL && old_size == LUA_TSTRING);
    }
    return resized;
}

/* Without a block, `old_size` is the type of the new object. */
static void *allocate(void *data, void *block, size_t old_size, size_t size) {
    wkl_memory *memory = &((wkl_state *)data)->memory;
    size_t growth = size - (block != NULL ? old_size : 0);
    if (wkl_unlikely((size | old_size) >= LARGE_BLOCK || memory->used + growth > memory->limit ||
                     memory->was_refused)) {
        return allocate_with_care(data, block, old_size, size);
    }
    /* Counted first, which allows a tail call. Should the host fail, the count is a little high. */
    memory->used += growth;
    return memory->allocate(memory->allocator_data, block, old_size, size);
}

static size_t heap_size(lua_State *L) {
    int kilobytes = lua_gc(L, LUA_GCCOUNT, 0);
    return kilobytes < 0 ? 0 : (size_t)kilobytes * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB, 0);
}

void wkl_open_memory(wkl_state *state, lua_State *L) {
    const wk_lua_config *config = &state->config;
    wkl_memory *memory = &state->memory;
    wkl_list_init(&memory->backlogs);
    state->slice.instructions = MOST_INSTRUCTIONS;
    if (config->memory_limit != 0 || (config->flags & WK_LUA_SAFE)) {
        memory->limit =
            config->memory_limit != 0 ? least(config->memory_limit, NO_LIMIT) : NO_LIMIT;
        memory->used = heap_size(L);
        memory->allocate = lua_getallocf(L, &memory->allocator_data);
        lua_setallocf(L, allocate, state);
    }
}

void wkl_keep_memory_message(wkl_state *state, lua_State *L) {
    wkl_memory *memory = &state->memory;
    (void)snprintf(memory->message, sizeof memory->message,
                   "%s: this Lua state is at its memory_limit of %zu bytes", WKL_MEMORY_ERROR,
                   memory->limit);
    if (memory->limit == 0 || memory->limit == NO_LIMIT) {
        memory->message[sizeof WKL_MEMORY_ERROR - 1] = '\0';
    }
    lua_pushstring(L, memory->message);
    wkl_keep(state, L, WKL_KEPT_MEMORY_MESSAGE);
}

void wkl_close_memory(wkl_state *state) {
    if (state->memory.limit != 0) {
        lua_setallocf(state->helper, state->memory.allocate, state->memory.allocator_data);
    }
}

wkl_state *wkl_state_of_allocator(lua_State *L) {
    void *data = NULL;
    return lua_getallocf(L, &data) == allocate ? data : NULL;
}

size_t wkl_memory_used(wkl_state *state) {
    recount_backlogs(&state->memory);
    return state->memory.limit != 0 ? state->memory.used : heap_size(state->helper);
}

static int collect(lua_State *L) {
    lua_gc(L, LUA_GCCOLLECT, 0);
    return 0;
}

static WKL_COLD bool make_room(wkl_state *state, lua_State *L, size_t bytes) {
    wkl_memory *memory = &state->memory;
    check_slice_soon(state);
    recount_backlogs(memory);
    if (!fits(memory, bytes, memory->limit) && bytes <= memory->limit && !sheds(state)) {
        if (lua_checkstack(L, 2) && wkl_protected(L, collect, NULL, 0, 0) != LUA_OK) {
            lua_pop(L, 1);
        }
        if (!fits(memory, bytes, memory->limit)) {
            note_exhaustion(state);
        }
    }
    return fits(memory, bytes, memory->limit);
}

void wkl_make_room(lua_State *L, size_t bytes) {
    wkl_state *state = wkl_state_find(L);
    if (state != NULL && state->memory.limit != 0 &&
        !fits(&state->memory, bytes, state->memory.limit)) {
        (void)make_room(state, L, bytes);
    }
}

bool wkl_charge(wkl_state *state, lua_State *L, size_t *charge, size_t bytes) {
    wkl_memory *memory = &state->memory;
    if (memory->limit == 0) {
        return true;
    }
    if (!fits(memory, bytes, memory->limit) && !make_room(state, L, bytes)) {
        return false;
    }
    if (bytes >= LARGE_BLOCK) {
        check_slice_soon(state);
    }
    memory->used += bytes;
    *charge += bytes;
    return true;
}

void wkl_end_charge(wkl_state *state, size_t *charge) {
    state->memory.used -= *charge;
    *charge = 0;
}

size_t *wkl_running_charge(wkl_state *state) {
    return state->running != NULL && state->meter.is_on ? &state->running->metered->charge
                                                        : &state->memory.charge;
}

bool wkl_charge_value(wkl_state *state, lua_State *L, const wk_value *value) {
    return wkl_charge(state, L, wkl_running_charge(state), value_size(value, state->memory.limit));
}

int wkl_raise_memory_limit(wkl_state *state, lua_State *L) {
    wkl_push_kept(state, L, WKL_KEPT_MEMORY_MESSAGE);
    return lua_error(L);
}

bool wkl_has_room_for_task(const wkl_state *state) {
    const wkl_memory *memory = &state->memory;
    return !wkl_is_at_task_limit(state) &&
           (memory->limit == 0 || fits(memory, TASK_COST + COROUTINE_COST, memory->limit));
}

void wkl_check_room_for_task(wkl_state *state, lua_State *L) {
    wkl_memory *memory = &state->memory;
    if (wkl_is_at_task_limit(state)) {
        wkl_error(L, WKL_TASK_LIMIT_ERROR, (int)state->config.max_tasks);
    }
    if (memory->limit != 0 && !fits(memory, TASK_COST + COROUTINE_COST, memory->limit) &&
        !make_room(state, L, TASK_COST + COROUTINE_COST)) {
        wkl_raise_memory_limit(state, L);
    }
}

void wkl_count_task(wkl_task *task) {
    task->state->memory.used += TASK_COST + COROUTINE_COST;
}

void wkl_count_launch(wkl_task *task) {
    task->state->memory.used -= COROUTINE_COST;
}

void wkl_uncount_task(wkl_task *task) {
    wkl_state *state = task->state;
    state->memory.used -= TASK_COST + (task->coroutine == NULL ? COROUTINE_COST : 0);
    if (task->outcome.object->status != WKL_FAILED) {
        state->memory.exhaustions = 0; /* what it held may be enough */
    }
}
