import asyncio
import concurrent.futures
import subprocess
import sys
import textwrap
import threading

import platforms
import pytest


@pytest.fixture(params=platforms.LOOP_MODULES)
def loop_factory(request):
    """Runs a test on our loop, and with the runtime as a guest of the others."""
    return platforms.LOOP_MODULES[request.param].new_event_loop


@pytest.fixture
def run(loop_factory):
    """asyncio.run on that loop. The test fails if anything reaches the exception handler."""
    reports = []

    def run(coroutine):
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            runner.get_loop().set_exception_handler(lambda _, context: reports.append(context))
            return runner.run(coroutine)

    yield run
    assert reports == []


@pytest.fixture
def in_thread():
    """Calls a function on a new thread, and gives a concurrent future of it."""
    threads = []

    def start(function, *args):
        outcome = concurrent.futures.Future()

        def work():
            try:
                outcome.set_result(function(*args))
            except BaseException as error:
                outcome.set_exception(error)

        threads.append(threading.Thread(target=work, daemon=True))
        threads[-1].start()
        return outcome

    yield start
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


@pytest.fixture
def elsewhere(in_thread):
    """`in_thread` for async tests."""
    return lambda function, *args: asyncio.wrap_future(in_thread(function, *args))


@pytest.fixture
def run_script():
    """Runs source in a new interpreter, which must exit cleanly. Gives the lines that it prints."""

    def run_script(source, *arguments):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(source), *arguments],
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run_script


@pytest.fixture
def run_pytest(tmp_path, monkeypatch):
    """Runs a test file with our plugin and no other, unless asked. Gives pytest's output."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    options = ["-v", "-W", "error", "--strict-markers", "-p", "wakeful.pytest_plugin"]

    def run_pytest(source, *more):
        (tmp_path / "test_suite.py").write_text(source)
        command = [sys.executable, "-m", "pytest", *options, *more, "--rootdir", tmp_path, tmp_path]
        return subprocess.run(command, capture_output=True, text=True, timeout=100).stdout

    return run_pytest


@pytest.fixture
def open_fds():
    return platforms.open_fds
