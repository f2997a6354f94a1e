"""The limits on memory and tasks, and how busy scripts share the loop."""

import asyncio
import contextlib
import inspect
import time

import pytest

import wakeful
from wakeful.lua import LuaError, LuaMemoryError, State

MIB = 1 << 20
WK = "local wk = require 'wakeful'\n"


def on_wakeful(test):
    """Runs it on one loop only, for tests that take long."""

    def run(**arguments):
        wakeful.run(test(**arguments))

    run.__signature__ = inspect.signature(test)
    return run


def collect_reports():
    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda _, report: reports.append(report))
    return reports


async def turn_until(condition):
    turns = 0
    while not condition():
        await asyncio.sleep(0)
        turns += 1
    return turns


async def cancel(*calls):
    for call in calls:
        call.cancel()
    await asyncio.wait(calls)


@on_wakeful
async def test_a_state_has_both_limits_by_default():
    async with State() as lua:
        with pytest.raises(LuaMemoryError, match="memory_limit"):
            await lua.run("return #('x'):rep(300 << 20)")
        with pytest.raises(LuaError, match="max_tasks of 50000"):
            await lua.run(WK + "while true do wk.spawn(wk.sleep, 99) end")


async def test_the_task_limit_refuses_spawns_and_calls_until_a_task_ends():
    async with State(max_tasks=3) as lua:
        ok, message = await lua.run(
            WK + "stop = wk.event(); wk.spawn(stop.wait, stop); wk.spawn(stop.wait, stop)\n"
            "return pcall(wk.spawn, print)"
        )
        assert not ok
        assert message == "chunk:3: too many tasks: this Lua state is at its max_tasks of 3"
        third = asyncio.ensure_future(lua.run("stop:wait()"))
        await turn_until(lambda: lua.stats().tasks == 3)
        with pytest.raises(LuaError, match="max_tasks of 3"):
            await lua.run("")
        await cancel(third)
        assert await lua.run("return 1") == 1


HOARDS = {
    "heap": "local t = {} while true do t = {t} end",
    "tasks": "while true do wk.spawn(wk.sleep, 99) end",
    "strings in a channel": "local c = wk.channel(math.huge) for _ = 1, 999 do c:send(big) end",
    "numbers in a channel": "local c = wk.channel(math.huge) for n = 1, 1e6 do c:try_send(n) end",
    "tables in a shared channel": "local c = wk.channel(math.huge, {shared = true})"
    " for _ = 1, 999 do c:send {big} end",
    "a channel of Python's": "for _ = 1, 999 do channel:send(big) end",
    "blocked senders": "local c = wk.channel(1) wk.map({big:byte(1, 99)},"
    " function() c:send(big) end)",
    "one copy": "local t = {} for n = 1, 99 do t[n] = big end wait(t)",
    "arguments of waiting calls": "wk.map({big:byte(1, 99)}, function() wait(big) end)",
}


@pytest.mark.parametrize("hoard", HOARDS.values(), ids=HOARDS)
@on_wakeful
async def test_the_script_gets_an_error_that_names_the_memory_limit(hoard):
    source = f"""{WK}
        local big, channel, wait = ("x"):rep(50000), ...
        return tostring(select(2, pcall(function() {hoard} end)))
    """
    collect_reports()  # of the children that fail after the first
    async with State(memory_limit=MIB) as lua:
        message = await lua.run(source, wakeful.Channel(1000), lambda _: asyncio.sleep(99))
        assert f"memory_limit of {MIB} bytes" in message


@pytest.mark.parametrize(
    "call",
    [
        "s:rep(2)",
        "s:upper()",
        "s:gsub('^', 'x')",
        "table.concat {s, s}",
        "('%s'):format(s)",
        "('s'):pack(s)",
    ],
)
@on_wakeful
async def test_garbage_does_not_keep_a_string_from_being_built(call):
    source = f"""
        local s, used = ("x"):rep(100000), function() return collectgarbage "count" * 1024 end
        local garbage = {{}}
        while used() < {MIB - 60000} do garbage = {{garbage}} end
        garbage = nil
        return #({call})
    """
    async with State(memory_limit=MIB) as lua:
        assert await lua.run(source) >= 100000


@on_wakeful
async def test_python_runs_while_deeply_nested_timeouts_are_left():
    source = f"""{WK}
        local function nest(depth)
          if depth % 20 == 0 then wk.yield() end
          deep = depth == 2000 or nil
          wk.timeout(99, deep and wk.sleep or nest, depth + 1)
        end
        nest(1)
    """
    async with State(time_slice=0.0001, busy_limit=60) as lua:
        call = asyncio.ensure_future(lua.run(source))
        await turn_until(lambda: "deep" in lua.globals)
        call.cancel()
        assert await turn_until(call.done) > 30


