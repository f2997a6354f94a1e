"""Servers on loopback. Each prints its port and runs until it is killed.

An HTTP server speaks TLS if BENCH_CERTIFICATE names a file with a certificate and its key.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, cast

BACKLOG = 4096
GREETING = b"Hello, world"
CERTIFICATE = os.environ.get("BENCH_CERTIFICATE")

# Freeing one large block raises glibc's thresholds, as happens early in any real server. Until
# then, a loop with a large read buffer pays for an mmap on every read.
bytes(16 << 20)


def listen() -> socket.socket:
    # asyncio sets TCP_NODELAY only on sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen(BACKLOG)
    print(listener.getsockname()[1], flush=True)
    return listener


def server_context() -> ssl.SSLContext | None:
    if not CERTIFICATE:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(CERTIFICATE)
    return context


async def serve_forever(starting: Awaitable[object]) -> None:
    _server = await starting
    await asyncio.Event().wait()


class Echo(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.transport.write(data)


async def echo(*_: int) -> None:
    loop = asyncio.get_running_loop()
    await serve_forever(loop.create_server(Echo, sock=listen(), backlog=BACKLOG))


async def greedy_echo(*_: int) -> None:
    async def be_greedy() -> None:
        while True:
            sum(range(1000))
            await asyncio.sleep(0)

    await asyncio.gather(echo(), be_greedy())


async def streams(*_: int) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
        writer.close()

    await serve_forever(asyncio.start_server(serve, sock=listen(), backlog=BACKLOG))


async def aiohttp(*_: int) -> None:
    from aiohttp import web

    async def hello(request: web.Request) -> web.Response:
        return web.Response(body=GREETING, content_type="text/plain")

    application = web.Application()
    application.router.add_get("/", hello)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await serve_forever(web.SockSite(runner, listen(), ssl_context=server_context()).start())


async def uvicorn(*_: int) -> None:
    from uvicorn import Config, Server

    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(GREETING))]

    async def hello(scope: Any, receive: Any, send: Callable[[Any], Awaitable[None]]) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": GREETING})

    config = Config(
        hello, http="httptools", lifespan="off", log_level="error", ssl_certfile=CERTIFICATE
    )
    await Server(config).serve(sockets=[listen()])
