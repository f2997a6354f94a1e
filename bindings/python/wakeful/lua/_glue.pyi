from collections.abc import Coroutine
from typing import Any, Self, final

from typing_extensions import disjoint_base

from wakeful import LocalSet
from wakeful.lua._state import State
from wakeful.lua._values import Function, Object

@final
class Interpreter:
    def __new__(
        cls,
        owner: State,
        function_type: type[Function],
        object_type: type[Object],
        local_set: LocalSet,
        is_safe: bool,
        memory_limit: int,
        time_slice: float,
        stuck_limit: float,
        grace: float,
        /,
    ) -> Self: ...
    def load(self, source: bytes, name: bytes, /) -> Function: ...
    def free(self) -> None: ...
    def memory_used(self) -> int: ...

@disjoint_base
class Reference:
    def _start(self, arguments: tuple[object, ...], /) -> Coroutine[Any, Any, Any]: ...
    def _call_now(self, arguments: tuple[object, ...], /) -> Any: ...
