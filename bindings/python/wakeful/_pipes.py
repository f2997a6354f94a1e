"""The transports of a pipe's two ends. A socket or a character device can stand in for a pipe.

The file is asked for its fd before each system call, since its user may have closed it.
"""

import asyncio
import errno
import os
import stat
from itertools import islice
from operator import methodcaller
from typing import Any

from wakeful._fd_transport import Receiving, Sending, check_data
from wakeful._system import system

_READ_SIZE = 64 * 1024  # what a pipe holds by default
_LARGEST_PIPE = 1024 * 1024  # to which Linux lets a program enlarge one


class ReadPipeTransport(Receiving, asyncio.ReadTransport):
    """What `connect_read_pipe` gives a protocol."""

    def __init__(
        self, loop: Any, pipe: Any, protocol: Any, waiter: Any = None, extra: Any = None
    ) -> None:
        file, _ = system.open_pipe(pipe)
        super().__init__(loop, file, protocol, waiter, dict(extra or (), pipe=pipe))

    def _add_reader(self) -> None:
        try:
            self._reader = self._loop._add_reader(self._fd, self._read, context=self._context)
        except PermissionError:  # a device that is always ready, such as /dev/null
            self._reader = self._call_soon(self._read_each_turn)

    def _read_each_turn(self) -> None:
        self._reader = self._call_soon(self._read_each_turn)
        self._read()

    def _read(self) -> bool:
        """Returns whether there was data."""
        protocol = self._protocol
        is_buffered = isinstance(protocol, asyncio.BufferedProtocol)
        try:
            if is_buffered:
                buffer = protocol.get_buffer(-1)
                if not len(buffer):
                    raise RuntimeError("get_buffer() returned an empty buffer")
                received: Any = system.readv(self._file.fileno(), [buffer])
            else:
                received = system.read(self._file.fileno(), _READ_SIZE)
        except BlockingIOError:
            return False
        except Exception as error:
            self._fail(error, "Fatal read error on pipe transport")
            return False
        if not received:
            self._call_soon(methodcaller("eof_received"), protocol)
            self._lose(None)
        elif is_buffered:
            protocol.buffer_updated(received)
        else:
            protocol.data_received(received)
        return bool(received)

    def _catch_up(self) -> None:
        """Reads what the pipe holds now, and its end if no writer is left."""
        for _ in range(_LARGEST_PIPE // _READ_SIZE + 1):
            if self._reader is None or not self._read():
                return


class WritePipeTransport(Sending, asyncio.Transport):
    """What `connect_write_pipe` gives a protocol. The queue has bytes, and views of bytes."""

    def __init__(
        self, loop: Any, pipe: Any, protocol: Any, waiter: Any = None, extra: Any = None
    ) -> None:
        file, kind = system.open_pipe(pipe)
        self._hears_of_close = kind != stat.S_IFCHR
        super().__init__(loop, file, protocol, waiter, dict(extra or (), pipe=pipe))

    def _add_reader(self) -> None:
        if self._hears_of_close:
            self._reader = self._loop._add_reader(self._fd, self._readable, context=self._context)

    def _readable(self) -> None:
        has_left = system.has_peer_left(self._fd)
        if has_left is None:
            return
        if not has_left:
            self._hears_of_close = False  # the data is another's to read, so a write must find out
            self._remove_reader()
        elif self._queue:
            self._lose(BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)))
        else:
            self._lose(None)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        check_data(data)
        if type(data) is not bytes:
            data = memoryview(data).cast("B")
        if not data:
            return
        if self._is_closing:
            self._drop_write()
            return
        sent = 0 if self._queue else self._write_now([data])
        if sent < len(data) and not self._is_lost:
            rest = memoryview(data)[sent:] if sent else data
            if isinstance(rest, memoryview) and type(rest.obj) is not bytes:
                rest = bytes(rest)  # the caller may change it
            self._enqueue(rest, len(rest))

    def _write_now(self, chunks: list[Any]) -> int:
        try:
            return system.writev(self._file.fileno(), chunks)
        except BlockingIOError:
            return 0
        except (OSError, ValueError) as error:
            self._fail(error, "Fatal write error on pipe transport")
            return 0

    def _send_queued(self) -> None:
        queue = self._queue
        sent = self._write_now(list(islice(queue, system.MOST_CHUNKS)))
        self._queued_size -= sent
        while queue and sent >= len(queue[0]):
            sent -= len(queue.popleft())
        if sent:
            queue[0] = memoryview(queue[0])[sent:]

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        self.close()
