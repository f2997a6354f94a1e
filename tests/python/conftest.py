import asyncio

import pytest

import wakeful


@pytest.fixture
def loop():
    """A Wakeful loop that fails the test if anything reaches its exception handler."""
    reports = []
    loop = wakeful.new_event_loop()
    loop.set_exception_handler(lambda _, context: reports.append(context))
    yield loop
    loop.close()
    assert reports == []


@pytest.fixture(params=["wakeful", "asyncio"])
def loop_factory(request):
    """Runs a test on our loop and on the stock one, which shows that the test itself is right."""
    return wakeful.new_event_loop if request.param == "wakeful" else asyncio.new_event_loop


@pytest.fixture
def run(loop_factory):
    """asyncio.run, on each of the two loops."""

    def run(coroutine):
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            return runner.run(coroutine)

    return run
