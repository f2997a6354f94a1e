import asyncio
import concurrent.futures
import contextvars
import gc
import select
import signal
import socket
import threading
import time

import pytest

import wakeful
from wakeful import Channel, ClosedError, LocalSet, Runtime, WrongThreadError


@pytest.fixture
def runtime():
    reports = []
    with Runtime() as runtime:
        runtime.loop.set_exception_handler(lambda _, context: reports.append(context))
        yield runtime
    assert reports == []


@pytest.fixture
def hold_core(runtime, in_thread):
    """Has another thread drive the runtime. Gives its id, and a channel that ends its turn."""

    def hold_core():
        holding, leave = Channel(1), Channel(1)

        async def hold():
            await holding.send(threading.get_ident())
            await leave.recv()

        left = in_thread(runtime.block_on, hold())
        return holding.recv_blocking(), leave, left

    return hold_core


async def thread_id():
    return threading.get_ident()


def test_block_on_gives_the_outcome_and_other_tasks_stay(runtime):
    async def fail():
        raise KeyError

    channel = Channel(1)
    waiting = runtime.spawn(channel.recv())
    with pytest.raises(KeyError):
        runtime.block_on(fail())
    runtime.block_on(channel.send("later"))
    assert waiting.result() == "later"


def test_a_task_gets_its_spawners_variables(runtime):
    variable = contextvars.ContextVar("variable")

    async def read():
        return variable.get()

    variable.set("given")
    assert runtime.block_on(read()) == "given"


def test_a_second_caller_waits_while_its_task_runs_on_the_first(runtime, hold_core):
    holder, leave, left = hold_core()
    assert runtime.block_on(thread_id()) == holder
    assert runtime.spawn(thread_id()).result() == holder
    leave.try_send(None)
    left.result()


def test_a_timer_and_a_socket_carry_on_after_the_handoff(runtime, hold_core):
    holder, leave, left = hold_core()

    async def main(near, far):
        loop = asyncio.get_running_loop()
        assert threading.get_ident() == holder
        receiving = asyncio.create_task(loop.sock_recv(near, 5))
        await asyncio.sleep(0)
        await leave.send(None)
        while threading.get_ident() == holder:
            await asyncio.sleep(0.002)
        far.send(b"moved")
        return await receiving, threading.get_ident()

    near, far = socket.socketpair()
    with near, far:
        near.setblocking(False)
        assert runtime.block_on(main(near, far)) == (b"moved", threading.get_ident())
    left.result()


def test_many_threads_take_turns_and_never_overlap(runtime, in_thread):
    count = 0

    async def add():
        nonlocal count
        await asyncio.sleep(0)
        seen = count
        time.sleep(0)
        count = seen + 1

    workers = [in_thread(lambda: [runtime.block_on(add()) for _ in range(50)]) for _ in range(4)]
    for worker in workers:
        worker.result()
    assert count == 200


def test_block_on_takes_over_from_run_forever(runtime, in_thread):
    running = threading.Event()
    runtime.loop.call_soon(running.set)
    first = in_thread(runtime.loop.run_forever)
    running.wait()

    async def main():
        runtime.loop.stop()
        await asyncio.wrap_future(first)
        return threading.get_ident()

    assert runtime.block_on(main()) == threading.get_ident()


def test_an_open_local_set_pins_the_core(runtime, in_thread):
    async def open_set():
        return LocalSet().open()

    local = runtime.block_on(open_set())
    for attempt in (lambda: runtime.block_on(thread_id()), runtime.tick, runtime.close):
        with pytest.raises(WrongThreadError):
            in_thread(attempt).result()
    runtime.block_on(local.aclose())
    assert in_thread(runtime.block_on, thread_id()).result() != threading.get_ident()


