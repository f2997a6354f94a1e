"""Starts service.py on loopback, drives many clients through it at once and checks every reply.

Given a script of your own, whose replies it cannot know, it serves that until Ctrl-C instead.
"""

import argparse
import asyncio
import contextlib
import sys
import time
from pathlib import Path

import service

CLIENTS = 200
REQUESTS_EACH = 5


def exchange(number: int) -> tuple[str, str]:
    """A request that no other number gives, so that crossed replies show, and its right reply."""
    item, price = list(service.PRICES.items())[number % len(service.PRICES)]
    total = price * number * 9 // 10 if number >= 10 else price * number
    return f"QUOTE {item} {number}", f"OK {number} {item} for {total} cents"


async def run_client(port: int, client: int, everyone: asyncio.Barrier) -> list[str]:
    """Sends one client's requests once all have connected, and describes the wrong replies."""
    reader, writer = await asyncio.open_connection(service.HOST, port)
    faults = []
    with contextlib.closing(writer):
        await everyone.wait()
        for number in range(client * REQUESTS_EACH, (client + 1) * REQUESTS_EACH):
            request, expected = exchange(number)
            writer.write(f"{request}\n".encode())
            reply = (await reader.readline()).decode().rstrip("\n")
            if reply != expected:
                faults.append(f"{request!r} gave {reply!r}, not {expected!r}")
    return faults


async def drive(port: int) -> None:
    async with service.serving(service.DEFAULT_SCRIPT, port) as bound_port:
        print(f"Python serves {service.HOST}:{bound_port}, and handler.lua answers each request:")
        print("    {}  ->  {}".format(*exchange(12)))
        everyone = asyncio.Barrier(CLIENTS)
        start = time.perf_counter()
        reports = await asyncio.gather(
            *(run_client(bound_port, client, everyone) for client in range(CLIENTS))
        )
        elapsed = time.perf_counter() - start

    faults = [fault for report in reports for fault in report]
    total = CLIENTS * REQUESTS_EACH
    print(
        f"{CLIENTS} concurrent clients: {total - len(faults)} of {total} replies correct"
        f" in {elapsed:.2f} s, on one thread."
    )
    if faults:
        sys.exit(f"error: {faults[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", nargs="?", type=Path, help="a Lua script like handler.lua")
    parser.add_argument("--port", type=service.port_number, default=0, help="default: any free one")
    options = parser.parse_args()
    if options.script is None:
        service.run(drive(options.port))
    else:
        service.run(service.serve_forever(options.script, options.port, service.DEFAULT_TIMEOUT))


if __name__ == "__main__":
    main()
