"""Whole programs: python -m wakeful, Ctrl-C, fork and the end of the interpreter."""

import os
import signal
import subprocess
import sys
import sysconfig
import textwrap

import pytest


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        output, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, output, errors


def run_source(source):
    return finish(start("-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(source)))


SCRIPT = """\
import asyncio, sys
import neighbour

async def main():
    print(type(asyncio.get_running_loop()).__module__, __name__, sys.argv[1:], neighbour.NAME)

asyncio.run(main())
sys.exit(3)
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_an_unchanged_script_runs_on_our_loop(tmp_path, encoding, newline):
    (tmp_path / "neighbour.py").write_text("NAME = 'found'")
    (tmp_path / "script.py").write_text(SCRIPT, encoding, newline=newline)
    outcome = finish(start("-m", "wakeful", tmp_path / "script.py", "-m", "--help"))
    assert outcome == (3, "wakeful._loop __main__ ['-m', '--help'] found\n", "")


@pytest.mark.parametrize("arguments", [["app/__main__.py"], ["app"], ["-m", "app"]])
def test_a_program_stays_main_after_its_last_line(tmp_path, monkeypatch, arguments):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(
        "import atexit, pickle, sys\n"
        "class Job: pass\n"
        "atexit.register(lambda: print(pickle.dumps(Job), __package__, sys.argv))\n"
        "print(__file__, sys.path[0], type(__builtins__))\n"
    )
    expected = finish(start(*arguments))
    assert "Job" in expected[1]
    assert finish(start("-m", "wakeful", *arguments)) == expected


WORKERS = """\
import asyncio, multiprocessing, os, sys

async def report():
    print(type(asyncio.get_running_loop()).__module__, flush=True)

def work(methods):
    asyncio.run(report())
    if methods:
        worker = multiprocessing.get_context(methods[0]).Process(target=work, args=[methods[1:]])
        worker.start()
        worker.join()

if __name__ == "__main__":
    os.environ.pop("PYTHONPATH", None)
    work(sys.argv[1:])
"""


def test_the_workers_of_each_start_method_and_theirs_run_on_our_loop(tmp_path):
    (tmp_path / "script.py").write_text(WORKERS)
    methods = ["spawn", "fork", "forkserver"]
    outcome = finish(start("-m", "wakeful", tmp_path / "script.py", *methods))
    assert outcome == (0, "wakeful._loop\n" * 4, "")


def test_a_program_that_chooses_another_loop_is_told_once_for_each_kind(tmp_path):
    (tmp_path / "script.py").write_text(
        "import asyncio, uvloop\n"
        "for factory in [None, asyncio.SelectorEventLoop, uvloop.new_event_loop] * 2:\n"
        "    with asyncio.Runner(loop_factory=factory) as runner:\n"
        "        print(runner.run(asyncio.sleep(0, 'ran')))\n"
    )
    code, output, errors = finish(start("-m", "wakeful", tmp_path / "script.py"))
    assert (code, output) == (0, "ran\n" * 6)
    stock, uvloop = errors.splitlines()
    assert "another loop, asyncio." in stock
    assert "another loop, uvloop.Loop" in uvloop


def test_install_makes_ours_the_default_loop_of_every_thread_with_no_warning():
    source = """
        import asyncio, threading, wakeful

        async def report():
            print(type(asyncio.get_event_loop()) is wakeful.Loop)

        wakeful.install()
        asyncio.run(report())
        threading.Thread(target=asyncio.run, args=[report()]).start()
    """
    assert finish(start("-W", "error", "-c", textwrap.dedent(source))) == (0, "True\nTrue\n", "")


def test_a_module_runs_with_its_arguments():
    code, output, _ = finish(start("-m", "wakeful", "-m", "calendar", "1999", "12"))
    assert (code, output.split()[:2]) == (0, ["December", "1999"])


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "name the script"), (["absent.py"], "no file 'absent.py'")]
)
def test_a_missing_script_is_named(arguments, message):
    code, _, errors = finish(start("-m", "wakeful", *arguments))
    assert code == 2
    assert message in errors


@pytest.mark.parametrize(
    ("wait", "runner", "expected"),
    [
        ("await wakeful.sleep(1000)", "wakeful.run", "cleaned up\ninterrupted\n"),
        ("while True: await wakeful.yield_now()", "wakeful.run", "cleaned up\ninterrupted\n"),
        ("await wakeful.sleep(1000)", "wakeful.Loop().run_until_complete", "interrupted\n"),
    ],
)
def test_ctrl_c_ends_a_sleeping_or_busy_loop(wait, runner, expected):
    source = f"""
        import asyncio, os, signal, wakeful
        signal.signal(signal.SIGINT, signal.default_int_handler)

        async def main():
            asyncio.get_running_loop().call_soon(lambda: print("waiting", flush=True))
            try:
                {wait}
            except asyncio.CancelledError:
                await wakeful.sleep(0.001)
                print("cleaned up")
                raise

        try:
            {runner}(main())
        except KeyboardInterrupt:
            print("interrupted", flush=True)
            os._exit(0)
    """
    process = start("-c", textwrap.dedent(source))
    assert process.stdout.readline() == "waiting\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == (0, expected, "")


def test_a_child_forked_inside_a_task_runs_its_own_loop_and_leaves_the_parents_alone():
    assert run_source("""
        import asyncio, gc, multiprocessing, wakeful

        def child(inherited):
            try:
                inherited.call_soon(print, "ran in the child")
            except RuntimeError as error:
                print("refused:", "fork" in str(error))
            print(wakeful.run(wakeful.sleep(0.001, "child")), flush=True)
            gc.collect()

        async def main():
            loop = asyncio.get_running_loop()
            process = multiprocessing.get_context("fork").Process(target=child, args=[loop])
            process.start()
            await asyncio.to_thread(process.join)
            print(await wakeful.sleep(0.001, "parent"), process.exitcode)

        wakeful.run(main())
    """) == (0, "refused: True\nchild\nparent 0\n", "")


def test_the_interpreter_exits_with_loops_open_and_running():
    assert run_source("""
        import asyncio, threading, wakeful

        async def spin():
            started.set()
            while True:
                await wakeful.sleep(0.001)

        idle = wakeful.new_event_loop()
        idle.call_later(1000, print)
        idle.create_task(wakeful.sleep(1000))._log_destroy_pending = False
        idle.run_until_complete(wakeful.yield_now())
        started = threading.Event()
        threading.Thread(target=wakeful.run, args=[spin()], daemon=True).start()
        started.wait()
        print("done")
    """) == (0, "done\n", "")


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="always has the GIL")
def test_importing_the_extensions_leaves_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    program = "import sys, wakeful, wakeful.abi, wakeful.lua; print(sys._is_gil_enabled())"
    assert finish(start("-c", program)) == (0, "False\n", "")


@pytest.mark.parametrize(
    "link", ["loop.call_soon(id, chain)", "wakeful.sleep(0, chain)", "wakeful.sleep(1, chain)"]
)
def test_a_long_chain_of_native_objects_is_freed_without_overflowing_the_stack(link):
    assert run_source(f"""
        import warnings, wakeful
        warnings.simplefilter("ignore", RuntimeWarning)

        loop, chain = wakeful.new_event_loop(), None
        for _ in range(300_000):
            chain = {link}
        loop.close()
        del chain
        print("freed")
    """) == (0, "freed\n", "")


def test_the_getters_of_the_base_class_survive_a_native_task():
    assert run_source("""
        import asyncio, wakeful

        async def main():
            for name in "get_coro", "get_context":
                getattr(asyncio.Task, name, id)(asyncio.current_task())

        wakeful.run(main())
    """) == (0, "", "")


def test_failures_that_nobody_saw_are_reported_at_exit():
    code, _, errors = run_source("""
        import wakeful

        async def fail():
            raise KeyError("of the task")

        loop = wakeful.new_event_loop()
        task, future = loop.create_task(fail()), loop.create_future()
        future.set_exception(KeyError("of the future"))
        loop.run_until_complete(wakeful.yield_now())
        loop.close()
    """)
    assert code == 0
    assert "future: <Task finished" in errors
    assert "future: <Future finished" in errors


def test_a_child_forked_inside_a_task_exits_with_its_own_status():
    assert run_source("""
        import os, sys, wakeful

        async def main():
            other = wakeful.spawn(wakeful.sleep(0.001, "parent"))
            await wakeful.yield_now()
            if (child := os.fork()) == 0:
                sys.exit(7)
            print(await other, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

        wakeful.run(main())
    """) == (0, "parent 7\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere libuv sleeps on through a signal")
def test_ctrl_c_ends_an_idle_loop_whose_wakeup_fd_was_replaced():
    assert run_source("""
        import signal, threading, wakeful

        def interrupt():
            # One that comes just before the sleep is missed, as on the stock loop.
            while not noticed.wait(0.01):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        def notice(*_):
            if not noticed.is_set():
                noticed.set()
                raise KeyboardInterrupt

        noticed = threading.Event()
        signal.signal(signal.SIGINT, notice)
        loop = wakeful.new_event_loop()
        loop.call_soon(signal.set_wakeup_fd, -1)
        loop.call_soon(threading.Thread(target=interrupt).start)
        try:
            loop.run_forever()
        except KeyboardInterrupt:
            print("interrupted")
    """) == (0, "interrupted\n", "")
