"""Writes that are kept back to share a system call. A packet socket shows each call."""

import asyncio
import contextlib
import socket

import pytest
from io_support import Recorder


def packets(peer):
    received = []
    with contextlib.suppress(BlockingIOError):
        while packet := peer.recv(1 << 16):
            received.append(packet)
    return received


async def writes_in_pairs(make_protocol=Recorder):
    """A transport whose last callback wrote twice, and its peer."""
    ours, peer = socket.socketpair(type=socket.SOCK_SEQPACKET)
    peer.setblocking(False)
    ours = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, ours.detach())
    transport, _ = await asyncio.get_running_loop().create_connection(make_protocol, sock=ours)
    transport.write(b"first")
    transport.write(b"second")
    assert packets(peer) == [b"first", b"second"]
    await asyncio.sleep(0)
    return transport, peer


@pytest.fixture
def check(loop):
    def check(body, make_protocol=Recorder):
        async def main():
            transport, peer = await writes_in_pairs(make_protocol)
            with peer, contextlib.closing(transport):
                await body(transport, peer)
            await asyncio.sleep(0)

        loop.run_until_complete(main())

    return check


def test_a_reply_in_two_pieces_takes_one_system_call(check):
    async def body(transport, peer):
        transport.write(b"head ")
        transport.write(b"body")
        assert packets(peer) == [b"head body"]

    check(body)


def test_a_lone_write_goes_before_the_next_callback_and_ends_the_gathering(check):
    async def body(transport, peer):
        seen = []
        asyncio.get_running_loop().call_soon(lambda: seen.extend(packets(peer)))
        transport.write(b"alone")
        await asyncio.sleep(0)
        assert seen == [b"alone"]
        transport.write(b"at once")
        assert packets(peer) == [b"at once"]

    check(body)


@pytest.mark.parametrize(
    "action",
    [
        lambda transport: transport.close(),
        lambda transport: transport.abort(),
        lambda transport: transport.write_eof(),
        lambda transport: transport.get_write_buffer_size(),
        lambda transport: transport.get_extra_info("socket"),
        lambda transport: transport.set_write_buffer_limits(0),
    ],
)
def test_whatever_could_notice_a_kept_write_sends_it(check, action):
    async def body(transport, peer):
        transport.write(b"kept")
        action(transport)
        assert packets(peer) == [b"kept"]

    check(body)


def test_writes_to_two_transports_keep_their_order(check):
    async def body(transport, peer):
        other, other_peer = await writes_in_pairs()
        with other_peer, contextlib.closing(other):
            transport.write(b"earlier")
            other.write(b"later")
            assert packets(peer) == [b"earlier"]

    check(body)


def test_a_stream_writer_tries_the_socket_at_once(check):
    async def body(transport, peer):
        transport.write(b"at once")
        assert packets(peer) == [b"at once"]

    check(body, lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()))


def test_a_write_between_runs_is_not_kept(loop):
    transport, peer = loop.run_until_complete(writes_in_pairs())
    with peer, contextlib.closing(transport):
        transport.write(b"at once")
        assert packets(peer) == [b"at once"]
    loop.run_until_complete(transport.get_protocol().lost)


def test_a_kept_write_that_fails_loses_the_connection(check):
    async def body(transport, peer):
        transport.pause_reading()
        peer.close()
        transport.write(b"kept")
        assert isinstance(await transport.get_protocol().lost, ConnectionError)

    check(body)
