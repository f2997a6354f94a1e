"""Where a Python task or a thread is, as frames, outermost first.

Another thread may be running those frames. Without a GIL, CPython can read a frame or a coroutine
safely only while that thread stands still, so every such read goes through `with_world_stopped`.
"""

import asyncio
import gc
import os
import sys
from operator import attrgetter
from types import (
    AsyncGeneratorType,
    BuiltinMethodType,
    CodeType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodDescriptorType,
    MethodType,
)
from typing import Any, NamedTuple

from wakeful._native import IS_FREE_THREADED, with_world_stopped

_ASYNCIO = os.path.dirname(asyncio.__file__) + os.sep
_WAKEFUL = os.path.dirname(__file__) + os.sep

# The attributes of a coroutine, an async generator and a generator.
_LINKS = (("cr_frame", "cr_await"), ("ag_frame", "ag_await"), ("gi_frame", "gi_yieldfrom"))

# CPython's awaitables that drive one of those, and tell only the collector which.
_DRIVERS = frozenset(
    ("async_generator_asend", "async_generator_athrow", "anext_awaitable", "coroutine_wrapper")
)

# Where a loop calls out. What lies further out on its thread is no part of a step.
_LOOP_FUNCTIONS = frozenset(("run_forever", "run_until_complete", "run", "_run", "tick", "_tick"))
_DUMP_FILES = tuple(_WAKEFUL + name for name in ("_dump.py", "_stacks.py"))

# A method of Python or of C, with its object and without.
_BOUND: tuple[type, ...] = (MethodType, BuiltinMethodType)
_UNBOUND: tuple[type, ...] = (FunctionType, MethodDescriptorType)

Place = tuple[str, int, str]


class Stack(NamedTuple):
    frames: list[FrameType]
    coroutines: list[object]
    """What each of the frames belongs to."""
    awaited: object
    """What the innermost awaits, or None."""


def _read(owner: object, name: str) -> Any:
    if IS_FREE_THREADED and type(owner) in (
        FrameType,
        CoroutineType,
        GeneratorType,
        AsyncGeneratorType,
    ):
        return with_world_stopped(attrgetter(name), owner)
    return getattr(owner, name, None)


def code_of(frame: FrameType) -> CodeType:
    code: CodeType = _read(frame, "f_code")
    return code


def globals_of(frame: FrameType) -> dict[str, Any]:
    variables: dict[str, Any] = _read(frame, "f_globals")
    return variables


def stack_of(task: asyncio.Task[Any]) -> Stack:
    frames, coroutines = [], []
    awaited: object = task.get_coro()
    for _ in range(sys.getrecursionlimit()):  # a user's awaitable may lead in a circle
        kind = type(awaited)
        link = _LINKS[0] if kind is CoroutineType else _link_of(kind)
        if link and isinstance(frame := _read(awaited, link[0]), FrameType):
            frames.append(frame)
            coroutines.append(awaited)
            awaited = _read(awaited, link[1])
        elif kind.__name__ in _DRIVERS and (driven := gc.get_referents(awaited)):
            awaited = driven[0]
        else:
            break
    return Stack(frames, coroutines, awaited)


def _link_of(kind: type) -> tuple[str, str] | None:
    return next((link for link in _LINKS if hasattr(kind, link[0])), None)


def place_of(frame: FrameType) -> Place:
    code = code_of(frame)
    return code.co_filename, _read(frame, "f_lineno") or 0, code.co_qualname


def is_library_file(file: str) -> bool:
    return file.startswith((_ASYNCIO, _WAKEFUL))


def running_places(thread: int | None, outermost: FrameType | None) -> list[Place]:
    """What `thread` is running for its loop: from `outermost` on, if that is on its stack."""
    stacks = sys._current_frames()
    for frame in [stacks.get(thread)] if thread is not None else stacks.values():
        places = []
        while frame is not None and not (outermost is None and _is_loop_frame(frame)):
            if code_of(frame).co_filename not in _DUMP_FILES:
                places.append(place_of(frame))
            if frame is outermost:
                return places[::-1]
            frame = _read(frame, "f_back")
        if outermost is None and thread is not None:
            return places[::-1]
    return [] if outermost is None else [place_of(outermost)]


def _is_loop_frame(frame: FrameType) -> bool:
    code = code_of(frame)
    return code.co_name in _LOOP_FUNCTIONS and is_library_file(code.co_filename)


def variables_of(frame: FrameType) -> dict[str, Any]:
    variables = _read(frame, "f_locals")
    copy: dict[str, Any] = with_world_stopped(dict, variables)
    if sys.version_info < (3, 13) and frame.f_trace is None:
        variables.clear()  # a snapshot, which the frame would keep with all that is in it
    return copy


def open_contexts(coroutine: object) -> list[object]:
    """The managers of the `async with` blocks that a suspended coroutine is in or is entering.

    Their `__aexit__` lies on its value stack: bound, or from 3.14 just before its object.
    """
    found = []
    referents = gc.get_referents(coroutine)
    for index, each in enumerate(referents):
        if type(each) in _BOUND and each.__name__ == "__aexit__":
            found.append(each.__self__)
        elif type(each) in _UNBOUND and each.__name__ == "__aexit__":
            neighbours = referents[max(index - 1, 0) : index + 2][::-1]
            owners = (it for it in neighbours if getattr(type(it), "__aexit__", None) is each)
            found += list(owners)[:1]
    return found
