"""wakeful.dump: one tree through Python, Lua and C, on any loop and from any thread."""

import asyncio
import contextvars
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

import wakeful
import wakeful.lua


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def dump_with(**coroutines):
    """The text and, by name, the tasks of a dump while the coroutines wait."""
    loop = asyncio.get_running_loop()
    tasks = [asyncio.create_task(each, name=name) for name, each in coroutines.items()]
    await settle()
    text, listed = wakeful.dump(loop), wakeful.dump_tasks(loop)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    return text, {task["name"]: task for task in json.loads(json.dumps(listed))}


def functions(task):
    return [frame["function"].rpartition(".")[2] for frame in task["frames"]]


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


async def test_the_tree_leads_from_python_through_lua_and_back(lua):
    async def rows():
        await asyncio.Event().wait()
        yield

    async def query(password):
        async for _ in rows():
            pass

    script = "local query = ...\nlocal function ask() query('hunter2') end\nask()"
    text, tasks = await dump_with(request=lua.run(script, query, name="tenant7.lua"))
    plugin = tasks["tenant7.lua"]
    [inner] = (task for task in tasks.values() if [task["id"]] == plugin["awaits"])
    assert tasks["request"]["awaits"] == [plugin["id"]]
    assert [(it["file"], it["line"]) for it in plugin["frames"]] == [
        ("tenant7.lua", 3),
        ("tenant7.lua", 2),
    ]
    assert functions(inner)[-3:] == ["query", "rows", "wait"]
    assert plugin["waited"] >= 0
    assert re.search(
        r"^- request: .*\n(    .*\n)+  - tenant7.lua.*\n(      .*\n)+    - ", text, re.M
    )
    assert "hunter2" not in text + json.dumps(tasks)


async def test_each_wait_of_asyncio_shows_what_it_is_on():
    lock, bare_lock, queue = asyncio.Lock(), asyncio.Lock(), asyncio.Queue(1)
    connected = asyncio.Queue()
    server = await asyncio.start_server(lambda _, it: connected.put_nowait(it), "127.0.0.1")
    port = server.sockets[0].getsockname()[1]
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    child = await asyncio.create_subprocess_exec("sleep", "100")

    async def fill():
        async with lock:
            while True:
                await queue.put("hunter2")

    async def keep():
        await bare_lock.acquire()
        async with asyncio.timeout(500):
            await asyncio.sleep(1000)

    text, tasks = await dump_with(
        filler=fill(),
        rival=fill(),
        keeper=keep(),
        other=keep(),
        reader=reader.readline(),
        reaper=child.wait(),
        receiver=wakeful.Channel(3).recv(),
    )
    child.kill()
    await child.wait()
    for each in (writer, await connected.get(), server):
        each.close()
    assert re.search(r"filler: waiting on Queue.put \(queue 0x\w+, 1 of 1 queued\)", text)
    assert "rival: waiting on Lock (held by filler)" in text
    assert tasks["rival"]["waits"][0]["holder"] == tasks["filler"]["id"]
    assert "other: waiting on Lock (probably held by keeper)" in text
    assert re.search(r"keeper: waiting on sleep \(due in \d+.\d s\), timeout \(due in [45]", text)
    assert re.search(rf"reader: waiting on read \(fd \d+, peer 127.0.0.1:{port}\)", text)
    assert f"reaper: waiting on process (pid {child.pid})" in text
    assert re.search(r"receiver: waiting on recv \(channel 0x\w+, 0 of 3 queued\)", text)
    assert "hunter2" not in text


async def in_group(task):
    async with asyncio.TaskGroup() as group:
        group.create_task(task, name="child")


async def awaiting(make, coroutine):
    child = asyncio.create_task(coroutine, name="child")
    try:
        await make(child)
    finally:
        child.cancel()


@pytest.mark.parametrize(
    "parent",
    [
        in_group,
        lambda it: awaiting(lambda child: child, it),
        lambda it: awaiting(lambda child: asyncio.gather(asyncio.gather(child)), it),
        lambda it: awaiting(lambda child: asyncio.wait([child]), it),
        lambda it: awaiting(lambda child: asyncio.wait_for(child, 1000), it),
        lambda it: awaiting(asyncio.shield, it),
    ],
    ids=["group", "await", "gather", "wait", "wait_for", "shield"],
)
async def test_a_parent_is_followed_to_its_child(parent):
    _, tasks = await dump_with(parent=parent(asyncio.sleep(1000)))
    assert tasks["parent"]["awaits"] == [tasks["child"]["id"]]


