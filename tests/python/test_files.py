"""wakeful.open: its interface, its errors, cancellation, and the loops that it runs on."""

import asyncio
import gc
import os
import re
import subprocess
import sys
import threading

import aiofiles
import manual
import pytest
from platforms import open_fds

import wakeful


@pytest.fixture(params=["io_uring", "pool", "guest"])
def run(request, monkeypatch):
    """Runs a coroutine on each back end of our loop, and on the stock loop."""
    monkeypatch.setenv("WAKEFUL_FILES", request.param)
    return asyncio.run if request.param == "guest" else wakeful.run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


@pytest.mark.parametrize("mode, buffering", [("w+", -1), ("w+b", -1), ("w+b", 0)])
def test_it_has_all_that_aiofiles_has_and_awaits_the_same_calls(path, mode, buffering):
    async def main():
        async with (
            aiofiles.open(path, mode, buffering) as theirs,
            wakeful.open(path, mode, buffering, loop=None, executor=None) as ours,
        ):
            for name in dir(theirs):
                if name.startswith("_") or not hasattr(theirs._file, name):
                    continue
                expected, found = getattr(theirs, name), getattr(ours, name)
                if callable(expected):
                    is_awaited = expected.__code__.co_flags & 0x80
                    assert found.__code__.co_flags & 0x80 == is_awaited, name
                elif name not in ("buffer", "raw"):
                    assert found == expected, name

    wakeful.run(main())


def test_lines_are_iterated_and_a_growing_file_is_followed(run, path):
    lines = [f"{number} é\n" for number in range(12000)]

    async def main():
        writer = await wakeful.open(path, "w", encoding="utf-8")
        await writer.writelines(line for line in lines)
        await writer.flush()
        async with wakeful.open(path, encoding="utf-8") as reader:
            assert [line async for line in reader] == lines
            await writer.write("more")
            await writer.close()
            assert [line async for line in reader] == ["more"]
        assert reader.closed

    run(main())


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("absent", {}),
        ("absent/below", {"mode": "w"}),
        (".", {}),
        (".", {"mode": "w"}),
        ("file", {"mode": "x"}),
        ("file/below", {}),
        ("x" * 300, {}),
        ("zero\0", {}),
        ("file", {"mode": "rw"}),
        ("file", {"mode": "b"}),
        ("file", {"mode": 1}),
        ("file", {"mode": "wb", "encoding": "utf-8"}),
        ("file", {"encoding": "no such"}),
        ("file", {"newline": "x"}),
        ("file", {"buffering": 0}),
        ("file", {"buffering": "1"}),
        ("file", {"closefd": False}),
        ("file", {"opener": lambda path, flags: -2}),
        (None, {}),
        (-1, {}),
        (987, {}),
    ],
)
def test_opening_fails_as_the_built_in_does(path, monkeypatch, name, arguments):
    monkeypatch.chdir(path.parent)
    path.write_text("kept")

    async def main():
        await (await wakeful.open(path)).close()
        before = open_fds()
        with pytest.raises(Exception) as expected:
            open(name, **arguments).close()
        with pytest.raises(Exception) as found:
            await wakeful.open(name, **arguments)
        assert (found.type, str(found.value)) == (expected.type, str(expected.value))
        assert open_fds() == before

    wakeful.run(main())
    assert path.read_text() == "kept"


def test_every_open_is_audited_and_checked_even_with_the_same_arguments(path):
    program = """if True:
        import sys, wakeful, warnings
        def hook(event, arguments):
            if event == "open" and arguments[0] == sys.argv[1]:
                print(*arguments[1:])
                raise PermissionError
        async def main():
            for _ in range(2):
                for options in {}, {"buffering": -1.0}, {"buffering": 1}, {"errors": []}:
                    try:
                        OPEN(sys.argv[1], "+wb", **options)
                    except Exception as error:
                        print(repr(error), repr(error.__context__))
        warnings.simplefilter("error")
        sys.addaudithook(hook)
        wakeful.run(main())
    """
    ours, expected = (
        subprocess.check_output([sys.executable, "-c", program.replace("OPEN", call), path])
        for call in ("await wakeful.open", "open")
    )
    assert ours == expected
    assert ours.count(b"PermissionError") == 2
    assert not path.exists()


