"""One of asyncio's own tasks, from which the extension learns their layout when it loads."""

from _asyncio import Task
from contextvars import Context
from types import SimpleNamespace
from typing import Any


def sample_task() -> tuple[object, object, object]:
    """A task that never runs, its coroutine and its context."""

    async def nothing() -> None:
        pass

    loop: Any = SimpleNamespace(get_debug=bool, call_soon=lambda *_, **__: None)
    coroutine, context = nothing(), Context()
    task: Any = Task(coroutine, loop=loop, name="sample", context=context)
    task._log_destroy_pending = False
    coroutine.close()
    return task, coroutine, context
