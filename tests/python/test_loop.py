"""Callbacks, timers, stopping, closing, executors and debug mode."""

import asyncio
import contextvars
import logging
import math
import threading
import time
import weakref

import pytest

import wakeful

JUMPING_CLOCK = 2

variable = contextvars.ContextVar("variable", default="unset")


@pytest.fixture
def any_loop(loop_factory):
    loop = loop_factory()
    yield loop
    loop.close()


def run_one_turn(loop):
    loop.stop()
    loop.run_forever()


def test_a_callback_queued_in_the_last_turn_waits_for_the_next_run(any_loop):
    events = []

    def stop_and_queue():
        any_loop.stop()
        any_loop.call_soon(events.append, "next run")

    any_loop.call_soon(stop_and_queue)
    any_loop.call_soon(events.append, "same turn")
    any_loop.run_forever()
    assert events == ["same turn"]
    run_one_turn(any_loop)
    assert events == ["same turn", "next run"]


@pytest.mark.parametrize("is_running", [False, True])
def test_threadsafe_calls_keep_their_place_among_the_callers_others(any_loop, is_running):
    events = []

    def queue():
        any_loop.call_soon_threadsafe(events.append, "a")
        any_loop.call_soon(events.append, "b")
        any_loop.call_soon_threadsafe(events.append, "c")
        any_loop.call_soon(any_loop.stop)

    if is_running:
        any_loop.call_soon(queue)
    else:
        queue()
    any_loop.run_forever()
    assert events == ["a", "b", "c"]


@pytest.mark.parametrize(
    "pause", [lambda: asyncio.sleep(0), lambda: wakeful.sleep(0), wakeful.yield_now]
)
def test_one_yield_is_one_turn(any_loop, pause):
    steps = []

    async def count():
        for step in range(3):
            steps.append(step)
            await pause()

    task = any_loop.create_task(count())
    for turn in range(3):
        run_one_turn(any_loop)
        assert steps == list(range(turn + 1))
    run_one_turn(any_loop)
    assert task.done()


def test_calls_from_other_threads_all_arrive_in_order(loop):
    received = [[], []]

    def send(inbox):
        for number in range(2000):
            loop.call_soon_threadsafe(inbox.append, number)

    async def main():
        await asyncio.gather(*(asyncio.to_thread(send, inbox) for inbox in received))

    loop.run_until_complete(main())
    assert received == [list(range(2000))] * 2


def test_a_loop_moves_between_threads_with_its_tasks_and_timers(loop):
    threads = []

    async def work():
        threads.append(threading.get_ident())
        await wakeful.sleep(0.001)
        await asyncio.sleep(0.001)
        threads.append(threading.get_ident())

    task = loop.create_task(work())
    run_one_turn(loop)
    other = threading.Thread(target=loop.run_until_complete, args=[task])
    other.start()
    other.join()
    assert threads == [threading.get_ident(), other.ident]


@pytest.mark.parametrize("sleep", [asyncio.sleep, wakeful.sleep])
def test_sleeps_never_end_early(loop, sleep):
    async def overshoot(delay):
        start = time.monotonic()
        await sleep(delay)
        return time.monotonic() - start - delay

    async def main():
        return await asyncio.gather(*(overshoot(0.00013 * n) for n in range(1, 100)))

    assert min(loop.run_until_complete(main())) > -1e-9


def test_timers_within_one_millisecond_fire_by_deadline(loop):
    events = []
    start = loop.time() + 0.002
    for number in [3, 1, 4, 0, 2]:
        loop.call_at(start + number * 1e-5, events.append, number)
    loop.call_at(start + 5e-5, loop.stop)
    loop.run_forever()
    assert events == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("delay", [0, -1, -math.inf])
def test_a_timer_that_is_due_runs_in_the_next_turn_after_the_queue(any_loop, delay):
    events = []
    any_loop.call_later(delay, events.append, "timer")
    any_loop.call_soon(events.append, "callback")
    run_one_turn(any_loop)
    assert events == ["callback", "timer"]


