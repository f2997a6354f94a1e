"""Dumps. The core gathers the runtimes' tasks and draws the tree; this adds what Python knows."""

import asyncio
import threading
from typing import Any, NamedTuple

from wakeful import _registry
from wakeful._cpython import ANY_TASK, tasks_of, waiter_of
from wakeful._guest import runtime_of
from wakeful._native import Dump, LoopBase, Task
from wakeful._stacks import Place, is_library_file, place_of, running_places, stack_of
from wakeful._waits import Waits

# From <wakeful/inspect.h> and <wakeful/describe.h>.
_WAITING, _READY, _RUNNING, _AS_FOUND = range(4)
_NAME, _OWNER, _SITE = range(3)
_PATIENCE = 0.1
_LUA_CALLERS = ("Function.__call__", "Function.__aiter__", "Table.method")


class _Running(NamedTuple):
    task: object
    """A task, the core's key for what it runs, or None."""
    depth: int
    """How many Python frames it has."""


_NOTHING = _Running(None, 0)


def dump(loop: asyncio.AbstractEventLoop | None = None) -> str:
    """A tree of who waits for whom, in every language: of `loop`, or else of all loops.

    Any thread may ask, and gets an answer even while a task blocks the loop.
    """
    return _gather(loop).text()


def dump_tasks(loop: asyncio.AbstractEventLoop | None = None) -> list[dict[str, Any]]:
    """What `dump` shows, as a dict for each task, ready for `json.dumps`."""
    return _gather(loop).tasks()


def _gather(loop: asyncio.AbstractEventLoop | None) -> Dump:
    loops = _registry.loops() if loop is None else [_registry.check_loop(loop)]
    threads = {thread.ident: thread.name for thread in threading.enumerate()}
    gathered = Dump()
    for each in loops:
        if len(loops) > 1:
            gathered.set_thread(threads.get(_registry.thread_of(each), ""))
        if not _ask_loop(gathered, each):
            _add_loop(gathered, each, is_between_steps=False)
    return gathered


def _ask_loop(gathered: Dump, loop: asyncio.AbstractEventLoop) -> bool:
    """Has another thread's loop add itself between two steps. False if it does not in time."""
    if not loop.is_running() or loop is asyncio._get_running_loop():
        return False
    claim, answered = threading.Lock(), threading.Event()
    failures: list[BaseException] = []
    unclaimed = [gathered]  # a loop that never answers must not keep the dump

    def answer() -> None:
        if claim.acquire(blocking=False):
            try:
                _add_loop(unclaimed.pop(), loop, is_between_steps=True)
            except Exception as error:
                failures.append(error)
            finally:
                answered.set()

    try:
        loop.call_soon_threadsafe(answer)
    except RuntimeError:  # it has just been closed
        return True
    if not answered.wait(_PATIENCE) and claim.acquire(blocking=False):
        unclaimed.clear()
        return False
    answered.wait()
    if failures:
        raise failures.pop()
    return True


def _add_loop(gathered: Dump, loop: asyncio.AbstractEventLoop, is_between_steps: bool) -> None:
    # These references come first, so that no address in the core's part is used anew.
    tasks = sorted(tasks_of(loop), key=lambda it: (len(it.get_name()), it.get_name()))
    runtime = runtime_of(loop)
    if runtime is not None:
        gathered.add_runtime(runtime, False)
    running = _NOTHING if is_between_steps else add_running(gathered, loop)
    stacks = {task: stack_of(task) for task in tasks}
    waits = Waits(loop, stacks)
    for task, stack in stacks.items():
        if task is running.task:
            continue
        if running.task is not None and getattr(task.get_coro(), "cr_running", False):
            # It has started that task in place, and is further out on the same stack.
            places = running_places(_registry.thread_of(loop), next(iter(stack.frames), None))
            _begin_task(gathered, task, _WAITING)
            gathered.task(running.task)
            places = places[: max(len(places) - running.depth, 1)]
        else:
            places = [place_of(frame) for frame in stack.frames]
            _begin_task(gathered, task, _state_of(task))
            waits.describe(task, gathered)
        for place in places:
            gathered.frame(*place)


def _state_of(task: asyncio.Task[Any]) -> int:
    if isinstance(task, Task) and isinstance(task.get_loop(), LoopBase):
        return _AS_FOUND
    waiter = waiter_of(task)
    return _READY if waiter is None or waiter.done() else _WAITING


def _begin_task(gathered: Dump, task: asyncio.Task[Any], state: int) -> None:
    gathered.begin(task, state)
    gathered.label(_NAME, task.get_name())
    site = task._site if isinstance(task, Task) else None
    created = getattr(task, "_source_traceback", None) or ()  # in debug mode
    for file, line in [site] if site else ((it.filename, it.lineno) for it in reversed(created)):
        if not is_library_file(file) or (site and not file.endswith(("_loop.py", "_runtime.py"))):
            gathered.label(_SITE, f"{file}:{line}")
            break


def add_running(gathered: Dump, loop: asyncio.AbstractEventLoop) -> _Running:
    """Adds the Python code that the loop is running now."""
    if not loop.is_running():
        return _NOTHING
    thread = _registry.thread_of(loop)
    task = asyncio.current_task(loop)
    work = getattr(loop, "_current_work", None)
    if task is not None:
        frames = stack_of(task).frames
        places = running_places(thread, frames[0] if frames else None)
        if (
            getattr(getattr(work, "_callback", None), "__self__", None) is task
            and gathered.running()
        ):
            # To the core, the step of a task of asyncio's own class is a callback.
            gathered.begin(gathered.running(), _AS_FOUND)
            gathered.alias(task)
        _begin_task(gathered, task, _RUNNING)
    else:
        places = _inside_lua_call(running_places(thread, None))
        key = gathered.running() if runtime_of(loop) is not None else 0
        is_asleep = bool(places) and places[-1][0].endswith("selectors.py")
        if not key and work is None and (isinstance(loop, LoopBase) or not places or is_asleep):
            return _NOTHING
        gathered.begin(key or loop, _RUNNING)
        if not key or work is not None:
            gathered.label(_NAME, _name_callback(work))
    for place in places:
        gathered.frame(*place)
    return _Running(task if task is not None else key or loop, len(places))


def _inside_lua_call(places: list[Place]) -> list[Place]:
    """A Lua task that starts in place has its caller's frames below it, which are not its own."""
    callers = [
        at
        for at, place in enumerate(places)
        if place[2] in _LUA_CALLERS and is_library_file(place[0])
    ]
    return places[callers[-1] + 1 :] if callers else places


def _name_callback(work: object) -> str:
    """Not its repr, which shows the arguments."""
    callback = getattr(work, "_callback", None)
    if isinstance(owner := getattr(callback, "__self__", None), ANY_TASK):
        return str(owner.get_name())
    name = getattr(getattr(callback, "func", callback), "__qualname__", None)
    return f"callback {name}" if isinstance(name, str) else "a callback"
