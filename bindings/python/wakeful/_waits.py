"""What the Python tasks of one loop wait on.

asyncio keeps no record of that: a task awaits a bare future. So this reads the frames that made
the future, and the callbacks that would resolve it. It calls none of a user's code, and shows no
values.
"""

import asyncio
import functools
import gc
import itertools
import socket
from collections import defaultdict
from collections.abc import Iterator
from types import (
    CellType,
    FrameType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
)
from typing import Any

from wakeful._cpython import ANY_TASK, callbacks_of, waiter_of
from wakeful._native import Dump, Timeout
from wakeful._stacks import Stack, code_of, globals_of, is_library_file, open_contexts, variables_of
from wakeful._system import system

_Task = asyncio.Task[Any]

# How many of the innermost frames may know the connection.
_FRAMES_TO_SEARCH = 3

_TRANSPORTS = ("_transport", "transport")


class Waits:
    def __init__(self, loop: asyncio.AbstractEventLoop, stacks: dict[_Task, Stack]) -> None:
        self._now = loop.time()
        self._stacks = stacks
        self._contexts = {
            task: [each for coroutine in stack.coroutines for each in open_contexts(coroutine)]
            for task, stack in stacks.items()
        }
        # By the id of a future: the tasks whose end would resolve it.
        self._resolvers: defaultdict[int, list[_Task]] = defaultdict(list)
        for task in stacks:
            for future in {id(each) for each in _futures_told_by(task)}:
                self._resolvers[future].append(task)

    def describe(self, task: _Task, dump: Dump) -> None:
        stack, waiter = self._stacks[task], waiter_of(task)
        if not dump.native(stack.awaited) and (waiter is not None or stack.awaited is not None):
            awaited = list(self._tasks_behind(waiter, task))
            for each in awaited:
                dump.task(each)
            if not self._describe_known(stack, dump) and not awaited:
                dump.wait(_name_wait(stack))
        for context in self._contexts[task]:
            is_timeout = issubclass(type(context), asyncio.Timeout | Timeout)
            if is_timeout and (when := context.when()) is not None:  # type: ignore[attr-defined]
                dump.deadline("timeout", when - self._now)

    def _tasks_behind(self, waiter: object, waiting: _Task) -> Iterator[_Task]:
        futures, seen = [waiter], {id(waiter), id(waiting)}
        for future in futures:
            if isinstance(future, ANY_TASK):
                if not future.done():
                    yield future
                continue
            for each in (
                *(_attribute(future, "_children") or ()),
                *self._resolvers.get(id(future), ()),
            ):
                if id(each) not in seen:
                    seen.add(id(each))
                    futures.append(each)

    def _describe_known(self, stack: Stack, dump: Dump) -> bool:
        if not stack.frames:
            return False
        innermost = stack.frames[-1]
        variables = variables_of(innermost) if _is_library(innermost) else {}
        owner, function = variables.get("self"), code_of(innermost).co_name
        if function == "sleep" and "h" in variables:
            dump.deadline("sleep", variables["h"].when() - self._now)
        elif isinstance(owner, asyncio.Lock):
            self._describe_lock(owner, dump)
        elif isinstance(owner, asyncio.Semaphore):
            holders = len(self._holders.get(id(owner), ()))
            dump.wait("Semaphore", f"none free, {holders} in `async with`")
        elif isinstance(owner, asyncio.Queue):
            limit = f" of {owner.maxsize}" if owner.maxsize > 0 else ""
            fill = f"queue {id(owner):#x}, {asyncio.Queue.qsize(owner)}{limit} queued"
            dump.wait(f"Queue.{function}", fill)
        elif isinstance(owner, asyncio.Server):
            for listener in owner.sockets:
                dump.fd("accept", listener.fileno())
        else:
            return _describe_socket_call(stack, dump) or _describe_connection(stack, dump)
        return True

    @functools.cached_property
    def _holders(self) -> dict[int, list[_Task]]:
        """By the id of a lock: the tasks that are inside an `async with` on it."""
        holders = defaultdict(list)
        for task, contexts in self._contexts.items():
            wanted = self._lock_wanted_by(task)
            for context in contexts:
                lock = _fields(context).get("_lock") if _is(context, asyncio.Condition) else context
                if _is(lock, asyncio.Lock | asyncio.Semaphore):
                    holders[id(lock)].append(task)
            if wanted is not None and task in holders[id(wanted)][-1:]:
                holders[id(wanted)].pop()  # the block that it has yet to enter
        return holders

    def _lock_wanted_by(self, task: _Task) -> object:
        """The lock that the task waits for, or has given up while it waits on a Condition."""
        frames = self._stacks[task].frames
        if not frames or not _is_library(frames[-1]):
            return None
        owner = variables_of(frames[-1]).get("self")
        return _fields(owner).get("_lock") if _is(owner, asyncio.Condition) else owner

    @functools.cached_property
    def _acquirers(self) -> dict[int, list[_Task]]:
        """By the id of a lock: the tasks that can reach it from a function that calls `acquire`."""
        acquirers = defaultdict(list)
        for task, stack in self._stacks.items():
            frames = [it for it in stack.frames if "acquire" in code_of(it).co_names]
            locks = {id(lock) for it in frames if not _is_library(it) for lock in _locks_in(it)}
            for lock in locks - {id(self._lock_wanted_by(task))}:
                acquirers[lock].append(task)
        return acquirers

    def _describe_lock(self, lock: asyncio.Lock, dump: Dump) -> None:
        if holders := self._holders.get(id(lock)):
            dump.lock("Lock", holders[0])
        elif suspects := self._acquirers.get(id(lock)):
            # A bare acquire() leaves no trace of who called it.
            names = " or ".join(task.get_name() for task in suspects[:3])
            dump.wait("Lock", f"probably held by {names}")
        else:
            dump.lock("Lock", None)


