"""An asyncio event loop on a single-threaded runtime that C and Lua tasks share."""

import importlib as _importlib
import threading as _threading
from typing import TYPE_CHECKING

from wakeful import _callbacks, _exit, _native, _system
from wakeful._dump import dump, dump_tasks
from wakeful._local import Local
from wakeful._local_set import LocalSet, spawn_local
from wakeful._loop import Loop, new_event_loop
from wakeful._metrics import Histogram, Metrics, metrics
from wakeful._native import (
    Channel,
    ChannelClosed,
    ClosedError,
    Future,
    Task,
    Timeout,
    WrongThreadError,
    sleep,
    spawn,
    spawn_blocking,
    timeout,
    yield_now,
)
from wakeful._policy import EventLoopPolicy, install
from wakeful._run import run

# These modules are imported when one of their names is first used, which shortens the start of
# every other program. Dumps and metrics are not among them: they must work with no fd to spare.
_ON_DEMAND = {
    **dict.fromkeys(("BinaryFile", "TextFile", "open"), "_files"),
    **dict.fromkeys(("dump_on_signal", "trace", "watchdog"), "_monitors"),
    **dict.fromkeys(("get_include", "get_library"), "_paths"),
    **dict.fromkeys(("Runtime", "TickReport"), "_runtime"),
    "LocalPool": "_pool",
    "Ticker": "_ticker",
}

# A child that was forked during another thread's import would wait for that import for ever.
_importing = _threading.RLock()
_system.system.hold_during_fork(_importing)

if TYPE_CHECKING:
    from wakeful._files import BinaryFile, TextFile
    from wakeful._files import open as open  # not in __all__, where it would hide the built-in
    from wakeful._monitors import dump_on_signal, trace, watchdog
    from wakeful._paths import get_include, get_library
    from wakeful._pool import LocalPool
    from wakeful._runtime import Runtime, TickReport
    from wakeful._ticker import Ticker
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with _importing:
            module = _importlib.import_module(f"{__name__}.{_ON_DEMAND[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ON_DEMAND})


__all__ = [
    "BinaryFile",
    "Channel",
    "ChannelClosed",
    "ClosedError",
    "EventLoopPolicy",
    "Future",
    "Histogram",
    "Local",
    "LocalPool",
    "LocalSet",
    "Loop",
    "Metrics",
    "Runtime",
    "Task",
    "TextFile",
    "TickReport",
    "Ticker",
    "Timeout",
    "WrongThreadError",
    "dump",
    "dump_on_signal",
    "dump_tasks",
    "get_include",
    "get_library",
    "install",
    "metrics",
    "new_event_loop",
    "run",
    "sleep",
    "spawn",
    "spawn_blocking",
    "spawn_local",
    "timeout",
    "trace",
    "watchdog",
    "yield_now",
]

__version__ = _native.VERSION

_callbacks.register()
_exit.install()
