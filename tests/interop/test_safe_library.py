"""A safe state's library gives what Lua's own gives, and no call of it can hold the loop."""

import asyncio
import os
from pathlib import Path

import pytest

import wakeful
from wakeful.lua import LuaError, State

SEED = int(os.environ.get("WAKEFUL_SEED", "1"))
ROUNDS = int(os.environ.get("WAKEFUL_ROUNDS", "1"))
CALLS = {"patterns": 1500, "tables": 400, "strings": 150, "sort": 80, "base": 100}


@pytest.mark.parametrize("part", CALLS)
def test_random_calls_end_as_with_the_stock_functions(part):
    async def outcomes(libs):
        async with State(libs=libs, busy_limit=60, memory_limit=None) as lua:
            script = Path(__file__).with_name("random_library_calls.lua")
            return await lua.run_file(script, part, SEED, CALLS[part] * ROUNDS)

    safe, stock = wakeful.run(outcomes("safe")), wakeful.run(outcomes("all"))
    assert len(set(stock)) > CALLS[part] // 10
    for ours, theirs in zip(safe, stock, strict=True):
        assert ours == theirs


PRELUDE = """
    wk = require "wakeful"
    function spin() while true do end end
    function closer(fn) return setmetatable({}, {__close = fn}) end
    line, slow, huge = ("a,"):rep(900), "(.*),(.*),(.*),(.*);", math.maxinteger - 1
    endless = setmetatable({}, {
      __len = function() return (1 << 31) - 2 end, __index = rawlen, __newindex = rawequal })
"""
# Each would take minutes at least, in a place where it cannot be suspended.
STUCK = {
    "match": "line:match(slow)",
    "find": "line:find(slow)",
    "gmatch": "line:gmatch(slow)()",
    "gsub": "line:gsub(slow, '')",
    "lazy": "line:match '.-,.-,.-,.-;'",
    "optional": "('a'):rep(60):match(('a?'):rep(60) .. 'b')",
    "balance": "('('):rep(1e6):find '%b()'",
    "back reference": "('a'):rep(1e6):find '(a*)%1b'",
    "long set": "('a'):rep(1e6):find('[' .. ('b'):rep(1e6) .. ']')",
    "plain find": "('a'):rep(4e6):find(('a'):rep(2e6) .. 'b', 1, true)",
    "template": "('a'):rep(1e6):gsub('', ('%0'):rep(1e6))",
    "C callback": "('collect '):rep(1e6):gsub('%a+', collectgarbage)",
    "move": "table.move({}, 1, huge, 2)",
    "insert": "table.insert(endless, 1, 0)",
    "remove": "table.remove(endless, 1)",
    "sparse insert": "local t = {} for n = 50, 0, -1 do t[1 << n] = 1 end"
    " table.insert(setmetatable(t, {__len = function() return huge end}), 1, 0)",
    "concat": "table.concat(setmetatable({}, {__index = table.concat}), '', 1, huge)",
    "sort": "table.sort(endless)",
    "C comparator": "table.sort(endless, math.ult)",
    "sort of long strings": "local s, t = ('a'):rep(4e6), {0} for n = 1, 1e5 do t[n] = s end"
    " table.sort(setmetatable(t, {}))",
    "format": "local s, t = ('a'):rep(8e6), {} for n = 1, 2e5 do t[n] = s end"
    " string.format(('%.1s'):rep(2e5), table.unpack(t))",
    "load": "load('return ' .. ('x or '):rep(1e6) .. 'x')",
    "load from a C function": "load(os.time)",
    "close": "local co = coroutine.create(function() local _ <close> = closer(spin)"
    " coroutine.yield() end) coroutine.resume(co) error(select(2, coroutine.close(co)))",
    "message handler": "error(select(2, xpcall(error, spin)))",
    "tostring": "tostring(setmetatable({}, {__tostring = spin}))",
}


def run_after_prelude(source, **options):
    async def main():
        async with State(**options) as lua:
            await lua.run(PRELUDE)
            try:
                return await lua.run(source)
            finally:
                assert await lua.run("return line:match '(.),'") == "a"

    return wakeful.run(main())


@pytest.mark.parametrize("source", STUCK.values(), ids=STUCK)
def test_a_call_that_cannot_be_suspended_ends_at_the_busy_limit(source):
    async def main():
        async with State(time_slice=0.001, busy_limit=0.005, grace=0.01) as lua:
            await lua.run(PRELUDE)
            with pytest.raises(TimeoutError, match="busy limit"):
                await lua.run(source)
            assert await lua.run("return line:match '(.),'") == "a"

    wakeful.run(main())


@pytest.mark.parametrize(
    "step", ["s:upper()", "local _ = s .. s", "utf8.len(s)", "tonumber(s)", "local _ = s < s"]
)
def test_a_loop_over_slow_instructions_is_suspended_within_a_few_of_them(step):
    source = f"local s = (' '):rep(4e6); steps = 0; while true do {step} steps = steps + 1 end"

    async def main():
        async with State(time_slice=1e-6, busy_limit=0.05) as lua:
            call = asyncio.ensure_future(lua.run(source))
            while not lua.globals.get("steps"):
                await asyncio.sleep(0)
            assert lua.globals["steps"] < 10
            call.cancel()
            await asyncio.wait([call])

    wakeful.run(main())


def test_repeating_nothing_takes_no_time():
    assert run_after_prelude("return (''):rep(huge), (''):rep(huge, '')") == ("", "")


def test_a_long_sort_of_plain_values_is_suspended_and_so_outlasts_the_busy_limit():
    source = """
        local list = {}
        for n = 1, 60000 do list[n] = n * 7919 % 60000 end
        local polls = wk.metrics().driver_polls
        table.sort(list)
        polls = wk.metrics().driver_polls - polls
        for n = 1, #list do assert(list[n] == n - 1) end
        return polls
    """
    assert run_after_prelude(source, time_slice=0.0001, busy_limit=60) > 10


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("os.date(('%c'):rep(2e6))", "limited to 2 MiB"),
        ("string.pack((' '):rep(4e6))", "limited to 2 MiB"),
        ("local t = {}; t.__call = t; setmetatable(t, t)()", "__call leads back"),
        (
            """local co
            for _ = 1, 20000 do
              local inner = co
              co = coroutine.create(function()
                local _ <close> = closer(function() assert(coroutine.close(inner)) end)
                coroutine.yield()
              end)
              coroutine.resume(co)
            end
            assert(coroutine.close(co))""",
            "stack overflow",
        ),
    ],
    ids=["date", "pack", "__call", "nested closes"],
)
def test_what_could_not_be_stopped_is_refused(source, message):
    with pytest.raises(LuaError, match=message):
        run_after_prelude(source, busy_limit=60)
