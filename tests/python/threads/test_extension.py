"""<wakeful/python.h>, as an extension module sees it."""

import asyncio
import contextvars
import errno
import gc
import importlib.util
import random
import sys
import threading
import time
from pathlib import Path

import pytest
from platforms import shared_library

import wakeful

MAX_DEPTH = 200


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    built = shared_library(Path(__file__).with_name("probe.c"), tmp_path_factory.mktemp("c"))
    return importlib.util.module_from_spec(importlib.util.spec_from_file_location("probe", built))


def random_data(chance, depth=0):
    kind = chance.randrange(8 if depth < 4 else 6)
    if kind == 6:
        return [random_data(chance, depth + 1) for _ in range(chance.randrange(5))]
    if kind == 7:
        keys = chance.sample(["key", b"bytes", 7, 0.5, None], chance.randrange(5))
        return {key: random_data(chance, depth + 1) for key in keys}
    integer = chance.choice([0, -1, 2**63 - 1, -(2**63)])
    return [None, True, integer, chance.random(), "z\0ë😀", b"\xff\0"][kind]


def test_random_data_comes_back_equal_and_of_the_same_types(probe):
    chance = random.Random(1)
    for _ in range(500):
        data = [random_data(chance)]
        assert repr(probe.round_trip(data)) == repr(data)


def test_data_is_copied_and_other_objects_are_not(probe):
    inner, other, channel = [1], object(), wakeful.Channel(1)
    copy = probe.round_trip((inner, bytearray(b"b"), other, channel))
    assert repr(copy[:3]) == repr(([1], bytearray(b"b"), other))
    assert probe.round_trip({(1, 2): 3}) == {(1, 2): 3}
    assert copy[0] is not inner
    copy[3].try_send("shared")
    assert channel.try_recv() == "shared"


class HashableList(list):
    __hash__ = object.__hash__


def nested(depth):
    data = []
    for _ in range(depth - 1):
        data = [data]
    return data


def test_data_that_cannot_be_copied_is_refused_and_nothing_is_leaked(probe):
    cycle, witness = [], object()
    cycle += [cycle, cycle]
    assert probe.round_trip(nested(MAX_DEPTH)) == nested(MAX_DEPTH)
    references = sys.getrefcount(witness)
    for data, error, text in [
        (2**63, OverflowError, "64 bits"),
        ("\ud800", UnicodeEncodeError, "surrogates"),
        (cycle, ValueError, "contains itself"),
        (nested(MAX_DEPTH), ValueError, "more than 200 deep"),
        ({HashableList(): 3}, TypeError, "unhashable"),
    ]:
        with pytest.raises(error, match=text):
            probe.round_trip([witness, data])
    assert sys.getrefcount(witness) == references


def test_a_container_that_is_reached_twice_is_copied_once(probe):
    data = [0]
    for _ in range(100):
        data = [data, data]
    copy = probe.round_trip(data)
    assert copy[0] is copy[1]


def test_an_unknown_host_object_is_opaque(run, probe):
    async def main():
        token = await probe.token()
        assert repr(token) == "<wakeful.Opaque token>"
        with pytest.raises(TypeError, match="'token' object has one owner"):
            probe.round_trip(token)

    run(main())


@pytest.mark.parametrize(
    ("exception", "status", "message"),
    [
        (KeyError("key"), "EFAILED", "KeyError: 'key'"),
        (TimeoutError(), "ETIMEOUT", "TimeoutError"),
        (asyncio.CancelledError(), "ECANCELLED", "CancelledError"),
        (OSError(errno.ENOENT, "gone"), "ENOENT", "FileNotFoundError: [Errno 2] gone"),
    ],
)
def test_an_exception_becomes_an_error_and_then_itself(probe, exception, status, message):
    def fail():
        raise exception

    assert probe.catch_error(fail) == (status, message, exception)


@pytest.mark.parametrize(
    ("status", "error"),
    [(-1, RuntimeError), (-3, TimeoutError), (-4, wakeful.ClosedError), (-132, FileNotFoundError)],
)
def test_an_errors_status_picks_the_exception(run, probe, status, error):
    with pytest.raises(error, match="from C"):
        run(probe.fail(status))