def _is(thing: object, kind: Any) -> bool:
    """isinstance, which would ask a proxy for its `__class__`."""
    return issubclass(type(thing), kind)


def _is_library(frame: FrameType) -> bool:
    return is_library_file(code_of(frame).co_filename)


def _fields(thing: object) -> dict[str, Any]:
    try:
        fields = object.__getattribute__(thing, "__dict__")
    except AttributeError:
        return {}
    return fields.copy() if type(fields) is dict else {}


def _name_wait(stack: Stack) -> str:
    if stack.frames and _is_library(stack.frames[-1]):
        return code_of(stack.frames[-1]).co_qualname
    return "a future"


def _name_io(frame: FrameType) -> str:
    function = code_of(frame).co_qualname
    if function.startswith("StreamReader."):
        return "read"
    return "drain" if function.endswith("._drain_helper") else function


def _locks_in(frame: FrameType) -> Iterator[object]:
    names = code_of(frame).co_names
    for each in (*variables_of(frame).values(), *map(globals_of(frame).get, names)):
        reachable = (each, *map(_fields(each).get, names))
        yield from (it for it in reachable if _is(it, asyncio.Lock))


def _futures_told_by(task: _Task) -> Iterator[object]:
    """The futures that its done callbacks can reach: those of wait, shield and task groups."""
    for callback in callbacks_of(task):
        near: list[object] = []
        if type(callback) is functools.partial:
            near += callback.args
        elif type(callback) is FunctionType:
            cells: tuple[CellType, ...] = callback.__closure__ or ()
            near += (each for cell in cells for each in gc.get_referents(cell))
        elif type(callback) is MethodType and not _is(callback.__self__, ANY_TASK):
            near.append(callback.__self__)
        for each in near:
            reachable = (each,) if _is(each, asyncio.Future) else _fields(each).values()
            yield from (it for it in reachable if _is(it, asyncio.Future))


def _describe_socket_call(stack: Stack, dump: Dump) -> bool:
    """Looks for the socket of one of the loop's own methods, outermost first."""
    frames = ((frame, code_of(frame)) for frame in reversed(stack.frames))
    calls = list(itertools.takewhile(lambda it: is_library_file(it[1].co_filename), frames))[::-1]
    for frame, code in calls:
        if code.co_name == "sock_connect":
            address = variables_of(frame).get("address")
            parts = address[:2] if type(address) is tuple else (address,)
            dump.wait("connect", ":".join(map(str, parts)))
            return True
        if code.co_name == "getaddrinfo":
            host = variables_of(frame).get("host")
            dump.wait("lookup", host if type(host) is str else "")
            return True
    for frame, code in calls:
        has_socket = "sock" in code.co_varnames + code.co_cellvars
        if has_socket and isinstance(sock := variables_of(frame).get("sock"), socket.socket):
            dump.fd(code.co_name, sock.fileno())
            return True
    return False


def _describe_connection(stack: Stack, dump: Dump) -> bool:
    """Looks for the transport of a stream, a subprocess or a library's protocol."""
    owners = (variables_of(it).get("self") for it in stack.frames[: -_FRAMES_TO_SEARCH - 1 : -1])
    for owner in owners:
        fields = _fields(owner)
        near = (owner, fields.get("_protocol"), fields.get("protocol"))
        held = (_attribute(it, name) for it in near if it is not None for name in _TRANSPORTS)
        found: Iterator[Any] = itertools.chain([owner], held)
        for transport in found:
            if not _is_transport(transport):
                continue
            if hasattr(transport, "get_pid"):
                dump.wait("process", f"pid {transport.get_pid()}")
                return True
            pipe = transport.get_extra_info("pipe")
            file = pipe or transport.get_extra_info("socket")
            if file is not None and not transport.is_closing():
                dump.fd(_name_io(stack.frames[-1]), system.fd_of(file))
                if pipe is not None:
                    _describe_child(_fields(transport.get_protocol()), dump)
                return True
    return False


def _describe_child(relay: dict[str, Any], dump: Dump) -> None:
    """The protocol of a child's pipe has the child's transport: in Wakeful, and in asyncio."""
    child: Any = relay.get("_owner", relay.get("proc"))
    if _is_transport(child) and _is(child, asyncio.SubprocessTransport):
        dump.wait("process", f"pid {child.get_pid()}")


def _attribute(thing: object, name: str) -> Any:
    """An attribute that is stored, in a dict, a slot or a C struct; never a property's value."""
    descriptor = getattr(type(thing), name, None)
    if descriptor is None or type(descriptor) in (MemberDescriptorType, GetSetDescriptorType):
        try:
            return object.__getattribute__(thing, name)
        except AttributeError:
            return None
    return None


def _is_transport(thing: object) -> bool:
    """Only the loops' own, whose methods have no effects."""
    package = type(thing).__module__.partition(".")[0]
    return package in ("asyncio", "wakeful", "uvloop") and hasattr(thing, "get_extra_info")
