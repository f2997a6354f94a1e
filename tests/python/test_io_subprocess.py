"""The life of a child process: its start, its end, and signals close to either."""

import asyncio
import gc
import os
import signal
import subprocess
import time
import warnings
from asyncio.subprocess import PIPE

import pytest
from io_support import BULK, collect_reports, open_fds, turns

import wakeful

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def started(monkeypatch):
    """Each Popen that the test makes."""
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Noted)
    return started


class Events(asyncio.SubprocessProtocol):
    def __init__(self):
        self.seen = []
        self.lost = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.seen.append("made")

    def pipe_data_received(self, fd, data):
        self.seen.append(data)

    def pipe_connection_lost(self, fd, error):
        self.seen.append(fd)

    def process_exited(self):
        self.seen.append("exited")

    def connection_lost(self, error):
        self.seen.append("lost")
        self.lost.set_result(error)


def block_until_ended(pid):
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def test_a_run_that_ends_at_any_turn_of_the_start_kills_and_reaps_the_child(started, caplog):
    has_started = []

    async def start():
        child = await asyncio.create_subprocess_exec("sleep", "100", stdin=PIPE, stdout=PIPE)
        has_started.append(True)
        try:
            await child.wait()
        finally:
            child.kill()
            await child.communicate()

    async def main():
        asyncio.create_task(start())
        await turns(count)

    before, count = open_fds(), 0
    while not has_started:
        count += 1
        wakeful.run(main())
    assert count > 3
    assert [child.returncode for child in started] == [-signal.SIGKILL] * count
    assert open_fds() == before
    assert caplog.records == []


def test_a_loop_that_closes_while_a_child_starts_leaves_no_zombie(started):
    async def start():
        await asyncio.create_subprocess_exec("sleep", "100", stdout=PIPE)

    loop = wakeful.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    loop.create_task(start())
    loop.stop()
    loop.run_forever()
    # The collector may finalize the pipe before the coroutine that would close it.
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        loop.close()
        gc.collect()
    with pytest.raises(ProcessLookupError):
        while True:
            os.kill(started[0].pid, 0)
            time.sleep(0.001)


def test_a_program_that_is_missing_leaves_nothing_open(loop):
    before = open_fds()
    with pytest.raises(FileNotFoundError):
        loop.run_until_complete(loop.subprocess_exec(Events, "/no/such/program"))
    assert open_fds() == before


def test_wait_returns_while_a_grandchild_has_the_pipes_and_its_output_still_arrives(loop):
    async def main():
        reading, writing = os.pipe()
        script = "exec 3<&0; (read line <&3; echo $line) & exit 3"
        child = await asyncio.create_subprocess_shell(script, stdin=reading, stdout=PIPE)
        os.close(reading)
        assert await child.wait() == 3
        os.write(writing, b"late\n")
        os.close(writing)
        assert await child.stdout.read() == b"late\n"
        await turns()

    loop.run_until_complete(main())


def test_wait_returns_with_output_unread_and_input_unsent(loop):
    async def main():
        child = await asyncio.create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE, limit=10)
        child.stdin.write(BULK)
        first = await child.stdout.read(1)
        waits = asyncio.gather(child.wait(), child.wait())
        child.kill()
        assert await waits == [-signal.SIGKILL] * 2
        assert BULK.startswith(first + await child.stdout.read())
        await turns()

    loop.run_until_complete(main())


def test_the_protocol_hears_of_the_output_before_the_exit(loop):
    async def main():
        transport, protocol = await loop.subprocess_shell(Events, "read x; echo $x", stderr=None)
        transport.get_pipe_transport(0).write(b"last\n")
        block_until_ended(transport.get_pid())
        assert await protocol.lost is None
        assert [event for event in protocol.seen if event != 0] == [
            "made",
            b"last\n",
            1,
            "exited",
            "lost",
        ]
        with pytest.raises(ProcessLookupError):
            transport.kill()

    loop.run_until_complete(main())