def test_a_rare_errno_keeps_its_name_and_number(run, probe):
    def fail():
        raise OSError(errno.ESTALE, "stale")

    assert probe.catch_error(fail)[0] == "ESTALE"
    with pytest.raises(OSError, match="from C") as raised:
        run(probe.fail(-178))  # WK_E_STALE
    assert raised.value.errno == errno.ESTALE


def test_a_registered_cause_is_raised_in_its_own_form(probe):
    with pytest.raises(LookupError, match="registered"):
        probe.raise_fault()


def test_c_timers_fire_never_early_and_ahead_of_a_later_one(run, probe):
    async def main():
        ended, start = [], time.monotonic()

        async def wait(milliseconds, sleep):
            await sleep
            assert time.monotonic() - start >= milliseconds / 1000
            ended.append(milliseconds)

        hour = asyncio.create_task(probe.sleep(3_600_000))
        await asyncio.sleep(0.002)
        await asyncio.gather(wait(2, probe.sleep(2)), wait(20, probe.sleep(20)))
        assert not hour.done()
        return sorted(ended)

    assert run(main()) == [2, 20]


def test_an_awaitable_runs_as_its_own_task_in_a_copy_of_the_given_context(run, probe):
    variable, context = contextvars.ContextVar("variable"), contextvars.Context()
    context.run(variable.set, "given")

    async def work():
        seen = variable.get()
        variable.set("changed")
        return seen, asyncio.current_task()

    async def main():
        seen, task = await probe.through_c(work(), context)
        assert (seen, context[variable]) == ("given", "given")
        assert task not in (None, asyncio.current_task())
        with pytest.raises(TypeError, match="awaitable"):
            await probe.through_c(3)

    run(main())


def test_a_cancellation_crosses_c_once_and_is_waited_for(run, probe):
    async def main():
        begun, log = asyncio.Event(), []

        async def work():
            try:
                begun.set()
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.005)
                log.append("cleaned")

        task = asyncio.create_task(probe.through_c(work()))
        await begun.wait()
        while task.cancel():
            await asyncio.sleep(0.001)
        return task.cancelled(), log

    assert run(main()) == (True, ["cleaned"])


def test_an_awaitable_whose_future_is_dropped_unpolled_never_runs(run, probe):
    async def main():
        work = asyncio.sleep(0)
        probe.through_c(work).close()
        assert work.cr_frame is None
        assert len(asyncio.all_tasks()) == 1

    run(main())


def test_start_is_eager_on_our_loop(run, probe):
    async def at_once():
        return "at once"

    async def main():
        done, outcome = probe.start(at_once())
        assert done is isinstance(asyncio.get_running_loop(), wakeful.Loop)
        assert (outcome if done else await outcome) == "at once"
        done, outcome = probe.start(asyncio.sleep(0, "later"))
        assert (done, await outcome) == (False, "later")

    run(main())


def test_a_thread_without_the_gil_can_await_python(run, probe):
    async def work():
        await asyncio.sleep(0)
        return threading.get_ident()

    async def main():
        return await probe.await_from_c_thread(work())

    assert run(main()) == threading.get_ident()


def test_c_tasks_run_with_nobody_awaiting_them(run, probe):
    async def main():
        channel = wakeful.Channel(1)
        probe.spawn_receiver(channel)
        await asyncio.sleep(0.005)
        channel.try_send("taken by the runtime's task")
        while len(channel):
            await asyncio.sleep(0.001)
        async with wakeful.LocalSet() as local:
            probe.spawn_receiver(channel, local)
        channel.try_send("left, since the set's task was cancelled")
        await asyncio.sleep(0.005)
        assert len(channel) == 1
        with pytest.raises(wakeful.ClosedError):
            probe.spawn_receiver(channel, local)

    run(main())


def test_a_future_that_is_not_send_is_dropped_only_on_its_thread(run, probe, elsewhere):
    async def main():
        drops = wakeful.Channel(None)

        def on_drop():
            drops.try_send(threading.get_ident())

        with pytest.raises(TimeoutError):
            await asyncio.wait_for(probe.bound_future(on_drop), 0.002)
        with pytest.raises(wakeful.WrongThreadError):
            await elsewhere(asyncio.run, probe.bound_future(on_drop))
        forgotten = [probe.bound_future(on_drop)]
        await elsewhere(forgotten.clear)
        gc.collect()
        return [await drops.recv() for _ in range(3)]

    assert run(main()) == [threading.get_ident()] * 3
