"""Small files. The peer is aiofiles, on whichever loop runs it."""

import asyncio
import os
from importlib import import_module
from typing import Any

from plain import cost

LINES = [f"{number:63}\n" for number in range(8)]


def library() -> Any:
    is_wakeful = type(asyncio.get_running_loop()).__module__.startswith("wakeful")
    return import_module("wakeful" if is_wakeful else "aiofiles")


async def small(count: int, width: int) -> float:
    """Each operation makes a file with one write, and then reads its lines."""
    files, directory, text = library(), os.environ["BENCH_DIRECTORY"], "".join(LINES)

    async def work() -> int:
        for number in range(count):
            path = f"{directory}/new-{number}"
            async with files.open(path, "w") as file:
                await file.write(text)
            async with files.open(path) as file:
                assert [line async for line in file] == LINES
        return count

    return await cost(count, work())


async def write(count: int, width: int) -> float:
    """Each operation makes a file with one write."""
    files, directory, text = library(), os.environ["BENCH_DIRECTORY"], "".join(LINES)

    async def work() -> int:
        for number in range(count):
            async with files.open(f"{directory}/new-{number}", "w") as file:
                assert await file.write(text) == len(text)
        return count

    return await cost(count, work())
