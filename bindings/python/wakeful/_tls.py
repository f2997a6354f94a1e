"""The TLS transport: its handshake, shutdown and flow control. The data path is native.

It runs an `ssl.SSLObject` over any stream transport, its carrier, which may be another of its kind.
The carrier buffers what is written, so there is one write buffer and the protocol sees its size.
The protocol hears of the end once, when the carrier has gone.
"""

import asyncio
import contextlib
import contextvars
import enum
import ssl
from asyncio import constants
from asyncio.log import logger
from collections import deque
from collections.abc import Callable
from typing import Any

from wakeful import _cpython, _native
from wakeful._transport import report_fatal_error, succeed, water_marks

_AGAIN = (ssl.SSLWantReadError, ssl.SSLSyscallError)
_RECORD_SIZE = 16 * 1024
_WRITE_HIGH_WATER = constants.FLOW_CONTROL_HIGH_WATER_SSL_WRITE * 1024
_READ_HIGH_WATER = constants.FLOW_CONTROL_HIGH_WATER_SSL_READ * 1024

# How long a peer that goes on sending gets to read our last bytes. A close with unread input is a
# reset, which may destroy them.
_LINGER = 1.0


class _Stage(enum.Enum):
    HANDSHAKE = "handshake"
    OPEN = "open"
    FLUSHING = "flushing"  # closing, with the close_notify still to send
    SHUTDOWN = "shutdown"  # waiting for the peer's
    CLOSED = "closed"  # waiting for the carrier to go, or gone


def _timeout(name: str, seconds: float | None, default: float) -> float:
    if seconds is not None and seconds <= 0:
        raise ValueError(f"{name} should be a positive number, got {seconds}")
    return default if seconds is None else seconds


def _default_context(server_side: bool, server_hostname: str | None) -> ssl.SSLContext:
    if server_side:
        raise ValueError("Server side SSL needs a valid SSLContext")
    context = ssl.create_default_context()
    if not server_hostname:
        context.check_hostname = False
    return context


class CarrierProtocol(_native.Inlet, asyncio.Protocol):
    """Passes the carrier's calls on to the TLS transport."""

    def __init__(self, tls: "SSLTransport") -> None:
        vars(self).update(
            connection_made=tls._begin,
            eof_received=tls._eof_arrived,
            pause_writing=tls._carrier_filled,
            resume_writing=tls._carrier_drained,
            connection_lost=tls._carrier_lost,
        )


