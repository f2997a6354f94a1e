"""The transport of a stream socket: its life cycle. The data path is native.

The transport owns the socket object, which owns the fd, and closes it once, after
`connection_lost`. Whatever the loop calls for it runs in one context, the transport's own.
"""

import asyncio
import contextlib
import contextvars
import errno
import socket
import sys
import warnings
from asyncio import constants, trsock
from asyncio.log import logger
from collections.abc import Callable, Iterator
from typing import Any

from wakeful import _cpython, _native

_HIGH_WATER = 64 * 1024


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


def _name_or_none(ask: Callable[[], Any]) -> Any:
    try:
        return ask()
    except OSError:
        return None


class SocketTransport(_native.Stream):
    """What `create_connection` and `create_server` give a protocol."""

    # asyncio's start_tls and sendfile read these two.
    _start_tls_compatible = True
    _sendfile_compatible = _cpython.TRY_NATIVE_SENDFILE

    # Until something fills the __dict__, the interpreter finds `write` without a look at it.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_context",
        "_eof",
        "_paused",
        "_server",
        "_sock",
        "_sock_fd",
        "_writable",
    )

    _is_lent = False  # to a sendfile
    _dropped_writes = 0

    def __init__(
        self,
        loop: Any,
        sock: socket.socket,
        protocol: asyncio.BaseProtocol,
        waiter: asyncio.Future[None] | None = None,
        extra: dict[str, Any] | None = None,
        server: asyncio.Server | None = None,
        context: contextvars.Context | None = None,
    ) -> None:
        self._sock: Any = None
        self._server: Any = None
        self._writable: asyncio.Future[None] | None = None  # what a sendfile waits for
        self._loop = loop
        self._context = context = contextvars.copy_context() if context is None else context
        self._sock_fd = fd = sock.fileno()
        self._paused = self._eof = self._protocol_paused = False
        self._low_water, self._high_water = _HIGH_WATER // 4, _HIGH_WATER
        self._protocol = protocol
        self._buffered = isinstance(protocol, asyncio.BufferedProtocol)
        self._extra = extra = {**extra} if extra else {}
        extra["socket"] = trsock.TransportSocket(sock)
        # The names are asked for now, as a socket that was reset or closed no longer has them.
        if "sockname" not in extra:
            extra["sockname"] = _name_or_none(sock.getsockname)
        if "peername" not in extra:
            extra["peername"] = _name_or_none(sock.getpeername)
        self._send_without_delay()
        self._sock = sock
        if server is not None:
            self._tell_server(server, "_attach")
            self._server = server
        loop._transports[fd] = self
        loop.call_soon(self._begin, protocol, waiter, context=context)

    def _begin(self, protocol: asyncio.BaseProtocol, waiter: asyncio.Future[None] | None) -> None:
        try:
            protocol.connection_made(self)
        finally:
            self._start_reading()
            succeed(waiter)

    def _tell_server(self, server: asyncio.Server, method: str) -> None:
        if sys.version_info >= (3, 13):  # servers list their transports, and before only count them
            getattr(server, method)(self)
        else:
            getattr(server, method)()

    def __repr__(self) -> str:
        name = type(self).__name__
        if self._sock is None:
            return f"<{name} closed>"
        closing = " closing" if self._closing else ""
        reading = "polling" if self._loop._selector and self.is_reading() else "idle"
        size = self.get_write_buffer_size()
        return f"<{name}{closing} fd={self._sock_fd} read={reading} bufsize={size}>"

    def __del__(self, warn: Callable[..., None] = warnings.warn) -> None:
        if getattr(self, "_sock", None) is not None:  # unset if __init__ was never entered
            description = repr(self)
            server, self._server = self._server, None
            self._release()
            if server is not None:  # the collector may be running on any thread
                with contextlib.suppress(RuntimeError):  # a closed loop has nobody to tell
                    self._loop.call_soon_threadsafe(self._tell_server, server, "_detach")
            warn(f"unclosed transport {description}", ResourceWarning, source=self)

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

    def _start_reading(self) -> None:
        if self._closing or self._paused:
            return
        try:
            self._loop._fd_table.add(self._sock_fd, False, self._read_ready, (), self._context)
        except (OSError, MemoryError) as error:  # such as at the system's limit on watches
            self._fatal_error(error, "Fatal read error on socket transport")

    def _eof_arrived(self) -> None:
        self._log("%r received EOF")
        try:
            keep_open = self._protocol.eof_received()
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:
            self._fatal_error(error, "Fatal error: protocol.eof_received() call failed.")
            return
        if keep_open:
            self._loop._remove_reader(self._sock_fd)
        else:
            self.close()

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

    def close(self) -> None:
        if self._closing:
            return
        if self.get_write_buffer_size():
            self._closing = True
            self._loop._remove_reader(self._sock_fd)
        else:
            self._force_close(None)

    def abort(self) -> None:
        self._force_close(None)

    def _fatal_error(self, error: BaseException, message: str = "Fatal error on transport") -> None:
        report_fatal_error(self, error, message)
        self._force_close(error)

    def _force_close(self, error: BaseException | None) -> None:
        if self._lost:
            return
        self._closing = self._lost = True
        self._drop_outbox()
        loop = self._loop
        loop._fd_table.remove(self._sock_fd, False)
        loop._fd_table.remove(self._sock_fd, True)
        loop.call_soon(self._call_connection_lost, error, context=self._context)

    def _call_connection_lost(self, error: BaseException | None) -> None:
        try:
            self._protocol.connection_lost(error)
        finally:
            self._release()
            if error is None:
                succeed(self._writable)
            elif self._writable is not None and not self._writable.done():
                self._writable.set_exception(error)

    def _release(self) -> None:
        sock, server = self._sock, self._server
        self._sock = self._server = self._protocol = None
        self._closing = self._lost = True
        if sock is not None:
            sock.close()
        if server is not None:
            self._tell_server(server, "_detach")

    def _log(self, message: str) -> None:
        if self._loop.get_debug():
            logger.debug(message, self)
