"""The private names of CPython that the package uses. Importing this fails if one is gone.

The hooks that a subclass of asyncio's loop or transports must override or call stay with that
subclass. The extension's counterpart is native/cpython.
"""

import _asyncio
import asyncio
import sys
import threading
from asyncio import base_events, constants, format_helpers, streams
from types import FunctionType
from typing import Any

from wakeful._native import IS_FREE_THREADED


def _private(module: object, name: str) -> Any:
    if not hasattr(module, name):
        raise ImportError(f"wakeful does not know this Python: {module!r} has no {name}")
    return getattr(module, name)


# `asyncio.Task` names only the second once nest_asyncio is applied.
ANY_TASK = (_asyncio.Task, _private(asyncio.tasks, "_PyTask"))

# These keep `sendfile`, and the text of errors, the same as asyncio's.
TRY_NATIVE_SENDFILE = _private(constants, "_SendfileMode").TRY_NATIVE
FALLBACK_SENDFILE = _private(constants, "_SendfileMode").FALLBACK
check_ssl_socket = _private(base_events, "_check_ssl_socket")
_format_callback = _private(format_helpers, "_format_callback_source")

# How concurrent.futures ends its idle threads. atexit's handlers run only after those are joined.
before_threads_are_joined = _private(threading, "_register_atexit")

_private(_asyncio.Task, "_fut_waiter")
_private(_asyncio.Task, "_callbacks")

# What `_streams` and native/cpython/stream_reader.c know of a reader and its protocol.
_STREAM_NAMES = """_buffer _eof _exception _limit _loop _maybe_resume_transport _paused
    _stream_reader _stream_reader_wr _transport _wait_for_data _waiter _wakeup_waiter"""


def _stream_methods() -> dict[str, Any]:
    """The methods that have native shortcuts; or none, if one is not as those expect."""
    of_reader = "feed_data _wakeup_waiter _wait_for_data read readexactly readline readuntil"
    methods = {name: vars(streams.StreamReader).get(name) for name in of_reader.split()}
    for name in "data_received", "_stream_reader":
        methods[name] = vars(streams.StreamReaderProtocol).get(name)
    for method in methods.values():
        function = getattr(method, "fget", method)
        if not isinstance(function, FunctionType) or function.__globals__ is not vars(streams):
            return {}
        used = {name for name in function.__code__.co_names if name.startswith("_")}
        if not used <= set(_STREAM_NAMES.split()):
            return {}
    return methods


# Without a GIL the shortcuts would cost more than they save: to give a reader their class, CPython
# stops every thread.
STREAM_METHODS = {} if IS_FREE_THREADED else _stream_methods()


def main_module_runner() -> Any:
    """What `python -m` calls. The public functions would not run a module in `__main__`."""
    import runpy  # only the launcher needs it

    return _private(runpy, "_run_module_as_main")


def describe_callback(handle: Any, debug: bool) -> Any:
    options = {"debug": debug} if sys.version_info >= (3, 13) else {}
    return _format_callback(handle._callback, handle._args, **options)


def tasks_of(loop: asyncio.AbstractEventLoop) -> set[asyncio.Task[Any]]:
    """Of the running loop, 3.14's `all_tasks` leaves out the tasks that other threads made."""
    running = asyncio._get_running_loop()
    try:
        asyncio._set_running_loop(None)
        return asyncio.all_tasks(loop)
    finally:
        asyncio._set_running_loop(running)


def waiter_of(task: object) -> Any:
    """The future that a task awaits, or None. Dumps and late cancellations follow these links."""
    return getattr(task, "_fut_waiter", None)


def callbacks_of(task: asyncio.Task[Any]) -> list[object]:
    return [callback for callback, _ in task._callbacks or ()]


def awaiters_of(task: asyncio.Task[Any]) -> list[asyncio.Task[Any]]:
    owners = (getattr(callback, "__self__", None) for callback in callbacks_of(task))
    return [owner for owner in owners if owner and waiter_of(owner) is task]


def unread_bytes(protocol: object) -> bytearray:
    """The buffer itself of the protocol's StreamReader, if it has one."""
    is_stream = isinstance(protocol, streams.StreamReaderProtocol)
    reader = getattr(protocol, "_stream_reader", None) if is_stream else None
    return getattr(reader, "_buffer", bytearray())
