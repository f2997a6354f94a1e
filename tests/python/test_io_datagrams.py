"""The transport of datagrams."""

import asyncio
import contextlib
import errno
import socket

import pytest
from io_support import HOST, Recorder, turns


class Inbox(Recorder, asyncio.DatagramProtocol):
    def __init__(self):
        super().__init__()
        self.got = []

    def datagram_received(self, data, address):
        self.got.append((data, address))
        self.changed.set()

    def error_received(self, error):
        self.note(error.errno)


@contextlib.asynccontextmanager
async def endpoint(factory=Inbox, **options):
    options = options or {"local_addr": (HOST, 0)}
    _, protocol = await asyncio.get_running_loop().create_datagram_endpoint(factory, **options)
    protocol.address = protocol.transport.get_extra_info("sockname")
    try:
        yield protocol
    finally:
        if not protocol.lost.done():
            protocol.transport.abort()
        await protocol.lost


def send_to(address, *datagrams):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        for data in datagrams:
            sock.sendto(data, address)


@pytest.mark.parametrize("host", [HOST, "::1"])
def test_each_datagram_goes_to_its_address_and_names_its_sender(run, host):
    async def main():
        here = {"local_addr": (host, 0)}
        async with endpoint(**here) as a, endpoint(**here) as b, endpoint(**here) as c:
            for data in b"bytes", bytearray(b"array"), memoryview(b"v" * 60_000):
                a.transport.sendto(data, b.address)
                a.transport.sendto(data=data, addr=c.address[:2])
                c.transport.sendto(data, (host.encode(), b.address[1]))
                await b.until(lambda: len(b.got) == 2)
                await c.until(lambda: c.got)
                assert sorted(b.got) == sorted([(data, a.address), (data, c.address)])
                assert c.got == [(data, a.address)]
                b.got.clear()
                c.got.clear()

    try:
        socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0]).close()
    except OSError:
        pytest.skip(f"this machine has no {host}")
    run(main())


def test_an_empty_datagram_is_sent(loop):
    async def main():
        async with endpoint() as server, endpoint(remote_addr=server.address) as client:
            client.transport.sendto(b"")
            await server.until(lambda: server.got)
            assert server.got == [(b"", client.address)]

    loop.run_until_complete(main())


def test_bad_arguments_raise_and_the_systems_errors_go_to_the_protocol(run):
    async def main():
        async with endpoint() as server, endpoint(remote_addr=server.address) as client:
            with pytest.raises(TypeError, match="bytes-like"):
                client.transport.sendto("text")
            with pytest.raises(ValueError, match="Invalid address"):
                client.transport.sendto(b"x", (HOST, server.address[1] ^ 1))
            client.transport.sendto(bytes(70_000))
            server.transport.close()
            await server.lost
            client.transport.sendto(b"x", (HOST, server.address[1]))
            await client.until(lambda: len(client.events) == 3)
            assert client.events == ["made", errno.EMSGSIZE, errno.ECONNREFUSED]

    run(main())


def test_a_task_that_a_datagram_wakes_runs_before_the_next_arrives(run):
    class OneAtATime(Inbox):
        def datagram_received(self, data, address):
            self.next.set_result(data)

    async def main():
        async with endpoint(OneAtATime) as server:
            sent = [b"%d" % number for number in range(40)]
            send_to(server.address, *sent)
            for data in sent:
                server.next = asyncio.get_running_loop().create_future()
                assert await server.next == data

    run(main())


@pytest.mark.parametrize("stop", ["pause_reading", "close", "abort"])
def test_nothing_arrives_once_the_protocol_has_stopped_reading(loop, stop):
    class Stopper(Inbox):
        def datagram_received(self, data, address):
            super().datagram_received(data, address)
            if data == b"stop":
                getattr(self.transport, stop)()

    async def main():
        async with endpoint(Stopper) as server:
            send_to(server.address, b"first", b"stop", b"last")
            await server.until(lambda: len(server.got) >= 2)
            await turns()
            assert [data for data, _ in server.got] == [b"first", b"stop"]
            if stop == "pause_reading":
                other = Inbox()
                server.transport.set_protocol(other)
                server.transport.resume_reading()
                await other.until(lambda: other.got)
                server.transport.set_protocol(server)

    loop.run_until_complete(main())


def test_queued_datagrams_leave_in_order_before_the_close(loop):
    async def main():
        ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        theirs.setblocking(False)
        with theirs:
            async with endpoint(sock=ours) as sender:
                buffer, count = bytearray(1000), 0
                while "pause" not in sender.events:
                    buffer[:4] = count.to_bytes(4)
                    sender.transport.sendto(buffer)
                    count += 1
                sender.transport.close()
                for number in range(count):
                    assert (await loop.sock_recv(theirs, 2000))[:4] == number.to_bytes(4)
                await sender.lost
                assert sender.events == ["made", "pause", "resume", "lost"]

    loop.run_until_complete(main())


def test_a_kept_sendto_sends_nothing_after_the_close(loop):
    async def main():
        async with endpoint() as server:
            async with endpoint() as client:
                sendto = client.transport.sendto
            async with endpoint() as next_owner:
                sendto(b"stale", server.address)
                next_owner.transport.sendto(b"fresh", server.address)
                await server.until(lambda: server.got)
                assert server.got[0][0] == b"fresh"

    loop.run_until_complete(main())
