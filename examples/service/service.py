"""A plugin host: each tenant is a Lua script that answers the requests on a TCP port of its own.

A request is one line, and so is its reply. The script returns a function from the one to the other.
A JSON object is a table to the script, and any other line a string. SIGHUP reloads the scripts.
"""

import argparse
import asyncio
import contextlib
import json
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path

from catalog import open_catalog
from tenant import Limits, LoadError, Tenant

import wakeful
import wakeful.lua

HOST = "127.0.0.1"
DEFAULT_SCRIPT = Path(__file__).with_name("shop.lua")
MAX_REQUEST_BYTES = 64 << 10


class ListenError(Exception):
    """A port cannot be used."""


def refusal(reason: str) -> bytes:
    return json.dumps({"error": reason}).encode()


def encode(reply: object) -> bytes:
    if isinstance(reply, str):
        reply = reply.encode()
    if not isinstance(reply, bytes):
        return json.dumps(reply, allow_nan=False).encode()
    if b"\n" in reply:
        raise ValueError(f"a reply is one line, not {reply!r}")
    return reply


async def answer(tenant: Tenant, line: bytes) -> bytes:
    """Gives the reply to one request. The service outlives a script that fails or hangs."""
    try:
        request = json.loads(line) if line.startswith(b"{") else line
    except (ValueError, RecursionError):
        return refusal("the request is not valid JSON")
    try:
        return encode(await tenant.call(request))
    except TimeoutError:
        tenant.log.error("timed out on %r", line)
        return refusal("timed out")
    except wakeful.lua.LuaError as error:
        tenant.log.exception("failed on %r", line)  # with Lua's frames and Python's
        return refusal(str(error))
    except Exception:
        tenant.log.exception("failed on %r", line)
        return refusal("the script failed")


async def converse(
    tenant: Tenant, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Answers one client's requests in order, until it leaves."""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        try:
            async for line in reader:
                writer.write(await answer(tenant, line.rstrip(b"\r\n")) + b"\n")
                await writer.drain()
        except ValueError:
            writer.write(refusal(f"a request is at most {MAX_REQUEST_BYTES} bytes") + b"\n")
        except ConnectionError:
            await writer.wait_closed()  # or asyncio may log the same error as never retrieved


@contextlib.asynccontextmanager
async def serving(tenant: Tenant, port: int) -> AsyncIterator[int]:
    """Loads the tenant, serves it for the length of the block, and gives the port."""
    clients: set[asyncio.Task[None]] = set()

    def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = wakeful.spawn(converse(tenant, reader, writer))
        clients.add(client)
        client.add_done_callback(clients.discard)

    async with tenant:
        try:
            server = await asyncio.start_server(
                welcome, HOST, port, limit=MAX_REQUEST_BYTES, backlog=1024
            )
        except OSError as error:
            raise ListenError(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
            ) from None
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
            for client in clients:
                client.cancel()  # reaches through the script to what it is waiting for
            await asyncio.gather(*clients, return_exceptions=True)


async def reload(tenant: Tenant) -> None:
    try:
        await tenant.reload()
        print(f"Reloaded {tenant.script}.", flush=True)
    except LoadError as error:
        print(f"Kept the old {tenant.script}: {error}", flush=True)


async def serve_forever(scripts: list[Path], first_port: int, limits: Limits) -> None:
    hangup = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    async with open_catalog() as catalog, contextlib.AsyncExitStack() as servers:
        tenants = [Tenant(script, limits, catalog) for script in scripts]
        for index, tenant in enumerate(tenants):
            port = first_port + index if first_port else 0
            port = await servers.enter_async_context(serving(tenant, port))
            print(f"Serving {tenant.script} on {HOST}:{port}. Stop with Ctrl-C.", flush=True)
        while await hangup.wait():
            hangup.clear()
            await asyncio.gather(*map(reload, tenants))


def port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("scripts", nargs="*", type=Path, help="one for each tenant, such as shop.lua")
    add("--port", type=port_number, default=0, help="of the first tenant; default: any free one")
    add("--timeout", type=seconds, default=Limits.seconds, help="for a request, in seconds")
    return parser.parse_args()


def run(program: Coroutine[object, object, None]) -> None:
    """Runs a command's main coroutine, with no traceback for what the user did."""
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
    try:
        wakeful.run(program)
    except (LoadError, ListenError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def serve(options: argparse.Namespace) -> None:
    run(serve_forever(options.scripts or [DEFAULT_SCRIPT], options.port, Limits(options.timeout)))


if __name__ == "__main__":
    serve(parse_arguments(__doc__))
