"""A cancellation that comes after the work has taken effect."""

import asyncio
import contextlib
import gc
import threading
import weakref

import anyio
import pytest

import wakeful

# Takes a value, and tells Python so before the call is over.
RECEIVE = "local channel, took = ...; local value = channel:recv(); took(); return value"

# Tells Python that it has its result, and then has cleanup that takes some turns.
SLOW_END = """
    local wk = require "wakeful"
    wk.defer(function() for _ = 1, 10 do wk.yield() end end);
    (...)()
    return "value"
"""


def filled(*items):
    channel = wakeful.Channel(None)
    for item in items:
        channel.try_send(item)
    return channel


def receive(lua, took):
    return lua.run(RECEIVE, filled("value"), took)


def expire(timeout):
    """The deadline passes after the Lua task has ended, and before its caller is resumed."""
    return lambda: timeout.reschedule(0)


async def forever():
    await asyncio.Event().wait()


async def ends_cancelled(task):
    await asyncio.wait([task], timeout=30)
    return task.cancelled()


@pytest.mark.parametrize("timeout", [asyncio.timeout, wakeful.timeout])
async def test_a_timeout_gives_the_result_and_leaves_nothing_behind(lua, timeout):
    async with timeout(None) as limit:
        value = await receive(lua, expire(limit))
    assert (value, limit.expired()) == ("value", True)
    await asyncio.sleep(0)
    assert await lua.run("return 1") == 1


@pytest.mark.parametrize("wait", ["future", "channel", "lua"])
async def test_the_next_wait_raises_and_does_nothing(lua, wait):
    channel = filled("next")
    waits = {
        "future": forever,
        "channel": channel.recv,
        "lua": lambda: lua.run("return (...):recv()", channel),
    }
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(None) as limit:
            value = await receive(lua, expire(limit))
            await waits[wait]()
    assert (value, len(channel), asyncio.current_task().cancelling()) == ("value", 1, 0)


async def test_a_cancelled_task_returns_its_result(lua):
    task = asyncio.ensure_future(receive(lua, lambda: task.cancel()))
    assert await task == "value"


async def test_the_postponed_cancellation_keeps_its_message(lua):
    async def work():
        await receive(lua, lambda: task.cancel("why"))
        with pytest.raises(asyncio.CancelledError, match="why"):
            await forever()

    task = asyncio.ensure_future(work())
    await task


async def test_a_failure_postpones_the_cancellation_too(lua):
    async def work():
        with pytest.raises(wakeful.lua.LuaError):
            await lua.run("(...)(); error 'broken'", task.cancel)
        await forever()

    task = asyncio.ensure_future(work())
    assert await ends_cancelled(task)


async def test_a_cancellation_outlasts_a_timeout_that_came_with_it(lua):
    async def work():
        async with asyncio.timeout(None) as limit:
            got.append(await receive(lua, lambda: (limit.reschedule(0), task.cancel())))
        await forever()

    got = []
    task = asyncio.ensure_future(work())
    assert await ends_cancelled(task)
    assert got == ["value"]


@pytest.mark.parametrize("timeout", [asyncio.timeout, wakeful.timeout])
@pytest.mark.parametrize("is_from_timeout", [False, True])
async def test_a_later_timeout_does_not_swallow_the_cancellation(lua, timeout, is_from_timeout):
    async def work():
        async with timeout(None) as outer:
            await receive(lua, expire(outer) if is_from_timeout else task.cancel)
            with contextlib.suppress(TimeoutError):
                async with timeout(None) as inner:
                    try:
                        await forever()
                    finally:
                        inner.reschedule(0)
                        await forever()
        return "swallowed"

    task = asyncio.ensure_future(work())
    with pytest.raises(TimeoutError if is_from_timeout else asyncio.CancelledError):
        await task
    assert task.cancelling() == (0 if is_from_timeout else 1)


async def test_a_task_that_passed_its_cancellation_on_gets_it_back(lua):
    async def nested(depth):
        inner = nested(depth - 1) if depth else receive(lua, lambda: task.cancel())
        return await asyncio.ensure_future(inner)

    async def work():
        got.append(await nested(2))
        await forever()

    got = []
    task = asyncio.ensure_future(work())
    assert await ends_cancelled(task)
    assert got == ["value"]


async def test_cleanup_is_not_cancelled_again(lua):
    async def work():
        try:
            await forever()
        except asyncio.CancelledError:
            async with asyncio.timeout(None) as limit:
                await receive(lua, expire(limit))
            took = asyncio.Event()
            child = asyncio.ensure_future(lua.run(SLOW_END, took.set))
            await took.wait()
            child.cancel()
            value = await child
            await asyncio.sleep(0)
            return value

    task = asyncio.ensure_future(work())
    await asyncio.sleep(0)
    task.cancel()
    assert await task == "value"


async def test_anyio_gets_the_result_and_its_shield_holds(lua):
    steps = []
    with anyio.CancelScope() as scope:
        steps.append(await lua.run(SLOW_END, scope.cancel))
        with anyio.CancelScope(shield=True):
            await anyio.sleep(0.001)
            steps.append("shielded")
        await forever()
    assert (steps, scope.cancelled_caught) == (["value", "shielded"], True)


