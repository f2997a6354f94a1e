"""Windows. `posix` has the same names, and says what each is for.

An fd is a HANDLE or a SOCKET here, as it is to libwakeful, and never one of the C runtime.
"""

import asyncio
import os
import select
import signal
import socket
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

assert sys.platform == "win32"

from wakeful._system.windows_children import Child, adopt, start_process  # noqa: E402
from wakeful._system.windows_pipes import (  # noqa: E402
    fd_of,
    has_peer_left,
    open_pipe,
    read,
    readv,
    writev,
)

__all__ = [
    "Child",
    "adopt",
    "fd_of",
    "has_peer_left",
    "open_pipe",
    "read",
    "readv",
    "start_process",
    "writev",
]

LIBRARY = "libwakeful.dll"
DUMP_SIGNAL = signal.SIGBREAK
SHARES_FILES = False
MOST_CHUNKS = 1024
KILL = signal.SIGTERM


def after_fork(function: Callable[[], object]) -> None:
    pass


def hold_during_fork(lock: object) -> None:
    pass


def may_be_reaped_at_once(loop: Any) -> bool:
    return False


# Waking another loop

duplicate_wakeup_fd, close_wakeup_fd = socket.dup, socket.close


def write_wakeup_fd(fd: int, data: bytes) -> None:
    """`signal.set_wakeup_fd` takes a socket, or else an fd of the C runtime."""
    try:
        sock = socket.socket(fileno=fd)
    except OSError:
        os.write(fd, data)
        return
    try:
        sock.send(data)
    finally:
        sock.detach()


_kept_self_pipe: list[int] = []


def keep_for_late_signal(reader: socket.socket, writer: socket.socket) -> None:
    """Ctrl-C comes on a thread of its own, which first flags the signal and then sends to the
    wakeup fd. A busy loop can end in between, so the main thread's last pair stays open."""
    if threading.current_thread() is threading.main_thread():
        while _kept_self_pipe:
            socket.close(_kept_self_pipe.pop())
        _kept_self_pipe.extend((socket.dup(reader.fileno()), writer.detach()))


def wait_readable(fds: list[int], timeout: float | None) -> None:
    longest = 2**31 // 1000
    select.select(fds, [], [], timeout and min(timeout, longest))


def watch(loop: asyncio.AbstractEventLoop, fd: int, call: Callable[[], None]) -> Callable[[], Any]:
    if isinstance(loop, asyncio.ProactorEventLoop):
        watching = weakref.proxy(_ProactorWatch(loop, fd, call))  # only the loop keeps it alive
        return lambda: watching.stop()
    loop.add_reader(fd, call)
    return lambda: loop.remove_reader(fd)


class _ProactorWatch:
    """That loop has no readers. A receive of no bytes ends once there are some, and takes none."""

    def __init__(self, loop: Any, fd: int, call: Callable[[], None]) -> None:
        self._loop = loop
        self._call: Callable[[], None] | None = call
        self._socket = socket.socket(fileno=socket.dup(fd))
        self._receive()

    def __del__(self) -> None:
        self._socket.close()

    def _receive(self) -> None:
        self._receiving = self._loop._proactor.recv(self._socket, 0)
        self._receiving.add_done_callback(self._arrived)

    def _arrived(self, receiving: asyncio.Future[bytes]) -> None:
        if receiving.cancelled() or receiving.exception() or self._call is None:
            return
        try:
            self._call()
        finally:
            if self._call is not None:
                self._receive()

    def stop(self) -> None:
        self._call = None
        self._receiving.cancel()
