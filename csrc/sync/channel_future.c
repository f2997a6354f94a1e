/* Channels as futures and as values, on top of the `poll` functions. */
#include "base/alloc.h"
#include "sync/waiters.h"

#include <wakeful/channel.h>

typedef struct operation {
    wk_channel *channel;
    wk_waiter waiter;
    wk_value value; /* of a send, until it is in the channel */
} operation;

static wk_poll poll_send(void *state, wk_context *cx, wk_value *out) {
    operation *self = state;
    return wk__poll_with(wk_channel_poll_send(self->channel, &self->waiter, cx, &self->value), out);
}

static wk_poll poll_recv(void *state, wk_context *cx, wk_value *out) {
    operation *self = state;
    return wk__poll_with(wk_channel_poll_recv(self->channel, &self->waiter, cx, out), out);
}

static void drop_operation(void *state) {
    operation *self = state;
    if (!wk__waiter_is_idle(&self->waiter)) {
        wk_channel_leave(self->channel, &self->waiter);
    }
    if (self->value.kind != WK_NIL) {
        wk_value_drop(&self->value);
    }
    wk_channel_release(self->channel);
    wk__delete(self);
}

/* `vtables` has the future that is Send, and then the one of a local channel. */
static inline wk_future start(wk_channel *channel, const wk_future_vtable vtables[2],
                              wk_value value) {
    operation *self = channel ? wk_alloc(sizeof *self) : NULL;
    if (!self) {
        wk_value_drop(&value);
        return wk_fail(channel ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    self->channel = wk_channel_retain(channel);
    self->waiter = (wk_waiter){0};
    self->value = value;
    return (wk_future){self, &vtables[wk_channel_is_local(channel)]};
}

wk_future wk_channel_send(wk_channel *channel, wk_value value) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), WK_SEND, "channel send", poll_send, drop_operation, NULL},
        {sizeof(wk_future_vtable), 0, "channel send", poll_send, drop_operation, NULL},
    };
    /* Refused now, while the value is on its own thread: the future may move to another. */
    if (!wk_value_is_send(&value) && channel && !wk_channel_is_local(channel)) {
        wk_value_drop(&value);
        return wk_fail(WK_E_NOT_SEND);
    }
    return start(channel, vtables, value);
}

wk_future wk_channel_recv(wk_channel *channel) {
    static const wk_future_vtable vtables[] = {
        {sizeof(wk_future_vtable), WK_SEND, "channel recv", poll_recv, drop_operation, NULL},
        {sizeof(wk_future_vtable), 0, "channel recv", poll_recv, drop_operation, NULL},
    };
    return start(channel, vtables, (wk_value){0});
}

static void release_object(void *object) {
    wk_channel_release(object);
}

static void retain_object(void *object) {
    wk_channel_retain(object);
}

static const wk_host_type shared_type = {sizeof shared_type, WK_SEND, "channel", release_object,
                                         retain_object};
static const wk_host_type local_type = {sizeof local_type, 0, "local channel", release_object,
                                        retain_object};

wk_value wk_channel_to_value(wk_channel *channel) {
    return wk_host(wk_channel_is_local(channel) ? &local_type : &shared_type,
                   wk_channel_retain(channel));
}

wk_channel *wk_channel_from_value(const wk_value *value) {
    bool is_channel = value->kind == WK_HOST &&
                      (value->as.host.type == &shared_type || value->as.host.type == &local_type);
    return is_channel ? value->as.host.object : NULL;
}
