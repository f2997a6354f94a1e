"""The loop's sockets, pipes, signals and subprocesses.

asyncio's Unix loop builds all of them on readers and writers. This class keeps that code, and puts
the runtime's readiness and native socket transports under it.
"""

import asyncio
import contextlib
import errno
import os
import selectors
import signal
import socket
import sys
from asyncio import sslproto
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from wakeful import _cpython, _native, _subprocess
from wakeful._sendfile import send_file
from wakeful._transport import SocketTransport, succeed

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")

if TYPE_CHECKING:

    class _UnixLoop(asyncio.SelectorEventLoop):
        """With the private parts that are used here."""

        _internal_fds: int
        _signal_handlers: dict[int, asyncio.Handle]

        def _check_closed(self) -> None: ...
        def _check_sendfile_params(self, sock: Any, file: Any, offset: Any, count: Any) -> None: ...
        def _ensure_fd_no_transport(self, fd: socket.socket | int) -> None: ...
        def _process_self_data(self, data: bytes) -> None: ...
        def _read_from_self(self) -> None: ...

        _start_serving: Callable[..., None]  # its parameters differ between versions
        _make_subprocess_transport: Callable[..., Any]

else:
    _UnixLoop = asyncio.SelectorEventLoop

if sys.version_info < (3, 12):  # asyncio does this itself from 3.12
    # Otherwise a child's signals would arrive in the loop of its parent.
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))


class _Selector(_native.FdTable):
    """Stands in for the selector, which asyncio's transports ask about their fd in `repr`."""

    __slots__ = ()

    def get_key(self, fd: int) -> selectors.SelectorKey:
        reading, writing = self.sides(fd)
        events = reading * selectors.EVENT_READ | writing * selectors.EVENT_WRITE
        return selectors.SelectorKey(fd, fd, events, None)


# accept() passes on the errors of a connection that died in the queue, and its manual says to treat
# them like EAGAIN.
_PEERS_FAILURES = frozenset(
    {
        errno.ECONNABORTED,
        errno.ECONNRESET,
        errno.EHOSTDOWN,
        errno.EHOSTUNREACH,
        errno.ENETDOWN,
        errno.ENETUNREACH,
        getattr(errno, "ENONET", errno.ENETDOWN),  # only Linux has it
        errno.ENOPROTOOPT,
        errno.EOPNOTSUPP,
        errno.EPROTO,
        errno.ETIMEDOUT,
    }
)
_CONNECTED_TYPES = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)


def _accept(sock: socket.socket) -> tuple[socket.socket, Any]:
    try:
        return sock.accept()
    except OSError as error:
        # A socket of another type has no connections, and fails with EOPNOTSUPP every time.
        if error.errno in _PEERS_FAILURES and sock.type in _CONNECTED_TYPES:
            raise BlockingIOError from error
        raise


class _Listener:
    """A server's socket, which ends the round of accepts at the first error.

    Out of fds, asyncio would go on, with a report and a retry timer for each place in the backlog.
    """

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock
        self._has_failed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sock, name)

    def accept(self) -> tuple[socket.socket, Any]:
        if self._has_failed:
            self._has_failed = False
            raise BlockingIOError
        try:
            return _accept(self._sock)
        except OSError as error:
            self._has_failed = not isinstance(error, BlockingIOError)
            raise


