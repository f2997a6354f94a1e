"""Making the calls of a file's stack without blocking the loop.

A read first fetches until it is sure to finish, so one that is cancelled has taken nothing. A write
first goes into the stack, and what comes out is then sent, which only a pipe lets a cancellation
stop. Whatever else may touch the disk runs on the pool, and is waited for.
"""

import asyncio
import io
import os
from collections.abc import Awaitable, Callable
from enum import Enum
from functools import partial
from typing import Any

from wakeful._files.lookahead import Lookahead
from wakeful._files.raw import RawFile
from wakeful._native import FileStream, finish_on_pool, share_fd
from wakeful._system import system

# Calls that may run in a row without letting other tasks, or a cancellation, in.
_CREDIT = 128

_FETCH_SIZE = 64 * 1024

# Decoding that starts afresh may take a byte order mark, or half a character, for a few more.
_MISCOUNT = 8

# Past these, copying would hold up the loop for longer than a trip to the pool takes.
_MOST_FETCHED = 1024 * 1024
LARGEST_DEFERRED_WRITE = 64 * 1024

# A stream writes more than this in parts, and another writer's could land between them.
_LARGEST_WHOLE_WRITE = 64 * 1024


class Kind(Enum):
    LOCAL = "local"  # a regular file whose descriptor can be asked anything without a wait
    REMOTE = "remote"  # a regular file that can be fetched from; the rest runs on the pool
    PIPE = "pipe"  # or a terminal or a socket: it waits for readiness, and for no disk
    OTHER = "other"  # everything runs on the pool


