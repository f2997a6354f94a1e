"""The loop's sockets, pipes, subprocesses, executor and signals.

asyncio's selector loop checks arguments, resolves names and binds sockets. This class keeps that
code, and puts the runtime's readiness and our own transports under it.
"""

import asyncio
import concurrent.futures
import contextlib
import signal
import socket
import sys
import weakref
from collections.abc import Callable
from contextvars import Context
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

from wakeful import _connect, _cpython, _executor, _native
from wakeful._accept import Acceptor, accept
from wakeful._datagram import DatagramTransport
from wakeful._pipes import ReadPipeTransport, WritePipeTransport
from wakeful._sendfile import copy_file, move_to, send_file
from wakeful._subprocess import SubprocessTransport
from wakeful._system import system
from wakeful._transport import SocketTransport, succeed

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")

if TYPE_CHECKING:

    class _SelectorLoop(asyncio.SelectorEventLoop):
        """With the private parts that are used here."""

        _default_executor: Any
        _internal_fds: int

        def _check_callback(self, callback: object, method: str) -> None: ...
        def _check_closed(self) -> None: ...
        def _check_default_executor(self) -> None: ...
        def _check_sendfile_params(self, sock: Any, file: Any, offset: Any, count: Any) -> None: ...
        def _close_self_pipe(self) -> None: ...
        def _process_self_data(self, data: bytes) -> None: ...
        def _read_from_self(self) -> None: ...

        async def _sendfile_fallback(
            self, transp: Any, file: Any, offset: int, count: Any
        ) -> int: ...
        async def _sock_sendfile_native(
            self, sock: Any, file: Any, offset: int, count: Any
        ) -> int: ...

else:
    _SelectorLoop = asyncio.SelectorEventLoop

if sys.version_info < (3, 12):  # asyncio does this itself from 3.12
    # Otherwise a child's signals would arrive in the loop of its parent.
    system.after_fork(lambda: signal.set_wakeup_fd(-1))


