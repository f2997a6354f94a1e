"""What the I/O tests share."""

import asyncio
import contextlib
import functools
import socket
import ssl
import subprocess
import sys
import textwrap

import trustme
from platforms import open_fds as open_fds

HOST = "127.0.0.1"

# More than a socket's kernel buffers hold, and with no short period.
BULK = bytes(range(251)) * 8000


class Recorder(asyncio.Protocol):
    """Keeps what its transport tells it."""

    def __init__(self):
        self.events = []
        self.data = bytearray()
        self.changed = asyncio.Event()
        self.lost = asyncio.get_running_loop().create_future()

    def note(self, event):
        self.events.append(event)
        self.changed.set()

    def connection_made(self, transport):
        self.transport = transport
        self.note("made")

    def data_received(self, data):
        self.data += data
        self.changed.set()

    def eof_received(self):
        self.note("eof")

    def pause_writing(self):
        self.note("pause")

    def resume_writing(self):
        self.note("resume")

    def connection_lost(self, error):
        self.note("lost")
        self.lost.set_result(error)

    async def until(self, condition):
        while not condition():
            self.changed.clear()
            await self.changed.wait()

    async def take(self, count):
        await self.until(lambda: len(self.data) >= count)
        taken = bytes(self.data[:count])
        del self.data[:count]
        return taken


class BufferedRecorder(Recorder, asyncio.BufferedProtocol):
    def get_buffer(self, _hint):
        self.buffer = memoryview(bytearray(5000))
        return self.buffer

    def buffer_updated(self, count):
        Recorder.data_received(self, self.buffer[:count])

    def data_received(self, _data):
        raise AssertionError("a buffered protocol was given bytes")


def socket_pair():
    ours, theirs = socket.socketpair()
    for end in ours, theirs:
        end.setblocking(False)
        if end.family == socket.AF_INET:  # on Windows: as prompt and small as a Unix socket
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    return ours, theirs


@contextlib.asynccontextmanager
async def raw_peer(factory=Recorder):
    """A protocol on a transport, and the plain socket at the other end."""
    ours, theirs = socket_pair()
    with theirs:
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.create_connection(factory, sock=ours)
        try:
            yield protocol, theirs
        finally:
            if not protocol.lost.done():
                transport.abort()
            await protocol.lost


async def read_to_end(sock):
    data = bytearray()
    while chunk := await asyncio.get_running_loop().sock_recv(sock, 1 << 20):
        data += chunk
    return data


async def turns(count=5):
    for _ in range(count):
        await asyncio.sleep(0)


def collect_reports():
    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda _, report: reports.append(report))
    return reports


def port_of(server):
    return server.sockets[0].getsockname()[1]


@functools.cache
def authority():
    return trustme.CA()


@functools.cache
def certificate():
    return authority().issue_cert(HOST)


@functools.cache
def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate().configure_cert(context)
    return context


@functools.cache
def client_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority().configure_trust(context)
    return context


@contextlib.asynccontextmanager
async def connected(factory=Recorder, *, tls=False):
    """Two protocols, client and server, at the ends of a TCP connection."""
    loop = asyncio.get_running_loop()
    served = factory()
    server = await loop.create_server(
        lambda: served, HOST, 0, ssl=server_context() if tls else None
    )
    async with server:
        _, client = await loop.create_connection(
            factory, HOST, port_of(server), ssl=client_context() if tls else None
        )
        await served.until(lambda: served.events)
        try:
            yield client, served
        finally:
            for protocol in client, served:
                if not protocol.lost.done():
                    protocol.transport.abort()
                await protocol.lost


def run_script(source, loop_factory):
    """Runs `source` in a new process, where `run` is asyncio.run on the loop; gives its output."""
    package = loop_factory.__module__.partition(".")[0]
    preamble = f"""
import asyncio, os, signal, socket, sys, threading, {package}
def run(main):
    with asyncio.Runner(loop_factory={package}.new_event_loop) as runner:
        return runner.run(main)
new_event_loop = {package}.new_event_loop
"""
    command = [sys.executable, "-c", preamble + textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
