"""Looking inside a runtime: its counters and its tasks."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wakeful._cpython import ANY_TASK, waiter_of
from wakeful._loop import Loop

_UNNAMED_TASK = b"Python task"


@dataclass(frozen=True, slots=True)
class Metrics:
    """Totals since the runtime was made, and then, from `live_tasks` on, levels as of now."""

    spawned_tasks: int
    polls: int
    """Task steps and callbacks."""
    forced_yields: int
    """Steps that were ended to let other tasks run."""
    remote_schedules: int
    """Wakes, tasks and callbacks from other threads."""
    driver_polls: int
    parks: int
    """Polls of the I/O driver that could sleep."""
    busy_time: float
    """Seconds spent running and not asleep."""
    live_tasks: int
    local_queue_depth: int
    remote_queue_depth: int
    timers: int
    io_sources: int
    blocking_threads: int
    blocking_jobs: int
    """Calls of `spawn_blocking` that are queued or running."""


def describe_tasks(loop: Loop) -> str:
    """A line for each task of any language, oldest first, and under a Python one its frames."""
    lines: list[str] = []
    unlisted = asyncio.all_tasks(loop)
    for task, name, site, waiting_on, is_ready in loop._list_tasks():
        if task is not None:
            unlisted.discard(task)
            lines += _describe(task, is_ready)
        else:
            state = "ready" if is_ready else f"waiting on {_text(waiting_on)}"
            lines.append(f"{_text(name)}: {state}")
            if site is not None:
                lines.append(f"  {_text(site)}")
    for task in sorted(unlisted, key=lambda task: task.get_name()):  # asyncio's own kind
        lines += _describe(task, waiter_of(task) is None)
    return "".join(f"{line}\n" for line in lines)


def _describe(task: asyncio.Task[Any], is_ready: bool) -> Iterator[str]:
    frames = []
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None) or getattr(awaited, "gi_frame", None):
        frames.append(frame)
        awaited = getattr(awaited, "cr_await", None) or getattr(awaited, "gi_yieldfrom", None)
    waiter = waiter_of(task)
    if is_ready:
        state = "ready"
    elif isinstance(waiter, ANY_TASK):
        state = f"waiting on {waiter.get_name()}"
    else:
        state = f"waiting on {getattr(awaited, '__qualname__', 'a future')}"
    yield f"{task.get_name()}: {state}"
    for frame in frames:
        yield f"  {frame.f_code.co_filename}:{frame.f_lineno} in {frame.f_code.co_qualname}"


def name_overrun(name: bytes, last: object) -> str:
    """Names what overran a tick, from the runtime's name for it and the last Python work."""
    if name == _UNNAMED_TASK and isinstance(last, ANY_TASK):
        return _name_task(last)
    if name or not isinstance(last, asyncio.Handle):
        return _text(name or None)
    callback = getattr(last, "_callback", None)
    owner = getattr(callback, "__self__", None)
    if isinstance(owner, ANY_TASK):
        return _name_task(owner)
    return getattr(callback, "__qualname__", None) or repr(last)


def _name_task(task: asyncio.Task[Any]) -> str:
    return f"{task.get_name()} {getattr(task.get_coro(), '__qualname__', '')}".rstrip()


def _text(text: bytes | None) -> str:
    return "(unnamed)" if text is None else text.decode(errors="replace")
