"""LocalSet: tasks and objects that stay on one thread."""

import asyncio
import contextlib
import inspect
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextvars import ContextVar, Token, copy_context
from typing import Any, Self, TypeVar

from wakeful._awaitables import discard
from wakeful._departure import await_leaving_no_references, leaving_no_references
from wakeful._local import Local, Slot
from wakeful._native import ClosedError, LocalSetBase
from wakeful._run import as_coroutine

T = TypeVar("T")

_current: ContextVar["LocalSet"] = ContextVar("wakeful.LocalSet")


class _OpenSets:
    """The sets of one thread. Python finalizes this on that thread, just before it ends."""

    def __init__(self) -> None:
        self.sets: weakref.WeakKeyDictionary[LocalSet, None] = weakref.WeakKeyDictionary()
        self._home = (os.getpid(), threading.get_ident())

    def abandon(self) -> None:
        if self.sets and self._home == (os.getpid(), threading.get_ident()):
            for local_set in reversed(list(self.sets)):
                local_set._abandon()

    __del__ = abandon


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self.open = _OpenSets()


this_thread = _ThisThread()


class LocalSet(LocalSetBase):
    """Tasks and objects that stay on the thread which opens the set.

    `async with` opens it and makes it the current one. Leaving the block cancels its tasks, waits
    for them, and then releases its objects. The wait has no limit unless `grace` gives one, in
    seconds. While the set is open, no other thread can run its loop.
    """

    _loop: asyncio.AbstractEventLoop
    _entered: Token["LocalSet"]

    def __init__(self, *, grace: float | None = None) -> None:
        if grace is not None:
            check_grace(grace)
        self._grace = grace
        self._tasks: weakref.WeakSet[asyncio.Future[Any]] = weakref.WeakSet()
        self._closed: asyncio.Future[None] | None = None
        self._is_freed = False

    def __del__(self) -> None:
        self._abandon()

    def open(self) -> Self:
        """Opens the set on the running loop, without making it the current one."""
        self._attach()
        self._loop = asyncio.get_running_loop()
        this_thread.open.sets[self] = None
        return self

    async def aclose(self) -> None:
        """Does what leaving the block does. A cancellation is raised only after the wait."""
        if self._is_freed:
            return
        if asyncio.current_task() in self._tasks:
            raise RuntimeError("a task cannot wait for its own LocalSet to close")
        closed = self._start_closing()
        cancellation = None
        while not closed.done():
            try:
                await asyncio.shield(closed)
            except asyncio.CancelledError as error:
                cancellation = error
        self._abandon()
        if cancellation is not None:
            raise cancellation

    async def __aenter__(self) -> Self:
        self.open()
        self._entered = _current.set(self)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        # The collector may close the block's coroutine, in any context and with no loop.
        with contextlib.suppress(ValueError):
            _current.reset(self._entered)
        if asyncio._get_running_loop() is self._loop:
            await self.aclose()
        else:
            self._abandon()

    def spawn_local(self, awaitable: Awaitable[T], name: str | None = None) -> asyncio.Task[T]:
        """Runs `awaitable` as a task of this set, which is the task's current one."""
        try:
            self._check_loop()
            if self._closed is not None:
                raise ClosedError("the LocalSet is closing")
        except RuntimeError:
            discard(awaitable)
            raise
        context = copy_context()
        context.run(_current.set, self)
        task = self._loop.create_task(as_coroutine(awaitable), name=name, context=context)
        self._tasks.add(task)
        self._follow(task)
        return task

    def bind(self, value: T, close: Callable[[T], object] | None = None) -> "Local[T]":
        """Ties `value` to this set's thread, and returns a handle that may go anywhere.

        When the last handle is gone, or else when the set closes, `close(value)` is called and the
        value is let go, on this thread.
        """
        check_close(close)
        self._check()
        return Local(self, Slot(self._loop, value, close))

    def _check_loop(self) -> None:
        self._check()
        if asyncio.get_running_loop() is not self._loop:
            raise RuntimeError("the LocalSet belongs to another loop")

    def _start_closing(self) -> asyncio.Future[None]:
        if self._closed is None:
            self._check_loop()
            closed = self._loop.create_future()
            self._close(closed, self._grace)
            self._closed = closed
        return self._closed

    def _is_closing(self) -> bool:
        return self._is_freed or self._closed is not None

    def _abandon(self) -> None:
        """Closes with no wait. Off the set's thread, the objects are released when that ends."""
        self._is_freed = True
        self._free()

    def _run(self, function: Callable[[], Any]) -> Any:
        """Carries out a call that was sent here. Its context is a copy of the caller's."""
        _current.set(self)
        with leaving_no_references():
            result = function()
        return self._finish(result) if inspect.isawaitable(result) else result

    def _finish(self, awaitable: Awaitable[T]) -> asyncio.Task[T]:
        task = self._loop.create_task(await_leaving_no_references(awaitable))
        task.add_done_callback(lambda _: discard(awaitable))
        self._tasks.add(task)
        return task


async def close_open_sets() -> None:
    """Closes the running loop's sets, newest first. Unlike `aclose`, it can be cancelled."""
    loop = asyncio.get_running_loop()
    for local_set in reversed(list(this_thread.open.sets)):
        if local_set._loop is loop and not local_set._is_freed:
            await asyncio.shield(local_set._start_closing())
            local_set._abandon()


def check_grace(grace: float) -> None:
    if not grace >= 0:
        raise ValueError(f"grace must be 0 or more seconds, not {grace!r}")


def check_close(close: object) -> None:
    if close is not None and (not callable(close) or inspect.iscoroutinefunction(close)):
        raise TypeError(f"close must be a plain function that takes the object, not {close!r}")


def open_local_set() -> LocalSet:
    return LocalSet().open()


def spawn_local(awaitable: Awaitable[T], name: str | None = None) -> asyncio.Task[T]:
    """Runs `awaitable` as a task of the current LocalSet."""
    local_set = _current.get(None)
    if local_set is None:
        discard(awaitable)
        raise RuntimeError("there is no current LocalSet; use `async with wakeful.LocalSet()`")
    return local_set.spawn_local(awaitable, name)
