"""Connecting a socket."""

import asyncio
import errno
import socket
from typing import Any

from wakeful import _native
from wakeful._transport import succeed

_FIRST_RETRY, _LONGEST_RETRY = 0.001, 0.1


async def connect(loop: Any, sock: socket.socket, address: Any) -> None:
    """As the loop's `sock_connect`."""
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
            if sock.family != socket.AF_UNIX:
                raise
        # The listener's queue is full. Nothing is under way, and no event says when there is room.
        await asyncio.sleep(delay)
        delay = min(2 * delay, _LONGEST_RETRY)

    try:
        sock.getpeername()
    except OSError:
        await _until_writable(loop, sock.fileno())
        if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, f"Connect call failed {address}") from None
    else:
        # A peer on this machine answers within the call, which saves watching the fd. The two turns
        # of that still pass: programs count on a server in their own loop to have accepted by then.
        await _native.yield_now()
        await _native.yield_now()


async def _until_writable(loop: Any, fd: int) -> None:
    loop._ensure_fd_no_transport(fd)
    writable = loop.create_future()
    handle = loop._add_writer(fd, succeed, writable)
    try:
        await writable
    finally:
        if not handle.cancelled():  # or else another writer has taken its place
            loop._remove_writer(fd)
