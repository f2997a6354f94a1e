"""Opening and closing a state, threads, and references between the languages."""

import asyncio
import gc
import math
import subprocess
import sys
import threading
import weakref

import pytest

import wakeful
from wakeful.lua import LuaError, State


class Thing:
    pass


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"libs": "some"}, ValueError),
        ({"memory_limit": -1}, ValueError),
        ({"memory_limit": "1M"}, TypeError),
        ({"time_slice": 0}, ValueError),
        ({"time_slice": math.nan}, ValueError),
        ({"busy_limit": "1"}, TypeError),
        ({"grace": -1}, ValueError),
        ({"path": "plugins"}, TypeError),
    ],
)
def test_a_bad_option_is_named(options, kind):
    with pytest.raises(kind, match=next(iter(options))):
        State(**options)


async def test_a_state_works_only_while_it_is_open():
    lua = State()
    with pytest.raises(RuntimeError, match="async with"):
        await lua.run("")
    async with lua:
        function = await lua.run("return print")
    with pytest.raises(RuntimeError, match="closed"):
        await function()
    with pytest.raises(RuntimeError, match="closed"):
        lua.globals["x"] = 1
    with pytest.raises(RuntimeError, match="once"):
        await lua.__aenter__()
    await lua.aclose()


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )


def test_a_build_without_lua_says_what_to_install():
    result = python("import sys; sys.modules['wakeful.lua._glue'] = None; import wakeful.lua")
    assert "ImportError" in result.stderr
    assert "liblua5.4-dev" in result.stderr


@pytest.mark.parametrize("run", ["wakeful.run", "asyncio.run"])
def test_a_state_that_is_never_closed_is_freed_by_the_exit(run):
    source = """
        local wk = require "wakeful"
        kept = setmetatable({}, {__gc = ...})
        wk.spawn(wk.sleep, 3600)
    """
    result = python(f"""if True:
        import asyncio, wakeful.lua
        async def main():
            await wakeful.lua.State(libs="all").open().run({source!r}, lambda _: print("freed"))
        {run}(main())
    """)
    assert (result.returncode, result.stderr, result.stdout) == (0, "", "freed\n")


def test_a_state_is_refused_on_another_loop():
    async def open_state():
        return State().open()

    with asyncio.Runner() as first:
        lua = first.run(open_state())
        with pytest.raises(RuntimeError, match="another loop"):
            asyncio.run(lua.run(""))
        first.run(lua.aclose())


async def test_a_script_cannot_drive_the_runtime(full_lua):
    for call in ("run(print)", "tick(0)"):
        with pytest.raises(LuaError):
            await full_lua.run(f"require('wakeful').{call}")


async def test_a_call_from_lua_can_close_its_own_state():
    async with State(grace=0.02) as lua:
        call = asyncio.ensure_future(lua.run("(...)()", lua.aclose))
        await asyncio.wait([call])
    assert isinstance(call.exception(), wakeful.ClosedError)
    assert lua.memory_used == 0


async def test_cancelling_the_close_still_frees_the_state():
    lua = State().open()
    await lua.run("local wk = require 'wakeful'; wk.spawn(wk.shield, wk.sleep, 0.02); wk.yield()")
    closing = asyncio.ensure_future(lua.aclose())
    await asyncio.sleep(0)
    closing.cancel()
    await asyncio.wait([closing])
    await lua.aclose()
    assert lua.memory_used == 0


async def test_a_python_object_is_released_when_lua_collects_it(lua):
    thing = Thing()
    reference = weakref.ref(thing)
    lua.globals["thing"] = thing
    del thing
    await lua.run("collectgarbage()")
    assert reference() is not None
    await lua.run("thing = nil; collectgarbage()")
    await asyncio.sleep(0)
    assert reference() is None


async def test_cycles_between_the_languages_end_with_the_state():
    async with State() as lua:
        thing = Thing()
        thing.function = await lua.run(
            "local thing = ...; return function() return thing end", thing
        )
        reference = weakref.ref(thing)
        del thing
    assert reference() is None


