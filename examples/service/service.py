"""A TCP service in Python whose requests are handled by a Lua script.

A request is one line, and so is its reply. The script returns a function from the one to the other.
"""

import argparse
import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path

import wakeful
import wakeful.lua

HOST = "127.0.0.1"
DEFAULT_SCRIPT = Path(__file__).with_name("handler.lua")
DEFAULT_TIMEOUT = 10.0
MAX_REQUEST_BYTES = 64 << 10
PRICES = {"apple": 40, "bread": 250, "cheese": 725, "tea": 310}

log = logging.getLogger("service")


class StartError(Exception):
    """The service cannot start, for a reason that its user can mend."""


async def price_of(item: str) -> int | None:
    """Stands for a database query. The script calls it as `require("service").price_of(item)`."""
    await asyncio.sleep(0.005)
    return PRICES.get(item)


async def load_handler(
    lua: wakeful.lua.State, script: Path, timeout: float
) -> wakeful.lua.Function:
    """Runs the script, and gives the function that it returns."""
    try:
        async with wakeful.timeout(timeout):
            handler = await lua.run_file(script)
    except TimeoutError:
        raise StartError(f"{script} did not return within {timeout:g} s") from None
    except OSError as error:
        raise StartError(f"cannot read {script}: {error.strerror}") from None
    except wakeful.lua.LuaError as error:
        raise StartError(str(error)) from None
    except Exception as error:  # from a Python function that the script called
        raise StartError(f"{script}: {error!r}") from None
    if not isinstance(handler, wakeful.lua.Function):
        raise StartError(f"{script} must end with: return function(request) ... end")
    return handler


async def answer(handler: wakeful.lua.Function, request: bytes, timeout: float) -> bytes:
    """Gives the reply to one request. The service outlives a script that fails or hangs."""
    try:
        async with wakeful.timeout(timeout):
            reply = await handler(request)
    except TimeoutError:
        log.error("the script timed out on %r", request)
        return b"ERROR timed out"
    except Exception:
        log.exception("the script failed on %r", request)  # with Lua's frames and Python's
        return b"ERROR the script failed"

    if isinstance(reply, str):
        reply = reply.encode()
    if not isinstance(reply, bytes) or b"\n" in reply:
        log.error("the script must return a string of one line, not %r", reply)
        return b"ERROR the script failed"
    return reply


async def converse(
    handler: wakeful.lua.Function,
    timeout: float,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    """Answers one client's requests in order, until it leaves."""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        try:
            async for line in reader:
                writer.write(await answer(handler, line.rstrip(b"\r\n"), timeout) + b"\n")
                await writer.drain()
        except ValueError:
            writer.write(b"ERROR a request is at most %d bytes\n" % MAX_REQUEST_BYTES)
        except ConnectionError:
            await writer.wait_closed()  # or asyncio may log the same error as never retrieved


@contextlib.asynccontextmanager
async def serving(script: Path, port: int, timeout: float = DEFAULT_TIMEOUT) -> AsyncIterator[int]:
    """Serves for the length of the block, and gives the port."""
    async with wakeful.lua.State(memory_limit=64 << 20, path=[script.parent]) as lua:
        lua.modules["service"] = {"price_of": price_of}
        handler = await load_handler(lua, script, timeout)
        clients: set[asyncio.Task[None]] = set()

        def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            client = wakeful.spawn(converse(handler, timeout, reader, writer))
            clients.add(client)
            client.add_done_callback(clients.discard)

        try:
            server = await asyncio.start_server(
                welcome, HOST, port, limit=MAX_REQUEST_BYTES, backlog=1024
            )
        except OSError as error:
            raise StartError(
                f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
            ) from None
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
            for client in clients:
                client.cancel()  # reaches through the script to what it is waiting for
            await asyncio.gather(*clients, return_exceptions=True)


async def serve_forever(script: Path, port: int, timeout: float) -> None:
    async with serving(script, port, timeout) as bound_port:
        print(f"Serving {script} on {HOST}:{bound_port}. Stop with Ctrl-C.", flush=True)
        await asyncio.Event().wait()


def port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def seconds(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def run(program: Coroutine[object, object, None]) -> None:
    """Runs a command's main coroutine, with no traceback for what the user did."""
    try:
        wakeful.run(program)
    except StartError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", nargs="?", type=Path, default=DEFAULT_SCRIPT)
    parser.add_argument("--port", type=port_number, default=0, help="default: any free one")
    parser.add_argument(
        "--timeout", type=seconds, default=DEFAULT_TIMEOUT, help="for a request, in seconds"
    )
    options = parser.parse_args()
    run(serve_forever(options.script, options.port, options.timeout))


if __name__ == "__main__":
    main()
