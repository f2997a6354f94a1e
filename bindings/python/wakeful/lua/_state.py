"""State: a Lua interpreter whose coroutines are tasks of the running loop's runtime."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import wakeful
from wakeful.lua import _errors, _scripts, _values
from wakeful.lua._glue import Interpreter

_SETUP = resources.files("wakeful.lua").joinpath("setup.lua").read_bytes()


@dataclass(frozen=True, slots=True)
class Stats:
    """What a state has used, and what it holds now."""

    __module__ = "wakeful.lua"

    cpu_time: float
    """Seconds so far, with those of the Python functions that its scripts have called."""
    memory: int
    """The bytes that count against its memory_limit, garbage included."""
    tasks: int
    """Tasks that have not ended."""
    calls: int
    """Calls from Python that are in flight. Each is one of the tasks."""


class State:
    """A Lua 5.4 interpreter. Use it in `async with`, on one thread.

    name: what dumps and reports call the state.
    libs: "safe" has no files, processes, network, debug library or bytecode; "all" has them.
    memory_limit: the most bytes for Lua's heap, tasks, values in channels and copies in flight.
    max_tasks: the most tasks at one time, calls from Python included.
    print: gets each line that a script prints, in place of standard output.
    path: the directories in which `require` looks.
    time_slice: seconds after which a busy script lets Python run; None never interrupts it.
    busy_limit: CPU seconds that a script may use where it cannot be suspended, as in a comparator.
    grace: seconds for which cleanup may hold off a cancellation or the close.
    default: gives data for an object that is not plain data, as in json.dumps.
    """

    __module__ = "wakeful.lua"

    def __init__(
        self,
        *,
        name: str | None = None,
        libs: Literal["safe", "all"] = "safe",
        memory_limit: int | None = 256 << 20,
        max_tasks: int | None = 50_000,
        print: Callable[[str], object] | None = None,
        path: Iterable[str | os.PathLike[str]] = (),
        time_slice: float | None = 0.005,
        busy_limit: float = 1.0,
        grace: float = 2.0,
        default: Callable[[Any], object] | None = None,
    ) -> None:
        if libs not in ("safe", "all"):
            raise ValueError(f'libs must be "safe" or "all", not {libs!r}')
        if isinstance(path, str | os.PathLike):
            raise TypeError(f"path must be a list of directories, such as [{path!r}]")
        if default is not None and not callable(default):
            raise TypeError(f"default must be a function, not {default!r}")
        self._default = default
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a str, not {name!r}")
        if print is not None and not callable(print):
            raise TypeError(f"print must be a function that takes a line, not {print!r}")
        self._name = name
        self._print = print
        self._is_safe = libs == "safe"
        self._path = [Path(directory).absolute() for directory in path]
        self._memory_limit = _check_limit("memory_limit", memory_limit)
        self._max_tasks = _check_limit("max_tasks", max_tasks)
        self._time_slice = 0 if time_slice is None else _check_positive("time_slice", time_slice)
        self._busy_limit = _check_positive("busy_limit", busy_limit)
        self._grace = _check_positive("grace", grace)

        self._opened: Interpreter | None = None
        self._files: set[str] = set()

    def open(self) -> Self:
        """Opens the state on the running loop, for when `async with` does not fit."""
        if self._opened is not None:
            raise RuntimeError("a State is opened only once; make a new one")
        self._loop = asyncio.get_running_loop()
        self._set = wakeful.LocalSet(grace=self._grace).open()
        try:
            self._opened = Interpreter(
                self,
                _values.Function,
                _values.Object,
                self._set,
                self._name,
                self._is_safe,
                self._memory_limit,
                self._max_tasks,
                self._time_slice,
                self._busy_limit,
                self._grace,
            )
            # However the set ends, it frees the interpreter after the last task.
            self._bound = self._set.bind(self._opened, close=Interpreter.free)
            _values.connect(self._opened, self._default)
            setup = self._opened.load(_SETUP, b"=wakeful/setup")
            setup.call_now(
                self._is_safe,
                None if self._print is None else self._print_line,
                self._find_module,
                [os.fsencode(folder) for folder in self._path],
            )
        except BaseException:
            self._set._abandon()
            raise
        return self

    async def aclose(self, *, drain: float = 0) -> None:
        """Cancels the state's tasks, waits up to `grace` for their cleanup, and frees it.

        drain: seconds for which calls in flight may finish first.
        """
        if drain != 0:
            _check_positive("drain", drain)
        if self._opened is None:
            return
        try:
            if drain:
                await self._drain(drain)
        finally:
            await self._set.aclose()

    async def __aenter__(self) -> Self:
        return self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def name(self) -> str | None:
        """What dumps and reports call the state."""
        return self._name

    @property
    def globals(self) -> MutableMapping[str, Any]:
        """The global variables."""
        return self._table("globals")

    @property
    def modules(self) -> MutableMapping[str, Any]:
        """What `require` returns for each name without a search."""
        return self._table("modules")

    @property
    def memory_used(self) -> int:
        """The bytes that count against the memory limit, garbage included."""
        return self.stats().memory

    def stats(self) -> Stats:
        """CPU time, memory, tasks and calls in flight. Once it is closed, only the time remains."""
        return Stats(0.0, 0, 0, 0) if self._opened is None else Stats(*self._opened.stats())

    async def run(self, source: str | bytes, /, *arguments: object, name: str = "chunk") -> Any:
        """Runs `source` with the arguments as `...`, and returns its results as a Function does."""
        chunk = self._interpreter().load(_scripts.chunk(source, name), os.fsencode(f"={name}"))
        return await chunk._start(arguments)

    async def run_file(self, path: str | os.PathLike[str], /, *arguments: object) -> Any:
        """Runs a script file as `run` does."""
        file = os.fspath(path)
        source = await wakeful.spawn_blocking(Path(file).read_bytes)
        self._files.add(file)
        chunk = self._interpreter().load(_scripts.chunk(source, file), os.fsencode(f"@{file}"))
        return await chunk._start(arguments)

    async def _drain(self, limit: float) -> None:
        await asyncio.sleep(0)  # a call whose task has just been made counts too
        if not self._set._is_closing():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(limit):
                    await self._interpreter().drain()

    def _print_line(self, line: str | bytes) -> object:
        assert self._print is not None
        return self._print(line if isinstance(line, str) else line.decode(errors="replace"))

    def _interpreter(self) -> Interpreter:
        if self._opened is None:
            raise RuntimeError("this Lua state is not open; use `async with State() as lua`")
        return self._opened

    def _table(self, name: str) -> _values.Names:
        return _values.Names(self._interpreter(), name)

    def _find_module(self, name: object) -> tuple[bytes | None, str]:
        source, where = _scripts.find_module(self._path, name)
        if source is not None:
            self._files.add(where)
        return source, where

    # The native module calls the methods below.

    def _exception(self, status: str, message: bytes, raised: object) -> BaseException:
        # A caller that was cancelled itself never gets here, and any other must not seem to be.
        if status == "ECANCELLED" and self._set._is_closing():
            return wakeful.ClosedError("the Lua state was closed during the call")
        return _errors.from_lua(status, message.decode(errors="replace"), raised, self._files)

    def _interrupt(self, interrupt: KeyboardInterrupt) -> NoReturn:
        def end_the_run() -> NoReturn:
            raise interrupt

        self._loop.call_soon(end_the_run)
        raise asyncio.CancelledError

    def _report(self, exception: BaseException) -> None:
        where = "" if self._name is None else f" in the state {self._name!r}"
        self._loop.call_exception_handler(
            {"message": f"A Lua task that nobody joined failed{where}", "exception": exception}
        )


def _check_limit(name: str, limit: int | None) -> int:
    return (
        sys.maxsize if limit is None else min(int(_check_positive(name, limit, int)), sys.maxsize)
    )


def _check_positive(name: str, number: float, kind: type = float) -> float:
    if isinstance(number, bool) or not isinstance(number, (int, kind)):
        unit = "a whole number" if kind is int else "a number of seconds"
        raise TypeError(f"{name} must be {unit}, not {number!r}")
    if not number > 0:
        raise ValueError(f"{name} must be more than 0, not {number!r}")
    return number
