"""What Windows does in its own way: children, Ctrl-C, errors, and what it lacks.

There is no POSIX shell there, so each child is Python.
"""

import asyncio
import errno
import importlib.metadata
import os
import signal
import socket
import subprocess
import sys
import textwrap
from asyncio.subprocess import PIPE

import pytest
from io_support import BULK, HOST, Recorder, connected, open_fds, turns

import wakeful

pytestmark = [
    pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows"),
    pytest.mark.filterwarnings("error"),
]

PYTHON = sys.executable, "-I", "-S", "-c"
COPY = "import os\nwhile data := os.read(0, 65536): os.write(1, data)"
WAIT = "import time; time.sleep(100)"


class Events(asyncio.SubprocessProtocol):
    def __init__(self):
        self.seen = []
        self.lost = asyncio.get_running_loop().create_future()

    def pipe_data_received(self, fd, data):
        self.seen.append(data)

    def pipe_connection_lost(self, fd, error):
        self.seen.append(fd)

    def process_exited(self):
        self.seen.append("exited")

    def connection_lost(self, error):
        self.lost.set_result(error)


def test_a_child_is_fed_and_read_at_once_and_leaves_nothing_open(loop):
    async def main():
        child = await asyncio.create_subprocess_exec(*PYTHON, COPY, stdin=PIPE, stdout=PIPE)
        assert await child.communicate(BULK) == (BULK, None)
        assert child.returncode == 0
        await turns()

    loop.run_until_complete(turns())  # the first run opens some
    before = open_fds()
    loop.run_until_complete(main())
    while open_fds() > before:  # a pipe's thread closes its handle as it ends
        loop.run_until_complete(asyncio.sleep(0.01))


def test_arguments_and_variables_stay_text(loop, tmp_path):
    words = ["", "a b", 'say "x"', "back\\", '\\"', "%PATH%", "a&b|c", "grüß 世 🌍"]
    source = "import os, sys; print(ascii([*sys.argv[1:], os.environ['WORD'], os.getcwd()]))"

    async def main():
        options = {"stdout": PIPE, "cwd": tmp_path, "env": {**os.environ, "WORD": words[-1]}}
        child = await asyncio.create_subprocess_exec(*PYTHON, source, *words, **options)
        return (await child.communicate())[0].decode().strip()

    assert loop.run_until_complete(main()) == ascii([*words, words[-1], str(tmp_path)])


@pytest.mark.parametrize("suffix", [".bat", ".CMD", ".bat. "])
def test_a_batch_file_gets_no_argument_that_cmd_would_act_on(loop, tmp_path, suffix):
    script = tmp_path / f"script{suffix.rstrip('. ')}"
    script.write_text("@echo %1")

    async def main():
        for word in "a&b", '"', "%PATH%":
            with pytest.raises(ValueError, match="as text"):
                await asyncio.create_subprocess_exec(tmp_path / f"script{suffix}", word)
        child = await asyncio.create_subprocess_exec(script, "plain", stdout=PIPE)
        assert (await child.communicate())[0] == b"plain\r\n"

    loop.run_until_complete(main())


def test_a_shell_command_goes_to_cmd(loop):
    async def main():
        child = await asyncio.create_subprocess_shell("echo a&& exit 3", stdout=PIPE)
        return (await child.communicate())[0], child.returncode

    assert loop.run_until_complete(main()) == (b"a\r\n", 3)


def test_a_program_that_is_missing_leaves_nothing_open(loop):
    loop.run_until_complete(turns())  # the first run opens some
    before = open_fds()
    with pytest.raises(FileNotFoundError):
        loop.run_until_complete(loop.subprocess_exec(Events, "no-such-program"))
    assert open_fds() == before


def test_codes_and_signals_are_asyncios(run):
    async def main():
        child = await asyncio.create_subprocess_exec(*PYTHON, "import os; os._exit(-2)")
        assert await child.wait() == 2**32 - 2
        for end in "kill", "terminate":
            child = await asyncio.create_subprocess_exec(*PYTHON, WAIT)
            with pytest.raises(ValueError, match="Unsupported signal"):
                child.send_signal(signal.SIGABRT)
            getattr(child, end)()
            assert await child.wait() == 1

    run(main())


def test_the_protocol_hears_of_the_output_before_the_exit_and_of_an_idle_inputs_end(loop):
    async def main():
        source = "import os; os.write(1, os.read(0, 4))"
        transport, protocol = await loop.subprocess_exec(Events, *PYTHON, source, stderr=None)
        transport.get_pipe_transport(0).write(b"last")
        transport.get_extra_info("subprocess").wait()
        assert await protocol.lost is None
        assert 0 in protocol.seen
        assert [event for event in protocol.seen if event != 0] == [b"last", 1, "exited"]

    loop.run_until_complete(main())


def test_a_close_ends_a_child_with_input_unsent(loop):
    async def main():
        transport, protocol = await loop.subprocess_exec(Events, *PYTHON, WAIT)
        transport.get_pipe_transport(0).write(BULK)
        await turns()
        transport.close()
        await protocol.lost
        assert sorted(protocol.seen, key=str) == [0, 1, 2, "exited"]
        assert transport.get_returncode() == 1

    loop.run_until_complete(main())