def test_a_waiter_gets_an_error_when_the_holder_leaves_the_core_pinned(runtime, hold_core):
    _, leave, left = hold_core()
    stay = threading.Event()
    left.add_done_callback(lambda _: stay.wait(60))

    async def main():
        async with LocalSet():
            await leave.send(None)
            await asyncio.Event().wait()

    with pytest.raises(WrongThreadError):
        runtime.block_on(main())
    stay.set()
    while runtime.loop._pins:  # until that thread ends, and gives up its set
        time.sleep(0.001)


def test_blocking_waits_on_the_runtimes_own_thread_are_errors(runtime):
    async def main():
        with pytest.raises(WrongThreadError, match="would never end"):
            runtime.spawn(asyncio.sleep(0)).result()
        with pytest.raises(RuntimeError, match="use `await`"):
            runtime.block_on(asyncio.sleep(0))
        with pytest.raises(RuntimeError, match="inside a task"):
            runtime.tick()
        with pytest.raises(RuntimeError, match="would stop the loop"):
            runtime.close()

    runtime.block_on(main())


def test_waiting_for_a_result_drives_the_runtime_only_on_its_makers_thread(runtime, in_thread):
    outcome = runtime.spawn(thread_id())
    with pytest.raises(TimeoutError):
        in_thread(outcome.result, 0.01).result()
    assert outcome.result() == threading.get_ident()
    with pytest.raises(TimeoutError):
        runtime.spawn(asyncio.Event().wait()).result(0.01)


def test_cancelling_the_future_cancels_the_task(runtime):
    cleaned = Channel(1)

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            await cleaned.send("cleaned")

    begun = runtime.spawn(work())
    runtime.block_on(asyncio.sleep(0))
    unbegun = runtime.spawn(work())
    assert begun.cancel()
    assert unbegun.cancel()
    assert runtime.block_on(cleaned.recv()) == "cleaned"
    assert concurrent.futures.wait([begun, unbegun], 60).not_done == set()
    assert cleaned.try_recv() is None


@pytest.mark.parametrize("is_waiting_for_core", [False, True])
def test_ctrl_c_ends_block_on_and_cancels_its_task(runtime, hold_core, is_waiting_for_core):
    cleaned, interrupted = Channel(1), threading.Event()

    def interrupt(*_):
        if not interrupted.is_set():
            interrupted.set()
            raise KeyboardInterrupt

    def keep_signalling():
        while not interrupted.wait(0.05):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    signaller = threading.Thread(target=keep_signalling)

    async def main():
        try:
            signaller.start()
            await asyncio.Event().wait()
        finally:
            cleaned.try_send("cleaned")

    leave = hold_core()[1] if is_waiting_for_core else Channel(1)
    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            runtime.block_on(main())
        signaller.join()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    leave.try_send(None)
    assert runtime.block_on(cleaned.recv()) == "cleaned"


@pytest.mark.parametrize("call", ["tick", "run_forever", "block_on"])
def test_ctrl_c_just_after_the_core_is_reserved_leaves_it_free(runtime, in_thread, call):
    reserve = runtime.loop._reserve_core

    def reserve_and_interrupt(until):
        del runtime.loop._reserve_core
        assert reserve(until)
        raise KeyboardInterrupt

    calls = {
        "tick": runtime.tick,
        "run_forever": runtime.loop.run_forever,
        "block_on": lambda: runtime.block_on(thread_id()),
    }
    runtime.loop._reserve_core = reserve_and_interrupt
    with pytest.raises(KeyboardInterrupt):
        calls[call]()
    assert not in_thread(runtime.tick).result().core_held


def test_closing_lets_tasks_clean_up_and_ends_other_threads_waits(runtime, hold_core):
    log = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.001)
            log.append("cleaned")

    _, _, left = hold_core()
    outcome = runtime.spawn(work())
    runtime.block_on(asyncio.sleep(0))
    runtime.close()
    assert (log, outcome.cancelled(), runtime.loop.is_closed()) == (["cleaned"], True, True)
    with pytest.raises(ClosedError):
        left.result()
    for attempt in (runtime.block_on, runtime.spawn):
        with pytest.raises(ClosedError):
            attempt(work())
    for attempt in (runtime.tick, runtime.fileno, runtime.metrics, runtime.dump):
        with pytest.raises(ClosedError):
            attempt()


