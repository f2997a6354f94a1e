"""What a file's next reads will return, as far as its bytes have been fetched.

The standard library's text and buffer objects lose what they have gathered if a read fails halfway,
so a read may begin only once it is sure to finish. They do not say what they hold. So the same
bytes are decoded a second time here, and what each read returns is counted off.

Knowing of too little costs a fetch and nothing else. So it is safe to start afresh at any time.
"""

import codecs
import io
import re
from typing import Any

_BINARY_END = re.compile(b"\n")
_TEXT_ENDS = {
    None: re.compile("\n"),
    "": re.compile("[\r\n]"),
    "\n": re.compile("\n"),
    "\r": re.compile("\r"),
    "\r\n": re.compile("\r\n"),
}


class Lookahead:
    """`known[index:limit]` is sure to come. It is text or bytes, as the file's reads are."""

    def __init__(self, source: object, newline: str | None) -> None:
        is_text = isinstance(source, io.TextIOWrapper)
        self._source: Any = source if is_text else None
        self._newline = newline
        self._decoder: Any = None
        self._empty: Any = "" if is_text else b""
        ends: re.Pattern[Any] = _TEXT_ENDS[newline] if is_text else _BINARY_END
        self.find_end = ends.search
        self.clear()

    def clear(self) -> None:
        """The next bytes need not follow the last."""
        self.known = self._tail = self._empty
        self.index = self.limit = self._waiting = 0
        self._parts: list[Any] = []
        if self._decoder is not None:
            # The flags keep a byte order. The lowest bit of a newline decoder's is a pending "\r".
            flags = self._decoder.getstate()[1]
            self._decoder.setstate((b"", flags if self._newline else flags & ~1))

    def _decode(self, data: bytes) -> Any:
        if self._source is None:
            return data
        if self._decoder is None:
            errors = "replace" if self._source.errors == "strict" else self._source.errors
            decoder = codecs.getincrementaldecoder(self._source.encoding)(errors)
            self._decoder = (
                decoder
                if self._newline
                else io.IncrementalNewlineDecoder(decoder, translate=self._newline is None)
            )
        return self._decoder.decode(data)

    def covers(self, size: int, line_from: int) -> bool:
        """Whether `size` items are known, or an end of line from `line_from` on. -1 is neither."""
        if size >= 0 and line_from >= 0 and self._source is not None:
            # A text's readline always looks at one character, and past a "\r" that may end a line.
            last = self.index + size - 1
            size += size == 0 or (self._newline == "\r\n" and self.known[last : last + 1] == "\r")
        if 0 <= size <= self.limit - self.index or size == 0:
            return True
        return 0 <= line_from < self.limit and bool(
            self.find_end(self.known, self.index + line_from, self.limit)
        )

    def add(self, data: bytes, size: int, line_from: int, margin: int) -> bool:
        """Takes the next bytes, and returns what `covers` then would.

        The last `margin` items do not count. Parts are joined only once they may be enough, so that
        a long line takes linear time.
        """
        part = self._decode(data)
        last_two = self._tail + part  # an end of line may span them
        self._tail = last_two[-1:]
        self._parts.append(part)
        self._waiting += len(part)
        count = max(len(self.known) - self.index, 0) + self._waiting
        may_end_line = 0 <= line_from < count and (margin > 0 or self.find_end(last_two))
        if 0 <= size <= count or may_end_line or self.limit < len(self.known):
            self.settle(margin)
            return self.covers(size, line_from)
        return False

    def settle(self, margin: int) -> None:
        """Makes all that was added known."""
        if self._parts:
            self.known = self._empty.join([self.known[self.index :], *self._parts])
            self._parts.clear()
            self.index = self._waiting = 0
            self.limit = max(len(self.known) - margin, 0)
