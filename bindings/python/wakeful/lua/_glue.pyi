from collections.abc import Callable, Coroutine
from typing import Any, Literal, Self, final

from typing_extensions import disjoint_base

from wakeful import LocalSet
from wakeful.lua._collector import Collector
from wakeful.lua._state import State
from wakeful.lua._values import Exposed, Function, Object, Table

@final
class Interpreter:
    def __new__(
        cls,
        owner: State,
        function_type: type[Function],
        object_type: type[Object],
        local_set: LocalSet,
        name: str | None,
        is_safe: bool,
        memory_limit: int,
        max_tasks: int,
        time_slice: float,
        stuck_limit: float,
        grace: float,
        /,
    ) -> Self: ...
    def load(self, source: bytes, name: bytes, /) -> Function: ...
    def connect(
        self,
        table_type: type[Table],
        exposed_type: type[Exposed],
        default: Callable[[Any], object] | None,
        describe: Callable[[Any], object],
        collector: Collector,
        /,
    ) -> Table: ...
    def table(self, name: str, /) -> Table: ...
    def collect(self, kind: Literal["young", "all", "cycles"], effort: int = 0, /) -> None: ...
    def free(self) -> None: ...
    def stats(self) -> tuple[float, int, int, int]: ...
    def drain(self) -> Coroutine[Any, Any, None]: ...

@disjoint_base
class Reference:
    def _start(self, arguments: tuple[object, ...], /) -> Coroutine[Any, Any, Any]: ...
    def _start_in_place(self, arguments: tuple[object, ...], /) -> Coroutine[Any, Any, Any]: ...
    def _call_now(self, /, *arguments: object, **keywords: object) -> Any: ...
    def _operate(self, operation: int, /, *arguments: object) -> Any: ...
