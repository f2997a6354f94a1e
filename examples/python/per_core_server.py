"""An echo server with a thread for each core. Usage: python per_core_server.py [PORT]

Each worker has a listener of its own on the same port, and the kernel shares the connections out.
The workers run side by side on free-threaded Python, and take turns where there is a GIL.

Ctrl-C or TERM stops it gracefully: the listeners close at once, and open connections get GRACE
seconds to finish.
"""

import asyncio
import contextlib
import signal
import sys

import wakeful

GRACE = 2


class Server:
    """One worker's listener and connections. It stays on that worker, so it needs no lock."""

    def __init__(self) -> None:
        self._connections: set[asyncio.Task[None]] = set()

    async def listen(self, port: int) -> int:
        """Returns the port, which the kernel picks for 0."""
        self._listener = await asyncio.start_server(self._take, "127.0.0.1", port, reuse_port=True)
        return int(self._listener.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        self._listener.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=GRACE)

    def _take(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(echo(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)


async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(4096):
            writer.write(data)
            await writer.drain()


async def main(port: int) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    # Leaving the block cancels the connections that have outlasted the grace.
    async with wakeful.LocalPool() as pool:
        servers = [await pool.bind(Server, worker=worker) for worker in range(pool.threads)]
        for server in servers:
            port = await server.call(Server.listen, port)
        print(f"listening on 127.0.0.1:{port}", flush=True)
        await stopping.wait()
        await asyncio.gather(*(server.call(Server.stop) for server in servers))


if __name__ == "__main__":
    wakeful.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 0))
