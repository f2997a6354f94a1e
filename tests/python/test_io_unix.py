"""Unix sockets, datagrams, pipes, subprocesses, signals and fork."""

import asyncio
import os
import signal
import socket
from asyncio.subprocess import PIPE
from concurrent.futures import ThreadPoolExecutor

import pytest
from io_support import BULK, HOST, Recorder, run_script, socket_pair, turns


def test_a_unix_server_answers(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short

    async def reverse(reader, writer):
        writer.write((await reader.read())[::-1])
        writer.close()

    async def main():
        async with await asyncio.start_unix_server(reverse, "socket"):
            reader, writer = await asyncio.open_unix_connection("socket")
            writer.write(b"abc")
            writer.write_eof()
            assert await reader.read() == b"cba"
            writer.close()

    run(main())


def test_datagrams_keep_their_bounds_and_sender(run):
    class Echo(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            self.transport.sendto(data, address)

    async def main():
        loop = asyncio.get_running_loop()
        transport, echo = await loop.create_datagram_endpoint(Echo, local_addr=(HOST, 0))
        echo.transport = transport
        assert "read=polling" in repr(transport)
        address = transport.get_extra_info("sockname")
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            for data in b"one", b"two":
                await loop.sock_sendto(sock, data, address)
            assert await loop.sock_recvfrom(sock, 100) == (b"one", address)
            assert await loop.sock_recvfrom(sock, 100) == (b"two", address)
        transport.close()

    run(main())


def test_a_pipe_carries_more_than_it_holds(run):
    async def main():
        loop = asyncio.get_running_loop()
        reading, writing = os.pipe()
        _, reader = await loop.connect_read_pipe(Recorder, os.fdopen(reading, "rb"))
        transport, _ = await loop.connect_write_pipe(Recorder, os.fdopen(writing, "wb"))
        transport.write(BULK)
        transport.close()
        await reader.lost
        assert reader.data == BULK

    run(main())


async def through_cat(data):
    child = await asyncio.create_subprocess_exec("cat", stdin=PIPE, stdout=PIPE)
    output, _ = await child.communicate(data)
    return output, child.returncode


def test_a_subprocess_reads_and_writes_at_once(run):
    assert run(through_cat(BULK)) == (BULK, 0)


def test_a_killed_subprocess_gives_its_signal(run):
    async def main():
        child = await asyncio.create_subprocess_exec("sleep", "100")
        child.kill()
        assert await child.wait() == -signal.SIGKILL

    run(main())


def test_threads_may_start_subprocesses_at_once(run):
    inputs = [b"%d" % number for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda data: run(through_cat(data)), inputs))
    assert results == [(data, 0) for data in inputs]


def test_a_sigchld_handler_is_allowed(run):
    async def main():
        ended = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, ended.set)
        assert await through_cat(b"x") == (b"x", 0)
        await ended.wait()

    run(main())


def test_a_signal_between_runs_reaches_its_handler(loop_factory):
    loop = loop_factory()
    arrived = asyncio.Event()
    loop.add_signal_handler(signal.SIGUSR1, arrived.set)
    loop.run_until_complete(turns())
    signal.raise_signal(signal.SIGUSR1)
    loop.run_until_complete(arrived.wait())
    loop.close()
    assert signal.getsignal(signal.SIGUSR1) is signal.SIG_DFL
    assert signal.set_wakeup_fd(-1) == -1


@pytest.fixture
def python_handler():
    calls = []
    previous = signal.signal(signal.SIGUSR1, lambda *_: calls.append("signal"))
    yield calls
    signal.signal(signal.SIGUSR1, previous)


def test_a_handler_does_not_get_signals_from_before_it(run, python_handler):
    async def main():
        signal.raise_signal(signal.SIGUSR1)
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, python_handler.append, "late")
        await turns()
        assert python_handler == ["signal"]

    run(main())


def test_a_hosts_wakeup_fd_keeps_working(run, python_handler):
    async def main():
        signal.raise_signal(signal.SIGUSR1)

    reading, writing = socket_pair()
    with reading, writing:
        signal.set_wakeup_fd(writing.fileno())
        try:
            run(main())
        finally:
            assert signal.set_wakeup_fd(-1) == writing.fileno()
        assert reading.recv(10) == bytes([signal.SIGUSR1])


