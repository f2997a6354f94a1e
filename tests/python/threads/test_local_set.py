import asyncio
import gc
import threading

import pytest

import wakeful
from wakeful import ClosedError, LocalSet, WrongThreadError


async def tidy_sleeper(log, name):
    try:
        await asyncio.Event().wait()
    finally:
        await wakeful.sleep(0.001)
        log.append(name)


def test_a_local_task_is_an_ordinary_task_of_the_loop(run):
    async def main():
        async with LocalSet() as local:
            task = local.spawn_local(wakeful.sleep(0, "result"), name="named")
            assert task in asyncio.all_tasks()
            assert (task.get_name(), await task) == ("named", "result")

    run(main())


def test_leaving_cancels_then_joins_then_releases_newest_first(run):
    log = []

    async def main():
        async with LocalSet() as local:
            handles = [local.bind(name, close=log.append) for name in ("older", "newer")]
            task = local.spawn_local(tidy_sleeper(log, "task"))
            await asyncio.sleep(0)
        assert task.cancelled()
        assert log == ["task", "newer", "older"]
        with pytest.raises(ClosedError):
            handles[0].get()

    run(main())


def test_children_inherit_the_current_set_and_other_tasks_never_see_it(run):
    async def spawn_one():
        return wakeful.spawn_local(asyncio.Event().wait())

    async def main():
        stranger = asyncio.create_task(spawn_one())
        async with LocalSet():
            outer = await asyncio.create_task(spawn_one())
            async with LocalSet():
                inner = await spawn_one()
            assert (inner.cancelled(), outer.done()) == (True, False)
            with pytest.raises(RuntimeError, match="no current LocalSet"):
                await stranger
        assert outer.cancelled()

    run(main())


def test_a_cancellation_while_closing_is_raised_after_the_wait(run):
    async def main():
        cleaning, may_end, log = asyncio.Event(), asyncio.Event(), []

        async def member():
            try:
                await asyncio.Event().wait()
            finally:
                cleaning.set()
                await may_end.wait()
                log.append("cleaned")

        async def block():
            async with LocalSet() as local:
                local.spawn_local(member())
                await asyncio.sleep(0)

        task = asyncio.create_task(block())
        await cleaning.wait()
        for _ in range(3):
            task.cancel()
            await asyncio.sleep(0)
        assert not task.done()
        may_end.set()
        await asyncio.wait([task])
        assert (task.cancelled(), log) == (True, ["cleaned"])

    run(main())


def test_grace_limits_the_wait_for_a_task_that_will_not_end(run):
    async def main():
        async def stubborn():
            with pytest.raises(asyncio.CancelledError):
                await asyncio.Event().wait()
            await asyncio.Event().wait()

        log = []
        async with LocalSet(grace=0.005) as local:
            _handle = local.bind("object", close=log.append)
            task = local.spawn_local(stubborn())
            await asyncio.sleep(0)
        assert (task.done(), log) == (False, ["object"])

    run(main())


def test_a_failure_that_nobody_awaits_is_reported_once(run):
    async def fail():
        raise KeyError

    async def main():
        reports = []
        asyncio.get_running_loop().set_exception_handler(lambda _, it: reports.append(it))
        async with LocalSet() as local:
            local.spawn_local(fail())
            await asyncio.sleep(0)
        gc.collect()
        return [type(report["exception"]) for report in reports]

    assert run(main()) == [KeyError]


def test_two_tasks_may_wait_for_one_close(run):
    async def main():
        log, local = [], LocalSet().open()
        local.spawn_local(tidy_sleeper(log, "task"))

        async def close():
            await local.aclose()
            log.append("closed")

        await asyncio.gather(close(), close())
        await local.aclose()
        return log

    assert run(main()) == ["task", "closed", "closed"]


def test_misuse_names_its_cause(run, elsewhere):
    async def main():
        local = LocalSet()
        with pytest.raises(RuntimeError, match="not open yet"):
            local.spawn_local(asyncio.sleep(0))
        async with local:
            with pytest.raises(RuntimeError, match="only once"):
                local.open()
            with pytest.raises(TypeError, match="awaitable"):
                local.spawn_local(main)
            with pytest.raises(TypeError, match="plain function"):
                local.bind(1, close=main)
            with pytest.raises(RuntimeError, match="its own LocalSet"):
                await local.spawn_local(local.aclose())
            with pytest.raises(WrongThreadError):
                await elsewhere(local.spawn_local, asyncio.sleep(0))
            with pytest.raises(WrongThreadError):
                await elsewhere(local.bind, 1)
            with pytest.raises(WrongThreadError):
                await elsewhere(asyncio.run, local.aclose())
        with pytest.raises(ClosedError):
            local.spawn_local(asyncio.sleep(0))

    run(main())
    with pytest.raises(RuntimeError, match="no running event loop"):
        LocalSet().open()
    with pytest.raises(ValueError, match="grace"):
        LocalSet(grace=float("nan"))


async def open_with_object(log):
    local = LocalSet().open()
    return local, local.bind("object", close=lambda _: log.append(threading.get_ident()))


def test_an_open_set_pins_our_loop_to_its_thread(loop, in_thread):
    local, _ = loop.run_until_complete(open_with_object([]))
    for attempt in (loop.run_forever, loop.close):
        with pytest.raises(WrongThreadError):
            in_thread(attempt).result()
    loop.run_until_complete(local.aclose())
    assert in_thread(loop.run_until_complete, wakeful.sleep(0, "moved")).result() == "moved"


def test_closing_the_loop_closes_a_set_that_was_left_open(loop_factory, in_thread):
    log, loop = [], loop_factory()
    _, handle = loop.run_until_complete(open_with_object(log))
    waiting = threading.Event()

    async def call():
        asyncio.get_running_loop().call_soon(waiting.set)
        await handle.call(len)

    caller = in_thread(wakeful.run, call())
    waiting.wait()
    loop.close()
    assert log == [threading.get_ident()]
    with pytest.raises(ClosedError):
        caller.result()


def test_a_thread_that_ends_releases_what_it_left_open(loop_factory):
    log, made, loop = [], [], loop_factory()
    thread = threading.Thread(
        target=lambda: made.extend(loop.run_until_complete(open_with_object(log)))
    )
    thread.start()
    thread.join()
    assert log == [thread.ident]
    with pytest.raises(ClosedError):
        made[1].call_blocking(len)
    loop.close()
