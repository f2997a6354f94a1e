/* Channels. One that stays in its state carries any value as itself. One that a host shares carries
 * copies, since the receiver may be another language or thread. */
#include "api/api.h"
#include "base/arguments.h"
#include "convert/locker.h"
#include "task/task.h"

#include <string.h>

typedef struct channel_wait {
    wk_waiter waiter;
    wk_channel *channel; /* retained, since lua_close finalizes the object first */
    wk_value value;
    wkl_channel_object *object; /* of a send; it lasts while this is polled */
} channel_wait;

_Static_assert(sizeof(channel_wait) <= WKL_SCRATCH_SIZE, "a channel wait fits in its task");

static wkl_state *state_of(channel_wait *wait) {
    return wkl_task_of_scratch(wait)->state;
}

/* Replaces a reference by a copy of what it refers to, if that can be made. */
static int copy_message(lua_State *L) {
    channel_wait *wait = lua_touserdata(L, 1);
    wk_value copy = wk_nil();
    if (wkl_push_referent(state_of(wait), L, &wait->value) &&
        wkl_to_value(state_of(wait), L, -1, &copy) == WK_OK) {
        wk_value reference = wait->value;
        wait->value = copy;
        copy = reference;
    }
    wk_value_drop(&copy);
    return 0;
}

/* Replaces a key by a reference. */
static int copy_from_locker(lua_State *L) {
    channel_wait *wait = lua_touserdata(L, 1);
    wkl_push_anchored(&state_of(wait)->anchors, L, wait->object->anchor);
    wkl_locker_push(L, 2, &wait->value);
    wk_value reference;
    if (wkl_to_reference(state_of(wait), L, 3, &reference) != WK_OK) {
        return 0;
    }
    wkl_locker_remove(L, 2, &wait->value);
    wait->value = reference;
    return 0;
}

/* A value that was sent counts against the memory limit until it is received. */
static void settle_charge(wkl_state *state, wkl_backlog *backlog, wk_channel *channel,
                          size_t *charge, wk_status status) {
    if (*charge != 0 && status == WK_OK) {
        wkl_add_backlog(state, backlog, channel, charge);
    } else if (*charge != 0 && status != WK_E_AGAIN) {
        wkl_end_charge(state, charge);
    }
}

static wk_poll poll_send(void *data, wk_context *cx, wk_value *out) {
    channel_wait *wait = data;
    /* The channel may have been shared since this send began to wait. */
    if (wkl_unlikely(wait->value.kind == WK_HOST) && !wk_value_is_send(&wait->value) &&
        !wk_channel_is_local(wait->channel)) {
        wkl_state_call(state_of(wait), copy_message, wait);
    }
    wk_status status = wk_channel_poll_send(wait->channel, &wait->waiter, cx, &wait->value);
    wkl_task *task = wkl_task_of_scratch(wait);
    if (wkl_unlikely(task->life.is_metered)) {
        settle_charge(task->state, &wait->object->backlog, wait->channel, &task->metered->charge,
                      status);
    }
    if (status == WK_OK) {
        *out = wk_bool(true);
    }
    return wkl_poll_of(status, out);
}

static wk_poll poll_keyed_send(void *data, wk_context *cx, wk_value *out) {
    channel_wait *wait = data;
    if (wkl_unlikely(wait->object->is_shared) && wkl_is_locker_key(&wait->value)) {
        wkl_state_call(state_of(wait), copy_from_locker, wait);
        if (wkl_is_locker_key(&wait->value)) {
            return wk_poll_fail(out, WK_E_NO_MEMORY);
        }
    }
    return poll_send(data, cx, out);
}

static wk_poll poll_recv(void *data, wk_context *cx, wk_value *out) {
    channel_wait *wait = data;
    return wkl_poll_of(wk_channel_poll_recv(wait->channel, &wait->waiter, cx, out), out);
}

static void drop_wait(void *data) {
    channel_wait *wait = data;
    wk_channel_leave(wait->channel, &wait->waiter);
    wk_channel_release(wait->channel);
    if (wait->value.kind > WK_FLOAT) {
        wk_value_drop(&wait->value);
    }
}

static void drop_keyed_send(void *data) {
    channel_wait *wait = data;
    wkl_channel_object *object = wait->object;
    wkl_anchors *anchors = &state_of(wait)->anchors;
    if (anchors->keeper != NULL && object->anchor != 0) { /* else the state is being closed */
        if (wkl_is_locker_key(&wait->value)) {
            wkl_push_anchored(anchors, anchors->keeper, object->anchor);
            wkl_locker_remove(anchors->keeper, 2, &wait->value);
            lua_pop(anchors->keeper, 1);
        }
        if (--object->keyed_senders == 0) {
            wkl_anchor_free(anchors, &object->anchor);
        }
    }
    drop_wait(data);
}

static void describe_send(void *data, wk_description *out) {
    wk_describe_channel(out, "send", ((channel_wait *)data)->channel);
}

static void describe_recv(void *data, wk_description *out) {
    wk_describe_channel(out, "recv", ((channel_wait *)data)->channel);
}

