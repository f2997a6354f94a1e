"""Seeded random programs across Python, Lua and C, each cancelled at every turn.

A program is a tree. A leaf receives, sends or fails. Any other node runs its children under a
timeout, in a race, in a scope and so on. A node returns the message that was received or sent under
it, or None; one that goes on to wait again hands that to `keep` first, as a careful program would.

WAKEFUL_SEED is the first seed, and WAKEFUL_ROUNDS the number of programs.
"""

import asyncio
import contextlib
import itertools
import os
import random
import re
import traceback
from functools import partial
from pathlib import Path

import pytest

import wakeful
from wakeful import abi
from wakeful.abi import ffi, lib
from wakeful.lua import State

FIRST_SEED = int(os.environ.get("WAKEFUL_SEED", 1))
ROUNDS = int(os.environ.get("WAKEFUL_ROUNDS", 60))
MOST_TURNS = 60  # a timer or a thread can stretch a program to any number
PATIENCE = 30

# The kinds of node in each language, by their number of children.
KINDS = {
    "python": [
        ["recv", "send", "recv_on_pool", "fail"],
        ["call", "task", "cleanup", "timeout", "native_timeout", "local_call"],
        ["task_group", "sequence"],
    ],
    "lua": [
        ["recv", "recv", "send", "send", "fail"],
        [
            "call",
            "coroutine",
            "shield",
            "cleanup",
            "bad_cleanup",
            "timeout",
            "race",
            "join",
            "background",
            "map",
        ],
        ["race_of_two", "scope_of_two", "sequence"],
    ],
    "c": [["recv"], ["task", "cleanup", "timeout", "select", "join_all"], ["select_of_two"]],
}


