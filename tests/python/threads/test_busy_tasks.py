"""C tasks that never wait leave room for other threads and for signals.

Only another thread or a signal ends these tasks. A test that keeps the GIL cannot be interrupted,
so each has a process of its own.
"""

import textwrap
from pathlib import Path

import pytest
from platforms import shared_library

PRELUDE = """
import asyncio, ctypes, faulthandler, signal, sys, threading, time
import wakeful
from wakeful import abi

faulthandler.dump_traceback_later(30, exit=True)
library = ctypes.PyDLL(sys.argv[1])
stop, polls = (ctypes.c_int.in_dll(library, name) for name in ("stop", "polls"))

async def spawn_busy(count=1, microseconds=0):
    handle = ctypes.c_void_p(int(abi.ffi.cast("uintptr_t", abi.handle())))
    for _ in range(count):
        assert library.spawn_busy(handle, ctypes.c_void_p(microseconds)) == 0

def once_busy(action):
    def wait():
        seen = 0
        for _ in range(3):  # it has to get the GIL more than once
            while polls.value == seen:
                time.sleep(0.001)
            seen = polls.value
        action()

    threading.Thread(target=wait, daemon=True).start()

def end_tasks():
    stop.value = 1
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return shared_library(Path(__file__).with_name("busy.c"), tmp_path_factory.mktemp("c"))


@pytest.fixture
def run_busy(run_script, library):
    return lambda source: run_script(PRELUDE + textwrap.dedent(source), library)


def test_a_c_task_lets_another_thread_run(run_busy):
    assert run_busy("""
        async def main():
            await spawn_busy()
            done = wakeful.Channel(1)
            once_busy(lambda: done.send_blocking("ran"))
            print(await done.recv())

        wakeful.run(main())
    """) == ["ran"]


def test_a_long_tick_lets_another_thread_run(run_busy):
    assert run_busy("""
        with wakeful.Runtime() as runtime:
            runtime.spawn(spawn_busy())
            once_busy(end_tasks)
            print(runtime.tick(3600).timeout)
    """) == ["None"]


@pytest.mark.parametrize("module", ["wakeful", "asyncio"])
def test_a_long_turn_lets_another_thread_run(run_busy, module):
    assert run_busy(f"""
        async def main():
            await spawn_busy(count=20_000, microseconds=1000)
            once_busy(end_tasks)
            while not stop.value:
                await asyncio.sleep(0.001)
            print(polls.value < 20_000)

        {module}.run(main())
    """) == ["True"]


@pytest.mark.parametrize("drive", ["runtime.tick(3600)", "runtime.loop.run_forever()"])
def test_ctrl_c_ends_the_run(run_busy, drive):
    assert run_busy(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with wakeful.Runtime() as runtime:
            runtime.spawn(spawn_busy())
            once_busy(lambda: signal.raise_signal(signal.SIGINT))
            try:
                {drive}
            except KeyboardInterrupt:
                print("interrupted")
    """) == ["interrupted"]
