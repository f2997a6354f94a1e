"""Runs the example service under unruly clients and signals. Linux with glibc only.

Fails on a wrong reply, a connection that ends for no reason, a hang, anything on the service's
standard error, or growth in its fds, tasks or memory. The clients run on asyncio's own loop.
"""

import argparse
import asyncio
import collections
import contextlib
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

from clients import BEHAVIOURS, Client, SoakError

HANG_SECONDS = 60
ROUND_SECONDS = 5
CROWD = 80  # more than the service has fds for
SIGNALS = (signal.SIGUSR1, signal.SIGHUP, signal.SIGPIPE, signal.SIGCHLD, signal.SIGSTOP)
# One figure then covers C, Lua and Python, and counts no block that malloc has only cached.
EXACT_HEAP = {"PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
ALLOWED_GROWTH = {"fds": 0, "tasks": 0, "heap": 128 << 10, "resident": 8 << 20}


@contextlib.asynccontextmanager
async def promptly(what):
    try:
        async with asyncio.timeout(HANG_SECONDS):
            yield
    except TimeoutError:
        raise SoakError(f"waited {HANG_SECONDS} s for {what}") from None


class Soak:
    def __init__(self, process, options):
        self.process, self.options = process, options
        self.random = random.Random(options.seed)
        self.tally = collections.Counter()
        self.answers = asyncio.Queue()
        self.cancelled = collections.defaultdict(asyncio.Event)  # by the client's port
        self.port = None

    async def follow_reports(self):
        async for line in self.process.stdout:
            report = json.loads(line)
            if report["event"] == "cancelled":
                self.tally["cancellations"] += 1
                self.cancelled[report["value"]].set()
            else:
                self.answers.put_nowait(report["value"])
        if await self.process.wait() != 130:
            raise SoakError(f"the service exited with {self.process.returncode}")

    async def follow_errors(self):
        if text := await self.process.stderr.read(1 << 16):
            raise SoakError(f"the service wrote:\n{text.decode()}")

    async def visit(self, behaviour):
        async with promptly(f"a connection to {behaviour.__name__}"):
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        port = writer.get_extra_info("sockname")[1]
        self.tally["clients"] += 1
        try:
            async with promptly(f"the replies to {behaviour.__name__}"):
                await behaviour(Client(self.random, self.tally, reader, writer))
        except OSError as error:
            async with promptly(f"a cancellation to explain {error!r} in {behaviour.__name__}"):
                await self.cancelled[port].wait()
        finally:
            writer.transport.abort()

    async def send_a_signal(self):
        number = self.random.choice(SIGNALS)
        self.process.send_signal(number)
        self.tally["signals"] += 1
        if number == signal.SIGSTOP:
            await asyncio.sleep(0.02)
            self.process.send_signal(signal.SIGCONT)

    async def run_round(self):
        """Gives the service's measures once the round's clients have left."""
        self.cancelled.clear()
        async with asyncio.TaskGroup() as clients:
            for _ in range(CROWD):
                clients.create_task(self.visit(Client.stall_in_a_request))
            for behaviour in self.random.choices(
                list(BEHAVIOURS), list(BEHAVIOURS.values()), k=self.options.rate * ROUND_SECONDS
            ):
                clients.create_task(self.visit(behaviour))
                await asyncio.sleep(1 / self.options.rate)
                if self.random.random() < 0.3:
                    await self.send_a_signal()
        # Served after all those who left while they were still waiting to be accepted.
        await self.visit(Client.take_turns)
        self.process.send_signal(signal.SIGUSR2)
        async with promptly("the service to finish with its clients"):
            return await self.answers.get()

    async def interrupt(self):
        async with promptly("the service to exit on SIGINT"):
            _, writer = await asyncio.open_connection("127.0.0.1", self.port)
            with contextlib.closing(writer):
                writer.write(b'{"item": "tea", "count": 1}\n' * 100)
                await asyncio.sleep(0.1)
                self.process.send_signal(signal.SIGINT)
                await self.process.wait()

    async def run(self):
        async with promptly("the service to start"):
            self.port = await self.answers.get()
        history, start = [], time.monotonic()
        while len(history) < 4 or time.monotonic() - start < self.options.seconds:
            history.append(await self.run_round())
            figures = " ".join(f"{k}={v}" for k, v in {**self.tally, **history[-1]}.items())
            print(f"{time.monotonic() - start:4.0f} s  {figures}", flush=True)
        await self.interrupt()
        if not (history[-1]["refused_accepts"] and self.tally["cancellations"]):
            raise SoakError("the service never ran out of fds, or never cancelled a client")
        check_growth(history)


def check_growth(history):
    """Holds the last quarter of the rounds against the second: caches fill in the first."""
    quarter = len(history) // 4
    for name, allowed in ALLOWED_GROWTH.items():
        before = min(measures[name] for measures in history[quarter : 2 * quarter])
        after = min(measures[name] for measures in history[-quarter:])
        if after - before > allowed:
            raise SoakError(f"{name} grew from {before} to {after}")


async def main(options):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, Path(__file__).with_name("server.py"), str(options.seed)),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | EXACT_HEAP,
    )
    soak = Soak(process, options)
    try:
        async with asyncio.TaskGroup() as group:
            for part in (soak.follow_reports, soak.follow_errors, soak.run):
                group.create_task(part())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


def positive(text):
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=positive, default=600, help="600; at least four rounds")
    parser.add_argument("--rate", type=positive, default=30, help="new clients a second: 30")
    parser.add_argument("--seed", type=int, default=1)
    asyncio.run(main(parser.parse_args()))
    print("Passed: every reply was right, and nothing hung or grew.")
