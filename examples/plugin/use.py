"""Awaits the plugin's future from Python, and from a Lua script that Python runs."""

import primes

import wakeful
import wakeful.lua


async def main() -> None:
    print("Python:", await primes.count_below(1000))
    async with wakeful.lua.State() as lua:
        lua.modules["primes"] = {"count_below": primes.count_below}
        print("Lua in Python:", await lua.run("return require('primes').count_below(1000)"))
    try:
        async with wakeful.timeout(0.01):
            await primes.count_below(10**15)
    except TimeoutError:
        print("stopped by a timeout")


wakeful.run(main())
