"""Cycles through channels, tasks, iterators and other states end, but only once unused."""

import asyncio
import contextlib
import gc
import random
import threading
import weakref

import pytest

import wakeful
from wakeful import abi
from wakeful.lua import LuaError, State, expose

WK = 'local wk = require "wakeful"\n'
HOLD = "local held = ...; return function() return held end"


class Part:
    pass


class Thing:
    def __init__(self):
        self.witness = Part()

    async def stream(self):
        while True:
            yield self

    def items(self):
        while True:
            yield self


async def collect():
    await asyncio.sleep(0)
    gc.collect()


async def collect_until_freed(references):
    """Each collector may need its turn after the other."""
    while any(reference() is not None for reference in references):
        await asyncio.sleep(0.01)
        gc.collect()


def watch(thing):
    """Dies when `thing` is freed. A weak reference to that itself ends once it is known garbage."""
    return weakref.ref(thing.witness)


def released(thing):
    event, loop = asyncio.Event(), asyncio.get_running_loop()
    weakref.finalize(thing.witness, loop.call_soon_threadsafe, event.set)
    return event.wait()


def thing_in_its_channel():
    thing = Thing()
    thing.channel = wakeful.Channel(None)
    thing.channel.try_send(thing)
    return thing


async def test_a_channel_is_one_python_object(lua):
    channel = wakeful.Channel(1)
    assert await lua.run("return ...", channel) is channel
    made = await lua.run(WK + "made = wk.channel(1); return made")
    assert lua.globals["made"] is made


async def test_pythons_cycle_through_a_channel_ends_once_lua_has_let_go(lua):
    thing = thing_in_its_channel()
    thing.again = await lua.run(
        WK
        + """
        local thing; channel, thing = ...
        local inner = wk.channel(1)
        inner:send(thing)
        channel:send {1, "text", {thing = thing}, inner}
        return channel
        """,
        thing.channel,
        thing,
    )
    thing = weakref.ref(thing)
    await lua.run("collectgarbage(); collectgarbage()")
    await collect()
    assert len(thing().channel) == 2
    await lua.run("channel = nil; collectgarbage()")
    await collect()
    assert thing() is None


def test_pythons_cycle_through_a_channel_ends_once_c_has_let_go():
    thing = thing_in_its_channel()
    value = abi.to_value(thing.channel)
    thing = weakref.ref(thing)
    gc.collect()
    assert len(thing().channel) == 1
    abi.lib.wk_value_drop(abi.ffi.addressof(value))
    gc.collect()
    assert thing() is None


def test_a_list_in_a_channel_is_in_use_while_c_has_a_clone_of_it():
    thing = Thing()
    thing.channel = wakeful.Channel(1)
    channel, kept = abi.to_value(thing.channel), abi.to_value([thing])
    clone = abi.ffi.new("wk_value *")
    abi.lib.wk_value_clone(abi.ffi.addressof(kept), clone)
    abi.lib.wk_channel_try_send(abi.lib.wk_channel_from_value(abi.ffi.addressof(channel)), clone)
    abi.lib.wk_value_drop(abi.ffi.addressof(channel))
    thing = weakref.ref(thing)
    gc.collect()
    assert len(thing().channel) == 1
    abi.lib.wk_value_drop(abi.ffi.addressof(kept))
    gc.collect()
    assert thing() is None


# Each makes `get`, a function that gives `thing` back by way of what is being tested.
ROUTES = {
    "local channel": """
        local channel = wk.channel(1)
        channel:send(thing)
        function get() return channel:recv() end""",
    "local channel, after a wait": """
        local channel = wk.channel(1)
        channel:send(1)
        wk.spawn(channel.recv, channel)
        channel:send {thing}
        function get() return channel:recv()[1] end""",
    "shared channel": """
        local channel = wk.channel(1, {shared = true})
        channel:send {{thing}}
        function get() return channel:recv()[1][1] end""",
    "function in a shared channel": """
        local channel = wk.channel(1, {shared = true})
        channel:send(function() return thing, channel end)
        function get() return (channel:recv()()) end""",
    "channel that Python has too": """
        local channel = adopt(thing, wk.channel(1))
        channel:send(thing)
        function get() return channel:recv() end""",
    "channel in a channel": """
        local outer, inner = wk.channel(1, {shared = true}), adopt(thing, wk.channel(1))
        inner:send(thing)
        outer:send {reply = inner}
        function get() return outer:recv().reply:recv() end""",
    "task": """
        local task = wk.spawn(function() return thing end)
        task:join()
        function get() return task:join() end""",
    "failed task": """
        local task = wk.spawn(error, {thing})
        pcall(task.join, task)
        function get() return select(2, pcall(task.join, task))[1] end""",
    "coroutine": """
        local step = coroutine.wrap(function(...) coroutine.yield(); return ... end)
        step(thing)
        function get() return step() end""",
    "table": """
        local object = adopt(thing, setmetatable({thing}, {}))
        function get() return object[1] end""",
    "exposed object": """
        local shown = show(thing)
        function get() return shown end""",
    "iterator": """
        local items = items_of(thing)
        items()
        function get() return items() end""",
    "async iterator": """
        local stream = stream_of(thing)
        stream()
        function get() return stream() end""",
}