async def test_a_cancelled_call_does_not_wait_for_the_ready_tasks_of_another():
    work = f"""{WK}
        for _ = 1, 500 do wk.spawn(function() for _ = 1, 50000 do end; done = done + 1 end) end
    """
    async with State(time_slice=0.0001) as lua:
        nap = asyncio.ensure_future(lua.run(WK + "done = 0; wk.sleep(99)"))
        await turn_until(lambda: "done" in lua.globals)
        await lua.run(work)
        await turn_until(lambda: lua.globals["done"] > 0)
        await cancel(nap)
        assert lua.globals["done"] < 10


@on_wakeful
async def test_a_long_argument_list_is_not_taken_for_a_circle_of_calls():
    source = """local t = {} for n = 1, 2e5 do t[n] = n end
                return select("#", table.unpack(t))"""
    # Whatever the machine's speed, some limit is a little longer than the unpacking takes.
    for step in range(18):
        async with State(time_slice=1e-4, busy_limit=1e-4 * 1.5**step) as lua:
            with contextlib.suppress(TimeoutError):
                assert await lua.run(source) == 200_000


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("local t = {}; setmetatable(t, t); t.__call = t; t()", LuaMemoryError),
        (
            "local queue, rows = {}, {}\n"
            "for n = 1, 100000 do queue[n] = n end\n"
            "for n = 1, 100000 do queue[n], rows[n] = nil, queue end\n"
            "return rows",
            TimeoutError,
        ),
    ],
    ids=["call", "copy"],
)
@on_wakeful
async def test_one_step_of_quadratic_time_is_stopped(source, error):
    async with State(busy_limit=0.02) as lua:
        with pytest.raises(error):
            await lua.run(source)


async def test_what_has_left_a_channel_or_a_call_counts_no_longer():
    source = f"""{WK}
        local big, channel, take, wait = ("x"):rep(50000), ...
        local own = wk.channel(2)
        for _ = 1, 100 do
          own:send(big); own:recv()
          channel:send(big); take()
          wk.channel(1):send(big)
          pcall(wk.timeout, 0, function() own:send(1); own:send(2); own:send(big) end)
          while own:try_recv() do end
          wait(big)
        end
        collectgarbage()
    """
    async with State(memory_limit=MIB) as lua:
        channel = wakeful.Channel(1)
        await lua.run(source, channel, channel.recv, lambda _: asyncio.sleep(0))
        assert lua.memory_used < MIB // 4


@pytest.mark.parametrize("pause", ["", "wk.yield()"], ids=["unstarted", "started"])
@on_wakeful
async def test_every_task_past_the_memory_limit_is_reported(pause):
    source = f"""{WK}
        local finish = wk.event()
        for _ = 1, 1000 do
          wk.spawn(function()
            {pause}
            local hoard = {{}}
            for n = 1, 300 do hoard[n] = {{}} end
            waiting = (waiting or 0) + 1
            finish:wait()
          end)
        end
    """
    reports = collect_reports()
    async with State(memory_limit=4 * MIB) as lua:
        await lua.run(source)
        await turn_until(lambda: lua.stats().tasks == lua.globals.get("waiting"))
        waiting = lua.globals["waiting"]
    assert 0 < waiting < 500
    assert len(reports) == 1000 - waiting
    assert {type(report["exception"]) for report in reports} == {LuaMemoryError}


@on_wakeful
async def test_a_flood_of_failures_is_reported_over_many_turns():
    reports = collect_reports()
    async with State(time_slice=0.0001) as lua:
        await lua.run(WK + "for n = 1, 500 do wk.spawn(error, n) end")
        await turn_until(lambda: reports)
        assert len(reports) < 250
        await turn_until(lambda: len(reports) >= 250 and lua.stats().tasks == 0)
    assert sorted(int(str(report["exception"])) for report in reports) == list(range(1, 501))


@pytest.mark.parametrize(
    "source",
    [
        "wk.on_error(spin); wk.spawn(error); wk.spawn(error)",
        "wk.on_error(spin); wk.spawn(error); wk.spawn(error); wk.yield(); collectgarbage()",
        "wk.on_error(function() while true do pcall(spin) end end)"
        " wk.spawn(error); wk.spawn(error)",
        "wk.spawn(error, setmetatable({}, {__tostring = spin}))",
        "wk.spawn(function() local _ <close> = setmetatable({}, {__close = spin})"
        " coroutine.yield() end)",
    ],
    ids=["handler", "handler in a task", "handler with pcall", "__tostring", "__close"],
)
@on_wakeful
async def test_code_that_runs_outside_any_task_is_stopped_and_failures_are_still_reported(source):
    reports = collect_reports()
    async with State(busy_limit=0.01) as lua:
        await lua.run(WK + "local function spin() while true do end end\n" + source)
        await turn_until(lambda: reports)


