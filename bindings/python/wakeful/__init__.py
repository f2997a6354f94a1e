"""An asyncio event loop on a single-threaded runtime that C and Lua tasks share."""

from wakeful._native import WrongThreadError

__all__ = [
    "WrongThreadError",
]
