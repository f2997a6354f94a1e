"""The transport of a child process, which `subprocess.Popen` starts and the core follows.

- Signals go through the core, so sending one never reaps the child or reaches another process.
- Starting takes no task of its own, so one cancellation undoes all of it.
- The exit is announced when the child has ended, after what its pipes held by then. The protocol's
  `connection_lost` comes when the pipes have closed too.
"""

import asyncio
import contextvars
import errno
import functools
import signal
import subprocess
import sys
import warnings
from asyncio.log import logger
from collections.abc import Callable
from typing import Any

from wakeful._pipes import ReadPipeTransport
from wakeful._system import system
from wakeful._transport import succeed

_STDIN = 0


def _before_exec(child: system.Child, users_own: Callable[[], object] | None) -> None:
    child.introduce()
    if users_own is not None:
        users_own()


class _Relay(asyncio.Protocol):
    """The protocol of one of the child's pipes."""

    def __init__(self, owner: "SubprocessTransport", fd: int) -> None:
        self._owner, self._fd = owner, fd

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._owner._pipes[self._fd] = transport

    def data_received(self, data: bytes) -> None:
        owner = self._owner
        if owner._held is None and not owner._calls_queued:  # it overtakes nothing
            owner._protocol.pipe_data_received(self._fd, data)
        else:
            owner._tell(owner._protocol.pipe_data_received, self._fd, data)

    def pause_writing(self) -> None:
        self._owner._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._owner._protocol.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._owner._pipe_closed(self._fd, error)


