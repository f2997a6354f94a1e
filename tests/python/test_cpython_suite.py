"""CPython's own tests of Task, Future and timeout, run against our classes.

They come with the interpreter's `test` package. Where a distribution leaves them out,
tools/cpython-tests.sh fetches them. Without them these tests are skipped with a warning, or fail if
WAKEFUL_CPYTHON_TESTS is set.
"""

import asyncio
import contextlib
import faulthandler
import functools
import gc
import importlib
import io
import os
import resource
import sys
import unittest
import warnings
from pathlib import Path
from unittest import mock

import pytest

import wakeful

JUMPING_CLOCK = 2

# These run only with the loop that they were written for.
NOT_FOR_OUR_LOOP = {
    "test_as_completed": "it moves the clock by hand, inside a task",
    "test_as_completed_reverse_wait": "it moves the clock by hand, inside a task",
    "test_as_completed_with_timeout": "it moves the clock by hand, inside a task",
    "test_error_in_call_soon": "it replaces call_soon, which a native task does not use",
    "test_log_destroyed_pending_task": "our loop keeps a pending task from being collected",
    "test_stop_while_run_in_complete": "it expects the clock to jump after the last turn",
}

# Our futures refuse a second __init__ on every version, as asyncio's do from 3.15.
INITIALIZES_TWICE = (
    {"test_use_after_free_on_fut_context_0_with_evil__getattribute__"}
    if sys.version_info < (3, 15)
    else set()
)

FETCHED = Path(sys.prefix, "cpython-tests")


@pytest.fixture(scope="module", autouse=True)
def find_the_tests():
    try:
        importlib.import_module("test").__path__.append(str(FETCHED))
        importlib.import_module("test.test_asyncio")
    except ModuleNotFoundError as error:
        reason = f"CPython's tests are missing ({error}): run tools/cpython-tests.sh {sys.prefix}"
        if os.environ.get("WAKEFUL_CPYTHON_TESTS"):
            pytest.fail(reason, pytrace=False)
        warnings.warn(reason, stacklevel=1)
        pytest.skip(reason)
    failed_by_asyncio()  # now, before a test has patched asyncio


def cpython(name):
    return importlib.import_module(f"test.test_asyncio.{name}")


def passes(test):
    """Runs it in a child, since the test of a crash that a later release mends ends the process."""
    child = os.fork()
    if child == 0:
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os._exit(not test.run().wasSuccessful())
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@functools.cache
def failed_by_asyncio():
    """The fetched tests that asyncio's own classes fail, because they are for another release."""
    if not FETCHED.exists():
        return set()
    cases = [
        cpython("test_tasks").CTask_CFuture_Tests,
        cpython("test_futures").CFutureTests,
        cpython("test_futures").CFutureDoneCallbackTests,
        cpython("test_timeouts").TimeoutTests,
        cpython("test_waitfor").AsyncioWaitForTest,
    ]
    tests = [
        (case, name) for case in cases for name in unittest.TestLoader().getTestCaseNames(case)
    ]
    with collecting_less(), warnings.catch_warnings(action="ignore"):
        failed = [(case, name) for case, name in tests if not passes(case(name))]
    names = ", ".join(name for _, name in failed)
    assert len(failed) < len(tests) / 10, f"these tests do not fit this Python: {names}"
    if failed:
        warnings.warn(f"left out, because asyncio itself fails them: {names}", stacklevel=1)
    return {getattr(case, name) for case, name in failed}


@contextlib.contextmanager
def collecting_less():
    gc.freeze()  # the tests collect all the time, and need not look at pytest's objects
    try:
        yield
    finally:
        gc.unfreeze()


class LoopFromZero(wakeful.Loop):
    """Stands in for CPython's TestLoop: time starts at zero and jumps to each timer."""

    def __init__(self):
        super().__init__(clock=JUMPING_CLOCK)
        self.start = super().time()

    def time(self):
        return super().time() - self.start

    def advance_time(self, seconds):
        self.run_until_complete(wakeful.sleep(seconds))

    def call_at(self, when, *args, **keywords):
        return super().call_at(when + self.start, *args, **keywords)


class OnOurLoop:
    def new_test_loop(self, gen=None):
        loop = LoopFromZero()
        self.set_event_loop(loop)
        return loop


def check(bases, *, left_out=(), **attributes):
    case = type("Ours", bases, attributes)
    names = [
        name
        for name in unittest.TestLoader().getTestCaseNames(case)
        if name not in {*left_out, *INITIALIZES_TWICE}
        and getattr(case, name) not in failed_by_asyncio()
    ]
    report = io.StringIO()
    with collecting_less():
        result = unittest.TextTestRunner(report).run(unittest.TestSuite(map(case, names)))
    assert result.wasSuccessful(), report.getvalue()
    assert result.testsRun > len(result.skipped)


@pytest.fixture(params=["our loop", "their loop"])
def check_with_loop(request):
    is_ours = request.param == "our loop"

    def check_with_loop(*bases, **attributes):
        front = (OnOurLoop,) if is_ours else ()
        left_out = NOT_FOR_OUR_LOOP if is_ours else ()
        check((*front, *bases, cpython("utils").TestCase), left_out=left_out, **attributes)

    return check_with_loop


# The tests expect these names in a repr.
SubTask = type("Task", (wakeful.Task,), {})
SubFuture = type("Future", (wakeful.Future,), {})


@pytest.mark.parametrize(
    ("task", "future"),
    [
        (wakeful.Task, wakeful.Future),
        (wakeful.Task, asyncio.Future),
        (asyncio.Task, wakeful.Future),
        (SubTask, SubFuture),
    ],
    ids=["ours", "stock future", "stock task", "subclasses"],
)
def test_tasks(check_with_loop, task, future):
    check_with_loop(
        cpython("test_tasks").BaseTaskTests,
        Task=task,
        Future=future,
        all_tasks=staticmethod(asyncio.all_tasks),
        current_task=staticmethod(asyncio.current_task),
    )


@pytest.mark.parametrize("future", [wakeful.Future, SubFuture])
def test_futures(check_with_loop, future):
    check_with_loop(cpython("test_futures").BaseFutureTests, cls=future)


def test_done_callbacks(check_with_loop):
    check_with_loop(
        cpython("test_futures").BaseFutureDoneCallbackTests,
        _new_future=lambda self: wakeful.Future(loop=self.loop),
    )


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in Python 3.12")
def test_eager_tasks():
    bases = (
        cpython("test_eager_task_factory").EagerTaskFactoryLoopTests,
        cpython("utils").TestCase,
    )
    with mock.patch("asyncio.new_event_loop", wakeful.new_event_loop):
        check(bases, Task=wakeful.Task)


@pytest.mark.parametrize(
    ("module", "case"),
    [("test_timeouts", "TimeoutTests"), ("test_waitfor", "AsyncioWaitForTest")],
)
def test_timeouts(module, case):
    case = getattr(cpython(module), case)
    with (
        mock.patch("asyncio.events.new_event_loop", lambda: wakeful.Loop(clock=JUMPING_CLOCK)),
        mock.patch("asyncio.timeout", wakeful.timeout),
    ):
        check((case,))
