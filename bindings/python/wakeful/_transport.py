"""The transport of a stream socket: its life cycle. The data path is native.

The transport owns the socket object, which owns the fd, and closes it once, after
`connection_lost`. Whatever the loop calls for it runs in one context, the transport's own.
"""

import asyncio
import contextlib
import contextvars
import socket
import sys
import warnings
from asyncio import constants, trsock
from asyncio.log import logger
from collections.abc import Callable, Iterator
from typing import Any

from wakeful import _cpython, _native

_TCP = (0, socket.IPPROTO_TCP)  # 0 is the default protocol of a stream socket


def succeed(waiter: asyncio.Future[None] | None) -> None:
    if waiter is not None and not waiter.done():
        waiter.set_result(None)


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
        "_protocol",
        "_server",
        "_sock",
        "_sock_fd",
        "_tls_transport",
    )

    _writable: asyncio.Future[None] | None = None  # what a sendfile waits for
    _is_lent = False
    _paused = False
    _eof = False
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
        self._tls_transport: asyncio.Transport | None = None
        self._loop = loop
        self._context = contextvars.copy_context() if context is None else context
        self._sock_fd = sock.fileno()
        self._protocol_paused = False
        self._set_write_buffer_limits()
        self.set_protocol(protocol)
        self._describe(sock, extra or {})
        if sock.family in (socket.AF_INET, socket.AF_INET6) and sock.proto in _TCP:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sock = sock
        if server is not None:
            self._tell_server(server, "_attach")
            self._server = server
        loop._transports[self._sock_fd] = self

        self._call_soon(protocol.connection_made, self)
        self._call_soon(self._start_reading)
        if waiter is not None:
            self._call_soon(succeed, waiter)

    def _describe(self, sock: socket.socket, known: dict[str, Any]) -> None:
        self._extra = dict(known, socket=trsock.TransportSocket(sock))
        for name, ask in ("sockname", sock.getsockname), ("peername", sock.getpeername):
            if name not in known:
                try:
                    self._extra[name] = ask()
                except OSError:
                    self._extra[name] = None

    def _tell_server(self, server: asyncio.Server, method: str) -> None:
        # Servers count their transports up to 3.12, and list them from 3.13.
        getattr(server, method)(*([self] if sys.version_info >= (3, 13) else []))

    def _call_soon(self, callback: Callable[..., object], *args: object) -> None:
        self._loop.call_soon(callback, *args, context=self._context)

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
        self._protocol: Any = protocol
        self._receiver = self._speed_up_tls(protocol) or protocol
        self._buffered = isinstance(self._receiver, asyncio.BufferedProtocol)

    def _speed_up_tls(self, protocol: Any) -> _native.TlsPath | None:
        """Puts the native data path around `protocol`, if that is asyncio's own TLS layer."""
        parts = _cpython.take_over_tls(protocol)
        if parts is None:
            return None
        self._tls_transport, arguments = parts
        path = _native.TlsPath(*arguments)
        vars(self._tls_transport).update(
            write=path.write, writelines=path.writelines, resume_reading=self._resume_tls_reading
        )
        return path

    def _resume_tls_reading(self) -> None:
        # asyncio would deliver what it has kept in the caller's context. A copy, since the caller
        # may be inside ours already.
        tls_transport = self._tls_transport
        if tls_transport is not None:
            self._context.copy().run(type(tls_transport).resume_reading, tls_transport)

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
        if not self.is_reading():
            return
        try:
            self._loop._add_reader(self._sock_fd, self._read_ready, context=self._context)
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
                self._sock.shutdown(socket.SHUT_WR)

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
            self._sock.shutdown(socket.SHUT_WR)

    def _write_after_loss(self) -> None:
        self._dropped_writes += 1
        if self._dropped_writes >= constants.LOG_THRESHOLD_FOR_CONNLOST_WRITES:
            logger.warning("socket.send() raised exception.")

    @contextlib.contextmanager
    def _lent_to_sendfile(self) -> Iterator[None]:
        if self._is_lent:
            raise RuntimeError("a sendfile is already in progress on this transport")
        was_reading = self.is_reading()
        self.pause_reading()
        self._is_lent = True
        self._refusal = "while sendfile is in progress"
        try:
            yield
        finally:
            self._is_lent = False
            self._refusal = "after write_eof()" if self._eof else None
            if was_reading and not self._loop.is_closed():
                self.resume_reading()

    async def _writable_fd(self) -> int:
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
        fd: int = self._sock.fileno()
        return fd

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
        if not isinstance(error, OSError):
            self._loop.call_exception_handler(
                {
                    "message": message,
                    "exception": error,
                    "transport": self,
                    "protocol": self._protocol,
                }
            )
        elif self._loop.get_debug():
            logger.debug("%r: %s", self, message, exc_info=error)
        self._force_close(error)

    def _force_close(self, error: BaseException | None) -> None:
        if self._lost:
            return
        self._closing = self._lost = True
        self._drop_outbox()
        self._loop._remove_reader(self._sock_fd)
        self._loop._remove_writer(self._sock_fd)
        self._call_soon(self._call_connection_lost, error)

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
        self._sock = self._server = self._protocol = self._receiver = None
        self._closing = self._lost = True
        if self._tls_transport is not None:  # which its user may keep for long
            for name in "write", "writelines", "resume_reading":
                vars(self._tls_transport).pop(name, None)
            self._tls_transport = None
        if sock is not None:
            sock.close()
        if server is not None:
            self._tell_server(server, "_detach")

    def _log(self, message: str) -> None:
        if self._loop.get_debug():
            logger.debug(message, self)
