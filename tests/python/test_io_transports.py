"""Socket transports. A test that takes `run` also runs on the stock loop."""

import array
import asyncio
import contextvars
import gc
import io
import os
import random
import socket
import struct
import weakref

import pytest
from io_support import (
    BULK,
    HOST,
    BufferedRecorder,
    Recorder,
    collect_reports,
    connected,
    open_fds,
    port_of,
    raw_peer,
    read_to_end,
    socket_pair,
    turns,
)

both_protocols = pytest.mark.parametrize("factory", [Recorder, BufferedRecorder])
both_layers = pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])


@both_protocols
@both_layers
def test_a_close_sends_all_that_was_written_first(run, factory, tls):
    async def main():
        async with connected(factory, tls=tls) as (client, served):
            assert isinstance(client.transport, asyncio.Transport)
            served.transport.write(b"hello")
            assert await client.take(5) == b"hello"
            client.transport.write(BULK)
            client.transport.writelines([b"a", bytearray(b"b"), memoryview(b"c")])
            client.transport.close()
            assert client.transport.is_closing()
            assert await served.lost is None
            assert await client.lost is None
            assert served.data == BULK + b"abc"
            assert served.events == ["made", "eof", "lost"]

    run(main())


@both_protocols
@both_layers
def test_nothing_arrives_while_reading_is_paused(run, factory, tls):
    async def main():
        async with connected(factory, tls=tls) as (client, served):
            served.transport.pause_reading()
            assert not served.transport.is_reading()
            client.transport.write(b"later")
            await turns(10)
            assert served.data == b""
            served.transport.resume_reading()
            assert await served.take(5) == b"later"

    run(main())


@both_layers
def test_a_slow_reader_pauses_the_writer(run, tls):
    async def main():
        async with connected(tls=tls) as (client, served):
            served.transport.pause_reading()
            rounds = 0
            while "pause" not in client.events:
                client.transport.write(BULK)
                rounds += 1
            assert client.transport.get_write_buffer_size() > 0
            served.transport.resume_reading()
            assert await served.take(rounds * len(BULK)) == rounds * BULK
            assert client.events == ["made", "pause", "resume"]
            assert client.transport.get_write_buffer_size() == 0

    run(main())


@both_layers
@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_writes_arrives_as_it_was_written(loop, seed, tls):
    choices = random.Random(seed)

    def piece():
        data = choices.randbytes(choices.choice([0, 1, 100, 100, 9000, 70000]))
        expected.extend(data)
        return choices.choice([bytes, bytearray, memoryview])(data)

    async def main():
        async with connected(tls=tls) as (client, served):
            client.transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_SNDBUF, 40000
            )
            for _ in range(200):
                pieces = [piece() for _ in range(choices.choice([1, 1, 3]))]
                if len(pieces) == 1:
                    client.transport.write(pieces[0])
                else:
                    client.transport.writelines(iter(pieces))
                for used in pieces:
                    if isinstance(used, bytearray):
                        used[:] = b"changed"
                await turns(choices.choice([0, 0, 0, 1, 8]))
            assert await served.take(len(expected)) == expected

    expected = bytearray()
    loop.run_until_complete(main())


def test_a_write_reaches_the_socket_before_it_returns(run):
    async def main():
        async with raw_peer() as (protocol, peer):
            for _ in range(3):
                protocol.transport.write(b"head")
                assert peer.recv(10) == b"head"
                protocol.transport.writelines([b"bo", b"dy"])
                assert peer.recv(10) == b"body"
                await turns()

    run(main())


def test_writelines_takes_any_number_and_kind_of_buffers(loop):
    async def main():
        async with raw_peer() as (protocol, peer):
            numbers = array.array("i", range(100))
            with pytest.raises(TypeError):
                protocol.transport.writelines([b"not sent", "text"])
            protocol.transport.writelines([b"ab", b""] * 5000 + [numbers])
            protocol.transport.write(memoryview(numbers))
            protocol.transport.writelines([BULK])
            assert protocol.events == ["made", "pause"]
            protocol.transport.close()
            assert await read_to_end(peer) == b"ab" * 5000 + 2 * numbers.tobytes() + BULK

    loop.run_until_complete(main())


@both_layers
def test_text_is_refused(run, tls):
    async def main():
        async with connected(tls=tls) as (client, _):
            with pytest.raises(TypeError, match="str"):
                client.transport.write("text")
            assert not client.transport.is_closing()

    run(main())


