"""Python and Lua call each other. lupa has no time slice, and ours is off where that is said."""

from collections.abc import Callable
from typing import Any

from plain import cost

INCREMENT = "return function(number) return number + 1 end"

# What plugins do: calls, arithmetic, tables and strings.
COMPUTE = """
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
return function(count)
    local done = 0
    for _ = 1, count do
        local rows, total = {}, 0
        for id = 1, 50 do
            rows[id] = {id = id, name = "row " .. id, price = id * 37 % 11}
        end
        for _, row in ipairs(rows) do
            total = total + row.price + #row.name:upper()
        end
        done = done + (total > 0 and fib(12) == 144 and 1 or 0)
    end
    return done
end
"""

FETCH_LOOP = """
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


async def awaits_with_state(count: int, width: int) -> float:
    """A Lua loop awaits a Python coroutine function, with no time slice."""
    from wakeful.lua import State

    async with State(time_slice=None) as lua:
        lua.globals["fetch"] = fetch
        script = await lua.run(FETCH_LOOP)
        return await cost(count, script(count))


async def awaits_with_lupa(count: int, width: int) -> float:
    from lupa.lua54 import LuaRuntime

    # The usual glue: Lua yields each awaitable to a Python coroutine, which sends its result back.
    lua = LuaRuntime()
    waiting = lua.eval("function(f) return function(...) return coroutine.yield(f(...)) end end")
    lua.globals().fetch = waiting(fetch)
    script = lua.execute(FETCH_LOOP).coroutine(count)

    async def drive() -> int:
        step = script.send(None)
        while not isinstance(step, int):
            step = script.send(await step)
        return step

    return await cost(count, drive())


async def call_plainly(function: Callable[[int], int], count: int) -> int:
    done = 0
    for _ in range(count):
        done = function(done)
    return done


async def awaited_with_state(count: int, width: int) -> float:
    from wakeful.lua import State

    async def call(function: Any) -> int:
        done = 0
        for _ in range(count):
            done = await function(done)
        return done

    async with State() as lua:
        return await cost(count, call(await lua.run(INCREMENT)))


async def calls_with_state(count: int, width: int) -> float:
    from wakeful.lua import State

    async with State() as lua:
        return await cost(count, call_plainly((await lua.run(INCREMENT)).call_now, count))


async def calls_with_lupa(count: int, width: int) -> float:
    from lupa.lua54 import LuaRuntime

    return await cost(count, call_plainly(LuaRuntime().execute(INCREMENT), count))


async def compute(count: int, **options: Any) -> float:
    from wakeful.lua import State

    async with State(**options) as lua:
        return await cost(count, (await lua.run(COMPUTE))(count))


async def computes_with_state(count: int, width: int) -> float:
    return await compute(count, time_slice=None)


async def sliced_with_state(count: int, width: int) -> float:
    return await compute(count)


async def computes_with_lupa(count: int, width: int) -> float:
    from lupa.lua54 import LuaRuntime

    script = LuaRuntime().execute(COMPUTE)

    async def work() -> Any:
        return script(count)

    return await cost(count, work())


def document(rows: int) -> list[dict[str, object]]:
    return [{"id": n, "name": f"row {n}", "tags": ["a", "b"], "note": None} for n in range(rows)]


async def converts_with_state(count: int, width: int) -> float:
    """A document of `width` rows goes to Lua and back. The cost is that of one row."""
    from wakeful.lua import State

    async def work(lua: State, data: object) -> int:
        return sum([len(await lua.run("return ...", data)) for _ in range(count // width)])

    async with State() as lua:
        return await cost(count, work(lua, document(width)))


async def converts_with_lupa(count: int, width: int) -> float:
    from lupa.lua54 import LuaRuntime, lua_type

    def to_python(value: Any) -> Any:
        if lua_type(value) != "table":
            return value
        if len(value):
            return [to_python(item) for item in value.values()]
        return {key: to_python(item) for key, item in value.items()}

    async def work(lua: Any, data: object) -> int:
        rounds = range(count // width)
        return sum(len(to_python(lua.table_from(data, recursive=True))) for _ in rounds)

    return await cost(count, work(LuaRuntime(), document(width)))


awaited_with_lupa = calls_with_lupa
sliced_with_lupa = computes_with_lupa
