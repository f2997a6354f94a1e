import asyncio
import gc
import random
import signal
import threading
import weakref

import pytest

import wakeful
from wakeful import Channel, ChannelClosed


class Item:
    pass


async def started(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


def test_objects_arrive_as_themselves_and_in_order(run):
    items = [None, (1, 2), Item(), StopIteration(3), [], 2**70]

    async def main():
        channel = Channel(1)

        async def produce():
            for item in items:
                await channel.send(item)
            channel.close()

        producer = asyncio.create_task(produce())
        received = [item async for item in channel]
        await producer
        return received

    assert list(map(id, run(main()))) == list(map(id, items))


def test_a_send_waits_for_room(run):
    async def main():
        channel = Channel(1)
        await channel.send("first")
        sender = await started(channel.send("second"))
        assert not sender.done()
        assert await channel.recv() == "first"
        await sender
        assert await channel.recv() == "second"

    run(main())


def test_the_try_forms_never_wait():
    channel = Channel(2)
    assert [channel.try_send(number) for number in range(3)] == [True, True, False]
    assert (len(channel), channel.capacity, channel.closed) == (2, 2, False)
    assert [channel.try_recv(), channel.try_recv(), channel.try_recv("none")] == [0, 1, "none"]
    assert channel, "an empty channel is still true"


def test_a_capacity_of_none_has_no_limit():
    channel = Channel(None)
    assert all(channel.try_send(number) for number in range(10_000))
    assert channel.capacity is None


@pytest.mark.parametrize(
    ("capacity", "error"),
    [(0, ValueError), (-1, ValueError), (1.5, TypeError), ("1", TypeError), (2**80, OverflowError)],
)
def test_a_bad_capacity_is_refused(capacity, error):
    with pytest.raises(error):
        Channel(capacity)


def test_closing_fails_waiters_and_keeps_what_was_sent(run):
    async def main():
        full, empty = Channel(1), Channel(1)
        await full.send("kept")
        waiters = [await started(full.send("lost")), await started(empty.recv())]
        full.close()
        empty.close()
        for waiter in waiters:
            with pytest.raises(ChannelClosed):
                await waiter
        assert await full.recv() == "kept"
        for attempt in (full.try_recv, lambda: full.try_send(1)):
            with pytest.raises(ChannelClosed):
                attempt()

    run(main())


def test_a_receiver_that_is_woken_and_then_cancelled_passes_the_item_on(run):
    async def main():
        channel = Channel(1)
        first, second = await started(channel.recv()), await started(channel.recv())
        channel.try_send("item")
        first.cancel()
        assert await second == "item"
        assert first.cancelled()

    run(main())


def test_a_cancelled_send_sends_nothing_and_frees_its_item(run):
    async def main():
        channel, item = Channel(1), Item()
        alive = weakref.ref(item)
        channel.try_send("first")
        sender = await started(channel.send(item))
        del item
        sender.cancel()
        await asyncio.wait([sender])
        assert [channel.try_recv(), channel.try_recv()] == ["first", None]
        assert alive() is None

    run(main())


@pytest.mark.parametrize("seed", range(3))
def test_random_cancellations_lose_and_repeat_nothing(run, seed):
    chance = random.Random(seed)

    async def main():
        channel = Channel(2)
        sent, received, tasks = [], [], []

        async def send(number):
            await channel.send(number)
            sent.append(number)

        async def receive():
            received.append(await channel.recv())

        for number in range(400):
            tasks.append(asyncio.create_task(send(number) if chance.random() < 0.5 else receive()))
            if chance.random() < 0.5:
                await asyncio.sleep(0)
            if chance.random() < 0.3:
                chance.choice(tasks[-5:]).cancel()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        channel.close()
        assert len(sent) > 50
        assert received + [number async for number in channel] == sent

    run(main())


def test_a_channel_that_is_always_ready_lets_other_tasks_run():
    async def main():
        channel, other = Channel(1), asyncio.create_task(asyncio.sleep(0))
        for _ in range(1000):
            await channel.send(1)
            await channel.recv()
        return other.done()

    assert wakeful.run(main())


def test_loops_and_plain_threads_share_a_channel(run, elsewhere):
    channel = Channel(2)

    async def send_all(start):
        for number in range(start, start + 200):
            await channel.send(number)

    async def main():
        senders = [
            elsewhere(wakeful.run, send_all(0)),
            elsewhere(asyncio.run, send_all(200)),
            elsewhere(lambda: [channel.send_blocking(number) for number in range(400, 600)]),
        ]
        plain = elsewhere(lambda: [channel.recv_blocking() for _ in range(300)])
        received = [await channel.recv() for _ in range(300)] + await plain
        await asyncio.gather(*senders)
        return sorted(received)

    assert run(main()) == list(range(600))


def test_a_blocking_wait_times_out_with_nothing_lost():
    channel = Channel(1)
    with pytest.raises(TimeoutError):
        channel.recv_blocking(timeout=0.001)
    channel.send_blocking("first", timeout=0)
    with pytest.raises(TimeoutError):
        channel.send_blocking("second", 0.001)
    with pytest.raises(ValueError, match="NaN"):
        channel.recv_blocking(float("nan"))
    assert [channel.recv_blocking(), channel.try_recv()] == ["first", None]


def test_a_blocking_wait_on_a_loops_thread_is_an_error(run):
    async def main():
        with pytest.raises(wakeful.WrongThreadError, match=r"use `await Channel.recv\(\)`"):
            Channel(1).recv_blocking()

    run(main())


def test_a_signal_ends_a_blocking_wait(in_thread):
    ended, channel, may_raise = threading.Event(), Channel(1), False

    def handler(*_):
        if may_raise and not ended.is_set():
            ended.set()
            raise InterruptedError

    def keep_signalling():
        while not ended.wait(0.02):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        sender = in_thread(keep_signalling)
        with pytest.raises(InterruptedError):
            may_raise = True
            channel.recv_blocking()
        sender.result()
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_cycle_through_a_channel_is_collected():
    item = Item()
    item.channel = Channel(2)
    item.channel.try_send(item)
    item.channel.try_send(item.channel)
    alive = weakref.ref(item)
    del item
    gc.collect()
    assert alive() is None


def test_a_long_chain_of_channels_is_freed_without_overflowing_the_stack():
    item = link = Item()
    alive = weakref.ref(item)
    for _ in range(100_000):
        outer = Channel(1)
        outer.try_send(link)
        link = outer
    del item, link, outer
    assert alive() is None


def test_a_long_chain_of_unfinished_sends_is_freed_without_recursion(run_script):
    assert run_script("""
        import warnings, wakeful
        channel, send = wakeful.Channel(1), None
        for _ in range(300_000):
            send = channel.send(send)
        with warnings.catch_warnings(record=True, action="once") as caught:
            del send
        print("freed", *(warning.category.__name__ for warning in caught))
    """) == ["freed RuntimeWarning"]


def test_a_send_or_recv_that_is_never_awaited_warns_and_does_nothing():
    channel = wakeful.Channel(2)
    channel.try_send("kept")
    with pytest.warns(RuntimeWarning, match="'Channel.send' was never awaited"):
        channel.send("lost")
    with pytest.warns(RuntimeWarning, match="'Channel.recv' was never awaited"):
        channel.recv()
    assert (channel.try_recv(), channel.try_recv()) == ("kept", None)
