"""Requests and replies between clients and a server in one process, as plain asyncio code.

Each of `width` connections has one request in flight. They speak TLS if BENCH_CERTIFICATE names a
file with a certificate and its key, and a message has BENCH_MESSAGE_SIZE bytes.
"""

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable
from typing import cast

from plain import cost
from servers import CERTIFICATE, server_context

HOST = "127.0.0.1"
PAYLOAD = b"x" * int(os.environ.get("BENCH_MESSAGE_SIZE", "1024"))

Receive = Callable[[asyncio.StreamReader], Awaitable[bytes]]
Frame = Callable[[bytes], bytes]


def client_context() -> ssl.SSLContext | None:
    return ssl.create_default_context(cafile=CERTIFICATE) if CERTIFICATE else None


async def total(clients: list[Awaitable[int]]) -> int:
    return sum(await asyncio.gather(*clients))


async def on_streams(count: int, width: int, message: bytes, read: Receive, frame: Frame) -> float:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while request := await read(reader):
            writer.write(frame(request))
            await writer.drain()

    async def ask(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> int:
        for _ in range(count // width):
            writer.write(frame(message))
            await writer.drain()
            assert await read(reader) == message
        return count // width

    server = await asyncio.start_server(serve, HOST, 0, ssl=server_context())
    address, context = server.sockets[0].getsockname(), client_context()
    links = [await asyncio.open_connection(*address, ssl=context) for _ in range(width)]
    return await cost(count, total([ask(*link) for link in links]))


async def lines(count: int, width: int) -> float:
    return await on_streams(count, width, PAYLOAD + b"\n", lambda reader: reader.readline(), bytes)


async def frames(count: int, width: int) -> float:
    async def read(reader: asyncio.StreamReader) -> bytes:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))

    return await on_streams(count, width, PAYLOAD, read, lambda body: len(body).to_bytes(4) + body)


class Bouncer(asyncio.BufferedProtocol):
    """Sends each message back, until it has received `rounds` of them."""

    def __init__(self, rounds: int = -1) -> None:
        self.buffer = memoryview(bytearray(len(PAYLOAD)))
        self.filled = self.received = 0
        self.rounds = rounds
        self.done: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.buffer[self.filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self.filled += nbytes
        if self.filled == len(PAYLOAD):
            self.filled = 0
            self.received += 1
            if self.received != self.rounds:
                self.transport.write(bytes(self.buffer))
            else:
                self.done.set_result(self.received if self.buffer == PAYLOAD else 0)

    async def play(self) -> int:
        self.transport.write(PAYLOAD)
        return await self.done


async def buffered(count: int, width: int) -> float:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Bouncer, HOST, 0, ssl=server_context())
    address, context = server.sockets[0].getsockname(), client_context()
    links = [
        await loop.create_connection(lambda: Bouncer(count // width), *address, ssl=context)
        for _ in range(width)
    ]
    return await cost(count, total([client.play() for _, client in links]))
