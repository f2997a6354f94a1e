"""Connecting and accepting."""

import asyncio
import contextvars
import gc
import socket
from unittest import mock

import pytest
from io_support import (
    HOST,
    Recorder,
    collect_reports,
    connected,
    open_fds,
    port_of,
    run_script,
    turns,
)


def test_a_server_in_the_same_loop_has_begun_when_the_client_is_connected(run):
    async def main():
        served = []

        async def serve(_, writer):
            served.append(writer)

        async with await asyncio.start_server(serve, HOST, 0) as server:
            _, client = await asyncio.open_connection(HOST, port_of(server))
            await turns(1)
            for ours, theirs in (client, *served), (*served, client):
                assert ours.get_extra_info("peername") == theirs.get_extra_info("sockname")
                sock = ours.get_extra_info("socket")
                assert (sock.family, sock.type) == (socket.AF_INET, socket.SOCK_STREAM)
                assert (sock.gettimeout(), sock.get_inheritable()) == (0, False)
                assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            for writer in client, *served:
                writer.close()
                await writer.wait_closed()

    run(main())


@pytest.mark.parametrize(
    ("port", "error"), [(None, ConnectionRefusedError), (65536, OverflowError)]
)
def test_a_failed_connect_closes_its_socket(run, port, error):
    async def main():
        with socket.socket() as unused:
            unused.bind((HOST, 0))
            before = open_fds()
            with pytest.raises(error):
                await asyncio.open_connection(HOST, port or unused.getsockname()[1])
            assert open_fds() == before

    run(main())


def test_a_connect_that_is_cancelled_at_any_turn_leaves_nothing_open(loop):
    async def main():
        with socket.create_server((HOST, 0)) as listener:
            before = open_fds()
            for count in range(8):
                connecting = loop.create_connection(Recorder, *listener.getsockname())
                task = loop.create_task(connecting)
                await turns(count)
                if not task.cancel():
                    task.result()[0].close()
                await asyncio.wait([task])
                await turns()
                assert open_fds() == before
            assert not task.cancelled()

    loop.run_until_complete(main())


def test_a_transport_knows_its_names_and_its_socket_after_the_close(run):
    async def main():
        async with connected() as pair:
            pass
        client, served = (protocol.transport.get_extra_info for protocol in pair)
        assert client("sockname") == served("peername")
        assert client("peername") == served("sockname")
        assert client("peername")[0] == HOST
        assert client("socket").fileno() == served("socket").fileno() == -1
        assert client("other", "default") == "default"

    run(main())


def test_a_transport_works_on_and_guards_its_fd_once_it_has_shown_its_socket(run):
    async def main():
        before = open_fds()
        async with connected() as (client, served):
            for protocol in client, served:
                sock = protocol.transport.get_extra_info("socket")
                with sock.dup() as copy:
                    assert copy.getsockname() == sock.getsockname()
                with pytest.raises(RuntimeError, match="is used by transport"):
                    asyncio.get_running_loop().add_reader(sock, print)
            client.transport.write(b"heard")
            assert await served.take(5) == b"heard"
        assert open_fds() == before

    run(main())


def test_a_transport_that_is_dropped_while_open_warns_and_lets_its_server_end(loop):
    class Dropping(asyncio.Protocol):
        def connection_made(self, transport):
            transport.pause_reading()

    async def main():
        async with await loop.create_server(Dropping, HOST, 0) as server:
            _, client = await loop.create_connection(Recorder, HOST, port_of(server))
            gc.collect(0)
            await client.lost

    # Around the server's start too: without a GIL, warnings are caught only in this context.
    with pytest.warns(ResourceWarning, match="unclosed transport"):
        loop.run_until_complete(main())


@pytest.mark.parametrize("method", ["connect", "sock_connect", "create_connection"])
def test_a_guard_sees_a_connect(run, monkeypatch, method):
    def refuse(*args, **_options):
        raise LookupError(args)

    async def main():
        owners = {"connect": socket.socket, "sock_connect": asyncio.get_running_loop()}
        monkeypatch.setattr(owners.get(method, asyncio.BaseEventLoop), method, refuse)
        await asyncio.open_connection(*listener.getsockname())

    with socket.create_server((HOST, 0)) as listener, pytest.raises(LookupError):
        run(main())