@pytest.mark.parametrize("stdin", [None, PIPE])
def test_a_child_that_ends_during_the_start_has_its_pipes_read_first(loop, started, stdin):
    async def main():
        loop.call_soon(lambda: block_until_ended(started[-1].pid))
        _, protocol = await loop.subprocess_shell(Events, "echo early >&2", stdin=stdin)
        await protocol.lost
        assert b"early\n" in protocol.seen
        assert protocol.seen[-2:] == ["exited", "lost"]

        loop.call_soon(lambda: block_until_ended(started[-1].pid))
        process = await asyncio.create_subprocess_exec("echo", stdin=stdin, stdout=PIPE)
        assert await process.wait() == 0
        assert started[-1].stdout.closed  # or a loop that closes now would leave it open

    loop.run_until_complete(main())


def test_a_protocol_that_raises_on_its_data_still_hears_of_the_end(loop):
    class Failing(Events):
        def pipe_data_received(self, fd, data):
            raise KeyError(data)

    async def main():
        reports = collect_reports()
        transport, protocol = await loop.subprocess_shell(Failing, "read x; echo a; echo b >&2")
        for fd in 1, 2:
            transport.get_pipe_transport(fd).pause_reading()
        transport.get_pipe_transport(0).write(b"\n")
        block_until_ended(transport.get_pid())
        for fd in 1, 2:
            transport.get_pipe_transport(fd).resume_reading()
        await protocol.lost
        assert sorted(report["exception"].args[0] for report in reports) == [b"a\n", b"b\n"]

    loop.run_until_complete(main())


@pytest.mark.parametrize(
    "meddle",
    [
        lambda transport: transport.kill(),
        lambda transport: transport.send_signal(signal.SIGUSR1),
        lambda transport: transport.close(),
        lambda transport: transport.get_extra_info("subprocess").terminate(),
        lambda transport: transport.get_extra_info("subprocess").poll(),
    ],
    ids=["kill", "send_signal", "close", "Popen.terminate", "Popen.poll"],
)
def test_nothing_that_comes_just_after_the_exit_changes_the_code(loop, meddle):
    async def main():
        transport, protocol = await loop.subprocess_shell(Events, "read x; exit 7")
        transport.get_pipe_transport(0).write(b"\n")
        block_until_ended(transport.get_pid())
        meddle(transport)
        await protocol.lost
        assert transport.get_returncode() == transport.get_extra_info("subprocess").returncode == 7

    loop.run_until_complete(main())


def test_each_pipe_ends_once_however_often_it_is_closed(loop):
    async def main():
        transport, protocol = await loop.subprocess_exec(Events, "sleep", "100")
        stdin = transport.get_pipe_transport(0)
        stdin.write(BULK)
        for _ in range(3):
            for close in stdin.close, stdin.abort, transport.get_pipe_transport(1).close:
                close()
            transport.close()
            await turns(1)
        await protocol.lost
        await turns()
        assert sorted(protocol.seen, key=str) == [0, 1, 2, "exited", "lost", "made"]

    loop.run_until_complete(main())


def test_a_paused_clock_waits_for_a_child_and_jumps_again_afterwards():
    async def main():
        async with asyncio.timeout(3600):
            child = await asyncio.create_subprocess_shell("sleep 0.05; echo done", stdout=PIPE)
            output, _ = await child.communicate()
        return await asyncio.sleep(3600, output)

    with wakeful.Runtime(paused=True) as runtime:
        assert runtime.block_on(main()) == b"done\n"


def test_popens_options_reach_the_child(loop, tmp_path):
    async def main():
        child = await asyncio.create_subprocess_shell(
            "pwd -P; echo $X; umask", stdout=PIPE, cwd=tmp_path, env={"X": "y"}, umask=0o27
        )
        return (await child.communicate())[0].decode().split()

    assert loop.run_until_complete(main()) == [str(tmp_path.resolve()), "y", "0027"]