def test_what_a_signal_handler_raises_ends_an_idle_loop(loop_factory):
    script = """
    def give_up(*_):
        raise TimeoutError

    def signal_once_idle():
        main = threading.main_thread().ident
        while sys._current_frames()[main].f_code.co_name not in ("run_forever", "select"):
            threading.Event().wait(0.01)
        signal.pthread_kill(main, signal.SIGALRM)

    signal.signal(signal.SIGALRM, give_up)
    loop = new_event_loop()
    loop.set_exception_handler(lambda loop, _: loop.stop())
    loop.call_soon(threading.Thread(target=signal_once_idle).start)
    try:
        loop.run_forever()
    except TimeoutError:
        print("raised")
    """
    assert run_script(script, loop_factory) == ["raised"]


def test_a_refused_signal_handler_leaves_the_wakeup_fd(loop):
    async def main():
        with pytest.raises(RuntimeError, match="cannot be caught"):
            loop.add_signal_handler(signal.SIGKILL, print)
        assert signal.set_wakeup_fd(-1) != -1

    loop.run_until_complete(main())


def test_ctrl_c_ends_an_idle_loop(loop_factory):
    script = """
    def interrupt_soon():
        main = threading.main_thread().ident
        threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGINT)).start()

    async def main():
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGUSR1, print)
        loop.remove_signal_handler(signal.SIGUSR1)
        interrupt_soon()
        try:
            await loop.create_future()
        finally:
            print("cleanup")

    signal.signal(signal.SIGINT, signal.default_int_handler)
    loop = new_event_loop()
    loop.call_soon(interrupt_soon)
    for attempt in loop.run_forever, lambda: run(main()):
        try:
            attempt()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script, loop_factory) == ["interrupted", "cleanup", "interrupted"]


def test_a_forked_childs_signal_does_not_reach_the_parent(loop_factory):
    if loop_factory is asyncio.new_event_loop and not hasattr(asyncio.events, "on_fork"):
        pytest.skip("the stock loop has this fault before Python 3.12")
    script = """
    async def main():
        loop = asyncio.get_running_loop()
        done = asyncio.Event()
        loop.add_signal_handler(signal.SIGUSR1, print, "wrong")
        loop.add_signal_handler(signal.SIGUSR2, done.set)
        if (child := os.fork()) == 0:
            signal.raise_signal(signal.SIGUSR1)
            os._exit(0)
        os.waitpid(child, 0)
        signal.raise_signal(signal.SIGUSR2)
        await done.wait()
        print("done")

    run(main())
    """
    assert run_script(script, loop_factory) == ["done"]


def test_a_forked_child_that_closes_the_loop_leaves_the_parents_readers_alone(loop):
    script = """
    loop = new_event_loop()
    ours, theirs = socket.socketpair()
    loop.add_reader(ours, loop.stop)
    loop.run_until_complete(asyncio.sleep(0))
    if (child := os.fork()) == 0:
        loop.remove_reader(ours)
        loop.close()
        os._exit(run(asyncio.sleep(0.001, 7)))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    theirs.send(b"x")
    loop.run_forever()
    print("read")
    """
    assert run_script(script, type(loop)) == ["7", "read"]


def test_a_server_out_of_fds_backs_off_and_recovers(loop_factory):
    script = """
    import resource
    asyncio.constants.ACCEPT_RETRY_DELAY = 0.01

    async def main():
        loop = asyncio.get_running_loop()
        refused, served = asyncio.Event(), asyncio.Event()
        loop.set_exception_handler(lambda *_: refused.set())
        server = await asyncio.start_server(lambda *_: served.set(), "127.0.0.1", 0, backlog=1)
        client = socket.create_connection(server.sockets[0].getsockname())
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (client.fileno(), limits[1]))
        await refused.wait()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        await served.wait()
        print("served")

    run(main())
    """
    assert run_script(script, loop_factory) == ["served"]


def test_a_server_out_of_fds_reports_once_and_may_close_while_it_backs_off(loop):
    script = """
    import resource
    asyncio.constants.ACCEPT_RETRY_DELAY = 0.01

    async def main():
        def report(_, context):
            print(type(context["exception"]).__name__)
            loop.call_soon(server.close)
            refused.set()

        loop = asyncio.get_running_loop()
        refused = asyncio.Event()
        loop.set_exception_handler(report)
        server = await asyncio.start_server(print, "127.0.0.1", 0, backlog=100)
        client = socket.create_connection(server.sockets[0].getsockname())
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (client.fileno(), limits[1]))
        await refused.wait()
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        await asyncio.sleep(2 * asyncio.constants.ACCEPT_RETRY_DELAY)

    run(main())
    """
    assert run_script(script, type(loop)) == ["OSError"]
