"""Naming the task or callback that overran a tick."""

import asyncio
from typing import Any

from wakeful._cpython import ANY_TASK

_UNNAMED_TASK = b"Python task"


def name_overrun(name: bytes, last: object) -> str:
    """Names what overran a tick, from the runtime's name for it and the last Python work."""
    if name == _UNNAMED_TASK and isinstance(last, ANY_TASK):
        return _name_task(last)
    if name or not isinstance(last, asyncio.Handle):
        return _text(name or None)
    callback = getattr(last, "_callback", None)
    owner = getattr(callback, "__self__", None)
    if isinstance(owner, ANY_TASK):
        return _name_task(owner)
    return getattr(callback, "__qualname__", None) or repr(last)


def _name_task(task: asyncio.Task[Any]) -> str:
    return f"{task.get_name()} {getattr(task.get_coro(), '__qualname__', '')}".rstrip()


def _text(text: bytes | None) -> str:
    return "(unnamed)" if text is None else text.decode(errors="replace")