async def test_a_function_that_another_thread_drops_is_released_at_home(full_lua):
    released_on = []
    holder = [
        await full_lua.run(
            "local t = setmetatable({}, {__gc = ...}); return function() return t end",
            lambda _: released_on.append(threading.get_ident()),
        )
    ]
    await asyncio.sleep(0)
    gc.collect()
    await asyncio.to_thread(holder.clear)
    await full_lua.run("collectgarbage()")
    assert released_on == [threading.get_ident()]


async def test_another_thread_is_refused(lua):
    function = await lua.run("return function() return 1 end")
    for use in (
        lambda: asyncio.run(function()),
        lambda: asyncio.run(lua.run("")),
        lambda: asyncio.run(lua.aclose()),
        lambda: lua.globals["x"],
    ):
        with pytest.raises(wakeful.WrongThreadError):
            await asyncio.to_thread(use)
    assert await function() == 1


async def test_states_on_a_pool_run_lua_without_the_gil(tmp_path):
    # Neither script waits or calls Python until it has seen the other at work.
    source = """
        local mine, theirs = ...
        io.open(mine, "w"):close()
        local deadline = os.time() + 60
        repeat
          local file <close> = io.open(theirs)
          assert(os.time() < deadline, "the other script never ran")
        until file
        return mine
    """

    async def work(mine, theirs):
        async with State(libs="all", time_slice=None) as lua:
            return await lua.run(source, mine, theirs)

    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    with wakeful.LocalPool(2) as pool:
        jobs = [pool.spawn_pinned(work, first, second), pool.spawn_pinned(work, second, first)]
        assert await asyncio.gather(*jobs) == [first, second]


async def test_a_state_that_is_bound_to_a_worker_is_called_from_anywhere():
    with wakeful.LocalPool(1) as pool:
        lua = await pool.bind(lambda: State().open())
        assert (
            await lua.call(State.run, "return (...)()", threading.get_ident)
            != threading.get_ident()
        )


def test_a_paused_clock_is_luas_too():
    async def main():
        async with State() as lua:
            return await lua.run("""
                local wk = require "wakeful"
                local start = wk.now()
                wk.sleep(3600)
                return wk.now() - start
            """)

    with wakeful.Runtime(paused=True) as runtime:
        assert runtime.block_on(main()) == pytest.approx(3600, abs=0.01)


@pytest.mark.parametrize("source", ["begun(); require('wakeful').sleep(3600)", "begun(); wait()"])
async def test_a_call_that_the_close_ends_raises_closed_error(source):
    begun = asyncio.Event()
    async with State() as lua:
        lua.globals.update(begun=begun.set, wait=asyncio.Event().wait)
        call = asyncio.ensure_future(lua.run(source))
        await begun.wait()
    await asyncio.wait([call])
    assert not call.cancelled()
    assert isinstance(call.exception(), wakeful.ClosedError)


async def test_a_lua_task_whose_python_call_is_cancelled_is_no_failure(lua):
    async def cancelled():
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    source = "local wk = require 'wakeful'; local task = wk.spawn(...)"
    await lua.run(source + "; repeat wk.yield() until task:done()", cancelled)
    await lua.run("collectgarbage()")
    await lua.aclose()  # the suite fails a test in which anything reaches the exception handler


@pytest.mark.parametrize("on_a_worker", [False, True])
def test_closing_a_runtime_or_pool_runs_the_cleanup_of_an_open_state(on_a_worker):
    source = """
        local wk, record = require "wakeful", ...
        wk.spawn(function()
          wk.defer(function() wk.sleep(0.001); record("cleaned") end)
          wk.sleep(3600)
        end)
        wk.yield()
    """
    log = []

    async def leave_open():
        await State(grace=60).open().run(source, log.append)

    with wakeful.Runtime() as runtime, wakeful.LocalPool(1, grace=60) as pool:
        runtime.block_on(pool.spawn_pinned(leave_open) if on_a_worker else leave_open())
    assert log == ["cleaned"]
