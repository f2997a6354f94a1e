"""The files that wakeful.open returns. Their methods and attributes are those of aiofiles'."""

import asyncio
import io
import warnings
from collections.abc import Iterable
from operator import index
from typing import TYPE_CHECKING, Any, AnyStr, Generic, Self, cast

from wakeful._files.access import LARGEST_DEFERRED_WRITE, Access

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

# A text file's position is a byte offset up to here. A larger one has state that takes a read.
_PLAIN_POSITIONS = range(2**63)

_STRINGS = (str, bytes, bytearray)


def _size(size: int | None) -> int:
    return -1 if size is None else max(index(size), -1)


def _length(lines: Iterable[object]) -> int:
    """Any other kind of line counts as a long one."""
    return sum(len(x) if isinstance(x, _STRINGS) else LARGEST_DEFERRED_WRITE for x in lines)


class _File(Generic[AnyStr]):
    def __init__(self, access: Access) -> None:
        self._access = access
        self._file = access.top
        self._is_detached = False

    def __repr__(self) -> str:
        return f"<wakeful.{type(self).__name__} wrapping {self._file!r}>"

    def __del__(self, warn: Any = warnings.warn) -> None:
        # The standard library warns only about a descriptor that its own object has to close.
        raw = self._access.raw
        if raw.owner is not None and not raw.closed and not self._is_detached:
            warn(f"unclosed file {self._file!r}", ResourceWarning, source=self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> AnyStr:
        if line := await self.readline():
            return line
        raise StopAsyncIteration

    @property
    def closed(self) -> bool:
        return bool(self._file.closed)

    @property
    def mode(self) -> str:
        return str(self._file.mode)

    @property
    def name(self) -> Any:
        return self._file.name

    def fileno(self) -> int:
        self._access.is_shared = True
        return int(self._file.fileno())

    def detach(self) -> Any:
        """Returns the standard library's object below, whose calls block."""
        below = self._file.detach()
        self._is_detached = True
        return below

    async def read(self, size: int | None = -1, /) -> AnyStr:
        access, count = self._access, _size(size)
        if count >= 0 and self._file is access.raw:
            data: AnyStr = await access.in_turn(access.read_once, self._file.read, count, count)
        elif access.credit > 0 and not access.is_dirty and access.ahead.covers(count, -1):
            access.credit -= 1
            data = access.take(self._file.read, size)
        else:
            data = await access.in_turn(access.read, self._file.read, (size,), count, -1)
        return data

    async def readline(self, size: int | None = -1, /) -> AnyStr:
        access = self._access
        ahead = access.ahead
        # What `async for` does for nearly every line.
        if (
            size == -1
            and access.credit > 0
            and ahead.find_end(ahead.known, ahead.index, ahead.limit)
        ):
            access.credit -= 1
            try:
                line: AnyStr = self._file.readline()
            except BaseException:
                access.recover()
                raise
            ahead.index += len(line)
        else:
            line = await access.in_turn(access.read, self._file.readline, (size,), _size(size), 0)
        return line

    async def readlines(self, hint: int | None = -1, /) -> list[AnyStr]:
        access = self._access
        line_from = _size(hint) or -1
        lines = await access.in_turn(access.read, self._file.readlines, (hint,), -1, line_from)
        return cast("list[AnyStr]", lines)

    async def _write(self, data: object) -> int:
        access = self._access
        is_small = isinstance(data, _STRINGS) and len(data) <= LARGEST_DEFERRED_WRITE
        if is_small and access.defers_writes and access.credit > 0:
            access.credit -= 1
            access.is_dirty = True
            count: int = access.defer(self._file.write, data)
            if access.raw.outbox:
                await access.in_turn(access.send, is_promised=True)
        else:
            count = await access.in_turn(access.write, self._file.write, data, is_small)
        return count

    async def _writelines(self, lines: Iterable[object]) -> None:
        is_small = isinstance(lines, (list, tuple)) and _length(lines) < LARGEST_DEFERRED_WRITE
        await self._access.in_turn(self._access.write, self._file.writelines, lines, is_small)

    async def _call(self, name: str, *args: object, may_block: bool = False) -> Any:
        access = self._access
        return await access.in_turn(access.call, getattr(self._file, name), may_block, *args)

    async def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        is_plain = type(offset) is int and offset in _PLAIN_POSITIONS and whence != io.SEEK_CUR
        may_block = isinstance(self, TextFile) and not is_plain
        return int(await self._call("seek", offset, whence, may_block=may_block))

    async def tell(self) -> int:
        return int(await self._call("tell"))

    async def truncate(self, size: int | None = None, /) -> int:
        return cast("int", await self._call("truncate", size, may_block=True))

    async def isatty(self) -> bool:
        return bool(await self._call("isatty"))

    async def seekable(self) -> bool:
        return bool(await self._call("seekable"))

    async def writable(self) -> bool:
        return bool(self._file.writable())

    async def flush(self) -> None:
        await self._access.in_turn(self._access.flush)

    async def close(self) -> None:
        """Raises the failure of a write that nothing has raised yet, and closes the file anyway."""
        access = self._access
        try:
            await access.in_turn(access.close, is_promised=True)
        except asyncio.CancelledError:
            if not access.raw.closed:  # it was still waiting for its turn
                self._closing = asyncio.create_task(access.in_turn(access.close, is_promised=True))
            raise


class TextFile(_File[str]):
    """An `io.TextIOWrapper` whose calls are awaited."""

    @property
    def buffer(self) -> io.BufferedIOBase:
        return cast("io.BufferedIOBase", self._file.buffer)

    @property
    def encoding(self) -> str:
        return str(self._file.encoding)

    @property
    def errors(self) -> str:
        return str(self._file.errors)

    @property
    def line_buffering(self) -> bool:
        return bool(self._file.line_buffering)

    @property
    def newlines(self) -> str | tuple[str, ...] | None:
        return cast("str | tuple[str, ...] | None", self._file.newlines)

    async def readable(self) -> bool:
        return bool(self._file.readable())

    async def write(self, text: str, /) -> int:
        return await self._write(text)

    async def writelines(self, lines: Iterable[str], /) -> None:
        await self._writelines(lines)


class BinaryFile(_File[bytes]):
    """A buffered file, or with `buffering=0` an `io.FileIO`, whose calls are awaited."""

    @property
    def raw(self) -> io.RawIOBase:
        return cast("io.RawIOBase", self._file.raw)

    def readable(self) -> bool:  # only a text file's is awaited, in aiofiles too
        return bool(self._file.readable())

    async def write(self, data: "ReadableBuffer", /) -> int:
        return await self._write(data)

    async def writelines(self, lines: Iterable["ReadableBuffer"], /) -> None:
        await self._writelines(lines)

    async def readall(self) -> bytes:
        access = self._access
        return bytes(await access.in_turn(access.read, self._file.readall, (), -1, -1))

    async def read1(self, size: int = -1, /) -> bytes:
        access = self._access
        return bytes(await access.in_turn(access.read_once, self._file.read1, size, _size(size)))

    async def peek(self, size: int = 0, /) -> bytes:
        return bytes(await self._access.in_turn(self._access.read_once, self._file.peek, size, -1))

    async def readinto(self, buffer: "WriteableBuffer", /) -> int:
        access, function = self._access, self._file.readinto
        with memoryview(buffer) as view:
            size = view.nbytes
        if self._file is access.raw:
            return int(await access.in_turn(access.read_once, function, buffer, size))
        return int(await access.in_turn(access.read, function, (buffer,), size, -1))