class Access:
    """One call has the turn at a time. While `credit` is positive none has it or waits for it."""

    # Most files are short-lived, so what they all start with is set once, here.
    credit = _CREDIT
    is_shared = False  # a child may be writing at the same position
    is_dirty = False  # the stack may hold bytes that a read or a seek would write
    # A buffer that also reads seeks after it writes, and has to be told the true position.
    defers_writes = False
    # Such a buffer gives up what it has read ahead in a flush, a peek and a text's tell.
    _rewinds = False
    ahead = Lookahead(None, None)  # stays empty: a file that can be read has its own
    # With this much to spare, no read of the raw file is shorter than the built-in one's.
    _margin = 0
    _last_margin = 0  # in its place at the end of the file
    _queue: asyncio.Lock | None = None  # only while calls overlap: it binds to a loop
    _callers = 0
    _may_owe_cancellation = False

    def __init__(
        self, top: Any, raw: RawFile, kind: Kind, buffer_size: int, newline: str | None
    ) -> None:
        self.top = top
        self.raw = raw
        self.kind = kind
        self._buffer_size = buffer_size
        self._stream = raw.owner
        self._loop = asyncio.get_running_loop()
        if not raw.readable():
            self.defers_writes = kind is Kind.LOCAL and buffer_size > 0
            return
        self.ahead = Lookahead(top, newline)
        if buffer_size:
            self._rewinds = raw.writable()
            self._margin = 0 if kind is Kind.PIPE else max(buffer_size, 8192)

    async def in_turn(
        self, step: Callable[..., Awaitable[Any]], *args: object, is_promised: bool = False
    ) -> Any:
        """A step that `is_promised` begins even in a task that has been cancelled."""
        must_yield = self.credit <= 1 and not is_promised
        credit, self.credit = self.credit, 0
        self._callers += 1
        try:
            if self._callers > 1:
                await self._wait_for_turn()
            try:
                if must_yield:
                    await asyncio.sleep(0)
                self._may_owe_cancellation = False
                return await step(*args)
            finally:
                if self._queue is not None:
                    self._queue.release()
        finally:
            self._callers -= 1
            if not self._callers:
                self._queue = None
                if not (self._may_owe_cancellation or self.raw.outbox):
                    self.credit = _CREDIT if must_yield else credit - 1

    async def _wait_for_turn(self) -> None:
        if self._queue is None:
            self._queue = asyncio.Lock()
            await self._queue.acquire()  # for the call that has the turn
        await self._queue.acquire()

    def _is_on_another_loop(self) -> bool:
        """A file may outlive the loop that opened it, and with that its stream's runtime."""
        return asyncio.get_running_loop() is not self._loop

    def _pipe(self) -> FileStream:
        if self._stream is None or self._is_on_another_loop():
            self._stream = share_fd(system.fd_of(self.raw))
            self._loop = asyncio.get_running_loop()
        return self._stream

    def _start_afresh(self) -> None:
        self.raw.forget_fetched()
        self.ahead.clear()
        self._last_margin = _MISCOUNT if isinstance(self.top, io.TextIOWrapper) else 0

    async def _on_pool(self, function: Callable[..., Any], *args: object) -> Any:
        await self.send()
        self._start_afresh()
        self._may_owe_cancellation = True
        return await finish_on_pool(partial(function, *args))

    async def _flushing_on_pool(self, function: Callable[..., Any], *args: object) -> Any:
        """For a call that writes nothing new, and may leave the stack with nothing to write."""
        self.raw.has_moved = False
        result = await self._on_pool(function, *args)
        if isinstance(self.top, io.TextIOWrapper):
            self.is_dirty &= function.__name__ not in ("seek", "tell", "truncate")
        else:  # a buffer writes all that it holds or none, and seeks only after that
            self.is_dirty &= not self.raw.has_moved
        return result

    # Reading.

    async def read(
        self, function: Callable[..., Any], argument: tuple[object, ...], size: int, line_from: int
    ) -> Any:
        """`function` returns once it has `size` items, or an end of line from `line_from` on."""
        raw = self.raw
        if raw.closed or not (raw.readable() or self.is_dirty):
            return function(*argument)  # it raises
        try:
            if self.kind is Kind.PIPE:
                await self._fetch_from_pipe(size, line_from)
            elif not await self._fetch_from_disk(size, line_from):
                return await self._flushing_on_pool(function, *argument)
            return self.take(function, *argument)
        finally:
            raw.is_at_end = False
            if not self._buffer_size and self.kind is not Kind.PIPE:
                self._start_afresh()

    async def read_once(self, function: Callable[..., Any], argument: object, size: int) -> Any:
        """For a call that makes at most one raw read, of `size` or else of the buffer's size."""
        if self.kind is not Kind.PIPE:
            if function.__name__ == "peek" and self._rewinds:
                return await self._flushing_on_pool(function, argument)
            size = size if size >= 0 else self._buffer_size
            return await self.read(function, (argument,), size, -1)
        if size != 0 and not (self.raw.closed or self.ahead.covers(1, -1)) and self.raw.readable():
            await self._fetch_from_pipe(1, -1, min(size, _FETCH_SIZE))
        try:
            return self.take(function, argument)
        finally:
            self.raw.is_at_end = False

    def take(self, function: Callable[..., Any], *args: object) -> Any:
        """Makes a read that cannot block, and counts off what it returns."""
        try:
            result = function(*args)
        except BaseException:
            self.recover()
            raise
        if isinstance(result, list):
            self.ahead.index += sum(map(len, result))
        elif function.__name__ != "peek" and result:
            self.ahead.index += result if isinstance(result, int) else len(result)
        return result

    def recover(self) -> None:
        """After a read that failed, and may have dropped some of what the stack held."""
        if isinstance(self.top, io.TextIOWrapper):
            self._start_afresh()
            self._note(bytes(self.raw.fetched), -1, -1, 0)
            self.ahead.settle(0)

    def _note(self, data: bytes, size: int, line_from: int, margin: int) -> bool | None:
        """None if the codec has failed. The read itself will raise that, if it gets so far."""
        try:
            return self.ahead.add(data, size, line_from, margin)
        except UnicodeError:
            return None

    async def _fetch_from_disk(self, size: int, line_from: int) -> bool:
        """False if the read is for the pool."""
        raw, ahead, stream = self.raw, self.ahead, self._stream
        if self.kind is Kind.OTHER or self.is_dirty or stream is None:
            return False
        if ahead.covers(size, line_from):
            return True
        if size > _MOST_FETCHED or self._is_on_another_loop():
            return False
        raw.check_fetched()
        length = size if size > 0 and not self._buffer_size else max(_FETCH_SIZE, 2 * self._margin)
        margin = self._margin
        try:
            while len(raw.fetched) < _MOST_FETCHED + 2 * self._margin:
                data = await stream.read_at(raw.start + len(raw.fetched), length) or b""
                raw.fetched += data
                raw.is_at_end = len(data) < length
                margin = self._last_margin if raw.is_at_end else margin
                if raw.is_at_end and size < 0 and line_from < 0:
                    ahead.clear()  # the read takes it all
                    return True
                is_enough = self._note(data, size, line_from, margin)
                if is_enough is None:
                    return False
                if is_enough or raw.is_at_end:
                    return True
            return False
        finally:
            ahead.settle(margin)

    async def _fetch_from_pipe(self, size: int, line_from: int, most: int = -1) -> None:
        if self._buffer_size or (most < 0 and line_from < 0):
            most = _FETCH_SIZE
        is_enough: bool | None = self.ahead.covers(size, line_from)
        try:
            while is_enough is False and not self.raw.is_at_end:
                # With no buffer, the bytes after a line are left for whoever else has the pipe.
                data = await self._pipe().read_some(max(most, 1))
                self.raw.fetched += data
                self.raw.is_at_end = not data
                is_enough = self._note(data, size, line_from, 0)
        finally:
            self.ahead.settle(0)

    # Writing.

    def defer(self, function: Callable[..., Any], *args: object) -> Any:
        """Makes a call whose writes go to the outbox."""
        self.raw.defers = True
        try:
            return function(*args)
        finally:
            self.raw.defers = False

    async def send(self) -> None:
        """Empties a local file's outbox. After a failure it keeps what has not been written."""
        raw, stream = self.raw, self._stream
        if not raw.outbox or stream is None:
            return
        self._may_owe_cancellation = True
        appends = "a" in raw.mode
        has_rivals = appends or self.is_shared
        if self._is_on_another_loop() or (has_rivals and len(raw.outbox) > _LARGEST_WHOLE_WRITE):
            await finish_on_pool(raw.write_outbox)
            return
        fd = stream.fileno()
        start = os.lseek(fd, 0, io.SEEK_END if appends else io.SEEK_CUR)
        if has_rivals:
            try:
                await stream.write(bytes(raw.outbox))
            except BaseException:
                del raw.outbox[: os.lseek(fd, 0, io.SEEK_CUR) - start]
                raise
        else:
            await stream.write_at(start, raw.outbox)
            os.lseek(fd, len(raw.outbox), io.SEEK_CUR)
        raw.outbox.clear()

    async def write(self, function: Callable[..., Any], data: object, is_small: bool) -> Any:
        if self.raw.closed or not self.raw.writable():
            return function(data)  # it raises, unless there are no lines
        if self.kind is Kind.PIPE:
            return await self._write_to_pipe(function, data)
        self.is_dirty = self._buffer_size > 0
        if not (self.defers_writes and is_small):
            return await self._on_pool(function, data)
        await self.send()
        try:
            return self.defer(function, data)
        finally:
            await self.send()

    async def _write_to_pipe(self, function: Callable[..., Any], data: object) -> Any:
        """Nothing stays in the buffers, so a cancellation drops only the rest of its own write."""
        try:
            return self.defer(function, data)
        finally:
            self.defer(self.top.flush)
            outgoing = bytes(self.raw.outbox)
            self.raw.outbox.clear()
            await self._pipe().write(outgoing)

    async def flush(self) -> None:
        if self.raw.closed or (not self.is_dirty and self.kind in (Kind.LOCAL, Kind.PIPE)):
            if self._rewinds:
                self._start_afresh()
            self.top.flush()
        elif self.defers_writes:
            self.defer(self.top.flush)
            await self.send()
        else:
            await self._on_pool(self.top.flush)
        self.is_dirty = False

    # The rest.

    async def call(self, function: Callable[..., Any], may_block: bool, *args: object) -> Any:
        """For a call that needs no disk unless it `may_block`, or has something to flush."""
        if self.raw.closed or self.kind is Kind.PIPE:
            return function(*args)
        if may_block or self.is_dirty or self.kind is not Kind.LOCAL:
            return await self._flushing_on_pool(function, *args)
        if function.__name__ == "seek" or self._rewinds:
            self._start_afresh()
        return function(*args)

    async def close(self) -> None:
        raw, stream = self.raw, self._stream
        try:
            if raw.closed or raw.is_pipe:
                self.top.close()
            elif (
                stream is None
                or not (self.defers_writes or (self.kind is Kind.LOCAL and not self.is_dirty))
                or self._is_on_another_loop()
            ):
                await finish_on_pool(self.top.close)
            else:
                try:
                    self.defer(self.top.close)
                    if len(raw.outbox) > _LARGEST_WHOLE_WRITE:
                        await self.send()
                    elif raw.outbox:  # after a failure there is nothing to keep
                        await stream.write(bytes(raw.outbox))
                finally:
                    if raw.closed:
                        raw.owner = None  # its lease would keep a guest open
                        await stream.aclose()
        finally:
            if raw.closed:
                self._stream = None
                raw.outbox.clear()
                if not self.defers_writes:  # or else it has read nothing
                    raw.fetched.clear()
                    self.ahead.clear()