def new_program(generator, depth):
    language = generator.choice(["python", "lua", "lua", "c"])
    count = 0 if depth == 0 else generator.choice([1, 1, 1, 2])
    children = [
        new_program(generator, generator.randrange(depth // 2, depth)) for _ in range(count)
    ]
    return language, generator.choice(KINDS[language][count]), *children


class Python:
    def __init__(self, run):
        self.run = run

    def recv(self):
        return self.run.inbox.recv()

    def recv_on_pool(self):
        return self.run.pool.spawn_pinned(self.run.inbox.recv)

    async def send(self):
        message = self.run.new_message()
        await self.run.outbox.send(message)
        return message

    async def fail(self):
        raise ValueError(self.run.new_error())

    async def call(self, child):
        return await child()

    def local_call(self, child):
        return self.run.local.call(lambda _: child())

    async def task(self, child):
        task = asyncio.ensure_future(self.call(child))
        try:
            return await task
        except asyncio.CancelledError:
            # asyncio leaves the outcome in a task that had ended before its awaiter was cancelled.
            if not task.cancelled():
                self.run.keep(task.result())
            raise

    async def cleanup(self, child):
        self.run.start_cleanup()
        try:
            self.run.keep(await child())
        except Exception as error:
            self.run.see(error)  # a cancellation in `finally` would replace it
            raise
        finally:
            try:
                await asyncio.sleep(0)
            finally:
                self.run.end_cleanup()

    async def timeout(self, child, timeout=asyncio.timeout):
        with contextlib.suppress(TimeoutError):
            async with timeout(self.run.delay()):
                return await child()

    def native_timeout(self, child):
        return self.timeout(child, wakeful.timeout)

    async def keep(self, child):
        self.run.keep(await child())

    async def task_group(self, *children):
        async with asyncio.TaskGroup() as group:
            for child in children:
                group.create_task(self.keep(child))

    async def sequence(self, first, second):
        await self.keep(first)
        return await second()


class C:
    """Each method returns a wk_future."""

    def __init__(self, run):
        self.run = run

    def recv(self):
        value = ffi.new("wk_value *", abi.to_value(self.run.inbox))
        future = lib.wk_channel_recv(lib.wk_channel_from_value(value))
        lib.wk_value_drop(value)
        return future

    def task(self, child):
        join = ffi.new("wk_join **")
        assert lib.wk_spawn(abi.handle(), child, join) == lib.WK_OK
        return lib.wk_join_owned(join[0])

    def cleanup(self, child):
        self.run.c_counts.append(ffi.new("int32_t[3]"))
        return self.run.c_link(child, self.run.c_counts[-1])

    def timeout(self, child):
        return lib.wk_timeout(abi.handle(), int(self.run.delay() * lib.WK_SECOND), child)

    def select(self, child):
        sleep = lib.wk_sleep(abi.handle(), int(self.run.delay() * lib.WK_SECOND))
        return self.select_of_two(child, sleep)

    def select_of_two(self, *children):
        return lib.wk_select(abi.handle(), ffi.new("wk_future[]", children), 2, ffi.NULL)

    def join_all(self, child):
        return lib.wk_join_all(ffi.new("wk_future[]", [child]), 1)


class Run:
    """One run of a program, and the record of what it did."""

    def __init__(self, seed, luas, c_link, pool, local):
        self.random = random.Random(seed)
        self.luas, self.c_link, self.pool, self.local = luas, c_link, pool, local
        self.inbox, self.outbox = wakeful.Channel(None), wakeful.Channel(1)
        self.python, self.c = Python(self), C(self)
        self.numbers = itertools.count(1)
        self.moved = []  # what was put into the inbox or taken from the outbox
        self.kept = []
        self.was_cancelled = False
        self.errors, self.seen = set(), ""
        self.cleanups, self.c_counts = [], []

    def new_message(self):
        return next(self.numbers)

    def new_error(self):
        self.errors.add(error := f"<error {next(self.numbers)}>")
        return error

    def delay(self):
        return self.random.choice([0, 0, 0.0005, 3600])

    def keep(self, message=None):
        while isinstance(message, list):  # from wk_join_all
            message = message[0] if message else None
        if message is not None:
            self.kept.append(message)

    def see(self, error):
        self.seen += "".join(traceback.format_exception(error))

    def start_cleanup(self):
        self.cleanups.append(1)

    def end_cleanup(self):
        self.cleanups.append(-1)

    def start(self, node):
        language, kind, *children = node
        if language == "python":
            return getattr(self.python, kind)(*(partial(self.start, each) for each in children))
        if language == "c":
            return abi.awaitable(self.c_future(node))
        methods = self.new_message, self.new_error, self.delay, self.keep
        run = {it.__name__: it for it in (*methods, self.start_cleanup, self.end_cleanup)}
        run |= {"inbox": self.inbox, "outbox": self.outbox}
        return self.random.choice(self.luas)(run, self.lua_node(node))

    def lua_node(self, node):
        language, kind, *children = node
        if language != "lua":
            return partial(self.start, node)
        return [kind, *map(self.lua_node, children)]

    def c_future(self, node):
        language, kind, *children = node
        if language != "c":
            return abi.future(self.python.call(partial(self.start, node)))
        if kind == "select_of_two":
            children = [abi.future(self.python.keep(partial(self.start, it))) for it in children]
            return self.c.select_of_two(*children)
        return getattr(self.c, kind)(*map(self.c_future, children))

    async def main(self, program):
        try:
            self.keep(await self.start(program))
        except Exception as error:
            self.see(error)
            if not re.search(r"<error \d+>|the time limit passed", self.seen):
                raise
        else:
            if self.was_cancelled:
                await asyncio.sleep(2 * PATIENCE)  # must raise what was postponed

    def move_messages(self):
        if self.random.random() < 0.3 and not len(self.inbox):
            self.moved.append(self.new_message())
            self.inbox.try_send(self.moved[-1])
        if self.random.random() < 0.3 and len(self.outbox):
            self.moved.append(self.outbox.try_recv())

    async def cancel_at(self, turn, program):
        """Returns whether the program lasted until then."""
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, report: self.see(report["exception"]))
        task = asyncio.ensure_future(self.main(program))
        deadline = loop.time() + PATIENCE
        for now in itertools.count():
            self.move_messages()
            self.was_cancelled |= now == turn and task.cancel()
            await asyncio.sleep(0)
            if task.done():
                break
            assert loop.time() < deadline, "it hangs"
        if not task.cancelled():
            task.result()
        if self.errors:  # a Lua task's failure is reported once nobody can join it any more
            for lua in self.luas:
                await lua({}, ["collect"])
                for _ in range(5):  # that call needs no turn of the loop, but the report does
                    await asyncio.sleep(0)
        return self.was_cancelled

    def check(self):
        while len(self.outbox):
            self.moved.append(self.outbox.try_recv())
        while len(self.inbox):
            self.kept.append(self.inbox.try_recv())
        assert sorted(self.kept) == sorted(self.moved)
        assert sum(self.cleanups) == 0
        for starts, cleanups, drops in self.c_counts:
            assert (cleanups, drops) == (starts, 1)
        assert self.errors == set(re.findall(r"<error \d+>", self.seen))


@pytest.mark.timeout(120 + ROUNDS)
@pytest.mark.filterwarnings("error")
async def test_no_message_cleanup_or_error_is_lost(c_link):
    script = Path(__file__).with_name("programs.lua")
    async with (
        State(grace=60) as sliced,
        State(grace=60, time_slice=None) as unsliced,
        wakeful.LocalPool(1) as pool,
        wakeful.LocalSet() as local_set,
    ):
        luas = [await sliced.run_file(script), await unsliced.run_file(script)]
        local = local_set.bind(None)
        cancellations = messages = 0
        for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
            program = new_program(random.Random(seed), 5)
            for turn in range(MOST_TURNS):
                run = Run(seed, luas, c_link, pool, local)
                try:
                    was_cancelled = await run.cancel_at(turn, program)
                    run.check()
                except AssertionError as error:
                    error.add_note(f"seed {seed}, cancelled at turn {turn}: {program}")
                    raise
                if not was_cancelled:
                    break
                cancellations += 1
                messages += len(run.moved)
    assert cancellations > ROUNDS and messages > ROUNDS