static const wk_future_vtable send_vtable = {.size = sizeof send_vtable,
                                             .name = "channel:send",
                                             .poll = poll_send,
                                             .drop = drop_wait,
                                             .describe = describe_send};
static const wk_future_vtable keyed_send_vtable = {.size = sizeof keyed_send_vtable,
                                                   .name = "channel:send",
                                                   .poll = poll_keyed_send,
                                                   .drop = drop_keyed_send,
                                                   .describe = describe_send};
static const wk_future_vtable recv_vtable = {.size = sizeof recv_vtable,
                                             .name = "channel:recv",
                                             .poll = poll_recv,
                                             .drop = drop_wait,
                                             .describe = describe_recv};

static int raise_error(wkl_state *state, lua_State *L, wk_value *error) {
    if (wk_error_status(error) == WK_E_NO_MEMORY) {
        wk_value_drop(error);
        return wkl_raise_memory_limit(state, L);
    }
    char message[128] = {0};
    strncpy(message, wk_error_message(error), sizeof message - 1);
    wk_value_drop(error);
    return wkl_error(L, "%s: %s", wkl_function_name(L), message);
}

static void drop_message(lua_State *L, wk_value *value) {
    if (wkl_is_locker_key(value)) {
        wkl_locker_remove(L, 1, value);
    }
    wk_value_drop(value);
}

/* Makes argument 2 a value, which the caller must not lose by raising, and charges for it. */
static void check_message(wkl_state *state, lua_State *L, wkl_channel_object *self, wk_value *out) {
    int type = lua_type(L, 2);
    int64_t integer = 0;
    if (type <= LUA_TNIL) {
        wkl_error(L, "cannot send nil, which recv gives for a closed channel");
    }
    bool is_data = type == LUA_TBOOLEAN || type == LUA_TNUMBER || type == LUA_TSTRING;
    *out = wk_nil();
    if (type == LUA_TNUMBER && wkl_to_integer(L, 2, &integer)) {
        out->kind = WK_INTEGER;
        out->as.integer = integer;
    } else if (!self->is_shared && !is_data) {
        *out = wkl_locker_put(L, 1, self, 2);
    } else if (wkl_to_value(state, L, 2, out) != WK_OK) {
        raise_error(state, L, out);
    }
    if (wkl_unlikely(state->memory.limit != 0) && !wkl_charge_value(state, L, out)) {
        drop_message(L, out);
        wkl_raise_memory_limit(state, L);
    }
}

static int finish_send(lua_State *L, wk_status status, wk_value *result) {
    (void)result;
    if (status == WK_E_NOT_SEND) {
        return wkl_error(L, "a shared channel carries only data and other shared channels; "
                            "a table with functions or a metatable is not data");
    }
    if (status == WK_E_CLOSED || status == WK_E_FULL) {
        return wkl_fail_status(L, status);
    }
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    lua_pushboolean(L, true);
    return 1;
}

static int finish_recv(lua_State *L, wk_status status, wk_value *result) {
    if (status == WK_E_CLOSED) {
        lua_pushnil(L);
        return 1;
    }
    if (status != WK_OK) {
        return status == WK_E_EMPTY ? wkl_fail_status(L, status) : wkl_raise_status(L, status);
    }
    if (wkl_is_locker_key(result)) {
        wkl_locker_take(L, 1, wkl_check_live(L, 1, &wkl_channel_class), result);
        return 1;
    }
    wkl_push_taken(wkl_state_of(L), L, result);
    if (lua_isnil(L, -1)) {
        return wkl_error(L, "received nil (None), which Lua cannot tell from a closed channel");
    }
    return 1;
}

/* Readies the task's scratch space for a wait on the channel. */
static channel_wait *new_wait(void *scratch, const wkl_channel_object *self) {
    channel_wait *wait = scratch;
    /* Field by field, since gcc clears the whole with a slow string instruction. */
    wait->waiter = (wk_waiter){0};
    wait->value = (wk_value){0};
    wait->channel = wk_channel_retain(self->channel);
    return wait;
}

bool wkl_waits_on_shared_channel(const wkl_task *task) {
    wk_future future = wkl_awaited(task);
    return (future.vtable == &send_vtable || future.vtable == &keyed_send_vtable ||
            future.vtable == &recv_vtable) &&
           !wk_channel_is_local(((const channel_wait *)future.state)->channel);
}

static int send_value(lua_State *L) {
    wkl_channel_object *self = wkl_check_live(L, 1, &wkl_channel_class);
    wkl_task *task = wkl_waiting_task(L);
    void *scratch = wkl_scratch_of(L, task);
    wkl_anchors_reserve(&task->state->anchors, L, 1);
    wk_value value;
    check_message(task->state, L, self, &value);
    if (wkl_may_skip_wait(task) && wk_channel_try_send(self->channel, &value) == WK_OK) {
        if (wkl_unlikely(task->life.is_metered)) {
            settle_charge(task->state, &self->backlog, self->channel, &task->metered->charge,
                          WK_OK);
        }
        wkl_skip_wait(task);
        lua_pushboolean(L, true);
        return wkl_skip_bare_wait(L, 1);
    }
    const wk_future_vtable *vtable = &send_vtable;
    if (wkl_is_locker_key(&value)) {
        if (self->keyed_senders == 0) {
            lua_pushvalue(L, 1);
            self->anchor = wkl_anchor_new(&task->state->anchors, L);
        }
        self->keyed_senders++;
        vtable = &keyed_send_vtable;
    }
    channel_wait *wait = new_wait(scratch, self);
    wait->value = value;
    wait->object = self;
    return wkl_wait_for(L, task, (wk_future){wait, vtable}, finish_send, WKL_WAIT_BARE);
}

