"""Drives the hidden runtime that serves another asyncio loop, such as the stock one or uvloop.

The loop's reader and timer are all that keep a driver alive. So closing the loop closes its guest.
"""

import asyncio
import math
import weakref
from contextvars import Context

from wakeful import _registry
from wakeful._native import Guest, LoopBase
from wakeful._system import system

# uvloop rounds a delay to milliseconds, and would spin on a shorter one.
_SHORTEST_DELAY = 0.001

# By the id of the loop, which its driver keeps alive.
_drivers: "weakref.WeakValueDictionary[int, _Driver]" = weakref.WeakValueDictionary()


class _Driver:
    def __init__(self, loop: asyncio.AbstractEventLoop, guest: Guest) -> None:
        self.guest = guest
        self._loop = loop
        self._timer: asyncio.Handle | None = None
        self._due = 0.0
        self._has_work_left = False
        # In an empty context, so that the first user's variables do not reach the later ones.
        Context().run(self._start)

    def __del__(self) -> None:
        self.guest.close()

    def _start(self) -> None:
        self._stop_watching = system.watch(self._loop, self.guest.fileno(), self._on_readable)
        self._tick_after(0)

    def _tick(self) -> None:
        self._has_work_left = False
        timeout = self.guest.tick()
        self._has_work_left = timeout == 0
        if timeout == 0 or self.guest.is_used():
            if timeout is not None:
                self._tick_after(timeout and max(timeout, _SHORTEST_DELAY))
            return
        del _drivers[id(self._loop)]
        if self._timer is not None:
            self._timer.cancel()
        self._stop_watching()
        self.guest.close()

    def _tick_after(self, delay: float) -> None:
        """Moves the timer only forward: a tick that comes too early costs less than a new timer."""
        due = self._loop.time() + delay
        if self._timer is not None:
            if self._due <= due:
                return
            self._timer.cancel()
        self._due = due
        self._timer = self._loop.call_at(due, self._on_timer)

    def _on_readable(self) -> None:
        if self._has_work_left:
            # The timer is due, and one tick is the turn's share. But Ctrl-C may have lost it,
            # so the next call ticks, and sets a new one.
            self._has_work_left, self._due = False, math.inf
        else:
            self._tick()

    def _on_timer(self) -> None:
        self._timer = None
        self._tick()


def guest_of(loop: asyncio.AbstractEventLoop) -> Guest:
    """The guest of the running loop, which is made on first use."""
    driver = _drivers.get(id(loop))
    if driver is None:
        driver = _drivers[id(loop)] = _Driver(loop, Guest())
        _registry.add_loop(loop)
    return driver.guest


def runtime_of(loop: asyncio.AbstractEventLoop) -> LoopBase | Guest | None:
    """What runs the loop's tasks of Lua and C: itself, or the guest that it has now. Any thread."""
    if isinstance(loop, LoopBase):
        return loop
    driver = _drivers.get(id(loop))
    return None if driver is None else driver.guest
