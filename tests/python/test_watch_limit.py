"""At the system's limit on epoll watches, an operation fails. Nothing hangs or aborts."""

import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only epoll has the limit")

# Has epoll_ctl refuse new fds while the variable is set.
SHIM = """
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

int epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    if (operation == EPOLL_CTL_ADD && getenv("WATCH_ERROR")) {
        errno = atoi(getenv("WATCH_ERROR"));
        return -1;
    }
    return (int)syscall(SYS_epoll_ctl, set, operation, fd, event);
}
"""

PREAMBLE = """
import asyncio, errno, os, socket, wakeful

async def outcome(awaitable, code=errno.ENOSPC):
    os.environ["WATCH_ERROR"] = str(code)
    try:
        await asyncio.wait_for(awaitable, 20)
    except MemoryError:
        print("ENOMEM")
    except OSError as error:
        print(errno.errorcode.get(error.errno, repr(error)))
    del os.environ["WATCH_ERROR"]
"""


@pytest.fixture(scope="module")
def run_limited(tmp_path_factory):
    shim = tmp_path_factory.mktemp("shim") / "shim.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(command, input=SHIM, text=True, check=True, timeout=60)
    preload = f"{os.environ.get('LD_PRELOAD', '')} {shim}"

    def run(source):
        done = subprocess.run(
            [sys.executable, "-c", PREAMBLE + textwrap.dedent(source)],
            env={**os.environ, "LD_PRELOAD": preload},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_a_loop_is_not_made(run_limited):
    assert run_limited("""
        os.environ["WATCH_ERROR"] = str(errno.ENOSPC)
        try:
            wakeful.new_event_loop()
        except OSError as error:
            print(errno.errorcode[error.errno])
    """) == ["ENOSPC"]


def test_a_read_fails_and_a_later_one_works(run_limited):
    assert run_limited("""
        async def read(data=b""):
            ours, theirs = socket.socketpair()
            with theirs:
                reader, writer = await asyncio.open_connection(sock=ours)
                if data:
                    theirs.send(data)
                print((await reader.read(9)).decode())
                writer.close()

        async def main():
            await outcome(read())
            await outcome(read(), errno.ENOMEM)
            ours, theirs = socket.socketpair()
            ours.setblocking(False)
            await outcome(asyncio.get_running_loop().sock_recv(ours, 1))
            await read(b"later")

        wakeful.run(main())
    """) == ["ENOSPC", "ENOMEM", "ENOSPC", "later"]


def test_a_pipe_and_a_datagram_transport_are_lost_with_the_error(run_limited):
    assert run_limited("""
        class Lost(asyncio.Protocol, asyncio.DatagramProtocol):
            def __init__(self):
                self.end = asyncio.get_running_loop().create_future()

            def connection_lost(self, error):
                self.end.set_exception(error)

        async def until_lost(connecting):
            _, protocol = await connecting
            await protocol.end

        async def main():
            loop = asyncio.get_running_loop()
            reading, writing = os.pipe()
            await outcome(until_lost(loop.connect_read_pipe(Lost, open(reading, "rb"))))
            await outcome(until_lost(loop.connect_write_pipe(Lost, open(writing, "wb"))))
            await outcome(until_lost(loop.create_datagram_endpoint(Lost, ("127.0.0.1", 0))))

        wakeful.run(main())
    """) == ["ENOSPC", "ENOSPC", "ENOSPC"]
