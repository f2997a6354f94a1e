"""A slow peer of Lua programs that write at random and then end, for closing_spec.lua.

Usage: closing_peer.py LUA [CERTIFICATE]. WAKEFUL_SEED is the first seed, and WAKEFUL_ROUNDS their
number. The peer must get every byte of each successful write, and tell a cut stream from a whole.
"""

import os
import random
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

PATIENCE = 60
PERIOD = "abcdefghijklmnopqrstuvw"

PROGRAM = """
local wk = require "wakeful"
local written = 0
local function data(size)
  local start = written % {period}
  return ("{letters}"):rep(math.floor(size / {period}) + 2):sub(start + 1, start + size)
end
local function write(stream, size)
  assert(stream:write(data(size)))
  written = written + size
  print(written)
  io.stdout:flush()
end
wk.run(function()
  local stream = assert({connect})
  {steps}
end)
{after}
"""

# The last step in the task, and what follows wk.run.
ENDINGS = [
    ("stream:close()", ""),
    ("stream:close()", "os.exit(0)"),
    ("stream:close() os.exit(0)", ""),
    ("wk.defer(function() stream:close() end)", "os.exit(0)"),
    ("_G.forgotten = stream", ""),
    ("_G.kept = stream", "kept:close()"),
    ("stream = nil collectgarbage() collectgarbage()", ""),
]


@dataclass
class Plan:
    is_unix: bool
    tls_role: str | None  # the peer's
    talks: bool
    reads: bool
    shuts_down: bool
    cut: str | None


def write_program(dice: random.Random, plan: Plan, address: str, certificate: str) -> str:
    steps = []
    if plan.tls_role == "server":
        steps.append(f'assert(stream:start_tls(wk.tls.client {{ca="{certificate}"}}, "localhost"))')
    elif plan.tls_role == "client":
        steps.append(f'assert(stream:start_tls((wk.tls.server {{certificate="{certificate}"}})))')
    if plan.reads:
        steps.append("assert(stream:read(1))")
    for _ in range(dice.randrange(4)):
        steps.append(f"write(stream, {dice.randint(1, dice.choice([100, 200_000]))})")
    last, after = dice.choice(ENDINGS)
    if plan.cut == "timeout":
        steps.append("wk.pcall(wk.timeout, 0, write, stream, 8000000)")
    elif plan.cut == "exit":
        steps.append("wk.spawn(write, stream, 8000000) wk.yield() os.exit(0)")
    if plan.shuts_down:
        steps.append("stream:shutdown()")
    options = dice.choice(["{}", "{send_buffer = 4096}"])
    return PROGRAM.format(
        period=len(PERIOD),
        letters=PERIOD,
        connect=f'wk.unix.connect("{address}")'
        if plan.is_unix
        else f'wk.tcp.connect("127.0.0.1", {address}, {options})',
        steps="\n  ".join([*steps, last]),
        after=after,
    )