def test_a_half_closed_connection_carries_the_other_direction(run):
    async def main():
        async with raw_peer() as (protocol, peer):
            protocol.transport.write(BULK)
            protocol.transport.write_eof()
            with pytest.raises(RuntimeError, match="after write_eof"):
                protocol.transport.write(b"x")
            assert await read_to_end(peer) == BULK
            peer.send(b"reply")
            assert await protocol.take(5) == b"reply"

    run(main())


def test_write_eof_after_a_reset_raises_nothing_and_loses_nothing(loop):
    async def main():
        with socket.create_server((HOST, 0)) as listener:
            transport, protocol = await loop.create_connection(Recorder, *listener.getsockname())
            with listener.accept()[0] as peer:
                peer.send(b"why")
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            transport.write_eof()
            assert isinstance(await protocol.lost, ConnectionResetError)
            assert protocol.data == b"why"

    loop.run_until_complete(main())


def test_a_protocol_may_keep_writing_after_the_peers_eof(run):
    class KeepsOpen(Recorder):
        def eof_received(self):
            super().eof_received()
            return True

    async def main():
        async with raw_peer(KeepsOpen) as (protocol, peer):
            peer.shutdown(socket.SHUT_WR)
            await protocol.until(lambda: "eof" in protocol.events)
            await turns()
            protocol.transport.write(b"still here")
            protocol.transport.close()
            assert await read_to_end(peer) == b"still here"
            assert protocol.events == ["made", "eof", "lost"]

    run(main())


def test_abort_drops_the_buffer(run):
    async def main():
        async with raw_peer() as (protocol, peer):
            protocol.transport.write(BULK)
            protocol.transport.abort()
            protocol.transport.write(b"ignored")
            assert protocol.transport.get_write_buffer_size() == 0
            assert await protocol.lost is None
            assert len(await read_to_end(peer)) < len(BULK)

    run(main())


@pytest.mark.parametrize("size", [0, len(BULK)], ids=["direct", "buffered"])
def test_writing_to_a_closed_peer_loses_the_connection(run, size):
    async def main():
        reports = collect_reports()
        async with raw_peer() as (protocol, peer):
            protocol.transport.pause_reading()
            protocol.transport.write(BULK[:size])
            peer.close()
            protocol.transport.write(b"x")
            assert isinstance(await protocol.lost, ConnectionError)
        assert reports == []

    run(main())


@pytest.mark.parametrize(
    ("base", "method", "tls"),
    [
        (Recorder, "data_received", False),
        (Recorder, "data_received", True),
        (Recorder, "eof_received", False),
        (BufferedRecorder, "get_buffer", False),
        (BufferedRecorder, "buffer_updated", False),
    ],
)
def test_a_protocols_error_is_reported_and_ends_the_connection(run, base, method, tls):
    error = LookupError()

    def fail(*_):
        raise error

    async def main():
        reports = collect_reports()
        async with connected(base, tls=tls) as (client, served):
            setattr(served, method, fail)
            client.transport.write(b"x")
            client.transport.close()
            await served.lost
        assert [report["exception"] for report in reports] == [error]

    run(main())


@pytest.mark.parametrize("buffer", [bytearray(), b"read-only", None])
def test_an_unusable_read_buffer_ends_the_connection(run, buffer):
    async def main():
        reports = collect_reports()
        async with raw_peer(BufferedRecorder) as (protocol, peer):
            protocol.get_buffer = lambda _: buffer
            peer.send(b"x")
            assert await protocol.lost is reports[0]["exception"]

    run(main())


@pytest.mark.parametrize("ending", ["close", "abort"])
def test_ending_in_resume_writing_loses_the_connection_once(loop, ending):
    async def main():
        async with raw_peer() as (protocol, peer):
            protocol.resume_writing = getattr(protocol.transport, ending)
            protocol.transport.set_write_buffer_limits(0)
            protocol.transport.write(BULK)
            assert await read_to_end(peer) == BULK
            await turns()
            assert protocol.events == ["made", "pause", "lost"]

    loop.run_until_complete(main())


def test_the_protocol_can_be_changed_to_the_other_kind(run):
    async def main():
        async with raw_peer() as (first, peer):
            second = BufferedRecorder()
            first.transport.set_protocol(second)
            assert first.transport.get_protocol() is second
            peer.send(b"two")
            assert await second.take(3) == b"two"
            first.transport.set_protocol(first)
            peer.send(b"one")
            assert await first.take(3) == b"one"

    run(main())


