"""Any awaitable as a task."""

import asyncio
import inspect
from collections.abc import Awaitable
from contextvars import Context
from typing import TypeVar

from wakeful._run import as_coroutine

T = TypeVar("T")


def discard(awaitable: object) -> None:
    """Gives up an awaitable that will not be run, which spares the "never awaited" warning."""
    if inspect.iscoroutine(awaitable):
        awaitable.close()


def start_task(
    loop: asyncio.AbstractEventLoop, awaitable: Awaitable[T], context: Context
) -> asyncio.Future[T]:
    # A wrapper that is cancelled before its first step would leave the future running.
    if asyncio.isfuture(awaitable) and awaitable.get_loop() is loop:
        return awaitable
    return loop.create_task(as_coroutine(awaitable), context=context)
