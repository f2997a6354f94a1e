"""A tenant: one Lua script, in a state of its own and under its own limits."""

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from catalog import Catalog

import wakeful
import wakeful.lua


class LoadError(Exception):
    """The script cannot be used, for a reason that its author can mend."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 10  # for each request
    memory: int = 64 << 20
    tasks: int = 5000


class Tenant:
    lua: wakeful.lua.State
    handler: wakeful.lua.Function

    def __init__(self, script: Path, limits: Limits, catalog: Catalog) -> None:
        self.script, self.limits, self.catalog = script, limits, catalog
        self.log = logging.getLogger(f"service.{script.stem}")

    async def __aenter__(self) -> Self:
        self.lua, self.handler = await self._load()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.lua.aclose()

    async def call(self, request: object) -> object:
        async with wakeful.timeout(self.limits.seconds):
            return await self.handler(request)

    async def reload(self) -> None:
        """New requests go to the script as it is now, while the old state finishes its own.

        If the script does not load, the old one goes on serving.
        """
        fresh = await self._load()
        old, (self.lua, self.handler) = self.lua, fresh
        await old.aclose(drain=self.limits.seconds)

    async def _load(self) -> tuple[wakeful.lua.State, wakeful.lua.Function]:
        lua = wakeful.lua.State(
            name=self.script.stem,
            memory_limit=self.limits.memory,
            max_tasks=self.limits.tasks,
            path=[self.script.parent],
            default=dict,  # a row of the database arrives as a table
            print=self.log.info,
        )
        async with contextlib.AsyncExitStack() as on_failure:
            await on_failure.enter_async_context(lua)
            lua.modules["service"] = {
                "price_of": self.catalog.price_of,
                "items": self.catalog.items,
            }
            handler = await self._run_script(lua)
            on_failure.pop_all()
        return lua, handler

    async def _run_script(self, lua: wakeful.lua.State) -> wakeful.lua.Function:
        script = self.script
        try:
            async with wakeful.timeout(self.limits.seconds):
                handler = await lua.run_file(script)
        except TimeoutError:
            raise LoadError(f"{script} did not return within {self.limits.seconds:g} s") from None
        except OSError as error:
            raise LoadError(f"cannot read {script}: {error.strerror}") from None
        except wakeful.lua.LuaError as error:
            raise LoadError(str(error)) from None
        except Exception as error:  # from a Python function that the script called
            raise LoadError(f"{script}: {error!r}") from None
        if not isinstance(handler, wakeful.lua.Function):
            raise LoadError(f"{script} must end with: return function(request) ... end")
        return handler
