"""The loops and pools that Wakeful knows of, and the tools that are told of each new loop.

Any thread may use this without a lock. A tool may hear of a loop twice, but never misses one.
"""

import asyncio
import threading
import weakref
from typing import TYPE_CHECKING, Protocol

from wakeful._native import ClosedError

if TYPE_CHECKING:
    from wakeful._pool import LocalPool


class Tool(Protocol):
    def watch(self, loop: asyncio.AbstractEventLoop) -> None: ...


# By the id of the loop, with the thread that added it last.
_loops: dict[int, tuple[weakref.ref[asyncio.AbstractEventLoop], int]] = {}
_tools: list[Tool] = []

# Like a thread, a pool runs on while nobody refers to it.
open_pools: set["LocalPool"] = set()


def add_loop(loop: asyncio.AbstractEventLoop) -> None:
    """For a new Wakeful loop; or for another kind, on its thread, whenever it gets a guest."""
    key, known = id(loop), _loops
    known[key] = weakref.ref(loop, lambda _: known.pop(key, None)), threading.get_ident()
    for tool in _tools.copy():
        tool.watch(loop)


def loops() -> list[asyncio.AbstractEventLoop]:
    """Those that are open, this thread's among them whatever its kind."""
    running = asyncio._get_running_loop()
    if running is not None and id(running) not in _loops:
        add_loop(running)
    found = (reference() for reference, _ in _loops.copy().values())
    return [loop for loop in found if loop is not None and not loop.is_closed()]


def thread_of(loop: asyncio.AbstractEventLoop) -> int | None:
    """The thread that is running the loop, if that is known."""
    entry = _loops.get(id(loop))
    return getattr(loop, "_thread_id", entry[1] if entry and loop.is_running() else None)


def check_loop(loop: object) -> asyncio.AbstractEventLoop:
    if not isinstance(loop, asyncio.AbstractEventLoop):
        raise TypeError(f"expected an event loop, not {type(loop).__name__}")
    if loop.is_closed():
        raise ClosedError("the loop is closed")
    return loop


def add_tool(tool: Tool) -> None:
    known = loops()
    _tools.append(tool)
    for loop in dict.fromkeys(known + loops()):
        tool.watch(loop)


def remove_tool(tool: Tool) -> None:
    if tool in _tools:
        _tools.remove(tool)


def forget_loops() -> None:
    """In a forked child, where they are the parent's."""
    _loops.clear()
