"""A call may get the coroutine and the handle of an earlier one, and no script can tell."""

import asyncio

import pytest

import wakeful
from wakeful.lua import LuaError


@pytest.mark.parametrize("own", ["coroutine.running", "wk.coroutine.running", "wk.current"])
async def test_what_a_call_has_seen_of_itself_is_never_another_calls(lua, own):
    call = await lua.run(f"""
        local wk = require "wakeful"
        local seen = setmetatable({{}}, {{__mode = "k"}})
        local last
        return function(looks)
            if last then
                assert(type(last) == "thread" and coroutine.status(last) == "dead" or last:done())
            end
            if looks then
                last = {own}()
                assert(not seen[last], "it is an earlier call's")
                seen[last] = true
            end
            return looks
        end
    """)
    for looks in [False, False, True, True, False, True, False, False, True]:
        assert await call(looks) is looks


async def test_each_call_gets_its_own_arguments_and_context(lua):
    call = await lua.run("""
        local wk = require "wakeful"
        return function(...)
            assert(next(wk.context()) == nil)
            wk.context().was_here = true
            return select("#", ...), ...
        end
    """)
    for count in [1, 1, 3, 4, 9, 10, 200, 2]:
        arguments = [None, *range(count - 1)]
        assert await call(*arguments) == (count, *arguments)


async def test_a_call_that_is_cancelled_before_it_begins_never_runs(lua):
    call = await lua.run("ran = 0; return function() ran = ran + 1 end")
    await call()
    assert await lua.run("""
        local wk = require "wakeful"
        wk.spawn(function() end):join()
        local task = wk.spawn(function() ran = ran + 1 end)
        task:cancel()
        return not pcall(task.join, task)
    """)
    assert lua.globals["ran"] == 1


async def test_a_dump_names_a_task_that_has_not_begun(lua):
    lua.globals["names"] = lambda: wakeful.dump()
    text = await lua.run("""local wk = require "wakeful"
        wk.spawn(function() end):join()
        local task = wk.spawn(load("return 1", "=waiting_to_begin"))
        return names()
    """)
    assert "waiting_to_begin" in text


async def test_the_stack_of_a_deep_call_is_not_kept(lua):
    descend = await lua.run("""
        local function descend(depth) return depth > 0 and 1 + descend(depth - 1) or 0 end
        return descend
    """)
    await descend(1)
    before = lua.stats().memory
    assert await descend(100_000) == 100_000
    lua.globals["collectgarbage"].call_now()
    assert lua.stats().memory < before + 100_000


async def test_calls_go_on_after_one_fails_or_is_cancelled(lua):
    call = await lua.run("""
        local wk = require "wakeful"
        return function(how) return how == "fail" and error("no") or how and wk.sleep(how) or 1 end
    """)
    assert await call() == 1
    with pytest.raises(LuaError, match="no"):
        await call("fail")
    assert await call() == 1
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(3600), 0.001)
    assert await asyncio.gather(call(), call(0), call()) == [1, 1, 1]
