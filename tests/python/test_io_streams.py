"""asyncio's streams, whose readers our transports feed and speed up."""

import asyncio
import contextlib
import gc
import inspect
import os
import random
import sysconfig
import weakref
from unittest import mock

import pytest
from io_support import BULK, HOST, client_context, server_context, socket_pair, turns

import wakeful

ROUNDS = int(os.environ.get("WAKEFUL_ROUNDS", "60"))
FIRST_SEED = int(os.environ.get("WAKEFUL_SEED", "0"))


@contextlib.asynccontextmanager
async def fed_reader(limit=1 << 16):
    """Streams that have had their first data, and the plain socket at the other end."""
    ours, theirs = socket_pair()
    with theirs:
        reader, writer = await asyncio.open_connection(sock=ours, limit=limit)
        theirs.send(b"first\n")
        assert await reader.readline() == b"first\n"
        try:
            yield reader, writer, theirs
        finally:
            writer.close()
            await writer.wait_closed()


def outcome(task):
    if not task.done() or task.cancelled():
        return task.cancelled()
    error = task.exception()
    return (type(error), str(error), vars(error)) if error else task.result()


async def play(seed):
    choices = random.Random(seed)
    reads = [("readline",), ("readuntil",), ("read",)]
    reads += [("readuntil", end) for end in (b"\n", b"ab", b"", "a", bytearray(b"b"), (b"a", b"b"))]
    reads += [
        (name, n) for name in ("read", "readexactly") for n in (-1, 0, 1, 5, 30, 1 << 70, "1")
    ]
    history, tasks = [], []
    async with fed_reader(limit=8) as (reader, writer, peer):
        for _ in range(40):
            for action in choices.choices("srcex", [10, 10, 4, 0.2, 0.2], k=choices.randint(1, 3)):
                if action == "s":
                    with contextlib.suppress(BrokenPipeError):
                        peer.send(bytes(choices.choices(b"aab\n", k=choices.choice([1, 4, 20]))))
                elif action == "r":
                    name, *args = choices.choice(reads)
                    tasks.append(asyncio.create_task(getattr(reader, name)(*args)))
                elif action == "c":
                    for task in tasks:
                        task.cancel()
                elif action == "e":
                    peer.shutdown(1)
                else:
                    reader.set_exception(LookupError())
            await turns(8)
            state = bytes(reader._buffer), reader.at_eof(), writer.transport.is_reading()
            history.append((state, [outcome(task) for task in tasks]))
            tasks = [task for task in tasks if not task.done()]
        for task in tasks:
            task.cancel()
    return history


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
def test_any_mix_of_reads_ends_as_on_the_stock_loop(seed):
    def history(loop_factory):
        with asyncio.Runner(loop_factory=loop_factory) as runner:
            return runner.run(play(seed))

    assert history(wakeful.new_event_loop) == history(asyncio.new_event_loop)


@pytest.mark.skipif(sysconfig.get_config_var("Py_GIL_DISABLED") == 1, reason="has no shortcuts")
def test_a_usual_read_runs_none_of_asyncios_code(loop):
    async def main():
        async with fed_reader() as (reader, _, peer):
            reading = asyncio.create_task(reader.readline())
            await turns()
            assert not hasattr(reading.get_coro().cr_await, "cr_frame")  # it awaits the future
            peer.send(b"line\n")
            assert await reading == b"line\n"

    loop.set_debug(False)
    loop.run_until_complete(main())


def test_a_readers_methods_are_still_coroutine_functions(run):
    async def main():
        async with fed_reader() as (reader, _, peer):
            assert isinstance(reader, asyncio.StreamReader)
            for name in "read", "readexactly", "readline", "readuntil":
                assert inspect.iscoroutinefunction(getattr(reader, name))
            peer.send(b"abcdef")
            assert await reader.read(n=1) + await reader.readexactly(n=2) == b"abc"
            assert await reader.readuntil(separator=b"e") == b"de"

    run(main())


