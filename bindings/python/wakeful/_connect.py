"""Connecting a socket.

A peer on this machine answers within the call, which saves watching the fd. The two turns of that
still pass: programs count on a server in their own loop to have accepted by then.
"""

import asyncio
import errno
import socket
from collections.abc import Callable
from types import FunctionType
from typing import Any

from wakeful import _native
from wakeful._transport import NONBLOCK, PLAIN_SOCKET, SocketTransport, name_or_none, succeed

_FIRST_RETRY, _LONGEST_RETRY = 0.001, 0.1
_ASYNCIOS_NAMES = vars(asyncio.base_events)  # tests mock `socket` among these too
_CREATE: Any = asyncio.BaseEventLoop.create_connection
if type(_CREATE) is not FunctionType or _CREATE.__globals__ is not _ASYNCIOS_NAMES:
    _CREATE = None  # it has been replaced already
_OPTIONS = {} if _CREATE is None else _CREATE.__kwdefaults__


# A method of the loop.
async def create_connection(
    self: Any,
    protocol_factory: Callable[[], Any],
    host: Any = None,
    port: Any = None,
    **options: Any,
) -> tuple[asyncio.Transport, Any]:
    """Open a stream connection, and return its transport and its protocol."""
    # asyncio's code is for when there is something to look up, choose or log. It is also for tools
    # that guard or fake the network, which replace the socket class or a method on the way to it.
    create = asyncio.BaseEventLoop.create_connection
    if not (
        NONBLOCK
        and (not options or options.items() <= _OPTIONS.items())
        and not self.get_debug()
        and create is _CREATE
        and getattr(self.sock_connect, "__func__", None) is sock_connect
        and _ASYNCIOS_NAMES.get("socket", socket).socket is PLAIN_SOCKET
        and PLAIN_SOCKET.connect is socket.SocketType.connect
        and (attempt := _native.connect_tcp((host, port)))
    ):
        return await create(self, protocol_factory, host, port, **options)
    sock, is_connected = attempt
    try:
        if is_connected:
            await _native.yield_now()
            await _native.yield_now()
        else:
            await _until_connected(self, sock, (host, port))
        protocol = protocol_factory()
        started = self.create_future()
        transport = SocketTransport(self, sock, protocol, started)
    except BaseException:
        sock.close()
        raise
    try:
        await started
    except BaseException:
        transport.close()
        raise
    return transport, protocol


# A method of the loop.
async def sock_connect(loop: Any, sock: socket.socket, address: Any) -> None:
    """Connect a non-blocking socket to the address."""
    loop._check_socket(sock)
    if not _native.ip_family(address) and sock.family in (socket.AF_INET, socket.AF_INET6):
        resolved = await loop._ensure_resolved(
            address, family=sock.family, type=sock.type, proto=sock.proto, loop=loop
        )
        address = resolved[0][4]
    delay = _FIRST_RETRY
    while True:
        try:
            sock.connect(address)
            return
        except (BlockingIOError, InterruptedError) as error:
            if error.errno != errno.EAGAIN:
                break
            if sock.family != getattr(socket, "AF_UNIX", None):
                raise
        # The listener's queue is full. Nothing is under way, and no event says when there is room.
        await asyncio.sleep(delay)
        delay = min(2 * delay, _LONGEST_RETRY)
    if name_or_none(sock.getpeername) is None:
        await _until_connected(loop, sock, address)
    else:
        await _native.yield_now()
        await _native.yield_now()


async def _until_connected(loop: Any, sock: socket.SocketType, address: Any) -> None:
    fd = sock.fileno()
    loop._ensure_fd_no_transport(fd)
    writable = loop.create_future()
    handle = loop._add_writer(fd, succeed, writable)
    try:
        await writable
    finally:
        if not handle.cancelled():  # or else another writer has taken its place
            loop._remove_writer(fd)
    if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(code, f"Connect call failed {address}")
