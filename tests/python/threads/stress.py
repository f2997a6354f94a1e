"""Usage: stress.py SCENARIO [ROUNDS]

Many threads at once, on everything that they may share and on much that they may not. Without a GIL
they truly overlap. A scenario checks its results; one that breaks a rule only has to survive.
"""

import asyncio
import contextlib
import gc
import socket
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import wakeful
from wakeful.lua import State

THREADS = 8


def in_threads(function):
    """Runs `function(index)` on each thread, from the same moment, and returns the results."""
    start = threading.Barrier(THREADS)

    def run(index):
        start.wait()
        return function(index)

    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(run, range(THREADS)))


@contextlib.contextmanager
def meanwhile(function):
    """Calls `function` over and over on another thread."""
    is_over = threading.Event()

    def repeat():
        function()
        while not is_over.wait(0.002):
            function()

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(repeat)
        try:
            yield
        finally:
            is_over.set()
        outcome.result()


async def double(number):
    async with wakeful.timeout(600):
        await wakeful.yield_now()
    return 2 * number


def callbacks(rounds):
    """Each thread's callbacks all run, in its order, unless it has cancelled them."""

    async def main():
        loop, seen = asyncio.get_running_loop(), [[] for _ in range(THREADS)]

        def send(index):
            for number in range(10 * rounds):
                loop.call_soon_threadsafe(seen[index].append, number)
                loop.call_soon_threadsafe(id, [number]).cancel()

        await wakeful.spawn_blocking(in_threads, send)
        await asyncio.sleep(0)
        assert seen == [list(range(10 * rounds))] * THREADS

    wakeful.run(main())


def channels(rounds):
    channel = wakeful.Channel(4)

    async def exchange(index):
        received = []
        for number in range(2 * rounds):
            await channel.send([index, number])
            received.append(await channel.recv())
        return received

    def work(index):
        run = asyncio.run if index % 4 == 0 else wakeful.run
        return run(exchange(index))

    with meanwhile(partial(gc.collect, 0)):
        received = sorted(item for items in in_threads(work) for item in items)
    assert received == [[index, n] for index in range(THREADS) for n in range(2 * rounds)]