@pytest.mark.parametrize("where", ["instance", "its class", "asyncio's class"])
@pytest.mark.parametrize(
    "name",
    ["data_received", "feed_data", "_wakeup_waiter", "_wait_for_data", "readuntil", "readline"],
)
def test_a_method_that_is_replaced_later_is_called(run, where, name):
    async def main():
        async with fed_reader() as (reader, writer, peer):
            target = writer.transport.get_protocol() if name == "data_received" else reader
            original = getattr(target, name)
            stock = getattr(asyncio, type(target).__name__)
            spy = mock.Mock(wraps=getattr(stock, name).__get__(target))
            owner = {"instance": target, "its class": type(target), "asyncio's class": stock}[where]
            with mock.patch.object(owner, name, spy):
                asyncio.get_running_loop().call_soon(peer.send, b"one\n")
                assert await reader.readline() == b"one\n"
            assert spy.call_count == 1
            assert getattr(target, name) == original
            peer.send(b"two\n")
            assert await reader.readline() == b"two\n"

    run(main())


def test_a_replaced_method_may_have_another_signature(run):
    async def main():
        async with fed_reader() as (reader, _, _):
            with mock.patch.object(asyncio.StreamReader, "read", lambda _, *, tag: tag):
                assert reader.read(tag=7) == 7

    run(main())


def test_subclasses_keep_their_class_and_their_methods(run):
    class Shouting(asyncio.StreamReader):
        def feed_data(self, data):
            super().feed_data(data.upper())

    class Doubling(asyncio.StreamReaderProtocol):
        def data_received(self, data):
            super().data_received(2 * data)

    async def read_through(reader, make_protocol):
        ours, theirs = socket_pair()
        with theirs:
            loop = asyncio.get_running_loop()
            await loop.create_connection(lambda: make_protocol(reader), sock=ours)
            theirs.send(b"a")
        data = await reader.read()
        reader._transport.close()
        return data, type(reader)

    async def main():
        assert await read_through(Shouting(), asyncio.StreamReaderProtocol) == (b"A", Shouting)
        assert await read_through(asyncio.StreamReader(), Doubling) == (b"aa", asyncio.StreamReader)

    run(main())


def test_a_reader_is_freed_without_the_collector(run):
    async def main():
        async with fed_reader() as (reader, writer, _):
            reference = weakref.ref(reader)
        del reader, writer
        assert reference() is None

    gc.disable()
    try:
        run(main())
    finally:
        gc.enable()


def test_a_buffer_that_cannot_grow_ends_the_connection(run):
    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        with pytest.raises(BufferError):
            async with fed_reader() as (reader, _, peer):
                with memoryview(reader._buffer):
                    peer.send(b"more")
                    await reader.read(1)

    run(main())


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_large_frames_arrive_whole_and_an_idle_reader_holds_the_rest_back(loop, tls):
    async def main():
        ours, theirs = socket_pair()
        served = loop.create_future()
        protocol = asyncio.StreamReaderProtocol(
            asyncio.StreamReader(), lambda *streams: served.set_result(streams)
        )
        (_, writer), _ = await asyncio.gather(
            asyncio.open_connection(
                sock=ours, **({"ssl": client_context(), "server_hostname": HOST} if tls else {})
            ),
            loop.connect_accepted_socket(
                lambda: protocol, theirs, ssl=server_context() if tls else None
            ),
        )
        reader, other_writer = await served
        writer.write(2 * BULK)
        await turns(50)
        assert len(reader._buffer) < len(BULK) // 4
        assert writer.transport.get_write_buffer_size() > len(BULK)
        assert await reader.readexactly(7) + await reader.readexactly(len(BULK) - 7) == BULK
        writer.close()
        assert await reader.read() == BULK
        other_writer.close()
        await asyncio.gather(writer.wait_closed(), other_writer.wait_closed())

    loop.run_until_complete(main())