class IOLoop(_SelectorLoop):
    # While this loop runs on the main thread, the wakeup fd that it has displaced, or -1.
    _displaced_wakeup_fd: int | None = None

    def __init__(self) -> None:
        self._fd_table = _native.FdTable(self)
        self._signal_handlers: dict[int, asyncio.Handle] = {}  # Windows' loop has none
        # The socket transport that last had each fd. An entry stays until the number is reused.
        self._fd_users: dict[int, weakref.ref[asyncio.BaseTransport]] = {}
        super().__init__(self._fd_table)  # type: ignore[arg-type]

    # Readers and writers

    def _add_reader(
        self, fd: Any, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        return self._fd_table.add(fd, False, callback, args, context)

    def _add_writer(
        self, fd: Any, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        return self._fd_table.add(fd, True, callback, args, context)

    def _ensure_fd_no_transport(self, file: Any) -> None:
        try:
            fd = file if isinstance(file, int) else int(file.fileno())
        except (AttributeError, TypeError, ValueError):
            raise ValueError(f"Invalid file object: {file!r}") from None
        user = self._fd_users[fd]() if fd in self._fd_users else None
        if user is not None and not user.is_closing():
            raise RuntimeError(f"File descriptor {file!r} is used by transport {user!r}")

    def _remove_reader(self, fd: Any) -> bool:
        return not self.is_closed() and self._fd_table.remove(fd, False)

    def _remove_writer(self, fd: Any) -> bool:
        return not self.is_closed() and self._fd_table.remove(fd, True)

    # Sockets

    def _check_socket(self, sock: socket.socket) -> None:
        _cpython.check_ssl_socket(sock)
        if self.get_debug() and sock.gettimeout() != 0:
            raise ValueError("the socket must be non-blocking")

    sock_connect = _connect.sock_connect

    # asyncio receives in a callback and hands the result to the task, which loses it if a cancel
    # comes between the two. Here the task itself receives, once the socket is readable.

    async def _receive(self, sock: socket.socket, receive: Callable[..., _T], *args: Any) -> _T:
        self._check_socket(sock)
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
        return await self._receive(sock, accept, sock)

    # Transports

    if not TYPE_CHECKING:  # which keeps asyncio's signature
        create_connection = _connect.create_connection

    def _start_serving(
        self,
        protocol_factory: Callable[[], asyncio.BaseProtocol],
        sock: socket.socket,
        sslcontext: Any = None,
        server: asyncio.Server | None = None,
        backlog: int = 100,
        ssl_handshake_timeout: float | None = None,
        ssl_shutdown_timeout: float | None = None,
        context: Context | None = None,
    ) -> None:
        tls = {
            "sslcontext": sslcontext,
            "server_side": True,
            "ssl_handshake_timeout": ssl_handshake_timeout,
            "ssl_shutdown_timeout": ssl_shutdown_timeout,
        }
        Acceptor(
            self, sock, protocol_factory, server, backlog, tls if sslcontext else None, context
        ).start()

    def _make_datagram_transport(self, sock: socket.socket, *args: Any, **options: Any) -> Any:
        self._ensure_fd_no_transport(sock)
        return DatagramTransport(self, sock, *args, **options)

    def _make_read_pipe_transport(self, *args: Any, **options: Any) -> Any:
        return ReadPipeTransport(self, *args, **options)

    def _make_write_pipe_transport(self, *args: Any, **options: Any) -> Any:
        return WritePipeTransport(self, *args, **options)

    async def _make_subprocess_transport(
        self,
        protocol: asyncio.BaseProtocol,
        args: Any,
        shell: bool,
        stdin: Any,
        stdout: Any,
        stderr: Any,
        bufsize: int,
        extra: dict[str, Any] | None = None,
        **options: Any,
    ) -> asyncio.SubprocessTransport:
        options.update(shell=shell, stdin=stdin, stdout=stdout, stderr=stderr, bufsize=bufsize)
        transport = SubprocessTransport(self, protocol, args, extra, **options)
        await transport._connect()
        return transport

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
        from wakeful._tls import CarrierProtocol, SSLTransport  # a Python may lack `ssl`

        tls = SSLTransport(self, protocol, sslcontext, waiter, **options)
        below = CarrierProtocol(tls)
        tls._ride(
            self._make_socket_transport(rawsock, below, extra=extra, server=server, context=context)
        )
        return tls

    async def start_tls(
        self,
        transport: asyncio.BaseTransport,
        protocol: asyncio.BaseProtocol,
        sslcontext: Any,
        *,
        server_side: bool = False,
        server_hostname: str | None = None,
        ssl_handshake_timeout: float | None = None,
        ssl_shutdown_timeout: float | None = None,
    ) -> asyncio.Transport:
        """Upgrade a transport to TLS, and return the one that the protocol uses from then on."""
        from wakeful._tls import start_tls

        return await start_tls(
            self,
            transport,
            protocol,
            sslcontext,
            server_side=server_side,
            server_hostname=server_hostname,
            ssl_handshake_timeout=ssl_handshake_timeout,
            ssl_shutdown_timeout=ssl_shutdown_timeout,
        )

    async def _sendfile_native(
        self, transport: SocketTransport, file: Any, offset: int, count: int | None
    ) -> int:
        self._check_sendfile_params(transport._sock, file, offset, count)
        return await send_file(transport, file, offset, count)

    async def _sendfile_fallback(
        self, transp: Any, file: Any, offset: int, count: int | None
    ) -> int:
        if isinstance(transp, _native.Stream | _native.Tls):
            return await copy_file(transp, file, offset, count)
        return await super()._sendfile_fallback(transp, file, offset, count)

    async def _sock_sendfile_native(
        self, sock: socket.socket, file: Any, offset: int, count: int | None
    ) -> int:
        with contextlib.suppress(OSError):  # older Pythons move only once they have sent something
            move_to(file, offset)
        return await super()._sock_sendfile_native(sock, file, offset, count)

    # Executors

    def run_in_executor(
        self, executor: Any, func: Callable[[*_Ts], _T], *args: *_Ts
    ) -> asyncio.Future[_T]:
        """Call `func(*args)` in the executor, or the default one, and return its future."""
        self._check_closed()
        if self.get_debug():
            self._check_callback(func, "run_in_executor")
        if executor is None:
            self._check_default_executor()
            if self._default_executor is None:
                self._default_executor = _executor.new_default()
            executor = self._default_executor
        future: asyncio.Future[_T] = self.create_future()
        if type(executor) is _executor.Workers:
            executor.start((future, func, args))
            return future
        source: Any = executor.submit(func, *args)
        if not isinstance(source, concurrent.futures.Future):  # some return asyncio's kind
            return asyncio.wrap_future(source, loop=self)
        _executor.follow(source, future)
        return future

    def set_default_executor(self, executor: Any) -> None:
        """Use this ThreadPoolExecutor where `run_in_executor` is given None."""
        replaced = self._default_executor
        super().set_default_executor(executor)
        if isinstance(replaced, _executor.Workers):
            replaced.shutdown(wait=False)

    # Signals. The runtime sleeps on through an interrupted system call, so Python's handlers, such
    # as the one for Ctrl-C, run only because the wakeup fd has a reader that is written in Python.

    def _make_self_pipe(self) -> None:
        self._ssock, self._csock = socket.socketpair()
        self._ssock.setblocking(False)
        self._csock.setblocking(False)
        self._internal_fds += 1
        self._fd_table.add(self._ssock.fileno(), False, self._read_from_self, (), None, True)

    def _close_self_pipe(self) -> None:
        system.keep_for_late_signal(self._ssock, self._csock)
        super()._close_self_pipe()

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
                system.write_wakeup_fd(displaced, signals)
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
