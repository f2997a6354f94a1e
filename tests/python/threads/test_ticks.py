import asyncio
import queue
import select
import socket
import threading
import time

import pytest

import wakeful


@pytest.fixture
def runtime():
    with wakeful.Runtime() as runtime:
        yield runtime


def run_posted(posted, until):
    while not until():
        posted.get()()


def test_each_tick_of_200_short_jobs_stops_within_one_job_of_its_budget(runtime):
    ran = []

    async def job(number):
        end = time.monotonic() + 0.0001
        while time.monotonic() < end:
            pass
        ran.append(number)

    for number in range(200):
        runtime.loop.create_task(job(number), name=f"job {number}")
    while len(ran) < 200:
        before = len(ran)
        report = runtime.tick(0.001)
        assert len(ran) - before <= 10
        if before < len(ran) < 200:
            assert report.timeout == 0
            assert report.overrun_task == f"job {ran[-1]}"
    assert ran == list(range(200))


def test_one_host_drives_two_runtimes_that_talk_to_each_other(runtime):
    channel = wakeful.Channel(1)

    async def produce():
        for number in range(100):
            await channel.send(number)
        channel.close()

    async def consume():
        return [number async for number in channel]

    with wakeful.Runtime() as other:
        other.spawn(produce())
        received = runtime.spawn(consume())
        while not received.done():
            timeouts = [each.next_timeout() for each in (runtime, other)]
            select.select([runtime, other], [], [], 0 if 0 in timeouts else None)
            runtime.tick()
            other.tick()
    assert received.result() == list(range(100))


def test_a_ticker_wakes_its_host_for_a_spawn_a_timer_a_socket_and_a_thread(runtime, in_thread):
    posted, channel, log, home = queue.SimpleQueue(), wakeful.Channel(1), [], threading.get_ident()
    near, far = socket.socketpair()
    near.setblocking(False)

    async def main():
        log.append(await wakeful.sleep(0.01, "timer"))
        log.append(await runtime.loop.sock_recv(near, 9))
        log.append(await channel.recv())
        log.append(threading.get_ident() == home)

    def settle():
        for _ in range(10):
            try:
                posted.get(timeout=0.05)()
            except queue.Empty:
                return
        pytest.fail("an idle runtime keeps waking its host")

    with near, far, wakeful.Ticker(runtime, posted.put, 0.001):
        for count, cause in (
            (1, lambda: runtime.spawn(main())),
            (2, lambda: far.send(b"socket")),
            (4, lambda: in_thread(channel.try_send, "thread")),
        ):
            settle()
            cause()
            run_posted(posted, lambda count=count: len(log) == count)
    assert log == ["timer", b"socket", "thread", True]


def test_a_ticker_asks_for_no_tick_while_one_is_running(runtime):
    posted = queue.SimpleQueue()

    async def modal_dialog():
        other = wakeful.spawn(asyncio.sleep(0, "went on"))
        with pytest.raises(queue.Empty):
            posted.get(timeout=0.05)
        return await other

    with wakeful.Ticker(runtime, posted.put):
        outcome = runtime.spawn(modal_dialog())
        run_posted(posted, outcome.done)
    assert outcome.result() == "went on"


@pytest.mark.parametrize("closes_first", ["ticker", "runtime"])
def test_closing_leaves_nothing_behind_and_a_late_tick_does_nothing(
    runtime, open_fds, closes_first
):
    posted, ran = queue.SimpleQueue(), []
    runtime.fileno()
    runtime.tick()  # on Windows the first one opens some
    threads, descriptors = threading.active_count(), open_fds()
    with wakeful.Ticker(runtime, posted.put) as ticker:
        runtime.loop.call_soon(ran.append, True)
        tick = posted.get()
        {"ticker": ticker, "runtime": runtime}[closes_first].close()
        ran.clear()
        tick()
    assert not ran
    assert threading.active_count() <= threads
    assert open_fds() <= descriptors


def test_a_ticker_refuses_a_bad_callback_and_a_closed_runtime(runtime):
    with pytest.raises(TypeError, match="wake must be callable"):
        wakeful.Ticker(runtime, None)
    runtime.close()
    with pytest.raises(wakeful.ClosedError):
        wakeful.Ticker(runtime, print)
