"""Seeded random programs get from wakeful.open what they get from the built-in `open`."""

import asyncio
import inspect
import io
import os
import random
import threading

import pytest

import wakeful
from wakeful._files.raw import RawFile

ROUNDS = int(os.environ.get("WAKEFUL_ROUNDS", "60"))
SEED = int(os.environ.get("WAKEFUL_SEED", "0"))

PIECES = ["a", "word ", "é", "€", "あ", "\n", "\n", "\r", "\r\n", "\ufeff", "x" * 300]
SIZES = [0, 1, 2, 7, 100, 5000, 9000, 70000]


@pytest.fixture(autouse=True)
def no_call_blocks_the_loop(monkeypatch):
    """A raw read or write that was not prepared for goes to the disk by itself."""
    take, write, loop_thread = RawFile._take, RawFile.write, threading.current_thread()

    def checked_take(self, size):
        taken = take(self, size)
        is_refused = self.closed or not self.readable()
        assert taken is not None or is_refused or threading.current_thread() is not loop_thread
        return taken

    def checked_write(self, data):
        is_refused = self.closed or not self.writable()
        assert self.defers or is_refused or threading.current_thread() is not loop_thread
        return write(self, data)

    monkeypatch.setattr(RawFile, "_take", checked_take)
    monkeypatch.setattr(RawFile, "write", checked_write)


def some_text(rng):
    text = "".join(rng.choices(PIECES, k=rng.choice([0, 1, 3, 30])))
    return text * rng.choice([1, 1, 1, 9, 150])


def some_settings(rng):
    mode = rng.choice(["r", "r", "r", "w", "a", "r+", "w+", "a+"])
    if rng.random() < 0.4:
        return {"mode": mode + "b", "buffering": rng.choice([-1, -1, 0, 5, 100000])}
    return {
        "mode": mode,
        "buffering": rng.choice([-1, -1, 1, 64]),
        "encoding": rng.choice(["utf-8", "utf-8-sig", "utf-16", "latin-1", "shift_jis"]),
        "errors": rng.choice([None, "replace", "ignore"]),
        "newline": rng.choice([None, None, "", "\n", "\r", "\r\n"]),
    }


def some_call(rng, settings, positions):
    def data():
        text = some_text(rng)
        return text.encode() if ("b" in settings["mode"]) == (rng.random() < 0.97) else text

    size = rng.choice(SIZES)
    calls = [
        *[("readline",)] * 5,
        *[("read", size), ("write", data()), ("tell",)] * 2,
        ("read", rng.choice([-1, None])),
        ("readline", size),
        ("readlines", rng.choice([size, -1])),
        ("writelines", [data(), data()]),
        ("seek", rng.choice(positions)),
        ("seek", rng.choice([0, size, -size]), rng.randrange(3)),
        ("flush",),
        ("truncate", rng.choice([None, size])),
    ]
    if "b" in settings["mode"]:
        calls.append(("readinto", size))
        calls += [("read1", size), ("peek",)] if settings["buffering"] else [("readall",)]
    return ("close",) if rng.random() < 0.01 else rng.choice(calls)


async def outcome(file, name, *arguments):
    if name == "readinto":
        arguments = (bytearray(*arguments),)
    try:
        result = getattr(file, name)(*arguments)
        result = await result if inspect.isawaitable(result) else result
    except AssertionError:
        return "a call that blocks the loop"
    except (OSError, ValueError, TypeError, OverflowError, AttributeError) as error:
        return type(error), str(error)
    return result, arguments, getattr(file, "newlines", None)


async def compare(seed, directory):
    rng = random.Random(seed)
    settings = some_settings(rng)
    contents = (some_text(rng) + some_text(rng)).encode(settings.get("encoding", "utf-8"), "ignore")
    contents += rng.choice([b"", b"", b"", b"\xff\xc3"])
    paths = directory / "ours", directory / "theirs"
    for path in paths:
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
    positions = [0]
    async with wakeful.open(paths[0], **settings) as ours:
        with open(paths[1], **settings) as theirs:
            for step in range(40):
                call = some_call(rng, settings, positions)
                expected = await outcome(theirs, *call)
                found = await outcome(ours, *call)
                is_same = found == expected
                place = f"seed {seed}, step {step}: {call!r:.80} with {settings}"
                assert is_same, f"{place} gave {found!r:.200}, not {expected!r:.200}"
                if call == ("tell",) and isinstance(expected[0], int):
                    positions.append(expected[0])
    assert paths[0].read_bytes() == paths[1].read_bytes(), f"seed {seed}"


@pytest.mark.parametrize("backend", ["io_uring", "pool", "guest"])
def test_a_random_program_gets_the_same_results(backend, tmp_path, monkeypatch):
    async def main():
        for seed in range(ROUNDS):
            await compare(f"{backend} {SEED + seed}", tmp_path)

    monkeypatch.setenv("WAKEFUL_FILES", backend)
    (asyncio.run if backend == "guest" else wakeful.run)(main())


def test_a_pipe_that_gives_short_reads_gives_the_same_text():
    async def trickle(fd, data, rng):
        while data:
            data = data[os.write(fd, data[: rng.choice([1, 2, 3, 50, 2000])]) :]
            await asyncio.sleep(0)
        os.close(fd)

    async def main():
        for seed in range(SEED, SEED + ROUNDS):
            rng = random.Random(seed)
            settings = some_settings(rng)
            del settings["mode"], settings["buffering"]
            text = "".join(rng.choices(PIECES, k=60))
            data = text.encode(settings.get("encoding", "utf-8"), "ignore")
            theirs = (
                io.TextIOWrapper(io.BytesIO(data), **settings) if settings else io.BytesIO(data)
            )
            reading, writing = os.pipe()
            writer = asyncio.ensure_future(trickle(writing, data, rng))
            async with wakeful.open(reading, "r" if settings else "rb", **settings) as ours:
                for _ in range(20):
                    name, size = rng.choice(["read", "readline"]), rng.choice(SIZES[:5])
                    size = -1 if name == "readline" and rng.random() < 0.7 else size
                    assert await getattr(ours, name)(size) == getattr(theirs, name)(size), seed
                assert await ours.readlines() == theirs.readlines(), seed
                await writer

    wakeful.run(main())
