"""The watchdog, the dump on a signal and the trace. Each covers every loop, also later ones."""

import asyncio
import contextlib
import logging
import operator
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

from wakeful import _native, _registry
from wakeful._dump import add_running, dump
from wakeful._guest import runtime_of
from wakeful._system import system

logger = logging.getLogger("wakeful")

_LEAST_TRACE_LIMIT = 1024


def _start(name: str, function: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, name=name, daemon=True)
    thread.start()
    return thread


class _Heartbeat:
    """What `_native.Watchdog` is to our loops. Another kind can only be asked for a callback."""

    def __init__(self, loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        self._loop, self._seconds = loop, min(seconds, threading.TIMEOUT_MAX)
        self._is_stopped = False
        self._changed = threading.Condition(threading.RLock())
        self._is_answered = True

    def wait(self) -> tuple[float, _native.Dump | None] | None:
        while not self._is_stopped and not self._loop.is_closed():
            with self._changed:
                self._changed.wait_for(lambda: self._is_stopped, self._seconds / 4)
                if not self._is_answered or not self._loop.is_running():
                    continue
                self._is_answered, asked = False, time.monotonic()
                with contextlib.suppress(RuntimeError):  # it has just been closed
                    self._loop.call_soon_threadsafe(self._answer)
                self._changed.wait_for(lambda: self._is_stopped or self._is_answered, self._seconds)
            if self.is_held():
                seen = _native.Dump()
                if (guest := runtime_of(self._loop)) is not None:
                    seen.add_runtime(guest, True)
                return time.monotonic() - asked, seen if self.is_held() else None
        return None

    def _answer(self) -> None:
        with self._changed:
            self._is_answered = True
            self._changed.notify()

    def is_held(self) -> bool:
        return not self._is_answered and not self._is_stopped and self._loop.is_running()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()


class _Watchdogs:
    """A thread for each loop, which ends with that loop."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._is_stopped = False
        self._running: dict[int, tuple[_native.Watchdog | _Heartbeat, threading.Thread]] = {}

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._process != os.getpid():  # a forked child has none of the threads
            self._process, self._lock, self._running = os.getpid(), threading.RLock(), {}
        with self._lock:
            if not self._is_stopped and id(loop) not in self._running:
                dog = (
                    _native.Watchdog(loop, self._seconds)
                    if isinstance(loop, _native.LoopBase)
                    else _Heartbeat(loop, self._seconds)
                )
                self._running[id(loop)] = dog, _start("wakeful.watchdog", self._run, dog, loop)

    def stop(self) -> None:
        if self._process != os.getpid():
            return
        with self._lock:
            self._is_stopped = True
            running = list(self._running.values())
        for dog, thread in running:
            dog.stop()
            if thread is not threading.current_thread():
                thread.join()

    def _run(self, dog: "_native.Watchdog | _Heartbeat", loop: asyncio.AbstractEventLoop) -> None:
        while stall := dog.wait():
            held, seen = stall
            culprit = "" if seen is None else seen.text()
            seen = seen or _native.Dump()
            add_running(seen, loop)
            if dog.is_held():  # or else that was another step's stack
                culprit = seen.text()
            if culprit:
                logger.warning("The loop has been held for %.3f s by:\n%s", held, culprit.rstrip())
            else:
                logger.warning("The loop was held for %.3f s, and went on before it was seen", held)
        with self._lock:
            del self._running[id(loop)]


@contextlib.contextmanager
def watchdog(seconds: float = 0.1) -> Iterator[None]:
    """Logs a warning to "wakeful" whenever one step holds a loop for over `seconds`.

    It names the task and its line, in Python or Lua, while the loop is still held.
    """
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise TypeError(f"seconds must be a number, not {seconds!r}")
    if not seconds > 0:
        raise ValueError(f"seconds must be more than 0, not {seconds!r}")
    tool = _Watchdogs(seconds)
    try:
        _registry.add_tool(tool)
        yield
    finally:
        _registry.remove_tool(tool)
        tool.stop()


class _Tracer:
    def __init__(self, path: str | os.PathLike[str], limit: int) -> None:
        self.trace = _native.Trace(path, limit)

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        if (runtime := runtime_of(loop)) is not None:
            self.trace.add(runtime)


@contextlib.contextmanager
def trace(path: str | os.PathLike[str], *, limit: int = 64 << 20) -> Iterator[None]:
    """Records each step, wake and sleep of every loop as Chrome's trace JSON, for Perfetto.

    The recording stops, with a warning, when the file would pass `limit` bytes.
    """
    if not _LEAST_TRACE_LIMIT <= operator.index(limit) <= sys.maxsize:
        raise ValueError(f"limit must be at least {_LEAST_TRACE_LIMIT} bytes, not {limit}")
    tool = _Tracer(path, limit)
    try:
        _registry.add_tool(tool)
        yield
    finally:
        _registry.remove_tool(tool)
        if not tool.trace.close():
            logger.warning("The trace %s stops at its limit of %d bytes", path, limit)


class SignalDumper:
    """What `dump_on_signal` returns. It stays at work until it is closed."""

    def __init__(self, number: int, file: TextIO | None) -> None:
        self._number, self._file = number, file
        self._begin()

    def _begin(self) -> None:
        self._process = os.getpid()
        self._watch = _native.SignalWatch(self._number)
        self._thread = _start("wakeful.dump_on_signal", self._run, self._watch)

    def _run(self, watch: _native.SignalWatch) -> None:
        while watch.wait():
            try:
                text = f"wakeful: tasks of process {os.getpid()}:\n{dump()}"
                print(text, end="", file=self._file or sys.stderr, flush=True)
            except Exception:
                logger.exception("The dump on a signal failed")

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        """Starts again in a forked worker, once that makes a loop."""
        if self._process != os.getpid():
            self._begin()

    def close(self) -> None:
        """Puts back the handler that the signal had before."""
        _registry.remove_tool(self)
        if _dumpers.get(self._number) is self:
            del _dumpers[self._number]
        if self._process == os.getpid():
            self._watch.close()
            self._thread.join()


_dumpers: dict[int, SignalDumper] = {}


def dump_on_signal(number: int | None = None, *, file: TextIO | None = None) -> SignalDumper:
    """Writes `dump()` to `file` or standard error whenever the signal comes: by default SIGUSR1.

    That works while a loop is blocked too. A second call for one signal replaces the first. On
    Windows the default is SIGBREAK, which Ctrl-Break sends.
    """
    number = system.DUMP_SIGNAL if number is None else operator.index(number)
    dumper = SignalDumper(number, file)
    if (replaced := _dumpers.get(number)) is not None:
        replaced.close()
    _dumpers[number] = dumper
    _registry.add_tool(dumper)
    return dumper
