/* The memory limit. The binding stands between Lua and the host's allocator, and also counts what a
 * script holds outside Lua's heap: its tasks, its values in channels, and copies in flight.
 *
 * - Lua answers a refusal with a full collection and a second try. So that thousands of tasks do
 *   not cost a collection each, a state that stays full sheds them: the allocation succeeds, and
 *   the hook raises the error.
 * - Starting a task and recording its failure are lenient, so that no task vanishes.
 * - Shedding and leniency may overdraw the limit by an eighth.
 * - The time of one instruction grows with the largest block, so that sets how often the hook runs.
 */
#ifndef WKL_TASK_MEMORY_H
#define WKL_TASK_MEMORY_H

#include "task/types.h"

/* What a state has sent on a channel, and may still be there. Receivers do not report back, so it
 * is counted anew when that matters. A zeroed one is empty. */
typedef struct wkl_backlog {
    wkl_link link;
    wkl_state *state;    /* retained while it is linked */
    wk_channel *channel; /* borrowed */
    size_t bytes;
} wkl_backlog;

typedef struct wkl_memory {
    size_t limit; /* 0 if nothing is counted */
    size_t used;
    lua_Alloc allocate; /* the host's */
    void *allocator_data;
    size_t charge; /* of copies that were made outside any task */
    wkl_link backlogs;
    char message[96]; /* of the error, which names the limit */

    bool was_refused; /* the last request for more */
    bool is_lenient;
    bool is_overdrawing;
    bool owes_error;       /* the running task has been shed */
    uint32_t exhaustions;  /* in a row, between which little was freed */
    uint64_t shed_until;   /* in real time */
    uint64_t last_to_shed; /* the newest block id at the last exhaustion */

    size_t large_bytes; /* in all the large blocks */
    size_t largest_block;
    size_t largest_string;
    size_t fresh_bytes; /* allocated in large blocks since the slice was last checked for that */
} wkl_memory;

void wkl_open_memory(wkl_state *state, lua_State *L);

/* Makes the error that names the limit, while there is room for it. May raise. */
void wkl_keep_memory_message(wkl_state *state, lua_State *L);

/* Gives Lua the host's allocator back. */
void wkl_close_memory(wkl_state *state);

/* The open state that has wrapped the allocator of `L`, or NULL. */
wkl_state *wkl_state_of_allocator(lua_State *L);

/* The bytes that count against the limit. */
size_t wkl_memory_used(wkl_state *state);

/* Adds `bytes` to the count and to `*charge`. False, after a collection, if they do not fit. */
bool wkl_charge(wkl_state *state, lua_State *L, size_t *charge, size_t bytes);

/* Collects garbage unless `bytes` more fit. Lua does that for its objects, but not for a buffer. */
void wkl_make_room(lua_State *L, size_t bytes);

/* Takes `*charge` off the count, and zeroes it. */
void wkl_end_charge(wkl_state *state, size_t *charge);

/* The charge for copies in flight: the running task's, or else the state's. */
size_t *wkl_running_charge(wkl_state *state);

/* Adds the size of a value to that. */
bool wkl_charge_value(wkl_state *state, lua_State *L, const wk_value *value);

/* Raises an error that names the limit. */
int wkl_raise_memory_limit(wkl_state *state, lua_State *L);

/* Lasts until the poll ends, at the latest. */
static inline void wkl_begin_leniency(wkl_memory *memory) {
    memory->is_lenient = true;
}

static inline void wkl_end_leniency(wkl_memory *memory) {
    memory->is_lenient = false;
    memory->is_overdrawing = false;
    memory->owes_error = false;
}

/* A new task takes a place under max_tasks, and enough memory to start and to fail. The first two
 * change no count. Where the first returns false, the second collects garbage and may raise. */
bool wkl_has_room_for_task(const wkl_state *state);
void wkl_check_room_for_task(wkl_state *state, lua_State *L);
void wkl_count_task(wkl_task *task);
void wkl_count_launch(wkl_task *task);
void wkl_uncount_task(wkl_task *task);

/* Moves `*charge` to the backlog of the channel that has taken the value. */
void wkl_add_backlog(wkl_state *state, wkl_backlog *backlog, wk_channel *channel, size_t *charge);
void wkl_end_backlog(wkl_backlog *backlog);

#endif
