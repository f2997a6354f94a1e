"""The extension's types are heap types, and what a loop keeps for reuse goes with it."""

import asyncio
import gc
import socket
import sys
import sysconfig
import threading
import tracemalloc

import wakeful

READ_BUFFER_SIZE = 256 * 1024


async def read_once():
    ours, theirs = socket.socketpair()
    with theirs:
        reader, writer = await asyncio.open_connection(sock=ours)
        theirs.sendall(b"x")
        assert await reader.read(1) == b"x"
        writer.close()
        await writer.wait_closed()


async def make_objects():
    loop = asyncio.get_running_loop()
    channel, future = wakeful.Channel(1), loop.create_future()
    future.set_result(None)
    objects = [channel, future, iter(future), channel.send(1), wakeful.yield_now()]
    objects += [wakeful.timeout(60), loop.call_soon(int), wakeful.spawn(wakeful.sleep(0))]
    async with objects[5]:
        for awaitable in (*objects[3:5], objects[-1]):
            await awaitable
    return objects


def test_an_object_holds_one_reference_to_its_class_wherever_it_is_freed():
    classes = [type(each) for each in wakeful.run(make_objects())]

    def counts():
        gc.collect()
        return [sys.getrefcount(each) for each in classes]

    async def reuse_and_free_elsewhere():
        for _ in range(3):
            await make_objects()
        thread = threading.Thread(target=(await make_objects()).clear)
        thread.start()
        thread.join(60)

    before = counts()
    wakeful.run(reuse_and_free_elsewhere())
    assert counts() == before


def test_closing_a_loop_frees_its_read_buffer():
    wakeful.run(read_once())  # so that nothing is imported later
    loop = wakeful.new_event_loop()
    tracemalloc.start()
    try:
        loop.run_until_complete(read_once())
        while_open = tracemalloc.get_traced_memory()[0]
        loop.close()
        assert while_open - tracemalloc.get_traced_memory()[0] > READ_BUFFER_SIZE // 2
    finally:
        tracemalloc.stop()


def test_this_pythons_streams_get_the_native_data_path():
    has_gil = not sysconfig.get_config_var("Py_GIL_DISABLED")
    assert bool(wakeful._cpython.STREAM_METHODS) == has_gil
