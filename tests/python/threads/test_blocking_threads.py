"""A thread of the blocking pool looks to Python code like one of an executor's."""

import asyncio
import signal
import subprocess
import sys
import threading

import wakeful


def test_thread_local_values_last_between_calls(run):
    local = threading.local()

    def count():
        local.calls = getattr(local, "calls", 0) + 1
        return threading.get_native_id(), local.calls

    async def main():
        return [await wakeful.spawn_blocking(count) for _ in range(50)]

    calls = {}
    for thread, number in run(main()):
        calls[thread] = calls.get(thread, 0) + 1
        assert number == calls[thread]


def test_thread_local_values_are_released_on_their_thread_when_it_ends():
    local, released = threading.local(), wakeful.Channel(1)

    class Connection:
        def __del__(self):
            released.try_send(threading.get_native_id())

    def connect():
        local.connection = Connection()
        return threading.get_native_id()

    async def main():
        thread = await wakeful.spawn_blocking(connect)
        assert len(released) == 0
        return thread

    assert wakeful.run(main()) == released.recv_blocking(timeout=60)


def test_a_call_and_its_child_have_the_callers_signal_mask(run):
    def masks():
        show = "import signal; print(*map(int, signal.pthread_sigmask(signal.SIG_BLOCK, [])))"
        child = subprocess.check_output([sys.executable, "-c", show], timeout=60)
        return signal.pthread_sigmask(signal.SIG_BLOCK, []), set(map(int, child.split()))

    async def main():
        await wakeful.spawn_blocking(int)  # the thread is older than the mask
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        try:
            blocked = before | {signal.SIGUSR1}
            assert await wakeful.spawn_blocking(masks) == (blocked, blocked)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    run(main())


def test_the_interpreter_exits_while_pool_threads_end_or_idle(run_script):
    assert run_script("""
        import asyncio, threading, wakeful

        local, together = threading.local(), threading.Barrier(8)

        def work():
            local.value = [together.wait(60)]

        async def main():
            await asyncio.gather(*[wakeful.spawn_blocking(work) for _ in range(8)])

        left_open = wakeful.Runtime()
        left_open.block_on(main())
        wakeful.run(main())
        print("done")
    """) == ["done"]


def test_a_call_may_run_a_loop_with_a_local_set(run):
    async def inner():
        async with wakeful.LocalSet():
            return await wakeful.spawn_local(asyncio.sleep(0, "inner"))

    async def main():
        return [await wakeful.spawn_blocking(wakeful.run, inner()) for _ in range(3)]

    assert run(main()) == ["inner"] * 3
