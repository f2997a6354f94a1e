"""Ticker: the wake callback, for a host that cannot poll a descriptor.

A thread does the polling. The C runtime's own callback would run Python inside a waker, and would
see neither sockets nor timers. The thread and the host take turns, so ticks never nest or pile up.
"""

import queue
import socket
import threading
from collections.abc import Callable
from typing import Self

from wakeful._runtime import Runtime
from wakeful._system import system


class Ticker:
    """Calls `wake(tick)` on a thread of its own whenever `runtime` has work, until `close`.

    `wake` has to arrange for the host to call `tick()` once, and must not wait for the host. That
    runs `runtime.tick(budget_s)`.
    """

    def __init__(
        self,
        runtime: Runtime,
        wake: Callable[[Callable[[], None]], object],
        budget_s: float | None = None,
    ) -> None:
        if not callable(wake):
            raise TypeError(f"wake must be callable, not {type(wake).__name__}")
        self._runtime = runtime
        self._wake = wake
        self._budget_s = budget_s
        self._is_closed = False
        self._timeouts: queue.SimpleQueue[float | None] = queue.SimpleQueue()
        self._timeouts.put(runtime.next_timeout())
        # A duplicate, so that closing the runtime first cannot leave us polling another's number.
        self._watched = system.duplicate_wakeup_fd(runtime.fileno())
        self._closing, self._closer = socket.socketpair()
        self._thread = threading.Thread(target=self._watch, name="wakeful-ticker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Waits until `wake` is not running. A `tick` that is still to come does nothing."""
        if self._is_closed:
            return
        self._is_closed = True
        self._timeouts.put(0)
        # In a forked child the thread is gone, and the socket would wake the parent's.
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._closer.send(b"x")
            self._thread.join()
        system.close_wakeup_fd(self._watched)
        self._closing.close()
        self._closer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _watch(self) -> None:
        fds = [self._watched, self._closing.fileno()]
        while not self._is_closed:
            system.wait_readable(fds, self._timeouts.get())
            if not self._is_closed:
                self._wake(self._tick)

    def _tick(self) -> None:
        if self._is_closed or self._runtime.loop.is_closed():
            return
        try:
            self._runtime.tick(self._budget_s)
        finally:
            self._timeouts.put(self._runtime.next_timeout())
