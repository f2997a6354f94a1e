"""Errors, cancellation and timeouts cross each boundary."""

import asyncio
import time
import traceback
import weakref

import pytest

import wakeful
from wakeful.lua import LuaError, State


class Refused(Exception):
    pass


def frames(error, *files):
    summary = traceback.extract_tb(error.__traceback__)
    return [(frame.name, frame.lineno) for frame in summary if frame.filename in files]


async def test_a_lua_error_has_its_message_and_its_frames(lua):
    source = """local function inner() error("out of tea") end
        local function outer() inner() end
        outer()"""
    with pytest.raises(LuaError) as caught:
        await lua.run(source, name="plugin.lua")
    assert str(caught.value) == "plugin.lua:1: out of tea"
    assert frames(caught.value, "plugin.lua") == [("<main chunk>", 3), ("outer", 2), ("inner", 1)]
    assert 'File "plugin.lua", line 1, in inner' in "".join(
        traceback.format_exception(caught.value)
    )


@pytest.mark.parametrize("call", ["wk.timeout(60, inner)", "wk.spawn(inner):join()"])
async def test_frames_survive_the_runtimes_own_functions(lua, call):
    source = f"local wk = require 'wakeful'\nlocal function inner() error('no') end\n{call}"
    with pytest.raises(LuaError) as caught:
        await lua.run(source, name="plugin.lua")
    assert frames(caught.value, "plugin.lua")[-1][1] == 2
    assert 'File "wakeful/' not in "".join(traceback.format_exception(caught.value))


async def test_a_syntax_error_names_the_chunk_and_the_line(lua):
    with pytest.raises(LuaError, match=r"^plugin\.lua:2: "):
        await lua.run("\nreturn 1 +", name="plugin.lua")


async def test_an_error_table_is_the_exceptions_value(lua):
    with pytest.raises(LuaError) as caught:
        await lua.run("error({code = 404})")
    assert caught.value.value == {"code": 404}
    assert str(caught.value) == "{code = 404}"


async def test_lua_raises_a_python_exception_that_it_was_given(lua):
    error = Refused()
    with pytest.raises(Refused) as caught:
        await lua.run("error(...)", error)
    assert caught.value is error


async def test_an_error_that_cannot_be_converted_is_still_a_lua_error(lua):
    with pytest.raises(LuaError):
        await lua.run("local t = {}; t.self = t; error(t)")
    with pytest.raises(LuaError, match="bad"):
        await lua.run(r"error('bad \xff')")


@pytest.mark.parametrize("kind", [Refused, TimeoutError, FileNotFoundError, MemoryError])
@pytest.mark.parametrize("source", ["(...)()", "error(select(2, pcall(...)))"])
async def test_a_python_exception_comes_back_as_itself(lua, kind, source):
    error = kind("no")

    def plain():
        raise error

    async def at_once():
        raise error

    async def later():
        await asyncio.sleep(0)
        raise error

    for function in (plain, at_once, later):
        with pytest.raises(kind) as caught:
            await lua.run(source, function)
        assert caught.value is error


async def test_lua_catches_a_python_exception_and_reads_it(lua):
    async def refuse():
        raise Refused("not today")

    ok, text = await lua.run("local ok, e = pcall(...); return ok, tostring(e)", refuse)
    assert not ok
    assert "Refused: not today" in text


async def test_a_traceback_shows_both_languages_in_order(lua):
    async def bottom():
        await asyncio.sleep(0)
        raise Refused

    async def middle(callback):
        await callback()

    source = """local middle, bottom = ...
        local function callback() bottom() end
        local function top() middle(callback) end
        top()"""
    with pytest.raises(Refused) as caught:
        await lua.run(source, middle, bottom, name="plugin.lua")
    names = [name for name, _ in frames(caught.value, "plugin.lua", __file__)]
    assert names[1:] == ["<main chunk>", "top", "middle", "<function>", "bottom"]


async def test_a_failure_that_nobody_joins_reaches_the_loops_handler(lua):
    reported = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().set_exception_handler(lambda _, report: reported.set_result(report))
    await lua.run("require('wakeful').spawn(function() error('lost?') end)")
    await lua.run("collectgarbage()")
    error = (await reported)["exception"]
    assert isinstance(error, LuaError)
    assert "lost?" in str(error)


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("has_handler", [False, True])
async def test_an_exception_that_nobody_joins_is_reported_as_itself(has_handler, is_bare):
    errors, reported = [Refused(number) for number in range(5)], asyncio.Queue()

    def fail(number):
        raise errors[number]

    def report(error):
        """Uses up the time slice, so that the other reports are postponed."""
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass
        reported.put_nowait(error)

    source = """
        local wk, fail, report, is_bare = require "wakeful", ...
        local function raise_cause(number) error(select(2, pcall(fail, number)).cause) end
        wk.on_error(report and function(error) report(is_bare and error or error.cause) end)
        local tasks = {}
        for number = 0, 4 do tasks[number] = wk.spawn(is_bare and raise_cause or fail, number) end
        repeat wk.yield() until tasks[4]:done()
        tasks = nil
        collectgarbage()
    """
    asyncio.get_running_loop().set_exception_handler(lambda _, it: report(it["exception"]))
    async with State(time_slice=0.001) as lua:
        await lua.run(source, fail, report if has_handler else None, is_bare)
        assert {await reported.get() for _ in errors} == set(errors)


