"""What TLS adds to a transport."""

import array
import asyncio
import contextlib
import gc
import io
import random
import socket
import ssl
import weakref

import pytest
from io_support import (
    BULK,
    HOST,
    BufferedRecorder,
    Recorder,
    authority,
    certificate,
    client_context,
    collect_reports,
    connected,
    port_of,
    raw_peer,
    read_to_end,
    server_context,
    socket_pair,
    turns,
)

import wakeful


class ManualClient:
    """A TLS client whose bytes the test moves itself."""

    def __init__(self, sock):
        self.sock = sock
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = client_context().wrap_bio(self.incoming, self.outgoing, server_hostname=HOST)

    async def complete(self, operation):
        while True:
            try:
                return operation()
            except ssl.SSLWantReadError:
                if self.outgoing.pending:
                    self.sock.send(self.outgoing.read())
                self.incoming.write(await asyncio.get_running_loop().sock_recv(self.sock, 1 << 16))

    def encrypt(self, *records):
        for record in records:
            self.tls.write(record)
        return self.outgoing.read()


@pytest.fixture
def with_manual_client(run):
    def with_manual_client(body):
        async def main():
            ours, theirs = socket_pair()
            with theirs:
                loop = asyncio.get_running_loop()
                client = ManualClient(theirs)
                accepting = loop.connect_accepted_socket(Recorder, ours, ssl=server_context())
                accepting = asyncio.create_task(accepting)
                await client.complete(client.tls.do_handshake)
                theirs.send(client.outgoing.read())
                _, served = await accepting
                await body(client, served)
            await served.lost

        run(main())

    return with_manual_client


def test_records_arrive_however_the_socket_splits_them(with_manual_client):
    async def body(client, served):
        stream = client.encrypt(b"one ", b"two ", BULK[:20000], b" four")
        for start, end in (0, 3), (3, 60), (60, 20000), (20000, None):
            client.sock.send(stream[start:end])
            await turns()
        assert served.data == b"one two " + BULK[:20000] + b" four"

    with_manual_client(body)


def test_data_that_comes_with_the_close_notify_is_delivered(with_manual_client):
    async def body(client, served):
        client.tls.write(b"last words")
        with pytest.raises(ssl.SSLWantReadError):
            client.tls.unwrap()
        client.sock.send(client.outgoing.read())
        assert await served.lost is None
        assert (served.data, served.events) == (b"last words", ["made", "eof", "lost"])
        await client.complete(client.tls.unwrap)

    with_manual_client(body)


def test_a_damaged_record_ends_the_connection(with_manual_client):
    async def body(client, served):
        record = bytearray(client.encrypt(b"secret"))
        record[-1] ^= 1
        client.sock.send(record)
        assert isinstance(await served.lost, ssl.SSLError)
        assert served.data == b""

    with_manual_client(body)


def test_a_closed_transport_that_is_kept_lets_its_tls_state_go(run):
    async def main():
        async with connected(tls=True) as (client, _):
            state = weakref.ref(client.transport.get_extra_info("ssl_object"))
        client.transport.close()
        gc.collect()
        assert state() is None

    run(main())


def test_an_untrusted_server_is_refused(run):
    async def main():
        loop = asyncio.get_running_loop()
        async with await loop.create_server(Recorder, HOST, 0, ssl=server_context()) as server:
            trusting_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            with pytest.raises(ssl.SSLCertVerificationError):
                await loop.create_connection(Recorder, HOST, port_of(server), ssl=trusting_nobody)

    run(main())


@pytest.mark.parametrize("tls", [False, True], ids=["over plain", "over tls"])
def test_start_tls_upgrades_a_connection(run, tls):
    async def main():
        loop = asyncio.get_running_loop()
        async with connected(tls=tls) as (client, served):
            client.transport.write(b"STARTTLS")
            assert await served.take(8) == b"STARTTLS"
            served.transport, client.transport = await asyncio.gather(
                loop.start_tls(served.transport, served, server_context(), server_side=True),
                loop.start_tls(client.transport, client, client_context(), server_hostname=HOST),
            )
            assert client.transport.get_extra_info("peercert")
            client.transport.write(BULK)
            assert await served.take(len(BULK)) == BULK
            served.transport.write(b"done")
            assert await client.take(4) == b"done"
            client.transport.close()
            await asyncio.gather(client.lost, served.lost)

    run(main())


# What follows holds on our loop alone, or on the stock one only in some Pythons.