@pytest.mark.parametrize("earlier", ["anyio", "timeout"])
async def test_a_cancellation_outlasts_an_earlier_one_that_is_withdrawn(lua, earlier):
    gate, waiting = wakeful.Channel(1), asyncio.Event()
    source = "local gate, tell = ...; tell(); return require('wakeful').shield(gate.recv, gate)"

    async def work():
        if earlier == "anyio":
            with anyio.CancelScope() as scope:
                await lua.run(source, gate, lambda: (scope.cancel(), waiting.set()))
        else:
            async with asyncio.timeout(0):
                with pytest.raises(asyncio.CancelledError):
                    await forever()
                await lua.run(source, gate, waiting.set)
        await forever()

    task = asyncio.ensure_future(work())
    await waiting.wait()
    task.cancel()
    gate.try_send("value")
    assert await ends_cancelled(task)


async def test_a_task_is_let_go_afterwards(lua):
    tasks = [asyncio.ensure_future(receive(lua, lambda: tasks[0].cancel()))]
    await tasks[0]
    reference = weakref.ref(tasks.pop())
    for _ in range(3):
        await asyncio.sleep(0)
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("depth", range(3))
async def test_lua_gets_the_result_that_a_python_future_has(lua, depth):
    future = asyncio.get_running_loop().create_future()

    async def wait(depth):
        return await (asyncio.ensure_future(wait(depth - 1)) if depth else future)

    source = """
        local wait, depth, finish = ...
        local wk = require "wakeful"
        local task = wk.spawn(wait, depth)
        for _ = 1, 10 do wk.yield() end
        task:cancel()
        finish "value"
        return task:join()
    """
    assert await lua.run(source, wait, depth, future.set_result) == "value"


async def test_a_cancelled_script_stops_the_work_that_it_starts(lua):
    started = []

    def start():
        started.append(asyncio.ensure_future(forever()))
        return started[0]

    with pytest.raises(asyncio.CancelledError):
        await lua.run("require('wakeful').current():cancel(); (...)()", start)
    assert await ends_cancelled(started[0])


async def test_a_call_on_a_pool_that_has_begun_gives_its_result():
    loop, release = asyncio.get_running_loop(), threading.Event()

    def work():
        loop.call_soon_threadsafe(lambda: (task.cancel(), release.set()))
        return release.wait(30)

    async with wakeful.LocalPool(1) as pool:
        task = asyncio.ensure_future(pool.spawn_pinned(work))
        assert await task is True


def test_a_blocking_callers_timeout_waits_for_a_call_that_has_begun():
    async def stubborn(log):
        try:
            await forever()
        finally:
            await asyncio.sleep(0.01)
            log.append("cleaned up")

    with wakeful.LocalPool(1) as pool:
        log = wakeful.run(pool.bind(list))
        outcomes = set()
        for timeout in (0.001, 0.01, 0.1, 1, 10):  # until the call begins in time
            with pytest.raises(TimeoutError):
                log.call_blocking(
                    lambda it: (outcomes.add("begun"), stubborn(it))[1], timeout=timeout
                )
            if outcomes:
                break
        assert log.call_blocking(list) == ["cleaned up"]


async def test_a_script_that_swallows_cancellations_is_stopped_and_reported(lua):
    reports, log = [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, report: reports.append(report))
    source = """
        local wk, pause, note = require "wakeful", ...
        wk.defer(function() pause(0.001); note "cleaned up" end)
        while true do xpcall(pause, tostring, 1) end
    """
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.01):
            await lua.run(source, asyncio.sleep, log.append, name="worker")
    assert log == ["cleaned up"]
    assert [str(report["exception"]).split(" and ")[0] for report in reports] == [
        "worker:4: a loop swallowed 1000 cancellations"
    ]


IN_A_CANCELLED_BLOCK = """local wk, start, log = require "wakeful", ...
    wk.pcall(wk.timeout, 0, function()
      wk.pcall(wk.sleep, 60)
      %s
    end)
    log "ended"
"""


async def test_work_that_a_cancelled_block_has_begun_keeps_its_result(lua):
    def start():
        future = asyncio.get_running_loop().create_future()
        future.set_result("message")
        return future

    log = []
    await lua.run(IN_A_CANCELLED_BLOCK % "log(start()); wk.yield(); log 'on'", start, log.append)
    assert log == ["message", "ended"]


async def test_work_that_a_cancelled_block_has_begun_ends_before_the_block_does(lua):
    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            for _ in range(10):
                await asyncio.sleep(0)
            log.append("cleaned up")

    log, task = [], asyncio.create_task(work())
    await asyncio.sleep(0)
    await lua.run(IN_A_CANCELLED_BLOCK % "start(); log 'on'", lambda: task, log.append)
    assert log == ["cleaned up", "ended"]


async def test_a_cancelled_loop_over_finished_work_is_stopped(lua):
    loop, log, reports = asyncio.get_running_loop(), [], []
    future = loop.create_future()
    future.set_result(None)
    loop.set_exception_handler(lambda _, report: reports.append(report["exception"]))
    await lua.run(IN_A_CANCELLED_BLOCK % "while true do start() end", lambda: future, log.append)
    assert log == ["ended"]
    assert ["a loop swallowed" in str(each) for each in reports] == [True]
