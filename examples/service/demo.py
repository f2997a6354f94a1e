"""Drives many clients through one tenant of service.py, and checks every reply. Meanwhile that
tenant is reloaded again and again, and another one runs away.

Given scripts of your own, whose replies it cannot know, it serves them until Ctrl-C instead.
"""

import asyncio
import contextlib
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import service
from catalog import PRICES, open_catalog
from tenant import Limits, Tenant

CLIENTS = 200
REQUESTS_EACH = 5
RUNAWAY_SCRIPT = service.DEFAULT_SCRIPT.with_name("runaway.lua")
RUNAWAY_LIMITS = Limits(seconds=0.5, memory=4 << 20, tasks=100)

Json = dict[str, Any]


def exchange(number: int) -> tuple[Json, Json]:
    """A request and its right reply. Each order differs, so that crossed replies show."""
    if number % 4 == 0:
        names = sorted((name for name in PRICES if PRICES[name] <= number), key=PRICES.__getitem__)
        return {"budget": number}, {"affordable": names}
    item, price = list(PRICES.items())[number % len(PRICES)]
    order = {"item": item, "count": number, "coupon": None, "tags": [], "notes": {}}
    return order, order | {"total": price * number * (9 if number >= 10 else 10) // 10}


@contextlib.asynccontextmanager
async def connected(port: int) -> AsyncIterator[Callable[[Json], Awaitable[Any]]]:
    reader, writer = await asyncio.open_connection(service.HOST, port)

    async def ask(request: Json) -> Any:
        writer.write(json.dumps(request).encode() + b"\n")
        return json.loads(await reader.readline())

    with contextlib.closing(writer):
        yield ask


async def run_client(port: int, client: int, everyone: asyncio.Barrier) -> list[str]:
    """Sends one client's requests once all have connected, and describes the wrong replies."""
    faults = []
    async with connected(port) as ask:
        await everyone.wait()
        for number in range(client * REQUESTS_EACH, (client + 1) * REQUESTS_EACH):
            request, expected = exchange(number)
            if (reply := await ask(request)) != expected:
                faults.append(f"{request} gave {reply}, not {expected}")
    return faults


async def make_mistakes(port: int) -> None:
    async with connected(port) as ask:
        for mistake in ("loop", "pattern", "memory", "tasks"):
            reply = await ask({"mistake": mistake})
            print(f"    {mistake:8} ->  {reply['error']}")


async def drive(port: int, limits: Limits) -> None:
    async with open_catalog() as catalog:
        shop = Tenant(service.DEFAULT_SCRIPT, limits, catalog)
        runaway = Tenant(RUNAWAY_SCRIPT, RUNAWAY_LIMITS, catalog)
        runaway.log.disabled = True
        async with service.serving(shop, port) as port, service.serving(runaway, 0) as other_port:
            print(f"Python serves {service.HOST}:{port}, and shop.lua answers each request:")
            for number in (13, 300):
                print("    {}\n    ->  {}".format(*map(json.dumps, exchange(number))))
            print("Meanwhile runaway.lua, another tenant, makes mistakes:")
            mistakes = asyncio.create_task(make_mistakes(other_port))
            everyone = asyncio.Barrier(CLIENTS)
            start, reloads = time.perf_counter(), 0
            clients = asyncio.gather(*(run_client(port, n, everyone) for n in range(CLIENTS)))
            while not clients.done():
                await shop.reload()
                reloads += 1
                await asyncio.wait([clients], timeout=0.02)
            elapsed = time.perf_counter() - start
            await mistakes

    faults = [fault for report in clients.result() for fault in report]
    total = CLIENTS * REQUESTS_EACH
    print(
        f"{CLIENTS} concurrent clients: {total - len(faults)} of {total} replies correct"
        f" in {elapsed:.2f} s, across {reloads} reloads; {catalog.open_cursors} cursors left open."
    )
    if faults:
        sys.exit(f"error: {faults[0]}")


def main() -> None:
    options = service.parse_arguments(__doc__)
    if options.scripts:
        service.serve(options)
    else:
        service.run(drive(options.port, Limits(options.timeout)))


if __name__ == "__main__":
    main()