def talk(loop, body, factory=Recorder, **options):
    """Runs `body(client, served)` for a ManualClient and a protocol on a TLS transport."""

    async def main():
        ours, theirs = socket_pair()
        with theirs:
            client = ManualClient(theirs)
            options.setdefault("ssl", server_context())
            accepting = loop.create_task(loop.connect_accepted_socket(factory, ours, **options))
            await client.complete(client.tls.do_handshake)
            theirs.send(client.outgoing.read())
            transport, served = await accepting
            await body(client, served)
            transport.abort()
        await served.lost

    loop.run_until_complete(main())


async def read_to_close_notify(client):
    data = bytearray()
    with contextlib.suppress(ssl.SSLZeroReturnError):
        while chunk := await client.complete(lambda: client.tls.read(1 << 16)):
            data += chunk
    return data


def close_notify(client):
    with contextlib.suppress(ssl.SSLWantReadError):
        client.tls.unwrap()
    return client.outgoing.read()


@pytest.fixture
def jumping_loop():
    """Its clock jumps to the next timer whenever nothing else is ready."""
    with contextlib.closing(wakeful.Loop(clock=2)) as loop:
        yield loop


@pytest.mark.parametrize(
    "buffer",
    [
        lambda: bytearray(1),
        lambda: bytearray(99),
        lambda: bytearray(100),
        lambda: memoryview(bytearray(20000))[3:],
        lambda: array.array("i", bytes(40000)),
    ],
)
def test_any_buffer_gets_all_records_however_they_come(loop, buffer):
    class Protocol(BufferedRecorder):
        def get_buffer(self, _hint):
            self.buffer = buffer()
            return self.buffer

        def buffer_updated(self, count):
            Recorder.data_received(self, bytes(self.buffer)[:count])
            if isinstance(self.buffer, bytearray):
                self.buffer.clear()  # raises if the transport still has a view of it

    async def body(client, served):
        for sizes in [5], [100], [100], [101], [1, 100, 3], [16384, 200], [100]:
            client.sock.send(client.encrypt(*(BULK[:size] for size in sizes)))
            assert await served.take(sum(sizes)) == b"".join(BULK[:size] for size in sizes)
        record = client.encrypt(BULK[:3000])
        client.sock.send(record[:-10])
        await turns()
        client.sock.send(record[-10:])
        assert await served.take(3000) == BULK[:3000]

    talk(loop, body, Protocol)


@pytest.mark.parametrize("kind", ["bytes", "buffer", "reader"])
def test_a_long_stream_arrives_whole_however_it_is_split_and_paused(loop, kind):
    choices = random.Random(kind)

    class Protocol(BufferedRecorder if kind == "buffer" else Recorder):
        def get_buffer(self, _hint):
            self.buffer = bytearray(choices.choice([700, 16384, 32768, 100000]))
            if choices.random() < 0.1:
                self.transport.pause_reading()
            return self.buffer

    async def body(client, served):
        transport, reader = served.transport, asyncio.StreamReader()
        if kind == "reader":
            transport.set_protocol(asyncio.StreamReaderProtocol(reader))
        for _ in range(30):
            texts = [BULK[: choices.choice([1, 300, 9000, 16384, 40000])] for _ in range(6)]
            records = [client.encrypt(text) for text in texts]
            stream, start = b"".join(records), 0
            in_header = len(records[0]) + choices.randrange(6)
            for end in sorted([in_header, choices.randrange(len(stream)), len(stream)]):
                await loop.sock_sendall(client.sock, stream[start:end])
                start = end
                if choices.random() < 0.2:
                    transport.pause_reading()
                await turns()
                transport.resume_reading()
            expected = b"".join(texts)
            read = reader.readexactly if kind == "reader" else served.take
            taking = loop.create_task(read(len(expected)))
            while not taking.done():
                transport.resume_reading()
                await turns()
            assert taking.result() == expected
        transport.set_protocol(served)

    talk(loop, body, Protocol)


def test_a_close_in_the_middle_of_a_long_read_still_sees_the_close_notify(loop):
    class Closes(BufferedRecorder):
        def get_buffer(self, hint):
            self.transport.close()
            return super().get_buffer(hint)

    async def body(client, served):
        client.sock.send(client.encrypt(BULK[:60000]) + close_notify(client))
        assert await served.lost is None

    talk(loop, body, Closes)


