/* Futures made of other futures: timeout, select and join-all.
 *
 * Each takes its children; an array stays the caller's, with its futures left empty. It is Send if
 * they all are, and has a `cancel` if any has. To stop a child that has a `cancel`, it calls that
 * and polls the child to its end before it ends itself. Any other child is dropped.
 * These functions run on any thread on which the children may be used. */
#ifndef WAKEFUL_COMBINE_H
#define WAKEFUL_COMBINE_H

#include <wakeful/runtime.h>

WK_BEGIN_DECLS

/* Resolve to the outcome of `future`, or stop it when the time has come and fail with WK_E_TIMEOUT.
 * The future is polled first, so one that is ready always wins. If a cancelled future ends in
 * anything but WK_E_CANCELLED, that outcome stands. The delay counts from this call. */
WK_API wk_future wk_timeout(wk_handle *handle, uint64_t delay, wk_future future);
WK_API wk_future wk_timeout_at(wk_handle *handle, uint64_t deadline, wk_future future);

/* What a select stores as its winner until it has one. */
#define WK_NO_WINNER SIZE_MAX

/* Resolves to the outcome of the first future to end, and stops the others. One that finishes its
 * work as it is stopped wins instead if more would be lost with it: a value counts for more than
 * nil or a failure, and those for more than a sleep or a timeout. A loser's failure is reported, as
 * that of a task which nobody joins. Stores the winner's index in `winner`, which is NULL or lasts
 * as long as the select, and is WK_NO_WINNER until there is one. Each wake polls all the children,
 * from one that is drawn from wk_handle_random. Fails with WK_E_INVALID if there is no future, or
 * an empty one. Takes `futures`. */
WK_API wk_future wk_select(wk_handle *handle, wk_future *futures, size_t count, size_t *winner);

/* A select in which the lowest index wins a tie. It needs no runtime. Takes `futures`. */
WK_API wk_future wk_select_biased(wk_future *futures, size_t count, size_t *winner);

/* Resolves to a list of the results, in the order of `futures`. The first failure stops the others
 * and is the outcome instead; later ones are reported. A wake polls only the child that it was for.
 * Takes `futures`. */
WK_API wk_future wk_join_all(wk_future *futures, size_t count);

WK_END_DECLS

#endif
