import asyncio
import sys
import threading

import pytest

import wakeful
from wakeful import ClosedError, LocalPool


def test_work_spreads_over_the_workers_and_stays_on_its_own(run):
    barrier = threading.Barrier(3)

    async def work():
        before = threading.get_ident()
        barrier.wait(60)
        await wakeful.sleep(0.001)
        assert isinstance(asyncio.get_running_loop(), wakeful.Loop)
        assert threading.get_ident() == before
        return before

    async def main():
        with LocalPool(3) as pool:
            started = [pool.spawn_pinned(work) for _ in range(pool.threads)]
            return {await one for one in started}

    assert len(run(main()) - {threading.get_ident()}) == 3


def test_a_worker_can_be_chosen_and_objects_take_turns(run):
    async def home():
        return threading.get_ident()

    async def main():
        async with LocalPool(2) as pool:
            workers = [await pool.spawn_pinned_on(index, threading.get_ident) for index in (0, 1)]
            handles = [await pool.bind(home) for _ in range(3)] + [await pool.bind(home, worker=0)]
            homes = [await handle.call(int) for handle in handles]
            assert homes == [workers[0], workers[1], workers[0], workers[0]]
            assert workers[0] != workers[1]

    run(main())


@pytest.mark.parametrize("error", [KeyError, SystemExit])
def test_a_failure_goes_to_the_caller_and_the_worker_carries_on(run, error):
    async def fail():
        await asyncio.sleep(0)
        raise error

    async def main():
        with LocalPool(1) as pool:
            for attempt in (pool.spawn_pinned, pool.bind):
                with pytest.raises(error):
                    await attempt(fail)
            return await pool.spawn_pinned(int, "11", base=2)

    assert run(main()) == 3


def test_closing_cancels_work_that_nobody_awaits_and_lets_it_clean_up():
    begun, log = threading.Event(), []

    async def work():
        try:
            begun.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.001)
            log.append("cleaned")

    with LocalPool(1, grace=60) as pool:
        pool.spawn_pinned(work)
        begun.wait()
    assert log == ["cleaned"]
    with pytest.raises(ClosedError):
        pool.spawn_pinned(work)
    pool.close()


def test_cleanup_may_call_back_to_the_loop_that_closes_the_pool(run):
    begun, log = wakeful.Channel(1), []

    async def work(handle):
        try:
            await begun.send(None)
            await asyncio.Event().wait()
        finally:
            await handle.call(list.append, "called back")

    async def main():
        async with wakeful.LocalSet() as local, LocalPool(1, grace=60) as pool:
            pool.spawn_pinned(work, local.bind(log))
            await begun.recv()

    run(main())
    assert log == ["called back"]


def test_a_worker_may_close_its_own_pool_without_waiting_for_itself():
    returned = threading.Event()
    with LocalPool(1) as pool:
        pool.spawn_pinned(lambda: (pool.close(), returned.set()))
        returned.wait()
        with pytest.raises(ClosedError):
            pool.spawn_pinned(int)


def test_a_worker_outlasts_a_call_that_stops_its_loop_and_cancels_its_tasks(run):
    def stop_everything():
        for task in asyncio.all_tasks():
            task.cancel()
        asyncio.get_running_loop().stop()

    async def main():
        with LocalPool(1) as pool:
            await pool.spawn_pinned(stop_everything)
            return await pool.spawn_pinned(asyncio.sleep, 0.001, "alive")

    assert run(main()) == "alive"


def test_a_pool_that_cannot_start_raises_the_cause(run_script):
    assert run_script("""
        import errno, resource, wakeful
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        try:
            wakeful.LocalPool(32)
        except OSError as error:
            print(errno.errorcode[error.errno])
    """) == ["EMFILE"]


def test_bad_input_is_refused():
    for threads, error in [(0, ValueError), (10**6, ValueError), (1.0, TypeError)]:
        with pytest.raises(error):
            LocalPool(threads)
    with LocalPool(1) as pool:
        with pytest.raises(IndexError, match="0 to 0"):
            pool.spawn_pinned_on(1, int)
        coroutine = asyncio.sleep(0)
        with pytest.raises(TypeError, match="uncalled"):
            pool.spawn_pinned(coroutine)
        coroutine.close()


def test_closed_pools_leave_no_descriptor_or_thread_state(open_fds):
    before = open_fds(), set(sys._current_frames())
    for _ in range(10):
        with LocalPool(2) as pool:
            wakeful.run(pool.spawn_pinned(asyncio.sleep, 0))
    assert open_fds() <= before[0]
    assert set(sys._current_frames()) <= before[1]
