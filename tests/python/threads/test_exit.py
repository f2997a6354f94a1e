"""What a program leaves open when it exits or forks."""

import pytest
from platforms import LOOP_MODULES

START = """
        import asyncio, os, sqlite3, sys, threading, time, tkinter, wakeful
        new_loop = __import__(sys.argv[1]).new_event_loop

        def closer(name):
            home = threading.get_ident()
            return lambda _: print(name, "at home:", threading.get_ident() == home)
"""


@pytest.fixture(params=LOOP_MODULES)
def run_program(request, run_script):
    return lambda source: run_script(START + source, request.param)


def test_open_sets_and_pools_release_their_objects_at_home(run_program):
    assert run_program("""
        async def bind_on_worker():
            return wakeful.LocalSet().open().bind(tkinter.Tcl(), closer("worker's own set"))

        async def main():
            global kept
            local, pool = wakeful.LocalSet().open(), wakeful.LocalPool(1)
            kept = [
                local.bind(tkinter.Tcl(), closer("set")),
                await pool.bind(tkinter.Tcl, await pool.spawn_pinned(closer, "pool")),
                await pool.spawn_pinned(bind_on_worker),
            ]
            pool.spawn_pinned(asyncio.sleep, 3600)

        loop = new_loop()
        loop.run_until_complete(main())
    """) == ["set at home: True", "pool at home: True", "worker's own set at home: True"]


def test_exit_waits_for_a_blocking_call_that_has_begun(run_program):
    assert run_program("""
        begun = threading.Event()

        def work():
            begun.set()
            time.sleep(0.1)
            print("finished")

        async def main():
            wakeful.spawn_blocking(work)
            begun.wait()

        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(main())
    """) == ["finished"]


def test_daemon_threads_may_be_in_the_middle_of_anything(run_program):
    assert run_program("""
        channel, busy = wakeful.Channel(1), threading.Barrier(2)

        async def serve():
            global handle
            async with wakeful.LocalSet() as local:
                handle = local.bind(sqlite3.connect(":memory:"))
                busy.wait()
                async for _ in channel:
                    pass

        def call():
            while True:
                channel.send_blocking(handle.call_blocking(id))

        threading.Thread(target=lambda: new_loop().run_until_complete(serve()), daemon=True).start()
        busy.wait()
        threading.Thread(target=call, daemon=True).start()
        print(handle.call_blocking(lambda it: it.execute("select 1").fetchall()))
    """) == ["[(1,)]"]


def test_a_forked_child_neither_waits_for_nor_closes_what_is_its_parents(run_script):
    assert run_script(
        START
        + """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        async def open_set():
            return wakeful.LocalSet().open().bind(0, closer("set"))

        runtime, pool = wakeful.Runtime(), wakeful.LocalPool(1)
        handles = runtime.block_on(open_set()), runtime.block_on(pool.bind(list))
        if os.fork() == 0:
            try:
                handles[1].call_blocking(len)
            except RuntimeError:
                print("refused")
            print(wakeful.run(wakeful.spawn_blocking(pow, 2, 3)))
            sys.exit()
        print(os.wait()[1], handles[1].call_blocking(len))
        """,
        "wakeful",
    ) == ["refused", "8", "0 0", "set at home: True"]


def test_a_forked_child_closes_its_own_sets_at_exit(run_program):
    assert run_program("""
        async def open_set():
            return wakeful.LocalSet().open().bind(0, closer("child's set"))

        if os.fork() == 0:
            loop = new_loop()
            kept = loop.run_until_complete(open_set())
        else:
            os.wait()
    """) == ["child's set at home: True"]


def test_a_forked_child_can_use_a_part_that_another_thread_was_importing(run_script):
    source = """
        import os, signal, sys, threading, warnings
        import wakeful

        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
        is_importing, is_forking = threading.Event(), threading.Event()

        def hold_up(event, arguments):
            if event == "exec" and arguments[0].co_filename.endswith("_pool.py"):
                is_importing.set()
                is_forking.wait()

        sys.addaudithook(hold_up)
        os.register_at_fork(before=is_forking.set)
        threading.Thread(target=lambda: wakeful.LocalPool).start()
        is_importing.wait()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(0 if wakeful.LocalPool and wakeful.Ticker else 1)
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(source) == ["0"]
