"""Python calls Lua, and Lua calls Python."""

import asyncio
import contextvars
import functools

import pytest

import wakeful
from wakeful.lua import Function, LuaError, Object, State


async def echo(value):
    await asyncio.sleep(0)
    return value


async def test_python_awaits_lua_that_awaits_python_and_sleeps(lua):
    lua.globals["echo"] = echo
    handler = await lua.run("""
        local wk = require "wakeful"
        return function(request) wk.sleep(0.001); return echo(request.ids[2]) + 1 end
    """)
    assert isinstance(handler, Function)
    assert await handler({"ids": [1, 2]}) == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [("", None), ("return 1", 1), ("return 1, nil, 'c'", (1, None, "c")), ("return {1}", [1])],
)
async def test_results_are_none_one_value_or_a_tuple(lua, source, expected):
    assert await lua.run(source) == expected


async def test_a_chunk_is_given_its_arguments(lua):
    assert await lua.run("return select('#', ...), ...", 1, None) == (2, 1, None)


async def test_a_returned_tuple_is_several_results_and_a_list_is_one(lua):
    async def at_once(value):
        return value

    for function in (echo, at_once, lambda value: value):
        lua.globals["pair"] = functools.partial(function, (1, None, 3))
        lua.globals["list"] = functools.partial(function, [1, 2])
        assert await lua.run("return select('#', pair()), pair()") == (3, 1, None, 3)
        assert await lua.run("return select('#', list()), list()") == (1, [1, 2])


async def test_any_awaitable_that_a_function_returns_is_awaited(lua):
    class Custom:
        def __await__(self):
            return echo("custom").__await__()

    future = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_soon(future.set_result, "future")
    makers = [lambda: future, lambda: asyncio.ensure_future(echo("task")), Custom]
    results = await lua.run("local a, b, c = ...; return a(), b(), c()", *makers)
    assert results == ("future", "task", "custom")


async def test_calls_go_both_ways_to_any_depth(lua):
    async def descend(depth):
        return await lua_descend(depth - 1) + 1

    lua.globals["descend"] = descend
    lua_descend = await lua.run("return function(n) return n == 0 and 0 or descend(n) + 1 end")
    assert await lua_descend(1500) == 3000


async def test_a_lua_callback_is_an_async_callable_in_python(lua):
    async def apply(function, items):
        return await asyncio.gather(*map(function, items))

    lua.globals["apply"] = apply
    assert await lua.run("return apply(function(n) return n * n end, {1, 2, 3})") == [1, 4, 9]


async def test_calls_wait_side_by_side(lua):
    lua.globals["meet"] = asyncio.Barrier(50).wait
    handler = await lua.run("return function(n) meet(); return n end")
    assert await asyncio.gather(*map(handler, range(50))) == list(range(50))


async def test_each_awaitable_is_a_task_of_its_own(lua):
    async def own_task():
        return asyncio.current_task()

    first, second = await lua.run("local f = ...; return f(), f()", own_task)
    assert isinstance(first, asyncio.Task)
    assert first.get_loop() is asyncio.get_running_loop()
    assert len({first, second, asyncio.current_task()}) == 3


async def test_waits_pass_through_coroutines_and_pcall(lua):
    lua.globals["echo"] = echo
    assert await lua.run("""
        local items = {}
        for n in coroutine.wrap(function() for i = 1, 3 do coroutine.yield(echo(i)) end end) do
          items[#items + 1] = select(2, pcall(echo, n))
        end
        return items
    """) == [1, 2, 3]


async def test_calls_that_never_wait_do_not_starve_other_tasks():
    stop = asyncio.Event()

    async def should_stop():
        asyncio.get_running_loop().call_soon(stop.set)
        return stop.is_set()

    async with State(time_slice=None) as lua:
        assert await lua.run("for _ = 1, 10000 do if (...)() then return true end end", should_stop)


async def test_a_call_takes_any_number_of_arguments(lua):
    source = "local f, items = ...; return f(table.unpack(items))"
    assert await lua.run(source, max, list(range(1000))) == 999


