"""Running a state: its name, statistics, output, reload, C modules and debug hooks."""

import asyncio
import subprocess
import sys

import pytest

import wakeful
from wakeful.lua import LuaError, State, Stats

WK = "local wk = require 'wakeful'\n"


async def test_a_report_names_its_state():
    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda _, report: reports.append(report))
    async with State(name="tenant 7") as lua:
        assert lua.name == "tenant 7"
        await lua.run(WK + "wk.spawn(error); wk.yield()")
    assert ["'tenant 7'" in report["message"] for report in reports] == [True]


@pytest.mark.parametrize(
    "options", [{"name": 7}, {"print": "stdout"}, {"max_tasks": 1.5}, {"max_tasks": 0}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        State(**options)


@pytest.mark.parametrize("options", [{}, {"libs": "all", "time_slice": None, "memory_limit": None}])
async def test_stats_follow_the_state_through_its_life(options):
    lua = State(**options)
    assert lua.stats() == Stats(cpu_time=0, memory=0, tasks=0, calls=0)
    async with lua:
        idle, inside, leave = lua.stats(), asyncio.Event(), asyncio.Event()
        source = f"""{WK}
            local inside, leave = ...
            local held, stop = ("x"):rep(500000), os.clock() + 0.01
            repeat until os.clock() > stop
            wk.scope(function(scope) scope:spawn(leave); inside() end)
        """
        call = asyncio.ensure_future(lua.run(source, inside.set, leave.wait))
        await inside.wait()
        busy = lua.stats()
        assert (idle.tasks, idle.calls, busy.tasks, busy.calls) == (0, 0, 2, 1)
        assert busy.memory > 500000 > idle.memory
        assert busy.cpu_time > idle.cpu_time
        leave.set()
        await call
        assert (lua.stats().tasks, lua.stats().calls) == (0, 0)
    assert lua.stats().cpu_time >= busy.cpu_time
    assert lua.stats().memory == 0


@pytest.mark.parametrize("libs", ["safe", "all"])
async def test_print_gives_each_line_to_the_host(libs, capfd):
    lines = []
    async with State(libs=libs, print=lines.append) as lua:
        await lua.run("""
            local it = setmetatable({}, {__tostring = function() return "it" end})
            print(1, nil, "caf\\u{e9}", it, nil)
            print()
            print "\\xff"
        """)
    assert lines == ["1\tnil\tcaf\u00e9\tit\tnil", "", "\ufffd"]
    assert capfd.readouterr().out == ""


async def test_a_drain_lets_calls_finish_but_does_not_wait_for_other_tasks():
    lua = State().open()
    handler = await lua.run(
        WK + "wk.spawn(wk.sleep, 99); return function(t) wk.sleep(t) return t end"
    )
    calls = asyncio.gather(handler(0.001), handler(0.01))
    await asyncio.gather(lua.aclose(drain=99), lua.aclose(drain=99))
    assert await calls == [0.001, 0.01]
    await lua.aclose(drain=99)


@pytest.mark.parametrize("ending", ["limit", "cancel", "close"])
async def test_a_drain_that_is_cut_short_still_closes(ending):
    lua, started = State().open(), asyncio.Event()
    call = asyncio.ensure_future(
        lua.run(WK + "local start = ...; start(); wk.sleep(99)", started.set)
    )
    await started.wait()
    closing = asyncio.ensure_future(lua.aclose(drain=0.001 if ending == "limit" else 99))
    await asyncio.sleep(0.001)
    if ending == "cancel":
        closing.cancel()
    elif ending == "close":
        await lua.aclose()
    await asyncio.wait([closing])
    assert closing.cancelled() if ending == "cancel" else closing.result() is None
    with pytest.raises(wakeful.ClosedError):
        await call
    assert lua.memory_used == 0


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
async def test_a_script_in_a_wide_encoding_is_told_so(tmp_path, encoding):
    file = tmp_path / "wide.lua"
    file.write_text("return 1", encoding)
    message = rf"wide\.lua: the script is saved as {encoding[:6].upper()}"
    async with State(path=[tmp_path]) as lua:
        with pytest.raises(LuaError, match=message):
            await lua.run_file(file)
        with pytest.raises(LuaError, match=message):
            await lua.run("require 'wide'")


C_MODULES = '''
import ctypes, wakeful, wakeful.lua

async def main():
    async with wakeful.lua.State(libs="all") as lua:
        await lua.run("pcall(require, 'absent')")
        print(hasattr(ctypes.CDLL(None), "lua_newstate"), end=" ")
        print(*await lua.run("""
            local json, lpeg = require "cjson.safe", require "lpeg"
            return json.encode(json.decode "[1]"), lpeg.match(lpeg.C(lpeg.R "09" ^ 1), "42x")
        """))

wakeful.run(main())
'''


def test_a_full_state_loads_c_modules_and_shares_its_symbols_only_then():
    command = [sys.executable, "-c", C_MODULES]
    assert subprocess.check_output(command, text=True, timeout=60) == "False [1] 42\n"


async def test_a_safe_state_loads_no_c_module(lua):
    with pytest.raises(LuaError, match="not found"):
        await lua.run("require 'lpeg'")


@pytest.mark.parametrize("time_slice", [None, 1e-6])
async def test_a_hook_that_one_call_sets_sees_each_line_of_the_next_once(time_slice):
    async with State(libs="all", time_slice=time_slice) as lua:
        await lua.run("""
            hits = {}
            debug.sethook(function(_, line)
              if debug.getinfo(2, "S").source == "=covered" then
                hits[line] = (hits[line] or 0) + 1
              end
            end, "l")
        """)
        source = (
            WK + "wk.spawn(function() local n = 0 for _ = 1, 500 do\n n = n + 1\n end end):join()"
        )
        await lua.run(source, name="covered")
        assert await lua.run("debug.sethook(); return hits[3]") == 500
        await lua.run(source, name="covered")
        assert await lua.run("return hits[3], debug.gethook()") == (500, None)
