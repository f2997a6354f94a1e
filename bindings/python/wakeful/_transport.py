"""The transport of a stream socket: what is rare in its life. The rest is native.

The transport owns the socket object, which owns the fd, and closes it once, after
`connection_lost`. Whatever the loop calls for it runs in one context, the transport's own.

A socket that the loop made itself is a bare `socket.SocketType`, which costs a fraction of a
`socket.socket`. It becomes one of those when the program first asks for it.
"""

import _socket
import asyncio
import contextlib
import errno
import os
import socket
import sys
import warnings
from asyncio import constants, trsock
from asyncio.log import logger
from collections.abc import Callable, Iterator
from typing import Any

from wakeful import _cpython, _native

# Where the system has this, a socket can be made non-blocking from the start. Otherwise it is 0.
NONBLOCK = int(getattr(socket, "SOCK_NONBLOCK", 0))

# Native code stands in only for this class. A tool that guards or fakes the network may have given
# the name `socket.socket` to another, even before this import.
PLAIN_SOCKET = next(kind for kind in _socket.socket.__subclasses__() if kind.__module__ == "socket")


def succeed(waiter: asyncio.Future[None] | None) -> None:
    if waiter is not None and not waiter.done():
        waiter.set_result(None)


def water_marks(high: int | None, low: int | None, default_high: int) -> tuple[int, int]:
    """Completes a buffer's limits as asyncio does. Returns the low one first."""
    if high is None:
        high = default_high if low is None else 4 * low
    if low is None:
        low = high // 4
    if not high >= low >= 0:
        raise ValueError(f"high ({high!r}) must be >= low ({low!r}) must be >= 0")
    return low, high


def report_fatal_error(transport: Any, error: BaseException, message: str) -> None:
    """As in asyncio, an OSError is the connection's fate and no fault of the program."""
    if not isinstance(error, OSError):
        transport._loop.call_exception_handler(
            {
                "message": message,
                "exception": error,
                "transport": transport,
                "protocol": transport._protocol,
            }
        )
    elif transport._loop.get_debug():
        logger.debug("%r: %s", transport, message, exc_info=error)


def name_or_none(ask: Callable[[], Any]) -> Any:
    try:
        return ask()
    except OSError:
        return None


