"""A Lua channel keeps its order and values when it is handed to Python."""

import pytest

PREAMBLE = 'local wk, hand_over = require "wakeful", ...\n'


async def test_receivers_that_were_woken_keep_their_values(lua):
    source = """
        local channel, readers = wk.channel(10), {}
        for index = 1, 4 do readers[index] = wk.spawn(channel.recv, channel) end
        wk.yield()
        channel:send {1}; channel:send {2}
        hand_over(channel)
        channel:send {3}; channel:send {4}; channel:send {5}
        return channel, wk.map(readers, function(reader) return reader:join() end)
    """
    channel, got = await lua.run(PREAMBLE + source, lambda _: None)
    assert (got, channel.try_recv()) == ([[1], [2], [3], [4]], [5])


@pytest.mark.parametrize("woken", range(3))
async def test_senders_that_wait_keep_their_places(lua, woken):
    source = f"""
        local channel = wk.channel(2)
        for number = 1, 6 do wk.spawn(channel.send, channel, {{number}}) end
        wk.yield()
        for _ = 1, {woken} do channel:try_recv() end
        hand_over(channel)
        wk.spawn(channel.send, channel, {{7}})
        return channel
    """
    overtook = []
    channel = await lua.run(PREAMBLE + source, lambda it: overtook.append(it.try_send("new")))
    assert overtook == [False]
    assert [await channel.recv() for _ in range(woken, 7)] == [[n] for n in range(woken + 1, 8)]


async def test_a_closed_channel_keeps_the_value_that_a_receiver_was_woken_for(lua):
    source = """
        local channel = wk.channel(2)
        local reader = wk.spawn(channel.recv, channel)
        wk.yield()
        channel:send {1}; channel:send {2}
        reader:cancel()
        channel:close()
        return channel
    """
    assert [item async for item in await lua.run(PREAMBLE + source)] == [[1], [2]]


async def test_a_refused_channel_can_be_handed_over_later(lua):
    source = """
        local channel, cycle = wk.channel(2), {}
        cycle[1] = cycle
        channel:send(cycle); channel:send {2}
        assert(not pcall(hand_over, channel))
        assert(channel:recv() == cycle)
        return channel
    """
    assert (await lua.run(PREAMBLE + source, lambda _: None)).try_recv() == [2]