async def test_the_busy_limit_does_not_count_time_without_the_processor():
    async with State(time_slice=0.001, busy_limit=0.02) as lua:
        source = "return ('ab'):gsub('.', function() doze() for _ = 1, 3000 do end return 1 end)"
        lua.globals["doze"] = lambda: time.sleep(0.03)
        assert await lua.run(source) == ("11", 2)
        assert lua.stats().cpu_time < 0.03


@pytest.mark.parametrize(
    "wait",
    ["wk.sleep(99)", "python_sleep(99)", "wk.scope(function(s) s:spawn(wk.sleep, 99):join() end)"],
)
async def test_a_call_times_out_beside_a_busy_one_which_goes_on(wait):
    async with State(grace=0.001) as lua:
        lua.globals["python_sleep"] = asyncio.sleep
        source = (
            f"{WK} wk.defer(function() cleaned = true end); napping = true; {wait}; woke = true"
        )
        nap = asyncio.ensure_future(lua.run(source))
        await turn_until(lambda: "napping" in lua.globals)
        work = asyncio.ensure_future(lua.run("busy = true; while busy do end; return cleaned"))
        await turn_until(lambda: "busy" in lua.globals)
        await cancel(nap)
        assert nap.cancelled()
        await asyncio.sleep(0.01)
        lua.globals["busy"] = False
        assert await work is None
        await turn_until(lambda: lua.stats().tasks == 0)
        assert "cleaned" in lua.globals
        assert "woke" not in lua.globals


async def test_a_busy_task_that_serves_no_call_gives_way_after_the_grace():
    async with State(grace=0.001) as lua:
        nap = asyncio.ensure_future(lua.run(WK + "napping = true; wk.sleep(99)"))
        await turn_until(lambda: "napping" in lua.globals)
        await lua.run(WK + "wk.spawn(function() busy = true; while true do end end)")
        await turn_until(lambda: "busy" in lua.globals)
        await cancel(nap)
        assert await lua.run("return 1") == 1


@pytest.mark.parametrize("loop", ["while true do end", "while true do wk.yield() end"])
def test_a_timeout_stops_a_busy_script_on_the_paused_clock_which_short_work_leaves_alone(loop):
    async def main():
        async with State(time_slice=1e-5) as lua:
            start = asyncio.get_running_loop().time()
            await lua.run("for _ = 1, 20000 do end")
            assert asyncio.get_running_loop().time() == start
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.01):
                    await lua.run(WK + loop)

    with wakeful.Runtime(paused=True) as runtime:
        runtime.block_on(main())


@pytest.mark.parametrize(
    ("states", "pause"),
    [(20, ""), (20, "wk.yield()"), (1, "wk.yield()")],
    ids=["busy", "brief", "tasks"],
)
async def test_busy_states_and_tasks_share_one_slice_in_each_turn_and_none_starves(states, pause):
    source = f"""{WK}
        started = (started or 0) + 1
        while true do
          local stop = os.clock() + 0.001
          repeat until os.clock() > stop
          {pause}
        end
    """
    async with contextlib.AsyncExitStack() as stack:
        opened = [
            await stack.enter_async_context(State(time_slice=0.002, grace=60))
            for _ in range(states)
        ]
        calls = [asyncio.ensure_future(opened[n % states].run(source)) for n in range(20)]
        await turn_until(lambda: sum(lua.globals.get("started", 0) for lua in opened) == 20)
        # Slices are real time, so load only lowers the CPU time. Unshared, a turn takes 20 ms.
        before = sum(lua.stats().cpu_time for lua in opened)
        for _ in range(10):
            await asyncio.sleep(0)
        assert sum(lua.stats().cpu_time for lua in opened) - before < 10 * 0.01
        await cancel(*calls)


async def test_a_script_that_is_always_ready_runs_once_in_each_turn(lua):
    call = asyncio.ensure_future(lua.run(WK + "for n = 1, math.huge do turns = n; wk.yield() end"))
    await turn_until(lambda: lua.globals.get("turns", 0) > 2)
    before = lua.globals["turns"]
    for _ in range(20):
        await asyncio.sleep(0)
    assert lua.globals["turns"] - before <= 21
    await cancel(call)


@on_wakeful
async def test_a_stack_of_pcalls_that_is_too_deep_to_unwind_is_abandoned_and_cleanup_runs():
    source = f"""{WK}
        wk.defer(function() wk.yield(); cleaned = true end)
        local function nest(depth)
          if not deep and depth % 150 == 0 then wk.yield() end
          deep = deep or depth == 60000 or nil
          while true do pcall(deep and type or nest, depth + 1) end
        end
        nest(1)
    """
    async with State(time_slice=0.001, busy_limit=0.02) as lua:
        call = asyncio.ensure_future(lua.run(source))
        await turn_until(lambda: "deep" in lua.globals)
        call.cancel()
        assert await turn_until(call.done) < 500
        assert call.cancelled()
        assert "cleaned" in lua.globals
