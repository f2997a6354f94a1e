"""Taking connections from a listening socket."""

import asyncio
import contextvars
import errno
import socket
from asyncio import constants, trsock
from asyncio.log import logger
from collections.abc import Callable
from typing import Any

from wakeful import _native
from wakeful._transport import NONBLOCK, PLAIN_SOCKET, SocketTransport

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
_SHORTAGES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM})
_CONNECTED_TYPES = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)


def _is_peers_failure(error: OSError, sock: socket.socket) -> bool:
    # A socket of another type has no connections, and fails with EOPNOTSUPP every time.
    return error.errno in _PEERS_FAILURES and sock.type in _CONNECTED_TYPES


def accept(sock: socket.socket) -> tuple[socket.socket, Any]:
    """Returns a non-blocking connection and its peer's address, or raises BlockingIOError."""
    try:
        connection, address = sock.accept()
    except OSError as error:
        if _is_peers_failure(error, sock):
            raise BlockingIOError from error
        raise
    connection.setblocking(False)
    return connection, address


class Acceptor:
    """The reader of one of a server's sockets. It gives each connection a context of its own."""

    def __init__(
        self,
        loop: Any,
        sock: socket.socket,
        factory: Callable[[], asyncio.BaseProtocol],
        server: asyncio.Server | None,
        backlog: int,
        tls: dict[str, Any] | None,
        context: contextvars.Context | None,
    ) -> None:
        self._loop = loop
        self._sock = sock
        self._factory = factory
        self._server = server
        self._turn = range(max(backlog, 0) + 1)  # as many as the kernel's queue holds
        self._tls = tls
        self._context = contextvars.copy_context() if context is None else context
        self._protocol_number = sock.proto
        self._is_native = bool(
            NONBLOCK
            and type(sock) is PLAIN_SOCKET
            and sock.family in (socket.AF_INET, socket.AF_INET6)
            and sock.type == socket.SOCK_STREAM
        )

    def start(self) -> None:
        if self._sock.fileno() != -1:  # the server may have closed while it was backing off
            self._loop._add_reader(self._sock.fileno(), self._read_ready, context=self._context)

    def _read_ready(self) -> None:
        sock = self._sock
        accepted: tuple[socket.SocketType, Any] | None
        for count in self._turn:
            try:
                if self._is_native:
                    # A second connection is rare, but after that a third is likely.
                    accepted = _native.accept_tcp(sock.fileno, self._protocol_number, count != 1)
                else:
                    accepted = accept(sock)
            except (BlockingIOError, InterruptedError):
                return
            except OSError as error:
                if error.errno in _SHORTAGES:
                    self._back_off(error)
                elif sock.fileno() != -1 and not _is_peers_failure(error, sock):
                    raise
                return
            if accepted is None:
                return
            connection, address = accepted
            self._serve(connection, address)

    def _back_off(self, error: OSError) -> None:
        """The socket stays readable, so the loop would spin."""
        self._loop._remove_reader(self._sock.fileno())
        self._loop.call_later(constants.ACCEPT_RETRY_DELAY, self.start)
        self._loop.call_exception_handler(
            {
                "message": "socket.accept() out of system resource",
                "exception": error,
                "socket": trsock.TransportSocket(self._sock),
            }
        )

    def _serve(self, connection: Any, address: Any) -> None:
        loop, server, extra = self._loop, self._server, {"peername": address}
        if loop.get_debug():
            logger.debug("%r got a new connection from %r: %r", server, address, connection)
        context = contextvars.copy_context()
        try:
            protocol = context.run(self._factory)
            if server is not None and not server.is_serving():  # the factory has closed it
                server = None
            if self._tls is None:
                SocketTransport(loop, connection, protocol, None, extra, server, context)
            else:
                options = dict(self._tls, extra=extra, server=server, context=context)
                context.run(loop._make_ssl_transport, connection, protocol, **options)
        except BaseException as error:
            connection.close()
            if isinstance(error, SystemExit | KeyboardInterrupt):
                raise
            message = "Error on transport creation for incoming connection"
            loop.call_exception_handler({"message": message, "exception": error})
