"""Runs async tests that are marked `wakeful`, and their async fixtures, on a Wakeful runtime.

pytest loads this by itself once the package is installed. It leaves other tests alone, and keeps
to what pytest 7 has, since failing to load would stop them all.
"""

import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from typing import Any

import pytest

from wakeful._awaitables import start_task
from wakeful._runtime import Runtime

_Run = Callable[[Awaitable[Any]], Any]
_TEST = pytest.StashKey[Any]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "wakeful(paused=True): run this async test on a Wakeful runtime, by default with a paused "
        "clock that jumps over sleeps",
    )


def _is_paused(marker: pytest.Mark) -> bool:
    if len(marker.args) + len(marker.kwargs) > 1 or marker.kwargs.keys() - {"paused"}:
        given = [*map(repr, marker.args), *(f"{k}={v!r}" for k, v in marker.kwargs.items())]
        message = f"pytest.mark.wakeful takes only `paused`, and got ({', '.join(given)})"
        pytest.fail(message, pytrace=False)
    return bool(marker.args[0] if marker.args else marker.kwargs.get("paused", True))


@pytest.fixture
def wakeful_runtime(request: pytest.FixtureRequest) -> Iterator[Runtime]:
    """The test's Runtime. Its clock is paused unless the test is marked `wakeful(paused=False)`."""
    marker = request.node.get_closest_marker("wakeful")
    with Runtime(marker is None or _is_paused(marker)) as runtime:
        yield runtime


@pytest.fixture
def _wakeful_run(wakeful_runtime: Runtime) -> _Run:
    """A test and its fixtures share one context, so the test sees what they set, or enter."""
    context = copy_context()
    return lambda work: wakeful_runtime.block_on(start_task(wakeful_runtime.loop, work, context))


@contextlib.contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, replacement)
        yield


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function) and item.get_closest_marker("wakeful") is not None:
        # The parameter sets of a test share one list, and only some may have the mark.
        item.fixturenames = [*item.fixturenames, "_wakeful_run"]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    # Before the next hook, pytest-asyncio swaps in a function that runs the test on its own loop.
    if isinstance(item, pytest.Function):
        item.stash[_TEST] = item.obj


@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Iterator[None]:
    test = pyfuncitem.stash.get(_TEST, pyfuncitem.obj)
    run: Any = pyfuncitem.funcargs.get("_wakeful_run")
    if run is None or not inspect.iscoroutinefunction(test):
        yield
        return
    with _replaced(pyfuncitem, "obj", lambda **arguments: run(test(**arguments))):
        yield


# First, so that another plugin sees a plain fixture and does not take it for its own loop.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_fixture_setup(
    fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
) -> Iterator[None]:
    fixture = fixturedef.func
    is_async = inspect.iscoroutinefunction(fixture) or inspect.isasyncgenfunction(fixture)
    if not is_async or not _is_for_marked_test(request):
        yield
        return
    if fixturedef.scope != "function":
        with _replaced(fixturedef, "func", _refusal(fixturedef.argname)):
            yield
        return
    run = request.getfixturevalue("_wakeful_run")
    if inspect.ismethod(fixture) and request.instance is not None:
        fixture = functools.partial(fixture.__func__, request.instance)
    with _replaced(fixturedef, "func", _as_plain_fixture(fixture, run)):
        yield


def _is_for_marked_test(request: pytest.FixtureRequest) -> bool:
    # The node of a fixture with a wider scope is not the test, and pytest 7 lists no added name.
    return "_wakeful_run" in request.fixturenames or bool(
        request.node.get_closest_marker("wakeful")
    )


def _refusal(name: str) -> Callable[..., None]:
    message = f"the async fixture {name!r} needs function scope: each test has its own runtime"
    return lambda **_: pytest.fail(message, pytrace=False)


def _as_plain_fixture(fixture: Callable[..., Any], run: _Run) -> Callable[..., Iterator[Any]]:
    def plain(**arguments: object) -> Iterator[Any]:
        made = fixture(**arguments)
        if not inspect.isasyncgen(made):
            yield run(made)
            return

        # Stepped inside a task, so that the loop's hooks see the generator.
        async def step() -> Any:
            return await anext(made, ended)

        ended = object()
        while (value := run(step())) is not ended:
            yield value

    return plain
