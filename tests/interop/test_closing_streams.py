"""What a script wrote before it closed a stream arrives, although the loop ends next."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import wakeful
from wakeful.lua import State

SIZE = 200_000

SCRIPT = """
    local wk, port, size = require "wakeful", ...
    local conn = assert(wk.tcp.connect("127.0.0.1", port, { send_buffer = 1 << 20 }))
    assert(conn:write(("x"):rep(size)))
    conn:close()
"""


@pytest.mark.parametrize("run", [wakeful.run, asyncio.run])
def test_a_slow_peer_that_keeps_sending_gets_every_byte(run):
    async def write_and_close(port):
        async with State(libs="all") as lua:
            await lua.run(SCRIPT, port, SIZE)
        has_closed.try_send(None)

    def read_slowly(listener):
        with listener.accept()[0] as peer:
            has_closed.recv_blocking(30)
            total = 0
            while data := peer.recv(4096):
                total += len(data)
                if total < SIZE // 2:
                    time.sleep(0.005)
                    peer.sendall(b"a kernel would answer this with a reset")
            return total

    has_closed = wakeful.Channel(1)
    with socket.socket() as listener, ThreadPoolExecutor() as threads:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        received = threads.submit(read_slowly, listener)
        run(write_and_close(listener.getsockname()[1]))
        assert received.result(30) == SIZE
