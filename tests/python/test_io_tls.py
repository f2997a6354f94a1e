"""What TLS adds to a transport."""

import asyncio
import gc
import ssl
import weakref

import pytest
from io_support import (
    BULK,
    HOST,
    Recorder,
    client_context,
    connected,
    port_of,
    server_context,
    socket_pair,
    turns,
)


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
