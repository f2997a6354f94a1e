"""A Lua loop awaits a Python coroutine function. Neither side has a time slice."""

from plain import cost

SCRIPT = """
return function(count)
    local done = 0
    for _ = 1, count do
        done = fetch(done)
    end
    return done
end
"""


async def fetch(number: int) -> int:
    return number + 1


async def with_state(count: int, width: int) -> float:
    from wakeful.lua import State

    async with State(time_slice=None) as lua:
        lua.globals["fetch"] = fetch
        script = await lua.run(SCRIPT)
        return await cost(count, script(count))


async def with_lupa(count: int, width: int) -> float:
    from lupa.lua54 import LuaRuntime

    # The usual glue: Lua yields each awaitable to a Python coroutine, which sends its result back.
    lua = LuaRuntime()
    waiting = lua.eval("function(f) return function(...) return coroutine.yield(f(...)) end end")
    lua.globals().fetch = waiting(fetch)
    script = lua.execute(SCRIPT).coroutine(count)

    async def drive() -> int:
        step = script.send(None)
        while not isinstance(step, int):
            step = script.send(await step)
        return step

    return await cost(count, drive())
