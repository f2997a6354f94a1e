"""What a script cannot reach, how much memory it gets, and how a busy one is stopped."""

import asyncio
import contextlib
import time

import pytest

import wakeful
from wakeful.lua import LuaError, LuaMemoryError, State

SAFE_GLOBALS = """
    _G _VERSION assert collectgarbage coroutine error getmetatable ipairs load math next os pairs
    pcall print rawequal rawget rawlen rawset require select setmetatable string table tonumber
    tostring type utf8 warn xpcall
"""
KEYS = "local keys = {}; for key in pairs(%s) do keys[#keys + 1] = key end; return keys"


async def test_a_safe_state_has_only_the_listed_names(lua):
    assert set(lua.globals) == set(SAFE_GLOBALS.split())
    assert set(await lua.run(KEYS % "os")) == {"clock", "date", "difftime", "time"}
    assert set(await lua.run(KEYS % "require 'os'")) == {"clock", "date", "difftime", "time"}
    assert await lua.run("return string.dump or ('').dump") is None


async def test_only_a_full_state_has_the_runtimes_input_and_output(lua, full_lua):
    names = {"tcp", "udp", "unix", "tls", "dns", "fs", "process", "signal", "readable"}
    present = "local wk = require 'wakeful'; return wk[...] ~= nil"
    for name in names:
        assert await full_lua.run(present, name)
        assert not await lua.run(present, name)


@pytest.mark.parametrize("name", ["io", "debug", "package", "wakeful.core", "wakeful.tcp"])
async def test_a_safe_state_cannot_require_what_it_was_not_given(lua, name):
    with pytest.raises(LuaError, match="not found"):
        await lua.run("require(...)", name)


async def test_bytecode_is_refused(lua, full_lua):
    bytecode = await full_lua.run("return string.dump(function() return 1 end)")
    function, message = await lua.run("return load(..., 'x', 'b')", bytecode)
    assert function is None
    assert "binary" in message
    with pytest.raises(LuaError, match="binary"):
        await full_lua.run(bytecode)


async def test_safe_load_keeps_its_other_arguments(lua):
    assert await lua.run(
        "x = 1; return load('return x')(), load('return x', 'n', 't', {x = 2})()"
    ) == (1, 2)


async def test_a_safe_state_refuses_finalizers(lua):
    with pytest.raises(LuaError, match=r"^script:1: .*__gc"):
        await lua.run("setmetatable({}, {__gc = function() end})", name="script")
    assert await lua.run("return type(getmetatable(...))", object()) != "table"
    assert await lua.run("return setmetatable({}, {__index = {x = 1}}).x") == 1


async def test_a_safe_state_cannot_turn_the_collector_off(lua):
    with pytest.raises(LuaError, match="stop"):
        await lua.run("collectgarbage('stop')")


async def test_a_full_state_has_files(full_lua, tmp_path):
    file = tmp_path / "note"
    await full_lua.run("local f <close> = io.open(..., 'w'); f:write('hi')", str(file))
    assert file.read_text() == "hi"


@pytest.mark.parametrize(
    "source",
    [
        "local s = ('x'):rep(8 << 20)",
        "local t = {}; while true do t[#t + 1] = {} end",
        "local s = (...)()",
    ],
)
async def test_the_memory_limit_is_an_error_and_the_state_stays_usable(source):
    async with State(memory_limit=1 << 20) as lua:
        for _ in range(3):
            with pytest.raises(LuaMemoryError):
                await lua.run(source, lambda: "x" * (2 << 20))
            assert lua.memory_used <= 1 << 20
            assert await lua.run("return #('x'):rep(200000)") == 200000


async def test_data_past_the_memory_limit_is_refused():
    async with State(memory_limit=1 << 20) as lua:
        with pytest.raises(LuaMemoryError):
            lua.globals["big"] = "x" * (2 << 20)
        with pytest.raises(LuaMemoryError):
            await lua.run("", "x" * (2 << 20))
        assert await lua.run("return big") is None


async def test_running_out_of_memory_at_any_point_is_a_clean_error():
    source = """
        local wk, echo = require "wakeful", ...
        return wk.timeout(60, function() return echo({"a", {b = echo}, print})[1] end)
    """

    async def echo(value):
        await asyncio.sleep(0)
        return value

    failures = 0
    for limit in range(1, 1 << 20, 499):
        with contextlib.suppress(LuaMemoryError):
            async with State(memory_limit=limit) as lua:
                assert await lua.run(source, echo) == "a"
            break
        failures += 1
    assert 0 < failures < (1 << 20) // 499


async def test_endless_recursion_is_an_error(lua):
    with pytest.raises(LuaError, match="stack overflow"):
        await lua.run("local function f() return 1 + f() end; f()")


BUSY = {
    "plain": "spin()",
    "pcall": "while true do pcall(spin) end",
    "xpcall": "while true do xpcall(spin, spin) end",
    "coroutine": "coroutine.wrap(spin)()",
    "resume": "while true do coroutine.resume(coroutine.create(spin)) end",
    "comparator": "table.sort({1, 2, 3}, spin)",
    "pcall in comparator": "table.sort({1, 2, 3}, function() while true do pcall(spin) end end)",
    "shield": "wk.shield(spin)",
    "waiting shield": "wk.shield(function() started(); wk.sleep(3600) end)",
    "defer": "wk.defer(spin); spin()",
    "close": "local _ <close> = setmetatable({}, {__close = spin}); spin()",
    "close of a stopped coroutine": "local co = coroutine.create(function()"
    " local _ <close> = setmetatable({}, {__close = spin}); spin() end)"
    " wk.defer(function() coroutine.close(co) end); coroutine.resume(co)",
    "python calls": "while true do started() end",
    "child": "wk.scope(function(scope) scope:spawn(spin) end)",
}


