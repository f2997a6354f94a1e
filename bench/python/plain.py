"""Plain asyncio code, the same on every loop. A workload gives its cost per operation."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine

TIMEOUT_TASKS = 100

Body = Callable[[int], Coroutine[None, None, int]]

sleepers: list[asyncio.Task[None]] = []


async def cost(count: int, work: Awaitable[int]) -> float:
    """CPU time per operation of `work`, which gives the number that it did."""
    start = time.process_time_ns()
    done = await work
    spent = time.process_time_ns() - start
    assert done == count, f"did {done} operations of {count}"
    return spent / count


async def batches(count: int, width: int, body: Body) -> int:
    done = 0
    while done < count:
        for task in [asyncio.create_task(body(index)) for index in range(width)]:
            done += await task
    return done


async def put_to_sleep(count: int) -> None:
    asleep = 0

    async def sleeper() -> None:
        nonlocal asleep
        asleep += 1
        await asyncio.sleep(3600)

    sleepers.extend(asyncio.create_task(sleeper()) for _ in range(count))
    while asleep < count:
        await asyncio.sleep(0)


async def spawn(count: int, width: int) -> float:
    async def body(_: int) -> int:
        return 1

    return await cost(count, batches(count, width, body))


startup = spawn


async def spawn_yield(count: int, width: int) -> float:
    async def body(_: int) -> int:
        await asyncio.sleep(0)
        return 1

    return await cost(count, batches(count, width, body))


async def yields(count: int, width: int) -> float:
    async def body(_: int) -> int:
        for _ in range(count // width):
            await asyncio.sleep(0)
        return count // width

    return await cost(count, batches(count, width, body))


async def timeout(count: int, width: int) -> float:
    async def body(_: int) -> int:
        for _ in range(count // TIMEOUT_TASKS):
            async with asyncio.timeout(10):
                await asyncio.sleep(0)
        return count // TIMEOUT_TASKS

    await put_to_sleep(width)
    return await cost(count, batches(count, TIMEOUT_TASKS, body))


async def timers(count: int, width: int) -> float:
    async def body(index: int) -> int:
        await asyncio.sleep((1 + index % 50) / 1000)
        return 1

    return await cost(count, batches(count, width, body))


async def pingpong(count: int, width: int) -> float:
    ping = asyncio.Queue[int](1)
    pong = asyncio.Queue[int](1)

    async def answer() -> None:
        for _ in range(count):
            await pong.put(await ping.get())

    async def serve() -> int:
        other = asyncio.create_task(answer())
        for ball in range(count):
            await ping.put(ball)
            assert await pong.get() == ball
        await other
        return count

    return await cost(count, serve())


async def remote(count: int, width: int) -> float:
    loop = asyncio.get_running_loop()
    all_ran: asyncio.Future[int] = loop.create_future()
    ran = 0

    def callback() -> None:
        nonlocal ran
        ran += 1
        if ran == count:
            all_ran.set_result(ran)

    def schedule_all() -> None:
        for _ in range(count):
            loop.call_soon_threadsafe(callback)

    async def work() -> int:
        threading.Thread(target=schedule_all).start()
        return await all_ran

    return await cost(count, work())


async def to_thread(count: int, width: int) -> float:
    async def body(_: int) -> int:
        return sum([await asyncio.to_thread(abs, -1) for _ in range(count // width)])

    return await cost(count, batches(count, width, body))


def resident_bytes() -> int:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")


async def memory(count: int, width: int) -> float:
    before = resident_bytes()
    await put_to_sleep(count)
    return (resident_bytes() - before) / count