async def test_a_plain_function_can_be_called_where_lua_cannot_wait(lua):
    assert await lua.run("return (('a b'):gsub('%a', (...)))", str.upper) == "A B"


async def test_an_async_function_is_not_started_where_lua_cannot_wait(lua):
    started = []

    async def record(text):
        started.append(text)

    with pytest.raises(LuaError, match="wait"):
        await lua.run("('a'):gsub('a', (...))", record)
    await asyncio.sleep(0)
    assert started == []


async def test_context_variables_carry_through_lua_and_its_tasks(lua):
    user = contextvars.ContextVar("user")

    async def read_and_change():
        await asyncio.sleep(0)
        name = user.get()
        user.set("changed")
        return name

    handler = await lua.run(
        """
        local wk, read, read_and_change = require "wakeful", ...
        return function()
          return read_and_change(), read(), wk.spawn(read_and_change):join(),
            wk.map({1}, function() return read() end)[1]
        end
        """,
        user.get,
        read_and_change,
    )

    async def request(name):
        user.set(name)
        return {*await handler(), user.get()}

    assert await asyncio.gather(request("ann"), request("bob")) == [{"ann"}, {"bob"}]


async def test_a_channel_is_shared(lua):
    requests, replies = wakeful.Channel(1), wakeful.Channel(1)
    worker = asyncio.ensure_future(
        lua.run(
            """
            local requests, replies = ...
            local reply = {}
            for request in requests.recv, requests do
              reply.sum = request[1] + request[2]
              replies:send(reply)
              reply.sum = "changed after it was sent"
            end
            replies:close()
            """,
            requests,
            replies,
        )
    )
    await requests.send([1, 2])
    await requests.send([3, 4])
    requests.close()
    assert [reply async for reply in replies] == [{"sum": 3}, {"sum": 7}]
    await worker


async def test_a_channel_made_in_lua_works_in_python(lua):
    channel = await lua.run("local ch = require('wakeful').channel(2); ch:send({1}); return ch")
    assert isinstance(channel, wakeful.Channel)
    assert await channel.recv() == [1]


async def test_lua_cannot_receive_none(lua):
    channel = wakeful.Channel(1)
    await channel.send(None)
    with pytest.raises(LuaError, match=r"nil|None"):
        await lua.run("(...):recv()", channel)


async def test_lua_loops_over_an_async_iterator(lua):
    async def pairs(count):
        for number in range(count):
            yield await echo(number), "x"

    source = "local s = ''; for n, x in (...)(3) do s = s .. n .. x end; return s"
    assert await lua.run(source, pairs) == "0x1x2x"


async def test_none_from_an_async_iterator_does_not_end_the_loop_silently(lua):
    async def items():
        yield None

    with pytest.raises(ValueError, match="None"):
        await lua.run("for _ in ... do end", items())


async def test_a_close_variable_closes_an_async_generator(lua):
    events = []

    async def items():
        try:
            while True:
                yield 1
        finally:
            events.append(await echo("closed"))

    source = """
        local items, record = ...
        do
          local stream <close> = items()
          for _ in stream do break end
        end
        record("after")
    """
    await lua.run(source, items, events.append)
    assert events == ["closed", "after"]


async def test_python_loops_over_a_lua_iterator(lua):
    lua.globals["echo"] = echo
    iterator = await lua.run("""
        return coroutine.wrap(function() for i = 1, 3 do coroutine.yield(echo(i), false) end end)
    """)
    assert [item async for item in iterator] == [(1, False), (2, False), (3, False)]


async def test_python_uses_the_state_while_lua_is_calling_it(lua):
    def bump():
        lua.globals["count"] += 1

    assert await lua.run("count = 1; (...)(); return count", bump) == 2


async def test_globals_are_a_mapping(lua):
    lua.globals["answer"] = 41
    await lua.run("answer = answer + 1; function double(n) return 2 * n end")
    assert await lua.globals["double"](lua.globals["answer"]) == 84
    assert {"answer", "double", "string"} <= set(lua.globals)
    assert "_G" in lua.globals
    del lua.globals["answer"]
    assert "answer" not in lua.globals
    with pytest.raises(KeyError):
        lua.globals["answer"]
    with pytest.raises(KeyError):
        del lua.globals["answer"]


