"""Runtime: a loop that several threads can share, or that a host's main loop can tick.

One thread at a time holds the Core, and with it the loop. A thread reserves the Core before it
makes the loop its running one, so the C runtime settles who that is.
"""

import asyncio
import concurrent.futures
import contextlib
import math
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from typing import Any, NamedTuple, Self, TypeVar

from wakeful import _native
from wakeful._awaitables import discard, start_task
from wakeful._cpython import tasks_of
from wakeful._dump import dump
from wakeful._local_set import check_grace, close_open_sets
from wakeful._loop import Loop
from wakeful._metrics import Metrics, metrics
from wakeful._native import Channel, ClosedError, WrongThreadError
from wakeful._outcome import Outcome
from wakeful._overrun import name_overrun
from wakeful._run import as_coroutine
from wakeful._shared_loop import PausedLoop, SharedLoop

T = TypeVar("T")


class TickReport(NamedTuple):
    """What one `Runtime.tick` did. Times are in seconds."""

    polls: int
    """How many task steps and callbacks ran."""
    timeout: float | None
    """The time until the next tick is due: 0 if work remains, None if there is no timer."""
    overrun: float
    """How far past its budget the tick went."""
    overrun_task: str | None
    """The task or callback that was running when the budget ran out."""
    core_held: bool
    """Whether nothing ran because another thread is running the loop."""


