"""Lua's errors as Python exceptions, and Lua's frames in Python's tracebacks."""

import asyncio
import re
from collections.abc import Collection, Iterator
from types import FrameType, FunctionType, TracebackType

_TRACEBACK_HEADING = "\nstack traceback:\n"
# Frames of C functions have no line, and those of Wakeful's own Lua code have no file to show.
_FRAME = re.compile(r"^\t(?!wakeful/\w+:)(?P<source>.+?):(?P<line>\d+): in (?P<function>.+)$", re.M)
_FUNCTION_NAME = re.compile(r"'(.+)'")


class LuaError(Exception):
    """An error that was raised in Lua. Its traceback holds the Lua frames."""

    __module__ = "wakeful.lua"

    value: object
    """What the script gave to `error`, or None if that cannot be converted."""

    def __init__(self, message: str, value: object = None) -> None:
        super().__init__(message)
        self.value = value


class LuaMemoryError(LuaError, MemoryError):
    """The state reached its memory limit. It stays usable."""

    __module__ = "wakeful.lua"


def from_lua(status: str, message: str, raised: object, files: Collection[str]) -> BaseException:
    """The exception for an error that leaves Lua. `files` are the scripts that have been loaded."""
    text, frames = message, ""
    if _TRACEBACK_HEADING in message:
        text, _, frames = message.rpartition(_TRACEBACK_HEADING)

    error: BaseException
    if isinstance(raised, BaseException):
        error = raised
    elif status == "ECANCELLED":
        error = asyncio.CancelledError()
    elif status == "ETIMEOUT":
        error = TimeoutError(text)
    elif status == "ENOMEM":
        error = LuaMemoryError("the Lua state is out of memory; see its memory_limit")
    else:
        error = LuaError(text, raised)

    # Both languages list the innermost frame first here, and Lua's are outside any that it has.
    traceback = error.__traceback__
    for match in _FRAME.finditer(frames):
        line = int(match["line"])
        frame = _frame(_full_name(match["source"], files), line, _function_name(match["function"]))
        traceback = TracebackType(traceback, frame, -1, line)
    return error.with_traceback(traceback)


def _full_name(source: str, files: Collection[str]) -> str:
    """Lua keeps only the end of a long file name, and Python needs all of it to quote a line."""
    if not source.startswith("..."):
        return source
    matches = [file for file in files if file.endswith(source[3:])]
    return matches[0] if len(matches) == 1 else source


def _function_name(description: str) -> str:
    """Turns "local 'parse'" into "parse", and what has no name into "<main chunk>" and the like."""
    if name := _FUNCTION_NAME.search(description):
        return name[1]
    return "<main chunk>" if description == "main chunk" else "<function>"


def _template() -> Iterator[None]:
    yield


def _frame(file: str, line: int, function: str) -> FrameType:
    # A generator that was never started has a frame with no caller, so it keeps nothing alive.
    code = _template.__code__.replace(
        co_filename=file, co_firstlineno=line, co_name=function, co_qualname=function
    )
    frame: FrameType = FunctionType(code, {})().gi_frame
    return frame
