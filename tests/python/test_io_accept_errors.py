"""accept() passes on the errors of a connection that died in the queue. A server goes on."""

import asyncio
import errno
import os
import socket

import pytest
from io_support import HOST

RETRIED = (
    "ECONNABORTED ENETDOWN EPROTO ENOPROTOOPT EHOSTDOWN ENONET EHOSTUNREACH EOPNOTSUPP ENETUNREACH"
)


class Unlucky(socket.socket):
    """A listener whose first accepts fail with these errors."""

    def __init__(self, names):
        super().__init__()
        self.errors = [getattr(errno, name) for name in names.split() if hasattr(errno, name)]
        self.bind((HOST, 0))
        self.listen()
        self.setblocking(False)

    def accept(self):
        if self.errors:
            number = self.errors.pop()
            raise OSError(number, os.strerror(number))
        return super().accept()


def finish(loop, awaitable):
    return loop.run_until_complete(asyncio.wait_for(awaitable, 30))


def test_sock_accept_tries_again(loop):
    with Unlucky(RETRIED) as listener, socket.create_connection(listener.getsockname()) as client:
        connection, address = finish(loop, loop.sock_accept(listener))
        connection.close()
        assert address == client.getsockname()
        assert listener.errors == []


def test_a_server_tries_again_and_reports_nothing(loop):
    async def main():
        accepted = asyncio.Queue()
        listener = Unlucky(RETRIED)
        server = await asyncio.start_server(lambda _, out: accepted.put_nowait(out), sock=listener)
        async with server:
            with socket.create_connection(listener.getsockname()):
                writer = await accepted.get()
                writer.close()
                await writer.wait_closed()
        assert listener.errors == []

    finish(loop, main())


def test_sock_accept_raises_the_listeners_own_errors(loop):
    with Unlucky("EINVAL") as listener, pytest.raises(OSError, match="Invalid argument"):
        finish(loop, loop.sock_accept(listener))
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.setblocking(False)
        with pytest.raises(OSError, match=f"not supported|WinError {errno.EOPNOTSUPP}"):
            finish(loop, loop.sock_accept(datagrams))
