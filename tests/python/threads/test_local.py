import asyncio
import contextlib
import contextvars
import gc
import sqlite3
import threading
import tkinter
import traceback

import pytest
from platforms import LOOP_MODULES

import wakeful
from wakeful import ClosedError, LocalSet, WrongThreadError

CALLERS = len(LOOP_MODULES) + 2  # in `from_everywhere`


class Database(sqlite3.Connection):
    """sqlite3 itself refuses any use off its thread. This also notes where it is destroyed."""

    def __init__(self, log):
        super().__init__(":memory:", isolation_level=None)
        self.log = log
        self.execute("create table entries (value)")
        log.append(("made", threading.get_ident()))

    def query(self, statement, *values):
        return self.execute(statement, values).fetchall()

    def close(self):
        super().close()
        self.log.append(("closed", threading.get_ident()))

    def __del__(self):
        self.log.append(("destroyed", threading.get_ident()))


@pytest.fixture(params=["set", "pool"])
def bound(request):
    """Binds what a factory makes, to this loop's thread or to a pool's worker."""

    @contextlib.asynccontextmanager
    async def bound(factory, close=None):
        if request.param == "set":
            async with LocalSet() as local:
                yield local.bind(factory(), close)
        else:
            async with wakeful.LocalPool(1) as pool:
                yield await pool.bind(factory, close)

    return bound


@pytest.fixture
def from_everywhere(elsewhere):
    """Makes one call from this loop, from each kind of loop elsewhere, and from a plain thread."""

    def from_everywhere(local, *call):
        async def call_it():
            return await local.call(*call)

        others = [elsewhere(module.run, call_it()) for module in LOOP_MODULES.values()]
        return asyncio.gather(call_it(), *others, elsewhere(local.call_blocking, *call))

    return from_everywhere


def test_a_connection_is_made_used_and_destroyed_on_one_thread(run, bound, from_everywhere):
    log = []

    async def main():
        async with bound(lambda: Database(log), Database.close) as database:
            await from_everywhere(database, Database.query, "insert into entries values (?)", 2)
            assert await database.call(Database.query, "select sum(value) from entries") == [
                (2 * CALLERS,)
            ]

    run(main())
    assert [event for event, _ in log] == ["made", "closed", "destroyed"]
    assert len({thread for _, thread in log}) == 1


def test_a_tcl_interpreter_is_made_used_and_destroyed_on_one_thread(run, bound, from_everywhere):
    threads = []

    class Interpreter(tkinter.Tk):
        def __init__(self):
            super().__init__(useTk=False)
            threads.append(threading.get_ident())

        def __del__(self):
            threads.append(threading.get_ident())

    async def main():
        async with bound(Interpreter) as tcl:
            counts = await from_everywhere(tcl, lambda tcl: tcl.eval("incr count"))
            assert sorted(counts) == [str(count + 1) for count in range(CALLERS)]
            # An exception that outlives the set must not take the interpreter with it.
            with pytest.raises(tkinter.TclError, match="invalid command") as kept:
                await tcl.call(lambda tcl: tcl.eval("nonsense"))
        assert threads == [threads[0]] * 2
        assert traceback.extract_tb(kept.tb)[-1].name == "<lambda>"

    run(main())


def fail_plainly(database):
    database.query("nonsense")


async def fail_later(database):
    await asyncio.sleep(0)
    try:
        database.query("nonsense")
    except sqlite3.Error as error:
        raise ExceptionGroup("wrapped", [error]) from None


def lack_an_attribute(database):
    return database.nonsense


@pytest.mark.parametrize("function", [fail_plainly, fail_later, lack_an_attribute])
def test_an_exception_carries_no_reference_to_the_object(run, bound, function):
    log = []

    async def main():
        async with bound(lambda: Database(log), Database.close) as database:
            with pytest.raises((sqlite3.Error, ExceptionGroup, AttributeError)) as kept:
                await database.call(function)
        assert log[-1] == ("destroyed", log[0][1])
        return kept

    run(main())


def test_an_exception_from_a_task_that_lives_on_leaves_that_task_alone(run):
    async def main():
        failure, may_end = asyncio.Future(), asyncio.Event()

        async def reader():
            try:
                raise KeyError
            except KeyError as error:
                failure.set_exception(error)
            await may_end.wait()
            return "unharmed"

        async with LocalSet() as local:
            task = local.spawn_local(reader())
            with pytest.raises(KeyError):
                await local.bind(failure).call(lambda failure: failure)
            may_end.set()
            return await task

    assert run(main()) == "unharmed"


def test_get_works_only_on_the_objects_thread(run, elsewhere):
    async def main():
        async with LocalSet() as local:
            value = []
            handle = local.bind(value)
            assert handle.get() is value
            with pytest.raises(WrongThreadError, match=r"use `await local\.call"):
                await elsewhere(handle.get)

    run(main())


def test_a_call_has_the_callers_variables_and_the_objects_set(run, bound):
    variable = contextvars.ContextVar("variable")

    async def work(_, *, suffix):
        return await wakeful.spawn_local(wakeful.sleep(0, variable.get() + suffix))

    async def main():
        variable.set("given")
        async with bound(object) as handle:
            return await handle.call(work, suffix="!")

    assert run(main()) == "given!"


def test_lock_keeps_two_transactions_apart(run, bound, elsewhere):
    async def transaction(database, value, ending):
        for _ in range(10):
            async with database.lock():
                await database.call(Database.query, "begin")
                await database.call(Database.query, "insert into entries values (?)", value)
                await asyncio.sleep(0)
                await asyncio.create_task(database.call(Database.query, ending))

    async def main():
        async with bound(lambda: Database([]), Database.close) as database:
            await asyncio.gather(
                transaction(database, "kept", "commit"),
                transaction(database, "undone", "rollback"),
                elsewhere(wakeful.run, transaction(database, "kept", "commit")),
            )
            return await database.call(Database.query, "select value from entries")

    assert run(main()) == [("kept",)] * 20


