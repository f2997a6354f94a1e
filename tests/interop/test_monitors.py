"""The watchdog, debug mode's warnings, traces and metrics."""

import asyncio
import json
import logging
import math
import os
import re
import subprocess
import sys
import threading
import time

import pytest

import wakeful
import wakeful.lua

# A step is reported once, so it has to reach the line that holds the loop within this many seconds.
PATIENCE = 0.25


@pytest.fixture
def hold_until():
    """A function that blocks until the watchdog has logged its pattern, and gives the message."""
    messages, changed = [], threading.Condition()

    class Keep(logging.Handler):
        def emit(self, record):
            with changed:
                messages.append(record.getMessage())
                changed.notify()

    def hold_until(pattern):
        def find():
            return next((each for each in messages if re.search(pattern, each)), None)

        with changed:
            assert changed.wait_for(find, 15), messages
            return find()

    handler = Keep()
    logging.getLogger("wakeful").addHandler(handler)
    yield hold_until
    logging.getLogger("wakeful").removeHandler(handler)


async def test_the_watchdog_names_a_python_line_while_it_holds_the_loop(hold_until):
    async def hog():
        return hold_until("- hog: running"), sys._getframe().f_lineno

    with wakeful.watchdog(PATIENCE):
        message, line = await asyncio.create_task(hog(), name="hog")
    assert f"{__file__}:{line} in " in message
    assert [each.name for each in threading.enumerate() if ".watchdog" in each.name] == []


async def test_the_watchdog_names_a_callback_but_not_its_arguments(hold_until):
    done = asyncio.get_running_loop().create_future()

    def slow(password):
        done.set_result(hold_until(r"in \S+\.slow\n"))

    with wakeful.watchdog(PATIENCE):
        asyncio.get_running_loop().call_soon(slow, "hunter2")
        assert "hunter2" not in await done


async def test_the_watchdog_names_the_lua_line_that_calls_python(lua, hold_until):
    with wakeful.watchdog(PATIENCE):
        await asyncio.sleep(0)  # this step has waited for the watchdog's thread to start
        script = "local hold = ...\nlocal message = hold('hog.lua:2\\n')\nreturn message"
        assert "hold_until" in await lua.run(script, hold_until, name="hog.lua")


def test_the_watchdog_covers_later_loops_and_names_a_busy_lua_line(hold_until, tmp_path):
    flag = tmp_path / "seen"

    async def main():
        async with wakeful.lua.State(libs="all", time_slice=None) as lua:
            script = "local flag = ...\nwhile not io.open(flag) do end"
            await lua.run(script, str(flag), name="spin.lua")

    def release():
        try:
            messages.append(hold_until(r"spin.lua:2\b"))
        finally:
            flag.touch()

    messages = []
    thread = threading.Thread(target=release)
    thread.start()
    with wakeful.watchdog(PATIENCE):
        wakeful.run(main())
    thread.join()
    assert re.search(r"- spin.lua.*: running", messages[0])


@pytest.mark.parametrize("seconds", [0, -1, math.nan, "1", None])
def test_the_watchdog_refuses_what_is_no_time(seconds):
    with pytest.raises((TypeError, ValueError), match="seconds must"), wakeful.watchdog(seconds):
        pass


def test_debug_mode_warns_once_of_a_slow_lua_step(caplog):
    async def main():
        async with wakeful.lua.State(time_slice=None) as lua:
            asyncio.get_running_loop().slow_callback_duration = 0.01
            await lua.run("(...)(0.02)", time.sleep, name="slow.lua")

    wakeful.run(main(), debug=True)
    assert len([each for each in caplog.messages if re.search(r"slow\.lua.* took", each)]) == 1


def slice_at(events, point):
    return min(
        (
            each
            for each in events
            if each["ph"] == "X"
            and each["tid"] == point["tid"]
            and each["ts"] <= point["ts"] <= each["ts"] + each["dur"]
        ),
        key=lambda each: each["dur"],
    )


def test_a_trace_has_polls_arrows_and_sleeps_with_names_as_they_are(tmp_path):
    name = 'a "b"\\\n</script>\u00e9\U0001f600'

    async def main():
        channel = wakeful.Channel(1)
        async with wakeful.lua.State() as lua:
            await lua.run("return 1")

            async def send():
                await asyncio.sleep(0.05)
                await channel.send("hunter2")

            sender = asyncio.create_task(send(), name=name)
            await lua.run("(...):recv()", channel, name="receiver.lua")
            await sender

    with wakeful.trace(tmp_path / "run.json"):
        wakeful.run(main())
    text = (tmp_path / "run.json").read_text()
    events = json.loads(text)["traceEvents"]
    starts = {each["id"]: each for each in events if each["ph"] == "s"}
    arrows = {
        (slice_at(events, starts[each["id"]])["name"], slice_at(events, each)["name"])
        for each in events
        if each["ph"] == "f"
    }
    assert any(waker == name and woken.startswith("receiver.lua") for waker, woken in arrows)
    assert any(each["name"] == "parked" for each in events)
    assert "hunter2" not in text


async def test_a_trace_begins_inside_a_task_and_stops_at_its_limit(lua, tmp_path, caplog):
    path = tmp_path / "run.json"
    with wakeful.trace(path, limit=5000):
        await lua.run("for _ = 1, 500 do require('wakeful').yield() end", name="busy.lua")
    assert 2500 < path.stat().st_size <= 5000
    names = [each["name"] for each in json.loads(path.read_text())["traceEvents"]]
    assert names[-1] == "size limit reached"
    assert any(each.startswith("busy.lua") for each in names)
    assert "limit of 5000 bytes" in caplog.text


def test_a_trace_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"), wakeful.trace(tmp_path / "missing/x"):
        pass
    with pytest.raises(ValueError, match="at least"), wakeful.trace(tmp_path / "x", limit=1):
        pass
    with wakeful.trace(tmp_path / "x"), pytest.raises(OSError, match="busy"):
        wakeful.trace(tmp_path / "x").__enter__()


TRACED = """
import asyncio, os, wakeful
async def first(): pass
async def second():
    await asyncio.sleep(0.001)
    if os.fork() == 0:
        wakeful.new_event_loop().run_until_complete(first())
    os._exit(0)
async def main():
    await asyncio.create_task(first())
wakeful.run(main())
wakeful.run(second())
"""


def test_the_environment_traces_every_loop_however_the_process_ends(tmp_path):
    environment = {**os.environ, "WAKEFUL_TRACE": str(tmp_path / "run.json")}
    subprocess.run([sys.executable, "-c", TRACED], env=environment, capture_output=True, check=True)
    names = {
        each["name"] for each in json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    }
    assert {"main", "first", "second"} <= {name.rpartition(" ")[2] for name in names}
    [childs] = tmp_path.glob("run.json.*")
    assert "first" in childs.read_text()


async def test_metrics_time_polls_and_wakes_from_the_first_call_on(lua):
    loop = asyncio.get_running_loop()
    before = wakeful.metrics()
    await lua.run("(...)(0.02)", time.sleep)
    after = await asyncio.to_thread(wakeful.metrics, loop)
    assert before.poll_time.count == 0
    assert after.poll_time.sum >= 0.02
    assert dict(after.poll_time.buckets)[2**14 / 1e6] < after.poll_time.count <= after.polls
    assert after.wake_delay.count > 0
    assert after.wake_delay.buckets[-1] == (math.inf, after.wake_delay.count)
