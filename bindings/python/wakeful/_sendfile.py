"""`loop.sendfile` on a socket or TLS transport.

asyncio's own version waits on the socket behind the transport's back, so it never learns that the
transport has closed. This one waits through the transport. However it ends, the file's position is
the offset plus the number of bytes sent.
"""

import asyncio
import contextlib
import io
import os
import sys
from asyncio import SendfileNotAvailableError
from collections.abc import Iterator
from typing import Any, BinaryIO

from wakeful._transport import SocketTransport

_MOST_AT_ONCE = 1 << 30  # fits a 32-bit count
_BLOCK_SIZE = 256 * 1024


def _can_seek(file: Any) -> bool:
    return bool(file.seekable()) if hasattr(file, "seekable") else hasattr(file, "seek")


def move_to(file: Any, offset: int) -> None:
    """A pipe, or an object that can only be read, is sent from where it is."""
    if offset or _can_seek(file):
        file.seek(offset)


@contextlib.contextmanager
def _borrowed(transport: Any) -> Iterator[None]:
    """Pauses reading, so that the protocol does not answer in the middle of the file."""
    if transport._is_lent:
        raise RuntimeError("a sendfile is already in progress on this transport")
    transport._is_lent = True
    was_reading = transport.is_reading()
    transport.pause_reading()
    try:
        yield
    finally:
        transport._is_lent = False
        if was_reading and not transport._loop.is_closed():
            transport.resume_reading()


async def send_file(
    transport: SocketTransport, file: BinaryIO, offset: int, count: int | None
) -> int:
    """Has the kernel send the file, and returns the number of bytes sent."""
    try:
        source = file.fileno()
    except (AttributeError, io.UnsupportedOperation):
        raise SendfileNotAvailableError("not a regular file") from None
    end = sys.maxsize if count is None else offset + count
    position = offset
    with _borrowed(transport), transport._refusing_writes():
        with contextlib.suppress(OSError):  # os.sendfile refuses such a file too
            move_to(file, offset)
        try:
            while position < end:
                await transport._until_writable()
                target = transport._sock.fileno()
                try:
                    sent = os.sendfile(target, source, position, min(end - position, _MOST_AT_ONCE))
                except BlockingIOError:
                    continue
                except OSError as error:
                    if position > offset or isinstance(error, ConnectionError):
                        raise
                    raise SendfileNotAvailableError("os.sendfile refused the file") from error
                if sent == 0:
                    break
                position += sent
        finally:
            if position > offset:
                file.seek(position)
    return position - offset


async def copy_file(transport: Any, file: Any, offset: int, count: int | None) -> int:
    """Reads the file on another thread and writes it, and returns the number of bytes sent."""
    move_to(file, offset)
    end = count or sys.maxsize
    block = memoryview(bytearray(min(end, _BLOCK_SIZE)))  # a transport copies what it keeps
    sent = 0
    with _borrowed(transport):
        try:
            while sent < end:
                reading = transport._loop.run_in_executor(None, file.readinto, block[: end - sent])
                try:
                    size = await asyncio.shield(reading)
                except asyncio.CancelledError:
                    if _can_seek(file):
                        await asyncio.wait([reading])  # or it would move the position later
                    raise
                if not size:
                    break
                await transport._until_writable()
                transport.write(block[:size])
                if transport.is_closing():
                    raise ConnectionError("the connection was lost during sendfile")
                sent += size
        finally:
            if _can_seek(file):
                file.seek(offset + sent)
    return sent