def test_a_jumping_clock_reaches_each_deadline_at_once():
    async def main():
        loop = asyncio.get_running_loop()
        loop.call_later(math.inf, pytest.fail, "an endless delay ended")
        start = loop.time()
        await asyncio.sleep(3600)
        await wakeful.sleep(3600)
        return loop.time() - start

    with asyncio.Runner(loop_factory=lambda: wakeful.Loop(clock=JUMPING_CLOCK)) as runner:
        assert runner.run(main()) == pytest.approx(7200, abs=0.002)


def test_handles_are_asyncios_and_describe_themselves(any_loop):
    handle = any_loop.call_soon(print, 1)
    timer = any_loop.call_at(1e9, print, 2)
    assert isinstance(handle, asyncio.Handle)
    assert isinstance(timer, asyncio.TimerHandle)
    assert repr(handle).startswith("<Handle print(")
    assert (handle._callback, handle._args) == (print, (1,))
    assert timer.when() == 1e9
    assert timer < any_loop.call_at(2e9, print)
    assert weakref.ref(handle)() is handle
    for each in (handle, timer):
        assert not each.cancelled()
        each.cancel()
        each.cancel()
        assert each.cancelled()


def test_cancelling_a_timer_releases_it_and_its_callback_at_once(loop):
    def callback():
        pytest.fail("a cancelled timer ran")

    timer = loop.call_later(1000, callback)
    references = [weakref.ref(callback), weakref.ref(timer)]
    timer.cancel()
    del callback, timer
    assert [reference() for reference in references] == [None, None]


def test_a_timer_can_cancel_one_that_is_due_with_it(any_loop):
    events = []
    any_loop.call_later(-2, lambda: second.cancel())
    second = any_loop.call_later(-1, events.append, "second")
    run_one_turn(any_loop)
    assert events == []


def test_a_callback_runs_in_a_copy_of_its_context_or_in_the_given_one(any_loop):
    seen = []
    given = contextvars.Context()
    given.run(variable.set, "given")

    def queue():
        variable.set("at the call")
        any_loop.call_soon(lambda: seen.append(variable.get()))
        any_loop.call_soon(lambda: seen.append(variable.get()), context=given)
        any_loop.call_later(delay=0, callback=lambda: seen.append(variable.get()), context=given)
        variable.set("later")

    contextvars.Context().run(queue)
    run_one_turn(any_loop)
    assert seen == ["at the call", "given", "given"]


@pytest.mark.parametrize("count", range(5))
def test_a_callback_gets_its_arguments_even_if_it_cancels_itself(any_loop, count):
    received = []

    def callback(*args):
        handle.cancel()
        received.append(args)

    handle = any_loop.call_soon(callback, *([number] for number in range(count)))
    run_one_turn(any_loop)
    assert received == [tuple([number] for number in range(count))]


def test_a_failing_callback_is_reported_and_the_turn_goes_on(any_loop):
    reports = []
    any_loop.set_exception_handler(lambda _, context: reports.append(context))
    handle = any_loop.call_soon(divmod, 1, 0)
    any_loop.call_soon(any_loop.stop)
    any_loop.run_forever()
    [report] = reports
    assert report["message"].startswith("Exception in callback divmod(")
    assert report["handle"] is handle
    assert isinstance(report["exception"], ZeroDivisionError)


