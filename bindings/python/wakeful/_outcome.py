"""The future that `Runtime.spawn` returns."""

import asyncio
import concurrent.futures
import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from wakeful._awaitables import report_failure

T = TypeVar("T")


class Outcome(concurrent.futures.Future[T]):
    """The outcome of a task, for any thread.

    It leaves `pending` when it ends. `before_waiting` returns the time left for a blocking wait.
    """

    def __init__(
        self,
        pending: set["Outcome[Any]"],
        before_waiting: Callable[["Outcome[Any]", float | None], float | None],
    ) -> None:
        super().__init__()
        self._pending = pending
        self._before_waiting = before_waiting
        # Called when it is done. A done callback could not be removed after a wait that timed out.
        self._wakes: set[Callable[[], None]] = set()
        self.add_done_callback(_wake_waiters)

    def result(self, timeout: float | None = None) -> T:
        return super().result(self._before_waiting(self, timeout))

    def exception(self, timeout: float | None = None) -> BaseException | None:
        return super().exception(self._before_waiting(self, timeout))

    @contextlib.contextmanager
    def calling_when_done(self, wake: Callable[[], None]) -> Iterator[None]:
        self._wakes.add(wake)
        try:
            yield
        finally:
            self._wakes.discard(wake)

    def follow(self, task: asyncio.Future[T]) -> None:
        """Takes on the task's outcome, and passes a cancellation to it. On the loop's thread."""

        def cancel_task(_: object) -> None:
            if self.cancelled() and not task.done():
                with contextlib.suppress(RuntimeError):  # the loop is closed
                    task.get_loop().call_soon_threadsafe(task.cancel)

        task.add_done_callback(self._copy)
        self.add_done_callback(cancel_task)

    def abandon(self) -> None:
        """Ends it as cancelled, when no task will."""
        self.cancel()
        self._settle()

    def fail(self, error: Exception) -> None:
        if self._settle():
            self.set_exception(error)

    def _copy(self, task: asyncio.Future[T]) -> None:
        if task.cancelled():
            self.abandon()
            return
        error = task.exception()
        if not self._settle():
            # Any other kind has ended the loop's run, and been seen there.
            if isinstance(error, Exception):
                report_failure(error)
        elif error is not None:
            self.set_exception(error)
        else:
            self.set_result(task.result())

    def _settle(self) -> bool:
        """False if it was cancelled, which `concurrent.futures.wait` learns only from this."""
        self._pending.discard(self)
        return self.set_running_or_notify_cancel()


def _wake_waiters(outcome: Any) -> None:
    for wake in list(outcome._wakes):
        wake()
