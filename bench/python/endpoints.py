"""Short connections and datagrams on loopback, with both ends in one loop and `width` clients."""

import asyncio
from typing import Any

from plain import batches, cost

HOST = "127.0.0.1"
MESSAGE = b"x" * 99 + b"\n"


class Answer(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.transport.write(data)
        self.transport.close()


class Ask(asyncio.Protocol):
    def __init__(self) -> None:
        self.received = b""
        self.reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.received += data

    def connection_lost(self, error: Exception | None) -> None:
        self.reply.set_result(self.received)


async def connect(count: int, width: int) -> float:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Answer, HOST, 0)
    port = server.sockets[0].getsockname()[1]

    async def client(_: int) -> int:
        for _ in range(count // width):
            transport, protocol = await loop.create_connection(Ask, HOST, port)
            transport.write(MESSAGE)
            assert await protocol.reply == MESSAGE
        return count // width

    return await cost(count, batches(count, width, client))


async def connect_streams(count: int, width: int) -> float:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(await reader.readline())
        writer.close()

    server = await asyncio.start_server(answer, HOST, 0)
    port = server.sockets[0].getsockname()[1]

    async def client(_: int) -> int:
        for _ in range(count // width):
            reader, writer = await asyncio.open_connection(HOST, port)
            writer.write(MESSAGE)
            assert await reader.readline() == MESSAGE
            writer.close()
            await writer.wait_closed()
        return count // width

    return await cost(count, batches(count, width, client))


class Echo(asyncio.DatagramProtocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def datagram_received(self, data: bytes, address: Any) -> None:
        self.transport.sendto(data, address)


class Query(asyncio.DatagramProtocol):
    reply: asyncio.Future[bytes]

    def datagram_received(self, data: bytes, address: Any) -> None:
        self.reply.set_result(data)


async def udp(count: int, width: int) -> float:
    loop = asyncio.get_running_loop()
    server, _ = await loop.create_datagram_endpoint(Echo, local_addr=(HOST, 0))
    address = server.get_extra_info("sockname")

    async def client(_: int) -> int:
        transport, protocol = await loop.create_datagram_endpoint(Query, remote_addr=address)
        for _ in range(count // width):
            protocol.reply = loop.create_future()
            transport.sendto(MESSAGE)
            assert await protocol.reply == MESSAGE
        transport.close()
        return count // width

    return await cost(count, batches(count, width, client))
