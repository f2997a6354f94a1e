"""The loop's handles behave as asyncio's."""

import asyncio
import sys
import threading

import pytest

import wakeful

since_3_14 = pytest.mark.skipif(sys.version_info < (3, 14), reason="asyncio waits from 3.14")


def test_cancel_taken_from_the_class(run):
    async def main():
        loop, calls = asyncio.get_running_loop(), []
        handles = [loop.call_soon(calls.append, 1), loop.call_soon_threadsafe(calls.append, 2)]
        timer = loop.call_later(0, calls.append, 3)
        for handle in handles:
            asyncio.Handle.cancel(handle)
        asyncio.TimerHandle.cancel(timer)
        await asyncio.sleep(0.001)
        assert calls == []
        assert all(handle.cancelled() for handle in (*handles, timer))

    run(main())


def test_cancel_taken_from_the_class_frees_the_timer():
    with wakeful.Runtime() as runtime:
        timer = runtime.loop.call_later(99, print)
        runtime.tick()
        asyncio.TimerHandle.cancel(timer)
        runtime.tick()
        assert runtime.next_timeout() is None


@since_3_14
@pytest.mark.parametrize("method", ["cancel", "cancelled"])
def test_a_thread_safe_handle_waits_for_its_running_callback(run, method):
    events = []

    def ask(handle):
        getattr(handle, method)()
        events.append("answered")

    async def main():
        def callback():
            for thread in threads:
                thread.start()
            threads[0].join(0.05)  # time enough for a thread that would not wait
            handle.cancel()  # its own thread never waits
            events.append("returned")

        handle = asyncio.get_running_loop().call_soon_threadsafe(callback)
        assert isinstance(handle, asyncio.events._ThreadSafeHandle)
        threads = [threading.Thread(target=ask, args=(handle,)) for _ in range(3)]
        await asyncio.sleep(0)
        for thread in threads:
            thread.join(60)

    run(main())
    assert events == ["returned", "answered", "answered", "answered"]