def test_a_pause_or_a_new_protocol_takes_effect_inside_a_record(loop):
    class Sips(BufferedRecorder):
        def get_buffer(self, _hint):
            self.buffer = bytearray(2)
            return self.buffer

        def buffer_updated(self, count):
            super().buffer_updated(count)
            self.transport.pause_reading()

    async def body(client, served):
        client.sock.send(client.encrypt(b"abcdefgh"))
        await turns()
        assert served.data == b"ab"
        served.transport.set_protocol(other := Recorder())
        served.transport.resume_reading()
        assert await other.take(6) == b"cdefgh"
        served.transport.set_protocol(served)

    talk(loop, body, Sips)


@pytest.mark.parametrize("factory", [Recorder, BufferedRecorder])
def test_what_precedes_a_damaged_record_is_delivered_and_the_peer_is_told(loop, factory):
    async def body(client, served):
        records = bytearray(client.encrypt(b"good", b" too", b"bad"))
        records[-1] ^= 1
        client.sock.send(records)
        assert isinstance(await served.lost, ssl.SSLError)
        assert (served.data, served.events) == (b"good too", ["made", "lost"])
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            await read_to_close_notify(client)

    talk(loop, body, factory)


def test_a_reader_gets_what_precedes_a_damaged_record_and_nothing_else(loop):
    async def body(client, served):
        reader = asyncio.StreamReader()
        served.transport.set_protocol(asyncio.StreamReaderProtocol(reader))
        records = bytearray(client.encrypt(b"good", b" too", b"bad"))
        records[-1] ^= 1
        client.sock.send(records)
        assert await reader.read(1 << 20) == b"good too"
        with pytest.raises(ssl.SSLError):
            await reader.read(1)
        served.connection_lost(None)

    talk(loop, body)


def test_a_request_for_a_certificate_is_answered_without_a_write(loop):
    asking = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    answering = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for context in asking, answering:
        certificate().configure_cert(context)
        authority().configure_trust(context)
        context.verify_mode, context.post_handshake_auth = ssl.CERT_REQUIRED, True

    async def main():
        ours, theirs = socket_pair()
        (_, served), (_, client) = await asyncio.gather(
            loop.connect_accepted_socket(Recorder, ours, ssl=asking),
            loop.create_connection(Recorder, sock=theirs, ssl=answering, server_hostname=HOST),
        )
        tls = served.transport.get_extra_info("ssl_object")
        served.transport.write(b"1")
        await client.take(1)
        assert tls.getpeercert() is None
        tls.verify_client_post_handshake()
        served.transport.write(b"2")
        await client.take(1)
        await turns()
        assert tls.getpeercert()
        client.transport.close()
        await asyncio.gather(client.lost, served.lost)

    loop.run_until_complete(main())


@pytest.mark.parametrize("is_paused", [False, True], ids=["reading", "paused"])
@pytest.mark.parametrize("says_goodbye", [False, True], ids=["bare end", "close_notify"])
def test_a_write_and_drain_loop_learns_that_its_peer_has_left(loop, is_paused, says_goodbye):
    async def main():
        ours, theirs = socket_pair()
        served = loop.create_future()
        protocol = asyncio.StreamReaderProtocol(
            asyncio.StreamReader(), lambda _, writer: served.set_result(writer)
        )
        loop.create_task(loop.connect_accepted_socket(lambda: protocol, ours, ssl=server_context()))
        with theirs:
            client = ManualClient(theirs)
            await client.complete(client.tls.do_handshake)
            theirs.send(client.outgoing.read())
            writer = await served
            if is_paused:
                writer.transport.pause_reading()
            theirs.send(close_notify(client) if says_goodbye else b"")
        with pytest.raises(ConnectionError):
            for _ in range(10):
                writer.write(b"x")
                await writer.drain()

    loop.run_until_complete(main())


@pytest.mark.parametrize("first", ["we close", "close_notify", "bare end"])
def test_all_that_was_written_arrives_whoever_closes_and_whatever_comes_in(loop, first):
    async def body(client, served):
        served.transport.write(BULK)
        if first == "we close":
            served.transport.close()
            client.sock.send(client.encrypt(b"too late"))
        elif first == "close_notify":
            client.sock.send(close_notify(client))
        else:
            client.sock.shutdown(socket.SHUT_WR)
        await turns()
        if first == "bare end":
            client.incoming.write(await read_to_end(client.sock))
            assert b"".join(client.tls.read(16384) for _ in range(0, len(BULK), 16384)) == BULK
        else:
            assert await read_to_close_notify(client) == BULK
        if first == "we close":
            client.sock.send(close_notify(client))
        assert await served.lost is None
        assert served.data == b""

    talk(loop, body)


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("ending", ["close", "abort"])
def test_a_paused_protocol_gets_its_data_after_the_peer_has_gone(loop, layers, ending):
    async def main():
        async with connected(tls=True) as (client, served):
            if layers == 2:
                await upgrade(client, served)
            await turns()
            served.transport.pause_reading()
            client.transport.write(b"last words")
            getattr(client.transport, ending)()
            await turns(20)
            assert served.events == ["made"]
            served.transport.resume_reading()
            assert await served.lost is None
            assert (served.data, served.events) == (b"last words", ["made", "eof", "lost"])

    loop.run_until_complete(main())


