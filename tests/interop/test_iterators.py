"""Python's iterators in Lua's `for`: one task, one context, and closed as the loop is left."""

import asyncio
import contextlib
import contextvars

import pytest

from wakeful.lua import LuaError, expose

WK = 'local wk = require "wakeful";\n'


class Source:
    def __init__(self):
        self.events = []
        self.is_closed = asyncio.Event()

    def plain(self):
        try:
            yield from (1, 2, 3)
        finally:
            self.events.append("closed")

    async def waiting(self):
        try:
            for number in (1, 2, 3):
                yield number
        finally:
            await asyncio.sleep(0)
            self.events.append("closed")
            self.is_closed.set()


EXITS = [
    "for _ in ROWS do end",
    "for _ in ROWS do break end",
    "for _ in ROWS do goto out end ::out::",
    "(function() for _ in ROWS do return end end)()",
    "pcall(function() for _ in ROWS do error 'x' end end)",
    "pcall(coroutine.wrap(function() for _ in ROWS do error 'x' end end))",
    "wk.scope(function(s) for _ in ROWS do s:cancel(); pcall(wk.yield); break end end)",
    "for _ = 1, 1 do for _ in ROWS do for _ in pairs {1} do end break end end",
]


@pytest.mark.parametrize("kind", ["plain", "waiting"])
async def test_a_loop_that_is_left_is_closed_before_python_is_called_again(lua, kind):
    for way in EXITS:
        for rows in ("make()", "made"):
            source = Source()
            make = getattr(source, kind)
            lua.globals.update(make=make, made=make(), record=source.events.append)
            await lua.run(WK + way.replace("ROWS", rows) + "; record 'after'")
            assert source.events == ["closed", "after"], way


@pytest.mark.parametrize("kind", ["plain", "waiting"])
async def test_a_loop_that_is_left_is_closed_before_an_attribute_is_read(lua, kind):
    source = Source()
    script = "local rows, source = ...; for _ in rows() do break end; return source.events"
    assert await lua.run(script, getattr(source, kind), expose(source, "events")) == ["closed"]


@pytest.mark.parametrize("kind", ["plain", "waiting"])
@pytest.mark.parametrize("body", ["return", "error 'x'", "cancel(); wk.sleep(3600)"])
async def test_a_loop_is_closed_before_the_caller_goes_on(lua, kind, body):
    source = Source()
    script = f"{WK}local rows, cancel = ...; for _ in rows do {body} end"
    call = asyncio.ensure_future(lua.run(script, getattr(source, kind)(), lambda: call.cancel()))
    with contextlib.suppress(LuaError, asyncio.CancelledError):
        await call
    assert source.events == ["closed"]


async def test_a_loop_is_closed_while_its_task_waits_in_lua(lua):
    source = Source()
    script = WK + "for _ in ... do break end; wk.sleep(3600)"
    call = asyncio.ensure_future(lua.run(script, source.waiting()))
    await source.is_closed.wait()
    assert call.cancel()


async def test_a_loop_in_an_abandoned_coroutine_is_closed_when_lua_collects_it(lua):
    source = Source()
    script = "coroutine.wrap(function(rows) for _ in rows do coroutine.yield() end end)(...)"
    await lua.run(script, source.waiting())
    await source.is_closed.wait()


async def test_a_loop_in_a_coroutine_goes_on_in_other_tasks(lua):
    source = Source()
    script = """local rows = ...
        return coroutine.wrap(function() for n in rows do coroutine.yield(n) end end)"""
    assert [n async for n in await lua.run(script, source.waiting())] == [1, 2, 3]


async def test_each_loop_over_an_iterable_begins_anew(lua):
    script = "local n, r = 0, ...; for a in r do for b in r do n = n + a * b end end; return n"
    assert await lua.run(script, range(1, 4)) == 36


async def test_a_loop_goes_on_where_calls_have_left_off(lua):
    script = "local rows = ...; local all = {rows()}; for n in rows do all[n] = n end; return all"
    for rows in (Source().plain(), Source().waiting()):
        assert await lua.run(script, rows) == [1, 2, 3]


async def test_an_iterator_keeps_one_task_and_one_context(lua):
    span = contextvars.ContextVar("span")
    span.set("caller")

    def plain():
        token = span.set(f"{span.get()} child")
        try:
            yield span.get()
            yield span.get()
        finally:
            span.reset(token)

    async def waiting():
        task = asyncio.current_task()
        with contextlib.closing(plain()) as items:
            try:
                for item in items:
                    yield item
            finally:
                assert asyncio.current_task() is task

    script = "local s; for item in (...)() do if s then return s, item end s = item end"
    for make in (plain, waiting):
        assert await lua.run(script, make) == ("caller child", "caller child")
    assert span.get() == "caller"


@pytest.mark.parametrize("body", ["", "expired()"], ids=["in a step", "between steps"])
async def test_a_timeout_inside_an_iterator_works(lua, body):
    has_expired = asyncio.Event()

    async def rows():
        try:
            async with asyncio.timeout(0.001):
                yield 1
                await asyncio.Event().wait()
        finally:
            has_expired.set()

    with pytest.raises(TimeoutError):
        await lua.run(
            f"local rows, expired = ...; for _ in rows do {body} end", rows(), has_expired.wait
        )


async def test_cancelling_a_step_cancels_the_iterator_once_and_waits(lua):
    events = []

    async def rows():
        try:
            call.cancel()
            await asyncio.Event().wait()
            yield 1
        finally:
            await asyncio.sleep(0)
            events.append(asyncio.current_task().cancelling())

    call = asyncio.ensure_future(lua.run("for _ in ... do end", rows()))
    with pytest.raises(asyncio.CancelledError):
        await call
    assert events == [1]


async def test_an_error_in_closing_is_raised(lua):
    def plain():
        try:
            yield 1
        finally:
            raise KeyError("in cleanup")

    async def waiting():
        try:
            yield 1
        finally:
            raise KeyError("in cleanup")

    for make in (plain, waiting):
        for after in ("", "require('wakeful').yield()"):
            with pytest.raises(KeyError, match="in cleanup"):
                await lua.run(f"for _ in (...)() do break end {after}", make)


async def test_several_tasks_share_an_iterator(lua):
    script = """local rows, sum = ..., 0
        wk.map({1, 2}, function() for n in rows do sum = sum + n end end)
        return sum"""
    assert await lua.run(WK + script, Source().waiting()) == 6


async def test_call_now_loops_over_a_plain_iterator_only(lua):
    source = Source()
    first = await lua.run("return function(rows) for n in rows do return n end end")
    rows = source.plain()
    assert (first.call_now(rows), source.events) == (1, ["closed"])
    with pytest.raises(LuaError, match="cannot wait"):
        first.call_now(source.waiting())
