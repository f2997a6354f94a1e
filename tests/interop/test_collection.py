"""What Lua has dropped is released, and so are cycles through both languages."""

import asyncio
import gc
import sysconfig
import types
import weakref

import pytest

from wakeful.lua import State


class Thing:
    pass


def released(thing):
    event = asyncio.Event()
    weakref.finalize(thing, event.set)
    return event.wait()


async def test_objects_do_not_pile_up_beside_a_large_heap(lua):
    await lua.run("rules = {}; for n = 1, 30000 do rules[n] = {n} end; collectgarbage()")
    alive = weakref.WeakSet()

    def make():
        alive.add(thing := Thing())
        return thing

    ignore = await lua.run("return function() end")
    for _ in range(2000):  # with no turn of the loop, so no timer helps
        ignore.call_now(make())
    assert len(alive) < 500
    await lua.run("for _ = 1, 2000 do (...)() end", make)
    assert len(alive) < 500


async def test_an_idle_state_releases_even_an_object_that_it_had_kept_long(lua):
    lua.globals["thing"] = thing = Thing()
    release = released(thing)
    del thing
    await lua.run("collectgarbage(); collectgarbage(); thing = nil")
    await release


@pytest.mark.parametrize("holders", [1, 3])
async def test_an_idle_state_releases_what_a_dropped_function_held(lua, holders):
    held = Thing()
    release = released(held)
    for _ in range(holders):  # each goes only in the collection that frees the one before
        holder = Thing()
        holder.function = await lua.run("local held = ...; return function() return held end", held)
        held = holder
    garbage = Thing()
    has_collected = released(garbage)
    lua.globals["garbage"] = garbage
    del garbage
    await lua.run("collectgarbage(); collectgarbage(); garbage = nil")
    await has_collected
    del held, holder
    await release


async def new_session(lua, name="nobody"):
    session = Thing()
    session.callbacks = [
        await lua.run(
            "local session, name = ...; _G[name] = name ~= 'nobody' and session or nil\n"
            "return function() return session end",
            session,
            name,
        )
    ]
    return session


async def test_a_cycle_ends_with_pythons_collection_and_one_in_use_does_not(lua):
    in_python = await new_session(lua)
    in_lua = weakref.ref(await new_session(lua, "kept"))
    by_callback = (await new_session(lua)).callbacks
    dropped = weakref.ref(await new_session(lua))

    plugin = Thing()
    plugin.itself = plugin
    plugin.table = await lua.run("return setmetatable({...}, {})", plugin.__str__)
    plugin = weakref.ref(plugin)

    await asyncio.sleep(0)
    gc.collect()
    assert (dropped(), plugin()) == (None, None)
    assert await in_python.callbacks[0]() is in_python
    assert await in_lua().callbacks[0]() is in_lua()
    assert (await by_callback[0]()).callbacks is by_callback


async def test_a_cycle_may_pass_through_a_class_a_module_or_a_caught_exception(lua):
    hold = await lua.run("return function(held) return function() return held end end")
    catch = await lua.run(
        "return function(...) local _, e = pcall(...); return function() error(e) end end"
    )

    def fail(thing):
        raise ValueError

    async def fail_later(thing):
        await asyncio.sleep(0)
        raise ValueError

    async def cycles():
        instance = type("Plugin", (), {})()
        type(instance).callback = await hold(instance)
        module = types.ModuleType("plugin")
        exec("def handle(): pass", vars(module))
        module.itself, module.callback = module, await hold(module.handle)
        first, second = Thing(), Thing()
        first.callback = await catch(fail, first)
        second.callback = await catch(fail_later, second)
        return [instance, module, first, second]

    kept = await cycles()
    dropped = [weakref.ref(each) for each in await cycles()]
    await asyncio.sleep(0)
    gc.collect()
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        del dropped[:2]  # CPython does not count the references to a class or a module there
    assert [each() for each in dropped] == [None] * len(dropped)
    assert await kept[0].callback() is kept[0]
    assert await kept[1].callback() is kept[1].handle
    for thing in kept[2:]:
        with pytest.raises(ValueError):
            await thing.callback()


async def test_a_cycle_ends_without_pythons_collector(lua):
    gc.disable()
    try:
        session = await new_session(lua)
        session.part = Thing()
        release = released(session.part)
        del session
        await release
    finally:
        gc.enable()


async def test_a_finalizer_in_a_cycle_can_call_lua(lua):
    results = []

    class Session:
        def __del__(self):
            results.append(self.callback.call_now())

    session = Session()
    session.callback = await lua.run("local s = ...; return function() return s and 7 end", session)
    release = released(session)
    del session
    await release
    assert results == [7]


async def test_a_closed_state_is_not_kept_by_its_collector():
    async with State() as lua:
        await lua.run("", Thing())
    lua = weakref.ref(lua)
    await asyncio.sleep(0)
    gc.collect()
    assert lua() is None
