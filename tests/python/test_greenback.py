"""greenback runs a task's coroutine on a C stack of its own, and swaps it in for each step."""

import subprocess
import sys

import pytest

PRELUDE = """
import asyncio, greenback, wakeful

def below_c_frames(depth, action):
    return action() if depth == 0 else next(map(below_c_frames, [depth - 1], [action]))
"""


def run_program(body):
    """In a process of its own, since a failure may be a crash."""
    subprocess.run([sys.executable, "-c", PRELUDE + body], check=True, timeout=60)


@pytest.mark.parametrize("is_eager", [False, True])
def test_a_task_goes_on_at_any_depth_of_the_c_stack(is_eager):
    run_program(f"""
async def waits(gate):
    await gate
    await wakeful.sleep(0.001)
    greenback.await_(wakeful.sleep(0.001))
    channel = wakeful.Channel(1000)
    for number in range(300):  # more than the budget of one step
        await channel.send(number)
    return sum([greenback.await_(channel.recv()) for _ in range(300)])

async def start(gate):
    job = greenback.with_portal_run(waits, gate)
    return [loop.create_task(job, eager_start={is_eager})]

for first in (0, 3):
    for second in range(12):
        loop = wakeful.new_event_loop()
        gate = loop.create_future()
        [task] = below_c_frames(first, lambda: loop.run_until_complete(start(gate)))
        gate.set_result(None)
        assert below_c_frames(second, lambda: loop.run_until_complete(task)) == sum(range(300))
        loop.close()
""")


@pytest.mark.parametrize("order", ["asyncio, wakeful", "wakeful, asyncio"])
def test_portals_in_both_kinds_of_task(order):
    run_program(f"""
async def main():
    await greenback.ensure_portal()
    try:
        async with wakeful.timeout(0.001):
            greenback.await_(wakeful.sleep(99))
    except TimeoutError:
        return "timed out"

for module in ({order}):
    assert module.run(main()) == "timed out"
""")


def test_a_running_coroutine_may_drop_itself_from_its_task():
    run_program("""
async def second():
    return "second"

async def first():
    asyncio.current_task()._coro = second()
    await asyncio.sleep(0)

loop = wakeful.new_event_loop()
assert loop.run_until_complete(loop.create_task(first())) == "second"
loop.close()
""")
