"""How the things that are not copied look from the other language."""

import asyncio
import dataclasses
import functools
from collections.abc import AsyncIterator, Callable, Iterator, MutableMapping
from importlib import resources
from typing import Any

from wakeful.lua import _iterators, _signatures
from wakeful.lua._collector import Collector
from wakeful.lua._glue import Interpreter, Reference

_LOOPS = resources.files("wakeful.lua").joinpath("loops.lua").read_bytes()

# The operations of tables.c.
_GET, _SET, _HAS, _KEYS, _RAW_GET, _RAW_SET, _RAW_HAS, _METHOD = range(8)


class Object(Reference):
    """A Lua coroutine or userdata. All that Python can do is pass it back."""

    __module__ = "wakeful.lua"
    __slots__ = ()


class Function(Reference):
    """A Lua function. Keyword arguments reach it as a table, after the others."""

    __module__ = "wakeful.lua"
    __slots__ = ()

    async def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        """Runs it as a task. Returns None for no result, the only one, or a tuple of several."""
        return await self._start_in_place((*arguments, keywords) if keywords else arguments)

    call_now = Reference._call_now

    async def __aiter__(self) -> AsyncIterator[Any]:
        """Calls the function until its first result is nil, as Lua's `for` does."""
        while True:
            item = await self._start_in_place(())
            if _iterators.first(item) is None:
                return
            yield item


class Table(Object, MutableMapping[Any, Any]):
    """A Lua table itself, and not a copy. Values are converted as they are read or written.

    Reading and writing follow `__index` and `__newindex`. Iteration gives the table's own keys.
    """

    __module__ = "wakeful.lua"
    __slots__ = ()

    async def method(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        """Runs `table:name(...)` as a Function is run."""
        return await self._operate(_METHOD, name, *arguments, *([keywords] if keywords else []))

    def __contains__(self, key: object) -> bool:
        return bool(self._operate(_HAS, key))

    def __getitem__(self, key: object) -> Any:
        value = self._operate(_GET, key)
        if value is None and key not in self:  # else it is wk.null
            raise KeyError(key)
        return value

    def __setitem__(self, key: object, value: object) -> None:
        self._operate(_SET, key, value)

    def __delitem__(self, key: object) -> None:
        if not self._operate(_RAW_HAS, key):
            raise KeyError(key)
        self._operate(_RAW_SET, key, None)

    def __iter__(self) -> Iterator[Any]:
        keys: list[Any] = self._operate(_KEYS)
        return iter(keys)

    def __len__(self) -> int:
        return len(self._operate(_KEYS))

    def __bool__(self) -> bool:
        """True, as in Lua: an object may have all its fields in its class."""
        return True

    def clear(self) -> None:
        """Removes every key, and converts no value as the inherited method would."""
        for key in self:
            self._operate(_RAW_SET, key, None)


class Names(MutableMapping[str, Any]):
    """The names in "globals" or "modules". A script's metatable, as for strict mode, is ignored."""

    def __init__(self, interpreter: Interpreter, table: str) -> None:
        self._interpreter, self._table = interpreter, table

    def _operate(self, operation: int, *arguments: object) -> Any:
        return self._interpreter.table(self._table)._operate(operation, *arguments)

    def __contains__(self, name: object) -> bool:
        return bool(self._operate(_RAW_HAS, name))

    def __getitem__(self, name: str) -> Any:
        value = self._operate(_RAW_GET, name)
        if value is None and name not in self:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__name__}")
        self._operate(_RAW_SET, name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._operate(_KEYS) if isinstance(name, str))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        """Removes every name, and converts no value as the inherited method would."""
        for name in self:
            self[name] = None


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Exposed:
    """What `expose` returns."""

    target: object
    names: frozenset[str]


def expose(target: object, /, *names: str) -> Exposed:
    """Lets Lua read these attributes of `target`, and no others. It comes back as `target`."""
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"an attribute's name is a str, not {type(name).__name__}")
    return Exposed(target, _shared(frozenset(names)))


@functools.lru_cache(maxsize=4096)
def _shared(names: frozenset[str]) -> frozenset[str]:
    """Lua knows an exposed object by its address and that of its names."""
    return names


def connect(interpreter: Interpreter, default: Callable[[Any], object] | None) -> None:
    """Prepares a new interpreter for Python's values."""
    collector = Collector(interpreter, asyncio.get_running_loop())
    native = interpreter.connect(Table, Exposed, default, _signatures.describe, collector)
    interpreter.load(_LOOPS, b"=wakeful/loops").call_now(native, _iterators.iterate)
