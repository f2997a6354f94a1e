#include "io/call.h"
#include "task/task.h"

static const char spare_buffer_key = 0;

uint64_t wkl_timeout_of(const wkl_io_object *object, uint32_t direction) {
    return ~object->inverted_timeouts[direction == WK_WRITABLE];
}

static uint64_t check_timeout(lua_State *L, int index) {
    return lua_isnoneornil(L, index) ? WK_FOREVER : wkl_check_duration(L, index);
}

int wkl_set_timeout(lua_State *L, wkl_io_object *object) {
    uint64_t for_reads = check_timeout(L, 2);
    uint64_t for_writes = lua_isnone(L, 3) ? for_reads : check_timeout(L, 3);
    object->inverted_timeouts[0] = ~for_reads;
    object->inverted_timeouts[1] = ~for_writes;
    return 0;
}

wkl_io_call wkl_begin_call_within(lua_State *L, uint64_t timeout) {
    return (wkl_io_call){.timeout = timeout, .result = timeout == 0 ? wkl_new_opaque(L) : NULL};
}

wkl_io_call wkl_begin_call(lua_State *L, const wkl_io_object *object, uint32_t direction) {
    return wkl_begin_call_within(L, wkl_timeout_of(object, direction));
}

wkl_io_call wkl_begin_readiness(lua_State *L) {
    wkl_io_call call = wkl_begin_call_within(L, check_timeout(L, 2));
    call.wait_flags = WKL_WAIT_PASSIVE;
    call.never_yields = true;
    return call;
}

/* A call that does not wait may come from a finalizer, while another's finisher has yet to empty
 * its buffer. So it takes one out of the registry for as long as it lasts. */
char *wkl_call_buffer(lua_State *L, wkl_io_call *call) {
    if (call->timeout != 0) {
        return wkl_read_buffer(L);
    }
    lua_rawgetp(L, LUA_REGISTRYINDEX, &spare_buffer_key);
    if (!lua_isuserdata(L, -1)) {
        lua_newuserdata(L, WKL_READ_BUFFER_SIZE);
    }
    lua_pushboolean(L, false);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &spare_buffer_key);
    call->borrowed_buffer = lua_gettop(L);
    return lua_touserdata(L, -1);
}

static wk_poll poll_after_yield(void *state, wk_context *cx, wk_value *out) {
    if (!wk_coop_proceed(cx)) {
        return WK_PENDING;
    }
    wk_future future = *(wk_future *)state;
    *(wk_future *)state = (wk_future){0};
    return wk_without_waiting(future, out) == WK_OK ? WK_READY : WK_FAILED;
}

static void drop_after_yield(void *state) {
    wk_future_drop(state);
}

static const wk_future_vtable after_yield_vtable = {.size = sizeof after_yield_vtable,
                                                    .name = "yield",
                                                    .poll = poll_after_yield,
                                                    .drop = drop_after_yield};

static int end_at_once(lua_State *L, const wkl_io_call *call, wk_future future, wkl_finish finish) {
    /* A loop that polls must not starve the other tasks, or the bytes that it waits for. */
    wkl_task *task = call->never_yields ? NULL : wkl_task_that_can_wait(L);
    if (task != NULL && task->poll->cx->budget == 0) {
        wk_future *stored = wkl_scratch_for(L, task, future);
        *stored = future;
        return wkl_wait_for(L, task, (wk_future){stored, &after_yield_vtable}, finish,
                            call->wait_flags);
    }
    if (task != NULL) {
        wk_coop_spend(task->poll->cx);
    }
    wk_status status = wk_without_waiting(future, call->result);
    wkl_task *running = wkl_state_of(L)->running;
    if (running != NULL && status != WK_E_TIMEOUT && !(call->wait_flags & WKL_WAIT_PASSIVE)) {
        running->wait.has_acted = true;
    }
    int count = finish(L, status, call->result);
    wk_value_drop(call->result);
    if (call->borrowed_buffer != 0 && lua_checkstack(L, 2)) {
        lua_pushvalue(L, call->borrowed_buffer);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &spare_buffer_key);
    }
    return count;
}

/* As wk_timeout, for a future that can be dropped. Most writes and many reads never wait, and those
 * allocate nothing and read no clock here. */
typedef struct timed_call {
    wk_future future;
    wk_handle *handle;
    uint64_t timeout;
    wk_timer *timer; /* from the first wait on */
} timed_call;

_Static_assert(sizeof(timed_call) <= WKL_SCRATCH_SIZE, "a timed call fits in its task");

static wk_poll poll_timed(void *state, wk_context *cx, wk_value *out) {
    timed_call *self = state;
    wk_poll outcome = wk_future_poll(self->future, cx, out);
    if (outcome != WK_PENDING) {
        return outcome;
    }
    wk_status status = WK_OK;
    if (self->timer == NULL) {
        status = wk_timer_new(self->handle, wk_deadline(self->handle, self->timeout), &self->timer);
    }
    if (status == WK_OK && (status = wk_timer_poll(self->timer, cx->waker)) == WK_E_AGAIN) {
        return WK_PENDING;
    }
    return wk_poll_fail(out, status == WK_OK ? WK_E_TIMEOUT : status);
}

static void drop_timed(void *state) {
    timed_call *self = state;
    wk_future_drop(&self->future);
    wk_timer_free(self->timer);
}

static void describe_timed(void *state, wk_description *out) {
    const timed_call *self = state;
    wk_describe_future(out, self->future);
    if (self->timer != NULL) {
        wk_describe_timer(out, "timeout", self->timer);
    }
}

static const wk_future_vtable timed_vtable = {.size = sizeof timed_vtable,
                                              .name = "timeout",
                                              .poll = poll_timed,
                                              .drop = drop_timed,
                                              .describe = describe_timed};

static wk_future add_timeout(lua_State *L, wkl_task *task, uint64_t timeout, wk_future future) {
    if (future.vtable->cancel != NULL) {
        return wk_timeout(task->state->handle, timeout, future);
    }
    timed_call *self = wkl_scratch_for(L, task, future);
    *self = (timed_call){future, task->state->handle, timeout, NULL};
    return (wk_future){self, &timed_vtable};
}

int wkl_end_call(lua_State *L, const wkl_io_call *call, wk_future future, wkl_finish finish) {
    /* A file's write has a `cancel`, and cannot be dropped without blocking. */
    if (wkl_unlikely(call->timeout == 0) && future.vtable->cancel == NULL) {
        return end_at_once(L, call, future, finish);
    }
    wkl_task *task = wkl_task_to_await(L, future, NULL);
    if (call->timeout != WK_FOREVER) {
        future = add_timeout(L, task, call->timeout, future);
    }
    return wkl_wait_for(L, task, future, finish, call->wait_flags);
}
