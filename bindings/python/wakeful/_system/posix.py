"""Linux, macOS and their like. `windows` has the same names."""

import asyncio
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from wakeful import _native

assert sys.platform != "win32"

import fcntl  # noqa: E402
import termios  # noqa: E402

LIBRARY = "libwakeful.1.dylib" if sys.platform == "darwin" else "libwakeful.so.1"

DUMP_SIGNAL = signal.SIGUSR1

# Whether a file that libwakeful opens has a descriptor that the built-in files can use.
SHARES_FILES = True


def after_fork(function: Callable[[], object]) -> None:
    os.register_at_fork(after_in_child=function)


def hold_during_fork(lock: "threading.RLock") -> None:
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


def fd_of(file: Any) -> int:
    """The file's fd as libwakeful knows it."""
    fd: int = file.fileno()
    return fd


# Waking another loop

duplicate_wakeup_fd, write_wakeup_fd, close_wakeup_fd = os.dup, os.write, os.close


def keep_for_late_signal(reader: socket.socket, writer: socket.socket) -> None:
    """A loop is about to close its self-pipe, which may have been the wakeup fd."""


def wait_readable(fds: list[int], timeout: float | None) -> None:
    longest = 2**31 - 1
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    poller.poll(min(timeout * 1000, longest) if timeout else timeout)


def watch(loop: asyncio.AbstractEventLoop, fd: int, call: Callable[[], None]) -> Callable[[], Any]:
    """Has a loop of any kind make the call while `fd` is readable. Returns what ends that."""
    loop.add_reader(fd, call)
    return lambda: loop.remove_reader(fd)


# Pipes

MOST_CHUNKS = os.sysconf("SC_IOV_MAX")

read, readv, writev = os.read, os.readv, os.writev


def open_pipe(pipe: Any) -> tuple[Any, int]:
    """Returns a file whose fd never blocks, and which closes the pipe; and its type."""
    kind = stat.S_IFMT(os.fstat(pipe.fileno()).st_mode)
    if kind not in (stat.S_IFIFO, stat.S_IFSOCK, stat.S_IFCHR):
        raise ValueError("Pipe transport is only for pipes, sockets and character devices")
    os.set_blocking(pipe.fileno(), False)
    return pipe, kind


def has_peer_left(fd: int) -> bool | None:
    """A writer's fd is readable then, but also if it is open both ways and data has come.

    None means that there is no telling yet.
    """
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    events = dict(poller.poll(0)).get(fd, 0)
    if events == select.POLLIN:
        return not any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))
    return events != 0


# Children

KILL = signal.SIGKILL

Child = _native.Child


def may_be_reaped_at_once(loop: Any) -> bool:
    """Whether the kernel or a signal handler may reap a child before Popen has returned."""
    handler = signal.getsignal(signal.SIGCHLD)
    is_loops_own = callable(handler) and signal.SIGCHLD in loop._signal_handlers
    return handler is not signal.SIG_DFL and not is_loops_own


def start_process(args: Any, options: dict[str, Any]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(args, **options)


def adopt(child: Child, popen: "subprocess.Popen[bytes]") -> None:
    child.adopt(popen.pid)
