import asyncio
import contextvars
import signal
import threading
import traceback

import pytest

import wakeful


def test_it_runs_on_another_thread_in_a_copy_of_the_context(run):
    variable = contextvars.ContextVar("variable")

    def work(first, *, second):
        seen = variable.get()
        variable.set("changed")
        return threading.get_ident(), seen, first + second

    async def main():
        variable.set("given")
        thread, *rest = await wakeful.spawn_blocking(work, 1, second=2)
        assert thread != threading.get_ident()
        assert (rest, variable.get()) == (["given", 3], "given")

    run(main())


def test_calls_start_before_they_are_awaited_and_run_side_by_side(run):
    async def main():
        barrier = threading.Barrier(3)
        calls = [wakeful.spawn_blocking(barrier.wait, 60) for _ in range(3)]
        return sorted([await call for call in calls])

    assert run(main()) == [0, 1, 2]


def test_a_call_that_nobody_awaits_still_runs(run):
    async def main():
        channel = wakeful.Channel(1)
        wakeful.spawn_blocking(channel.send_blocking, "ran")
        return await channel.recv()

    assert run(main()) == "ran"


def test_a_failure_that_nobody_awaits_is_reported(run):
    async def main():
        reports = asyncio.Queue()
        asyncio.get_running_loop().set_exception_handler(lambda _, it: reports.put_nowait(it))
        wakeful.spawn_blocking(int, "nonsense")
        return await reports.get()

    report = run(main())
    assert isinstance(report["exception"], ValueError)
    assert "spawn_blocking" in report["message"]


def test_a_call_made_before_any_loop_runs_starts_when_it_is_awaited(run):
    assert run(wakeful.spawn_blocking(pow, 2, 5)) == 32


def test_an_exception_comes_back_as_itself_with_its_frames(run):
    error = KeyError("missing")

    def fail():
        raise error

    with pytest.raises(KeyError) as caught:
        run(wakeful.spawn_blocking(fail))
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "fail"


def test_stop_iteration_is_not_taken_for_a_result(run):
    async def main():
        with pytest.raises(RuntimeError, match="StopIteration"):
            await wakeful.spawn_blocking(next, iter([]))

    run(main())


def test_cancelling_does_not_wait_for_the_call(run):
    async def main():
        begun, release = wakeful.Channel(1), threading.Event()

        def work():
            begun.send_blocking(None)
            release.wait(60)

        task = asyncio.create_task(wakeful.spawn_blocking(work))
        await begun.recv()
        task.cancel()
        await asyncio.wait([task])
        release.set()
        return task.cancelled()

    assert run(main())


def test_the_call_blocks_no_signal_that_a_child_would_inherit(run):
    assert run(wakeful.spawn_blocking(signal.pthread_sigmask, signal.SIG_BLOCK, [])) == set()


def test_a_paused_clock_does_not_jump_past_a_call():
    async def main():
        async with asyncio.timeout(1):
            return await wakeful.spawn_blocking(threading.Event().wait, 0.02)

    with wakeful.Runtime(paused=True) as runtime:
        assert runtime.block_on(main()) is False


@pytest.mark.parametrize("arguments", [(), (3,)])
def test_it_needs_a_function(arguments):
    with pytest.raises(TypeError, match="needs a function"):
        wakeful.spawn_blocking(*arguments)
