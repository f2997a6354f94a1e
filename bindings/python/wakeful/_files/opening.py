"""Opening a file: what the built-in `open` does, around a raw file of ours."""

import builtins
import io
import os
import stat
import sys
from collections.abc import Callable, Coroutine, Generator
from functools import partial
from operator import index
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, overload

from wakeful._files.access import Access, Kind
from wakeful._files.file import BinaryFile, TextFile
from wakeful._files.raw import RawFile
from wakeful._native import FileStream, finish_on_pool, open_file

if TYPE_CHECKING:
    from _typeshed import FileDescriptorOrPath, OpenBinaryMode, OpenTextMode

_File = TypeVar("_File", bound=TextFile | BinaryFile)
_Opener = Callable[[Any, int], int]

# WK_FILE_READ and the others, in <wakeful/fs.h>.
_HOW = {"r": 0, "w": 1, "a": 2, "x": 3, "+": 4}


class Opening(Generic[_File]):
    """Await it for the file, or enter it with `async with` to have the file closed too."""

    __slots__ = ("_file", "_opening")

    def __init__(self, opening: Coroutine[Any, Any, _File]) -> None:
        self._opening = opening
        self._file: _File | None = None

    def __await__(self) -> Generator[Any, None, _File]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> _File:
        if self._file is None:
            self._file = await self._opening
        return self._file

    async def __aexit__(self, *exc_info: object) -> None:
        if self._file is not None:
            await self._file.close()


class _ArgumentsAreValid(Exception):
    pass


def _stop_before_opening(path: object, flags: int) -> NoReturn:
    raise _ArgumentsAreValid


def _default_buffer_size(block_size: int) -> int:
    if sys.version_info >= (3, 14):
        return max(min(block_size, 8 * 1024 * 1024), io.DEFAULT_BUFFER_SIZE)
    return block_size if block_size > 1 else io.DEFAULT_BUFFER_SIZE


def _classify(raw: RawFile) -> Kind:
    if raw.owner is not None and raw.owner.is_local():
        return Kind.LOCAL
    facts = os.fstat(raw.fileno())
    if stat.S_ISFIFO(facts.st_mode) or stat.S_ISSOCK(facts.st_mode) or raw.isatty():
        return Kind.PIPE
    # A file of the kernel's, whose reads may wait for an event, claims to be empty.
    return Kind.REMOTE if stat.S_ISREG(facts.st_mode) and facts.st_size > 0 else Kind.OTHER


def _build(
    make_raw: Callable[[], RawFile], mode: str, buffering: int, text: tuple[Any, ...]
) -> tuple[Any, RawFile, Kind, int]:
    """Returns the top of the stack, its bottom, the kind of file and the size of the buffer."""
    raw = make_raw()
    top: Any = raw
    try:
        kind = _classify(raw)
        raw.is_pipe = kind is Kind.PIPE
        by_line = buffering == 1 or (buffering < 0 and raw.is_pipe and raw.isatty())
        size = _default_buffer_size(raw._blksize) if by_line or buffering < 0 else buffering
        if size > 0 and "+" in mode:
            top = io.BufferedRandom(raw, size)
        elif size > 0:
            top = io.BufferedReader(raw, size) if "r" in mode else io.BufferedWriter(raw, size)
        elif "b" not in mode:
            raise ValueError("can't have unbuffered text I/O")
        if "b" not in mode:
            encoding, errors, newline = text
            top = io.TextIOWrapper(top, encoding, errors, newline, by_line)
            top.mode = mode
    except BaseException:
        top.close()
        raise
    return top, raw, kind, size


def _adopt(stream: FileStream, name: Any, mode: str) -> RawFile:
    try:
        raw = RawFile(stream.fileno(), mode, closefd=False)
    except BaseException:
        stream.close()
        raise
    raw.owner, raw.name = stream, name
    return raw


async def _open(
    file: Any,
    mode: str,
    buffering: int,
    text: tuple[Any, ...],
    closefd: bool,
    opener: _Opener | None,
) -> Any:
    if isinstance(file, os.PathLike):
        file = os.fspath(file)
    is_ours = isinstance(file, (str, bytes)) and closefd and opener is None
    try:
        encoding, errors, newline = text
        name = file if is_ours else ""
        builtins.open(name, mode, buffering, encoding, errors, newline, True, _stop_before_opening)  # noqa: SIM115
    except _ArgumentsAreValid:
        pass
    raw_mode = mode.replace("t", "").replace("b", "")
    settings = (mode, index(buffering), text)
    if is_ours:
        try:
            stream = await open_file(file, sum(map(_HOW.__getitem__, raw_mode)))
            build = partial(_build, partial(_adopt, stream, file, raw_mode), *settings)
            top, raw, kind, size = build() if stream.is_local() else await finish_on_pool(build)
        except OSError as error:
            if error.errno is not None:
                error.filename = file
            raise
    else:
        make_raw = partial(RawFile, file, raw_mode, closefd, opener)
        top, raw, kind, size = await finish_on_pool(partial(_build, make_raw, *settings))
    return (BinaryFile if "b" in mode else TextFile)(Access(top, raw, kind, size, newline))


@overload
def open(
    file: "FileDescriptorOrPath",
    mode: "OpenTextMode" = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: _Opener | None = None,
    *,
    loop: object = None,
    executor: object = None,
) -> Opening[TextFile]: ...
@overload
def open(
    file: "FileDescriptorOrPath",
    mode: "OpenBinaryMode",
    buffering: int = -1,
    encoding: None = None,
    errors: None = None,
    newline: None = None,
    closefd: bool = True,
    opener: _Opener | None = None,
    *,
    loop: object = None,
    executor: object = None,
) -> Opening[BinaryFile]: ...
@overload
def open(
    file: "FileDescriptorOrPath",
    mode: str,
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: _Opener | None = None,
    *,
    loop: object = None,
    executor: object = None,
) -> Opening[Any]: ...
def open(
    file: "FileDescriptorOrPath",
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: _Opener | None = None,
    *,
    loop: object = None,
    executor: object = None,
) -> Opening[Any]:
    """Opens a file as the built-in `open` does, with the interface of `aiofiles.open`.

    `loop` and `executor` are accepted and not used: each call runs on the loop that awaits it.
    """
    return Opening(_open(file, mode, buffering, (encoding, errors, newline), closefd, opener))