def adopt(thing, part):
    thing.part = part
    return part


async def tie(lua, route, thing):
    """Returns a function of `lua` that leads to `thing`."""
    source = WK + "local get, thing, adopt, show, items_of, stream_of = nil, ...\n"
    source += ROUTES[route] + "\nreturn get"
    return await lua.run(source, thing, adopt, expose, Thing.items, Thing.stream)


@pytest.mark.parametrize("route", ROUTES)
async def test_a_cycle_ends_by_any_route_and_one_in_use_does_not(lua, route):
    in_python, in_lua, dropped = things = [Thing(), Thing(), Thing()]
    for thing in things:
        thing.get = await tie(lua, route, thing)
    lua.globals["get"] = in_lua.get
    in_lua, dropped = weakref.ref(in_lua), watch(dropped)
    del thing, things
    await collect_until_freed([dropped])
    assert await in_python.get() is in_python
    assert await lua.run("return get()") is in_lua()


@pytest.mark.parametrize("route", ROUTES)
async def test_a_cycle_ends_by_any_route_in_a_second_state(lua, full_lua, route):
    async def ring():
        first, second = Thing(), Thing()
        first.get = await tie(full_lua, route, second)
        second.get = await tie(lua, route, first)
        return first, second

    in_python = (await ring())[0]
    lua.globals["get"] = (await ring())[1].get
    full_lua.globals["get"] = (await ring())[0].get
    await collect_until_freed([watch(thing) for thing in await ring()])
    assert await (await in_python.get()).get() is in_python
    for state in (lua, full_lua):
        assert isinstance(await (await state.run("return get()")).get(), Thing)


async def test_a_cycle_through_a_lua_error_ends(lua):
    thing = Thing()
    try:
        await lua.run("error(setmetatable({...}, {}))", thing)
    except LuaError as error:
        thing.error = error
    thing = watch(thing)
    await collect()
    assert thing() is None


async def test_no_weak_reference_leads_to_what_is_left_of_a_cycle(lua):
    sessions, proxies = weakref.WeakValueDictionary(), {}
    gc.disable()
    try:
        for name in ("kept", "dropped"):
            sessions[name] = thing = Thing()
            proxies[name] = weakref.proxy(thing)
            thing.itself, thing.get = thing, await lua.run(HOLD, thing)
            if name == "kept":
                lua.globals["kept"] = thing
        ended, witness = asyncio.Event(), watch(thing)
        weakref.finalize(thing, ended.set)
        del thing
        await ended.wait()
        assert witness() is not None  # that takes Python's collector
    finally:
        gc.enable()
    assert (list(sessions), len(sessions)) == (["kept"], 1)
    assert await proxies["kept"].get() is sessions["kept"]
    with pytest.raises(ReferenceError):
        await proxies["dropped"].get()


@pytest.mark.parametrize("finalized", ["session", "part"])
async def test_no_weak_reference_leads_a_finalizer_into_its_cycle(lua, finalized):
    sessions, seen = weakref.WeakSet(), []

    class Finalized:
        def __del__(self):
            seen.append(len(list(sessions)))

    gc.disable()
    try:
        source = "local session, part = ...; return function() return session, part end"
        made = [Finalized() if finalized == "session" else Thing() for _ in range(3)]
        for session in made:
            sessions.add(session)
            session.get = await lua.run(source, session, finalized == "part" and Finalized())
        del session, made
        await collect()
    finally:
        gc.enable()
    assert seen == [0, 0, 0]


