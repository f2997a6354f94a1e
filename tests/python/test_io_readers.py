"""add_reader, add_writer and the sock_* calls."""

import asyncio
import contextvars
import gc
import os
import socket
import weakref

import pytest
from io_support import BULK, HOST, collect_reports, raw_peer, read_to_end, socket_pair, turns


@pytest.fixture
def pair():
    ours, theirs = socket_pair()
    with ours, theirs:
        yield ours, theirs


def test_a_reader_runs_once_a_turn_while_data_waits(run, pair):
    async def main():
        loop = asyncio.get_running_loop()
        calls = []
        loop.add_reader(pair[0], calls.append, "ready")
        await turns()
        assert calls == []
        pair[1].send(b"x")
        await turns()
        calls.clear()
        await turns(10)
        assert calls == ["ready"] * 10
        assert loop.remove_reader(pair[0]) is True
        assert loop.remove_reader(pair[0]) is False
        await turns()
        assert len(calls) == 10

    run(main())


def test_a_reader_and_a_writer_share_an_fd(run, pair):
    async def main():
        loop = asyncio.get_running_loop()
        readable, writable = asyncio.Event(), asyncio.Event()
        loop.add_reader(pair[0], readable.set)
        loop.add_writer(pair[0], writable.set)
        await writable.wait()
        assert loop.remove_writer(pair[0])
        assert not readable.is_set()
        pair[1].send(b"x")
        await readable.wait()
        assert loop.remove_reader(pair[0])

    run(main())


def test_a_new_reader_replaces_the_old(run, pair):
    async def main():
        loop = asyncio.get_running_loop()
        old, new = asyncio.Event(), asyncio.Event()
        pair[1].send(b"x")
        loop.add_reader(pair[0], old.set)
        loop.add_reader(pair[0].fileno(), new.set)
        await new.wait()
        assert not old.is_set()

    run(main())


def test_a_writer_removed_in_this_turn_does_not_run(run, pair):
    async def main():
        loop = asyncio.get_running_loop()
        calls = []
        pair[1].send(b"x")
        loop.add_reader(pair[0], lambda: calls.append(loop.remove_writer(pair[0])))
        loop.add_writer(pair[0], calls.append, "writer")
        await turns()
        assert calls[:2] == [True, False]

    run(main())


def test_a_reader_runs_in_the_context_that_added_it(run, pair):
    variable = contextvars.ContextVar("variable")

    async def main():
        loop = asyncio.get_running_loop()
        seen = asyncio.Queue()
        variable.set("adder")
        loop.add_reader(pair[0], lambda: seen.put_nowait(variable.get()))
        variable.set("later")
        pair[1].send(b"x")
        assert await seen.get() == "adder"

    run(main())


def test_a_readers_error_is_reported_and_it_stays(run, pair):
    async def main():
        reports = collect_reports()
        pair[1].send(b"x")
        asyncio.get_running_loop().add_reader(pair[0], lambda: 1 / 0)
        while len(reports) < 2:
            await asyncio.sleep(0)
        asyncio.get_running_loop().remove_reader(pair[0])
        assert isinstance(reports[1]["exception"], ZeroDivisionError)

    run(main())


def test_an_interrupt_in_a_reader_leaves_the_writer_for_the_next_run(loop_factory, pair):
    def interrupt():
        loop.remove_reader(pair[0])
        raise KeyboardInterrupt

    loop = loop_factory()
    writable = asyncio.Event()
    pair[1].send(b"x")
    loop.add_reader(pair[0], interrupt)
    loop.add_writer(pair[0], writable.set)
    with pytest.raises(KeyboardInterrupt):
        loop.run_forever()
    assert not writable.is_set()
    loop.run_until_complete(writable.wait())
    loop.close()


def test_closing_a_watched_file_is_harmless(run, pair):
    async def main():
        loop = asyncio.get_running_loop()
        calls = []
        loop.add_reader(pair[0], calls.append, "ready")
        pair[0].close()
        await turns()
        assert loop.remove_reader(pair[0])
        assert calls == []

    run(main())


def test_a_reused_fd_can_be_watched_while_its_old_reader_remains(loop, pair):
    reading, writing = os.pipe()
    loop.add_reader(reading, pytest.fail)
    loop.run_until_complete(turns())
    os.dup2(pair[0].fileno(), reading)
    readable = asyncio.Event()
    loop.add_reader(reading, readable.set)
    pair[1].send(b"x")
    loop.run_until_complete(readable.wait())
    assert loop.remove_reader(reading)
    os.close(reading)
    os.close(writing)