class SSLTransport(_native.Tls):
    """What a protocol gets for `ssl=`, and from `start_tls`."""

    # asyncio's sendfile reads the second, and aiohttp the first.
    _start_tls_compatible = True
    _sendfile_compatible = _cpython.FALLBACK_SENDFILE

    # Until something fills the __dict__, the interpreter finds `write` without a look at it.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_backlog",
        "_backlog_size",
        "_carrier",
        "_context",
        "_displaced",
        "_dropped_writes",
        "_error",
        "_handshake_timeout",
        "_has_ended",
        "_incoming",
        "_is_carrier_gone",
        "_is_connected",
        "_is_lingering",
        "_is_throttled",
        "_outgoing",
        "_read_limits",
        "_shutdown_timeout",
        "_ssl",
        "_stage",
        "_timer",
        "_waiter",
        "_was_told_of_eof",
        "_writable",
    )

    _is_lent = False  # to a sendfile

    def __init__(
        self,
        loop: Any,
        protocol: asyncio.BaseProtocol,
        sslcontext: ssl.SSLContext | None,
        waiter: asyncio.Future[None] | None = None,
        *,
        server_side: bool = False,
        server_hostname: str | None = None,
        ssl_handshake_timeout: float | None = None,
        ssl_shutdown_timeout: float | None = None,
    ) -> None:
        self._handshake_timeout = _timeout(
            "ssl_handshake_timeout", ssl_handshake_timeout, constants.SSL_HANDSHAKE_TIMEOUT
        )
        self._shutdown_timeout = _timeout(
            "ssl_shutdown_timeout", ssl_shutdown_timeout, constants.SSL_SHUTDOWN_TIMEOUT
        )
        sslcontext = sslcontext or _default_context(server_side, server_hostname)
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = None if server_side else server_hostname or None
        tls = sslcontext.wrap_bio(incoming, outgoing, server_side=server_side, server_hostname=name)
        self._ssl: Any = tls
        self._incoming, self._outgoing = incoming, outgoing
        self._carrier: Any = None
        self._loop = loop
        self._extra = {"sslcontext": sslcontext}
        self._context: contextvars.Context | None = None
        self._stage = _Stage.HANDSHAKE
        self._waiter = waiter
        self._timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None
        self._is_connected = False  # the protocol is owed a connection_lost
        self._has_ended = False  # the carrier will bring no more
        self._is_carrier_gone = self._was_told_of_eof = self._is_lingering = False

        self._read_limits = water_marks(None, None, _READ_HIGH_WATER)
        self._is_throttled = False  # we have paused the carrier

        self._low_water, self._high_water = water_marks(None, None, _WRITE_HIGH_WATER)
        self._protocol_paused = False
        self._backlog: deque[bytes] = deque()  # plain text that waits for a renegotiation
        self._backlog_size = self._dropped_writes = 0
        self._writable: asyncio.Future[None] | None = None  # what a sendfile waits for
        self._displaced: Any = None  # a protocol that the carrier paused before start_tls
        self.set_protocol(protocol)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._stage.value} over {self._carrier!r}>"

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name in self._extra or self._carrier is None:
            return self._extra.get(name, default)
        return self._carrier.get_extra_info(name, default)

    def get_protocol(self) -> asyncio.BaseProtocol:
        protocol: asyncio.BaseProtocol = self._protocol
        return protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = protocol
        self._buffered = isinstance(protocol, asyncio.BufferedProtocol)

    def _call_soon(self, callback: Callable[..., object], *args: object) -> None:
        self._loop.call_soon(callback, *args, context=self._context)

    def _set_timer(self, delay: float, callback: Callable[..., object], *args: object) -> None:
        self._cancel_timer()
        self._timer = self._loop.call_later(delay, callback, *args, context=self._context)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _attempt(self, step: Callable[[], object], message: str) -> None:
        try:
            step()
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:
            self._fatal_error(error, message)

    def _send_records(self) -> None:
        if records := self._outgoing.read():
            self._carrier.write(records)

    # The handshake

    def _ride(self, carrier: Any) -> None:
        self._carrier = carrier
        tls, incoming, outgoing = self._ssl, self._incoming, self._outgoing
        self._set_parts(
            *(tls.read, tls.write, tls.pending, incoming, incoming.write, outgoing, outgoing.read),
            *(carrier.write, carrier.writelines, carrier.is_closing, _AGAIN),
        )
        self._context = getattr(carrier, "_context", None)
        self._watch_carrier()

    def _begin(self, _carrier: asyncio.BaseTransport) -> None:
        if self._stage is _Stage.HANDSHAKE:
            self._set_timer(self._handshake_timeout, self._handshake_timed_out)
            self._attempt(self._shake_hands, "SSL handshake failed")

    def _handshake_timed_out(self) -> None:
        problem = f"SSL handshake is taking longer than {self._handshake_timeout} seconds"
        self._fatal_error(ConnectionAbortedError(f"{problem}: aborting the connection"))

    def _shake_hands(self) -> None:
        tls = self._ssl
        try:
            tls.do_handshake()
        except _AGAIN:
            self._send_records()
            return
        self._send_records()
        self._cancel_timer()
        self._extra.update(
            peercert=tls.getpeercert(),
            cipher=tls.cipher(),
            compression=tls.compression(),
            ssl_object=tls,
        )
        if tls.version() == "TLSv1.3" and "CCM" not in self._extra["cipher"][0]:
            self._overhead = 17  # the content's type, and a tag of 16 bytes
        if self._loop.get_debug():
            logger.debug("%r: SSL handshake is complete", self)
        self._stage = _Stage.OPEN
        self._can_read = self._can_write = True
        is_upgrade, self._is_connected = self._is_connected, True
        if not is_upgrade:
            self._protocol.connection_made(self)
        succeed(self._waiter)
        self._waiter = None
        if is_upgrade:  # start_tls returns first, so that the protocol answers on this transport
            self._call_soon(self._deliver)
        else:
            self._deliver()

    # Reading

    def is_reading(self) -> bool:
        return not self._paused and not self._closing

    def pause_reading(self) -> None:
        self._paused = True

    def resume_reading(self) -> None:
        if self._paused:
            self._paused = False
            if self._can_read:
                self._call_soon(self._deliver)

    def get_read_buffer_size(self) -> int:
        """Returns the number of bytes that wait to be decrypted."""
        return self._incoming.pending

    def get_read_buffer_limits(self) -> tuple[int, int]:
        return self._read_limits

    def set_read_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        """Sets how much is taken from the carrier while reading is paused."""
        self._read_limits = water_marks(high, low, _READ_HIGH_WATER)
        if self._can_read:
            self._throttle()

    def _throttle(self) -> None:
        low, high = self._read_limits
        size = self._incoming.pending
        if size > low if self._is_throttled else size >= max(high, 1):
            self._is_throttled = self._needs_attention = True
            self._carrier.pause_reading()
        elif self._is_throttled:
            self._is_throttled = False
            self._carrier.resume_reading()

    def _after_reading(self) -> None:
        """Does what input calls for, other than its delivery."""
        if self._stage is _Stage.HANDSHAKE:
            self._attempt(self._shake_hands, "SSL handshake failed")
        elif self._stage is _Stage.OPEN:
            if self._backlog:
                self._write_backlog()
                self._resume_writers()
            if self._has_ended and not self._paused:
                self._close_notify_arrived()  # as in asyncio, a bare end counts as one
            elif self._stage is _Stage.OPEN:
                self._throttle()
            self._needs_attention = self._is_throttled or self._has_ended or bool(self._backlog)
        elif self._stage is not _Stage.CLOSED:
            self._shut_down()

    def _eof_arrived(self) -> bool:
        self._has_ended = self._needs_attention = True
        if self._stage is _Stage.HANDSHAKE:
            self._fatal_error(ConnectionResetError("the peer closed during the SSL handshake"))
        else:
            self._deliver()
        # A paused protocol has more to read, and may answer it.
        return self._stage is _Stage.OPEN and bool(self._carrier.can_write_eof())

    def _tell_of_eof(self) -> None:
        if not self._was_told_of_eof:
            self._was_told_of_eof = True
            self._attempt(self._call_eof_received, "Error calling eof_received()")

    def _call_eof_received(self) -> None:
        if self._protocol.eof_received():
            logger.warning("returning true from eof_received() has no effect when using ssl")

    # Writing

    def can_write_eof(self) -> bool:
        return False

    def write_eof(self) -> None:
        raise NotImplementedError("a TLS transport cannot be half closed; use close()")

    def get_write_buffer_size(self) -> int:
        carried: int = 0 if self._carrier is None else self._carrier.get_write_buffer_size()
        return carried + self._backlog_size

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._low_water, self._high_water = water_marks(high, low, _WRITE_HIGH_WATER)
        if not self._closing:
            self._watch_carrier()
            self._maybe_pause_protocol()

    def _watch_carrier(self) -> None:
        """Has the carrier say whenever its buffer crosses our low-water mark."""
        self._carrier.set_write_buffer_limits(self._low_water, self._low_water)

    def _carrier_filled(self) -> None:
        self._is_congested = True

    def _carrier_drained(self) -> None:
        self._is_congested = False
        displaced, self._displaced = self._displaced, None
        if displaced is not None:
            displaced.resume_writing()
        self._resume_writers()

    def _resume_writers(self) -> None:
        self._maybe_resume_protocol()
        succeed(self._writable)

    async def _until_writable(self) -> None:
        while not self.is_closing() and self.get_write_buffer_size() > self._low_water:
            self._writable = self._loop.create_future()
            try:
                await self._writable
            finally:
                self._writable = None
        if self.is_closing():
            raise ConnectionError("the transport was closed during sendfile")

    def _write_later(self, data: Any) -> None:
        if self._closing:
            self._dropped_writes += 1
            if self._dropped_writes > constants.LOG_THRESHOLD_FOR_CONNLOST_WRITES:
                logger.warning("SSL connection is closed")
        elif self._is_carrier_gone:
            self._force_close(ConnectionResetError("the peer has closed the connection"))
        else:
            self._backlog.append(bytes(data))
            self._backlog_size += len(self._backlog[-1])
            self._can_write, self._needs_attention = False, True

    def _write_backlog(self) -> None:
        while self._backlog:
            data = self._backlog.popleft()
            done = self._encrypt(data)
            self._backlog_size -= done
            if done < len(data):
                self._backlog.appendleft(data[done:])
                return
        self._can_write = self._stage is _Stage.OPEN

    # Closing

    def close(self) -> None:
        if self._stage is _Stage.HANDSHAKE:
            self._force_close(None)
        elif self._stage is _Stage.OPEN:
            self._enter(_Stage.FLUSHING)
            unsent = self.get_write_buffer_size()
            self._set_timer(self._shutdown_timeout, self._check_shutdown, unsent)
            self._carrier.resume_reading()  # whoever paused it: the peer's answer has to come in
            self._attempt(self._shut_down, "Fatal error on SSL protocol")
        elif self._carrier is None:
            self._extra.pop("ssl_object", None)  # its user may keep the transport for long

    def abort(self) -> None:
        self._force_close(None)

    def _enter(self, stage: _Stage) -> None:
        self._stage = stage
        self._closing = True
        self._can_read = self._can_write = False

    def _close_notify_arrived(self) -> None:
        if self._stage is _Stage.OPEN:
            self._can_read = False
            self._tell_of_eof()
        if self._stage is _Stage.OPEN:
            self._enter(_Stage.FLUSHING)
        if self._stage is not _Stage.CLOSED:
            self._shut_down()

    def _discard_input(self) -> bool:
        """Returns true at the peer's close_notify. OpenSSL's shutdown would fail on unread data."""
        try:
            while self._ssl.read(_RECORD_SIZE):
                if self._stage is _Stage.SHUTDOWN and not self._is_lingering:
                    self._linger()
        except _AGAIN:
            return False
        except ssl.SSLZeroReturnError:
            pass
        return True

    def _linger(self) -> None:
        if not self.get_write_buffer_size():
            self._is_lingering = True
            self._set_timer(min(_LINGER, self._shutdown_timeout), self._finish)

    def _shut_down(self) -> None:
        has_peer_closed = self._discard_input() or self._has_ended
        if self._stage is _Stage.FLUSHING and not self._carrier.is_closing():
            self._write_backlog()
            if not self._backlog and not self._has_ended:
                self._stage = _Stage.SHUTDOWN
                with contextlib.suppress(*_AGAIN):
                    self._ssl.unwrap()
            self._send_records()
        if has_peer_closed and self._stage is not _Stage.CLOSED:
            self._cancel_timer()
            self._stage = _Stage.CLOSED
            self._call_soon(self._finish)  # not inside the protocol's own call of `close`

    def _check_shutdown(self, unsent_before: int) -> None:
        unsent = self.get_write_buffer_size()
        if 0 < unsent < unsent_before:  # the peer is slow, but still reading
            self._set_timer(self._shutdown_timeout, self._check_shutdown, unsent)
        else:
            self._force_close(TimeoutError("SSL shutdown timed out"))

    def _finish(self) -> None:
        self._stage = _Stage.CLOSED
        if self._carrier is not None:
            self._tell_of_eof()
            self._carrier.close()
            if self._is_carrier_gone:
                self._release(None)

    def _fatal_error(self, error: BaseException, message: str = "Fatal error on transport") -> None:
        if isinstance(error, ssl.SSLError) and self._carrier and not self._carrier.is_closing():
            self._send_records()  # the alert that tells the peer why
        self._force_close(error)
        report_fatal_error(self, error, message)

    def _force_close(self, error: BaseException | None) -> None:
        if self._carrier is None:
            return
        self._enter(_Stage.CLOSED)
        self._was_told_of_eof = True  # this is no clean end
        self._error = self._error or error
        self._backlog.clear()
        self._backlog_size = 0
        self._cancel_timer()
        self._carrier.abort()
        if self._is_carrier_gone:
            self._call_soon(self._release, None)

    def _carrier_lost(self, error: BaseException | None) -> None:
        self._is_carrier_gone = True
        # TLS below us cannot stay half open for a paused protocol, which still has to get its data.
        if error is None and self._has_ended and self._stage is _Stage.OPEN:
            self._can_write = False
        else:
            self._release(error)

    def _release(self, error: BaseException | None) -> None:
        if self._carrier is None:
            return
        self._enter(_Stage.CLOSED)
        self._cancel_timer()
        error = self._error or error
        waiter, displaced, protocol = self._waiter, self._displaced, self._protocol
        self._waiter = self._displaced = self._error = self._carrier = self._ssl = None
        self._set_parts()
        self._incoming = self._outgoing = ssl.MemoryBIO()
        self._backlog.clear()
        self._backlog_size = 0
        succeed(self._writable)
        if waiter is not None and not waiter.done():
            waiter.set_exception(error or ConnectionAbortedError("closed during the SSL handshake"))
        try:
            if self._is_connected:
                protocol.connection_lost(error)
            if displaced is not None and displaced is not protocol:
                displaced.connection_lost(error)
        finally:
            self._protocol = None


