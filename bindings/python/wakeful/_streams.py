"""Quicker reads for the `asyncio.StreamReader` of a socket or TLS transport.

A transport gives a reader this subclass when it first feeds it, and asyncio's classes stay as they
are. Each method does the usual read in one coroutine: wait if the buffer is empty, and take from
it. Any other case, and so every error, is left to asyncio's method, which works on the same state.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from wakeful import _cpython, _native
from wakeful._native import take_exactly, take_some, take_until

_STOCK = _cpython.STREAM_METHODS
_Inherited = asyncio.StreamReader


def _shortcut(*callees: str) -> Callable[[Callable[..., Any]], Any]:
    """Overrides a method for as long as nobody replaces it, or one of those that it calls."""

    def decorate(method: Callable[..., Any]) -> Any:
        names = method.__name__, "_wait_for_data", *callees
        method.__doc__ = getattr(_Inherited, method.__name__).__doc__
        return _native.Shortcut(method, {name: _STOCK.get(name) for name in names})

    return decorate


class StreamReader(_Inherited):
    __slots__ = ()

    _waiter: asyncio.Future[None] | None

    @_shortcut("readuntil")
    async def readline(self) -> bytes:
        found = take_until(self, b"\n", False)
        if found is not None and type(found) is not bytes:
            try:
                await found
            finally:
                self._waiter = None
            found = take_until(self, b"\n", True)
        return found or await _Inherited.readline(self)

    @_shortcut()
    async def readuntil(self, separator: Any = b"\n") -> bytes:
        found = take_until(self, separator, False)
        if found is not None and type(found) is not bytes:
            try:
                await found
            finally:
                self._waiter = None
            found = take_until(self, separator, True)
        return found or await _Inherited.readuntil(self, separator)

    @_shortcut()
    async def readexactly(self, n: int) -> bytes:
        found = take_exactly(self, n, False)
        if found is not None and type(found) is not bytes:
            try:
                await found
            finally:
                self._waiter = None
            found = take_exactly(self, n, True)
        return found or await _Inherited.readexactly(self, n)

    @_shortcut()
    async def read(self, n: int = -1) -> bytes:
        found = take_some(self, n, False)
        if found is not None and type(found) is not bytes:
            try:
                await found
            finally:
                self._waiter = None
            found = take_some(self, n, True)
        return found or await _Inherited.read(self, n)


def register() -> None:
    if _STOCK:
        feeding = "data_received", "_stream_reader", "feed_data", "_wakeup_waiter"
        _native.adopt_readers(
            StreamReader, asyncio.streams.StreamReaderProtocol, *(_STOCK[name] for name in feeding)
        )
