"""Local: a handle, for any thread, to an object that a LocalSet keeps on one."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from wakeful._departure import leaving_no_references
from wakeful._native import LocalBase, WrongThreadError

if TYPE_CHECKING:
    from wakeful._local_set import LocalSet

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

# One marker for each `Local.lock()` block that this context is in.
_locks_held: ContextVar[tuple[object, ...]] = ContextVar("wakeful.Local.lock", default=())


class Slot(Generic[T]):
    """The only holder of a bound value. It is emptied on the value's thread, and may die on any."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, value: T, close: Callable[[T], object] | None
    ) -> None:
        self._loop = loop
        self._close = close
        self.value = value

    def release(self) -> None:
        try:
            with leaving_no_references():
                if self._close is not None:
                    self._close(self.value)
        except Exception as error:
            message = "Exception in the close function of a wakeful.Local"
            self._loop.call_exception_handler({"message": message, "exception": error})
        finally:
            del self.value, self._close


class Local(LocalBase, Generic[T]):
    """A handle, for any thread, to an object that stays on one. `bind` makes it."""

    def __init__(self, local_set: "LocalSet", slot: Slot[T]) -> None:
        self._local_set = local_set
        self._lock_marker: object = None
        self._lock_task: asyncio.Task[Any] | None = None

    def get(self) -> T:
        """The object. Raises WrongThreadError off its thread, and ClosedError once it is gone."""
        slot: Slot[T] = self._slot()
        return slot.value

    @overload
    def call(
        self,
        function: Callable[Concatenate[T, P], Awaitable[R]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Coroutine[Any, Any, R]: ...

    @overload
    def call(
        self, function: Callable[Concatenate[T, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, R]: ...

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Awaits `function(object, *args, **kwargs)` on the object's thread, from any loop.

        If the function returns an awaitable, that is awaited there too. Cancelling the caller
        withdraws a call that has not begun; any other is cancelled and waited for.
        """
        running = asyncio._get_running_loop()
        if running is not self._local_set._loop and running is not None and self._is_at_home():
            raise WrongThreadError(
                "Local.call() from another loop on the object's own thread would wait for "
                "itself; use get()"
            )
        return self._call(self._prepare(function, args, kwargs))

    @overload
    def call_blocking(
        self, function: Callable[..., Awaitable[R]], /, *args: Any, timeout: float | None = None
    ) -> R: ...

    @overload
    def call_blocking(
        self, function: Callable[..., R], /, *args: Any, timeout: float | None = None
    ) -> R: ...

    def call_blocking(
        self, function: Callable[..., Any], /, *args: Any, timeout: float | None = None
    ) -> Any:
        """`call` for a thread that runs no loop. Raises TimeoutError after `timeout` seconds."""
        return self._call_blocking(self._prepare(function, args, {}), timeout)

    @contextlib.asynccontextmanager
    async def lock(self) -> AsyncIterator[Self]:
        """Keeps the object for this block, across awaits. Waiters get it in turn.

        Calls made in the block, and by tasks started in it, go ahead. Any other waits for its end.
        """
        task = asyncio.current_task()
        if task is not None and task is self._lock_task:
            raise RuntimeError("this task holds the lock already, and would wait for itself")
        guard = await self._lock()
        self._lock_task, self._lock_marker = task, object()
        token = _locks_held.set((*_locks_held.get(), self._lock_marker))
        try:
            yield self
        finally:
            self._lock_task = self._lock_marker = None
            guard.drop()
            with contextlib.suppress(ValueError):  # as in LocalSet.__aexit__
                _locks_held.reset(token)

    def _prepare(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Callable[[Slot[T]], Any]:
        if not callable(function):
            raise TypeError(f"expected a function that takes the object, not {function!r}")

        def apply(slot: Slot[T]) -> Any:
            return function(slot.value, *args, **kwargs)

        async def apply_in_turn() -> Any:
            guard = await self._lock()
            try:
                result = apply(self._slot())
            finally:
                guard.drop()
            return await result if inspect.isawaitable(result) else result

        # Decided on the object's thread, where the holder's own calls run: so none can interleave.
        def on_arrival(slot: Slot[T]) -> Any:
            must_wait = self.locked() and self._lock_marker not in _locks_held.get()
            return self._local_set._run(apply_in_turn if must_wait else partial(apply, slot))

        return on_arrival