def test_equal_stacks_are_grouped_with_their_site_and_wait():
    async def main():
        event = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            for _ in range(1000):
                group.create_task(event.wait())
            await asyncio.sleep(0.02)
            try:
                return wakeful.dump(asyncio.get_running_loop()), wakeful.dump_tasks()
            finally:
                event.set()

    text, tasks = wakeful.run(main())
    assert "- 1000 tasks with the same stack\n" in text
    assert f"spawned at {line_of(main, 4)}\n" in text
    assert f"{line_of(main, 7)} in " in text
    assert text.count("\n") < 20
    waiting = [task for task in tasks if task["site"] == line_of(main, 4)]
    assert len(waiting) == 1000
    assert all(task["waited"] >= 0.02 for task in waiting)


def test_a_lua_task_shows_its_state_beside_a_task_of_asyncios_own_class():
    async def main():
        async with wakeful.lua.State(name="tenant 7") as lua:
            wait = await lua.run("return function() require('wakeful').sleep(1000) end", name="a")
            tasks = asyncio.Task(asyncio.sleep(1000), name="stock"), asyncio.create_task(wait())
            await asyncio.sleep(0)
            await asyncio.sleep(0.02)
            text, listed = wakeful.dump(), wakeful.dump_tasks()
            for task in tasks:
                task.cancel()
            return text, {task["name"]: task for task in listed}

    text, tasks = wakeful.run(main())
    assert "  - a:1 [tenant 7]: waiting on sleep" in text
    assert tasks["a:1"]["owner"] == "tenant 7"
    assert tasks["stock"]["waits"][0]["kind"] == "sleep"


def test_the_tree_follows_a_call_into_a_pool():
    async def main():
        async with wakeful.LocalPool(1) as pool:
            started = wakeful.Channel(1)

            async def work():
                asyncio.current_task().set_name("pinned")
                started.close()
                await asyncio.sleep(1000)

            async def call():
                await pool.spawn_pinned(work)

            caller = asyncio.create_task(call(), name="caller")
            async for _ in started:
                pass
            while "pinned: waiting" not in (text := wakeful.dump()):
                await asyncio.sleep(0)
            caller.cancel()
            return text

    assert re.search(r"- caller: waiting on pinned.*\n(    .*\n)+  - pinned: ", wakeful.run(main()))


def blocked_while(look):
    """A function that blocks its thread until `look` has run on another, and its results."""
    results = []

    def block():
        thread = threading.Thread(target=lambda: results.append(look()))
        thread.start()
        thread.join()

    return block, results


async def test_another_thread_sees_the_python_line_that_blocks_the_loop(lua):
    loop = asyncio.get_running_loop()
    block, results = blocked_while(lambda: wakeful.dump(loop))
    sleeper = asyncio.create_task(lua.run("require('wakeful').sleep(1000)", name="idle.lua"))
    await settle()
    asyncio.current_task().set_name("hog")
    block()
    sleeper.cancel()
    assert results[0].startswith("- hog: running\n")
    assert re.search(r"test_dump.py:\d+ in blocked_while.<locals>.block\n", results[0])
    assert re.search(r"  - idle.lua.*: waiting on sleep", results[0])


async def test_another_thread_sees_the_lua_line_that_blocks_the_loop(lua):
    loop = asyncio.get_running_loop()
    block, results = blocked_while(lambda: wakeful.dump(loop))
    await lua.run("local block = ...\nblock()\nreturn 1", block, name="hog.lua")
    assert re.search(r"- hog.lua.*: running\n +hog.lua:2\n(.*\n)* +.*\.block\n", results[0])


async def test_a_lua_function_that_starts_in_place_is_shown_as_a_task_of_its_own(lua):
    loop = asyncio.get_running_loop()
    block, results = blocked_while(lambda: wakeful.dump(loop))
    function = await lua.run("return function(block)\nblock()\nend", name="hog.lua")
    await function(block)
    assert re.search(r"- hog.lua.*: running\n +hog.lua:2\n.*\n? +.*\.block\n", results[0])
    assert "Function.__call__" not in results[0].partition(".block\n")[0].partition("hog.lua:2")[2]


async def test_a_task_of_asyncios_own_class_that_blocks_is_shown_once():
    loop = asyncio.get_running_loop()
    block, results = blocked_while(lambda: wakeful.dump_tasks(loop))

    async def hog():
        block()

    await asyncio.Task(hog(), name="hog")
    assert [task["name"] for task in results[0] if task["state"] == "running"] == ["hog"]


