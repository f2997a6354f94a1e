"""Every `async def` test here runs on Wakeful's loop, on asyncio's own and on uvloop.

It is given the open states that it names: `lua`, which is safe, and `full_lua`, which is not.
"""

import asyncio
import contextlib
import ctypes
import inspect
from pathlib import Path

import pytest
from platforms import LOOP_MODULES, shared_library

import wakeful
import wakeful.lua
from wakeful import abi

LOOPS = {name: module.new_event_loop for name, module in LOOP_MODULES.items()}
LOOPS["asyncio"] = asyncio.SelectorEventLoop
PATIENT = {"busy_limit": 60, "grace": 60}  # so that a slow machine cuts nothing short


@pytest.fixture
def lua():
    return wakeful.lua.State(**PATIENT)


@pytest.fixture
def full_lua():
    return wakeful.lua.State(libs="all", **PATIENT)


@pytest.fixture(scope="session")
def c_link(tmp_path_factory):
    shared = shared_library(Path(__file__).with_name("link.c"), tmp_path_factory.mktemp("link"))
    address = ctypes.cast(ctypes.CDLL(shared).link_new, ctypes.c_void_p).value
    return abi.ffi.cast("wk_future (*)(wk_future, int32_t *)", address)


def pytest_generate_tests(metafunc):
    if inspect.iscoroutinefunction(metafunc.function):
        metafunc.fixturenames.append("loop_factory")
        metafunc.parametrize("loop_factory", LOOPS.values(), ids=LOOPS)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    unhandled = []

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, report: unhandled.append(report))
        async with contextlib.AsyncExitStack() as stack:
            for name in arguments.keys() & {"lua", "full_lua"}:
                await stack.enter_async_context(arguments[name])
            await test(**arguments)

    with asyncio.Runner(loop_factory=pyfuncitem.callspec.params["loop_factory"]) as runner:
        runner.run(main())
    assert unhandled == []
    return True