def test_a_descriptor_and_an_opener_are_used_as_given(run, path):
    async def main():
        async with wakeful.open(path, "w", opener=lambda *both: os.open(*both, 0o600)) as file:
            await file.write("one\ntwo\n")
        fd = os.open(path, os.O_RDONLY)
        async with wakeful.open(fd, "rb", buffering=0, closefd=False) as file:
            assert await file.readline() == b"one\n"
        async with wakeful.open(fd) as file:
            assert await file.read() == "two\n"
        with pytest.raises(OSError):
            os.fstat(fd)

    run(main())
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_is_raised_by_close_at_the_latest(run):
    async def main():
        file = await wakeful.open("/dev/full", "w")
        await file.write("x")
        with pytest.raises(OSError, match="No space"):
            await file.close()
        assert file.closed

    run(main())


def test_a_failed_flush_keeps_the_rest_for_the_next(run, path):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    async def main():
        for mode in ("wb", "ab"):
            file = await wakeful.open(path, mode)
            await file.write(b"0123456789")
            resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 4, limits[1]))
            try:
                with pytest.raises(OSError, match="too large"):
                    await file.flush()
                if mode == "ab":
                    with pytest.raises(OSError, match="too large"):
                        await file.close()
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            await file.close()

    run(main())
    assert path.read_bytes() == b"01234567890123"


def test_a_child_that_shares_the_file_overwrites_nothing(run, path):
    async def main():
        async with wakeful.open(path, "w", buffering=1) as file:
            script = "for i in $(seq 2000); do echo child; done"
            with subprocess.Popen(["sh", "-c", script], stdout=file.fileno()):
                for _ in range(300):
                    await file.write("parent\n")

    run(main())
    assert sorted(path.read_text().split()) == ["child"] * 2000 + ["parent"] * 300


def test_a_sparse_file_over_4_gib(run, path):
    async def main():
        async with wakeful.open(path, "wb") as file:
            await file.seek(5 << 30)
            await file.write(b"far\naway")
        async with wakeful.open(path, "rb") as file:
            assert await file.seek(-8, os.SEEK_END) == 5 << 30
            assert await file.readlines() == [b"far\n", b"away"]

    run(main())


def test_calls_that_are_made_at_once_keep_their_order(run, path):
    parts = [bytes([number]) * (number * 997 % 70000) for number in range(80)]

    async def main():
        async with wakeful.open(path, "wb") as file:
            await asyncio.gather(*map(file.write, parts))
        async with wakeful.open(path, "rb") as file:
            assert await asyncio.gather(*(file.read(len(part)) for part in parts)) == parts

    run(main())


def test_a_cancel_at_any_step_loses_and_repeats_nothing(run, path):
    lines = [f"{number:{number * 631 % 30000}}\n" for number in range(60)]

    async def persist(call, delay):
        while True:
            task = asyncio.ensure_future(call())
            await turns(delay)
            task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                return task.result()
            delay += 1

    async def main():
        for mode in ("w", "w+"):
            async with wakeful.open(path, mode) as file:
                for number, line in enumerate(lines):
                    await persist(lambda line=line: file.write(line), number % 4)
            async with wakeful.open(path) as file:
                for number, line in enumerate(lines):
                    assert await persist(file.readline, number % 4) == line

    run(main())


def test_a_cancelled_task_stops_writing_and_closes_its_file(run, path):
    async def write_for_ever(written):
        async with wakeful.open(path, "wb") as file:
            while True:
                written.append(await file.write(b"x" * 3000))

    async def main():
        for delay in range(12):
            path.write_bytes(b"")
            written = []
            task = asyncio.ensure_future(write_for_ever(written))
            await turns(delay * 3)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
            assert path.stat().st_size == sum(written)

    run(main())


def test_a_fifo_holds_up_no_timeout_and_loses_no_part_of_a_line(run, fifo):
    async def times_out(awaitable):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.005):
                await awaitable

    async def main():
        await times_out(wakeful.open(fifo))
        await times_out(wakeful.open(fifo, "w"))
        reader, writer = await asyncio.gather(
            wakeful.open(fifo, encoding="utf-8"), wakeful.open(fifo, "wb")
        )
        await writer.write(b"one\ntwo\nthr\xc3")
        assert await reader.readline() == "one\n"
        assert await reader.read(2) == "tw"
        assert await reader.readline() == "o\n"
        await times_out(reader.readline())
        await times_out(reader.read())
        await writer.write(b"\xa9e\r")
        await times_out(reader.readline())
        await writer.write(b"\n")
        assert await reader.readline() == "thrée\n"
        await times_out(writer.write(b"x" * (1 << 20)))
        await writer.close()
        assert len(await reader.read()) < 1 << 20
        await reader.close()

    run(main())


