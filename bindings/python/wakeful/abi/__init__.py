"""Wakeful's C interface from Python, through CFFI.

`lib` has every function and constant of wakeful.h, and `ffi` its types. They are the same library
that runs the event loop. C's rules apply: what a header says is taken or borrowed is so here too,
and a wrong pointer can crash the process. The functions below join `lib` to Python's own objects.
"""

from collections.abc import Awaitable, Coroutine
from typing import Any

from wakeful.abi import _bridge
from wakeful.abi._cffi import ffi, lib

__all__ = ["awaitable", "ffi", "from_value", "future", "handle", "lib", "to_value"]


def awaitable(c_future: Any) -> Coroutine[Any, Any, Any]:
    """Takes a `wk_future`, which is left empty, and returns a coroutine for its result.

    Cancelling the task that awaits it cancels the future.
    """
    return _bridge.awaitable(_address(c_future, "wk_future"))


def future(python_awaitable: Awaitable[object]) -> Any:
    """Returns a `wk_future` that runs the awaitable as a task of the running loop once polled.

    The future is yours: pass it to a function that takes it, or drop it.
    """
    if not isinstance(python_awaitable, Awaitable):
        raise TypeError(f"expected an awaitable, not {type(python_awaitable).__name__}")
    out = ffi.new("wk_future *")
    _bridge.future(_address(out, "wk_future"), python_awaitable)
    return out[0]


def handle() -> Any:
    """The `wk_handle *` of the running loop's runtime, borrowed until your next `await`."""
    return ffi.cast("wk_handle *", _bridge.handle())


def to_value(data: object) -> Any:
    """Copies `data` into a `wk_value`, which is yours to pass on or drop."""
    out = ffi.new("wk_value *")
    _bridge.to_value(_address(out, "wk_value"), data)
    return out[0]


def from_value(value: Any) -> Any:
    """Copies a `wk_value`, which it borrows, into Python."""
    return _bridge.from_value(_address(value, "wk_value"))


def _address(struct: Any, type_name: str) -> int:
    """The address of a struct of the named type, given as itself or as a pointer to it."""
    c_type = ffi.typeof(struct) if isinstance(struct, ffi.CData) else None
    if c_type is ffi.typeof(type_name):
        struct = ffi.addressof(struct)
    elif c_type is not ffi.typeof(f"{type_name} *") or struct == ffi.NULL:
        raise TypeError(f"expected a {type_name} or a pointer to one, not {struct!r}")
    return int(ffi.cast("uintptr_t", struct))