@pytest.mark.filterwarnings("ignore:coroutine 'Channel.recv' was never awaited")
def test_closing_the_loop_itself_cancels_what_was_spawned(runtime):
    outcome = runtime.spawn(Channel(1).recv())
    runtime.loop.close()
    assert concurrent.futures.wait([outcome], 60).done == {outcome}
    assert outcome.cancelled()


def test_a_failure_after_the_future_was_cancelled_is_reported(runtime):
    reports = Channel(1)
    runtime.loop.set_exception_handler(lambda _, report: reports.try_send(report["exception"]))

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            raise KeyError

    outcome = runtime.spawn(work())
    runtime.block_on(asyncio.sleep(0))
    outcome.cancel()
    assert isinstance(runtime.block_on(reports.recv()), KeyError)


def test_system_exit_leaves_block_on_and_is_not_reported_as_well(runtime):
    async def leave():
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        runtime.block_on(leave())
    runtime.block_on(asyncio.sleep(0))
    gc.collect()


def test_grace_limits_the_wait_for_a_task_that_will_not_end():
    async def stubborn():
        asyncio.current_task()._log_destroy_pending = False
        with pytest.raises(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    runtime = Runtime()
    outcome = runtime.spawn(stubborn())
    runtime.block_on(asyncio.sleep(0))
    runtime.close(grace=0.005)
    assert outcome.cancelled()


def test_bad_input_is_refused(runtime):
    for attempt in (runtime.block_on, runtime.spawn):
        with pytest.raises(TypeError, match="call it first"):
            attempt(thread_id)
    with pytest.raises(ValueError, match="NaN"):
        runtime.tick(float("nan"))
    with pytest.raises(RuntimeError, match="paused=True"):
        runtime.advance(1)


def test_a_paused_clock_jumps_over_sleeps_and_can_be_advanced():
    with Runtime(paused=True) as runtime:
        start = runtime.loop.time()
        runtime.block_on(asyncio.sleep(86_400))
        runtime.advance(60)
        assert runtime.loop.time() - start == pytest.approx(86_460, abs=0.01)


def test_metrics_count_tasks_and_timers(runtime):
    for _ in range(3):
        runtime.spawn(wakeful.sleep(3600))
    runtime.block_on(asyncio.sleep(0))
    metrics = runtime.metrics()
    assert (metrics.spawned_tasks, metrics.live_tasks, metrics.timers) == (4, 3, 3)


def test_dump_shows_what_each_task_waits_for_from_any_thread(runtime, hold_core):
    async def inner():
        await Channel(1).recv()

    async def outer():
        await wakeful.spawn(inner(), name="child")

    async def dump():
        return runtime.dump()

    runtime.spawn(outer())
    runtime.block_on(asyncio.sleep(0))
    dumps = [runtime.dump(), runtime.block_on(dump())]
    leave = hold_core()[1]
    dumps.append(runtime.dump())
    leave.try_send(None)
    line = inner.__code__.co_firstlineno + 1
    for text in dumps:
        assert ": waiting on child for " in text
        assert "  - child: waiting on recv (channel " in text
        assert f"{__file__}:{line} in " in text


def test_closing_cancels_the_tasks_that_began_on_another_thread(in_thread):
    runtime, cleaned_up = Runtime(), []

    async def wait():
        try:
            await wakeful.sleep(3600)
        finally:
            await asyncio.sleep(0)
            cleaned_up.append(True)

    runtime.spawn(wait())
    runtime.block_on(asyncio.sleep(0))
    in_thread(runtime.close).result()
    assert cleaned_up == [True]


def is_readable(runtime, timeout=0):
    return bool(select.select([runtime], [], [], timeout)[0])


def tick_until_idle(runtime):
    while runtime.tick().timeout == 0 or is_readable(runtime):
        pass


def test_a_tick_stops_at_its_budget_and_names_the_task_that_overran(runtime):
    ran = []

    async def job(number):
        time.sleep(0.002)
        ran.append(number)

    tick_until_idle(runtime)
    for number in range(20):
        runtime.loop.create_task(job(number), name=f"job {number}")
    report = runtime.tick(0.001)
    assert (ran, report.polls, report.timeout, report.overrun_task) == ([0], 1, 0, "job 0")
    assert report.overrun >= 0.001
    assert runtime.tick(3600) == (19, None, 0, None, False)
    assert ran == list(range(20))


def test_an_unnamed_task_or_a_callback_that_overran_is_named_by_its_function(runtime):
    async def hog():
        time.sleep(0.002)

    tick_until_idle(runtime)
    runtime.loop.create_task(hog())
    assert runtime.tick(0.001).overrun_task.endswith(".hog")
    tick_until_idle(runtime)
    runtime.loop.call_soon(time.sleep, 0.002)
    assert runtime.tick(0.001).overrun_task == "sleep"


def test_an_idle_host_sleeps_until_a_socket_a_wake_or_a_spawn(runtime, in_thread):
    channel, log = Channel(1), []

    async def receive():
        log.append(await channel.recv())

    near, far = socket.socketpair()
    with near, far:
        runtime.loop.add_reader(near, lambda: log.append(near.recv(9)))
        runtime.spawn(receive())
        for cause in (
            lambda: far.send(b"socket"),
            lambda: in_thread(channel.try_send, "wake").result(),
            lambda: runtime.loop.call_soon(log.append, "queued"),
        ):
            tick_until_idle(runtime)
            assert (runtime.next_timeout(), is_readable(runtime)) == (None, False)
            cause()
            assert is_readable(runtime, 60)
        tick_until_idle(runtime)
        runtime.loop.remove_reader(near)
    assert log == [b"socket", "wake", "queued"]


def test_a_host_that_follows_the_timeout_sees_a_timer_fire(runtime):
    outcome = runtime.spawn(wakeful.sleep(0.02, "fired"))
    while not outcome.done():
        timeout = runtime.next_timeout()
        assert 0 <= timeout <= 0.025
        is_readable(runtime, timeout)
        runtime.tick()
    assert outcome.result() == "fired"


def test_a_tick_reports_that_another_thread_has_the_core(runtime, hold_core):
    leave = hold_core()[1]
    assert runtime.tick().core_held
    leave.try_send(None)


def test_a_paused_clock_waits_for_executors():
    async def main():
        loop = asyncio.get_running_loop()
        start = loop.time()
        async with asyncio.timeout(1):
            await asyncio.gather(asyncio.to_thread(time.sleep, 0.05), asyncio.to_thread(int))
            await loop.getaddrinfo("localhost", 80)
        assert loop.time() == start
        await asyncio.sleep(86_400)

    with Runtime(paused=True) as runtime:
        runtime.block_on(main())


def test_a_task_that_cannot_be_made_fails_its_caller(runtime):
    def refuse(*_, **__):
        raise KeyError("no tasks")

    runtime.loop.set_task_factory(refuse)
    try:
        with pytest.raises(KeyError, match="no tasks"):
            runtime.spawn(asyncio.sleep(0)).result(5)
    finally:
        runtime.loop.set_task_factory(None)


def test_polling_a_result_keeps_nothing_from_earlier_polls(runtime):
    job = runtime.spawn(wakeful.sleep(3600))

    def objects_after_polls():
        for _ in range(200):
            with pytest.raises(TimeoutError):
                job.result(0)
        gc.collect()
        return len(gc.get_objects())

    first = objects_after_polls()
    assert objects_after_polls() - first < 200
