"""An asyncio event loop on a single-threaded runtime that C and Lua tasks share."""

from wakeful._loop import Loop, new_event_loop
from wakeful._native import (
    Future,
    Task,
    Timeout,
    WrongThreadError,
    sleep,
    spawn,
    timeout,
    yield_now,
)
from wakeful._paths import get_include, get_library
from wakeful._run import run

__all__ = [
    "Future",
    "Loop",
    "Task",
    "Timeout",
    "WrongThreadError",
    "get_include",
    "get_library",
    "new_event_loop",
    "run",
    "sleep",
    "spawn",
    "timeout",
    "yield_now",
]