def test_a_paused_transport_reads_only_up_to_its_limit_and_can_still_close(loop):
    async def main():
        async with connected(tls=True) as (client, served):
            served.transport.set_read_buffer_limits(1000)
            assert served.transport.get_read_buffer_limits() == (250, 1000)
            served.transport.pause_reading()
            client.transport.write(BULK)
            while not (size := served.transport.get_read_buffer_size()):
                await turns()
            await turns(20)
            assert served.transport.get_read_buffer_size() == size
            served.transport.close()
            assert await asyncio.gather(served.lost, client.lost) == [None, None]

    loop.run_until_complete(main())


def test_a_shutdown_times_out_only_when_the_peer_has_stopped_reading(jumping_loop):
    async def body(client, served):
        served.transport.write(BULK)
        served.transport.close()
        for _ in range(5):
            await asyncio.sleep(7)
            unsent = served.transport.get_write_buffer_size()
            assert client.sock.recv(1 << 20)
            while served.transport.get_write_buffer_size() == unsent:
                await turns()  # the clock would jump before Wine tells of the room
        assert not served.lost.done()
        assert isinstance(await served.lost, TimeoutError)

    talk(jumping_loop, body, ssl_shutdown_timeout=10)


def test_a_close_does_not_wait_long_for_a_peer_that_only_sends(jumping_loop):
    async def body(client, served):
        served.transport.close()
        start = jumping_loop.time()
        client.sock.send(client.encrypt(b"more"))
        assert await served.lost is None
        assert jumping_loop.time() - start < 2

    talk(jumping_loop, body)


class Stalling(ssl.SSLObject):
    """Takes a little at a time, or nothing, as during a renegotiation."""

    is_stalled = False

    def write(self, data):
        if self.is_stalled:
            raise ssl.SSLWantReadError
        return super().write(data[:1000])


@pytest.mark.parametrize("closes", [False, True])
def test_writes_that_must_wait_for_the_peer_keep_their_order(loop, closes):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate().configure_cert(context)
    context.sslobject_class = Stalling

    async def body(client, served):
        transport = served.transport
        transport.set_write_buffer_limits(4000)
        transport.get_extra_info("ssl_object").is_stalled = True
        transport.write(changing := bytearray(BULK[:5000]))
        changing.clear()
        transport.get_extra_info("ssl_object").is_stalled = False
        transport.writelines([b"a", b"b"])
        assert (transport.get_write_buffer_size(), served.events) == (5002, ["made", "pause"])
        if not closes:
            client.sock.send(client.encrypt(b"go on"))
            await served.until(lambda: "resume" in served.events)
        transport.close()
        assert await read_to_close_notify(client) == BULK[:5000] + b"ab"

    talk(loop, body, ssl=context)


@pytest.mark.parametrize("error", [ssl.SSLWantReadError, ssl.SSLError])
def test_a_long_write_that_is_stopped_has_sent_its_first_records(loop, error):
    class Stops(ssl.SSLObject):
        calls = 0

        def write(self, data):
            self.calls += 1
            if self.calls == 3:
                raise error
            return super().write(data)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate().configure_cert(context)
    context.sslobject_class = Stops

    async def body(client, served):
        served.transport.write(BULK[:100000])
        first = [await client.complete(lambda: client.tls.read(16384)) for _ in range(2)]
        assert b"".join(first) == BULK[:32768]
        if error is ssl.SSLError:
            assert isinstance(await served.lost, error)
        else:
            served.transport.close()
            assert await read_to_close_notify(client) == BULK[32768:100000]

    talk(loop, body, ssl=context)


