"""Random programs of tasks, callbacks, futures and cancellations, on the stock loop and on ours."""

import asyncio
import contextvars
import random
import sys

import pytest

import wakeful

TURNS = 40
MOST_TASKS = 40

marker = contextvars.ContextVar("marker", default=None)


class Program:
    """Draws each action as it goes, so one event out of order changes all that follow."""

    def __init__(self, loop, seed, *, timeout, yield_now):
        self.loop = loop
        self.random = random.Random(seed)
        self.timeout = timeout
        self.yield_now = yield_now
        self.events = []
        self.tasks = []
        self.futures = []
        self.handles = []
        self.lock = asyncio.Lock()
        self.queue = asyncio.Queue(1)

    def note(self, *event):
        self.events.append((*event, marker.get()))

    def pick(self, items):
        return self.random.choice(items[-6:])

    def start_task(self):
        if len(self.tasks) >= MOST_TASKS:
            return
        kind = self.random.choice(["loop's", "loop's", "stock", "eager"])
        coroutine = self.work(len(self.tasks))
        self.tasks.append(None)
        index = len(self.tasks) - 1
        if kind == "stock":
            task = asyncio.Task(coroutine, loop=self.loop)
        elif kind == "eager" and sys.version_info >= (3, 12):
            ours = wakeful.Task if isinstance(self.loop, wakeful.Loop) else asyncio.Task
            task = ours(coroutine, loop=self.loop, eager_start=True)
        else:
            task = self.loop.create_task(coroutine)
        self.tasks[index] = task
        self.futures.append(task)

    def make_future(self):
        is_stock = self.random.random() < 0.3
        self.futures.append(
            asyncio.Future(loop=self.loop) if is_stock else self.loop.create_future()
        )

    def end_future(self):
        future = self.pick(self.futures)
        if future.done() or isinstance(future, asyncio.Task):
            return
        if self.random.random() < 0.7:
            future.set_result(len(self.events))
        else:
            future.set_exception(LookupError(len(self.events)))

    def cancel(self):
        self.note("cancel", self.pick(self.futures).cancel(f"at {len(self.events)}"))

    def queue_callback(self):
        method = self.random.choice([self.loop.call_soon, self.loop.call_soon_threadsafe])
        self.handles.append(method(self.callback, len(self.handles)))

    def cancel_callback(self):
        if self.handles:
            self.pick(self.handles).cancel()

    def watch_future(self):
        number = len(self.events)
        self.pick(self.futures).add_done_callback(lambda _: self.callback(("done", number)))

    def act(self):
        actions = [self.start_task, self.make_future, self.end_future, self.end_future, self.cancel]
        actions += [self.queue_callback, self.cancel_callback, self.watch_future]
        self.random.choice(actions)()

    def callback(self, name):
        self.note("callback", name)
        self.act()

    async def await_plain_future(self):
        # Tasks that await each other in a ring would make cancel() recurse without end.
        return await self.pick([f for f in self.futures if not isinstance(f, asyncio.Task)])

    async def await_child(self):
        return await self.loop.create_task(self.wait())

    async def await_shielded(self):
        return await asyncio.shield(self.pick(self.futures))

    async def gather(self):
        children = [self.loop.create_task(self.await_plain_future()) for _ in range(2)]
        return await asyncio.gather(*children)

    async def time_out(self):
        async with self.timeout(self.random.choice([0, 1000])):
            return await self.wait()

    async def hold_lock(self):
        async with self.lock:
            await asyncio.sleep(0)

    async def wait(self):
        waits = [self.yield_now, lambda: asyncio.sleep(0), self.await_plain_future]
        waits += [self.await_child, self.await_shielded, self.gather, self.time_out, self.hold_lock]
        waits += [self.queue.get, lambda: self.queue.put(len(self.events))]
        return await self.random.choice(waits)()

    async def work(self, name):
        marker.set(name)
        for _ in range(self.random.randrange(6)):
            self.act()
            try:
                self.note("resumed", name, await self.wait())
            except (asyncio.CancelledError, LookupError, TimeoutError) as error:
                self.note("raised", name, repr(error), asyncio.current_task().cancelling())
                if self.random.random() < 0.3:
                    raise
        return name

    def run(self):
        self.loop.set_exception_handler(lambda *_: None)  # many failures are never retrieved
        self.make_future()
        for turn in range(TURNS):
            self.note("turn", turn)
            self.loop.call_soon(self.act)
            self.loop.call_soon(self.start_task)
            self.loop.call_soon(self.loop.stop)
            self.loop.run_forever()
        self.note("states", [future._state for future in self.futures])
        return list(self.events)


def events_of(loop_factory, seed, **calls):
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        program = Program(runner.get_loop(), seed, **calls)
        events = program.run()
        program.act = program.start_task = lambda: None
        while tasks := asyncio.all_tasks(program.loop):
            for task in tasks:
                task.cancel()
            runner.run(asyncio.sleep(0))
        return events


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_events_come_in_the_order_of_the_stock_loop(first_seed):
    stock = {"timeout": asyncio.timeout, "yield_now": lambda: asyncio.sleep(0)}
    native = {"timeout": wakeful.timeout, "yield_now": wakeful.yield_now}
    for seed in range(first_seed, first_seed + 25):
        expected = events_of(asyncio.new_event_loop, seed, **stock)
        assert len(expected) > 2 * TURNS
        calls = native if seed % 2 else stock
        assert events_of(wakeful.new_event_loop, seed, **calls) == expected, f"seed {seed}"
