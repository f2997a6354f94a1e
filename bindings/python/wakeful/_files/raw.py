"""The raw file under the standard library's buffers.

It is a whole FileIO, and blocks as one unless it has the bytes at hand or is told to defer. So
results never depend on what was fetched, and `file.buffer` and a finalizer's flush work as usual.
"""

import io
from typing import TYPE_CHECKING, Any

from wakeful._native import FileStream

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


class RawFile(io.FileIO):
    # The interpreter has no quick way into a FileIO's __dict__.
    __slots__ = (
        "defers",
        "fetched",
        "has_moved",
        "is_at_end",
        "is_pipe",
        "outbox",
        "owner",
        "start",
    )

    _blksize: int
    """FileIO's own, by which the built-in `open` sizes its buffer."""

    def __init__(self, file: Any, mode: str, closefd: bool, opener: Any = None) -> None:
        self.owner: FileStream | None = None  # of the descriptor, if it was opened by its path
        self.is_pipe = False
        # The bytes that follow what was read. A regular file's are a copy of those at `start`.
        self.fetched = bytearray()
        self.start = 0
        self.is_at_end = False  # after `fetched`. That holds for one call, since a file may grow.
        self.defers = False  # writes go to `outbox`, and a close leaves the owner open
        self.outbox = bytearray()
        self.has_moved = False  # set by each write and seek
        super().__init__(file, mode, closefd, opener)

    @property
    def closefd(self) -> bool:
        return self.owner is not None or super().closefd

    def check_fetched(self) -> None:
        """Forgets bytes that are not at the descriptor's position, which anyone may move."""
        if not self.is_pipe and (position := self.tell()) != self.start:
            self.forget_fetched()
            self.start = position

    def forget_fetched(self) -> None:
        if not self.is_pipe:
            self.fetched.clear()
            self.is_at_end = False

    def _take(self, size: int) -> bytearray | None:
        if self.closed:
            return None
        if self.fetched:
            self.check_fetched()
        if not self.fetched and not self.is_at_end:
            return None
        taken = self.fetched[:size]
        del self.fetched[:size]
        if taken and not self.is_pipe:
            self.start = super().seek(len(taken), io.SEEK_CUR)
        return taken

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        with memoryview(buffer) as view:
            is_usable = view.c_contiguous and not view.readonly and view.nbytes > 0
            taken = self._take(view.nbytes) if is_usable else None
            if taken is not None:
                view.cast("B")[: len(taken)] = taken
                return len(taken)
        return super().readinto(buffer)

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.readable():
            return super().read(size)  # it raises
        if size is None or size < 0:
            return self.readall()
        taken = self._take(size) if size else None
        return super().read(size) if taken is None else bytes(taken)

    def readall(self) -> bytes:
        taken = bytes(self._take(len(self.fetched)) or b"")
        if self.is_at_end:
            return taken
        rest = super().readall()
        return taken + (rest or b"") if taken else rest

    def write(self, data: "ReadableBuffer", /) -> int:
        self.has_moved = True
        self.forget_fetched()
        if self.defers and not self.closed and self.writable():
            before = len(self.outbox)
            self.outbox += memoryview(data)
            return len(self.outbox) - before
        self.write_outbox()
        return super().write(data)

    def write_outbox(self) -> None:
        while self.outbox:
            del self.outbox[: super().write(self.outbox)]

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self.has_moved = True
        return super().seek(offset, whence)

    def close(self) -> None:
        if self.closed or self.defers:
            super().close()
            return
        try:
            self.write_outbox()
        finally:
            super().close()
            if self.owner is not None:
                self.owner.close()
