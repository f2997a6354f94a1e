"""Cancellations that came too late for the work that they were to stop.

The wait then returns its result, and its task owes a cancellation. The next wait raises that,
unless it has been withdrawn with `uncancel`, as a timeout does when its block ends. If the task
ends first, the debt passes to the tasks that await it and whose own cancellation it had taken.

`Task.cancel` alone cannot do this: it would turn the result of a task that returns into a
cancellation, and before Python 3.13 it would outlast the timeout.

While a task owes a cancellation, its `cancelling` is shadowed by one that leaves the debt out. A
timeout that begins then would otherwise take the request for one that had been raised already, and
swallow it if the two met. The count itself has to stay, to show whether the request is withdrawn.
"""

import asyncio
import math
import weakref
from typing import Any

from wakeful._cpython import awaiters_of, waiter_of

_Task = asyncio.Task[Any]

# What `cancelling()` was before the request, for a task and for those that passed it on to it.
_Baselines = weakref.WeakKeyDictionary[_Task, int]

# anyio repeats its requests by itself, and a late one would get past its shields.
_REPEATED = ("Cancelled via cancel scope ", "Cancelled by cancel scope ")

# The tasks whose wait is being stopped: by anyio, and by anyone else.
_repeated: weakref.WeakSet[_Task] = weakref.WeakSet()
_requests: weakref.WeakKeyDictionary[_Task, _Baselines] = weakref.WeakKeyDictionary()

# By the id of the task. Only the loop's queue keeps a debt. Waits check whether this is empty.
debts: dict[int, weakref.ref["_Debt"]] = {}


class _Debt:
    def __init__(self, task: _Task, baselines: _Baselines, error: asyncio.CancelledError) -> None:
        self.task, self.baselines, self.error = task, baselines, error
        self._awaiters = [awaiter for awaiter in awaiters_of(task) if awaiter in baselines]
        debts[id(task)] = weakref.ref(self)
        task.cancelling = lambda: min(_requests_of(task), baselines[task])  # type: ignore[method-assign]
        task.get_loop().call_soon(self._after_the_step)

    def __del__(self) -> None:
        if (entry := debts.get(id(self.task))) is not None and entry() in (None, self):
            self._clear()

    def _clear(self) -> None:
        del debts[id(self.task)]
        del self.task.cancelling

    def take(self) -> bool:
        """Clears the debt, and returns whether it was still owed."""
        entry = debts.get(id(self.task))
        if entry is None or entry() is not self:
            return False
        self._clear()
        return self.task.cancelling() > self.baselines[self.task]

    def _after_the_step(self) -> None:
        if not self.take() or self.task.cancelled():
            return
        if self.task.done():
            for awaiter in self._awaiters:
                _Debt(awaiter, self.baselines, self.error)
        else:
            self.task.uncancel()
            self.task.cancel(_message(self.error))


class Wakeup(asyncio.Future[None]):
    """What a task that is not Wakeful's awaits, in a wait that may finish when it is cancelled."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop=loop)
        self._task = asyncio.current_task(loop)

    def cancel(self, msg: object = None) -> bool:
        if self._task is not None:
            note_request(self._task, msg)
        return super().cancel(msg)


def note_request(task: _Task, message: object) -> None:
    """Runs inside `task.cancel()`, the only time at which it shows who passed the request on."""
    if isinstance(message, str) and message.startswith(_REPEATED):
        _repeated.add(task)
        return
    # A timeout cancels from a callback, and withdraws its request. Another task does not, so then
    # only earlier requests can be withdrawn; and anyio withdraws all of its own.
    is_final = task in _repeated or _current_task() not in (None, task)
    baselines = _requests.setdefault(task, _Baselines())
    reached, seen = [task], {task}
    for each in reached:
        if (count := _requests_of(each)) > 0:
            baselines[each] = 0 if is_final else baselines.get(each, count - 1)
            reached += [awaiter for awaiter in awaiters_of(each) if awaiter not in seen]
            seen.update(reached[len(seen) :])


def end_wait(error: asyncio.CancelledError, has_finished: bool) -> None:
    """Ends a wait that `error` was thrown into. If its work has finished, the task owes `error`."""
    task = _current_task()
    if task is None:
        return
    if has_finished and task not in _requests:  # the request came before the wait began
        note_request(task, _message(error))
    _repeated.discard(task)
    baselines = _requests.pop(task, None)
    if has_finished and baselines is not None and task in baselines:
        _Debt(task, baselines, error)


def collect() -> asyncio.CancelledError | None:
    """What the current task owes, for a wait that is about to begin. `end_wait` must follow."""
    task = _current_task()
    entry = debts.get(id(task))
    debt = entry() if entry is not None else None
    if debt is None or not debt.take():
        return None
    _requests[debt.task] = debt.baselines
    return debt.error


def cancel_after_result(future: asyncio.Future[Any], depth: float = math.inf) -> None:
    """Cancels `future`, but first lets a result that is on its way up to it arrive."""
    chain = {future: None}
    last = future
    while (waiter := waiter_of(last)) is not None and waiter not in chain:
        chain[last := waiter] = None
    if future.done():  # a cancel would keep its failure from being reported
        return
    if last.done() and not isinstance(last, Wakeup) and len(chain) < depth:
        future.get_loop().call_soon(cancel_after_result, future, len(chain))
    else:
        future.cancel()


def _requests_of(task: _Task) -> int:
    """With those that it owes."""
    return type(task).cancelling(task)


def _current_task() -> _Task | None:
    return asyncio.current_task() if asyncio._get_running_loop() else None


def _message(error: asyncio.CancelledError) -> object:
    return error.args[0] if error.args else None
