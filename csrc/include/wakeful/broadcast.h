/* Broadcast and watch: every subscriber gets a clone of each value, or of the latest one.
 *
 * Sending never waits. A value must be Send (WK_E_NOT_SEND) and allow wk_value_clone
 * (WK_E_UNSUPPORTED). After a close, subscribers get what they have not seen and then WK_E_CLOSED.
 * Releasing the last reference closes; subscribers do not count. See waiter.h for the rules. */
#ifndef WAKEFUL_BROADCAST_H
#define WAKEFUL_BROADCAST_H

#include <wakeful/waiter.h>

WK_BEGIN_DECLS

/* A counted sender of every value to every subscriber. */
typedef struct wk_broadcast wk_broadcast;

/* A counted holder of one value, whose changes subscribers can wait for. */
typedef struct wk_watch wk_watch;

/* A receiver of a broadcast or a watch. It has one owner, who frees it. */
typedef struct wk_subscriber wk_subscriber;

/* A larger capacity fails with WK_E_LIMIT. */
#define WK_BROADCAST_MAX_CAPACITY (1U << 24)

/* Makes a broadcast that keeps the last `capacity` values for subscribers that are behind. */
WK_API wk_status wk_broadcast_new(size_t capacity, wk_broadcast **out);

/* Add and release a reference to the broadcast. */
WK_API wk_broadcast *wk_broadcast_retain(wk_broadcast *broadcast);
WK_API void wk_broadcast_release(wk_broadcast *broadcast);

/* Closes the broadcast: later sends fail with WK_E_CLOSED. Release it still. */
WK_API void wk_broadcast_close(wk_broadcast *broadcast);

/* Sends to every subscriber. Takes `value` on success, and succeeds also when nobody has
 * subscribed. */
WK_API wk_status wk_broadcast_send(wk_broadcast *broadcast, wk_value *value);

/* The subscriber sees what is sent from now on. If it falls more than the capacity behind, one
 * receive fails with WK_E_LAGGED, and the next resolves to the oldest value that is left. */
WK_API wk_status wk_broadcast_subscribe(wk_broadcast *broadcast, wk_subscriber **out);

/* Makes a watch that holds `initial`. Takes `initial`. */
WK_API wk_status wk_watch_new(wk_value initial, wk_watch **out);

/* Add and release a reference to the watch. */
WK_API wk_watch *wk_watch_retain(wk_watch *watch);
WK_API void wk_watch_release(wk_watch *watch);

/* Closes the watch: wk_watch_set then fails with WK_E_CLOSED. Release it still. */
WK_API void wk_watch_close(wk_watch *watch);

/* Replaces the value and wakes the subscribers. Takes `value` on success. */
WK_API wk_status wk_watch_set(wk_watch *watch, wk_value *value);

/* Stores a clone of the value, also after a close. */
WK_API wk_status wk_watch_get(wk_watch *watch, wk_value *out);

/* The subscriber's first receive resolves to the current value. Each later one waits for a change
 * and resolves to the latest. */
WK_API wk_status wk_watch_subscribe(wk_watch *watch, wk_subscriber **out);

/* Frees the subscriber. */
WK_API void wk_subscriber_free(wk_subscriber *subscriber);

/* Resolves to the next value. The future may outlive the subscriber. */
WK_API wk_future wk_subscriber_recv(wk_subscriber *subscriber);

/* Stores the next value. Fails with WK_E_EMPTY where the future would wait. */
WK_API wk_status wk_subscriber_try_recv(wk_subscriber *subscriber, wk_value *out);

/* How many values the subscriber has skipped so far. */
WK_API uint64_t wk_subscriber_missed(wk_subscriber *subscriber);

WK_END_DECLS

#endif