async def start_tls(
    loop: Any, carrier: Any, protocol: asyncio.BaseProtocol, sslcontext: Any, **options: Any
) -> SSLTransport:
    if not isinstance(sslcontext, ssl.SSLContext):
        raise TypeError(
            f"sslcontext is expected to be an instance of ssl.SSLContext, got {sslcontext!r}"
        )
    if not getattr(carrier, "_start_tls_compatible", False):
        raise TypeError(f"transport {carrier!r} is not supported by start_tls()")
    waiter = loop.create_future()
    tls = SSLTransport(loop, protocol, sslcontext, waiter, **options)
    if carrier.is_closing():
        raise ConnectionResetError("the connection was closed before start_tls()")
    tls._is_connected = True

    previous = carrier.get_protocol()
    unread = _cpython.unread_bytes(previous)
    # A protocol that stays must never take plain text for what came through TLS.
    if options.get("server_side") and (previous is protocol or unread.startswith(b"\x16")):
        tls._incoming.write(unread)  # the client's hello, whose first byte that is
        unread.clear()
    if getattr(carrier, "_protocol_paused", False):
        tls._displaced, tls._is_congested = previous, True

    carrier.pause_reading()  # so that an end which the carrier has reported is reported again
    carrier.set_protocol(CarrierProtocol(tls))
    tls._ride(carrier)
    carrier.resume_reading()
    try:
        tls._begin(carrier)
        await waiter
    except BaseException:
        waiter.cancel()
        tls.close()
        raise
    return tls
