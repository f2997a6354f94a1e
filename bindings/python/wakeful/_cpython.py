"""The private names of CPython that the package uses. Importing this fails if one is gone.

The hooks that a subclass of asyncio's loop or transports must override or call stay with that
subclass. The extension's counterpart is native/cpython.
"""

import _asyncio
import asyncio
import runpy
import sys
import threading
from asyncio import base_events, constants, format_helpers, sslproto
from typing import Any


def _private(module: object, name: str) -> Any:
    if not hasattr(module, name):
        raise ImportError(f"wakeful does not know this Python: {module!r} has no {name}")
    return getattr(module, name)


# `asyncio.Task` names only the second once nest_asyncio is applied.
ANY_TASK = (_asyncio.Task, _private(asyncio.tasks, "_PyTask"))

# These keep `sendfile`, and the text of errors, the same as asyncio's.
TRY_NATIVE_SENDFILE = _private(constants, "_SendfileMode").TRY_NATIVE
check_ssl_socket = _private(base_events, "_check_ssl_socket")
_format_callback = _private(format_helpers, "_format_callback_source")

# How concurrent.futures ends its idle threads. atexit's handlers run only after those are joined.
before_threads_are_joined = _private(threading, "_register_atexit")

# What `python -m` calls. The public functions would not run a module in `__main__`.
run_module_as_main = _private(runpy, "_run_module_as_main")

_private(_asyncio.Task, "_fut_waiter")
_private(_asyncio.Task, "_callbacks")

# What `take_over_tls` and native/cpython/ssl_protocol.h use.
_TLS_NAMES = """_app_protocol _app_protocol_is_buffer _app_reading_paused _app_transport
    _app_writing_paused _call_eof_received _do_write _incoming _outgoing _ssl_buffer
    _ssl_buffer_view _ssl_writing_paused _sslobj _start_shutdown _state _transport _write_appdata
    _write_backlog"""
_KNOWS_TLS = set(_TLS_NAMES.split()) <= {
    name
    for key, value in vars(sslproto.SSLProtocol).items()
    for name in (key, *(value.__code__.co_names if hasattr(value, "__code__") else ()))
}
_TLS_RECORD_SIZE = 16 * 1024


def describe_callback(handle: Any, debug: bool) -> Any:
    options = {"debug": debug} if sys.version_info >= (3, 13) else {}
    return _format_callback(handle._callback, handle._args, **options)


def waiter_of(task: object) -> Any:
    """The future that a task awaits, or None. Dumps and late cancellations follow these links."""
    return getattr(task, "_fut_waiter", None)


def awaiters_of(task: asyncio.Task[Any]) -> list[asyncio.Task[Any]]:
    owners = (getattr(callback, "__self__", None) for callback, _ in task._callbacks or ())
    return [owner for owner in owners if owner and waiter_of(owner) is task]


def take_over_tls(protocol: object) -> tuple[Any, tuple[Any, ...]] | None:
    """The application's transport and TlsPath's arguments, if this is asyncio's own TLS layer."""
    if type(protocol) is not sslproto.SSLProtocol or not _KNOWS_TLS:
        return None
    tls: Any = protocol
    if type(tls._sslobj) is not sys.modules["ssl"].SSLObject or tls._app_transport is None:
        return None
    # The path has no use for this buffer of 256 KiB. The protocol makes another if asked.
    tls._ssl_buffer = bytearray()
    tls._ssl_buffer_view = memoryview(tls._ssl_buffer)
    engine = tls._sslobj._sslobj
    return tls._app_transport, (
        tls,
        sslproto.SSLProtocolState.WRAPPED,
        sslproto.SSLAgainErrors,
        tls._write_backlog,
        engine.read,
        engine.write,
        tls._incoming,
        tls._incoming.write,
        tls._outgoing,
        tls._outgoing.read,
        _TLS_RECORD_SIZE,
    )
