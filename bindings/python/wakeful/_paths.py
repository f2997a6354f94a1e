"""Where an extension module finds what it builds against."""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent


def get_include() -> str:
    """The directory that holds wakeful/wakeful.h, wakeful/python.h and wakeful/lua.h."""
    return str(_PACKAGE / "include")


def get_library() -> str:
    """The libwakeful that this package uses, for an extension module to link."""
    name = "libwakeful.1.dylib" if sys.platform == "darwin" else "libwakeful.so.1"
    return str(_PACKAGE / name)