class SocketTransport(_native.Stream):
    """What `create_connection` and `create_server` give a protocol."""

    # asyncio's start_tls and sendfile read these two.
    _start_tls_compatible = True
    _sendfile_compatible = (
        _cpython.TRY_NATIVE_SENDFILE if hasattr(os, "sendfile") else _cpython.FALLBACK_SENDFILE
    )

    # Until something fills the __dict__, the interpreter finds `write` without a look at it.
    __slots__ = ("__dict__", "__weakref__")

    _eof = False
    _is_lent = False  # to a sendfile
    _dropped_writes = 0

    def _learn_names(self) -> None:
        """For a socket whose addresses are not IP's."""
        self._extra.setdefault("sockname", name_or_none(self._sock.getsockname))
        self._extra.setdefault("peername", name_or_none(self._sock.getpeername))

    def __repr__(self) -> str:
        name = type(self).__name__
        if not self._is_open:
            return f"<{name} closed>"
        closing = " closing" if self._closing else ""
        reading = "polling" if self.is_reading() and not self._loop.is_closed() else "idle"
        size = self.get_write_buffer_size()
        return f"<{name}{closing} fd={self._sock_fd} read={reading} bufsize={size}>"

    def _abandon(self, warn: Callable[..., None] = warnings.warn) -> None:
        """The finalizer of a transport that is still open."""
        description = repr(self)
        server, self._server = self._server, None
        self._release()
        if server is not None:  # the collector may be running on any thread
            listed = [self] if sys.version_info >= (3, 13) else []
            with contextlib.suppress(RuntimeError):  # a closed loop has nobody to tell
                self._loop.call_soon_threadsafe(server._detach, *listed)
        warn(f"unclosed transport {description}", ResourceWarning, source=self)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        extra = self._extra
        if name not in extra:
            if name == "socket":
                extra[name] = trsock.TransportSocket(self._full_socket())
            elif name in ("sockname", "peername"):
                extra[name] = self._ip_name(name == "peername")
        return extra.get(name, default)

    def _full_socket(self) -> Any:
        bare = self._sock
        if type(bare) is socket.SocketType and bare.fileno() != -1:
            self._use_socket(
                socket.socket(bare.family, bare.type | NONBLOCK, bare.proto, bare.detach())
            )
        return self._sock

    def get_protocol(self) -> asyncio.BaseProtocol:
        protocol: asyncio.BaseProtocol = self._protocol
        return protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol
        self._buffered = isinstance(protocol, asyncio.BufferedProtocol)

    # Reading

    def is_reading(self) -> bool:
        return not self._closing and not self._paused

    def pause_reading(self) -> None:
        if self.is_reading():
            self._paused = True
            self._loop._remove_reader(self._sock_fd)
            self._log("%r pauses reading")

    def resume_reading(self) -> None:
        if self._paused and not self._closing:
            self._paused = False
            self._start_reading()
            self._log("%r resumes reading")

    # Writing

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        if not self._closing and not self._eof:
            self._eof = True
            self._refusal = "after write_eof()"
            if not self.get_write_buffer_size():
                self._send_eof()

    def _send_eof(self) -> None:
        try:
            self._sock.shutdown(socket.SHUT_WR)
        except OSError as error:
            # After a reset, reading gives what the peer sent before it, and then the real error.
            if error.errno != errno.ENOTCONN:
                self._fatal_error(error, "Fatal write error on socket transport")

    def _start_writing(self) -> None:
        try:
            self._loop._add_writer(self._sock_fd, self._write_ready, context=self._context)
        except (OSError, MemoryError) as error:
            self._fatal_error(error, "Fatal write error on socket transport")
        else:
            self._maybe_pause_protocol()

    def _write_ready(self) -> None:
        self._send_waiting()
        if not self._lost:
            self._maybe_resume_protocol()
        # resume_writing may have written more, or closed the transport.
        if self.get_write_buffer_size() or self._lost:
            return
        self._loop._remove_writer(self._sock_fd)
        succeed(self._writable)
        if self._closing:
            self._lost = True
            self._call_connection_lost(None)
        elif self._eof:
            self._send_eof()

    def _write_after_loss(self) -> None:
        self._dropped_writes += 1
        if self._dropped_writes >= constants.LOG_THRESHOLD_FOR_CONNLOST_WRITES:
            logger.warning("socket.send() raised exception.")

    @contextlib.contextmanager
    def _refusing_writes(self) -> Iterator[None]:
        self._refusal = "while sendfile is in progress"
        try:
            yield
        finally:
            self._refusal = "after write_eof()" if self._eof else None

    async def _until_writable(self) -> None:
        """Waits until all that was written has gone, and the socket takes more."""
        if not self._closing:
            self._writable = self._loop.create_future()
            self._loop._add_writer(self._sock_fd, self._write_ready, context=self._context)
            try:
                await self._writable
            finally:
                self._writable = None
                if not self._lost and not self.get_write_buffer_size():
                    self._loop._remove_writer(self._sock_fd)
        if self._closing:
            raise ConnectionError("the transport was closed during sendfile")

    # Closing

    def abort(self) -> None:
        self._force_close(None)

    def _fatal_error(self, error: BaseException, message: str = "Fatal error on transport") -> None:
        report_fatal_error(self, error, message)
        self._force_close(error)

    def _end_sendfile(self, error: BaseException | None) -> None:
        if error is None:
            succeed(self._writable)
        elif self._writable is not None and not self._writable.done():
            self._writable.set_exception(error)

    def _log(self, message: str) -> None:
        if self._loop.get_debug():
            logger.debug(message, self)