def test_a_tcp_transport_describes_itself_and_sends_without_delay(run):
    async def main():
        async with connected() as (client, served):
            info = client.transport.get_extra_info
            assert info("sockname") == served.transport.get_extra_info("peername")
            assert info("unknown", default=7) == 7
            assert info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            assert f"fd={info('socket').fileno()} read=polling" in repr(client.transport)
        assert "closed" in repr(client.transport)

    run(main())


def test_a_socket_with_the_default_protocol_also_sends_without_delay(loop):
    async def main():
        with socket.create_server((HOST, 0)) as listener, socket.socket() as sock:
            sock.connect(listener.getsockname())
            transport, protocol = await loop.create_connection(Recorder, sock=sock)
            assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            transport.close()
            await protocol.lost

    loop.run_until_complete(main())


variable = contextvars.ContextVar("variable")


class SeesContext(Recorder):
    def note(self, event):
        super().note((event, variable.get()))

    def data_received(self, _data):
        self.note("data")


def test_callbacks_run_in_the_context_that_made_the_transport(run):
    async def main():
        variable.set("maker")
        async with raw_peer(SeesContext) as (protocol, peer):
            variable.set("user")
            peer.send(b"x")
            peer.close()
            await protocol.lost
            assert protocol.events == [(name, "maker") for name in ("made", "data", "eof", "lost")]

    run(main())


def test_using_a_transport_does_not_change_its_context(loop):
    async def main():
        variable.set("maker")
        async with raw_peer(SeesContext) as (protocol, peer):
            variable.set("user")
            protocol.transport.pause_reading()
            protocol.transport.resume_reading()
            peer.send(b"x")
            await protocol.until(lambda: len(protocol.events) == 2)
            protocol.transport.write(BULK)
            protocol.transport.close()
            await read_to_end(peer)
        assert protocol.events[1:] == [
            ("data", "maker"),
            ("pause", "user"),  # inside write
            ("resume", "maker"),
            ("lost", "maker"),
        ]

    loop.run_until_complete(main())


def test_resuming_a_tls_transport_does_not_change_its_context(loop):
    async def main():
        variable.set("maker")
        async with connected(SeesContext, tls=True) as (client, served):
            variable.set("user")
            served.transport.pause_reading()
            client.transport.write(b"x")
            while not served.transport.get_read_buffer_size():
                await asyncio.sleep(0)
            served.transport.resume_reading()
            await served.until(lambda: len(served.events) == 2)
            assert served.events[1] == ("data", "maker")

    loop.run_until_complete(main())


def test_a_socket_closed_by_its_user_never_reaches_the_fds_next_file(run):
    async def main():
        ours, theirs = socket_pair()
        other, others_peer = socket_pair()
        with theirs, other, others_peer:
            loop = asyncio.get_running_loop()
            transport, protocol = await loop.create_connection(Recorder, sock=ours)
            fd = ours.fileno()
            ours.close()
            os.dup2(other.fileno(), fd)
            transport.write(b"stray")
            assert isinstance(await protocol.lost, OSError)
            os.close(fd)  # raises if the transport has closed it
            with pytest.raises(BlockingIOError):
                others_peer.recv(10)

    run(main())


@both_layers
def test_finished_connections_leave_nothing_behind(run, tls):
    async def main():
        gc.collect()
        before = open_fds()
        async with connected(tls=tls) as (client, served):
            client.transport.write(b"x")
            await served.take(1)
        references = [weakref.ref(item) for item in (client, served, client.transport)]
        del client, served
        await turns()
        assert open_fds() == before
        gc.collect()
        assert [reference() for reference in references] == [None] * 3

    run(main())


def test_an_abandoned_transport_warns_and_closes_its_socket(run):
    async def main():
        ours, theirs = socket_pair()
        with theirs:
            transport, _ = await asyncio.get_running_loop().create_connection(Recorder, sock=ours)
            transport.pause_reading()
            await turns()
            with pytest.warns(ResourceWarning, match="unclosed transport"):
                del transport, _
                gc.collect()
            assert ours.fileno() == -1

    run(main())


