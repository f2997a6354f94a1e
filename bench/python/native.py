"""Workloads of plain.py, written with Wakeful's own calls."""

from plain import TIMEOUT_TASKS, batches, cost, put_to_sleep

import wakeful


async def yields(count: int, width: int) -> float:
    async def body(_: int) -> int:
        for _ in range(count // width):
            await wakeful.yield_now()
        return count // width

    return await cost(count, batches(count, width, body))


async def timeout(count: int, width: int) -> float:
    async def body(_: int) -> int:
        for _ in range(count // TIMEOUT_TASKS):
            async with wakeful.timeout(10):
                await wakeful.yield_now()
        return count // TIMEOUT_TASKS

    await put_to_sleep(width)
    return await cost(count, batches(count, TIMEOUT_TASKS, body))


async def pingpong(count: int, width: int) -> float:
    ping, pong = wakeful.Channel(1), wakeful.Channel(1)

    async def answer() -> None:
        for _ in range(count):
            await pong.send(await ping.recv())

    async def serve() -> int:
        other = wakeful.spawn(answer())
        for ball in range(count):
            await ping.send(ball)
            assert await pong.recv() == ball
        await other
        return count

    return await cost(count, serve())