def test_a_call_from_outside_waits_for_the_end_of_the_lock(run, bound):
    async def main():
        async with bound(list) as log:
            outside = contextvars.copy_context()
            async with log.lock():
                call = asyncio.create_task(log.call(list.append, "outside"), context=outside)
                for _ in range(3):
                    await log.call(list.append, "inside")
                assert log.locked()
            await call
            return await log.call(list.copy)

    assert run(main()) == ["inside", "inside", "inside", "outside"]


def test_a_waiter_that_is_chosen_and_then_cancelled_passes_the_lock_on(run):
    async def main():
        async with LocalSet() as local:
            handle = local.bind(None)

            async def take():
                async with handle.lock():
                    return "taken"

            async with handle.lock():
                first, second = asyncio.create_task(take()), asyncio.create_task(take())
                await asyncio.sleep(0)
                with pytest.raises(RuntimeError, match="holds the lock already"):
                    await take()
            first.cancel()
            assert (await second, handle.locked()) == ("taken", False)

    run(main())


def test_cancelling_the_caller_cancels_the_call_once_and_waits_for_it(run, bound):
    begun, log = wakeful.Channel(1), []

    async def work(_):
        try:
            await begun.send(None)
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.005)
            log.append("cleaned")

    async def main():
        async with bound(object) as handle:
            caller = asyncio.create_task(handle.call(work))
            await begun.recv()
            while not caller.done():
                caller.cancel()
                await asyncio.sleep(0.001)
            assert (caller.cancelled(), log) == (True, ["cleaned"])

    run(main())


def test_closing_fails_calls_under_way_and_later_ones(run, bound):
    begun = wakeful.Channel(1)

    async def work(_):
        await begun.send(None)
        await asyncio.Event().wait()

    async def main():
        async with bound(object) as handle:
            caller = asyncio.create_task(handle.call(work))
            await begun.recv()
        for call in (caller, handle.call(id)):
            with pytest.raises(ClosedError):
                await call

    run(main())


def test_a_blocking_wait_from_the_owner_thread_is_an_error(loop_factory):
    log, loop = [], loop_factory()

    async def main():
        handle = LocalSet().open().bind(log)
        with pytest.raises(WrongThreadError, match=r"use `await Local.call\(\)`"):
            handle.call_blocking(list.append, "inside the loop")
        return handle

    handle = loop.run_until_complete(main())
    with pytest.raises(WrongThreadError, match="would wait for itself"):
        handle.call_blocking(list.append, "between runs")
    loop.run_until_complete(handle.call(list.append, "awaited"))
    loop.close()
    assert log == ["awaited"]


def test_the_collector_on_another_thread_sends_the_release_home(run, elsewhere):
    log = []

    async def main():
        closed = asyncio.Event()
        async with LocalSet() as local:
            cycle = [local.bind(Database(log), close=lambda it: (it.close(), closed.set()))]
            cycle.append(cycle)
            del cycle
            await elsewhere(gc.collect)
            await closed.wait()
            assert log == [(it, threading.get_ident()) for it in ("made", "closed", "destroyed")]

    gc.disable()
    try:
        run(main())
    finally:
        gc.enable()


def test_a_close_that_fails_is_reported_and_the_others_still_run(run):
    async def main():
        log = []
        asyncio.get_running_loop().set_exception_handler(
            lambda _, report: log.append(type(report["exception"]))
        )
        async with LocalSet() as local:
            _handles = local.bind("closed", log.append), local.bind(0, lambda zero: 1 / zero)
        return log

    assert run(main()) == [ZeroDivisionError, "closed"]


def test_sets_calls_and_locks_leave_no_objects_behind(run):
    async def use_everything(pool):
        async with LocalSet() as local:
            local.spawn_local(wakeful.Channel(1).recv())
            for handle in (local.bind([], list.clear), await pool.bind(list)):
                async with handle.lock():
                    await handle.call(lambda it: wakeful.spawn_blocking(len, it))
                with pytest.raises(IndexError):
                    await handle.call(list.pop)

    async def main():
        counts = []
        async with wakeful.LocalPool(1) as pool:
            for _ in range(2):
                for _ in range(100):
                    await use_everything(pool)
                gc.collect()
                counts.append(len(gc.get_objects()))
        return counts[1] - counts[0]

    assert run(main()) < 100, "that is an object for each round"


def test_a_timeout_withdraws_a_call_that_has_not_begun(run):
    busy, resume, log = wakeful.Channel(1), threading.Event(), []

    def hold_the_thread():
        busy.try_send(None)
        log.append(resume.wait(10))

    async def main():
        async with wakeful.LocalPool(1) as pool:
            handle = await pool.bind(list)
            holding = pool.spawn_pinned(hold_the_thread)
            await busy.recv()
            for call in (handle.call(log.append), pool.spawn_pinned(log.append, "ran")):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(call, 0.001)
            resume.set()
            await holding
            assert await handle.call(len) == 0

    run(main())
    assert log == [True]


def test_a_call_from_another_loop_on_the_objects_thread_is_refused(run):
    async def bind():
        return LocalSet().open().bind([])

    async def call(handle):
        async with asyncio.timeout(10):
            await handle.call(len)

    with wakeful.Runtime() as runtime, pytest.raises(WrongThreadError, match="another loop"):
        run(call(runtime.block_on(bind())))
