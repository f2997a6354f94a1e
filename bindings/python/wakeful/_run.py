"""Running an awaitable, and the rare paths of the native `spawn` and `timeout`."""

import asyncio
import inspect
import os
import sys
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar

from wakeful._loop import new_event_loop, refuse_nested_run

T = TypeVar("T")


def run(awaitable: Awaitable[T], *, debug: bool | None = None) -> T:
    """Run `awaitable` on a new loop and return its result, as `asyncio.run` does.

    What is still running at the end is cancelled and waited for. Ctrl-C cancels `awaitable` and
    then raises KeyboardInterrupt.
    """
    if asyncio._get_running_loop() is not None:
        refuse_nested_run("wakeful.run() cannot be called from a running event loop; use await")
    coroutine = as_coroutine(awaitable)
    process = os.getpid()
    runner = asyncio.Runner(debug=debug, loop_factory=new_event_loop)
    loop = runner.get_loop()
    try:
        # Given a factory, the runner leaves this out, and code that asks the policy needs it.
        asyncio.set_event_loop(loop)
        return runner.run(coroutine)
    finally:
        asyncio.set_event_loop(None)
        if os.getpid() == process:
            runner.close()
        else:  # a forked child is leaving, and the tasks are for its parent to end and report
            loop.set_exception_handler(lambda *_: None)
            loop.close()


def as_coroutine(awaitable: Awaitable[T]) -> Coroutine[Any, Any, T]:
    if isinstance(awaitable, Coroutine):
        return awaitable
    if not inspect.isawaitable(awaitable):
        hint = "; call it first" if inspect.iscoroutinefunction(awaitable) else ""
        raise TypeError(f"an awaitable was expected, got {awaitable!r}{hint}")

    async def wait() -> T:
        return await awaitable

    return wait()


def spawn_anywhere(awaitable: Awaitable[T], name: object) -> asyncio.Task[T]:
    loop = asyncio.get_running_loop()
    return loop.create_task(as_coroutine(awaitable), name=None if name is None else str(name))


def blame_timeout(leaving: BaseException | None) -> None:
    """Turns the cancellation with which a block ends into the TimeoutError that caused it."""
    if isinstance(leaving, asyncio.CancelledError):
        raise TimeoutError from leaving
    if leaving is None or sys.version_info < (3, 13):
        return
    # Cleanup failed. Its errors go on, with the timeout in their chain of contexts.
    members = leaving.exceptions if isinstance(leaving, ExceptionGroup) else ()
    for error in (leaving, *members):
        link: BaseException = error
        while link.__context__ and not isinstance(link.__context__, asyncio.CancelledError):
            link = link.__context__
        if link.__context__ and not isinstance(link, TimeoutError):
            timeout = TimeoutError()
            timeout.__cause__ = timeout.__context__ = link.__context__
            link.__context__ = timeout
