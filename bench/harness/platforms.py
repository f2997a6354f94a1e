"""Builds Wakeful and its peers for each language, and says how to start them.

Wakeful is built under build/bench. The peers go in the user's cache, since they outlast a checkout.
"""

import os
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .workloads import BRIDGE, LUA, PYTHON, C, Method, Workload

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "bench"
BUILD = ROOT / "build/bench"
OPENRESTY = ROOT / "tools/openresty.sh"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wakeful/bench"


class CannotRun(Exception):
    """A program could not be built, or failed. The message says why."""


@dataclass(frozen=True)
class Program:
    """A command that lacks only the count and the width."""

    command: tuple[str | Path, ...]
    environment: tuple[tuple[str, str], ...] = ()


def output(*command: str | Path, **environment: str) -> str:
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise CannotRun(f"{Path(command[0]).name} failed:\n{result.stdout}{result.stderr}".strip())
    return result.stdout.strip()


@cache
def build_native(*arguments: str) -> Path:
    """Builds in a directory that C and every Lua share, so that the core is compiled once."""
    options = ["-DWAKEFUL_BENCH=ON", "-DWAKEFUL_TESTS=OFF", "-DWAKEFUL_EXAMPLES=OFF"]
    options.append("-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON")
    output(ROOT / "tools/build.sh", BUILD / "native", *options, *arguments)
    return BUILD / "native"


class Platform(ABC):
    """A language on one interpreter."""

    language: str
    name: str

    @abstractmethod
    def peers(self, workload: Workload) -> list[str]:
        """The main one comes first."""

    @abstractmethod
    def install(self, runtime: str) -> str:
        """Makes "wakeful" or a peer ready to run, and gives its version."""

    @abstractmethod
    def programs(self, runtime: str, entry: str) -> list[Program]:
        """The ways to run a workload, of which the cheapest counts."""


class Native(Platform):
    language = name = C

    def peers(self, workload: Workload) -> list[str]:
        return ["tokio", "epoll"] if workload.entries[C] == "echo" else ["tokio"]

    def install(self, runtime: str) -> str:
        if runtime != "tokio":
            build_native("bench")
            return ""
        manifest = f"--manifest-path={BENCH}/tokio/Cargo.toml"
        output("cargo", "build", "--release", manifest, CARGO_TARGET_DIR=f"{CACHE}/cargo")
        return output("cargo", "pkgid", manifest, "tokio").rpartition("@")[2]

    def programs(self, runtime: str, entry: str) -> list[Program]:
        if runtime != "tokio":
            return [Program((BUILD / f"native/bench/c/bench_{runtime}", entry))]
        modes = ["spawn"] if entry in ("remote", "pool") else ["spawn", "spawn_local"]
        return [Program((CACHE / "cargo/release/bench_tokio", mode, entry)) for mode in modes]


class Lua(Platform):
    language = LUA

    def __init__(self, version: str) -> None:
        self.version = version
        self.name = "LuaJIT" if version == "luajit" else f"Lua {version}"
        self.interpreter = version if version == "luajit" else f"lua{version}"
        self.prefix = BUILD / self.interpreter

    def peers(self, workload: Workload) -> list[str]:
        if workload.method is Method.REDIS:
            return ["nginx"] if self.version == "luajit" else []
        return ["cqueues", "luv"]

    def install(self, runtime: str) -> str:
        if runtime == "wakeful":
            build = build_native("all", f"-DWAKEFUL_LUA={self.version}")
            output("cmake", "--install", build, "--prefix", self.prefix)
            return ""
        if runtime == "nginx":
            (BUILD / "nginx").mkdir(parents=True, exist_ok=True)
            return output(OPENRESTY, "version")
        version = {"cqueues": "VERSION", "luv": "version_string()"}[runtime]
        return output(self.interpreter, "-e", f"print(require('{runtime}').{version})")

    def programs(self, runtime: str, entry: str) -> list[Program]:
        abi = "5.1" if self.version == "luajit" else self.version
        modules = self.prefix / "share/lua" / abi
        paths = (
            ("LUA_PATH", f"{modules}/?.lua;{modules}/?/init.lua;;"),
            ("LUA_CPATH", f"{self.prefix}/lib/lua/{abi}/?.so;;"),
        )
        if entry == "redis_get":
            script = BENCH / "lua/redis_get.lua"
            if runtime == "nginx":
                return [Program((OPENRESTY, BUILD / "nginx", script))]
            libraries = ("LUA_PATH", f"{output(OPENRESTY)}/?.lua;;")
            return [Program((self.interpreter, script), (*paths, libraries))]
        command = (self.interpreter, BENCH / "lua/main.lua", runtime, entry)
        return [Program(command, paths if runtime == "wakeful" else ())]


@cache
def pip_install(python: Path, *arguments: str) -> None:
    output(ROOT / "tools/venv.sh", python.parents[1], python, *arguments)


class Python(Platform):
    language = PYTHON

    def __init__(self, version: str) -> None:
        self.version = version
        self.is_free_threaded = version.endswith("t")
        self.name = f"CPython {version}"
        self.python = CACHE / f"python-{version}/bin/python"
        self.package = BUILD / f"python-{version}"

    def peers(self, workload: Workload) -> list[str]:
        transports = ["aiofastnet"] if workload.is_io else []
        return ["uvloop", *transports, "asyncio", "rloop", "rsloop", "zuvloop"]

    def make_environment(self) -> None:
        if not self.python.exists():
            if shutil.which("micromamba"):
                base = f"{output(ROOT / 'tools/conda.sh', 'python', self.version)}/bin/python"
            else:
                base = f"python{self.version}"
            output(base, "-m", "venv", self.python.parents[1])
        pip_install(self.python, "aiohttp", "httptools", "uvicorn", "uvloop")

    def install(self, runtime: str) -> str:
        self.make_environment()
        if runtime == "wakeful":
            pip_install(self.python, "--upgrade", f"--target={self.package}", str(ROOT))
            return ""
        if runtime == "asyncio":
            return output(self.python, "--version").split()[1]
        try:
            pip_install(self.python, "--only-binary=:all:", runtime)
        except CannotRun as error:
            raise CannotRun("pip found no wheel for this Python and system") from error
        query = f"import importlib.metadata as m; print(m.version({runtime!r}))"
        return output(self.python, "-c", query)

    def programs(self, runtime: str, entry: str) -> list[Program]:
        path = (("PYTHONPATH", str(self.package)),) if runtime == "wakeful" else ()
        loop = "uvloop" if runtime == "aiofiles" else runtime
        return [Program((self.python, BENCH / "python/main.py", loop, entry), path)]


class Bridge(Python):
    language = BRIDGE

    def peers(self, workload: Workload) -> list[str]:
        return ["lupa"]

    def programs(self, runtime: str, entry: str) -> list[Program]:
        if runtime == "lupa":
            return super().programs("uvloop", f"{entry}_with_lupa")
        return super().programs(runtime, f"{entry}_with_state")


def default_pythons() -> list[str]:
    """3.13, 3.14 and 3.14t if they can be had, or else the one that runs this."""
    wanted = ["3.13", "3.14", "3.14t"]
    found = [v for v in wanted if shutil.which("micromamba") or shutil.which(f"python{v}")]
    return found or [f"{sys.version_info.major}.{sys.version_info.minor}"]
