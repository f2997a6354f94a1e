"""Nothing is left behind, and cycles through native objects are collected."""

import asyncio
import contextlib
import ctypes
import gc
import sys
import weakref

import pytest
from platforms import open_fds

import wakeful


class MallocInfo(ctypes.Structure):
    _fields_ = (
        ("other", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("unused", ctypes.c_size_t * 2),
        ("in_use", ctypes.c_size_t),
        ("free", ctypes.c_size_t * 2),
    )


def bytes_from_malloc():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    info = mallinfo()
    return info.in_use + info.mapped


def usage():
    gc.collect()
    classes = (wakeful.Task, wakeful.Future, wakeful.Loop, wakeful._native.Handle)
    return {
        "fds": open_fds(),
        "references": sum(map(sys.getrefcount, classes)),
        "blocks": sys.getallocatedblocks(),
        "bytes": bytes_from_malloc(),
    }


def check_nothing_is_left(work, times):
    """A leak of one object or of 64 bytes in each of 1,000 rounds is past the allowance."""
    for _ in range(3):
        work()  # fills caches
    for number in range(100_000):  # CPython's table of these grows once, by a megabyte
        sys.intern(f"{number} and then forgotten")
    before = usage()
    for _ in range(times):
        work()
    after = usage()
    growth = {name: after[name] - before[name] for name in before}
    assert growth["fds"] <= 0, growth
    assert growth["references"] <= 0, growth
    assert growth["blocks"] < 500, growth
    assert growth["bytes"] < 64_000, growth


async def fail():
    raise LookupError


async def time_out():
    with contextlib.suppress(TimeoutError):
        async with wakeful.timeout(0):
            await wakeful.sleep(1000)


async def await_stock_future():
    future = asyncio.Future()
    future.get_loop().call_soon(future.set_result, [])
    return await future


async def every_kind_of_task():
    loop = asyncio.get_running_loop()
    cancelled = [
        wakeful.spawn(asyncio.sleep(1000)),
        wakeful.spawn(wakeful.sleep(1000), name="named"),
        asyncio.Task(wakeful.sleep(1000)),
    ]
    others = [fail(), time_out(), await_stock_future(), wakeful.yield_now(), asyncio.sleep(0)]
    tasks = [*cancelled, *map(wakeful.spawn, others)]
    tasks.append(loop.create_task(time_out(), eager_start=True))
    await wakeful.yield_now()
    for task in cancelled:
        task.cancel("why")
    await asyncio.gather(*tasks, return_exceptions=True)


def test_100_000_tasks_leave_nothing(loop):
    async def a_thousand_tasks():
        await asyncio.gather(*(every_kind_of_task() for _ in range(100)))

    check_nothing_is_left(lambda: loop.run_until_complete(a_thousand_tasks()), 100)


def test_1_000_loops_leave_nothing():
    async def leave_work_behind():
        await every_kind_of_task()
        asyncio.get_running_loop().call_later(1000, print)
        wakeful.spawn(wakeful.sleep(1000))

    check_nothing_is_left(lambda: wakeful.run(leave_work_behind()), 1000)


def test_an_abandoned_loop_is_collected_and_closed_with_all_that_it_holds():
    async def wait():
        async with wakeful.timeout(1000):
            await wakeful.sleep(1000)

    gc.collect()
    fds = open_fds()
    loop = wakeful.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    task = loop.create_task(wait())
    loop.run_until_complete(wakeful.yield_now())
    references = list(map(weakref.ref, [loop, task, loop.call_soon(print, loop)]))
    del loop, task
    with pytest.warns(ResourceWarning, match="unclosed event loop"):
        gc.collect()
    assert [reference() for reference in references] == [None] * 3
    assert open_fds() == fds


@pytest.mark.parametrize("keeps_handles", [False, True])
def test_an_abandoned_loop_is_collected_with_its_threadsafe_callbacks(keeps_handles):
    loop = wakeful.new_event_loop()
    cycle = [loop]
    for _ in range(3):
        cycle.append(loop.call_soon_threadsafe(print, cycle))
        if not keeps_handles:
            cycle.pop()
    reference = weakref.ref(loop)
    del loop, cycle
    with pytest.warns(ResourceWarning, match="unclosed event loop"):
        gc.collect()
    assert reference() is None


def test_a_queued_handle_that_is_taken_back_keeps_its_callback_and_its_loop():
    loop = wakeful.new_event_loop()
    ran = []
    reference = weakref.ref(loop.call_soon_threadsafe(ran.append, "first"))
    loop.call_soon_threadsafe(loop.stop)
    handle = reference()
    del loop
    gc.collect()
    with contextlib.closing(handle._loop) as loop:
        loop.run_forever()
    assert ran == ["first"]
    assert gc.is_tracked(handle)


def test_cycles_through_futures_tasks_and_handles_are_collected(loop):
    async def own_task():
        return asyncio.current_task()

    def make_cycles():
        future, watched = loop.create_future(), loop.create_future()
        future.set_result(future)
        watched.add_done_callback(lambda _: watched)
        watched.add_done_callback(lambda _: watched)
        handle = loop.call_soon(lambda: handle)
        task = loop.run_until_complete(own_task())
        return list(map(weakref.ref, [future, watched, handle, task]))

    references = make_cycles()
    gc.collect()
    assert [reference() for reference in references] == [None] * 4
