"""LocalPool: worker threads, each with a loop and a LocalSet."""

import asyncio
import contextlib
import inspect
import itertools
import operator
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar, overload

from wakeful._local import Local
from wakeful._local_set import LocalSet, check_close, check_grace
from wakeful._native import MAX_WORKERS, Pool, spawn_blocking
from wakeful._registry import open_pools
from wakeful._runtime import Runtime

T = TypeVar("T")
P = ParamSpec("P")

# How long one wait for the workers lasts, in seconds. Ctrl-C is seen between two.
_JOIN_SLICE = 0.1


def _work(
    grace: float, failures: list[Exception], serve: Callable[[LocalSet, asyncio.Future[None]], None]
) -> None:
    async def open_set() -> LocalSet:
        return LocalSet(grace=grace).open()

    with contextlib.ExitStack() as cleanup:
        try:
            runtime = Runtime()
            cleanup.callback(runtime.close, grace)
            local_set = runtime.block_on(open_set())
        except Exception as error:
            failures.append(error)
            return
        stopped = runtime.loop.create_future()
        serve(local_set, stopped)
        _run_until(stopped)
        _run_until(runtime.loop.create_task(local_set.aclose()))


def _run_until(future: asyncio.Future[None]) -> None:
    loop = future.get_loop()
    future.add_done_callback(lambda _: loop.stop())
    while not future.done():
        # These end a loop's run, but the task that raised one hands it to its caller as well.
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


class LocalPool:
    """Worker threads, each with a loop and a LocalSet. A task or an object stays on its worker.

    There is one for each processor unless `threads` says otherwise. On closing, their tasks are
    cancelled and get `grace` seconds to end.
    """

    def __init__(self, threads: int | None = None, *, grace: float = 5.0) -> None:
        if threads is not None and not 1 <= operator.index(threads) <= MAX_WORKERS:
            raise ValueError(f"a LocalPool has 1 to {MAX_WORKERS} threads, not {threads}")
        check_grace(grace)
        self._grace = grace
        failures: list[Exception] = []
        try:
            self._pool = Pool(threads or 0, partial(_work, grace, failures))
        except RuntimeError:
            if failures:
                raise failures[0] from None
            raise
        self._next_home = itertools.count()
        open_pools.add(self)

    @property
    def threads(self) -> int:
        """The number of workers."""
        return len(self._pool)

    @overload
    def spawn_pinned(
        self, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...

    @overload
    def spawn_pinned(
        self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...

    def spawn_pinned(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Starts `function(*args, **kwargs)` on the least loaded worker, and returns an awaitable.

        Cancelling the task that awaits it withdraws work that has not begun; any other is cancelled
        and waited for.
        """
        return self._pool.spawn(_on_worker(function, args, kwargs))

    @overload
    def spawn_pinned_on(
        self, worker: int, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...

    @overload
    def spawn_pinned_on(
        self, worker: int, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, T]: ...

    def spawn_pinned_on(
        self, worker: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """`spawn_pinned` on the worker with this index."""
        return self._pool.spawn(_on_worker(function, args, kwargs), self._check_index(worker))

    @overload
    async def bind(
        self,
        factory: Callable[[], Awaitable[T]],
        close: Callable[[T], object] | None = None,
        *,
        worker: int | None = None,
    ) -> Local[T]: ...

    @overload
    async def bind(
        self,
        factory: Callable[[], T],
        close: Callable[[T], object] | None = None,
        *,
        worker: int | None = None,
    ) -> Local[T]: ...

    async def bind(
        self,
        factory: Callable[[], Any],
        close: Callable[[Any], object] | None = None,
        *,
        worker: int | None = None,
    ) -> Local[Any]:
        """Calls `factory()` on a worker and binds the object there. Workers take turns."""
        _check_function(factory)
        check_close(close)
        index = next(self._next_home) % self.threads if worker is None else worker

        async def make(local_set: LocalSet) -> Local[Any]:
            made = factory()
            return local_set.bind(await made if inspect.isawaitable(made) else made, close)

        def on_worker(local_set: LocalSet) -> Any:
            return local_set._run(partial(make, local_set))

        local: Local[Any] = await self._pool.spawn(on_worker, self._check_index(index))
        return local

    def close(self) -> None:
        """Cancels the workers' tasks, releases their objects and waits for the threads to end.

        On one of the workers it starts all that and does not wait.
        """
        while not self._pool.shutdown(self._grace, _JOIN_SLICE):
            pass
        open_pools.discard(self)

    async def aclose(self) -> None:
        """`close` that leaves the running loop free meanwhile."""
        if not self._pool.shutdown(self._grace, 0):
            await spawn_blocking(self.close)
        open_pools.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _check_index(self, worker: int) -> int:
        if not 0 <= operator.index(worker) < self.threads:
            raise IndexError(f"this pool's workers are 0 to {self.threads - 1}, not {worker}")
        return worker


def _check_function(function: object) -> None:
    if not callable(function):
        hint = "; pass the function uncalled" if asyncio.iscoroutine(function) else ""
        raise TypeError(f"expected a function, not {type(function).__name__}{hint}")


def _on_worker(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[LocalSet], Any]:
    _check_function(function)
    return lambda local_set: local_set._run(partial(function, *args, **kwargs))
