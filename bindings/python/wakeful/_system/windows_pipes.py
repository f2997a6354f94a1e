"""Pipes on Windows, with the calls that the transports make on a non-blocking fd.

Windows has no readiness for a pipe, so each is used through a stream of libwakeful's.
"""

import errno
import os
import socket
import stat
import sys
import weakref
from asyncio.trsock import TransportSocket
from typing import Any

from wakeful import _native

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402
from asyncio.windows_utils import PipeHandle  # noqa: E402

PIPE_SIZE = 64 * 1024

_TYPES = {_winapi.FILE_TYPE_PIPE: stat.S_IFIFO, _winapi.FILE_TYPE_CHAR: stat.S_IFCHR}


def fd_of(file: Any) -> int:
    number: int = file.fileno()
    is_handle = isinstance(file, PipeHandle | socket.SocketType | TransportSocket)
    return number if is_handle else msvcrt.get_osfhandle(number)


class _Pipe:
    def __init__(self, file: Any) -> None:
        self.file = file
        self.stream = _native.share_fd(fd_of(file))
        self.being_written = 0  # bytes that the stream has taken and the pipe has not

    def fileno(self) -> int:
        return self.stream.fileno()

    def close(self) -> None:
        _pipes.pop(self.stream.fileno(), None)
        try:
            self.stream.close()
        finally:
            self.file.close()


_pipes: "weakref.WeakValueDictionary[int, _Pipe]" = weakref.WeakValueDictionary()


def open_pipe(pipe: Any) -> tuple[Any, int]:
    kind = _TYPES.get(_winapi.GetFileType(fd_of(pipe)))
    if kind is None:
        raise ValueError("Pipe transport is only for pipes, sockets and character devices")
    opened = _Pipe(pipe)
    _pipes[opened.stream.fileno()] = opened
    return opened, stat.S_IFSOCK if isinstance(pipe, socket.socket) else kind


def _not_now() -> BlockingIOError:
    return BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))


def read(fd: int, most: int) -> bytes:
    data = _pipes[fd].stream.read_now(most)
    if data is None:
        raise _not_now()
    return data


def readv(fd: int, buffers: list[Any]) -> int:
    with memoryview(buffers[0]).cast("B") as room:
        data = read(fd, len(room))
        room[: len(data)] = data
    return len(data)


def _gather(chunks: list[Any]) -> bytes:
    gathered = bytearray()
    for chunk in chunks:
        gathered += chunk[: PIPE_SIZE - len(gathered)]
    return bytes(gathered)


def writev(fd: int, chunks: list[Any]) -> int:
    """Counts bytes only once they are in the pipe, so that an exit after a close loses none.

    Until then it raises BlockingIOError, and the caller has to offer the same bytes again.
    """
    pipe = _pipes[fd]
    if not pipe.being_written:
        pipe.being_written = pipe.stream.write_now(_gather(chunks)) or 0
    if not pipe.being_written or not pipe.stream.is_flushed():
        raise _not_now()
    count, pipe.being_written = pipe.being_written, 0
    return count


def has_peer_left(fd: int) -> bool | None:
    pipe = _pipes[fd]
    try:
        if isinstance(pipe.file, socket.socket):
            return not pipe.file.recv(1, socket.MSG_PEEK)
        if pipe.being_written and not pipe.stream.is_flushed():
            return None  # calls on a pipe take turns, so a peek would wait for the write
        _winapi.PeekNamedPipe(fd)
    except BlockingIOError:
        return None
    except OSError:
        return True
    return False
