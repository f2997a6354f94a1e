"""The transports of pipes."""

import array
import asyncio
import os

import pytest
from io_support import BULK, BufferedRecorder, Recorder, socket_pair, turns


def pipe():
    reading, writing = os.pipe()
    return open(reading, "rb", 0), open(writing, "wb", 0)


@pytest.mark.parametrize("kind", [Recorder, BufferedRecorder])
def test_what_is_written_arrives_in_order_though_its_buffer_changes(loop, kind):
    async def main():
        reading, writing = pipe()
        _, reader = await loop.connect_read_pipe(kind, reading)
        transport, writer = await loop.connect_write_pipe(Recorder, writing)
        changing, numbers = bytearray(BULK), array.array("I", range(1000))
        transport.writelines([b"a", b"b"])
        for data in changing, memoryview(numbers), BULK, *[b"z"] * 2000:
            transport.write(data)
        changing.clear()
        transport.write_eof()
        await reader.lost
        assert reader.data == b"ab" + BULK + numbers.tobytes() + BULK + b"z" * 2000
        assert reader.events == ["made", "eof", "lost"]
        assert writer.events == ["made", "pause", "resume", "lost"]
        assert reading.closed and writing.closed

    loop.run_until_complete(main())


@pytest.mark.parametrize("close", ["close", "abort", "write_eof"])
@pytest.mark.parametrize("hook", ["connection_made", "pause_writing", "resume_writing"])
def test_a_writer_that_is_closed_from_its_own_callbacks_ends_once(loop, hook, close):
    class Closer(Recorder):
        def connection_lost(self, error):
            super().connection_lost(error)
            self.transport.abort()

    def call_and_close(self, *args):
        getattr(Recorder, hook)(self, *args)
        getattr(self.transport, close)()

    async def main():
        reading, writing = pipe()
        _, reader = await loop.connect_read_pipe(Recorder, reading)
        transport, writer = await loop.connect_write_pipe(Closer, writing)
        transport.write(BULK[:200_000])
        assert await writer.lost is None
        await reader.lost
        await turns()
        assert writer.events.count("lost") == 1
        if close != "abort" and hook != "connection_made":
            assert reader.data == BULK[:200_000]

    setattr(Closer, hook, call_and_close)
    loop.run_until_complete(main())


@pytest.mark.parametrize("is_closing", [False, True])
def test_a_writer_with_bytes_unsent_learns_that_the_reader_has_left(loop, is_closing):
    async def main():
        reading, writing = pipe()
        transport, writer = await loop.connect_write_pipe(Recorder, writing)
        transport.write(BULK)
        if is_closing:
            transport.close()
        reading.close()
        assert isinstance(await writer.lost, BrokenPipeError)
        transport.abort()
        await turns()
        assert writer.events == ["made", "pause", "lost"]

    loop.run_until_complete(main())


@pytest.mark.parametrize("is_socket", [False, True])
def test_an_idle_writer_learns_that_the_reader_has_left(run, is_socket):
    async def main():
        reading, writing = socket_pair() if is_socket else pipe()
        transport, writer = await asyncio.get_running_loop().connect_write_pipe(Recorder, writing)
        transport.write(b"unread")
        reading.close()
        assert await writer.lost is None

    run(main())


def test_data_that_comes_the_other_way_does_not_close_a_writer(loop):
    async def main():
        ours, theirs = socket_pair()
        with theirs:
            transport, writer = await loop.connect_write_pipe(Recorder, ours)
            theirs.send(b"question")
            await turns()
            transport.write(b"answer")
            assert await loop.sock_recv(theirs, 10) == b"answer"
            transport.close()
            await writer.lost

    loop.run_until_complete(main())


def test_a_transport_whose_file_was_closed_leaves_the_next_owner_of_its_fd_alone(loop):
    async def main():
        reading, writing = pipe()
        number = reading.fileno()
        old, _ = await loop.connect_read_pipe(Recorder, reading)
        reading.close()
        writing.close()
        reading, writing = pipe()
        assert reading.fileno() == number
        _, reader = await loop.connect_read_pipe(Recorder, reading)
        old.close()
        with writing:
            writing.write(b"heard")
        await reader.lost
        assert reader.data == b"heard"

    loop.run_until_complete(main())


def test_a_paused_reader_gets_nothing_until_it_resumes(loop):
    async def main():
        reading, writing = pipe()
        transport, reader = await loop.connect_read_pipe(Recorder, reading)
        transport.pause_reading()
        with writing:
            writing.write(b"kept")
        await turns()
        assert (reader.data, transport.is_reading()) == (b"", False)
        transport.resume_reading()
        await reader.lost
        assert reader.data == b"kept"

    loop.run_until_complete(main())


def test_a_device_that_cannot_be_polled_is_read_all_the_same(loop):
    async def main():
        with open(os.devnull, "rb") as nothing:
            _, reader = await loop.connect_read_pipe(Recorder, nothing)
            assert await reader.lost is None
            assert reader.events == ["made", "eof", "lost"]

    loop.run_until_complete(main())


def test_a_regular_file_is_refused_and_stays_open(loop):
    with open(__file__, "rb") as file:
        with pytest.raises(ValueError, match="only for pipes"):
            loop.run_until_complete(loop.connect_read_pipe(asyncio.Protocol, file))
        assert not file.closed


def test_closing_after_the_loop_has_closed_closes_the_file(loop):
    reading, writing = pipe()
    transport, _ = loop.run_until_complete(loop.connect_write_pipe(Recorder, writing))
    transport.write(BULK)
    loop.close()
    transport.close()
    reading.close()
    assert writing.closed
