"""Wakeful's LocalPool. The cost is real time, so it falls with more threads only without a GIL."""

import asyncio
import time

import wakeful

TASKS = 64


async def do_rounds(share: int) -> int:
    digest = 0
    for _ in range(share):
        for step in range(1500):
            # Small constants are immortal. The threads would contend for a larger one's count.
            digest = (digest * 31 + step) % 251
        await wakeful.sleep(0.001)
    return share


async def pool_rounds(count: int, width: int) -> float:
    async with wakeful.LocalPool(width) as pool:
        start = time.perf_counter_ns()
        shares = ((count + index) // TASKS for index in range(TASKS))
        done = sum(await asyncio.gather(*(pool.spawn_pinned(do_rounds, it) for it in shares)))
        spent = time.perf_counter_ns() - start
    assert done == count, f"did {done} rounds of {count}"
    return spent / count