async def test_every_global_can_be_read_though_some_cannot_be_copied(full_lua):
    await full_lua.run("Class = {}; Class.__index = Class; by_table = {[{}] = 1}; plain = {1}")
    everything = dict(full_lua.globals)
    assert everything["plain"] == [1]
    assert isinstance(everything["by_table"], Object)
    is_same = "local class, all = ...; return class == Class and all == _G"
    assert await full_lua.run(is_same, everything["Class"], everything["_G"])
    assert dict(full_lua.modules.items())["_G"] == everything["_G"]
    full_lua.globals.clear()
    assert len(full_lua.globals) == 0


async def test_call_now_gives_results_and_errors_with_no_task(lua):
    function = await lua.run("return function(f, ...) return f(...) end", name="plugin.lua")
    same = await lua.run("return function(...) return ... end")
    for arguments in ((1, 2.5, None, True), ("a", 1), ("\N{SNOWMAN}", [1]), tuple(range(300))):
        assert same.call_now(*arguments) == arguments
    assert (same.call_now(), same.call_now(1)) == (None, 1)
    assert function.call_now(lambda: id(asyncio.current_task())) == id(asyncio.current_task())
    assert function.call_now(same.call_now, 5) == 5
    with pytest.raises(ZeroDivisionError):
        function.call_now(divmod, 1, 0)
    with pytest.raises(OverflowError):
        same.call_now(2**63)
    with pytest.raises(LuaError) as caught:
        function.call_now(lua.globals["error"], {"code": 1})
    assert caught.value.value == {"code": 1}


async def test_call_now_raises_if_the_function_would_wait(lua):
    for source in ("require('wakeful').sleep(1)", "(...)(1)"):
        function = await lua.run(f"return function(...) {source} end")
        with pytest.raises(LuaError, match="cannot wait under call_now"):
            function.call_now(echo)
        with pytest.raises(LuaError, match="cannot wait under call_now"):
            await lua.run("(...)()", functools.partial(function.call_now, echo))


async def test_a_tracker_in_the_task_factory_sees_no_exception_that_went_to_lua(lua):
    tracked = []

    def factory(loop, coroutine, **options):
        async def track():
            try:
                return await coroutine
            except Exception as error:
                tracked.append(error)
                raise

        return asyncio.Task(track(), loop=loop, **options)

    async def refuse():
        raise KeyError("handled")

    async def rows():
        yield await refuse()

    asyncio.get_running_loop().set_task_factory(factory)
    source = "local f, rows = ...; return pcall(f) or pcall(function() for _ in rows do end end)"
    assert await lua.run(source, refuse, rows()) is False
    with pytest.raises(KeyError, match="handled"):
        await lua.run("(...)()", refuse)
    assert await lua.run("return (...)(1)", echo) == 1
    assert tracked == []


async def test_lua_calls_that_never_wait_do_not_starve_other_tasks(lua):
    function = await lua.run("return function() end")
    other = asyncio.ensure_future(echo(1))
    for _ in range(1000):
        await function()
    assert other.done()


async def test_a_call_that_cancels_its_caller_still_gives_its_result(lua):
    function = await lua.run("return function(f) return f() end")

    def cancel():
        caller.cancel()
        return asyncio.current_task() is None

    async def work(then):
        results.append(await function(cancel))
        await then()

    async def no_wait():
        pass

    results = []
    await (caller := asyncio.ensure_future(work(no_wait)))
    with pytest.raises(asyncio.CancelledError):
        await (caller := asyncio.ensure_future(work(asyncio.Event().wait)))
    assert results == [True, True]


async def test_endless_recursion_through_call_now_names_its_cause(lua):
    bounce = await lua.run("return function(back) return back() end")

    def back():
        return bounce.call_now(back)

    with pytest.raises((LuaError, RecursionError), match=r"stack overflow|recursion"):
        back()
