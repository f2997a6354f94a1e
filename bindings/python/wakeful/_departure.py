"""Readies an exception for another thread.

Its frames refer to this thread's objects, which could then be destroyed wherever it dies. For a Tcl
interpreter, that ends the process. So the frames keep their places and lose their variables.
"""

import contextlib
import gc
import inspect
import traceback
from collections.abc import Awaitable, Iterator
from typing import TypeVar

T = TypeVar("T")

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@contextlib.contextmanager
def leaving_no_references() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        _empty(error)
        raise


async def await_leaving_no_references(awaitable: Awaitable[T]) -> T:
    with leaving_no_references():
        try:
            return await awaitable
        finally:
            del awaitable


def _empty(first: BaseException) -> None:
    waiting = [first]
    seen = set()
    while waiting:
        error = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            # Before Python 3.13, clearing the frame of a suspended coroutine would end it. The
            # collector tracks a frame from the time that its coroutine has ended.
            if not frame.f_code.co_flags & _RESUMABLE or gc.is_tracked(frame):
                with contextlib.suppress(RuntimeError):  # it is still running
                    frame.clear()
        if isinstance(error, AttributeError):
            error.obj = None
        if isinstance(error, BaseExceptionGroup):
            waiting += error.exceptions
        waiting += [link for link in (error.__cause__, error.__context__) if link is not None]