def test_what_cannot_be_watched_is_refused(run):
    async def main():
        loop = asyncio.get_running_loop()
        for nonsense in -1, "stdin", None:
            with pytest.raises(ValueError, match=r"(?i)file"):
                loop.add_reader(nonsense, print)
        with pytest.raises(OSError, match="Errno 9"):
            loop.add_writer(1 << 30, print)
        with open(__file__) as file:
            with pytest.raises(PermissionError):
                loop.add_reader(file, print)
            assert not loop.remove_reader(file)
        async with raw_peer() as (protocol, _):
            with pytest.raises(RuntimeError, match="used by transport"):
                loop.add_reader(protocol.transport.get_extra_info("socket"), print)

    run(main())


def test_a_closed_loop_lets_its_readers_go(loop_factory, pair):
    class Callback:
        def __call__(self):
            pass

    loop = loop_factory()
    callback = Callback()
    loop.add_reader(pair[0], callback)
    callback = weakref.ref(callback)
    loop.close()
    assert callback() is None
    assert loop.remove_reader(pair[0]) is False
    with pytest.raises(RuntimeError, match="closed"):
        loop.add_reader(pair[0], print)


def test_an_abandoned_loop_with_a_reader_is_collected(loop_factory, pair):
    loop = loop_factory()
    loop.add_reader(pair[0], loop.stop)
    reference = weakref.ref(loop)
    with pytest.warns(ResourceWarning):
        del loop
        gc.collect()
    assert reference() is None


def test_sock_calls_connect_and_carry_a_stream(run):
    async def main():
        loop = asyncio.get_running_loop()
        with socket.create_server((HOST, 0)) as listener, socket.socket() as client:
            listener.setblocking(False)
            client.setblocking(False)
            accepting = asyncio.create_task(loop.sock_accept(listener))
            await loop.sock_connect(client, listener.getsockname())
            with (await accepting)[0] as served:
                reading = asyncio.create_task(read_to_end(served))
                await loop.sock_sendall(client, BULK)
                client.shutdown(socket.SHUT_WR)
                assert await reading == BULK

    run(main())


def test_a_refused_connection_raises(run):
    async def main():
        with socket.socket() as deaf:
            deaf.bind((HOST, 0))
            with pytest.raises(ConnectionRefusedError):
                await asyncio.open_connection(*deaf.getsockname())

    run(main())


@pytest.mark.parametrize("delay", range(4))
def test_a_cancelled_receive_loses_nothing(run, pair, delay):
    async def main():
        loop = asyncio.get_running_loop()
        receiving = asyncio.create_task(loop.sock_recv(pair[0], 10))
        await turns(delay)
        pair[1].send(b"kept")
        receiving.cancel()
        await asyncio.wait([receiving])
        assert receiving.cancelled()
        assert await loop.sock_recv(pair[0], 10) == b"kept"

    run(main())


def test_a_cancelled_accept_loses_nothing(run):
    async def main():
        loop = asyncio.get_running_loop()
        with socket.create_server((HOST, 0)) as listener:
            listener.setblocking(False)
            accepting = asyncio.create_task(loop.sock_accept(listener))
            await turns()
            accepting.cancel()
            with socket.create_connection(listener.getsockname()) as client:
                await asyncio.wait([accepting])
                served, address = await loop.sock_accept(listener)
                served.close()
                assert address == client.getsockname()

    run(main())


@pytest.mark.parametrize("delay", range(6))
@pytest.mark.parametrize("call", ["sock_recv", "sock_accept"])
def test_a_cancel_that_races_the_socket_loses_nothing(loop, call, delay):
    async def main():
        with socket.create_server((HOST, 0)) as listener, socket.socket() as client:
            source, arguments = listener, ()
            if call == "sock_recv":
                client.connect(listener.getsockname())
                source, arguments = listener.accept()[0], (10,)
            source.setblocking(False)
            first = asyncio.create_task(getattr(loop, call)(source, *arguments))
            await turns()
            if call == "sock_recv":
                client.send(b"kept")
            else:
                client.connect(listener.getsockname())
            await turns(delay)
            first.cancel()
            await asyncio.wait([first])
            got = (
                await getattr(loop, call)(source, *arguments) if first.cancelled() else await first
            )
            source.close()
            if call == "sock_recv":
                assert got == b"kept"
            else:
                got[0].close()
                assert got[1] == client.getsockname()

    loop.run_until_complete(main())