@pytest.mark.parametrize("body", BUSY.values(), ids=BUSY)
async def test_a_timeout_stops_a_busy_script(body):
    source = f"""
        local wk, started = require "wakeful", ...
        local function spin() started(); while true do end end
        {body}
    """
    async with State(time_slice=0.001, busy_limit=0.02, grace=0.02) as lua:
        with pytest.raises((TimeoutError, LuaError)) as caught:
            async with asyncio.timeout(None) as timeout:

                def started():
                    if timeout.when() is None:
                        timeout.reschedule(0)

                await lua.run(source, started)
        assert caught.type is TimeoutError or "without" in str(caught.value)
        assert await lua.run("return 1") == 1


async def test_a_busy_script_shares_the_thread_with_python_and_other_states(lua):
    replies = []
    busy = asyncio.ensure_future(
        lua.run("local count = ...; while count() == 0 do end", replies.__len__)
    )
    async with State() as other:
        await asyncio.sleep(0.001)
        replies.append(await other.run("return 1"))
    await busy
    assert replies == [1]


async def test_no_task_of_the_same_state_runs_while_one_is_pre_empted():
    async with State(time_slice=0.0001) as lua:
        add = await lua.run(
            "n = 0; return function() for _ = 1, 200000 do n = n + 1 end return n end"
        )
        assert await asyncio.gather(add(), add(), add()) == [200000, 400000, 600000]


async def test_pre_emption_does_not_end_a_generator():
    async with State(time_slice=0.0001) as lua:
        assert (
            await lua.run("""
            local count = 0
            for _ in coroutine.wrap(function()
              for _ = 1, 3 do for _ = 1, 200000 do end; coroutine.yield(true) end
            end) do count = count + 1 end
            return count
        """)
            == 3
        )


async def test_closing_stops_a_busy_task_that_nobody_awaits():
    started = asyncio.Event()
    async with State(grace=0.02) as lua:
        await lua.run(
            "local wk, started = require 'wakeful', ...\n"
            "wk.spawn(function() wk.sleep(0.001); started(); while true do end end)",
            started.set,
        )
        await started.wait()
    assert lua.memory_used == 0


@pytest.mark.parametrize("is_async", [False, True])
async def test_time_spent_in_python_calls_counts_against_the_slice(lua, is_async):
    calls = []

    def slow():
        calls.append(None)
        time.sleep(0.02)
        call.cancel()

    async def slow_without_waiting():
        slow()

    source = "local slow = ...; while true do slow() end"
    call = asyncio.ensure_future(lua.run(source, slow_without_waiting if is_async else slow))
    await asyncio.wait([call])
    assert call.cancelled()
    assert len(calls) < 10


@pytest.mark.parametrize("new_loop", [wakeful.new_event_loop, asyncio.SelectorEventLoop])
@pytest.mark.parametrize("source", ["(...)()", "pcall(...); require('wakeful').sleep(0.1)"])
def test_ctrl_c_during_a_python_call_ends_the_run_once(new_loop, source):
    def interrupted():
        raise KeyboardInterrupt

    async def main():
        async with State() as lua:
            await lua.run(source, interrupted)

    with asyncio.Runner(loop_factory=new_loop) as runner, pytest.raises(KeyboardInterrupt):
        runner.run(main())


async def test_the_memory_limit_is_a_memory_error_wherever_it_strikes():
    source = """
        local wk = require "wakeful"
        local sleep = ...
        return wk.map({1, 2, 3}, function(n) return sleep(0, {n, "x", {print}}) end)
    """
    async with State() as lua:
        await lua.run(source, asyncio.sleep)
        needed = lua.memory_used
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # for a second child's error
    outcomes = set()
    for limit in range(needed - 25_000, needed + 15_000, 81):
        try:
            async with State(memory_limit=limit) as lua:
                await lua.run(source, asyncio.sleep)
            outcomes.add("done")
        except LuaError as error:
            outcomes.add("full" if isinstance(error, LuaMemoryError) else str(error))
    assert outcomes == {"done", "full"}


async def test_python_runs_while_deeply_nested_pcalls_are_unwound():
    source = """
        local wk = require "wakeful"
        local descending = true
        local function nest(depth)
          -- A yield lets Lua forget its limit on nested C calls.
          if descending and depth % 50 == 0 then wk.yield() end
          if depth == 8000 then
            descending = false
            at_the_bottom()
          end
          while true do pcall(descending and nest or type, depth + 1) end
        end
        nest(1)
    """
    async with State(time_slice=0.0002, busy_limit=60) as lua:
        bottom = asyncio.Event()
        lua.globals["at_the_bottom"] = bottom.set
        script = asyncio.ensure_future(lua.run(source))
        await bottom.wait()
        script.cancel()
        turns = 0
        while not script.done():
            turns += 1
            await asyncio.sleep(0)
    assert script.cancelled()
    assert turns > 30
