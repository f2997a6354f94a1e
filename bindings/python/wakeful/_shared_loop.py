"""The loops of a Runtime, which threads hold in turn."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from wakeful import _native
from wakeful._loop import Loop
from wakeful._outcome import Outcome

T = TypeVar("T")
_Ts = TypeVarTuple("_Ts")


class SharedLoop(Loop):
    """A loop that tells the threads which wait for it when it is free."""

    def __init__(self, clock: int) -> None:
        super().__init__(clock=clock)
        self.changed = threading.Condition()
        self.holder: int | None = None
        self.pending: set[Outcome[Any]] = set()

    def is_held_here(self) -> bool:
        return self.holder == threading.get_ident()

    def try_take(self) -> bool:
        with self.changed:
            if self.holder is not None:
                return False
            self.holder = threading.get_ident()
            return True

    def release(self) -> None:
        with self.changed:
            self.holder = None
            self.changed.notify_all()

    def run_taken(self) -> None:
        super().run_forever()

    def run_forever(self) -> None:
        if not self.try_take():
            raise RuntimeError("This event loop is already running")
        try:
            self.run_taken()
        finally:
            self.release()

    def close(self) -> None:
        super().close()
        for outcome in list(self.pending):
            outcome.abandon()


class PausedLoop(SharedLoop):
    """A loop whose clock jumps, but not while it waits for an executor."""

    def __init__(self) -> None:
        super().__init__(_native.CLOCK_JUMPING)
        self._executor_calls = 0

    def run_in_executor(
        self, executor: concurrent.futures.Executor | None, func: Callable[[*_Ts], T], *args: *_Ts
    ) -> asyncio.Future[T]:
        call = super().run_in_executor(executor, func, *args)
        self._count_executor_calls(1)
        call.add_done_callback(lambda _: self._count_executor_calls(-1))
        return call

    def _count_executor_calls(self, change: int) -> None:
        self._executor_calls += change
        mode = _native.CLOCK_PAUSED if self._executor_calls else _native.CLOCK_JUMPING
        _native.set_clock(self, mode)
