"""Drives a Wakeful runtime from Tk's main loop."""

import math
import tkinter

import wakeful

BUDGET = 0.004


class Guest:
    """Ticks `runtime` whenever it has work, until `stop`. Its tasks may use widgets freely."""

    def __init__(self, root: tkinter.Tk, runtime: wakeful.Runtime) -> None:
        self._root = root
        self._runtime = runtime
        self._timer: str | None = None
        self._is_stopped = False
        self._watch()

    def stop(self) -> None:
        """Call it before the runtime closes."""
        self._is_stopped = True
        self._unwatch()

    def _watch(self) -> None:
        self._root.tk.createfilehandler(self._runtime.fileno(), tkinter.READABLE, self._tick)
        timeout = self._runtime.next_timeout()
        if timeout is not None:
            self._timer = self._root.after(math.ceil(timeout * 1000), self._tick)

    def _unwatch(self) -> None:
        self._root.tk.deletefilehandler(self._runtime.fileno())
        if self._timer is not None:
            self._root.after_cancel(self._timer)
            self._timer = None

    def _tick(self, *_: object) -> None:
        # Nothing is watched meanwhile, so a modal dialog in a task causes no tick inside this one.
        self._unwatch()
        self._runtime.tick(BUDGET)
        if not self._is_stopped:
            # Tk draws only when it is idle, which tasks that are always ready would prevent.
            self._timer = self._root.after_idle(self._watch)
