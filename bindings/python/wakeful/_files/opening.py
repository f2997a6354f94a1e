"""Opening a file: what the built-in `open` does, around a raw file of ours."""

import builtins
import io
import os
import stat
import sys
from collections.abc import Callable, Coroutine, Generator
from operator import index
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, overload

from wakeful._files.access import Access, Kind
from wakeful._files.file import BinaryFile, TextFile
from wakeful._files.raw import RawFile
from wakeful._native import FileStream, finish_on_pool, open_file
from wakeful._system import system

if TYPE_CHECKING:
    from _typeshed import FileDescriptorOrPath, OpenBinaryMode, OpenTextMode

_File = TypeVar("_File", bound=TextFile | BinaryFile)
_Opener = Callable[[Any, int], int]

# WK_FILE_READ and the others, in <wakeful/fs.h>.
_HOW = {"r": 0, "w": 1, "a": 2, "x": 3, "+": 4}

_MOST_KNOWN_SETTINGS = 64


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
    raise _ArgumentsAreValid(flags)


class _Settings:
    """The arguments of `open` other than the file, as the built-in one has accepted them."""

    def __init__(
        self, name: Any, mode: str, buffering: int, encoding: Any, errors: Any, newline: Any
    ) -> None:
        try:
            builtins.open(  # noqa: SIM115
                name, mode, buffering, encoding, errors, newline, True, _stop_before_opening
            )
        except _ArgumentsAreValid as stop:
            (self.flags,) = stop.args
        self.mode, self.buffering = mode, index(buffering)
        self.encoding, self.errors, self.newline = encoding, errors, newline
        self.raw_mode = "".join(letter for letter in _HOW if letter in mode)
        self.how = sum(_HOW[letter] for letter in self.raw_mode)
        self.is_binary = "b" in mode
        one_way = io.BufferedReader if "r" in mode else io.BufferedWriter
        self.buffer_class: Any = io.BufferedRandom if "+" in mode else one_way


_known_settings: dict[tuple[Any, ...], _Settings] = {}


def _settings_for(name: Any, arguments: tuple[Any, ...]) -> _Settings:
    """Checks the arguments the first time, and tells audit hooks of the file every time."""
    try:
        settings = _known_settings.get(arguments)
    except TypeError:
        settings = None
    if settings is None:
        settings = _Settings(name, *arguments)
        # Only the default buffering is kept: another may be a cause for a warning.
        if arguments[1] == -1 and len(_known_settings) < _MOST_KNOWN_SETTINGS:
            _known_settings[arguments] = settings
    else:
        index(arguments[1])  # -1.0 finds the same entry
        sys.audit("open", name, settings.raw_mode, settings.flags)
    return settings


def _default_buffer_size(block_size: int) -> int:
    if sys.version_info >= (3, 14):
        return max(min(block_size, 8 * 1024 * 1024), io.DEFAULT_BUFFER_SIZE)
    return block_size if block_size > 1 else io.DEFAULT_BUFFER_SIZE


def _classify(raw: RawFile) -> Kind:
    facts = os.fstat(raw.fileno())
    if stat.S_ISFIFO(facts.st_mode) or stat.S_ISSOCK(facts.st_mode) or raw.isatty():
        raw.is_pipe = True
        return Kind.PIPE
    # A file of the kernel's, whose reads may wait for an event, claims to be empty.
    return Kind.REMOTE if stat.S_ISREG(facts.st_mode) and facts.st_size > 0 else Kind.OTHER


def _build(raw: RawFile, settings: _Settings, is_local: bool) -> tuple[Any, RawFile, Kind, int]:
    """Returns the top of the stack, its bottom, the kind of file and the size of the buffer."""
    top: Any = raw
    try:
        kind = Kind.LOCAL if is_local else _classify(raw)
        size = settings.buffering
        by_line = size == 1 or (size < 0 and raw.is_pipe and raw.isatty())
        if by_line or size < 0:
            size = _default_buffer_size(raw._blksize)
        if size > 0:
            top = settings.buffer_class(raw, size)
        elif not settings.is_binary:
            raise ValueError("can't have unbuffered text I/O")
        if not settings.is_binary:
            top = io.TextIOWrapper(
                top, settings.encoding, settings.errors, settings.newline, by_line
            )
            top.mode = settings.mode
    except BaseException:
        top.close()
        raise
    return top, raw, kind, size


def _adopt(stream: FileStream, name: Any, mode: str) -> RawFile:
    try:
        raw = RawFile(stream.fileno(), mode, False)
    except BaseException:
        stream.close()
        raise
    raw.owner, raw.name = stream, name
    return raw


def _build_on_pool(settings: _Settings, make_raw: Callable[..., RawFile], *args: object) -> Any:
    return finish_on_pool(lambda: _build(make_raw(*args), settings, False))


async def _open(
    file: Any, arguments: tuple[Any, ...], closefd: bool, opener: _Opener | None
) -> Any:
    if type(file) is not str and isinstance(file, os.PathLike):
        file = os.fspath(file)
    is_ours = isinstance(file, (str, bytes)) and closefd and opener is None
    settings = _settings_for(file if is_ours else "", arguments)
    mode = settings.raw_mode
    if is_ours and system.SHARES_FILES:
        try:
            stream = await open_file(file, settings.how)
            if stream.is_local():
                top, raw, kind, size = _build(_adopt(stream, file, mode), settings, True)
            else:
                top, raw, kind, size = await _build_on_pool(settings, _adopt, stream, file, mode)
        except OSError as error:
            if error.errno is not None:
                error.filename = file
            raise
    else:
        top, raw, kind, size = await _build_on_pool(settings, RawFile, file, mode, closefd, opener)
    access = Access(top, raw, kind, size, settings.newline)
    return BinaryFile(access) if settings.is_binary else TextFile(access)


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
    return Opening(_open(file, (mode, buffering, encoding, errors, newline), closefd, opener))