class SubprocessTransport(asyncio.SubprocessTransport):
    """What `subprocess_exec` and `subprocess_shell` give a protocol."""

    _is_closing = _is_reaped = True  # until there is a child
    _has_exited = _is_finished = False
    _calls_queued = 0
    _returncode: int | None = None
    _loss: ChildProcessError | None = None  # why an ended child has no return code

    def __init__(
        self, loop: Any, protocol: Any, args: Any, extra: dict[str, Any] | None, **options: Any
    ) -> None:
        self._loop = loop
        self._protocol = protocol
        self._context = contextvars.copy_context()
        self._pipes: dict[int, asyncio.BaseTransport] = {}
        self._waiters: dict[asyncio.Future[None], None] = {}  # an ordered set
        # What the protocol is to hear after connection_made, or None once that is queued.
        self._held: list[tuple[Any, ...]] | None = []

        self._may_lose_code = system.may_be_reaped_at_once(loop)
        self._child = system.Child(self._may_lose_code)
        self._popen = self._launch(args, options)
        super().__init__(dict(extra or {}, subprocess=self._popen))
        files = self._popen.stdin, self._popen.stdout, self._popen.stderr
        self._open_files = {fd: file for fd, file in enumerate(files) if file is not None}
        self._is_closing = self._is_reaped = False

    def _launch(self, args: Any, options: dict[str, Any]) -> "subprocess.Popen[bytes]":
        child, popen = self._child, None
        if self._may_lose_code:
            options["preexec_fn"] = functools.partial(
                _before_exec, child, options.get("preexec_fn")
            )
        try:
            popen = system.start_process(args, options)
            system.adopt(child, popen)
            # As work, so that a paused clock does not jump while the child runs.
            table = self._loop._fd_table
            table.add(child.fileno(), False, self._child_ended, (), self._context, False, True)
        except BaseException:
            try:
                if popen is not None:  # nothing would follow it
                    popen.kill()
                    popen.__exit__(None, None, None)
            finally:
                child.close()
            raise
        popen.send_signal = child.kill  # type: ignore[assignment]  # Popen's own would reap
        return popen

    async def _connect(self) -> None:
        loop = self._loop
        files = list(self._open_files.items())
        try:
            for fd, file in files:
                connect = loop.connect_write_pipe if fd == _STDIN else loop.connect_read_pipe
                await connect(functools.partial(_Relay, self, fd), file)
            connected = loop.create_future()
            held, self._held = self._held or [], None
            for call in (self._protocol.connection_made, self), *held, (succeed, connected):
                self._tell(*call)
            await connected
        except BaseException as error:
            will_end = self._close()
            for fd, file in files:
                if fd not in self._pipes:
                    file.close()
            if will_end and isinstance(error, Exception | asyncio.CancelledError):
                await self._wait()
            raise

    def __repr__(self) -> str:
        closed = " closed" if self._is_closing else ""
        state = f"returncode={self._returncode}" if self._has_exited else "running"
        return f"<{type(self).__name__}{closed} pid={self._popen.pid} {state}>"

    def __del__(self, warn: Callable[..., None] = warnings.warn) -> None:
        # The collector may be running on any thread, so the pipes are left to their own finalizers.
        is_unclosed = not self._is_closing and not self._is_finished
        if not self._is_reaped:  # its loop has closed, so the core reaps it without one
            self._kill_if_running()
            self._child.close()
            self._note_end(self._returncode)
        if is_unclosed:
            warn(f"unclosed transport {self!r}", ResourceWarning, source=self)

    def get_protocol(self) -> asyncio.BaseProtocol:
        protocol: asyncio.BaseProtocol = self._protocol
        return protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol

    def get_pid(self) -> int:
        return self._popen.pid

    def get_returncode(self) -> int | None:
        return self._returncode if self._has_exited else None

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    def _tell(self, callback: Callable[..., object], *args: object) -> None:
        if self._held is None:
            self._calls_queued += 1
            self._loop.call_soon(self._run_queued, callback, args, context=self._context)
        else:
            self._held.append((callback, *args))

    def _run_queued(self, callback: Callable[..., object], args: tuple[object, ...]) -> None:
        self._calls_queued -= 1
        callback(*args)

    # Signals and closing

    def send_signal(self, signal: int) -> None:
        if self._is_finished:
            raise ProcessLookupError(errno.ESRCH, f"process {self._popen.pid} has ended")
        self._child.kill(signal)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(system.KILL)

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        if not self._is_closing:
            self._close()

    def _close(self) -> bool:
        self._is_closing = True
        for pipe in self._pipes.values():
            pipe.close()
        return self._kill_if_running()

    def _kill_if_running(self) -> bool:
        """Returns False if the child lives on, as one that has changed its user may."""
        if not self._reap():
            try:
                self._popen.kill()
            except PermissionError:
                return False
        return True

    # The end

    def _reap(self) -> bool:
        """Returns whether the child has ended."""
        if self._is_reaped:
            return True
        try:
            code = self._child.reap()
            if code is None:
                return False
        except ChildProcessError:
            # Its user may have waited through the Popen, which says 0 if it came too late itself.
            code = self._popen.returncode
            if code == 0 and self._may_lose_code:
                code = None
        self._note_end(code)
        return True

    def _note_end(self, code: int | None) -> None:
        self._is_reaped, self._returncode = True, code
        # With None, Popen would wait for the id again. It too marks a lost child with maxsize.
        self._popen.returncode = sys.maxsize if code is None else code

    def _child_ended(self) -> None:
        if self._held is not None and not self._is_closing:
            return  # its pipes cannot be read yet; the fd stays readable for a later turn
        if not self._reap():  # the kernel is about to reap it
            return
        self._loop._remove_reader(self._child.fileno())
        self._child.close()
        try:
            for pipe in self._pipes.values():
                if isinstance(pipe, ReadPipeTransport):
                    pipe._catch_up()
        finally:  # the protocol may have raised
            self._loop.call_soon(self._announce_exit, context=self._context)

    def _announce_exit(self) -> None:
        self._has_exited = True
        if self._returncode is None:
            self._loss = ChildProcessError(
                errno.ECHILD,
                f"process {self._popen.pid} has ended, but the program has reaped it or ignores "
                "SIGCHLD, so its exit code is lost",
            )
            logger.warning("%s", self._loss.strerror)
        elif self._loop.get_debug():
            logger.info("%r exited with return code %r", self, self._returncode)
        try:
            self._tell(self._protocol.process_exited)
            self._finish_if_done()
        finally:
            for waiter in self._waiters:
                succeed(waiter)

    async def _wait(self) -> int | None:
        """What asyncio's `Process.wait` calls."""
        if not self._has_exited:
            waiter = self._loop.create_future()
            self._waiters[waiter] = None
            try:
                await waiter
            finally:
                del self._waiters[waiter]
        return self._returncode

    def _pipe_closed(self, fd: int, error: Exception | None) -> None:
        del self._open_files[fd]
        self._tell(self._protocol.pipe_connection_lost, fd, error)
        self._finish_if_done()

    def _finish_if_done(self) -> None:
        if self._has_exited and not self._open_files:
            self._tell(self._call_connection_lost)

    def _call_connection_lost(self) -> None:
        try:
            self._protocol.connection_lost(self._loss)
        finally:
            self._is_finished = True
            self._protocol = None