@pytest.mark.parametrize("fatal", [KeyboardInterrupt, SystemExit])
def test_a_fatal_exception_ends_the_turn_and_keeps_the_queue(any_loop, fatal):
    events = []

    def fail():
        raise fatal

    any_loop.call_soon(fail)
    any_loop.call_soon(events.append, "kept")
    with pytest.raises(fatal):
        any_loop.run_forever()
    assert events == []
    assert not any_loop.is_running()
    run_one_turn(any_loop)
    assert events == ["kept"]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda loop: loop.call_soon(), TypeError),
        (lambda loop: loop.call_soon(print, 1, end=""), TypeError),
        (lambda loop: loop.call_soon(print, callback=print), TypeError),
        (lambda loop: loop.call_later(1), TypeError),
        (lambda loop: loop.call_later(None, print), TypeError),
        (lambda loop: loop.call_later("1", print), TypeError),
        (lambda loop: loop.call_later(math.nan, print), ValueError),
        (lambda loop: loop.call_at(None, print), TypeError),
        (lambda loop: loop.call_at(math.nan, print), ValueError),
        (lambda loop: loop.create_task(print), TypeError),
        (lambda loop: loop.create_task(), TypeError),
        (lambda loop: wakeful.Loop(clock=7), ValueError),
        (lambda loop: loop.__init__(), RuntimeError),
    ],
)
def test_bad_arguments_are_refused(loop, call, error):
    with pytest.raises(error):
        call(loop)


def test_a_closed_loop_refuses_work(any_loop):
    future = any_loop.create_future()
    future.add_done_callback(print)
    any_loop.close()
    coroutine = asyncio.sleep(0)
    for call in (
        lambda: any_loop.call_soon(print),
        lambda: any_loop.call_soon_threadsafe(print),
        lambda: any_loop.call_later(1, print),
        lambda: any_loop.create_task(coroutine),
        lambda: future.set_result(1),
        any_loop.run_forever,
    ):
        with pytest.raises(RuntimeError, match="Event loop is closed"):
            call()
    coroutine.close()
    assert any_loop.time() > 0


def test_a_running_loop_cannot_be_run_or_closed(loop):
    async def main():
        with pytest.raises(RuntimeError, match="already running"):
            loop.run_forever()
        with pytest.raises(RuntimeError, match="Cannot close a running"):
            loop.close()
        return loop.is_running()

    assert loop.run_until_complete(main())


def test_executors_run_while_the_loop_sleeps(run):
    async def main():
        variable.set("inherited")
        loop = asyncio.get_running_loop()
        thread = await loop.run_in_executor(None, threading.get_ident)
        return thread != threading.get_ident(), await asyncio.to_thread(variable.get)

    assert run(main()) == (True, "inherited")


def test_unfinished_async_generators_are_closed_with_the_loop(run):
    events = []
    kept = []

    async def numbers(name):
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            events.append(name)

    async def main():
        kept.append(numbers("kept"))
        await anext(kept[0])
        await anext(numbers("dropped"))
        while not events:
            await asyncio.sleep(0)

    run(main())
    assert events == ["dropped", "kept"]


def test_debug_mode_names_slow_callbacks_and_tasks(any_loop, caplog):
    async def slow_coroutine():
        pass

    any_loop.set_debug(True)
    any_loop.slow_callback_duration = 0
    any_loop.call_soon(len, "")
    with caplog.at_level(logging.WARNING, "asyncio"):
        any_loop.run_until_complete(slow_coroutine())
    assert "Executing <Handle len('') created at " + __file__ in caplog.text
    assert "Executing <Task finished" in caplog.text
    assert "slow_coroutine" in caplog.text


def test_debug_mode_records_where_things_were_made(any_loop):
    any_loop.set_debug(True)
    task = any_loop.create_task(asyncio.sleep(0))
    for made in (task, any_loop.call_soon(len, ""), any_loop.call_later(1, print)):
        assert made._source_traceback[-1].filename == __file__
    any_loop.run_until_complete(task)


def test_debug_mode_refuses_calls_from_other_threads_and_coroutine_callbacks(any_loop):
    async def main():
        for call in (any_loop.call_soon, lambda callback: any_loop.call_later(1, callback)):
            with pytest.raises(RuntimeError, match="Non-thread-safe"):
                await asyncio.to_thread(call, print)
            with pytest.raises(TypeError, match="coroutines cannot be used"):
                call(main)

    any_loop.set_debug(True)
    any_loop.run_until_complete(main())