class Runtime:
    """An event loop that any thread can drive with `block_on`, or a host with `tick`.

    With `paused`, its clock stands still, and jumps to the next timer when nothing else can run.
    """

    def __init__(self, paused: bool = False) -> None:
        self._loop = PausedLoop() if paused else SharedLoop(_native.CLOCK_REAL)
        self._maker = threading.get_ident()
        self._is_closing = False
        self._closing_lock = threading.RLock()  # nothing is submitted after the wind-down
        self._awaited: Outcome[Any] | None = None  # by the thread that holds the Core

    @property
    def loop(self) -> Loop:
        """The runtime's asyncio loop."""
        return self._loop

    def block_on(self, awaitable: Awaitable[T]) -> T:
        """Runs `awaitable` as a task, and drives the loop until it ends. Any thread.

        While another thread drives the loop, the task runs there and this one waits; it takes over
        if that thread leaves first. Other tasks stay, and go on when the loop is next driven.
        """
        if asyncio._get_running_loop() is not None:
            discard(awaitable)
            raise RuntimeError("block_on() would stop the loop that this thread runs; use `await`")
        outcome = self._submit(awaitable)
        try:
            self._drive(outcome)
        except BaseException:
            outcome.cancel()
            raise
        if outcome.cancelled() or not outcome.done():
            with self._closing_lock:  # the wind-down may run before `close` has said so
                self._check_open()
            raise asyncio.CancelledError
        return outcome.result()

    def spawn(self, awaitable: Awaitable[T]) -> concurrent.futures.Future[T]:
        """Queues `awaitable` as a task, which runs while the loop is driven. Any thread.

        On the thread that made the runtime, waiting for the result drives it as `block_on` does.
        """
        return self._submit(awaitable)

    def tick(self, budget_s: float | None = None) -> TickReport:
        """Runs ready work for up to `budget_s` seconds, or for one turn, and never blocks.

        Tick again when `fileno()` is readable or the report's timeout has passed.
        """
        if asyncio._get_running_loop() is not None:
            raise RuntimeError("tick() was called from inside a task or a callback")
        self._check_open()
        try:  # around the reservation too, since Ctrl-C may come just after it
            if not self._loop._reserve_core(None):
                return TickReport(0, 0.0, 0.0, None, core_held=True)
            with self._loop._running():
                polls, timeout, overrun, name, last = self._loop._tick(
                    math.inf if budget_s is None else budget_s
                )
        finally:
            self._loop._release_core()
        culprit = name_overrun(name, last) if overrun else None
        return TickReport(polls, timeout, overrun, culprit, core_held=False)

    def fileno(self) -> int:
        """A descriptor that is readable when a socket is ready or work was queued between ticks."""
        return self._loop._runtime_fd()

    def next_timeout(self) -> float | None:
        """The seconds until a tick is due: 0 if work is ready, None if there is no timer."""
        return self._loop._next_timeout()

    def advance(self, seconds: float) -> None:
        """Moves a paused clock forward."""
        self._loop._advance_clock(seconds)

    def metrics(self) -> Metrics:
        """`wakeful.metrics` of the runtime's loop. Any thread."""
        return metrics(self._loop)

    def dump(self) -> str:
        """`wakeful.dump` of the runtime's loop. Any thread."""
        return dump(self._loop)

    def close(self, grace: float | None = None) -> None:
        """Cancels every task, waits up to `grace` seconds for them, and closes the loop.

        Other threads' `block_on` calls raise ClosedError. Any thread that runs no loop.
        """
        loop = self._loop
        if grace is not None:
            check_grace(grace)
        if asyncio._get_running_loop() is not None and not loop.is_closed():
            raise RuntimeError("close() would stop the loop that this thread runs")
        with self._closing_lock:
            if self._is_closing:
                return
            wound_down = None if loop.is_closed() else self._submit(_wind_down(grace))
            self._is_closing = True
        if wound_down is not None:
            try:
                self._drive(wound_down)
                self._close_loop()
            except BaseException:
                wound_down.cancel()
                self._is_closing = False
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closing or self._loop.is_closed():
            raise ClosedError("the Runtime is closed")

    def _submit(self, awaitable: Awaitable[T]) -> Outcome[T]:
        work = awaitable if asyncio.isfuture(awaitable) else as_coroutine(awaitable)
        outcome: Outcome[T] = Outcome(self._loop.pending, self._before_waiting)

        def start() -> None:
            if outcome.cancelled():
                discard(work)
                outcome.abandon()
                return
            try:
                outcome.follow(start_task(self._loop, work, copy_context()))
            except Exception as error:  # from a task factory
                discard(work)
                outcome.fail(error)

        with self._closing_lock:
            try:
                self._check_open()
            except ClosedError:
                discard(work)
                raise
            self._loop.pending.add(outcome)
            self._loop.call_soon_threadsafe(start)
        return outcome

    def _drive(self, outcome: Outcome[Any], timeout: float | None = None) -> None:
        """Returns once `outcome` is done or `timeout` has passed. Holds the Core if it is free."""
        loop = self._loop
        is_over: Channel[None] = Channel(1)

        def end_wait() -> None:
            is_over.close()
            if self._awaited is outcome and not loop.is_closed():
                loop.call_soon_threadsafe(stop_if_mine)

        def stop_if_mine() -> None:
            if self._awaited is outcome:
                loop.stop()

        with outcome.calling_when_done(end_wait), _alarm(timeout, end_wait), self._releasing():
            if not outcome.done() and loop._reserve_core(is_over):
                self._awaited = outcome
                while not is_over.closed:
                    loop.run_reserved()

    @contextlib.contextmanager
    def _releasing(self) -> Iterator[None]:
        """Ends any reservation that the block makes, wherever Ctrl-C leaves it."""
        try:
            yield
        finally:
            if self._loop._holds_core():
                self._awaited = None
                self._loop._release_core()

    def _before_waiting(self, outcome: Outcome[Any], timeout: float | None) -> float | None:
        """Makes sure that a blocking wait for `outcome` can end. Returns the time left for it."""
        if outcome.done():
            return timeout
        if self._loop._holds_core():
            raise WrongThreadError(
                "a blocking wait on the runtime's own thread would never end; "
                "use `await asyncio.wrap_future(future)`"
            )
        if threading.get_ident() != self._maker or asyncio._get_running_loop() is not None:
            return timeout
        self._drive(outcome, timeout)
        return 0

    def _close_loop(self) -> None:
        loop = self._loop
        with self._releasing():
            if not loop._reserve_core(None) and not loop.is_closed():
                for outcome in list(loop.pending):  # which ends the other threads' block_on
                    outcome.cancel()
                loop.call_soon_threadsafe(loop.stop)
                loop._reserve_core(Channel(1))
            loop.close()


@contextlib.contextmanager
def _alarm(delay: float | None, ring: Callable[[], None]) -> Iterator[None]:
    """Calls `ring` after `delay` seconds of real time, which the loop's clock may not keep."""
    if delay is None or delay <= 0:
        if delay is not None:
            ring()
        yield
        return
    timer = threading.Timer(min(delay, threading.TIMEOUT_MAX), ring)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


async def _wind_down(grace: float | None) -> None:
    loop = asyncio.get_running_loop()
    tasks = tasks_of(loop) - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(grace):
            if tasks:
                await asyncio.wait(tasks)
            await loop.shutdown_asyncgens()
            await close_open_sets()  # for their tasks of Lua and C
    await loop.shutdown_default_executor()
