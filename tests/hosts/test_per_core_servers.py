"""The thread-per-core server of each language in examples/."""

import contextlib
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def listeners_on(port):
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return len({row[9] for row in rows if row[1] == f"0100007F:{port:04X}" and row[3] == "0A"})


def check_echo(client, message):
    client.sendall(message)
    assert client.recv(len(message), socket.MSG_WAITALL) == message


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
@pytest.mark.parametrize("language", ["c", "lua", "python"])
def test_it_listens_on_each_core_and_stops_gracefully(start, build, language, stop):
    command = {
        "c": [build / "examples/per_core_server"],
        "lua": ["lua5.4", EXAMPLES / "lua/per_core_server.lua"],
        "python": [sys.executable, EXAMPLES / "python/per_core_server.py"],
    }[language]
    server = start(*command, LUA_CPATH=build / "bindings/lua/?.so")
    banner = server.read_until("listening on 127.0.0.1:")
    port = int(banner.rpartition(":")[2])
    assert min(2, len(os.sched_getaffinity(0))) <= listeners_on(port) <= os.cpu_count()

    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            for _ in range(16)
        ]
        for client in clients:
            check_echo(client, b"before")
        server.process.send_signal(stop)
        while listeners_on(port):
            time.sleep(0.001)
        for client in clients:
            check_echo(client, b"after")

        # A client that stays is cut off at the end of the grace.
        staying = clients[:1] if stop == signal.SIGTERM else []
        for client in clients[len(staying) :]:
            client.close()
        assert server.finish() == [banner]
        assert all(client.recv(1) == b"" for client in staying)