async def test_an_iterator_closes_in_its_own_task_while_its_error_is_in_a_cycle(lua):
    tasks, closed = [], asyncio.Event()

    async def stream():
        tasks.append(asyncio.current_task().get_name())
        try:
            yield None
        finally:
            await asyncio.sleep(0)
            tasks.append(asyncio.current_task().get_name())
            closed.set()

    async def fail():
        with pytest.raises(ValueError, match="gave None") as caught:
            await lua.run("local stream = (...)(); stream()", stream)
        caught.value.itself = caught.value

    gc.disable()
    try:
        await fail()
        await lua.run("collectgarbage(); collectgarbage()")
        while not closed.is_set():
            await collect()
    finally:
        gc.enable()
    await collect()
    assert tasks == [tasks[0]] * 2


# Each keeps `held` in the second state in a way that only a walk of its whole heap can see.
KEEPERS = {
    "upvalue": "function kept() return held end",
    "key": "kept = {[held] = true}",
    "metatable": "kept = setmetatable({}, {held})",
    "strings' metatable": "getmetatable('').kept = held",
    "weak key's value": "kept = setmetatable({[_G] = held}, {__mode = 'k'})",
    "weak value's key": "kept = setmetatable({[held] = 1}, {__mode = 'v'})",
    "new coroutine": "kept = coroutine.create(function() return held end)",
    "variable arguments": "kept = coroutine.wrap(function(...) coroutine.yield() end); kept(held)",
    "temporary": "kept = coroutine.wrap(function() print(pop(), coroutine.yield()) end); kept()",
    "local channel": "kept = wk.channel(1); kept:send(held)",
    "shared channel": "kept = wk.channel(1, {shared = true}); kept:send(held)",
    "sleeping task": "wk.spawn(function(...) wk.sleep(3600) end, held)",
    "waiting sender": "local c = wk.channel(1); c:send(1); wk.spawn(c.send, c, held); wk.yield()",
    "cleanup": "wk.spawn(function() wk.defer(function() return held end); wk.sleep(3600) end)",
}


@pytest.mark.parametrize("keeper", KEEPERS)
async def test_a_cycle_that_a_second_state_keeps_stays_whole(lua, full_lua, keeper):
    thing = Thing()
    thing.first, thing.second = await lua.run(HOLD, thing), await full_lua.run(HOLD, thing)
    pop = "local held = ...; local function pop() local it = held; held = nil; return it end\n"
    await full_lua.run(WK + pop + KEEPERS[keeper], thing)
    thing = weakref.ref(thing)
    await collect()
    assert (await thing().first(), await thing().second()) == (thing(), thing())


async def test_a_weak_table_of_a_second_state_keeps_no_cycle(lua, full_lua):
    source = """
        local thing = ...
        by_value = setmetatable({thing}, {__mode = "v"})
        by_key = setmetatable({[thing] = {thing}}, {__mode = "k"})
        return function() return thing end
    """
    thing = Thing()
    thing.first, thing.second = await lua.run(source, thing), await full_lua.run(source, thing)
    thing = watch(thing)
    await collect()
    assert thing() is None


async def test_a_cycle_through_a_channel_of_two_states_ends(lua, full_lua):
    channel, thing = wakeful.Channel(None), Thing()
    for state in (lua, full_lua):
        await state.run("local c, t = ...; c:send(function() return c, t end)", channel, thing)
    thing = weakref.ref(thing)
    await collect()
    assert await channel.try_recv()() == (channel, thing())
    await lua.run("local c = ...; c:send(function() return c end)", channel)
    thing = watch(thing())
    del channel
    await collect_until_freed([thing])


async def test_a_cycle_through_states_on_two_threads_ends_without_pythons_collector(lua):
    with wakeful.LocalPool(1) as pool:
        other = await pool.bind(lambda: State().open())
        kept, dropped = things = Thing(), Thing()
        for thing in things:
            thing.there = await other.call(State.run, HOLD, thing)
            thing.here = await lua.run(HOLD, thing)
        await other.call(State.run, "kept = ...", kept)
        kept, release = weakref.ref(kept), released(dropped)
        del thing, things, dropped
        waiting = asyncio.ensure_future(release)
        while not (await asyncio.wait([waiting], timeout=0.2))[0]:
            await lua.run("")  # a search that met the other state at work is not repeated by itself
        assert await kept().here() is kept()


