"""Lua 5.4 inside Python: each language awaits the other, as tasks of one runtime."""

import importlib.util

if importlib.util.find_spec("wakeful.lua._glue") is None:
    raise ImportError(
        "wakeful was built without Lua 5.4's headers. Install liblua5.4-dev (Debian, Ubuntu),"
        " lua-devel (Fedora) or lua (Arch, Homebrew), and then install wakeful again.",
        name=__name__,
    )

from wakeful.lua._errors import LuaError, LuaMemoryError
from wakeful.lua._state import State, Stats
from wakeful.lua._values import Function, Object, Table, expose

__all__ = ["Function", "LuaError", "LuaMemoryError", "Object", "State", "Stats", "Table", "expose"]