def test_writelines_takes_any_number_and_kind_of_buffers(loop):
    async def body(client, served):
        numbers = array.array("i", range(50000))
        with pytest.raises(TypeError):
            served.transport.writelines([b"not sent", "text"])
        served.transport.writelines([b"ab", b""] * 5000 + [numbers, b"c"])
        served.transport.write(memoryview(numbers))
        served.transport.close()
        expected = b"ab" * 5000 + numbers.tobytes() + b"c" + numbers.tobytes()
        assert await read_to_close_notify(client) == expected

    talk(loop, body)


async def upgrade(client, served):
    start = asyncio.get_running_loop().start_tls
    served.transport, client.transport = await asyncio.gather(
        start(served.transport, served, server_context(), server_side=True),
        start(client.transport, client, client_context(), server_hostname=HOST),
    )


@pytest.mark.parametrize("keeps_protocol", [True, False])
def test_start_tls_resumes_the_protocol_that_was_paused(loop, keeps_protocol):
    async def start(transport, protocol):
        transport = await loop.start_tls(transport, protocol, server_context(), server_side=True)
        assert protocol.data == b""  # not before it has the transport to answer on
        return transport

    async def main():
        async with raw_peer() as (plain, peer):
            secure = plain if keeps_protocol else Recorder()
            plain.transport.write(BULK)
            starting = loop.create_task(start(plain.transport, secure))
            left = len(BULK)
            while left:
                left -= len(await loop.sock_recv(peer, left))
            client = ManualClient(peer)
            await client.complete(client.tls.do_handshake)
            peer.send(client.encrypt(b"hi"))
            transport = await starting
            assert await secure.take(2) == b"hi"
            assert plain.events == ["made", "pause", "resume"]
            assert keeps_protocol or secure.events == []
            transport.set_protocol(plain)

    loop.run_until_complete(main())


@pytest.mark.parametrize("limit", [16, 1 << 16], ids=["paused", "reading"])
def test_start_tls_takes_a_hello_that_the_reader_has_buffered(loop, limit):
    async def main():
        ours, theirs = socket_pair()
        served = loop.create_future()
        protocol = asyncio.StreamReaderProtocol(
            asyncio.StreamReader(limit), lambda *streams: served.set_result(streams)
        )
        await loop.connect_accepted_socket(lambda: protocol, ours)
        reader, writer = await served
        with theirs:
            client = ManualClient(theirs)
            with pytest.raises(ssl.SSLWantReadError):
                client.tls.do_handshake()
            theirs.send(b"STARTTLS\n" + client.outgoing.read())
            assert await reader.readline() == b"STARTTLS\n"
            starting = loop.create_task(writer.start_tls(server_context()))
            await client.complete(client.tls.do_handshake)
            theirs.send(client.encrypt(b"secret\n"))
            await starting
            assert await reader.readline() == b"secret\n"
            writer.transport.abort()
            await writer.wait_closed()

    loop.run_until_complete(main())


@pytest.mark.parametrize(
    ("fate", "expected"),
    [
        ("silence", ConnectionAbortedError),
        ("nonsense", ssl.SSLError),
        ("end", ConnectionResetError),
        ("abort", ConnectionAbortedError),
        ("cancel", asyncio.CancelledError),
    ],
)
def test_a_failed_start_tls_raises_and_tells_the_protocol_once(jumping_loop, fate, expected):
    async def main():
        reports = collect_reports()
        async with raw_peer() as (protocol, peer):
            starting = asyncio.create_task(
                jumping_loop.start_tls(
                    protocol.transport, protocol, server_context(), server_side=True
                )
            )
            await turns()
            {
                "silence": lambda: None,
                "nonsense": lambda: peer.send(b"GET / HTTP/1.1\r\n\r\n"),
                "end": peer.close,
                "abort": protocol.transport.abort,
                "cancel": starting.cancel,
            }[fate]()
            while fate != "silence" and not starting.done():
                await turns()  # the clock would jump before Wine tells of the peer's move
            with pytest.raises(expected):
                await starting
            await turns()
            assert protocol.events == ["made", "lost"]
            with pytest.raises(ConnectionResetError):
                await jumping_loop.start_tls(
                    protocol.transport, protocol, client_context(), server_hostname=HOST
                )
        assert reports == []

    jumping_loop.run_until_complete(main())


def test_a_sendfile_fails_when_its_transport_ends(loop):
    async def body(_client, served):
        file = io.BytesIO(BULK)
        sending = loop.create_task(loop.sendfile(served.transport, file))
        while served.transport.get_write_buffer_size() < 200000:
            await turns()
        served.transport.abort()
        with pytest.raises(ConnectionError):
            await sending
        assert 0 < file.tell() < len(BULK)

    talk(loop, body)