static int recv_value(lua_State *L) {
    const wkl_channel_object *self = wkl_check_live(L, 1, &wkl_channel_class);
    wkl_task *task = wkl_waiting_task(L);
    channel_wait *wait = new_wait(wkl_scratch_of(L, task), self);
    return wkl_wait_for(L, task, (wk_future){wait, &recv_vtable}, finish_recv, WKL_WAIT_BARE);
}

static int try_send(lua_State *L) {
    wkl_channel_object *self = wkl_check_live(L, 1, &wkl_channel_class);
    wkl_state *state = wkl_state_of(L);
    wk_value value;
    check_message(state, L, self, &value);
    wk_status status = wk_channel_try_send(self->channel, &value);
    settle_charge(state, &self->backlog, self->channel, wkl_running_charge(state), status);
    drop_message(L, &value);
    return finish_send(L, status, NULL);
}

static int try_recv(lua_State *L) {
    const wkl_channel_object *self = wkl_check_live(L, 1, &wkl_channel_class);
    wk_value *value = wkl_new_opaque(L); /* owns it, in case pushing it raises */
    wk_status status = wk_channel_try_recv(self->channel, value);
    return status == WK_E_CLOSED ? wkl_fail_status(L, status) : finish_recv(L, status, value);
}

static int close_channel(lua_State *L) {
    const wkl_channel_object *self = wkl_check(L, 1, &wkl_channel_class);
    if (self->channel != NULL) {
        wk_channel_close(self->channel);
    }
    return 0;
}

static int is_closed(lua_State *L) {
    const wkl_channel_object *self = wkl_check(L, 1, &wkl_channel_class);
    lua_pushboolean(L, self->channel == NULL || wk_channel_is_closed(self->channel));
    return 1;
}

static int length(lua_State *L) {
    const wkl_channel_object *self = wkl_check_live(L, 1, &wkl_channel_class);
    wkl_push_integer(L, (int64_t)wk_channel_length(self->channel));
    return 1;
}

static void release(void *object) {
    wkl_channel_object *self = object;
    wkl_end_backlog(&self->backlog);
    wk_channel_release(self->channel);
}

static const wkl_function methods[] = {{"send", send_value, true},
                                       {"recv", recv_value, true},
                                       {"try_send", try_send, false},
                                       {"try_recv", try_recv, false},
                                       {"close", close_channel, false},
                                       {"is_closed", is_closed, false},
                                       {0}};

static const wkl_function metamethods[] = {{"__len", length, false}, {0}};

const wkl_class wkl_channel_class = {.name = "wakeful.channel",
                                     .size = sizeof(wkl_channel_object),
                                     .methods = methods,
                                     .release = release,
                                     .metamethods = metamethods};

void wk_lua_visit_channels(lua_State *L,
                           void (*visit)(void *data, lua_State *L, wk_channel *channel),
                           void *data) {
    const wkl_state *state = wkl_state_find(L);
    if (state == NULL) {
        return;
    }
    wkl_push_kept(state, L, WKL_KEPT_IDENTITIES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const wkl_channel_object *object = wkl_test(L, -1, &wkl_channel_class);
        if (object != NULL && object->channel != NULL) {
            visit(data, L, object->channel);
        }
    }
    lua_pop(L, 1);
}

static size_t check_capacity(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        return 1;
    }
    if (lua_type(L, 1) == LUA_TNUMBER && lua_tonumber(L, 1) == HUGE_VAL) {
        return WK_UNBOUNDED;
    }
    return (size_t)wkl_check_integer(L, 1, 1, INT32_MAX);
}

static int new_channel(lua_State *L) {
    size_t capacity = check_capacity(L);
    wkl_check_options(L, 2, "shared");
    bool is_shared = wkl_option_flag(L, 2, "shared", false);
    wkl_channel_object *self = wkl_new(L, &wkl_channel_class);
    self->is_shared = is_shared;
    wk_status status = wk_channel_new(capacity, is_shared ? 0 : WK_CHANNEL_LOCAL, &self->channel);
    if (status != WK_OK) {
        return wkl_raise_status(L, status);
    }
    if (is_shared) {
        wk_lua_remember(L, &wkl_channel_class, self->channel);
    }
    return 1;
}

const wkl_function wkl_channel_functions[] = {{"channel", new_channel, false}, {0}};

/* Without the wrapper that lets a C function wait: see wakeful/bare.lua. */
const wkl_function wkl_channel_primitives[] = {
    {"send", send_value, false}, {"recv", recv_value, false}, {0}};
