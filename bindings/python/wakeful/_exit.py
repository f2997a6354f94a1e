"""Closes what a program leaves open, while the interpreter still works."""

import atexit
import time

from wakeful import _native, _registry
from wakeful._local_set import this_thread
from wakeful._registry import open_pools
from wakeful._system import system

_POLL_INTERVAL = 0.005


def _before_exit() -> None:
    try:
        # First, since a worker may be waiting for a call to this thread, which will never run.
        this_thread.open.abandon()
        _close_pools()
    finally:
        while not _native.shut_gate():
            time.sleep(_POLL_INTERVAL)
            _close_pools()  # another thread may have opened one meanwhile


def _close_pools() -> None:
    for pool in list(open_pools):
        pool.close()


def _after_fork() -> None:
    open_pools.clear()
    _registry.forget_loops()
    this_thread.start_afresh()


def install() -> None:
    atexit.register(_before_exit)
    system.after_fork(_after_fork)