async def test_a_search_from_another_thread_leaves_a_channels_values_counted(lua):
    fill = """
        channel = wk.channel(math.huge)
        for _ = 1, 100 do channel:send(("x"):rep(10000)) end
        big = {}
        for index = 1, 11000 do big[index] = {} end
        big[#big][1] = ...
    """
    with wakeful.LocalPool(1) as pool:
        other = await pool.bind(lambda: State(memory_limit=2 << 20, busy_limit=60).open())
        thing = Thing()
        thing.there = await other.call(State.run, HOLD, thing)
        thing.here = await lua.run(HOLD, thing)
        await other.call(State.run, WK + fill, thing)
        del thing
        for _ in range(3):
            await collect()  # the walk of that heap runs into its limit
        with pytest.raises(MemoryError):
            await other.call(State.run, "for _ = 1, 100 do channel:send(('x'):rep(10000)) end")


async def test_items_stay_whole_while_another_thread_moves_them_between_channels(lua):
    channels = [wakeful.Channel(None), wakeful.Channel(None)]
    await lua.run("channels = ...", channels)
    for _ in range(20):
        thing = Thing()
        thing.get = await lua.run(HOLD, thing)
        channels[0].try_send(thing)
    values = [abi.to_value(channel) for channel in channels]
    del thing, channels
    ends = [abi.lib.wk_channel_from_value(abi.ffi.addressof(value)) for value in values]
    is_over = threading.Event()

    def move():
        item = abi.ffi.new("wk_value *")
        while not is_over.is_set():
            for source, target in (ends, ends[::-1]):
                while abi.lib.wk_channel_try_recv(source, item) == abi.lib.WK_OK:
                    abi.lib.wk_channel_try_send(target, item)

    moving = asyncio.ensure_future(asyncio.to_thread(move))
    for _ in range(5):
        await collect()
    is_over.set()
    await moving
    for value in values:
        abi.lib.wk_value_drop(abi.ffi.addressof(value))
    for _ in range(20):
        thing = lua.globals["channels"][0].try_recv()
        assert await thing.get() is thing


class Web:
    """Random links between things, directly or by way of states and channels."""

    def __init__(self, states, seed):
        self.states, self.random = states, random.Random(seed)
        self.things = [Thing() for _ in range(30)]
        self.targets = [[] for _ in self.things]
        for number, thing in enumerate(self.things):
            thing.number, thing.links = number, []

    async def link(self, target):
        """Returns what leads to `target`, through up to three steps."""
        for _ in range(self.random.randrange(4)):
            if self.random.random() < 0.7:
                target = await self.random.choice(self.states).run(HOLD, target)
            else:
                channel = wakeful.Channel(1)
                channel.try_send(target)
                target = await self.random.choice(self.states).run("return ...", channel)
        return target

    async def weave(self):
        for _ in range(40):
            source, target = self.random.choices(self.things, k=2)
            source.links.append(await self.link(target))
            self.targets[source.number].append(target.number)

    def reached_from(self, numbers):
        reached = list(numbers)
        for number in reached:
            reached += set(self.targets[number]) - set(reached)
        return set(reached)


async def follow(link):
    while not isinstance(link, Thing):
        if isinstance(link, wakeful.Channel):
            link.try_send(item := link.try_recv())
            link = item
        else:
            link = await link()
    return link


@pytest.mark.parametrize("seed", range(8))
async def test_of_a_random_web_just_what_is_reachable_stays(seed):
    async with contextlib.AsyncExitStack() as stack:
        states = [await stack.enter_async_context(State()) for _ in range(3)]
        web = Web(states, seed)
        await web.weave()
        for number, state in enumerate(states):
            state.globals["root"] = await web.link(web.things[number])
        things = [weakref.ref(thing) for thing in web.things]
        witnesses = [watch(thing) for thing in web.things]
        web.things.clear()
        alive = web.reached_from(range(len(states)))
        garbage = [witness for number, witness in enumerate(witnesses) if number not in alive]
        assert garbage
        await collect_until_freed(garbage)
        for number in alive:
            found = [(await follow(link)).number for link in things[number]().links]
            assert found == web.targets[number]
