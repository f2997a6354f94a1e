import asyncio
import gc

import pytest
from platforms import LOOP_MODULES

import wakeful


@pytest.fixture(params=[name for name in LOOP_MODULES if name != "wakeful"])
def loop_factory(request):
    return LOOP_MODULES[request.param].new_event_loop


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def test_users_share_one_guest_which_closes_with_the_last(run, open_fds):
    async def main():
        gc.collect()
        for _ in range(2):
            before = open_fds()
            channel = wakeful.Channel(1)
            async with wakeful.LocalSet():
                with_guest = open_fds()
                receiver = asyncio.create_task(channel.recv())
                async with wakeful.LocalSet():
                    await asyncio.sleep(0)
                    assert open_fds() == with_guest > before
            await asyncio.sleep(0.005)
            assert open_fds() == with_guest
            await channel.send("item")
            assert await receiver == "item"
            await until(lambda before=before: open_fds() == before)

    run(main())


def test_a_wait_that_is_ready_at_once_makes_no_guest(run, open_fds):
    async def main():
        before, channel = open_fds(), wakeful.Channel(1)
        await channel.send(1)
        await channel.recv()
        assert open_fds() <= before

    run(main())


def test_closing_the_loop_closes_a_guest_that_is_still_in_use(loop_factory, open_fds):
    async def leave_open():
        return wakeful.LocalSet().open()

    def cycle():
        loop = loop_factory()
        local = loop.run_until_complete(leave_open())
        loop.close()
        return local

    kept = [cycle()]
    before = open_fds()
    kept += [cycle() for _ in range(5)]
    assert open_fds() <= before


def test_an_idle_guest_is_not_ticked(run, monkeypatch):
    from wakeful._guest import _Driver

    ticks, tick = [], _Driver._tick
    monkeypatch.setattr(_Driver, "_tick", lambda self: ticks.append(tick(self)))

    async def main():
        async with wakeful.LocalSet():
            for _ in range(200):
                await asyncio.sleep(0)
            return len(ticks)

    assert 1 <= run(main()) <= 3


def test_a_waiting_task_is_kept_alive_though_nothing_refers_to_it(run):
    async def main():
        channel, replies = wakeful.Channel(1), wakeful.Channel(1)

        async def echo():
            await replies.send(await channel.recv())

        asyncio.create_task(echo())
        await asyncio.sleep(0)
        gc.collect()
        await channel.send("item")
        return await replies.recv()

    assert run(main()) == "item"


def test_a_busy_guest_goes_on_after_ctrl_c_has_cost_it_its_timer(loop_factory, monkeypatch):
    from wakeful._guest import _Driver

    State = pytest.importorskip("wakeful.lua").State
    source = """
        local wk = require "wakeful"
        repeat is_busy = true; wk.yield() until is_over
        wk.sleep(0.001)
    """

    def interrupt(_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    async def main():
        async with State() as lua:
            call = asyncio.ensure_future(lua.run(source))
            await until(lambda: lua.globals.get("is_busy"))
            monkeypatch.setattr(_Driver, "_on_timer", interrupt)
            await was_interrupted.wait()
            lua.globals["is_over"] = True
            await call

    loop, was_interrupted = loop_factory(), asyncio.Event()
    task = loop.create_task(main())
    with pytest.raises(KeyboardInterrupt):
        loop.run_until_complete(task)
    was_interrupted.set()
    loop.run_until_complete(task)
    loop.close()
