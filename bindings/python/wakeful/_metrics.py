"""A loop's counters and histograms."""

import asyncio
import itertools
import math
import weakref
from dataclasses import dataclass
from typing import Any

from wakeful import _native, _registry
from wakeful._guest import runtime_of


@dataclass(frozen=True, slots=True)
class Histogram:
    """Times in seconds, in the form that Prometheus takes."""

    buckets: tuple[tuple[float, int], ...]
    """Each upper bound, with how many times were at most that. The last bound is infinity."""
    sum: float
    """The total of all the times."""

    @property
    def count(self) -> int:
        """How many times were measured."""
        return self.buckets[-1][1]


@dataclass(frozen=True, slots=True)
class Metrics:
    """Totals since the runtime was made, and then, from `live_tasks` on, levels as of now."""

    spawned_tasks: int
    """Tasks that were started."""
    polls: int
    """Task steps and callbacks."""
    forced_yields: int
    """Steps that were ended to let other tasks run."""
    remote_schedules: int
    """Wakes, tasks and callbacks from other threads."""
    driver_polls: int
    """Looks at the sockets and the timers."""
    parks: int
    """Polls of the I/O driver that could sleep."""
    busy_time: float
    """Seconds spent running and not asleep."""
    live_tasks: int
    """Tasks that have not ended."""
    local_queue_depth: int
    """Tasks and callbacks that are ready to run."""
    remote_queue_depth: int
    """Those that other threads have queued, and the loop has not taken over yet."""
    timers: int
    """Timers that are waiting."""
    io_sources: int
    """File descriptors that the driver watches."""
    blocking_threads: int
    """Threads in the blocking pool."""
    blocking_jobs: int
    """Calls of `spawn_blocking` that are queued or running."""
    poll_time: Histogram
    """How long steps and callbacks took, since the loop's metrics were first asked for."""
    wake_delay: Histogram
    """How long tasks stood between a wake and their step, since then."""
    ring_jobs: int
    """File calls that are queued or running on the io_uring."""
    file_backend: str
    """What runs file calls: "io_uring" or "pool", and "unused" before the first."""


class _GuestTimer:
    """A guest closes when it is idle. This has the same loop's next guest timed too."""

    def __init__(self) -> None:
        self.loops: weakref.WeakSet[asyncio.AbstractEventLoop] = weakref.WeakSet()
        _registry.add_tool(self)

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        if loop in self.loops:
            _native.read_metrics(runtime_of(loop))


_guest_timer = _GuestTimer()


def metrics(loop: asyncio.AbstractEventLoop | None = None) -> Metrics:
    """The counters of `loop`: by default this thread's, or else the only one. Any thread.

    The first call starts the histograms. On a loop that is not Wakeful's, everything counts only
    the work of Lua and C.
    """
    loop = _the_loop() if loop is None else _registry.check_loop(loop)
    if not isinstance(loop, _native.LoopBase):
        _guest_timer.loops.add(loop)
    read: dict[str, Any] = _native.read_metrics(runtime_of(loop))
    for name in ("poll_time", "wake_delay"):
        total, counts = read[name]
        bounds = [2**bucket / 1e6 for bucket in range(len(counts) - 1)] + [math.inf]
        read[name] = Histogram(tuple(zip(bounds, itertools.accumulate(counts), strict=True)), total)
    return Metrics(**read)


def _the_loop() -> asyncio.AbstractEventLoop:
    if (running := asyncio._get_running_loop()) is not None:
        return running
    loops = _registry.loops()
    loops = [loop for loop in loops if loop.is_running()] or loops
    if len(loops) != 1:
        raise RuntimeError(f"this thread runs no loop and the process has {len(loops)}; pass one")
    return loops[0]
