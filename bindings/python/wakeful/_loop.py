"""The event loop: the native scheduler under asyncio's own code for all that is not hot."""

import asyncio
import contextlib
import sys
import threading
from asyncio.log import logger
from collections.abc import Awaitable, Generator, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from wakeful import _registry
from wakeful._cpython import ANY_TASK, describe_callback
from wakeful._io import IOLoop
from wakeful._native import LoopBase, TimerHandle, WrongThreadError

T = TypeVar("T")

_Inherited: Any = asyncio.BaseEventLoop  # typeshed leaves out its private methods


class NestedRunError(ValueError, RuntimeError):
    """nest_asyncio refuses a loop with ValueError, and asyncio a nested run with RuntimeError."""


def refuse_nested_run(reason: str) -> NoReturn:
    if hasattr(asyncio, "_nest_patched"):
        raise NestedRunError(f"{reason}; nest_asyncio cannot nest a Wakeful loop, so use a thread")
    raise RuntimeError(reason)


class Loop(LoopBase, IOLoop):
    """An asyncio event loop whose queue, timers and tasks are those of a Wakeful runtime."""

    if TYPE_CHECKING:

        def _asyncgen_finalizer_hook(self, agen: Any) -> None: ...
        def _asyncgen_firstiter_hook(self, agen: Any) -> None: ...
        def _check_closed(self) -> None: ...
        def _set_coroutine_origin_tracking(self, enabled: bool) -> None: ...

    _create_task_with_factory = _Inherited.create_task

    def __init__(self, *, clock: int = 0) -> None:
        self._open_runtime(clock)
        try:
            super().__init__()
        except BaseException:
            self._close_runtime()
            raise
        _registry.add_loop(self)

    def run_forever(self) -> None:
        """Run until `stop` is called."""
        with self._running():
            self._borrow_wakeup_fd()
            try:
                self._drive()
            finally:
                self._return_wakeup_fd()

    def run_until_complete(self, future: Generator[Any, None, T] | Awaitable[T]) -> T:
        """Run until `future` is done, and return its result."""
        # Not super(): nest_asyncio may have patched the stock loop's class, which lies between.
        return asyncio.BaseEventLoop.run_until_complete(self, cast(Awaitable[T], future))

    def close(self) -> None:
        """Drop what is still queued or waiting, and free the runtime."""
        if self.is_running():
            raise RuntimeError("Cannot close a running event loop")
        if self.is_closed():
            return
        self._check_not_pinned_elsewhere()
        try:
            super().close()
        finally:
            self._close_runtime()

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        """Makes this the running loop of this thread."""
        self._check_closed()
        self._check_running()
        self._check_not_pinned_elsewhere()
        hooks = sys.get_asyncgen_hooks()
        try:
            self._thread_id = threading.get_ident()
            self._set_coroutine_origin_tracking(self.get_debug())
            sys.set_asyncgen_hooks(self._asyncgen_firstiter_hook, self._asyncgen_finalizer_hook)
            asyncio._set_running_loop(self)
            yield
        finally:
            self._stopping = False
            self._thread_id = None
            asyncio._set_running_loop(None)
            self._set_coroutine_origin_tracking(False)
            sys.set_asyncgen_hooks(*hooks)

    @property
    def _nest_patched(self) -> bool:
        """nest_asyncio leaves a loop alone if this exists. Its methods would never run our queue.

        It exists only once nest_asyncio is applied, as libraries take it for leave to nest.
        """
        if not hasattr(asyncio, "_nest_patched"):
            raise AttributeError("_nest_patched")
        return False

    def _check_running(self) -> None:
        if self.is_running():
            refuse_nested_run("This event loop is already running")
        if asyncio._get_running_loop() is not None:
            refuse_nested_run("Cannot run the event loop while another loop is running")

    def _check_not_pinned_elsewhere(self) -> None:
        if self._pins:
            raise WrongThreadError(
                "an open LocalSet or Lua state ties this loop to another thread; close that first"
            )

    def _checkpoint(self) -> None:
        """Entering any function lets CPython switch threads and run signal handlers."""

    def _add_callback(self, handle: Any) -> None:
        """Queues a handle of asyncio's own, as inherited code does."""
        self.call_soon_threadsafe(_run_unless_cancelled, handle)

    _add_callback_signalsafe = _add_callback

    def _timer_handle_cancelled(self, handle: asyncio.TimerHandle) -> None:
        """Takes the timer out of the wheel when `cancel` was taken from asyncio's class."""
        if isinstance(handle, TimerHandle):
            handle.cancel()

    def _report(self, context: dict[str, Any]) -> None:
        """Completes the native code's account of a failed callback, and hands it on."""
        handle = context.get("handle")
        if handle is not None:
            if context["message"] is None:
                callback = describe_callback(handle, self.get_debug())
                context["message"] = f"Exception in callback {callback}"
            if handle._source_traceback:
                context["source_traceback"] = handle._source_traceback
        self.call_exception_handler(context)

    def _log_if_slow(self, work: Any, seconds: float) -> None:
        if seconds >= self.slow_callback_duration:
            owner = getattr(getattr(work, "_callback", None), "__self__", None)
            culprit = owner if isinstance(owner, ANY_TASK) else work
            logger.warning("Executing %s took %.3f seconds", repr(culprit), seconds)

    def _log_if_slow_poll(self, name: str, seconds: float) -> None:
        """The same for a step of a task of Lua or C."""
        if seconds >= self.slow_callback_duration:
            logger.warning("Executing %s took %.3f seconds", f"<task {name!r}>", seconds)


def _run_unless_cancelled(handle: asyncio.Handle) -> None:
    if not handle.cancelled():
        handle._run()


def run_in_context(handle: Any) -> None:
    """Runs a handle whose context only looks like a contextvars.Context."""
    handle._context.run(handle._callback, *handle._args)


def new_event_loop() -> Loop:
    """Make a Wakeful event loop. This is the `loop_factory` for `asyncio.Runner` and uvicorn."""
    return Loop()
