"""Python's iterators, as loops.lua steps and closes them.

Lua owns an iterator that it has begun: that is closed at its end, or else when Lua drops it.
"""

import asyncio
import contextlib
import weakref
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterable, Iterator
from contextvars import copy_context

from wakeful._awaitables import report_failure

_END = object()


def iterate(source: object, is_loop: bool) -> tuple[object, ...]:
    """Returns advance, close and stop, whether they wait, and whether `source` is the iterator."""
    iterator: object
    steps: _Steps | _AsyncSteps
    if isinstance(source, AsyncIterable):
        steps = _AsyncSteps(iterator := aiter(source))
    elif isinstance(source, Iterator) or (is_loop and isinstance(source, Iterable)):
        steps = _Steps(iterator := iter(source))
    else:
        raise TypeError(
            f"Lua cannot call or close a Python {type(source).__name__}: it can only pass it on"
        )
    is_async = isinstance(steps, _AsyncSteps)
    return steps.advance, steps.close, steps.stop, is_async, iterator is source


def first(results: object) -> object:
    return next(iter(results), None) if type(results) is tuple else results


def _checked(item: object) -> object:
    if first(item) is None:
        raise ValueError(
            "an iterator gave None as its first value, which would end the loop in Lua;"
            " give a list or a dict"
        )
    return item


class _Steps:
    """A plain iterator, and the context in which all of it runs."""

    def __init__(self, iterator: Iterator[object]) -> None:
        self._iterator: Iterator[object] | None = iterator
        self._context = copy_context()
        self._errors: list[Exception] = []

    def __del__(self) -> None:
        self.stop()
        for error in self._errors:
            report_failure(error)

    def advance(self) -> object:
        item = _END if self._iterator is None else self._context.run(next, self._iterator, _END)
        if item is _END:
            self.close()
            return None
        return _checked(item)

    def stop(self) -> None:
        close, self._iterator = getattr(self._iterator, "close", None), None
        if close is not None:
            try:
                self._context.run(close)
            except Exception as error:
                self._errors.append(error)

    def close(self) -> None:
        self.stop()
        if self._errors:
            raise self._errors.pop()


class _Pump:
    """The one task in which an async iterator runs. It takes a step only when an item is wanted.

    The loop keeps a task alive. So that a cycle through the iterator can end, the task holds that
    only during a step, and once it is to close it.
    """

    def __init__(self, owner: "_AsyncSteps") -> None:
        self._owner = weakref.ref(owner)
        self.inherited: AsyncIterator[object] | None = None
        self.task: asyncio.Task[None] | None = None
        self.items: deque[object] = deque()
        self.errors: list[BaseException] = []
        self.wanted = 0
        self.is_stepping = self.is_stopping = self.has_ended = False
        self._waiters: list[asyncio.Future[None]] = []

    @property
    def iterator(self) -> AsyncIterator[object] | None:
        owner = self._owner()
        return self.inherited if owner is None else owner.iterator

    def start(self) -> asyncio.Task[None]:
        if self.task is None:
            self.task = asyncio.create_task(self._run(), name=f"Lua's loop over {self._name()}")
            self.task.add_done_callback(self._end)
        self.notify()
        return self.task

    def change(self) -> Awaitable[None]:
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        return waiter

    def notify(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    def report(self, _: object = None) -> None:
        while self.errors:
            if not isinstance(error := self.errors.pop(0), asyncio.CancelledError):
                report_failure(error)

    def raise_first_error(self) -> None:
        if self.errors:
            try:
                raise self.errors.pop(0)
            finally:
                self.report()

    def _name(self) -> str:
        return getattr(self.iterator, "__qualname__", type(self.iterator).__qualname__)

    def _end(self, task: asyncio.Task[None]) -> None:
        if task.cancelled() or task.exception() is not None:
            self.errors.append(asyncio.CancelledError())
        self.has_ended = True
        self.notify()

    async def _run(self) -> None:
        try:
            while (step := await self._next_step()) is not None:
                self.is_stepping = True
                self.items.append(await step)
                self.is_stepping = False
                del step
                self.notify()
        except StopAsyncIteration:
            pass
        except (Exception, asyncio.CancelledError) as error:
            self.errors.append(error)
        self.is_stepping = False
        try:
            if aclose := getattr(self.iterator, "aclose", None):
                await aclose()
        except Exception as error:
            self.errors.append(error)

    async def _next_step(self) -> Awaitable[object] | None:
        try:
            while self.wanted <= len(self.items) and not self.is_stopping:
                await self.change()
        except asyncio.CancelledError as error:
            # A timeout inside the generator has expired between two items.
            if athrow := getattr(self.iterator, "athrow", None):
                step: Awaitable[object] = athrow(error)
                return step
            raise
        iterator = None if self.is_stopping else self.iterator
        return None if iterator is None else anext(iterator)


class _AsyncSteps:
    """What Lua holds of a pump. The pump's task does not refer to it, so Lua can drop it."""

    def __init__(self, iterator: AsyncIterator[object]) -> None:
        self.iterator = iterator
        self._pump = _Pump(self)

    def __del__(self) -> None:
        task = self._pump.task
        if task is None or task.done():
            self._pump.report()
        elif not task.get_loop().is_closed():
            task.add_done_callback(self._pump.report)
            self.stop()

    async def advance(self) -> object:
        pump = self._pump
        # A traceback must not keep this object. Python's collector would then find it together
        # with its iterator, and have that closed in a task other than the pump's.
        del self
        pump.wanted += 1
        try:
            task = pump.start()
            while not pump.items and not pump.has_ended:
                try:
                    await pump.change()
                except asyncio.CancelledError:
                    if pump.items:
                        break
                    # The step is stopped and waited for, unless others want its item.
                    if not pump.is_stepping or pump.wanted > 1:
                        raise
                    task.cancel()
        finally:
            pump.wanted -= 1
        if pump.items:
            return _checked(pump.items.popleft())
        pump.raise_first_error()
        return None

    def stop(self) -> None:
        self._pump.inherited = self.iterator
        self._pump.is_stopping = True
        self._pump.items.clear()
        self._pump.notify()

    async def close(self) -> None:
        self.stop()
        task = self._pump.start()
        while not self._pump.has_ended:
            try:
                await self._pump.change()
            except asyncio.CancelledError:  # the grace is over
                task.cancel()
                raise
        with contextlib.suppress(asyncio.CancelledError):
            self._pump.raise_first_error()
