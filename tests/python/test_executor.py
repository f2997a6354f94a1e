"""`run_in_executor` and `asyncio.to_thread` keep the contract of asyncio's executor."""

import asyncio
import concurrent.futures
import contextvars
import functools
import os
import threading
import weakref

import pytest
from io_support import run_script, turns

WORKERS = min(32, (getattr(os, "process_cpu_count", os.cpu_count)() or 1) + 4)


@pytest.fixture(params=["default", "given"])
def executor(request):
    with concurrent.futures.ThreadPoolExecutor(WORKERS) as given:
        yield given if request.param == "given" else None


def fail(error):
    raise error


def test_a_call_has_the_callers_context_and_a_thread_that_the_run_ends(run):
    variable = contextvars.ContextVar("variable")

    async def main():
        variable.set("caller's")
        assert await asyncio.to_thread(variable.get) == "caller's"
        thread = await asyncio.to_thread(threading.current_thread)
        assert thread.name.startswith("asyncio_")
        assert not thread.daemon
        return thread

    assert not run(main()).is_alive()


def test_calls_one_after_another_share_a_thread(loop):
    async def main():
        return {await asyncio.to_thread(threading.get_ident) for _ in range(50)}

    assert len(loop.run_until_complete(main())) == 1


def test_calls_past_the_limit_queue_and_a_cancelled_one_never_runs(run, executor):
    async def main():
        loop = asyncio.get_running_loop()
        barrier, release, ran = threading.Barrier(WORKERS + 1), threading.Event(), []
        busy = [
            loop.run_in_executor(executor, lambda: (barrier.wait(60), release.wait(60)))
            for _ in range(WORKERS)
        ]
        barrier.wait(60)
        withdrawn, kept = (loop.run_in_executor(executor, ran.append, name) for name in "ab")
        withdrawn.cancel()
        busy.pop().cancel()
        await turns()
        assert ran == []
        release.set()
        await asyncio.gather(*busy, kept)
        assert ran == ["b"]

    run(main())


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (KeyError, KeyError),
        (SystemExit, SystemExit),
        (StopIteration, RuntimeError),
        (concurrent.futures.CancelledError, asyncio.CancelledError),
    ],
)
def test_an_error_reaches_the_caller(loop, executor, raised, seen):
    async def main():
        with pytest.raises(seen):
            await loop.run_in_executor(executor, fail, raised())

    loop.run_until_complete(main())


def test_an_idle_worker_keeps_nothing_of_its_last_call(loop):
    class Token:
        pass

    async def main():
        freed, token = asyncio.Event(), Token()
        weakref.finalize(token, loop.call_soon_threadsafe, freed.set)
        await asyncio.to_thread(lambda argument: argument, token)
        del token
        await freed.wait()

    loop.run_until_complete(main())


def test_a_new_default_executor_takes_over_and_the_old_threads_end(loop):
    async def main():
        old = await asyncio.to_thread(threading.current_thread)
        loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(1, "mine"))
        assert (await asyncio.to_thread(threading.current_thread)).name == "mine_0"
        old.join()
        await loop.shutdown_default_executor()
        with pytest.raises(RuntimeError, match="shutdown"):
            await asyncio.to_thread(print)

    loop.run_until_complete(main())


def test_a_tracer_that_wraps_submit_sees_each_call(run, monkeypatch):
    submit, seen = concurrent.futures.ThreadPoolExecutor.submit, []

    @functools.wraps(submit)
    def traced(self, function, *args):
        seen.append(function)
        return submit(self, function, *args)

    async def main():
        return await asyncio.get_running_loop().run_in_executor(None, abs, -1)

    monkeypatch.setattr(concurrent.futures.ThreadPoolExecutor, "submit", traced)
    assert (run(main()), seen) == (1, [abs])


def test_a_shutdown_can_cancel_what_is_queued(run):
    async def main():
        loop = asyncio.get_running_loop()
        release = threading.Event()
        calls = [loop.run_in_executor(None, release.wait, 60) for _ in range(WORKERS + 1)]
        loop._default_executor.shutdown(wait=False, cancel_futures=True)
        release.set()
        await asyncio.wait(calls)
        assert calls[-1].cancelled()

    run(main())


def test_the_exit_waits_for_a_call_and_refuses_later_ones(loop_factory):
    script = """
    async def keep_calling():
        try:
            while True:
                await asyncio.to_thread(started.set)
        except RuntimeError:
            refused.set()

    started, refused = threading.Event(), threading.Event()
    threading.Thread(target=new_event_loop().run_until_complete, args=[keep_calling()]).start()
    started.wait()
    loop = new_event_loop()
    loop.run_in_executor(None, lambda: print(refused.wait(50)))
    """
    assert run_script(script, loop_factory) == ["True"]


@pytest.mark.parametrize("ending", ["loop.run_forever()", "loop.close()"])
def test_the_exit_waits_for_a_call_that_a_daemon_thread_made(loop_factory, ending):
    script = f"""
    import time

    def work():
        began.set()
        time.sleep(0.1)  # longer than an exit that does not wait
        print("finished")

    def serve():
        loop = new_event_loop()
        loop.run_in_executor(None, work)
        {ending}

    began = threading.Event()
    threading.Thread(target=serve, daemon=True).start()
    began.wait()
    """
    assert run_script(script, loop_factory) == ["finished"]
