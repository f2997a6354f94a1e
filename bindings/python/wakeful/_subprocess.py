"""Subprocesses of a program that ignores SIGCHLD, so that the kernel reaps them.

asyncio reports 255 for each, and from 3.12 it fails, losing the output, if one has ended before it
is watched. A pidfd recalls the exit code from Linux 6.15.
"""

import asyncio
import contextlib
import fcntl
import os
import select
import signal
import struct
from asyncio.log import logger
from typing import Any

from wakeful._cpython import SubprocessTransport

# From <linux/pidfd.h>: the request, its mask and the wait status.
_INFO = struct.Struct("Q52xi")
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 1 << 3

_UNKNOWN = 255  # as in asyncio, since a return code of None means that the child runs


def is_reaped_by_kernel() -> bool:
    """Whether SIGCHLD is ignored, on a system where `start` can follow a child."""
    if signal.getsignal(signal.SIGCHLD) is not signal.SIG_IGN:
        return False
    try:
        os.close(os.pidfd_open(os.getpid()))
    except (AttributeError, OSError):
        return False
    return True


def _recall_status(pidfd: int) -> int | None:
    # The pidfd is readable a moment before the reaping, which it reports as a hang-up.
    reaping = select.poll()
    reaping.register(pidfd, select.POLLHUP)
    for patience in (0, 100):
        reaping.poll(patience)
        try:
            info = fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _INFO.pack(_PIDFD_INFO_EXIT, 0))
        except ProcessLookupError:
            continue
        except OSError:
            break
        mask, status = _INFO.unpack(info)
        if mask & _PIDFD_INFO_EXIT:
            return int(status)
    return None


def _report_exit(transport: Any, status: int | None) -> None:
    if status is None:
        logger.warning(
            "SIGCHLD is ignored, so the exit code of child process %d is lost: will report %d",
            transport.get_pid(),
            _UNKNOWN,
        )
    transport._process_exited(_UNKNOWN if status is None else os.waitstatus_to_exitcode(status))


def _finish(loop: Any, transport: Any, pidfd: int) -> None:
    loop._remove_reader(pidfd)
    try:
        with contextlib.suppress(ChildProcessError):  # unless SIGCHLD is no longer ignored
            os.waitid(os.P_PIDFD, pidfd, os.WEXITED | os.WNOHANG)
        status = _recall_status(pidfd)
    finally:
        os.close(pidfd)
    _report_exit(transport, status)


def _wait_for_exit(loop: Any, transport: Any) -> None:
    try:
        pidfd = os.pidfd_open(transport.get_pid())
    except ProcessLookupError:
        loop.call_soon(_report_exit, transport, None)
        return
    try:
        loop._add_reader(pidfd, _finish, loop, transport, pidfd)
    except BaseException:
        os.close(pidfd)
        raise


async def start(loop: Any, *args: Any, **options: Any) -> Any:
    """As the loop's `_make_subprocess_transport`."""
    waiter = loop.create_future()
    transport = SubprocessTransport(loop, *args, waiter=waiter, **options)
    try:
        _wait_for_exit(loop, transport)
    except BaseException:
        transport.close()
        raise
    try:
        await waiter
    except (Exception, asyncio.CancelledError):
        transport.close()
        await transport._wait()
        raise
    return transport