def test_streams_serve_many_clients_at_once(run):
    async def shout(reader, writer):
        writer.write((await reader.readline()).upper())
        writer.close()

    async def ask(port, number):
        reader, writer = await asyncio.open_connection(HOST, port)
        writer.write(b"client %d\n" % number)
        assert await reader.read() == b"CLIENT %d\n" % number
        writer.close()
        await writer.wait_closed()

    async def main():
        async with await asyncio.start_server(shout, HOST, 0) as server:
            await asyncio.gather(*(ask(port_of(server), number) for number in range(50)))

    run(main())


@both_layers
def test_sendfile_goes_between_the_writes_around_it(run, tmp_path, tls):
    (tmp_path / "file").write_bytes(BULK)

    async def main():
        async with connected(tls=tls) as (client, served):
            client.transport.write(BULK)
            with open(tmp_path / "file", "rb") as file:
                sent = await asyncio.get_running_loop().sendfile(client.transport, file, 5, 300000)
            client.transport.write(b"after")
            assert sent == 300000
            assert await served.take(len(BULK) + sent + 5) == BULK + BULK[5:300005] + b"after"
            served.transport.write(b"reading again")
            assert await client.take(13) == b"reading again"

    run(main())


@pytest.mark.parametrize("way", ["kernel", "memory", "tls", "socket", "socket from memory"])
@pytest.mark.parametrize("offset", [0, 4, 10, 20])
def test_sendfile_starts_at_the_offset_and_ends_after_what_it_sent(loop, tmp_path, way, offset):
    content = b"0123456789"
    (tmp_path / "file").write_bytes(content)

    async def send(file):
        if way.startswith("socket"):
            ours, theirs = socket_pair()
            with theirs:
                with ours:
                    sent = await loop.sock_sendfile(ours, file, offset)
                return sent, await read_to_end(theirs)
        async with connected(tls=way == "tls") as (client, served):
            sent = await loop.sendfile(client.transport, file, offset)
            return sent, await served.take(sent)

    with io.BytesIO(content) if "memory" in way else open(tmp_path / "file", "rb") as file:
        file.seek(3)
        assert loop.run_until_complete(send(file)) == (len(content[offset:]), content[offset:])
        assert file.tell() == max(offset, 10)


@pytest.mark.parametrize("ending", ["abort", "close"])
@pytest.mark.parametrize("delay", [1, 2, 20])
def test_a_sendfile_fails_when_its_transport_ends(loop, tmp_path, ending, delay):
    (tmp_path / "file").write_bytes(BULK)

    async def main():
        async with raw_peer() as (protocol, peer):
            with open(tmp_path / "file", "rb") as file:
                sending = loop.create_task(loop.sendfile(protocol.transport, file))
                await turns(delay)
                getattr(protocol.transport, ending)()
                await turns(20)
                with pytest.raises(ConnectionError):
                    sending.result()
                assert await read_to_end(peer) == BULK[: file.tell()]

    loop.run_until_complete(main())


@pytest.mark.parametrize("before", [b"", BULK], ids=["sending", "flushing"])
def test_a_transport_works_on_after_a_cancelled_sendfile(loop, tmp_path, before):
    (tmp_path / "file").write_bytes(BULK)

    async def main():
        async with raw_peer() as (protocol, peer):
            protocol.transport.write(before)
            with open(tmp_path / "file", "rb") as file:
                sending = loop.create_task(loop.sendfile(protocol.transport, file))
                await turns()
                sending.cancel()
                await asyncio.wait([sending])
                assert protocol.transport.is_reading()
                protocol.transport.write(b"after")
                protocol.transport.close()
                assert await read_to_end(peer) == before + BULK[: file.tell()] + b"after"

    loop.run_until_complete(main())


def test_a_transport_collected_on_another_thread_tells_its_server_on_the_loops(loop):
    class Deaf(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport
            transport.pause_reading()
            kept.append(self)
            made.set()

    async def main():
        server = await loop.create_server(Deaf, HOST, 0)
        with socket.create_connection((HOST, port_of(server))) as client:
            await made.wait()
            closed = loop.create_task(server.wait_closed())
            await turns()
            server.close()
            await asyncio.to_thread(lambda: (kept.clear(), gc.collect()))
            await turns()
            assert closed.done()
            assert client.recv(1) == b""

    kept, made = [], asyncio.Event()
    loop.set_debug(True)  # which refuses calls from other threads
    with pytest.warns(ResourceWarning, match="unclosed transport"):
        loop.run_until_complete(main())
