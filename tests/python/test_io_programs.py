"""Random programs for the two ends of a connection, played on our loop and on the stock one.

After each step a loop runs until nothing more happens, and the protocols must have seen the same.
The ends are a socket pair, on which the kernel does all that a call causes before it returns.
"""

import asyncio
import os
import random

import pytest
from io_support import (
    BULK,
    HOST,
    BufferedRecorder,
    Recorder,
    client_context,
    collect_reports,
    server_context,
    socket_pair,
    turns,
)

import wakeful

ROUNDS = int(os.environ.get("WAKEFUL_ROUNDS", "60"))
FIRST_SEED = int(os.environ.get("WAKEFUL_SEED", "0"))
STEPS = 14
SIZES = [1, 100, 100, 16384, 40000, len(BULK) // 2]
WEIGHTS = {"write": 9, "writelines": 3, "pause": 3, "resume": 5, "start_tls": 3}
WEIGHTS |= {"write_eof": 1, "close": 1, "abort": 0.5, "reset": 0.5}


class End:
    def __init__(self, sock, protocol):
        self.sock, self.protocol = sock, protocol
        self.sent = bytearray()
        self.is_paused = self.is_half_closed = self.is_aborted = False

    @property
    def transport(self):
        return self.protocol.transport

    def saw(self, peer, is_tls):
        data, lost = self.protocol.data, self.protocol.lost
        assert peer.sent.startswith(data)
        # asyncio's TLS leaves most of its write buffer out of the count, and so pauses later.
        events = [e for e in self.protocol.events if not (is_tls and e in ("pause", "resume"))]
        fate = lost.done() and ("failed" if lost.result() else "ended")
        has_all = len(data) == len(peer.sent) or peer.is_aborted  # which may drop any amount
        return events, has_all, fate, self.transport.is_closing()


class Program:
    def __init__(self, seed):
        self.choices = random.Random(seed)
        self.layers = 0

    async def connect(self):
        self.ends = []
        for sock in socket_pair():
            factory = self.choices.choice([Recorder, BufferedRecorder])
            protocol = factory()
            if self.choices.random() < 0.5:
                protocol.eof_received = lambda note=protocol.note: note("eof") or not self.layers
            await asyncio.get_running_loop().create_connection(lambda p=protocol: p, sock=sock)
            self.ends.append(End(sock, protocol))

    def piece(self, end):
        start = self.choices.randrange(251)
        data = BULK[start : start + self.choices.choice(SIZES)]
        end.sent += data
        return self.choices.choice([bytes, bytearray, memoryview])(data)

    def is_idle(self):
        return not any(
            e.is_paused or e.is_half_closed or e.transport.is_closing() for e in self.ends
        )

    async def step(self, name, end, peer):
        transport = end.transport
        if transport.is_closing():
            return
        # asyncio's TLS loses data when a connection ends while one side is paused. The tests in
        # test_io_tls.py say what happens then.
        if self.layers and name in ("close", "abort", "reset"):
            for each in self.ends:
                await self.step("resume", each, None)
            await self.settle()
        match name:
            case "write" if not end.is_half_closed:
                transport.write(self.piece(end))
            case "writelines" if not end.is_half_closed:
                transport.writelines([self.piece(end) for _ in range(3)])
            case "pause":
                transport.pause_reading()
                end.is_paused = True
            case "resume":
                transport.resume_reading()
                end.is_paused = False
            case "write_eof" if transport.can_write_eof():
                if not end.is_half_closed and self.choices.random() < 0.5:
                    transport.write(self.piece(end))
                transport.write_eof()
                end.is_half_closed = True
            case "close" | "abort":
                if not end.is_half_closed and self.choices.random() < 0.5:
                    transport.write(self.piece(end))
                getattr(transport, name)()
                end.is_aborted = name == "abort"
            case "reset" if not peer.is_half_closed and not peer.transport.is_closing():
                if not peer.transport.get_write_buffer_size():
                    peer.sock.send(b"?")  # closing a socket with unread input resets it
                transport.abort()
            case "start_tls" if self.is_idle() and self.layers < 2:
                await self.start_tls(end, peer)

    async def start_tls(self, client, server):
        start = asyncio.get_running_loop().start_tls
        self.layers += 1
        server.protocol.transport, client.protocol.transport = await asyncio.gather(
            start(server.transport, server.protocol, server_context(), server_side=True),
            start(client.transport, client.protocol, client_context(), server_hostname=HOST),
        )

    async def settle(self):
        before = None
        while before != (now := [(len(e.protocol.data), *e.protocol.events) for e in self.ends]):
            before = now
            await turns(20)

    async def play(self):
        reports = collect_reports()
        await self.connect()
        if self.choices.random() < 0.3:
            await self.start_tls(*self.ends)
        history = []
        for name in self.choices.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            side = self.choices.randrange(2)
            end, peer = self.ends[side], self.ends[1 - side]
            await self.step(name, end, peer)
            await self.settle()
            history.append((name, side, end.saw(peer, self.layers), peer.saw(end, self.layers)))
        assert reports == []
        for end in self.ends:
            if not end.protocol.lost.done():
                end.transport.abort()
        await asyncio.gather(*(end.protocol.lost for end in self.ends))
        return history


def play(seed, loop_factory):
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        return runner.run(Program(seed).play())


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
def test_the_protocols_see_what_they_see_on_the_stock_loop(seed):
    assert play(seed, wakeful.new_event_loop) == play(seed, asyncio.new_event_loop)