async def test_a_caller_waits_for_the_lua_call_that_blocks_in_place(lua):
    loop = asyncio.get_running_loop()
    block, results = blocked_while(lambda: wakeful.dump(loop))
    function = await lua.run("return function(block)\nblock()\nend", name="hog.lua")
    asyncio.current_task().set_name("caller")
    await function(block)
    tree = r"- caller: waiting on hog.lua:1.*\n(    .*\n)+  - hog.lua:1: running\n +hog.lua:2\n"
    assert re.search(tree, results[0]), results[0]


async def test_a_loop_that_is_not_blocked_shows_nothing_as_running():
    loop = asyncio.get_running_loop()
    tasks = await asyncio.to_thread(wakeful.dump_tasks, loop)
    [me] = (task for task in tasks if task["name"] == asyncio.current_task().get_name())
    assert "to_thread" in functions(me)


async def test_a_signal_writes_the_dump_while_the_loop_is_blocked():
    written = threading.Event()

    class File(io.StringIO):
        def flush(self):
            written.set()

    file = File()
    asyncio.current_task().set_name("hog")
    dumper = wakeful.dump_on_signal(signal.SIGUSR1, file=file)
    try:
        os.kill(os.getpid(), signal.SIGUSR1)
        assert written.wait(60)
    finally:
        dumper.close()
    assert "- hog: running\n" in file.getvalue()


def test_what_is_no_open_loop_or_signal_is_refused():
    loop = wakeful.new_event_loop()
    loop.close()
    for function in (wakeful.dump, wakeful.metrics):
        with pytest.raises(wakeful.ClosedError):
            function(loop)
        with pytest.raises(TypeError, match="expected an event loop"):
            function("loop")
    with pytest.raises(ValueError, match="can be caught"):
        wakeful.dump_on_signal(signal.SIGKILL)


PROGRAM = """
import asyncio, sys, wakeful
async def leaf():
    print(flush=True)
    await asyncio.sleep(1000)
async def main():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf()).set_name("renamed")
        await asyncio.sleep(0)
        await asyncio.to_thread(sys.stdin.read)
if sys.platform == "linux":  # with Yama, only a parent could read this process
    import ctypes
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
wakeful.run(main())
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="asyncio has no ps")
def test_asyncio_ps_and_pstree_show_native_tasks():
    command = [sys.executable, "-c", PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            for tool in ("ps", "pstree"):
                for _ in range(10):  # the tool reads a process that may still be moving
                    command = [sys.executable, "-m", "asyncio", tool, str(child.pid)]
                    shown = subprocess.run(command, capture_output=True, text=True, check=False)
                    if "sleep" in shown.stdout:
                        break
                for word in ("Task-1", "main", "renamed", "leaf", "sleep"):
                    assert word in shown.stdout, shown
        finally:
            child.kill()


async def test_a_file_call_shows_its_path(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")

    async def write():
        async with wakeful.open(fifo, "wb"):
            pass

    _, tasks = await dump_with(writer=write())
    assert [(it["kind"], it["detail"]) for it in tasks["writer"]["waits"]] == [
        ("a file", str(fifo))
    ]


def test_a_lookup_shows_its_name(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: released.wait(15) and [])

    async def main():
        try:
            return await dump_with(client=asyncio.open_connection("localhost", 9))
        finally:
            released.set()

    assert "- client: waiting on lookup (localhost)" in wakeful.run(main())[0]


@pytest.mark.parametrize("run", [wakeful.run, asyncio.run])
def test_a_read_of_a_childs_output_shows_its_pid(run):
    async def main():
        child = await asyncio.create_subprocess_exec("sleep", "100", stdout=subprocess.PIPE)
        text, _ = await dump_with(reader=child.stdout.read())
        child.kill()
        await child.communicate()
        assert re.search(rf"reader: waiting on read \(fd \d+\), process \(pid {child.pid}\)", text)

    run(main())


async def test_a_finalizer_can_dump_as_a_task_that_never_ran_ends(lua):
    variable, dumps = contextvars.ContextVar("request"), asyncio.Queue()

    class Request:
        def __del__(self):
            dumps.put_nowait(wakeful.dump())

    spawn = await lua.run("""
        local wk = require "wakeful"
        return function()
          local task = wk.spawn(function() end, 1, 2, 3, 4, 5)
          task:cancel()
          return task
        end
    """)

    async def handle():
        variable.set(Request())
        await spawn()
        variable.set(None)

    await asyncio.create_task(handle())
    assert await dumps.get()
