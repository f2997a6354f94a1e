"""Where an extension module finds what it builds against."""

from pathlib import Path

from wakeful._system import system

_PACKAGE = Path(__file__).parent


def get_include() -> str:
    """The directory that holds wakeful/wakeful.h, wakeful/python.h and wakeful/lua.h."""
    return str(_PACKAGE / "include")


def get_library() -> str:
    """The libwakeful that this package uses, for an extension module to link."""
    return str(_PACKAGE / system.LIBRARY)
