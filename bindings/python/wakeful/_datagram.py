"""The transport of a datagram socket. A plain IP socket has a native data path in front of this."""

import asyncio
import socket
import weakref
from asyncio import trsock
from typing import Any

from wakeful import _native
from wakeful._fd_transport import Receiving, Sending, check_data
from wakeful._transport import PLAIN_SOCKET, name_or_none

_READ_SIZE = 256 * 1024
_HEADER_SIZE = 8  # counted with each queued datagram, so that empty ones fill the queue too


class DatagramTransport(Sending, Receiving, asyncio.DatagramTransport, asyncio.Transport):
    """What `create_datagram_endpoint` gives a protocol. The queue has pairs of data and address.

    It is a Transport too, and has a `_sock`, because programs expect both of asyncio's.
    """

    _path: _native.DatagramPath | None = None

    def __init__(
        self,
        loop: Any,
        sock: socket.socket,
        protocol: asyncio.BaseProtocol,
        address: Any = None,
        waiter: asyncio.Future[None] | None = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        facts = {
            "sockname": name_or_none(sock.getsockname),
            "peername": name_or_none(sock.getpeername),
        }
        facts.update(extra or {}, socket=trsock.TransportSocket(sock))
        self._remote = address or None
        self._is_connected = facts["peername"] is not None  # a Unix peer's name may be empty
        super().__init__(loop, sock, protocol, waiter, facts)
        loop._fd_users[self._fd] = weakref.ref(self)
        if (
            type(sock) is PLAIN_SOCKET
            and vars(PLAIN_SOCKET).keys().isdisjoint(("send", "sendto", "recvfrom"))  # not patched
            and sock.family in (socket.AF_INET, socket.AF_INET6)
        ):
            self._path = _native.DatagramPath(
                loop, self, sock, sock.family, self._remote, self._is_connected
            )
            self.sendto = self._path.sendto  # type: ignore[method-assign]
            self._update_path()

    @property
    def _sock(self) -> Any:
        return self._file

    def _update_path(self) -> None:
        if self._path is not None:
            self._path.receiver = None if self._reader is None else self._protocol
            self._path.is_direct = not self._queue and not self._is_lost

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        super().set_protocol(protocol)
        self._update_path()

    def _error_arrived(self, error: OSError) -> None:
        self._protocol.error_received(error)

    # Reading

    def _update_reader(self) -> None:
        super()._update_reader()
        self._update_path()

    def _add_reader(self) -> None:
        read = self._read_ready if self._path is None else self._path.read_ready
        self._reader = self._loop._add_reader(self._fd, read, context=self._context)

    def _read_ready(self) -> None:
        try:
            data, address = self._file.recvfrom(_READ_SIZE)
        except (BlockingIOError, InterruptedError):
            pass
        except OSError as error:
            self._error_arrived(error)
        except Exception as error:
            self._fail(error, "Fatal read error on datagram transport")
        else:
            self._protocol.datagram_received(data, address)

    # Writing

    def sendto(self, data: bytes | bytearray | memoryview, addr: Any = None) -> None:
        self._send(data, addr)

    def _send(self, data: bytes | bytearray | memoryview, address: Any) -> None:
        check_data(data)
        if self._remote is not None:
            if address not in (None, self._remote):
                raise ValueError(f"Invalid address: must be None or {self._remote}")
            address = self._remote
        if self._is_lost:
            self._drop_write()
            return
        if not self._queue:
            outcome = self._send_now(data, address)
            if not isinstance(outcome, BlockingIOError | InterruptedError):
                self._pass_on(outcome)
                return
        if self._path is not None:
            self._path.is_direct = False
        data = bytes(data)
        self._enqueue((data, address), len(data) + _HEADER_SIZE)

    def _send_now(self, data: bytes | bytearray | memoryview, address: Any) -> Exception | None:
        """Returns the error, so that the queue is in order before the protocol hears of it."""
        try:
            if self._is_connected:
                self._file.send(data)
            else:
                self._file.sendto(data, address)
        except Exception as error:
            return error
        return None

    def _pass_on(self, error: Exception | None) -> None:
        if isinstance(error, OSError):
            self._error_arrived(error)
        elif error is not None:
            self._fail(error, "Fatal write error on datagram transport")

    def _send_queued(self) -> None:
        outcome = None
        while self._queue and outcome is None:
            outcome = self._send_now(*self._queue[0])
            if isinstance(outcome, BlockingIOError | InterruptedError):
                return
            self._queued_size -= len(self._queue.popleft()[0]) + _HEADER_SIZE
        self._update_path()
        self._pass_on(outcome)

    def _release(self) -> None:
        if self._path is not None:
            self._path.receiver, self._path.is_direct = None, False
            self._path = None
            vars(self).pop("sendto", None)  # the cycle through the path
        super()._release()
