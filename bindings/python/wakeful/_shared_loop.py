"""The loops of a Runtime, which threads hold in turn."""

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from wakeful import _native
from wakeful._loop import Loop
from wakeful._outcome import Outcome

T = TypeVar("T")
_Ts = TypeVarTuple("_Ts")


class SharedLoop(Loop):
    """A loop whose runs reserve the Core first, so that asyncio's state moves with it."""

    def __init__(self, clock: int) -> None:
        super().__init__(clock=clock)
        self.pending: set[Outcome[Any]] = set()

    def run_reserved(self) -> None:
        super().run_forever()

    def run_forever(self) -> None:
        self._check_running()
        try:  # around the reservation too, since Ctrl-C may come just after it
            while not self._reserve_core(None):  # its holder is about to run it, or to leave
                self._check_closed()
                self._check_running()
                time.sleep(0)
            self.run_reserved()
        finally:
            self._release_core()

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
        self._set_clock(mode)
