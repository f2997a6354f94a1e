/* Channels: queues of values with any number of senders and receivers. See waiter.h for the rules.
 *
 * Each value goes to one receiver. A cancelled receive loses no value, and a cancelled send sends
 * none. A closed channel refuses values with WK_E_CLOSED, and delivers those that it holds first.
 */
#ifndef WAKEFUL_CHANNEL_H
#define WAKEFUL_CHANNEL_H

#include <wakeful/waiter.h>

WK_BEGIN_DECLS

/* A counted queue of values. */
typedef struct wk_channel wk_channel;

/* The capacity of a channel whose sends never wait. */
#define WK_UNBOUNDED SIZE_MAX

/* Flags of wk_channel_new. */
enum {
    /* Bound to the thread that makes it, so that it can carry values that are not Send. Sending
     * and receiving elsewhere fail with WK_E_WRONG_THREAD, and its futures are not Send. Make its
     * last release on that thread: elsewhere, the values that it still holds are leaked. */
    WK_CHANNEL_LOCAL = 1
};

/* Makes a channel. `capacity` is 1 or more, or WK_UNBOUNDED. Memory follows the length, not the
 * capacity. */
WK_API wk_status wk_channel_new(size_t capacity, uint32_t flags, wk_channel **out);

/* Add and release a reference to the channel. */
WK_API wk_channel *wk_channel_retain(wk_channel *channel);
WK_API void wk_channel_release(wk_channel *channel);

/* Waiting senders fail, and so do receivers once no value is left. May be repeated. */
WK_API void wk_channel_close(wk_channel *channel);

/* References that count as senders: releasing the last of them closes the channel. Optional. */
WK_API wk_channel *wk_channel_retain_sender(wk_channel *channel);
WK_API void wk_channel_release_sender(wk_channel *channel);

/* References that count as receivers: releasing the last of them closes the channel, so that
 * senders fail, and drops the values in it. Those of another thread's local channel stay.
 * Optional. */
WK_API wk_channel *wk_channel_retain_receiver(wk_channel *channel);
WK_API void wk_channel_release_receiver(wk_channel *channel);

/* The number of values that the channel holds now, and the capacity that it was made with. */
WK_API size_t wk_channel_length(wk_channel *channel);
WK_API size_t wk_channel_capacity(const wk_channel *channel);

/* True once the channel is closed, even if it still holds values. */
WK_API bool wk_channel_is_closed(wk_channel *channel);

/* True for a channel that was made with WK_CHANNEL_LOCAL and has not been shared since. */
WK_API bool wk_channel_is_local(const wk_channel *channel);

/* Borrows `value`, and returns WK_OK with what is to take its place in `out`, which arrives nil. */
typedef wk_status (*wk_channel_convert)(void *data, const wk_value *value, wk_value *out);

/* Makes a local channel one that any thread may use. Its values and waiters keep their places.
 * Each host object in it that is not Send is first offered to `convert`, which may be NULL and runs
 * under no lock. Fails with WK_E_NOT_SEND, and leaves the channel local, if a value that is not
 * Send remains. Does nothing to a channel that is not local. On the channel's thread. */
WK_API wk_status wk_channel_share(wk_channel *channel, wk_channel_convert convert, void *data);

/* For a binding's garbage collector: lends `visit` each value in the channel, oldest first, until
 * it returns something other than 0, and returns that. It runs under the channel's lock: it may
 * only read. It sees nothing of another thread's local channel. */
WK_API int32_t wk_channel_visit(wk_channel *channel,
                                int32_t (*visit)(void *data, const wk_value *value), void *data);

/* The same, but lends each host object that would be released with the channel: those in lists,
 * maps and errors too, unless a clone shares them. A channel to which there is no other reference
 * is visited in the same way, up to 8 deep, and is not lent itself. */
WK_API int32_t wk_channel_visit_objects(wk_channel *channel,
                                        int32_t (*visit)(void *data, const wk_value *object),
                                        void *data);

/* The number of references to the channel, with those of its futures and values. A collector that
 * can account for all of them knows that nothing else can reach the channel's values. */
WK_API size_t wk_channel_reference_count(const wk_channel *channel);

/* Takes `value`, and resolves to nil once it is in the channel. A value that is refused or
 * cancelled is dropped: the other forms leave it with you. All fail with WK_E_NOT_SEND for a value
 * that is not Send, unless the channel is local. */
WK_API wk_future wk_channel_send(wk_channel *channel, wk_value value);

/* Resolves to the oldest value. */
WK_API wk_future wk_channel_recv(wk_channel *channel);

/* Fail with WK_E_FULL and WK_E_EMPTY where the futures would wait. A send takes `value` on
 * success. */
WK_API wk_status wk_channel_try_send(wk_channel *channel, wk_value *value);
WK_API wk_status wk_channel_try_recv(wk_channel *channel, wk_value *out);

/* The forms for a poll of your own. A send takes `value` on success. */
WK_API wk_status wk_channel_poll_send(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                                      wk_value *value);
WK_API wk_status wk_channel_poll_recv(wk_channel *channel, wk_waiter *waiter, wk_context *cx,
                                      wk_value *out);

/* Gives up the waiter's place in the queue. */
WK_API void wk_channel_leave(wk_channel *channel, wk_waiter *waiter);

/* For plain threads: sleep for up to `limit` of real time, then fail with WK_E_TIMEOUT. Fail with
 * WK_E_NESTED where wk_is_polling() is true. A send takes `value` on success. */
WK_API wk_status wk_channel_send_blocking(wk_channel *channel, wk_value *value, uint64_t limit);
WK_API wk_status wk_channel_recv_blocking(wk_channel *channel, wk_value *out, uint64_t limit);

/* A value with a new reference to the channel. It is Send unless the channel is local. */
WK_API wk_value wk_channel_to_value(wk_channel *channel);

/* The channel in `value`, borrowed from it; or NULL if it holds none. */
WK_API wk_channel *wk_channel_from_value(const wk_value *value);

WK_END_DECLS

#endif
