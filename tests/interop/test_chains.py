"""Seeded random chains of Python, Lua and C calls, cancelled at random points."""

import asyncio
import random

import pytest

from wakeful import abi
from wakeful.lua import State

CHAINS_PER_SEED = 100

LUA_LINKS = """
    local wk = require "wakeful"
    local ways = {
      function(next) return next() end,
      function(next) return select(2, assert(pcall(next))) end,
      function(next) return wk.timeout(3600, next) end,
      function(next) return coroutine.wrap(next)() end,
      function(next) return wk.scope(function(scope) return scope:spawn(next):join() end) end,
      function(next) return select(2, wk.race(next, function() wk.sleep(3600) end)) end,
      function(next) return wk.map({1}, function() return next() end)[1] end,
    }
    return #ways, function(way, next, note, pause)
      wk.defer(function() pause(); wk.yield(); note("cleanup") end)
      note("start")
      pause()
      return ways[way](next)
    end
"""


class Broken(Exception):
    pass


class Chain:
    """Each link starts, calls the next, and has a cleanup that waits."""

    def __init__(self, generator, lua_links, c_link):
        self.random = generator
        self.lua_links = lua_links
        self.c_link = c_link
        self.kinds = generator.choices([self.python, self.lua, self.c], k=generator.randint(1, 7))
        self.should_fail = generator.random() < 0.2
        self.events = []
        self.c_counts = []

    def call(self, depth=0):
        return self.kinds[depth](depth) if depth < len(self.kinds) else self.end()

    async def pause(self):
        for _ in range(self.random.randrange(3)):
            await asyncio.sleep(0)

    async def end(self):
        await self.pause()
        if self.should_fail:
            raise Broken
        return "end"

    async def python(self, depth):
        self.events.append(("start", depth))
        try:
            await self.pause()
            return await self.call(depth + 1)
        finally:
            await finish(self.pause())
            self.events.append(("cleanup", depth))

    async def lua(self, depth):
        ways, link = self.random.choice(self.lua_links)
        return await link(
            self.random.randint(1, ways),
            lambda *_: self.call(depth + 1),
            lambda event: self.events.append((event, depth)),
            self.pause,
        )

    async def c(self, depth):
        counts = abi.ffi.new("int32_t[3]")
        self.c_counts.append(counts)
        future = self.c_link(abi.future(self.call(depth + 1)), counts)
        if self.random.random() < 0.5:
            future = abi.lib.wk_timeout(abi.handle(), 3600 * abi.lib.WK_SECOND, future)
        return await abi.awaitable(future)


async def finish(cleanup):
    """A `finally` block is not shielded from a cancel that arrives inside it, as wk.defer is."""
    try:
        await cleanup
    except asyncio.CancelledError:
        await asyncio.sleep(0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
async def test_every_cleanup_runs_once_and_before_its_callers(seed, c_link):
    generator = random.Random(seed)
    endings = set()
    async with State(grace=60) as first, State(grace=60, time_slice=None) as second:
        lua_links = [await first.run(LUA_LINKS), await second.run(LUA_LINKS)]
        for number in range(CHAINS_PER_SEED):
            chain = Chain(generator, lua_links, c_link)
            task = asyncio.ensure_future(chain.call())
            for _ in range(generator.randrange(8 * len(chain.kinds))):
                await asyncio.sleep(0)
            task.cancel()
            (outcome,) = await asyncio.gather(task, return_exceptions=True)

            where = f"chain {number}: {[kind.__name__ for kind in chain.kinds]}"
            started = [depth for event, depth in chain.events if event == "start"]
            expected = [("start", depth) for depth in sorted(set(started))]
            expected += [("cleanup", depth) for depth in reversed(started)]
            assert chain.events == expected, where
            for starts, cleanups, drops in chain.c_counts:
                assert (cleanups, drops) == (starts, 1), where
            if not isinstance(outcome, asyncio.CancelledError):
                assert isinstance(outcome, Broken) if chain.should_fail else outcome == "end", where
            endings.add(type(outcome))
    assert endings >= {asyncio.CancelledError, str}