def test_a_paused_clock_waits_for_a_child():
    async def main():
        async with asyncio.timeout(3600):
            child = await asyncio.create_subprocess_exec(*PYTHON, "print(end='done')", stdout=PIPE)
            return (await child.communicate())[0]

    with wakeful.Runtime(paused=True) as runtime:
        assert runtime.block_on(main()) == b"done"


def test_what_was_written_to_standard_output_survives_an_exit_just_after_the_close():
    source = """
        import asyncio, os, sys, wakeful
        class Leaver(asyncio.Protocol):
            def connection_lost(self, error):
                os._exit(0)
        async def main():
            loop = asyncio.get_running_loop()
            transport, _ = await loop.connect_write_pipe(Leaver, sys.stdout)
            transport.write(b"x" * 1_000_000)
            transport.close()
            await asyncio.Event().wait()
        wakeful.run(main())
    """
    assert run_in_own_console(source) == "x" * 1_000_000


def test_asyncios_own_kind_of_pipe_is_taken_too(loop):
    from asyncio.windows_utils import PipeHandle, pipe

    async def main():
        reading, writing = map(PipeHandle, pipe())
        first, reader = await loop.connect_read_pipe(Recorder, reading)
        second, writer = await loop.connect_write_pipe(Recorder, writing)
        second.write(BULK)
        assert await reader.take(len(BULK)) == BULK
        await turns()
        first.close()
        await reader.lost
        second.write(BULK)
        assert isinstance(await writer.lost, BrokenPipeError)

    loop.run_until_complete(main())


def run_in_own_console(source):
    """Ctrl-C goes to every process of a console."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        capture_output=True,
        text=True,
        timeout=100,
        creationflags=subprocess.CREATE_NO_WINDOW,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    "wait",
    [
        "wakeful.run(after_press(asyncio.sleep(100)))",
        "wakeful.run(after_press(in_lua('while true do wk.yield() end')))",
        "loop = wakeful.new_event_loop(); loop.call_soon(press); loop.run_forever()",
        "with wakeful.Runtime() as runtime: runtime.block_on(after_press(asyncio.sleep(100)))",
        "press(); wakeful.Channel(1).recv_blocking()",
    ],
    ids=["run", "lua", "run_forever", "block_on", "recv_blocking"],
)
def test_ctrl_c_interrupts_a_wait(wait):
    source = f"""
        import asyncio, ctypes, threading, wakeful, wakeful.lua
        kernel = ctypes.WinDLL("kernel32")
        kernel.SetConsoleCtrlHandler(None, False)  # a parent may have had it ignored
        def press():
            threading.Timer(0.1, kernel.GenerateConsoleCtrlEvent, (0, 0)).start()
        async def after_press(waiting):
            press()
            await waiting
        async def in_lua(source):
            async with wakeful.lua.State() as lua:
                await lua.run("local wk = require 'wakeful' " + source)
        try:
            {wait}
        except KeyboardInterrupt:
            print(end="interrupted")
    """
    assert run_in_own_console(source) == "interrupted"


def test_the_thread_of_a_ctrl_c_can_still_send_when_the_loop_has_closed():
    async def wakeup_fd():
        fd = signal.set_wakeup_fd(-1)
        signal.set_wakeup_fd(fd)
        return fd

    late = socket.socket(fileno=wakeful.run(wakeup_fd()))
    try:
        assert late.send(b"\x02") == 1
    finally:
        late.detach()
    before = open_fds()
    for _ in range(5):
        wakeful.run(wakeup_fd())
    assert open_fds() == before


def test_what_windows_lacks_is_not_implemented(run):
    async def main():
        loop = asyncio.get_running_loop()
        with pytest.raises(NotImplementedError):
            loop.add_signal_handler(signal.SIGINT, print)
        with pytest.raises(NotImplementedError):
            loop.remove_signal_handler(signal.SIGINT)
        with pytest.raises(NotImplementedError):
            await loop.create_unix_connection(asyncio.Protocol, "socket")
        with pytest.raises(NotImplementedError):
            await loop.create_unix_server(asyncio.Protocol, "socket")

    run(main())


def test_a_sockets_errors_have_the_classes_and_numbers_of_pythons_own(loop):
    async def main():
        with socket.socket() as unused:
            unused.bind((HOST, 0))
            with pytest.raises(ConnectionRefusedError) as refusal:
                await loop.create_connection(asyncio.Protocol, *unused.getsockname())
        assert refusal.value.errno == errno.ECONNREFUSED
        async with connected() as (client, served):
            client.transport.pause_reading()
            served.transport.abort()
            while not client.lost.done():
                client.transport.write(b"anyone?")
                await asyncio.sleep(0.001)
            error = client.lost.result()
            assert isinstance(error, ConnectionError)
            assert error.errno == error.winerror
            assert error.errno in (errno.ECONNRESET, errno.ECONNABORTED)

    loop.run_until_complete(main())


def test_the_wheel_has_the_notices_of_what_is_in_its_dlls():
    wheel = importlib.metadata.distribution("wakeful")
    expression = "MIT AND BSD-2-Clause AND ISC AND BSD-3-Clause AND ZPL-2.1"
    assert wheel.metadata["License-Expression"] == expression
    for library in ("liblua", "libuv", "libwinpthread"):
        assert f"LICENSE.{library}" in wheel.metadata.get_all("License-File")
        assert "Copyright" in wheel.read_text(f"licenses/LICENSE.{library}")