class IOLoop(_UnixLoop):
    # While this loop runs on the main thread, the wakeup fd that it has displaced, or -1.
    _displaced_wakeup_fd: int | None = None

    def __init__(self) -> None:
        self._fd_table = _Selector(self)
        super().__init__(self._fd_table)  # type: ignore[arg-type]

    # Readers and writers

    def _add_reader(
        self, fd: Any, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        return self._add_side(fd, False, callback, args, context)

    def _add_writer(
        self, fd: Any, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        return self._add_side(fd, True, callback, args, context)

    def _add_side(
        self,
        fd: Any,
        is_writer: bool,
        callback: Callable[..., object],
        args: tuple[Any, ...],
        context: Context | None,
    ) -> asyncio.Handle:
        try:
            return self._fd_table.add(fd, is_writer, callback, args, context)
        except (OSError, MemoryError) as error:
            # asyncio's pipe and datagram transports would only log this, and then wait for ever.
            owner: Any = getattr(callback, "__self__", None)
            is_shortage = isinstance(error, MemoryError) or error.errno == errno.ENOSPC
            if not is_shortage or not isinstance(owner, _cpython.STOCK_TRANSPORTS):
                raise
            owner._fatal_error(error, "The transport's fd cannot be watched")
            return asyncio.Handle(callback, args, self, context)

    def _remove_reader(self, fd: Any) -> bool:
        return not self.is_closed() and self._fd_table.remove(fd, False)

    def _remove_writer(self, fd: Any) -> bool:
        return not self.is_closed() and self._fd_table.remove(fd, True)

    # asyncio receives in a callback and hands the result to the task, which loses it if a cancel
    # comes between the two. Here the task itself receives, once the socket is readable.

    async def _receive(self, sock: socket.socket, receive: Callable[..., _T], *args: Any) -> _T:
        _cpython.check_ssl_socket(sock)
        if self.get_debug() and sock.gettimeout() != 0:
            raise ValueError("the socket must be non-blocking")
        while True:
            try:
                return receive(*args)
            except (BlockingIOError, InterruptedError):
                fd = sock.fileno()
            self._ensure_fd_no_transport(fd)
            readable = self.create_future()
            handle = self._fd_table.add(fd, False, succeed, (readable,), None)
            try:
                await readable
            finally:
                if not handle.cancelled():  # or else another reader has taken its place
                    self._remove_reader(fd)

    async def sock_recv(self, sock: socket.socket, n: int) -> bytes:
        return await self._receive(sock, sock.recv, n)

    async def sock_recv_into(self, sock: socket.socket, buf: Any) -> int:
        return await self._receive(sock, sock.recv_into, buf)

    async def sock_recvfrom(self, sock: socket.socket, bufsize: int) -> tuple[bytes, Any]:
        return await self._receive(sock, sock.recvfrom, bufsize)

    async def sock_recvfrom_into(
        self, sock: socket.socket, buf: Any, nbytes: int = 0
    ) -> tuple[int, Any]:
        return await self._receive(sock, sock.recvfrom_into, buf, nbytes)

    async def sock_accept(self, sock: socket.socket) -> tuple[socket.socket, Any]:
        connection, address = await self._receive(sock, _accept, sock)
        connection.setblocking(False)
        return connection, address

    # Transports

    def _start_serving(self, factory: Any, sock: Any, *args: Any, **options: Any) -> None:
        if sock.fileno() != -1:  # the server may have closed while it was backing off
            listener = sock if isinstance(sock, _Listener) else _Listener(sock)
            super()._start_serving(factory, listener, *args, **options)

    def _make_socket_transport(
        self,
        sock: socket.socket,
        protocol: asyncio.BaseProtocol,
        waiter: asyncio.Future[None] | None = None,
        **options: Any,
    ) -> asyncio.Transport:
        self._ensure_fd_no_transport(sock)
        return SocketTransport(self, sock, protocol, waiter, **options)

    def _make_ssl_transport(
        self,
        rawsock: socket.socket,
        protocol: asyncio.BaseProtocol,
        sslcontext: Any,
        waiter: Any = None,
        *,
        extra: dict[str, Any] | None = None,
        server: asyncio.Server | None = None,
        context: Context | None = None,
        **options: Any,
    ) -> asyncio.Transport:
        tls = sslproto.SSLProtocol(self, protocol, sslcontext, waiter, **options)
        self._make_socket_transport(rawsock, tls, extra=extra, server=server, context=context)
        return tls._app_transport

    async def _make_subprocess_transport(self, *args: Any, **options: Any) -> Any:
        if _subprocess.is_reaped_by_kernel():
            return await _subprocess.start(self, *args, **options)
        return await super()._make_subprocess_transport(*args, **options)

    async def _sendfile_native(
        self, transport: SocketTransport, file: Any, offset: int, count: int | None
    ) -> int:
        self._check_sendfile_params(transport._sock, file, offset, count)
        return await send_file(transport, file, offset, count)

    # Signals. The runtime sleeps on through an interrupted system call, so Python's handlers, such
    # as the one for Ctrl-C, run only because the wakeup fd has a reader that is written in Python.

    def _make_self_pipe(self) -> None:
        self._ssock, self._csock = socket.socketpair()
        self._ssock.setblocking(False)
        self._csock.setblocking(False)
        self._internal_fds += 1
        self._fd_table.add(self._ssock.fileno(), False, self._read_from_self, (), None, True)

    def _take_wakeup_fd(self) -> int:
        return signal.set_wakeup_fd(self._csock.fileno(), warn_on_full_buffer=False)

    def _borrow_wakeup_fd(self) -> None:
        """Lets signals end the loop's sleep, until `_return_wakeup_fd`."""
        try:
            displaced = self._take_wakeup_fd()
        except ValueError:  # only the main thread handles signals
            return
        self._displaced_wakeup_fd = -1 if displaced == self._csock.fileno() else displaced

    def _return_wakeup_fd(self) -> None:
        """Undoes `_borrow_wakeup_fd`."""
        displaced = self._displaced_wakeup_fd
        if displaced is None:
            return
        try:
            if displaced != -1:
                self._read_from_self()
        finally:
            self._displaced_wakeup_fd = None
            if not self._signal_handlers:
                current = signal.set_wakeup_fd(-1)
                # If someone else has set one meanwhile, theirs stays.
                signal.set_wakeup_fd(displaced if current == self._csock.fileno() else current)

    def _process_self_data(self, data: bytes) -> None:
        displaced = self._displaced_wakeup_fd
        if displaced is not None and displaced != -1 and (signals := data.replace(b"\0", b"")):
            with contextlib.suppress(OSError):  # as in Python's own handler, if it is full
                os.write(displaced, signals)
        super()._process_self_data(data)

    def add_signal_handler(self, sig: int, callback: Callable[[*_Ts], object], *args: *_Ts) -> None:
        self._check_closed()
        self._read_from_self()  # a signal from before this call is not for the new handler
        try:
            super().add_signal_handler(sig, callback, *args)
        finally:
            self._keep_wakeup_fd()

    def remove_signal_handler(self, sig: int) -> bool:
        removed = super().remove_signal_handler(sig)
        if removed:
            self._keep_wakeup_fd()
        return removed

    def _keep_wakeup_fd(self) -> None:
        """asyncio gives it up whenever it is left with no handler."""
        if self._displaced_wakeup_fd is not None:
            with contextlib.suppress(ValueError):  # asyncio has refused this thread already
                self._take_wakeup_fd()
