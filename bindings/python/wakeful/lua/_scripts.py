"""Reading scripts and finding modules as the `lua` command does."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from wakeful.lua._errors import LuaError

_FIRST_LINE_COMMENT = re.compile(rb"\A#[^\r\n]*")
_MODULE_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")


def chunk(source: str | bytes, name: str) -> bytes:
    """A script without its byte order mark or `#!` line, and with its line numbers unchanged."""
    if isinstance(source, str):
        source = source.encode()
    elif not isinstance(source, bytes):
        raise TypeError(
            f"Lua source is str or bytes, not {type(source).__name__}; for a file, use run_file"
        )
    if encoding := _wide_encoding(source):
        raise LuaError(f"{name}: the script is saved as {encoding}; save it as UTF-8")
    return _FIRST_LINE_COMMENT.sub(b"", source.removeprefix(codecs.BOM_UTF8))


def _wide_encoding(source: bytes) -> str | None:
    """A script begins with ASCII, so its zero bytes tell even where there is no byte order mark."""
    if re.match(rb"\xff\xfe\0\0|\0\0\xfe\xff|[^\0]\0\0\0|\0\0\0[^\0]", source):
        return "UTF-32"
    return "UTF-16" if re.match(rb"\xff\xfe|\xfe\xff|[^\0]\0|\0[^\0]", source) else None


def find_module(directories: Sequence[Path], name: object) -> tuple[bytes | None, str]:
    """Returns a module's chunk and file, or None and the places where it is not."""
    # Only plain names, so that `require` reads nothing outside the directories.
    if not isinstance(name, str) or not _MODULE_NAME.fullmatch(name):
        return None, "a module's name is words joined by dots"
    stem = name.replace(".", "/")
    files = [folder / end for folder in directories for end in (f"{stem}.lua", f"{stem}/init.lua")]
    for file in files:
        if file.is_file():
            return chunk(file.read_bytes(), str(file)), str(file)
    return None, "\n\t".join(f"no file '{file}'" for file in files) or "the State has no path"
