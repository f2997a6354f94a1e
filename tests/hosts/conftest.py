"""Runs the programs in examples/hosts, from the CMake build in WAKEFUL_HOSTS_BUILD.

A test whose host is not installed is skipped, or fails if WAKEFUL_ALL_HOSTS is set.
"""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


class Program:
    """A running host. Its output and its errors are read as one."""

    def __init__(self, command, environment):
        self.process = subprocess.Popen(
            command,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.lines = []

    def read_until(self, words):
        for line in self.process.stdout:
            self.lines.append(line.rstrip("\n"))
            if words in line:
                return self.lines[-1]
        pytest.fail("\n".join([f"the output ended without {words!r}:", *self.lines]))

    def finish(self):
        """Ends its input, expects it to succeed, and gives every line that it wrote."""
        self.process.stdin.close()
        self.lines += self.process.stdout.read().splitlines()
        assert self.process.wait() == 0, "\n".join(self.lines)
        return self.lines


@pytest.fixture
def start():
    programs = []

    def start(*command, **environment):
        programs.append(Program(command, environment))
        return programs[-1]

    yield start
    for program in programs:
        with program.process:
            program.process.kill()


@pytest.fixture(scope="session")
def build():
    return PROJECT / os.environ.get("WAKEFUL_HOSTS_BUILD", "build/test")


@pytest.fixture(scope="session")
def examples():
    return PROJECT / "examples/hosts"


@pytest.fixture(scope="session")
def require():
    def require(is_there, host, packages):
        if not is_there:
            give_up = pytest.fail if os.environ.get("WAKEFUL_ALL_HOSTS") else pytest.skip
            give_up(f"the {host} host needs {packages}")

    return require


@pytest.fixture(scope="session")
def display(require):
    is_there = shutil.which("Xvfb") and importlib.util.find_spec("_tkinter")
    require(is_there, "Tk", "xvfb and python3-tk")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def tokio_host(build, examples, require):
    require(shutil.which("cargo"), "Tokio", "cargo")
    command = ["cargo", "build", f"--manifest-path={examples}/tokio/Cargo.toml"]
    folders = {"CARGO_TARGET_DIR": build / "cargo", "WAKEFUL_LIBRARY_DIR": build / "csrc"}
    subprocess.run(command, env=os.environ | folders, check=True)
    return build / "cargo/debug/tokio_host"
