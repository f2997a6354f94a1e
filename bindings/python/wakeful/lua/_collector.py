"""When Lua collects for Python's sake, apart from the times that collector.c chooses.

A state collects shortly after it has run, or Python has dropped one of its values, so that no
garbage stays while it is idle. A full collection of Python's also searches the thread's states for
cycles.
"""

import asyncio
import contextlib
import gc
import threading
import time
from collections.abc import Callable
from contextvars import Context

from wakeful.lua._glue import Interpreter

_DELAY = 0.1
_REST = 20  # times what the full collections of the thread's states cost
_EFFORT = 2_000_000  # references that the searches of one thread may follow
_OLDEST_GENERATION = 2


class _Group:
    """The collectors of one thread."""

    def __init__(self) -> None:
        self.collectors: set[Collector] = set()
        self.cost = 0.0


_this_thread = threading.local()


class Collector:
    def __init__(self, interpreter: Interpreter, loop: asyncio.AbstractEventLoop) -> None:
        self._interpreter, self._loop = interpreter, loop
        self._soon: asyncio.TimerHandle | None = None
        self._later: asyncio.TimerHandle | None = None
        self._cost = self._rests_until = 0.0
        self._group: _Group = vars(_this_thread).setdefault("group", _Group())
        self._group.collectors.add(self)
        if _collect_cycles not in gc.callbacks:
            gc.callbacks.append(_collect_cycles)

    def schedule(self) -> None:
        if not self._loop.is_closed() and self in self._group.collectors:
            self._soon = self._loop.call_later(_DELAY, self._collect, context=Context())

    def schedule_from_finalizer(self) -> None:
        """One may run in the middle of the loop's work on its timers."""
        self._call_soon(self.schedule)

    def hasten(self) -> None:
        """From any thread: another state has freed its part of a cycle through this one."""
        self._call_soon(self._collect_if_open)

    def close(self) -> None:
        self._group.collectors.discard(self)
        self._group.cost -= self._cost
        for timer in (self._soon, self._later):
            if timer is not None:
                timer.cancel()

    def _call_soon(self, callback: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(callback, context=Context())

    def _collect_if_open(self) -> None:
        if self in self._group.collectors:
            self._collect()

    def _collect(self) -> None:
        rest = self._rests_until - time.monotonic()
        if rest <= 0:
            self._collect_all()
            return
        self._interpreter.collect("young")
        if self._later is None:
            self._later = self._loop.call_later(rest + _DELAY, self._end_rest, context=Context())

    def _end_rest(self) -> None:
        self._later = None
        if self._rests_until <= time.monotonic():  # which a paused clock does not ensure
            self._collect_all()

    def _collect_all(self) -> None:
        if self._later is not None:
            self._later.cancel()
            self._later = None
        began = time.thread_time()
        self._interpreter.collect("all")
        cost = time.thread_time() - began
        self._group.cost += cost - self._cost
        self._cost = cost
        self._rests_until = time.monotonic() + _REST * self._group.cost


def _collect_cycles(phase: str, info: dict[str, int]) -> None:
    # Before Python's own pass, which then frees what is left of them.
    if phase == "start" and info["generation"] == _OLDEST_GENERATION:
        group: _Group | None = getattr(_this_thread, "group", None)
        collectors = list(group.collectors) if group is not None else []
        for collector in collectors:
            collector._interpreter.collect("cycles", _EFFORT // len(collectors))
