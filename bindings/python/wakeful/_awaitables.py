"""Any awaitable as a task, and what becomes of one that nobody waits for."""

import asyncio
import inspect
from asyncio.log import logger
from collections.abc import Awaitable
from contextvars import Context
from typing import Any, NoReturn, TypeVar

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


class Raised:
    """The result of a task whose exception is for another language to handle."""

    def __init__(self, error: Exception) -> None:
        self._errors = [error]

    def __del__(self) -> None:
        for error in self._errors:
            report_failure(error)

    def result(self) -> NoReturn:
        raise self._errors.pop()


def start_bridged_task(
    loop: asyncio.AbstractEventLoop, awaitable: Awaitable[object], context: Context
) -> asyncio.Future[object]:
    """start_task for Lua or C. Its result may be a Raised.

    Error trackers such as Sentry wrap the task factory, and report each task that raises.
    """
    if loop.get_task_factory() is None or asyncio.isfuture(awaitable):
        return start_task(loop, awaitable, context)
    inner = as_coroutine(awaitable)
    outer: Any = _catching(inner)
    outer.__qualname__ = getattr(inner, "__qualname__", outer.__qualname__)
    task = loop.create_task(outer, context=context)
    task.add_done_callback(lambda _: (outer.close(), inner.close()))  # if it never began
    return task


async def _catching(awaitable: Awaitable[object]) -> object:
    try:
        return await awaitable
    except Exception as error:
        return Raised(error)


def report_failure(error: BaseException, task_name: bytes | None = None) -> None:
    """Hands a failure that nobody will see to this thread's loop, or else to asyncio's log."""
    subject = "A task" if task_name is None else f"Task {task_name.decode(errors='replace')!r}"
    message = f"{subject} failed, and nothing was waiting for it"
    loop = asyncio._get_running_loop()
    if loop is None:
        logger.error(message, exc_info=error)
    else:
        loop.call_exception_handler({"message": message, "exception": error})
