"""The life cycle that pipe and datagram transports share.

- A transport is open, then closing, then lost. Only `_lose` makes it lost, and so the protocol gets
  one `connection_lost`, and the file one `close`, however many reasons there are.
- It removes only a reader or writer that it added. Its user may have closed the file, and the
  number may be another's by now.
- Whatever the loop calls for it runs in one context, the transport's own.
"""

import asyncio
import contextvars
import warnings
from asyncio.log import logger
from collections import deque
from collections.abc import Callable
from typing import Any

from wakeful._transport import succeed, water_marks

_HIGH_WATER = 64 * 1024
_DROPPED_WRITES_BEFORE_WARNING = 5


def check_data(data: object) -> None:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"data argument must be a bytes-like object, not {type(data).__name__!r}")


class FdTransport(asyncio.BaseTransport):
    _file: Any = None  # None once it is closed
    _reader: asyncio.Handle | None = None
    _writer: asyncio.Handle | None = None
    _is_started = _is_paused = _is_closing = _is_lost = False

    def __init__(
        self,
        loop: Any,
        file: Any,
        protocol: asyncio.BaseProtocol,
        waiter: asyncio.Future[None] | None,
        extra: dict[str, Any],
    ) -> None:
        super().__init__(extra)
        self._loop = loop
        self._context = contextvars.copy_context()
        self._protocol: Any = protocol
        self._fd: int = file.fileno()
        self._call_soon(protocol.connection_made, self)
        self._call_soon(self._start)
        self._call_soon(succeed, waiter)
        self._file = file

    def __repr__(self) -> str:
        if self._file is None:
            return f"<{type(self).__name__} closed>"
        state = "closing" if self._is_closing else "open"
        reading = "idle" if self._reader is None or self._loop.is_closed() else "polling"
        return f"<{type(self).__name__} {state} fd={self._fd} read={reading}>"

    def __del__(self, warn: Callable[..., None] = warnings.warn) -> None:
        if self._file is not None:
            description = repr(self)
            self._release()
            warn(f"unclosed transport {description}", ResourceWarning, source=self)

    def _call_soon(self, callback: Callable[..., object], *args: object) -> asyncio.Handle:
        handle: asyncio.Handle = self._loop.call_soon(callback, *args, context=self._context)
        return handle

    def get_protocol(self) -> asyncio.BaseProtocol:
        protocol: asyncio.BaseProtocol = self._protocol
        return protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol

    # Reading

    def _start(self) -> None:
        self._is_started = True
        self._update_reader()

    def _update_reader(self) -> None:
        if self._is_paused or self._is_closing or not self._is_started:
            self._remove_reader()
        elif self._reader is None:
            try:
                self._add_reader()
            except (OSError, MemoryError) as error:  # such as at the system's limit on watches
                self._fail(error, "The transport's fd cannot be watched")

    def _add_reader(self) -> None:
        raise NotImplementedError

    def _remove_reader(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None and not reader.cancelled():
            self._loop._remove_reader(self._fd)
            reader.cancel()

    # Closing

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        self._lose(None)

    def _fail(self, error: BaseException, message: str) -> None:
        if not isinstance(error, OSError):
            self._report(error, message)
        elif self._loop.get_debug():
            logger.debug("%r: %s", self, message, exc_info=error)
        self._lose(error)

    def _report(self, error: BaseException, message: str) -> None:
        self._loop.call_exception_handler(
            {"message": message, "exception": error, "transport": self, "protocol": self._protocol}
        )

    def _lose(self, error: BaseException | None) -> None:
        if self._is_lost:
            return
        self._is_closing = self._is_lost = True
        self._stop()
        if self._loop.is_closed():
            self._release()
        else:
            self._call_soon(self._call_connection_lost, error)

    def _stop(self) -> None:
        self._update_reader()

    def _call_connection_lost(self, error: BaseException | None) -> None:
        try:
            self._protocol.connection_lost(error)
        finally:
            self._release()

    def _release(self) -> None:
        file, self._file, self._protocol = self._file, None, None
        self._is_closing = self._is_lost = True
        file.close()


class Receiving(FdTransport):
    """A transport whose protocol may pause reading."""

    def is_reading(self) -> bool:
        return not self._is_paused and not self._is_closing

    def pause_reading(self) -> None:
        self._is_paused = True
        self._update_reader()

    def resume_reading(self) -> None:
        self._is_paused = False
        self._update_reader()


class Sending(FdTransport):
    """A transport with a queue, and flow control. It has a writer while the queue is not empty."""

    _queue: deque[Any]
    _queued_size = 0
    _low_water, _high_water = _HIGH_WATER // 4, _HIGH_WATER
    _is_protocol_paused = False
    _dropped_writes = 0

    def __init__(self, *args: Any) -> None:
        self._queue = deque()
        super().__init__(*args)

    def get_write_buffer_size(self) -> int:
        return self._queued_size

    def get_write_buffer_limits(self) -> tuple[int, int]:
        return self._low_water, self._high_water

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._low_water, self._high_water = water_marks(high, low, _HIGH_WATER)
        self._pause_if_full()

    def _pause_if_full(self) -> None:
        if self._queued_size > self._high_water and not self._is_protocol_paused:
            self._set_protocol_paused(True)

    def _set_protocol_paused(self, is_paused: bool) -> None:
        self._is_protocol_paused = is_paused
        method = "pause_writing" if is_paused else "resume_writing"
        try:
            getattr(self._protocol, method)()
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:
            self._report(error, f"protocol.{method}() failed")

    def _enqueue(self, item: object, size: int) -> None:
        if self._writer is None:
            try:
                self._writer = self._loop._add_writer(
                    self._fd, self._write_ready, context=self._context
                )
            except (OSError, MemoryError) as error:
                self._fail(error, "The transport's fd cannot be watched")
                return
        self._queue.append(item)
        self._queued_size += size
        self._pause_if_full()

    def _drop_write(self) -> None:
        self._dropped_writes += 1
        if self._dropped_writes == _DROPPED_WRITES_BEFORE_WARNING:
            logger.warning("%r drops what is written to it", self)

    def _send_queued(self) -> None:
        raise NotImplementedError

    def _write_ready(self) -> None:
        self._send_queued()
        if self._is_protocol_paused and self._queued_size <= self._low_water and not self._is_lost:
            self._set_protocol_paused(False)  # which may write more, or close the transport
        if not self._queue:
            self._remove_writer()
            if self._is_closing:
                self._lose(None)

    def _remove_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None and not writer.cancelled():
            self._loop._remove_writer(self._fd)

    def close(self) -> None:
        if self._queue and not self._loop.is_closed():
            self._is_closing = True
            self._update_reader()
        else:
            self._lose(None)

    def abort(self) -> None:
        self._lose(None)

    def _stop(self) -> None:
        self._queue.clear()
        self._queued_size = 0
        self._remove_writer()
        super()._stop()
