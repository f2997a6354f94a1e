"""wk.pool in a Lua state that Python hosts."""

import asyncio
import subprocess
import sys

import pytest

import wakeful
from wakeful.lua import LuaError, State

POOL = 'local wk = require "wakeful"\npool = pool or wk.pool(1)\n'


async def test_a_safe_state_is_told_what_it_needs(lua):
    with pytest.raises(LuaError, match='libs="all"'):
        await lua.run(POOL)


async def test_a_worker_has_the_modules_and_the_memory_limit_of_its_state(tmp_path):
    (tmp_path / "work.lua").write_text("return {double = function(n) return {2 * n} end}")
    async with State(libs="all", path=[tmp_path], memory_limit=4 << 20) as lua:
        assert await lua.run(POOL + "return pool:call('work', 'double', ...)", 21) == [42]
        with pytest.raises(MemoryError):
            await lua.run("pool:call('string', 'rep', 'x', 8 << 20)")


async def test_a_cancellation_stops_a_busy_job_and_runs_its_cleanup(full_lua):
    log = wakeful.Channel(None)
    source = """pool:call(function(log)
        require("wakeful").defer(function() log:send "cleaned up" end)
        log:send "started"
        while true do end
    end, ...)"""
    call = asyncio.ensure_future(full_lua.run(POOL + source, log))
    assert await log.recv() == "started"
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert log.try_recv() == "cleaned up"


async def test_a_worker_passes_on_python_objects_and_drops_them_as_the_state_closes():
    dropped = []

    class Thing:
        def __del__(self):
            dropped.append(True)

    async with State(libs="all") as lua:
        source = "return pool:call(function(thing) kept = thing return thing end, ...)"
        assert isinstance(await lua.run(POOL + source, Thing()), Thing)
    assert dropped == [True]


def test_a_dump_of_the_loop_shows_the_job():
    async def main():
        async with State(name="host", libs="all") as lua:
            log = wakeful.Channel(1)
            source = "pool:call(function(log) log:send(1) require('wakeful').sleep(60) end, ...)"
            call = asyncio.ensure_future(lua.run(POOL + source, log))
            await log.recv()
            assert "worker 1 of host" in wakeful.dump()
            call.cancel()

    wakeful.run(main())


PROGRAM = """
import ctypes, os, wakeful, wakeful.lua

async def main():
    lua = wakeful.lua.State(libs="all").open()
    await lua.run("pool = require('wakeful').pool(1)")
    print(hasattr(ctypes.CDLL(None), "lua_newstate"), end=" ")
    print(await lua.run("return pool:call('cjson', 'encode', {1})"), end=" ", flush=True)
    close = await lua.run("return function() return select(3, pool:close()) end")
    if os.fork() == 0:
        try:
            close.call_now()
        finally:
            os._exit(0)
    print(os.wait()[1], await lua.run("return pool:call('string', 'len', 'ab')"))

wakeful.run(main())
"""


def test_a_worker_loads_c_modules_and_survives_a_fork_and_the_exit():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PROGRAM]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout, result.stderr) == (0, "False [1] 0 2\n", "")
