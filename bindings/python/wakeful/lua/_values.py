"""How the things that are not copied look from the other language."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, MutableMapping
from typing import Any

from wakeful.lua._glue import Reference


class Object(Reference):
    """A Lua coroutine, userdata or uncopied table. All that Python can do is pass it back."""

    __module__ = "wakeful.lua"
    __slots__ = ()


class Function(Reference):
    """A Lua function. Each call runs as a task of its state."""

    __module__ = "wakeful.lua"
    __slots__ = ()

    async def __call__(self, *arguments: object) -> Any:
        """Returns None for no result, the result if there is one, and a tuple of several."""
        return await self._start(arguments)

    async def __aiter__(self) -> AsyncIterator[Any]:
        """Calls the function until its first result is nil, as Lua's `for` does."""
        while True:
            item = await self._start(())
            if _first(item) is None:
                return
            yield item


class Table(MutableMapping[str, Any]):
    """A live view of the names in a Lua table. Values are converted as they are read or written."""

    def __init__(self, accessors: dict[str, Function]) -> None:
        self._accessors = accessors

    def __contains__(self, name: object) -> bool:
        return bool(self._accessors["has"]._call_now((name,)))

    def __getitem__(self, name: str) -> Any:
        value = self._accessors["get"]._call_now((name,))
        if value is None:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a name is a str, not {type(name).__name__}")
        self._accessors["set"]._call_now((name, value))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        names: list[str] = self._accessors["names"]._call_now(())
        return iter(names)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        """Removes every name, and converts no value as the inherited method would."""
        for name in self:
            self._accessors["set"]._call_now((name, None))


def iterate(iterable: object) -> dict[str, Callable[[], object]]:
    """The functions with which Lua loops over an async iterable, and closes it."""
    if not isinstance(iterable, AsyncIterable):
        raise TypeError(
            f"Lua cannot call or close a Python {type(iterable).__name__}: it can only pass it on"
        )
    iterator = aiter(iterable)

    async def advance() -> object:
        try:
            item = await anext(iterator)
        except StopAsyncIteration:
            return None
        if _first(item) is None:
            raise ValueError("an async iterator gave None, which would end the loop in Lua")
        return item

    async def close() -> None:
        if aclose := getattr(iterator, "aclose", None):
            await aclose()

    return {"advance": advance, "close": close}


def _first(results: object) -> object:
    return next(iter(results), None) if type(results) is tuple else results
