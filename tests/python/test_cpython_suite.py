"""CPython's own tests of Task, Future and timeout, run against our classes.

They come with the interpreter's `test` package. Where a distribution leaves them out,
tools/cpython-tests.sh fetches them. Without them these tests are skipped with a warning, or fail if
WAKEFUL_CPYTHON_TESTS is set.
"""

import asyncio
import gc
import importlib
import io
import os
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

# The tests fetched for 3.12 are those of 3.13. asyncio's own classes fail these on 3.12.
NEW_IN_3_13 = {
    "test_as_completed",
    "test_as_completed_concurrent",
    "test_as_completed_duplicate_coroutines",
    "test_as_completed_resume_iterator",
    "test_as_completed_same_tasks_in_as_out",
    "test_as_completed_with_timeout",
    "test_as_completed_with_unused_timeout",
    "test_copy_state",
    "test_foreign_exception_on_timeout",
    "test_foreign_exception_on_timeout_2",
    "test_proper_refcounts",
    "test_sleep_when_delay_is_nan",
    "test_timeout_taskgroup",
    "test_uncancel_resets_must_cancel",
}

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


def cpython(name):
    return importlib.import_module(f"test.test_asyncio.{name}")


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
    if sys.version_info[:2] == (3, 12) and FETCHED.exists():
        left_out = {*left_out, *NEW_IN_3_13}
    case = type("Ours", bases, attributes)
    names = [name for name in unittest.TestLoader().getTestCaseNames(case) if name not in left_out]
    report = io.StringIO()
    gc.freeze()  # the tests collect all the time, and need not look at pytest's objects
    try:
        result = unittest.TextTestRunner(report).run(unittest.TestSuite(map(case, names)))
    finally:
        gc.unfreeze()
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