def test_a_mock_of_asyncios_socket_module_sees_a_connect(run):
    async def main():
        with mock.patch("asyncio.base_events.socket") as module:
            vars(module).update((name, getattr(socket, name)) for name in socket.__all__)
            module.socket = mock.Mock(side_effect=LookupError)
            await asyncio.open_connection(*listener.getsockname())

    with socket.create_server((HOST, 0)) as listener, pytest.raises(LookupError):
        run(main())


def test_a_guard_on_the_socket_class_sees_a_datagram(run, monkeypatch):
    async def main():
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(asyncio.DatagramProtocol, (HOST, 0))
        transport.sendto(b"x", transport.get_extra_info("sockname"))
        transport.close()

    sent = []
    monkeypatch.setattr(socket.socket, "sendto", lambda _sock, data, _address: sent.append(data))
    run(main())
    assert sent == [b"x"]


def test_a_socket_class_that_was_replaced_before_the_import_is_used():
    script = """
    class Counted(socket.socket):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            made.append(self.family)

    async def main():
        server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        await reader.read()
        writer.close()
        server.close()

    made, socket.socket = [], Counted
    import wakeful
    wakeful.run(main())
    print(made.count(socket.AF_INET))
    """
    assert run_script(script, asyncio.new_event_loop) == ["3"]


def test_an_audit_hook_can_refuse_a_connect_and_a_datagram(loop_factory):
    script = """
    def refuse(event, args):
        if event in ("socket.connect", "socket.sendto"):
            print(event, args[0].getsockname() is not None, args[1] == address)
            raise PermissionError

    async def main():
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(asyncio.DatagramProtocol, address)
        sys.addaudithook(refuse)
        transport.sendto(b"x", address)
        transport.close()
        try:
            await asyncio.open_connection(*address)
        except PermissionError:
            print("refused")

    listener = socket.create_server(("127.0.0.1", 0))
    address = listener.getsockname()
    run(main())
    """
    expected = "socket.sendto True True socket.connect True True refused"
    assert run_script(script, loop_factory) == expected.split()


def test_a_unix_connect_waits_for_room_in_the_listeners_queue(loop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short

    async def ask():
        reader, writer = await asyncio.open_unix_connection("socket")
        reply = await reader.read()
        writer.close()
        await writer.wait_closed()
        return reply

    async def answer(_, writer):
        writer.write(b"served")
        writer.close()

    async def main():
        async with await asyncio.start_unix_server(answer, "socket", backlog=1):
            assert await asyncio.gather(*(ask() for _ in range(6))) == [b"served"] * 6

    loop.run_until_complete(main())


def test_a_factory_that_fails_is_reported_and_its_connection_closed(loop):
    async def main():
        reports = collect_reports()
        async with await loop.create_server(lambda: 1 / 0, HOST, 0) as server:
            _, client = await loop.create_connection(Recorder, HOST, port_of(server))
            await client.lost
        assert [type(report["exception"]) for report in reports] == [ZeroDivisionError]

    loop.run_until_complete(main())


def test_a_factory_may_close_its_server(loop):
    async def main():
        def only_one():
            server.close()
            return served

        served = Recorder()
        server = await loop.create_server(only_one, HOST, 0)
        transport, _ = await loop.create_connection(Recorder, HOST, port_of(server))
        transport.write(b"heard")
        transport.close()
        await served.lost
        assert served.data == b"heard"

    loop.run_until_complete(main())


def test_each_connection_starts_from_the_servers_context(loop):
    variable = contextvars.ContextVar("variable")
    seen = asyncio.Queue()

    class Noting(asyncio.Protocol):
        def __init__(self):
            variable.set(variable.get() + " factory")

        def connection_made(self, transport):
            seen.put_nowait(variable.get())
            transport.close()

    async def main():
        variable.set("server")
        async with await loop.create_server(Noting, HOST, 0) as server:
            variable.set("client")
            address = HOST, port_of(server)
            with socket.create_connection(address), socket.create_connection(address):
                assert [await seen.get(), await seen.get()] == ["server factory"] * 2

    loop.run_until_complete(main())
