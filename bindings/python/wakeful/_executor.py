"""`run_in_executor`: the loop's default executor, and the way back from any other.

The default executor behaves as asyncio's ThreadPoolExecutor does. But a call has no concurrent
future, with its locks and callbacks: the worker settles the loop's future in one step.
"""

import asyncio
import concurrent.futures
import contextlib
import functools
import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from types import FunctionType
from typing import Any, ClassVar

from wakeful._cpython import before_threads_are_joined
from wakeful._system import system

_Call = tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]]

_STOCK_MODULE = "concurrent.futures.thread"
_TRANSLATED: dict[type[BaseException], type[BaseException]] = {
    concurrent.futures.CancelledError: asyncio.CancelledError,
    concurrent.futures.InvalidStateError: asyncio.InvalidStateError,
}


def _succeed(future: asyncio.Future[Any], result: object) -> None:
    if not future.done():
        future.set_result(result)


def _fail(future: asyncio.Future[Any], error: BaseException) -> None:
    if future.done():
        return
    if isinstance(error, StopIteration):  # a future cannot hold it
        cause, error = error, RuntimeError("a function in an executor raised StopIteration")
        error.__cause__ = cause
    elif kind := _TRANSLATED.get(type(error)):
        error = kind(*error.args).with_traceback(error.__traceback__)
    future.set_exception(error)


def _attempt(
    function: Callable[..., Any], args: tuple[Any, ...]
) -> tuple[Callable[[Any, Any], None], Any]:
    """How to settle the call's future, and with what."""
    try:
        return _succeed, function(*args)
    except BaseException as error:
        return _fail, error


class Workers:
    """Threads that serve one loop. They start as they are needed, and stay until the shutdown."""

    _all: ClassVar[set["Workers"]] = set()  # until their shutdown
    _living: ClassVar[set[threading.Thread]] = set()  # until they end, which may be long after
    _is_exiting = False

    def __init__(self) -> None:
        processors = getattr(os, "process_cpu_count", os.cpu_count)() or 1
        self._max_workers = min(32, processors + 4)
        self._threads: list[threading.Thread] = []
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()  # None ends a worker
        self._lock = threading.Lock()  # so that no call is queued behind that None
        self._is_shut_down = False
        # An item for each worker that has no call coming. A list's append and pop are atomic. Once
        # calls have had to queue this counts too many, but by then every thread has been started.
        self._idle: list[None] = []
        self._all.add(self)

    def start(self, call: _Call) -> None:
        with self._lock:
            if self._is_shut_down or self._is_exiting:
                when = "interpreter shutdown" if self._is_exiting else "shutdown"
                raise RuntimeError(f"cannot schedule new futures after {when}")
            if self._idle:
                self._idle.pop()
            elif len(self._threads) < self._max_workers:
                thread = threading.Thread(target=self._work, name=f"asyncio_{len(self._threads)}")
                thread.start()
                self._threads.append(thread)
                self._living.add(thread)
            self._calls.put(call)

    def _work(self) -> None:
        while (call := self._calls.get()) is not None:
            future = call[0]
            settle, outcome = (_succeed, None) if future.cancelled() else _attempt(call[1], call[2])
            # Without a GIL the loop's thread has to free the call, so this comes before its wake.
            del call
            self._idle.append(None)  # first, so that the caller's next call finds this thread
            try:
                future.get_loop().call_soon_threadsafe(settle, future, outcome)
            except RuntimeError:
                pass  # the loop has closed
            finally:
                del future, outcome
        self._calls.put(None)
        self._living.discard(threading.current_thread())

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut_down = True
            self._all.discard(self)
            if cancel_futures:
                self._cancel_queued()
            self._calls.put(None)
        if wait:
            for thread in self._threads:
                thread.join()

    def _cancel_queued(self) -> None:
        with contextlib.suppress(Empty, RuntimeError):  # the second if the loop has closed
            while call := self._calls.get_nowait():
                call[0].get_loop().call_soon_threadsafe(call[0].cancel)

    @classmethod
    def _end_all(cls) -> None:
        cls._is_exiting = True
        for workers in list(cls._all):
            workers.shutdown(wait=False)
        # The interpreter would not wait for those that a daemon thread started, being daemons too.
        for thread in list(cls._living):
            thread.join()


try:
    before_threads_are_joined(Workers._end_all)
except RuntimeError:  # that has begun
    Workers._is_exiting = True
# The threads are the parent's, and one of them may have held a lock.
system.after_fork(Workers._all.clear)
system.after_fork(Workers._living.clear)


def new_default() -> Any:
    """Tracers wrap `ThreadPoolExecutor.submit` to carry their state, and must see each call."""
    stock = concurrent.futures.ThreadPoolExecutor
    submit: object = stock.submit
    if type(submit) is FunctionType and submit.__globals__.get("__name__") == _STOCK_MODULE:
        return Workers()
    return stock(thread_name_prefix="asyncio")


def follow(source: concurrent.futures.Future[Any], future: asyncio.Future[Any]) -> None:
    """Gives `future` the outcome of another executor's call, which its cancellation withdraws."""
    withdraw = functools.partial(_withdraw, source)
    future.add_done_callback(withdraw)
    source.add_done_callback(functools.partial(_send_home, future, withdraw))


def _withdraw(source: concurrent.futures.Future[Any], _future: object) -> None:
    source.cancel()


def _send_home(future: asyncio.Future[Any], withdraw: Any, source: Any) -> None:
    with contextlib.suppress(RuntimeError):  # the loop has closed
        future.get_loop().call_soon_threadsafe(_copy_outcome, source, future, withdraw)


def _copy_outcome(source: Any, future: asyncio.Future[Any], withdraw: Any) -> None:
    future.remove_done_callback(withdraw)
    if source.cancelled():
        future.cancel()
    elif (error := source.exception()) is not None:
        _fail(future, error)
    else:
        _succeed(future, source.result())