def bound_objects(rounds):
    """Calls arrive at home, and objects end there, while their worker has nothing else to do."""
    ends = wakeful.Channel(None)

    class Counter:
        def __init__(self):
            self.home, self.count = threading.get_ident(), 0

        def add(self):
            assert self.home == threading.get_ident()
            self.count += 1

        def __del__(self):
            ends.try_send(self.home == threading.get_ident())

    async def use(pool, shared):
        for _ in range(rounds // 10):
            own = await pool.bind(Counter)
            await asyncio.gather(own.call(Counter.add), shared.call(Counter.add))
            assert await pool.spawn_pinned(double, 21) == 42

    with wakeful.LocalPool(3) as pool:
        shared = wakeful.run(pool.bind(Counter))
        in_threads(lambda _: wakeful.run(use(pool, shared)))
        made = THREADS * (rounds // 10)
        assert shared.call_blocking(lambda it: it.count) == made
        assert all(ends.recv_blocking(60) for _ in range(made))


def handoff(rounds):
    with wakeful.Runtime() as runtime:

        def work(index):
            for number in range(rounds // 5):
                spawned = runtime.spawn(double(index))
                assert runtime.block_on(double(number)) == 2 * number
                assert runtime.block_on(join(spawned)) == 2 * index

        async def join(future):
            return await asyncio.wrap_future(future)

        with meanwhile(runtime.metrics):
            in_threads(work)


def inspection(rounds):
    """Reads loops whose tasks come and go, without waiting for them to pause."""

    async def churn():
        lock = asyncio.Lock()

        async def take_turn():
            async with lock, asyncio.timeout(600):
                return await double(1)

        for _ in range(rounds // 4):
            assert await asyncio.gather(*(take_turn() for _ in range(4))) == [2] * 4

    def look():
        for task in wakeful.dump_tasks():
            assert task["state"]

    wakeful._dump._PATIENCE = 0
    with meanwhile(look), wakeful.watchdog(600):
        in_threads(lambda _: wakeful.run(churn()))


def lua_states(rounds):
    """Values die on other threads, and the search for cycles meets objects that those change."""
    dropped, shared = wakeful.Channel(None), {}

    class Node:
        pass

    async def use(index):
        async with State() as lua:
            tie = await lua.run("return function(node) return function() return node end end")
            for number in range(rounds // 2):
                node = Node()
                node.shared, node.back = shared, await tie(node)
                shared[index, number % 8] = [weakref.ref(node)]
                assert await node.back() is node
                dropped.try_send(await tie(number))
                with contextlib.suppress(wakeful.WrongThreadError, wakeful.ClosedError):
                    dropped.try_recv().call_now()
                if number % 50 == 0:
                    gc.collect()

    in_threads(lambda index: wakeful.run(use(index)))


def abuse(rounds, make):
    """Has every thread call the functions that `make` returns, while their loop runs."""
    refusals = (RuntimeError, ValueError, OSError, StopIteration, asyncio.InvalidStateError)

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: None)

        def hand_over(calls):
            """Takes the loop's lock, which ThreadSanitizer can see, unlike that of a list."""
            assert loop.is_running()
            return calls

        current = [hand_over(await make())]

        def misuse(index):
            for number in range(10 * rounds):
                calls = hand_over(current[0])
                with contextlib.suppress(*refusals, asyncio.CancelledError):
                    calls[(index + number * (index + 1)) % len(calls)]()

        threads = wakeful.spawn(wakeful.spawn_blocking(in_threads, misuse))
        while not threads.done():
            current[0] = hand_over(await make())
            await asyncio.sleep(0)
        await threads

    wakeful.run(main())


def wrong_thread_tasks(rounds):
    futures = []

    async def make():
        loop = asyncio.get_running_loop()
        while futures:
            futures.pop().cancel()
        future, timeout, channel = loop.create_future(), wakeful.timeout(600), wakeful.Channel(1)

        async def wait():
            async with timeout:
                await future

        futures.append(future)
        task = loop.create_task(wait())
        timer = loop.call_later(0.0001, id, [])
        steps = [future.__await__(), wakeful.sleep(0, []), channel.send([])]
        return [
            lambda: future.set_result([]),
            lambda: future.add_done_callback(lambda _: None),
            lambda: future.remove_done_callback(id),
            lambda: task.cancel([]),
            lambda: task.set_name([]),
            lambda: timeout.reschedule(0),
            lambda: loop.call_soon(id, []).cancel(),
            lambda: loop.call_later(0, id, []).cancel(),
            lambda: asyncio.Handle.cancel(timer),
            lambda: (task._callbacks, task._fut_waiter, task.get_name(), timer._callback),
            lambda: asyncio.all_tasks(loop),
            future.result,
            timer.cancel,
            *(partial(step.send, None) for step in steps),
            *(step.close for step in steps),
        ]

    abuse(rounds, make)


def wrong_thread_transports(rounds):
    transports = []

    async def make():
        loop = asyncio.get_running_loop()
        while transports:
            transports.pop().abort()
        for end in socket.socketpair():
            transports.append((await loop.create_connection(asyncio.Protocol, sock=end))[0])
        near, far = transports
        return [
            *[partial(near.write, bytearray(100_000))] * 3,
            partial(far.writelines, [b"a" * 100_000, bytearray(10)]),
            far.pause_reading,
            far.resume_reading,
            near.get_write_buffer_size,
            partial(near.set_protocol, asyncio.Protocol()),
            partial(near.get_extra_info, "socket"),
            near.close,
            far.abort,
        ]

    abuse(rounds, make)


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        callbacks,
        channels,
        bound_objects,
        handoff,
        inspection,
        lua_states,
        wrong_thread_tasks,
        wrong_thread_transports,
    )
}

if __name__ == "__main__":
    SCENARIOS[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 100)