def test_a_blocking_pipe_that_is_given_by_its_descriptor_blocks_nothing(run):
    data = bytes(range(256)) * 1000

    async def send(fd):
        async with wakeful.open(fd, "wb") as file:
            await file.write(data)

    async def main():
        reading, writing = os.pipe()
        sender = asyncio.ensure_future(send(writing))
        async with wakeful.open(reading, "rb") as file:
            first = await file.read1(10)
            assert (await file.peek())[:1] == data[len(first) :][:1]
            assert first + await file.read() == data
        await sender

    run(main())


def test_a_file_outlives_the_loop_that_opened_it(run, path):
    async def opened(*arguments):
        return await wakeful.open(*arguments)

    writer = run(opened(path, "w"))
    run(writer.write("x" * 20000 + "\nend"))
    run(writer.close())
    reader = run(opened(path))
    assert len(run(reader.readline())) == 20001
    assert run(reader.read()) == "end"
    run(reader.close())


def test_calls_may_overlap_on_one_loop_and_then_on_another(run, path):
    async def opened():
        return await wakeful.open(path, "wb")

    async def overlap():
        await asyncio.gather(*(file.write(bytes(70000)) for _ in range(3)))

    file = run(opened())
    run(overlap())
    run(overlap())
    run(file.close())
    assert path.stat().st_size == 6 * 70000


def test_long_records_that_are_appended_at_once_stay_whole(run, path):
    records = [character * 30000 + "\n" for character in "中文"]

    async def append(record):
        async with wakeful.open(path, "a", encoding="utf-8") as file:
            for _ in range(10):
                await file.write(record)
                await file.flush()

    async def main():
        await asyncio.gather(*map(append, records))

    run(main())
    lines = path.read_bytes().splitlines(keepends=True)
    assert [lines.count(record.encode()) for record in records] == [10, 10]


def test_a_close_that_is_cancelled_behind_another_call_still_closes(run):
    async def main():
        near, far = os.pipe()
        file = await wakeful.open(near, "rb")
        reading = asyncio.create_task(file.readline())
        closing = asyncio.create_task(file.close())
        await turns(3)
        closing.cancel()
        await asyncio.wait([closing])
        os.close(far)
        assert await reading == b""
        await turns(3)
        assert closing.cancelled()
        assert file.closed

    run(main())


def test_a_forgotten_file_is_flushed_and_closed_with_a_warning(run, path):
    async def main():
        await (await wakeful.open(path, "w")).write("kept")

    before = open_fds()
    with pytest.warns(ResourceWarning, match="unclosed file"):
        run(main())
        gc.collect()
    assert path.read_text() == "kept"
    assert open_fds() <= before


def test_reading_what_was_fetched_lets_other_tasks_run(path):
    path.write_text("\n" * 5000)

    async def main():
        async with wakeful.open(path) as file:
            await file.readline()
            other = asyncio.ensure_future(turns(5))
            async for _ in file:
                if other.done():
                    return
        raise AssertionError("the other task never ran")

    wakeful.run(main())


def test_a_forked_child_has_files_of_its_own(path):
    program = """if True:
        import os, sys, wakeful
        async def append(text):
            async with wakeful.open(sys.argv[1], "a") as file:
                await file.write(text)
        loop = wakeful.new_event_loop()
        loop.run_until_complete(append("parent "))
        if os.fork() == 0:
            wakeful.run(append("child "))
            sys.exit()
        assert os.wait()[1] == 0
        loop.run_until_complete(append("parent"))
    """
    subprocess.run([sys.executable, "-c", program, path], check=True)
    assert path.read_text() == "parent child parent"


def test_the_metrics_name_the_back_end_and_a_file_moves_with_the_core(path, monkeypatch):
    async def opened():
        return await wakeful.open(path, "w")

    for setting, expected in (("pool", ["pool"]), ("", ["pool", "io_uring"])):
        monkeypatch.setenv("WAKEFUL_FILES", setting)
        with wakeful.Runtime() as runtime:
            assert runtime.metrics().file_backend == "unused"
            file = runtime.block_on(opened())
            thread = threading.Thread(target=runtime.block_on, args=[file.write("x" * 20000)])
            thread.start()
            thread.join()
            runtime.block_on(file.close())
            assert runtime.metrics().file_backend in expected
        assert path.stat().st_size == 20000


def test_the_manuals_program_prints_what_its_comment_says(capsys):
    (program,) = manual.blocks("docs/files.md", "python")
    exec(program, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", program)