class Connection:
    """TLS runs over memory, so that a failed send does not keep OpenSSL from reading."""

    def __init__(self, plain: socket.socket) -> None:
        self.plain = plain
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls: ssl.SSLObject | None = None
        self.unsent = b""
        self.was_reset = False

    def secure(self, dice: random.Random, role: str, certificate: str) -> None:
        if role == "server":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
        else:
            context = ssl.create_default_context(cafile=certificate)
        context.maximum_version = dice.choice([ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
        host = None if role == "server" else "localhost"
        self.tls = context.wrap_bio(self.incoming, self.outgoing, role == "server", host)
        while True:
            try:
                self.tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self.flush()
                self.receive(4096)
        time.sleep(dice.choice([0, 0.02]))  # as over a network, the session tickets may be late
        self.flush()

    def flush(self) -> None:
        self.unsent += self.outgoing.read()
        self.plain.setblocking(False)
        try:
            with suppress(BlockingIOError, BrokenPipeError):
                self.unsent = self.unsent[self.plain.send(self.unsent) :] if self.unsent else b""
        except ConnectionResetError:
            self.was_reset = True
        self.plain.settimeout(PATIENCE)

    def send(self, data: bytes) -> None:
        (self.tls or self.outgoing).write(data)
        self.flush()

    def receive(self, most: int) -> None:
        if data := self.plain.recv(most):
            self.incoming.write(data)
        else:
            self.incoming.write_eof()

    def read(self, most: int) -> bytes:
        while self.tls:
            try:
                return self.tls.read(most)
            except ssl.SSLWantReadError:
                if self.incoming.eof:
                    raise ConnectionResetError from None
                self.receive(most)
        data = self.plain.recv(most)
        if not data and self.was_reset:
            raise ConnectionResetError
        return data


def read_slowly(
    dice: random.Random, plan: Plan, plain: socket.socket, certificate: str
) -> tuple[bytes, bool]:
    """Returns what came, and whether its end was clean."""
    connection = Connection(plain)
    received = bytearray()
    try:
        if plan.tls_role:
            connection.secure(dice, plan.tls_role, certificate)
        if plan.talks:
            connection.send(b"request")
        while data := connection.read(dice.choice([1000, 65536])):
            received += data
            if dice.random() < 0.2:
                time.sleep(0.001)
            if plan.talks and dice.random() < 0.3:
                connection.send(bytes(dice.randint(1, 5000)))
    except (ConnectionResetError, ssl.SSLError):
        return bytes(received), False
    return bytes(received), True


def play(seed: int, lua: str, certificate: str, directory: str) -> None:
    dice = random.Random(seed)
    talks = dice.random() < 0.7
    plan = Plan(
        is_unix=dice.random() < 0.3,
        tls_role=dice.choice([None, "client", "server"]) if certificate else None,
        talks=talks,
        reads=talks and dice.random() < 0.7,
        shuts_down=dice.random() < 0.3,
        cut=dice.choice([None, None, None, None, "timeout", "exit"]),
    )
    with socket.socket(socket.AF_UNIX if plan.is_unix else socket.AF_INET) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, dice.choice([16384, 200_000]))
        listener.bind(f"{directory}/{seed}" if plan.is_unix else ("127.0.0.1", 0))
        listener.listen()
        listener.settimeout(PATIENCE)
        address = listener.getsockname() if plan.is_unix else listener.getsockname()[1]
        command = [lua, "-e", write_program(dice, plan, address, certificate)]
        environment = {**os.environ, "LD_PRELOAD": os.environ.get("WAKEFUL_LUA_PRELOAD", "")}
        with (
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
            ) as program,
            listener.accept()[0] as plain,
        ):
            plain.settimeout(PATIENCE)
            received, is_clean = read_slowly(dice, plan, plain, certificate)
            output, errors = program.communicate(timeout=PATIENCE)  # the peer stays open

    assert program.returncode == 0, errors
    assert not errors, errors
    written = int([b"0", *output.split()][-1])
    assert received == (PERIOD.encode() * (len(received) // len(PERIOD) + 1))[: len(received)]
    assert len(received) >= written or plan.cut == "exit", "a successful write was lost"
    cannot_tell = plan.cut and plan.is_unix and not plan.tls_role
    assert not is_clean or len(received) == written or cannot_tell, "a cut stream looked whole"
    refuses_input = plan.talks and not (plan.tls_role or plan.reads or plan.shuts_down)
    assert is_clean or plan.cut or refuses_input, "a whole stream looked cut"


def main(lua: str, certificate: str = "") -> None:
    first = int(os.environ.get("WAKEFUL_SEED") or 1)
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(first, first + int(os.environ.get("WAKEFUL_ROUNDS") or 16)):
            try:
                play(seed, lua, certificate, directory)
            except BaseException:
                print(f"WAKEFUL_SEED={seed} fails", file=sys.stderr)
                raise


if __name__ == "__main__":
    main(*sys.argv[1:])