async def test_objects_in_an_error_last_until_its_report_and_no_longer():
    class Order:
        def __init__(self, number):
            self.number = number
            weakref.finalize(self, released.put_nowait, number)

    def report(order):
        end = time.thread_time() + 0.02  # a tick of the coarse clock, so that the next must wait
        while time.thread_time() < end:
            pass
        reported.put_nowait(getattr(order, "number", order))

    source = """
        local wk, Order, report = require "wakeful", ...
        wk.on_error(function(error) report(error.orders[1]) end)
        local tasks = {}
        for number = 0, 4 do tasks[number] = wk.spawn(error, {orders = {Order(number)}}) end
        repeat wk.yield() until tasks[4]:done()
        tasks = nil
        collectgarbage()
    """
    reported, released = asyncio.Queue(), asyncio.Queue()
    async with State(time_slice=0.001) as lua:
        await lua.run(source, Order, report)
        assert {await reported.get() for _ in range(5)} == set(range(5))
        assert {await released.get() for _ in range(5)} == set(range(5))


class Waiter:
    """A Python call that waits for ever, and whose cleanup waits too."""

    def __init__(self):
        self.events = []
        self.is_waiting = asyncio.Event()

    async def wait(self):
        try:
            self.is_waiting.set()
            await asyncio.Event().wait()
        finally:
            await self.record(f"python cleanup after {asyncio.current_task().cancelling()} cancel")

    async def record(self, event):
        await asyncio.sleep(0.001)
        self.events.append(event)

    async def start(self, lua, source):
        lua.globals.update(wait=self.wait, record=self.record)
        task = asyncio.ensure_future(lua.run(f"local wk = require 'wakeful'; {source}"))
        await self.is_waiting.wait()
        return task


@pytest.mark.parametrize("body", ["wait()", "pcall(wait)", "for _ = 1, 5 do pcall(wait) end"])
async def test_cancelling_runs_each_cleanup_once_from_the_inside_out(lua, body):
    waiter = Waiter()
    task = await waiter.start(lua, f"wk.defer(function() record('lua cleanup') end); {body}")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert waiter.events == ["python cleanup after 1 cancel", "lua cleanup"]


async def test_a_second_cancel_does_not_cut_cleanup_short(lua):
    waiter = Waiter()
    task = await waiter.start(lua, "wk.defer(function() record('lua cleanup') end); wait()")
    while not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=0.0005)
    assert task.cancelled()
    assert waiter.events == ["python cleanup after 1 cancel", "lua cleanup"]


@pytest.mark.parametrize("timeout", [asyncio.timeout, wakeful.timeout])
async def test_a_python_timeout_stops_lua(lua, timeout):
    with pytest.raises(TimeoutError):
        async with timeout(0.001):
            await lua.run("require('wakeful').sleep(3600)")


async def test_a_lua_timeout_stops_python():
    waiter = Waiter()
    async with State(time_slice=None) as lua:
        task = await waiter.start(lua, "return select(2, pcall(wk.timeout, 0.01, wait)).kind")
        assert await task == "timeout"
    assert waiter.events == ["python cleanup after 1 cancel"]


async def test_a_lua_timeout_is_a_timeout_error(lua):
    with pytest.raises(TimeoutError):
        await lua.run("local wk = require 'wakeful'; wk.timeout(0.001, wk.sleep, 3600)")


async def test_a_python_timeout_has_that_kind_in_lua(lua):
    async def expire():
        await asyncio.wait_for(asyncio.Event().wait(), 0.001)

    assert await lua.run("return select(2, pcall(...)).kind", expire) == "timeout"


async def test_a_python_task_that_is_cancelled_from_outside_is_cancelled_in_lua(lua):
    async def cancel_self():
        asyncio.current_task().cancel()
        await asyncio.sleep(3600)

    assert await lua.run("return select(2, pcall(...)).kind", cancel_self) == "cancelled"


async def test_a_shielded_python_call_runs_to_its_end(lua):
    waiter, release = Waiter(), asyncio.Event()

    async def finish():
        waiter.is_waiting.set()
        await release.wait()
        await waiter.record("finished")

    lua.globals["finish"] = finish
    task = await waiter.start(lua, "wk.shield(finish); wk.sleep(3600)")
    task.cancel()
    await asyncio.sleep(0.001)
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert waiter.events == ["finished"]


async def test_closing_cancels_calls_and_waits_for_their_cleanup(lua):
    waiter = Waiter()
    task = await waiter.start(lua, "wk.defer(function() record('lua cleanup') end); wait()")
    await lua.aclose()
    assert waiter.events == ["python cleanup after 1 cancel", "lua cleanup"]
    with pytest.raises(wakeful.ClosedError, match="closed during the call"):
        await task
