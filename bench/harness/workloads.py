"""What is measured. Every program takes a workload's name, a count and a width, checks that the
work was done, and prints the cost per operation. A server prints its port instead."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto


class Method(Enum):
    SELF = auto()  # the program measures itself
    ECHO = auto()  # the client measures the server's CPU time
    LATENCY = auto()  # the client measures the 99th percentile
    HTTP = auto()
    REDIS = auto()  # the program measures itself, as a client of a Redis that is started for it
    FILES = auto()  # as SELF, in a new directory with `width` files that are not cached
    STARTUP = auto()  # CPU time of the whole process


@dataclass(frozen=True)
class Workload:
    name: str
    entries: dict[str, str]  # what each language's programs call it
    counts: dict[str, int] = field(default_factory=dict)  # operations, for each language
    width: int = 1
    method: Method = Method.SELF
    unit: str = "ns"
    message_size: int = 1024
    native: str | None = None  # the same in Python with Wakeful's own calls
    extra: bool = False
    is_io: bool = False  # it uses Python's transports, so aiofastnet is a peer
    is_tls: bool = False
    peer: str | None = None  # the only one, in place of the language's own

    def count(self, language: str) -> int:
        return self.counts.get(language, 1)

    def scaled(self, factor: float) -> "Workload":
        """Shrinks or grows the work. A count stays a multiple of the width, and of 100 tasks."""
        width = self.width if self.width <= 100 else max(round(self.width * factor / 100), 1) * 100
        step = 100 if self.name == "timeout" else width
        counts = {
            language: max(round(count * factor / step), 1) * step
            for language, count in self.counts.items()
        }
        return replace(self, width=width, counts=counts)


C, PYTHON, LUA, BRIDGE = "C", "Python", "Lua", "Python and Lua"
POOL_OF_ONE = "pool-of-1"  # a peer: Wakeful's own program, with a width of 1


def named(entry: str, python: str) -> dict[str, str]:
    return {C: entry, LUA: entry, PYTHON: python}


def counted(count: int, c: int | None = None) -> dict[str, int]:
    return {C: c or count, LUA: count, PYTHON: count, BRIDGE: count}


SPAWN = Workload("spawn", named("spawn", "plain.spawn"), counted(100_000), width=1000)
TIMERS = Workload("timers", named("timers", "plain.timers"))
ECHO = Workload("echo", named("echo", "servers.echo"), counted(32_000), 64, Method.ECHO, is_io=True)
HTTP = Workload("http", {}, width=64, method=Method.HTTP, is_io=True)
EXCHANGE = Workload("exchange", {}, counted(16_000), width=16, message_size=100, is_io=True)
# 64 tasks share the count of rounds. A round computes for about 0.1 ms and sleeps for 1 ms, and its
# cost is real time.
POOL = Workload(
    "pool", named("pool_rounds", "threads.pool_rounds"), counted(6400), peer=POOL_OF_ONE
)
LAYERS = {"": False, "-tls": True}

STANDARD = [
    SPAWN,
    replace(SPAWN, name="spawn-yield", entries={C: "spawn_yield", PYTHON: "plain.spawn_yield"}),
    Workload("sleep", {LUA: "timers"}, counted(70_000), width=7000),
    Workload(
        "yield",
        named("yield", "plain.yields"),
        counted(1_000_000),
        width=100,
        native="native.yields",
    ),
    Workload(
        "pingpong",
        named("pingpong", "plain.pingpong"),
        counted(100_000, c=1_000_000),
        native="native.pingpong",
    ),
    Workload(
        "timeout",
        named("timeout", "plain.timeout"),
        counted(200_000, c=1_000_000),
        width=100_000,
        native="native.timeout",
    ),
    Workload("remote", {C: "remote", PYTHON: "plain.remote"}, counted(200_000)),
    Workload("memory", named("memory", "plain.memory"), counted(200_000), unit="B"),
    Workload("startup", named("startup", "plain.startup"), method=Method.STARTUP),
    ECHO,
    replace(ECHO, name="echo-streams", entries={PYTHON: "servers.streams"}),
    *(
        replace(EXCHANGE, name=kind + suffix, entries={PYTHON: f"exchanges.{kind}"}, is_tls=is_tls)
        for kind in ("lines", "frames")
        for suffix, is_tls in LAYERS.items()
    ),
    replace(
        EXCHANGE,
        name="frames-700k",
        entries={PYTHON: "exchanges.frames"},
        counts=counted(400),
        width=4,
        message_size=700_000,
    ),
    replace(
        EXCHANGE,
        name="buffered-tls",
        entries={PYTHON: "exchanges.buffered"},
        message_size=1024,
        is_tls=True,
    ),
    *(
        Workload(name, {PYTHON: f"endpoints.{entry}"}, counted(count), width=width, is_io=True)
        for name, entry, count, width in (
            ("connect", "connect", 2400, 8),
            ("connect-streams", "connect_streams", 1600, 8),
            ("udp", "udp", 24_000, 1),
            ("udp-16", "udp", 32_000, 16),
        )
    ),
    Workload("to-thread", {PYTHON: "plain.to_thread"}, counted(4000)),
    Workload("to-thread-16", {PYTHON: "plain.to_thread"}, counted(8000), width=16),
    *(
        replace(HTTP, name=f"http-{app}{suffix}", entries={PYTHON: f"servers.{app}"}, is_tls=is_tls)
        for app in ("aiohttp", "uvicorn")
        for suffix, is_tls in LAYERS.items()
    ),
    Workload("resty-redis", {LUA: "redis_get"}, counted(96_000), 32, Method.REDIS),
    *(replace(POOL, name=f"pool-of-{threads}", width=threads) for threads in (2, 8)),
    Workload("lua-awaits-python", {BRIDGE: "bridge.awaits"}, counted(500_000)),
    Workload("python-awaits-lua", {BRIDGE: "bridge.awaited"}, counted(100_000)),
    Workload("call-now", {BRIDGE: "bridge.calls"}, counted(500_000)),
    Workload("pure-lua", {BRIDGE: "bridge.computes"}, counted(2_000)),
    Workload("pure-lua-sliced", {BRIDGE: "bridge.sliced"}, counted(2_000)),
    Workload("read-uncached", {C: "read_pages"}, counted(8000), 32, Method.FILES),
    Workload("read-file", {LUA: "read_file"}, counted(4000), method=Method.FILES, peer="luv"),
    *(
        Workload(name, {PYTHON: entry}, counted(300), method=Method.FILES, peer="aiofiles")
        for name, entry in (("small-files", "files.small"), ("small-writes", "files.write"))
    ),
]

EXTRAS = [
    *(
        Workload(f"convert-{name}", {BRIDGE: "bridge.converts"}, counted(100_000), width=rows)
        for name, rows in (("10k", 10_000), ("100k", 100_000))
    ),
    replace(SPAWN, name="spawn-10k", counts=counted(200_000), width=10_000),
    replace(SPAWN, name="spawn-1m", counts=counted(1_000_000), width=1_000_000),
    replace(TIMERS, name="timers-10k", counts=counted(100_000), width=10_000),
    replace(TIMERS, name="timers-1m", counts=counted(1_000_000), width=1_000_000),
    replace(ECHO, name="echo-10k", counts=counted(50_000), width=10_000),
    replace(ECHO, name="bulk", counts=counted(300), width=1, message_size=1 << 20),
    Workload(
        "latency", named("greedy_echo", "servers.greedy_echo"), counted(5000), method=Method.LATENCY
    ),
    *(Workload(f"pool-{n}", {C: "pool"}, counted(10_000_000), width=n) for n in (1, 2)),
]

WORKLOADS = STANDARD + [replace(workload, extra=True) for workload in EXTRAS]
